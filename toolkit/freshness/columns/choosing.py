"""Chooses among the ranked columns, by reading the history of the best few."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from toolkit.errors import ToolkitError
from toolkit.freshness.columns import names
from toolkit.freshness.dbt_nodes import Node
from toolkit.freshness.timing import (
    JUST_LOADED,
    LONGEST_REBUILD,
    History,
    Kind,
    Seconds,
    fit_schedule,
    seconds,
)
from toolkit.warehouse import DAY, WEEK, YEAR, Clock, Encoding, Hours, Table, TimeSample, read_hours

# Each column that is tried costs a scan of the table.
MOST_TRIED = 3
# A column is worth trying if it has this share of the best score.
WORTH_TRYING = 0.25
# A stamp is in at least this share of the rows.
FILLED = 0.9
# Where a column's name leaves it open, times that ended this long ago are no sign of a stall.
LONG_AGO = 180 * DAY
# A calendar has a row for each of at least this many days. A sample may miss its ends by a share.
SHORTEST_CALENDAR, CALENDAR_ENDS = 28, 0.02

# A time this soon after now was made by our own query, or by a load that ran beside it.
QUERY_TIME = 600

# How a model's compiled SQL stamps its rows: with the clock, or with dbt's run_started_at.
_STAMPS_ROWS = (
    r"current_(timestamp|date)|localtimestamp|sysdate|\b(now|getdate)\s*\("
    r"|'\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+\+00:00'"
)


class RowsAllLater(ToolkitError):
    """A column has times, but none up to `now`."""


@dataclass(frozen=True, eq=False)
class Arrivals:
    """What the database says of one column."""

    encoding: Encoding
    hours: Hours

    @property
    def column(self) -> str:
        return self.encoding.column

    @cached_property
    def history(self) -> History:
        return History.from_frame(self.hours.frame).without_strays()


def read_arrivals(
    table: Table, encoding: Encoding, clock: Clock, since: datetime | None = None
) -> Arrivals:
    """One query for a column's history, which must begin before `now`."""
    hours = read_hours(table, encoding, clock, since=since)
    first = hours.future_first
    # A first time in the year 9999 is a stand-in for "no date".
    if hours.newest is None and first and not np.isnan(seconds(pl.Series([first]))[0]):
        raise RowsAllLater(
            f"{table.name.label} has no rows up to now={clock.now:%Y-%m-%d %H:%M} UTC: its first "
            f"{encoding.column} is {clock.read(first, 'first'):%Y-%m-%d %H:%M} UTC. "
            "Pass a later now=, or none for the present, and check timezone=."
        )
    return Arrivals(encoding, hours)


