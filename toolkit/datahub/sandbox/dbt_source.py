"""Runs DataHub's own dbt source, without a pipeline and without a server."""

import logging
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.run.pipeline_config import FlagsConfig
from datahub.ingestion.source.dbt.dbt_common import DBTNode
from datahub.ingestion.source.dbt.dbt_core import DBTCoreConfig, DBTCoreSource
from datahub.metadata.schema_classes import MetadataChangeEventClass
from sqlglot.dialects import DuckDB

from toolkit.datahub.client import Json
from toolkit.datahub.sandbox.schema import as_json
from toolkit.datahub.sandbox.store import Proposal


class _Context(PipelineContext):
    # The inherited property builds these anew, twice for each record.
    flags = FlagsConfig.model_validate({})


class _QuickDuckDB(DuckDB):  # type: ignore[misc]
    """sqlglot takes 2 ms to make a generator of DuckDB's SQL, and the source makes 20 a model."""

    def generator(self, **options: Any) -> Any:
        return _duckdb_generator(**options)


@cache
def _duckdb_generator(**options: Any) -> Any:
    return DuckDB().generator(**options)


class DbtSource(DBTCoreSource):
    """Without column lineage, it parses only the SQL that it needs to infer a schema."""

    def __init__(self, config: Json, *, column_lineage: bool) -> None:
        settings = {
            "include_column_lineage": column_lineage,
            # Only the UI shows compiled SQL, and formatting it means parsing it.
            "include_compiled_code": False,
            # The default semantics merge with a server's metadata, and so need a connection.
            "write_semantics": "OVERRIDE",
        }
        # A Pipeline would ask the internet for DataHub's latest version.
        context = _Context(run_id=f"dbt-{uuid.uuid4()}")
        super().__init__(DBTCoreConfig.model_validate(config | settings), context)

    def proposals(self) -> Iterator[Proposal]:
        for unit in self.get_workunits():
            record, system = unit.metadata, as_json(unit.metadata.systemMetadata)
            if isinstance(record, MetadataChangeEventClass):
                urn, aspects = record.proposedSnapshot.urn, record.proposedSnapshot.aspects
                for aspect in aspects:
                    yield Proposal(urn, aspect.ASPECT_NAME, as_json(aspect), system=system)
            elif isinstance(record, MetadataChangeProposalWrapper):
                urn, name = str(record.entityUrn), str(record.aspectName)
                yield Proposal(urn, name, as_json(record.aspect), str(record.changeType), system)
            else:
                yield Proposal.from_restli(as_json(record))

    def get_excluded_workunit_processors(self) -> list[Any]:
        # It serialises every aspect, only to trim those that would not fit in a request.
        too_slow = "EnsureAspectSizeProcessor"
        return [*super().get_excluded_workunit_processors(), too_slow]  # type: ignore[no-untyped-call]

    def create_target_platform_mces(self, dbt_nodes: list[DBTNode]) -> Iterable[Any]:
        if not self.config.include_column_lineage:
            # The source links each column to its twin's, whatever that setting says.
            dbt_nodes = [replace(node, columns=[]) for node in dbt_nodes]
        return super().create_target_platform_mces(dbt_nodes)

    def _parse_cll(self, node: DBTNode, *context: Any) -> Any:
        if node.dbt_adapter == "duckdb":
            node = replace(node, dbt_adapter=_QuickDuckDB())
        return super()._parse_cll(node, *context)

    def _determine_cll_required_nodes(
        self, all_nodes_map: dict[str, DBTNode]
    ) -> tuple[set[str], set[str]]:
        """The nodes whose schemas are loaded, and those whose SQL is parsed."""
        loaded, parsed = super()._determine_cll_required_nodes(all_nodes_map)
        if not self.config.include_column_lineage:
            parsed = {name for name in parsed if not all_nodes_map[name].columns}
        return loaded, parsed


@contextmanager
def source_silenced() -> Iterator[None]:
    """The source warns of options and SQL that are no concern of someone trying a plan."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ["datahub", "sqlglot"])}
    try:
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
