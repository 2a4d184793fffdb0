"""The options that every freshness call takes, checked once."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from toolkit.errors import ToolkitError, check_known
from toolkit.files import convert
from toolkit.warehouse.clock import DAY, HOUR
from toolkit.warehouse.options import QueryOptions

Span: TypeAlias = timedelta | str


class _Reading(QueryOptions, frozen=True):
    n: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = 1000
    method: Literal["random", "limit"] = "random"
    repeats: Annotated[int, msgspec.Meta(ge=1, le=25)] = 5
    dayfirst: bool | None = None
    holidays: str | None = None


class Options(_Reading, frozen=True):
    """`detect_freshness` describes each."""

    lag: timedelta | None = None

    @classmethod
    def parse(cls, given: dict[str, Any]) -> "Options":
        check_known(given, cls.__struct_fields__, "There is no freshness option")
        if given.get("method", "random") not in ("random", "limit"):
            raise ToolkitError(f"method is {given['method']!r}. Pass 'random' or 'limit'.")
        lag, on_query = given.get("lag"), given.get("on_query")
        if on_query is not None and not callable(on_query):
            raise ToolkitError("on_query must be a function of the SQL text, such as print.")
        reading = msgspec.structs.asdict(convert(given, _Reading, "A freshness option"))
        return cls(**reading, lag=None if lag is None else as_span(lag, "lag"))


def as_span(value: object, what: str) -> timedelta:
    """A timedelta, or text such as `36h`, `1 d 12 h` or `90 minutes`."""
    part = r"(\d{1,5}(?:\.\d+)?) *(d|h|m)(?:ays?|ours?|in|inutes?)? *"
    if isinstance(value, str) and re.fullmatch(f"(?:{part})+", text := value.strip().lower()):
        units = {"d": DAY, "h": HOUR, "m": 60}
        value = timedelta(seconds=sum(float(n) * units[unit] for n, unit in re.findall(part, text)))
    if isinstance(value, timedelta) and timedelta(0) <= value <= timedelta(days=36_500):
        return value
    raise ToolkitError(
        f"Cannot read {what}={value!r} as a length of time. "
        "Pass a timedelta, or text such as '90m', '36h' or '2d'."
    )


def as_limits(table: str, warn_after: object, error_after: object) -> tuple[timedelta, timedelta]:
    warn = as_span(warn_after, "warn_after")
    error = 2 * warn if error_after is None else as_span(error_after, "error_after")
    if not timedelta(minutes=1) <= warn <= error:
        raise ToolkitError(
            f"The thresholds of {table} are out of order. Make warn_after at least a "
            "minute, and error_after at least warn_after."
        )
    return warn, error


def span_text(span: timedelta) -> str:
    """What `as_span` reads, and SodaCL too: `1d6h`."""
    hours, minutes = divmod(span.seconds // 60, 60)
    parts = {"d": span.days, "h": hours, "m": minutes}
    return "".join(f"{number}{unit}" for unit, number in parts.items() if number) or "0m"


def whole_units(span: timedelta) -> tuple[int, str]:
    """A count of days, hours or minutes, as dbt, Soda and DataHub take a limit."""
    minutes = span // timedelta(minutes=1)
    units = {"day": 1440, "hour": 60, "minute": 1}
    return next((minutes // size, unit) for unit, size in units.items() if minutes % size == 0)
