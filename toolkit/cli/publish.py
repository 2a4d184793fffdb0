"""`toolkit plan`, `toolkit apply` and `toolkit undo`."""

import click


@click.command()
def plan() -> None:
    """Show what publishing the saved choices would change."""
    raise click.UsageError("This command is not written yet.")


@click.command()
def apply() -> None:
    """Publish the saved choices, or a saved plan."""
    raise click.UsageError("This command is not written yet.")


@click.command()
def undo() -> None:
    """Take back what a receipt records."""
    raise click.UsageError("This command is not written yet.")
