"""Propagation on generated graphs, beside DataHub's own action."""

import warnings
from contextlib import contextmanager

import numpy as np
import polars as pl

import toolkit as tk
from benchmarks.harness import case, corpus
from tests.propagation.stock import Stock

SIZES = (6_000, 100_000, 1_000_000)
WIDTH = 20
GRID = {
    "max_propagation_depth": range(1, 11),
    "max_propagation_fanout": [1, 2, 3, 4, 5, 7, 10, 30, 100, 1000],
}


def lineage(columns):
    """Tables of 20 columns as dbt and warehouse twins; a fifth of the dbt columns are described.

    A tenth of the tables are sources. Each of the others copies an earlier one, except that a
    tenth of its columns are aggregates and a twentieth have a second parent.
    """
    random = np.random.default_rng(0)
    tables = columns // WIDTH // 2
    table, field = np.divmod(np.arange(tables * WIDTH), WIDTH)
    parent = (random.random(tables) ** 2 * np.arange(tables)).astype(int)[table]
    model = (table % 10 > 0) & (table > 0)
    draw = random.random(len(table))

    def urn(platform, number):
        return pl.format(
            f"urn:li:dataset:(urn:li:dataPlatform:{platform},db.schema.table_{{}},PROD)", number
        )

    rows = pl.DataFrame({"table": table, "parent": parent, "field": field, "draw": draw})
    rows = rows.with_columns(
        dbt=urn("dbt", "table"),
        warehouse=urn("snowflake", "table"),
        column=pl.format("column_{}", "field"),
        text=pl.when(pl.Series(random.random(len(table)) < 0.2)).then(
            pl.format("What column {} of table {} holds.", "field", "table")
        ),
    )

    def edges(rows, upstream, upstream_column, dataset, kind):
        return rows.select(
            upstream_dataset=upstream,
            upstream_column=upstream_column,
            dataset=dataset,
            column="column",
            kind=kind,
        )

    models, copy, source = rows.filter(model), pl.lit("copy"), urn("snowflake", "parent")
    kind = pl.when(pl.col("draw") < 0.1).then(pl.lit("aggregate")).otherwise(copy)
    other = pl.format("column_{}", (pl.col("field") + 1) % WIDTH)
    return tk.Lineage(
        pl.concat(
            [
                rows.select(dataset="dbt", column="column", description="text"),
                rows.select(dataset="warehouse", column="column"),
            ],
            how="diagonal",
        ),
        pl.concat(
            [
                edges(rows.filter(~model), "warehouse", "column", "dbt", copy),
                edges(models, "dbt", "column", "warehouse", copy),
                edges(models, source, "column", "dbt", kind),
                edges(models.filter(pl.col("draw") > 0.95), source, other, "dbt", kind),
            ]
        ),
        rows.select(dataset="dbt", sibling="warehouse").unique(),
    )


def everything(reach):
    return reach.frame, reach.backfill


@case("propagate, with its frame and backfill", (6_000, 60_000, 100_000, 1_000_000), "columns")
def propagate(size):
    graph = lineage(size)
    everything(tk.propagate(lineage(400)))
    yield lambda: everything(tk.propagate(graph))


@propagate.peer("DataHub's action, in memory", sizes=(60_000,))
def stock_action(size):
    warnings.simplefilter("ignore", DeprecationWarning)
    yield Stock(lineage(size)).run


@case("sweep of 100 settings", SIZES, "columns")
def sweep(size):
    graph = lineage(size)
    everything(tk.propagate(lineage(400)))
    yield lambda: tk.sweep(graph, **GRID)


@sweep.peer("one propagate at the widest limits")
def widest(size):
    graph = lineage(size)
    everything(tk.propagate(lineage(400)))
    yield lambda: everything(tk.propagate(graph, max_propagation_depth=10))
