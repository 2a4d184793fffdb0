"""Plans which domain or tags each dataset and container gets."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from toolkit.datahub.changes import (
    Change,
    aspect_mark,
    attribution,
    entries,
    entry_mark,
    written_by_toolkit,
)
from toolkit.datahub.client import Client, Json, urn_problem
from toolkit.datahub.lineage import field, twins_of
from toolkit.datahub.planning.definitions import Definitions, id_of
from toolkit.datahub.planning.diff import Diff
from toolkit.display import count

if TYPE_CHECKING:
    from toolkit.domains import DomainChoice

_EMPTY_CHOICE = "The domain choice is empty, so no domain is set or removed."


def plan_domains(diff: Diff, choice: "DomainChoice") -> None:
    """Add the changes that publish a domain choice."""
    diff.notes += choice.notes
    if choice.assignments.is_empty():
        diff.notes.append(_EMPTY_CHOICE)
    _Assignments(diff, choice).plan()
    if (steward := str(choice.arguments["steward"])) in choice.unmatched:
        reason = "No row of this steward's file applies. Mend it, or take it out of the choice."
        diff.report(steward, "domainProperties", reason)


def live_domains(client: Client) -> pl.DataFrame:
    """The frame of `Hub.domains`."""
    stored = {urn: each.get("domains") for urn, each in client.scroll("dataset", ["domains"])}
    # DataHub shows the first of the list.
    domain_of = {urn: next(iter(entries(each, "domains")), None) for urn, each in stored.items()}
    domains = client.read(filter(None, domain_of.values()), ["domainProperties"])
    parents = {
        urn: field(each, "domainProperties", "parentDomain") for urn, each in domains.items()
    }
    domains |= client.read(filter(None, parents.values()), ["domainProperties"])

    def label(urn: str | None) -> str | None:
        # dbt's meta can assign a domain that nobody has created.
        return urn and (field(domains.get(urn), "domainProperties", "name") or id_of(urn))

    rows = [
        (urn, label(domain), label(parents.get(domain)), domain, written_by_toolkit(stored[urn]))
        if domain
        else (urn, None, None, None, False)
        for urn, domain in domain_of.items()
    ]
    texts: Json = dict.fromkeys(["urn", "label", "parent_label", "domain_urn"], pl.String)
    return pl.DataFrame(rows, texts | {"ours": pl.Boolean}, orient="row")


class _Assignments:
    def __init__(self, diff: Diff, choice: "DomainChoice") -> None:
        self.diff, self.choice = diff, choice
        self.as_tags = choice.publish_as == "tags"
        self.aspect = "globalTags" if self.as_tags else "domains"
        self.undecided: dict[str, str] = dict(choice.undecided.select("urn", "reason").iter_rows())
        if choice.assignments.is_empty():
            self.undecided |= dict.fromkeys(choice.scope, _EMPTY_CHOICE)
        self.inferred = set(choice.inferred)
        # The keys of the domains that each dataset or container should have.
        self.wanted: dict[str, list[str]] = {urn: [] for urn in [*choice.scope, *self.undecided]}
        for urn, key in choice.assignments.select("urn", "domain").iter_rows():
            self.wanted.setdefault(urn, []).append(key)
        # A twin matters for the domain that it may have, and for its container.
        self.stored = diff.datasets.read_with_twins(self.wanted, self.aspect, "container")
        self.definitions = Definitions(diff, choice)

    def plan(self) -> None:
        if self.choice.containers:
            self._add_containers()
        used: set[str] = set()
        for urn, keys in self.wanted.items():
            if refusal := next(filter(None, map(self._refusal_of, keys)), None):
                self.diff.skip(urn, self.aspect, refusal)
            elif urn in self.stored:
                change = self._tag(urn, keys) if self.as_tags else self._assign(urn, keys)
                if change and change.action != "skip":
                    used.update(keys)
            elif keys:
                self._miss(urn, keys)
        self.definitions.define(used)

    def _refusal_of(self, key: str) -> str | None:
        """Why the server would refuse a domain's URN, and with it a whole batch of writes."""
        return urn_problem(self.definitions.urns[key])

    def _assign(self, urn: str, keys: list[str]) -> Change | None:
        stored, describe = self.stored[urn].get("domains"), self.definitions.describe
        current = entries(stored, "domains")
        wanted = [self.definitions.urns[key] for key in keys[:1]]
        ours = current if self.diff.owns(aspect_mark(stored)) else []
        if not wanted and not ours:
            return None
        if kept := self._keep_if_unsure(urn, keys, ours, wanted):
            return kept
        if not current and not self.diff.overwrite:
            for twin in twins_of(self.stored[urn]):
                theirs = field(self.stored.get(twin), "domains", "domains")
                if theirs and theirs != wanted:
                    why = f"It would hide the domain of its twin {twin}; overwrite=True does that."
                    return self.diff.skip(urn, "domains", why, describe(theirs), describe(wanted))
        return self.diff.want(
            urn,
            "domains",
            stored,
            {"domains": wanted},
            "The chosen domain." if wanted else "We set it, and the choice no longer gives one.",
            lambda value: describe(value["domains"]),
            needs=[urn, *wanted],
        )

    def _tag(self, urn: str, keys: list[str]) -> Change | None:
        diff, stored = self.diff, self.stored[urn].get("globalTags")
        current = entries(stored, "globalTags")
        wanted = list(dict.fromkeys(self.definitions.urns[key] for key in keys))
        ours = [entry["tag"] for entry in current if diff.owns(entry_mark(entry))]
        if not wanted and not ours:
            return None
        if kept := self._keep_if_unsure(urn, keys, ours, wanted):
            return kept
        rivals = self.definitions.urns.values() if diff.overwrite and wanted else ()
        unwanted = {*ours, *rivals}.difference(wanted)
        staying = [entry for entry in current if entry["tag"] not in unwanted]
        new = [tag for tag in wanted if all(entry["tag"] != tag for entry in current)]

        def marked(tag: str) -> Json:
            return {"tag": tag, "attribution": attribution(tag, diff.projects, diff.millis, {})}

        # An entry of ours that names no project is marked again, and so comes to name this one.
        adopted = [
            each | marked(each["tag"]) if entry_mark(each) == () else each for each in staying
        ]
        removes = len(staying) < len(current)
        return diff.want(
            urn,
            "globalTags",
            stored,
            {"tags": [*adopted, *map(marked, new)]},
            "The chosen subjects, beside other people's tags.",
            lambda value: self.definitions.describe(entry["tag"] for entry in value["tags"]),
            needs=[urn, *new],
            keeps_others=True,
            action=("update" if removes else "create") if new else "remove",
        )

    def _keep_if_unsure(
        self, urn: str, keys: list[str], ours: Sequence[str], wanted: Sequence[str]
    ) -> Change | None:
        """Skip a change that takes away a domain of ours, unless the inputs show that it should."""
        going = [each for each in ours if each not in wanted]
        if not going:
            return None
        relabelled = (self.definitions.may_stand_for(each, keys) for each in going)
        reason = self.undecided.get(urn) or next(filter(None, relabelled), None)
        if not reason and urn in self.inferred:
            reason = self._models_lacking
        if not reason:
            return None
        before, after = map(self.definitions.describe, (ours, wanted))
        return self.diff.skip(urn, self.aspect, reason, before, after, is_problem=True)

    @cached_property
    def _models_lacking(self) -> str | None:
        """A sentence on the project's tables that DataHub has and the manifest does not."""
        lacking = self.diff.datasets.absent_from(self.choice.tables, self.diff.projects)
        if not lacking:
            return None
        return (
            f"This domain depends on other models, and the manifest lacks "
            f"{count(len(lacking), 'table')} that DataHub has, such as {lacking[0].unique_id}. "
            "Use a whole manifest or, if they are gone for good, delete them in DataHub."
        )

    def _miss(self, urn: str, keys: list[str]) -> None:
        after = self.definitions.describe(self.definitions.urns[key] for key in keys)
        reason, is_elsewhere = self.diff.datasets.why_absent(urn), urn in self._ingested_models
        if is_elsewhere:
            reason += " DataHub has this model under another name: is the manifest a dev target's?"
        self.diff.miss(urn, self.aspect, after, reason, is_problem=is_elsewhere)

    @cached_property
    def _ingested_models(self) -> set[str]:
        """The manifest's URNs for the nodes that DataHub has, under whichever URN."""
        ingested = {each.unique_id for each in self.diff.datasets.from_dbt}
        tables = self.choice.tables.select("urn", "unique_id")
        return {urn for urn, unique_id in tables.iter_rows() if unique_id in ingested}

    def _add_containers(self) -> None:
        """Want, for each container, the domains that all its assigned tables have in common."""
        members = self._container_members()
        if not members:
            note = "No table has a container: DataHub's warehouse ingestion makes them."
            self.diff.notes.append(note)
        containers = self.diff.client.read(members, ["containerKey", self.aspect])
        self.stored |= containers
        self.inferred |= containers.keys()
        for container in filter(containers.__contains__, members):
            assigned = [self.wanted[urn] for urn in members[container] if self.wanted[urn]]
            every_key = sorted({key for keys in assigned for key in keys})
            common = [key for key in every_key if all(key in keys for keys in assigned)]
            self.wanted[container] = common
            if every_key and not common:
                reason = f"Its tables are in several domains: {', '.join(every_key)}."
                self.diff.miss(container, self.aspect, None, reason)
            if unsure := [urn for urn in members[container] if urn in self.undecided]:
                self.undecided[container] = self.undecided[unsure[0]]

    def _container_members(self) -> dict[str, list[str]]:
        """The tables in each container. It is the warehouse's twin that has one."""
        members = defaultdict(list)
        for urn in self.wanted:
            for twin in [urn, *twins_of(self.stored.get(urn))]:
                if container := field(self.stored.get(twin), "container", "container"):
                    members[container].append(urn)
        return members