class Chooser:
    """Picks one table's column. It reads no column's history twice."""

    def __init__(self, table: Table, clock: Clock, sample: TimeSample, ranked: pl.DataFrame):
        self.table, self.clock, self.sample, self.ranked = table, clock, sample, ranked
        self.now = clock.wall(clock.now)
        self.values = {times.name: _known(seconds(times)) for times in sample.draws[0]}
        self._read: dict[str, Arrivals] = {}

    def read(self, column: str) -> Arrivals:
        if column not in self._read:
            encoding = self.sample.encodings[column]
            arrivals = read_arrivals(self.table, encoding, self.clock)
            values = self.values[column]
            # The query leaves out 1970, which is full of zeros read as times.
            if not arrivals.history and ((values > 2 * YEAR) & (values < self.now)).any():
                raise ToolkitError(
                    f"The database cannot read {column} in {self.table.name.label} as {encoding}. "
                    "Check a view that casts it to a timestamp."
                )
            self._read[column] = arrivals
        return self._read[column]

    def choose(self, node: Node | None) -> Arrivals | None:
        """A feed; failing that, a rebuild's stamp or a feed's first loads; None for no check."""
        if (node and node.resource_type == "seed") or self._is_calendar():
            return None
        stamp = self.rebuild_stamp(node)
        chosen = None
        for arrivals in map(self.read, self._worth_trying()):
            if not arrivals.history:
                continue
            kind = arrivals.history.kind(self.now)
            if kind is Kind.FEED:
                chosen = arrivals
                break
            if chosen is None and self._may_become_a_feed(arrivals, kind):
                chosen = arrivals
        if stamp and not (chosen and self._says_more(chosen, stamp)):
            chosen = self.read(stamp)
        self._refuse_a_now_that_hides(chosen.column if chosen else "")
        return chosen if chosen and chosen.history else None

    def best_with_times(self) -> Arrivals | None:
        """The column to check if the user sets limits on a table that needs no check."""
        with_times = self.ranked.drop_nulls("newest_sampled")["column"]
        return self.read(with_times[0]) if len(with_times) else None

    def rebuild_stamp(self, node: Node | None) -> str | None:
        """The newest column that holds one time, at which the whole table was written."""
        stamps = [
            column
            for column, values in self.values.items()
            if len(values) > FILLED * self.sample.draws[0].height
            and np.ptp(values) < LONGEST_REBUILD
            and values.min() <= self.now
            and self._is_set_by_each_run(column, node)
        ]
        return max(stamps, key=lambda column: self.values[column].max(), default=None)

    def _is_set_by_each_run(self, column: str, node: Node | None) -> bool:
        """Whether a column's one time is that of the last run, and not of a load made once."""
        if names.is_load(column) or (node and node.declares(column)):
            return True
        if node and node.resource_type == "model":
            reads_clock = node.sql is None or re.search(_STAMPS_ROWS, node.sql, re.IGNORECASE)
            return bool(reads_clock) and not names.is_unlikely(column)
        is_recent = self.now - self.values[column].max() < LONG_AGO
        return bool(is_recent) and names.may_be_a_rebuild(column)

    def period_reported(self, stamp: float) -> float:
        """The length of the months, quarters or years that a rebuild at `stamp` reported, or 0.

        A table of finished periods may be rebuilt only once in each. One that holds the period
        under way is rebuilt more often.
        """
        for arrivals in self._read.values():
            history = arrivals.history
            if not (history.is_dates and history.kind(self.now) is Kind.FEED):
                continue
            schedule, newest = fit_schedule(history), history.last[-1]
            if schedule.rhythm not in ("monthly", "quarterly", "yearly"):
                continue
            is_first_day = self.clock.moment(newest).astimezone(self.clock.zone).day == 1
            period_ends = newest + (history.gaps.min() if is_first_day else 0)
            if period_ends <= stamp <= schedule.deadline(history.last)[-1]:
                return schedule.due.length
        return 0

    def _worth_trying(self) -> list[str]:
        score = pl.col("score")
        best = self.ranked.filter(score > WORTH_TRYING * score.max())["column"]
        # A view's current_timestamp is always just after now, and says nothing.
        return [column for column in best if (self.values[column] <= self.now).any()][:MOST_TRIED]

    def _may_become_a_feed(self, arrivals: Arrivals, kind: Kind) -> bool:
        is_new = self.now - arrivals.history.last[-1] < JUST_LOADED
        is_new_stamp = kind is Kind.ONE_STAMP and is_new
        return kind is Kind.YOUNG or is_new_stamp or names.is_load(arrivals.column)

    def _says_more(self, arrivals: Arrivals, stamp: str) -> bool:
        """Whether a column beats a rebuild's stamp. A brisk feed also shows a stall upstream."""
        history = arrivals.history
        behind = self.values[stamp].max() - history.last[-1]
        if behind < -LONGEST_REBUILD:
            return True
        if history.kind(self.now) is not Kind.FEED or names.is_unlikely(arrivals.column):
            return False
        is_plain_date = history.is_dates and names.role_of(arrivals.column) is names.UNKNOWN
        if is_plain_date and behind > LONG_AGO:
            return False
        warn_after, _ = fit_schedule(history).flat_limits(self.clock.now.year)
        return warn_after <= WEEK

    def _is_calendar(self) -> bool:
        """No stamp that moves, and either a calendar's name or a row for each day to come."""
        for column, values in self.values.items():
            is_stamp = (values % DAY).any() or names.is_load(column)
            if is_stamp and len(values) and np.ptp(values) > LONGEST_REBUILD:
                return False
        is_named_so = names.is_calendar(self.table.name.table)
        return is_named_so or any(map(self._is_date_spine, self.values))

    def _is_date_spine(self, column: str) -> bool:
        days, rows = self.values[column] // DAY, self.sample.rows
        if len(days) < SHORTEST_CALENDAR or len(np.unique(days)) < len(days):
            return False
        if abs(np.ptp(days) + 1 - rows) > CALENDAR_ENDS * rows:
            return False
        today = self.now // DAY
        real_today = self.clock.wall(datetime.now(UTC)) // DAY
        if days.max() > max(today, real_today) + 1:
            return True
        if days.max() <= today + 1:
            return False
        # When `now` replays the past, a feed has days to come too, but seldom ends with a month.
        end = read_hours(self.table, self.sample.encodings[column], self.clock).future_last
        return end is not None and 1 in (end.day, (end + timedelta(days=1)).day)

    def _refuse_a_now_that_hides(self, chosen: str) -> None:
        """Refuse a past `now` that hides the whole of the column that would have been chosen."""
        begun = [column for column, values in self.values.items() if (values <= self.now).any()]
        has_none_begun = all(names.role_of(column) is names.BIRTH for column in begun)
        is_chosen_by_name = names.role_of(chosen).weight > names.UNKNOWN.weight
        real_now = self.clock.wall(datetime.now(UTC))
        for column, values in self.values.items():
            role = names.role_of(column)
            if not len(values) or role is names.PLANNED:
                continue
            is_hidden = self.now + QUERY_TIME < values.min() < real_now
            is_likely = np.ptp(values) > DAY and role.weight > names.UNKNOWN.weight
            if is_hidden and (has_none_begun or (is_likely and not is_chosen_by_name)):
                # It raises, unless the sample has missed some earlier rows.
                self.read(column)


def _known(values: Seconds) -> Seconds:
    return values[~np.isnan(values)]
