"""DuckDB, which also reads CSV files, Parquet files and frames."""

from typing import Any

from toolkit.warehouse.dialects.dialect import SELECT, TIGHT_OFFSET, Dialect
from toolkit.warehouse.dialects.session import Session


class DuckDB(Dialect):
    iso_zoned = f"TRY(make_timestamp(epoch_us(CAST({TIGHT_OFFSET} AS TIMESTAMPTZ))))"
    parse = "try_strptime({0}, '{layout}')"
    epoch = "TRY(make_timestamp(CAST({0} AS BIGINT) * 1000000))"
    zoned = "TRY(make_timestamp(epoch_us({0})))"
    local = "timezone('UTC', timezone('{zone}', {0}))"
    now = "timezone('UTC', current_timestamp)"
    zoned_literal = "TIMESTAMPTZ '{0}+00'"
    add_minutes = "({0} + to_minutes(CAST({minutes} AS BIGINT)))"
    matches = "regexp_matches({0}, '{pattern}')"
    group = r"\{0}"

    # A seeded TABLESAMPLE runs on one core.
    sample = SELECT + "WHERE {where} AND hash(rowid + ({seed}::BIGINT << 32)) < {fraction} * 2 ^ 64"
    row_id = "rowid"
    sample_view = SELECT + "TABLESAMPLE {percent} PERCENT (bernoulli, {seed}) WHERE {where}"

    databases_sql = "SELECT database_name FROM duckdb_databases() WHERE NOT internal"
    schemas_sql = (
        "SELECT schema_name FROM information_schema.schemata WHERE catalog_name = {database_text}"
    )
    # Temporary tables and registered frames count as part of the current database.
    tables_sql = (
        "SELECT table_name, table_type = 'VIEW' FROM information_schema.tables "
        "WHERE table_schema = {schema_text} AND {database_text} = "
        "CASE table_catalog WHEN 'temp' THEN current_database() ELSE table_catalog END"
    )
    surveys_other_databases = True

    def run(self, session: Session, sql: str) -> list[Any]:
        # A cursor would be a new connection, which sees no temporary table or registered frame.
        with session.cancelled_by(session.driver.interrupt):
            return list(session.driver.execute(sql).fetchall())
