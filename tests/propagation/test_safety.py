"""What is published, and what is held back."""

from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given, settings

import toolkit as tk
from tests.propagation.graphs import EDGE, by_name, column, graph, limits, lineages, name, urn


def published(lineage, **options):
    return by_name(tk.propagate(lineage, **options).backfill, "description")


def withheld(lineage, **options):
    return by_name(tk.propagate(lineage, **options).withheld, "reason")


def twins(*tables):
    """The siblings and the bare warehouse twins of materialised dbt models."""
    return {"siblings": [(t, f"wh:{t}") for t in tables], "bare": [f"wh:{t}" for t in tables]}


def test_copies_renames_and_casts_are_published_with_their_attribution():
    reach = tk.propagate(graph("a b rename> c.y cast> d", {"a": "A"}))
    assert reach.backfill.rows() == [
        (*column("b"), "A", *column("a"), None, None, 1, "downstream"),
        (*column("c.y"), "A", *column("a"), *column("b"), 2, "downstream"),
        (*column("d"), "A", *column("a"), *column("c.y"), 3, "downstream"),
    ]


@pytest.mark.parametrize("kind", ["aggregate", "expression"])
@pytest.mark.parametrize(("origin", "beyond"), [("a", "cd"), ("d", "ab")])
def test_a_changed_value_is_reached_but_not_published_in_either_direction(kind, origin, beyond):
    lineage = graph(f"a b {kind}> c d", {origin: "Text"})
    safe = by_name(tk.propagate(lineage).frame, "safe")
    assert {each for each in safe if not safe[each]} == set(beyond)
    assert withheld(lineage) == dict.fromkeys(beyond, "expression or aggregate")
    assert len(published(lineage)) == 1


def test_an_unknown_kind_is_published_only_on_request():
    lineage = graph("a unknown> b", {"a": "A"})
    assert withheld(lineage) == {"b": "edge of unknown kind"}
    assert published(lineage, trust_unknown=True) == {"b": "A"}


@pytest.mark.parametrize("origin", ["a", "b"])
def test_a_half_resolved_column_never_has_a_single_upstream(origin):
    lineage = graph("a b", {origin: "Text"}, unresolved=["b"])
    assert published(lineage, trust_unknown=True) == {}
    assert list(withheld(lineage).values()) == ["partly unknown lineage"]


def test_the_nearest_origin_wins():
    assert published(graph("a b c d e", {"a": "A", "e": "E"})) == {"b": "A", "c": "A", "d": "E"}


def test_a_nearer_unsafe_origin_does_not_displace_a_safe_one():
    assert published(graph("a b c aggregate> d", {"a": "A", "d": "D"})) == {"b": "A", "c": "A"}


def test_equally_near_origins_that_disagree_publish_nothing():
    lineage = graph("z a b, a c", {"b": "Billing address", "c": "Shipping address"})
    assert withheld(lineage) == dict.fromkeys("az", "equally near origins disagree")
    assert published(graph("a b, a c", {"b": "Order ID.", "c": "order id"})) == {"a": "Order ID."}


def test_text_never_passes_a_column_that_says_otherwise():
    lineage = graph("a b c", {"a": "A", "b": "B"})
    assert tk.propagate(lineage).frame.filter(dataset=urn("c"))["verdict"].to_list() == [
        "backfilled",
        "passes another description",
    ]
    assert published(lineage) == {"c": "B"}


def test_text_does_not_reach_a_cousin_by_way_of_a_sibling():
    lineage = graph("a b, wh:a c", {"b": "B"}, siblings=[("a", "wh:a")])
    assert published(lineage) == {"a": "B"}
    assert withheld(lineage) == {"c": "goes up, then down"}


def test_a_write_goes_once_to_the_twin_that_has_the_column():
    lineage = graph("a wh:a b wh:b", {"b": "B"}, **twins("a", "b"))
    assert by_name(tk.propagate(lineage, max_propagation_depth=1).frame, "depth") == {
        "wh:a": 1,
        "wh:b": 1,
    }
    assert published(lineage, max_propagation_depth=1) == published(lineage) == {"a": "B"}
    lineage = graph("a b wh:b", {"a": "A"}, siblings=[("b", "wh:b")], bare=["b"])
    assert published(lineage) == {"wh:b": "A"}
    assert withheld(graph("a b", {"a": "A"}, bare=["b"])) == {"b": "not in DataHub's schema"}


def test_text_on_either_twin_is_left_alone_whatever_the_case_of_its_name():
    lineage = graph("a b.id wh:b.ID", {"a": "A", "wh:b.ID": "Theirs"}, siblings=[("b", "wh:b")])
    assert published(lineage) == {}


