"""Spark, through a SparkSession, and Databricks, through its SQL driver."""

import uuid
from typing import Any

from toolkit.warehouse.dialects.dialect import SAMPLE_BY_RAND, Column, Dialect, Path, directives
from toolkit.warehouse.dialects.session import Session

# An instant as a naive time in UTC, whatever the session's zone.
_IN_UTC = "timestampadd(MICROSECOND, unix_micros({}), TIMESTAMP_NTZ '1970-01-01 00:00:00')"


class Databricks(Dialect):
    iso = "TRY_CAST({0} AS TIMESTAMP_NTZ)"
    iso_zoned = _IN_UTC.format("TRY_CAST({0} AS TIMESTAMP)")
    # Only the zoned parser has a form that gives null, so the text is given a zone.
    parse = _IN_UTC.format("try_to_timestamp({0} || ' Z', '{layout} X')")
    directives = directives("yyyy yy M MMM d H h mm ss a")
    epoch = _IN_UTC.format("timestamp_seconds({0})")
    zoned = _IN_UTC.format("{0}")
    local = "convert_timezone('{zone}', 'UTC', {0})"
    timestamp = "CAST({0} AS TIMESTAMP_NTZ)"
    timestamp_is_zoned = True
    now = _IN_UTC.format("current_timestamp()")
    literal = "TIMESTAMP_NTZ '{0}'"
    zoned_literal = "TIMESTAMP '{0}Z'"
    # date_trunc would pass through the session's time zone.
    hour = "unix_date(CAST({0} AS DATE)) * 24 + hour({0})"
    monday = "CAST(next_day(date_sub(CAST({0} AS DATE), 7), 'MO') AS TIMESTAMP_NTZ)"
    add_minutes = "timestampadd(MINUTE, CAST({minutes} AS INT), {0})"
    text = "CAST({0} AS STRING)"
    quote = "`"
    backslash_escapes = True
    sample = SAMPLE_BY_RAND

    location_sql = "SELECT current_catalog(), current_schema()"
    databases_sql = "SHOW CATALOGS"
    schemas_sql = "SHOW SCHEMAS IN {database}"
    tables_sql = "SHOW TABLES IN {database}.{schema}"
    columns_sql = "DESCRIBE TABLE {relation}"
    extra = "databricks"

    def schemas(self, session: Session, database: str) -> list[str]:
        # A name that needs quotes is listed with them.
        return [name.strip("`") for name in super().schemas(session, database)]

    def tables(self, session: Session, database: str, schema: str) -> dict[str, bool]:
        rows = self._look_up(session, self.tables_sql, Path(database, schema, ""))
        # A temporary view is listed under every schema, and belongs to none.
        has_temporary = any(is_temporary for _, _, is_temporary in rows)
        keeps_temporary = has_temporary and self.location(session) == (database, schema)
        return {name: False for _, name, temporary in rows if keeps_temporary or not temporary}

    def columns(self, session: Session, path: Path, relation: str) -> list[Column]:
        """The columns come first. Headings such as `# Partition Information` name some again."""
        sections: dict[str, dict[str, str]] = {"columns": {}}
        section = sections["columns"]
        for name, type_name, *_ in self._look_up(session, self.columns_sql, path, relation):
            if not type_name:
                section = sections.setdefault(name, {})
            else:
                section[name] = type_name
        partitions = sections.get("# Partition Information", {})
        return [Column(*column, column[0] in partitions) for column in sections["columns"].items()]


class Spark(Databricks):
    extra = "spark"

    def run(self, session: Session, sql: str) -> list[Any]:
        spark, tag = session.driver, f"toolkit-{uuid.uuid4()}"
        add, cancel, remove = spark.addTag, spark.interruptTag, spark.removeTag
        # Outside Spark Connect, a session's tags cannot be seen from the thread that cancels.
        if ".connect." not in type(spark).__module__:
            context = spark.sparkContext
            add, cancel, remove = context.addJobTag, context.cancelJobsWithTag, context.removeJobTag
        add(tag)
        try:
            with session.cancelled_by(lambda: cancel(tag)):
                return list(spark.sql(sql).collect())
        finally:
            remove(tag)
