"""`toolkit plan`, `toolkit apply` and `toolkit undo`: publish saved choices on a schedule."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import toolkit as tk
from toolkit.cli import options
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    from toolkit.datahub import Hub, Plan, Receipt

_ROWS = 20


def _planning_options(command: Callable[..., None]) -> Callable[..., None]:
    each = [
        options.server,
        options.dbt,
        options.recipe,
        click.option(
            "--choices",
            default="choices",
            metavar="FOLDER",
            show_default=True,
            help="Where the notebooks saved their choices.",
        ),
        click.option(
            "--warehouse",
            metavar="PATH_OR_URL",
            envvar="TOOLKIT_WAREHOUSE",
            show_envvar=True,
            help="The database to measure freshness in. Without it, freshness is left out.",
        ),
        click.option("--now", metavar="TIME", help="Measure freshness as at this ISO 8601 time."),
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
    with tk.connect(server) as hub:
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
    default="receipts",
    metavar="PATH",
    show_default=True,
    help="The folder or .json file for the receipt.",
)
def apply(
    saved_plan: str | None, server: str | None, resume: str | None, receipt: str, **inputs: Any
) -> None:
    """Publish the saved choices, or SAVED_PLAN, and read the changes back.

    Exits with 0 if all landed, 1 if someone's newer edit was left in place or a table's freshness
    could not be measured, and 2 on an error.
    """
    if bool(saved_plan) + bool(resume) + any(inputs[n] for n in ("dbt", "recipe", "overwrite")) > 1:
        raise click.UsageError("Give one of SAVED_PLAN, --resume, or the options of a new plan.")
    with tk.connect(server) as hub:
        if resume:
            done = tk.Receipt.load(resume, hub).finish()
        else:
            planned = tk.Plan.load(saved_plan, hub) if saved_plan else _plan(hub, **inputs)
            done = planned.apply(receipt)
    if done.path:
        click.echo(f"The receipt is in {done.path}")
    _report(done)
    if not resume and (unmeasured := done.record.unmeasured):
        click.echo(f"Not measured, so DataHub still shows the last result: {', '.join(unmeasured)}")
        raise SystemExit(1)


@click.command()
@click.argument("receipt")
@options.server
@click.option("--dry-run", is_flag=True, help="Only show what of the receipt is on the server.")
def undo(receipt: str, server: str | None, dry_run: bool) -> None:
    """Take back what RECEIPT records.

    Exits with 0 if all is undone, 1 if someone's later edit was spared, and 2 on an error.
    """
    with tk.connect(server) as hub:
        loaded = tk.Receipt.load(receipt, hub)
        _report(loaded if dry_run else loaded.undo())


def _plan(
    hub: "Hub",
    dbt: tuple[str, ...],
    recipe: str | None,
    choices: str,
    overwrite: bool,
    rows: int,
    **freshness: Any,
) -> "Plan":
    results = tk.load_choices(choices, tk.load_dbt(dbt, recipe=recipe), **freshness)
    if not results:
        raise ToolkitError(
            f"There is nothing to publish in {choices}. Name the folder that the notebooks saved "
            "their choices in with --choices; a freshness choice also needs --warehouse."
        )
    if not freshness["warehouse"] and Path(choices, "freshness.yml").exists():
        click.echo("Freshness is left out, since there is no --warehouse.")
    planned = hub.plan(*results, overwrite=overwrite)
    click.echo(planned)
    if (changes := planned.frame.filter(planned.frame["action"] != "unchanged")).height:
        click.echo(replace(tk.show(changes, rows), rest="--rows shows more"))
    return planned


def _report(receipt: "Receipt") -> None:
    click.echo(receipt)
    if receipt.conflicts.height:
        click.echo(tk.show(receipt.conflicts.drop("reason"), _ROWS))
        raise SystemExit(1)
