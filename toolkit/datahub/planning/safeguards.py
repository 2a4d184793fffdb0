"""What a run that nobody watches must not do quietly: remove a lot, or leave part out."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from toolkit.datahub.changes import (
    CHECK_URN_START,
    SHARED_LISTS,
    Change,
    Projects,
    aspect_mark,
    entries,
    entry_mark,
    has_value,
)
from toolkit.datahub.client import Aspects, Client
from toolkit.datahub.lineage import TABLE_EDITS, field, table_copy
from toolkit.datahub.planning.datasets import Datasets
from toolkit.dbt import Project

# Removals are refused when they pass both limits. A few are everyday tidying in a small project,
# and so is a small share in a large one.
MAX_REMOVALS = 10
MAX_REMOVED_SHARE = 0.1
_NOT_RUN = (
    "Its published check was not run, so DataHub still shows the last result. Give the warehouse "
    "and the manifest that it was made for, and list the table in freshness.yml. To retire the "
    "check, set its `column: null` there."
)
_LACKING = (
    "DataHub's latest ingestion had it, but this manifest lacks it or gives it another name. Use "
    "the manifest that was ingested, and not a partial one or a dev target's. If the table is "
    "gone for good, ingest the project again, or delete the table in DataHub."
)


class _Kind(NamedTuple):
    """A kind of value that we publish, and the types of entity on which it can be."""

    name: str
    entity_types: tuple[str, ...]


_KINDS = {
    "domainProperties": _Kind("domain descriptions and parents", ("domain",)),
    "tagProperties": _Kind("tag descriptions", ("tag",)),
    "ownership": _Kind("lists of owners", ("domain", "tag")),
    "domains": _Kind("domain assignments", ("dataset", "container")),
    "globalTags": _Kind("tag assignments", ("dataset", "container")),
    "documentation": _Kind("column descriptions", ("schemaField",)),
    TABLE_EDITS: _Kind("table descriptions", ("dataset",)),
    "status": _Kind("freshness checks", ("assertion",)),
}


def mass_removals(client: Client, changes: Sequence[Change]) -> dict[str, str]:
    """For each aspect from which the changes take too much, a sentence that says how much."""
    excessive = {}
    for aspect, kind in _KINDS.items():
        removals = [each for each in changes if each.aspect == aspect and each.takes_away]
        if len(removals) <= MAX_REMOVALS:
            continue
        projects = {name for change in removals for name in change.projects}
        # The plan's own rows count too: the search index can lag, and a mark may name no project.
        published = _published(client, aspect, kind, projects) | {
            change.urn
            for change in changes
            if change.aspect == aspect and (change.takes_away or change.adopts)
        }
        if len(removals) > MAX_REMOVED_SHARE * len(published):
            excessive[aspect] = (
                f"The plan takes away {len(removals):,} of the {len(published):,} {kind.name} "
                "that this project has published."
            )
    return excessive


def unrun_checks(
    client: Client, changes: Iterable[Change], project: Project | None
) -> list[Change]:
    """A skipped row for each of the project's published checks that the changes pass over."""
    planned = {change.urn for change in changes}
    names = {part.name for part in project.parts} if project else set()
    tables = {*project.nodes["urn"], *project.nodes["target_urn"]} if project else set()
    checked = []
    for urn, assertion in client.scroll("assertion", ["assertionInfo"]):
        if not urn.startswith(CHECK_URN_START) or urn in planned:
            continue
        dataset = (field(assertion, "assertionInfo", "customAssertion") or {}).get("entity")
        if mark := aspect_mark(assertion.get("assertionInfo")):
            is_ours = not names.isdisjoint(mark)
        else:
            is_ours = project is None or dataset in tables
        if dataset and is_ours:
            checked.append(dataset)
    # The check of a table that DataHub has deleted misleads nobody.
    live = Datasets(client).read(checked)
    return [
        Change(dataset, "assertionInfo", "skip", _NOT_RUN)
        for dataset in sorted(checked)
        if dataset in live
    ]


def lacking_tables(client: Client, project: Project) -> list[Change]:
    """A skipped row for each table that was ingested with the project, and that it now lacks."""
    datasets, known = Datasets(client), set(project.nodes["unique_id"])
    # A model that was deleted for good can linger in DataHub, but only from an earlier ingestion.
    latest_runs = {each.run_id for each in datasets.from_dbt if each.unique_id in known}
    return [
        Change(each.urn, "datasetProperties", "skip", _LACKING)
        for each in datasets.absent_from(project.nodes, (part.name for part in project.parts))
        if each.run_id in latest_runs
    ]


def _published(client: Client, aspect: str, kind: _Kind, projects: set[str]) -> set[str]:
    """The entities on which these projects have published this aspect."""
    return {
        urn
        for entity_type in kind.entity_types
        for urn, aspects in client.scroll(entity_type, [aspect])
        if any(_names(mark, projects) for mark in _marks(aspects, aspect))
    }


def _marks(aspects: Aspects, aspect: str) -> list[Projects | None]:
    stored = aspects.get(aspect)
    if aspect in SHARED_LISTS:
        return [entry_mark(entry) for entry in entries(stored, aspect)]
    if aspect == TABLE_EDITS:
        return [entry_mark(table_copy(aspects) or {})]
    return [] if has_value(stored, {}) else [aspect_mark(stored)]


def _names(mark: Projects | None, projects: set[str]) -> bool:
    """Whether a mark names one of the projects or, if there are none, names none."""
    return not projects.isdisjoint(mark or ()) if projects else mark == ()
