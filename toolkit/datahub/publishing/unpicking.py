"""Takes our part back out of an aspect that others have edited since, and leaves theirs."""

from toolkit.datahub.changes import LISTS, Change, entries
from toolkit.datahub.client import Json, Stored

_FIELDS = "editableSchemaFieldInfo"


def around_later_edits(change: Change, held: Stored, plan_id: str) -> Json:
    """The aspect without the change; as it is, where the two cannot be told apart."""
    before, after = change.stored.value if change.stored else {}, change.value or {}
    # A removal leaves no trace but the run before the latest.
    landed = held.last_run_id == change.run_id(plan_id)
    if change.aspect == "editableDatasetProperties" and landed:
        return _described_again(held.value, before, after)
    if change.aspect == "editableSchemaMetadata" and landed:
        old, new, now = (
            {edit["fieldPath"]: edit for edit in value.get(_FIELDS, ())}
            for value in (before, after, held.value)
        )
        edits = [_described_again(now[path], old.get(path, {}), new.get(path, {})) for path in now]
        return held.value | {_FIELDS: edits}
    if change.aspect not in ("documentation", "globalTags"):
        return held.value
    earlier, current = entries(change.stored, change.aspect), entries(held, change.aspect)
    written = after[LISTS[change.aspect]]
    # Our entries carry our clock, so nobody else can have written them.
    added = [entry for entry in written if entry not in earlier]
    if not (added or landed) or any(entry not in current for entry in added):
        return held.value
    kept = [entry for entry in current if entry not in added]
    taken = [entry for entry in earlier if entry not in written and entry not in kept]
    return held.value | {LISTS[change.aspect]: kept + taken}


def _described_again(current: Json, before: Json, after: Json) -> Json:
    """An edit with the description that we removed, unless it has been given another."""
    was_removed = "description" in before and "description" not in after
    return {"description": before["description"]} | current if was_removed else current
