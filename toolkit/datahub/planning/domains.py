"""Plans a domain choice: the domains or tags themselves, then the datasets and containers."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import polars as pl

from toolkit.datahub.changes import Change, attribution, entries, entry_mark, written_by_toolkit
from toolkit.datahub.client import Aspects, Client, Json
from toolkit.datahub.planning.planner import Planner, field, is_deleted, twins_of
from toolkit.urns import escape

if TYPE_CHECKING:
    from toolkit.domains import DomainChoice

# A custom property that survives a person's renaming or moving a domain that we made.
_KEY = "toolkit_key"


def plan_domains(planner: Planner, choice: "DomainChoice") -> None:
    if choice.assignments.is_empty():
        planner.notes.append("The domain choice is empty, so no domain is set or removed.")
        return
    as_tags = choice.publish_as == "tags"
    aspect = "globalTags" if as_tags else "domains"
    wanted: dict[str, list[str]] = {urn: [] for urn in choice.scope}
    for urn, domain in choice.assignments.select("urn", "domain").iter_rows():
        wanted.setdefault(urn, []).append(domain)
    # A twin matters for the domain that it may have, and for its container.
    read = planner.datasets if as_tags and not choice.containers else planner.with_twins
    found = read(wanted, aspect, "container")
    if choice.containers:
        members = _containers(wanted, found)
        found |= planner.client.read(members, ["containerKey", aspect])
        wanted |= _unanimous(planner, aspect, {c: d for c, d in members.items() if c in found})
    subjects = _Subjects(planner, "tag" if as_tags else "domain", choice)
    assign = subjects.tag if as_tags else subjects.assign
    used: set[str] = set()
    for urn, keys in wanted.items():
        if urn in found:
            change = assign(urn, found, keys)
            used.update(keys if change and change.action != "skip" else ())
        elif keys:
            planner.miss(urn, aspect, subjects.describe([subjects.urns[key] for key in keys]))
    subjects.define(used)


def live_domains(client: Client) -> pl.DataFrame:
    """The frame of `Hub.domains`."""
    assigned = {urn: held.get("domains") for urn, held in client.scroll("dataset", ["domains"])}
    shown = {urn: next(iter(entries(held, "domains")), None) for urn, held in assigned.items()}
    known = client.read(filter(None, shown.values()), ["domainProperties"])
    parents = {urn: field(held, "domainProperties", "parentDomain") for urn, held in known.items()}
    known |= client.read(filter(None, parents.values()), ["domainProperties"])

    def label(urn: str | None) -> Any:
        # dbt's meta can assign a domain that nobody has created.
        return urn and (field(known.get(urn), "domainProperties", "name") or _id(urn))

    rows = [
        (
            urn,
            label(of),
            label(parents.get(of or "")),
            of,
            bool(of) and written_by_toolkit(assigned[urn]),
        )
        for urn, of in shown.items()
    ]
    texts: Json = dict.fromkeys(["urn", "label", "parent_label", "domain_urn"], pl.String)
    return pl.DataFrame(rows, texts | {"ours": pl.Boolean}, orient="row")


def place_of(properties: Json) -> tuple[str | None, str]:
    """What makes two domains the same one to a person: their parent and their name."""
    return properties.get("parentDomain"), " ".join(str(properties.get("name")).casefold().split())


class _Subjects:
    """The domains or tags of a choice, matched with those that the server has."""

    def __init__(self, planner: Planner, kind: str, choice: "DomainChoice") -> None:
        self.planner, self.kind, self.aspect = planner, kind, f"{kind}Properties"
        self.definitions = {row["domain"]: row for row in choice.definitions.iter_rows(named=True)}
        # DataHub's convention is that `meta` names a domain by its id.
        self.ids = set(choice.frame.filter(strategy="meta")["domain"])
        # The search index lags, so the URNs that we would make are asked for by name as well.
        listed = [urn for urn, _ in planner.client.scroll(kind, [])]
        candidates = [*listed, *map(self._own_urn, self.definitions)]
        aspects = [f"{kind}Key", self.aspect, "ownership", "status"]
        self.held = planner.client.read(candidates, aspects)
        named = {
            urn: held[self.aspect].value
            for urn, held in self.held.items()
            if self.aspect in held and not is_deleted(held)
        }
        self.labels = {urn: properties["name"] for urn, properties in named.items()}
        by_place = {place_of(named[urn]): urn for urn in sorted(named, reverse=True)}
        by_key = {p.get("customProperties", {}).get(_KEY): urn for urn, p in named.items()}
        self.urns: dict[str, str] = {}
        for key, row in self.definitions.items():
            place = place_of(self._properties(row))
            urn = by_place.get(place) or by_key.get(key) or self._by_id(key, place, named)
            self.urns[key] = by_place[place] = urn
            self.labels.setdefault(urn, row["label"])

    def describe(self, urns: Iterable[str]) -> str | None:
        return ", ".join(self.labels.get(urn) or _id(urn) for urn in urns) or None

    def assign(self, urn: str, found: dict[str, Aspects], keys: list[str]) -> Change | None:
        current, domains = found[urn].get("domains"), [self.urns[key] for key in keys[:1]]
        assigned = entries(current, "domains")
        if not keys and not (assigned and written_by_toolkit(current)):
            return None
        for twin in () if assigned or self.planner.overwrite else twins_of(found[urn]):
            if (theirs := field(found.get(twin), "domains", "domains")) and theirs != domains:
                reason = f"It would hide the domain of its twin {twin}; overwrite=True does that."
                before, after = map(self.describe, (theirs, domains))
                return self.planner.add(Change(urn, "domains", "skip", reason, before, after))
        return self.planner.want(
            urn,
            "domains",
            current,
            {"domains": domains},
            "The chosen domain." if keys else "We set it, and the choice no longer gives one.",
            lambda value: self.describe(value["domains"]),
            needs=[urn, *domains],
        )

    def tag(self, urn: str, found: dict[str, Aspects], keys: list[str]) -> Change | None:
        held = found[urn]
        current, wanted = entries(held.get("globalTags"), "globalTags"), map(self.urns.get, keys)
        chosen = dict.fromkeys(map(str, wanted))
        rivals = self.urns.values() if self.planner.overwrite and keys else ()
        kept = [
            entry
            for entry in current
            if entry["tag"] in chosen
            or not (entry_mark(entry) is not None or entry["tag"] in rivals)
        ]
        if not keys and kept == current:
            return None
        new = [tag for tag in chosen if all(entry["tag"] != tag for entry in kept)]
        added = [
            {"tag": t, "attribution": attribution(t, (), self.planner.millis, {})} for t in new
        ]
        return self.planner.want(
            urn,
            "globalTags",
            held.get("globalTags"),
            {"tags": kept + added},
            "The chosen subjects, beside other people's tags.",
            lambda value: self.describe(entry["tag"] for entry in value["tags"]),
            needs=[urn, *new],
            keeps_others=True,
            action="remove" if not new else "create" if kept == current else "update",
        )

    def define(self, used: set[str]) -> None:
        """Create or update those that some dataset will be in, and their parents."""
        for key, row in reversed(self.definitions.items()):
            if key in used and row["parent"] and self.kind == "domain":
                used.add(row["parent"])
        # Keys that share a name and a parent are one domain, which the first of them defines.
        first = {self.urns[k]: row for k, row in reversed(self.definitions.items()) if k in used}
        for urn, row in reversed(first.items()):
            self._define(urn, row, self.held.get(urn, {}))

    def _define(self, urn: str, row: Json, held: Aspects) -> None:
        current, value = held.get(self.aspect), self._properties(row)
        made_by_us = not held or written_by_toolkit(current) or _KEY in _custom(held)
        if not made_by_us and (current or self.kind == "tag") and not self.planner.overwrite:
            reason = f"The server's own {self.kind} is reused as it is."
            label = self.labels[urn]
            self.planner.add(Change(urn, self.aspect, "unchanged", reason, label, label))
            return
        theirs = current.value if current and not written_by_toolkit(current) else {}
        value = theirs | value
        if self.kind == "domain" and (made_by_us or not current):
            value["customProperties"] = _custom(held) | {_KEY: row["domain"]}
        self.planner.want(
            urn,
            self.aspect,
            current,
            value,
            f"The {self.kind} as the choice defines it.",
            self._describe_properties,
            needs=filter(None, [value.get("parentDomain"), urn if held else None]),
            makes_entity=not held,
            shared=bool(theirs),
        )
        owners = [_owner(name) for name in dict.fromkeys(row["owners"] or ())]
        if owners or written_by_toolkit(held.get("ownership")):
            self.planner.want(
                urn,
                "ownership",
                held.get("ownership"),
                {"owners": owners},
                f"The owners of {row['label']}.",
                lambda value: ", ".join(_id(owner["owner"]) for owner in value["owners"]) or None,
                needs=[urn],
            )

    def _properties(self, row: Json) -> Json:
        parent = self.urns.get(row["parent"])
        value = {"name": row["label"], "description": row["description"], "parentDomain": parent}
        if self.kind == "tag" and parent:
            # Tags do not nest.
            value |= {"name": f"{self.labels[parent]} / {row['label']}", "parentDomain": None}
        return {name: item for name, item in value.items() if item}

    def _describe_properties(self, value: Json) -> str:
        path = self.describe(filter(None, [value.get("parentDomain")]))
        name = f"{path} > {value['name']}" if path else value["name"]
        return ": ".join(filter(None, [name, value.get("description")]))

    def _own_urn(self, key: str) -> str:
        """The id is the key, as it is for `meta.datahub.domain`."""
        escaped = escape(key.replace("/", ".").replace("%", "%25"))
        return f"urn:li:{self.kind}:{escaped}"

    def _by_id(self, key: str, place: tuple[str | None, str], named: dict[str, Json]) -> str:
        """The entity with this id, unless it is another one under another parent, or is taken."""
        urn = self._own_urn(key)
        parent, name = place_of(named[urn]) if urn in named else place
        is_meant = parent == place[0] or (key in self.ids and name != place[1])
        if is_meant and urn not in self.urns.values() and not is_deleted(self.held.get(urn)):
            return urn
        taken = {*self.held, *self.urns.values()}
        return next(f"{urn}-{n}" for n in count(2) if f"{urn}-{n}" not in taken)


def _containers(
    wanted: dict[str, list[str]], found: dict[str, Aspects]
) -> dict[str, list[list[str]]]:
    """The domains of each table in each container. It is the warehouse's twin that has one."""
    members = defaultdict(list)
    for urn, keys in wanted.items():
        for twin in [urn, *twins_of(found.get(urn))]:
            if container := field(found.get(twin), "container", "container"):
                members[container].append(keys)
    return members


def _unanimous(
    planner: Planner, aspect: str, members: dict[str, list[list[str]]]
) -> dict[str, list[str]]:
    """What all of each container's assigned tables have in common."""
    if not members:
        planner.notes.append("No table has a container: DataHub's warehouse ingestion makes them.")
    agreed = {}
    for container, tables in members.items():
        assigned = [keys for keys in tables if keys] or [[]]
        agreed[container] = [key for key in assigned[0] if all(key in keys for keys in assigned)]
        if assigned[0] and not agreed[container]:
            domains = ", ".join(sorted({key for keys in assigned for key in keys}))
            reason = f"Its tables are in several domains: {domains}."
            planner.unmatched.append(Change(container, aspect, "skip", reason))
    return agreed


def _custom(held: Aspects) -> Json:
    return field(held, "domainProperties", "customProperties") or {}


def _owner(name: str) -> Json:
    urn = name if name.startswith("urn:li:") else f"urn:li:corpuser:{quote(name, safe='@+ ')}"
    return {"owner": urn, "type": "BUSINESS_OWNER"}


def _id(urn: str) -> str:
    return urn.split(":", 3)[-1]
