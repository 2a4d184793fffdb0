"""Real Trino, with Hive and Iceberg tables, and Athena's own driver in front of it."""

from datetime import timedelta

import polars as pl
import pytest
import sqlalchemy

import toolkit as tk
from tests import servers
from tests.freshness.tables import NOW, utc
from tests.warehouse import stubs
from tests.warehouse.same_answers import CLOCK, SameAnswers
from tests.warehouse.tables import TABLES, true_hours
from toolkit.warehouse import (
    DIALECTS,
    Encoding,
    QueryOptions,
    Table,
    find_table,
    name_table,
    read_hours,
    read_sample,
)

pytestmark = pytest.mark.full
TYPES = {pl.Date: "date", pl.Int64: "bigint", pl.Float64: "double", pl.String: "varchar"}
RECENT = "FROM memory.default.spellings WHERE a_date > DATE '2026-02-01'"
STATEMENTS = [
    "CREATE SCHEMA iceberg.lake",
    "CREATE TABLE hive.raw.by_day WITH (partitioned_by = ARRAY['dt']) AS "
    f"SELECT CAST(naive AS timestamp(3)) AS loaded_at, iso_date AS dt {RECENT}",
    "CREATE TABLE hive.raw.by_region WITH (partitioned_by = ARRAY['region']) AS "
    f"SELECT CAST(naive AS timestamp(3)) AS loaded_at, 'north' AS region {RECENT}",
    "CREATE TABLE iceberg.lake.events WITH (partitioning = ARRAY['day(loaded_at)']) AS "
    f"SELECT zoned AS loaded_at {RECENT}",
    "CREATE SCHEMA memory.odd",
    "CREATE TABLE memory.odd.nested AS "
    f"SELECT naive, map(ARRAY['a'], ARRAY[IPADDRESS '127.0.0.1']) AS hosts {RECENT}",
]


def load(cursor, name, frame, folder):
    """Through a Hive table of text, since Trino plans a long VALUES list slowly."""
    casts = []
    for number, (column, kind) in enumerate(frame.schema.items()):
        zoned = " with time zone" if getattr(kind, "time_zone", None) else ""
        kind = TYPES.get(kind, f"timestamp(6){zoned}")
        casts.append(f"CAST(c{number} AS {kind}) AS {DIALECTS['trino'].name(column)}")
    text = frame.cast(pl.String)
    text.columns = [f"c{number}" for number in range(frame.width)]
    text.write_parquet(folder / "rows.parquet", compression="snappy")
    columns = ", ".join(f"{column} varchar" for column in text.columns)
    location = f"external_location = 'file://{folder}', format = 'PARQUET'"
    cursor.execute(f"CREATE TABLE hive.raw.{folder.name} ({columns}) WITH ({location})").fetchall()
    rows = f"SELECT {', '.join(casts)} FROM hive.raw.{folder.name}"
    cursor.execute(f'CREATE TABLE memory.default."{name}" AS {rows}').fetchall()


@pytest.fixture(scope="module")
def trino(tmp_path_factory):
    with servers.trino() as url:
        cursor = sqlalchemy.create_engine(url).raw_connection().dbapi_connection.cursor()
        cursor.execute("CREATE SCHEMA hive.raw").fetchall()
        for name, frame in TABLES.items():
            load(cursor, name, frame, tmp_path_factory.mktemp("text"))
        for statement in STATEMENTS:
            cursor.execute(statement).fetchall()
        yield url


class TestTrino(SameAnswers):
    has_seeds = False

    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, trino):
        return trino

    def test_one_run_covers_three_catalogs(self, source):
        names = ["hive.raw.by_day", "hive.raw.by_region", "iceberg.lake.events", "odd.nested"]
        survey = tk.survey_freshness(source, names, now=NOW)
        assert not survey.errors
        assert [result.newest for result in survey] == [utc(2026, 3, 10, 9, 20, 7)] * 4

    def test_a_saved_partition_bounds_the_one_query(self, database):
        surveyed = Table(database, find_table(database, "hive.raw.by_day"), QueryOptions())
        encoding = read_sample(surveyed, CLOCK).encodings["loaded_at"]
        partition = Encoding.parse(surveyed.partition.column, str(surveyed.partition))
        table = Table(
            database, name_table(database, surveyed.name.parts), QueryOptions(), partition
        )
        hours = read_hours(table, encoding, CLOCK, since=CLOCK.now - timedelta(days=4))
        assert hours.frame.rows() == true_hours("naive", NOW - timedelta(days=4))
        assert len(table.sql) == 1
        assert "\"dt\" >= '2026-03-05'" in table.sql[0]

    def test_a_zoned_iceberg_column_is_not_shifted(self, source):
        options = {"now": utc(2026, 3, 10, 9, 30), "timezone": "Asia/Tokyo"}
        result = tk.detect_freshness(source, "iceberg.lake.events", **options)
        assert result.newest == utc(2026, 3, 10, 9, 20, 7)

    def test_a_block_sample_that_finds_no_rows_is_replaced(self, source, database, monkeypatch):
        monkeypatch.setattr(database.dialect, "rows_in_blocks", 300)
        sample = tk.sample_datetimes(source, "My Orders", n=100, repeats=2)
        assert "TABLESAMPLE SYSTEM" in sample.sql[1]
        assert sample.frame.height == 100


class TestAthena(TestTrino):
    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, trino):
        with stubs.Athena(trino).url("memory", "default") as url:
            yield url

    # The two share their SQL.
    test_an_encoding_gives_the_true_times = None
