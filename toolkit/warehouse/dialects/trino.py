"""Trino, and Athena, which runs Trino's SQL."""

from toolkit.warehouse.dialects.dialect import (
    SELECT,
    TIGHT_OFFSET,
    Column,
    Dialect,
    Path,
    directives,
)
from toolkit.warehouse.dialects.session import Session

_IN_UTC = "CAST({} AT TIME ZONE 'UTC' AS TIMESTAMP)"


class Trino(Dialect):
    iso = "TRY_CAST(replace({0}, 'T', ' ') AS TIMESTAMP)"
    iso_zoned = _IN_UTC.format(
        f"TRY(from_iso8601_timestamp(replace(replace({TIGHT_OFFSET}, ' UTC', 'Z'), ' ', 'T')))"
    )
    parse = "TRY(date_parse({0}, '{layout}'))"
    directives = directives("%Y %y %c %b %e %k %l %i %s %p")
    epoch = "TRY(CAST(from_unixtime({0}, 'UTC') AS TIMESTAMP))"
    zoned = _IN_UTC.format("{0}")
    local = _IN_UTC.format("with_timezone({0}, '{zone}')")
    now = _IN_UTC.format("current_timestamp")
    zoned_literal = "TIMESTAMP '{0} UTC'"
    add_minutes = "date_add('minute', CAST({minutes} AS BIGINT), {0})"

    sample = SELECT + "TABLESAMPLE BERNOULLI ({percent}) WHERE {where}"
    sample_blocks = SELECT + (
        "TABLESAMPLE SYSTEM ({block_percent}) WHERE {where} AND random() < {fraction}"
    )
    partition_error = r"Filter required .* partition columns?: ([^\"\n]+)"

    databases_sql = "SHOW CATALOGS"
    columns_sql = "SHOW COLUMNS FROM {relation}"
    extra = "trino"

    def location(self, session: Session) -> tuple[str | None, str | None]:
        return session.driver.catalog, session.driver.schema

    def columns(self, session: Session, path: Path, relation: str) -> list[Column]:
        rows = self._look_up(session, self.columns_sql, path, relation)
        return [Column(name, kind, extra == "partition key") for name, kind, extra, _ in rows]


class Athena(Trino):
    """Tables are listed through its API, since its information_schema is slow."""

    extra = "athena"
    driver = "rest"

    def location(self, session: Session) -> tuple[str | None, str | None]:
        return session.driver.catalog_name, session.driver.schema_name

    def find_database(self, session: Session, wanted: str) -> str | None:
        # Listing the catalogs takes a permission that few logins have.
        return wanted

    def schemas(self, session: Session, database: str) -> list[str]:
        with self._cursor(session) as cursor:
            return [schema.name for schema in cursor.list_databases(database)]

    def tables(self, session: Session, database: str, schema: str) -> dict[str, bool]:
        with self._cursor(session) as cursor:
            tables = cursor.list_table_metadata(catalog_name=database, schema_name=schema)
        return {table.name: table.table_type == "VIRTUAL_VIEW" for table in tables}

    def columns(self, session: Session, path: Path, relation: str) -> list[Column]:
        with self._cursor(session) as cursor:
            listed = cursor.get_table_metadata(path.table, path.database, path.schema)
            # Glue lists Iceberg's zoned timestamps as naive, so the types come from the engine.
            cursor.execute(f"SELECT * FROM {relation} LIMIT 0")
            partitions = {key.name for key in listed.partition_keys}
            return [Column(name, kind, name in partitions) for name, kind, *_ in cursor.description]
