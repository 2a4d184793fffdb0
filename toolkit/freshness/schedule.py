"""When the next rows are due, and how long to wait for them.

After any moment, rows are *due* when they came after the same moment of recent weeks, or simply
one period later. The deadline is that plus some *slack*. We take the rule and the slack that
would have noticed a stall soonest, at a price for each false alarm.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from toolkit.errors import ToolkitError
from toolkit.freshness.history import History
from toolkit.freshness.ranking import Seconds
from toolkit.warehouse.clock import DAY, EPOCH, HOUR, MONTH, WEEK

_WEEKS_COMPARED = 8
# The past must fit well inside the pause and the slack, since the future will hold worse.
_MARGIN = 1.4
# Hours of pause, and misses. Misses suit a feed that is busy by day and trickles by night.
_SUB_DAILY_RULES = ((1.5, 0), (3, 0), (6, 0), (0.75, 2), (0.75, 4))


class _Terms(NamedTuple):
    least_slack: float
    alarm_price: float  # the delay in noticing that is as bad as one false alarm a month


_SUB_DAILY = _Terms(2.5 * HOUR, 6 * HOUR)
_TERMS = {
    "continuous": _Terms(2 * HOUR, 6 * HOUR),
    "hourly": _SUB_DAILY,
    "office hours": _SUB_DAILY,
    "daily": _Terms(5 * HOUR, DAY),
    "business days": _Terms(5 * HOUR, DAY),
    "weekly": _Terms(30 * HOUR, WEEK),
    "monthly": _Terms(5 * DAY, MONTH),
    "bursty": _Terms(6 * HOUR, 2 * MONTH),
}


@dataclass(frozen=True, eq=False)
class Schedule:
    """All in wall-clock seconds. With a `pause`, rows are due by the week; without, by `period`.

    The pause after the newest row keeps a load that came early from being expected again.
    `misses` is how many arrivals may fail to come before the one that is due.
    """

    history: History
    period: float
    rhythm: str = ""
    pause: float | None = None
    misses: int = 0
    slack: float = 0
    holidays: tuple[float, ...] = ()

    def allowance(self, newest: Seconds) -> Seconds:
        """How long a table whose newest row is `newest` may stay silent."""
        return self.due(newest) + self.slack - newest

    @cached_property
    def longest(self) -> float:
        return float(self.allowance(self.history.last).max())

    def due(self, newest: Seconds, unseen: bool = False) -> Seconds:
        """When rows are next due. `unseen` judges a past moment without its own week."""
        due = self._next(newest + (self.pause or 0), unseen)
        for _ in range(self.misses):
            due = self._next(due + (self.pause or 0), unseen)
        for _ in range(14):
            if not (resting := np.isin(due // DAY, self.holidays)).any():
                break
            due[resting] = self._next((due[resting] // DAY + 1) * DAY, unseen)
        return due

    def _next(self, after: Seconds, unseen: bool) -> Seconds:
        if self.pause is None:
            return after + self.period
        end, weeks = self.history.last[-1], int(self.history.span // WEEK)
        back = np.arange(unseen, min(_WEEKS_COMPARED + unseen, weeks)) * WEEK
        ago = (end - after) % (weeks * WEEK if unseen else WEEK)
        waits = _waits(self.history, end - (ago[:, None] + back) % (weeks * WEEK))
        # Not the longest wait, which may be an outage, nor the median, which is often exceeded.
        return after + np.sort(waits)[:, round(0.75 * (len(back) - 1))]


def fit_schedule(arrivals: History, holidays: tuple[float, ...] = ()) -> Schedule:
    history = _recent(arrivals.mended())
    rhythm, period = _rhythm(history)
    if rhythm == "bursty":
        # Lulls are outages only in a feed that is otherwise regular.
        history = _recent(arrivals)
        rhythm, period = _rhythm(history)
    least_slack, price = _TERMS[rhythm]
    past = [day for day in holidays if history.first[0] < day * DAY < history.last[-1]]
    rested = len(past) > 0 and np.isin(past, history.first // DAY).mean() < 0.5
    kept = holidays if rested or rhythm in ("office hours", "business days", "weekly") else ()
    by_week = history.span >= 2 * WEEK and rhythm not in ("monthly", "bursty")
    # A feed that rests at weekends rests on holidays too, and we may not know when they are.
    may_miss_one = by_week and rhythm == "business days" and not holidays
    if may_miss_one:
        least_slack = HOUR
    elif history.is_dates:
        # A date does not say when its rows land: during that day or, most often, the next.
        least_slack = max(least_slack, (25 if rhythm == "business days" else 47) * HOUR)
    rules: list[tuple[float | None, int]] = [] if may_miss_one else [(None, 0)]
    if by_week and period > 12 * HOUR:
        rules += [(period / 2, may_miss_one)]
    elif by_week:
        rules += [(hours * HOUR, misses) for hours, misses in _SUB_DAILY_RULES]
    tried = [
        Schedule(history, period, rhythm, pause, misses, holidays=kept) for pause, misses in rules
    ]
    return min((_with_slack(rule, least_slack, price) for rule in tried), key=lambda x: x[0])[1]


def holiday_days(code: str | None, year: int) -> tuple[float, ...]:
    """The public holidays around `year` of `GB` or `GB-SCT`, as days since 1970."""
    if not code:
        return ()
    import holidays

    country, _, region = code.upper().partition("-")
    try:
        days = holidays.country_holidays(country, region or None, range(year - 3, year + 4))
    except NotImplementedError:
        raise ToolkitError(
            f"There is no holiday calendar {code!r}. Pass an ISO code such as 'US' or 'GB-ENG'."
        ) from None
    return tuple((day - EPOCH.date()).days for day in days)


def _with_slack(rule: Schedule, least: float, price: float) -> tuple[float, Schedule]:
    """The rule with its cheapest slack, and that cost."""
    history = rule.history
    starts, ends = history.last[:-1], history.first[1:]
    late = ends - rule.due(starts, unseen=True)
    stricter = replace(rule, pause=rule.pause and rule.pause / _MARGIN)
    needed = (ends - stricter.due(starts, unseen=True)) * _MARGIN
    is_recent = history.last[-1] - ends < 2 * WEEK
    lately = needed[is_recent]
    if rule.rhythm != "bursty":
        # A gap far longer than a usual week's longest was an outage, which no limit should cover.
        outages = history.gaps > 2 * history.usual_pause + 2 * HOUR
        needed = np.where(outages, 0, needed)
        # Unless such gaps have lately taken over much of the time.
        since = starts[outages & is_recent][-3:].min(initial=history.last[-1])
        lost = (history.gaps - history.usual_pause)[outages & (starts >= since)].sum()
        lately = lately if lost > 0.4 * (history.last[-1] - since) else needed[is_recent]
    worst = np.maximum.reduceat(needed, history.weeks)
    slacks = np.unique(np.maximum(np.append(worst, np.sort(lately)[-3:]), least))[:, None]
    # One more bad week is forgiven, but alarms that keep coming lately are a new rhythm.
    forgiven = history.span >= 2 * WEEK and rule.rhythm != "bursty"
    rate = np.maximum(
        ((worst > slacks).sum(axis=1) - forgiven) * MONTH / max(history.span, WEEK),
        ((lately > slacks).sum(axis=1) - 2) * MONTH / (2 * WEEK),
    ).clip(0)
    costs = (slacks - late).clip(0).mean(axis=1) + price * (rate + rate**2)
    return costs.min(), replace(rule, slack=float(slacks[costs.argmin(), 0]))


def _rhythm(history: History) -> tuple[str, float]:
    """The name of the rhythm, and the usual time from one arrival to the next."""
    gaps = np.sort(history.gaps)
    # Half of all time passes in gaps no longer than this, the worst outages aside.
    capped = gaps.clip(0, gaps[-3] if len(gaps) > 10 else None)
    quiet = capped[np.searchsorted(capped.cumsum(), capped.sum() / 2)]
    long = history.gaps > quiet / 5
    period = float(np.median(history.gaps[long]))
    weekends = (gaps > 36 * HOUR).sum() >= max(0.7 * history.span / WEEK, 1)
    days = len(np.unique(history.first // DAY))
    all_day = len(history) >= 5 * days and days >= 0.6 * history.span / DAY
    if not all_day and quiet > 3 * HOUR and not _is_regular(history, long, capped[-1]):
        return "bursty", period
    if all_day or quiet < 19 * HOUR:
        step = float(np.median(gaps))
        if step < 5 * HOUR and (weekends or quiet > 9 * HOUR):
            return "office hours", step
        ticking = step > HOUR / 2 and np.mean(abs(gaps - step) < 0.35 * step) > 0.55
        return "hourly" if ticking else "continuous", step
    if period < 30 * HOUR:
        return "business days" if weekends else "daily", period
    return "weekly" if period < 20 * DAY else "monthly", period


def _is_regular(history: History, long: npt.NDArray[np.bool_], cap: float) -> bool:
    """Whether the long gaps are mostly of one length, or end when they did in other weeks."""
    gaps, starts = history.gaps[long], history.last[:-1][long]
    expected = [np.full_like(gaps, np.median(gaps))]
    if history.span >= 2 * WEEK:
        by_week = Schedule(history, 0, pause=gaps.min() / 2)
        expected.append(by_week.due(starts, unseen=True) - starts)
    foreseen = np.any([abs(gaps - each) < 0.2 * gaps for each in expected], axis=0)
    return bool(np.average(foreseen, weights=gaps.clip(0, cap)) > 0.65)


def _recent(history: History) -> History:
    """The last year or so, or the time since the weeks last changed their shape for good."""
    history = history.since(min(history.last[-1] - 400 * DAY, history[-60:].first[0]))
    weeks = min(int(history.span // WEEK), 26)
    if weeks < 4:
        return history
    end = history.last[-1]
    hours = end - np.arange(weeks * WEEK, step=HOUR).reshape(weeks, -1)
    shapes = np.log1p(_waits(history, hours) / (6 * HOUR))
    unlike = abs(shapes - np.median(shapes[:3], axis=0)).mean(axis=1)
    for kept in range(2, weeks - 1):
        # Every week that we drop soon after the cut must differ clearly from those that we keep.
        if np.sort(unlike[kept : kept + 6])[0] > 2 * np.median(unlike[:kept]) + 0.08:
            recent = history.since(end - kept * WEEK - DAY)
            if len(recent) >= 4 and unlike[kept : kept + 6].min() > unlike[: kept - 1].max():
                return recent
    return history


def _waits(history: History, moments: Seconds) -> Seconds:
    """The time from each past moment to the next row."""
    return (history.first[np.searchsorted(history.last, moments)] - moments).clip(0)
