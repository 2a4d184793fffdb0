"""Ranks a table's time columns from a sample.

The column that says when rows arrive is filled in every row, keeps moving, stops where the table
stops, and is the last thing to have happened to its row. A column's score is the weight of its
name times a factor for each of these that its values fail.
"""

import time
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import polars as pl

from toolkit.display import duration, share
from toolkit.freshness.columns import names
from toolkit.freshness.timing import Seconds, seconds
from toolkit.warehouse import DAY, HOUR, YEAR, Clock, TimeSample, is_temporal

# What each flaw multiplies the score by.
UNFIT = 0.0
ONE_BULK_STAMP = 0.1
ENDS_EARLY = 0.1
LONG_BEFORE_ANOTHER = 0.55
NUMBERS_WITHOUT_A_NAME = 0.7
BEFORE_ANOTHER = 0.8
# Times the square of the share that is filled, but no less than the second.
SOME_NULLS, MOSTLY_NULLS = 0.8, 0.05
WHOLE_DATES = 0.85
MOVES_LESS_OFTEN = 0.9

# Shares of the sampled rows. "All" leaves room for a stray row or two.
ALL, NEARLY_ALL, HALF, SOME, A_FEW = 0.998, 0.9, 0.5, 0.2, 0.02
# Fewer values than this say too little to overrule a name, or to compare two columns.
ENOUGH_VALUES, ENOUGH_PAIRS = 30, 10
# Times this far after now may only be in another zone than the one given.
ZONE_ERROR = DAY
# Plans are continuous around now. Dates beyond a nearly empty next quarter are typos.
QUARTER, NEARLY_EMPTY = 90 * DAY, 0.1
# A plan overshoots the column that it was set from by most of its lead.
OVERSHOOT = 0.75
# A shorter lead may be the time that rows take to land. A computed date needs less.
SHORTEST_LEAD, SHORTEST_COMPUTED_LEAD = 3 * DAY, 1.1 * DAY
# A column has ended early if it is this far behind another, and twice its own recent pauses.
FAR_BEHIND, LONGEST_PAUSE = 3 * DAY, 31 * DAY
LONG_BEFORE = 30 * DAY
# No feed reaches back before 1970, and none of these dates is recent.
BIRTHS_END = 10 * YEAR
# Each column is compared with only this many others, so that wide tables take linear time.
MOST_RIVALS = 12

CANDIDATE_COLUMNS: dict[str, Any] = {
    "column": pl.String,
    "score": pl.Float64,
    "wins": pl.Int64,
    "encoding": pl.String,
    "filled": pl.Float64,
    "parse_rate": pl.Float64,
    "newest_sampled": pl.Datetime("us", "UTC"),
    "reasons": pl.String,
}


class Flaw(NamedTuple):
    factor: float
    reason: str


