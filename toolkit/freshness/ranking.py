"""Which column says when rows arrive.

Such a column is filled in every row, keeps moving, stops where the table stops, and is the last
thing to have happened to its row. A column's score is the weight of its name times a factor for
each of these that its values fail.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from math import prod
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import polars as pl

from toolkit.display import duration, share
from toolkit.freshness import names
from toolkit.freshness.sampling import Sample
from toolkit.warehouse.clock import DAY, HOUR, Clock
from toolkit.warehouse.column_names import is_temporal

Seconds: TypeAlias = npt.NDArray[np.float64]
Flaw: TypeAlias = tuple[float, str]

_YEAR_1901, _YEAR_2099 = -2_177_452_800, 4_070_908_800
# Fewer values than this say too little to overrule a name.
_FEW = 30
_NEVER_ARRIVALS = (names.PLANNED, names.BIRTH)
_SCHEMA: dict[str, Any] = {
    "column": pl.String,
    "score": pl.Float64,
    "wins": pl.Int64,
    "encoding": pl.String,
    "filled": pl.Float64,
    "parse_rate": pl.Float64,
    "newest_sampled": pl.Datetime("us", "UTC"),
    "reasons": pl.String,
}


def seconds(times: pl.Series) -> Seconds:
    """Naive times as numbers, with NaN for nulls and for the usual stand-ins for "no date"."""
    values = times.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
    real = (values > _YEAR_1901) & (values < _YEAR_2099) & (abs(values) >= DAY)
    return np.where(real, values, np.nan)


@dataclass
class Column:
    """One column of one sample. `values` lines up with the other columns' by row."""

    name: str
    values: Seconds
    now: float
    is_guess: bool

    def __post_init__(self) -> None:
        self.filled = float(np.mean(~np.isnan(self.values))) if len(self.values) else 0
        self.role = names.role_of(self.name)
        if self.role is names.OCCASIONAL and self.filled >= 0.998:
            self.role = names.UNKNOWN
        # Plans run on through the present. A few dates far ahead, with none between, are slips.
        quarter = (self.values - self.now - DAY) // (90 * DAY)
        slips = quarter > 0
        if slips.sum() > 0.2 * len(slips) or (quarter == 0).sum() > 0.1 * (quarter == -1).sum():
            slips[:] = False
        self.slips = slips.sum() / max(len(slips), 1)
        self.values = np.where(slips, np.nan, self.values)
        self.known = self.values[~np.isnan(self.values)]
        # A day's grace, in case the times are in another zone than the one given.
        self.past = self.known[self.known <= self.now + DAY]
        self.ahead = 1 - len(self.past) / max(len(self.known), 1)

    @cached_property
    def is_date(self) -> bool:
        return bool(np.mean(self.known % DAY == 0) > 0.99)

    @cached_property
    def hours(self) -> tuple[Seconds, npt.NDArray[np.intp]]:
        return np.unique(self.past // HOUR * HOUR, return_counts=True)

    @cached_property
    def is_constant(self) -> bool:
        """Whether it is one stamp, and not a first load that others have followed."""
        rows = self.hours[1]
        return len(self.past) >= _FEW and rows[-3:].max() >= 0.9 * len(self.past)

    @cached_property
    def edge(self) -> float:
        """Where its values end, a stray one or two aside."""
        return float(np.quantile(self.known, 0.998, method="lower"))

    def offsets(self, other: "Column") -> Seconds:
        """How much later than `other` it is, in the rows that have both."""
        offsets = self.values - other.values
        return offsets[~np.isnan(offsets)]


def rank(sample: Sample, clock: Clock) -> pl.DataFrame:
    """The candidates, best first, by their median score over the samples."""
    now = clock.wall(clock.now)
    guessed = {
        name for name, kind in sample.encodings.items() if kind.ticks and not is_temporal(name)
    }
    draws = [
        [Column(times.name, seconds(times), now, times.name in guessed) for times in draw]
        for draw in sample.draws
    ]
    flaws = [_flaws(columns) for columns in draws]
    scores = np.array(
        [
            [column.role.weight * prod(f for f, _ in found[column.name]) for column in columns]
            for columns, found in zip(draws, flaws, strict=True)
        ]
    )
    rows = []
    for index, (name, encoding) in enumerate(sample.encodings.items()):
        typical = np.argsort(scores[:, index], kind="stable")[len(draws) // 2]
        column = draws[typical][index]
        reasons = [reason for _, reason in sorted(flaws[typical][name])]
        reasons = reasons or ["filled in, moving, and never behind another column"]
        reasons += [f"named like {column.role.reason}"] if column.role.reason else []
        past = np.concatenate([columns[index].past for columns in draws])
        past = past[past <= now]
        score = round(float(np.median(scores[:, index])), 3)
        wins = ((scores.argmax(axis=1) == index) & (scores[:, index] > 0)).sum()
        newest = clock.moment(past.max()) if len(past) else None
        rate = sample.parse_rates[name]
        rows.append(
            (name, score, wins, str(encoding), column.filled, rate, newest, "; ".join(reasons))
        )
    ranked = pl.DataFrame(rows, _SCHEMA, orient="row")
    return ranked.sort("score", descending=True, maintain_order=True)


def _flaws(columns: list[Column]) -> dict[str, list[Flaw]]:
    moving = [c for c in columns if len(c.past) and c.filled >= 0.5 and not c.is_constant]
    unfit = {column.name: _unfit(column, moving) for column in columns}
    rivals = [column for column in moving if not unfit[column.name]]
    return {
        column.name: [(0, reason)] if (reason := unfit[column.name]) else [*_doubts(column, rivals)]
        for column in columns
    }


def _unfit(column: Column, moving: list[Column]) -> str | None:
    """Why a column cannot be about arrivals at all."""
    # A stamp that was added lately is mostly null too, and only its name can tell.
    if not column.filled or (column.filled < 0.2 and column.role.weight <= 0.5):
        return f"{share(1 - column.filled, 1)} null or placeholder dates"
    if column.role is names.BIRTH and column.is_date:
        return "whole dates"
    # When `now` replays the past, later rows fill every column alike. A plan is told from them
    # by its name, by a current column that has none, or by reaching beyond the real present.
    if column.ahead > 0.9 or (
        column.ahead > 0.02
        and not names.is_load(column.name)
        and (
            column.role is names.PLANNED
            or np.mean(column.known > max(column.now, time.time()) + DAY) > 0.02
            or any(abs(other.edge - column.now) < 90 * DAY and not other.ahead for other in moving)
        )
    ):
        return f"{share(column.ahead, 1)} in the future"
    for other in moving:
        if lead := _planned_lead(column, other):
            return f"set about {_span(lead)} ahead of {other.name}"
    return None


def _planned_lead(column: Column, source: Column) -> float | None:
    """How far `column` is set ahead of `source`, if it is, which shows even after a stall.

    What has happened ends where the table ends, however long it took. A date that was planned
    from another column overshoots that column's end by its whole lead.
    """
    offsets = column.offsets(source)
    if names.is_load(column.name) or len(offsets) < 10:
        return None
    # A precise time after a mere date is more likely the load of that date's rows.
    if source.is_date and not column.is_date and column.role is not names.PLANNED:
        return None
    lead = float(np.median(offsets))
    computed = column.is_date or np.mean(offsets % DAY == 0) > 0.9
    follows = _spread(offsets) < 0.9 * _spread(column.known)
    overshoots = column.edge - source.edge >= 0.75 * lead
    # A short lead could be a load's lag, unless it reaches past the present.
    early = source.edge <= column.now < column.edge - HOUR
    long = np.quantile(offsets, 0.25) > (0 if early else 1.1 if computed else 3) * DAY
    return lead if follows and overshoots and long else None


def _doubts(column: Column, rivals: list[Column]) -> Iterator[Flaw]:
    if column.filled < 0.998:
        factor = max(0.8 * column.filled**2, 0.05)
        yield factor, f"{share(1 - column.filled, 1)} null or placeholder dates"
    if column.slips > 0.002:
        yield 1 - column.slips, f"{share(column.slips, 1)} far in the future"
    if column.is_constant:
        yield 0.1, "one bulk stamp"
    if column.is_date:
        yield 0.85, "whole dates"
    if column.is_guess:
        yield 0.7, "numbers that may not be times"
    others = [
        rival for rival in rivals if rival is not column and rival.role not in _NEVER_ARRIVALS
    ]
    if not others or (column.role is names.CONNECTOR and len(column.past) < _FEW):
        return
    latest = max(others, key=lambda rival: min(rival.edge, rival.now))
    behind = min(latest.edge, column.now) - column.past.max()
    pause = np.diff(column.hours[0][-6:]).max(initial=0)
    if behind > max(3 * DAY, 2 * min(pause, 31 * DAY)):
        yield 0.1, f"ends {_span(behind)} before {latest.name}"
    elif later := _later_column(column, others):
        yield later


def _later_column(column: Column, others: list[Column]) -> Flaw | None:
    """The strongest sign that another column is nearer to when the row arrived."""
    found = []
    for other in others:
        offsets = other.offsets(column)
        if other.filled < 0.9 or other.role is names.OCCASIONAL or not len(offsets):
            continue
        lead = float(np.median(offsets))
        always = np.mean(offsets >= 0) > 0.95 and np.mean(offsets > 0) > 0.1
        if lead > 30 * DAY and column.role is not names.CONNECTOR:
            found.append((0.55, f"about {_span(lead)} before {other.name} in the same row"))
        elif always and other.filled >= 0.998 and not other.is_date:
            found.append((0.8, f"comes before {other.name} in the same row"))
        elif column.is_date and len(other.hours[0]) > 1.5 * len(column.hours[0]):
            found.append((0.9, f"moves less often than {other.name}"))
    return min(found, default=None)


def _spread(values: Seconds) -> float:
    return float(np.ptp(np.quantile(values, [0.1, 0.9])))


def _span(length: float) -> str:
    if length > 730 * DAY:
        return f"{length / DAY / 365.25:.0f} years"
    return duration(timedelta(days=round(length / DAY)))
