"""Seeding, and the places where the sandbox copies a trait of the server's source."""

import logging
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import requests
from datahub.emitter.serialization_helper import pre_json_transform
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.source.dbt.dbt_core import DBTCoreConfig, DBTCoreSource

import toolkit as tk
from tests.datahub.catalogue import Catalogue
from tests.dbt.manifests import node, write_project
from toolkit.datahub.client import ENTITIES, Write, urn_problem
from toolkit.datahub.sandbox.dbt_source import DbtSource

FIXTURES = Path(__file__).parent / "fixtures"


def ingest_with_the_stock_source(hub, project):
    """Send what DataHub's dbt source emits, unchanged and serialised by the SDK itself."""
    for part in project.parts:
        config = part.ingestion_config(Path.cwd())
        config |= {"write_semantics": "OVERRIDE", "include_compiled_code": False}
        source = DBTCoreSource(DBTCoreConfig.model_validate(config), PipelineContext("dbt"))
        for unit in source.get_workunits():
            record = pre_json_transform(unit.metadata.to_obj())
            if snapshot := record.get("proposedSnapshot"):
                hub.client.request("/entities?action=ingest", {"entity": {"value": snapshot}})
            else:
                hub.client.request("/aspects?action=ingestProposal", {"proposal": record})


def contents(hub, *aspects):
    kinds = ("dataset", "assertion", "tag")
    urns = [urn for kind in kinds for urn, _ in hub.client.scroll(kind, [])]
    return {
        (urn, name): stored.value
        for urn, entity in hub.client.read(urns, aspects).items()
        for name, stored in entity.items()
    }


def assert_seeded_as_by_the_stock_source(project):
    with tk.sandbox(project) as seeded, tk.sandbox() as stock:
        ingest_with_the_stock_source(stock, project)
        read_by_plans = "datasetKey", "schemaMetadata", "siblings", "datasetProperties"
        assert contents(seeded, *read_by_plans) == contents(stock, *read_by_plans) != {}
        assert contents(seeded) == contents(stock)


@pytest.mark.full
def test_the_samples_are_seeded_as_by_the_stock_source(samples):
    assert_seeded_as_by_the_stock_source(tk.load_dbt(samples / "target"))


@pytest.fixture
def project(samples):
    return tk.load_dbt(shutil.copytree(samples / "target", "target"))


@pytest.fixture
def parsed(monkeypatch):
    """The models whose SQL has been parsed."""
    names, parse = [], DbtSource._parse_cll

    def record(source, model, *context):
        names.append(model.name)
        return parse(source, model, *context)

    monkeypatch.setattr(DbtSource, "_parse_cll", record)
    return names


def test_sql_is_parsed_only_for_missing_schemas_until_lineage_is_read(project, parsed):
    with tk.sandbox(project) as hub:
        hub.plan(tk.compare_domains(project).choose("fqn")).apply().undo()
        assert 0 < len(parsed) < 5
        shutil.rmtree("target")
        assert tk.column_lineage(hub).edges.height > 300
        parsed.clear()
        tk.column_lineage(hub)
        assert not parsed


def test_a_file_closed_before_its_lineage_was_read_still_gives_it(project):
    with tk.sandbox(project, path="hub.db") as hub:
        deleted = project.nodes.filter(resource_type="model")["urn"][0]
        hub.client.delete_entity(deleted)
    with tk.sandbox(path="hub.db") as hub:
        assert tk.column_lineage(hub).edges.height > 300
        assert hub.client.read([deleted], []) == {}