def test_columns_of_one_table_that_differ_in_case_are_not_twins():
    assert published(graph("a.id b.id, a.y b.ID", {"a.id": "One", "a.y": "Two"})) == {
        "b.id": "One",
        "b.ID": "Two",
    }


def test_the_text_that_readers_see_beats_its_twin_s_although_that_is_a_hop_nearer():
    lineage = graph("a wh:a b", {"a": "Edited", "wh:a": "Old comment"}, siblings=[("a", "wh:a")])
    assert published(lineage) == {"b": "Edited"}


def test_twins_do_not_make_a_child_nearer_than_a_parent():
    lineage = graph("a wh:a b wh:b c", {"a": "A", "c": "C"}, **twins("a", "b"))
    assert published(lineage) == {"b": "A"}


def test_table_descriptions_go_to_one_to_one_copies_only_when_asked():
    edges = (
        "a.x copy.x, a.y rename> copy.z, a.x narrower.x, a.x summed.x, a.y aggregate> summed.y,"
        "a.x doubled.x, a.x doubled.y, a.x joined.x, other.y joined.y"
    )
    lineage = graph(edges, tables={"a": "Orders"}, siblings=[("a", "wh:a")])
    assert tk.propagate(lineage).frame.is_empty()
    reach = tk.propagate(lineage, datasets_enabled=True)
    assert by_name(reach.frame, "relationship") == {"copy.*": "downstream", "wh:a.*": "sibling"}
    assert by_name(reach.backfill, "description") == {"copy.*": "Orders"}
    assert "It also fills 1 table description." in reach.summary()


def test_a_table_that_may_have_more_columns_is_no_copy():
    known = graph("a b", tables={"a": "Orders"})
    gaps = pl.DataFrame({"dataset": [urn("b")], "column": ["*"]})
    partly = tk.Lineage(known.columns, known.edges, gaps=gaps, datasets=known.datasets)
    assert published(known, datasets_enabled=True) == {"b.*": "Orders"}
    assert published(partly, datasets_enabled=True) == {}


@given(lineages(texts=["One", "Two", "Three"]), limits)
def test_every_published_text_can_be_traced_over_kept_values(lineage, options):
    reach = tk.propagate(lineage, **options)
    texts = by_name(lineage.columns, "description")
    resolved = by_name(lineage.columns, "resolved")
    parents = {}
    for *source, dataset, field, kind in lineage.edges.select(EDGE).iter_rows():
        parents.setdefault(name(dataset, field), []).append((name(*source), kind))
    siblings = {(name(a, "x"), name(b, "x")) for a, b in lineage.siblings.iter_rows()}

    def kept(parent, child):
        sound = [[(parent, kind)] for kind in ("copy", "rename", "cast")]
        return resolved[child] and parents.get(child) in sound

    assert reach.backfill.select("dataset", "column").is_unique().all()
    assert reach.backfill.join(reach.withheld, on=["dataset", "column"]).is_empty()
    for dataset, field, text, *_ in reach.backfill.iter_rows():
        assert texts[name(dataset, field)] is None
        assert by_name(lineage.columns, "in_schema")[name(dataset, field)]
        labels = reach.explain(dataset, field).frame["path"][0]
        path = [label.removeprefix("dbt:").removesuffix(".x") for label in labels]
        assert texts[path[0]] == text
        assert {texts[step] for step in path} <= {text, None}
        for one, other in pairwise(path):
            assert kept(one, other) or kept(other, one) or (one[:3], other[:3]) in siblings


@settings(max_examples=15)
@given(lineages(texts=["One", "Two"]), limits)
def test_the_order_of_the_rows_given_does_not_matter(lineage, options):
    frames = (lineage.columns, lineage.edges, lineage.siblings)
    turned = tk.propagate(tk.Lineage(*(frame.reverse() for frame in frames)), **options)
    reach = tk.propagate(lineage, **options)
    assert reach.frame.equals(turned.frame)
    assert reach.backfill.equals(turned.backfill)


def test_a_real_project_gets_a_reason_for_every_column(corpus_project):
    lineage = tk.column_lineage(tk.load_dbt(corpus_project))
    reach = tk.propagate(lineage, datasets_enabled=True)
    filled = reach.columns.filter(status="filled").select("dataset", "column")
    assert filled.equals(reach.backfill.select("dataset", "column").drop_nulls())
    described = lineage.columns.drop_nulls("description")
    assert reach.backfill.join(described, on=["dataset", "column"]).is_empty()
    assert tk.sweep(lineage).frame["safe"].to_list() == [filled.height]
