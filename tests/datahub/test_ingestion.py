"""With DataHub's own pipeline and command line."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from datahub.ingestion.run.pipeline import Pipeline

import toolkit as tk
from tests.datahub.catalogue import NOW, Catalogue
from tests.datahub.datahub_cli import datahub


def recipe(hub, kind, **config):
    sink = {"type": "datahub-rest", "config": {"server": hub.url, "token": hub.token}}
    return {"source": {"type": kind, "config": config}, "sink": sink}


def ingest(recipe, **options):
    pipeline = Pipeline.create(recipe, **options)
    # Off the main thread, the pipeline skips its version check.
    with ThreadPoolExecutor() as pool:
        pool.submit(pipeline.run).result()
    return pipeline


@pytest.fixture
def scheduled(cat):
    cat.choice(a="sales").save("domains.yml")

    def recipe_for(**domains):
        folder = str(cat.project(**domains))
        return recipe(cat.hub, "toolkit-domains", choice="domains.yml", dbt=folder)

    return recipe_for


def test_the_source_follows_the_manifest_and_spares_people(cat, scheduled):
    ingest(scheduled(a="sales", b="sales", c="sales"), dry_run=True).raise_from_status()
    assert len([*cat.hub.client.scroll("dataset", [])]) == 3 and cat.listed("domain") == []
    ingest(scheduled(a="sales", b="sales", c="sales")).raise_from_status()
    cat.set_domain("b", "Hand")
    ingest(scheduled(a="stock", b="stock", c=None)).raise_from_status()
    assert [*map(cat.domain, "abc")] == ["Stock", "Hand", None]


def test_the_source_reports_a_failure_with_its_remedy(scheduled):
    assert "The nearest is" in ingest(scheduled(x="sales")).source.get_report().as_string()


def test_the_source_refuses_many_removals_unless_allowed(cat, scheduled):
    tables = "abcdefghijkl"
    Catalogue(cat.hub, tables)
    ingest(scheduled(**dict.fromkeys(tables, "sales"))).raise_from_status()
    emptied = scheduled(**dict.fromkeys(tables) | {"a": "stock"})
    report = ingest(emptied).source.get_report()
    assert report.failures and "allow_removals" in report.as_string()
    assert (cat.domain("a"), cat.domain("b")) == ("Stock", "Sales")
    emptied["source"]["config"]["allow_removals"] = True
    ingest(emptied).raise_from_status()
    assert cat.domain("b") is None


def test_an_export_is_ingested_by_the_file_source_and_keeps_its_preconditions(cat):
    results = cat.choice(a="sales", b="sales"), cat.reach("Net."), cat.freshness()
    path = cat.hub.plan(*results).export("changes.json")
    cat.set_domain("b", "Hand")
    flags = {"flags": {"set_system_metadata": False}}
    ingest(recipe(cat.hub, "file", path=str(path)) | flags).raise_from_status()
    assert (cat.domain("a"), cat.domain("b"), cat.texts("c")) == ("Sales", "Hand", ["Net."])
    assert not cat.hub.plan(*results).writes
    assert cat.hub.domains()["ours"].to_list() == [True, False, False]


@pytest.mark.full
def test_the_command_line_validates_an_export_runs_the_source_and_reads_back(cat, scheduled):
    path = cat.hub.plan(cat.choice(a="x"), cat.reach("Net."), cat.freshness()).export("all.json")
    datahub(cat.hub, "check", "metadata-file", path)
    Path("recipe.yml").write_text(json.dumps(scheduled(a="sales")))
    datahub(cat.hub, "ingest", "-c", "recipe.yml")
    shown = json.loads(datahub(cat.hub, "get", "--urn", cat.urn("a")))
    assert shown["domains"]["domains"] == ["urn:li:domain:sales"]


@pytest.mark.full
def test_the_sample_recipe_fills_an_empty_sandbox_as_seeding_does(samples):
    project = tk.load_dbt(samples / "target")
    results = tk.load_choices("none", project, samples / "warehouse.duckdb", now=NOW, defaults=True)
    with tk.sandbox() as empty, tk.sandbox(project) as seeded:
        datahub(empty, "ingest", "-c", "data/samples/recipe.yml", cwd=samples.parent.parent)
        plan = empty.plan(*results)
        assert plan.frame.equals(seeded.plan(*results).frame) and plan.skipped.is_empty()
        assert set(plan.apply().outcomes) == {"applied"}


@pytest.mark.full
def test_a_real_project_is_published_and_undone(corpus_project):
    project = tk.load_dbt(corpus_project)
    if project.nodes.height > 60:
        pytest.skip("DataHub's dbt source takes minutes over the larger projects")
    results = tk.load_choices("none", project, defaults=True)
    with tk.sandbox(project) as hub:
        plan = hub.plan(*results)
        receipt = plan.apply()
        assert not hub.plan(*results).writes
        assert receipt.undo().conflicts.is_empty()
        assert hub.plan(*results).frame.equals(plan.frame)
