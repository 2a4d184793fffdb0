"""One change to one aspect, and the marks by which we know our own writes from the server alone.

The server replaces an aspect's `runId` on every write, and remembers the one before. Ours is
`toolkit-DIGEST-PROJECTS@PLAN`. The digest is of the value, so the mark fits no value that anyone
else has edited. A mark may also name no project: `toolkit-DIGEST-PLAN`.

Others write to the same lists of tags and descriptions, so there each of our entries carries a
mark of its own, in its attribution.
"""

import hashlib
from functools import lru_cache
from typing import Any, Literal

import msgspec

from toolkit.datahub.client import Json, Stored, Write

Action = Literal["create", "update", "remove", "unchanged", "skip"]
# The names of some dbt projects, sorted.
Projects = tuple[str, ...]

ACTOR = "urn:li:corpuser:__datahub_system"
SOURCE = "urn:li:dataHubAction:toolkit"
UNDONE = "toolkit-undo"
EVENT = "assertionRunEvent"
CHECK_URN_START = "urn:li:assertion:toolkit-freshness-"
# The aspects that are one list. To take ours away we write an empty list, since deleting an
# aspect takes no precondition.
LISTS = {
    "documentation": "documentations",
    "domains": "domains",
    "globalTags": "tags",
    "ownership": "owners",
}
# The lists in which each entry has its own mark, and others' entries stay beside ours.
SHARED_LISTS = ("documentation", "globalTags")
# The keys of the mark in an entry's attribution.
DIGEST_KEY, PROJECTS_KEY = "toolkit_digest", "toolkit_projects"
# Fields that say nothing to a reader: clocks, what the server fills in, and whose an entry is.
_INCIDENTAL = {
    "created",
    "domainAssociations",
    "entityUrn",
    "fieldPaths",
    "fields",
    "lastModified",
    "ownerTypes",
    "partitionSpec",
    "time",
    "typeUrn",
    PROJECTS_KEY,
}
_EMPTY: tuple[object, ...] = (None, [], {})


class Change(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A row of a plan. `before` and `after` are for people; `stored` and `value` for the server."""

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
    # The value keeps some of a person's fields, so it gets a mark that fits no value.
    shared: bool = False
    # The dbt projects that the mark names.
    projects: Projects = ()
    # The server has this value already, and the write only makes its mark name the projects.
    adopts: bool = False
    # A reader loses something that we published, such as a description or one of several tags.
    takes_away: bool = False

    def write(self, plan_id: str, stored: Stored | None) -> Write:
        """The write of this change on top of `stored`, marked as that plan's."""
        version = None if self.aspect == EVENT else stored.version if stored else "-1"
        return Write(self.urn, self.aspect, self.value or {}, self.run_id(plan_id), version)

    def run_id(self, plan_id: str) -> str:
        """The mark that the write leaves on the aspect."""
        named = f"{'+'.join(self.projects)}@" if self.projects else ""
        return f"{_mark_start(None if self.shared else self.value)}{named}{plan_id}"


def comparable(value: Any) -> Any:
    """A value without incidental fields or empty defaults, which vary with who last sent it."""
    if isinstance(value, dict):
        kept = ((key, comparable(item)) for key, item in value.items() if key not in _INCIDENTAL)
        return {key: item for key, item in kept if item not in _EMPTY}
    return list(map(comparable, value)) if isinstance(value, list) else value


def digest(value: object) -> str:
    """A short hash of what `comparable` keeps of a value."""
    return _digest_of_json(msgspec.json.encode(value))


# Thousands of tables have the same domain, and each is compared several times in a run.
@lru_cache(maxsize=1024)
def _digest_of_json(content: bytes) -> str:
    kept = comparable(msgspec.json.decode(content))
    return hashlib.sha256(msgspec.json.encode(kept, order="sorted")).hexdigest()[:16]


def has_value(stored: Stored | None, value: Json | None) -> bool:
    """Whether the server has this value. No aspect and an empty one are the same."""
    return digest(stored.value if stored else {}) == digest(value or {})


def is_mark_of(run_id: str | None, value: Json) -> bool:
    """Whether that run was the toolkit's, and wrote this value."""
    return run_id is not None and run_id.startswith(_mark_start(value))


def written_by_toolkit(stored: Stored | None) -> bool:
    """Whether the toolkit wrote the aspect as it now is, for whichever project."""
    return stored is not None and is_mark_of(stored.run_id, stored.value)


def aspect_mark(stored: Stored | None) -> Projects | None:
    """The projects that an aspect's mark names; None if the toolkit did not write it."""
    if stored is None or not written_by_toolkit(stored):
        return None
    _toolkit, _digest, rest = str(stored.run_id).split("-", 2)
    return _projects_in(rest.rpartition("@")[0])


def entries(stored: Stored | None, aspect: str) -> list[Any]:
    """The items of an aspect that is one list."""
    return list(stored.value.get(LISTS[aspect], ())) if stored else []


def attribution(text: str, projects: Projects, millis: int, detail: dict[str, str]) -> Json:
    """Marks one entry of a list as these projects', for as long as it has this text."""
    mark = {DIGEST_KEY: digest(text)} | ({PROJECTS_KEY: "+".join(projects)} if projects else {})
    return {"time": millis, "actor": ACTOR, "source": SOURCE, "sourceDetail": detail | mark}


def detail_of(entry: Json) -> dict[str, str]:
    """What an entry's attribution says of where it came from."""
    return (entry.get("attribution") or {}).get("sourceDetail") or {}


def entry_mark(entry: Json) -> Projects | None:
    """The projects that a tag's or a description's mark names; None if it is not the toolkit's."""
    detail, text = detail_of(entry), entry.get("tag") or entry.get("documentation")
    if detail.get(DIGEST_KEY) != digest(text):
        return None
    return _projects_in(detail.get(PROJECTS_KEY, ""))


def _mark_start(value: Json | None) -> str:
    return f"toolkit-{digest(value)}-"


def _projects_in(names: str) -> Projects:
    return tuple(names.split("+")) if names else ()
