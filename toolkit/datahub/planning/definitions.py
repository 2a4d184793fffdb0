"""Plans the domains or tags themselves: which to reuse, and what to create or update."""

from collections.abc import Iterable
from itertools import count
from typing import TYPE_CHECKING

from toolkit.datahub.changes import Change, aspect_mark, entries, written_by_toolkit
from toolkit.datahub.client import Aspects, Json
from toolkit.datahub.lineage import field, is_deleted
from toolkit.datahub.planning.diff import Diff
from toolkit.urns import escape

if TYPE_CHECKING:
    from toolkit.domains import DomainChoice

# A custom property that survives a person's renaming or moving a domain that we made.
_KEY_PROPERTY = "toolkit_key"
# The fields of a definition, and the properties that they are written to.
_PROPERTIES = {"label": "name", "description": "description", "parent": "parentDomain"}
_MAYBE_ANOTHERS = (
    "The toolkit wrote this without naming the project, so it may be another's. To take it over, "
    "list the domain in a steward's file."
)


def place_of(properties: Json) -> tuple[str | None, str]:
    """What makes two domains the same one to a person: their parent and their name."""
    return properties.get("parentDomain"), " ".join(str(properties.get("name")).casefold().split())


def id_of(urn: str) -> str:
    """`sales` for `urn:li:domain:sales`."""
    return urn.split(":", 3)[-1]


