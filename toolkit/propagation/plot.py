"""Coverage against the limits, and bars of columns."""

from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from toolkit.display import count, share, theme

COLOURS = {
    "described": theme.GREEN,
    "filled": theme.BLUE,
    "withheld": theme.ORANGE,
    "unreached": theme.GREY,
}
MAX_TICKS = 12


def plot_coverage(counts: pl.DataFrame, ax: Axes | None) -> Axes:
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
        ax.imshow(cells, cmap=theme.HEAT, vmin=0, aspect="auto", origin="lower")
        for y, row in enumerate(cells):
            for x, safe in enumerate(row):
                colour = "white" if safe > 0.6 * cells.max() else theme.INK
                ax.text(x, y, f"{safe:,}", ha="center", va="center", color=colour, size=8)
        corner = (depths.index(depth) - 0.5, fanouts.index(fanout) - 0.5)
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, ec=theme.ORANGE, lw=3, clip_on=False))
        ax.set_xticks(range(len(depths)), [f"{value:,}" for value in depths])
        ax.set_yticks(range(len(fanouts)), [f"{value:,}" for value in fanouts])
        ax.set(xlabel="depth (hops); cells count the columns filled", ylabel="fan-out (columns)")
    return ax


def plot_bars(bars: list[tuple[Any, ...]], finding: str, unit: str, ax: Axes | None) -> Axes:
    """A bar for each label, number and status, from the top down."""
    if not bars:
        return theme.nothing_to_plot(ax, finding)
    labels, numbers, statuses = zip(*bars, strict=True)
    with theme.canvas(ax, finding, 1.7 + 0.28 * len(bars)) as ax:
        drawn = ax.barh(range(len(bars)), numbers, color=[COLOURS[name] for name in statuses])
        ax.bar_label(drawn, [f"{number:,}" for number in numbers], padding=3)
        ax.set_yticks(range(len(bars)), [theme.clip(label, 52) for label in labels])
        ax.invert_yaxis()
        ax.margins(x=0.12)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.set_xlabel(unit)
        if len(examples := dict(zip(statuses, drawn, strict=True))) > 1:
            theme.legend_below(ax, handles=list(examples.values()), labels=list(examples))
    return ax


def _thinned(counts: pl.DataFrame, name: str, keep: int | None = None) -> pl.DataFrame:
    """The rows for as many values of an option as an axis has room for, the largest included."""
    values = counts[name].unique().sort(descending=True).to_list()
    step = -(-len(values) // MAX_TICKS)
    return counts.filter(pl.col(name).is_in([*values[::step], keep]))
