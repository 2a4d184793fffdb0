"""The picture of a lineage graph."""

from collections.abc import Mapping

from matplotlib.axes import Axes

from toolkit.display import bar_chart, count, share, theme
from toolkit.lineage.kinds import SAFE_KINDS

# Each entry of the legend, with its colour and its kinds.
_GROUPS = {
    "keeps the values": (theme.BLUE, SAFE_KINDS),
    "changes the values": (theme.ORANGE, ("expression", "aggregate")),
    "not known": (theme.GREY, ("unknown",)),
}


def plot_kinds(edges_by_kind: Mapping[str, int], ax: Axes | None) -> Axes:
    """A bar for each kind of edge."""
    total = sum(edges_by_kind.values())
    if not total:
        return theme.nothing_to_plot(ax, "No column is known to come from another table")
    safe = share(sum(edges_by_kind.get(kind, 0) for kind in SAFE_KINDS), total)
    finding = f"Copies, renames and casts make up {safe} of {count(total, 'column edge')}"
    if edges_by_kind.keys() == {"unknown"}:
        finding = f"The kind is unknown for {count(total, 'column edge')}"
    labels = [kind for _, kinds in _GROUPS.values() for kind in kinds]
    series = {
        group: [edges_by_kind.get(kind, 0) if kind in kinds else 0 for kind in labels]
        for group, (_, kinds) in _GROUPS.items()
    }
    colours = {group: colour for group, (colour, _) in _GROUPS.items()}
    return bar_chart(ax, finding, labels, series, unit="edges between tables", colours=colours)
