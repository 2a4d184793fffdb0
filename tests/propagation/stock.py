"""DataHub's real DocPropagationAction on a graph in memory, with its writes fed back as events."""

import json
import logging
from collections import defaultdict, deque
from types import SimpleNamespace
from unittest.mock import patch

from datahub.emitter.mce_builder import make_schema_field_urn
from datahub.metadata import schema_classes as models
from datahub_actions.event import event_registry as events
from datahub_actions.event.event_envelope import EventEnvelope
from datahub_actions.pipeline.pipeline_context import PipelineContext
from datahub_actions.plugin.action.propagation.docs import propagation_action as stock

RELATIONSHIPS = {
    ("lineage", "down"): "downstream",
    ("lineage", "up"): "upstream",
    ("sibling", "all"): "sibling",
}
START = 1_000_000


def change_event(urn, operation, description, entity_type="schemaField", **parameters):
    """The event by which DataHub announces a documentation change."""
    event = {
        "entityType": entity_type,
        "entityUrn": urn,
        "category": "DOCUMENTATION",
        "operation": operation,
        "parameters": {"description": description, **parameters},
        "auditStamp": {"time": START, "actor": "urn:li:corpuser:datahub"},
        "version": 0,
    }
    body = events.EntityChangeEvent.from_json(json.dumps(event))
    return EventEnvelope(events.ENTITY_CHANGE_EVENT_V1_TYPE, body, {})


class Stock:
    """Plays the server's part: answers the action's look-ups and keeps its writes."""

    def __init__(self, lineage, **options):
        logging.getLogger(stock.__name__).setLevel(logging.ERROR)
        self.graph = self
        self.up, self.down = defaultdict(list), defaultdict(list)
        for upstream_dataset, upstream_column, dataset, column, *_ in lineage.edges.iter_rows():
            source = make_schema_field_urn(upstream_dataset, upstream_column)
            target = make_schema_field_urn(dataset, column)
            self.up[target].append(source)
            self.down[source].append(target)
        self.aspects, self.described = {}, []
        for dataset, siblings in lineage.siblings.group_by("dataset").agg("sibling").iter_rows():
            self.aspects[dataset, "siblings"] = models.SiblingsClass(siblings, primary=False)
        for row in lineage.columns.iter_rows(named=True):
            key = (row["dataset"], "schemaMetadata")
            schema = self.aspects.setdefault(key, SimpleNamespace(fields=[]))
            if row["in_schema"]:
                schema.fields.append(SimpleNamespace(fieldPath=row["column"]))
            if row["description"]:
                urn = make_schema_field_urn(row["dataset"], row["column"])
                self.described.append((urn, row["description"]))
        if (names := options.get("column_propagation_relationships")) is not None:
            members = [stock.ColumnPropagationRelationships(name) for name in names]
            options["column_propagation_relationships"] = members
        options["rate_limit_propagated_writes"] = 10**9
        self.action = stock.DocPropagationAction.create(options, PipelineContext("docs", self))
        self.queue, self.stored, self.written = deque(), {}, []

    def get_upstreams(self, entity_urn):
        return self.up[entity_urn]

    def get_downstreams(self, entity_urn):
        return self.down[entity_urn]

    def get_entity_raw(self, urn, aspects):
        return {}

    def get_aspect(self, urn, aspect):
        return self.aspects.get((_plain(urn), aspect.ASPECT_NAME))

    def emit_mcp(self, proposal):
        urn = _plain(proposal.entityUrn)
        self.aspects[urn, "documentation"] = proposal.aspect
        value = json.dumps(proposal.aspect.to_obj()).encode()
        previous = self.stored.get(urn)
        self.stored[urn] = models.GenericAspectClass(value, "application/json")
        log = events.MetadataChangeLogEvent(
            entityType="schemaField",
            changeType="UPSERT",
            entityUrn=urn,
            aspectName="documentation",
            aspect=self.stored[urn],
            previousAspectValue=previous,
        )
        self.queue.append(EventEnvelope(events.METADATA_CHANGE_LOG_EVENT_V1_TYPE, log, {}))
        detail = proposal.aspect.documentations[-1].attribution.sourceDetail
        relationship = detail["propagation_relationship"], detail["propagation_direction"]
        depth = int(detail["propagation_depth"])
        self.written.append(
            (detail["origin"], urn, depth, detail.get("via"), RELATIONSHIPS[relationship])
        )

    def run(self):
        """Announce each description. Returns (origin, column, depth, via, relationship) rows."""
        for urn, description in self.described:
            self.queue.append(change_event(urn, "ADD", description))
            while self.queue:
                self.action.act(self.queue.popleft())
        return self.written

    def run_in_name_order(self, hop_millis=100, write_millis=10):
        """The same, with the action's sets made to iterate in order, and on the simulated clock."""
        clock = SimpleNamespace(millis=0)
        ticking = SimpleNamespace(time=lambda: (clock.millis + 0.5) / 1000)
        for children in self.down.values():
            children[:] = [_Ranked(urn, rank) for rank, urn in enumerate(sorted(children))]
        with patch.object(stock, "time", ticking):
            for urn, description in self.described:
                heard, first = 0, len(self.written)
                started = clock.millis = clock.millis + START
                self.action.act(change_event(urn, "ADD", description))
                while self.queue:
                    depth = self.written[first + heard][2]
                    heard += 1
                    clock.millis = started + depth * hop_millis + heard * write_millis
                    self.action.act(self.queue.popleft())
        return self.written


class _Ranked(str):
    """Text that a set keeps in a given order, since it hashes to its rank."""

    def __new__(cls, text, rank):
        ranked = super().__new__(cls, text)
        ranked.rank = rank
        return ranked

    def __hash__(self):
        return self.rank


def _plain(urn):
    return str.__str__(urn)
