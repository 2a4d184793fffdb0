"""Earlier copies go only on positive evidence."""

import json
import random
import shutil
from pathlib import Path

import polars as pl
import pytest

import toolkit as tk
from tests.propagation.graphs import column, graph, urn
from toolkit.propagation import Options, family, judge_copies, load_choice, propagate_around


@pytest.mark.parametrize(
    ("lineage", "options", "retracted"),
    [
        (graph("a b c", {"a": "A"}), {}, False),
        (graph("a b c"), {}, True),
        (graph("a b c", {"a": "A", "c": "Own"}), {}, True),
        (graph("a b aggregate> c", {"a": "A"}), {}, True),
        (graph("a b c", {"a": "A"}), {"max_propagation_depth": 1}, True),
        (graph("a.y b.y, b c"), {}, True),
        (graph("a b c"), {"enabled": False}, False),
        (graph("b c"), {}, False),
        (graph("b c", {"a": "A"}, unresolved=["b"]), {}, False),
        (graph("b c", {"a": "Changed"}, unresolved=["b"]), {}, True),
        (graph("a unknown> b c", {"a": "A"}), {}, False),
        (graph("c b", {"a": "A"}, unresolved=["a"]), {}, False),
        (graph("a b, a c", {"a": "A"}), {"max_propagation_fanout": 1}, False),
        (graph("a b, a c", {"a": "Changed"}), {"max_propagation_fanout": 1}, True),
        (graph("a b c", {"a": "A"}, bare=["c"]), {}, False),
        (graph("", {"a": "A", "c": None}), {}, False),
        (graph("a b, d c", {"a": "A"}), {}, True),
        (graph("z aggregate> c"), {}, True),
    ],
)
def test_an_old_copy_is_retracted_only_on_knowledge(lineage, options, retracted):
    names = ["dataset", "column", "origin_dataset", "origin_column", "description", "extra"]
    copies = pl.DataFrame([(*column("c"), *column("a"), "A", 1)], names, orient="row")
    copies = copies.with_columns(came_down=True, typed=False)
    found = judge_copies(tk.propagate(lineage, **options), copies).filter("outdated")
    assert found.select(copies.columns).equals(copies.head(int(retracted)))


def judged(reach, text="A", origin="a", **flags):
    """The decision on a copy of `origin`'s text on c."""
    names = ["dataset", "column", "origin_dataset", "origin_column", "description"]
    copies = pl.DataFrame([(*column("c"), *column(origin), text)], names, orient="row")
    return judge_copies(reach, copies.with_columns(**flags)).row(0, named=True)


def uncatalogued(lineage, table):
    datasets = lineage.datasets.with_columns(in_catalog=pl.col("dataset") != urn(table))
    return tk.Lineage(lineage.columns, lineage.edges, datasets=datasets)


@pytest.mark.parametrize(
    ("edges", "text", "options", "reason"),
    [
        ("c copy+filtered> a", "A", {}, "written for other rows"),
        ("a b copy+regrained> c", "Primary key.", {}, "about another table's grain"),
        ("a expression+converted> c", "A", {}, "cast that changes the meaning"),
        ("a c", "TODO", {}, "it is a placeholder"),
        ("a c", "A", {"reject": "c.x"}, "its column is rejected"),
        ("a c", "A", {"reject": "a"}, "its origin is rejected"),
        ("a b c", "A", {"reject": "b.*"}, "rejected"),
    ],
)
def test_a_copy_that_the_rules_doubt_goes_whatever_lies_above_it(edges, text, options, reason):
    top = edges.split()[0]
    lineage = graph(edges, {"a": text}, unresolved=[top])
    decision = judged(tk.propagate(lineage, **options), text)
    assert (decision["outdated"], decision["reason"]) == (True, reason)


def test_an_accepted_copy_stays_until_it_is_no_longer_accepted():
    reach = tk.propagate(graph("a expression> c", {"a": "A"}), accept="c.x")
    assert not judged(reach, came_down=True)["outdated"]
    assert judged(reach.with_changes(accept=[]), came_down=True)["outdated"]


def test_a_farther_origin_does_not_replace_one_that_has_dropped_out_of_sight():
    assert not judged(tk.propagate(graph("z c", {"z": "Z"})))["outdated"]
    assert judged(tk.propagate(graph("z c", {"z": "Z"})), origin_deleted=True)["outdated"]
    assert judged(tk.propagate(graph("a z c", {"a": "A", "z": "Z"})))["outdated"]


