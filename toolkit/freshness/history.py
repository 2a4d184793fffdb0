"""When rows arrived, hour by hour, as the database adds it up."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np
import numpy.typing as npt
import polars as pl

from toolkit.errors import ToolkitError
from toolkit.freshness.ranking import Seconds, seconds
from toolkit.warehouse.clock import DAY, EPOCH, HOUR, WEEK, YEAR, Clock
from toolkit.warehouse.encodings import Encoding
from toolkit.warehouse.table import Table

MAX_HOURS = 3000
MIN_ARRIVALS = 6
ALL_LATER = "has no rows up to now="
_OLDEST = datetime(1971, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, eq=False)
class History:
    """The first and last time, and the rows, of each of the newest hours that have any."""

    first: Seconds
    last: Seconds
    rows: Seconds
    newest: datetime | None = None
    future_rows: int = 0
    future_end: float = np.nan

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, part: slice) -> "History":
        return replace(self, first=self.first[part], last=self.last[part], rows=self.rows[part])

    @property
    def gaps(self) -> Seconds:
        return self.first[1:] - self.last[:-1]

    @property
    def span(self) -> float:
        return float(self.last[-1] - self.first[0])

    @property
    def is_dates(self) -> bool:
        return bool(len(self) and np.mean(self.last % DAY == 0) > 0.95)

    @property
    def weeks(self) -> npt.NDArray[np.intp]:
        """The first of each week's gaps."""
        return np.flatnonzero(np.diff((self.last[-1] - self.first[1:]) // WEEK, prepend=-1))

    @property
    def usual_pause(self) -> float:
        """The longest gap of a usual week."""
        return float(np.median(np.maximum.reduceat(self.gaps, self.weeks)))

    def since(self, start: float) -> "History":
        return self[int(np.searchsorted(self.last, start)) :]

    def without_strays(self) -> "History":
        """Less the rows that are dated long before the rest, such as defaults and typing slips."""
        # One bulk load must not outweigh the rest, nor many single rows the usual loads.
        weights = self.rows.clip(0, max(5, np.median(self.rows[-10:])))
        quartile = self.first[np.searchsorted(weights.cumsum(), weights.sum() / 4)]
        return self.since(quartile - 2 * (self.last[-1] - quartile))

    def mended(self) -> "History":
        """As it would have been without its long outages: each repeats the weeks before it."""
        usual, gaps = self.usual_pause, self.gaps
        # An outage stands clear of the usual pause, and of the chance ones near it.
        least = max(1.8 * usual, 4.5 * DAY)
        long = np.flatnonzero(gaps > max(least, 1.6 * gaps[gaps <= least].max()))
        # Equal gaps, one after another, are a new rhythm. Lulls that fill the time are bursts.
        equal = np.isclose(gaps[long[1:]], gaps[long[:-1]], rtol=0.15)
        ticks = equal & (self.last[long[1:]] - self.first[long[:-1] + 1] < DAY)
        outages = np.setdiff1d(long, [long[1:][ticks], long[:-1][ticks]])
        if len(outages) > 2 and gaps[outages].sum() > self.span / 3:
            return self
        hours = np.array([self.first, self.last, self.rows]).T
        for start, end in zip(self.last[outages], self.first[outages + 1], strict=True):
            before, after = hours[hours[:, 0] < end], hours[hours[:, 0] >= end]
            step = min((start - before[0, 0]) // WEEK, round((end - start) / WEEK)) * WEEK
            if step < usual:
                hours = after
                continue
            shifts = np.arange(step, end - start + step, step)[:, None, None] * [1, 1, 0]
            copies = (before[before[:, 0] > start - step] + shifts).reshape(-1, 3)
            hours = np.vstack([before, copies[copies[:, 1] < end - usual / 48], after])
        return (
            History(hours[:, 0], hours[:, 1], hours[:, 2]) if len(hours) >= MIN_ARRIVALS else self
        )

    def kind(self, now: float) -> Literal["feed", "young", "static"]:
        """Whether rows have kept coming, whether or not they still do."""
        if not len(self):
            return "static"
        silence = now - self.last[-1]
        if len(self) < MIN_ARRIVALS:
            # Loads at even steps are a feed's first; one stamp, or a few at odd times, are edits.
            steps = self.gaps[self.gaps > HOUR / 2]
            even = len(steps) > 1 and steps.max() < min(3.5 * steps.min(), 35 * DAY)
            return "young" if even or silence < 3 * DAY else "static"
        if self.span < 12 * HOUR and silence > WEEK:
            return "static"
        # A calendar has one row for each day, up to the end of some year to come.
        daily = (self.gaps == DAY).all() and (self.rows == 1).all()
        runs_on = self.future_end == self.last[-1] + self.future_rows * DAY
        if daily and runs_on and f"{EPOCH + timedelta(seconds=self.future_end):%m-%d}" == "12-31":
            return "static"
        # Dates of birth and the like cover many years, and ended years ago.
        if self.span > 5 * YEAR and silence > (15 if self._is_even() else 2) * YEAR:
            return "static"
        if self.span > 100 * DAY * (len(self) - 1):
            return "static"
        # People edit a reference table a few rows at a time, now and then, or all in a few days.
        # A bulk load counts as only a few edits.
        pace = self.span / self.rows.clip(0, 5).sum()
        by_hand = pace > WEEK or ((pace > DAY or self.span < WEEK) and silence > YEAR)
        return "static" if by_hand and not self._is_even() else "feed"

    def _is_even(self) -> bool:
        """Whether it ticks at one interval, or on the same days of each week."""
        usual, days = np.median(self.gaps), self.first // DAY
        ticks = np.mean(abs(self.gaps - usual) <= 0.15 * usual)
        return bool(ticks > 0.7 or np.isin(days + 7, days).mean() > 0.85)


def read_history(table: Table, encoding: Encoding, clock: Clock) -> History:
    """One aggregate. Rows after `now` form a group of their own, to be counted and left out."""
    dialect = table.database.dialect
    oldest, now = (encoding.literal(dialect, moment, clock) for moment in (_OLDEST, clock.now))
    values = f"SELECT {encoding.ordered(dialect)} AS t FROM {table.relation} WHERE {table.where}"
    if table.database.engine == "postgresql":
        # Its planner expects as many hours as there are times, and so will not share the work
        # between processes. An empty second branch hides those statistics from it.
        values = f"{values} UNION ALL {values} AND false"
    hour = f"CASE WHEN t <= {now} THEN {encoding.hour(dialect, 't')} END"
    fetched = table.fetch(
        f"SELECT {dialect.text.format('min(t)')}, {dialect.text.format('max(t)')}, count(*), "
        f"CASE WHEN max(t) > {now} THEN 1 ELSE 0 END FROM ({values}) AS times WHERE t >= {oldest} "
        f"GROUP BY {hour} ORDER BY max(t) DESC LIMIT {MAX_HOURS}"
    )
    columns = {"first": pl.String, "last": pl.String, "rows": pl.Int64, "future": pl.Int64}
    hours = pl.DataFrame(fetched, columns, orient="row")
    future_rows = int(hours.filter(future=1)["rows"].sum())
    # The database has already turned any text into timestamps.
    decode = replace(encoding, layouts=()).decode
    hours = hours.with_columns(first=decode(hours["first"]), last=decode(hours["last"]))
    starts, ends = (seconds(encoding.on_wall(hours[end], clock)) for end in ("first", "last"))
    hours = hours.with_columns(start=starts, end=ends).filter(future=0).drop_nulls().reverse()
    if hours.is_empty():
        if future_rows and not np.isnan(starts[0]):
            raise ToolkitError(
                f"{table.name.label} {ALL_LATER}{clock.now:%Y-%m-%d %H:%M} UTC: its first "
                f"{encoding.column} is {clock.moment(starts[0]):%Y-%m-%d %H:%M} UTC. "
                "Pass a later now=, or none for the present, and check timezone=."
            )
        return History(np.empty(0), np.empty(0), np.empty(0), None, future_rows)
    newest = hours["last"][-1].replace(tzinfo=UTC if encoding.in_utc else clock.zone)
    # The hour that autumn repeats would otherwise step backwards.
    first, last = np.sort(hours["start"].to_numpy()), np.sort(hours["end"].to_numpy())
    rows = hours["rows"].cast(pl.Float64).to_numpy()
    future_end = ends[0] if future_rows else np.nan
    history = History(first, last, rows, newest.astimezone(UTC), future_rows, future_end)
    return history.without_strays()
