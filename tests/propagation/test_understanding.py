"""Explanations, what-ifs, suggestions and sweeps."""

import duckdb
import polars as pl
import pytest
from hypothesis import given, settings

import toolkit as tk
from tests.propagation.graphs import by_name, graph, limits, lineages, urn
from toolkit.propagation import engine


@pytest.mark.parametrize(
    ("options", "reasons"),
    [
        ({"max_propagation_depth": 1}, dict.fromkeys("cdf", "depth limit")),
        ({"max_propagation_time_millis": 200}, {"d": "time limit"}),
        (
            {"max_propagation_time_millis": 1000, "hop_millis": 0, "write_millis": 400},
            {"d": "time limit"},
        ),
        ({"max_propagation_fanout": 1}, {"e": "fan-out limit", "f": "fan-out limit"}),
        ({"column_propagation_relationships": ["downstream"]}, {"z": "relationship switched off"}),
        ({"enabled": False}, dict.fromkeys("zbcdef", "switched off")),
    ],
)
def test_each_limit_is_named_for_the_columns_behind_it(options, reasons):
    reach = tk.propagate(graph("z a b c d, a e f", {"a": "A"}), **options)
    assert by_name(reach.columns.filter(status="unreached"), "reason") == reasons


def test_reasons_that_no_limit_would_mend():
    lineage = graph("a c d, b c, p q, z a, z cousin", {"a": "A"}, unresolved=["p"])
    assert by_name(tk.propagate(lineage).columns.filter(status="unreached"), "reason") == {
        "b": "no documented relative",
        "c": "several upstreams",
        "cousin": "no documented relative",
        "d": "several upstreams",
        "p": "unknown lineage",
        "q": "unknown lineage",
    }


@pytest.mark.parametrize("table", ["c", "d"])
def test_an_ambiguous_column_names_both_parents(table):
    reach = tk.propagate(graph("t.a expression> c d, t.b expression> c", {"t.a": "A", "t.b": "B"}))
    assert repr(reach.explain(table, "x")) == (
        f"dbt:{table}.x is unreached: several upstreams.\n"
        "dbt:c.x has 2 upstreams: dbt:t.a, dbt:t.b."
    )


def test_an_explanation_gives_origin_path_depth_time_and_rivals():
    reach = tk.propagate(graph("a b c d e f", {"a": "First", "f": "Last"}))
    explanation = reach.explain("c", "x")
    assert repr(explanation) == (
        "dbt:c.x is filled from dbt:a.x.\n"
        "Text: First\n"
        "Path: dbt:a.x > dbt:b.x > dbt:c.x (depth 2, after 220 ms)\n"
        "It is also offered 1 competing text: see .frame."
    )
    assert explanation.frame["verdict"].to_list() == ["backfilled", "another origin is nearer"]


@pytest.mark.parametrize("table", [urn("b"), "b", "B", "db.b", "dbt:b", "wh:b"])
def test_a_column_is_found_by_any_of_its_names(table):
    reach = tk.propagate(graph("a b wh:b", {"a": "A"}, siblings=[("b", "wh:b")]))
    assert reach.explain(table, "X").status == "filled"


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda reach: reach.explain("order", "x"), "Did you mean 'orders'"),
        (lambda reach: reach.explain("orders", "amonut"), "Did you mean 'amount'"),
        (lambda reach: reach.explain("b", "x"), "Several tables"),
        (lambda reach: reach.explain(3, "x"), "as text"),
        (lambda reach: reach.what_if("orders", "amount", 3), "as text"),
        (lambda reach: reach.document_next(0), "whole number"),
    ],
)
def test_a_wrong_question_says_what_is_wrong(ask, message):
    with pytest.raises(tk.ToolkitError, match=message):
        ask(tk.propagate(graph("orders.amount b wh:b")))


