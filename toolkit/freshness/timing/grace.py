"""How long to wait after rows are due, so that a healthy feed raises no alarm."""

from dataclasses import replace
from math import ceil

import numpy as np

from toolkit.freshness.timing import patterns
from toolkit.freshness.timing.due import Due, Holidays, Interval, LoadTimes
from toolkit.freshness.timing.history import History, Mask, Seconds
from toolkit.freshness.timing.rhythms import LEAST_GRACE, name_rhythm
from toolkit.freshness.timing.schedule import Schedule
from toolkit.warehouse import DAY, HOUR, MONTH

# A feed that may skip a load for a holiday, or has a long interval, has had most of its grace.
GRACE_AFTER_A_LONG_WAIT = HOUR
# The future will hold worse delays than the past, so the grace is this much longer.
MARGIN = 1.4
# Seen from another zone, as from the default of UTC, closing time moves when the clocks change.
CLOCK_CHANGE = HOUR
# Where rows come at random, chance alone may raise this many alarms.
CHANCE_ALARMS_A_MONTH = 0.05
# Chance is estimated from this share of the gaps, the longest, if they are at least this many.
TAIL_SHARE, FEWEST_IN_TAIL = 0.3, 30
# One week's worst delay is taken for an incident, and one more for every so many weeks.
WEEKS_PER_INCIDENT = 26
# Open hours get no shorter an interval than this.
SHORTEST_INTERVAL = HOUR
# Graces are rounded up to this, to read well.
GRACE_ROUNDING = 15 * 60


def with_grace(due: Due, history: History, holidays: Holidays) -> Schedule:
    """A schedule for this pattern that would not have called the feed's usual delays late."""
    rhythm = name_rhythm(due, history)
    if rhythm not in ("office hours", "business days", "weekly") and not _rests(history, holidays):
        holidays = ()
    # A feed that rests at weekends rests on holidays too. Without a calendar, any day may be one.
    skipped = 1 if rhythm == "business days" and not holidays else 0
    least = GRACE_AFTER_A_LONG_WAIT if skipped else LEAST_GRACE[rhythm]

    silence = due.silence(history.gap_starts, history.gap_ends, holidays)
    is_outage = history.outages(silence)
    if isinstance(due, LoadTimes):
        delays = history.gap_ends - due.after(history.gap_starts, holidays, skipped)
        needed = MARGIN * _worst(history, delays, is_outage)
    else:
        if due.has_closed_hours:
            due = _fit_interval(due, history, silence, is_outage, holidays)
            # What the interval has gained for a quiet end of the day is grace already.
            least = max(GRACE_AFTER_A_LONG_WAIT, least - (due.length - SHORTEST_INTERVAL))
        usual = min(due.length, patterns.usual_gap(silence[~is_outage]))
        longest_seen = usual + MARGIN * (_worst(history, silence, is_outage) - usual)
        longest_by_chance = _longest_by_chance(silence[~is_outage], history.span)
        needed = max(longest_seen, longest_by_chance) - due.length
    grace = round_up(max(least, needed), GRACE_ROUNDING)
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
    # A day's quiet end is the time from its last row until closing.
    quiet_ends = np.where(is_last_of_day, np.minimum(until_closing, silence), 0)
    longest_seen = _worst(history, quiet_ends, is_outage) + CLOCK_CHANGE

    normal_gaps, normal_ends = silence[~is_outage], quiet_ends[is_last_of_day & ~is_outage]
    _, mean_gap = _tail(normal_gaps)
    if len(normal_ends) >= FEWEST_IN_TAIL:
        # Rows may thin out towards the night. For rows at random, the spread is the mean gap then.
        mean_gap = max(mean_gap, normal_ends.std())
    longest_by_chance = mean_gap * _rarity(is_last_of_day.sum(), history.span)

    length = max(
        SHORTEST_INTERVAL, patterns.usual_gap(normal_gaps), longest_by_chance, longest_seen
    )
    return replace(due, length=round_up(length, GRACE_ROUNDING))


def _worst(history: History, delays: Seconds, is_outage: Mask) -> float:
    """The longest delay that a healthy feed has shown: not an outage, nor a rare incident."""
    weeks = np.sort(history.worst_of_each_week(np.where(is_outage, 0, delays)))
    incidents = 1 + len(weeks) // WEEKS_PER_INCIDENT if len(weeks) > 2 else 0
    return float(weeks[-1 - incidents])


def _longest_by_chance(gaps: Seconds, span: float) -> float:
    """The gap that rows at random times would exceed only rarely, however lucky the past was."""
    start, mean_excess = _tail(gaps)
    return start + mean_excess * _rarity((gaps > start).sum(), span)


def _rarity(gaps: int, span: float) -> float:
    """How many times their mean length all but the allowed few of so many random gaps stay under.

    Random gaps are exponential: each further mean length makes them e times rarer.
    """
    allowed = CHANCE_ALARMS_A_MONTH * span / MONTH
    return float(np.log(max(1, gaps / allowed)))


def _tail(gaps: Seconds) -> tuple[float, float]:
    """Where the longer gaps start, and how far beyond that they run on average."""
    start = float(np.quantile(gaps, 1 - TAIL_SHARE))
    excess = gaps[gaps > start] - start
    return start, float(excess.mean()) if len(excess) >= FEWEST_IN_TAIL else 0


def _rests(history: History, holidays: Holidays) -> bool:
    """Whether most of the past holidays had no rows."""
    past = [day for day in holidays if history.first[0] < day * DAY < history.last[-1]]
    return bool(past and np.isin(past, history.first // DAY).mean() < 0.5)


def round_up(length: float, unit: float) -> float:
    return ceil(length / unit) * unit
