"""Finds the schedule that a history has kept.

1. Take the history since the feed last changed its rhythm.
2. Try each pattern that it follows, with enough grace for its past delays, outages aside.
3. Keep the one that would have noticed a stall soonest. If it follows none, the feed is bursty.
4. Allow for the time that rows take to land.
"""

from dataclasses import replace
from datetime import timedelta
from math import ceil

import numpy as np
import numpy.typing as npt

from toolkit.freshness.timing import patterns
from toolkit.freshness.timing.due import FIRST_MONDAY, Due, Holidays, Interval, LoadTimes
from toolkit.freshness.timing.history import TICK_TOLERANCE, History, Mask, Seconds
from toolkit.freshness.timing.schedule import Schedule
from toolkit.freshness.timing.seasons import Break, is_in_break, yearly_breaks
from toolkit.warehouse import DAY, EPOCH, HOUR, MONTH, WEEK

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
# A feed that may skip a load for a holiday, or has a long interval, has had most of its grace.
GRACE_AFTER_A_LONG_WAIT = HOUR
# The future will hold worse delays than the past, so the grace is this much longer.
MARGIN = 1.4
# The end of a day is seen on every day, so its worst is better known.
CLOSING_MARGIN = 1.2
# Where rows come at random, chance alone may raise this many alarms.
CHANCE_ALARMS_A_MONTH = 0.05
# Chance is estimated from this share of the gaps, the longest, if they are at least this many.
TAIL_SHARE, FEWEST_IN_TAIL = 0.3, 30
# One week's worst delay is taken for an incident, and one more for every so many weeks.
WEEKS_PER_INCIDENT = 26
# A pattern that is harder to read must notice stalls this much sooner to be chosen.
CLEARLY_SOONER = 0.9
# A working day is followed by a night at least this long, with hardly any rows but overtime.
SHORTEST_NIGHT, ROWS_OUT_OF_HOURS, OVERTIME = 9 * HOUR, 0.05, 2 * HOUR
# A fit looks back just over a year, or further for this many arrivals.
LOOK_BACK, FEWEST_LOOKED_AT = 400 * DAY, 60
# Outages are the lulls of a bursty feed if there are this many, taking this share of the time.
FEWEST_LULLS, LULL_SHARE = 3, 0.25
# Two gaps are alike if they differ by less than this share.
ALIKE = 0.15
# A feed has slowed after this many alarms like clockwork, or this many of any kind in two weeks.
EVEN_ALARMS, ANY_ALARMS = 3, 5
# A feed has sped up when its usual pause is gone for two weeks, and for this many such pauses.
PAUSES_GONE = 10
GRACE_ROUNDING = 15 * 60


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
    warning_time = min(max(schedule.warn_when_overdue, schedule.due.length / 2), WEEK)
    warning_time = _round_up(warning_time, DAY if recent.is_dates else GRACE_ROUNDING)
    return replace(schedule, fail_when_overdue=schedule.warn_when_overdue + warning_time)


def current_rhythm(history: History, holidays: Holidays) -> tuple[History, Schedule]:
    """The history since the feed last changed its rhythm, and the schedule that it has kept."""
    year = history.since(min(history.last[-1] - LOOK_BACK, history[-FEWEST_LOOKED_AT:].first[0]))
    schedule, breaks = _best_schedule(year, holidays), yearly_breaks(history)
    if schedule is None or _has_lulls(year, breaks):
        # All of the history counts, so that one long burst does not erase the lulls before it.
        return history, _bursty_schedule(history)
    if changed := _slowed_at(year, schedule) or _sped_up_at(year):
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
        schedule = _with_grace(due, history, holidays)
        # The mean time from a load that fails to come until the alarm.
        delay = (schedule.deadline(history.gap_starts) - history.gap_ends).clip(0).mean()
        if delay < CLEARLY_SOONER * best_delay:
            best, best_delay = schedule, delay
    return best


