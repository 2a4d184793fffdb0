"""Adds what dbt's SQL shows to a graph from DataHub."""

import polars as pl

from toolkit.errors import ToolkitError
from toolkit.lineage.frames import COLUMN, EDGE, FROM_DBT, strongest
from toolkit.lineage.graph import Lineage

_FROM_SQL = ["sql", "aggregate", "only_in_sql"]
_LEFT_OUT = {
    "reason": pl.lit("Its SQL reads a column that DataHub's lineage leaves out."),
    "remedy": pl.lit(
        "Ingest this manifest with its catalog. If a source's identifier differs from its name, "
        "DataHub loses the source's edges."
    ),
    "missing_input": pl.lit(True),
}


def with_kinds(in_datahub: Lineage, traced: Lineage) -> Lineage:
    """DataHub's graph, with all that the SQL says of its edges, columns and datasets.

    It gets no new edges. Where `traced` knows of a parent that DataHub lacks, there is a gap.
    """
    ours, theirs = traced.datasets["dataset"], in_datahub.datasets["dataset"]
    if len(ours) and len(theirs) and not ours.is_in(theirs.implode()).any():
        raise ToolkitError(
            f"None of the project's datasets, such as {ours[0]}, is in DataHub, which has "
            f"{theirs[0]}. Load the project with the recipe= that ingested it."
        )

    def keyed(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        """With a `key` in which either twin, in any letter case, stands for the same column."""
        parts = (
            pl.col(name).replace(ours, traced.datasets["table"])
            if name.endswith("dataset")
            else pl.col(name).str.to_lowercase()
            for name in names
        )
        return frame.with_columns(key=pl.struct(parts))

    edges, traced_edges = keyed(in_datahub.edges, EDGE), keyed(traced.between_tables(), EDGE)
    columns, traced_columns = keyed(in_datahub.columns, COLUMN), keyed(traced.columns, COLUMN)
    is_dbt_twin = pl.col("dataset").is_in(traced.datasets["table"].implode())

    left_out = keyed(traced_edges.join(edges, on="key", how="anti"), COLUMN)
    doubts = pl.concat(
        [keyed(traced.gaps, COLUMN).select("key", *_LEFT_OUT), left_out.select("key", **_LEFT_OUT)]
    )
    untraced_tables = traced.gaps.filter(pl.col("column").is_null())
    gaps = [
        untraced_tables.join(in_datahub.datasets, on="dataset", how="semi"),
        in_datahub.gaps,
        columns.filter(is_dbt_twin)
        .join(doubts, on="key", maintain_order="left_right")
        .select(in_datahub.gaps.columns),
    ]
    made = (
        columns.filter(is_dbt_twin)
        .drop(_FROM_SQL)
        .join(traced_columns.filter(is_dbt_twin).select("key", *_FROM_SQL), on="key")
    )
    return Lineage(
        _updated(in_datahub.columns, made.select(*COLUMN, *_FROM_SQL), COLUMN),
        _updated(edges, strongest(traced_edges, ["key"]), ["key"]),
        in_datahub.siblings,
        gaps=pl.concat(gaps).unique(COLUMN, keep="first", maintain_order=True),
        datasets=_updated(
            in_datahub.datasets, traced.datasets.select("dataset", *FROM_DBT), ["dataset"]
        ),
    )


def _updated(frame: pl.DataFrame, traced: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """`frame`, with the values of `traced` in the rows that have the same keys."""
    return frame.update(traced.unique(keys, keep="first"), on=keys)
