"""Whether a column is named like a time, or like an identifier."""

import re

_TIME_WORDS = (
    r"time|date|epoch|creat|modif|synced|loaded|\bdlt load id$"
    r"|(refreshed|ingested|inserted|extracted|imported|built|processed|received)$"
    r"|\b(at|on|ts|dt|ds|day|ymd|yyyymm(dd)?)$|\b(month|period|hour)( key| id)?$"
)
_LAST_WORD_OF_A_TIME = r"\b(at|ts|dt|date|time|timestamp|datetime|epoch)( utc| local)?$"
_IDENTIFIER_WORDS = (
    r"(\b(id|key|no|num|ref|by|mobile|account|amount|bytes|size|serial)|number|code|phone)"
)


def is_temporal(column: str) -> bool:
    """Whether any word of the name suggests a time."""
    return bool(re.search(_TIME_WORDS, words_of(column)))


def is_named_as_time(column: str) -> bool:
    """Whether the name says so outright: `loaded_at` does, and `date_format` does not."""
    return bool(re.search(_LAST_WORD_OF_A_TIME, words_of(column)))


def is_identifier(column: str) -> bool:
    """The last word settles it: `creator_id` is one, and `account_created_at` is not."""
    words = words_of(column)
    # Loaders such as dlt name each load by the time at which it began.
    if words.endswith("load id"):
        return False
    return bool(re.search(_IDENTIFIER_WORDS + ("$" if is_temporal(column) else r"\b"), words))


def words_of(column: str) -> str:
    """`createdAt` and `CREATED_AT` both give "created at"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", column)).lower()
