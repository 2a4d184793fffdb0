"""Recognises a column's encoding from a sample of its values."""

from dataclasses import replace

import polars as pl

from toolkit.warehouse.clock import DAY, YEAR, Clock
from toolkit.warehouse.column_names import is_identifier, is_named_as_time, is_temporal
from toolkit.warehouse.dialects import Storage
from toolkit.warehouse.encodings import KEYS, TICKS, Encoding
from toolkit.warehouse.layouts import (
    DAY_FIRST,
    ISO,
    ISO_PATTERN,
    ISO_ZONED,
    MONTH_FIRST,
    Layout,
    layouts_like,
)

# A column is of a kind when more than this share of its values are.
MOST = 0.5
# Ids and codes often pass for 20260310 or 2026-03 by chance, so nearly all must be real dates.
NEARLY_ALL = 0.95
# More times than this in an unknown layout, beside those that we read, could be the newest ones.
MAX_UNREAD_SHARE = 0.05
# Layouts are sought for this many of the commonest shapes of text.
MAX_SHAPES = 30
# This share of the numbers at either end may be strays.
STRAY_SHARE = 0.02
KEY_YEARS = range(1900, 2101)
# A typical epoch lies between 1991 and ten years from now. .NET's ticks would pass for 1990.
EARLIEST_EPOCH, EPOCH_AHEAD = 21 * YEAR, 10 * YEAR
# With no name to go by, an epoch must start and end within these spans of the present.
UNNAMED_START, UNNAMED_END = 15 * YEAR, 2 * YEAR
# A spreadsheet counts days from 1900. Its 25,569 is 1970, and 30,000 is in 1982.
SPREADSHEET_1970, EARLIEST_SPREADSHEET_DAY = 25_569, 30_000
# Below these, a number named as a date is a year or a day of the month, and one named as a time
# is a duration or a time of day.
SMALLEST_DATE, SMALLEST_TIME = 10_000, 10**8

_YEAR = "(19|20)[0-9]{2}"
_DATE_IN_WORDS = rf"(\p{{L}}+,? )?[0-9]{{1,2}}\S{{0,2}} (de )?\p{{L}}{{3,10}}[.,]? (de )?{_YEAR}"
_SHAPED_LIKE_A_TIME = "|".join(
    [
        # A year and a time of day, in either order.
        rf"^.{{0,12}}{_YEAR}.{{1,12}}[0-9]:[0-9]{{2}}.{{0,45}}$",
        rf"^.{{0,20}}[0-9]:[0-9]{{2}}.{{1,24}}\b{_YEAR}\b.{{0,16}}$",
        # A date with a short year, then a time of day.
        r"^[0-9]{1,2}[-/ ](\p{L}{3,10}|[0-9]{1,2})[-/ ][0-9]{2},? [0-9]{1,2}[:.][0-9]{2}.{0,45}$",
        # A partition's folders, such as "dt=2026-03-10/hour=09".
        rf"^\w{{1,20}}={_YEAR}([-/]|[01][0-9])",
        # A date with words in it, such as "10 mars 2026 à 14h30" or "2026年3月10日".
        rf"^{_DATE_IN_WORDS}(\D{{1,8}}[0-9]{{1,2}} ?[h.] ?[0-9]{{2}}.{{0,8}})?$",
        rf"^{_YEAR} ?\p{{Lo}} ?[0-9]{{1,2}} ?\p{{Lo}}",
        # A quarter, a long compact stamp, and .NET's JSON.
        rf"^({_YEAR}[- ]?Q[1-4]|Q[1-4][- ]{_YEAR})$",
        r"^20[0-9]{2}[01][0-9][0-3][0-9]T?[0-2][0-9]([0-5][0-9]){2}[0-9.Z+-]*$",
        r"^/Date\([0-9]+",
    ]
)
_HAS_A_DATES_DIGITS = r"([0-9].*){4}"
_TIME_OF_DAY = r"(?i)^[0-9]{1,3}(:[0-9]{2}){1,2}([.][0-9]+)? ?([ap]m|z|[+-][0-9:]+)?$"
_STARTS_LIKE_A_DATE = r"^([A-Za-z]{3,9},? +){0,2}[0-9]|^[A-Za-z]{3,9}-[0-9]"
CONVERT_IT = "Convert it to a timestamp, in a view or in the frame."


