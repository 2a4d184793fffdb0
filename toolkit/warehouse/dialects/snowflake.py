"""Snowflake."""

import math
from typing import Any

from toolkit.warehouse.dialects.dialect import SELECT, TIGHT_OFFSET, Dialect, directives
from toolkit.warehouse.dialects.session import Session

_IN_UTC = "CAST(CONVERT_TIMEZONE('UTC', {}) AS TIMESTAMP_NTZ)"
# Of the ways to write an offset, `+01:00` is the one that it detects after any time of day.
_WITH_USUAL_OFFSET = (
    f"REGEXP_REPLACE(REGEXP_REPLACE({TIGHT_OFFSET}, ' ?(Z|UTC)$', '+00:00'), "
    r"'([+-][0-9][0-9])([0-9][0-9])$', '\\1:\\2')"
)
# Without it, a bare number would be read as an epoch.
_IF_ISO = "CASE WHEN REGEXP_LIKE({0}, '[0-9]{{4}}-[01][0-9]-[0-3][0-9].*') THEN "


class Snowflake(Dialect):
    iso = _IF_ISO + "TRY_CAST({0} AS TIMESTAMP_NTZ) END"
    iso_zoned = _IF_ISO + _IN_UTC.format(f"TRY_CAST({_WITH_USUAL_OFFSET} AS TIMESTAMP_TZ)") + " END"
    parse = "CAST(TRY_TO_TIMESTAMP({0}, '{layout}') AS TIMESTAMP_NTZ)"
    directives = directives("YYYY YY MM MON DD HH24 HH12 MI SS AM")
    epoch = "DATEADD(second, CAST({0} AS BIGINT), CAST('1970-01-01' AS TIMESTAMP_NTZ))"
    zoned = _IN_UTC.format("{0}")
    local = "CONVERT_TIMEZONE('{zone}', 'UTC', {0})"
    timestamp = "CAST({0} AS TIMESTAMP_NTZ)"
    now = "SYSDATE()"
    literal = "CAST('{0}' AS TIMESTAMP_NTZ)"
    zoned_literal = "CAST('{0}+00:00' AS TIMESTAMP_TZ)"
    # Its weeks start on the day that the account says.
    monday = "DATEADD(day, 1 - DAYOFWEEKISO({0}), {0})"
    add_minutes = "DATEADD(minute, CAST({minutes} AS INTEGER), {0})"
    # A plain cast would follow the account's output format.
    time_text = "TO_CHAR(CAST({0} AS TIMESTAMP_NTZ), 'YYYY-MM-DD HH24:MI:SS.FF6')"
    group = r"\\{0}"
    backslash_escapes = True

    sample = SELECT + "SAMPLE BERNOULLI ({percent}) SEED ({seed}) WHERE {where}"
    sample_view = SELECT + "SAMPLE BERNOULLI ({percent}) WHERE {where}"
    sample_blocks = (
        "SELECT {values} FROM (SELECT {names} FROM {table} SAMPLE SYSTEM ({block_percent}) "
        "SEED ({seed}) WHERE {where}) SAMPLE BERNOULLI ({percent})"
    )
    columns_sql = (
        "SELECT column_name, data_type FROM {database}.information_schema.columns "
        "WHERE table_schema = {schema_text} AND table_name = {table_text} ORDER BY ordinal_position"
    )
    extra = "snowflake"
    # SQLAlchemy turns this off, which would leave one transaction open for the whole run.
    autocommit = True

    def databases(self, session: Session) -> list[str]:
        return [name for _created, name, *_ in self.run(session, "SHOW TERSE DATABASES")]

    def run(self, session: Session, sql: str) -> list[Any]:
        with self._cursor(session) as cursor:
            cursor.execute(sql, timeout=math.ceil(session.options.timeout))
            return list(cursor.fetchall())

    def cancel(self, session: Session, cursor: Any) -> None:
        # A query's id is not known until it has ended.
        with session.driver.cursor() as other:
            other.execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({int(session.driver.session_id)})")
