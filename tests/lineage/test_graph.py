import pandas as pd
import polars as pl
import pytest

import toolkit as tk
from tests.plots import assert_legible

EDGE = {"upstream_dataset": ["a"], "upstream_column": ["x"], "dataset": ["b"], "column": ["y"]}
NO_FACTS = [False] * 6
DBT, TABLE = (f"urn:li:dataset:(urn:li:dataPlatform:{name},t,PROD)" for name in ("dbt", "athena"))


@pytest.mark.parametrize("frame", [pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_what_the_frames_leave_out_is_filled_in(frame):
    columns = {"dataset": ["a", "a", None], "column": ["x", "z", None]}
    lineage = tk.Lineage(
        columns=frame(columns | {"description": ["Text.", " ", None]}), edges=frame(EDGE)
    )
    assert lineage.edges.rows() == [("a", "x", "b", "y", "unknown", *NO_FACTS)]
    assert lineage.columns.rows() == [
        ("a", "x", "Text.", True, True, None, False, False),
        ("a", "z", None, True, True, None, False, False),
        ("b", "y", None, True, True, None, False, False),
    ]
    assert lineage.datasets[:, :4].rows() == [("a", None, True, "a"), ("b", None, True, "b")]
    assert lineage.siblings.columns == ["dataset", "sibling"]


def test_pandas_blanks_and_categories():
    columns = pd.DataFrame({"dataset": ["a"], "column": [7], "description": [float("nan")]})
    edges = pd.DataFrame(EDGE | {"kind": [" Copy"]}).astype("category")
    lineage = tk.Lineage(columns, edges, pd.DataFrame())
    assert lineage.columns.row(0)[:3] == ("a", "7", None)
    assert lineage.edges["kind"].to_list() == ["copy"]


def test_a_repeated_edge_counts_once_with_its_strongest_kind():
    edges = pl.DataFrame(EDGE).join(pl.DataFrame({"kind": ["rename", "aggregate"]}), how="cross")
    assert tk.Lineage(edges=edges).edges["kind"].to_list() == ["aggregate"]


def test_twins_count_once_and_the_dbt_one_stands_for_both():
    lineage = tk.Lineage(
        {"dataset": [TABLE, DBT], "column": ["ID", "id"], "description": ["Key.", None]},
        [
            dict(zip(EDGE, e, strict=True))
            for e in [(DBT, "id", TABLE, "ID"), (TABLE, "ID", "b", "y")]
        ],
        {"dataset": [TABLE], "sibling": [DBT]},
    )
    assert set(lineage.siblings.rows()) == {(TABLE, DBT), (DBT, TABLE)}
    assert repr(lineage) == (
        "Lineage of 2 columns in 2 tables, 50% of them described.\n"
        "1 edge between tables: 1 unknown."
    )
    single = lineage.without_twins()
    assert single.edges.rows() == [(DBT, "id", "b", "y", "unknown", *NO_FACTS)]
    assert single.columns.filter(dataset=DBT).rows() == [
        (DBT, "id", "Key.", True, True, None, False, False)
    ]
    assert repr(single) == repr(lineage)


@pytest.mark.parametrize("column", ["y", None])
def test_a_gap_leaves_its_columns_unresolved(column):
    lineage = tk.Lineage(edges=EDGE, gaps={"dataset": ["b"], "column": [column]})
    assert dict(lineage.columns.select("dataset", "resolved").rows()) == {"a": True, "b": False}
    assert "1 gap in 1 table" in repr(lineage)


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ({"edges": {"dataset": ["a"]}}, "no column upstream_dataset"),
        ({"edges": EDGE | {"kind": ["copie"]}}, "Did you mean 'copy'"),
        ({"edges": EDGE | {"column": [None]}}, "edges has no column"),
        ({"edges": EDGE | {"column": [["y"]]}}, "wrong type"),
        ({"columns": "columns.csv"}, "columns"),
        ({"siblings": 3}, "Cannot read siblings"),
    ],
)
def test_wrong_frames(frames, message):
    with pytest.raises(tk.ToolkitError, match=message):
        tk.Lineage(**frames)


def test_names_stay_text():
    html = tk.Lineage(edges=EDGE | {"column": ["<script>"]})._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


def test_plots(samples):
    lineage = tk.column_lineage(tk.load_dbt(samples / "target"))
    ax = lineage.plot()
    assert sum(bar.get_width() for bar in ax.patches) == lineage.without_twins().edges.height
    for each in (lineage, tk.Lineage(edges=EDGE), tk.Lineage()):
        assert_legible(each.plot())


def test_headings_may_have_capitals():
    columns = pl.DataFrame({"Dataset": ["a"], "Column ": ["x"], "DESCRIPTION": ["Text."]})
    assert tk.Lineage(columns).columns["description"].to_list() == ["Text."]
