"""`toolkit plan` and `toolkit apply`: publish saved choices on a schedule."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from toolkit.cli import options
from toolkit.cli.receipts import find_receipt, print_receipt
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    from toolkit.datahub import Plan, Receipt
    from toolkit.freshness import Survey
    from toolkit.workspace import Choice, Workspace

_ROWS = 20


def _planning_options(command: Callable[..., None]) -> Callable[..., None]:
    each = [
        options.server,
        options.dbt,
        options.recipe,
        options.choices,
        options.warehouse,
        options.now,
        click.option(
            "--only",
            multiple=True,
            type=click.Choice(["domains", "propagation", "freshness"]),
            help="Publish this choice and leave out the others. It can be repeated.",
        ),
        click.option(
            "--threads",
            type=click.IntRange(min=1),
            metavar="N",
            help="How many of the warehouse's tables to query at once.",
        ),
        click.option("--rows", default=_ROWS, show_default=True, help="The plan's rows to print."),
        click.option("--overwrite", is_flag=True, help="Also replace what others have set."),
    ]
    for option in reversed(each):
        command = option(command)
    return command


@click.command()
@_planning_options
@click.option("--save", metavar="FILE", help="Save the plan, for `toolkit apply FILE`.")
@click.option("--export", metavar="FILE", help="Write a metadata file for `datahub ingest`.")
@click.option("--check", is_flag=True, help="Exit with 1 if there is a change or a problem.")
def plan(
    server: str | None,
    save: str | None,
    export: str | None,
    check: bool,
    only: tuple[str, ...],
    rows: int,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Show what publishing the saved choices would change. Nothing is written to DataHub.

    Exits with 0, or with 2 on an error.
    """
    from toolkit.datahub import connect

    workspace = options.workspace(**flags)
    with connect(server) as hub:
        results = _load(workspace, only, must_connect=True)
        # Each run with a warehouse has new results, so --check is run without one.
        with_checks = _wants_freshness(only) and not (check and _survey_among(results) is None)
        planned = hub.plan(*results, overwrite=overwrite)
        planned = _require_all(planned, workspace, results, with_checks)
        _show(planned, results, rows)
        for refusal in planned.limit_removals().problems[len(planned.problems) :]:
            click.echo(f"`toolkit apply` would refuse part of a new plan like this. {refusal}")
    if save:
        click.echo(f"Saved the plan in {planned.save(save)}")
    if export:
        click.echo(f"Exported the changes to {planned.export(export)}")
    if check and (planned.writes or planned.problems):
        raise SystemExit(1)


@click.command()
@click.argument("saved_plan", required=False)
@_planning_options
@click.option("--allow-removals", is_flag=True, help="Write the removals, however many they are.")
@click.option(
    "--fail-on",
    type=click.Choice(["warn", "stale"]),
    help="Exit with 1 if any table is at least this late.",
)
@click.option("--resume", metavar="RECEIPT", help="Finish the run that this receipt records.")
@click.option(
    "--receipt",
    metavar="PATH",
    help="The folder or .json file for the receipt. [default: receipts]",
)
def apply(
    saved_plan: str | None,
    server: str | None,
    resume: str | None,
    receipt: str | None,
    allow_removals: bool,
    fail_on: str | None,
    only: tuple[str, ...],
    rows: int,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Publish the saved choices, or SAVED_PLAN, and read the changes back.

    Exits with 0 if all is well, and with 2 on an error. Exits with 1, after writing all that it
    safely can, if an input is missing, a published check was not run, removals were refused,
    someone's newer edit blocks or hides a change, or a table is as late as --fail-on names.
    """
    from toolkit.datahub import Plan, Receipt, connect

    is_new_plan = any([flags["dbt"], flags["recipe"], only, overwrite, fail_on])
    if [bool(saved_plan), bool(resume), is_new_plan].count(True) > 1:
        raise click.UsageError("Give one of SAVED_PLAN, --resume, or the options of a new plan.")
    workspace, is_late = options.workspace(**flags), False
    with connect(server) as hub:
        if resume:
            has_conflicts = _report(Receipt.load(find_receipt(resume), hub).finish())
            raise SystemExit(1 if has_conflicts else 0)
        if saved_plan:
            planned = Plan.load(saved_plan, hub)
            click.echo(planned)
        else:
            # If the warehouse is down, each check gets an error in place of its last pass.
            results = _load(workspace, only, must_connect=False)
            is_late = _is_late(results, fail_on)
            planned = hub.plan(*results, overwrite=overwrite)
            planned = _require_all(planned, workspace, results, _wants_freshness(only))
            if not allow_removals:
                planned = planned.limit_removals()
            _show(planned, results, rows)
        has_conflicts = _report(planned.apply(receipt or workspace.receipts))
    if planned.problems:
        click.echo("The run is incomplete: see the problems above.")
    if is_late:
        click.echo(f"A table is late, and --fail-on is {fail_on}.")
    if has_conflicts or planned.problems or is_late:
        raise SystemExit(1)


def _load(workspace: "Workspace", only: tuple[str, ...], must_connect: bool) -> list["Choice"]:
    """The saved choices, applied to the latest inputs."""
    from toolkit.workspace import load_choices

    wants_freshness = _wants_freshness(only)
    warehouse = workspace.warehouse if wants_freshness else None
    results = load_choices(
        workspace.choices,
        workspace.project,
        warehouse,
        now=workspace.settings.resolve("now"),
        only=only,
        threads=workspace.settings.resolve("threads"),
        must_connect=must_connect,
    )
    if not results:
        raise ToolkitError(
            f"There is nothing to publish in {workspace.choices}. Name the folder that the "
            "notebooks saved their choices in with --choices; a freshness choice also needs "
            "--warehouse."
        )
    if wants_freshness and warehouse is None and (workspace.choices / "freshness.yml").exists():
        click.echo("Freshness is left out, since there is no --warehouse.")
    for note in workspace.project.notes if workspace.project else ():
        click.echo(note)
    return results


def _require_all(
    planned: "Plan", workspace: "Workspace", results: list["Choice"], with_checks: bool
) -> "Plan":
    """The plan, with a problem for each table and check on the server that the run leaves out."""
    survey = _survey_among(results)
    # An hourly run of checks alone need not list every dataset.
    if workspace.project and any(result is not survey for result in results):
        planned = planned.require_tables(workspace.project)
    return planned.require_checks(workspace.project) if with_checks else planned


def _wants_freshness(only: tuple[str, ...]) -> bool:
    return not only or "freshness" in only


def _survey_among(results: list["Choice"]) -> "Survey | None":
    from toolkit.freshness import Survey

    return next((result for result in results if isinstance(result, Survey)), None)


def _is_late(results: list["Choice"], level: str | None) -> bool:
    if level is None:
        return False
    if (survey := _survey_among(results)) is None:
        raise ToolkitError(
            "--fail-on has no table to judge, since no freshness is measured. Save a freshness "
            "choice, and name the warehouse."
        )
    return survey.fails(level)


def _show(planned: "Plan", results: list["Choice"], rows: int) -> None:
    from toolkit.display import show

    click.echo(planned)
    if (changes := planned.frame.filter(planned.frame["action"] != "unchanged")).height:
        click.echo(replace(show(changes, rows), rest="--rows shows more"))
    if (survey := _survey_among(results)) is not None:
        click.echo(f"Freshness of {survey.finding()}")
        if survey.late.height:
            click.echo(show(survey.late, survey.late.height))


def _report(done: "Receipt") -> bool:
    """Print a receipt, and return whether it has conflicts."""
    if done.path:
        click.echo(f"The receipt is in {done.path}")
    return print_receipt(done)
