"""When a table's rows arrived, hour by hour.

Times are seconds since 1970 on the wall clock of the feed's time zone, so that 09:00 is 09:00 on
both sides of a change to daylight saving.

A gap is the time from one hour's last row to the first row of the next hour that has any. An
outage is a gap far longer than a usual week's longest, and no schedule is fitted to allow for it.
"""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import polars as pl

from toolkit.warehouse import DAY, HOUR, WEEK, YEAR

Seconds: TypeAlias = npt.NDArray[np.float64]
Mask: TypeAlias = npt.NDArray[np.bool_]

# A schedule is fitted to no fewer hours with rows than this.
MIN_ARRIVALS = 6
# One skipped load doubles a gap, and may be normal. A gap longer still is an outage.
OUTAGE_FACTOR, OUTAGE_EXTRA = 2, 2 * HOUR
# A tick is a gap that differs from the usual one by at most this share, as five weeks from four.
TICK_TOLERANCE = 0.3
# Steps are even if this share of the gaps are ticks, or of the days recur a week later.
EVEN_GAPS, EVEN_DAYS = 0.7, 0.85
# A rebuild stamps all its rows within this time.
LONGEST_REBUILD = 12 * HOUR
# Rows this new may be a feed's first, whatever they look like.
JUST_LOADED = 3 * DAY
# A feed's first steps may differ this much, as a weekend does from a night.
FIRST_STEPS_RATIO, LONGEST_FIRST_STEP = 3.5, 95 * DAY
# An hour counts as at most this many rows, so that one bulk load does not outweigh all others.
BULK_ROWS = 5
# The size of a usual load is taken from this many of the newest hours.
RECENT_LOADS = 10
# Times are dates if this share of them are midnights. The rest are slips.
MIDNIGHTS = 0.95
# Fewer rows than this, at odd times, may have been typed in.
TYPED_ROWS = 30
# Rows this far apart on average, at odd times, are edits however many they bring.
RARE_EDITS = 100 * DAY

_YEAR_1901, _YEAR_2099 = -2_177_452_800, 4_070_908_800


class Kind(Enum):
    """What the times in a column look like."""

    FEED = auto()  # rows have kept coming, whether or not they still do
    YOUNG = auto()  # a feed's first few loads
    ONE_STAMP = auto()  # all rows were written at once
    EDITS = auto()  # people change a few rows now and then


def seconds(times: pl.Series) -> Seconds:
    """Naive times as numbers, with NaN for nulls and for the usual stand-ins for "no date"."""
    values = times.to_numpy().astype("datetime64[us]").astype(np.int64) / 1e6
    is_real = (values > _YEAR_1901) & (values < _YEAR_2099) & (abs(values) >= DAY)
    return np.where(is_real, values, np.nan)


