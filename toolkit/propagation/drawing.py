"""The lineage around one column, with a box for each pair of twins."""

import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from toolkit.display import theme
from toolkit.propagation.network import Array
from toolkit.propagation.outcomes import INTEREST, REASONS
from toolkit.propagation.plot import COLOURS
from toolkit.propagation.reach import Reach
from toolkit.propagation.safety import doubts
from toolkit.urns import short_name

MAX_LAYERS, MAX_ROWS = 5, 6
BOX_WIDTH, BOX_HEIGHT = 0.84, 0.8


def draw_lineage(reach: Reach, node: int, finding: str, ax: Axes | None) -> Axes:
    network = reach.network
    source, target, flags = (column.to_numpy() for column in network.edges)
    source, target, node = network.home[source], network.home[target], int(network.home[node])
    layers, hidden = _layers(reach, node, source, target)
    place = {
        member: (x, row - (len(layer) - 1) / 2)
        for x, layer in layers.items()
        for row, member in enumerate(layer)
    }
    rows = max(map(len, layers.values()))
    shown = np.isin(source, list(place)) & np.isin(target, list(place)) & (source != target)
    unsafe = flags[shown] & doubts(reach.options) > 0
    edges = dict(sorted(zip(zip(source[shown], target[shown], strict=True), unsafe, strict=True)))
    height, own_figure = 1.5 + 0.72 * rows, ax is None
    with theme.canvas(ax, finding, height) as ax:
        if own_figure and (figure := ax.get_figure(root=True)):
            # Automatic layout draws every label twice, which the explorer has no time for.
            figure.set_layout_engine(None)
            ax.set_position((0.005, 0.4 / height, 0.99, 1 - 1.2 / height))
        for (start, end), doubtful in edges.items():
            (x0, y0), (x1, y1) = place[start], place[end]
            ends = (x0 + BOX_WIDTH / 2, x1 - BOX_WIDTH / 2 - 0.015)
            line: dict[str, Any] = {"ls": "--", "c": theme.RED} if doubtful else {"c": theme.GREY}
            ax.plot(ends, (y0, y1), marker=">", ms=4, markevery=[1], zorder=0, **line)
        for member, (x, y) in place.items():
            _box(ax, reach, member, x, y, chosen=member == node)
        for x, number in hidden.items():
            ax.text(x, MAX_ROWS / 2 + 0.15, f"and {number:,} more", ha="center", size=8)
        middle = (min(layers) + max(layers)) / 2
        ax.set_xlim(middle - MAX_LAYERS / 2, middle + MAX_LAYERS / 2)
        ax.set_ylim(rows / 2 + 0.3, -rows / 2)
        ax.set_axis_off()
        key = [Patch(fc=to_rgba(c, 0.2), ec=c, label=status) for status, c in COLOURS.items()]
        dashes = Line2D([], [], ls="--", c=theme.RED, label="may change the value")
        ax.legend(handles=[*key, dashes], loc="upper center", bbox_to_anchor=(0.5, 0), ncols=5)
    return ax


def _layers(
    reach: Reach, node: int, source: Array, target: Array
) -> tuple[dict[int, list[int]], dict[int, int]]:
    """The columns to draw at each step up (below 0) and down, and how many more there are."""
    interest = INTEREST[reach.outcomes]
    layers, hidden, seen = {0: [node]}, {}, {node}
    for distance in range(1, MAX_LAYERS):
        for sign, near, far in ((-1, target, source), (1, source, target)):
            found = dict.fromkeys(
                relative
                for member in layers.get(sign * (distance - 1), [])
                for relative in np.unique(far[near == member]).tolist()
                if relative not in seen
            )
            if found and len(layers) < MAX_LAYERS:
                kept = set(sorted(found, key=interest.__getitem__)[:MAX_ROWS])
                layers[sign * distance] = [relative for relative in found if relative in kept]
                if len(found) > MAX_ROWS:
                    hidden[sign * distance] = len(found) - MAX_ROWS
                seen.update(found)
    return layers, hidden


def _box(ax: Axes, reach: Reach, node: int, x: float, y: float, chosen: bool) -> None:
    dataset, column = reach.network.nodes["dataset", "column"].row(node)
    status, reason = REASONS.row(int(reach.outcomes[node]))
    colour, corner = COLOURS[status], (x - BOX_WIDTH / 2, y - BOX_HEIGHT / 2)
    outline: dict[str, Any] = {"ec": theme.INK, "lw": 2} if chosen else {"ec": colour, "lw": 1}
    ax.add_artist(Rectangle(corner, BOX_WIDTH, BOX_HEIGHT, fc=to_rgba(colour, 0.2), **outline))
    table = short_name(dataset).rpartition(":")[2]
    # A long name breaks after an underscore.
    parts = re.findall(r".{1,24}$|.{8,23}_|.{24}", theme.clip(table, 40))
    lines = [*parts, theme.clip(column or "(the table)", 24), f"[{theme.clip(reason, 29)}]"]
    ax.text(x, y, "\n".join(lines), ha="center", va="center", size=7, in_layout=False)
