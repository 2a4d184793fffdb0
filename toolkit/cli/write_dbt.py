"""`toolkit write-dbt`: the saved choices, into the dbt project's YAML."""

from typing import TYPE_CHECKING, Any

import click

from toolkit.cli import options
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    from toolkit.freshness import Survey
    from toolkit.propagation import Reach
    from toolkit.workspace import Workspace


@click.command("write-dbt")
@click.option("--check", is_flag=True, help="Only show the diff, and fail if there is one.")
@click.option(
    "--only", type=click.Choice(["descriptions", "freshness"]), help="Leave the other as it is."
)
@click.option("--root", metavar="FOLDER", help="The folder with dbt_project.yml.")
@options.dbt
@options.recipe
@options.choices
@options.warehouse
@options.now
def write_dbt(check: bool, only: str | None, root: str | None, **flags: Any) -> None:
    """Write the saved descriptions and source freshness into the dbt project's YAML.

    Exits with 1 if --check finds a diff, or if something could not be brought up to date.
    """
    from toolkit.display import count, show
    from toolkit.writeback import plan_dbt

    workspace = options.workspace(dbt_project=root, **flags)
    project, folder = workspace.require_project(), workspace.dbt_root
    reach = None if only == "freshness" else _saved_reach(workspace)
    survey = None if only == "descriptions" else _saved_survey(workspace)
    if reach is None and survey is None:
        raise ToolkitError(
            f"There is no saved choice of {only or 'descriptions or freshness'} in "
            f"{workspace.choices}. Save one from its notebook, or name the folder with --choices."
        )
    edits = plan_dbt(project, reach, survey, root=folder)
    # With --check, standard output is the diff alone, ready for `git apply`.
    click.echo(edits.summary(), err=check)
    if check:
        click.echo(edits.diff.encode(), nl=False)
    elif written := edits.apply():
        click.echo(f"Wrote {count(len(written), 'file')} in {edits.root}.")
    if problems := edits.problems.height:
        listed = show(edits.problems.select("table", "column", "reason"))
        click.echo(f"{count(problems, 'problem')}:\n{listed}", err=True)
    if problems or (check and edits.files):
        raise SystemExit(1)


def _saved_reach(workspace: "Workspace") -> "Reach | None":
    from toolkit.lineage_sources import column_lineage
    from toolkit.propagation import load_choice
    from toolkit.workspace import PROPAGATION_FILE

    saved = workspace.choices / PROPAGATION_FILE
    if not saved.exists():
        return None
    return load_choice(saved, column_lineage(workspace.require_project()))


def _saved_survey(workspace: "Workspace") -> "Survey | None":
    from toolkit.workspace import FRESHNESS_FILE

    saved = workspace.choices / FRESHNESS_FILE
    if not saved.exists():
        return None
    from toolkit.freshness import load_choice

    threads = workspace.settings.resolve("threads")
    return load_choice(
        saved,
        workspace.warehouse,
        project=workspace.project,
        now=workspace.settings.resolve("now"),
        # dbt checks only sources, so the other tables are not worth a query.
        only_sources=True,
        **({"threads": threads} if threads else {}),
    )