@pytest.mark.parametrize(
    ("table", "text", "changes"),
    [
        ("parent", "New", [("heir", "changed", "Old", "New")]),
        ("parent", None, [("heir", "removed", "Old", None), ("parent", "added", None, "Own")]),
        ("heir", "Mine", [("heir", "removed", "Old", None)]),
        ("p", "P", [("q", "added", None, "P")]),
    ],
)
def test_what_follows_an_edit(table, text, changes):
    reach = tk.propagate(graph("parent heir, parent own, p q", {"parent": "Old", "own": "Own"}))
    rows = reach.what_if(table, "x", text).frame.rows()
    assert rows == [(urn(name), "x", *change) for name, *change in changes]
    assert by_name(reach.backfill, "description") == {"heir": "Old"}


def test_suggestions_do_not_count_a_column_twice_or_an_unsafe_one_at_all():
    edges = "a b, a c, a d e, p q, s aggregate> t, s aggregate> u, done filled"
    suggestions = tk.propagate(graph(edges, {"done": "Done"})).document_next()
    assert by_name(suggestions.frame, "fills") == {"a": 4, "p": 1}


@settings(max_examples=20)
@given(lineages(), limits)
def test_the_first_suggestion_fills_what_it_promises(lineage, options):
    reach = tk.propagate(lineage, **options)
    for dataset, column, fills in reach.document_next(1).frame.iter_rows():
        after = reach.what_if(dataset, column, "New").frame
        assert after.filter(change="added", after="New").height >= fills > 0


@settings(max_examples=6)
@given(lineages(texts=["One", "Two"]))
def test_a_sweep_counts_what_separate_runs_do(lineage):
    values = {
        "max_propagation_depth": [0, 2, 9],
        "max_propagation_fanout": [1, 1000, 0, 2],
        "max_propagation_time_millis": [230, 10**6],
    }
    for row in tk.sweep(lineage, **values).frame.iter_rows(named=True):
        reach = tk.propagate(lineage, **{name: row[name] for name in values})
        unsafe = reach.withheld.filter(pl.col("reason") != "has its own description")
        expected = (reach.frame.height, reach.backfill.height, unsafe.height)
        assert (row["writes"], row["safe"], row["unsafe"]) == expected


def test_the_recommendation_is_the_smallest_that_gets_nearly_all():
    lineage = graph("a b c aggregate> d e, a f", {"a": "A"})
    grid = tk.sweep(lineage, max_propagation_depth=range(1, 9), max_propagation_fanout=[9, 2, 1])
    assert grid.recommend() == {"max_propagation_depth": 2, "max_propagation_fanout": 2}
    assert grid.recommend(0.3) == {"max_propagation_depth": 1, "max_propagation_fanout": 1}
    assert tk.sweep(graph("a b"), max_propagation_depth=[1, 2]).recommend() == {}


def test_the_recommendation_never_fills_fewer_than_the_defaults():
    children = ", ".join(f"a c{number}" for number in range(40))
    reach = tk.propagate(graph(f"{children}, c0 far", {"a": "A"}), reject="c1.x")
    assert reach.backfill.height == 40
    for depths in ([1, 2, 3], [1]):
        grid = tk.sweep(
            reach.with_changes(max_propagation_time_millis=0), max_propagation_depth=depths
        )
        chosen = reach.with_changes(max_propagation_time_millis=0).with_changes(**grid.recommend())
        assert chosen.backfill.equals(reach.backfill)
        assert "The default limits safely fill 40 columns" in grid.summary()
    assert (
        tk.sweep(reach, max_propagation_depth=[1, 2, 3]).recommend()["max_propagation_depth"] == 2
    )


def test_suggestions_name_the_column_its_file_and_its_ties():
    lineage = graph("z b c, p q")
    datasets = lineage.datasets.with_columns(
        yaml_file=pl.when(pl.col("dataset") == urn("z")).then(pl.lit("models/z.yml")),
        sql_file=pl.lit("models/p.sql"),
    )
    reach = tk.propagate(tk.Lineage(lineage.columns, lineage.edges, datasets=datasets))
    assert reach.document_next().details.rows() == [
        ("dbt:z.x", 2, "models/z.yml", ["dbt:b.x", "dbt:c.x"]),
        ("dbt:p.x", 1, "a YAML file beside models/p.sql", ["dbt:q.x"]),
    ]


