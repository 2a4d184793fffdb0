"""What a column's name suggests. Values come first; these only tip the balance."""

import re
from functools import lru_cache
from typing import NamedTuple

from toolkit.warehouse import words_of


class Role(NamedTuple):
    """A column's score starts from the `weight` of the first role whose `pattern` it matches."""

    weight: float
    reason: str
    pattern: str


CONNECTOR = Role(1.0, "a connector's load stamp", r"^(fivetran|airbyte|sdc|dlt|hevo|meltano)\b")
BIRTH = Role(0.2, "a date of birth", r"birth|\b(dob|born)\b")
PLANNED = Role(
    0.25,
    "a planned date",
    r"\b(due|expir|deadline|sched|planned|expected|estimated|required|promised|renew|next|until"
    r"|target|eta\b|valid to|matur)",
)
LOOK_BACK = Role(
    0.4,
    "the start of a look-back",
    r"\b(look ?back|prior|prev|cut ?off|trailing|rolling|ago\b|(window|range) (start|begin|from))",
)
LOAD = Role(
    0.8,
    "a load stamp",
    r"\b(load|ingest|sync|etl|elt\b|extract|import|insert|batch|landed|dwh?\b|refresh|snapshot"
    r"|(re)?built|build (at|time)|dbt (updated|run)|run (at|start|time|ts))",
)
OCCASIONAL = Role(
    0.25,
    "something that happens to only some rows, or long before them",
    r"\b(delet|cancel|clos|resol|ship|refund|archiv|hire|sign(ed)? ?up|found"
    r"|last (login|view|ref))",
)
CHANGE = Role(0.6, "the time of a change", r"updat|modif|chang")
EVENT = Role(0.55, "the time of the row", r"creat|event|receiv|record|occur|^(ts|time ?stamp)$")
UNKNOWN = Role(0.5, "", "")

_ROLES = (CONNECTOR, BIRTH, PLANNED, LOOK_BACK, LOAD, OCCASIONAL, CHANGE, EVENT, UNKNOWN)


@lru_cache(maxsize=4096)
def role_of(column: str) -> Role:
    return next(role for role in _ROLES if re.search(role.pattern, words_of(column)))


def is_load(column: str) -> bool:
    return role_of(column) in (CONNECTOR, LOAD)


def is_unlikely(column: str) -> bool:
    """Whether the name speaks against the column."""
    return role_of(column).weight < UNKNOWN.weight


def is_calendar(table: str) -> bool:
    return bool(
        re.search(r"\b(calendar|(date|time|day) spine|dim dates?|date dim)$", words_of(table))
    )
