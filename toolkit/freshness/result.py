"""The finding for one table."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from toolkit.display import Preview, Result, count, duration
from toolkit.errors import ToolkitError
from toolkit.freshness import backtest
from toolkit.freshness.exports import Exports, logic, soda_contract
from toolkit.freshness.history import History
from toolkit.freshness.options import Options, Span, as_limits
from toolkit.freshness.ranking import Seconds
from toolkit.freshness.sampling import Sample
from toolkit.freshness.schedule import Schedule
from toolkit.warehouse.clock import DAY, HOUR, WEEK, Clock, Moment
from toolkit.warehouse.table import Name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIME = pl.Datetime("us", "UTC")
CHECKS: dict[str, Any] = {
    **dict.fromkeys(["table", "dataset", "dbt_dataset", "column", "status", "rhythm"], pl.String),
    **dict.fromkeys(["warn_after", "error_after"], pl.Duration("us")),
    **dict.fromkeys(["newest", "deadline", "now"], _TIME),
    **dict.fromkeys(["description", "logic"], pl.String),
    "is_retired": pl.Boolean,
}
_NO_THRESHOLD = {
    "empty": "is empty.",
    "no_candidates": "has no column that could say when its rows arrive.",
    "static": "is static: no column shows rows that keep arriving, so it needs no check.",
    "too_little_history": "has too little history for a threshold.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Freshness(Exports, Result):
    """The column, thresholds and status of one table. `frame` ranks the candidate columns."""

    name: Name
    engine: str
    relation: str
    clock: Clock
    options: Options
    sample: Sample
    frame: pl.DataFrame
    sql: tuple[str, ...]
    checked: str | None  # the column chosen or named, even if it holds no times now
    head: Seconds  # what a plain LIMIT shows of the column
    history: History | None
    schedule: Schedule | None
    dataset: str | None
    node: dict[str, Any] | None  # its row in the dbt project
    is_retired: bool = False  # the user wants no check
    lag: timedelta = timedelta(0)
    notes: tuple[str, ...] = ()
    # Set by the user, in place of the fitted ones.
    thresholds: tuple[timedelta, timedelta] | None = None

    @property
    def table(self) -> str:
        return self.name.label

    @property
    def column(self) -> str | None:
        """The column to check; None if the table is static, empty or without candidates."""
        return self.checked if self.newest else None

    @property
    def now(self) -> datetime:
        return self.clock.now

    @property
    def newest(self) -> datetime | None:
        """The column's latest time up to `now`, in UTC."""
        return self.history.newest if self.history else None

    @property
    def future_rows(self) -> int:
        """The rows dated after `now`, which were left out."""
        return 0 if self.history is None else self.history.future_rows

    @property
    def rhythm(self) -> str | None:
        return self.schedule.rhythm if self.schedule else None

    @property
    def warn_after(self) -> timedelta | None:
        """A flat limit on the age of the newest row, long enough for the longest usual pause."""
        return self._limits[0] if self._limits else None

    @property
    def error_after(self) -> timedelta | None:
        return self._limits[1] if self._limits else None

    @property
    def status(self) -> str:
        """`fresh` up to the deadline, then `warn`, then `stale`; or why there is no threshold."""
        if (self.checked and not self.newest) or not (self.sample.rows or self.is_retired):
            return "empty"
        if self.column is None:
            return "static" if self.frame["newest_sampled"].count() else "no_candidates"
        if not (self._limits and self.newest and (deadline := self.deadline())):
            return "too_little_history"
        if self.now <= deadline:
            return "fresh"
        return "warn" if self.now - deadline <= self._limits[1] - self._limits[0] else "stale"

    def deadline(self, newest: Moment | None = None) -> datetime | None:
        """The UTC moment at which the table becomes late; None if it has no threshold.

        Args:
            newest: The time of its newest row, read in the table's time zone if it has none.
                By default, the newest row that was found.
        """
        newest = self.newest if newest is None else self.clock.read(newest, "newest")
        if newest is None or self._limits is None:
            return None
        wall = self.clock.wall(newest)
        return self.clock.moment(round(wall + self.allowance(np.array([wall]))[0], 6))

    def allowance(self, newest: Seconds) -> Seconds:
        """The seconds from each wall-clock time to its deadline."""
        assert self._limits
        flat = self._limits[0].total_seconds()
        if not (self.schedule and self._fitted):
            return np.full_like(newest, flat)
        allowance = self.schedule.allowance(newest) + self.lag.total_seconds()
        # A looser limit than the fitted one delays every deadline; a tighter one caps them.
        loosened = flat - self._fitted[0].total_seconds()
        return allowance + loosened if loosened >= 0 else allowance.clip(0, flat)

    def with_thresholds(self, warn_after: Span, error_after: Span | None = None) -> "Freshness":
        """The same table under your own limits; `error_after` defaults to twice `warn_after`."""
        if self.checked is None and self.sample.rows:
            raise ToolkitError(f"{self.table} has no freshness column. Name one with column=.")
        return replace(self, thresholds=as_limits(self.table, warn_after, error_after))

    @property
    def arrivals(self) -> History:
        """The history that the schedule rests on, with its outages as they were."""
        assert self.history and self.schedule
        return self.history.since(min(self.schedule.history.first[0], self.history.last[-2]))

    @cached_property
    def replay(self) -> backtest.Backtest | None:
        if self.schedule is None:
            return None
        lag = self.lag.total_seconds()
        return backtest.run_backtest(self.arrivals, self.schedule.holidays, lag)

    @property
    def backtest(self) -> pl.DataFrame:
        """Each rule fitted on the first 70% of the history and replayed on the rest."""
        return self.replay.frame() if self.replay else pl.DataFrame(schema=backtest.COLUMNS)

    @property
    def checks(self) -> pl.DataFrame:
        """The check as one row, for publishing."""
        row = {
            "dbt_dataset": self.node and self.node["urn"],
            "deadline": self.deadline(),
            "column": self.checked,
            "description": self._describe() if self.checked else None,
            "logic": logic(self) if self.checked in self.sample.encodings else None,
        }
        return pl.DataFrame([{n: row[n] if n in row else getattr(self, n) for n in CHECKS}], CHECKS)

    def to_soda_contract(self, data_source: str = "warehouse") -> str:
        """A Soda 4 contract, for the data source of that name in your Soda configuration."""
        return soda_contract(self._checked()[0], data_source)

    def summary(self) -> str:
        status = self.status
        if self.is_retired:
            lines = [f"{self.table} has no check, by choice."]
        elif status == "empty" and self.sample.rows:
            lines = [f"{self.table} has no times in {self.checked}."]
        elif status in _NO_THRESHOLD:
            lines = [f"{self.table} {_NO_THRESHOLD[status]}"]
        else:
            assert self.newest
            verdict = "late" if status == "warn" else status
            lines = [
                f"{self.table} is {verdict}: its newest row is {duration(self.now - self.newest)} "
                f"old, and the deadline {'is' if status == 'fresh' else 'was'} "
                f"{self.deadline():%a %Y-%m-%d %H:%M} UTC."
            ]
        if self.column in self.sample.encodings:
            wins = self.frame.filter(column=self.column)["wins"].item()
            stable = f"; {self.column} ranks first in {wins}" if len(self.sample.draws) > 1 else ""
            lines.append(self._describe())
            lines.append(f"{count(self.sample.rows, 'row')}, {self.sample.how_read()}{stable}.")
        return "\n".join([*lines, *self.notes])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Arrivals over time, with the alarms that would have fired."""
        from toolkit.freshness import plot

        return plot.plot_arrivals(self, ax)

    def plot_candidates(self, ax: "Axes | None" = None) -> "Axes":
        """Where each candidate's sampled values lie in time."""
        from toolkit.freshness import plot

        finding = f"{self.column or 'No column'} says when the rows of {self.table} arrive"
        return plot.plot_columns(self.sample, [*self.frame["column"]], self.column, finding, ax)

    def plot_gaps(self, ax: "Axes | None" = None) -> "Axes":
        """The gaps that LIMIT and random samples show, against the true ones."""
        from toolkit.freshness import plot

        return plot.plot_gaps(self, ax)

    def plot_week(self, ax: "Axes | None" = None) -> "Axes":
        """How often each hour of the week has rows."""
        from toolkit.freshness import plot

        return plot.plot_week(self, ax)

    def plot_tradeoff(self, ax: "Axes | None" = None) -> "Axes":
        """False alarms against the time to notice a stall, out of sample."""
        from toolkit.freshness import plot

        return plot.plot_tradeoff(self, ax)

    @property
    def _limits(self) -> tuple[timedelta, timedelta] | None:
        return self.thresholds or self._fitted

    @cached_property
    def _fitted(self) -> tuple[timedelta, timedelta] | None:
        if (schedule := self.schedule) is None:
            return None
        unit = DAY if schedule.history.is_dates else HOUR
        warn = ceil((schedule.longest + self.lag.total_seconds()) / unit) * unit
        patience = ceil(min(max(schedule.slack, schedule.period / 2), WEEK) / unit) * unit
        return timedelta(seconds=warn), timedelta(seconds=warn + patience)

    def _describe(self) -> str:
        if self._limits is None:
            return f"Check {self.checked} once more loads have arrived."
        warn, error = map(duration, self._limits)
        rhythm = f" ({self.rhythm})" if self.rhythm else ""
        return f"Check {self.checked}{rhythm}: warn after {warn}, fail after {error}."

    def _results(self) -> list["Freshness"]:
        return [self]

    def _preview(self) -> Preview:
        shown = self.frame.select(
            "column", "score", "wins", "encoding", "newest_sampled", "reasons"
        )
        return Preview(shown, rest=".frame holds them all")
