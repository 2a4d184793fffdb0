"""The pictures of a survey."""

import polars as pl
from matplotlib.axes import Axes

from toolkit.display import count, theme
from toolkit.freshness.plot import duration_axis

_MOST_TABLES = 30


def plot_overview(frame: pl.DataFrame, finding: str, ax: Axes | None) -> Axes:
    finding = finding.rstrip(".")
    tables = (
        frame.head(_MOST_TABLES)
        .with_row_index("row")
        .with_columns(
            age=(pl.col("now") - pl.col("newest")).dt.total_seconds().clip(60),
            allowed=(pl.col("deadline") - pl.col("newest")).dt.total_seconds(),
        )
    )
    if not tables["allowed"].count():
        return theme.nothing_to_plot(ax, finding)
    with theme.canvas(ax, finding, 1.9 + 0.26 * tables.height) as ax:
        ax.hlines(tables["row"], tables["age"], tables["allowed"], color=theme.INK, linewidth=0.6)
        ax.plot(
            tables["allowed"],
            tables["row"],
            "|",
            color=theme.INK,
            markersize=11,
            label="age at the deadline",
        )
        for status, mark, colour in (
            ("fresh", "o", theme.GREEN),
            ("warn", "D", theme.ORANGE),
            ("stale", "X", theme.RED),
            ("unsure", "s", theme.GREY),
        ):
            if (rows := tables.filter(status=status)).height:
                ax.plot(rows["age"], rows["row"], mark, color=colour, markersize=8, label=status)
        for row, status in (
            tables.filter(pl.col("allowed").is_null()).select("row", "status").rows()
        ):
            ax.text(
                0.01, row, status.replace("_", " "), va="center", transform=ax.get_yaxis_transform()
            )
        _label(ax, tables, frame.height, "age of the newest row")
    return ax


def plot_declared(declared: pl.DataFrame, ax: Axes | None) -> Axes:
    both = declared.select(
        "table",
        ours=pl.col("warn_after").dt.total_seconds(),
        dbt=pl.coalesce("dbt_warn_after", "dbt_error_after").dt.total_seconds(),
        differs=pl.col("verdict") != "they agree",
    ).drop_nulls()
    if both.is_empty():
        return theme.nothing_to_plot(
            ax, "dbt declares no freshness for the tables that have a threshold"
        )
    finding = (
        f"{both['differs'].sum()} of dbt's {count(both.height, 'freshness check')} could be better"
    )
    tables = (
        both.sort("differs", descending=True, maintain_order=True)
        .head(_MOST_TABLES)
        .with_row_index("row")
    )
    with theme.canvas(ax, finding, 1.9 + 0.26 * tables.height) as ax:
        ax.hlines(tables["row"], tables["dbt"], tables["ours"], color=theme.INK, linewidth=0.6)
        ax.plot(
            tables["dbt"],
            tables["row"],
            "s",
            color=theme.ORANGE,
            markersize=8,
            label="declared in dbt",
        )
        ax.plot(tables["ours"], tables["row"], "o", color=theme.BLUE, label="suggested")
        _label(ax, tables, both.height, "warn after")
    return ax


def _label(ax: Axes, tables: pl.DataFrame, total: int, measure: str) -> None:
    labels = tables["table"].to_list()
    if any(theme.clip(label) != label for label in labels):
        # The table's own name tells the rows apart, so its schema gives way first.
        parts = [label.rpartition(".") for label in labels]
        shared = len({schema for schema, _, _ in parts}) == 1
        labels = [
            ("" if shared else theme.clip(schema, 9) + dot) + theme.clip(t)
            for schema, dot, t in parts
        ]
    ax.set_yticks(tables["row"], labels)
    rest = f" (the first {tables.height} of {total:,} tables)" if total > tables.height else ""
    ax.set(xscale="log", xlabel=measure + rest, ylim=(tables.height - 0.5, -0.5))
    duration_axis(ax.xaxis)
    theme.legend_below(ax)
