"""From whatever the user passes as a source to an open database."""

import glob
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from toolkit.errors import ToolkitError
from toolkit.files import open_binary
from toolkit.frames import as_polars
from toolkit.masking import secrets_in_url
from toolkit.warehouse.csv_file import read_csv
from toolkit.warehouse.database import (
    Database,
    PooledDatabase,
    create_engine,
    engine_name,
    explaining,
)
from toolkit.warehouse.dialects import DIALECTS, own_sqlite_connection
from toolkit.warehouse.options import MAX_THREADS

# A URL, or a mistyped one: an error about a missing file would quote its password.
_LOGIN = re.compile(r"://|:.*@|(pass\w*|pwd|token|secret) *=", re.IGNORECASE)


@contextmanager
def open_source(source: Any) -> Iterator[Database]:
    """The database behind a path, URL, dbt profile, connection or frame.

    Only what is opened here is closed again.
    """
    with ExitStack() as stack:
        with explaining("open the source", "Check that it is whole, and open to reading."):
            database = _open(source, stack)
        yield database


def _open(source: Any, stack: ExitStack) -> Database:
    # Sources are told apart by name, so that no driver is imported before it is needed.
    library, kind = type(source).__module__.partition(".")[0], type(source).__name__
    is_login = isinstance(source, str) and _LOGIN.search(source) and not os.path.lexists(source)
    if is_login or (library, kind) == ("sqlalchemy", "URL"):
        return _open_url(source, stack)
    if isinstance(source, str | os.PathLike):
        return _open_file(Path(source).expanduser(), stack)
    if (library, kind) == ("toolkit", "Profile"):
        return _open_profile(source, stack)
    if library in ("polars", "pandas", "pyarrow") or kind == "DuckDBPyRelation":
        is_pandas = (library, kind) == ("pandas", "DataFrame")
        frame = _plain_pandas(source) if is_pandas else as_polars(source, "the source")
        return Database("duckdb", _duckdb(stack).register("frame", frame))
    return _open_connection(source, library, kind, stack)


def _open_connection(source: Any, library: str, kind: str, stack: ExitStack) -> Database:
    if library == "sqlalchemy" and kind in ("Engine", "OptionEngine"):
        return _open_engine(source, stack)
    if (library, kind) == ("sqlalchemy", "Connection"):
        return _borrow(source, stack)
    if isinstance(source, sqlite3.Connection):
        return _open_sqlite(source, stack)
    if (library, kind) == ("psycopg", "Connection"):
        return Database("postgresql", source)
    if kind == "DuckDBPyConnection":
        return Database("duckdb", source)
    if kind == "SparkSession":
        return Database("spark", source, at_once=MAX_THREADS)
    raise ToolkitError(
        f"Cannot read tables from a {library} {kind}. Pass a DuckDB, SQLite, CSV or Parquet path, "
        "a database URL, a dbt profile, a SQLAlchemy engine, a SparkSession, or a frame."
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


def _duckdb(stack: ExitStack, path: Path | None = None) -> Any:
    import duckdb

    config: dict[str, Any] = {"autoinstall_known_extensions": False}
    try:
        connection = duckdb.connect(path or ":memory:", read_only=bool(path), config=config)
    except duckdb.ConnectionException:
        raise ToolkitError(
            f"{path} is already open in this process. Pass that connection, or close it."
        ) from None
    stack.enter_context(connection).execute("SET enable_progress_bar = false")
    return connection


def _open_sqlite(source: Path | sqlite3.Connection, stack: ExitStack) -> Database:
    return Database("sqlite", stack.enter_context(closing(own_sqlite_connection(source))))


def _open_file(path: Path, stack: ExitStack) -> Database:
    if path.is_dir():
        raise ToolkitError(f"{path} is a folder. Pass a DuckDB, SQLite, CSV or Parquet file.")
    with open_binary(path, "source") as stream:
        head = stream.read(64)
    if not head:
        raise ToolkitError(f"The source {path} is empty. Restore it or write it again.")
    with explaining(f"read {path}", "Pass a whole DuckDB, SQLite, CSV or Parquet file."):
        if head[8:12] == b"DUCK":
            return Database("duckdb", _duckdb(stack, path))
        if head.startswith(b"SQLite format 3"):
            return _open_sqlite(path, stack)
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
        return Database("duckdb", connection)


def _open_url(address: Any, stack: ExitStack) -> Database:
    url = _parse_url(address)
    backend = url.get_backend_name()
    if backend in ("duckdb", "sqlite"):
        return _open_file(Path(url.database or ":memory:"), stack)
    _check_supported(backend)
    dialect = DIALECTS[backend]
    if url.drivername == backend and dialect.driver:
        url = url.set(drivername=f"{backend}+{dialect.driver}")
    if dialect.connect_timeout:
        url = url.set(query={"connect_timeout": str(dialect.connect_timeout), **url.query})
    with explaining(f"connect to {backend}", "Check the URL and the login.", _secrets_in(url)):
        engine = create_engine(url, {})
    stack.callback(engine.dispose)
    return _open_engine(engine, stack)


def _open_profile(profile: Any, stack: ExitStack) -> Database:
    # Imported late, since it loads the readers of dbt's files.
    from toolkit.warehouse.from_profile import source_of

    source = source_of(profile)
    if type(source).__name__ != "Engine":
        return _open(source, stack)
    stack.callback(source.dispose)
    return _open_engine(source, stack, profile.secrets)


def _parse_url(address: Any) -> Any:
    import sqlalchemy

    with suppress(sqlalchemy.exc.ArgumentError, ValueError):
        url = sqlalchemy.make_url(address)
        # An unescaped @ puts the rest of the password in the host, which errors then quote.
        if "@" not in (url.host or ""):
            return url.set(drivername=re.sub(r"^postgres\b", "postgresql", url.drivername))
    raise ToolkitError(
        "Cannot read the database URL. Write it as postgresql://user:password@host:5432/name, "
        "with any @ in the password as %40."
    )


def _open_engine(engine: Any, stack: ExitStack, secrets: Sequence[str] = ()) -> Database:
    _check_supported(engine.dialect.name)
    secrets = [*secrets, *_secrets_in(engine.url)]
    task = f"connect to {engine.dialect.name} at {engine.url.host}"
    remedy = "Check the address and the login, and that the server is running."
    with explaining(task, remedy, secrets):
        if engine.dialect.name == "sqlite":
            with engine.connect() as connection:
                return _borrow(connection, stack)
        return stack.enter_context(closing(PooledDatabase(engine, secrets)))


def _borrow(connection: Any, stack: ExitStack) -> Database:
    """The caller's SQLAlchemy connection, with its session and any transaction."""
    _check_supported(connection.dialect.name)
    driver, engine = connection.connection.dbapi_connection, connection.engine
    if isinstance(driver, sqlite3.Connection):
        return _open_sqlite(driver, stack)
    return Database(
        engine_name(engine),
        driver,
        sqlalchemy_engine=engine,
        in_transaction=connection.in_transaction(),
        secrets=_secrets_in(engine.url),
    )


def _secrets_in(url: Any) -> list[str]:
    """Each as the URL spells it, and as the driver gets it."""
    spelled = [match["secret"] for _, match in secrets_in_url(url.render_as_string(False))]
    return [*spelled, *map(unquote, spelled)]


def _check_supported(backend: str) -> None:
    supported = sorted(DIALECTS.keys() - {"duckdb", "spark"})
    if backend not in supported:
        raise ToolkitError(
            f"Cannot read {backend!r} through SQLAlchemy. Use one of {', '.join(supported)}; "
            "or pass a local file or a SparkSession."
        )
