"""How a column holds its times, and so how to read them in polars and in SQL."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

import polars as pl

from toolkit.errors import ToolkitError, suggest
from toolkit.warehouse.clock import EPOCH, HOUR, Clock
from toolkit.warehouse.dialects import Dialect, Storage
from toolkit.warehouse.layouts import ISO, Layout

# Epochs, by their ticks in a second.
TICKS = {1: "seconds", 10**3: "milliseconds", 10**6: "microseconds", 10**9: "nanoseconds"}
# Numbers that spell a time, such as 20260310. Each is the one before with two more digits.
KEYS = ("yyyymm", "yyyymmdd", "yyyymmddhh", "yyyymmddhhmm", "yyyymmddhhmmss")
_KEY_LAYOUT = "%Y%m%d%H%M%S"
# What a shorter key lacks: it stands for the start of its month, day, hour or minute.
_KEY_PADDING = "00000101000000"
# Python has no year 0 or 10000, which a change of zone could otherwise reach.
_EARLIEST, _LATEST = datetime(1, 1, 3), datetime(9999, 12, 31, 9)
# Beyond both of those, and still within a 64-bit integer.
_MAX_MICROSECONDS = 3e17


@dataclass(frozen=True)
class Encoding:
    """Text has `layouts`, an epoch has `ticks` in a second, and 20260310 has the `key` yyyymmdd.

    `str()` describes it for people and for saved files, and `parse` reads that back.
    """

    column: str
    storage: Storage
    layouts: tuple[Layout, ...] = ()
    ticks: int = 0
    key: str = ""

    def __str__(self) -> str:
        if self.layouts:
            return f"text ({' or '.join(layout.text for layout in self.layouts)})"
        if self.is_number:
            number = self.key or f"epoch {TICKS[self.ticks]}"
            return f"{number} as text" if self.storage == Storage.TEXT else number
        return "zoned timestamp" if self.storage == Storage.ZONED else str(self.storage)

    @classmethod
    def parse(cls, column: str, text: str) -> "Encoding":
        if text.startswith("text (") and text.endswith(")"):
            written = text.removeprefix("text (").removesuffix(")").split(" or ")
            layouts = tuple(filter(None, map(Layout.parse, written)))
            if len(layouts) == len(written):
                return cls(column, Storage.TEXT, layouts)
        known = [cls(column, kind) for kind in (Storage.TIMESTAMP, Storage.ZONED, Storage.DATE)]
        for storage in (Storage.NUMBER, Storage.TEXT):
            known += [cls(column, storage, ticks=ticks) for ticks in TICKS]
            known += [cls(column, storage, key=key) for key in KEYS]
        by_text = {str(encoding): encoding for encoding in known}
        if text not in by_text:
            hint = suggest(text, [*by_text, f"text ({ISO})"])
            raise ToolkitError(f"{text!r} is not an encoding that {column} can have. {hint}")
        return by_text[text]

    @property
    def is_number(self) -> bool:
        return bool(self.ticks or self.key)

    @property
    def in_utc(self) -> bool:
        """Whether the column's own clock is UTC. If not, it is that of the user's zone."""
        is_zoned = self.storage == Storage.ZONED or any(each.has_zone for each in self.layouts)
        return is_zoned or bool(self.ticks)

    @property
    def period(self) -> str | None:
        """The "hour", "day", "week" or "month" whose start each value stands for, if it says."""
        if self.key:
            return {"yyyymm": "month", "yyyymmdd": "day", "yyyymmddhh": "hour"}.get(self.key)
        if self.layouts:
            periods = {layout.period for layout in self.layouts}
            return periods.pop() if len(periods) == 1 else None
        return "day" if self.storage == Storage.DATE else None

    def decode(self, text: pl.Series) -> pl.Series:
        """The column's values, given as text, as naive times on its own clock."""
        decoded = text.to_frame("text").select(_decoder(self.layouts, self.ticks, self.key))
        return decoded.to_series().alias(self.column)

    def on_wall(self, times: pl.Series, clock: Clock) -> pl.Series:
        """Decoded times on the wall clock of the user's zone."""
        if self.in_utc:
            return times.dt.convert_time_zone(clock.zone.key).dt.replace_time_zone(None)
        return times

    def ordered(self, dialect: Dialect) -> str:
        """The cheapest SQL that sorts as the times do. Numbers stay numbers."""
        name = dialect.name(self.column)
        if self.layouts:
            text = f"trim({dialect.text.format(name)})"
            readings = [layout.sql(dialect, text) for layout in self.layouts]
            return readings[0] if len(readings) == 1 else f"coalesce({', '.join(readings)})"
        conversion = {
            Storage.TEXT: dialect.number,
            Storage.ZONED: dialect.zoned,
            Storage.DATE: dialect.timestamp,
        }
        return conversion.get(self.storage, "{0}").format(name)

    def ordered_as_text(self, dialect: Dialect, value: str) -> str:
        """SQL for an `ordered` value as the text that `decode_ordered` reads."""
        return dialect.text.format(value) if self.is_number else dialect.time_as_text(value)

    def decode_ordered(self, texts: Sequence[str]) -> pl.Series:
        """Like `decode`, for what `ordered_as_text` gives: a number, or the database's ISO text."""
        if self.is_number:
            return self.decode(pl.Series(texts, dtype=pl.String))
        # For the few values of a scheduled check, Python is many times quicker than polars.
        return pl.Series([_from_iso(text) for text in texts], dtype=pl.Datetime("us"))

    def hour(self, dialect: Dialect, value: str) -> str:
        """SQL that is equal for the `ordered` values of one hour."""
        if self.period:
            return value
        if self.is_number:
            digits_below_the_hour = len(self.key) - len("yyyymmddhh")
            in_an_hour = HOUR * self.ticks if self.ticks else 10**digits_below_the_hour
            return dialect.floor.format(f"{value} / {in_an_hour}")
        return dialect.hour.format(value)

    def literal(self, dialect: Dialect, moment: datetime, clock: Clock) -> str:
        """A moment as SQL to compare with `ordered`."""
        own = self._on_own_clock(moment, clock)
        if self.ticks:
            return str((own - EPOCH) // timedelta(microseconds=1) * self.ticks // 10**6)
        if self.key:
            return own.strftime(_KEY_LAYOUT)[: len(self.key)]
        return dialect.literal.format(own)

    def lower_bound(self, dialect: Dialect, moment: datetime, clock: Clock) -> str | None:
        """A condition that keeps every row from `moment` on, or None if the text does not sort.

        It compares the bare column with a constant, since only that prunes partitions.
        """
        moment = moment.replace(microsecond=0)
        own = self._on_own_clock(moment, clock)
        if self.layouts:
            starts = {layout.sortable_start for layout in self.layouts}
            if len(starts) > 1 or not (start := starts.pop()):
                return None
            # Text with a zone can show the day before.
            constant = f"'{own - timedelta(days=1) if self.in_utc else own:{start}}'"
        elif self.storage == Storage.TEXT:
            constant = dialect.digits_literal.format(self.literal(dialect, moment, clock))
        elif self.storage == Storage.DATE:
            constant = f"DATE '{own.date()}'"
        elif self.storage == Storage.ZONED:
            constant = dialect.zoned_literal.format(own)
        else:
            constant = self.literal(dialect, moment, clock)
        return f"{dialect.name(self.column)} >= {constant}"

    def timestamp(self, dialect: Dialect) -> str:
        """SQL for the column as a naive timestamp on its own clock."""
        value = self.ordered(dialect)
        if self.ticks:
            return dialect.epoch.format(value if self.ticks == 1 else f"{value} / {self.ticks}")
        if self.key:
            digits = f"substr({dialect.text.format(dialect.name(self.column))}, 1, {len(self.key)})"
            # Each directive has two characters, and all but the year stand for two digits.
            return Layout(_KEY_LAYOUT[: len(self.key) - 2]).sql(dialect, digits)
        return value

    def _on_own_clock(self, moment: datetime, clock: Clock) -> datetime:
        return moment.astimezone(UTC if self.in_utc else clock.zone).replace(tzinfo=None)


@cache
def _decoder(layouts: tuple[Layout, ...], ticks: int, key: str) -> pl.Expr:
    """The times in a column called `text`. Building this costs as much as running it."""
    text = pl.col("text")
    number = text.cast(pl.Float64, strict=False)
    if ticks:
        micros = (number * (1e6 / ticks)).clip(-_MAX_MICROSECONDS, _MAX_MICROSECONDS).round()
        times = micros.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    elif key:
        digits = number.cast(pl.Int64, strict=False).cast(pl.String)
        padded = pl.when(digits.str.len_bytes() == len(key)).then(digits + _KEY_PADDING[len(key) :])
        times = padded.str.to_datetime(_KEY_LAYOUT, time_unit="us", strict=False)
    else:
        times = pl.coalesce(layout.read(text) for layout in layouts or [Layout(ISO)])
    return times.clip(_EARLIEST, _LATEST)


def _from_iso(text: str) -> datetime | None:
    try:
        return min(max(datetime.fromisoformat(text).replace(tzinfo=None), _EARLIEST), _LATEST)
    except (TypeError, ValueError):
        # Such as PostgreSQL's `infinity`.
        return None


def utc_sql(dialect: Dialect, encoding: Encoding, clock: Clock) -> tuple[str, str]:
    """SQL that other tools can run: the column as a time in UTC, and the present to match."""
    if encoding.storage == Storage.ZONED and dialect.zoned_now:
        return dialect.name(encoding.column), dialect.zoned_now
    value = encoding.timestamp(dialect)
    if not encoding.in_utc and clock.zone.key != "UTC":
        value = dialect.to_utc(value, clock.zone.key)
    dialect.check_portable(value, encoding.column)
    return value, dialect.now
