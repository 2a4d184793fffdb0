"""Applies a plan's changes, and takes them back. Either can be run again after an interruption."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from toolkit.datahub.changes import (
    EVENT,
    LISTS,
    UNDONE,
    Change,
    entries,
    has_value,
    written_by_toolkit,
)
from toolkit.datahub.client import Client, Outdated, Stored, Write, batches, entity_type
from toolkit.datahub.lineage.aspects import column_of
from toolkit.datahub.planning.domains import place_of
from toolkit.datahub.planning.planner import by_name, is_deleted
from toolkit.datahub.publishing.unpicking import around_later_edits
from toolkit.display import progress

WRITE_BATCH = 200
Key = tuple[str, str]

APPLIED, PRESENT, PENDING, CONFLICT = "applied", "already there", "not applied", "conflict"
QUEUED, RESTORED, SPARED = "queued", "undone", "spared"

# How other entities come to use one that we made.
_USES = {
    "domain": ["AssociatedWith", "IsPartOf"],
    "tag": ["TaggedWith", "SchemaFieldTaggedWith", "EditableSchemaFieldTaggedWith"],
}
_DERIVED = ("assertionKey", "assertionRunSummary", "domainKey", "tagKey", "testResults")


class Writer:
    def __init__(self, client: Client, plan_id: str) -> None:
        self.client, self.plan_id = client, plan_id

    def inspect(self, changes: Sequence[Change]) -> list[str]:
        """What the server shows of each change."""
        held = self._read(changes)
        return [self._state(change, held.get(_key(change))) for change in changes]

    def apply(self, changes: Sequence[Change]) -> list[str]:
        """Write entities before whatever refers to them, then read everything back."""
        blocked = self._namesakes(changes)
        waiting = [change for change in changes if _key(change) not in blocked]
        while waiting:
            unmade = {change.urn for change in waiting if change.makes_entity}
            wave = [change for change in waiting if unmade.isdisjoint(change.needs)] or waiting
            waiting = [] if wave is waiting else [c for c in waiting if unmade & {*c.needs}]
            missing = self._missing(urn for change in wave for urn in change.needs)
            blocked |= {_key(change) for change in wave if not missing.isdisjoint(change.needs)}
            self._commit([c for c in wave if _key(c) not in blocked], self._forward, "Publishing")
        outcomes = self.inspect(changes)
        for position, change in enumerate(changes):
            if outcomes[position] == PENDING and _key(change) in blocked:
                outcomes[position] = CONFLICT
            elif outcomes[position] == PENDING and change.aspect == EVENT:
                # The server indexes a time series after it has replied.
                outcomes[position] = QUEUED
        return outcomes

    def undo(self, changes: Sequence[Change]) -> list[str]:
        """Restore aspects, then delete the entities that we made, children first."""
        made = [change.urn for change in changes if change.makes_entity]
        whole = set(made)
        edits = [change for change in changes if change.urn not in whole]
        # An earlier run that was undone first has taken its domains with it.
        gone = self._missing(
            urn
            for change in edits
            if change.aspect == "domains" and written_by_toolkit(change.stored)
            for urn in entries(change.stored, "domains")
        )
        # The index of a time series lags, so reading back would show what was just deleted.
        deleted = self._undo_events([change for change in edits if change.aspect == EVENT])
        self._commit(edits, lambda change, held: self._backward(change, held, gone), "Undoing")
        found = self.client.read(made, [])
        for urn in progress(reversed(made), "Deleting", len(made)):
            aspects = [held for name, held in found.get(urn, {}).items() if name not in _DERIVED]
            if aspects and all(map(self._is_this_runs, aspects)) and not self._is_used(urn):
                self.client.delete_entity(urn)
                deleted.add((urn, EVENT))
        held = self._read([change for change in changes if _key(change) not in deleted])
        return [RESTORED if _is_undone(c, held.get(_key(c))) else SPARED for c in changes]

    def _state(self, change: Change, held: Stored | None) -> str:
        if held and has_value(held, change.value):
            return APPLIED if held.run_id == change.run_id(self.plan_id) else PRESENT
        if change.aspect == EVENT:
            return PRESENT if held and _millis(held.value) > _millis(change.value) else PENDING
        if held is None:
            return CONFLICT if change.stored else PENDING
        planned = change.stored or Stored({}, "-1")
        # Writing an equal value keeps the version, but makes the aspect that writer's.
        same_version = held.version == planned.version and not written_by_toolkit(planned)
        untouched = same_version or held.run_id in (planned.run_id, UNDONE)
        return PENDING if untouched and has_value(held, planned.value) else CONFLICT

    def _forward(self, change: Change, held: Stored | None) -> Write | None:
        return change.write(self.plan_id, held) if self._state(change, held) == PENDING else None

    def _backward(self, change: Change, held: Stored | None, gone: set[str]) -> Write | None:
        if held is None or change.aspect == EVENT:
            return None
        earlier, aspect = change.stored, change.aspect
        if self._state(change, held) == APPLIED:
            if earlier and not (aspect == "domains" and gone & {*entries(earlier, aspect)}):
                run_id = str(earlier.run_id) if written_by_toolkit(earlier) else UNDONE
                return Write(change.urn, aspect, earlier.value, run_id, held.version)
            if aspect in LISTS:
                return Write(change.urn, aspect, {LISTS[aspect]: []}, UNDONE, held.version)
        elif (value := around_later_edits(change, held, self.plan_id)) != held.value:
            return Write(change.urn, aspect, value, UNDONE, held.version)
        return None

    def _undo_events(self, changes: Sequence[Change]) -> set[Key]:
        latest, undone = self._read(changes), set()
        for change in changes:
            held, moment = latest.get(_key(change)), _millis(change.value)
            if held and _millis(held.value) == moment and not self._is_this_runs(held):
                continue
            if change.stored and _millis(change.stored.value) == moment:
                run_id = change.stored.run_id or UNDONE
                self.client.write([Write(change.urn, EVENT, change.stored.value, run_id, None)])
            else:
                self.client.delete_event(change.urn, EVENT, moment)
            undone.add(_key(change))
        return undone

    def _commit(
        self,
        changes: Sequence[Change],
        step: Callable[[Change, Stored | None], Write | None],
        label: str,
    ) -> None:
        """Make the write that `step` asks for, given what the server holds, for each change."""
        read = self._read(changes)
        for batch in progress(batches(changes, WRITE_BATCH), label):
            held = {_key(change): read[_key(change)] for change in batch if _key(change) in read}
            while writes := [write for c in batch if (write := step(c, held.get(_key(c))))]:
                try:
                    self.client.write(writes)
                    break
                except Outdated:
                    # Someone got in first; or we did, and the reply was lost.
                    stale, held = held, self._read(batch)
                    if held == stale:
                        raise

    def _read(self, changes: Sequence[Change]) -> dict[Key, Stored]:
        return {
            (urn, aspect): found[aspect]
            for aspect in {change.aspect for change in changes}
            for urn, found in self.client.read(
                (change.urn for change in changes if change.aspect == aspect), [aspect]
            ).items()
        }

    def _missing(self, urns: Iterable[str]) -> set[str]:
        """Those of these entities and columns that the server has lost."""
        missing = set(urns)
        columns = {urn: column for urn in missing if (column := column_of(urn))}
        schemas = self.client.read((table for table, _ in columns.values()), ["schemaMetadata"])
        listed = {(table, name) for table, held in schemas.items() for name in by_name(held)}
        missing -= {urn for urn, column in columns.items() if column in listed}
        for kind in set(map(entity_type, missing)) - {"schemaField"}:
            same_kind = [urn for urn in missing if entity_type(urn) == kind]
            found = self.client.read(same_kind, [f"{kind}Key", "status"]).items()
            # We soft-delete an assertion ourselves, and may bring it back.
            missing -= {urn for urn, held in found if kind == "assertion" or not is_deleted(held)}
        return missing

    def _namesakes(self, changes: Sequence[Change]) -> set[Key]:
        """The new domains whose names someone has used since the plan was made."""
        new = [c for c in changes if c.makes_entity and c.aspect == "domainProperties"]
        listed = self.client.scroll("domain", ["domainProperties"]) if new else ()
        taken = {place_of(held.value): urn for urn, found in listed for held in found.values()}
        return {_key(c) for c in new if taken.get(place_of(c.value or {}), c.urn) != c.urn}

    def _is_this_runs(self, held: Stored) -> bool:
        """Whether this run wrote it, or it is the empty list that a later run's undo has left."""
        return str(held.run_id).endswith(self.plan_id) or has_value(held, {})

    def _is_used(self, urn: str) -> bool:
        relationships = _USES.get(entity_type(urn))
        users = self.client.referrers(urn, relationships) if relationships else ()
        # The graph index still lists what we have just taken back, so each hit is checked.
        found = self.client.read(users, []).values()
        return any(repr(urn) in repr(held.value) for each in found for held in each.values())


def _key(change: Change) -> Key:
    return change.urn, change.aspect


def _millis(event: Any) -> int:
    return int(event["timestampMillis"])


def _is_undone(change: Change, held: Stored | None) -> bool:
    if held is None or has_value(held, change.stored.value if change.stored else None):
        return True
    if change.aspect == EVENT:
        return _millis(held.value) != _millis(change.value)
    return held.run_id == UNDONE
