"""From whatever the user passes as a source to an open database."""

import glob
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb

from toolkit.errors import ToolkitError, missing_extra
from toolkit.files import open_binary
from toolkit.frames import as_polars
from toolkit.warehouse.csv_file import read_csv
from toolkit.warehouse.databases import Database, DuckDB, Spark, SQLAlchemy, explaining
from toolkit.warehouse.dialects import DIALECTS

_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
_EXTRAS = {"postgresql": "postgres", "mariadb": "mysql", "awsathena": "athena"}
# A URL, or a mistyped one: an error about a missing file would quote its password.
_LOGIN = re.compile(r"://|:.*@|(pass\w*|pwd|token|secret) *=", re.IGNORECASE)


@contextmanager
def open_source(source: Any) -> Iterator[Database]:
    """The database behind a path, URL, connection or frame. Only what we open is closed."""
    with ExitStack() as stack:
        with explaining("open the source", "Check that it is whole, and open to reading."):
            database = _open(source, stack)
        yield database


def _open(source: Any, stack: ExitStack) -> Database:
    library, kind = type(source).__module__.partition(".")[0], type(source).__name__
    is_login = isinstance(source, str) and _LOGIN.search(source) and not os.path.lexists(source)
    if is_login or (library, kind) == ("sqlalchemy", "URL"):
        return _open_url(source, stack)
    if isinstance(source, str | os.PathLike):
        return _open_file(Path(source).expanduser(), stack)
    if isinstance(source, duckdb.DuckDBPyConnection):
        return DuckDB(source)
    if kind == "SparkSession":
        return Spark(source)
    if library == "sqlalchemy" and kind in ("Engine", "Connection"):
        _check_supported(source.dialect.name)
        return _connect(source, stack) if kind == "Engine" else SQLAlchemy(source)
    if isinstance(source, sqlite3.Connection):
        return _wrap("sqlite://", source, source.in_transaction, stack)
    if (library, kind) == ("psycopg", "Connection"):
        url = f"postgresql+psycopg:///{source.info.dbname}"
        return _wrap(url, source, source.info.transaction_status != 0, stack)
    if library in ("polars", "pandas", "pyarrow") or isinstance(source, duckdb.DuckDBPyRelation):
        connection = _duckdb(stack)
        if library == "pandas" and kind == "DataFrame":
            connection.register("frame", _plain_pandas(source))
        else:
            connection.register("frame", as_polars(source, "the source"))
        return DuckDB(connection)
    raise ToolkitError(
        f"Cannot read tables from a {library} {kind}. Pass a DuckDB, SQLite, CSV or Parquet path, "
        "a database URL, a SQLAlchemy engine, a SparkSession, or a polars or pandas frame."
    )


def _plain_pandas(frame: Any) -> Any:
    """With the index's times as columns, and as text the types that DuckDB refuses or hides."""
    timed = [
        level
        for level, name in enumerate(frame.index.names)
        if name not in frame.columns
        and frame.index.get_level_values(level).inferred_type in ("datetime64", "date")
    ]
    frame = frame.reset_index(timed) if timed else frame
    odd = ("category", "period", "interval", "complex", "Sparse")
    as_text = {name: "string" for name, kind in frame.dtypes.items() if kind.name.startswith(odd)}
    return frame.astype(as_text) if as_text else frame


def _duckdb(stack: ExitStack, path: Path | None = None) -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = {"autoinstall_known_extensions": False}
    try:
        connection = duckdb.connect(path or ":memory:", read_only=bool(path), config=config)
    except duckdb.ConnectionException:
        raise ToolkitError(
            f"{path} is already open in this process. Pass that connection, or close it."
        ) from None
    stack.enter_context(connection).execute("SET enable_progress_bar = false")
    return connection


def _open_file(path: Path, stack: ExitStack) -> Database:
    if path.is_dir():
        raise ToolkitError(f"{path} is a folder. Pass a DuckDB, SQLite, CSV or Parquet file.")
    with open_binary(path, "source") as stream:
        head = stream.read(64)
    if not head:
        raise ToolkitError(f"The source {path} is empty. Restore it or write it again.")
    with explaining(f"read {path}", "Pass a whole DuckDB, SQLite, CSV or Parquet file."):
        if head[8:12] == b"DUCK":
            return DuckDB(_duckdb(stack, path))
        if head.startswith(b"SQLite format 3"):
            file = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
            return _wrap("sqlite://", stack.enter_context(closing(file)), False, stack)
        connection = _duckdb(stack)
        if head.startswith(b"PAR1"):
            # DuckDB reads a path as a glob.
            rows = connection.read_parquet(glob.escape(str(path)))
        elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            rows = read_csv(connection, path, Path(folder) / "utf-8.csv")
        else:
            raise ValueError("it is none of the kinds of file that hold tables here")
        rows.create_view(path.stem)
        return DuckDB(connection)


def _open_url(address: Any, stack: ExitStack) -> Database:
    import sqlalchemy

    try:
        url = sqlalchemy.make_url(address)
        # An unescaped @ puts the rest of the password in the host, which errors then quote.
        if "@" in (url.host or ""):
            raise ValueError
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise ToolkitError(
            "Cannot read the database URL. Write it as postgresql://user:password@host:5432/name, "
            "with any @ in the password as %40."
        ) from None
    url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
    backend = url.get_backend_name()
    if backend in ("duckdb", "sqlite"):
        return _open_file(Path(url.database or ":memory:"), stack)
    _check_supported(backend)
    waits = {"connect_timeout": "10"} if backend in _DRIVERS else {}
    try:
        engine = sqlalchemy.create_engine(url.set(query=waits | dict(url.query)))
    except (ImportError, sqlalchemy.exc.NoSuchModuleError):
        raise missing_extra(_EXTRAS.get(backend, backend), f"Reading from {backend}") from None
    stack.callback(engine.dispose)
    return _connect(engine, stack)


def _connect(engine: Any, stack: ExitStack) -> Database:
    url = engine.url
    remedy = "Check the address and the login, and that the server is running."
    with explaining(f"connect to {url.get_backend_name()} at {url.host}", remedy, url.password):
        return SQLAlchemy(stack.enter_context(engine.connect()))


def _wrap(url: str, connection: Any, in_transaction: bool, stack: ExitStack) -> Database:
    """SQLAlchemy around a driver's own connection. It rolls back, so none may be under way."""
    import sqlalchemy

    if in_transaction:
        raise ToolkitError("The connection is inside a transaction. Commit or roll it back first.")
    pool = sqlalchemy.StaticPool
    return _connect(
        sqlalchemy.create_engine(url, creator=lambda: connection, poolclass=pool), stack
    )


def _check_supported(backend: str) -> None:
    if backend not in DIALECTS.keys() - {"duckdb", "spark"}:
        raise ToolkitError(
            f"Cannot read {backend!r} through SQLAlchemy. Use SQLite, PostgreSQL, MySQL, MariaDB, "
            "Trino, Athena, Snowflake or BigQuery, or pass a local file or a SparkSession."
        )
