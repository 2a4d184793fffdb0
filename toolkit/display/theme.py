"""The one plot style. It applies inside `canvas` only, so the user's settings stay as they were."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW = "#CC79A7", "#56B4E9", "#F0E442"
INK, GREY, PALE = "#222222", "#8C8C8C", "#DDDDDD"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, INK)
# For up to fourteen groups: those colours, then some of Paul Tol's.
CATEGORIES = (
    *PALETTE[:-1],
    "#332288",
    "#999933",
    "#AA4499",
    "#117733",
    "#882255",
    "#44AA99",
    "#8B5A2B",
)
HEAT = "Blues"

WIDTH = 9.0
_TITLE_CHARACTERS_PER_INCH = 11.8
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.facecolor": "white",
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    # An opaque page keeps dark text readable in JupyterLab's dark theme.
    "figure.facecolor": "white",
    "font.size": 9.5,
    "grid.color": PALE,
    "legend.frameon": False,
    "text.color": INK,
    "text.parse_math": False,
}


@contextmanager
def canvas(
    ax: Axes | None, finding: str, height: float = 4.0, width: float = WIDTH
) -> Iterator[Axes]:
    """Axes to draw on, titled with the finding: the caller's, or a new figure of these inches.

    No text is read as TeX, so give a logarithmic axis a plain formatter.
    """
    # Jupyter's backend turns on interactive mode as it loads, which the context would undo.
    plt.draw_if_interactive()  # type: ignore[no-untyped-call]
    with plt.rc_context(_STYLE):
        if ax is None:
            _, ax = plt.subplots(figsize=(width, height), layout="constrained")
        yield ax
        _set_title(ax, finding)
        # Axes that the caller made already hold texts from outside this style.
        for text in (*ax.findobj(Text), *ax.get_xticklabels(), *ax.get_yticklabels()):
            text.set_parse_math(False)


def nothing_to_plot(ax: Axes | None, reason: str) -> Axes:
    """Blank axes whose title says why."""
    with canvas(ax, reason, height=1.0) as ax:
        ax.set_axis_off()
    return ax


def legend_below(ax: Axes, columns: int = 4, **options: Any) -> None:
    """A legend under the x axis label, where it cannot cover the data."""
    below_label = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-0.45)
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below_label,
        ncols=columns,
        **options,
    )


def clip(label: str, characters: int = 32) -> str:
    """Shorten a label from the middle, since similar names differ at either end."""
    if len(label) <= characters:
        return label
    head = (characters - 1) // 2
    return f"{label[:head]}…{label[head + 1 - characters :]}"


def _set_title(ax: Axes, finding: str) -> None:
    # Long tick labels take their room from the axes, and so from a title centred on them.
    margin = max((len(label.get_text()) for label in ax.get_yticklabels()), default=0)
    inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    width = max(24, int(inches * _TITLE_CHARACTERS_PER_INCH - margin * 0.8))
    ax.set_title("\n".join(_lines(finding, width)), fontsize=11, fontweight="bold", pad=10)


def _lines(text: str, widest: int) -> list[str]:
    """As few lines as fit: broken between clauses, or else evenly, to leave no word alone."""
    fewest = textwrap.wrap(text, widest)
    clauses = re.split("(?<=[;:]) ", text, maxsplit=len(fewest) - 1)
    even = (textwrap.wrap(text, width) for width in range(widest // 2, widest))
    for lines in chain([clauses], even):
        if len(lines) == len(fewest) and all(len(line) <= widest for line in lines):
            return lines
    return fewest
