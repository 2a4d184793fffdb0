"""BigQuery, through the client inside its driver."""

import math
from typing import Any

from toolkit.warehouse.dialects.dialect import SELECT, TIGHT_OFFSET, Column, Dialect, Path
from toolkit.warehouse.dialects.session import QueryStopped, Session

# The most that one query may be billed for: about 60 cents at the list price.
DEFAULT_MAX_BYTES = 100 * 10**9


def _replace(text: str, pattern: str, replacement: str) -> str:
    return f"REGEXP_REPLACE({text}, r'{pattern}', r'{replacement}')"


def _as_it_casts(text: str) -> str:
    """ISO text with seconds, and at most six decimals."""
    text = _replace(text, r"([T ]\d+:\d\d)([^:\d]|$)", r"\1:00\2")
    return _replace(text, r"([.]\d{{6}})\d+", r"\1")


_WITH_USUAL_OFFSET = _replace(TIGHT_OFFSET, r"([+-]\d\d)(\d\d)$", r"\1:\2")


class BigQuery(Dialect):
    iso = f"SAFE_CAST({_as_it_casts('{0}')} AS DATETIME)"
    iso_zoned = f"DATETIME(SAFE_CAST({_as_it_casts(_WITH_USUAL_OFFSET)} AS TIMESTAMP))"
    parse = "SAFE.PARSE_DATETIME('{layout}', {0})"
    epoch = "DATETIME(SAFE.TIMESTAMP_SECONDS(CAST({0} AS INT64)))"
    zoned = "DATETIME({0})"
    local = "DATETIME(TIMESTAMP({0}, '{zone}'))"
    timestamp = "CAST({0} AS DATETIME)"
    number = "SAFE_CAST({0} AS FLOAT64)"
    timestamp_is_zoned = True
    now = "CURRENT_DATETIME()"
    literal = "DATETIME '{0}'"
    zoned_literal = "TIMESTAMP '{0}+00'"
    hour = "DATETIME_TRUNC({0}, HOUR)"
    monday = "DATETIME_TRUNC({0}, ISOWEEK)"
    add_minutes = "DATETIME_ADD({0}, INTERVAL CAST({minutes} AS INT64) MINUTE)"
    text = "CAST({0} AS STRING)"
    matches = "REGEXP_CONTAINS({0}, '{pattern}')"
    group = r"\\{0}"
    backslash_escapes = True

    # A sample of rows is billed as a whole scan, and one of blocks only for those blocks.
    sample = SELECT + "WHERE {where} AND RAND() < {fraction}"
    sample_blocks = SELECT + (
        "TABLESAMPLE SYSTEM ({block_percent} PERCENT) WHERE {where} AND RAND() < {fraction}"
    )
    # Queries may be billed to another project than the one that holds the tables.
    always_qualifies = True
    partition_error = r"without a filter over column\(s\) (.+?) that can be used"
    extra = "bigquery"

    def name(self, *parts: str) -> str:
        escaped = (part.replace("\\", "\\\\").replace("`", "\\`") for part in parts if part)
        return ".".join(f"`{part}`" for part in escaped)

    def location(self, session: Session) -> tuple[str | None, str | None]:
        from_url = session.engine.dialect
        return from_url.project_id or _client(session).project, from_url.dataset_id

    def find_database(self, session: Session, wanted: str) -> str | None:
        # A login can read projects that it cannot list.
        return wanted.lower()

    def schemas(self, session: Session, database: str) -> list[str]:
        return [dataset.dataset_id for dataset in _client(session).list_datasets(database)]

    def tables(self, session: Session, database: str, schema: str) -> dict[str, bool]:
        tables = _client(session).list_tables(f"{database}.{schema}")
        return {table.table_id: table.table_type != "TABLE" for table in tables}

    def columns(self, session: Session, path: Path, relation: str) -> list[Column]:
        table = _client(session).get_table(".".join(path))
        partitioning = table.time_partitioning or table.range_partitioning
        partition = partitioning.field if partitioning else None
        columns = [
            Column(
                field.name,
                "ARRAY" if field.mode == "REPEATED" else field.field_type,
                field.name == partition,
            )
            for field in table.schema
        ]
        if partitioning and partition is None:
            # Partitioned by the time of loading, which a hidden column holds.
            columns.append(Column("_PARTITIONTIME", "TIMESTAMP", is_partition=True))
        return columns

    def run(self, session: Session, sql: str) -> list[Any]:
        from google.api_core.exceptions import GoogleAPICallError
        from google.cloud.bigquery import QueryJobConfig

        client = _client(session)
        logins_cap = getattr(client.default_query_job_config, "maximum_bytes_billed", None)
        cap = session.options.max_bytes or logins_cap or DEFAULT_MAX_BYTES
        config = QueryJobConfig(
            maximum_bytes_billed=cap, job_timeout_ms=math.ceil(session.options.timeout * 1000)
        )
        try:
            job = client.query(sql, job_config=config)
            with session.cancelled_by(job.cancel):
                return [row.values() for row in job.result()]
        except GoogleAPICallError as error:
            if any(each.get("reason") == "bytesBilledLimitExceeded" for each in error.errors):
                raise QueryStopped(
                    f"before it was billed for more than {cap:,} bytes. "
                    "Raise max_bytes=, or read fewer partitions with where=."
                ) from None
            raise


def _client(session: Session) -> Any:
    return session.driver._client
