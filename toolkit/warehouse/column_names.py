"""Whether a column is named like a time, or like an identifier."""

import re


def is_temporal(column: str) -> bool:
    words = r"time|date|epoch|creat|modif|synced|loaded|\b(at|on|ts|dt|day|ymd|yyyymmdd)$"
    return bool(re.search(words, words_of(column)))


def is_identifier(column: str) -> bool:
    """The last word settles it: `creator_id` is one, and `account_created_at` is not."""
    nouns = r"(\b(id|key|no|num|ref|by|mobile|account|amount|bytes|size|serial)|number|code|phone)"
    return bool(re.search(nouns + ("$" if is_temporal(column) else r"\b"), words_of(column)))


def words_of(column: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", column)).lower()
