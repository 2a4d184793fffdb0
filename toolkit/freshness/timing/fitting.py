"""Finds the schedule that a history has kept.

1. Take the history since the feed last changed its rhythm (`changes`).
2. Try each pattern that it follows (`patterns`), with grace for its usual delays (`grace`).
3. Keep the one that would have noticed a stall soonest. If it follows none, the feed is bursty.
4. Allow for the time that rows take to land.
"""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from toolkit.freshness.timing import patterns
from toolkit.freshness.timing.changes import has_lulls, slowed_at, sped_up_at
from toolkit.freshness.timing.due import Due, Holidays, Interval
from toolkit.freshness.timing.grace import GRACE_ROUNDING, MARGIN, round_up, with_grace
from toolkit.freshness.timing.history import History
from toolkit.freshness.timing.rhythms import LEAST_GRACE
from toolkit.freshness.timing.schedule import Schedule
from toolkit.freshness.timing.seasons import yearly_breaks
from toolkit.warehouse import DAY, EPOCH, HOUR, WEEK

# A fit looks back just over a year, or further for this many arrivals.
LOOK_BACK, FEWEST_LOOKED_AT = 400 * DAY, 60
# A pattern that is harder to read must notice stalls this much sooner to be chosen.
CLEARLY_SOONER = 0.9
# A late table warns for as long as its grace or half its interval, within these bounds, then fails.
SHORTEST_WARNING, LONGEST_WARNING = 2 * HOUR, WEEK


def fit_schedule(history: History, holidays: Holidays = (), lag: float | None = None) -> Schedule:
    """The schedule of a feed. `lag` is how long its rows take to land, or None if unknown."""
    recent, schedule = current_rhythm(history, holidays)
    if not recent.is_dates or schedule.rhythm == "bursty":
        schedule = replace(schedule, lag=lag or 0)
    elif lag is None:
        schedule = _allow_one_more_period(schedule, recent)
    else:
        # A date's rows are not complete before its day has ended, so the lag counts from then.
        is_daily = schedule.due.length == DAY
        grace = max(DAY, schedule.warn_when_overdue) if is_daily else schedule.warn_when_overdue
        schedule = replace(schedule, lag=lag, warn_when_overdue=grace)
    warning_time = max(schedule.warn_when_overdue, schedule.due.length / 2, SHORTEST_WARNING)
    warning_time = min(warning_time, LONGEST_WARNING)
    warning_time = round_up(warning_time, DAY if recent.is_dates else GRACE_ROUNDING)
    return replace(schedule, fail_when_overdue=schedule.warn_when_overdue + warning_time)


def current_rhythm(history: History, holidays: Holidays) -> tuple[History, Schedule]:
    """The history since the feed last changed its rhythm, and the schedule that it has kept."""
    year = history.since(min(history.last[-1] - LOOK_BACK, history[-FEWEST_LOOKED_AT:].first[0]))
    schedule, breaks = _best_schedule(year, holidays), yearly_breaks(history)
    if schedule is None or has_lulls(year, breaks):
        # All of the history counts, so that one long burst does not erase the lulls before it.
        return history, _bursty_schedule(history)
    if changed := slowed_at(year, schedule) or sped_up_at(year):
        recent = year.since(changed)
        if refitted := _best_schedule(recent, holidays):
            return recent, refitted
    return year, replace(schedule, breaks=breaks)


def _best_schedule(history: History, holidays: Holidays) -> Schedule | None:
    # The easiest to read come first.
    candidates: list[Due | None] = [patterns.load_times(history), patterns.steady_interval(history)]
    if not history.is_dates:
        candidates.append(patterns.open_hours(history, patterns.OPEN_HOUR))
        candidates.append(patterns.open_hours(history, patterns.BUSY_HOUR))
    best, best_delay = None, np.inf
    for due in dict.fromkeys(filter(None, candidates)):
        schedule = with_grace(due, history, holidays)
        # The mean time from a load that fails to come until the alarm.
        delay = (schedule.deadline(history.gap_starts) - history.gap_ends).clip(0).mean()
        if delay < CLEARLY_SOONER * best_delay:
            best, best_delay = schedule, delay
    return best


def _allow_one_more_period(schedule: Schedule, history: History) -> Schedule:
    """A date does not say when its rows land, so they get until the next period has ended."""
    newest = EPOCH + timedelta(seconds=history.last[-1])
    names_first_day = {
        "weekly": newest.strftime("%a") in ("Sun", "Mon"),
        "monthly": newest.day == 1,
        "quarterly": newest.day == 1,
        "yearly": newest.day == 1,
    }.get(schedule.rhythm, True)
    # Rows dated on a period's first day must also wait for that period to end.
    periods = 2 if names_first_day else 1
    # The extra period stands in for the least grace. Only delays beyond that still count.
    beyond_least = max(0, schedule.warn_when_overdue - LEAST_GRACE[schedule.rhythm])
    grace = round_up(beyond_least, DAY) + (0 if names_first_day else DAY)
    return replace(schedule, loads_behind=schedule.loads_behind + periods, warn_when_overdue=grace)


def _bursty_schedule(history: History) -> Schedule:
    """Rows are due after the longest lull. One that dwarfs all others was an outage."""
    second, longest = np.sort(history.gaps)[-2:]
    unit = DAY if longest > 2 * DAY else HOUR
    lull = round_up(max(min(longest, 2 * second), 1), unit)
    return Schedule("bursty", Interval(lull), round_up((MARGIN - 1) * lull, unit))