@settings(max_examples=15)
@given(lineages(texts=["One", "Primary key"], facts=True), limits)
def test_a_column_is_blamed_on_a_limit_only_if_raising_it_fills_the_column(lineage, options):
    reach = tk.propagate(lineage, **options)
    for reason, option, raised in [
        ("depth limit", "max_propagation_depth", 999),
        ("fan-out limit", "max_propagation_fanout", 999),
        ("time limit", "max_propagation_time_millis", 10**9),
    ]:
        blamed = by_name(reach.columns.filter(reason=reason), "reason")
        after = tk.propagate(lineage, **options | {option: raised})
        assert set(blamed) <= set(by_name(after.backfill, "description"))


@settings(max_examples=10)
@given(lineages(texts=["One", "Two"], facts=True), limits, limits)
def test_changing_options_gives_what_a_fresh_run_does_and_the_counts_agree(lineage, first, second):
    second |= {"accept": "t*1.*", "reject": "t00"}
    changed = tk.propagate(lineage, **first).with_changes(**second)
    fresh = tk.propagate(lineage, **first | second)
    for frame in ("frame", "backfill", "review", "columns", "tables"):
        assert getattr(changed, frame).equals(getattr(fresh, frame))
    totals, statuses = fresh.tables.sum().row(0, named=True), fresh.columns["status"].to_list()
    for status in ("described", "filled", "withheld", "unreached"):
        assert totals[status] == statuses.count(status)
    assert (totals["filled"], totals["for_review"]) == (fresh.backfill.height, fresh.review.height)
    swept = tk.sweep(fresh, max_propagation_depth=[fresh.options.max_propagation_depth, 60])
    assert swept.frame["safe", "unsafe"].row(0) == (totals["filled"], totals["withheld"])
    for dataset, column, *_ in fresh.columns.iter_rows():
        assert fresh.explain(dataset, column).summary()


def test_a_reach_shows_tab_completion_only_what_is_documented():
    offered = {name for name in dir(tk.propagate(graph("a b"))) if not name.startswith("_")}
    assert offered == {
        *("frame", "backfill", "review", "withheld", "columns", "tables", "scope", "notes"),
        *("lineage", "options", "with_changes", "explain", "what_if", "document_next", "explore"),
        *("save", "export_action", "summary", "finding", "plot", "plot_reasons", "to_pandas"),
    }


def test_a_sweep_tells_one_list_of_relationships_from_several():
    lineage = graph("a b c d", {"b": "B"})
    for given_lists, safe in [
        (["upstream", "downstream"], [3]),
        ([["upstream"], [], ["downstream"]], [1, 0, 2]),
    ]:
        grid = tk.sweep(lineage, column_propagation_relationships=given_lists)
        assert grid.frame["safe"].to_list() == safe


@pytest.mark.parametrize("depths", [[], range(10**12)])
def test_a_sweep_of_no_settings_or_too_many_is_refused(depths):
    with pytest.raises(tk.ToolkitError, match="from 1 to 10,000 settings"):
        tk.sweep(graph("a b"), max_propagation_depth=depths)


def test_a_hub_costs_only_the_hops_that_can_be_written(monkeypatch):
    monkeypatch.setattr(engine, "MAX_HOPS", 2000)
    children = [f"c{number}" for number in range(100)]
    edges = ",".join(f"hub {child}, wh:hub {child}.y" for child in children)
    lineage = graph(edges, {child: child for child in children}, siblings=[("hub", "wh:hub")])
    reach = tk.propagate(lineage, max_propagation_fanout=2)
    assert reach.frame.height == 100 * 4
    assert reach.columns.filter(status="unreached").height == 98
    with pytest.raises(tk.ToolkitError, match="Lower max_propagation_fanout"):
        tk.propagate(lineage)


def test_results_go_to_pandas_and_duckdb():
    reach = tk.propagate(graph("a b c", {"a": "A"}))
    assert reach.to_pandas()["depth"].tolist() == [1, 2]
    assert duckdb.sql("select max(depth) from reach").fetchall() == [(2,)]
