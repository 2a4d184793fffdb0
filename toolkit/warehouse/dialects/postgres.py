"""PostgreSQL, and Redshift, which descends from it."""

from contextlib import closing
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.warehouse.dialects.dialect import (
    SAMPLE_BY_POSITION,
    SELECT,
    TIGHT_OFFSET,
    Column,
    Dialect,
    Path,
    directives,
)
from toolkit.warehouse.dialects.session import Session

_DIRECTIVES = directives("YYYY YY MM Mon DD HH24 HH12 MI SS AM")
# PostgreSQL has no TRY_CAST, so a pattern keeps from each cast what would fail it.
_NO_SUCH_DAY = "0000|....-02-3|....-(0[469]|11)-31|..([02468][1235679]|[13579][01345789])-02-29"
_IF_ISO = (
    "CASE WHEN {0} ~ '^(?!" + _NO_SUCH_DAY + ")[0-9]{{4}}-(0[1-9]|1[0-2])-"
    "(0[1-9]|[12][0-9]|3[01])([T ]([01]?[0-9]|2[0-3])(:[0-5][0-9]){{1,2}}([.][0-9]+)?"
    " ?(Z|UTC|[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?$' THEN "
)
# These last only as long as the query's transaction.
_SETTINGS = (
    "SET LOCAL transaction_read_only = on; SET LOCAL timezone = 'UTC'; "
    "SET LOCAL datestyle = 'ISO'; SET LOCAL jit = off"
)
_IN_SCHEMA = "JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = {schema_text}"


class PostgreSQL(Dialect):
    iso = _IF_ISO + "CAST({0} AS TIMESTAMP) END"
    iso_zoned = _IF_ISO + "CAST({0} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' END"
    # to_timestamp() fails the query on 31 February. A JSON path can be told to give null.
    parse = (
        "CAST(jsonb_path_query_first(to_jsonb({0}), '$.datetime(\"{layout}\")', silent => true) "
        "->> 0 AS TIMESTAMP)"
    )
    directives = _DIRECTIVES
    epoch = "(to_timestamp({0}) AT TIME ZONE 'UTC')"
    # Our transaction runs in UTC, which spares a conversion of every row.
    zoned = "{0}"
    local = "({0} AT TIME ZONE '{zone}' AT TIME ZONE 'UTC')"
    number = "CASE WHEN {0} ~ '^[+-]?[0-9]+([.][0-9]+)?$' THEN CAST({0} AS NUMERIC) END"
    now = "(current_timestamp AT TIME ZONE 'UTC')"
    literal = "'{0}'"
    zoned_literal = "TIMESTAMPTZ '{0}+00'"
    hour = "date_bin('1 hour', {0}, '2000-01-01')"
    add_minutes = "({0} + ({minutes}) * INTERVAL '1 minute')"
    matches = "{0} ~ '{pattern}'"
    group = r"\{0}"

    sample = SELECT + "TABLESAMPLE BERNOULLI ({percent}) REPEATABLE ({seed}) WHERE {where}"
    sample_view = SAMPLE_BY_POSITION
    sample_blocks = SELECT + (
        "TABLESAMPLE SYSTEM ({block_percent}) REPEATABLE ({seed}) WHERE {where} "
        "AND hashtext(CAST(ctid AS TEXT)) & 2147483647 < {fraction} * 2147483647"
    )
    rows_in_blocks = 100_000
    # The planner expects as many hours as there are times, and so will not share the work
    # between processes. An empty second branch hides those statistics from it.
    before_grouping = "{0} UNION ALL {0} AND false"

    schemas_sql = "SELECT nspname FROM pg_namespace"
    tables_sql = (
        f"SELECT relname, relkind IN ('v', 'f') FROM pg_class c {_IN_SCHEMA} "
        "AND relkind IN ('r', 'p', 'm', 'v', 'f')"
    )
    # A domain is read as the type that it wraps.
    columns_sql = (
        "SELECT attname, format_type(coalesce(nullif(typbasetype, 0), atttypid), NULL), "
        "attnum = ANY (SELECT unnest(partattrs) FROM pg_partitioned_table WHERE partrelid = c.oid) "
        "FROM pg_attribute JOIN pg_type t ON t.oid = atttypid JOIN pg_class c ON c.oid = attrelid "
        + _IN_SCHEMA
        + " AND relname = {table_text} AND attnum > 0 ORDER BY attnum"
    )

    extra = "postgres"
    driver = "psycopg"
    connect_timeout = 10
    # Each query is then a transaction of its own, and takes one round trip.
    autocommit = True

    def columns(self, session: Session, path: Path, relation: str) -> list[Column]:
        return [Column(*row) for row in self._look_up(session, self.columns_sql, path)]

    def run(self, session: Session, sql: str) -> list[Any]:
        connection = session.driver
        in_transaction = connection.info.transaction_status != 0
        if in_transaction:
            _send(connection, "SAVEPOINT toolkit")
        try:
            with self._cursor(session) as cursor:
                if hasattr(connection, "row_factory"):
                    cursor.row_factory = _as_tuples
                cursor.execute(f"{_SETTINGS}; {sql}")
                while cursor.description is None and cursor.nextset():
                    pass
                return list(cursor.fetchall())
        finally:
            if in_transaction and not connection.closed:
                _send(connection, "ROLLBACK TO toolkit; RELEASE toolkit")
            elif not connection.closed:
                connection.rollback()

    def cancel(self, session: Session, cursor: Any) -> None:
        session.driver.cancel()


