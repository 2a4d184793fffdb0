"""Fills the stand-in by running DataHub's own dbt source."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

from datahub.emitter.serialization_helper import pre_json_transform
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.source.dbt.dbt_core import DBTCoreConfig, DBTCoreSource
from sqlglot.dialects import Dialect, DuckDB

from toolkit.datahub.client import Json
from toolkit.datahub.sandbox.schema import Invalid
from toolkit.datahub.sandbox.store import Proposal, Store
from toolkit.dbt import Project
from toolkit.display import count, progress
from toolkit.errors import ToolkitError


@contextmanager
def _reusing_generators() -> Iterator[None]:
    """sqlglot takes 2 ms to make a generator of DuckDB's SQL, and the source makes 20 a model."""
    make = cache(lambda **options: Dialect.generator(DuckDB(), **options))
    with patch.object(DuckDB, "generator", lambda _dialect, **options: make(**options)):
        yield


@_reusing_generators()
def seed(store: Store, project: Project) -> None:
    for part in project.parts:
        with tempfile.TemporaryDirectory() as folder, store.transaction(), _quiet():
            # The default semantics merge with a server's metadata, and so need a connection.
            config = part.ingestion_config(Path(folder)) | {"write_semantics": "OVERRIDE"}
            try:
                # A Pipeline would ask the internet for DataHub's latest version.
                source = DBTCoreSource(DBTCoreConfig.model_validate(config), PipelineContext("dbt"))
                for unit in progress(source.get_workunits(), f"Ingesting {part.name}"):
                    for proposal in _proposals(pre_json_transform(unit.metadata.to_obj())):
                        _ingest(store, proposal)
            except (AssertionError, Invalid, LookupError, TypeError, ValueError) as error:
                raise ToolkitError(
                    f"DataHub's dbt source cannot ingest {part.artifacts.manifest}: {error!r}. "
                    "Write the manifest again with `dbt docs generate`."
                ) from error
        if dropped := source.report.node_extraction_failures:
            warnings.warn(
                f"DataHub's dbt source cannot read {count(dropped, 'node')} of {part.name}, like "
                f"{next(iter(source.report.node_extraction_failures_list))}, and a real ingestion "
                "would leave them out too. With dbt Fusion, give it a catalog that has them.",
                stacklevel=3,
            )


def _ingest(store: Store, proposal: Proposal) -> None:
    """As under those default semantics, the tags that a sandbox's file already holds stay."""
    if proposal.aspect == "globalTags" and proposal.change == "UPSERT":
        held = store.value(proposal.urn, "globalTags").get("tags", [])
        new = [e for e in proposal.value["tags"] if e["tag"] not in [h["tag"] for h in held]]
        if held and not new:
            return
        proposal.value = {"tags": held + new}
    store.ingest(proposal)


def _proposals(record: Json) -> list[Proposal]:
    if "proposedSnapshot" in record:
        return Proposal.from_snapshot(record["proposedSnapshot"], None)
    return [Proposal.from_restli(record)]


@contextmanager
def _quiet() -> Iterator[None]:
    """The source warns of options and SQL that are no concern of someone trying a plan."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
