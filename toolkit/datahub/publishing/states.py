"""The states that one change of a plan can be in, and how the server shows which it is.

Nothing is remembered between requests. Applying and undoing both read the aspect, find its state,
and act on that, so either can be run again after an interruption.

| State         | The server has                             | Applying  | Undoing               |
|---------------|--------------------------------------------|-----------|-----------------------|
| not applied   | what the plan saw                          | writes it | leaves it             |
| applied       | the new value, with this run's mark        | leaves it | restores the old one  |
| already there | the new value, from another writer         | leaves it | leaves it             |
| conflict      | something else, from someone's later edit  | leaves it | takes our entries out |

The other outcomes say how an apply or an undo ended:

| Outcome     | Meaning                                                             |
|-------------|---------------------------------------------------------------------|
| hidden      | A description is applied, but readers see another text in its place |
| queued      | A freshness result was accepted, and the server has yet to index it |
| undone      | This run's write is gone                                            |
| spared      | Undoing left it, because of a later edit or use                     |
| not allowed | Undoing left it, because the token may not delete                   |
| unknown     | An undo began and did not end                                       |
"""

from enum import StrEnum

from toolkit.datahub.changes import EVENT, UNDONE, Change, has_value, written_by_toolkit
from toolkit.datahub.client import Json, Stored


class Outcome(StrEnum):
    NOT_APPLIED = "not applied"
    APPLIED = "applied"
    ALREADY_THERE = "already there"
    CONFLICT = "conflict"
    HIDDEN = "hidden"
    QUEUED = "queued"
    UNDONE = "undone"
    SPARED = "spared"
    NOT_ALLOWED = "not allowed"
    UNKNOWN = "unknown"


IN_PLACE = {Outcome.APPLIED, Outcome.ALREADY_THERE, Outcome.QUEUED}
AFTER_UNDO = {Outcome.UNDONE, Outcome.SPARED, Outcome.NOT_ALLOWED, Outcome.UNKNOWN}


def state_of(change: Change, current: Stored | None, plan_id: str) -> Outcome:
    """The state of a change, given the aspect that the server has now."""
    if current and has_value(current, change.value):
        if is_written_by_run(current, change, plan_id):
            return Outcome.APPLIED
        # A change that adopts a value writes only a new mark, so the value alone is not enough.
        if change.adopts and change.stored and current.run_id == change.stored.run_id:
            return Outcome.NOT_APPLIED
        return Outcome.ALREADY_THERE
    if change.aspect == EVENT:
        # The server shows only the latest result, and a later one makes ours needless.
        is_superseded = current and moment_of(current.value) > moment_of(change.value)
        return Outcome.ALREADY_THERE if is_superseded else Outcome.NOT_APPLIED
    return Outcome.NOT_APPLIED if _is_as_planned(change, current) else Outcome.CONFLICT


def is_written_by_run(current: Stored, change: Change, plan_id: str) -> bool:
    """Whether the aspect has this run's mark, or had it until a later run adopted the value."""
    mark = change.run_id(plan_id)
    if current.run_id == mark:
        return True
    # Adopting keeps the value, and replaces a mark that names no project with one that does.
    could_be_adopted = not change.projects and current.last_run_id == mark
    return could_be_adopted and written_by_toolkit(current) and has_value(current, change.value)


def moment_of(event: Json | None) -> int:
    """The time of a freshness result, which is what tells it from the check's other results."""
    return int((event or {})["timestampMillis"])


def _is_as_planned(change: Change, current: Stored | None) -> bool:
    """Whether nobody has written the aspect since planning, other than to undo a run of ours."""
    planned = change.stored
    if current is None:
        return planned is None
    if not has_value(current, planned.value if planned else None):
        return False
    if current.run_id in (UNDONE, planned.run_id if planned else None):
        return True
    # Another run has written the value that the plan saw. Ingestion does so every time, which
    # keeps the version and is no edit. But whoever rewrites a value of ours makes it theirs.
    is_same_version = planned is not None and current.version == planned.version
    return is_same_version and not written_by_toolkit(planned)
