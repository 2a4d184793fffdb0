"""Nothing here runs Redshift. sqlglot reads our SQL as Redshift's, and translates it for DuckDB."""

from types import SimpleNamespace

import duckdb
import pytest
import sqlglot

from tests.warehouse.same_answers import SameEncodings
from tests.warehouse.tables import SPELLINGS
from toolkit.warehouse import Database

pytestmark = pytest.mark.full
CATALOGUE = """
CREATE VIEW svv_all_schemas AS SELECT catalog_name AS database_name, schema_name
FROM information_schema.schemata;
CREATE VIEW svv_all_tables AS SELECT table_catalog AS database_name, table_schema AS schema_name, *
FROM information_schema.tables;
CREATE VIEW svv_all_columns AS SELECT table_catalog AS database_name, table_schema AS schema_name, *
FROM information_schema.columns;
"""


class TranslatingCursor:
    def __init__(self, connection):
        self.connection = connection

    def execute(self, sql):
        tree = sqlglot.parse_one(sql, "redshift")
        # Redshift's to_timestamp turns 31 February into 3 March, where DuckDB's would fail.
        for parse in tree.find_all(sqlglot.exp.StrToTime):
            parse.set("safe", True)
            # sqlglot does not know these two of Redshift's words.
            layout = parse.args["format"]
            layout.set("this", layout.name.replace("Mon", "%b").replace("AM", "%p"))
        self.rows = self.connection.execute(tree.sql("duckdb")).fetchall()

    def fetchall(self):
        return self.rows

    def close(self):
        pass


class TestRedshift(SameEncodings):
    @pytest.fixture(scope="class")
    @classmethod
    def database(cls):
        with duckdb.connect() as connection:
            connection.execute(f"SET TimeZone = 'UTC'; {CATALOGUE}")
            connection.from_arrow(SPELLINGS).create("spellings")
            driver = SimpleNamespace(
                cursor=lambda: TranslatingCursor(connection),
                cancel=connection.interrupt,
                rollback=lambda: None,
            )
            yield Database("redshift", driver)