class Redshift(Dialect):
    iso_zoned = f"(TRY_CAST({TIGHT_OFFSET} AS TIMESTAMPTZ) AT TIME ZONE 'UTC')"
    parse = "CAST(to_timestamp({0}, '{layout}') AS TIMESTAMP)"
    directives = _DIRECTIVES
    epoch = "(TIMESTAMP '1970-01-01 00:00:00' + CAST({0} AS BIGINT) * INTERVAL '1 second')"
    zoned = "({0} AT TIME ZONE 'UTC')"
    local = "convert_timezone('{zone}', 'UTC', {0})"
    number = "TRY_CAST({0} AS FLOAT)"
    now = "(CAST(getdate() AS TIMESTAMPTZ) AT TIME ZONE 'UTC')"
    # current_timestamp runs only on the leader node.
    zoned_now = None
    zoned_literal = "CAST('{0}+00' AS TIMESTAMPTZ)"
    add_minutes = "dateadd(minute, CAST({minutes} AS INTEGER), {0})"
    time_text = "to_char({0}, 'YYYY-MM-DD HH24:MI:SS.US')"
    matches = "{0} ~ '{pattern}'"
    group = r"\\{0}"
    backslash_escapes = True
    sample = SELECT + "WHERE {where} AND random() < {fraction}"

    # These views also cover other databases, Spectrum's tables and late-binding views.
    databases_sql = "SELECT database_name FROM svv_redshift_databases"
    schemas_sql = "SELECT schema_name FROM svv_all_schemas WHERE database_name = {database_text}"
    tables_sql = (
        "SELECT table_name, table_type = 'VIEW' FROM svv_all_tables "
        "WHERE database_name = {database_text} AND schema_name = {schema_text}"
    )
    columns_sql = (
        "SELECT column_name, data_type FROM svv_all_columns WHERE database_name = {database_text} "
        "AND schema_name = {schema_text} AND table_name = {table_text} ORDER BY ordinal_position"
    )
    extra = "redshift"

    def run(self, session: Session, sql: str) -> list[Any]:
        if session.in_callers_transaction:
            # There are no savepoints, so a query of ours that failed would abort it.
            raise ToolkitError(
                "The connection is inside a transaction. Commit or roll it back first."
            )
        connection = session.driver
        try:
            with closing(connection.cursor()) as cursor:
                cancel = getattr(connection, "cancel", None) or _cancel_by_process(session, cursor)
                with session.cancelled_by(cancel):
                    cursor.execute(sql)
                    return list(cursor.fetchall())
        finally:
            connection.rollback()


def _cancel_by_process(session: Session, cursor: Any) -> Any:
    """Amazon's own driver cannot cancel a query."""
    cursor.execute("SELECT pg_backend_pid()")
    process = int(cursor.fetchall()[0][0])
    return lambda: session.send_on_new_connection(f"SELECT pg_cancel_backend({process})")


def _send(connection: Any, sql: str) -> None:
    with closing(connection.cursor()) as cursor:
        cursor.execute(sql)


def _as_tuples(cursor: Any) -> Any:
    """psycopg's rows as tuples, whatever the caller's connection makes of them."""
    return tuple