class Unreadable(Exception):
    """A column holds times that we will not guess at. The text says why, and what to do."""


def recognise(
    text: pl.Series, storage: Storage, rows: int, clock: Clock, dayfirst: bool | None, asked: bool
) -> Encoding | None:
    """The encoding of a sampled column, or None if it holds no times.

    `rows` is the size of the table, and `asked` says that the user named this column.

    Raises:
        Unreadable: It looks like a time, by its name or its values, but in no known encoding.
    """
    plain = Encoding(text.name, storage)
    if storage not in (Storage.TEXT, Storage.NUMBER):
        return plain
    text = text.drop_nulls()
    numbers = text.cast(pl.Float64, strict=False).drop_nulls()
    if len(numbers) > MOST * len(text):
        encoding = _recognise_number(plain, numbers, rows, clock, asked)
    else:
        encoding = _recognise_text(plain, text, dayfirst, asked)
        if encoding is None and is_named_as_time(text.name):
            dated = text.str.contains(_HAS_A_DATES_DIGITS) & ~text.str.contains(_TIME_OF_DAY)
            _refuse_if_more_than(MOST, text, dated)
    if encoding is None and storage == Storage.TEXT and (asked or not is_identifier(text.name)):
        _refuse_if_more_than(MOST, text, text.str.contains(_SHAPED_LIKE_A_TIME))
    return encoding


def _refuse_if_more_than(share: float, text: pl.Series, is_unread: pl.Series) -> None:
    if is_unread.sum() > share * len(text):
        example = text.filter(is_unread).max()
        raise Unreadable(
            f"seems to hold times in a spelling that cannot be read, such as {example!r}. "
            + CONVERT_IT
        )


def _recognise_number(
    plain: Encoding, numbers: pl.Series, rows: int, clock: Clock, asked: bool
) -> Encoding | None:
    is_named = asked or is_temporal(plain.column)
    is_id = is_identifier(plain.column) and not asked
    # Zero, negative numbers and the last day of 9999 stand for "no date".
    numbers = numbers.filter((numbers > 0) & numbers.is_finite())
    numbers = numbers.filter(~numbers.cast(pl.String).str.contains("^(9999|25340)")).sort()
    if numbers.is_empty():
        return None
    low, middle, high = (
        float(numbers[int(share * len(numbers))]) for share in (STRAY_SHARE, 0.5, 1 - STRAY_SHARE)
    )
    encoding = _as_key(plain, numbers, middle, is_named)
    # An id can pass for a short key by chance, but hardly for one that runs to the second.
    if encoding and (is_named or not is_id or encoding.key == "yyyymmddhhmmss"):
        return encoding
    if is_id:
        return None
    now = clock.now.timestamp()
    for ticks in TICKS:
        if EARLIEST_EPOCH < middle / ticks < now + EPOCH_AHEAD:
            is_time = is_named or _looks_like_epochs(low, high, ticks, rows, now)
            return replace(plain, ticks=ticks) if is_time else None
    ends_near_today = abs((high - SPREADSHEET_1970) * DAY - now) < YEAR / 2
    if is_named and low > EARLIEST_SPREADSHEET_DAY and ends_near_today:
        raise Unreadable("seems to hold a spreadsheet's day numbers. Save it formatted as dates.")
    smallest = SMALLEST_TIME if plain.column.lower().endswith("time") else SMALLEST_DATE
    if is_named_as_time(plain.column) and low >= smallest:
        raise Unreadable(
            f"seems to hold times as numbers that cannot be read, such as {high:.0f}. {CONVERT_IT}"
        )
    return None


