"""Fills the stand-in from a dbt project, in two passes of DataHub's own dbt source.

The first pass ingests everything but column lineage, which takes most of the time and which a
plan never reads. The second adds it, when a request first touches `upstreamLineage`. Until then
the store keeps a copy of the artifacts, since the user's own may change.
"""

import tempfile
import warnings
from pathlib import Path

from toolkit.collector import collector_paused
from toolkit.datahub.sandbox.schema import Invalid
from toolkit.datahub.sandbox.store import LINEAGE, Proposal, Store, Unparsed
from toolkit.dbt import Project
from toolkit.display import count, progress
from toolkit.errors import ToolkitError


def seed(store: Store, project: Project) -> None:
    """The first pass."""
    from toolkit.datahub.sandbox.dbt_source import DbtSource, source_silenced

    for part in project.parts:
        with tempfile.TemporaryDirectory() as folder, store.seeding(), source_silenced():
            config = part.ingestion_config(Path(folder))
            try:
                source = DbtSource(config, column_lineage=False)
                with collector_paused():
                    for proposal in progress(source.proposals(), f"Ingesting {part.name}"):
                        _ingest_keeping_tags(store, proposal)
            except (AssertionError, Invalid, LookupError, TypeError, ValueError) as error:
                raise ToolkitError(
                    f"DataHub's dbt source cannot ingest {part.artifacts.manifest}: {error!r}. "
                    "Write the manifest again with `dbt docs generate`."
                ) from error
            manifest = Path(config.pop("manifest_path")).read_bytes()
            catalog = config.pop("catalog_path", None)
            store.keep(
                Unparsed(part.name, config, manifest, catalog and Path(catalog).read_bytes())
            )
        if dropped := source.report.node_extraction_failures:
            warnings.warn(
                f"DataHub's dbt source cannot read {count(dropped, 'node')} of {part.name}, like "
                f"{next(iter(source.report.node_extraction_failures_list))}, and a real ingestion "
                "would leave them out too. With dbt Fusion, give it a catalog that has them.",
                stacklevel=3,
            )


def add_column_lineage(store: Store) -> None:
    """The second pass."""
    from toolkit.datahub.sandbox.dbt_source import DbtSource, source_silenced

    with tempfile.TemporaryDirectory() as folder, store.seeding(), source_silenced():
        for project in store.take_unparsed():
            config = dict(project.config)
            for kind, content in (("manifest", project.manifest), ("catalog", project.catalog)):
                if content:
                    path = Path(folder, f"{kind}.json")
                    path.write_bytes(content)
                    config[f"{kind}_path"] = str(path)
            proposals = DbtSource(config, column_lineage=True).proposals()
            for proposal in progress(proposals, f"Parsing the SQL of {project.name}"):
                # A dataset that was deleted since the first pass stays deleted.
                if proposal.aspect == LINEAGE and store.history(proposal.urn, LINEAGE):
                    store.write(proposal)


def _ingest_keeping_tags(store: Store, proposal: Proposal) -> None:
    """As in a real ingestion, the tags that a sandbox's file already holds stay."""
    if proposal.aspect == "globalTags" and proposal.change == "UPSERT":
        existing = store.value(proposal.urn, "globalTags").get("tags", [])
        existing_urns = {entry["tag"] for entry in existing}
        new = [entry for entry in proposal.value["tags"] if entry["tag"] not in existing_urns]
        if existing and not new:
            return
        proposal.value = {"tags": existing + new}
    store.ingest(proposal)
