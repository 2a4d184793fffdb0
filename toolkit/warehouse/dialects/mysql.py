"""MySQL and MariaDB."""

from datetime import datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from toolkit.warehouse.dialects.dialect import SAMPLE_BY_RAND, Dialect, directives
from toolkit.warehouse.dialects.session import Session

_ISO = "CAST(REGEXP_SUBSTR({0}, '^[0-9]{{4}}-[0-9-]{{5}}([T ][0-9:]+)?') AS DATETIME)"
# `+01`, `+0100` or `+01:00`, as `+01:00`.
_OFFSET = "INSERT(RPAD(REPLACE(REGEXP_SUBSTR({0}, '[+-][0-9:]+$'), ':', ''), 5, '0'), 4, 0, ':')"
# A server without zone tables is told the zone's offsets for this many years around the present.
_YEARS_BACK, _YEARS_AHEAD = 2, 10


class MySQL(Dialect):
    iso = _ISO
    iso_zoned = f"CONVERT_TZ({_ISO}, IF({{0}} REGEXP ':.*[+-]', {_OFFSET}, '+00:00'), '+00:00')"
    # MariaDB's STR_TO_DATE accepts 31 February, which a cast from text does not.
    parse = "CAST(CAST(STR_TO_DATE({0}, '{layout}') AS CHAR) AS DATETIME)"
    directives = directives("%Y %y %c %b %e %k %l %i %s %p")
    epoch = "TIMESTAMPADD(SECOND, {0}, TIMESTAMP '1970-01-01 00:00:00')"
    zoned = "CONVERT_TZ({0}, @@session.time_zone, '+00:00')"
    timestamp = "CAST({0} AS DATETIME)"
    number = "({0} + 0)"
    timestamp_is_zoned = True
    now = "UTC_TIMESTAMP()"
    zoned_now = None
    zoned_literal = "CONVERT_TZ('{0}', '+00:00', @@session.time_zone)"
    hour = "TO_DAYS({0}) * 24 + HOUR({0})"
    monday = "TIMESTAMPADD(DAY, -WEEKDAY({0}), {0})"
    add_minutes = "TIMESTAMPADD(MINUTE, {minutes}, {0})"
    text = "CAST({0} AS CHAR)"
    matches = "{0} REGEXP '{pattern}'"
    quote = "`"
    backslash_escapes = True
    sample = SAMPLE_BY_RAND

    # What it calls a database is a schema here. A URL names one, and does not mean the others.
    location_sql = "SELECT database(), database()"
    schemas_sql = "SHOW DATABASES"
    tables_sql = (
        "SELECT table_name, table_type = 'VIEW' FROM information_schema.tables "
        "WHERE table_schema = {schema_text}"
    )
    surveys_other_schemas = False

    extra = "mysql"
    driver = "pymysql"
    connect_timeout = 10

    def to_utc(self, value: str, zone: str) -> str:
        """A zone's name gives null unless the server's zone tables are loaded, as few are."""
        changes, offsets = _offsets(zone, datetime.now().year)
        offset = offsets[0]
        if changes:
            period = f"INTERVAL(CAST(DATE_FORMAT({value}, '%Y%m%d%H') AS SIGNED), {changes})"
            offset = f"ELT({period} + 1, {', '.join(offsets)})"
        by_name = f"CONVERT_TZ({value}, '{zone}', '+00:00')"
        return f"coalesce({by_name}, TIMESTAMPADD(MINUTE, -({offset}), {value}))"

    def run(self, session: Session, sql: str) -> list[Any]:
        try:
            rows = super().run(session, sql)
        finally:
            # Even a read holds a metadata lock until its transaction ends.
            if not session.in_callers_transaction:
                session.driver.rollback()
        # MySQL sends some of its catalogue as bytes.
        return [[v.decode() if isinstance(v, bytes) else v for v in row] for row in rows]

    def cancel(self, session: Session, cursor: Any) -> None:
        # Oracle's driver has its own name for the id.
        thread = getattr(session.driver, "connection_id", None) or session.driver.thread_id()
        session.send_on_new_connection(f"KILL QUERY {thread}")


class MariaDB(MySQL):
    group = r"\\{0}"


@cache
def _offsets(zone: str, year: int) -> tuple[str, list[str]]:
    """The local hours (yyyymmddhh) at which a zone's offset changes, and each offset in minutes."""
    clock = ZoneInfo(zone)
    hour, end = datetime(year - _YEARS_BACK, 1, 1), datetime(year + _YEARS_AHEAD, 1, 1)
    changes, offsets = [], [clock.utcoffset(hour) or timedelta(0)]
    while hour < end:
        if (offset := clock.utcoffset(hour) or timedelta(0)) != offsets[-1]:
            changes.append(f"{hour:%Y%m%d%H}")
            offsets.append(offset)
        hour += timedelta(hours=1)
    return ", ".join(changes), [str(offset // timedelta(minutes=1)) for offset in offsets]
