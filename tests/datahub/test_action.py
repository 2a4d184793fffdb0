"""The propagation plug-in, made by the actions framework and run against the sandbox."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path

import fastavro
import pytest
from confluent_kafka import Producer
from datahub.configuration.config_loader import load_config_file
from datahub.emitter.mce_builder import make_dataset_urn, make_schema_field_urn
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.graph.client import DatahubClientConfig, DataHubGraph
from datahub.metadata import schema_classes as models
from datahub_actions.pipeline.pipeline import Pipeline
from datahub_actions.pipeline.pipeline_config import ActionConfig
from datahub_actions.pipeline.pipeline_util import create_action, create_action_context

import toolkit as tk
from tests.dbt.manifests import node, write_project
from tests.propagation.stock import change_event
from toolkit.datahub.plugins import action as plugin

MODELS = {
    "base": (None, "select 1 as amount"),
    "copy": ("base", "select amount from db.main.base"),
    "copy_2": ("copy", "select amount from db.main.copy"),
    "total": ("base", "select sum(amount) as amount from db.main.base"),
    "apart": (None, "select 2 as amount"),
    "apart_2": ("apart", "select amount from db.main.apart"),
}


def write(models=MODELS):
    nodes = [
        node(name, compiled_code=sql, depends_on={"nodes": [f"model.shop.{parent}"] * bool(parent)})
        for name, (parent, sql) in models.items()
    ]
    return write_project(
        "target", *nodes, catalog={n["unique_id"]: {"amount": None} for n in nodes}
    )


def dataset(table):
    return make_dataset_urn("dbt", f"db.main.{table}")


def field(table):
    return make_schema_field_urn(dataset(table), "amount")


class Server:
    """The sandbox, as people and DataHub's own client see it."""

    def __init__(self, hub):
        self.hub = hub
        self.config = DatahubClientConfig(server=hub.url, token=hub.token)
        self.graph = DataHubGraph(self.config)

    def action(self, **config):
        spec = ActionConfig(type="toolkit_doc_propagation", config=config)
        return create_action(spec, create_action_context("docs", self.config))

    def edit(self, table, text, operation):
        edits = [models.EditableSchemaFieldInfoClass("amount", text)]
        self.emit(dataset(table), models.EditableSchemaMetadataClass(edits))
        return change_event(field(table), operation, text)

    def emit(self, urn, aspect):
        self.graph.emit(MetadataChangeProposalWrapper(entityUrn=urn, aspect=aspect))

    def copies(self):
        held = {
            name: self.graph.get_aspect(field(name), models.DocumentationClass) for name in MODELS
        }
        return {
            name: entry.documentation
            for name, aspect in held.items()
            for entry in (aspect.documentations if aspect else ())
        }


@pytest.fixture
def server():
    with tk.sandbox(tk.load_dbt(write())) as hub:
        yield Server(hub)


def test_adding_changing_and_removing_a_description(server):
    action = server.action(dbt="target")
    server.edit("apart", "Not announced", "ADD")
    added = server.edit("base", "First", "ADD")
    action.act(added)
    assert server.copies() == {"copy": "First", "copy_2": "First"}
    action.act(server.edit("base", "Second", "MODIFY"))
    action.act(added)
    assert server.copies() == {"copy": "Second", "copy_2": "Second"}
    action.act(server.edit("copy", "Own", "ADD"))
    assert server.copies() == {"copy_2": "Own"}
    action.act(server.edit("copy", None, "REMOVE"))
    assert server.copies() == {"copy": "Second", "copy_2": "Second"}
    action.act(server.edit("base", None, "REMOVE"))
    assert server.copies() == {}
    assert [path.name for path in Path().iterdir()] == ["target"]


