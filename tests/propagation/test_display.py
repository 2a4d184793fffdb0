"""Plots and HTML."""

import matplotlib.pyplot as plt
import pytest

import toolkit as tk
from tests.plots import assert_legible
from tests.propagation.graphs import graph

LONG = "a_table_with_a_name_that_goes_on_and_on_and_on"
HUGE = ", ".join(
    [f"a {LONG}{n}.{LONG} aggregate> s{n}, p{n} a.y" for n in range(60)]
    + [" ".join(["a", *(f"chain{n}" for n in range(60))])]
)
LINEAGES = {
    "empty": tk.Lineage(),
    "undescribed": graph("a b"),
    "huge": graph(HUGE, {"a": "A"}),
}


@pytest.mark.parametrize("size", LINEAGES)
def test_every_plot_is_legible(size):
    lineage = LINEAGES[size]
    reach = tk.propagate(lineage, max_propagation_depth=50)
    grid = tk.sweep(
        lineage, max_propagation_depth=range(60), max_propagation_fanout=range(1, 99, 5)
    )
    results = [reach, grid, reach.document_next(30)]
    if size != "empty":
        results += [reach.explain("a", "x"), reach.what_if("a", "x", None)]
    for draw in [reach.plot_reasons, grid.plot_heatmap, *(result.plot for result in results)]:
        assert_legible(draw())
    for result in results:
        assert result.summary().splitlines()[0][:8] in result._repr_html_()


def test_coverage_is_drawn_with_the_safe_and_the_unsafe_apart():
    _, ax = plt.subplots()
    assert tk.propagate(graph("a b aggregate> c, z c.y", {"a": "A"})).plot(ax) is ax
    heights = [[bar.get_height() for bar in bars] for bars in ax.containers]
    assert heights == [pytest.approx(row) for row in ([0.2, 0.2], [0.2, 0.2], [0, 0.2])]


def test_the_heatmap_has_depth_across_and_fan_out_up():
    lineage = graph("a b c d, a e", {"a": "A"})
    grid = tk.sweep(lineage, max_propagation_depth=[3, 1, 2], max_propagation_fanout=[2, 1])
    assert grid.plot_heatmap().images[0].get_array().tolist() == [[1, 2, 3], [2, 3, 4]]


def test_the_drawing_marks_what_is_reached_and_where_it_stops():
    reach = tk.propagate(graph("a b c d", {"a": "A"}), max_propagation_depth=2)
    assert {text.get_text() for text in reach.explain("c", "x").plot().texts} == {
        "a\nx\n[has its own description]",
        "b\nx\n[backfilled]",
        "c\nx\n[backfilled]",
        "d\nx\n[depth limit]",
    }


def test_users_text_stays_text():
    reach = tk.propagate(graph(r"a b.<script>$\frac$", {"a": "<script>alert(1)</script>"}))
    explanation = reach.explain("b", r"<script>$\frac$")
    for result in (reach, explanation, reach.what_if("a", "x", "<script>")):
        assert "<script>" not in result._repr_html_()
    assert_legible(explanation.plot())
