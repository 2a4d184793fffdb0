"""All that a full examination learns of a table: a sample, a ranking and one column's history."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl

from toolkit.display import share
from toolkit.errors import ToolkitError
from toolkit.freshness.columns import names
from toolkit.freshness.columns.choosing import FILLED, Arrivals, Chooser
from toolkit.freshness.columns.ranking import ENOUGH_PAIRS, rank
from toolkit.freshness.dbt_nodes import Node
from toolkit.freshness.timing import MIN_ARRIVALS, History, Kind, Schedule, fit_schedule, seconds
from toolkit.warehouse import DAY, HOUR, WEEK, Clock, Table, TimeSample, read_sample

# Two columns disagree if their newest times are further apart than this, and than the limit.
DISAGREEMENT = timedelta(days=2)
# Rows that were loaded again look slow, so the lag is at most this many times a quick row's.
SLOWEST_TO_QUICK = 4


@dataclass(frozen=True, eq=False)
class Evidence:
    sample: TimeSample
    ranked: pl.DataFrame
    # The column that was named or chosen or, if the table needs no check, its best one.
    arrivals: Arrivals | None
    needs_check: bool
    # How long the column's rows take to land, if a load stamp shows it.
    lag: float | None = None
    # Whether the whole table is rewritten after the column's rows have reached its source.
    is_rebuilt: bool = False
    # If the column is a rebuild's stamp, the length of the finished periods that the table reports.
    period_reported: float = 0

    @property
    def history(self) -> History | None:
        return self.arrivals.history if self.arrivals and self.arrivals.history else None

    def fit(self, now: float, holidays: tuple[int, ...], lag: float | None) -> Schedule | None:
        """The column's schedule; None if it has too few arrivals. A given `lag` overrules ours."""
        history = self.history
        if not history or len(history) < MIN_ARRIVALS or history.kind(now) is Kind.ONE_STAMP:
            return None
        schedule = fit_schedule(history, holidays, self.lag if lag is None else lag)
        # Its rows show only at the next rebuild, which is taken to be nightly.
        return replace(schedule, lag=DAY) if self.is_rebuilt and lag is None else schedule

    def doubts(self, column: str | None) -> list[str]:
        """The unread columns that might say more than `column` about when rows arrive."""
        has_load_stamp = column is not None and names.is_load(column)
        return [
            unread
            for unread in self.sample.unread
            if not names.is_unlikely(unread) and (names.is_load(unread) or not has_load_stamp)
        ]

    def notes(self, column: str, limit: timedelta | None) -> list[str]:
        """What a person should know before trusting `column`."""
        notes = []
        if 0 < (rate := self.sample.parse_rates.get(column, 1)) < 1:
            notes.append(f"{share(rate, 1)} of the sampled values parse; the rest are left out.")
        fit_columns = self.ranked.filter(pl.col("score") > 0).drop_nulls("newest_sampled")
        newest = dict(fit_columns.select("column", "newest_sampled").rows())
        if not (limit and column in newest):
            return notes
        for other, time in newest.items():
            is_apart = abs(time - newest[column]) > max(limit, DISAGREEMENT)
            if is_apart and names.is_load(other) != names.is_load(column):
                notes.append(
                    f"{other} disagrees: it reaches {time:%Y-%m-%d}, and {column} "
                    f"{newest[column]:%Y-%m-%d}. Old rows may be being reloaded."
                )
                break
        return notes


def gather_evidence(table: Table, clock: Clock, column: str | None, node: Node | None) -> Evidence:
    """Sample and rank the table's time columns, and read the history of `column` or of the best."""
    sample = read_sample(table, clock, column)
    ranked = rank(sample, clock)
    chooser = Chooser(table, clock, sample, ranked)
    evidence = Evidence(sample, ranked, arrivals=None, needs_check=True)
    if column is None:
        arrivals = chooser.choose(node)
    elif column in sample.encodings and sample.rows:
        arrivals = chooser.read(column)
    else:
        return evidence
    if arrivals is None:
        is_seed = node is not None and node.resource_type == "seed"
        if (doubts := evidence.doubts(None)) and not is_seed:
            raise ToolkitError(sample.unread[doubts[0]])
        return replace(evidence, arrivals=chooser.best_with_times(), needs_check=False)
    history, evidence = arrivals.history, replace(evidence, arrivals=arrivals)
    if not history:
        return evidence
    if history.kind(chooser.now) is Kind.ONE_STAMP:
        return replace(evidence, lag=0, period_reported=chooser.period_reported(history.last[-1]))
    if names.is_load(arrivals.column):
        may_land_later = history.is_dates and names.role_of(arrivals.column) is names.JOB
        return replace(evidence, lag=None if may_land_later else 0)
    lag = _measure_lag(sample, ranked, arrivals.column, chooser.now)
    stamp = chooser.rebuild_stamp(node) if lag is None else None
    is_rebuilt = stamp is not None and chooser.values[stamp].max() >= history.last[-1]
    return replace(evidence, lag=lag, is_rebuilt=bool(is_rebuilt))


def _measure_lag(sample: TimeSample, ranked: pl.DataFrame, column: str, now: float) -> float | None:
    """How long rows take to land after their time, where a load stamp beside them shows it."""
    filled = ranked.filter(pl.col("filled") > FILLED).drop_nulls("newest_sampled")["column"]
    for stamp in filter(names.is_load, filled):
        rows = pl.concat(draw.select(column, stamp) for draw in sample.draws)
        own, loaded = seconds(rows[column]), seconds(rows[stamp])
        # Rows older than the first load were backfilled, and say nothing of the usual delay.
        is_after_backfill = own > np.nanmin(loaded) + HOUR
        delays = (loaded - own)[is_after_backfill & (own <= loaded) & (loaded <= now)]
        if len(delays) >= ENOUGH_PAIRS:
            quick, slowest = np.quantile(delays, [0.25, 0.99])
            lag = min(slowest, SLOWEST_TO_QUICK * quick)
            if lag >= WEEK:
                # A long lag is real only if no row ever lands much sooner.
                lag = min(lag, 2 * delays.min())
            return float(round(lag / HOUR) * HOUR)
    return None
