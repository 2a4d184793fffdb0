"""The three outcomes: published, for review and never; and a person's decisions."""

import re

import polars as pl
import pytest
from hypothesis import given, settings

import toolkit as tk
from tests.propagation.graphs import by_name, graph, limits, lineages, urn

KEY = "Primary key of this table."
BRANCH = "copy+union_branch>"


def outcomes(edges, texts, **options):
    """The text published on each column, and the reason for each proposal."""
    reach = tk.propagate(graph(edges, texts), **options)
    return by_name(reach.backfill, "description"), by_name(reach.review, "reason")


@pytest.mark.parametrize(
    ("edges", "text"),
    [
        ("a copy+filtered> b", "Text"),
        ("a rename+filtered+regrained> b.y", "Text"),
        ("a copy+joined+regrained> b", "Text"),
        ("a rename+filtered> b.y", KEY),
        ("a copy+regrained> b", "The customer's unique identifier."),
        ("b.y rename+regrained> a", "Text"),
        ("b a", KEY),
    ],
)
def test_a_text_that_stays_true_is_published(edges, text):
    published, proposed = outcomes(edges, {"a": text})
    assert (list(published.values()), proposed) == ([text], {})


@pytest.mark.parametrize(
    ("edges", "text", "reason"),
    [
        ("b copy+filtered> a", "Text", "written for other rows"),
        ("b copy+joined> a", "Text", "a join or a rename gives it a role"),
        ("a.w rename> a.x, a.w rename> a.v, a.x rename+joined> b.y", "Text", "a role"),
        ("a copy+joined> m rename> b.y", "Text", "a join or a rename gives it a role"),
        ("a rename> b.y, a rename> b.z", "Text", "a join or a rename gives it a role"),
        ("a copy+regrained> b", KEY, "about another table's grain"),
        ("a copy+regrained> b", "Unique ID.", "about another table's grain"),
        ("a copy+joined> b", "The email. Never null.", "about another table's grain"),
        ("b copy+regrained> a", KEY, "about another table's grain"),
        (f"a {BRANCH} b", KEY, "about another table's grain"),
        ("a expression+converted> b.y", "Text", "cast that changes the meaning"),
        ("a expression+harmless> b.y", "Text", "expression that looks harmless"),
        ("a expression+harmless> m.y b.y", "Text", "expression that looks harmless"),
        (f"a {BRANCH} b.y, other.z {BRANCH} b.y", "Text", "only one of several upstreams"),
        (f"b.y {BRANCH} a, other.z {BRANCH} a", "Text", "only one of several upstreams"),
        ("m.y a, m.y b.y", "Text", "goes up, then down"),
        ("a unknown> b.y", "Text", "edge of unknown kind"),
        ("a expression> b", "Text", "an ancestor has the same name"),
        ("a.y b.y, other b", "Text", "an ancestor has the same name"),
        ("other b", "Text", "all columns of this name agree"),
    ],
)
def test_a_doubtful_text_waits_until_it_is_accepted(edges, text, reason):
    reach = tk.propagate(graph(edges, {"a": text}))
    assert reach.backfill.filter(dataset=urn("b")).is_empty()
    proposal = reach.review.filter(dataset=urn("b")).row(0, named=True)
    assert reason in proposal["reason"]
    assert (proposal["description"], proposal["origin_dataset"]) == (text, urn("a"))

    accepted = reach.with_changes(accept=proposal["name"])
    filled = accepted.backfill.filter(dataset=urn("b")).row(0, named=True)
    assert (filled["description"], filled["origin_dataset"]) == (text, urn("a"))
    assert filled["depth"] >= 1
    assert proposal["name"] not in accepted.review["name"]
    assert accepted.frame.drop("verdict").equals(reach.frame.drop("verdict"))


