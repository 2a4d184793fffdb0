"""DuckDB, SQLite, MariaDB and MySQL."""

import sqlite3
from contextlib import closing, suppress

import duckdb
import pytest
import sqlalchemy

import toolkit as tk
from tests import servers
from tests.freshness.tables import NOW, engine_for, load, utc
from tests.warehouse.same_answers import CLOCK, SameAnswers
from tests.warehouse.tables import TABLES
from toolkit.freshness import load_choice
from toolkit.warehouse import Clock, utc_sql


class TestDuckDB(SameAnswers):
    @pytest.fixture(scope="class")
    @classmethod
    def source(cls):
        with duckdb.connect() as connection:
            # Not UTC, to show that no answer depends on it.
            connection.execute("SET TimeZone = 'Asia/Kolkata'")
            for name, frame in TABLES.items():
                connection.register(name, frame)
            yield connection


class TestSQLite(SameAnswers):
    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, tmp_path_factory):
        url = f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/a.db"
        for name, frame in TABLES.items():
            load(frame, url, name)
        return url

    def test_exported_sql_gives_utc(self, table, sample):
        dialect = table.database.dialect
        value, now = utc_sql(dialect, sample.encodings["epoch_ms"], CLOCK)
        with closing(sqlite3.connect(":memory:")) as plain:
            plain.execute("CREATE TABLE t AS SELECT 1773134407000 AS epoch_ms")
            rows = plain.execute(f"SELECT {value} FROM t WHERE {value} <= {now}").fetchall()
        assert rows == [("2026-03-10 09:20:07",)]
        with pytest.raises(tk.ToolkitError, match="Plain SQLite cannot turn naive into UTC"):
            utc_sql(dialect, sample.encodings["naive"], Clock.parse(NOW, "Japan"))

    @pytest.mark.parametrize("declared", ["", "INTEGER", "TEXT"])
    @pytest.mark.parametrize("stored", [int, str])
    def test_an_epoch_is_checked_with_one_query_whatever_its_type(self, declared, stored):
        epochs = [[stored(1_773_134_400 - 3600 * hour)] for hour in range(500)]
        sent = []
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute(f"CREATE TABLE loads (loaded_at {declared})")
            connection.executemany("INSERT INTO loads VALUES (?)", epochs)
            saved = tk.survey_freshness(connection, now=NOW).save("freshness.yml")
            checked = load_choice(saved, connection, now=NOW, on_query=sent.append)
        assert (checked["loads"].newest, len(sent)) == (utc(2026, 3, 10, 9, 20), 1)


@pytest.mark.full
class TestMariaDB(SameAnswers):
    server = staticmethod(servers.mariadb)
    slow = SameAnswers.slow.replace('"', "`")

    @pytest.fixture(scope="class")
    @classmethod
    def source(cls):
        with cls.server() as url:
            for name, frame in TABLES.items():
                load(frame, url, name)
            with engine_for(url).begin() as connection:
                connection.exec_driver_sql("SET GLOBAL time_zone = '+05:30'")
            yield url

    def test_no_lock_outlives_a_query_and_a_dropped_connection_is_replaced(self, source):
        with engine_for(source, isolation_level="AUTOCOMMIT").connect() as admin:
            run = admin.exec_driver_sql
            run("SET lock_wait_timeout = 30")
            others = (
                "FROM information_schema.processlist WHERE db = 'test' AND id <> connection_id()"
            )

            def interfere(sql):
                run("RENAME TABLE spellings TO renamed, renamed TO spellings")
                for (process,) in run(f"SELECT id {others}").all():
                    # One that was killed before may have gone since it was listed.
                    with suppress(sqlalchemy.exc.OperationalError):
                        run(f"KILL {process}")

            options = {"now": NOW, "n": 100, "threads": 1, "on_query": interfere}
            survey = tk.survey_freshness(source, ["spellings", "My Orders"], **options)
        assert [result.status for result in survey] == ["fresh", "fresh"]

    def test_a_stopped_query_ends_on_the_server(self, source):
        with pytest.raises(tk.ToolkitError, match="stopped"):
            tk.detect_freshness(source, "My Orders", where=self.slow, timeout=1)
        with engine_for(source).connect() as admin:
            running = admin.exec_driver_sql("SELECT info FROM information_schema.processlist")
            assert not [sql for (sql,) in running if "max(a.id" in (sql or "")]


class TestMySQL(TestMariaDB):
    server = staticmethod(servers.mysql)
