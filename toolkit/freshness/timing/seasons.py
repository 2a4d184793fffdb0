"""Breaks that come every year, such as school holidays or the close season."""

import re
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from toolkit.errors import ToolkitError
from toolkit.freshness.timing.history import History, Seconds
from toolkit.warehouse import DAY, WEEK

# A silence is a break only if it is an outage of at least this length.
SHORTEST_BREAK = WEEK
# It comes every year if it has come in this many years, and in this share of those seen.
FEWEST_YEARS, SHARE_OF_YEARS = 2, 0.65
# Next year's may start or end this many days from where any did before.
DAYS_EITHER_SIDE = 3
# A feed that is off for more days of the year than this is bursty, and not seasonal.
MOST_DAYS_OFF = 200
# Typed breaks must leave some weeks in which rows are due.
MOST_DAYS_TYPED = 340

_DAYS_IN_YEAR, _LEAP_DAY = 366, 59
_NEW_YEAR = date(2000, 1, 1)  # of a leap year, which has every date


class Break(NamedTuple):
    """Its first and last day of the year, counted from 0. It may run over the new year."""

    first: int
    last: int

    def __str__(self) -> str:
        return " to ".join(f"{_NEW_YEAR + timedelta(day):%m-%d}" for day in self)


def parse_breaks(texts: tuple[str, ...]) -> tuple[Break, ...]:
    breaks = []
    for text in texts:
        try:
            ends = [date.fromisoformat(f"2000-{end}") for end in re.split(" +to +", text.strip())]
        except ValueError:
            raise ToolkitError(
                f"Cannot read the break {text!r}. Write months and days, like '07-20 to 08-31'."
            ) from None
        breaks.append(Break((ends[0] - _NEW_YEAR).days, (ends[-1] - _NEW_YEAR).days))
    if is_in_break(np.arange(365), tuple(breaks)).sum() > MOST_DAYS_TYPED:
        raise ToolkitError("The breaks fill nearly all the year. Use `due: every 365d` instead.")
    return tuple(breaks)


def is_in_break(days: npt.ArrayLike, breaks: tuple[Break, ...]) -> npt.NDArray[np.bool_]:
    """For each day, counted from 1970, whether it lies in one of the breaks."""
    of_year = _day_of_year(days)
    inside = np.zeros(len(of_year), dtype=bool)
    for first, last in breaks:
        inside |= (of_year - first) % _DAYS_IN_YEAR <= (last - first) % _DAYS_IN_YEAR
    return inside


def break_days(breaks: tuple[Break, ...], around: Seconds) -> tuple[int, ...]:
    """The days of the breaks, from a year before the moments `around` until two years after."""
    if not breaks:
        return ()
    days = np.arange(around.min() // DAY - _DAYS_IN_YEAR, around.max() // DAY + 2 * _DAYS_IN_YEAR)
    return tuple(days[is_in_break(days, breaks)].astype(int).tolist())


def yearly_breaks(history: History) -> tuple[Break, ...]:
    """The times of year that long silences have covered, where those recur in most years."""
    is_long = history.outages(history.gaps) & (history.gaps >= SHORTEST_BREAK)
    silences = [
        np.arange(start // DAY + 1, end // DAY)
        for start, end in zip(history.gap_starts[is_long], history.gap_ends[is_long], strict=True)
    ]
    if len(silences) < FEWEST_YEARS:
        return ()
    years_seen = _count_by_date(np.arange(history.first[0] // DAY, history.last[-1] // DAY))
    years_silent = _count_by_date(np.concatenate(silences))
    recurs = years_silent >= np.maximum(FEWEST_YEARS, SHARE_OF_YEARS * years_seen)
    is_off = np.zeros(_DAYS_IN_YEAR, dtype=bool)
    for days in silences:
        # An outage that merely overlaps a break must not lengthen it.
        if recurs[_day_of_year(days)].mean() >= 0.5:
            widened = np.arange(days[0] - DAYS_EITHER_SIDE, days[-1] + DAYS_EITHER_SIDE + 1)
            is_off[_day_of_year(widened)] = True
    # Most years have no 29 February, which would split a break in two.
    is_off[_LEAP_DAY] = is_off[_LEAP_DAY - 1]
    if is_off.sum() > MOST_DAYS_OFF:
        return ()
    firsts = np.flatnonzero(is_off & ~np.roll(is_off, 1))
    lasts = np.flatnonzero(is_off & ~np.roll(is_off, -1))
    if is_off[0] and is_off[-1]:
        # The year's first end belongs to its last start.
        lasts = np.roll(lasts, -1)
    return tuple(map(Break, firsts.tolist(), lasts.tolist()))


def _count_by_date(days: npt.ArrayLike) -> npt.NDArray[np.intp]:
    return np.bincount(_day_of_year(days), minlength=_DAYS_IN_YEAR)


def _day_of_year(days: npt.ArrayLike) -> npt.NDArray[np.int64]:
    """As in a leap year, so that a date has the same number in every year."""
    dates = np.asarray(days, dtype=np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    in_2000 = np.datetime64(_NEW_YEAR, "M") + months.astype(np.int64) % 12
    return np.asarray((in_2000 + (dates - months) - np.datetime64(_NEW_YEAR)).astype(np.int64))
