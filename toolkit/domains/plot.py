"""The pictures of domains. Each shows the largest few, so that 150 domains read as well as 5."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from toolkit.display import bar_chart, count, draw_heat_map, share, theme
from toolkit.domains.layout import inside
from toolkit.domains.names import commonest

MAX_BARS = 15
MAX_CELLS = 12
_UNUSABLE = "answered, but not with a domain"


def plot_coverage(coverage: pl.DataFrame, recommended: tuple[str, ...], ax: Axes | None) -> Axes:
    totals = coverage.drop("resource_type").group_by("strategy", maintain_order=True).sum()
    finding = "No strategy is recommended, whatever its reach"
    if (taken := totals.filter(pl.col("strategy").is_in(recommended))).height:
        strategy, tables, _, usable = taken.row(taken["usable"].arg_max() or 0)
        finding = (
            f"{strategy} reaches furthest: {share(usable, tables)} of {count(tables, 'table')}"
        )
    kinds = coverage.select(bar="strategy", part="resource_type", tables="usable")
    unusable = pl.col("answered") - pl.col("usable")
    rest = totals.select(bar="strategy", part=pl.lit(_UNUSABLE), tables=unusable)
    return _bars(pl.concat([kinds, rest]), totals["strategy"].to_list(), finding, ax)


def plot_sizes(frame: pl.DataFrame, finding: str, ax: Axes | None) -> Axes:
    sizes = frame.group_by(bar="domain", part="strategy").len("tables").sort("part")
    return _bars(sizes, commonest(frame["domain"]), finding, ax)


def plot_moves(moves: pl.DataFrame, finding: str, ax: Axes | None) -> Axes:
    """Bars for the commonest pairs of `before` and `after`."""
    before, after = (pl.col(side).fill_null("(none)") for side in ("before", "after"))
    move = (
        pl.when(before == after).then("renamed within " + after).otherwise(before + " → " + after)
    )
    bars = moves.select(bar=move, part=pl.lit(""))
    return _bars(bars.group_by("bar", "part").len("tables"), commonest(bars["bar"]), finding, ax)


def plot_agreement(agreement: pl.DataFrame, ax: Axes | None) -> Axes:
    if agreement.is_empty():
        return theme.nothing_to_plot(ax, "No two strategies answer for the same table")
    cells = {
        (first, second): (ratio, f"{share(agree, both)}\nof {both:,}")
        for first, second, both, agree, ratio in agreement.rows()
    }
    close = agreement.filter(pl.col("share") >= 0.9).height
    finding = f"Pairs of strategies that agree on 90% or more: {close} of {agreement.height}"
    rows, columns = (list(dict.fromkeys(agreement[side])) for side in ("first", "second"))
    with theme.canvas(ax, finding, 2.2 + 0.42 * len(rows)) as ax:
        _grid(ax, rows, columns, cells)
        ax.set_xlabel("the same answer, as a share of the tables that both answer for")
    return ax


def plot_flow(flow: pl.DataFrame, ax: Axes | None) -> Axes:
    if flow.is_empty():
        return theme.nothing_to_plot(ax, "No lineage joins two tables that have a domain")
    # The ends of the heaviest crossings come first, since the title already says what stays inside.
    ranked = flow.sort(pl.col("upstream") == pl.col("downstream"), maintain_order=True)
    names = list(dict.fromkeys(name for row in ranked.rows() for name in row[:2]))
    shown, total = sorted(names[:MAX_CELLS]), int(flow["edges"].sum())
    rows = [row for row in flow.rows() if row[0] in shown and row[1] in shown]
    # Edges inside a domain outnumber the rest, which a linear shade would leave invisible.
    cells = {(a, b): (np.log1p(n) / np.log1p(rows[0][2]), f"{n:,}") for a, b, n in rows}
    finding = f"{share(inside(flow), total)} of {count(total, 'lineage edge')} stay inside a domain"
    if len(names) > MAX_CELLS:
        finding += f"; the {MAX_CELLS} most entangled of {len(names):,} shown"
    with theme.canvas(ax, finding, 2.8 + 0.3 * len(shown)) as ax:
        _grid(ax, shown, shown, cells)
        ax.set(xlabel="edges to this domain", ylabel="from this domain")
    return ax


def _bars(sizes: pl.DataFrame, order: list[str], finding: str, ax: Axes | None) -> Axes:
    """Stack the `tables` of each `part` of the first few `bar`s."""
    if len(order) > MAX_BARS:
        finding += f"; the largest {MAX_BARS} of {len(order):,} shown"
    shown = order[:MAX_BARS]
    tables = {(bar, part): size for bar, part, size in sizes["bar", "part", "tables"].rows()}
    parts = sizes["part"].unique(maintain_order=True)
    series = {part: [tables.get((bar, part), 0) for bar in shown] for part in parts}
    return bar_chart(ax, finding, shown, series, unit="tables", colours={_UNUSABLE: theme.PALE})


def _grid(
    ax: Axes, rows: list[str], columns: list[str], cells: dict[tuple[str, str], tuple[float, str]]
) -> None:
    """A table of cells, each with a shade from 0 to 1 and a text."""
    shades, texts = np.full((len(rows), len(columns)), np.nan), {}
    for (row, column), (shade, text) in cells.items():
        place = rows.index(row), columns.index(column)
        shades[place], texts[place] = shade, text
    draw_heat_map(ax, rows, columns, shades, texts)