def test_it_reads_only_around_the_column_and_agrees_with_a_full_backfill(server, monkeypatch):
    action = server.action(dbt="target", max_propagation_depth="3")
    asked, request = [], plugin.Client.request

    def record(client, *arguments, **query):
        asked.append(repr((arguments, query)))
        return request(client, *arguments, **query)

    with monkeypatch.context() as patched:
        patched.setattr(plugin.Client, "request", record)
        action.act(server.edit("copy_2", "From below", "ADD"))
    assert asked and not any("apart" in each or "scroll" in each for each in asked)
    assert server.copies() == {"base": "From below", "copy": "From below"}
    lineage = tk.column_lineage(server.hub, project=tk.load_dbt("target"))
    plan = server.hub.plan(tk.propagate(lineage, max_propagation_depth=3))
    assert plan.frame["action"].to_list() == ["unchanged", "unchanged"]


def test_options_that_the_stock_action_cannot_apply(server):
    action = server.action(
        dbt="target", datasets_enabled=True, column_propagation_relationships=["downstream"]
    )
    server.emit(dataset("copy"), models.EditableDatasetPropertiesClass(description="A table"))
    action.act(change_event(dataset("copy"), "ADD", "A table", "dataset"))
    edits = {
        n: server.graph.get_aspect(dataset(n), models.EditableDatasetPropertiesClass)
        for n in MODELS
    }
    assert {n: e.description for n, e in edits.items() if e} == {
        "copy": "A table",
        "copy_2": "A table",
    }


def test_events_that_are_not_its_business_change_nothing(server):
    event = server.edit("base", "Text", "ADD")
    server.action(dbt="target", enabled=False).act(event)
    action = server.action(dbt="target")
    action.act(change_event(field("base"), "ADD", "Text", origin=field("apart")))
    action.act(change_event(field("not_ingested"), "ADD", "Text"))
    action.act(change_event("urn:li:chart:(looker,1)", "ADD", "Text", "chart"))
    assert server.copies() == {}


def test_a_new_manifest_is_picked_up(server, monkeypatch):
    action = server.action(dbt="target")
    write(MODELS | {"copy_2": ("copy", "select max(amount) as amount from db.main.copy")})
    monkeypatch.setattr(plugin, "DBT_RELOAD_SECONDS", 0)
    action.act(server.edit("base", "Text", "ADD"))
    assert server.copies() == {"copy": "Text"}


def test_without_dbt_it_needs_leave_to_trust_every_edge(server):
    with pytest.raises(Exception, match="instantiate") as refusal:
        server.action()
    assert "trust_unknown" in str(refusal.value.__cause__)
    server.action(trust_unknown=True).act(server.edit("base", "Text", "ADD"))
    assert server.copies() == dict.fromkeys(["copy", "copy_2", "total"], "Text")


@pytest.mark.full
def test_an_event_for_each_description_adds_up_to_the_backfill(samples):
    project = tk.load_dbt(samples / "target")
    lineage = tk.column_lineage(project)
    reach = tk.propagate(lineage)
    with tk.sandbox(project) as hub:
        action = Server(hub).action(dbt=str(samples / "target"))
        for urn, column, text, *_ in lineage.columns.drop_nulls("description").iter_rows():
            action.act(change_event(make_schema_field_urn(urn, column), "ADD", text))
        assert reach.backfill.height > 50
        assert hub.plan(reach).frame["action"].to_list() == ["unchanged"] * reach.backfill.height


class Registry(BaseHTTPRequestHandler):
    """A schema registry that knows DataHub's platform event as schema 1."""

    schema = models.PlatformEventClass.RECORD_SCHEMA.to_json()

    def do_GET(self):
        known = self.path.startswith("/schemas/ids/1")
        reply = (
            {"schema": json.dumps(self.schema)} if known else {"error_code": 40401, "message": ""}
        )
        self.send_response(200 if known else 404)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def framed(envelope):
    payload = {"value": envelope.event.as_json().encode(), "contentType": "application/json"}
    record = {"header": {"timestampMillis": 1}, "name": "entityChangeEvent", "payload": payload}
    message = BytesIO()
    message.write(b"\0\0\0\0\1")
    fastavro.schemaless_writer(message, Registry.schema, record)
    return message.getvalue()