@pytest.mark.parametrize(
    ("now", "before", "outdated"),
    [
        (None, "A comment", False),
        ("Text", "dbt comment: A comment\n\ndbt model description: Text", False),
        ("New text", "Old text.", True),
    ],
)
def test_without_the_catalog_only_a_rewritten_text_is_evidence(now, before, outdated):
    lineage = graph("a c", {"a": now})
    decision = judged(tk.propagate(uncatalogued(lineage, "a")), before)
    assert (decision["outdated"], decision["missing_input"]) == (outdated, not outdated)
    assert outdated or "the catalog is missing, or lacks dbt:a" in decision["reason"]
    assert judged(tk.propagate(lineage), before)["outdated"]


def test_without_the_catalog_a_cast_is_neither_published_nor_retracted():
    lineage = graph("a cast> c, a d", {"a": "A"})
    assert tk.propagate(lineage).backfill.height == 2
    reach = tk.propagate(uncatalogued(lineage, "a"))
    assert reach.backfill["dataset"].to_list() == [urn("d")]
    assert reach.review["reason"].to_list() == ["cast of a column that the catalog lacks"]
    assert (judged(reach)["outdated"], judged(reach)["missing_input"]) == (False, True)


def test_losing_sight_of_one_of_two_rivals_does_not_change_a_published_text():
    whole = tk.propagate(graph("a b c d, c e", {"a": "A", "d": "D", "e": "E"}))
    partial = tk.propagate(graph("a b c d", {"a": "A", "d": "D"}))
    assert not judge_copies(partial, whole.backfill)["outdated"].any()
    assert whole.review["column", "description", "reason"].rows() == [
        ("x", "A", "equally near origins disagree")
    ]


def test_a_family_takes_in_unions_and_leaves_copies_by_name_alone():
    edges = "a copy+union_branch> u, b copy+union_branch> u, p c, a expression> e, b expression> e"
    lineage = graph(edges, {"a": "A", "b": "A"})
    assert family(lineage, *column("a")).rows() == [column(name) for name in "abu"]
    around = propagate_around(lineage, *column("c"), Options(accept=("c.x", "elsewhere.x")))
    assert around.backfill.is_empty()
    assert not judged(around)["outdated"]


def without_catalog(folder, _random):
    (folder / "catalog.json").unlink(missing_ok=True)


def partly_compiled(folder, random):
    def strip(nodes, key):
        nodes[key] |= {"compiled_code": None, "compiled_sql": None, "compiled": False}

    edit_some_models(folder, random, strip)


def lacking_models(folder, random):
    edit_some_models(folder, random, dict.pop)


def edit_some_models(folder, random, edit):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    models = sorted(key for key in manifest["nodes"] if key.startswith("model."))
    for key in random.sample(models, len(models) // 3):
        edit(manifest["nodes"], key)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def judged_after(degrade, source, seed):
    """The decisions on all that a whole project publishes, proposals too, once it is degraded."""
    whole = tk.propagate(tk.column_lineage(tk.load_dbt(source)), accept="*")
    folder = Path(shutil.copytree(source, f"degraded{seed}"))
    degrade(folder, random.Random(seed))
    Path("choice.yml").unlink(missing_ok=True)
    degraded = tk.column_lineage(tk.load_dbt(folder))
    copies = whole.backfill.with_columns(came_down=pl.col("relationship") == "downstream")
    return judge_copies(load_choice(whole.save("choice.yml"), degraded), copies)


@pytest.mark.parametrize("degrade", [without_catalog, partly_compiled, lacking_models])
def test_a_missing_input_outdates_nothing_and_is_named(samples, degrade):
    decisions = judged_after(degrade, samples / "target", 0)
    assert decisions.filter("outdated").is_empty()
    assert decisions["missing_input"].any()


def test_a_missing_catalog_publishes_nothing_that_the_catalog_would_hold_back(samples):
    folder = Path(shutil.copytree(samples / "target", "degraded"))
    whole = tk.propagate(tk.column_lineage(tk.load_dbt(folder)))
    (folder / "catalog.json").unlink()
    partial = tk.propagate(tk.column_lineage(tk.load_dbt(folder)))
    copies = ("dataset", "column", "description")
    assert partial.backfill.height > 0
    assert set(partial.backfill[copies].rows()) <= set(whole.backfill[copies].rows())


@pytest.mark.full
@pytest.mark.parametrize("degrade", [without_catalog, partly_compiled, lacking_models])
def test_the_same_on_real_projects(corpus_project, degrade):
    assert judged_after(degrade, corpus_project, 0).filter("outdated").is_empty()
