"""The layouts in which text can hold a time. One table serves polars and every engine.

A layout is written as for strptime. Text in an unusual one is first rewritten, by a regular
expression, into a form that every engine's own parser reads.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from zoneinfo import available_timezones

import polars as pl

from toolkit.warehouse.dialects import Dialect

ISO, ISO_ZONED = "ISO 8601", "ISO 8601 with offset"
ISO_PATTERN = (
    r"^(?<day>[0-9]{4}-[0-9]{2}-[0-9]{2})"
    r"(?:[T ](?<minute>[0-9]{1,2}:[0-9]{2})(?<second>:[0-9]{2}(?:\.[0-9]{1,9})?)?"
    r" ?(?<zone>Z|UTC|(?<sign>[+-])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)?)?$"
)

# A layout is a weekday, a date, a time and a zone, of which only the date is required; or it is
# a period. To read another, add it here.
_WEEKDAYS = ("", "%a, ", "%a ")
DAY_FIRST = tuple(f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y"))
MONTH_FIRST = tuple(f"%m{mark}%d{mark}{year}" for mark in "/.-" for year in ("%Y", "%y"))
_DATES = (
    *DAY_FIRST,
    *MONTH_FIRST,
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y_%m_%d", "%Y%m%d"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d/%b/%Y", "%d%b%Y", "%b %d, %Y", "%b %d %Y"),
)
_BEFORE_TIME = (" ", "T", ", ", ":", "-", "_", "/")
_TIMES_OF_DAY = (
    *("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f"),
    *("%I:%M %p", "%I:%M%p", "%I:%M:%S %p", "%I:%M:%S%p", "%I:%M:%S.%f %p"),
    *("%H.%M.%S", "%H.%M.%S.%f", "%I.%M.%S %p", "%I.%M.%S.%f %p"),  # Oracle and Db2
    *("%H", "%H%M", "%H%M%S", "%H%M%S.%f", "%H-%M-%S"),  # partition keys and file names
)
_TIMES = ("", *(mark + time for mark in _BEFORE_TIME for time in _TIMES_OF_DAY))
_WHOLE_LAYOUTS = (
    *("%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%b-%Y"),  # months
    *("%G-W%V", "%GW%V"),  # ISO weeks
    "%a %b %d %H:%M:%S %Y",  # C's ctime
)
# Minutes ahead of UTC. CST and IST each name several zones, and so are not read.
_ABBREVIATIONS = {
    **{"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "BST": 60, "CET": 60, "CEST": 120},
    **{"EET": 120, "EEST": 180, "JST": 540, "AEST": 600, "AEDT": 660},
    **{"EST": -300, "EDT": -240, "MST": -420, "MDT": -360, "PST": -480, "PDT": -420},
}

# Each has one group, or none if it is not needed, and only what every engine's patterns have.
_PATTERNS = {
    "%Y": "([1-9][0-9]{3})",
    "%G": "([1-9][0-9]{3})",
    "%y": "([0-9]{2})",
    "%m": "(0?[1-9]|1[0-2])",
    "%b": "([A-Za-z]{3})[A-Za-z]{0,6}",
    "%V": "(0[1-9]|[1-4][0-9]|5[0-3])",
    "%d": "(0?[1-9]|[12][0-9]|3[01])",
    "%a": "[A-Za-z]{3,9}",
    "%H": "([01]?[0-9]|2[0-3])",
    "%I": "(0?[1-9]|1[0-2])",
    "%M": "([0-5][0-9])",
    "%S": "([0-5][0-9])",
    "%f": "[0-9]+",
    "%p": "([AaPp][Mm])",
    "%z": "[+-][01][0-9]:?[0-5][0-9]",
}
_OFFSET = "^.*([+-])([0-9]{2}):?([0-9]{2})$"
# Layouts of this shape need no rewriting.
_USUAL = r"%[Yydm]([-/.]%[Yydm]){2}( %H:%M(:%S)?| %I:%M(:%S)? %p)?"
_MINUTES_IN_A_WEEK = 7 * 24 * 60


@dataclass(frozen=True)
class Layout:
    """One way to spell a time. If the times end with a zone's name, `text` does too."""

    text: str
    zone: str = ""

    @staticmethod
    @cache
    def parse(text: str) -> "Layout | None":
        """The layout written as `text`, if it is in the table."""
        if text in (ISO, ISO_ZONED):
            return Layout(text)
        rest, zone = _split_zone(text)
        is_known = rest in _WHOLE_LAYOUTS or any(
            re.sub(" ?%z$", "", rest.removeprefix(start)) in _TIMES
            for start in _starts()
            if rest.startswith(start)
        )
        return Layout(text, zone) if is_known else None

    @property
    def is_iso(self) -> bool:
        return self.text in (ISO, ISO_ZONED)

    @property
    def has_zone(self) -> bool:
        return bool(self.zone) or self.text == ISO_ZONED or "%z" in self.text

    @property
    def period(self) -> str | None:
        """The period whose start it stands for, if it has no minutes."""
        if self.is_iso or "%M" in self.text:
            return None
        finest = {"%H": "hour", "%d": "day", "%V": "week"}
        return next((name for part, name in finest.items() if part in self.text), "month")

    @property
    def sortable_start(self) -> str | None:
        """The layout of the text's start, if that sorts as the dates do."""
        if self.is_iso:
            return "%Y-%m-%d"
        start = re.match(r"%Y.?%m(.?%d)?|%G-?W%V", self.text)
        return start[0] if start else None

    @cached_property
    def pattern(self) -> str:
        """A regular expression for the text that it reads."""
        return ISO_PATTERN if self.is_iso else f"^{_pattern(self.text)}$"

    def read(self, text: pl.Expr) -> pl.Expr:
        """The times, in polars: naive, and in UTC if it `has_zone`."""
        if self.is_iso:
            return _read_iso(text)
        text = pl.when(text.str.contains(self.pattern)).then(text)
        replacement, usual = self._rewriting("${{{0}}}")
        rewritten = text.str.replace(self.pattern, replacement)
        times = rewritten.str.to_datetime(usual, time_unit="us", strict=False)
        if "%V" in self.text:
            week = text.str.tail(2).cast(pl.Int64)
            return times.dt.truncate("1w") + pl.duration(weeks=week - 1)
        if "%z" in self.text:
            hours, minutes = (text.str.replace(_OFFSET, f"${{1}}${{{n}}}") for n in (2, 3))
            return times - pl.duration(hours=hours.cast(pl.Int64), minutes=minutes.cast(pl.Int64))
        if self.zone in _ABBREVIATIONS:
            return times - pl.duration(minutes=_ABBREVIATIONS[self.zone])
        if self.zone:
            local = times.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
            return local.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return times

    def sql(self, dialect: Dialect, text: str) -> str:
        """The same as `read`, in SQL."""
        if self.is_iso:
            return (dialect.iso_zoned if self.has_zone else dialect.iso).format(text)
        value, usual = text, self.text
        if not re.fullmatch(_USUAL, self.text):
            replacement, usual = self._rewriting(dialect.group)
            value = dialect.rewrite.format(text, pattern=self.pattern, replacement=replacement)
        spelled = re.sub("%.", lambda directive: dialect.directives[directive[0]], usual)
        times = self._shifted(dialect, dialect.parse.format(value, layout=spelled), text)
        return f"CASE WHEN {dialect.matches.format(text, pattern=self.pattern)} THEN {times} END"

    def _shifted(self, dialect: Dialect, times: str, text: str) -> str:
        """Move parsed times to their week, or from their zone to UTC."""

        def number(pattern: str, *groups: int) -> str:
            digits = "".join(dialect.group.format(group) for group in groups)
            return dialect.number.format(
                dialect.rewrite.format(text, pattern=pattern, replacement=digits)
            )

        if "%V" in self.text:
            minutes = f"({number(self.pattern, 2)} - 1) * {_MINUTES_IN_A_WEEK}"
            return dialect.add_minutes.format(dialect.monday.format(times), minutes=minutes)
        if "%z" in self.text:
            minutes = f"-({number(_OFFSET, 1, 2)} * 60 + {number(_OFFSET, 1, 3)})"
            return dialect.add_minutes.format(times, minutes=minutes)
        if self.zone in _ABBREVIATIONS:
            offset = _ABBREVIATIONS[self.zone]
            return dialect.add_minutes.format(times, minutes=-offset) if offset else times
        return dialect.to_utc(times, self.zone) if self.zone else times

    def _rewriting(self, group: str) -> tuple[str, str]:
        """A replacement for `pattern` that puts the parts in the usual order, and its layout."""
        captured = [each for each in re.findall("%.", self.text) if _PATTERNS[each][0] == "("]
        groups = {each: group.format(number) for number, each in enumerate(captured, 1)}
        if "%V" in groups:
            # The first ISO week of a year is the one with 4 January in it.
            groups = {"%Y": groups["%G"], "%d": "04"}
        year = "%y" if "%y" in groups else "%Y"
        month = "%b" if "%b" in groups else "%m"
        time = "%I:%M:%S %p" if "%p" in groups else "%H:%M:%S"
        usual = f"%d-{month}-{year} {time}"
        parts = {"%m": "01", "%d": "01", "%H": "00", "%M": "00", "%S": "00"} | groups
        return re.sub("%.", lambda directive: parts[directive[0]], usual), usual


