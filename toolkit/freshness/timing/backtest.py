"""How a rule would have done on arrivals that it was not fitted to."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from toolkit.freshness.timing.due import Holidays
from toolkit.freshness.timing.fitting import fit_schedule
from toolkit.freshness.timing.history import MIN_ARRIVALS, History, Seconds
from toolkit.warehouse import DAY, HOUR, MONTH

FITTED_SHARE = 0.7
FEWEST_REPLAYED = 3
BACKTEST_COLUMNS = {
    "rule": pl.String,
    "false_alarms_per_30_days": pl.Float64,
    "hours_to_notice": pl.Float64,
}


@dataclass(frozen=True, eq=False)
class Backtest:
    """The later arrivals, and the silence that each rule allows after each of them."""

    later: History
    rules: dict[str, Seconds]

    def score(self, allowed: Seconds) -> tuple[float, float]:
        """Alarms per 30 days, and the median hours from a missed arrival to its alarm."""
        spare = allowed - self.later.gaps
        alarms = (spare < 0).sum() * MONTH / self.later.span
        return float(alarms), float(np.median(spare.clip(0)) / HOUR)

    def frame(self) -> pl.DataFrame:
        rows = [(rule, *self.score(allowed)) for rule, allowed in self.rules.items()]
        return pl.DataFrame(rows, BACKTEST_COLUMNS, orient="row")


def run_backtest(history: History, holidays: Holidays, lag: float | None) -> Backtest | None:
    """Fit on the first 70% and replay the rest; None if either part is too short."""
    cut = int(len(history) * FITTED_SHARE)
    if cut < MIN_ARRIVALS or len(history) - cut < FEWEST_REPLAYED:
        return None
    schedule, later = fit_schedule(history[:cut], holidays, lag), history[cut - 1 :]
    starts = later.gap_starts
    # Rows land `lag` after their time, which takes that much off what any rule allows.
    allowed = schedule.deadline(starts) - starts - schedule.lag
    rules = {
        "calendar deadline": allowed,
        "flat warn_after": np.full_like(starts, allowed.max()),
        "fixed 24 hours": np.full_like(starts, DAY - schedule.lag),
    }
    return Backtest(later, rules)