def test_seeding_silences_only_the_source_and_only_while_it_runs(monkeypatch, caplog):
    ingest = DbtSource.proposals

    def log_meanwhile(source):
        logging.getLogger("mine").warning("still heard")
        logging.getLogger("datahub.ingestion").warning("noise")
        return ingest(source)

    monkeypatch.setattr(DbtSource, "proposals", log_meanwhile)
    tk.sandbox(tk.load_dbt(write_project("target", node("a")))).close()
    logging.getLogger("datahub.ingestion").warning("heard again")
    assert caplog.messages == ["still heard", "heard again"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_version_opens_again_and_again(version):
    with closing(sqlite3.connect("old.db")) as old:
        old.executescript((FIXTURES / f"sandbox-v{version}.sql").read_text())
    for _ in range(2):
        with tk.sandbox(path="old.db") as hub:
            assert hub.domains()["label"].to_list() == ["Sales"]
            assert hub.client.identity == "305a4459-d6ae-4727-90b4-9e2492dd806f"


@pytest.mark.parametrize("mode", [{"release": "1.0"}, {"role": "owner"}])
def test_an_unknown_mode_is_refused(mode):
    with pytest.raises(tk.ToolkitError, match="The sandbox"):
        tk.sandbox(**mode)


def test_deleting_an_assertion_as_the_ui_does_leaves_its_results(cat):
    cat.publish(cat.freshness())
    [urn] = cat.listed("assertion")
    cat.hub.client.session.delete(f"{cat.hub.url}{ENTITIES}/assertion/{urn}").raise_for_status()
    assert list(cat.hub.client.read([urn], [])[urn]) == ["assertionRunEvent"]
    assert cat.listed("assertion") == []
    cat.hub.client.delete_entity(urn)
    assert cat.hub.client.read([urn], []) == {}


def test_release_1_1_skips_an_unknown_aspect_and_answers_for_one_with_all_the_others():
    with tk.sandbox(release="1.1") as hub:
        urn = Catalogue(hub).urn("a")
        hub.client.write([Write(urn, "documentation", {"documentations": []}, "run", "-1")])
        asked = [{"urn": urn, "documentation": {}}]
        [entity] = hub.client.request(f"{ENTITIES}/dataset/batchGet", asked)
        assert entity.keys() == {"urn", "datasetKey", "schemaMetadata"}
        newer = {"domains": [], "domainAssociations": []}
        with pytest.raises(tk.ToolkitError, match="domainAssociations"):
            hub.client.write([Write(urn, "domains", newer, "run", "-1")])


@pytest.mark.parametrize(
    ("urn", "is_valid"),
    [
        ("urn:li:tag:" + "x" * 495, True),
        ("urn:li:tag:" + "x" * 496, False),
        ("urn:li:tag:" + "表" * 56, False),
        ("urn:li:tag:sales ", False),
        ("urn:li:tag:a\u241fb", False),
        (f"urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:x,t,PROD),{'x' * 600})", True),
    ],
)
def test_one_refused_urn_fails_its_whole_batch(cat, urn, is_valid):
    other = urn[:-20] + ")" if "Field" in urn else "urn:li:tag:fine"
    batch = [Write(each, "status", {}, "run", "-1") for each in (other, urn)]
    assert (urn_problem(urn) is None) == is_valid
    if is_valid:
        cat.hub.client.write(batch)
    else:
        with pytest.raises(tk.ToolkitError, match=r"400.*Invalid urn"):
            cat.hub.client.write(batch)
    assert len(cat.hub.client.read([other, urn], ["status"])) == (2 if is_valid else 0)


def test_an_invalid_environment_gets_a_400(cat):
    with pytest.raises(tk.ToolkitError, match=r"400.*Invalid urn"):
        cat.hub.client.write([Write(cat.urn("a").replace("PROD", "LIVE"), "status", {}, "r", "-1")])


def test_the_front_end_takes_smaller_requests_than_the_service(cat):
    body = [
        {"urn": cat.urn("a"), "datasetProperties": {"value": {"description": "x" * 11_000_000}}}
    ]
    login = {"Authorization": f"Bearer {cat.hub.token}"}
    urls = [f"{cat.hub.url}{prefix}{ENTITIES}/dataset" for prefix in ("", "/api/gms")]
    assert [requests.post(u, json=body, headers=login).status_code for u in urls] == [200, 413]
