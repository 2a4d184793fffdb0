"""Files as people save them, connections, and bad input."""

import socket
import sqlite3
import sys
import traceback
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import toolkit as tk
from tests.freshness.tables import NOW, T, every, utc

ROWS = every("1d", 40, 6)


def csv(separator=",", layout="%Y-%m-%d %H:%M", end="\n"):
    lines = [["nom", "reçu", "montant"], *(["Zoë", f"{t:{layout}}", '"1,5"'] for t in ROWS["t"])]
    return "".join(separator.join(line) + end for line in lines)


FILES = {
    "plain": csv().encode(),
    "BOM and CRLF": csv(end="\r\n").encode("utf-8-sig"),
    "Windows, semicolons": csv(";", "%d.%m.%Y %H:%M")
    .replace('"', "")
    .replace("Zoë", "Zoë\u2019s €")
    .encode("cp1252"),
    "UTF-16, tabs": csv("\t", "%m/%d/%Y %I:%M %p").encode("utf-16"),
    "title and empty rows": ("Report,,\n\n" + csv(end="\n,,\n") + "  \n").encode(),
    "bare title": ("Rents, March\n" + csv(";")).encode(),
    "line break in a cell": csv().replace("Zoë", '"Zoë\nB"').encode(),
    "accent far down": (
        csv().replace("reçu", "recu").replace("ë", "e") + "x,,\n" * 20_000 + "é,,\n"
    ).encode("cp1252"),
}


@pytest.mark.parametrize("saved_as", FILES)
def test_a_csv_as_people_save_it(saved_as):
    path = Path("it's [a] file.CSV")
    path.write_bytes(FILES[saved_as])
    found = tk.detect_freshness(path, now=NOW, method="limit", n=100)
    assert found.column in ("reçu", "recu")
    assert (found.rhythm, found.newest) == ("daily", utc(2026, 3, 10, 6))


def test_frames_files_and_connections_agree():
    ROWS.write_parquet("t.parquet")
    ROWS.write_csv("t.csv")
    with closing(sqlite3.connect("t.db")) as connection:
        ROWS.to_pandas().to_sql("t", connection, index=False)
        frames = [
            ROWS,
            ROWS.lazy(),
            ROWS.to_pandas(),
            ROWS.to_pandas().set_index("t"),
            ROWS.to_arrow(),
        ]
        sources = [*frames, "t.parquet", "t.csv", "t.db", "sqlite:///t.db", connection]
        deadlines = {tk.detect_freshness(source, now=NOW).deadline() for source in sources}
        assert connection.execute("SELECT count(*) FROM t").fetchone() == (41,)
    assert deadlines == {utc(2026, 3, 11, 11)}


def test_a_database_file_is_left_untouched_and_unlocked():
    with duckdb.connect("w.duckdb") as connection:
        connection.execute("CREATE SCHEMA raw")
        connection.from_arrow(ROWS.select(T.alias("select"))).create('raw."a.b ""c"""')
        with pytest.raises(tk.ToolkitError, match="already open in this process"):
            tk.detect_freshness("w.duckdb")
    before = Path("w.duckdb").read_bytes()
    assert tk.detect_freshness("w.duckdb", 'raw.a.b "c"', now=NOW).column == "select"
    assert Path("w.duckdb").read_bytes() == before
    duckdb.connect("w.duckdb").close()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("gone.duckdb", None, "No such file"),
        ("empty.csv", b"", "is empty"),
        ("notes.json", b"{}", "Pass a whole DuckDB"),
        ("cut.parquet", b"PAR1abc", "cut.parquet"),
        ("cut.duckdb", b"12345678DUCK", "cut.duckdb"),
        ("cut.db", b"SQLite format 3\0" + b"x" * 200, "not a database"),
    ],
)
def test_a_bad_file_is_named(name, content, message):
    if content is not None:
        Path(name).write_bytes(content)
    with pytest.raises(tk.ToolkitError, match=message):
        tk.detect_freshness(name)
    assert Path(name).exists() == (content is not None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "raw.tenancys"}, "Did you mean 'raw.tenancies'"),
        ({"table": None}, "has 12 tables, so name one"),
        ({"table": 3}, "not a name"),
        ({"now": "soon"}, "Cannot read now='soon'"),
        ({"timezone": "London"}, "no time zone 'London'"),
        ({"n": 0}, r"\$\.n"),
        ({"method": "all"}, "'random' or 'limit'"),
        ({"were": "x"}, "Did you mean 'where'"),
        ({"where": "1 = 1; DROP TABLE x"}, "semicolon"),
        ({"holidays": "Narnia"}, "no holiday calendar"),
        ({"lag": 3}, "length of time"),
        ({"urn": "orders"}, "not a dataset URN"),
        ({"project": "target/"}, "load_dbt"),
        ({"source": 7}, "Cannot read tables from"),
        ({"source": "oracle://x"}, "Cannot read 'oracle'"),
    ],
)
def test_a_bad_argument_gets_the_remedy(samples, options, message):
    arguments = {"source": samples / "warehouse.duckdb", "table": "raw.tenancies"} | options
    with pytest.raises(tk.ToolkitError, match=message):
        tk.detect_freshness(**arguments)


