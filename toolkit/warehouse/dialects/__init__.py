"""All that differs between engines. To add one, subclass `Dialect` and list it here."""

from toolkit.warehouse.dialects.bigquery import BigQuery
from toolkit.warehouse.dialects.dialect import Column, Dialect, Path, Storage
from toolkit.warehouse.dialects.duckdb import DuckDB
from toolkit.warehouse.dialects.mysql import MariaDB, MySQL
from toolkit.warehouse.dialects.postgres import PostgreSQL, Redshift
from toolkit.warehouse.dialects.session import QueryStopped, Session
from toolkit.warehouse.dialects.snowflake import Snowflake
from toolkit.warehouse.dialects.spark import Databricks, Spark
from toolkit.warehouse.dialects.sqlite import SQLite, own_sqlite_connection
from toolkit.warehouse.dialects.trino import Athena, Trino

# Keyed by SQLAlchemy's name for each.
DIALECTS: dict[str, Dialect] = {
    "awsathena": Athena(),
    "bigquery": BigQuery(),
    "databricks": Databricks(),
    "duckdb": DuckDB(),
    "mariadb": MariaDB(),
    "mysql": MySQL(),
    "postgresql": PostgreSQL(),
    "redshift": Redshift(),
    "snowflake": Snowflake(),
    "spark": Spark(),
    "sqlite": SQLite(),
    "trino": Trino(),
}

__all__ = [
    "DIALECTS",
    "Column",
    "Dialect",
    "Path",
    "QueryStopped",
    "Session",
    "Storage",
    "own_sqlite_connection",
]