def layouts_like(value: str) -> Iterator[Layout]:
    """The layouts in the table that have the shape of `value`, whatever its numbers."""
    rest, zone = _split_zone(value)
    ending = value.removeprefix(rest)
    offsets = [""] if zone else ["", "%z", " %z"]
    candidates = [
        start + time + offset
        for start in _starts()
        if (date := _shape(start).match(rest))
        for time in _TIMES
        if _shape(time).match(rest, date.end())
        for offset in (offsets if "%M" in time else [""])
    ]
    for text in (*candidates, *_WHOLE_LAYOUTS):
        if _shape(text).fullmatch(rest) and (not zone or "%M" in text):
            yield Layout(text + ending, zone)


@cache
def _starts() -> list[str]:
    return [weekday + date for weekday in _WEEKDAYS for date in _DATES]


@cache
def _zones() -> dict[str, str]:
    """Zones such as Europe/London, by their name in lower case. Oracle writes them in capitals."""
    zones = available_timezones()
    return {zone.lower(): zone for zone in zones if re.fullmatch(r"\w+/[A-Za-z_/-]+", zone)}


def _split_zone(text: str) -> tuple[str, str]:
    """The text before a zone's name at its end, and that name."""
    rest, _, last = text.rpartition(" ")
    if last in _ABBREVIATIONS:
        return rest, last
    if re.match("[A-Za-z]+/", last) and last.lower() in _zones():
        return rest, _zones()[last.lower()]
    return (text[:-1], "Z") if re.search("([0-9]|%[MSf])Z$", text) else (text, "")


