"""`sandbox`: starts the stand-in, and connects to it."""

from contextlib import ExitStack

from toolkit.datahub.hub import Hub
from toolkit.datahub.sandbox.modes import RELEASES, Mode
from toolkit.dbt import Project
from toolkit.errors import ToolkitError
from toolkit.files import StrPath

# The first request for lineage waits while DataHub's dbt source parses the project's SQL.
_TIMEOUT_SECONDS = 3600


def sandbox(
    project: Project | None = None,
    *,
    path: StrPath | None = None,
    release: str = RELEASES[-1],
    role: str = "admin",
) -> Hub:
    """Start a stand-in for DataHub on loopback.

    Args:
        project: What DataHub's own dbt source should ingest into it first.
        path: A SQLite file to keep the metadata in. By default it is kept in memory.
        release: The release of DataHub to act as, from "1.1" to "1.7".
        role: The role of the token's user: "admin" or "editor".

    Returns:
        A hub, as `connect` does. The stand-in runs until the hub or the process is closed.

    Example:
        >>> with tk.sandbox(release="1.1", role="editor") as hub:
        ...     hub
        DataHub: the sandbox on 127.0.0.1
    """
    from toolkit.datahub.login import open_client
    from toolkit.datahub.sandbox.seed import seed
    from toolkit.datahub.sandbox.server import Server
    from toolkit.datahub.sandbox.store import Store

    if not isinstance(project, Project | None):
        raise ToolkitError(
            f"sandbox was given a {type(project).__name__}. Pass what load_dbt returns, or nothing."
        )
    mode = Mode(str(release), str(role).lower())
    with ExitStack() as running:
        store = Store(path, mode)
        running.callback(store.close)
        if project is not None:
            seed(store, project)
        server = Server(store)
        running.callback(server.close)
        client = open_client(server.url, server.token, _TIMEOUT_SECONDS, retries=2)
        client.name, client.is_own_sandbox = "the sandbox on 127.0.0.1", True
        hub = Hub(client, server.token)
        hub._resources.push(running.pop_all())
    return hub
