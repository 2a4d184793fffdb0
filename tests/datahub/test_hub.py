"""Connecting, and the sandbox as DataHub's own tools see it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from datahub.cli import config_utils
from datahub.configuration.common import OperationalError
from datahub.metadata import schema_classes as model
from datahub.specific.dataset import DatasetPatchBuilder

import toolkit as tk
from tests.datahub.catalogue import Catalogue, graph_of, proposal
from tests.datahub.proxy import proxy
from toolkit.datahub.client import Write

OLD = {"noCode": "true", "versions": {"acryldata/datahub": {"version": "v0.13.3"}}}


@pytest.mark.parametrize(
    ("path", "reply", "said"),
    [
        ("/config", (200, b"<!doctype html>"), "front end"),
        ("/config", (200, b'{"status": "ok", "config": {}}'), "front end"),
        ("/config", (302, b""), "front end"),
        ("/config", (404, b""), "not DataHub's metadata service"),
        ("/config", (200, json.dumps(OLD).encode()), "v0.13.3, too old.*1.1 or later"),
        ("/openapi", (200, b"{}"), "front end"),
        ("/openapi", (401, b""), "missing, wrong or expired"),
        ("/openapi", (403, b""), "lacks a privilege"),
    ],
)
def test_connect_says_what_is_wrong(cat, path, reply, said):
    def answer(request):
        return reply if request.path.startswith(path) else None

    with proxy(cat.hub.url, answer) as server, pytest.raises(tk.ToolkitError, match=said):
        tk.connect(server.url, cat.hub.token)


def test_a_closed_sandbox_does_not_answer():
    with tk.sandbox() as hub:
        assert hub.token not in repr(hub)
    with pytest.raises(tk.ToolkitError, match="No answer from DataHub"):
        tk.connect(hub.url, hub.token, retries=0)


@pytest.mark.parametrize(
    "arguments",
    [{"url": "s3cret"}, {"url": "http://me:s3cret@{host}"}, {"token": "s3cret\nx"}, {"timeout": 0}],
)
def test_bad_arguments_are_refused_without_being_repeated(cat, arguments):
    given = {"url": cat.hub.url} | arguments
    given["url"] = given["url"].format(host=cat.hub.url.removeprefix("http://"))
    with pytest.raises(tk.ToolkitError) as error:
        tk.connect(**given)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("login", ["TOOLKIT_DATAHUB", "DATAHUB_GMS", "file"])
def test_an_ambient_token_goes_only_to_its_own_server(cat, monkeypatch, login):
    monkeypatch.setenv("DATAHUB_SYSTEM_CLIENT_ID", "system")
    monkeypatch.setenv("DATAHUB_SYSTEM_CLIENT_SECRET", "secret")
    monkeypatch.setenv(f"{login}_URL", cat.hub.url)
    monkeypatch.setenv(f"{login}_TOKEN", cat.hub.token)
    if login == "file":
        Path("login").write_text(f"gms: {{server: '{cat.hub.url}/', token: '{cat.hub.token}'}}")
        monkeypatch.setattr(config_utils, "DATAHUB_CONFIG_PATH", "login")
        monkeypatch.delenv("DATAHUB_SKIP_CONFIG")
    assert tk.connect(cat.hub.url).token == cat.hub.token
    with proxy(cat.hub.url) as other, pytest.raises(tk.ToolkitError, match="401"):
        tk.connect(other.url)
    assert {token for _, token in other.seen} == {None}
    if login != "TOOLKIT_DATAHUB":
        with pytest.raises(tk.ToolkitError, match="Name the server"):
            tk.connect()


def test_import_turns_telemetry_off_and_an_open_sandbox_lets_python_exit():
    code = (
        "import sys, toolkit.datahub; assert 'datahub' not in sys.modules;"
        "from datahub.telemetry import telemetry; assert not telemetry.ENV_ENABLED;"
        "left_open = toolkit.sandbox()"
    )
    plain = {k: v for k, v in os.environ.items() if k not in ("DATAHUB_TELEMETRY_ENABLED", "CI")}
    subprocess.run([sys.executable, "-c", code], env=plain, check=True, timeout=100)


def test_an_explicit_telemetry_setting_is_kept():
    code = "import os, toolkit.datahub; assert os.environ['DATAHUB_TELEMETRY_ENABLED'] == 'true'"
    chosen = os.environ | {"DATAHUB_TELEMETRY_ENABLED": "true"}
    subprocess.run([sys.executable, "-c", code], env=chosen, check=True, timeout=100)


def test_a_report_run_writes_only_to_its_own_sandbox(cat, monkeypatch):
    named = tk.connect(cat.hub.url, cat.hub.token)
    earlier = named.plan(cat.choice(a="sales")).apply("earlier.json")
    plan = named.plan(cat.choice(a="stock"))
    monkeypatch.setenv("TOOLKIT_READ_ONLY", "1")
    for write in (plan.apply, earlier.undo, earlier.finish):
        with pytest.raises(tk.ToolkitError, match="Pass --publish"):
            write()
    assert cat.domain("a") == "Sales" and not Path("receipts").exists() and not earlier.is_undone
    cat.publish(cat.choice(a="stock"))
    assert cat.domain("a") == "Stock"


def test_a_batch_too_large_for_the_front_end_is_split(cat):
    hub, text = tk.connect(f"{cat.hub.url}/api/gms", cat.hub.token), "é" * 2_000_000
    urns, value = [*map(cat.urn, "abc")], {"description": text}
    hub.client.write([Write(urn, "datasetProperties", value, "run", "-1") for urn in urns])
    assert len(hub.client.read(urns, ["datasetProperties"])) == 3


def test_a_403_repeats_what_the_server_said_and_names_the_privileges():
    with tk.sandbox(role="editor") as hub, pytest.raises(tk.ToolkitError) as error:
        hub.client.delete_entity("urn:li:domain:sales")
    assert "unauthorized to DELETE" in str(error.value) and "Delete Entity" in str(error.value)


def test_a_sandbox_in_a_file_is_the_same_server_when_it_comes_back():
    with tk.sandbox(path="my hub.db") as hub:
        cat = Catalogue(hub)
        receipt = cat.publish(cat.choice(a="sales"))
    with tk.sandbox(path="my hub.db") as again:
        assert again.token != hub.token and again.domains()["label"][0] == "Sales"
        tk.Receipt.load(receipt.path, again).undo()
        assert again.domains()["label"].count() == 0


def test_seeding_a_sandbox_again_keeps_the_published_tags(samples):
    project = tk.load_dbt(samples / "target")
    tags = tk.compare_domains(project).choose("fqn", publish_as="tags")
    with tk.sandbox(project, path="hub.db") as hub:
        hub.plan(tags).apply()
    with tk.sandbox(project, path="hub.db") as again:
        assert set(again.plan(tags).frame["action"]) == {"unchanged"}


def test_a_file_that_is_not_a_sandbox_is_left_alone():
    Path("notes.db").write_text("mine")
    with pytest.raises(tk.ToolkitError, match="Cannot keep a sandbox"):
        tk.sandbox(path="notes.db")
    assert Path("notes.db").read_text() == "mine"


def test_the_sandbox_is_strict(cat):
    urn = cat.urn("a")
    assert requests.get(f"{cat.hub.url}/entitiesV2/{urn}").status_code == 401
    rest = graph_of(cat.hub, openapi_ingestion=False)
    rest.emit(proposal(urn, model.StatusClass(), changeType="CREATE"))
    with pytest.raises(OperationalError, match="already exists"):
        rest.emit(proposal(urn, model.StatusClass(), changeType="CREATE"))
    with pytest.raises(OperationalError, match="Unknown aspect"):
        rest.emit(proposal("urn:li:domain:x", model.SchemaFieldAliasesClass()))
    for body in ([{"urn": urn, "status": {"value": {"gone": True}}}], [{"urn": "x"}, 1], "text"):
        with pytest.raises(tk.ToolkitError, match="answered 400"):
            cat.hub.client.request("/openapi/v3/entity/dataset?async=false", body)


def test_the_sandbox_takes_snapshots_and_keyed_patches_and_keeps_versions(cat):
    urn, tags = cat.urn("new"), [model.TagAssociationClass(f"urn:li:tag:{t}") for t in "xy"]
    snapshot = model.DatasetSnapshotClass(urn, [model.GlobalTagsClass(tags[:1])])
    cat.graph.emit(model.MetadataChangeEventClass(snapshot))
    patch = DatasetPatchBuilder(urn).add_tag(tags[1]).remove_tag(tags[0].tag)
    patch.add_domain(model.DomainAssociationClass("urn:li:domain:sales")).for_field("id").add_tag(
        tags[0]
    )
    cat.graph.emit_mcps(patch.build())
    assert cat.tags("new") == ["y"]
    assert cat.graph.get_domain(urn).domains == ["urn:li:domain:sales"]
    [edit] = cat.graph.get_aspect(urn, model.EditableSchemaMetadataClass).editableSchemaFieldInfo
    assert (edit.fieldPath, edit.globalTags.tags) == ("id", tags[:1])
    assert cat.graph.get_aspect(urn, model.GlobalTagsClass, version=1).tags == tags[:1]


def test_the_sdk_finds_a_domain_by_name(cat):
    urn = cat.set_domain(None, "Sales")
    assert [cat.graph.get_domain_urn_by_name(name) for name in ("Sales", "Stock")] == [urn, None]