@pytest.mark.parametrize(
    "text",
    [
        *("TODO", "todo.", "[TBD]", "TODO ask finance", "Todo: later", "???", "-", "N/A"),
        *("Not documented", "Not yet documented.", "No description provided", "Undocumented"),
        *("Description to be added", "This column has no description yet.", "Add a description"),
        *("Lorem ipsum dolor sit amet", "Description goes here", "Documentation pending"),
        *("Same as above.", "See the column below", "A description of this column"),
    ],
)
def test_a_placeholder_goes_nowhere_but_lets_a_real_text_by(text):
    assert outcomes("a b, p q", {"a": text}, accept="*") == ({}, {})
    assert outcomes("a b c", {"a": "Real", "b": text}) == ({"c": "Real"}, {})
    assert tk.propagate(graph("a b", {"a": text})).frame["verdict"].to_list() == ["placeholder"]


@pytest.mark.parametrize(
    "text",
    [
        "Todo item's title.",
        "Pending orders.",
        "Null if not available.",
        "顧客の名前",
        "Product description",
    ],
)
def test_a_real_text_is_no_placeholder(text):
    assert outcomes("a b", {"a": text})[0] == {"b": text}


@pytest.mark.parametrize(
    ("edges", "origin"),
    [
        ("a aggregate> b c expression+harmless> d", "a"),
        ("a aggregate> b", "b"),
        ("a.y aggregate> b c, a.y c.y", "a"),
    ],
)
def test_nothing_is_proposed_across_an_aggregate(edges, origin):
    assert outcomes(edges, {origin: "Text"}, accept="*") == ({}, {})


def test_a_name_whose_columns_disagree_proposes_nothing():
    assert outcomes("p q", {"a": "One", "b": "Two"}) == ({}, {})


def test_a_union_is_filled_when_every_branch_agrees_and_passes_the_text_on():
    edges = f"a l {BRANCH} u after {BRANCH} top, a r {BRANCH} u, b {BRANCH} top"
    reach = tk.propagate(graph(edges, {"a": "Paid.", "b": "paid"}))
    assert by_name(reach.backfill, "depth") == {"l": 1, "r": 1, "u": 2, "after": 3, "top": 4}
    assert set(by_name(reach.frame, "depth")) == {"l", "r"}
    assert "dbt:a.x > dbt:l.x > dbt:u.x > dbt:after.x" in reach.explain("after", "x").summary()
    shallow = reach.with_changes(max_propagation_depth=2).columns.filter(status="unreached")
    assert by_name(shallow, "reason") == {"after": "depth limit", "top": "depth limit"}


def test_a_union_whose_branches_disagree_gets_nothing():
    assert outcomes(f"a {BRANCH} u c, b {BRANCH} u", {"a": "Paid", "b": "Owed"}) == ({}, {})


def test_an_accepted_text_goes_on_to_safe_copies_only():
    published, proposed = outcomes(
        "a expression+harmless> b c.y expression+harmless> d.y", {"a": "A"}, accept="b.x"
    )
    assert (published, list(proposed)) == ({"b": "A", "c.y": "A"}, ["d.y"])


def test_a_safe_text_beyond_the_limits_can_be_accepted():
    options = {"max_propagation_depth": 1}
    assert outcomes("a b c", {"a": "A"}, **options)[1] == {"c": "safe, but beyond the limits"}
    assert outcomes("a b c", {"a": "A"}, accept="c.x", **options) == ({"b": "A", "c": "A"}, {})


def test_a_rejected_column_neither_takes_a_text_nor_gives_one():
    assert outcomes("a b c.y, a d", {"a": "A"}, reject="b.x", accept="*") == ({"d": "A"}, {})
    assert outcomes("a b, p q", {"a": "A"}, reject="a.*", accept="*") == ({}, {})


@pytest.mark.parametrize("entry", ["b.x", "dbt:b.x", "b.*"])
def test_accepting_a_column_that_was_rejected_names_the_entry_in_the_way(entry):
    reach = tk.propagate(graph("a expression+harmless> b", {"a": "A"}), reject=entry)
    with pytest.raises(tk.ToolkitError, match=f"reject has {re.escape(repr(entry))}"):
        reach.with_changes(accept="db.b.x")
    assert reach.with_changes(accept="db.b.x", reject=[]).backfill.height == 1


@pytest.mark.parametrize(
    ("old", "new", "is_published"),
    [
        ("wards.code", "Ward_Code", True),
        ("stg_countries.name", "country_name", True),
        ("stg_countries.name", "ship_country_name", False),
        ("calendar.day", "death_day", False),
    ],
)
def test_adding_the_joined_tables_own_name_gives_no_role(old, new, is_published):
    published, proposed = outcomes(f"{old} rename+joined> m.{new}", {old: "Text"})
    assert (len(published), len(proposed)) == (is_published, not is_published)


