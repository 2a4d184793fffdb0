"""Coverage against the limits, bars of columns, and the lineage around one column."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import PercentFormatter

from toolkit.display import bar_chart, count, draw_heat_map, share, theme
from toolkit.urns import short_name

COLOURS = {
    "described": theme.GREEN,
    "filled": theme.BLUE,
    "withheld": theme.ORANGE,
    "unreached": theme.GREY,
}
MAX_TICKS = 12
# A box's size, as a share of the room that it has, and the characters that fit across it.
_BOX_WIDTH, _BOX_HEIGHT, _BOX_CHARACTERS = 0.84, 0.8, 24


def plot_coverage(counts: pl.DataFrame, ax: Axes | None) -> Axes:
    """A stacked bar for each depth: the columns described, safe to fill, and reached unsafely."""
    last = counts.row(-1, named=True)
    if not last["reached"]:
        return theme.nothing_to_plot(ax, "No description reaches an empty column")
    enough = counts.filter(pl.col("safe") >= last["safe"])["max_propagation_depth"][0]
    finding = (
        f"{count(last['safe'], 'column')} can be filled safely by depth {enough:,}; at depth "
        f"{last['max_propagation_depth']:,} the action would fill {last['unsafe']:,} more unsafely"
    )
    counts = _thinned(counts, "max_propagation_depth")
    depths = [f"{depth:,}" for depth in counts["max_propagation_depth"]]
    layers = {
        "described": ("described", "described already"),
        "safe": ("filled", "safe to fill"),
        "unsafe": ("withheld", "reached, but unsafe"),
    }
    with theme.canvas(ax, finding) as ax:
        bottom = 0.0 * counts["columns"]
        for name, (status, label) in layers.items():
            height = counts[name] / last["columns"]
            ax.bar(depths, height, bottom=bottom, color=COLOURS[status], label=label)
            bottom += height
        for x, (top, safe) in enumerate(zip(bottom, counts["safe"], strict=True)):
            ax.text(x, top, f"+{safe:,}", ha="center", va="bottom", color=theme.BLUE)
        ax.set_ylim(0, max(bottom) * 1.1)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.set(xlabel="depth (hops)", ylabel=f"share of {count(last['columns'], 'column')}")
        theme.legend_below(ax)
    return ax


def plot_heatmap(counts: pl.DataFrame, chosen: dict[str, Any], ax: Axes | None) -> Axes:
    """The columns filled at each depth and fan-out, with a frame round the `chosen` row."""
    names = ("max_propagation_depth", "max_propagation_fanout")
    if not chosen["safe"]:
        return theme.nothing_to_plot(ax, "No setting safely fills a column")
    for name in names:
        counts = _thinned(counts, name, chosen[name])
    depths, fanouts = (counts[name].unique().sort().to_list() for name in names)
    cells = counts.sort(names)["safe"].to_numpy().reshape(len(depths), -1).T
    depth, fanout = (chosen[name] for name in names)
    finding = (
        f"Depth {depth:,} and fan-out {fanout:,} get {share(chosen['safe'], cells.max())} "
        "of the safe reach"
    )
    with theme.canvas(ax, finding, 1.6 + 0.4 * len(fanouts)) as ax:
        texts = {(row, column): f"{safe:,}" for (row, column), safe in np.ndenumerate(cells)}
        rows, columns = ([f"{value:,}" for value in values] for values in (fanouts, depths))
        image = draw_heat_map(ax, rows, columns, cells / cells.max(), texts)
        # With the counts in place of shades, a colour bar that the user adds reads in columns.
        image.set(data=cells, clim=(0, cells.max()))
        ax.invert_yaxis()
        corner = (depths.index(depth) - 0.5, fanouts.index(fanout) - 0.5)
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, ec=theme.ORANGE, lw=3, clip_on=False))
        ax.set(xlabel="depth (hops); cells count the columns filled", ylabel="fan-out (columns)")
    return ax


def plot_reasons(reasons: pl.DataFrame, ax: Axes | None) -> Axes:
    """A bar for each `reason`, of length `len`, in the colour of its `status`."""
    finding = f"{count(int(reasons['len'].sum()), 'column')} left empty"
    if reasons.height:
        finding += f", most often for {reasons['reason'][0]!r}"
    series = {
        status: [number if own == status else 0 for own, number in reasons["status", "len"].rows()]
        for status in COLOURS
    }
    labels = reasons["reason"].to_list()
    return bar_chart(ax, finding, labels, series, unit="columns", colours=COLOURS)


def plot_suggestions(details: pl.DataFrame, finding: str, ax: Axes | None) -> Axes:
    """A bar for each column's `name`, as long as the number that it `fills`."""
    series = {"": details["fills"].to_list()}
    return bar_chart(ax, finding, details["name"].to_list(), series, unit="other columns filled")


