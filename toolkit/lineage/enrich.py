"""Adds what dbt's SQL shows to a graph from DataHub."""

import polars as pl

from toolkit.errors import ToolkitError
from toolkit.lineage.graph import COLUMN, EDGE, GAP, Lineage
from toolkit.lineage.kinds import KINDS

_LOST = {
    "reason": "Its SQL reads a column that DataHub's lineage leaves out.",
    "remedy": "Ingest this manifest with its catalog. If a source's identifier differs from its "
    "name, DataHub loses the source's edges.",
}


def with_kinds(held: Lineage, traced: Lineage) -> Lineage:
    """`held`, with the kinds in `traced`, and with a gap wherever `traced` knows of more."""
    ours, theirs = traced.datasets["dataset"], held.datasets["dataset"]
    if len(ours) and len(theirs) and not ours.is_in(theirs.implode()).any():
        raise ToolkitError(
            f"None of the project's datasets, such as {ours[0]}, is in DataHub, which has "
            f"{theirs[0]}. Load the project with the recipe= that ingested it."
        )

    def keyed(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        """Either twin, in any letter case, stands for the same column."""
        parts = (
            pl.col(name).replace(ours, traced.datasets["table"])
            if name.endswith("dataset")
            else pl.col(name).str.to_lowercase()
            for name in names
        )
        return frame.with_columns(key=pl.struct(parts))

    known = keyed(traced.between_tables(), EDGE)
    edges = keyed(held.edges, EDGE)
    kinds = known.group_by("key").agg(traced=pl.col("kind").cast(pl.Enum(KINDS)).max())
    lost = keyed(known.join(edges, on="key", how="anti"), COLUMN)
    on_dbt_twins = keyed(held.columns, COLUMN).filter(
        pl.col("dataset").is_in(traced.datasets["table"].implode())
    )
    doubts = pl.concat(
        [
            keyed(traced.gaps, COLUMN).select("key", "reason", "remedy"),
            lost.select("key", **{name: pl.lit(text) for name, text in _LOST.items()}),
        ]
    )
    whole_tables = traced.gaps.filter(pl.col("column").is_null())
    gaps = [
        whole_tables.join(held.datasets, on="dataset", how="semi"),
        held.gaps,
        on_dbt_twins.join(doubts, on="key", maintain_order="left_right").select(GAP),
    ]
    return Lineage(
        held.columns,
        edges.join(kinds, on="key", how="left", maintain_order="left").with_columns(
            kind=pl.coalesce(pl.col("traced").cast(pl.String), "kind")
        ),
        held.siblings,
        gaps=pl.concat(gaps).unique(COLUMN, keep="first", maintain_order=True),
        datasets=held.datasets,
    )
