"""`connect`, `sandbox`, and the hub that both return."""

import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

import polars as pl

from toolkit.datahub.client import Client
from toolkit.errors import ToolkitError
from toolkit.files import StrPath

if TYPE_CHECKING:
    from toolkit.dbt import Project


class Hub:
    """One DataHub server. `url` and `token` let DataHub's own clients reach it too."""

    def __init__(self, client: Client, token: str | None = None) -> None:
        from toolkit.datahub.login import handshake

        self.client = client
        self.url = self.name = client.url
        self.token = token
        # A sandbox is the same server whichever port it comes back on.
        self.identity: str = handshake(client).get("sandboxId", client.url)
        self._resources = ExitStack()
        self._resources.callback(client.session.close)

    def domains(self) -> pl.DataFrame:
        """Every dataset's domain as DataHub shows it: `urn`, `label` and `parent_label`."""
        shown = {
            urn: next(iter(found["domains"].value["domains"]), None) if found else None
            for urn, found in self.client.scroll("dataset", ["domains"])
        }
        used = self.client.read(filter(None, shown.values()), ["domainProperties"])
        parent = {urn: a["domainProperties"].value.get("parentDomain") for urn, a in used.items()}
        known = used | self.client.read(filter(None, parent.values()), ["domainProperties"])

        def label(urn: str | None) -> str | None:
            if urn in known:
                return str(known[urn]["domainProperties"].value["name"])
            # dbt's meta can assign a domain that nobody has created.
            return urn and urn.removeprefix("urn:li:domain:")

        rows = [(urn, label(of), label(parent.get(of or ""))) for urn, of in shown.items()]
        schema = dict.fromkeys(["urn", "label", "parent_label"], pl.String)
        return pl.DataFrame(rows, schema, orient="row")

    def close(self) -> None:
        """Close the connection and, if this is a sandbox, stop it."""
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"DataHub: {self.name}"


def connect(
    url: str | None = None, token: str | None = None, *, timeout: float = 30, retries: int = 5
) -> Hub:
    """Connect to a DataHub server, and check its version and the token.

    Args:
        url: The metadata service (GMS). By default, TOOLKIT_DATAHUB_URL.
        token: By default TOOLKIT_DATAHUB_TOKEN, or else the token of DataHub's own login.
            Neither is sent if the URL set beside it is another server's.
        timeout: Seconds to wait for each reply.
        retries: How often to resend after a lost connection, a time-out, a 429 or a 5xx.
    """
    from toolkit.datahub.login import open_client, server_url, token_for

    if not (isinstance(timeout, int | float) and timeout > 0 and retries in range(100)):
        raise ToolkitError("timeout must be seconds above 0, and retries a whole number below 100.")
    url = server_url(url or os.getenv("TOOLKIT_DATAHUB_URL"))
    token = token or token_for(url)
    token = token.strip() if isinstance(token, str) else token
    return Hub(open_client(url, token, timeout, retries), token)


def sandbox(
    project: "Project | None" = None, *, path: StrPath | None = None, column_lineage: bool = True
) -> Hub:
    """Start a stand-in for DataHub on loopback. It runs until the hub or the process is closed.

    Args:
        project: What DataHub's own dbt source should ingest into it first.
        path: A SQLite file to keep the metadata in. By default it is kept in memory.
        column_lineage: False starts sooner. Only reading lineage back from the hub needs it.
    """
    from toolkit.datahub.standin.server import serve
    from toolkit.datahub.standin.store import Store
    from toolkit.dbt import Project

    if not isinstance(project, Project | None):
        raise ToolkitError(
            f"sandbox was given a {type(project).__name__}. Pass what load_dbt returns, or nothing."
        )
    with ExitStack() as running:
        store = Store(path)
        running.callback(store.close)
        if project is not None:
            from toolkit.datahub.standin.seed import seed

            seed(store, project, column_lineage)
        hub = connect(*running.enter_context(serve(store)))
        hub.name = "the sandbox on 127.0.0.1"
        hub._resources.push(running.pop_all())
    return hub
