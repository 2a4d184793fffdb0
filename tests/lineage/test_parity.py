"""The graph against the one that DataHub's dbt source emits."""

import json
import shutil
from pathlib import Path

import pytest

import toolkit as tk
from tests.lineage.ingestion import edge_set, emitted_edges, ingest, shop


@pytest.mark.parametrize(
    ("adapter", "options"),
    [
        ("postgres", {"platform_instance": "one", "target_platform_instance": "two", "env": "DEV"}),
        ("snowflake", {}),
        ("bigquery", {}),
        ("databricks", {}),
        ("redshift", {"convert_column_urns_to_lowercase": True}),
        ("trino", {"target_platform": "glue"}),
    ],
)
def test_the_same_graph(adapter, options):
    project = shop(adapter, **options)
    ours, theirs = tk.column_lineage(project), tk.column_lineage(ingest(project))
    assert edge_set(ours) == emitted_edges(project)
    assert set(ours.columns[:, :5].rows()) == set(theirs.columns[:, :5].rows())
    assert ours.siblings.equals(theirs.siblings)
    assert ours.datasets[:, :4].equals(theirs.datasets[:, :4])


def test_sources_skipped_in_lineage():
    config = {"skip_sources_in_lineage": True, "entities_enabled": {"sources": "NO"}}
    Path("dbt.yml").write_text(json.dumps({"source": {"type": "dbt", "config": config}}))
    project = shop("postgres", recipe="dbt.yml")
    ours = tk.column_lineage(project)
    assert edge_set(ours) == emitted_edges(project)
    assert set(ours.columns[:, :5].rows()) == set(
        tk.column_lineage(ingest(project)).columns[:, :5].rows()
    )


@pytest.mark.full
def test_the_samples(samples):
    project = tk.load_dbt(samples / "target")
    assert edge_set(tk.column_lineage(project)) == emitted_edges(project)


@pytest.mark.full
def test_the_corpus(corpus_project, record_property):
    """Every edge that we lack is one that DataHub takes back when given complete schemas."""
    project = tk.load_dbt(corpus_project)
    lineage = tk.column_lineage(project)
    ours, theirs = edge_set(lineage), emitted_edges(project)
    record_property("edges", (len(theirs), len(theirs - ours), len(ours - theirs)))
    assert set(project.nodes.filter("ingested")["urn"]) <= set(lineage.datasets["dataset"])
    if missing := _folded(theirs) - _folded(ours):
        informed = _folded(emitted_edges(_with_complete_catalog(corpus_project, project, lineage)))
        assert not missing & informed
        twins = set(lineage.siblings.rows())
        assert {edge for edge in informed if edge[::2] not in twins} <= _folded(ours)
        assert len(informed) >= len(theirs - missing)


def _folded(edges):
    return {(a, b.lower(), c, d.lower()) for a, b, c, d in edges}


def _with_complete_catalog(folder, project, lineage):
    tables = {}
    for unique_id, urn in project.nodes.select("unique_id", "urn").iter_rows():
        names = lineage.columns.filter(dataset=urn)["column"].str.to_lowercase()
        columns = {name: {"name": name, "type": "text", "index": i} for i, name in enumerate(names)}
        tables[unique_id] = {"metadata": {"type": "table"}, "columns": columns}
    Path("catalog.json").write_text(json.dumps({"metadata": {}, "nodes": tables, "sources": {}}))
    return tk.load_dbt(shutil.copyfile(folder / "manifest.json", "manifest.json"))
