"""The picture of a loaded project."""

import polars as pl
from matplotlib.axes import Axes

from toolkit.display import bar_chart, count, share, theme


def plot_described(nodes: pl.DataFrame, ax: Axes | None) -> Axes:
    if nodes.is_empty():
        return theme.nothing_to_plot(ax, "The project has no models, seeds, snapshots or sources")
    kinds = (
        nodes.group_by("resource_type")
        .agg(tables=pl.len(), described=pl.col("description").count())
        .sort("tables", "resource_type", descending=True)
    )
    described = share(nodes["description"].count(), nodes.height)
    finding = f"{described} of {count(nodes.height, 'table')} have a description"
    series = {
        "described": kinds["described"].to_list(),
        "no description": (kinds["tables"] - kinds["described"]).to_list(),
    }
    labels, colours = kinds["resource_type"].to_list(), {"no description": theme.PALE}
    return bar_chart(ax, finding, labels, series, unit="tables", colours=colours)
