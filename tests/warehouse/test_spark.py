"""Spark, and Databricks' SQL on it. Databricks' own driver cannot connect to Spark."""

import os
import sys
from types import SimpleNamespace

import pytest
import sqlalchemy

from tests.warehouse.same_answers import CLOCK, SameAnswers
from tests.warehouse.tables import TABLES
from toolkit.warehouse import QueryOptions, Table, find_table, open_source, read_sample

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
        # A fused join never looks whether it was cancelled, and would hold the only core.
        "spark.sql.codegen.wholeStage": "false",
        # Not UTC, to show that no answer depends on it.
        "spark.sql.session.timeZone": "America/Los_Angeles",
        "spark.sql.warehouse.dir": str(folder / "tables"),
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    for name, frame in TABLES.items():
        frame.write_parquet(folder / name)
        session.read.parquet(str(folder / name)).createTempView(f"`{name}`")
    yield session
    session.stop()


class TestSpark(SameAnswers):
    slow = "id > (SELECT max(xxhash64(r.id)) FROM range(1000000000000) r)"

    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, spark):
        return spark

    # The two share their SQL, so each encoding is run once, below.
    test_an_encoding_gives_the_true_times = None


class SparkCursor:
    """As much of a Databricks cursor as is used."""

    def __init__(self, spark):
        self.spark = spark

    def execute(self, sql):
        self.rows = self.spark.sql(sql).collect()

    def fetchall(self):
        return self.rows

    def cancel(self):
        self.spark.sparkContext.cancelAllJobs()

    def close(self):
        pass


class TestDatabricks(SameAnswers):
    slow = TestSpark.slow

    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, spark):
        connection = SimpleNamespace(cursor=lambda: SparkCursor(spark), close=lambda: None)
        url = "databricks://token:dummy@127.0.0.1?http_path=/none"
        return sqlalchemy.create_engine(url, creator=lambda: connection)

    def test_a_three_part_name_with_a_partition_and_a_struct(self, spark, source):
        spark.sql("CREATE SCHEMA raw")
        spark.sql(
            "CREATE TABLE raw.events USING parquet PARTITIONED BY (day) AS SELECT "
            "named_struct('kind', 1) AS payload, zoned, a_date AS day FROM spellings LIMIT 50"
        )
        with open_source(source) as database:
            table = Table(
                database, find_table(database, "spark_catalog.RAW.events"), QueryOptions()
            )
            sample = read_sample(table, CLOCK)
        assert {name: str(each) for name, each in sample.encodings.items()} == {
            "zoned": "zoned timestamp",
            "day": "date",
        }
        assert (table.name.label, table.partition.column) == ("raw.events", "day")
