"""How a column holds its times: recognised from a sample, then read in polars and in SQL."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import polars as pl

from toolkit.errors import check_known
from toolkit.warehouse.clock import DAY, EPOCH, HOUR, YEAR, Clock
from toolkit.warehouse.column_names import is_identifier, is_temporal
from toolkit.warehouse.databases import Storage
from toolkit.warehouse.dialects import Dialect, layout_pattern

ISO = "ISO 8601"
_ISO = (
    r"^(?<day>\d{4}-\d\d-\d\d)(?:[T ](?<minute>\d\d?:\d\d)(?<second>:\d\d(?:\.\d{1,9})?)?"
    r" ?(?<zone>Z|UTC|(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
_YEARS = ("%Y", "%y")
_DAY_FIRST = [f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in _YEARS]
_MONTH_FIRST = [f"%m{mark}%d{mark}{year}" for mark in "/.-" for year in _YEARS]
_UNAMBIGUOUS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
]
_TIMES = (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_TICKS = {1: "seconds", 10**3: "milliseconds", 10**6: "microseconds", 10**9: "nanoseconds"}
_SERIAL_1970 = 25_569
_TO_THE_SECOND = len("17/06/2026 02:00:00")
_LIKE_A_TIME = (
    r"^[\w ,./-]{0,12}(\d{4}[\w ,./-]{1,8}\d:\d\d|\d:\d\d[\w :]*\d{4})[\w ,.:+-]{0,16}$"
    r"|^20\d\d[01]\d[0-3]\dT?[0-2]\d[0-5]\d[0-5]\d(Z|\.0+)?$"
)


class Unreadable(Exception):
    """A column holds times that we will not guess at. The text says why, and what to do."""


@dataclass(frozen=True)
class Encoding:
    """Text has `layouts`, an epoch has `ticks` per second, and a yyyymmdd key `is_key`."""

    column: str
    storage: Storage
    layouts: tuple[str, ...] = ()
    ticks: int = 0
    is_key: bool = False
    in_utc: bool = False
    has_fraction: bool = False  # of a second, in text that is read without it

    def __str__(self) -> str:
        as_text = " as text" if self.storage == "text" else ""
        if self.ticks:
            return f"epoch {_TICKS[self.ticks]}{as_text}"
        if self.layouts:
            ending = " with zone" * self.in_utc + " with fraction" * self.has_fraction
            return f"text ({' or '.join(self.layouts)}){ending}"
        if self.is_key:
            return f"yyyymmdd{as_text}"
        return self.storage.replace("zoned", "zoned timestamp")

    @classmethod
    def parse(cls, column: str, text: str) -> "Encoding":
        if text.startswith("text ("):
            layouts = tuple(text[6 : text.rindex(")")].split(" or "))
            return cls(column, "text", layouts, 0, False, "with zone" in text, "fraction" in text)
        known = [cls(column, "timestamp"), cls(column, "date"), cls(column, "zoned", in_utc=True)]
        for storage in ("text", "number"):
            known += [cls(column, storage, ticks=ticks, in_utc=True) for ticks in _TICKS]
            known += [cls(column, storage, is_key=True)]
        by_text = {str(each): each for each in known}
        check_known([text], by_text, "There is no encoding")
        return by_text[text]

    @property
    def period(self) -> str | None:
        return "day" if self.is_key or self.storage == "date" else None

    def decode(self, text: pl.Series) -> pl.Series:
        """Naive times on the column's own clock: UTC if `in_utc`."""
        number = text.cast(pl.Float64, strict=False)
        if self.ticks:
            micros = (number * (1e6 / self.ticks)).clip(-1e17, 3e17).round()
            times = micros.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
        elif self.is_key:
            times = _read(number.cast(pl.Int64, strict=False).cast(pl.String), "%Y%m%d")
        else:
            text = text.str.head(_TO_THE_SECOND) if self.has_fraction else text
            times = pl.select(
                pl.coalesce(_read(text, each) for each in self.layouts or [ISO])
            ).to_series()
        # Python has no year 0 or 10000, which a change of zone could otherwise reach.
        return times.clip(datetime(1, 1, 3), datetime(9999, 12, 31, 9)).alias(self.column)

    def on_wall(self, times: pl.Series, clock: Clock) -> pl.Series:
        """Decoded times on the wall clock of the user's zone."""
        if self.in_utc:
            return times.dt.convert_time_zone(clock.zone.key).dt.replace_time_zone(None)
        return times

    def ordered(self, dialect: Dialect) -> str:
        """The cheapest SQL that sorts as the times do. Numbers stay numbers."""
        name = dialect.name(self.column)
        if self.layouts:
            iso = dialect.iso_zoned if self.in_utc else dialect.iso
            text = f"trim({name})"
            text = f"substr({text}, 1, {_TO_THE_SECOND})" if self.has_fraction else text
            readings = [
                iso.format(text) if each == ISO else dialect.parsed(text, each)
                for each in self.layouts
            ]
            return readings[0] if len(readings) == 1 else f"coalesce({', '.join(readings)})"
        conversion = {"text": dialect.number, "zoned": dialect.zoned, "date": dialect.timestamp}
        return conversion.get(self.storage, "{0}").format(name)

    def hour(self, dialect: Dialect, value: str) -> str:
        """SQL that is equal for the `ordered` values of one hour."""
        if self.ticks:
            return dialect.floor.format(f"{value} / {HOUR * self.ticks}")
        return value if self.is_key or self.storage == "date" else dialect.hour.format(value)

    def literal(self, dialect: Dialect, moment: datetime, clock: Clock) -> str:
        """A moment as SQL to compare with `ordered`."""
        own = moment.astimezone(UTC if self.in_utc else clock.zone).replace(tzinfo=None)
        if self.ticks:
            return str((own - EPOCH) // timedelta(microseconds=1) * self.ticks // 10**6)
        return f"{own:%Y%m%d}" if self.is_key else dialect.literal.format(own)

    def timestamp(self, dialect: Dialect) -> str:
        """SQL for the column as a naive timestamp on its own clock."""
        value = self.ordered(dialect)
        if self.ticks:
            return dialect.epoch.format(value if self.ticks == 1 else f"{value} / {self.ticks}")
        if self.is_key:
            return dialect.parsed(f"substr({dialect.text.format(value)}, 1, 8)", "%Y%m%d")
        return value


def recognise(
    text: pl.Series, storage: Storage, rows: int, clock: Clock, dayfirst: bool | None, asked: bool
) -> Encoding | None:
    """The encoding of a sampled column that holds times. `asked`: the user says that it does."""
    plain = Encoding(text.name, storage, in_utc=storage == "zoned")
    if storage not in ("text", "number"):
        return plain
    text = text.drop_nulls()
    found = None
    if (numbers := text.cast(pl.Float64, strict=False).drop_nulls()).len() > text.len() / 2:
        found = _recognise_number(plain, numbers, rows, clock, asked)
    elif text.str.contains(r"^\w+[-/. ]\w+[-/., ]+\d\d").sum() > text.len() / 2:
        cut = (
            text.str.contains(r"^.{13}:\d\d:\d\d[.,]\d+$").all()
            and not text.str.contains(_ISO).all()
        )
        layouts = _layouts(text.str.head(_TO_THE_SECOND) if cut else text, dayfirst)
        zoned = text.str.extract(_ISO, 4).count() > 0
        encoding = replace(plain, layouts=layouts, in_utc=zoned, has_fraction=cut)
        found = encoding if encoding.decode(text).count() > text.len() / 2 else None
    if found:
        return found
    unread = text.filter(text.str.contains(_LIKE_A_TIME))
    if len(unread) > len(text) / 2 and (asked or not is_identifier(text.name)):
        raise Unreadable(
            f"seems to hold times in a spelling that cannot be read, such as {unread.max()!r}. "
            "Convert it to a timestamp, in a view or in the frame."
        )
    return None


def _recognise_number(
    plain: Encoding, numbers: pl.Series, rows: int, clock: Clock, asked: bool
) -> Encoding | None:
    named = asked or is_temporal(plain.column)
    # Zero, negative numbers and the last day of 9999 stand for "no date".
    numbers = numbers.filter((numbers > 0) & ~numbers.cast(pl.String).str.contains("^(9999|25340)"))
    is_id = is_identifier(plain.column) and not asked
    if numbers.is_empty() or (is_id and not named):
        return None
    low, middle, high = map(
        float, numbers.sort()[[int(q * len(numbers)) for q in (0.02, 0.5, 0.98)]]
    )
    now = clock.now.timestamp()
    if named and not is_id and low > 30_000 and abs((high - _SERIAL_1970) * DAY - now) < YEAR / 2:
        raise Unreadable("seems to hold a spreadsheet's day numbers. Save it formatted as dates.")
    if 19_000_101 <= middle <= 21_001_231:
        key = replace(plain, is_key=True)
        valid = key.decode(numbers.filter(numbers == numbers.floor()).cast(pl.String)).count()
        return key if valid >= 0.95 * len(numbers) else None
    for ticks in _TICKS:
        if 20 * YEAR < middle / ticks < now + 10 * YEAR:
            # With no name to go by, times crowd near the present, and ids count up one by one.
            near = now - 15 * YEAR < low / ticks and abs(high / ticks - now) < 2 * YEAR
            counter = high - low < 2 * rows and abs(high / ticks - now) > DAY + (high - low) / 25
            if not is_id and (named or (near and not counter)):
                return replace(plain, ticks=ticks, in_utc=True)
    return None


def _layouts(text: pl.Series, dayfirst: bool | None) -> tuple[str, ...]:
    other = text.filter(~text.str.contains(_ISO))

    def fitting(dates: list[str]) -> dict[str, int]:
        found = [date for date in dates if other.str.contains(layout_pattern(date)[:-1]).any()]
        layouts = [date + time for date in found for time in _TIMES]
        counts = {
            layout: int(other.str.contains(layout_pattern(layout)).sum()) for layout in layouts
        }
        return {layout: count for layout, count in counts.items() if count}

    by_day, by_month = fitting(_DAY_FIRST), fitting(_MONTH_FIRST)
    if dayfirst is None and (by_day or by_month):
        # The order is known when one reading fails on values that the other takes, and not back.
        day, month = (
            other.str.contains("|".join(map(layout_pattern, layouts)) or "^$")
            for layouts in (by_day, by_month)
        )
        dayfirst = bool((day & ~month).any())
        if dayfirst == (month & ~day).any():
            raise Unreadable(
                f"is ambiguous: {other.filter(day | month).sort()[0]!r} could have its day or its "
                "month first. Pass dayfirst=True or dayfirst=False."
            )
    iso = [ISO] if other.len() < text.len() else []
    return (*iso, *(by_day if dayfirst else by_month), *fitting(_UNAMBIGUOUS))


def _read(text: pl.Series, layout: str) -> pl.Series:
    if layout != ISO:
        fitting = text.set(~text.str.contains(layout_pattern(layout)).fill_null(False), None)
        return fitting.str.to_datetime(layout, time_unit="us", strict=False)
    part = pl.col
    local = pl.format(
        "{} {}{}", "day", part("minute").fill_null("00:00"), part("second").fill_null(":00")
    )
    minutes = part("hours").cast(pl.Int64) * 60 + part("minutes").cast(pl.Int64).fill_null(0)
    offset = pl.when(part("sign") == "-").then(-minutes).otherwise(minutes).fill_null(0)
    times = local.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    parts = text.str.extract_groups(_ISO).struct.unnest()
    return parts.select(times - pl.duration(minutes=offset)).to_series()