@pytest.mark.parametrize(
    ("scheme", "driver", "extra"),
    [("postgresql", "psycopg", "postgres"), ("mysql", "pymysql", "mysql")],
)
def test_a_missing_driver_names_its_extra(monkeypatch, scheme, driver, extra):
    monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(tk.ToolkitError, match=rf"pip install .*\[{extra}\]"):
        tk.detect_freshness(f"{scheme}://127.0.0.1/db", "t")


@pytest.mark.full
@pytest.mark.parametrize("password", ["hunter2", "hunter2@hunter2"])
@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_an_unreachable_server_is_reported_without_the_password(scheme, password):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"{scheme}://me:{password}@127.0.0.1:{closed.getsockname()[1]}/db"
        with pytest.raises(tk.ToolkitError, match=r"Cannot connect|%40") as error:
            tk.detect_freshness(url, "t")
    assert "hunter2" not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize(
    "address",
    ["host=127.0.0.1 password=hunter2", "postgresql:/u:hunter2@127.0.0.1/db", "u:hunter2@host/db"],
)
def test_a_mistyped_address_is_not_quoted(address):
    with pytest.raises(tk.ToolkitError, match="Write it as postgresql://") as error:
        tk.detect_freshness(address, "t")
    assert "hunter2" not in "".join(traceback.format_exception(error.value))


PANDAS = {
    "category": lambda rows: rows.astype(str).astype("category"),
    "MultiIndex": lambda rows: rows.assign(k=1, v=2).set_index(["k", "t"]),
    "index kept": lambda rows: rows.set_index("t", drop=False),
    "period": lambda rows: rows.assign(month=rows["t"].dt.to_period("M")),
    "bands": lambda rows: rows.assign(band=pd.cut(rows.index, 3)),
}


@pytest.mark.parametrize("shape", PANDAS)
def test_a_pandas_frame_as_people_hold_it(shape):
    found = tk.detect_freshness(PANDAS[shape](ROWS.to_pandas()), now=NOW)
    assert (found.column, found.newest) == ("t", utc(2026, 3, 10, 6))


@pytest.mark.parametrize("file", [":memory:", "t.db"])
def test_a_sqlite_connection_is_left_as_it_was(file):
    with closing(sqlite3.connect(file)) as connection:
        ROWS.select(T.dt.strftime("%d %b %Y %H:%M")).to_pandas().to_sql("t", connection)
        functions = connection.execute("PRAGMA function_list").fetchall()
        assert tk.detect_freshness(connection, now=NOW).newest == utc(2026, 3, 10, 6)
        assert connection.execute("PRAGMA function_list").fetchall() == functions
        connection.execute("DELETE FROM t")


def test_a_column_that_fails_costs_only_that_column():
    with duckdb.connect() as connection:
        connection.register("rows", ROWS)
        connection.execute(
            "CREATE VIEW broken AS SELECT t, CAST('x' || t AS DATE) AS shipped_on, "
            "CAST('x' || t AS BIGINT) AS amount FROM rows"
        )
        sample = tk.sample_datetimes(connection, "broken")
    assert (list(sample.encodings), list(sample.unread)) == (["t"], ["shipped_on"])
