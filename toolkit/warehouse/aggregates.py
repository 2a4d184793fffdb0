"""The two questions that the database answers about a time column: its newest value, its hours."""

from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

from toolkit.warehouse.clock import Clock
from toolkit.warehouse.encodings import Encoding
from toolkit.warehouse.table import Table

# Earlier values are zeros and other stand-ins for "no date".
_OLDEST = datetime(1971, 1, 1, tzinfo=UTC)


class Newest(NamedTuple):
    """A column's newest time up to now, in UTC, and the number of rows dated after now."""

    time: datetime | None
    future_rows: int


class Hours(NamedTuple):
    """A column's history. All but `newest`, which is in UTC, are naive wall-clock times.

    `frame` has `first`, `last` and `rows` for each hour that has rows, oldest first.
    """

    frame: pl.DataFrame
    newest: datetime | None
    future_rows: int
    future_first: datetime | None
    future_last: datetime | None


def read_newest(table: Table, encoding: Encoding, clock: Clock, since: datetime | None) -> Newest:
    hours = read_hours(table, encoding, clock, 2)
    return Newest(hours.newest, hours.future_rows)


def read_hours(table: Table, encoding: Encoding, clock: Clock, limit: int = 3000) -> Hours:
    """The newest `limit` hours that have rows, from one query. Rows after now are set apart."""
    from dataclasses import replace

    dialect = table.database.dialect
    oldest, now = (encoding.literal(dialect, moment, clock) for moment in (_OLDEST, clock.now))
    values = f"SELECT {encoding.ordered(dialect)} AS t FROM {table.relation} WHERE {table.where}"
    if table.database.engine == "postgresql":
        values = f"{values} UNION ALL {values} AND false"
    hour = f"CASE WHEN t <= {now} THEN {encoding.hour(dialect, 't')} END"
    fetched = table.fetch(
        f"SELECT {dialect.text.format('min(t)')}, {dialect.text.format('max(t)')}, count(*), "
        f"CASE WHEN max(t) > {now} THEN 1 ELSE 0 END FROM ({values}) AS times WHERE t >= {oldest} "
        f"GROUP BY {hour} ORDER BY max(t) DESC LIMIT {limit}"
    )
    columns = {"first": pl.String, "last": pl.String, "rows": pl.Int64, "future": pl.Int64}
    hours = pl.DataFrame(fetched, columns, orient="row")
    decode = replace(encoding, layouts=()).decode
    hours = hours.with_columns(first=decode(hours["first"]), last=decode(hours["last"]))
    newest = hours.filter(future=0).drop_nulls()["last"].first()
    hours = hours.with_columns(encoding.on_wall(hours[end], clock) for end in ("first", "last"))
    future = hours.filter(future=1)
    if newest:
        newest = newest.replace(tzinfo=UTC if encoding.in_utc else clock.zone).astimezone(UTC)
    return Hours(
        hours.filter(future=0).drop("future").drop_nulls().reverse(),
        newest,
        int(future["rows"].sum()),
        future["first"].first(),
        future["last"].first(),
    )


def utc_sql(dialect, encoding, clock):
    from toolkit.errors import ToolkitError

    value, now = encoding.timestamp(dialect), dialect.now
    if encoding.storage == "zoned" and "CONVERT_TZ" not in dialect.zoned:
        value, now = dialect.name(encoding.column), "current_timestamp"
    elif not encoding.in_utc and clock.zone.key != "UTC":
        value = dialect.local.format(value, zone=clock.zone.key)
    if not value or "toolkit_strptime" in value:
        raise ToolkitError(
            f"Plain SQLite cannot turn {encoding.column} into UTC. Store it as ISO text in UTC."
        )
    return value, now
