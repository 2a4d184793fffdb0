"""The result for one table."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from toolkit.display import Preview, Result
from toolkit.errors import ToolkitError
from toolkit.freshness.choice import NOT_EXAMINED
from toolkit.freshness.columns import CANDIDATE_COLUMNS, Evidence
from toolkit.freshness.edits import Edits
from toolkit.freshness.exports import Exports
from toolkit.freshness.reader import Reader
from toolkit.freshness.sampling import how_read
from toolkit.freshness.timing import (
    BACKTEST_COLUMNS,
    MIN_ARRIVALS,
    Backtest,
    History,
    Span,
    current_rhythm,
    holiday_days,
    run_backtest,
)
from toolkit.freshness.verdict import CHECK_COLUMNS, Status, Verdict
from toolkit.warehouse import Moment

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Freshness(Exports, Result):
    """The column, rule and status of one table. `frame` ranks the candidate columns.

    A scheduled check gathers no evidence, so its `frame`, `backtest` and plots examine the table
    when they are first asked for.
    """

    _verdict: Verdict
    _reader: Reader
    _held_up_by: tuple[str, ...] = ()

    @property
    def table(self) -> str:
        return self._verdict.table

    @property
    def frame(self) -> pl.DataFrame:
        """Every candidate column, best first, with its score and the reasons for it."""
        try:
            return self._evidence.ranked
        except ToolkitError:
            if not self.is_retired:
                raise
            # A check is often retired because its table is gone.
            return pl.DataFrame(schema=CANDIDATE_COLUMNS)

    @property
    def column(self) -> str | None:
        """The column to check; None if the table has no check, or the column has no times."""
        return self.checked if self.newest else None

    @property
    def checked(self) -> str | None:
        """The column that was chosen or named, even if it has no times now."""
        return self._verdict.check.column

    @property
    def status(self) -> Status:
        """`fresh` up to the deadline, then `warn`, then `stale`; or why there is no verdict."""
        return self._verdict.status

    @property
    def rule(self) -> str | None:
        """The whole check as a sentence, as DataHub shows it."""
        return self._verdict.rule

    @property
    def has_own_limits(self) -> bool:
        """Whether the rule is a pair of limits that the user set, and not a schedule."""
        return self._verdict.own_limits is not None

    @property
    def is_retired(self) -> bool:
        """Whether the user has decided against a check."""
        return self._verdict.check.is_retired

    @property
    def now(self) -> datetime:
        return self._verdict.clock.now

    @property
    def newest(self) -> datetime | None:
        """The column's latest time up to `now`, in UTC."""
        return self._verdict.newest

    @property
    def future_rows(self) -> int:
        """The rows dated after `now`, which were left out."""
        return self._verdict.future_rows

    @property
    def rhythm(self) -> str | None:
        return self._verdict.schedule.rhythm if self._verdict.schedule else None

    @property
    def lag(self) -> timedelta:
        """How long the schedule allows rows to take to land after their time."""
        return timedelta(seconds=self._verdict.schedule.lag if self._verdict.schedule else 0)

    @property
    def warn_after(self) -> timedelta | None:
        """A flat limit on the age of the newest row, long enough for the longest usual pause."""
        return self._verdict.limits.warn_after if self._verdict.limits else None

    @property
    def error_after(self) -> timedelta | None:
        return self._verdict.limits.error_after if self._verdict.limits else None

    @property
    def sql(self) -> tuple[str, ...]:
        """The queries that ran."""
        return self._verdict.sql

    @property
    def backtest(self) -> pl.DataFrame:
        """Each kind of rule, fitted on the first 70% of the history and replayed on the rest."""
        return self._replay.frame() if self._replay else pl.DataFrame(schema=BACKTEST_COLUMNS)

    @property
    def checks(self) -> pl.DataFrame:
        """The check as one row, for publishing."""
        row = self._verdict.row | {"held_up_by": list(self._held_up_by)}
        return pl.DataFrame([row], CHECK_COLUMNS)

    def deadline(self, newest: Moment | None = None) -> datetime | None:
        """Return the UTC moment at which the table becomes late; None if it has no rule.

        Args:
            newest: The time of its newest row, read in the table's time zone if it has none.
                By default, the newest row that was found.

        >>> found = tk.detect_freshness("data/samples/warehouse.duckdb", "raw.repair_requests")
        >>> f"{found.deadline('2026-03-13 16:55'):%A}"  # after a Friday's last row
        'Monday'
        """
        if newest is None:
            return self._verdict.deadline
        return self._verdict.deadline_after(self._verdict.clock.read(newest, "newest"))

    def with_thresholds(self, warn_after: Span, error_after: Span | None = None) -> "Freshness":
        """Return the same table under your own limits. `error_after` defaults to twice the first.

        >>> found = tk.detect_freshness("data/samples/warehouse.duckdb", "raw.bus_arrivals")
        >>> found.with_thresholds("6h").rule
        'Check recorded_at: warn after 6 h, fail after 12 h.'
        """
        verdict = Edits(self._reader).set_limits(self._verdict, warn_after, error_after)
        return Freshness(verdict, self._reader)

    def to_soda_contract(self, data_source: str = "warehouse") -> str:
        """Return a Soda 4 contract, for the data source of that name in your Soda configuration.

        >>> found = tk.detect_freshness("data/samples/warehouse.duckdb", "raw.tenancies")
        >>> found.to_soda_contract("council").splitlines()[0]
        'dataset: council/warehouse/raw/tenancies'
        """
        return self._soda_contract(data_source)

    def summary(self) -> str:
        verdict, evidence = self._verdict, self._verdict.evidence
        lines = [verdict.finding]
        if self._held_up_by:
            lines.append(f"It is held up by {', '.join(self._held_up_by)}, late upstream.")
        if verdict.rule:
            lines.append(verdict.rule)
        if evidence and self.column:
            line = how_read(evidence.sample)
            if len(evidence.sample.draws) > 1:
                wins = evidence.ranked.filter(column=self.column)["wins"].item()
                line += f"; {self.column} ranks first in {wins}"
            lines.append(f"{line}.")
        return "\n".join([*lines, *verdict.notes])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the arrivals over time, with the alarms that would have fired. Returns the axes."""
        from toolkit.freshness import plot

        history, verdict = self._history, self._verdict
        if not (history and verdict.limits):
            return plot.nothing(self.finding(), ax)
        deadlines = verdict.wall_deadlines(history.last)
        landings = history.gap_ends + self.lag.total_seconds()
        status = "late" if self.status is Status.WARN else self.status.words
        labels = plot.Labels(self.table, self.checked or "", status)
        return plot.plot_arrivals(history, deadlines, landings, verdict.clock, labels, ax)

    def plot_candidates(self, ax: "Axes | None" = None) -> "Axes":
        """Draw where each candidate's sampled values lie in time. Returns the axes."""
        from toolkit.freshness import plot

        finding = f"{self.column or 'No column'} says when the rows of {self.table} arrive"
        ranked = self._evidence.sample.draws[0][self.frame["column"].to_list()]
        return plot.plot_columns(ranked, self._verdict.clock, self.column, finding, ax)

    def plot_gaps(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the gaps that LIMIT and random samples show, and the true ones. Returns the axes.

        It sends one LIMIT query.
        """
        from toolkit.freshness import plot

        history, verdict, sample = self._history, self._verdict, self._evidence.sample
        if not (history and len(history) >= MIN_ARRIVALS and verdict.limits and self.column):
            return plot.nothing(self.finding(), ax)
        draws = [draw[self.column] for draw in sample.draws] if sample.method == "random" else []
        first_rows = self._reader.first_rows(verdict)
        return plot.plot_gaps(history, first_rows, draws, verdict.limits, verdict.clock, ax)

    def plot_week(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how often each hour of the week has rows. Returns the axes."""
        from toolkit.freshness import plot

        if not (self._history and self.rhythm):
            return plot.nothing(self.finding(), ax)
        return plot.plot_week(self._history, self.table, self.rhythm, self._verdict.clock, ax)

    def plot_tradeoff(self, ax: "Axes | None" = None) -> "Axes":
        """Draw false alarms against the time to notice a stall, out of sample. Returns the axes."""
        from toolkit.freshness import plot

        if self._replay is None:
            return plot.nothing(f"{self.table} has too little history for a backtest", ax)
        return plot.plot_tradeoff(self._replay, ax)

    @cached_property
    def _evidence(self) -> Evidence:
        verdict = self._verdict
        if verdict.evidence is None:
            check = verdict.check.but(because=NOT_EXAMINED) if self.is_retired else verdict.check
            verdict = self._reader.examine_again(replace(verdict, check=check))
        assert verdict.evidence
        return verdict.evidence

    @cached_property
    def _history(self) -> History | None:
        """The column's arrivals since the feed last changed its rhythm."""
        history = self._evidence.history if self.column else None
        if history and len(history) >= MIN_ARRIVALS:
            return current_rhythm(history, self._holidays)[0]
        return history

    @cached_property
    def _replay(self) -> Backtest | None:
        if self._history is None:
            return None
        given = self._verdict.check.lag_seconds
        lag = self._evidence.lag if given is None else given
        # A new rhythm may be too young to replay by itself.
        histories = filter(None, [self._history, self._evidence.history])
        replays = (run_backtest(history, self._holidays, lag) for history in histories)
        return next(filter(None, replays), None)

    @property
    def _holidays(self) -> tuple[int, ...]:
        return holiday_days(self._verdict.check.holidays, self.now.year)

    def _all_verdicts(self) -> list[Verdict]:
        return [self._verdict]

    def _preview(self) -> Preview:
        if self._verdict.evidence is None:
            return Preview(pl.DataFrame())
        shown = ["column", "score", "wins", "encoding", "newest_sampled", "reasons"]
        return Preview(self.frame.select(shown), rest=".frame holds them all")
