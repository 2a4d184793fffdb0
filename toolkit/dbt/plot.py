"""The picture of a loaded project."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from toolkit.display import count, share
from toolkit.display.theme import BLUE, PALE, canvas, legend_below, nothing_to_plot


def plot_described(nodes: pl.DataFrame, ax: Axes | None) -> Axes:
    if nodes.is_empty():
        return nothing_to_plot(ax, "The project has no models, seeds, snapshots or sources")
    kinds = (
        nodes.group_by("resource_type")
        .agg(tables=pl.len(), described=pl.col("description").count())
        .sort("tables", "resource_type")
    )
    described = share(nodes["description"].count(), nodes.height)
    with canvas(ax, f"{described} of {count(nodes.height, 'table')} have a description", 2.8) as ax:
        ax.barh(kinds["resource_type"], kinds["tables"], color=PALE, label="no description")
        ax.barh(kinds["resource_type"], kinds["described"], color=BLUE, label="described")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_xlabel("tables")
        legend_below(ax)
    return ax
