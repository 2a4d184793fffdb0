"""Selectors, the changes that an editor makes, and what a saved choice pins."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit as tk
from tests.domains.projects import by_name, compared, model, project, several, source
from toolkit.domains import LAYERS, load_choice

NODES = [
    source("stripe.charges"),
    source("stripe.refunds"),
    model("staging/stg_charges", "stripe.charges"),
    model("marts/w_finance/ledger", "stg_charges", group="books"),
    model("marts/w_finance/tax/vat", tags=["hr"]),
    model("marts/w_finance/tax/levy"),
    model("marts/w_people/staff", tags=["hr"], version=2),
    model("marts/w_people/core__pay"),
    model("marts/w_people_x/other"),
    model("runs", package="elementary"),
]


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("project"))
        return compared(*NODES)


def overridden(choice):
    strategies = by_name(choice, "strategy")
    return {
        name: domain for name, domain in by_name(choice).items() if strategies[name] == "override"
    }


@pytest.mark.parametrize(
    ("target", "tables"),
    [
        ("path:models/marts/w_people", {"staff.v2", "core__pay"}),
        ("path:.\\models\\marts\\w_people\\", {"staff.v2", "core__pay"}),
        ("models/marts/*/tax", {"vat", "levy"}),
        ("path:models/marts/w_finance/ledger.sql", {"ledger"}),
        ("tag:hr", {"vat", "staff.v2"}),
        ("tag: h*", {"vat", "staff.v2"}),
        ("tag:hr,path:models/marts/w_people", {"staff.v2"}),
        ("source:stripe", {"stripe.charges", "stripe.refunds"}),
        ("source:stripe.ref*", {"stripe.refunds"}),
        ("source:shop.stripe.charges", {"stripe.charges"}),
        ("package:elementary", {"runs"}),
        ("group:books", {"ledger"}),
        ("core__*", {"core__pay"}),
        ("*charges", {"stg_charges"}),
        ("stripe.charges", {"stripe.charges"}),
        ("staff.v2", {"staff.v2"}),
        ("dbt:ledger", {"ledger"}),
        ("postgres:staff_v2", {"staff.v2"}),
        ("urn:li:dataset:(urn:li:dataPlatform:dbt,db.main.vat,PROD)", {"vat"}),
    ],
)
def test_what_an_override_matches(comparison, target, tables):
    assert set(overridden(comparison.choose(overrides={target: "law"}))) == tables


@given(st.permutations(["path:models", "path:models/marts/w_finance", "models/marts/*/tax", "vat"]))
@settings(max_examples=8)
def test_the_most_specific_override_wins_in_any_order(comparison, targets):
    domains = {"path:models": "all", "path:models/marts/w_finance": "money", "vat": None}
    chosen = by_name(comparison.choose(overrides={t: domains.get(t, "tax") for t in targets}))
    assert [chosen.get(name) for name in ("other", "ledger", "levy", "vat")] == [
        "all",
        "money",
        "tax",
        None,
    ]


def test_a_selector_covers_later_tables_and_is_reported_until_then(comparison):
    choice = comparison.choose(overrides={"path:models/claims": "claims"})
    assert "match no table: path:models/claims" in repr(choice)
    later = load_choice(choice.save("d.yml"), project(*NODES, model("claims/open")))
    assert by_name(later)["open"] == "claims" and not later.unmatched


@pytest.mark.parametrize("target", ["config.materialized:v*", "source:stripe+", "owner:ann"])
def test_a_selector_that_is_not_understood_is_refused(comparison, target):
    with pytest.raises(tk.ToolkitError, match="path:, tag:"):
        comparison.choose(overrides={target: "law"})


@pytest.mark.parametrize("name", ["finance", "Finance", "w_finance", "Money matters"])
def test_a_domain_may_be_named_as_it_is_shown(comparison, name):
    Path("s.csv").write_text("domain,label\nfinance,Money matters\n")
    choice = comparison.choose(overrides={"other": name}, steward="s.csv")
    assert by_name(choice)["other"] == "finance"
    assert by_name(comparison.choose(rename={name: "cash"}, steward="s.csv"))["vat"] == "cash"


def test_labels_drop_a_prefix_that_all_domains_share(comparison):
    choice = comparison.choose("folder", screen=True, overrides={"other": "People"})
    assert choice.definitions["domain", "label"].rows() == [
        ("w_finance", "Finance"),
        ("w_people", "People"),
    ]
    kept = compared(model("data_science/a"), model("data_quality/b")).choose("fqn")
    assert kept.definitions["label"].to_list() == ["Data quality", "Data science"]


def test_a_change_keeps_everything_else_on_a_loaded_choice(comparison):
    Path("s.csv").write_text("domain,label\nfinance,Money\n")
    first = comparison.choose(steward="s.csv", overrides={"other": "law"}, rename={"people": "hr"})
    loaded = load_choice(first.save("d.yml"), project(*NODES))
    changed = loaded.with_changes(containers=True)
    assert changed.arguments == first.arguments | {"containers": True}
    assert changed.frame.equals(first.frame) and not loaded.containers
    assert loaded.with_changes(**loaded.arguments, **loaded.options).frame.equals(first.frame)


def test_the_precedence_can_be_a_name_nothing_or_the_recommendation(comparison):
    choice = comparison.choose().with_changes(precedence="group")
    assert by_name(choice) == {"ledger": "books"}
    assert choice.with_changes(precedence=[]).frame.is_empty()
    assert choice.with_changes(precedence=None).frame.equals(comparison.choose().frame)
    with pytest.raises(tk.ToolkitError, match="Did you mean 'overrides'"):
        choice.with_changes(overides={})


def test_options_can_be_changed_and_a_string_is_one_item(comparison):
    choice = comparison.choose("tag").with_changes(known_domains="hr")
    assert choice.options["known_domains"] == ("hr",)
    assert by_name(choice) == {"vat": "hr", "staff.v2": "hr"}


def test_a_stale_rule_does_not_block_other_changes(comparison):
    path = comparison.choose(overrides={"other": "law"}, rename={"people": "hr"}).save("d.yml")
    later = load_choice(path, project(*NODES[:6]))
    assert by_name(later.move("vat", "law"))["vat"] == "law"
    with pytest.raises(tk.ToolkitError, match="Did you mean 'vat'"):
        later.move("vats", "law")


def test_moving_a_folder_from_the_menu(comparison):
    choice = comparison.choose()
    assert ("path:models/marts/w_finance/tax", 2) in choice.selectors.rows()
    moved = choice.move("path:models/marts/w_finance/tax", "People").move(["levy"], None)
    assert overridden(moved) == {"vat": "people"}


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.sampled_from(["finance", "people", "law", "x", None])),
        max_size=4,
    )
)
def test_renaming_moves_exactly_that_domains_tables(comparison, steps):
    choice = comparison.choose("layout", overrides={"other": "law", "levy": "people"})
    for position, new in steps:
        before = by_name(choice)
        if not before:
            break
        old = sorted(before.values())[position % len(before)]
        choice = choice.rename(old.title(), new)
        expected = {name: new if domain == old else domain for name, domain in before.items()}
        assert by_name(choice) == {name: domain for name, domain in expected.items() if domain}
    assert by_name(load_choice(choice.save("d.yml"), project(*NODES))) == by_name(choice)


def test_the_last_move_of_a_table_wins_under_any_of_its_names(comparison):
    moved = comparison.choose().move("vat", "law").move("dbt:vat", "people").move("vat", "tax")
    assert moved.arguments["overrides"] == {"vat": "tax"}


def test_a_renamed_domain_keeps_its_stewards_entry_and_a_merged_one_does_not(comparison):
    rows = "finance,Money,Books,ann,\nlaw,,Courts,bo,finance\n"
    Path("s.csv").write_text(f"domain,label,description,owners,parent\n{rows}")
    choice = comparison.choose(steward="s.csv", overrides={"other": "law"})
    renamed = choice.rename("Money", "cash").rename("law", "legal").rename("legal", "justice")
    assert set(map(str, renamed.definitions.rows())) == {
        str(("cash", "Cash", "Books", None, ["ann"])),
        str(("justice", "Justice", "Courts", "cash", ["bo"])),
        str(("people", "People", None, None, [])),
    }
    merged = choice.rename("finance", "people").definitions
    assert merged.filter(domain="people")["description"].item() is None


def test_the_best_rejected_grouping_is_shown_and_taken_in_one_step():
    comparison = compared(*several("silver/loans", 3), *several("silver/cards", 2), model("gold/x"))
    assert "loans (3), cards (2)" in repr(comparison)
    assert "choose().take('folder:silver/*')" in repr(comparison)
    taken = comparison.choose().take()
    assert set(taken.frame["domain"]) == {"loans", "cards"}
    assert taken.groupings.row(0)[:4] == ("folder:silver/*", True, 5, 2)
    with pytest.raises(tk.ToolkitError, match="overrides="):
        compared(model("a")).choose().take()


def test_a_saved_grouping_holds_when_the_guess_would_change():
    nodes = [*several("marts/sales_orders", 2), *several("marts/hr", 2), model("staging/hr/pay")]
    saved = compared(*nodes).choose()
    path = saved.save("d.yml")
    latest = project(
        *nodes[:2], nodes[-1], *several("marts/sales_returns", 2), model("marts/law/a")
    )
    assert by_name(tk.compare_domains(latest).choose())["m_marts_sales_orders_0"] == "sales"
    pinned = load_choice(path, latest)
    assert by_name(pinned)["m_marts_sales_orders_0"] == "sales_orders"
    assert (by_name(pinned)["pay"], by_name(pinned)["a"]) == ("hr", "law")
    assert pinned.groupings["reason"][0] == "is pinned by the saved choice"


def test_new_folders_follow_the_pinned_pattern(comparison):
    new = ["marts/w_law/a", "marts/w_people_y/b", "marts/w_sandbox/c", "marts/odd/d", "w_tax/e"]
    later = by_name(load_choice(comparison.choose().save("d.yml"), project(*map(model, new))))
    assert later == {"a": "law", "b": "people"}


def test_a_file_holds_only_the_changes_to_the_layer_words():
    layers = [*(word for word in LAYERS if word != "gold"), "kitchen"]
    nodes = [model("kitchen/gold/a"), model("kitchen/hr/b")]
    path = compared(*nodes, layers=layers).choose("folder").save("d.yml")
    assert path.read_text().endswith("  added_layers:\n  - kitchen\n  removed_layers:\n  - gold\n")
    assert by_name(load_choice(path, project(*nodes))) == {"a": "gold", "b": "hr"}


def test_version_2_opens():
    choice = load_choice(Path(__file__).with_name("choice-v2.yml"), project(*NODES))
    assert by_name(choice) == {
        **dict.fromkeys(["stripe.charges", "stg_charges", "ledger", "levy"], "finance"),
        **dict.fromkeys(["vat", "staff.v2", "core__pay"], "people"),
    }


def names(urns):
    return {urn.split(",")[1].rpartition(".")[2] for urn in urns}


def test_what_rests_on_other_models_is_inferred(comparison):
    choice = comparison.choose("layout", "lineage", overrides={"runs": None})
    assert names(choice.inferred) == {"charges", "refunds", "stg_charges"}
    assert choice.undecided.is_empty()
    assert names(choice.scope) - names(comparison.choose(overrides={"vat": "x"}).inferred) == {
        "vat"
    }


def test_a_parent_that_the_manifest_lacks_leaves_the_inferred_undecided():
    loaded = project(*NODES)
    nodes = loaded.nodes.filter(loaded.nodes["name"] != "stg_charges")
    partial = type(loaded)(nodes, loaded.columns, loaded.groups, loaded.parts)
    undecided = tk.compare_domains(partial).choose("layout", "lineage").undecided
    assert names(undecided["urn"]) == {"charges", "refunds", "runs"}
    assert "lacks model.shop.stg_charges" in undecided["reason"][0]


def test_a_selector_that_stops_matching_leaves_the_other_tables_undecided(comparison):
    choice = comparison.choose(overrides={"tag:gone": "law", "vat": "law"})
    assert names(choice.scope) - names(choice.undecided["urn"]) == {"vat"}


@pytest.mark.parametrize(
    ("text", "unstated"),
    [
        ("domain,label,description,owners,parent\nhr,,,,\n", []),
        ("domain,label,description\nhr,HR,\n", ["parent", "owners"]),
        ("domain,label,description,owners,parent\nhr,HR,Sta", ["parent", "owners"]),
        ("domain,label,description,owners,parent\n", ["label", "description", "parent", "owners"]),
        ("domain,label\nlaw,Law\n", ["label", "description", "parent", "owners"]),
        ("domain,label,project\nhr,HR,bank\n", ["label", "description", "parent", "owners"]),
    ],
)
def test_what_a_stewards_file_is_silent_on(text, unstated):
    Path("s.csv").write_text(text)
    choice = compared(model("hr/a")).choose("fqn", steward="s.csv")
    assert choice.unstated["field"].to_list() == unstated
    assert choice.with_changes(steward=None).unstated.is_empty()
