"""`toolkit undo`: take back a past run."""

from typing import TYPE_CHECKING

import click

from toolkit.cli import options

if TYPE_CHECKING:
    from toolkit.datahub import Receipt

_ROWS = 20


@click.command()
@click.argument("receipt")
@options.server
@click.option("--dry-run", is_flag=True, help="Only show what of the receipt is on the server.")
def undo(receipt: str, server: str | None, dry_run: bool) -> None:
    """Take back what RECEIPT records.

    Exits with 0 if all is undone, 1 if someone's later edit was spared, and 2 on an error.
    """
    from toolkit.datahub import Receipt, connect

    with connect(server) as hub:
        loaded = Receipt.load(receipt, hub)
        report(loaded if dry_run else loaded.undo())


def report(receipt: "Receipt") -> None:
    """Print a receipt, and exit with 1 if it has conflicts."""
    from toolkit.display import show

    click.echo(receipt)
    if receipt.conflicts.height:
        click.echo(show(receipt.conflicts.drop("reason"), _ROWS))
        raise SystemExit(1)