def _pattern(layout: str) -> str:
    """Numbers with nothing between them must have their leading zeros."""

    def part(directive: re.Match[str]) -> str:
        pattern = _PATTERNS[directive[0]]
        around = layout[max(directive.start() - 2, 0) : directive.end() + 2]
        is_packed = re.search("%[YmdHM]%[mdHMS]", around)
        return pattern.replace("0?", "0").replace("]?", "]") if is_packed else pattern

    # After a month's name, a day of one digit may be padded with a space.
    return re.sub("%.", part, layout).replace(".", "[.]").replace("{0,6} ", "{0,6} +")


@cache
def _shape(layout: str) -> re.Pattern[str]:
    any_number = {"%m", "%d", "%H", "%I", "%M", "%S"}
    pattern = re.sub(
        "%.",
        lambda part: "[0-9]{1,2}" if part[0] in any_number else _PATTERNS[part[0]],
        layout.replace(".", "[.]").replace(" ", " +"),
    )
    return re.compile(pattern)


def _read_iso(text: pl.Expr) -> pl.Expr:
    part = pl.field
    local = pl.concat_str(
        part("day"), pl.lit(" "), part("minute").fill_null("00:00"), part("second").fill_null(":00")
    )
    minutes = part("hours").cast(pl.Int64) * 60 + part("minutes").cast(pl.Int64).fill_null(0)
    offset = pl.when(part("sign") == "-").then(-minutes).otherwise(minutes).fill_null(0)
    times = local.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    utc = (times - pl.duration(minutes=offset)).alias("utc")
    return text.str.extract_groups(ISO_PATTERN).struct.with_fields(utc).struct.field("utc")
