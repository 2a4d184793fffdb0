"""A `datahub actions` plug-in that keeps the safe copies of descriptions up to date."""

import logging
import time
from typing import Any, Self

import polars as pl
from datahub.emitter.mce_builder import make_schema_field_urn

from toolkit.datahub.client import Aspects, Client, entity_type
from toolkit.datahub.hub import Hub
from toolkit.datahub.lineage import ASPECTS, column_of, from_aspects
from toolkit.datahub.planning import is_deleted
from toolkit.dbt import load_dbt
from toolkit.errors import ToolkitError, missing_extra
from toolkit.lineage import Lineage, trace_project, with_kinds
from toolkit.propagation import Reach
from toolkit.propagation.network import Array, Network
from toolkit.propagation.options import read_options

try:
    from datahub_actions.action.action import Action
    from datahub_actions.event.event_envelope import EventEnvelope
    from datahub_actions.event.event_registry import EntityChangeEvent
    from datahub_actions.pipeline.pipeline_context import PipelineContext
except ImportError as error:
    raise missing_extra("actions", "The propagation plug-in") from error

log = logging.getLogger(__name__)
DBT_RELOAD_SECONDS = 900
_READERS = ("DownstreamOf", "SiblingOf", "Consumes", "Produces")


class PropagationAction(Action):  # type: ignore[misc]
    """On each documentation event, plans and applies the backfill around that one column.

    Its config is `propagate`'s options, with `dbt` or `recipe` (as for `load_dbt`) to supply the
    kind of each edge. An event only says where to look: the texts come from the server, so a late
    or repeated event does no harm.
    """

    def __init__(self, config: dict[str, Any], hub: Hub) -> None:
        config = dict(config)
        self._dbt, self._recipe = config.pop("dbt", None), config.pop("recipe", None)
        self._hub, self._options = hub, read_options(None, config)
        if not (self._dbt or self._recipe or self._options.trust_unknown):
            raise ToolkitError(
                "DataHub does not hold which edges are copies, so this action would write nothing. "
                "Add `recipe` or `dbt` to its config, or `trust_unknown: true`."
            )
        self._trace()

    @classmethod
    def create(cls, config_dict: dict[str, Any] | None, ctx: PipelineContext) -> Self:
        if ctx.graph is None:
            raise ToolkitError("The action's file names no server. Add `datahub: {server: URL}`.")
        graph = ctx.graph.graph
        return cls(config_dict or {}, Hub(Client(graph.config.server, graph.session)))

    def act(self, event: EventEnvelope) -> None:
        change = event.event
        if not isinstance(change, EntityChangeEvent) or change.category != "DOCUMENTATION":
            return
        urn = change.entityUrn
        edited = (urn, None) if entity_type(urn) == "dataset" else column_of(urn)
        # A propagated copy, ours included, names its origin.
        if not edited or change.safe_parameters.get("origin"):
            return
        switch = self._options.columns_enabled if edited[1] else self._options.datasets_enabled
        if not (self._options.enabled and switch):
            return
        network = Network.of(self._with_kinds(self._surroundings(*edited)))
        reach = Reach.over(network, self._options, _family(network, *edited))
        if reach.covered.any():
            receipt = self._hub.plan(reach).apply(receipt=False)
            log.info("%s: %s", urn, receipt.summary())

    def close(self) -> None:
        self._hub.close()

    def _surroundings(self, dataset: str, column: str | None) -> Lineage:
        """The lineage of the datasets that hold a column's family, and of their neighbours."""
        client = self._hub.client
        held: dict[str, Aspects] = {}
        opened, found = set[str](), {dataset}
        while found:
            opened |= found
            readers = (client.referrers(urn, _READERS) for urn in sorted(found))
            held |= _read(client, found.union(*readers).difference(held))
            network = Network.of(from_aspects(held.items()))
            family = network.nodes.filter(_family(network, dataset, column))
            found = set(family["dataset"]) - opened
        fields = {
            make_schema_field_urn(urn, field["fieldPath"])
            for urn in opened
            if (schema := held.get(urn, {}).get("schemaMetadata"))
            for field in schema.value["fields"]
        }
        return from_aspects((held | _read(client, fields)).items())

    def _with_kinds(self, held: Lineage) -> Lineage:
        if time.monotonic() > self._traced_at + DBT_RELOAD_SECONDS:
            self._trace()
        nearby = pl.col("dataset").is_in(held.datasets["dataset"].implode())
        traced = self._traced
        frames = (traced.columns, traced.edges, traced.siblings, traced.gaps)
        columns, edges, siblings, gaps = (frame.filter(nearby) for frame in frames)
        return with_kinds(held, Lineage(columns, edges, siblings, gaps=gaps))

    def _trace(self) -> None:
        wanted = self._dbt or self._recipe
        self._traced = (
            trace_project(load_dbt(self._dbt, recipe=self._recipe)) if wanted else Lineage()
        )
        self._traced_at = time.monotonic()


def _read(client: Client, urns: set[str]) -> dict[str, Aspects]:
    """What lineage needs of some entities, leaving out those that are soft-deleted."""
    found: dict[str, Aspects] = {}
    for kind, aspects in ASPECTS.items():
        found |= client.read(
            sorted(u for u in urns if entity_type(u) == kind), [*aspects, "status"]
        )
    return {urn: aspects for urn, aspects in found.items() if not is_deleted(aspects)}


def _family(network: Network, dataset: str, column: str | None) -> Array:
    named = pl.col("column").str.to_lowercase().eq_missing(column and column.lower())
    return network.family(
        network.nodes.select(named & (pl.col("dataset") == dataset)).to_series().to_numpy()
    )
