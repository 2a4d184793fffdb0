"""All that differs between the databases' SQL, as templates. To add a database, add an entry."""

import re
from dataclasses import dataclass

_DIRECTIVES = ("%Y", "%y", "%m", "%d", "%b", "%B", "%H", "%I", "%M", "%S", "%p")
_PATTERNS = (
    "[1-9][0-9]{3} [0-9]{2} (0?[1-9]|1[0-2]) (0?[1-9]|[12][0-9]|3[01]) [A-Za-z]{3} [A-Za-z]{3,9} "
    "([01]?[0-9]|2[0-3]) (0?[1-9]|1[0-2]) [0-5][0-9] [0-5][0-9] [AaPp][Mm]"
)

# For databases and views that cannot sample: keep a row by a hash of its position.
_BY_POSITION = (
    "SELECT {values} FROM (SELECT {names}, (row_number() OVER () * 48271 + {seed}) % 2147483647 "
    "AS toolkit_key FROM {table} WHERE {where}) AS numbered "
    "WHERE toolkit_key * toolkit_key % 2147483647 < {fraction} * 2147483647"
)
_SELECT = "SELECT {values} FROM {table} "
_BY_RAND = _SELECT + "WHERE {where} AND rand({seed}) < {fraction}"


@dataclass(frozen=True)
class Dialect:
    """`{0}` is the value. Conversions give a naive timestamp, or null where they cannot."""

    iso: str  # ISO text without an offset
    iso_zoned: str  # ISO text with one, to UTC
    parse: str  # other text, by {layout}, which {pattern} matches
    epoch: str  # seconds since 1970, to UTC
    zoned: str  # a zoned timestamp, to UTC
    local: str  # a naive timestamp in {zone}, to UTC
    now: str  # in UTC
    sample: str
    sample_view: str | None = None
    directives: str = " ".join(_DIRECTIVES)
    number: str = "TRY_CAST({0} AS DOUBLE)"
    text: str = "CAST({0} AS VARCHAR)"
    timestamp: str = "CAST({0} AS TIMESTAMP)"
    literal: str = "TIMESTAMP '{0}'"
    hour: str = "date_trunc('hour', {0})"
    floor: str = "floor({0})"
    quote: str = '"'

    def name(self, *parts: str) -> str:
        """A quoted, dotted name."""
        quote = self.quote
        return ".".join(quote + part.replace(quote, quote * 2) + quote for part in parts)

    def parsed(self, value: str, layout: str) -> str:
        """Text in a strptime layout, as a timestamp."""
        own = _translate(layout, self.directives)
        return self.parse.format(value, layout=own, pattern=layout_pattern(layout))


def layout_pattern(layout: str) -> str:
    """A regular expression for the text that a strptime layout reads."""
    return f"^{_translate(layout.replace('.', '[.]'), _PATTERNS)}$"


def _translate(layout: str, directives: str) -> str:
    own = dict(zip(_DIRECTIVES, directives.split(), strict=True))
    return re.sub("%.", lambda directive: own[directive[0]], layout)


