"""SQLite. It has no patterns, layouts or zones, so Python's stand in for them."""

import re
import sqlite3
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from toolkit.errors import ToolkitError
from toolkit.warehouse.dialects.dialect import SAMPLE_BY_POSITION, Dialect, Storage
from toolkit.warehouse.dialects.session import Session


class SQLite(Dialect):
    # Without the GLOB, a bare number would be read as a Julian day.
    iso = "CASE WHEN {0} GLOB '????-*' THEN datetime({0}) END"
    iso_zoned = (
        "coalesce(datetime(replace({0}, 'UTC', 'Z')), datetime({0} || ':00'), "
        "datetime(substr({0}, 1, length({0}) - 2) || ':' || substr({0}, -2)))"
    )
    parse = "toolkit_parse({0}, '{layout}')"
    epoch = "datetime({0}, 'unixepoch')"
    zoned = "{0}"
    local = "toolkit_to_utc({0}, '{zone}')"
    timestamp = "datetime({0})"
    number = "CAST({0} AS NUMERIC)"
    now = "datetime('now')"
    literal = zoned_literal = "'{0}'"
    # Any column may hold numbers, and they all sort before any text.
    digits_literal = "{0}"
    hour = "substr({0}, 1, 13)"
    monday = "datetime({0}, '-6 days', 'weekday 1')"
    add_minutes = "datetime({0}, ({minutes}) || ' minutes')"
    floor = "CAST({0} AS INTEGER)"
    matches = "toolkit_matches({0}, '{pattern}')"
    rewrite = "toolkit_rewrite({0}, '{pattern}', '{replacement}')"
    group = r"\{0}"
    sample = SAMPLE_BY_POSITION

    location_sql = "SELECT '', 'main'"
    schemas_sql = "SELECT name FROM pragma_database_list WHERE name <> 'temp'"
    tables_sql = (
        "SELECT name, type = 'view' FROM {schema}.sqlite_master "
        "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    )
    columns_sql = (
        "SELECT name, type FROM pragma_table_xinfo({table_text}, {schema_text}) WHERE hidden <> 1"
    )

    def storage(self, type_name: str) -> Storage | None:
        # Its types are only hints, so the values decide.
        return None if "blob" in type_name.lower() else Storage.TEXT

    def check_portable(self, sql: str, column: str) -> None:
        if any(f"{function}(" in sql for function in _FUNCTIONS):
            raise ToolkitError(
                f"Plain SQLite cannot turn {column} into UTC. Store it as ISO text in UTC."
            )

    def cancel(self, session: Session, cursor: Any) -> None:
        session.driver.interrupt()


def own_sqlite_connection(source: Path | sqlite3.Connection) -> sqlite3.Connection:
    """A read-only connection, with our functions, to a file or to what another connection sees.

    Python cannot take a function off a connection again, so the caller's is never given one.
    """
    if isinstance(source, Path):
        files = {"main": str(source)}
    else:
        cursor = source.cursor()
        cursor.row_factory = None
        files = dict(cursor.execute("SELECT name, file FROM pragma_database_list").fetchall())
        files.pop("temp", None)
        if source.in_transaction and any(files.values()):
            raise ToolkitError(
                "The connection is inside a transaction. Commit or roll it back first."
            )
    own = sqlite3.connect(_read_only(files["main"]), uri=True, check_same_thread=False)
    for name, file in files.items():
        if name != "main":
            own.execute("ATTACH ? AS ?", (_read_only(file), name))
        if not file and isinstance(source, sqlite3.Connection) and _has_tables(source, name):
            own.deserialize(source.serialize(name=name), name=name)
    own.execute("PRAGMA query_only = true")
    for name, function in _FUNCTIONS.items():
        own.create_function(name, -1, function, deterministic=True)
    return own


def _read_only(file: str) -> str:
    return f"{Path(file).resolve().as_uri()}?mode=ro" if file else ":memory:"


def _has_tables(connection: sqlite3.Connection, schema: str) -> bool:
    listing = f"SELECT 1 FROM {SQLite().name(schema)}.sqlite_master"
    return bool(connection.execute(listing).fetchall())


def _matches(text: object, pattern: str) -> bool:
    return re.search(pattern, str(text)) is not None


def _rewrite(text: object, pattern: str, replacement: str) -> str:
    return re.sub(pattern, replacement, str(text))


def _parse(text: object, layout: str) -> str | None:
    try:
        return str(datetime.strptime(str(text), layout))
    except ValueError:
        return None


def _to_utc(text: str | None, zone: str) -> str | None:
    try:
        local = datetime.fromisoformat(str(text)).replace(tzinfo=ZoneInfo(zone))
        return str(local.astimezone(UTC).replace(tzinfo=None))
    except (ValueError, OverflowError):
        return None


_FUNCTIONS: dict[str, Any] = {
    "toolkit_matches": _matches,
    "toolkit_rewrite": _rewrite,
    "toolkit_parse": _parse,
    "toolkit_to_utc": _to_utc,
}
