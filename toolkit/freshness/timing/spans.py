"""Lengths of time, as people type them and as other tools take them."""

import re
from datetime import timedelta
from typing import TypeAlias

from toolkit.errors import ToolkitError
from toolkit.warehouse import DAY, HOUR, WEEK

Span: TypeAlias = timedelta | str

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": 60}
_PART = r"(\d{1,5}(?:\.\d+)?)\s*(weeks?|w|days?|d|hours?|hrs?|h|minutes?|mins?|m)(?![a-z])\s*"
SPAN_PATTERN = f"(?:{_PART})+"
_LONGEST = timedelta(days=36_500)


def as_span(value: object, what: str) -> timedelta:
    """A timedelta, or text such as `36h`, `1 d 12 h` or `90 minutes`."""
    if isinstance(value, str) and re.fullmatch(SPAN_PATTERN, text := value.strip().lower()):
        parts = re.findall(_PART, text)
        value = timedelta(seconds=sum(float(number) * _UNITS[unit[0]] for number, unit in parts))
    if isinstance(value, timedelta) and timedelta(0) <= value <= _LONGEST:
        return value
    raise ToolkitError(
        f"Cannot read {what}={value!r} as a length of time. "
        "Pass a timedelta, or text such as '90m', '36h' or '2d'."
    )


def span_text(span: timedelta | float) -> str:
    """A timedelta, or seconds, as `as_span` and SodaCL read it: `1d6h`."""
    return words(span).replace("min", "m").replace(" ", "")


def words(span: timedelta | float) -> str:
    """A timedelta, or seconds, exact to the minute: `1 d 6 h 30 min`."""
    length = span if isinstance(span, timedelta) else timedelta(seconds=span)
    hours, minutes = divmod(length.seconds // 60, 60)
    parts = {"d": length.days, "h": hours, "min": minutes}
    return " ".join(f"{number} {unit}" for unit, number in parts.items() if number) or "0 h"


def whole_units(span: timedelta) -> tuple[int, str]:
    """A count of days, hours or minutes, as dbt, Soda and DataHub take a limit."""
    minutes = span // timedelta(minutes=1)
    units = {"day": 1440, "hour": 60, "minute": 1}
    return next((minutes // size, unit) for unit, size in units.items() if minutes % size == 0)
