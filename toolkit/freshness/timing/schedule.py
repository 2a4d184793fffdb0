"""A schedule: when rows are due, and how overdue they may be.

    deadline = when the next rows are due + lag + warn_when_overdue

Rows are due at the next load after the newest row, or `loads_behind` loads later. With loads due
daily at 06:00, one load behind and 1 h to warn, Monday's rows make the deadline Wednesday 07:00.

`fitting` finds one from a table's history. Once found, it needs only the newest row's time.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import numpy as np
import numpy.typing as npt

from toolkit.display import count
from toolkit.freshness.timing.due import Due, Holidays, Interval
from toolkit.freshness.timing.history import MIN_ARRIVALS, History, Seconds
from toolkit.freshness.timing.seasons import Break, break_days
from toolkit.freshness.timing.spans import words
from toolkit.warehouse import DAY, EPOCH, HOUR, YEAR

# One late load is an incident. This many within a few days suggest another rhythm.
LATE_LOADS_OF_A_MISFIT = 2
# A feed has sped up if its longest gap is under this share of the time between due loads.
SPED_UP = 1 / 3
# A quicker schedule notices a stall within hours, however much more often rows come.
SLOW_ENOUGH_TO_SPEED_UP = DAY / 2


@dataclass(frozen=True)
class Schedule:
    """Lengths are in seconds, and times on the feed's wall clock, as in `History`."""

    rhythm: str
    due: Due
    warn_when_overdue: float = 0
    fail_when_overdue: float = 0
    # Loads that may be missing before any is overdue: for a holiday, or for dates that land late.
    loads_behind: int = 0
    # How long rows take to land after their time.
    lag: float = 0
    holidays: Holidays = ()
    breaks: tuple[Break, ...] = ()

    def deadline(self, newest: Seconds) -> Seconds:
        """When a table whose newest row is `newest` becomes late."""
        days_off = self.holidays + break_days(self.breaks, newest)
        due = self.due.after(newest, days_off, self.loads_behind)
        return due + self.lag + self.warn_when_overdue

    @property
    def warning_time(self) -> float:
        """How long a late table only warns."""
        return self.fail_when_overdue - self.warn_when_overdue

    def flat_limits(self, year: int) -> tuple[float, float]:
        """The ages to warn and to fail at in a tool without a calendar: the longest of `year`."""
        warn = _longest_wait(self, year)
        return ceil(warn / HOUR) * HOUR, ceil((warn + self.warning_time) / HOUR) * HOUR

    def describe(self, zone: str, calendar: str | None) -> str:
        """The whole rule as a clause."""
        text = f"rows are due {self.due.text(words)}"
        if not isinstance(self.due, Interval) or self.due.has_closed_hours:
            text += f" ({zone})"
        if self.holidays:
            text += f" but not on {calendar} holidays"
        if self.breaks:
            text += f", with breaks from {' and '.join(map(str, self.breaks))}"
        if self.loads_behind:
            text += f", and may be {count(self.loads_behind, 'load')} behind"
        if self.lag:
            text += f", and may take {words(self.lag)} to land"
        warn, fail = (
            f"when {words(overdue)} overdue" if overdue else "as soon as they are overdue"
            for overdue in (self.warn_when_overdue, self.fail_when_overdue)
        )
        return f"{text}; warn {warn}, fail {fail}"

    def alarms(self, history: History) -> npt.NDArray[np.intp]:
        """The numbers of the gaps in which the table was late."""
        return np.flatnonzero(history.gap_ends + self.lag > self.deadline(history.gap_starts))

    def misfit(self, recent: History) -> str | None:
        """How the arrivals of the last few days contradict the schedule, if they do."""
        if len(recent) < 2:
            return None
        if (late := len(self.alarms(recent))) >= LATE_LOADS_OF_A_MISFIT:
            return f"rows keep coming, but were late {late} times"
        between_loads = self.due.length
        has_seen_enough = len(recent) >= MIN_ARRIVALS and recent.span > 2 * between_loads
        has_sped_up = recent.gaps.max() < SPED_UP * between_loads
        if between_loads >= SLOW_ENOUGH_TO_SPEED_UP and has_seen_enough and has_sped_up:
            return "rows now come far more often"
        return None


@lru_cache(maxsize=4096)
def _longest_wait(schedule: Schedule, year: int) -> float:
    """The greatest age that the newest row can reach in `year` before the table is late."""
    new_year = (year - EPOCH.year) * (YEAR + DAY / 4)
    # Without holidays or breaks, every week is the same, and the first few will do.
    end = new_year + YEAR if schedule.holidays or schedule.breaks else new_year
    newest = schedule.due.slowest_moments(np.array([new_year, end]), schedule.holidays)
    return float((schedule.deadline(newest) - newest).max())
