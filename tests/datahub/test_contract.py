"""What we rely on a server to do. `pytest --datahub URL` asks the same of a real one."""

import time
import uuid
from datetime import timedelta
from pathlib import Path

import pytest
from datahub.configuration.common import OperationalError
from datahub.metadata import schema_classes as model
from datahub.specific.dataset import DatasetPatchBuilder

import toolkit as tk
from tests.datahub.catalogue import Catalogue, graph_of, proposal
from toolkit.datahub import client
from toolkit.datahub.client import Outdated, Write

MODES = {
    "sandbox": {},
    "release 1.1": {"release": "1.1"},
    "editor": {"role": "editor"},
    "editor of 1.1": {"release": "1.1", "role": "editor"},
}
TEXT = "Montant net, en € (表) 🙂"


@pytest.fixture(params=[*MODES, "real"])
def cat(request):
    is_real = request.param == "real"
    mode = MODES.get(request.param, {})
    with (
        tk.connect(*request.getfixturevalue("real_datahub"))
        if is_real
        else tk.sandbox(**mode) as hub
    ):
        cat = Catalogue(hub, space=f"toolkit_test_{uuid.uuid4().hex[:12]}")
        cat.made = [urn for t in "abc" for urn in (cat.urn(t), cat.urn(t, "hive"), cat.field(t))]
        cat.is_editor = mode.get("role") == "editor"
        try:
            yield cat
        finally:
            for urn in cat.made if is_real else ():
                cat.graph.hard_delete_entity(urn)


def eventually(check):
    """A real server's indexes and hooks run after it has replied."""
    for _ in range(60):
        if check():
            return
        time.sleep(1)
    pytest.fail("the server never showed it")


def describe(cat, table, text, version, run_id="run"):
    return Write(cat.urn(table), "datasetProperties", {"description": text}, run_id, version)


def properties(cat, table):
    found = cat.hub.client.read([cat.urn(table)], ["datasetProperties"])
    return found.get(cat.urn(table), {}).get("datasetProperties")


def test_a_write_replaces_the_run_and_only_a_new_value_has_a_new_version(cat):
    seen = []
    for text, version, run in [("é", "-1", "first"), ("é", "1", "second"), ("ß", "1", "third")]:
        cat.hub.client.write([describe(cat, "a", text, version, run)])
        held = properties(cat, "a")
        seen.append((held.value["description"], held.version, held.run_id))
    assert seen == [("é", "1", "first"), ("é", "1", "second"), ("ß", "2", "third")]
    assert held.last_run_id == "second"
    cat.put(cat.urn("a"), model.DatasetPropertiesClass(description="by hand"))
    assert properties(cat, "a").run_id != "third"


@pytest.mark.parametrize("version", ["-1", "7"])
def test_one_failed_precondition_refuses_the_whole_batch(cat, version):
    cat.hub.client.write([describe(cat, "b", "first", "-1")])
    with pytest.raises(Outdated, match=f"Expected version {version}, actual version 1"):
        cat.hub.client.write([describe(cat, "a", "x", "-1"), describe(cat, "b", "x", version)])
    assert properties(cat, "a") is None
    assert properties(cat, "b").value["description"] == "first"


@pytest.mark.parametrize(
    ("aspect", "value"),
    [
        ("domains", {}),
        ("domains", {"domains": "urn:li:domain:x"}),
        ("domains", {"domains": ["finance"]}),
        ("ownership", {"owners": [{"owner": "urn:li:corpuser:x"}]}),
    ],
)
def test_an_invalid_aspect_is_refused(cat, aspect, value):
    with pytest.raises(tk.ToolkitError, match="answered"):
        cat.hub.client.write([Write(cat.urn("a"), aspect, value, "run", "-1")])
    assert cat.hub.client.read([cat.urn("a")], [aspect]) == {}


@pytest.mark.parametrize("openapi", [False, True])
def test_the_sdk_writes_patches_and_preconditions(cat, openapi):
    graph, urn = graph_of(cat.hub, openapi_ingestion=openapi), cat.urn("a")
    graph.emit(proposal(urn, model.DatasetPropertiesClass(description="naïve 表")))
    patch = DatasetPatchBuilder(urn).add_custom_property("a/b", "c")
    graph.emit_mcps(patch.build())
    found = graph.get_aspect(urn, model.DatasetPropertiesClass)
    assert (found.description, found.customProperties) == ("naïve 表", {"a/b": "c"})
    with pytest.raises(OperationalError, match="Expected version 1, actual version 2"):
        graph.emit(proposal(urn, found, headers={"If-Version-Match": "1"}))
    assert graph.exists(urn) and not graph.exists(cat.urn("absent"))


