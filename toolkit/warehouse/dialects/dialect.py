"""What a dialect provides, with the defaults that most engines share."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from enum import StrEnum
from typing import Any, NamedTuple

from toolkit.warehouse.dialects.session import Session


class Storage(StrEnum):
    """The kinds of column that can hold a time."""

    TIMESTAMP = "timestamp"
    ZONED = "zoned"
    DATE = "date"
    TEXT = "text"
    NUMBER = "number"


class Column(NamedTuple):
    name: str
    type: str
    is_partition: bool = False


class Path(NamedTuple):
    """Where a table is, as the engine spells it. A level that the engine lacks is empty."""

    database: str
    schema: str
    table: str


_TYPES = {
    Storage.ZONED: r"timestamp( with (local )?time zone|_?l?tz)",
    Storage.TIMESTAMP: r"(timestamp|datetime)(_\w+)?( without time zone)?",
    Storage.DATE: r"date",
    Storage.TEXT: r"(n?(var|bp)?char(acter)?|string|(tiny|medium|long|ci)?text|enum)"
    r"( (varying|character|collate)\b.*)?",
    Storage.NUMBER: r"(u?(medium|big|huge)?int(eger|64)?|decimal|number|(big)?numeric|double"
    r"|float(64)?)( precision| unsigned)?( zerofill)?",
}
_SYSTEM_SCHEMAS = r"information_schema|pg_.*|mysql|performance_schema|sys"

SELECT = "SELECT {values} FROM {table} "
# For engines and views that cannot sample: keep a row by a hash of its position.
SAMPLE_BY_POSITION = (
    "SELECT {values} FROM (SELECT {names}, (row_number() OVER () * 48271 + {seed}) % 2147483647 "
    "AS toolkit_key FROM {table} WHERE {where}) AS numbered "
    "WHERE toolkit_key * toolkit_key % 2147483647 < {fraction} * 2147483647"
)
SAMPLE_BY_RAND = SELECT + "WHERE {where} AND rand({seed}) < {fraction}"
# Most engines refuse the space in `09:30:00 +01:00`.
TIGHT_OFFSET = "replace(replace({0}, ' +', '+'), ' -', '-')"


def directives(spellings: str) -> dict[str, str]:
    """An engine's words for the parts of a time, given in the order of the keys here."""
    keys = ["%Y", "%y", "%m", "%b", "%d", "%H", "%I", "%M", "%S", "%p"]
    return dict(zip(keys, spellings.split(), strict=True))


