"""The three ways to reach a database: DuckDB, SQLAlchemy and Spark."""

import re
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, TypeAlias

from toolkit.errors import ToolkitError
from toolkit.warehouse.dialects import DIALECTS, Dialect

Storage: TypeAlias = Literal["timestamp", "zoned", "date", "text", "number"]
Schema: TypeAlias = tuple[str, ...]

_STORAGE: dict[Storage, str] = {
    "zoned": r"timestamp(\(\d+\))?( with time zone|_?l?tz)",
    "timestamp": r"(timestamp|datetime)(_\w+)?(\(\d+\))?( without time zone)?",
    "date": r"date",
    "text": r"(n?(var)?char|string|(tiny|medium|long)?text)(\(\d+\))?( (character|collate) .*)?"
    r"|enum\(.*",
    "number": r"(u?(big|huge)?int(eger|64)?|decimal|numeric|double|float(64)?)[\w (),]*",
}


class Database(ABC):
    """Lists tables and runs queries. Nothing here writes."""

    engine: str
    catalog: str
    default_schema: Schema

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.engine]

    @abstractmethod
    def schemas(self) -> list[Schema]: ...

    @abstractmethod
    def tables(self, schema: Schema) -> dict[str, bool]:
        """Each table's name, and whether it is a view."""

    @abstractmethod
    def types(self, schema: Schema, table: str) -> dict[str, str]:
        """Each column's type, as the database spells it."""

    @abstractmethod
    def fetch(self, sql: str, timeout: float) -> list[Any]: ...

    def storage(self, type_name: str) -> Storage | None:
        """How a column of this type could hold a time."""
        name = type_name.lower()
        if self.engine == "sqlite":
            # Its types are only hints, so the values must speak.
            return None if "blob" in name else "text"
        if self.engine in ("mysql", "mariadb", "spark", "bigquery") and re.match(
            r"timestamp\b", name
        ):
            return "zoned"
        return next((kind for kind, types in _STORAGE.items() if re.fullmatch(types, name)), None)


class DuckDB(Database):
    engine = "duckdb"

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self.catalog, schema = self.fetch("SELECT current_database(), current_schema()", 60)[0]
        self.default_schema = (schema,)

    @cached_property
    def _listing(self) -> dict[Schema, dict[str, bool]]:
        listing: dict[Schema, dict[str, bool]] = {}
        columns = "table_catalog, table_schema, table_name, table_type = 'VIEW'"
        for catalog, schema, table, is_view in self.fetch(
            f"SELECT {columns} FROM information_schema.tables", 60
        ):
            key = (schema,) if catalog in (self.catalog, "temp") else (catalog, schema)
            listing.setdefault(key, {})[table] = is_view
        return listing

    def schemas(self) -> list[Schema]:
        return list(self._listing)

    def tables(self, schema: Schema) -> dict[str, bool]:
        return self._listing.get(schema, {})

    def types(self, schema: Schema, table: str) -> dict[str, str]:
        described = self.fetch(f"DESCRIBE {self.dialect.name(*schema, table)}", 60)
        return {name: type_name for name, type_name, *_ in described}

    def fetch(self, sql: str, timeout: float) -> list[Any]:
        with _cancelling(self._connection.interrupt, timeout):
            return list(self._connection.execute(sql).fetchall())


