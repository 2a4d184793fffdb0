"""The routes of DataHub's Rest.li and OpenAPI services that the SDK and the toolkit call."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any
from urllib.parse import unquote_plus

from toolkit.datahub.client import ENTITIES, Json, entity_type
from toolkit.datahub.sandbox.schema import is_known, is_timeseries, key_name, key_of, record_name
from toolkit.datahub.sandbox.store import NO_LIMIT, PreconditionFailed, Proposal, Store

_RELATIONSHIP_ASPECTS = {
    "Asserts": ["assertionInfo"],
    "AssociatedWith": ["domains"],
    "DownstreamOf": ["upstreamLineage"],
    "EditableSchemaFieldTaggedWith": ["editableSchemaMetadata"],
    "IsPartOf": ["container", "domainProperties"],
    "SchemaFieldTaggedWith": ["schemaMetadata"],
    "SiblingOf": ["siblings"],
    "TaggedWith": ["globalTags"],
}


class NotFound(Exception):
    """There is no such aspect or route."""


@dataclass
class Request:
    """One request. Each public method answers a route in ROUTES."""

    store: Store
    query: dict[str, str]
    body: Any

    def config(self) -> Json:
        return {
            "noCode": "true",
            "patchCapable": True,
            "versions": {"acryldata/datahub": {"version": f"v{self.store.mode.release}.0"}},
            "sandboxId": self.store.id,
        }

    def get_aspect(self, urn: str) -> Json:
        aspect, version = self.query["aspect"], int(self.query.get("version", 0))
        for row in self.store.history(urn, aspect, 1, version, version or NO_LIMIT):
            return {"version": version, "aspect": {record_name(aspect): row["value"]}}
        raise NotFound(f"{urn} has no {aspect}")

    def get_entity(self, urn: str) -> Json:
        wanted = self.query.get("aspects", "").removeprefix("List(").removesuffix(")")
        stored = self.store.latest([urn], wanted.split(",") if wanted else [])[urn]
        # The server makes up the key, even for an entity that does not exist.
        rows = {key_name(entity_type(urn)): {"value": key_of(urn)}} | stored
        aspects = {
            name: {"name": name, "type": "VERSIONED", "version": 0} | row
            for name, row in rows.items()
            if not is_timeseries(name)
        }
        return {"entityName": entity_type(urn), "urn": urn, "aspects": aspects}

    def get_timeseries(self) -> Json:
        limit = 1 if self.body.get("latestValue") else self.body.get("limit", 10_000)
        rows = self.store.history(self.body["urn"], self.body["aspect"], limit, *self._period())
        return {"value": {"values": [{"aspect": {"value": json.dumps(r["value"])}} for r in rows]}}

    def ingest_proposals(self) -> Json:
        proposals = self.body["proposals"] if "proposals" in self.body else [self.body["proposal"]]
        self._ingest(list(map(Proposal.from_restli, proposals)), self.body.get("async"))
        return {"value": "success"}

    def ingest_snapshot(self) -> Json:
        snapshot = self.body["entity"]["value"]
        self._ingest(Proposal.from_snapshot(snapshot, self.body.get("systemMetadata")), "false")
        return {}

    def delete(self) -> Json:
        """Rest.li's delete, which takes an entity's time series with it."""
        self.store.mode.check_may_delete()
        urn, aspect = self.body["urn"], self.body.get("aspectName")
        return {"value": {"urn": urn, "rows": self.store.delete(urn, aspect, *self._period())}}

    def search(self) -> Json:
        """By name alone, which is how the SDK finds a domain."""
        kind, [[criterion]] = self.body["entity"], [c["and"] for c in self.body["filter"]["or"]]
        matches = [
            {"entity": urn}
            for urn in self.store.urns()
            if self.store.value(urn, f"{kind}Properties").get(criterion["field"])
            in criterion["values"]
        ]
        return {"value": {"numEntities": len(matches), "entities": matches}}

    def batch_get(self) -> list[Json]:
        return self._entities((entity["urn"], entity.keys() - {"urn"}) for entity in self.body)

    def scroll(self) -> Json:
        if self.body.get("filter") or self.query.get("query", "*") != "*":
            raise NotFound("The sandbox has no search index to filter with")
        types, count = self.body.get("entities"), int(self.query.get("count", 10))
        deleted_too = self.query.get("includeSoftDelete") == "true"
        listed = (
            urn
            for urn in self.store.urns(after=self.query.get("scrollId", ""))
            if (not types or entity_type(urn) in types)
            and self.store.exists(urn)
            and (deleted_too or not self.store.value(urn, "status").get("removed"))
        )
        page = list(islice(listed, count))
        entities = self._entities((urn, self.body.get("aspects") or ()) for urn in page)
        return {"entities": entities} | ({"scrollId": page[-1]} if len(page) == count else {})

    def upsert(self, kind: str, change: str = "UPSERT") -> list[Json]:
        """An aspect that the server does not know is skipped without a word."""
        self.store.mode.check_may_edit(kind)
        proposals = [
            Proposal(e["urn"], name, a["value"], change, a.get("systemMetadata"), a.get("headers"))
            for e in self.body
            for name, a in e.items()
            if name != "urn" and not self.store.mode.lacks_aspect(kind, name)
        ]
        self._ingest(proposals, self.query.get("async", "true"))
        return [{"urn": entity["urn"]} for entity in self.body]

    def patch(self, kind: str) -> list[Json]:
        return self.upsert(kind, "PATCH")

    def delete_entity(self, urn: str, aspect: str | None) -> Json:
        """OpenAPI's delete which, like the UI's, leaves an entity's time series behind."""
        self.store.mode.check_may_delete()
        if aspect not in (None, key_name(entity_type(urn))):
            self.store.delete(urn, aspect)
        else:
            self.store.delete_versioned(urn)
        return {}

    def relationships(self) -> Json:
        if self.query["direction"] != "INCOMING":
            raise NotFound("The sandbox follows incoming relationships only")
        # The server decodes this parameter a second time.
        quoted = json.dumps(unquote_plus(self.query["urn"]), ensure_ascii=False)
        related = [
            {"urn": urn, "relationshipType": name}
            for urn in self.store.urns(containing=quoted)
            for name in self.query["relationshipTypes"].split(",")
            for aspect in _RELATIONSHIP_ASPECTS.get(name, [])
            if quoted in json.dumps(self.store.value(urn, aspect), ensure_ascii=False)
        ]
        start = int(self.query.get("start", 0))
        page = related[start : start + int(self.query.get("count", 200))]
        return {"start": start, "count": len(page), "total": len(related), "entities": page}

    def _ingest(self, proposals: list[Proposal], queued: str | None) -> None:
        for proposal in proposals:
            self.store.mode.check_may_edit(entity_type(proposal.urn))
            try:
                self.store.ingest(proposal)
            except PreconditionFailed:
                # The server checks a queued write's precondition after it has replied.
                if queued != "true":
                    raise

    def _entities(self, wanted: Iterable[tuple[str, Iterable[str]]]) -> list[Json]:
        groups: dict[tuple[str, frozenset[str]], list[str]] = defaultdict(list)
        for urn, aspects in wanted:
            groups[entity_type(urn), frozenset(aspects)].append(urn)
        entities = []
        for (kind, names), urns in groups.items():
            # Unknown aspects are dropped first, so naming only those gets all of the entity's.
            known = [name for name in names if is_known(kind, name, self.store.mode)]
            for urn, rows in self.store.latest(urns, known).items():
                if self.query.get("systemMetadata") != "true":
                    rows = {name: {"value": row["value"]} for name, row in rows.items()}
                entities.append({"urn": urn} | rows)
        return entities

    def _period(self) -> tuple[int, int]:
        return self.body.get("startTimeMillis", 0), self.body.get("endTimeMillis", NO_LIMIT)


# Each pattern matches the method, the path and, after a space, Rest.li's action.
ROUTES: dict[str, Any] = {
    "GET /(?:config|health)": Request.config,
    "GET /aspects/(.+)": Request.get_aspect,
    "GET /entitiesV2/(.+)": Request.get_entity,
    "GET /openapi/relationships/v1/?": Request.relationships,
    "POST /aspects/? ingestProposal(?:Batch)?": Request.ingest_proposals,
    "POST /aspects getTimeseriesAspectValues": Request.get_timeseries,
    "POST /entities ingest": Request.ingest_snapshot,
    "POST /entities search": Request.search,
    "POST /entities delete": Request.delete,
    f"POST {ENTITIES}/scroll": Request.scroll,
    rf"POST {ENTITIES}/\w+/batchGet": Request.batch_get,
    rf"POST {ENTITIES}/(\w+)": Request.upsert,
    rf"PATCH {ENTITIES}/(\w+)": Request.patch,
    rf"DELETE {ENTITIES}/\w+/(urn:li:.+?)(?:/(\w+))?": Request.delete_entity,
}
