"""One change to one aspect, and how we know our own writes from the server alone.

The server replaces an aspect's `runId` on every write, and remembers the one before. Ours holds a
digest of the value, so the mark fits no value that anyone else has edited.
"""

import hashlib
from typing import Any, Literal

import msgspec

from toolkit.datahub.client import Json, Stored, Write

Action = Literal["create", "update", "remove", "unchanged", "skip"]

SOURCE = "urn:li:dataHubAction:toolkit"
UNDONE = "toolkit-undo"
EVENT = "assertionRunEvent"
# The aspects that are one list. To take ours away we write an empty list, since deleting an
# aspect takes no precondition.
LISTS = {
    "documentation": "documentations",
    "domains": "domains",
    "globalTags": "tags",
    "ownership": "owners",
}
# Clocks, and fields that the server fills in from the others.
_INCIDENTAL = {
    "domainAssociations",
    "entityUrn",
    "fieldPaths",
    "fields",
    "lastModified",
    "ownerTypes",
    "partitionSpec",
    "time",
    "typeUrn",
}


class Change(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A row of a plan. `before` and `after` are for people; `held` and `value` for the server."""

    urn: str
    aspect: str
    action: Action
    reason: str
    before: str | None = None
    after: str | None = None
    stored: Stored | None = msgspec.field(default=None, name="held")
    value: Json | None = None
    # Entities that must exist when it is written, and whether it makes its own.
    needs: tuple[str, ...] = ()
    makes_entity: bool = False
    # The value keeps some of a person's fields, so writing it does not make it ours.
    shared: bool = False
    # The dbt projects that the mark names.
    projects: tuple[str, ...] = ()
    # The server has this value already, and the write only makes its mark name the projects.
    adopts: bool = False

    def write(self, plan_id: str, held: Stored | None) -> Write:
        """The write of this change on top of `held`, marked as that plan's."""
        version = None if self.aspect == EVENT else held.version if held else "-1"
        return Write(self.urn, self.aspect, self.value or {}, self.run_id(plan_id), version)

    def run_id(self, plan_id: str) -> str:
        return f"toolkit-{digest(None if self.shared else self.value)}-{plan_id}"


def comparable(value: Any) -> Any:
    """A value without incidental fields or empty defaults, which vary with who last sent it."""
    if isinstance(value, dict):
        kept = ((key, comparable(item)) for key, item in value.items() if key not in _INCIDENTAL)
        return {key: item for key, item in kept if item not in (None, [], {})}
    return list(map(comparable, value)) if isinstance(value, list) else value


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(comparable(value), order="sorted")).hexdigest()[:16]


def has_value(held: Stored | None, value: Json | None) -> bool:
    """Whether the server has this value. No aspect and an empty one are the same."""
    return bool(comparable(held.value if held else {}) == comparable(value or {}))


def is_mark_of(run_id: str | None, value: Json) -> bool:
    """Whether that run was ours, and wrote this value."""
    return run_id is not None and run_id.startswith(f"toolkit-{digest(value)}-")


def written_by_toolkit(held: Stored | None) -> bool:
    return held is not None and is_mark_of(held.run_id, held.value)


def entries(held: Stored | None, aspect: str) -> list[Any]:
    return list(held.value.get(LISTS[aspect], ())) if held else []


def attribution(text: str, millis: int, detail: dict[str, str]) -> Json:
    """Marks one entry of a list that others write to as well, for as long as it has this text."""
    actor = "urn:li:corpuser:__datahub_system"
    detail = detail | {"toolkit_digest": digest(text)}
    return {"time": millis, "actor": actor, "source": SOURCE, "sourceDetail": detail}


def detail_of(entry: Json) -> dict[str, str]:
    return (entry.get("attribution") or {}).get("sourceDetail") or {}


def is_our_entry(entry: Json, text: str) -> bool:
    return detail_of(entry).get("toolkit_digest") == digest(text)
