"""The pictures of domains. Each shows the largest few, so that 150 domains read as well as 5."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from toolkit.display import count, share
from toolkit.display.theme import (
    BLUE,
    HEAT,
    INK,
    PALE,
    PALETTE,
    canvas,
    clip,
    legend_below,
    nothing_to_plot,
)
from toolkit.domains.layout import inside

MAX_BARS = 15
MAX_CELLS = 12


def plot_coverage(coverage: pl.DataFrame, ax: Axes | None) -> Axes:
    if coverage.is_empty():
        return nothing_to_plot(ax, "The project has no tables")
    totals = coverage.drop("resource_type").group_by("strategy", maintain_order=True).sum()
    best = totals.row(totals["usable"].arg_max() or 0, named=True)
    finding = "No strategy names a possible domain for any table"
    if best["usable"]:
        covered = f"{share(best['usable'], best['tables'])} of {count(best['tables'], 'table')}"
        finding = f"{best['strategy']} names a possible domain most often: for {covered}"
    parts = {
        kind: rows["usable"]
        for (kind,), rows in coverage.partition_by("resource_type", as_dict=True).items()
    }
    parts["answered, but not with a domain"] = totals["answered"] - totals["usable"]
    ax = _bars(totals["strategy"], parts, [*PALETTE[: len(parts) - 1], PALE], finding, ax)
    ax.set_xlim(0, best["tables"] * 1.08)
    return ax


def plot_sizes(frame: pl.DataFrame, total: int, precedence: Sequence[str], ax: Axes | None) -> Axes:
    if frame.is_empty():
        return nothing_to_plot(ax, "No table has a domain")
    sizes = frame.group_by("domain").len().sort("len", "domain", descending=[True, False])
    top = sizes["domain"].head(MAX_BARS)
    parts = {}
    for strategy in dict.fromkeys([*precedence, "override"]):
        if filled := dict(frame.filter(strategy=strategy)["domain"].value_counts().rows()):
            parts[strategy] = pl.Series([filled.get(domain, 0) for domain in top])
    covered = f"{share(frame.height, total)} of {count(total, 'table')}"
    finding = f"{covered} fall into {count(sizes.height, 'domain')}"
    return _bars(top, parts, PALETTE, finding + _largest(top.len(), sizes.height), ax)


def plot_moves(moves: pl.DataFrame, finding: str, direction: str, ax: Axes | None) -> Axes:
    if moves.is_empty():
        return nothing_to_plot(ax, finding)
    pairs = moves.group_by(pl.col("before", "after").fill_null("(none)")).len()
    top = pairs.sort("len", "before", "after", descending=[True, False, False]).head(MAX_BARS)
    labels = [f"{clip(before, 21)} → {clip(after, 21)}" for before, after, _ in top.rows()]
    ax = _bars(labels, {"": top["len"]}, [BLUE], finding + _largest(top.height, pairs.height), ax)
    ax.set_xlabel(f"tables ({direction})", parse_math=False)
    return ax


def plot_agreement(agreement: pl.DataFrame, ax: Axes | None) -> Axes:
    if agreement.is_empty():
        return nothing_to_plot(ax, "No two strategies answer for the same table")
    rows, columns = (
        agreement[side].unique(maintain_order=True).to_list() for side in ("first", "second")
    )
    cells = {
        (first, second): (ratio, f"{share(agree, both)}\nof {both:,}")
        for first, second, both, agree, ratio in agreement.rows()
    }
    close = agreement.filter(pl.col("share") >= 0.9).height
    finding = f"Pairs of strategies that agree on 90% or more: {close} of {agreement.height}"
    with canvas(ax, finding, 2.2 + 0.42 * len(rows)) as ax:
        _grid(ax, rows, columns, cells)
        ax.set_xlabel("the same answer, as a share of the tables that both answer for")
    return ax


def plot_flow(flow: pl.DataFrame, ax: Axes | None) -> Axes:
    if flow.is_empty():
        return nothing_to_plot(ax, "No lineage joins two tables that have a domain")
    ends = flow.unpivot(index="edges", value_name="domain").group_by("domain").agg(pl.sum("edges"))
    top = ends.sort("edges", "domain", descending=[True, False])["domain"].head(MAX_CELLS).to_list()
    rest = f"({count(ends.height - len(top), 'other')})"
    side = pl.col("upstream", "downstream").replace_strict(top, top, default=rest)
    pooled = flow.group_by(side).agg(pl.sum("edges"))
    # Edges inside a domain outnumber the rest, which a linear shade would leave invisible.
    shade = pooled["edges"].log1p() / pooled["edges"].log1p().max()
    cells = {(a, b): (s, f"{n:,}") for (a, b, n), s in zip(pooled.rows(), shade, strict=True)}
    total = int(flow["edges"].sum())
    finding = f"{share(inside(flow), total)} of {count(total, 'lineage edge')} stay inside a domain"
    names = [*top, rest] if ends.height > len(top) else top
    with canvas(ax, finding, 2.8 + 0.3 * len(names)) as ax:
        _grid(ax, names, names, cells)
        ax.set(xlabel="edges to this domain", ylabel="from this domain")
    return ax


def _largest(shown: int, total: int) -> str:
    return f" (the largest {shown} of {total:,} shown)" if shown < total else ""


def _bars(
    labels: pl.Series | list[str],
    parts: dict[str, pl.Series],
    colours: Sequence[str],
    finding: str,
    ax: Axes | None,
) -> Axes:
    """Stacked bars of tables, from the top down, each ending in its total."""
    with canvas(ax, finding, 2.0 + 0.26 * len(labels)) as ax:
        rows, left = np.arange(len(labels)), np.zeros(len(labels), dtype=int)
        for index, (name, sizes) in enumerate(parts.items()):
            # Most stacks have few parts, and each rectangle costs the explorer time.
            some = sizes.to_numpy() > 0
            if some.any():
                colour = colours[index % len(colours)]
                ax.barh(
                    rows[some],
                    sizes.to_numpy()[some],
                    left=left[some],
                    color=colour,
                    label=clip(name),
                )
            left += sizes.to_numpy()
        for row, total in enumerate(left):
            ax.text(total, row, f" {total:,}", va="center", in_layout=False)
        ax.set_yticks(rows, [clip(label, 45) for label in labels])
        ax.set(xlabel="tables", xlim=(0, max(left.max(), 1) * 1.1), ylim=(len(labels) - 0.4, -0.6))
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if any(parts) and left.any():
            legend_below(ax)
    return ax


def _grid(
    ax: Axes, rows: list[str], columns: list[str], cells: dict[tuple[str, str], tuple[float, str]]
) -> None:
    """A table of cells, each with a shade from 0 to 1 and a text."""
    shades = np.full((len(rows), len(columns)), np.nan)
    for (row, column), (shade, text) in cells.items():
        y, x = rows.index(row), columns.index(column)
        shades[y, x] = shade
        ax.text(
            x, y, text, ha="center", va="center", size=8, color="white" if shade > 0.55 else INK
        )
    ax.imshow(shades, cmap=HEAT, vmin=-0.1, vmax=1, aspect="auto")
    ax.set_yticks(range(len(rows)), [clip(row, 24) for row in rows])
    labels = [clip(column, 24) for column in columns]
    upright = max(map(len, labels)) * len(labels) > 70
    ax.set_xticks(range(len(columns)), labels, rotation=90 if upright else 0)
