"""The two charts that most results share: horizontal bars, and a heat map."""

from collections.abc import Mapping, Sequence
from itertools import cycle, pairwise

import numpy as np
import numpy.typing as npt
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from toolkit.display import theme

MAX_BAR_LABEL_CHARACTERS = 52
MAX_CELL_LABEL_CHARACTERS = 24
# About this many characters fit side by side under a plot of the usual width.
_CHARACTERS_ACROSS = 85
# The share of the longest bar that one digit of its total needs, where labels leave least room.
_SHARE_FOR_A_DIGIT = 0.02
# On cells darker than this, white text is easier to read than black.
_DARK_SHADE = 0.55


def bar_chart(
    ax: Axes | None,
    finding: str,
    labels: Sequence[str],
    series: Mapping[str, Sequence[float]],
    *,
    unit: str,
    colours: Mapping[str, str] | None = None,
) -> Axes:
    """Stacked horizontal bars from the top down, each ending in its total.

    Args:
        ax: The axes to draw on, or None for a new figure.
        finding: The title.
        labels: One for each bar.
        series: For each entry of the legend, its length in every bar. A series named "" has no
            entry, and one that is all zeros is left out.
        unit: What the lengths count.
        colours: A series that is not named here takes the palette's next colour.
    """
    if not labels:
        return theme.nothing_to_plot(ax, finding)
    drawn = {name: np.asarray(sizes) for name, sizes in series.items() if any(sizes)}
    rows, totals = np.arange(len(labels)), np.zeros(len(labels))
    with theme.canvas(ax, finding, height=1.9 + 0.27 * len(labels)) as ax:
        for (name, sizes), default in zip(drawn.items(), cycle(theme.PALETTE)):
            colour, has = (colours or {}).get(name, default), sizes > 0
            ax.barh(rows[has], sizes[has], left=totals[has], color=colour, label=theme.clip(name))
            totals += sizes
        for row, total in enumerate(totals):
            ax.text(total, row, f" {total:,.0f}", va="center", in_layout=False)
        ax.set_yticks(rows, [theme.clip(label, MAX_BAR_LABEL_CHARACTERS) for label in labels])
        longest = max(1, totals.max())
        room_for_total = longest * _SHARE_FOR_A_DIGIT * (len(f"{longest:,.0f}") + 3)
        ax.set(xlabel=unit, xlim=(0, longest + room_for_total), ylim=(len(labels) - 0.4, -0.6))
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        if any(drawn):
            theme.legend_below(ax, columns=5)
    return ax


def draw_heat_map(
    ax: Axes,
    rows: Sequence[str],
    columns: Sequence[str],
    shades: npt.NDArray[np.float64],
    texts: Mapping[tuple[int, int], str] | None = None,
) -> AxesImage:
    """Draw a grid of cells on axes from `theme.canvas`, with the first row at the top.

    Args:
        ax: The axes to draw on.
        rows: The label of each row.
        columns: The label of each column.
        shades: From 0 (pale) to 1 (dark) for each cell; NaN leaves it blank.
        texts: What to write in some cells, by row and column number.
    """
    image = ax.imshow(shades, cmap=theme.HEAT, vmin=0, vmax=1, aspect="auto")
    for (row, column), text in (texts or {}).items():
        ink = "white" if shades[row, column] > _DARK_SHADE else theme.INK
        ax.text(column, row, text, ha="center", va="center", size=8, color=ink)
    ax.set_yticks(range(len(rows)), [theme.clip(row, MAX_CELL_LABEL_CHARACTERS) for row in rows])
    labels = [theme.clip(column, MAX_CELL_LABEL_CHARACTERS) for column in columns]
    room = _CHARACTERS_ACROSS / len(labels)
    is_crowded = any((len(left) + len(right)) / 2 > room for left, right in pairwise(labels))
    ax.set_xticks(range(len(labels)), labels, rotation=90 if is_crowded else 0)
    return image
