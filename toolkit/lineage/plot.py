"""The picture of a lineage graph."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from toolkit.display import count, share, theme
from toolkit.lineage.kinds import SAFE_KINDS

_GROUPS = (
    ("keeps the meaning", theme.BLUE, SAFE_KINDS),
    ("changes the meaning", theme.ORANGE, ("expression", "aggregate")),
    ("not known", theme.GREY, ("unknown",)),
)


def plot_kinds(edges: pl.DataFrame, ax: Axes | None) -> Axes:
    if edges.is_empty():
        return theme.nothing_to_plot(ax, "No column is known to come from another table")
    found = dict(edges["kind"].value_counts().iter_rows())
    safe = share(sum(found.get(kind, 0) for kind in SAFE_KINDS), edges.height)
    finding = f"Copies, renames and casts make up {safe} of {count(edges.height, 'column edge')}"
    if found.keys() == {"unknown"}:
        finding = f"The kind is unknown for {count(edges.height, 'column edge')}"
    with theme.canvas(ax, finding, 3.2) as ax:
        for label, colour, kinds in _GROUPS:
            bars = ax.barh(kinds, [found.get(k, 0) for k in kinds], color=colour, label=label)
            ax.bar_label(bars, fmt="{:,.0f}", padding=3)
        ax.invert_yaxis()
        ax.margins(x=0.1)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        ax.set_xlabel("edges between tables")
        theme.legend_below(ax)
    return ax