# PostgreSQL has no TRY_CAST, so a pattern keeps from each cast what would fail it.
_POSTGRES_ISO = (
    "CASE WHEN {0} ~ '^(?!0000|....-02-3|....-(0[469]|11)-31)[0-9]{{4}}-(0[1-9]|1[0-2])-"
    "(0[1-9]|[12][0-9]|3[01])([T ]([01]?[0-9]|2[0-3])(:[0-5][0-9]){{1,2}}([.][0-9]+)?"
    " ?(Z|UTC|[+-][0-9:]+)?)?$' THEN "
)
_TIGHT_OFFSET = "replace(replace({0}, ' +', '+'), ' -', '-')"
_MYSQL_ISO = "CAST(REGEXP_SUBSTR({0}, '^[0-9]{{4}}-[0-9-]{{5}}([T ][0-9:]+)?') AS DATETIME)"
_MYSQL_DIRECTIVES = "%Y %y %c %e %b %M %k %l %i %s %p"
_TRINO = Dialect(
    iso="TRY_CAST(replace({0}, 'T', ' ') AS TIMESTAMP)",
    iso_zoned=f"CAST(TRY(from_iso8601_timestamp(replace(replace({_TIGHT_OFFSET}, ' UTC', 'Z'), "
    "' ', 'T'))) AT TIME ZONE 'UTC' AS TIMESTAMP)",
    parse="TRY(date_parse({0}, '{layout}'))",
    directives=_MYSQL_DIRECTIVES,
    epoch="TRY(CAST(from_unixtime({0}, 'UTC') AS TIMESTAMP))",
    zoned="CAST({0} AT TIME ZONE 'UTC' AS TIMESTAMP)",
    local="CAST(with_timezone({0}, '{zone}') AT TIME ZONE 'UTC' AS TIMESTAMP)",
    now="CAST(current_timestamp AT TIME ZONE 'UTC' AS TIMESTAMP)",
    sample=_SELECT + "TABLESAMPLE BERNOULLI ({percent}) WHERE {where}",
)
_MYSQL = Dialect(
    iso=_MYSQL_ISO,
    iso_zoned=f"CONVERT_TZ({_MYSQL_ISO}, IF({{0}} REGEXP ':.*[+-]', INSERT(RPAD(REPLACE("
    "REGEXP_SUBSTR({0}, '[+-][0-9:]+$'), ':', ''), 5, '0'), 4, 0, ':'), '+00:00'), '+00:00')",
    parse="IF({0} REGEXP '{pattern}', CAST(STR_TO_DATE({0}, '{layout}') AS DATETIME), NULL)",
    directives=_MYSQL_DIRECTIVES,
    epoch="TIMESTAMPADD(SECOND, {0}, TIMESTAMP '1970-01-01 00:00:00')",
    zoned="CONVERT_TZ({0}, @@session.time_zone, '+00:00')",
    local="CONVERT_TZ({0}, '{zone}', '+00:00')",
    now="UTC_TIMESTAMP()",
    sample=_BY_RAND,
    number="({0} + 0)",
    text="CAST({0} AS CHAR)",
    timestamp="CAST({0} AS DATETIME)",
    hour="TO_DAYS({0}) * 24 + HOUR({0})",
    quote="`",
)
_SPARK_UTC = "timestampadd(MICROSECOND, unix_micros({}), TIMESTAMP_NTZ '1970-01-01 00:00:00')"

