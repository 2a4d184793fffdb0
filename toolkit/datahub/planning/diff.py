"""Collects the changes that would publish one result, and yields to whoever else wrote a value."""

import time
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from toolkit.datahub.changes import (
    EVENT,
    SHARED_LISTS,
    UNDONE,
    Action,
    Change,
    Projects,
    aspect_mark,
    entries,
    entry_mark,
    has_value,
    is_mark_of,
)
from toolkit.datahub.client import Json, Stored, urn_problem
from toolkit.datahub.planning.datasets import Datasets

_REMOVED_SINCE = "Someone removed this since we wrote it; overwrite=True writes it again."


class Diff:
    """The difference between the server and the results of some dbt projects.

    Attributes:
        changes: A row for each aspect that was compared with the server's.
        unmatched: Rows for what the server lacks.
        notes: Sentences for whoever reads the plan.
        problems: The rows that an input is missing for. They fail a scheduled run.
    """

    def __init__(self, datasets: Datasets, projects: Iterable[str], overwrite: bool) -> None:
        self.datasets, self.client = datasets, datasets.client
        self.projects: Projects = tuple(sorted(projects))
        self.overwrite = overwrite
        self.millis = int(time.time() * 1000)
        self.changes: list[Change] = []
        self.unmatched: list[Change] = []
        self.notes: list[str] = []
        self.problems: list[Change] = []

    def owns(self, mark: Projects | None) -> bool:
        """Whether a value with this mark is ours. A mark that names no project is anyone's."""
        return mark is not None and (not mark or not set(mark).isdisjoint(self.projects))

    def want(
        self,
        urn: str,
        aspect: str,
        stored: Stored | None,
        value: Json,
        reason: str,
        describe: Callable[[Json], str | None],
        *,
        needs: Iterable[str] = (),
        action: Action | None = None,
        makes_entity: bool = False,
        shared: bool = False,
        keeps_others: bool = False,
        takes_away: bool | None = None,
    ) -> Change:
        """Plan to write `value`, unless that is done or is not ours to do.

        Args:
            describe: Gives a value as people read it, or None if it is empty.
            action: By default, what `describe` shows the change to be.
            needs, makes_entity, shared: As in `Change`.
            keeps_others: The value includes whatever others have put in the aspect.
            takes_away: By default, whether the action is `remove`.
        """
        before, after = describe(stored.value) if stored else None, describe(value)
        action = action or _action(before, after)
        write = Change(
            urn,
            aspect,
            action,
            reason,
            before,
            after,
            stored,
            value,
            needs=tuple(needs),
            makes_entity=makes_entity,
            shared=shared,
            projects=self.projects,
            takes_away=action == "remove" if takes_away is None else takes_away,
        )
        if not has_value(stored, value):
            if objection := urn_problem(urn) or self._objection(stored, value, keeps_others):
                return self.skip(urn, aspect, objection, before, after)
            return self.add(write)
        if self.projects and after and _names_no_project(stored, aspect):
            reason = "Already so. Applying marks it as this project's."
            return self.add(
                replace(write, action="unchanged", reason=reason, adopts=True, takes_away=False)
            )
        return self.add(Change(urn, aspect, "unchanged", "Already so.", before, after))

    def add(self, change: Change) -> Change:
        self.changes.append(change)
        return change

    def skip(
        self,
        urn: str,
        aspect: str,
        reason: str,
        before: str | None = None,
        after: str | None = None,
        *,
        is_problem: bool = False,
    ) -> Change:
        """Leave an aspect as it is."""
        change = self.add(Change(urn, aspect, "skip", reason, before, after))
        if is_problem:
            self.problems.append(change)
        return change

    def miss(
        self, urn: str, aspect: str, after: str | None, reason: str, *, is_problem: bool = False
    ) -> None:
        """Skip what the server does not have, since a write would make a ghost of it."""
        self.unmatched.append(Change(urn, aspect, "skip", reason, after=after))
        if is_problem:
            self.problems.append(self.unmatched[-1])

    def report(self, urn: str, aspect: str, reason: str) -> None:
        """Record a problem that has no row of its own."""
        self.problems.append(Change(urn, aspect, "skip", reason))

    def _objection(self, stored: Stored | None, value: Json, keeps_others: bool) -> str | None:
        """Why this write is not ours to make, if it is not."""
        mark = aspect_mark(stored)
        if stored is None or self.overwrite or self.owns(mark):
            return None
        is_empty = has_value(stored, {})
        if not is_empty and not keeps_others:
            return set_by_another(mark)
        # If the write before a person's was ours, and of this very value, they took it away.
        is_a_persons = mark is None and stored.run_id != UNDONE
        if is_a_persons and is_mark_of(stored.last_run_id, value):
            return _REMOVED_SINCE
        return None


def set_by_another(mark: Projects | None) -> str:
    """The reason for leaving alone a value that a person, a tool or another project wrote."""
    author = f"The dbt project {', '.join(mark)}" if mark else "Someone else"
    return f"{author} set this; overwrite=True replaces it."


def _action(before: str | None, after: str | None) -> Action:
    if after is None:
        return "remove"
    return "create" if before is None else "update"


def _names_no_project(stored: Stored | None, aspect: str) -> bool:
    if aspect in SHARED_LISTS:
        return () in map(entry_mark, entries(stored, aspect))
    # Each result of a check is new, so there is nothing to adopt.
    return aspect != EVENT and aspect_mark(stored) == ()