def _with_grace(due: Due, history: History, holidays: Holidays) -> Schedule:
    """A schedule for this pattern that would not have called the feed's usual delays late."""
    rhythm = _rhythm(due, history)
    least_grace = LEAST_GRACE[rhythm]
    # A feed that rests at weekends rests on holidays too. Without a calendar, any day may be one.
    skipped = int(rhythm == "business days" and not holidays)
    if skipped:
        least_grace = GRACE_AFTER_A_LONG_WAIT
    if rhythm not in ("office hours", "business days", "weekly") and not _rests(history, holidays):
        holidays = ()

    starts, ends = history.gap_starts, history.gap_ends
    silence = due.silence(starts, ends, holidays)
    is_outage = history.outages(silence)
    if isinstance(due, LoadTimes):
        needed = MARGIN * _worst(history, ends - due.after(starts, holidays, skipped), is_outage)
    else:
        if due.has_closed_hours:
            due = _fit_interval(due, history, silence, is_outage, holidays)
        usual = min(due.length, patterns.usual_gap(silence[~is_outage]))
        longest_allowed = max(
            usual + MARGIN * (_worst(history, silence, is_outage) - usual),
            _longest_by_chance(silence[~is_outage], history.span),
        )
        needed = longest_allowed - due.length
        if due.has_closed_hours:
            # What the interval has gained for a quiet end of the day is grace already.
            least_grace = max(GRACE_AFTER_A_LONG_WAIT, least_grace + HOUR - due.length)
    grace = _round_up(max(least_grace, needed), GRACE_ROUNDING)
    return Schedule(rhythm, due, grace, loads_behind=skipped, holidays=holidays)


def _fit_interval(
    due: Interval, history: History, silence: Seconds, is_outage: Mask, holidays: Holidays
) -> Interval:
    """The shortest interval for open hours that a quiet end of the day does not use up.

    Rows that fall due before closing time raise an alarm that evening, and not the next morning.
    """
    opens, closes = due.calendar(history.last, holidays)
    # Hours that run on past midnight do not close there.
    closes = np.append(np.setdiff1d(closes, opens), np.inf)
    until_closing = closes[np.searchsorted(closes, history.gap_starts)] - history.gap_starts
    is_last_of_day = until_closing < history.gaps
    quiet_ends = np.where(is_last_of_day, np.minimum(until_closing, silence), 0)
    normal = silence[~is_outage]
    by_chance = _tail(normal)[1] * np.log(
        is_last_of_day.sum().clip(1) / _alarms_allowed(history.span)
    )
    seen = CLOSING_MARGIN * _worst(history, quiet_ends, is_outage)
    length = max(patterns.usual_gap(normal), by_chance, seen)
    return replace(due, length=_round_up(max(length, HOUR), GRACE_ROUNDING))


def _worst(history: History, delays: Seconds, is_outage: Mask) -> float:
    """The longest delay that a healthy feed has shown: not an outage, nor a rare incident."""
    weeks = np.sort(history.worst_of_each_week(np.where(is_outage, 0, delays)))
    incidents = 1 + len(weeks) // WEEKS_PER_INCIDENT if len(weeks) > 2 else 0
    return float(weeks[-1 - incidents])


def _longest_by_chance(gaps: Seconds, span: float) -> float:
    """The gap that rows at random times would exceed only rarely, however lucky the past has been.

    Beyond any length, such gaps run on for the same mean time, so each further such time makes
    them e times rarer. For a feed that ticks, that time is next to nothing.
    """
    start, mean_excess = _tail(gaps)
    return float(start + mean_excess * np.log(max(1, (gaps > start).sum() / _alarms_allowed(span))))


def _tail(gaps: Seconds) -> tuple[float, float]:
    """Where the longer gaps start, and how far beyond that they run on average."""
    start = float(np.quantile(gaps, 1 - TAIL_SHARE))
    excess = gaps[gaps > start] - start
    return start, float(excess.mean()) if len(excess) >= FEWEST_IN_TAIL else 0


def _alarms_allowed(span: float) -> float:
    return CHANCE_ALARMS_A_MONTH * span / MONTH