# Keyed by SQLAlchemy's name for each.
DIALECTS = {
    "duckdb": Dialect(
        iso="TRY_CAST({0} AS TIMESTAMP)",
        iso_zoned=f"TRY(make_timestamp(epoch_us(CAST({_TIGHT_OFFSET} AS TIMESTAMPTZ))))",
        parse="try_strptime({0}, '{layout}')",
        epoch="TRY(make_timestamp(CAST({0} AS BIGINT) * 1000000))",
        zoned="TRY(make_timestamp(epoch_us({0})))",
        local="timezone('UTC', timezone('{zone}', {0}))",
        now="timezone('UTC', current_timestamp)",
        # A seeded TABLESAMPLE runs on one core.
        sample=_SELECT
        + "WHERE {where} AND hash(rowid + ({seed}::BIGINT << 32)) < {fraction} * 2 ^ 64",
        sample_view=_SELECT + "TABLESAMPLE {percent} PERCENT (bernoulli, {seed}) WHERE {where}",
    ),
    "sqlite": Dialect(
        # Without the GLOB, a bare number would be read as a Julian day.
        iso="CASE WHEN {0} GLOB '????-*' THEN datetime({0}) END",
        iso_zoned="coalesce(datetime(replace({0}, 'UTC', 'Z')), datetime({0} || ':00'), "
        "datetime(substr({0}, 1, length({0}) - 2) || ':' || substr({0}, -2)))",
        parse="toolkit_strptime({0}, '{layout}')",
        epoch="datetime({0}, 'unixepoch')",
        zoned="{0}",
        local="",
        now="datetime('now')",
        sample=_BY_POSITION,
        number="CAST({0} AS NUMERIC)",
        timestamp="datetime({0})",
        literal="'{0}'",
        hour="substr({0}, 1, 13)",
        floor="CAST({0} AS INTEGER)",
    ),
    "postgresql": Dialect(
        iso=_POSTGRES_ISO + "CAST({0} AS TIMESTAMP) END",
        iso_zoned=_POSTGRES_ISO + "CAST({0} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' END",
        parse="CASE WHEN {0} ~ '{pattern}' THEN to_timestamp({0}, '{layout}')::timestamp END",
        directives="YYYY YY MM DD Mon FMMonth HH24 HH12 MI SS AM",
        epoch="(to_timestamp({0}) AT TIME ZONE 'UTC')",
        # Our transaction runs in UTC, which spares a conversion of every row.
        zoned="{0}",
        literal="'{0}'",
        local="({0} AT TIME ZONE '{zone}' AT TIME ZONE 'UTC')",
        now="(current_timestamp AT TIME ZONE 'UTC')",
        sample=_SELECT + "TABLESAMPLE BERNOULLI ({percent}) REPEATABLE ({seed}) WHERE {where}",
        sample_view=_BY_POSITION,
        number="CASE WHEN {0} ~ '^[0-9]+([.][0-9]+)?$' THEN CAST({0} AS NUMERIC) END",
        hour="date_bin('1 hour', {0}, '2000-01-01')",
    ),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "spark": Dialect(
        iso="TRY_CAST({0} AS TIMESTAMP_NTZ)",
        iso_zoned=_SPARK_UTC.format("TRY_CAST({0} AS TIMESTAMP)"),
        parse="CASE WHEN {0} RLIKE '{pattern}' THEN to_timestamp_ntz({0}, '{layout}') END",
        directives="yyyy yy M d MMM MMMM H h mm ss a",
        epoch=_SPARK_UTC.format("timestamp_seconds({0})"),
        zoned=_SPARK_UTC.format("{0}"),
        local="convert_timezone('{zone}', 'UTC', {0})",
        now=_SPARK_UTC.format("current_timestamp()"),
        sample=_BY_RAND,
        text="CAST({0} AS STRING)",
        timestamp="CAST({0} AS TIMESTAMP_NTZ)",
        literal="TIMESTAMP_NTZ '{0}'",
        # date_trunc would pass through the session's time zone.
        hour="unix_date(CAST({0} AS DATE)) * 24 + hour({0})",
        quote="`",
    ),
    "trino": _TRINO,
    "awsathena": _TRINO,
    "snowflake": Dialect(
        iso="TRY_TO_TIMESTAMP_NTZ({0})",
        iso_zoned="CAST(CONVERT_TIMEZONE('UTC', TRY_TO_TIMESTAMP_TZ({0})) AS TIMESTAMP_NTZ)",
        parse="TRY_TO_TIMESTAMP_NTZ({0}, '{layout}')",
        directives="YYYY YY MM DD MON MMMM HH24 HH12 MI SS AM",
        epoch="TO_TIMESTAMP_NTZ(CAST({0} AS BIGINT))",
        zoned="CAST(CONVERT_TIMEZONE('UTC', {0}) AS TIMESTAMP_NTZ)",
        local="CONVERT_TIMEZONE('{zone}', 'UTC', {0})",
        now="SYSDATE()",
        sample=_SELECT + "SAMPLE BERNOULLI ({percent}) SEED ({seed}) WHERE {where}",
        sample_view=_SELECT + "SAMPLE BERNOULLI ({percent}) WHERE {where}",
        timestamp="CAST({0} AS TIMESTAMP_NTZ)",
        literal="CAST('{0}' AS TIMESTAMP_NTZ)",
    ),
    "bigquery": Dialect(
        iso="SAFE_CAST({0} AS DATETIME)",
        iso_zoned="DATETIME(SAFE_CAST({0} AS TIMESTAMP))",
        parse="SAFE.PARSE_DATETIME('{layout}', {0})",
        epoch="DATETIME(SAFE.TIMESTAMP_SECONDS(CAST({0} AS INT64)))",
        zoned="DATETIME({0})",
        local="DATETIME(TIMESTAMP({0}, '{zone}'))",
        now="CURRENT_DATETIME()",
        # Its TABLESAMPLE takes whole blocks, and its RAND has no seed.
        sample=_SELECT + "WHERE {where} AND FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({seed}, "
        "{names}))) & 2147483647 < {fraction} * 2147483647",
        number="SAFE_CAST({0} AS FLOAT64)",
        text="CAST({0} AS STRING)",
        timestamp="CAST({0} AS DATETIME)",
        literal="DATETIME '{0}'",
        hour="DATETIME_TRUNC({0}, HOUR)",
        quote="`",
    ),
}