def test_a_role_can_come_from_the_table_that_joined_the_column():
    edges = "calendar.day copy+joined> deaths.day rename> m.death_day"
    assert list(outcomes(edges, {"calendar.day": "Text"})[1]) == ["m.death_day"]


def test_a_rename_has_no_role_just_because_an_expression_reads_the_same_column():
    assert outcomes("a rename> b.y, a expression> b.z", {"a": "A"}) == ({"b.y": "A"}, {})


def test_final_tables_come_first_and_equal_proposals_share_a_group():
    edges = "a.p expression+harmless> mid.p, mid.k end.k, a.q expression+harmless> z1.q"
    reach = tk.propagate(graph(f"{edges}, a.q expression+harmless> z2.q", {"a.p": "P", "a.q": "Q"}))
    assert reach.review["name", "group", "group_size", "final"].rows() == [
        ("dbt:z1.q", 1, 2, True),
        ("dbt:z2.q", 1, 2, True),
        ("dbt:mid.p", 2, 1, False),
    ]


def named_lineage():
    lineage = graph("a orders.home.city wh:orders.home.city, a other", {"a": "A"})
    names = pl.when(pl.col("dataset") == urn("orders")).then(pl.lit("fct_orders"))
    siblings = pl.DataFrame({"dataset": [urn("orders")], "sibling": [urn("wh:orders")]})
    datasets = lineage.datasets.with_columns(name=names)
    return tk.Lineage(lineage.columns, lineage.edges, siblings, datasets=datasets)


@pytest.mark.parametrize(
    "name",
    [
        *("orders.home.city", "ORDERS.Home.City", "db.orders.home.city", "dbt:orders.home.city"),
        *("wh:orders.home.city", "fct_orders.home.city", f"{urn('orders')}.home.city"),
        f"urn:li:schemaField:({urn('orders')},home.city)",
    ],
)
def test_any_name_of_a_column_will_do(name):
    reach = tk.propagate(named_lineage(), reject=name)
    assert by_name(reach.backfill, "description") == {"other": "A"}
    assert reach.explain(name).reason == "rejected"


@pytest.mark.parametrize("name", ["orders", "orders.*", "fct_*.*", "*.home.c?ty", " or*s.home* "])
def test_wildcards_and_whole_tables(name):
    assert tk.propagate(named_lineage(), reject=name).backfill["dataset"].to_list() == [
        urn("other")
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reject": "ordres.*"}, "matches no column.*Did you mean 'orders'"),
        ({"accept": ["orders.home.cty"]}, "Did you mean 'home.city'"),
        ({"accept": [3]}, "a list of names"),
    ],
)
def test_a_name_that_matches_nothing_is_refused(options, message):
    with pytest.raises(tk.ToolkitError, match=message):
        tk.propagate(named_lineage(), **options)


def test_tables_that_share_a_name_are_printed_so_that_each_can_be_named():
    datasets = [urn("a"), urn("b"), urn("b").replace("db.", "other.")]
    columns = pl.DataFrame({"dataset": datasets, "column": "x", "description": ["A", None, None]})
    reach = tk.propagate(tk.Lineage(columns))
    assert reach.review["name"].to_list() == ["dbt:db.b.x", "dbt:other.b.x"]
    assert reach.with_changes(accept="dbt:db.b.x").backfill["dataset"].to_list() == [urn("b")]


@settings(max_examples=15)
@given(lineages(texts=["One", "Two", KEY, "TODO"], facts=True), limits)
def test_accepting_everything_publishes_just_what_was_shown(lineage, options):
    reach = tk.propagate(lineage, **options)
    assert reach.review.join(reach.backfill, on=["dataset", "column"]).is_empty()
    after = reach.with_changes(accept=reach.review["name"])
    published = by_name(after.backfill, "description")
    assert by_name(reach.review, "description").items() <= published.items()
    assert by_name(reach.backfill, "description").items() <= published.items()
    assert "TODO" not in published.values()