class Definitions:
    """The domains or tags of a choice, matched with those that the server has.

    A key is the choice's name for a domain, and `urns` gives the entity that each key stands for.
    """

    def __init__(self, diff: Diff, choice: "DomainChoice") -> None:
        self.diff = diff
        self.kind = "tag" if choice.publish_as == "tags" else "domain"
        self.aspect = f"{self.kind}Properties"
        self.rows = {row["domain"]: row for row in choice.definitions.iter_rows(named=True)}
        self.has_steward = choice.arguments["steward"] is not None
        self.unstated = {(key, name): why for key, name, why in choice.unstated.iter_rows()}
        # DataHub's convention is that `meta` names a domain by its id.
        self.named_by_id = set(choice.frame.filter(strategy="meta")["domain"])
        # The search index lags, so the URNs that we would make are asked for by name as well.
        listed = [urn for urn, _ in diff.client.scroll(self.kind, [])]
        self.stored = diff.client.read(
            [*listed, *map(self._urn_from_key, self.rows)],
            [f"{self.kind}Key", self.aspect, "ownership", "status"],
        )
        self.properties = {
            urn: aspects[self.aspect].value
            for urn, aspects in self.stored.items()
            if self.aspect in aspects and self._is_usable(urn)
        }
        self.labels = {urn: properties["name"] for urn, properties in self.properties.items()}
        self.urns: dict[str, str] = {}
        self._match()

    def describe(self, urns: Iterable[str]) -> str | None:
        """Some domains or tags by their labels."""
        return ", ".join(self.labels.get(urn) or id_of(urn) for urn in urns) or None

    def may_stand_for(self, urn: str, keys: Iterable[str]) -> str | None:
        """Why a published domain may be one of these keys under a label that we cannot see now.

        Only the steward's label ties a key to a domain that someone else made.
        """
        if urn in self.urns.values() or self._is_made_by_toolkit(urn):
            return None
        return next(filter(None, map(self._why_unplaced, keys)), None)

    def define(self, used: set[str]) -> None:
        """Create or update those that some dataset will be in, and their parents."""
        used = set(used)
        # Parents come first in `rows`, so this reaches every ancestor.
        for key, row in reversed(self.rows.items()):
            if key in used and row["parent"] and self.kind == "domain":
                used.add(row["parent"])
        # Keys that share a name and a parent are one domain, which the first of them defines.
        first_rows: dict[str, Json] = {}
        for key, row in self.rows.items():
            if key in used:
                first_rows.setdefault(self.urns[key], row)
        for urn, row in first_rows.items():
            self._define(urn, row)

    def _match(self) -> None:
        """Find each key's entity by its parent and name, or by our key, or else by its id."""
        by_place: dict[tuple[str | None, str], str] = {}
        for urn in sorted(self.properties):
            by_place.setdefault(place_of(self.properties[urn]), urn)
        by_key = {self._custom(urn).get(_KEY_PROPERTY): urn for urn in self.properties}
        for key, row in self.rows.items():
            place = place_of(self._properties_of(row))
            if self._why_unplaced(key) and key in by_key:
                # The place is only a default, which another domain may happen to have.
                self.urns[key] = by_key[key]
                continue
            urn = by_place.get(place) or by_key.get(key) or self._by_id(key, place)
            self.urns[key] = by_place[place] = urn
            self.labels.setdefault(urn, row["label"])

    def _by_id(self, key: str, place: tuple[str | None, str]) -> str:
        """The URN whose id is the key or, if that is some other domain's, the key and a number."""
        urn = self._urn_from_key(key)
        parent, name = place_of(self.properties[urn]) if urn in self.properties else place
        is_meant = parent == place[0] or (key in self.named_by_id and name != place[1])
        if is_meant and urn not in self.urns.values() and self._is_usable(urn):
            return urn
        taken = {*self.stored, *self.urns.values()}
        return next(f"{urn}-{n}" for n in count(2) if f"{urn}-{n}" not in taken)

    def _define(self, urn: str, row: Json) -> None:
        aspects = self.stored.get(urn, {})
        # dbt's meta can assign a domain that nobody has named.
        is_nameless = self.kind == "domain" and self.aspect not in aspects
        is_ours = not aspects or is_nameless or self._is_made_by_toolkit(urn)
        if not is_ours and not self.diff.overwrite:
            reason, label = f"The server's own {self.kind} is reused as it is.", self.labels[urn]
            self.diff.add(Change(urn, self.aspect, "unchanged", reason, label, label))
            return
        if is_deleted(aspects):
            self._restore(urn, aspects)
        self._plan_properties(urn, row, aspects, is_ours)
        self._plan_owners(urn, row, aspects)

    def _restore(self, urn: str, aspects: Aspects) -> None:
        reason = "dbt's ingestion soft-deletes a tag that it has seen and no longer sees."
        self.diff.want(
            urn,
            "status",
            aspects["status"],
            {"removed": False},
            reason,
            lambda status: "deleted" if status.get("removed") else "active",
            keeps_others=True,
        )

    def _plan_properties(self, urn: str, row: Json, aspects: Aspects, is_ours: bool) -> None:
        stored, wanted = aspects.get(self.aspect), self._properties_of(row)
        before = stored.value if stored else {}
        # What someone else gave it stays, where the choice has nothing to put in its place.
        theirs = {} if self.diff.owns(aspect_mark(stored)) else before
        value = theirs | wanted
        if self.kind == "domain" and is_ours:
            value["customProperties"] = self._custom(urn) | {_KEY_PROPERTY: row["domain"]}
        for name, prop in _PROPERTIES.items():
            would_lose = prop in before and value.get(prop) != before[prop]
            if would_lose and self._keeps(urn, self.aspect, row["domain"], name):
                return
        self.diff.want(
            urn,
            self.aspect,
            stored,
            value,
            f"The {self.kind} as the choice defines it.",
            self._describe_properties,
            needs=filter(None, [value.get("parentDomain"), urn if aspects else None]),
            makes_entity=not aspects,
            shared=bool(theirs) and not written_by_toolkit(stored),
            takes_away=any(prop in before and prop not in value for prop in _PROPERTIES.values()),
        )

    def _plan_owners(self, urn: str, row: Json, aspects: Aspects) -> None:
        stored = aspects.get("ownership")
        owners = dict.fromkeys(map(_owner_urn, row["owners"] or ()))
        if not owners and not self.diff.owns(aspect_mark(stored)):
            return
        current = {each["owner"] for each in entries(stored, "ownership")}
        if current - owners.keys() and self._keeps(urn, "ownership", row["domain"], "owners"):
            return
        self.diff.want(
            urn,
            "ownership",
            stored,
            {"owners": [{"owner": owner, "type": "BUSINESS_OWNER"} for owner in owners]},
            f"The owners of {row['label']}.",
            _describe_owners,
            needs=[urn],
            takes_away=owners.keys() < current,
        )

    def _keeps(self, urn: str, aspect: str, key: str, name: str) -> bool:
        """Skip an aspect if the choice has only a default for the field that would be lost."""
        stored = self.stored[urn][aspect]
        mark, reason = aspect_mark(stored), self.unstated.get((key, name))
        if not (self.diff.owns(mark) or self.diff.overwrite):
            return False  # It is skipped anyway, as someone else's.
        is_problem = reason is not None and self.diff.owns(mark)
        if mark == () and self.diff.projects and not self.has_steward and not self.diff.overwrite:
            reason = _MAYBE_ANOTHERS
        if reason is None:
            return False
        describe = _describe_owners if aspect == "ownership" else self._describe_properties
        self.diff.skip(urn, aspect, reason, describe(stored.value), is_problem=is_problem)
        return True

    def _why_unplaced(self, key: str) -> str | None:
        return self.unstated.get((key, "label")) or self.unstated.get((key, "parent"))

    def _properties_of(self, row: Json) -> Json:
        parent = self.urns.get(row["parent"])
        value = {"name": row["label"], "description": row["description"], "parentDomain": parent}
        if self.kind == "tag" and parent:
            # Tags do not nest.
            value |= {"name": f"{self.labels[parent]} / {row['label']}", "parentDomain": None}
        return {name: item for name, item in value.items() if item}

    def _describe_properties(self, value: Json) -> str:
        parent = self.describe(filter(None, [value.get("parentDomain")]))
        name = f"{parent} > {value['name']}" if parent else value["name"]
        return ": ".join(filter(None, [name, value.get("description")]))

    def _urn_from_key(self, key: str) -> str:
        """The id is the key, as it is for `meta.datahub.domain`."""
        return f"urn:li:{self.kind}:{escape(key.replace('/', '.').replace('%', '%25'))}"

    def _custom(self, urn: str) -> Json:
        return field(self.stored.get(urn), "domainProperties", "customProperties") or {}

    def _is_made_by_toolkit(self, urn: str) -> bool:
        stored = self.stored.get(urn, {}).get(self.aspect)
        return written_by_toolkit(stored) or _KEY_PROPERTY in self._custom(urn)

    def _is_usable(self, urn: str) -> bool:
        """Whether it is not soft-deleted, or is a tag of ours, which we bring back."""
        is_our_tag = self.kind == "tag" and self._is_made_by_toolkit(urn)
        return is_our_tag or not is_deleted(self.stored.get(urn))


def _owner_urn(name: str) -> str:
    return name if name.startswith("urn:li:") else f"urn:li:corpuser:{escape(name)}"


def _describe_owners(ownership: Json) -> str | None:
    return ", ".join(id_of(owner["owner"]) for owner in ownership["owners"]) or None
