"""What a column's name suggests. Values come first; these only tip the balance."""

import re
from typing import NamedTuple

from toolkit.warehouse.column_names import words_of


class Role(NamedTuple):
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
_LOAD = Role(
    0.8,
    "a load stamp",
    r"\b(load|ingest|sync|etl|elt\b|extract|import|insert|batch|landed|dwh?\b|refresh|snapshot)",
)
OCCASIONAL = Role(
    0.25,
    "something that happens to only some rows, or long before them",
    r"\b(delet|cancel|clos|resol|ship|refund|archiv|hire|sign ?up|found|last (login|view|ref))",
)
_CHANGE = Role(0.6, "the time of a change", r"updat|modif|chang")
_EVENT = Role(0.55, "the time of the row", r"creat|event|receiv|record|occur|^(ts|time ?stamp)$")
UNKNOWN = Role(0.5, "", "")


def role_of(column: str) -> Role:
    roles = (CONNECTOR, BIRTH, PLANNED, _LOAD, OCCASIONAL, _CHANGE, _EVENT, UNKNOWN)
    return next(role for role in roles if re.search(role.pattern, words_of(column)))


def is_load(column: str) -> bool:
    return role_of(column) in (CONNECTOR, _LOAD)