@dataclass(frozen=True, eq=False)
class History:
    """The first time, last time and number of rows in each hour that has any, oldest first."""

    first: Seconds
    last: Seconds
    rows: Seconds

    @classmethod
    def from_frame(cls, hours: pl.DataFrame) -> "History":
        first, last = seconds(hours["first"]), seconds(hours["last"])
        is_real = ~np.isnan(first + last)
        rows = hours["rows"].to_numpy().astype(float)
        # The hour that autumn repeats would otherwise step backwards.
        return cls(np.sort(first[is_real]), np.sort(last[is_real]), rows[is_real])

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, part: slice) -> "History":
        return History(self.first[part], self.last[part], self.rows[part])

    def since(self, start: float) -> "History":
        return self[int(np.searchsorted(self.last, start)) :]

    @property
    def gap_starts(self) -> Seconds:
        return self.last[:-1]

    @property
    def gap_ends(self) -> Seconds:
        return self.first[1:]

    @cached_property
    def gaps(self) -> Seconds:
        return self.gap_ends - self.gap_starts

    @property
    def span(self) -> float:
        return float(self.last[-1] - self.first[0])

    @property
    def is_dates(self) -> bool:
        return bool(len(self) and np.mean(self.last % DAY == 0) > MIDNIGHTS)

    def worst_of_each_week(self, values: Seconds) -> Seconds:
        """Given a value for each gap, the largest in each week in which any gap ends."""
        weeks_ago = (self.last[-1] - self.gap_ends) // WEEK
        first_gap_of_week = np.flatnonzero(np.diff(weeks_ago, prepend=-1))
        return np.maximum.reduceat(values, first_gap_of_week)

    @cached_property
    def usual_pause(self) -> float:
        """The longest gap of a usual week: a night, a weekend, or the time between two loads."""
        return float(np.median(self.worst_of_each_week(self.gaps)))

    def outages(self, lengths: Seconds) -> Mask:
        """Given each gap's length by some measure, whether it is far above a usual week's worst."""
        usual = np.median(self.worst_of_each_week(lengths))
        return np.asarray(lengths > OUTAGE_FACTOR * usual + OUTAGE_EXTRA)

    @cached_property
    def normal_days(self) -> npt.NDArray[np.int64]:
        """The days from the first row to the last, less any lost to outages, counted from 1970."""
        days = np.arange(self.first[0] // DAY, self.last[-1] // DAY + 1).astype(np.int64)
        gap_at_noon = np.searchsorted(self.gap_ends, (days + 0.5) * DAY).clip(0, len(self) - 2)
        is_lost = self.outages(self.gaps)[gap_at_noon] & ~np.isin(days, self.first // DAY)
        return np.asarray(days[~is_lost])

    def without_strays(self) -> "History":
        """Less the rows that are dated long before the rest, such as defaults and typos.

        Even a feed that has grown fast began within three times the span of its newest three
        quarters of rows. Anything older is a stray.
        """
        if not len(self):
            return self
        usual_load = max(BULK_ROWS, np.median(self.rows[-RECENT_LOADS:]))
        rows_so_far = self.rows.clip(0, usual_load).cumsum()
        first_quarter_ends = self.first[np.searchsorted(rows_so_far, rows_so_far[-1] / 4)]
        return self.since(self.last[-1] - 3 * (self.last[-1] - first_quarter_ends))

    def kind(self, now: float) -> Kind:
        """What the times look like. The first row that applies decides.

        | The rows came                                             | Kind      |
        |-----------------------------------------------------------|-----------|
        | all within one rebuild                                    | ONE_STAMP |
        | in too few hours to fit, but just now or in even steps    | YOUNG     |
        | in too few hours to fit                                   | EDITS     |
        | in even steps                                             | FEED      |
        | under once a week, or are a handful from over a year ago  | EDITS     |
        | otherwise, however long ago                               | FEED      |
        """
        silence = now - self.last[-1]
        if self.span < LONGEST_REBUILD:
            return Kind.ONE_STAMP
        if len(self) < MIN_ARRIVALS:
            return Kind.YOUNG if silence < JUST_LOADED or self._starts_evenly() else Kind.EDITS
        if self._is_even():
            return Kind.FEED
        time_per_row = self.span / self.rows.clip(0, BULK_ROWS).sum()
        is_rare = time_per_row > WEEK or self.gaps.mean() > RARE_EDITS
        was_typed_once = self.rows.sum() < TYPED_ROWS and silence > YEAR
        return Kind.EDITS if is_rare or was_typed_once else Kind.FEED

    def _starts_evenly(self) -> bool:
        """Whether its first few loads came about equally far apart."""
        # A load that runs across the turn of an hour is one load.
        steps = self.gaps[self.gaps > HOUR / 2]
        if len(steps) < 2:
            return False
        return bool(steps.max() < min(FIRST_STEPS_RATIO * steps.min(), LONGEST_FIRST_STEP))

    def _is_even(self) -> bool:
        """Whether rows come at one interval, or on the same days of each week."""
        usual, days = np.median(self.gaps), self.first // DAY
        ticks = np.mean(abs(self.gaps - usual) <= TICK_TOLERANCE * usual)
        return bool(ticks > EVEN_GAPS or np.isin(days + 7, days).mean() > EVEN_DAYS)
