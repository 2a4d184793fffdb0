"""Freshness: detection beside one max() scan, then surveys, plots, exports and saved choices."""

from contextlib import contextmanager

import duckdb
import matplotlib.pyplot as plt

import toolkit as tk
from benchmarks.harness import case, scratch
from tests import servers
from toolkit.freshness import load_choice

NOW = "2026-03-10T09:30:00Z"
SCAN = "SELECT max(created_at), max(loaded_at), max(born) FROM events"
# Half a year of events, however many. Both DuckDB and PostgreSQL run this.
EVENTS = """
SELECT id, created_at, created_at + INTERVAL '1 minute' AS loaded_at,
    DATE '1960-01-01' + CAST(id % 15000 AS INTEGER) AS born
FROM (
    SELECT id,
        TIMESTAMP '2025-09-11 09:00' + id * 15552000.0 / {rows} * INTERVAL '1 second' AS created_at
    FROM generate_series(1, {rows}) AS ids(id)
) AS events
"""
ROWS = (1_000_000, 10_000_000, 100_000_000)
TABLES = (3, 10, 100)


def warehouse(rows, tables=1):
    """A DuckDB file. Past 10 million rows, `events` is a view that repeats them, to spare disk."""
    path = scratch() / f"freshness-{rows}-{tables}.duckdb"
    if not path.exists():
        stored = min(rows, 10_000_000)
        with duckdb.connect(path) as connection:
            connection.execute(f"CREATE TABLE events AS {EVENTS.format(rows=stored)}")
            if rows > stored:
                copies = " UNION ALL ".join(["FROM part"] * (rows // stored))
                connection.execute(
                    f"ALTER TABLE events RENAME TO part; CREATE VIEW events AS {copies}"
                )
            for number in range(1, tables):
                connection.execute(f"CREATE TABLE events_{number} AS FROM events")
    return path


def detected(rows=10_000):
    return tk.detect_freshness(warehouse(rows), "events", now=NOW)


@case("detect_freshness, DuckDB", ROWS, "rows")
def on_duckdb(size):
    path = warehouse(size)
    detected()
    yield lambda: tk.detect_freshness(path, "events", now=NOW)


@on_duckdb.peer("one max() scan")
def duckdb_scan(size):
    # Without a condition, DuckDB answers from its statistics and scans nothing.
    with duckdb.connect(warehouse(size), read_only=True) as connection:
        yield lambda: connection.execute(f"{SCAN} WHERE id % 2 >= 0").fetchall()


@contextmanager
def postgres(rows):
    import psycopg

    with servers.postgres() as url, psycopg.connect(url, autocommit=True) as connection:
        events = EVENTS.format(rows=rows).replace("15552000.0", "15552000::float")
        connection.execute(f"CREATE UNLOGGED TABLE events AS {events}")
        connection.execute("VACUUM ANALYZE events")
        connection.execute(SCAN)
        yield url, connection


@case("detect_freshness, PostgreSQL", (100_000, 1_000_000, 10_000_000), "rows")
def on_postgres(size):
    with postgres(size) as (url, _):
        detected()
        tk.sample_datetimes(url, "events", method="limit", n=1)
        yield lambda: tk.detect_freshness(url, "events", now=NOW)


@on_postgres.peer("one max() scan", [10_000_000])
def postgres_scan(size):
    with postgres(size) as (_, connection):
        yield lambda: connection.execute(SCAN).fetchall()


@case("detect_freshness, CSV", (10_000, 100_000, 1_000_000), "rows")
def on_csv(size):
    duckdb.sql(EVENTS.format(rows=size)).write_csv("events.csv")
    detected()
    yield lambda: tk.detect_freshness("events.csv", now=NOW)


@case("sample_datetimes", ROWS, "rows")
def sampling(size):
    path = warehouse(size)
    detected()
    yield lambda: tk.sample_datetimes(path, "events")


@case("survey_freshness", TABLES, "tables")
def surveying(size):
    path = warehouse(10_000, size)
    detected()
    yield lambda: tk.survey_freshness(path, now=NOW).checks


@case("freshness load_choice", TABLES, "tables")
def loading(size):
    path = warehouse(10_000, size)
    saved = tk.survey_freshness(path, now=NOW).save("freshness.yml")
    yield lambda: load_choice(saved, path, now=NOW)


def draw(*plots):
    for plot in plots:
        plot().figure.canvas.draw()
        plt.close("all")


@case("Survey: two plots, exports and save", TABLES, "tables")
def reporting(size):
    survey = tk.survey_freshness(warehouse(10_000, size), now=NOW)
    draw(survey.plot)
    yield lambda: (
        draw(survey.plot, survey.plot_declared),
        [survey.to_dbt(), survey.to_sodacl(), *(found.to_soda_contract() for found in survey)],
        survey.save("freshness.yml"),
    )


@case("Freshness: five plots and the backtest", (10_000, 1_000_000, 10_000_000), "rows")
def plotting(size):
    found = detected(size)
    draw(found.plot)
    plots = (found.plot_candidates, found.plot_gaps, found.plot_week, found.plot_tradeoff)
    yield lambda: draw(found.plot, *plots)


@case("Survey: set one table's limits, and list the tables again", TABLES, "tables")
def editing(size):
    survey = tk.survey_freshness(warehouse(10_000, size), now=NOW)
    survey.summary()
    yield lambda: survey.with_thresholds("events", "6h").frame


@case("detect_freshness, time columns", (10, 100, 1000), "columns")
def wide(size):
    earlier = [f"created_at - INTERVAL {days} DAY AS time_{days}" for days in range(1, size)]
    with duckdb.connect() as connection:
        columns = ", ".join(["created_at", *earlier])
        connection.execute(
            f"CREATE TABLE wide AS SELECT {columns} FROM ({EVENTS.format(rows=2000)})"
        )
        detected()
        yield lambda: tk.detect_freshness(connection, now=NOW)
