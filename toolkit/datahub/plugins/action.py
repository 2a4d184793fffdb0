"""A `datahub actions` plug-in that keeps the safe copies of descriptions up to date."""

import logging
import time
from typing import Any, Self

import polars as pl

from toolkit.datahub.client import Aspects, Client, entity_type
from toolkit.datahub.hub import Hub
from toolkit.datahub.lineage import (
    ASPECTS,
    by_name,
    column_of,
    field_urn,
    from_aspects,
    is_deleted,
    twins_of,
)
from toolkit.datahub.publishing import Plan
from toolkit.dbt import load_dbt
from toolkit.errors import ToolkitError, missing_extra
from toolkit.files import convert
from toolkit.lineage import Lineage, trace_project, with_kinds
from toolkit.propagation import Options, family, propagate_around, read_options, saved_options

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

    An event only says where to look. The texts come from the server, so a late or repeated event
    does no harm. The config is `propagate`'s options, and:

        dbt, recipe: As for `load_dbt`. They supply the kind of each edge.
        choice: A saved propagation choice, which options in the config override.
        allow_removals: Let one event retract any number of copies.
    """

    def __init__(self, config: dict[str, Any], hub: Hub) -> None:
        self._hub, self._overrides = hub, dict(config)
        self._dbt = self._overrides.pop("dbt", None)
        self._recipe = self._overrides.pop("recipe", None)
        self._choice = self._overrides.pop("choice", None)
        allowed = self._overrides.pop("allow_removals", False)
        self._allows_removals = convert(allowed, bool, "allow_removals in the action's config")
        if not (self._options().trust_unknown or self._dbt or self._recipe):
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
        dataset, column = edited
        options = self._options()
        is_switched_on = options.columns_enabled if column else options.datasets_enabled
        if not (options.enabled and is_switched_on):
            return
        reach = propagate_around(self._surroundings(dataset, column), dataset, column, options)
        if not reach.scope.is_empty():
            self._publish(urn, self._hub.plan(reach))

    def close(self) -> None:
        self._hub.close()

    def _options(self) -> Options:
        """Read for each event, so that a new `reject` in the saved choice holds at once."""
        saved = saved_options(self._choice).changed() if self._choice else {}
        return read_options(None, saved | self._overrides)

    def _publish(self, urn: str, plan: Plan) -> None:
        # These only warn: an origin may just lie outside the part of the lineage that was read.
        for problem in plan.problems:
            log.warning("%s: %s", urn, problem)
        limited = plan if self._allows_removals else plan.limit_removals()
        log.info("%s: %s", urn, limited.apply(receipt=False).summary())
        if refusals := [each for each in limited.problems if each not in plan.problems]:
            raise ToolkitError(f"{urn}: {' '.join(refusals)}")

    def _surroundings(self, dataset: str, column: str | None) -> Lineage:
        """The lineage of the tables that hold a column's family, and of their neighbours."""
        search = _Search(self._hub.client, dataset, column)
        to_visit = {dataset}
        while True:
            while to_visit:
                search.visit(to_visit)
                to_visit = search.unvisited(from_aspects(search.entities.items()))
            search.read_columns()
            # Only the kinds show relatives across a union. Adding them is slow, so it comes last.
            lineage = self._with_kinds(from_aspects(search.entities.items()))
            if not (to_visit := search.unvisited(lineage)):
                return lineage

    def _with_kinds(self, on_server: Lineage) -> Lineage:
        if time.monotonic() > self._traced_at + DBT_RELOAD_SECONDS:
            self._trace()
        nearby = pl.col("dataset").is_in(on_server.datasets["dataset"].implode())
        traced = self._traced
        nearby_part = Lineage(
            traced.columns.filter(nearby),
            traced.edges.filter(nearby),
            traced.siblings.filter(nearby),
            gaps=traced.gaps.filter(nearby),
            datasets=traced.datasets.filter(nearby),
        )
        return with_kinds(on_server, nearby_part)

    def _trace(self) -> None:
        has_project = self._dbt or self._recipe
        self._traced = (
            trace_project(load_dbt(self._dbt, recipe=self._recipe)) if has_project else Lineage()
        )
        self._traced_at = time.monotonic()


class _Search:
    """Reads the server outward from one column, a table at a time."""

    def __init__(self, client: Client, dataset: str, column: str | None) -> None:
        self._client, self._dataset, self._column = client, dataset, column
        self._visited: set[str] = set()
        self.entities: dict[str, Aspects] = {}

    def visit(self, datasets: set[str]) -> None:
        """Read some datasets, their twins, and whatever is made from either."""
        self._read(datasets)
        twins = {twin for urn in datasets for twin in twins_of(self.entities.get(urn))}
        new = (datasets | twins) - self._visited
        self._read(new.union(*(self._client.referrers(urn, _READERS) for urn in sorted(new))))
        self._visited |= new

    def unvisited(self, lineage: Lineage) -> set[str]:
        """The datasets that hold some of the column's family, and have yet to be visited."""
        return set(family(lineage, self._dataset, self._column)["dataset"]) - self._visited

    def read_columns(self) -> None:
        """Read the visited datasets' columns, whose entries may describe them."""
        self._read(
            {
                field_urn(urn, listed["fieldPath"])
                for urn in self._visited
                for listed in by_name(self.entities.get(urn, {})).values()
            }
        )

    def _read(self, urns: set[str]) -> None:
        """Add what lineage needs of some entities, unless they are soft-deleted."""
        for kind, aspects in ASPECTS.items():
            unread = sorted(urn for urn in urns - self.entities.keys() if entity_type(urn) == kind)
            for urn, entity in self._client.read(unread, [*aspects, "status"]).items():
                if not is_deleted(entity):
                    self.entities[urn] = entity
