"""Lineage from a server and from a metadata file, both written with DataHub's own SDK."""

import json
from pathlib import Path

import pytest
from datahub.emitter.mce_builder import make_dataset_urn, make_schema_field_urn
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.rest_emitter import DataHubRestEmitter
from datahub.ingestion.sink.file import write_metadata_file
from datahub.metadata import schema_classes as aspects
from datahub.specific.dataset import DatasetPatchBuilder
from datahub.utilities.urns.field_paths import get_simple_field_path_from_v2_field_path
from polars.testing import assert_frame_equal

import toolkit as tk
from tests.dbt.manifests import node
from tests.lineage.ingestion import COMMON, ingest, shop
from tests.lineage.projects import load, model, written
from toolkit.datahub import client
from toolkit.datahub.lineage import metadata_file, plain_path

A, B, C = (make_dataset_urn("hive", name) for name in "abc")
CITY = "[version=2.0].[type=struct].[type=struct].address.[type=string].city"
STAMP = aspects.AuditStampClass(0, "urn:li:corpuser:test")


def proposal(urn, aspect):
    return MetadataChangeProposalWrapper(entityUrn=urn, aspect=aspect)


def schema(urn, descriptions):
    kind = aspects.SchemaFieldDataTypeClass(aspects.StringTypeClass())
    fields = [
        aspects.SchemaFieldClass(path, kind, "text", description=text)
        for path, text in descriptions.items()
    ]
    raw = aspects.OtherSchemaClass("")
    return proposal(
        urn, aspects.SchemaMetadataClass("s", "urn:li:dataPlatform:hive", 0, "", raw, fields)
    )


def link(upstream, downstream):
    urns = [make_schema_field_urn(*end) if end[1] else end[0] for end in (upstream, downstream)]
    return aspects.FineGrainedLineageClass("FIELD_SET", "FIELD", urns[:1], urns[1:])


def reads(urn, parent, *links):
    upstreams = [aspects.UpstreamClass(parent, "TRANSFORMED")]
    return proposal(urn, aspects.UpstreamLineageClass(upstreams, list(links) or None))


def documented(urn, text, **detail):
    attribution = aspects.MetadataAttributionClass(0, STAMP.actor, sourceDetail=detail)
    entry = aspects.DocumentationAssociationClass(text, attribution)
    return proposal(urn, aspects.DocumentationClass([entry]))


@pytest.fixture(params=["server", "file"])
def read(request, monkeypatch):
    monkeypatch.setattr(client, "READ_BATCH", 2)

    def from_file(*proposals):
        write_metadata_file(Path("metadata.json"), list(proposals))
        return tk.column_lineage("metadata.json")

    def from_server(*proposals):
        with tk.sandbox() as hub:
            emitter = DataHubRestEmitter(hub.url, hub.token, openapi_ingestion=False)
            for each in proposals:
                emitter.emit(each)
            emitter.close()
            return tk.column_lineage(hub)

    return from_server if request.param == "server" else from_file


def test_paths_are_plain_and_spelled_as_in_the_schema(read):
    lineage = read(
        schema(A, {CITY: "A city.", "Net (a, b) 5%20": None}),
        schema(B, {"Town": None}),
        reads(
            B,
            A,
            link((A, "address.city"), (B, "town")),
            link((A, CITY), (B, "gone")),
            link((A, "Net (a, b) 5%20"), (B, "gone")),
        ),
    )
    assert set(lineage.edges[:, :5].rows()) == {
        (A, "address.city", B, "Town", "unknown"),
        (A, "address.city", B, "gone", "unknown"),
        (A, "Net (a, b) 5%20", B, "gone", "unknown"),
    }
    assert set(lineage.columns[:, :5].drop("resolved").rows()) == {
        (A, "address.city", "A city.", True),
        (A, "Net (a, b) 5%20", None, True),
        (B, "Town", None, True),
        (B, "gone", None, False),
    }


@pytest.mark.parametrize(
    "path", [CITY, "a[0].b", "[version=2.0].[key=True].[type=array].[type=union].[type=int].n"]
)
def test_plain_paths_are_datahubs(path):
    assert plain_path(path) == get_simple_field_path_from_v2_field_path(path)


def test_descriptions_are_those_that_people_wrote(read):
    names = ["kept", "cleared", "noted", "copied", "guessed"]
    edits = [
        aspects.EditableSchemaFieldInfoClass(path, description=text)
        for path, text in [("address.city", "Edited."), ("cleared", ""), ("kept", None)]
    ]
    lineage = read(
        schema(A, dict.fromkeys(names) | dict.fromkeys([CITY, "kept", "cleared"], "Ingested.")),
        proposal(A, aspects.EditableSchemaMetadataClass(edits, STAMP, STAMP)),
        proposal(A, aspects.DatasetPropertiesClass(description="Ingested.")),
        proposal(A, aspects.EditableDatasetPropertiesClass(STAMP, STAMP, description="Edited.")),
        documented(make_schema_field_urn(A, "kept"), "Hidden.", ui="true"),
        documented(make_schema_field_urn(A, "noted"), "Noted.", ui="true"),
        documented(make_schema_field_urn(A, "copied"), "Copied.", propagated="true"),
        documented(make_schema_field_urn(A, "guessed"), "Guessed.", inferred="true"),
    )
    described = lineage.columns.select("column", "description").drop_nulls()
    assert dict(described.rows()) == {
        "address.city": "Edited.",
        "kept": "Ingested.",
        "noted": "Noted.",
    }
    assert lineage.datasets[:, :4].rows() == [(A, "Edited.", True, A)]