class SQLAlchemy(Database):
    def __init__(self, connection: Any) -> None:
        from sqlalchemy import inspect

        self._connection = connection
        self._inspector = inspect(connection)
        self.engine = connection.dialect.name
        self.catalog = (connection.engine.url.database or "").partition("/")[0]
        self.default_schema = (self._spelled(self._inspector.default_schema_name or ""),)
        if self.engine == "sqlite":
            connection.connection.create_function("toolkit_strptime", 2, _strptime)

    def schemas(self) -> list[Schema]:
        names = map(self._spelled, self._inspector.get_schema_names())
        system = ("information_schema", "mysql", "performance_schema", "sys")
        return [(name,) for name in names if name.lower() not in system]

    def tables(self, schema: Schema) -> dict[str, bool]:
        names = self._inspector.get_table_names(*schema)
        with suppress(NotImplementedError):
            names = [*names, *self._inspector.get_materialized_view_names(*schema)]
        views = self._inspector.get_view_names(*schema)
        return {self._spelled(name): name in views for name in [*names, *views]}

    def types(self, schema: Schema, table: str) -> dict[str, str]:
        from sqlalchemy.types import NullType

        dialect = self._connection.dialect
        return {
            self._spelled(column["name"]): ""
            if isinstance(kind, NullType)
            else kind.compile(dialect)
            for column in self._inspector.get_columns(table, *schema)
            # A PostgreSQL domain wraps another type.
            for kind in [getattr(column["type"], "data_type", column["type"])]
        }

    def fetch(self, sql: str, timeout: float) -> list[Any]:
        driver = self._connection.connection.dbapi_connection
        with closing(driver.cursor()) as cursor:
            match self.engine:
                case "postgresql":
                    with _read_only(cursor, driver.autocommit), _cancelling(driver.cancel, timeout):
                        cursor.execute(sql)
                        return list(cursor.fetchall())
                case "mysql" | "mariadb" if self._connection.dialect.is_mariadb:
                    cursor.execute(f"SET STATEMENT max_statement_time = {timeout:f} FOR {sql}")
                case "mysql":
                    hint = f"SELECT /*+ MAX_EXECUTION_TIME({timeout * 1000:.0f}) */"
                    cursor.execute(sql.replace("SELECT", hint, 1))
                case "snowflake":
                    cursor.execute(sql, timeout=max(1, round(timeout)))
                case "bigquery":
                    from google.cloud.bigquery import QueryJobConfig

                    cursor.execute(
                        sql, job_config=QueryJobConfig(job_timeout_ms=int(timeout * 1000))
                    )
                case _:
                    cancel = driver.interrupt if self.engine == "sqlite" else cursor.cancel
                    with _cancelling(cancel, timeout):
                        cursor.execute(sql)
                        return list(cursor.fetchall())
            return list(cursor.fetchall())

    def _spelled(self, name: str) -> str:
        """SQLAlchemy lowers Snowflake's capitals, which a quoted name needs back."""
        dialect = self._connection.dialect
        return str(dialect.denormalize_name(name) if dialect.requires_name_normalize else name)


class Spark(Database):
    engine = "spark"

    def __init__(self, session: Any) -> None:
        self._session = session
        self.catalog = session.catalog.currentCatalog()
        self.default_schema = (session.catalog.currentDatabase(),)

    def schemas(self) -> list[Schema]:
        return [(database.name,) for database in self._session.catalog.listDatabases()]

    def tables(self, schema: Schema) -> dict[str, bool]:
        shown = self._session.sql(f"SHOW TABLES IN {self.dialect.name(*schema)}").collect()
        # A temporary view is listed under every schema, and belongs to none.
        at_home = schema == self.default_schema
        return {row.tableName: False for row in shown if at_home or not row.isTemporary}

    def types(self, schema: Schema, table: str) -> dict[str, str]:
        parts = (table,) if schema == self.default_schema else (*schema, table)
        return dict(self._session.table(self.dialect.name(*parts)).dtypes)

    def fetch(self, sql: str, timeout: float) -> list[Any]:
        tag = f"toolkit-{uuid.uuid4()}"
        session = self._session
        add, cancel, remove = session.addTag, session.interruptTag, session.removeTag
        # Outside Spark Connect, a session's tags cannot be seen from the thread that cancels.
        if ".connect." not in type(session).__module__:
            context = session.sparkContext
            add, cancel, remove = context.addJobTag, context.cancelJobsWithTag, context.removeJobTag
        add(tag)
        try:
            with _cancelling(lambda: cancel(tag), timeout):
                return list(session.sql(sql).collect())
        finally:
            remove(tag)


@contextmanager
def explaining(task: str, remedy: str, secret: str | None = None) -> Iterator[None]:
    """Turn whatever a driver raises into a ToolkitError. Drivers share no base class."""
    try:
        yield
    except ToolkitError:
        raise
    except Exception as error:
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0].rstrip(".")
        cause = cause.replace(secret, "***") if secret else cause
        raise ToolkitError(f"Cannot {task}: {cause[:300]}. {remedy}") from None


@contextmanager
def _cancelling(cancel: Callable[[], object], timeout: float) -> Iterator[None]:
    finished = threading.Event()

    def watch() -> None:
        # A cancel that comes before the query has started is lost, so it is repeated.
        pause = timeout
        while not finished.wait(pause):
            cancel()
            pause = 0.1

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


@contextmanager
def _read_only(cursor: Any, autocommit: bool) -> Iterator[None]:
    """PostgreSQL settings that end with the query, leaving a caller's transaction as it was."""
    begin, end = "SAVEPOINT toolkit", "ROLLBACK TO toolkit; RELEASE toolkit"
    cursor.execute(
        f"{'BEGIN' if autocommit else begin}; SET LOCAL transaction_read_only = on; "
        "SET LOCAL timezone = 'UTC'; SET LOCAL datestyle = 'ISO'; SET LOCAL jit = off"
    )
    try:
        yield
    finally:
        cursor.execute("ROLLBACK" if autocommit else end)


def _strptime(text: object, layout: str) -> str | None:
    try:
        return str(datetime.strptime(str(text), layout))
    except ValueError:
        return None
