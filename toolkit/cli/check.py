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
    "--choice",
    metavar="FILE",
    help="A saved domains choice. [default: the workspace's, if any]",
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
    from toolkit.datahub import connect
    from toolkit.dbt import load_dbt
    from toolkit.display import show
    from toolkit.domains import compare_domains, load_choice

    workspace = options.workspace(dbt=dbt, recipe=recipe)
    project = workspace.require_project()
    if not choice and workspace.has_settings_file and (workspace.choices / "domains.yml").exists():
        choice = str(workspace.choices / "domains.yml")
    domains = load_choice(choice, project) if choice else compare_domains(project).choose()
    click.echo(domains)
    findings = set()
    if domains.conflicts.height:
        click.echo(f"\n{show(domains.conflicts.drop('unique_id'), _ROWS)}")
        findings.add("conflicts")
    drift = None
    if against:
        drift = domains.drift(load_dbt(against, recipe=workspace.settings.resolve("recipe")))
        if not drift.compared:
            raise ToolkitError(f"{drift} Give --against an earlier manifest of {project.name}.")
    elif server:
        with connect(server) as hub:
            drift = domains.drift(hub)
    click.echo(f"\n{drift or 'Drift was not checked: give --against or --server.'}")
    if drift and drift.frame.height:
        click.echo(show(drift.frame.drop("unique_id", "urn"), _ROWS))
        findings.update(drift.frame["change"])
    if findings - set(allow):
        raise SystemExit(1)