@pytest.mark.full
def test_the_exported_file_runs_in_the_real_pipeline_on_kafka(server, monkeypatch):
    producer = Producer({"test.mock.num.brokers": 1})
    (broker,) = producer.list_topics(timeout=10).brokers.values()
    registry = ThreadingHTTPServer(("127.0.0.1", 0), Registry)
    threading.Thread(target=registry.serve_forever, daemon=True).start()
    source = {"manifest_path": "target/manifest.json", "target_platform": "postgres"}
    Path("recipe.yml").write_text(json.dumps({"source": {"type": "dbt", "config": source}}))
    for name, value in {
        "KAFKA_BOOTSTRAP_SERVER": f"{broker.host}:{broker.port}",
        "SCHEMA_REGISTRY_URL": f"http://127.0.0.1:{registry.server_port}",
        "DATAHUB_GMS_URL": server.hub.url,
        "DATAHUB_GMS_TOKEN": server.hub.token,
        "DBT_RECIPE": "recipe.yml",
    }.items():
        monkeypatch.setenv(name, value)
    config = load_config_file(tk.propagate(tk.Lineage()).export_action("action.yml", plugin=True))
    config["source"]["config"]["connection"]["consumer_config"]["auto.offset.reset"] = "earliest"
    pipeline = Pipeline.create(config | {"options": {"failed_events_dir": "failed"}})
    running = threading.Thread(target=pipeline.run, daemon=True)
    running.start()
    try:
        for operation, text in [("ADD", "First"), ("MODIFY", "Second"), ("REMOVE", None)]:
            producer.produce("PlatformEvent_v1", framed(server.edit("base", text, operation)))
            producer.flush(10)
            expected = dict.fromkeys(["copy", "copy_2"] if text else [], text)
            deadline = time.monotonic() + 60
            while server.copies() != expected and time.monotonic() < deadline:
                time.sleep(0.2)
            assert server.copies() == expected
    finally:
        pipeline.stop()
        running.join(30)
        pipeline.close()
        registry.shutdown()
        registry.server_close()
    assert pipeline.stats().get_failed_event_count() == 0


def test_it_obeys_the_saved_choice_as_that_changes(server):
    lineage = tk.column_lineage(tk.load_dbt("target"))
    tk.propagate(lineage).save("propagation.yml")
    action = server.action(dbt="target", choice="propagation.yml")
    action.act(event := server.edit("base", "In pence", "ADD"))
    assert server.copies() == {"copy": "In pence", "copy_2": "In pence"}
    tk.propagate(lineage, reject=["copy_2.amount", "apart.*"]).save("propagation.yml")
    action.act(event)
    assert server.copies() == {"copy": "In pence"}


def test_it_refuses_to_retract_many_copies_unless_allowed():
    wide = {f"copy_{n}": MODELS["copy"] for n in range(2, 13)}
    with tk.sandbox(tk.load_dbt(write(MODELS | wide))) as hub:
        server = Server(hub)
        server.action(dbt="target").act(server.edit("base", "In pence", "ADD"))
        removal = server.edit("base", None, "REMOVE")
        with pytest.raises(tk.ToolkitError, match=r"12 of the 12 .*allow_removals"):
            server.action(dbt="target").act(removal)
        assert server.copies() == {"copy": "In pence", "copy_2": "In pence"}
        server.action(dbt="target", allow_removals=True).act(removal)
        assert server.copies() == {}


def test_it_fills_a_union_once_its_branches_agree():
    sql = "select amount from db.main.base union all select amount from db.main.apart"
    parents = {"nodes": ["model.shop.base", "model.shop.apart"]}
    nodes = [node(name, compiled_code=MODELS[name][1]) for name in ("base", "apart")]
    nodes.append(node("total", compiled_code=sql, depends_on=parents))
    write_project("target", *nodes, catalog={n["unique_id"]: {"amount": None} for n in nodes})
    with tk.sandbox(tk.load_dbt("target")) as hub:
        server = Server(hub)
        action = server.action(dbt="target")
        action.act(server.edit("base", "In pence", "ADD"))
        assert server.copies() == {}
        action.act(server.edit("apart", "In pence", "ADD"))
        assert server.copies() == {"total": "In pence"}
        action.act(server.edit("base", "In pounds", "MODIFY"))
        assert server.copies() == {}
