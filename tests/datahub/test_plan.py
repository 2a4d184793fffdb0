"""Plans and receipts as results and as files."""

import dataclasses
import json
from collections import Counter
from pathlib import Path

import pytest

import toolkit as tk
from tests.datahub.proxy import proxy
from tests.plots import assert_legible
from toolkit.datahub.client import Write
from toolkit.datahub.publishing.plot import plot_tally
from toolkit.datahub.publishing.record import SUBJECTS

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_plan_is_a_readable_value_that_names_its_server(cat):
    hub = tk.connect(cat.hub.url, cat.hub.token)
    plan = hub.plan(cat.choice(a="sales"))
    assert repr(plan).splitlines()[0] == f"Plan for {hub.url}: 2 changes."
    assert plan.frame.row(1)[:5] == (cat.urn("a"), "domains", "create", None, "Sales")
    assert cat.listed("domain") == []
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.record = None
    assert hub.token not in plan.save("plan.json").read_text() + plan._repr_html_()


def test_plots_are_legible(cat):
    plan = cat.hub.plan(cat.choice(a="sales", x="sales"), cat.reach("Net."), cat.freshness())
    for result in (plan, plan.apply(), cat.hub.plan()):
        assert_legible(result.plot())
    huge = {name: Counter(create=10**n, skip=1) for n, name in enumerate({*SUBJECTS.values()})}
    assert_legible(plot_tally(huge, "Huge", None))


def test_applying_twice_writes_once_and_either_receipt_undoes_it(cat):
    with proxy(cat.hub.url) as counting:
        plan = tk.connect(counting.url, cat.hub.token).plan(cat.choice(a="sales"))
        plan.apply()
        writes = counting.writes
        again = plan.apply()
        assert counting.writes == writes
        again.undo()
        assert again.undo().conflicts.is_empty() and cat.domain("a") is None
        plan.apply()
    assert cat.domain("a") == "Sales"


def test_undo_spares_a_domain_that_someone_now_uses_or_has_edited(cat):
    receipt = cat.publish(cat.choice(a="used", b="parent", c="edited"))
    cat.set_domain("a", "Used", "urn:li:domain:used")
    cat.set_domain(None, "Child", parent="urn:li:domain:parent")
    edited = cat.properties("urn:li:domain:edited")
    edited.description = "Mine now."
    cat.put("urn:li:domain:edited", edited)
    undone = receipt.undo()
    assert [*map(cat.domain, "abc")] == ["Used", None, None] and len(cat.listed("domain")) == 4
    assert undone.conflicts.height == 4 and "4 changes, spared" in repr(undone)


def test_a_persons_edit_that_was_overwritten_and_restored_still_spares_the_domain(cat):
    first = cat.publish(cat.choice(a="sales"))
    edited = cat.properties("urn:li:domain:sales")
    edited.name = "Mine"
    cat.put("urn:li:domain:sales", edited)
    cat.publish(cat.choice(a="sales"), overwrite=True).undo()
    first.undo()
    assert cat.properties("urn:li:domain:sales").name == "Mine"


def test_an_earlier_receipt_is_never_replaced(cat):
    cat.hub.plan(cat.choice(a="sales")).apply("receipt.json")
    cat.hub.plan(cat.choice(a="sales")).apply("receipt.json")
    with pytest.raises(tk.ToolkitError, match="needed to undo"):
        cat.hub.plan(cat.choice(a="stock")).apply("receipt.json")
    assert cat.domain("a") == "Sales"


def test_a_saved_plan_is_refused_by_another_server(cat):
    path = cat.hub.plan(cat.choice(a="sales")).save("plan.json")
    with tk.sandbox() as other, pytest.raises(tk.ToolkitError, match="is for DataHub at"):
        tk.Plan.load(path, other)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text[:200], "cut off"),
        (lambda text: "", "empty"),
        (lambda text: "[" * 100_000, "cut off"),
        (lambda text: text.replace("toolkit/plan", "toolkit/receipt"), "not a saved plan"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "Upgrade"),
        (lambda text: text.replace('"create"', '"make"'), "not valid"),
        (lambda text: text.replace("domainProperties", "corpUserInfo"), "was edited"),
        (lambda text: text.replace('"create"', '"skip"'), "was edited"),
    ],
)
def test_a_damaged_plan_is_refused(cat, damage, said):
    path = cat.hub.plan(cat.choice(a="sales")).save("plan.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(tk.ToolkitError, match=said):
        tk.Plan.load(path, cat.hub)


def test_version_1_files_still_open(cat):
    cat.hub.client.identity = json.loads((FIXTURES / "plan-v1.json").read_bytes())[
        "server_identity"
    ]
    tk.Plan.load(FIXTURES / "plan-v1.json", cat.hub).apply()
    assert cat.domain("a") == "Sales"
    tk.Receipt.load(FIXTURES / "receipt-v1.json", cat.hub).undo()
    assert cat.domain("a") is None


def test_version_2_files_still_open(cat):
    cat.hub.client.identity = json.loads((FIXTURES / "plan-v2.json").read_bytes())[
        "server_identity"
    ]
    plan = tk.Plan.load(FIXTURES / "plan-v2.json", cat.hub)
    assert plan.problems == ("The freshness of orders was not measured.",)
    plan.apply()
    assert "project shop" in cat.hub.plan(cat.choice(package="depot", a="x")).skipped["reason"][0]


def test_a_version_1_plan_keeps_the_tables_that_it_did_not_measure(cat):
    content = json.loads((FIXTURES / "plan-v1.json").read_bytes()) | {"unmeasured": ["orders"]}
    cat.hub.client.identity = content["server_identity"]
    Path("plan.json").write_text(json.dumps(content))
    assert "orders" in tk.Plan.load("plan.json", cat.hub).problems[0]


def test_the_mark_on_earlier_writes_keeps_its_meaning(cat):
    value, mark = {"domains": ["urn:li:domain:sales"]}, "toolkit-6ef74aa632ba1d14-an-earlier-plan"
    cat.hub.client.write([Write(cat.urn("a"), "domains", value, mark, "-1")])
    assert cat.hub.domains()["ours"][0]


@pytest.mark.parametrize("wrong", [None, "domains.yml", []])
def test_only_results_can_be_planned(cat, wrong):
    with pytest.raises(tk.ToolkitError, match="Cannot plan"):
        cat.hub.plan(wrong)


@pytest.mark.full
def test_ten_thousand_changes_take_under_300_requests(cat):
    tables = {f"t{n}": f"team{n % 20}" for n in range(10_000)}
    for start in range(0, len(tables), 1000):
        urns = map(cat.urn, list(tables)[start : start + 1000])
        cat.hub.client.write([Write(urn, "status", {}, "run", "-1") for urn in urns])
    with proxy(cat.hub.url) as counting:
        receipt = tk.connect(counting.url, cat.hub.token).plan(cat.choice(**tables)).apply()
    assert receipt.outcomes.count("applied") == 10_020
    assert len(counting.seen) <= 300