def _as_key(plain: Encoding, numbers: pl.Series, middle: float, is_named: bool) -> Encoding | None:
    digits = f"{middle:.0f}"
    key = next((key for key in KEYS if len(key) == len(digits)), None)
    if key is None or int(digits[:4]) not in KEY_YEARS:
        return None
    # One code of six digits, such as 200101, is too little to go by.
    if key == "yyyymm" and not is_named and numbers.n_unique() <= 12:
        return None
    encoding = replace(plain, key=key)
    whole = numbers.filter(numbers == numbers.floor()).cast(pl.String)
    return encoding if encoding.decode(whole).count() >= NEARLY_ALL * len(numbers) else None


def _looks_like_epochs(low: float, high: float, ticks: int, rows: int, now: float) -> bool:
    """Times crowd near the present. Ids count up one by one, and end anywhere."""
    from_now = abs(high / ticks - now)
    is_near = now - UNNAMED_START < low / ticks and from_now < UNNAMED_END
    is_dense = 0 < high - low < 2 * rows
    # A busy feed also has a row for every tick, but it ends at the present.
    ends_now = from_now <= DAY + (high - low) / 25
    return is_near and (ends_now or not is_dense)


def _recognise_text(
    plain: Encoding, text: pl.Series, dayfirst: bool | None, asked: bool
) -> Encoding | None:
    if text.str.contains(_STARTS_LIKE_A_DATE).sum() <= MOST * len(text):
        return None
    is_iso = text.str.contains(ISO_PATTERN)
    layouts = _other_layouts(text.filter(~is_iso), dayfirst)
    if is_iso.any():
        has_offset = text.filter(is_iso).str.contains(":.*[Z+U-]").any()
        layouts.insert(0, Layout(ISO_ZONED if has_offset else ISO))
    if not layouts:
        return None
    encoding = replace(plain, layouts=tuple(layouts))
    is_read = encoding.decode(text).is_not_null()
    is_vague = encoding.period in ("month", "hour")
    if is_read.sum() <= (NEARLY_ALL if is_vague else MOST) * len(text):
        return None
    if not asked:
        if is_vague and is_identifier(plain.column) and not is_temporal(plain.column):
            return None
        is_unread = ~is_read & text.str.contains(_SHAPED_LIKE_A_TIME)
        _refuse_if_more_than(MAX_UNREAD_SHARE, text, is_unread)
    return encoding


def _other_layouts(text: pl.Series, dayfirst: bool | None) -> list[Layout]:
    """The layouts that read some of the text, with the day and the month in one order."""
    candidates = dict.fromkeys(each for value in _examples(text) for each in layouts_like(value))
    fits = {layout: text.str.contains(layout.pattern) for layout in candidates}
    layouts = [layout for layout, fitting in fits.items() if fitting.any()]
    by_day = [each for each in layouts if any(date in each.text for date in DAY_FIRST)]
    by_month = [each for each in layouts if any(date in each.text for date in MONTH_FIRST)]
    if dayfirst is None and (by_day or by_month):
        none = pl.repeat(False, len(text), eager=True)
        day, month = (
            pl.select(pl.any_horizontal(none, *(fits[layout] for layout in order))).to_series()
            for order in (by_day, by_month)
        )
        # The order is known when one reading fails on values that the other takes, and not back.
        dayfirst = bool((day & ~month).any())
        if dayfirst == (month & ~day).any():
            raise Unreadable(
                f"is ambiguous: {text.filter(day | month).min()!r} could have its day or its "
                "month first. Pass dayfirst=True or dayfirst=False."
            )
    wrong_order = by_month if dayfirst else by_day
    return sorted(set(layouts) - set(wrong_order), key=lambda layout: layout.text)


def _examples(text: pl.Series) -> list[str]:
    """One value for each of the commonest shapes. A zone's name is part of the shape."""
    if text.is_empty():
        return []
    value = pl.col("value")
    shape = value.str.replace_all("[0-9]+", "0").str.replace_all("[A-Za-z]{3,}([ ,./-])", "a$1")
    shapes = text.to_frame("value").group_by(shape.alias("shape")).agg(value.max(), pl.len())
    commonest = shapes.sort("len", "shape", descending=True).head(MAX_SHAPES)
    return commonest["value"].to_list()
