"""`toolkit check`: fail a pull request whose domains drift or conflict."""

import click

from toolkit.cli import options
from toolkit.errors import ToolkitError

_FINDINGS = ("lost", "moved", "renamed", "appeared", "removed", "conflicts")
_ROWS = 50


@click.command()
@options.dbt
@options.recipe
@click.option(
    "--choice", metavar="FILE", help="A saved domains choice. [default: the recommendation]"
)
@click.option(
    "--against",
    multiple=True,
    metavar="PATH",
    help="An earlier manifest, such as the main branch's. It is used instead of any server.",
)
@options.server
@click.option(
    "--allow",
    multiple=True,
    type=click.Choice(_FINDINGS),
    help="Report this kind of finding without failing. Repeat it for several.",
)
def check(
    dbt: tuple[str, ...],
    recipe: str | None,
    choice: str | None,
    against: tuple[str, ...],
    server: str | None,
    allow: tuple[str, ...],
) -> None:
    """Look for conflicting domains, and for drift from an earlier manifest or from DataHub.

    Exits with 0 if there are none, 1 if there are, and 2 on an error. It writes nothing.
    """
    import toolkit as tk
    from toolkit.domains import load_choice

    project = tk.load_dbt(dbt, recipe=recipe)
    domains = load_choice(choice, project) if choice else tk.compare_domains(project).choose()
    click.echo(domains)
    findings = set()
    if domains.conflicts.height:
        click.echo(f"\n{tk.show(domains.conflicts.drop('unique_id'), _ROWS)}")
        findings.add("conflicts")
    drift = None
    if against:
        drift = domains.drift(tk.load_dbt(against, recipe=recipe))
        if not drift.compared:
            raise ToolkitError(f"{drift} Give --against an earlier manifest of {project.name}.")
    elif server:
        with tk.connect(server) as hub:
            drift = domains.drift(hub)
    click.echo(f"\n{drift or 'Drift was not checked: give --against or --server.'}")
    if drift and drift.frame.height:
        click.echo(tk.show(drift.frame.drop("unique_id", "urn"), _ROWS))
        findings.update(drift.frame["change"])
    if findings - set(allow):
        raise SystemExit(1)
