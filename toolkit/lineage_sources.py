"""`column_lineage`, which picks the reader for what it is given."""

from os import PathLike
from typing import TYPE_CHECKING

from toolkit.dbt import Project
from toolkit.errors import ToolkitError
from toolkit.files import StrPath
from toolkit.lineage import Lineage, trace_project, with_kinds

if TYPE_CHECKING:
    from toolkit.datahub import Hub


def column_lineage(
    source: "Project | Hub | StrPath", *, project: Project | None = None, twins: bool = True
) -> Lineage:
    """Find which columns each column is made from.

    Args:
        source: A dbt project, a hub, or the path of a DataHub metadata file.
        project: With a hub or a file, the dbt project whose SQL gives each edge its kind.
        twins: False gives one node per table, in place of DataHub's dbt and warehouse twins.

    Returns:
        A `Lineage`, for `propagate`.

    >>> lineage = tk.column_lineage(tk.load_dbt("data/samples/target"), twins=False)
    >>> edges = lineage.edges.filter(column="total_charge", kind="expression")
    >>> sorted(edges["upstream_column"])
    ['fee', 'surcharge']
    """
    if not isinstance(twins, bool):
        raise ToolkitError(f"twins is {twins!r}. Pass True or False.")
    if not isinstance(project, Project | None):
        raise ToolkitError(f"project is a {type(project).__name__}. Pass what load_dbt returns.")
    if isinstance(source, Project):
        if project not in (None, source):
            raise ToolkitError("Two projects were given. Load them together: load_dbt([a, b]).")
        lineage = trace_project(source)
    else:
        lineage = _read(source)
        lineage = with_kinds(lineage, trace_project(project)) if project else lineage
    return lineage if twins else lineage.without_twins()


def _read(source: object) -> Lineage:
    if isinstance(source, str | PathLike):
        if "://" in str(source):
            raise ToolkitError("column_lineage was given a URL. Pass tk.connect(url) instead.")
        from toolkit.datahub import read_file

        return read_file(source)
    from toolkit.datahub import Hub, read_hub

    if not isinstance(source, Hub):
        raise ToolkitError(
            f"Cannot read lineage from a {type(source).__name__}. Pass what load_dbt, connect or "
            "sandbox returns, or a metadata file's path. For frames, use tk.Lineage."
        )
    return read_hub(source.client)
