"""The two ways to say when rows are due, each as one line that people can read and edit.

| Class       | Text                            | After the newest row, rows are due            |
|-------------|---------------------------------|-----------------------------------------------|
| `Interval`  | `every 1h`                      | an hour later                                 |
| `Interval`  | `every 1h, Mon-Fri 09:00-17:00` | an hour later, counting only those hours      |
| `LoadTimes` | `Mon-Fri at 06:00 18:00`        | at the time after the one nearest to that row |
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from toolkit.errors import ToolkitError
from toolkit.freshness.timing.history import Mask, Seconds
from toolkit.freshness.timing.spans import SPAN_PATTERN, as_span, span_text
from toolkit.warehouse import DAY, HOUR, WEEK

# Days counted from 1970 on which no rows are due.
Holidays: TypeAlias = tuple[int, ...]
# A start and an end within one day, in seconds from Monday 00:00.
Period: TypeAlias = tuple[float, float]

DAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
# 1970 began on a Thursday.
FIRST_MONDAY = -3 * DAY
# A calendar reaches this many weeks beyond what is needed, and further for many holidays.
_SPARE_WEEKS = 3
# An interval may not span more weeks of its open hours, which bounds the calendar that we build.
_MOST_WEEKS = 520

_ALL_WEEK = tuple((day * DAY, (day + 1) * DAY) for day in range(7))
_DAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:days?)?"
_TIME = r"(?:[01]?\d|2[0-3]):[0-5]\d"
_DAYS = rf"{_DAY}(?:-{_DAY})?"
_TIMES = rf"{_TIME}(?:-(?:{_TIME}|24:00))?"


@dataclass(frozen=True)
class Interval:
    """Rows are due `length` after the last ones. Only time in the `open_hours` counts."""

    length: float
    open_hours: tuple[Period, ...] = _ALL_WEEK

    @property
    def has_closed_hours(self) -> bool:
        return self.open_hours != _ALL_WEEK

    def after(self, newest: Seconds, holidays: Holidays = (), skipped: int = 0) -> Seconds:
        """When rows are due, if `skipped` loads may fail to come first."""
        wait = self.length * (1 + skipped)
        if not (self.has_closed_hours or holidays):
            return newest + wait
        opens, closes = self.calendar(newest, holidays, wait)
        target = _open_time_until(newest, opens, closes) + wait
        open_time_at_close = np.cumsum(closes - opens)
        period = np.searchsorted(open_time_at_close, target, side="right")
        return np.asarray(closes[period] - (open_time_at_close[period] - target))

    def silence(self, starts: Seconds, ends: Seconds, holidays: Holidays) -> Seconds:
        """The open time in each gap."""
        opens, closes = self.calendar(np.append(starts, ends), holidays)
        return _open_time_until(ends, opens, closes) - _open_time_until(starts, opens, closes)

    def slowest_moments(self, around: Seconds, holidays: Holidays) -> Seconds:
        """The moments after which the wait is longest: each closing time."""
        return self.calendar(around, holidays)[1] - 1

    def calendar(
        self, around: Seconds, holidays: Holidays, wait: float = 0
    ) -> tuple[Seconds, Seconds]:
        """Each opening and closing, from before the moments `around` until a `wait` after them."""
        starts, ends = np.array(self.open_hours, dtype=float).T
        mondays = _mondays(around, holidays, wait / (ends - starts).sum())
        opens, closes = np.add.outer(mondays, starts).ravel(), np.add.outer(mondays, ends).ravel()
        is_working = ~np.isin(opens // DAY, holidays)
        return opens[is_working], closes[is_working]

    def text(self, spell: Callable[[float], str] = span_text) -> str:
        if not self.has_closed_hours:
            return f"every {spell(self.length)}"
        hours = [
            (start, f"{_clock(start % DAY)}-{_clock(start % DAY + end - start)}")
            for start, end in self.open_hours
        ]
        return f"every {spell(self.length)}, {_by_day(hours, '').replace(' 00:00-24:00', '')}"


@dataclass(frozen=True)
class LoadTimes:
    """Rows are due at fixed `times` of the week, in seconds from Monday 00:00.

    A row counts for the time nearest to it, so a load that comes early is not expected again.
    """

    times: tuple[float, ...]

    @property
    def length(self) -> float:
        """The shortest time from one load to the next."""
        return float(np.diff([*self.times, self.times[0] + WEEK]).min())

    def after(self, newest: Seconds, holidays: Holidays = (), skipped: int = 0) -> Seconds:
        """When rows are due, if `skipped` loads may fail to come first."""
        loads = self._calendar(newest, holidays, 1 + skipped)
        return np.asarray(loads[_nearest(loads, newest) + 1 + skipped])

    def silence(self, starts: Seconds, ends: Seconds, holidays: Holidays) -> Seconds:
        """Each gap in loads, as a time: a weekend is one step, like any other."""
        loads = self._calendar(np.append(starts, ends), holidays)
        return np.asarray((_nearest(loads, ends) - _nearest(loads, starts)) * self.length)

    def slowest_moments(self, around: Seconds, holidays: Holidays) -> Seconds:
        """The moments after which the wait is longest: each load."""
        return self._calendar(around, holidays)

    def text(self, spell: Callable[[float], str] = span_text) -> str:
        text = _by_day([(time, _clock(time % DAY)) for time in self.times], "at ")
        are_dates = all(time % DAY == 0 for time in self.times)
        return text.replace(" at 00:00", "") if are_dates else text

    def _calendar(self, around: Seconds, holidays: Holidays, more: int = 0) -> Seconds:
        loads = np.add.outer(_mondays(around, holidays, more / len(self.times)), self.times).ravel()
        return np.asarray(loads[~np.isin(loads // DAY, holidays)])


Due: TypeAlias = Interval | LoadTimes


def parse_due(text: str) -> Due:
    """Read what `text()` writes, and the ways in which people would retype it."""
    rest = re.sub("daily|every day", "mon-sun", text.lower()).replace("weekdays", "mon-fri")
    rest = re.sub(r" *(-|\u2013|\bto\b) *", "-", rest)
    interval = re.search(rf"\bevery\s+({SPAN_PATTERN})", rest)
    rest = rest.replace(interval[0], " ") if interval else rest
    items = re.sub(r"[,;]|\b(at|on|and)\b", " ", rest).split()
    # "d" for each day or range of days, "t" for a time, "r" for a range of times.
    kinds = "".join(map(_kind_of_item, items))
    if interval and re.fullmatch("r*|(d+r*)+", kinds):
        length = as_span(interval[1], "due").total_seconds()
        open_hours = _open_hours(_week(items, "00:00-24:00"))
        if 0 < length <= _MOST_WEEKS * sum(end - start for start, end in open_hours):
            return Interval(length, open_hours)
    elif not interval and re.fullmatch("t+|(d+t+)+|d+", kinds):
        times = {day * DAY + _time_of_day(time) for day, time in _week(items, "00:00")}
        return LoadTimes(tuple(sorted(times)))
    raise ToolkitError(
        f"Cannot read due: {text!r}. Write it like 'every 6h', 'every 1h, Mon-Fri 09:00-17:00' or "
        "'Mon-Fri at 06:00 18:00', with days before their times."
    )


def _kind_of_item(item: str) -> str:
    if re.fullmatch(_DAYS, item):
        return "d"
    if re.fullmatch(_TIMES, item):
        return "r" if "-" in item else "t"
    return "?"


def _week(items: list[str], default: str) -> list[tuple[int, str]]:
    """Each day with each of the times that follow it; days that no time follows get `default`."""
    week: list[tuple[int, str]] = []
    days = list(range(7))
    if not items or _kind_of_item(items[-1]) == "d":
        items = [*items, default]
    for are_days, run in groupby(items, lambda item: _kind_of_item(item) == "d"):
        if are_days:
            days = [day for item in run for day in _days_in(item)]
        else:
            week += [(day, time) for time in run for day in days]
    return week


def _days_in(item: str) -> list[int]:
    ends = [DAY_NAMES.index(name[:3].title()) for name in item.split("-")]
    return [(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)]


def _open_hours(week: list[tuple[int, str]]) -> tuple[Period, ...]:
    is_open = np.zeros(WEEK // 60, dtype=bool)
    for day, times in week:
        start, end = map(_time_of_day, times.split("-"))
        # A night shift ends on the next day.
        end = end if end > start else end + DAY
        is_open[np.arange(day * DAY + start, day * DAY + end, 60) % WEEK // 60] = True
    return periods(is_open.reshape(7, -1))


def weekday(days: npt.ArrayLike) -> npt.NDArray[np.int64]:
    """0 for Monday to 6 for Sunday, given days counted from 1970."""
    return (np.asarray(days, dtype=np.int64) - FIRST_MONDAY // DAY) % 7


def periods(is_open: Mask) -> tuple[Period, ...]:
    """The runs of open cells in a grid with a row for each day of the week."""
    cell = DAY // is_open.shape[1]
    changes = np.diff(is_open.astype(int), prepend=0, append=0)
    starts, ends = np.argwhere(changes == 1), np.argwhere(changes == -1)
    return tuple(
        (int(day * DAY + start * cell), int(day * DAY + end * cell))
        for (day, start), (_, end) in zip(starts, ends, strict=True)
    )


def _by_day(entries: Iterable[tuple[float, str]], prefix: str) -> str:
    """`Mon-Fri <texts>, Sat <texts>`, given a moment of the week for each text."""
    days_by_text: dict[str, list[int]] = {}
    for day, same_day in groupby(entries, lambda entry: int(entry[0] // DAY)):
        days_by_text.setdefault(" ".join(text for _, text in same_day), []).append(day)
    return ", ".join(f"{_day_names(days)} {prefix}{text}" for text, days in days_by_text.items())


def _day_names(days: list[int]) -> str:
    if len(days) == len(DAY_NAMES):
        return "daily"
    firsts = [DAY_NAMES[day] for day in days if day - 1 not in days]
    lasts = [DAY_NAMES[day] for day in days if day + 1 not in days]
    runs = zip(firsts, lasts, strict=True)
    return " ".join(first if first == last else f"{first}-{last}" for first, last in runs)


def _clock(time: float) -> str:
    return f"{time // HOUR:02.0f}:{time % HOUR // 60:02.0f}"


def _time_of_day(clock: str) -> int:
    hours, minutes = map(int, clock.split(":"))
    return hours * HOUR + minutes * 60


def _mondays(around: Seconds, holidays: Holidays, weeks_more: float) -> Seconds:
    spare = _SPARE_WEEKS + len(holidays) // 7
    first = (around.min() - FIRST_MONDAY) // WEEK - spare
    last = (around.max() - FIRST_MONDAY) // WEEK + 2 * weeks_more + spare
    return np.asarray(np.arange(first, last) * WEEK + FIRST_MONDAY)


def _open_time_until(moments: Seconds, opens: Seconds, closes: Seconds) -> Seconds:
    period = np.searchsorted(opens, moments, side="right") - 1
    left_of_period = (closes[period] - moments).clip(0)
    return np.asarray(np.cumsum(closes - opens)[period] - left_of_period)


def _nearest(loads: Seconds, moments: Seconds) -> npt.NDArray[np.intp]:
    return np.searchsorted((loads[:-1] + loads[1:]) / 2, moments)
