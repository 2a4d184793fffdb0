from datetime import timedelta

import duckdb
import matplotlib.pyplot as plt
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import toolkit as tk
from tests.dbt.manifests import node, write_project
from tests.plots import assert_legible
from toolkit.display import duration, share, sortable
from toolkit.display.theme import canvas, clip, nothing_to_plot

HOSTILE = '<script>"$\\nosuch{$</script>'


def test_names_stay_text_in_html():
    project = tk.load_dbt(write_project("target", node(HOSTILE), name=HOSTILE))
    for shown in (project, tk.show(pd.DataFrame({HOSTILE: [HOSTILE]}))):
        assert "<script>" not in shown._repr_html_()
        assert "&lt;script&gt;&quot;$" in shown._repr_html_()


@pytest.mark.parametrize("own_axes", [False, True])
def test_names_stay_text_in_plots(own_axes):
    before = dict(plt.rcParams)
    given_axes = plt.subplots(layout="constrained")[1] if own_axes else None
    with canvas(given_axes, f"{HOSTILE} " * 6) as ax:
        ax.barh([HOSTILE, f"{HOSTILE} 2"], [1, 2])
    assert_legible(ax)
    assert given_axes in (None, ax)
    assert {**plt.rcParams, "backend": None} == {**before, "backend": None}


def test_the_legibility_check_can_fail():
    ax = nothing_to_plot(None, "Two labels in one place")
    ax.text(0.5, 0.5, "one")
    ax.text(0.5, 0.5, "two")
    with pytest.raises(AssertionError, match="'one' overlaps 'two'"):
        assert_legible(ax)


def test_a_long_table_says_how_to_get_the_rest():
    lines = repr(tk.show(pl.DataFrame({"n": range(5000)}), rows=2)).splitlines()
    assert lines == ["n", "0", "1", "First 2 of 5,000 rows; show(..., rows=N) shows more."]


def test_a_result_goes_to_pandas_and_duckdb(samples):
    project = tk.load_dbt(samples / "target")
    assert project.to_pandas().shape == project.nodes.shape
    assert duckdb.sql("select count(*) from project where resource_type = 'seed'").fetchall() == [
        (1,)
    ]
    assert tk.show(project, rows=70).frame.equals(project.nodes)


def test_a_browsed_frame_sorts_by_number_and_keeps_whole_texts():
    frame = pl.DataFrame(
        {"age": [timedelta(hours=30), timedelta(hours=4)], "text": ["x" * 999] * 2}
    )
    assert sortable(frame).sort("age (hours)").row(0) == (4, "x" * 999)


def test_a_notebook_shows_an_error_as_its_message():
    shell = InteractiveShell()
    with capture_output() as shown:
        shell.run_cell("import toolkit; toolkit.load_dbt('nowhere')")
    assert shown.stdout.startswith("ToolkitError: There is no dbt") and "line" not in shown.stdout


@pytest.mark.parametrize(
    ("minutes", "text"),
    [(0.5, "30 s"), (45, "45 min"), (210, "3 h 30 min"), (2879.9, "2 d"), (5880, "4 d 2 h")],
)
def test_durations(minutes, text):
    assert duration(timedelta(minutes=minutes)) == text


@given(st.integers(0, 10**6), st.integers(0, 10**6))
def test_a_share_is_never_rounded_to_all_or_nothing(part, rest):
    text = share(part, part + rest)
    assert (text == "0%") == (part == 0)
    assert (text == "100%") == (part > 0 and rest == 0)


@given(st.text(), st.integers(3, 40))
def test_clipping_keeps_both_ends(label, width):
    clipped = clip(label, width)
    assert len(clipped) == min(width, len(label))
    assert (clipped[:1], clipped[-1:]) == (label[:1], label[-1:])