class Column:
    """One column of one sample. `values` lines up with the other columns' by row."""

    def __init__(self, name: str, values: Seconds, now: float, is_guess: bool) -> None:
        self.name, self.now, self.is_guess = name, now, is_guess
        self.filled = float(np.mean(~np.isnan(values))) if len(values) else 0
        self.role = names.role_of(name)
        if self.role is names.OCCASIONAL and self.filled >= ALL:
            self.role = names.UNKNOWN
        is_typo = _far_future_typos(values, now)
        self.typos = is_typo.sum() / max(len(values), 1)
        self.values = np.where(is_typo, np.nan, values)
        self.known = self.values[~np.isnan(self.values)]
        self.past = self.known[self.known <= now + ZONE_ERROR]
        self.in_future = 1 - len(self.past) / max(len(self.known), 1)

    @cached_property
    def is_date(self) -> bool:
        return bool(np.mean(self.known % DAY == 0) > 0.99)

    @cached_property
    def hours(self) -> tuple[Seconds, npt.NDArray[np.intp]]:
        """Each past hour that has values, and how many."""
        return np.unique(self.past // HOUR * HOUR, return_counts=True)

    @cached_property
    def is_constant(self) -> bool:
        """Whether it is one stamp, and not a first load that others have followed."""
        rows_in_last_hours = self.hours[1][-3:]
        is_enough = len(self.past) >= ENOUGH_VALUES
        return is_enough and rows_in_last_hours.max() >= NEARLY_ALL * len(self.past)

    @cached_property
    def end(self) -> float:
        """Where its values end, a stray one or two aside."""
        return float(np.sort(self.known)[int(ALL * (len(self.known) - 1))])

    @cached_property
    def recent_pause(self) -> float:
        """The longest of its last five gaps."""
        return float(min(np.diff(self.hours[0][-6:]).max(initial=0), LONGEST_PAUSE))

    @cached_property
    def spread(self) -> float:
        return _spread(self.known)

    def offsets(self, other: "Column") -> Seconds:
        """How much later than `other` it is, in the rows that have both."""
        offsets = self.values - other.values
        return np.asarray(offsets[~np.isnan(offsets)])


def rank(sample: TimeSample, clock: Clock) -> pl.DataFrame:
    """The candidates, best first, by their median score over the samples."""
    now = clock.wall(clock.now)
    guesses = {
        name for name, kind in sample.encodings.items() if kind.ticks and not is_temporal(name)
    }
    draws = [
        [Column(times.name, seconds(times), now, times.name in guesses) for times in draw]
        for draw in sample.draws
    ]
    flaws = [_flaws(columns) for columns in draws]
    scores = np.array([list(map(_score, *draw)) for draw in zip(draws, flaws, strict=True)])
    winners = [draw.argmax() for draw in scores if draw.any()]
    rows = []
    for index, (name, encoding) in enumerate(sample.encodings.items()):
        typical = np.argsort(scores[:, index], kind="stable")[len(draws) // 2]
        column = draws[typical][index]
        reasons = [flaw.reason for flaw in sorted(flaws[typical][index])]
        reasons = reasons or ["filled in, moving, and never behind another column"]
        if column.role.reason:
            reasons.append(f"named like {column.role.reason}")
        past = np.concatenate([columns[index].past for columns in draws])
        past = past[past <= now]
        rows.append(
            {
                "column": name,
                "score": round(float(np.median(scores[:, index])), 3),
                "wins": winners.count(np.intp(index)),
                "encoding": str(encoding),
                "filled": column.filled,
                "parse_rate": sample.parse_rates[name],
                "newest_sampled": clock.moment(past.max()) if len(past) else None,
                "reasons": "; ".join(reasons),
            }
        )
    ranked = pl.DataFrame(rows, CANDIDATE_COLUMNS)
    return ranked.sort("score", descending=True, maintain_order=True)


def _score(column: Column, flaws: list[Flaw]) -> float:
    return column.role.weight * prod(flaw.factor for flaw in flaws)


def _flaws(columns: list[Column]) -> list[list[Flaw]]:
    moving = [c for c in columns if len(c.past) and c.filled >= HALF and not c.is_constant]
    sources = _likeliest(moving)
    unfit = {column.name: _why_unfit(column, sources) for column in columns}
    never_arrivals = (names.PLANNED, names.BIRTH)
    rivals = _likeliest([c for c in moving if not unfit[c.name] and c.role not in never_arrivals])
    return [
        [Flaw(UNFIT, reason)] if (reason := unfit[column.name]) else [*_doubts(column, rivals)]
        for column in columns
    ]


def _likeliest(columns: list[Column]) -> list[Column]:
    """The columns to compare the others with: half for their names, half for being current."""
    if len(columns) <= MOST_RIVALS:
        return columns
    by_name = sorted(columns, key=lambda column: -column.role.weight)[: MOST_RIVALS // 2]
    by_end = sorted(columns, key=lambda column: abs(column.end - column.now))[: MOST_RIVALS // 2]
    return list(dict.fromkeys(by_name + by_end))


def _far_future_typos(values: Seconds, now: float) -> npt.NDArray[np.bool_]:
    """Isolated far-future dates are typos. Due dates, in contrast, are continuous around now."""
    quarter = np.floor((values - now - ZONE_ERROR) / QUARTER)
    is_far = quarter > 0
    is_continuous = (quarter == 0).sum() > NEARLY_EMPTY * (quarter == -1).sum()
    if is_continuous or is_far.sum() > SOME * len(values):
        return np.zeros_like(is_far)
    return np.asarray(is_far)


def _why_unfit(column: Column, moving: list[Column]) -> str | None:
    """Why a column cannot be about arrivals at all."""
    # A stamp that was added lately is mostly null too, and only its name can tell.
    if not column.filled or (column.filled < SOME and column.role.weight <= names.UNKNOWN.weight):
        return f"{share(1 - column.filled, 1)} null or placeholder dates"
    if column.role is names.BIRTH and column.is_date:
        return "whole dates"
    if _is_in_the_future(column, moving):
        return f"{share(column.in_future, 1)} in the future"
    if column.end < column.now - BIRTHS_END and np.mean(column.known < 0) > A_FEW:
        return "reaches back before 1970 and ended long ago, like dates of birth"
    for other in moving:
        if lead := _planned_lead(column, other):
            return f"set about {_in_words(lead)} ahead of {other.name}"
    return None


def _is_in_the_future(column: Column, moving: list[Column]) -> bool:
    if column.in_future > NEARLY_ALL:
        return True
    if column.in_future <= A_FEW or names.is_load(column.name):
        return False
    # When `now` replays the past, later rows fill every column alike. A plan is told from them
    # by its name, by reaching beyond the real present, or by a current column that has none.
    return bool(
        column.role is names.PLANNED
        or np.mean(column.known > max(column.now, time.time()) + ZONE_ERROR) > A_FEW
        or any(abs(other.end - column.now) < QUARTER and not other.in_future for other in moving)
    )


def _planned_lead(column: Column, source: Column) -> float | None:
    """How far `column` is set ahead of `source`, if it is, which shows even after a stall.

    What has happened ends where the table ends, however long it took. A date that was planned
    from another column overshoots that column's end by its whole lead.
    """
    if column.end <= source.end or _is_own_time(column, source):
        return None
    offsets = column.offsets(source)
    if len(offsets) < ENOUGH_PAIRS:
        return None
    lead = float(np.median(offsets))
    is_computed = column.is_date or np.mean(offsets % DAY == 0) > NEARLY_ALL
    shortest = SHORTEST_COMPUTED_LEAD if is_computed else SHORTEST_LEAD
    if source.end <= column.now < column.end - HOUR:
        # No load's stamp lies after the present, however short the lead.
        shortest = 0
    is_plan = (
        column.end - source.end >= OVERSHOOT * lead
        and np.quantile(offsets, 0.25) > shortest
        and _spread(offsets) < NEARLY_ALL * column.spread
    )
    return lead if is_plan else None


def _is_own_time(later: Column, earlier: Column) -> bool:
    """Whether the later of two columns is the row's own time, from which the earlier looks back."""
    if later.role is names.PLANNED:
        return False
    # A precise time after a mere date is more likely the load of that date's rows.
    if names.is_load(later.name) or (earlier.is_date and not later.is_date):
        return True
    if later.known.max() > later.now:
        return False
    if names.looks_back(later.name, earlier.name):
        return True
    # A plan would stop just at the present only if its table had stalled exactly one lead ago.
    # That says nothing of a column that moves in steps nearly as long as the lead.
    usual_age = 2 * later.recent_pause + (DAY if later.is_date else 0)
    is_current = later.now - later.known.max() <= usual_age < (later.end - earlier.end) / 2
    is_as_precise = later.is_date == earlier.is_date
    is_as_likely = names.role_of(later.name).weight >= earlier.role.weight
    return bool(is_current and is_as_precise and is_as_likely)


def _doubts(column: Column, rivals: list[Column]) -> Iterator[Flaw]:
    if column.filled < ALL:
        factor = max(SOME_NULLS * column.filled**2, MOSTLY_NULLS)
        yield Flaw(factor, f"{share(1 - column.filled, 1)} null or placeholder dates")
    if column.typos > 1 - ALL:
        yield Flaw(1 - column.typos, f"{share(column.typos, 1)} far in the future")
    if column.is_constant:
        yield Flaw(ONE_BULK_STAMP, "one bulk stamp")
    if column.is_date:
        yield Flaw(WHOLE_DATES, "whole dates")
    if column.is_guess:
        yield Flaw(NUMBERS_WITHOUT_A_NAME, "numbers that may not be times")
    others = [rival for rival in rivals if rival is not column]
    if not others or (column.role is names.CONNECTOR and len(column.past) < ENOUGH_VALUES):
        return
    latest = max(others, key=lambda rival: min(rival.end, rival.now))
    behind = min(latest.end, column.now) - column.past.max()
    if behind > max(FAR_BEHIND, 2 * column.recent_pause):
        yield Flaw(ENDS_EARLY, f"ends {_in_words(behind)} before {latest.name}")
    elif flaws := [flaw for other in others if (flaw := _comes_before(column, other))]:
        yield min(flaws)


def _comes_before(column: Column, other: Column) -> Flaw | None:
    """A sign that the other column is nearer to when the row arrived."""
    offsets = other.offsets(column)
    if other.filled < NEARLY_ALL or other.role is names.OCCASIONAL or not len(offsets):
        return None
    lead = float(np.median(offsets))
    if lead > LONG_BEFORE and column.role is not names.CONNECTOR:
        reason = f"about {_in_words(lead)} before {other.name} in the same row"
        return Flaw(LONG_BEFORE_ANOTHER, reason)
    is_never_later = np.mean(offsets >= 0) > 0.95 and np.mean(offsets > 0) > 0.1
    if is_never_later and other.filled >= ALL and not other.is_date:
        return Flaw(BEFORE_ANOTHER, f"comes before {other.name} in the same row")
    if column.is_date and len(other.hours[0]) > 1.5 * len(column.hours[0]):
        return Flaw(MOVES_LESS_OFTEN, f"moves less often than {other.name}")
    return None


def _spread(values: Seconds) -> float:
    return float(np.ptp(np.quantile(values, [0.1, 0.9])))


def _in_words(length: float) -> str:
    if length > 2 * YEAR:
        return f"{length / DAY / 365.25:.0f} years"
    return duration(timedelta(days=round(length / DAY)))
