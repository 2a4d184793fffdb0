"""Propagation on generated graphs, beside DataHub's own action."""

import warnings

import numpy as np
import polars as pl

import toolkit as tk
from benchmarks.harness import case
from benchmarks.inputs import SAMPLES
from toolkit.datahub.client import Write

COLUMN = ("table_1", "column_0")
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


def warmed(size):
    """A graph, once the libraries' first-call costs have been paid on a tiny one."""
    everything(tk.propagate(lineage(400)))
    return lineage(size)


@case("propagate, with its frame and backfill", (6_000, 60_000, 100_000, 1_000_000), "columns")
def propagate(size):
    graph = warmed(size)
    yield lambda: everything(tk.propagate(graph))


@propagate.peer("DataHub's action, in memory", sizes=(60_000,))
def stock_action(size):
    from tests.propagation.stock import Stock

    warnings.simplefilter("ignore", DeprecationWarning)
    yield Stock(lineage(size)).run


@case("sweep of 100 settings", (6_000, 100_000, 1_000_000), "columns")
def sweep(size):
    graph = warmed(size)
    yield lambda: tk.sweep(graph, **GRID)


@sweep.peer("one propagate at the widest limits")
def widest(size):
    graph = warmed(size)
    yield lambda: everything(tk.propagate(graph, max_propagation_depth=10))


def drawn(*axes):
    for ax in axes:
        ax.figure.canvas.draw()


def of_a_reach(name, call):
    @case(name, (6_000, 30_000, 300_000), "columns")
    def setup(size):
        call(tk.propagate(lineage(400)))
        reach = tk.propagate(lineage(size))
        yield lambda: call(reach)


of_a_reach("reach.explain, with its drawing", lambda r: drawn(r.explain(*COLUMN).plot()))
of_a_reach("reach.what_if", lambda r: repr(r.what_if(*COLUMN, "New")))
of_a_reach("reach.document_next, with its plot", lambda r: drawn(r.document_next().plot()))
of_a_reach("reach.plot and plot_reasons", lambda r: drawn(r.plot(), r.plot_reasons()))


@case("sweep.plot and plot_heatmap", (10, 100, 1000), "settings")
def sweep_plots(size):
    depths, fanouts = range(1, 11), range(1, size // 10 + 1)
    grid = tk.sweep(lineage(6_000), max_propagation_depth=depths, max_propagation_fanout=fanouts)
    drawn(grid.plot())
    yield lambda: drawn(grid.plot(), grid.plot_heatmap())


@case("reach.with_changes, with its tables and review", (32_000, 320_000), "columns")
def with_changes(size):
    """32,000 columns are 800 tables, as twins. The target there is 0.1 s for each change."""

    def changed(reach, **options):
        reach = reach.with_changes(**options)
        return reach.tables, reach.review

    reach = tk.propagate(warmed(size))
    name = changed(reach)[1]["name"][0]
    yield lambda: (changed(reach, max_propagation_depth=3), changed(reach, accept=name))


@case("propagation plug-in, one event", (20, 500, 5_000), "other tables on the server")
def plug_in(size):
    from tests.propagation.stock import change_event
    from toolkit.datahub.plugins.action import PropagationAction

    project = tk.load_dbt(SAMPLES / "target")
    filled = tk.propagate(tk.column_lineage(project)).backfill
    dataset, column, _ = (
        filled.group_by("origin_dataset", "origin_column").len().sort("len").row(-1)
    )
    event = change_event(f"urn:li:schemaField:({dataset},{column})", "ADD", "")
    others = [f"urn:li:dataset:(urn:li:dataPlatform:hive,t{n},PROD)" for n in range(size)]
    with tk.sandbox(project) as hub:
        hub.client.write(
            [Write(urn, "status", {"removed": False}, "bench", None) for urn in others]
        )
        # The sandbox parses the SQL when lineage is first read, which a real server would not.
        tk.column_lineage(hub)
        action = PropagationAction({"dbt": str(SAMPLES / "target")}, hub)
        yield lambda: action.act(event)
