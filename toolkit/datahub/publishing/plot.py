"""The picture of a plan or of a receipt."""

from collections import Counter

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from toolkit.display import theme

_COLOURS = {
    "create": theme.BLUE,
    "update": theme.SKY,
    "remove": theme.RED,
    "applied": theme.BLUE,
    "queued": theme.SKY,
    "undone": theme.GREEN,
    "skip": theme.ORANGE,
    "conflict": theme.RED,
    "spared": theme.ORANGE,
    "not applied": theme.GREY,
    "unchanged": theme.PALE,
    "already there": theme.PALE,
}


def plot_tally(tally: dict[str, Counter[str]], finding: str, ax: Axes | None) -> Axes:
    finding = finding.removesuffix(".")
    if not tally:
        return theme.nothing_to_plot(ax, finding)
    with theme.canvas(ax, finding, height=1.9 + 0.3 * len(tally)) as ax:
        totals = [0] * len(tally)
        for state, colour in _COLOURS.items():
            sizes = [counts[state] for counts in tally.values()]
            if any(sizes):
                bars = ax.barh(list(tally), sizes, left=totals, color=colour, label=state)
                totals = [total + size for total, size in zip(totals, sizes, strict=True)]
        ax.bar_label(bars, [f"{total:,}" for total in totals], padding=3)
        ax.set_xlim(0, max(totals) * 1.1)
        ax.invert_yaxis()
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.set_xlabel("aspects")
        theme.legend_below(ax, columns=5)
    return ax
