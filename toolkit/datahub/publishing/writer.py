"""Writes a plan's changes to the server.

1. The changes are put in stages, so that a domain exists before a table is put in it.
2. For each stage, the server is read, and the changes that are `not applied` are written.
3. Each write holds only if its aspect is still as read. If not, its batch is read again.
4. Everything is read back, which gives each change its outcome.

`states.py` has the table of states, and of what applying and undoing do in each.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from toolkit.collector import collector_paused
from toolkit.datahub.changes import EVENT, Change
from toolkit.datahub.client import (
    Aspects,
    Client,
    Outdated,
    Stored,
    Write,
    batches,
    entity_type,
    in_parallel,
)
from toolkit.datahub.lineage import by_name, column_of, is_deleted
from toolkit.datahub.planning import hidden_copies, place_of
from toolkit.datahub.publishing.states import Outcome, state_of

WRITE_BATCH = 200

# What the server has, by URN and then by aspect.
Entities = dict[str, Aspects]
# Given a change and the aspect that the server has now, the write to make, if any.
Decide = Callable[[Change, Stored | None], Write | None]


def inspect(client: Client, changes: Sequence[Change], plan_id: str) -> list[Outcome]:
    """The state of each change on the server. Only what a reader would see counts as applied."""
    entities = read_targets(client, changes)
    states = [(each, state_of(each, target_of(each, entities), plan_id)) for each in changes]
    hidden = hidden_copies(client, (change for change, state in states if state is Outcome.APPLIED))
    return [
        Outcome.HIDDEN if (change.urn, change.aspect) in hidden else state
        for change, state in states
    ]


@collector_paused()
def apply(client: Client, changes: Sequence[Change], plan_id: str) -> list[Outcome]:
    """Write the changes that are not applied yet, then read all of them back."""

    def decide(change: Change, current: Stored | None) -> Write | None:
        is_due = state_of(change, current, plan_id) is Outcome.NOT_APPLIED
        return change.write(plan_id, current) if is_due else None

    duplicates = _duplicate_domains(client, changes)
    attempted: set[tuple[str, str]] = set()
    for stage in _stages([change for change in changes if change.urn not in duplicates]):
        needed = {urn for change in stage for urn in change.needs}
        entities = read_targets(client, stage, and_existence_of=needed)
        lost = missing(needed, entities)
        # A write to a deleted dataset, or one that names a deleted domain, would leave a ghost.
        possible = [change for change in stage if lost.isdisjoint(change.needs)]
        commit(client, possible, entities, decide, "Publishing")
        attempted.update((change.urn, change.aspect) for change in possible)

    outcomes: list[Outcome] = []
    for change, state in zip(changes, inspect(client, changes, plan_id), strict=True):
        if state is not Outcome.NOT_APPLIED:
            outcomes.append(state)
        elif (change.urn, change.aspect) not in attempted:
            # What it needs has gone, or someone has made a domain of the same name.
            outcomes.append(Outcome.CONFLICT)
        else:
            # The server indexes a time series after it has replied.
            outcomes.append(Outcome.QUEUED if change.aspect == EVENT else state)
    return outcomes


def commit(
    client: Client, changes: Sequence[Change], entities: Entities, decide: Decide, label: str
) -> None:
    """Make the writes that `decide` asks for, each on condition that its aspect is as read."""

    def send(batch: list[Change]) -> None:
        _commit_batch(client, batch, [target_of(change, entities) for change in batch], decide)

    # One type of entity at a time, so that a refusal of one type stops the run there.
    for _, of_one_type in groupby(batches(changes, WRITE_BATCH), lambda b: entity_type(b[0].urn)):
        in_parallel(send, list(of_one_type), label)


def _commit_batch(
    client: Client, batch: list[Change], targets: list[Stored | None], decide: Decide
) -> None:
    while writes := [write for write in map(decide, batch, targets) if write]:
        try:
            client.write(writes)
            return
        except Outdated:
            # Someone got in first; or we did, and the reply was lost. Look again, and decide again.
            entities = read_targets(client, batch)
            stale, targets = targets, [target_of(change, entities) for change in batch]
            if targets == stale:
                raise


def read_targets(
    client: Client, changes: Iterable[Change], and_existence_of: Iterable[str] = ()
) -> Entities:
    """The aspects that the changes write and, in the same requests, what `missing` looks at."""
    wanted = [(change.urn, change.aspect) for change in changes]
    for urn in and_existence_of:
        if column := column_of(urn):
            wanted.append((column[0], "schemaMetadata"))
        else:
            wanted += [(urn, _key_aspect(urn)), (urn, "status")]
    return client.read_pairs(wanted)


def target_of(change: Change, entities: Entities) -> Stored | None:
    return entities.get(change.urn, {}).get(change.aspect)


def missing(urns: Iterable[str], entities: Entities) -> set[str]:
    """Those of these entities and columns that the server does not have."""
    columns_by_dataset: dict[str, set[str]] = {}

    def exists(urn: str) -> bool:
        if column := column_of(urn):
            dataset, name = column
            if dataset not in columns_by_dataset:
                columns_by_dataset[dataset] = set(by_name(entities.get(dataset, {})))
            return name in columns_by_dataset[dataset]
        aspects = entities.get(urn, {})
        # We soft-delete an assertion ourselves, and may bring it back.
        is_usable = entity_type(urn) == "assertion" or not is_deleted(aspects)
        return _key_aspect(urn) in aspects and is_usable

    return {urn for urn in urns if not exists(urn)}


def _key_aspect(urn: str) -> str:
    return f"{entity_type(urn)}Key"


def _stages(changes: list[Change]) -> list[list[Change]]:
    """The changes in groups, each of which needs only the entities that earlier groups provide."""
    stages: list[list[Change]] = []
    waiting = changes
    while waiting:
        unprovided = {change.urn for change in waiting if _provides_entity(change)}
        ready = [change for change in waiting if unprovided.isdisjoint(change.needs)]
        if not ready:
            # They need one another, so each will find something missing.
            return [*stages, waiting]
        stages.append(ready)
        waiting = [change for change in waiting if not unprovided.isdisjoint(change.needs)]
    return stages


def _provides_entity(change: Change) -> bool:
    """Whether it makes its entity, or brings back a tag that was soft-deleted."""
    return change.makes_entity or (change.aspect == "status" and entity_type(change.urn) == "tag")


def _duplicate_domains(client: Client, changes: Sequence[Change]) -> set[str]:
    """The new domains whose parent and name someone has used since the plan was made."""
    new = {
        change.urn: place_of(change.value or {})
        for change in changes
        if change.makes_entity and change.aspect == "domainProperties"
    }
    if not new:
        return set()
    existing = {
        place_of(aspects["domainProperties"].value): urn
        for urn, aspects in client.scroll("domain", ["domainProperties"])
        if aspects
    }
    return {urn for urn, place in new.items() if existing.get(place, urn) != urn}
