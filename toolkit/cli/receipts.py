"""`toolkit receipts` and `toolkit undo`: list past runs, and take one back."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolkit.cli import options

if TYPE_CHECKING:
    from toolkit.datahub import Receipt

_ROWS = 20


@click.command()
@click.argument("folder", required=False)
@options.server
@click.option("--all", "show_all", is_flag=True, help="Also list runs that only added results.")
def receipts(folder: str | None, server: str | None, show_all: bool) -> None:
    """List the past runs whose receipts are in FOLDER, newest first.

    FOLDER is by default the one that `toolkit apply` saves them in. Given a server, it lists that
    server's runs, and says what of each is in place.
    """
    from toolkit.datahub import connect, list_receipts
    from toolkit.display import show

    where = folder or options.workspace().receipts
    if server:
        with connect(server) as hub:
            runs = hub.receipts(where)
    else:
        runs = list_receipts(where)
    click.echo(runs)
    listed = runs.frame if show_all else runs.main
    if listed.height:
        click.echo(show(listed.select("run", "time", "state", "content"), listed.height))
        click.echo(f"To take one back: toolkit undo {Path(folder or '', 'RUN')}")
    if listed.height < runs.frame.height:
        click.echo("--all lists the runs that only added results too.")


@click.command()
@click.argument("receipt")
@options.server
@click.option("--dry-run", is_flag=True, help="Only show what of the receipt is on the server.")
def undo(receipt: str, server: str | None, dry_run: bool) -> None:
    """Take back a run. RECEIPT is its file, or its name as `toolkit receipts` lists it.

    Exits with 0 if all is undone, 1 if something stays, 2 on an error, and 130 on Ctrl-C.
    """
    from toolkit.datahub import Receipt, connect

    with connect(server) as hub:
        loaded = Receipt.load(find_receipt(receipt), hub)
        if print_receipt(loaded if dry_run else loaded.undo()):
            raise SystemExit(1)


def find_receipt(given: str) -> Path:
    """The file that a path or a run's name stands for; if there is none, the path as given."""
    for path in (Path(given), Path(f"{given}.json")):
        if path.is_file():
            return path
    listed = options.workspace().receipts / f"{given.removesuffix('.json')}.json"
    return listed if listed.is_file() else Path(given)


def print_receipt(receipt: "Receipt") -> bool:
    """Print a receipt with its conflicts, and return whether it has any."""
    from toolkit.display import show

    click.echo(receipt)
    if receipt.conflicts.height:
        table = show(receipt.conflicts.drop("reason"), _ROWS)
        click.echo(replace(table, rest="tk.Receipt.load(path, hub).conflicts has them all"))
    return not receipt.conflicts.is_empty()
