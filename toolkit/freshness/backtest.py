"""How a rule would have done on arrivals that it was not fitted to."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from toolkit.freshness.history import MIN_ARRIVALS, History
from toolkit.freshness.ranking import Seconds
from toolkit.freshness.schedule import fit_schedule
from toolkit.warehouse.clock import DAY, HOUR, MONTH

FITTED_SHARE = 0.7
COLUMNS = {"rule": pl.String, "false_alarms_per_30_days": pl.Float64, "hours_to_notice": pl.Float64}


@dataclass(frozen=True, eq=False)
class Backtest:
    """The later arrivals, and the silence that each rule allows after each of them."""

    later: History
    rules: dict[str, Seconds]

    def score(self, allowance: Seconds) -> tuple[float, float]:
        """Alarms per 30 days, and the median hours from a missed arrival to its alarm."""
        spare = allowance - self.later.gaps
        alarms = (spare < 0).sum() * MONTH / self.later.span
        return float(alarms), float(np.median(spare.clip(0)) / HOUR)

    def frame(self) -> pl.DataFrame:
        rows = [(rule, *self.score(allowance)) for rule, allowance in self.rules.items()]
        return pl.DataFrame(rows, COLUMNS, orient="row")


def run_backtest(history: History, holidays: tuple[float, ...], lag: float) -> Backtest | None:
    """Fit on the first 70% and replay the rest; None if either part is too short."""
    cut = int(len(history) * FITTED_SHARE)
    if cut < MIN_ARRIVALS or len(history) - cut < 3:
        return None
    schedule, later = fit_schedule(history[:cut], holidays), history[cut - 1 :]
    starts = later.last[:-1]
    # Rows land `lag` after their time. Our rules allow for that, and a fixed limit does not.
    rules = {
        "calendar deadline": schedule.allowance(starts),
        "flat warn_after": np.full_like(starts, schedule.longest),
        "fixed 24 hours": np.full_like(starts, DAY - lag),
    }
    return Backtest(later, rules)
