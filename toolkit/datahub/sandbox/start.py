"""`sandbox`: starts the stand-in, and connects to it."""

from contextlib import ExitStack

from toolkit.datahub.hub import Hub, connect
from toolkit.dbt import Project
from toolkit.errors import ToolkitError
from toolkit.files import StrPath


def sandbox(project: Project | None = None, *, path: StrPath | None = None) -> Hub:
    """Start a stand-in for DataHub on loopback. It runs until the hub or the process is closed.

    Args:
        project: What DataHub's own dbt source should ingest into it first.
        path: A SQLite file to keep the metadata in. By default it is kept in memory.
    """
    from toolkit.datahub.sandbox.server import Server
    from toolkit.datahub.sandbox.store import Store

    if not isinstance(project, Project | None):
        raise ToolkitError(
            f"sandbox was given a {type(project).__name__}. Pass what load_dbt returns, or nothing."
        )
    with ExitStack() as running:
        store = Store(path)
        running.callback(store.close)
        if project is not None:
            from toolkit.datahub.sandbox.seed import seed

            seed(store, project)
        server = Server(store)
        running.callback(server.close)
        hub = connect(server.url, server.token)
        hub.client.name = "the sandbox on 127.0.0.1"
        hub._resources.push(running.pop_all())
    return hub
