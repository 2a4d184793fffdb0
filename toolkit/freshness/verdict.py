"""One table's check and what was measured, from which its status follows."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from toolkit.display import count, duration
from toolkit.errors import ToolkitError
from toolkit.freshness.choice import Check, Limits
from toolkit.freshness.columns import Evidence
from toolkit.freshness.dbt_nodes import Node
from toolkit.freshness.options import Options
from toolkit.freshness.timing import Schedule, Seconds, days_off, words
from toolkit.warehouse import DAY, DIALECTS, Clock, Encoding, Name


class Status(StrEnum):
    """A table's status, the most urgent first. Each equals its name in lower case."""

    STALE = "stale"
    WARN = "warn"
    UNSURE = "unsure"  # it looks late, but a column that cannot be read may be the right one
    FRESH = "fresh"
    TOO_LITTLE_HISTORY = "too_little_history"
    STATIC = "static"
    NO_CANDIDATES = "no_candidates"
    EMPTY = "empty"
    RETIRED = "retired"
    FAILED = "failed"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


LATE = (Status.STALE, Status.WARN)
_TIME = pl.Datetime("us", "UTC")
CHECK_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["table", "dataset", "dbt_dataset", "column", "status", "rhythm"], pl.String),
    **dict.fromkeys(["warn_after", "error_after"], pl.Duration("us")),
    **dict.fromkeys(["newest", "deadline", "now"], _TIME),
    **dict.fromkeys(["description", "logic"], pl.String),
    "is_retired": pl.Boolean,
    "error": pl.String,
    "held_up_by": pl.List(pl.String),
    "project": pl.String,
    "is_source": pl.Boolean,
}
_WITHOUT_A_RULE = {
    Status.EMPTY: "is empty.",
    Status.NO_CANDIDATES: "has no column that could say when its rows arrive.",
    Status.STATIC: "is static: no column shows rows that keep arriving, so it needs no check.",
    Status.TOO_LITTLE_HISTORY: "has too little history for a threshold.",
    Status.RETIRED: "has no check, by choice.",
}


@dataclass(frozen=True)
class Place:
    """Where a table is, and how to write SQL for it."""

    name: Name
    engine: str
    relation: str


