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
    r"\b(load|ingest|sync|import|insert|landed|dwh?\b|refresh|(re)?built|build (at|time)"
    r"|dbt (updated|run))",
)
# As a time, it says when a job ran. As a date, it may be the day that the job was run for.
JOB = Role(
    0.8,
    "a job's stamp",
    r"\b(etl|elt\b|extract|batch|snapshot|run (at|start|time|ts|date)|generated|computed"
    r"|calculated|materiali[sz]ed|exported|fetched|scraped|crawled|retrieved)",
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

_ROLES = (CONNECTOR, BIRTH, PLANNED, LOOK_BACK, LOAD, JOB, OCCASIONAL, CHANGE, EVENT, UNKNOWN)

# Something that has happened, as in `scored_at`, is no plan.
_PAST_TENSE = r"ed( (at|on|time|timestamp|ts|date|utc))*$"
_START, _END = r"\b(start|begin|from|since)\b", r"\b(end|stop|finish|to\b|through|thru)"


@lru_cache(maxsize=4096)
def role_of(column: str) -> Role:
    return next(role for role in _ROLES if _has(role.pattern, column))


def is_load(column: str) -> bool:
    return role_of(column) in (CONNECTOR, LOAD, JOB)


def may_be_a_rebuild(column: str) -> bool:
    """Whether both rebuilt tables and reference data use this name for their one stamp."""
    return _has(r"updated|modified|created|processed|\bas ?of\b", column)


def looks_back(later: str, earlier: str) -> bool:
    """Whether the names say that `earlier` is counted back from `later`, the row's own time."""
    later_role, earlier_role = role_of(later), role_of(earlier)
    if earlier_role is LOOK_BACK or (later_role is EVENT and earlier_role.weight < EVENT.weight):
        return True
    if earlier_role is not UNKNOWN or is_unlikely(later):
        return False
    if _has(_PAST_TENSE, later) and not _has(_PAST_TENSE, earlier):
        return True
    return _has(_START, earlier) and not _has(_END, later)


def is_unlikely(column: str) -> bool:
    """Whether the name speaks against the column."""
    return role_of(column).weight < UNKNOWN.weight


def is_calendar(table: str) -> bool:
    return _has(r"\b(calendar|(date|time|day) spine|dim dates?|date dim)$", table)


def _has(pattern: str, name: str) -> bool:
    return bool(re.search(pattern, words_of(name)))
