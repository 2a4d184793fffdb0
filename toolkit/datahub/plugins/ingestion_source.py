"""The `toolkit-domains` source, which applies a saved domain choice under `datahub ingest`."""

from collections.abc import Iterable
from typing import Any

from datahub.configuration.common import ConfigModel
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.api.decorators import config_class, platform_name
from datahub.ingestion.api.source import Source, SourceReport
from datahub.ingestion.api.workunit import MetadataWorkUnit

from toolkit.datahub.client import Client
from toolkit.datahub.hub import Hub
from toolkit.dbt import load_dbt
from toolkit.domains import load_choice
from toolkit.errors import ToolkitError


class DomainSourceConfig(ConfigModel):
    """The saved choice, and the arguments of `load_dbt` and `Hub.plan`."""

    choice: str
    dbt: str | list[str] | None = None
    recipe: str | None = None
    urn_options: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    overwrite: bool = False
    allow_removals: bool = False


@platform_name("dbt")
@config_class(DomainSourceConfig)
class DomainSource(Source):
    """Plans against the recipe's server, and leaves the writing to the recipe's sink."""

    def __init__(self, config: DomainSourceConfig, ctx: PipelineContext) -> None:
        super().__init__(ctx)
        self.config = config
        self.report = SourceReport()

    def get_report(self) -> SourceReport:
        return self.report

    def get_workunits(self) -> Iterable[MetadataWorkUnit]:
        # The inherited method would add unconditional writes of its own, and would replace the
        # run id by which the next run knows our writes from a person's.
        try:
            for unit in self.get_workunits_internal():
                self.report.report_workunit(unit)
                yield unit
        except ToolkitError as error:
            self.report.failure("Cannot plan the domains", context=str(error))

    def get_workunits_internal(self) -> Iterable[MetadataWorkUnit]:
        config, graph = self.config, self.ctx.graph
        if graph is None:
            raise ToolkitError(
                "A plan needs a server to compare with. Use a datahub-rest sink or datahub_api."
            )
        project = load_dbt(config.dbt, recipe=config.recipe, **config.urn_options)
        hub = Hub(Client(graph.config.server.rstrip("/"), graph.session))
        choice = load_choice(config.choice, project)
        plan = hub.plan(choice, overwrite=config.overwrite).require_tables(project)
        if not config.allow_removals:
            plan = plan.limit_removals()
        for problem in plan.problems:
            self.report.failure("Not all the domains were published", context=problem)
        self.report.info("Planned", context=plan.summary())
        for urn, reason in plan.skipped.select("urn", "reason").iter_rows():
            self.report.warning("Skipped", context=f"{urn}: {reason}", log=False)
        for proposal in plan.proposals():
            yield MetadataChangeProposalWrapper.from_obj_require_wrapper(proposal).as_workunit()