class Box(NamedTuple):
    """A column in the drawing of lineage. `x` counts steps downstream, and `y` rows."""

    x: int
    y: float
    dataset: str
    column: str | None
    status: str
    reason: str
    is_chosen: bool


def plot_neighbours(
    boxes: list[Box],
    arrows: list[tuple[Box, Box, bool]],
    hidden: dict[int, int],
    width: int,
    finding: str,
    ax: Axes | None,
) -> Axes:
    """Boxes joined by arrows, which are dashed where their third item says the value may change.

    `hidden` has the number of columns left out at each x, and `width` boxes fit side by side.
    """
    rows = 2 * max(box.y for box in boxes) + 1
    height, own_figure = 1.5 + 0.72 * rows, ax is None
    with theme.canvas(ax, finding, height) as ax:
        if own_figure and (figure := ax.get_figure(root=True)):
            # Automatic layout draws every label twice, which an editor has no time for.
            figure.set_layout_engine(None)
            ax.set_position((0.005, 0.4 / height, 0.99, 1 - 1.2 / height))
        for start, end, may_change in arrows:
            ends = (start.x + _BOX_WIDTH / 2, end.x - _BOX_WIDTH / 2 - 0.015)
            line: dict[str, Any] = {"ls": "--", "c": theme.RED} if may_change else {"c": theme.GREY}
            ax.plot(ends, (start.y, end.y), marker=">", ms=4, markevery=[1], zorder=0, **line)
        for box in boxes:
            _draw_box(ax, box)
        for x, number in hidden.items():
            ax.text(x, rows / 2 + 0.15, f"and {number:,} more", ha="center", size=8)
        middle = (min(box.x for box in boxes) + max(box.x for box in boxes)) / 2
        ax.set_xlim(middle - width / 2, middle + width / 2)
        ax.set_ylim(rows / 2 + 0.3, -rows / 2)
        ax.set_axis_off()
        key = [Patch(fc=to_rgba(c, 0.2), ec=c, label=status) for status, c in COLOURS.items()]
        dashes = Line2D([], [], ls="--", c=theme.RED, label="may change the value")
        ax.legend(handles=[*key, dashes], loc="upper center", bbox_to_anchor=(0.5, 0), ncols=5)
    return ax


def _draw_box(ax: Axes, box: Box) -> None:
    colour, corner = COLOURS[box.status], (box.x - _BOX_WIDTH / 2, box.y - _BOX_HEIGHT / 2)
    outline: dict[str, Any] = {"ec": theme.INK, "lw": 2} if box.is_chosen else {"ec": colour}
    ax.add_artist(Rectangle(corner, _BOX_WIDTH, _BOX_HEIGHT, fc=to_rgba(colour, 0.2), **outline))
    table = theme.clip(short_name(box.dataset).rpartition(":")[2], 40)
    # A long name breaks after an underscore, or else where the box ends.
    table_lines = re.findall(r".{1,24}$|.{8,23}_|.{24}", table)
    column = theme.clip(box.column or "(the table)", _BOX_CHARACTERS)
    text = "\n".join([*table_lines, column, f"[{theme.clip(box.reason, 29)}]"])
    ax.text(box.x, box.y, text, ha="center", va="center", size=7, in_layout=False)


def _thinned(counts: pl.DataFrame, name: str, keep: int | None = None) -> pl.DataFrame:
    """The rows for as many values of an option as an axis has room for, the largest included."""
    values = counts[name].unique().sort(descending=True).to_list()
    step = math.ceil(len(values) / MAX_TICKS)
    return counts.filter(pl.col(name).is_in([*values[::step], keep]))
