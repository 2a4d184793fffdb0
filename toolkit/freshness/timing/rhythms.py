"""The name of a feed's rhythm, which settles the least grace that it gets."""

import numpy as np

from toolkit.freshness.timing import patterns
from toolkit.freshness.timing.due import FIRST_MONDAY, Due, Interval, LoadTimes
from toolkit.freshness.timing.history import TICK_TOLERANCE, History
from toolkit.warehouse import DAY, HOUR, WEEK

# However punctual a feed has been, it gets this long before a warning.
LEAST_GRACE = {
    "continuous": 2 * HOUR,
    "hourly": 2.5 * HOUR,
    "office hours": 2.25 * HOUR,
    "daily": 5 * HOUR,
    "business days": 5 * HOUR,
    "weekly": 30 * HOUR,
    "monthly": 5 * DAY,
    "quarterly": 10 * DAY,
    "yearly": 30 * DAY,
}
# The rhythm of loads that come at most this far apart.
RHYTHM_UP_TO = {"daily": 30 * HOUR, "weekly": 20 * DAY, "monthly": 70 * DAY, "quarterly": 200 * DAY}
SUB_DAILY = 19 * HOUR
# A working day is followed by a night at least this long, with hardly any rows but overtime.
SHORTEST_NIGHT, ROWS_OUT_OF_HOURS, OVERTIME = 9 * HOUR, 0.05, 2 * HOUR


def name_rhythm(due: Due, history: History) -> str:
    if isinstance(due, LoadTimes):
        days = len({time // DAY for time in due.times})
        if len(due.times) > days:
            return "hourly" if days == 7 else "office hours"
        if days == 7:
            return "daily"
        return "business days" if days > 3 else "weekly"
    if due.has_closed_hours and _keeps_office_hours(due, history):
        return "office hours"
    if due.length >= SUB_DAILY:
        return next((name for name, most in RHYTHM_UP_TO.items() if due.length < most), "yearly")
    step = np.median(history.gaps)
    ticks = np.mean(abs(history.gaps - step) < TICK_TOLERANCE * step)
    return "hourly" if step > HOUR / 2 and ticks > patterns.USUALLY else "continuous"


def _keeps_office_hours(due: Interval, history: History) -> bool:
    """Whether the feed stops in the closed hours, and does not merely thin out."""
    opens, closes = np.array(due.open_hours).T
    night = (np.append(opens[1:], opens[0] + WEEK) - closes).max()
    time_of_week = (history.first[:, None] - FIRST_MONDAY) % WEEK
    is_in_period = (opens - OVERTIME <= time_of_week) & (time_of_week < closes + OVERTIME)
    out_of_hours = history.rows[~is_in_period.any(axis=1)].sum() / history.rows.sum()
    return bool(night >= SHORTEST_NIGHT and out_of_hours < ROWS_OUT_OF_HOURS)
