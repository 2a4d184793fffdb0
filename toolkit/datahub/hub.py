"""`connect`, and the hub that it returns."""

import os
from contextlib import ExitStack
from typing import Self

import polars as pl

from toolkit.datahub.client import Client
from toolkit.datahub.planning import live_domains
from toolkit.datahub.publishing import PastRuns, Plan, list_receipts, make_plan
from toolkit.errors import ToolkitError
from toolkit.files import StrPath


class Hub:
    """One DataHub server. `url` and `token` let DataHub's own clients reach it too."""

    def __init__(self, client: Client, token: str | None = None) -> None:
        from toolkit.datahub.login import handshake

        self.client = client
        self.url = client.url
        self.token = token
        client.identity = handshake(client).get("sandboxId", client.url)
        self._resources = ExitStack()
        self._resources.callback(client.session.close)

    @property
    def name(self) -> str:
        """What messages call this server."""
        return self.client.name

    def plan(self, *results: object, overwrite: bool = False) -> Plan:
        """Compare results with the server. Nothing is written until the plan's `apply`.

        Args:
            results: Domain choices, and results of `propagate`, `detect_freshness` and
                `survey_freshness`.
            overwrite: Also replace what people, other tools and other projects have set, where a
                result has a value of its own. It never removes a description that a person wrote.

        Returns:
            The plan. Its `frame` has a row for each aspect, and its `problems` say what a missing
            input held back.

        Example:
            >>> project = tk.load_dbt("data/samples/target")
            >>> with tk.sandbox(project) as hub:
            ...     plan = hub.plan(tk.compare_domains(project).choose("fqn"))
            >>> plan.frame["action"].unique().to_list(), plan.problems
            (['create'], ())
        """
        if not isinstance(overwrite, bool):
            raise ToolkitError(f"overwrite is {overwrite!r}. Pass True or False.")
        return make_plan(self.client, results, overwrite)

    def receipts(self, folder: StrPath = "receipts") -> PastRuns:
        """List this server's past runs, from the receipts in a folder.

        Returns:
            Each run's `time`, `content`, `state` and `path`, newest first. To undo one, call
            `tk.Receipt.load(path, hub).undo()`.

        Example:
            >>> project = tk.load_dbt("data/samples/target")
            >>> with tk.sandbox(project) as hub:
            ...     receipt = hub.plan(tk.compare_domains(project).choose("fqn")).apply("runs")
            ...     hub.receipts("runs").frame["state"].to_list()
            ['in place']
        """
        return list_receipts(folder, self)

    def domains(self) -> pl.DataFrame:
        """Read each dataset's domain from the server.

        Returns:
            `urn`, `label`, `parent_label`, `domain_urn`, and `ours` where the toolkit set it.

        Example:
            >>> with tk.sandbox() as hub:
            ...     hub.domains().columns
            ['urn', 'label', 'parent_label', 'domain_urn', 'ours']
        """
        return live_domains(self.client)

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

    Returns:
        A hub, whose `plan` compares results with the server. Close it, or use it in a `with`.

    Example:
        >>> with tk.sandbox() as server, tk.connect(server.url, server.token) as hub:
        ...     hub.domains().height
        0
    """
    from toolkit.datahub.login import open_client, server_url, token_for

    if not (isinstance(timeout, int | float) and timeout > 0 and retries in range(100)):
        raise ToolkitError("timeout must be seconds above 0, and retries a whole number below 100.")
    url = server_url(url or os.getenv("TOOLKIT_DATAHUB_URL"))
    token = token or token_for(url)
    token = token.strip() if isinstance(token, str) else token
    return Hub(open_client(url, token, timeout, retries), token)
