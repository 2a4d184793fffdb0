"""The patterns that a history may follow: fixed load times, one interval, or open hours.

Each function gives its pattern, or None if the history does not follow it.
"""

import numpy as np

from toolkit.freshness.timing.due import Interval, LoadTimes, periods, weekday
from toolkit.freshness.timing.history import TICK_TOLERANCE, History, Mask, Seconds
from toolkit.warehouse import DAY, HOUR, WEEK

# Days of the week can be told apart only when each has been seen twice.
SHORTEST_WEEKLY_HISTORY = 2 * WEEK
# Rows with no longer pause than this between them are one load.
PAUSE_BETWEEN_LOADS = 1.5 * HOUR
# More loads a day than this read better as an interval.
MOST_LOADS_A_DAY = 4
# Something is usual if it happens on this share of the days on which it could.
USUALLY = 0.6
# A pattern must account for this share of the loads.
MOST = 0.8
# An hour of the day is open if it has rows this often, compared with the busiest hour.
OPEN_HOUR, BUSY_HOUR = 0.5, 0.9
# An hour of one day of the week is closed if it has rows in less than this share of weeks.
HARDLY_EVER = 0.1
# Rows in fewer hours of a day than this are a long load, and not a working day.
FEWEST_OPEN_HOURS = 5
# Due times are rounded to this, to read well.
ROUNDING = 5 * 60


def load_times(history: History) -> LoadTimes | None:
    """Loads that come at the same times of day, on the same days of the week."""
    starts = history.first[np.append(True, history.gaps > PAUSE_BETWEEN_LOADS)]
    if len(starts) < 3:
        return None
    # Days are cut at the quietest time, so that a load around midnight stays in one day.
    cut = _quietest_time_of_day(starts)
    days, times = np.divmod(starts - cut, DAY)
    _, day_number, loads_in_day = np.unique(days, return_inverse=True, return_counts=True)
    loads_a_day = int(np.bincount(loads_in_day).argmax())
    if loads_a_day > MOST_LOADS_A_DAY:
        return None
    of_usual_days = times[loads_in_day[day_number] == loads_a_day].reshape(-1, loads_a_day)
    usual_times = np.median(of_usual_days, axis=0)

    week, explained = set(), 0
    nearest = abs(times[:, None] - usual_times).argmin(axis=1)
    for number, time in enumerate(usual_times):
        days_later, time_of_day = divmod(round((time + cut) / ROUNDING) * ROUNDING, DAY)
        load_days = np.unique(days[nearest == number]) + days_later
        shares = _share_of_each_weekday(history, np.isin(history.normal_days, load_days))
        weekdays = np.flatnonzero(shares >= USUALLY)
        week |= {float(day * DAY + time_of_day) for day in weekdays}
        explained += np.isin(weekday(load_days), weekdays).sum()
    return LoadTimes(tuple(sorted(week))) if explained >= MOST * len(starts) else None


def steady_interval(history: History) -> Interval | None:
    """Rows that come on most days, or loads that come at one interval."""
    gaps = history.gaps[~history.outages(history.gaps)]
    usual = usual_gap(gaps)
    comes_most_days = np.isin(history.normal_days, history.first // DAY).mean() >= USUALLY
    is_tick = abs(gaps - usual) <= TICK_TOLERANCE * usual
    if comes_most_days or gaps[is_tick].sum() >= USUALLY * gaps.sum():
        return Interval(rounded(usual))
    return None


def open_hours(history: History, how_often: float) -> Interval | None:
    """Rows that come throughout some hours of some days. The interval is left to be fitted."""
    has_rows = np.isin(history.normal_days, history.first // DAY)
    is_open_day = _share_of_each_weekday(history, has_rows) >= USUALLY
    if history.span < SHORTEST_WEEKLY_HISTORY or not is_open_day.any():
        return None
    hours = np.add.outer(history.normal_days * 24, np.arange(24))
    shares = _share_of_each_weekday(history, np.isin(hours, (history.first // HOUR).astype(int)))
    activity = shares.max(axis=1)
    is_open_day &= activity >= OPEN_HOUR * activity[is_open_day].max()
    by_hour = shares[is_open_day].mean(axis=0)
    is_open_hour = _without_breaks(by_hour >= how_often * by_hour.max())
    is_open: Mask = np.outer(is_open_day, is_open_hour) & (shares >= HARDLY_EVER)
    if is_open.sum(axis=1).max() < FEWEST_OPEN_HOURS or is_open.all():
        return None
    return Interval(HOUR, periods(is_open))


def usual_gap(gaps: Seconds) -> float:
    """Half of all time passes in gaps no longer than this. The many short ones count for little."""
    ordered = np.sort(gaps)
    return float(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)])


def rounded(interval: float) -> float:
    """An interval as a person would give it. Months, quarters and years get their longest."""
    for longest in (31 * DAY, 92 * DAY, 366 * DAY):
        if longest - 4 * DAY < interval < longest + DAY:
            return longest
    if interval > 2 * DAY - 4 * HOUR:
        unit = DAY if abs(interval - round(interval / DAY) * DAY) < 4 * HOUR else HOUR
    else:
        unit = HOUR if interval > 0.8 * HOUR else ROUNDING
    return max(1, round(interval / unit)) * unit


def _without_breaks(is_open_hour: Mask) -> Mask:
    """Open but for the longest break, which is the night. The others may be only chance."""
    hours = np.flatnonzero(is_open_hour)
    steps = np.diff(hours, append=hours[0] + 24)
    night = hours[steps.argmax()] + np.arange(1, steps.max())
    return ~np.isin(np.arange(24), night % 24)


def _quietest_time_of_day(moments: Seconds) -> float:
    times = np.sort(moments % DAY)
    gaps = np.diff(times, append=times[0] + DAY)
    return float(times[gaps.argmax()] + gaps.max() / 2) % DAY


def _share_of_each_weekday(history: History, happened: Mask) -> Seconds:
    """Given a row for each normal day, its mean over the Mondays, over the Tuesdays and so on."""
    is_weekday = np.equal.outer(np.arange(7), weekday(history.normal_days))
    if history.span < SHORTEST_WEEKLY_HISTORY:
        is_weekday[:] = True
    weights = is_weekday / is_weekday.sum(axis=1, keepdims=True).clip(1)
    return np.asarray((weights @ happened).round(9))
