"""`plan_dbt`: from results to edits."""

from typing import TYPE_CHECKING

import polars as pl

from toolkit.collector import collector_paused
from toolkit.dbt import Project
from toolkit.display import count
from toolkit.errors import ToolkitError
from toolkit.files import StrPath, as_path
from toolkit.propagation import Reach
from toolkit.writeback.decisions import Decisions
from toolkit.writeback.descriptions import write_descriptions
from toolkit.writeback.diff import FileEdit
from toolkit.writeback.edits import DbtEdits
from toolkit.writeback.folder import DbtFolder
from toolkit.writeback.freshness import write_freshness
from toolkit.writeback.outcomes import Action, Outcome, Skip

if TYPE_CHECKING:
    from toolkit.freshness import Survey


def plan_dbt(
    project: Project, reach: Reach | None = None, survey: "Survey | None" = None, *, root: StrPath
) -> DbtEdits:
    """Plan the edits that put descriptions and source freshness into a dbt project's YAML.

    Args:
        project: The result of `load_dbt`.
        reach: The result of `propagate`. Without it, descriptions stay as they are.
        survey: The result of `survey_freshness`. Without it, freshness stays as it is.
        root: The folder with dbt_project.yml. Only the nodes of that project are edited.

    Returns:
        The edits. Nothing is written until their `apply()`.

    >>> project = tk.load_dbt("data/samples/target")
    >>> reach = tk.propagate(tk.column_lineage(project))
    >>> print(tk.plan_dbt(project, reach, root="data/samples/project").diff)
    --- a/models/models.yml
    +++ b/models/models.yml
    ...
    """
    _check_arguments(project, reach, survey)
    outcomes: list[Outcome] = []
    notes = []
    with collector_paused():
        folder = DbtFolder(as_path(root), project)
        if reach is not None:
            decisions = Decisions(folder, project, reach)
            outcomes += write_descriptions(folder, decisions)
            notes += _notes_on_descriptions(project, reach, decisions.elsewhere)
        if survey is not None:
            outcomes += write_freshness(folder, project, survey)
        files, outcomes = _edit_files(folder, outcomes)
    frame = pl.DataFrame(outcomes, dict.fromkeys(Outcome._fields, pl.String), orient="row")
    return DbtEdits(frame, folder.root, tuple(notes), files)


def _edit_files(
    folder: DbtFolder, outcomes: list[Outcome]
) -> tuple[tuple[FileEdit, ...], list[Outcome]]:
    """The changed files, and the outcomes with a skip for each change that its file refused."""
    files, refused = [], {}
    for file in sorted(folder.files.values(), key=lambda file: file.name):
        try:
            if edit := file.edit():
                files.append(edit)
        except Skip as skip:
            refused[file.name] = skip.obstacle
    return tuple(files), [
        each._replace(action=Action.SKIP, reason=refused[each.file])
        if each.file in refused and each.action is not Action.SKIP
        else each
        for each in outcomes
    ]


def _notes_on_descriptions(project: Project, reach: Reach, elsewhere: int) -> list[str]:
    left_out = f"Left out: {count(elsewhere, 'description')} for packages or other projects."
    return [*([left_out] if elsewhere else []), *project.notes, *reach.notes]


def _check_arguments(project: object, reach: object, survey: object) -> None:
    is_survey = survey is None or hasattr(survey, "dbt_freshness")
    if not (isinstance(project, Project) and isinstance(reach, Reach | None) and is_survey):
        given = ", ".join(type(each).__name__ for each in (project, reach, survey))
        raise ToolkitError(
            f"plan_dbt was given {given}. Pass the results of load_dbt, propagate and "
            "survey_freshness in that order, with None for one that you leave out."
        )