class Dialect:
    """One engine's SQL, as templates, and how to list its tables and run a query on it.

    In a template, `{0}` is the value. A conversion gives a naive timestamp, or null.
    """

    # Reading times
    iso = "TRY_CAST({0} AS TIMESTAMP)"  # ISO 8601 text without an offset
    iso_zoned: str  # ISO 8601 text with one, to UTC
    parse: str  # other text, by a {layout} spelled with `directives`
    directives: Mapping[str, str] = directives("%Y %y %m %b %d %H %I %M %S %p")
    epoch: str  # seconds since 1970, to UTC
    zoned: str  # a zoned timestamp, to UTC
    local: str  # a naive timestamp in {zone}, to UTC
    timestamp = "CAST({0} AS TIMESTAMP)"  # a date
    number = "TRY_CAST({0} AS DOUBLE)"  # text
    timestamp_is_zoned = False  # the type that is called just TIMESTAMP

    # Working with times
    now: str  # naive, in UTC
    zoned_now: str | None = "current_timestamp"  # None where other tools get no zone with it
    literal = "TIMESTAMP '{0}'"
    zoned_literal: str  # from a time in UTC
    digits_literal = "'{0}'"  # a whole number, to compare with a column of text
    hour = "date_trunc('hour', {0})"  # anything that is equal within one hour
    monday = "date_trunc('week', {0})"
    add_minutes: str  # {minutes} to a timestamp
    floor = "floor({0})"

    # Text
    text = "CAST({0} AS VARCHAR)"
    time_text: str | None = None  # where `text` does not give ISO 8601 for a timestamp
    matches = "regexp_like({0}, '{pattern}')"
    rewrite = "regexp_replace({0}, '{pattern}', '{replacement}')"
    group = "${0}"  # in a replacement, the pattern's group with this number
    quote = '"'
    backslash_escapes = False  # in a string

    # Sampling
    sample: str  # a {fraction} or {percent} of the rows
    row_id: str | None = None  # a hidden column that `sample` needs, and a real one can hide
    sample_view: str | None = None  # where views need another way
    sample_blocks: str | None = None  # {block_percent} of the blocks, then a {fraction} of that
    # How many rows it takes to span dozens of the engine's blocks, and so the table's history.
    rows_in_blocks = 10_000_000

    # Shaping queries
    before_grouping = "{0}"  # wraps the subquery whose rows are grouped by hour
    always_qualifies = False  # a table's name, even in the connection's own schema
    partition_error: str | None = None  # a pattern for the columns on which a filter is required

    # Listing
    location_sql = "SELECT current_database(), current_schema()"
    databases_sql: str | None = None  # None where a connection reaches only its own
    schemas_sql = "SELECT schema_name FROM {database}.information_schema.schemata"
    tables_sql = (
        "SELECT table_name, table_type <> 'BASE TABLE' FROM {database}.information_schema.tables "
        "WHERE table_schema = {schema_text}"
    )
    columns_sql = "DESCRIBE {relation}"
    surveys_other_databases = False
    surveys_other_schemas = True

    # Connecting by URL
    extra = ""  # of this package, which installs the driver
    driver: str | None = None  # where SQLAlchemy's default is not the one that the extra installs
    connect_timeout: int | None = None  # seconds, where the driver would wait for minutes
    autocommit = False  # whether to ask for it, so that no transaction outlives its query

    def name(self, *parts: str) -> str:
        """A quoted, dotted name."""
        quote = self.quote
        return ".".join(quote + part.replace(quote, quote * 2) + quote for part in parts if part)

    def string(self, text: str) -> str:
        """A quoted string."""
        if self.backslash_escapes:
            return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
        return "'" + text.replace("'", "''") + "'"

    def time_as_text(self, value: str) -> str:
        return (self.time_text or self.text).format(value)

    def to_utc(self, value: str, zone: str) -> str:
        """SQL that turns a naive timestamp in `zone` into UTC."""
        return self.local.format(value, zone=zone)

    def check_portable(self, sql: str, column: str) -> None:
        """Raise if `sql`, which reads `column`, would work only on our own connection."""

    def storage(self, type_name: str) -> Storage | None:
        """How a column of this type could hold a time."""
        bare = re.sub(r"\(.*\)", "", type_name.lower())
        if bare == "timestamp" and self.timestamp_is_zoned:
            return Storage.ZONED
        return next((kind for kind, types in _TYPES.items() if re.fullmatch(types, bare)), None)

    def location(self, session: Session) -> tuple[str | None, str | None]:
        """The connection's own database and schema."""
        database, schema = self.run(session, self.location_sql)[0]
        return database, schema

    def find_database(self, session: Session, wanted: str) -> str | None:
        """The engine's spelling of another database, if the connection reaches it."""
        known = self.databases(session)
        if wanted in known:
            return wanted
        return next((name for name in known if name.lower() == wanted.lower()), None)

    def databases(self, session: Session) -> list[str]:
        if self.databases_sql is None:
            return []
        return [row[0] for row in self.run(session, self.databases_sql)]

    def schemas(self, session: Session, database: str) -> list[str]:
        rows = self._look_up(session, self.schemas_sql, Path(database, "", ""))
        return [row[0] for row in rows if not re.fullmatch(_SYSTEM_SCHEMAS, row[0].lower())]

    def tables(self, session: Session, database: str, schema: str) -> dict[str, bool]:
        """Each table's name, and whether it must be sampled as a view."""
        rows = self._look_up(session, self.tables_sql, Path(database, schema, ""))
        return {name: bool(is_view) for name, is_view in rows}

    def columns(self, session: Session, path: Path, relation: str) -> list[Column]:
        rows = self._look_up(session, self.columns_sql, path, relation)
        return [Column(row[0], row[1]) for row in rows]

    def run(self, session: Session, sql: str) -> list[Any]:
        """Run one query so that it can be cancelled, and leave no transaction of ours open."""
        with self._cursor(session) as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def cancel(self, session: Session, cursor: Any) -> None:
        """Stop the cursor's query. It is called from another thread."""
        cursor.cancel()

    @contextmanager
    def _cursor(self, session: Session) -> Iterator[Any]:
        with (
            closing(session.driver.cursor()) as cursor,
            session.cancelled_by(lambda: self.cancel(session, cursor)),
        ):
            yield cursor

    def _look_up(
        self, session: Session, template: str, path: Path, relation: str = ""
    ) -> list[Any]:
        """Run a listing template, which has each level of `path` as a name and as text."""
        names = {level: self.name(part) for level, part in path._asdict().items()}
        texts = {f"{level}_text": self.string(part) for level, part in path._asdict().items()}
        return self.run(session, template.format(relation=relation, **names, **texts))
