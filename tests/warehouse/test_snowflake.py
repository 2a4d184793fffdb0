"""Snowflake's own driver, against fakesnow."""

import pytest

import toolkit as tk
from tests import servers
from tests.freshness.tables import NOW
from tests.warehouse.same_answers import SameAnswers
from tests.warehouse.tables import TABLES

pytestmark = pytest.mark.full


class TestSnowflake(SameAnswers):
    slow = None
    region = '"region"'

    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("snowflake")
        with servers.fakesnow() as engine:
            with engine.begin() as connection:
                for name, frame in TABLES.items():
                    frame.write_parquet(folder / name)
                    rows = f"SELECT * FROM read_parquet('{folder / name}')"
                    connection.exec_driver_sql(f'CREATE TABLE "{name}" AS {rows}')
            yield engine

    def test_one_run_covers_two_databases(self, source):
        with source.begin() as connection:
            connection.exec_driver_sql("CREATE DATABASE analytics")
            connection.exec_driver_sql("CREATE SCHEMA analytics.marts")
            connection.exec_driver_sql(
                "CREATE TABLE analytics.marts.ticks AS "
                'SELECT "naive" AS t FROM raw.public."spellings"'
            )
        # Creating a database makes it the session's own.
        source.dispose()
        survey = tk.survey_freshness(source, ["analytics.marts.ticks", "My Orders"], now=NOW)
        assert {result.table: result.status for result in survey} == {
            "ANALYTICS.MARTS.TICKS": "fresh",
            "My Orders": "fresh",
        }
