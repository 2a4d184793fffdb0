"""What must hold for every plot."""

from itertools import combinations

from matplotlib.text import Text


def assert_legible(ax):
    """The plot has a title, and its texts neither overlap nor leave the figure."""
    figure = ax.get_figure(root=True)
    drawn = {}
    draw = Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn[id(text)] = (text.get_text(), Text.get_window_extent(text, renderer))

    Text.draw = record
    try:
        figure.canvas.draw()
    finally:
        Text.draw = draw
    assert ax.get_title()
    page = figure.bbox.padded(1)
    for label, box in drawn.values():
        assert page.contains(*box.min) and page.contains(*box.max), f"{label!r} is cut off"
    for (first, one), (second, other) in combinations(drawn.values(), 2):
        assert not one.padded(-1).overlaps(other.padded(-1)), f"{first!r} overlaps {second!r}"