def test_scroll_pages_and_leaves_out_the_soft_deleted(cat, monkeypatch):
    monkeypatch.setattr(client, "READ_BATCH", max(1, len(cat.listed("dataset")) // 3))
    cat.put(cat.urn("b"), model.StatusClass(removed=True))
    expected = [cat.urn("a"), cat.urn("c")]
    eventually(lambda: [urn for urn in cat.listed("dataset") if cat.space in urn] == expected)


def test_siblings_are_derived_from_lineage(cat):
    upstream = model.UpstreamClass(cat.urn("a"), "COPY")
    cat.put(cat.urn("a", "hive"), model.UpstreamLineageClass([upstream]))
    expected = model.SiblingsClass([cat.urn("a", "hive")], primary=True)
    eventually(lambda: cat.graph.get_aspect(cat.urn("a"), model.SiblingsClass) == expected)


def test_the_users_of_a_domain_are_found_whatever_its_urn_holds(cat):
    cat.made.append(urn := cat.set_domain("a", "H+S", f"urn:li:domain:{cat.space}%2C+s"))
    eventually(lambda: cat.hub.client.referrers(urn, ["AssociatedWith"]) == {cat.urn("a")})


def test_all_three_results_are_published_known_again_and_undone(cat):
    results = cat.choice(a=f"{cat.space} société"), cat.reach(TEXT), cat.freshness()
    plan = cat.hub.plan(*results)
    if cat.is_editor:
        with pytest.raises(tk.ToolkitError, match="Edit Entity privilege on assertion and schemaF"):
            plan.apply()
        assert cat.domain("a") is None and not Path("receipts").exists()
        return
    made = [change.urn for change in plan.writes if change.makes_entity]
    cat.made += made
    receipt = plan.apply()
    assert cat.domain("a").endswith("société") and cat.texts("c") == [TEXT]
    eventually(lambda: not cat.hub.plan(*results).writes)
    domain = made[0]
    eventually(lambda: cat.hub.client.referrers(domain, ["AssociatedWith"]) == {cat.urn("a")})
    assert receipt.undo().conflicts.is_empty()
    assert (cat.domain("a"), cat.texts("c")) == (None, [])
    assert len(made) == 2 and not any(map(cat.graph.exists, made))


def test_domains_alone_are_published_and_undone_in_any_role(cat):
    plan = cat.hub.plan(cat.choice(a=f"{cat.space} 財務"))
    [domain] = [change.urn for change in plan.writes if change.makes_entity]
    cat.made.append(domain)
    receipt = plan.apply()
    assert set(receipt.outcomes) == {"applied"} and cat.domain("a").endswith("財務")
    receipt = receipt.undo()
    assert cat.domain("a") is None
    # An Editor may not delete, so the empty domain stays.
    assert cat.graph.exists(domain) == cat.is_editor
    assert receipt.outcomes == ("not allowed" if cat.is_editor else "undone", "undone")
    assert ("Delete Entity" in repr(receipt)) == cat.is_editor


def test_reading_gives_only_the_aspects_asked_for_whatever_the_release_lacks(cat):
    assert cat.hub.client.read([cat.urn("a")], ["documentation"]) == {}


def test_an_empty_batch_asks_about_a_privilege_and_writes_nothing(cat):
    path = f"{client.ENTITIES}/assertion"
    if cat.is_editor:
        with pytest.raises(client.Denied, match="unauthorized to CREATE"):
            cat.hub.client.request(path, [])
    else:
        assert cat.hub.client.request(path, []) == []


def test_a_check_deleted_in_the_ui_is_published_again(cat):
    if cat.is_editor:
        pytest.skip("an Editor can neither publish nor delete a check")
    [urn] = {change.urn for change in cat.publish(cat.freshness()).record.changes}
    cat.made.append(urn)
    eventually(lambda: cat.hub.client.events(urn, "assertionRunEvent"))
    cat.hub.client.session.delete(f"{cat.hub.url}{client.ENTITIES}/assertion/{urn}")
    assert list(cat.hub.client.read([urn], [])[urn]) == ["assertionRunEvent"]
    assert cat.publish(cat.freshness(late=timedelta(hours=1))).conflicts.is_empty()
    assert cat.graph.get_aspect(urn, model.AssertionInfoClass)
