"""Our URNs and columns against those that DataHub's own dbt source emits."""

import json
from pathlib import Path

import polars as pl
import pytest
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.run.pipeline_config import PipelineConfig
from datahub.ingestion.source.dbt.dbt_core import DBTCoreSource
from datahub.metadata.schema_classes import SchemaMetadataClass, UpstreamLineageClass
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit as tk
from tests.dbt.manifests import node, write_project

OPTIONS = [
    {},
    {"target_platform": "snowflake", "env": "dev"},
    {"platform_instance": "Cadet", "target_platform_instance": "Lake"},
    {"platform_instance": "Cadet", "convert_urns_to_lowercase": True},
    {"convert_urns_to_lowercase": False, "convert_column_urns_to_lowercase": True},
    {"include_database_name": False, "target_platform": "athena"},
    {"use_identifiers": True, "drop_duplicate_sources": False},
]
pytestmark = pytest.mark.filterwarnings("ignore:use_identifiers", "ignore:add_fine_grained")


def ingest(folder, options):
    """The dataset URNs that DataHub emits, and the column descriptions of each."""
    # DataHub drops a node whose column lacks the data_type key, as Fusion's do.
    manifest = json.loads((folder / "manifest.json").read_bytes())
    for entry in (manifest["nodes"] | manifest["sources"]).values():
        for column in entry.get("columns", {}).values():
            column.setdefault("data_type", None)
    Path("ingested.json").write_text(json.dumps(manifest))
    config = {
        "manifest_path": "ingested.json",
        "write_semantics": "OVERRIDE",
        "incremental_lineage": False,
        "infer_dbt_schemas": False,
        "include_column_lineage": False,
        "entities_enabled": {"semantic_models": "NO", "test_definitions": "NO"},
        **options,
    }
    if (folder / "catalog.json").exists():
        config["catalog_path"] = str(folder / "catalog.json")
    recipe = PipelineConfig.model_validate({"source": {"type": "dbt", "config": config}})
    source = DBTCoreSource.create(config, PipelineContext("test", pipeline_config=recipe))
    urns, columns = set(), {}
    for unit in source.get_workunits():
        if unit.get_urn().startswith("urn:li:dataset:"):
            urns.add(unit.get_urn())
            # A source's warehouse twin appears only as its upstream.
            if lineage := unit.get_aspect_of_type(UpstreamLineageClass):
                urns |= {upstream.dataset for upstream in lineage.upstreams}
            if schema := unit.get_aspect_of_type(SchemaMetadataClass):
                columns[unit.get_urn()] = {f.fieldPath: f.description for f in schema.fields}
    return urns, columns


def assert_same_as_datahub(folder, options):
    project = tk.load_dbt(folder, **options)
    platform = project.parts[0].options.target_platform
    urns, columns = ingest(folder, {"target_platform": platform} | options)
    nodes = project.nodes.filter("ingested")
    assert {*nodes["urn"], *nodes["target_urn"].drop_nulls()} == urns
    alone = nodes.filter(pl.col("urn").is_unique(), pl.col("target_urn").is_not_null())
    for unique_id, urn in alone.select("unique_id", "urn").iter_rows():
        ours = project.columns.filter(unique_id=unique_id).select("column", "description")
        assert dict(ours.iter_rows()) == columns[urn]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_samples(samples, options):
    assert_same_as_datahub(samples / "target", options)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_corpus(corpus_project, options):
    assert_same_as_datahub(corpus_project, options)


names = st.text('aB_ .,()"é%/␟', min_size=1, max_size=5).map(lambda text: f"T{text}")


@settings(max_examples=15)
@given(names, names, names, st.none() | names, st.sampled_from(OPTIONS))
def test_awkward_names(tmp_path, model, source, identifier, database, options):
    declared = {"Id": {"name": "Id", "description": "The key.", "data_type": None}}
    write_project(
        tmp_path,
        node("m", alias=model, database=database, columns=declared),
        node(source, "source", identifier=identifier, database=database),
        node(model, "source", package="other", database=database),
        node("e", config={"materialized": "ephemeral"}),
        catalog={"model.shop.m": {"ID": "A comment.", "note": "Only a comment.", "bare": None}},
    )
    assert_same_as_datahub(tmp_path, options)