def test_a_text_typed_on_one_twin_hides_the_ingested_text_of_the_other(read):
    edits = [aspects.EditableSchemaFieldInfoClass("X", description="Typed.")]
    lineage = read(
        schema(A, {"x": "Ingested.", "y": "Ours."}),
        proposal(A, aspects.SiblingsClass([B], primary=True)),
        schema(B, {"X": None, "Y": "The twin's."}),
        proposal(B, aspects.EditableSchemaMetadataClass(edits, STAMP, STAMP)),
    )
    described = lineage.columns.select("column", "description").drop_nulls()
    assert dict(described.rows()) == {"X": "Typed.", "y": "Ours.", "Y": "The twin's."}


def test_lineage_without_columns_is_a_gap(read):
    lineage = read(reads(B, A), reads(C, A, link((A, "x"), (C, "y")), link((B, None), (C, "y"))))
    assert lineage.gaps.select("dataset", "column").rows() == [(B, None), (C, "y")]
    assert lineage.columns.filter(dataset=C)["resolved"].to_list() == [False]


def test_patches_jobs_and_soft_deletion(read):
    patch = DatasetPatchBuilder(B).add_sibling(A)
    patch.add_fine_grained_lineage(link((A, "x"), (B, "x")))
    patch.remove_fine_grained_lineage(link((A, "old"), (B, "x")))
    job = aspects.DataJobInputOutputClass([A], [B], fineGrainedLineages=[link((A, "p"), (B, "q"))])
    lineage = read(
        *DatasetPatchBuilder(B).add_fine_grained_lineage(link((A, "old"), (B, "x"))).build(),
        *patch.build(),
        proposal("urn:li:dataJob:(urn:li:dataFlow:(airflow,flow,prod),task)", job),
        reads(C, A, link((A, "x"), (C, "x"))),
        proposal(C, aspects.StatusClass(removed=True)),
    )
    assert set(lineage.edges[:, :5].rows()) == {
        (A, "x", B, "x", "copy"),
        (A, "p", B, "q", "unknown"),
    }
    assert lineage.siblings.rows() == [(A, B), (B, A)]


def test_nothing_to_read(read):
    assert read().columns.is_empty()


def test_a_project_adds_the_kinds():
    project = shop("snowflake")
    expected = tk.column_lineage(project)
    with tk.sandbox(project) as hub:
        bare, found = tk.column_lineage(hub), tk.column_lineage(hub, project=project)
        single = tk.column_lineage(hub, project=project, twins=False)
        with pytest.raises(tk.ToolkitError, match="recipe="):
            tk.column_lineage(hub, project=shop("snowflake", env="DEV"))
    assert set(bare.between_tables()["kind"]) == {"unknown"}
    assert set(single.edges.rows()) == set(expected.without_twins().edges.rows())
    for frame in ("columns", "edges", "siblings", "gaps", "datasets"):
        assert_frame_equal(getattr(found, frame), getattr(expected, frame), check_row_order=False)


def test_a_column_is_not_resolved_where_datahub_lost_one_of_its_parents():
    kept = node("kept", "source", identifier="kept", **COMMON)
    lost = node("lost", "source", identifier="lost_v2", **COMMON)
    sql = "select x from db.main.kept union all select x from db.main.lost_v2"
    catalog = {"kept": ["x"], "lost": ["x"], "m": ["x"]}
    project = load(kept, lost, model("m", sql, kept, lost, **COMMON), catalog=catalog)
    lineage = tk.column_lineage(ingest(project), project=project, twins=False)
    assert written(lineage) == {"x": "kept.x copy, ?"}
    assert "identifier" in lineage.gaps["remedy"].item()


def test_a_file_with_a_byte_order_mark_serialised_aspects_and_deletions():
    records = [schema(A, {"x": "Café."}).to_obj(), schema(B, {"y": None}).to_obj()]
    records.append({"entityUrn": B, "changeType": "DELETE", "aspectName": "schemaMetadata"})
    Path("my file.json").write_text(json.dumps(records, indent=1), "utf-8-sig", newline="\r\n")
    assert tk.column_lineage("my file.json").columns[:, :5].rows() == [
        (A, "x", "Café.", True, True)
    ]


@pytest.mark.parametrize(
    "content",
    [
        '[{"entityUrn": "urn',
        '{"metadata": {}, "nodes": {}}',
        "[1]",
        '[{"x": ' + "[" * 100_000,
        json.dumps([{"entityUrn": A, "aspectName": "schemaMetadata", "aspect": {"json": []}}]),
        json.dumps(
            [{"entityUrn": A, "aspectName": "siblings", "aspect": {"json": {"siblings": [[]]}}}]
        ),
    ],
    ids=["cut off", "manifest", "numbers", "nested", "aspect", "entry"],
)
def test_a_file_of_another_kind(content):
    Path("other.json").write_text(content)
    with pytest.raises(tk.ToolkitError, match=r"other\.json as a DataHub metadata file"):
        tk.column_lineage("other.json")


def test_a_file_past_the_limit():
    with Path("huge.json").open("wb") as file:
        file.truncate(metadata_file.MAX_FILE_BYTES + 1)
    with pytest.raises(tk.ToolkitError, match="larger than the limit"):
        tk.column_lineage("huge.json")
