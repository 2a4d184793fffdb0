"""The picture of a plan or of a receipt."""

from collections import Counter

from matplotlib.axes import Axes

from toolkit.display import bar_chart, theme

# For each action of a plan and each outcome of a receipt, in the order stacked.
_COLOURS = {
    "create": theme.BLUE,
    "update": theme.SKY,
    "remove": theme.RED,
    "applied": theme.BLUE,
    "queued": theme.SKY,
    "undone": theme.GREEN,
    "skip": theme.ORANGE,
    "conflict": theme.RED,
    "hidden": theme.ORANGE,
    "spared": theme.ORANGE,
    "not allowed": theme.RED,
    "not applied": theme.GREY,
    "unknown": theme.GREY,
    "unchanged": theme.PALE,
    "already there": theme.PALE,
}


def plot_tally(tally: dict[str, Counter[str]], finding: str, ax: Axes | None) -> Axes:
    """One bar for each kind of metadata, divided by action or by outcome."""
    series = {state: [counts[state] for counts in tally.values()] for state in _COLOURS}
    title = finding.removesuffix(".")
    return bar_chart(ax, title, list(tally), series, unit="aspects", colours=_COLOURS)