def _rhythm(due: Due, history: History) -> str:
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
    is_in_hours = ((opens - OVERTIME <= time_of_week) & (time_of_week < closes + OVERTIME)).any(
        axis=1
    )
    out_of_hours = history.rows[~is_in_hours].sum() / history.rows.sum()
    return bool(night >= SHORTEST_NIGHT and out_of_hours < ROWS_OUT_OF_HOURS)


def _rests(history: History, holidays: Holidays) -> bool:
    """Whether most of the past holidays had no rows."""
    past = [day for day in holidays if history.first[0] < day * DAY < history.last[-1]]
    return bool(past and np.isin(past, history.first // DAY).mean() < 0.5)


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
    grace = _round_up(beyond_least, DAY) + (0 if names_first_day else DAY)
    return replace(schedule, loads_behind=schedule.loads_behind + periods, warn_when_overdue=grace)


def _bursty_schedule(history: History) -> Schedule:
    """Rows are due after the longest lull. One that dwarfs all others was an outage."""
    second, longest = np.sort(history.gaps)[-2:]
    unit = DAY if longest > 2 * DAY else HOUR
    lull = _round_up(max(min(longest, 2 * second), 1), unit)
    return Schedule("bursty", Interval(lull), _round_up((MARGIN - 1) * lull, unit))


def _has_lulls(history: History, breaks: tuple[Break, ...]) -> bool:
    """Whether long silences are the feed's habit. Those like clockwork are another rhythm."""
    is_break = is_in_break((history.gap_starts + history.gaps / 2) // DAY, breaks)
    outages = np.flatnonzero(history.outages(history.gaps) & ~is_break)
    repeats = _repeats(history, outages)
    lulls = np.setdiff1d(outages, [outages[1:][repeats], outages[:-1][repeats]])
    return bool(
        len(lulls) >= FEWEST_LULLS and history.gaps[lulls].sum() > LULL_SHARE * history.span
    )


def _repeats(history: History, gaps: npt.NDArray[np.intp]) -> Mask:
    """For each of these gaps but the first, whether it repeats the one before like clockwork.

    That is, it is as long, and comes straight after it, a day after it or a week after it.
    """
    lengths, steps = history.gaps[gaps], np.diff(history.gap_starts[gaps])
    is_as_long = np.isclose(lengths[1:], lengths[:-1], rtol=ALIKE)
    is_in_step = [np.isclose(steps, step, rtol=ALIKE) for step in (lengths[:-1], DAY, WEEK)]
    return np.asarray(is_as_long & np.any(is_in_step, axis=0))


def _slowed_at(history: History, schedule: Schedule) -> float | None:
    """When the alarms began that have kept coming ever since, if they have."""
    alarms = schedule.alarms(history)
    if len(alarms) < EVEN_ALARMS:
        return None
    starts, ends = history.gap_starts[alarms], history.gap_ends[alarms]
    calm_since = history.last[-1] - ends[-1]
    has_recovered = calm_since > np.diff(starts[-EVEN_ALARMS:]).max()
    is_clockwork = _repeats(history, alarms[-EVEN_ALARMS:]).all()
    is_frequent = (ends > history.last[-1] - 2 * WEEK).sum() >= ANY_ALARMS
    if has_recovered or not (is_clockwork or is_frequent):
        return None
    # The run of alarms goes back to the last calm week.
    after_calm = np.flatnonzero(starts[1:] - ends[:-1] > WEEK) + 1
    return float(starts[after_calm.max(initial=0)])


def _sped_up_at(history: History) -> float | None:
    """When the feed last took its usual pause, if that was long ago."""
    last_pause = history.gap_ends[history.gaps >= history.usual_pause / 2][-1]
    is_gone = history.last[-1] - last_pause > max(2 * WEEK, PAUSES_GONE * history.usual_pause)
    return float(last_pause) if is_gone else None


def _round_up(length: float, unit: float) -> float:
    return ceil(length / unit) * unit