@dataclass(frozen=True, eq=False)
class Verdict:
    """It starts as a table and its check. `reader` fills in the rest."""

    table: str
    check: Check
    clock: Clock
    options: Options
    # Whether the user or a saved file settled the check. If not, it is only our suggestion.
    is_decided: bool = False
    place: Place | None = None
    node: Node | None = None
    # Why results must not go to the datasets that the check was made for.
    mismatch: str | None = None
    error: ToolkitError | None = None
    newest: datetime | None = None
    future_rows: int = 0
    # How the latest arrivals contradict the schedule.
    misfit: str | None = None
    sql: tuple[str, ...] = ()
    evidence: Evidence | None = None

    @cached_property
    def schedule(self) -> Schedule | None:
        return self.check.parsed_schedule(self.clock.now.year) if self.check.column else None

    @cached_property
    def own_limits(self) -> Limits | None:
        return self.check.limits(self.table) if self.check.column else None

    @cached_property
    def limits(self) -> Limits | None:
        """The user's limits, or else flat ones that cover the schedule's longest wait."""
        if self.own_limits or self.schedule is None:
            return self.own_limits
        warn, error = self.schedule.flat_limits(self.clock.now.year)
        return Limits(timedelta(seconds=warn), timedelta(seconds=error))

    @cached_property
    def encoding(self) -> Encoding | None:
        detected = self.check.detected
        return detected.encodings()[0] if detected and self.check.column else None

    @cached_property
    def deadline(self) -> datetime | None:
        return self.deadline_after(self.newest) if self.newest else None

    def deadline_after(self, newest: datetime) -> datetime | None:
        if self.own_limits:
            return newest + self.own_limits.warn_after
        if self.schedule is None:
            return None
        [deadline] = self.schedule.deadline(np.array([self.clock.wall(newest)]))
        return self.clock.moment(round(deadline, 6))

    def wall_deadlines(self, newest: Seconds) -> Seconds:
        """Many deadlines at once, on the wall clock. The table must have a rule."""
        if self.own_limits:
            return newest + self.own_limits.warn_after.total_seconds()
        assert self.schedule
        return self.schedule.deadline(newest)

    @cached_property
    def status(self) -> Status:
        if self.error:
            return Status.FAILED
        if self.check.is_retired:
            return Status.RETIRED
        if self.check.column is None:
            reasons = (Status.EMPTY, Status.NO_CANDIDATES)
            return next((each for each in reasons if each == self.check.because), Status.STATIC)
        if self.newest is None:
            return Status.EMPTY
        if self.deadline is None:
            return Status.TOO_LITTLE_HISTORY
        if self.clock.now <= self.deadline:
            return Status.FRESH
        if self.check.unread:
            return Status.UNSURE
        return Status.WARN if self.clock.now <= self.deadline + self._warning_time else Status.STALE

    @property
    def _warning_time(self) -> timedelta:
        if self.own_limits:
            return self.own_limits.error_after - self.own_limits.warn_after
        assert self.schedule
        return timedelta(seconds=self.schedule.warning_time)

    @property
    def has_lost_its_rows(self) -> bool:
        """Whether it has a rule and no time to measure, which fails the check."""
        return self.status is Status.EMPTY and self.limits is not None

    @cached_property
    def rule(self) -> str | None:
        """The whole check as a sentence."""
        column, saved = self.check.column, self.check.schedule
        if column is None:
            return None
        if self.own_limits:
            warn, error = map(words, self.own_limits)
            return f"Check {column}: warn after {warn}, fail after {error}."
        if not (self.schedule and saved):
            return f"Check {column} once more loads have arrived."
        about = self.schedule.rhythm + (f", by {saved.taken_from}" if saved.taken_from else "")
        rule = self.schedule.describe(self.clock.zone.key, self.check.holidays)
        return f"Check {column} ({about}): {rule}."

    @property
    def finding(self) -> str:
        table, status = self.table, self.status
        if self.error:
            return str(self.error)
        if status is Status.EMPTY and self.evidence and self.evidence.sample.rows:
            return f"{table} has no times in {self.check.column}."
        if self.check.is_open and self.evidence is None:
            return f"{table} has no check: when it was surveyed, its status was {status.words}."
        if status in _WITHOUT_A_RULE:
            return f"{table} {_WITHOUT_A_RULE[status]}"
        assert self.newest
        age = duration(self.clock.now - self.newest)
        if status is Status.UNSURE:
            return (
                f"{table} cannot be judged: {self.check.column} is {age} old, but "
                f"{' or '.join(self.check.unread)}, which cannot be read, may be the right column. "
                "Convert that to a timestamp, or name the column to check."
            )
        return (
            f"{table} is {'late' if status is Status.WARN else status}: its newest row is {age} "
            f"old, and the deadline {'is' if status is Status.FRESH else 'was'} "
            f"{self.deadline:%a %Y-%m-%d %H:%M} UTC."
        )

    @cached_property
    def warnings(self) -> list[str]:
        """What needs a person's attention. Each names its table, so a survey can list them."""
        warnings = [self.mismatch] if self.mismatch and self.check.column and self.place else []
        if self.misfit and not self.own_limits:
            warnings.append(
                f"The saved schedule of {self.table} no longer fits: {self.misfit}. "
                "Call refit() on the survey, and save it."
            )
        unread = self.evidence.sample.unread if self.evidence else {}
        warnings += unread.values()
        warnings += [
            f"{column} in {self.table} may hold times, and cannot be read."
            for column in self.check.unread
            if column not in unread
        ]
        return warnings

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.future_rows:
            notes.append(f"Left out {count(self.future_rows, 'row')} dated after now.")
        if self.schedule and self.schedule.rhythm == "bursty" and not self.own_limits:
            notes.append("Rows come in bursts, so no tight threshold is possible.")
        if missed := self._unexplained_days_off:
            notes.append(
                f"It had no rows on {count(missed, 'working day')}. If it rests on public "
                "holidays, pass holidays=, such as 'US' or 'GB-ENG'."
            )
        if self._waits_for_dates:
            notes.append(
                "Dates get one more period to land. If they always land by, say, 08:00 on the "
                "next day, pass lag='8h' to notice a stall sooner."
            )
        if self.evidence and self.check.column:
            notes += self.evidence.notes(self.check.column, self.limits and self.limits.warn_after)
        return [*notes, *self.warnings]

    @property
    def _unexplained_days_off(self) -> int:
        history = self.evidence.history if self.evidence else None
        keeps_office_hours = self.schedule and self.schedule.rhythm == "office hours"
        if not (history and keeps_office_hours) or self.check.holidays or self.own_limits:
            return 0
        return len(days_off(history)[1])

    @property
    def _waits_for_dates(self) -> bool:
        evidence, schedule = self.evidence, self.schedule
        if not (evidence and evidence.history and schedule) or self.own_limits:
            return False
        is_lag_unknown = evidence.lag is None and self.check.lag is None
        return is_lag_unknown and evidence.history.is_dates and schedule.due.length == DAY

    @cached_property
    def row(self) -> dict[str, Any]:
        """Its values for `CHECK_COLUMNS`."""
        node = None if self.mismatch else self.node
        own_urn = None if self.mismatch else self.check.urn
        error = self.finding if self.status in (Status.FAILED, Status.UNSURE) else None
        if self.mismatch and self.check.column and self.mismatch != error:
            error = f"{self.mismatch} {error}" if error else self.mismatch
        return {
            "table": self.table,
            "dataset": own_urn or (node and node.target_urn),
            "dbt_dataset": node and node.urn,
            "column": self.check.column,
            "status": self.status.value,
            "rhythm": self.schedule and self.schedule.rhythm,
            "warn_after": self.limits and self.limits.warn_after,
            "error_after": self.limits and self.limits.error_after,
            "newest": self.newest,
            "deadline": self.deadline,
            "now": self.clock.now,
            "description": self.rule,
            "logic": self._logic(),
            "is_retired": self.check.is_retired,
            "error": error,
            "held_up_by": [],
            "project": node and node.project,
            "is_source": bool(node and node.is_source),
        }

    def _logic(self) -> str | None:
        """SQL for the time of the newest row."""
        if not (self.encoding and self.place):
            return None
        value = self.encoding.timestamp(DIALECTS[self.place.engine])
        where = f" WHERE {self.check.where}" if self.check.where else ""
        return f"SELECT max({value}) FROM {self.place.relation}{where}"
