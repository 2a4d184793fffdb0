"""`column_lineage`, which picks the reader for what it is given."""

from os import PathLike
from typing import TYPE_CHECKING

from toolkit import lineage
from toolkit.dbt import Project
from toolkit.errors import ToolkitError
from toolkit.files import StrPath

if TYPE_CHECKING:
    from toolkit.datahub import Hub


def column_lineage(
    source: "Project | Hub | StrPath", *, project: Project | None = None, twins: bool = True
) -> lineage.Lineage:
    """Find which column each column is made from."""
    found = lineage.trace_project(source)
    return found if twins else found.without_twins()
