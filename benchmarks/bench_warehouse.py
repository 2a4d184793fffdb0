"""What freshness costs a warehouse: scheduled checks, surveys over a slow link, and bytes read."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import sqlalchemy

import toolkit as tk
from benchmarks.harness import Unavailable, case, released
from tests import servers
from toolkit.freshness import load_choice

ROWS = 20_000
# A row every five minutes, up to the present.
FEED = f"""
SELECT id, now() - id * INTERVAL '5 minutes' AS loaded_at, md5(id::text) AS payload
FROM generate_series({ROWS}, 1, -1) AS ids(id)
"""
CHECK = """
import sys
from toolkit.freshness import load_choice
statuses = [table.status for table in load_choice("freshness.yml", sys.argv[1])]
assert statuses == ["fresh"] * int(sys.argv[2]), statuses
"""
# The delay is added once to each query on a table's rows, and not to look-ups of its columns.
SURVEY = """
import sys, time
import toolkit as tk
survey = tk.survey_freshness(sys.argv[1], on_query=lambda sql: time.sleep(0.1))
assert [table.status for table in survey] == ["fresh"] * int(sys.argv[2])
"""


def tool(name):
    if not (servers.TOOLS / name).is_dir():
        raise Unavailable(f"needs make .tools/{name}/installed")
    return servers.TOOLS / name


@contextmanager
def feeds(tables):
    """PostgreSQL, with that many tables and no index."""
    import psycopg

    with servers.postgres() as url, psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE UNLOGGED TABLE feed_0 AS {FEED}")
        for number in range(1, tables):
            connection.execute(f"CREATE UNLOGGED TABLE feed_{number} AS TABLE feed_0")
        connection.execute("VACUUM ANALYZE")
        yield url


def python(script, *arguments, **environment):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    subprocess.run(command, check=True, env=os.environ | environment)


@case("Scheduled check on PostgreSQL, as a process", (30, 300), "tables")
def checking(size):
    with feeds(size) as url:
        tk.survey_freshness(url).save("freshness.yml")
        python(CHECK, url, size)
        yield lambda: python(CHECK, url, size)


@checking.peer("dbt source freshness, 4 threads")
def dbt_source_freshness(size):
    dbt = tool("dbt-postgres") / "bin" / "dbt"
    with feeds(size) as url:
        address = sqlalchemy.make_url(url)
        target = {"type": "postgres", "host": address.host, "port": address.port, "threads": 4}
        target |= {"user": "toolkit", "password": "", "dbname": "postgres", "schema": "public"}
        limit = {"error_after": {"count": 6, "period": "hour"}}
        source = {
            "name": "public",
            "config": {"loaded_at_field": "loaded_at", "freshness": limit},
            "tables": [{"name": f"feed_{number}"} for number in range(size)],
        }
        flags = {"send_anonymous_usage_stats": False}
        files = {
            "dbt_project.yml": {"name": "feeds", "profile": "feeds", "flags": flags},
            "profiles.yml": {"feeds": {"target": "only", "outputs": {"only": target}}},
            "models/sources.yml": {"version": 2, "sources": [source]},
        }
        Path("models").mkdir()
        for name, content in files.items():
            Path(name).write_text(json.dumps(content))

        def run():
            command = [dbt, "--quiet", "source", "freshness", "--profiles-dir", "."]
            subprocess.run(command, check=True, env=os.environ | {"DO_NOT_TRACK": "1"})

        # The first run parses the project, which a scheduled one need not do again.
        run()
        assert len(json.loads(Path("target/sources.json").read_text())["results"]) == size
        yield run


@case("Survey on PostgreSQL with 100 ms a query, as a process", (30, 300), "tables")
def surveying(size):
    with feeds(size) as url:
        yield lambda: python(SURVEY, url, size)


@surveying.peer("the first release")
def surveying_as_released(size):
    folder = str(released())
    with feeds(size) as url:
        yield lambda: python(SURVEY, url, size, PYTHONPATH=folder)


@case("sample_datetimes on a wide table", (100, 1000), "columns")
def sampling_wide(size):
    end = datetime(2026, 3, 10)
    times = pl.datetime_range(end - timedelta(days=60), end, "10m", eager=True)
    kinds = [times, times.cast(pl.String), times.dt.ordinal_day() * 1.5, times.dt.strftime("%A")]
    frame = pl.DataFrame({f"c{number}": kinds[number % len(kinds)] for number in range(size)})
    tk.sample_datetimes(frame[:, :4])
    yield lambda: tk.sample_datetimes(frame)


# A year of rows, partitioned by day. The checked column is not the one that it is partitioned by.
YEAR_OF_EVENTS = """
CREATE TABLE hive.bench.events WITH (format = 'PARQUET', partitioned_by = ARRAY['day']) AS
SELECT id, loaded_at, to_hex(md5(to_utf8(CAST(id AS VARCHAR)))) AS payload, date(loaded_at) AS day
FROM (
    SELECT d * {rows} + n AS id,
        date_add('second', -(d * 86400 + n * 86400 / {rows}), TIMESTAMP '{now}.000') AS loaded_at
    FROM UNNEST(sequence(0, 364)) AS days(d), UNNEST(sequence(0, {rows} - 1)) AS numbers(n)
)
"""


@case("Scheduled check on Trino", (2000,), "rows a day")
def checking_on_trino(size):
    """Prints the share of the table's bytes that Trino says the check read."""
    tool("trino")
    with servers.trino() as url:
        yield from check_a_year_of_events(url, size)


def check_a_year_of_events(url, size):
    now = datetime(2026, 3, 10, 9, 30, tzinfo=UTC)
    cursor = sqlalchemy.create_engine(url).raw_connection().dbapi_connection.cursor()
    cursor.execute("CREATE SCHEMA hive.bench").fetchall()
    cursor.execute(YEAR_OF_EVENTS.format(rows=size, now=f"{now:%F %T}")).fetchall()
    files = 'SELECT DISTINCT "$path", "$file_size" FROM hive.bench.events WHERE day IS NOT NULL'
    stored = sum(file_size for _, file_size in cursor.execute(files).fetchall())
    saved = tk.survey_freshness(url, ["hive.bench.events"], now=now).save("freshness.yml")
    queries = []
    yield lambda: load_choice(saved, url, now=now, on_query=queries.append)
    assert queries
    read = 0
    for sql in queries:
        cursor.execute(sql).fetchall()
        read += cursor.stats["physicalInputBytes"]
    print(
        f"On Trino, {len(queries)} query read {read:,} of the table's {stored:,} bytes: "
        f"{read / stored:.2%}. The target is under 2%.",
        file=sys.stderr,
    )
