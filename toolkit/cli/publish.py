"""`toolkit plan` and `toolkit apply`: publish saved choices on a schedule."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from toolkit.cli import options
from toolkit.cli.receipts import report
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    from toolkit.datahub import Hub, Plan

_ROWS = 20


def _planning_options(command: Callable[..., None]) -> Callable[..., None]:
    each = [
        options.server,
        options.dbt,
        options.recipe,
        options.choices,
        options.warehouse,
        options.now,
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
@click.option("--check", is_flag=True, help="Exit with 1 if there is anything to write.")
def plan(
    server: str | None, save: str | None, export: str | None, check: bool, **inputs: Any
) -> None:
    """Show what publishing the saved choices would change. Nothing is written to DataHub.

    Exits with 0, or with 2 on an error.
    """
    from toolkit.datahub import connect

    with connect(server) as hub:
        planned = _plan(hub, **inputs)
    if save:
        click.echo(f"Saved the plan in {planned.save(save)}")
    if export:
        click.echo(f"Exported the changes to {planned.export(export)}")
    if check and planned.writes:
        raise SystemExit(1)


@click.command()
@click.argument("saved_plan", required=False)
@_planning_options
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
    **inputs: Any,
) -> None:
    """Publish the saved choices, or SAVED_PLAN, and read the changes back.

    Exits with 0 if all landed, 1 if someone's newer edit was left in place or a table's freshness
    could not be measured, and 2 on an error.
    """
    from toolkit.datahub import Plan, Receipt, connect

    if bool(saved_plan) + bool(resume) + any(inputs[n] for n in ("dbt", "recipe", "overwrite")) > 1:
        raise click.UsageError("Give one of SAVED_PLAN, --resume, or the options of a new plan.")
    with connect(server) as hub:
        if resume:
            done = Receipt.load(resume, hub).finish()
        else:
            planned = Plan.load(saved_plan, hub) if saved_plan else _plan(hub, **inputs)
            done = planned.apply(receipt or options.workspace().receipts)
    if done.path:
        click.echo(f"The receipt is in {done.path}")
    report(done)
    if not resume and (unmeasured := done.record.unmeasured):
        click.echo(f"Not measured, so DataHub still shows the last result: {', '.join(unmeasured)}")
        raise SystemExit(1)


def _plan(hub: "Hub", overwrite: bool, rows: int, **flags: Any) -> "Plan":
    from toolkit.display import show

    workspace = options.workspace(**flags)
    results = workspace.load_choices()
    if not results:
        raise ToolkitError(
            f"There is nothing to publish in {workspace.choices}. Name the folder that the "
            "notebooks saved their choices in with --choices; a freshness choice also needs "
            "--warehouse."
        )
    if not workspace.settings.warehouse and (workspace.choices / "freshness.yml").exists():
        click.echo("Freshness is left out, since there is no --warehouse.")
    planned = hub.plan(*results, overwrite=overwrite)
    click.echo(planned)
    if (changes := planned.frame.filter(planned.frame["action"] != "unchanged")).height:
        click.echo(replace(show(changes, rows), rest="--rows shows more"))
    return planned
