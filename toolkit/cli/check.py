"""`toolkit check`: fail a pull request whose domains drift, conflict or are missing."""

from typing import TYPE_CHECKING

import click

from toolkit.cli import options
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    from toolkit.domains import DomainChoice, Drift

_DRIFT = ("lost", "moved", "renamed", "appeared", "removed")
_FINDINGS = (*_DRIFT, "unassigned", "empty", "conflicts", "unmatched")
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
    """Look for missing or conflicting domains, and for drift from an earlier manifest or DataHub.

    Besides drift, these are findings: a new model has no domain (unassigned), no table has one
    (empty), a table has several (conflicts), or an override or the steward's file matches nothing
    (unmatched).

    Exits with 0 if there are none, 1 if there are, and 2 on an error. It writes nothing.
    """
    from toolkit.datahub import connect
    from toolkit.dbt import load_dbt
    from toolkit.domains import compare_domains, load_choice

    workspace = options.workspace(dbt=dbt, recipe=recipe)
    project = workspace.require_project()
    if not choice and workspace.has_settings_file and (workspace.choices / "domains.yml").exists():
        choice = str(workspace.choices / "domains.yml")
    domains = load_choice(choice, project) if choice else compare_domains(project).choose()
    findings = _report_choice(domains)
    drift = None
    if against:
        drift = domains.drift(load_dbt(against, recipe=workspace.settings.resolve("recipe")))
        if not drift.compared:
            raise ToolkitError(f"{drift} Give --against an earlier manifest of {project.name}.")
    elif server:
        with connect(server) as hub:
            drift = domains.drift(hub)
    click.echo(f"\n{drift or 'Drift was not checked: give --against or --server.'}")
    findings |= _report_drift(drift) if drift else set()
    if failing := [kind for kind in _FINDINGS if kind in findings and kind not in allow]:
        waiver = " ".join(f"--allow {kind}" for kind in failing)
        click.echo(f"\nFailed on: {', '.join(failing)}. To accept that, pass {waiver}.")
        raise SystemExit(1)


def _report_choice(domains: "DomainChoice") -> set[str]:
    """Print the choice, and return the kinds of finding in it."""
    from toolkit.display import show

    click.echo(domains)
    if domains.conflicts.height:
        click.echo(f"\n{show(domains.conflicts.drop('unique_id'), _ROWS)}")
    applies = {
        "empty": domains.frame.is_empty(),
        "conflicts": domains.conflicts.height,
        "unmatched": domains.unmatched,
    }
    return {kind for kind in applies if applies[kind]}


def _report_drift(drift: "Drift") -> set[str]:
    """Print the tables that drifted or are new without a domain, and return the kinds."""
    from toolkit.display import show

    findings = set(drift.frame["change"])
    if findings:
        click.echo(show(drift.frame.drop("unique_id", "urn"), _ROWS))
    if drift.unassigned.height:
        click.echo(show(drift.unassigned.drop("unique_id"), _ROWS))
        findings.add("unassigned")
    return findings
