"""Trino, Athena, Snowflake and BigQuery are never connected: their SQL is only compiled."""

from types import SimpleNamespace

import pytest
import sqlalchemy
import sqlglot

from tests.freshness.tables import NOW
from toolkit.freshness.history import read_history
from toolkit.freshness.options import Options
from toolkit.warehouse.clock import Clock
from toolkit.warehouse.databases import SQLAlchemy
from toolkit.warehouse.dialects import DIALECTS
from toolkit.warehouse.encodings import ISO, Encoding
from toolkit.warehouse.table import Name, Table

GRAMMARS = {
    "trino": "trino",
    "awsathena": "athena",
    "snowflake": "snowflake",
    "bigquery": "bigquery",
}
COLUMN = 'Odd "name" here'
ENCODINGS = [
    Encoding(COLUMN, "timestamp"),
    Encoding(COLUMN, "zoned", in_utc=True),
    Encoding(COLUMN, "date"),
    Encoding(COLUMN, "text", layouts=(ISO, "%d/%m/%Y %H:%M")),
    Encoding(COLUMN, "text", layouts=(ISO,), in_utc=True),
    Encoding(COLUMN, "text", ticks=1000, in_utc=True),
    Encoding(COLUMN, "number", is_key=True),
]


@pytest.mark.parametrize("engine", GRAMMARS)
def test_every_query_parses_in_the_dialect(engine):
    dialect = DIALECTS[engine]
    database = SimpleNamespace(
        engine=engine, dialect=dialect, default_schema=(), fetch=lambda *_: []
    )
    table = Table(database, Name("t", ("raw",), "My Table", False, "db"), Options(where="p = 1"))
    for encoding in ENCODINGS:
        table.rows({COLUMN: encoding.storage}, 10, 0.001)
        read_history(table, encoding, Clock.parse(NOW, "UTC"))
        local = dialect.local.format(encoding.timestamp(dialect), zone="Europe/London")
        table.sql.append(f"SELECT {local} <= {dialect.now} FROM {table.relation}")
    for sql in table.sql:
        tree = sqlglot.parse_one(sql, dialect=GRAMMARS[engine])
        assert {each.name for each in tree.find_all(sqlglot.exp.Table)} == {"My Table"}
        assert COLUMN in {each.name for each in tree.find_all(sqlglot.exp.Column)}


@pytest.mark.full
@pytest.mark.parametrize("engine", GRAMMARS)
def test_the_dialects_reflected_types_are_understood(engine):
    dialect = sqlalchemy.make_url(f"{engine}://").get_dialect()()
    types = sqlalchemy.types
    own = {
        "trino": {"zoned": types.TIMESTAMP(timezone=True)},
        "bigquery": {"zoned": types.TIMESTAMP(), "timestamp": types.DATETIME()},
    }
    if engine == "trino":
        from trino.sqlalchemy.datatype import parse_sqltype

        own["trino"] = {"zoned": parse_sqltype("timestamp(3) with time zone")}
    if engine == "snowflake":
        own[engine] = {"zoned": dialect.ischema_names["TIMESTAMP_TZ"]()}
    kinds = {"date": types.DATE(), "text": types.String(), "number": types.BIGINT()}
    kinds |= {"timestamp": types.TIMESTAMP()} | own.get(engine, {})
    database = SQLAlchemy.__new__(SQLAlchemy)
    database.engine, database._connection = engine, SimpleNamespace(dialect=dialect)
    reflected = [{"name": name, "type": kind} for name, kind in kinds.items()]
    database._inspector = SimpleNamespace(get_columns=lambda *_: reflected)
    found = {name: database.storage(kind) for name, kind in database.types(("s",), "t").items()}
    assert found == {name.upper() if engine == "snowflake" else name: name for name in kinds}
