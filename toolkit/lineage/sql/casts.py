"""Whether a cast keeps a column's meaning."""

import re
from enum import Enum
from functools import cache

from toolkit.lineage.sql.effects import Effect


class Type(Enum):
    """A family of SQL types. Its value is the effect of a cast to it."""

    BOOLEAN = Effect.TO_BOOLEAN
    INTEGER = Effect.TO_INTEGER
    DECIMAL = Effect.TO_DECIMAL
    DATE = Effect.TO_DATE
    TIME = Effect.TO_TIME
    TIMESTAMP = Effect.TO_TIMESTAMP
    TEXT = Effect.TO_TEXT
    SHORT_TEXT = Effect.TO_SHORT_TEXT
    OTHER = Effect.TO_OTHER


# A cast to this many characters or fewer is a common way to cut a value, as a timestamp to its day.
MAX_SHORT_TEXT_LENGTH = len("2026-01-31")

# The first pattern that matches the start of a type's name gives its family.
_SPELLINGS = {
    Type.OTHER: r".*\[\]|interval|\w*range",
    Type.BOOLEAN: r"bool|bit\b",
    # Snowflake's catalog calls its integers NUMBER.
    Type.INTEGER: r"u?(tiny|small|medium|big|huge|byte)?(int|serial)|long$|number$"
    r"|(number|numeric|decimal)\(\d+(, ?0)?\)",
    Type.DECIMAL: r"u?(big)?(dec|num)|u?double|float|real|(small)?money",
    Type.TIMESTAMP: r"timestamp|(small)?datetime",
    Type.DATE: r"date",
    Type.TIME: r"time",
    Type.TEXT: r"\w*(char|text|string)|uuid|uniqueidentifier|json|variant|super",
}
# A cast to the key keeps the meaning of a column of these types. Raw data often arrives as text,
# and a cast is how it gets its proper type.
_KEEPS_MEANING_OF = {
    Type.BOOLEAN: {Type.BOOLEAN},
    Type.INTEGER: {Type.INTEGER, Type.TEXT},
    Type.DECIMAL: {Type.DECIMAL, Type.INTEGER, Type.TEXT},
    Type.DATE: {Type.DATE},
    Type.TIME: {Type.TIME},
    Type.TIMESTAMP: {Type.TIMESTAMP, Type.DATE, Type.TEXT},
    Type.TEXT: set(Type),
    Type.SHORT_TEXT: set[Type](),
    Type.OTHER: {Type.OTHER},
}
# Where a column's type does not settle it, a name like this shows that it was of this type already.
_NAMES_OF = {
    Type.BOOLEAN: r"^_?(is|has)_|_flag$",
    Type.DATE: r"(^|_)(date|dob)$|^date_of_",
    Type.INTEGER: r"(^|_)(id|key|code|count|number|num|no|index|rank|year|month|day|week)$",
    Type.TIMESTAMP: r"(^|_)(at|on|ts|date|time|datetime|timestamp|synced)$",
}
# A column of unknown type may be a decimal, or a number of seconds. So a cast of it to one of these
# keeps the meaning only if `_NAMES_OF` fits its name.
_NOT_ASSUMED = {Type.INTEGER, Type.TIMESTAMP}


@cache
def type_named(name: str) -> Type:
    """The family of a type, as a catalog or a cast spells it."""
    # ClickHouse wraps its types.
    name = re.sub(r"(nullable|lowcardinality)\(", "", name.strip().lower())
    matches = (family for family, pattern in _SPELLINGS.items() if re.match(pattern, name))
    return next(matches, Type.OTHER)


@cache
def cast_effect(name: str, *parameters: str) -> Effect:
    """The effect of a cast to a type, such as `decimal` with the parameters 10 and 2."""
    family = type_named(f"{name}({','.join(parameters)})" if parameters else name)
    length = parameters[0] if family is Type.TEXT and parameters else ""
    if length.isdecimal() and int(length) <= MAX_SHORT_TEXT_LENGTH:
        family = Type.SHORT_TEXT
    return family.value


@cache
def casts_in(effect: Effect) -> tuple[Type, ...]:
    """The types that a column was cast to."""
    return tuple(family for family in Type if family.value in effect)


def keeps_meaning(casts: tuple[Type, ...], column: str, column_type: Type | None) -> bool:
    """Whether a column still means the same after all these casts, in whichever order."""
    for target in casts:
        if column_type in (None, Type.TEXT) and _is_named_like(column, target):
            start = target
        elif column_type is None and target in _NOT_ASSUMED:
            return False
        else:
            start = column_type or Type.TEXT
        other_casts = set(casts) - {Type.TEXT, target}
        if not {start, *other_casts} <= _KEEPS_MEANING_OF[target]:
            return False
    return True


def _is_named_like(column: str, family: Type) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column).lower()  # OrderId is order_id.
    return family in _NAMES_OF and re.search(_NAMES_OF[family], words) is not None
