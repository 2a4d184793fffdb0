"""A time column's history, hour by hour, as the database adds it up."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import polars as pl

from toolkit.warehouse.clock import Clock
from toolkit.warehouse.encodings import Encoding
from toolkit.warehouse.table import Table

# Earlier values are zeros and other stand-ins for "no date".
OLDEST = datetime(1971, 1, 1, tzinfo=UTC)
# When a bounded query finds nothing, the next looks this many times as far back.
WIDENING = 16
# A row's partition may be the day before its time, as when they are in different zones.
PARTITION_SLACK = timedelta(days=1)

_HOURS = pl.Schema({"first": pl.Datetime("us"), "last": pl.Datetime("us"), "rows": pl.Int64()})


class Hours(NamedTuple):
    """A column's history. All but `newest`, which is in UTC, are naive wall-clock times.

    `frame` has `first`, `last` and `rows` for each hour that has rows, oldest first. Rows dated
    after now are not in it.
    """

    frame: pl.DataFrame
    newest: datetime | None
    future_rows: int
    future_first: datetime | None
    future_last: datetime | None


def read_hours(
    table: Table,
    encoding: Encoding,
    clock: Clock,
    limit: int = 3000,
    since: datetime | None = None,
) -> Hours:
    """The newest `limit` hours that have rows.

    With `since`, the query skips what is older. If it finds nothing a wider one follows, and then
    one over all rows.
    """
    if since is not None and since < clock.now:
        for window in (clock.now - since, (clock.now - since) * WIDENING):
            start = clock.now - min(window, clock.now - OLDEST)
            if bounds := _bounds(table, encoding, clock, start):
                hours = _as_hours(
                    _fetch(table, encoding, clock, limit, start, bounds), encoding, clock
                )
                if hours.newest:
                    return hours
    return _as_hours(_fetch(table, encoding, clock, limit, OLDEST, []), encoding, clock)


def _bounds(table: Table, encoding: Encoding, clock: Clock, start: datetime) -> list[str]:
    """The conditions by which the engine can skip what is older than `start`."""
    dialect, partition = table.database.dialect, table.partition
    bounds = [encoding.lower_bound(dialect, start, clock)]
    if partition and partition.column != encoding.column:
        # BigQuery keeps the rows that were just streamed in the null partition.
        bound = partition.lower_bound(dialect, start - PARTITION_SLACK, clock)
        bounds.append(bound and f"({bound} OR {dialect.name(partition.column)} IS NULL)")
    return [bound for bound in bounds if bound]


def _fetch(
    table: Table, encoding: Encoding, clock: Clock, limit: int, start: datetime, bounds: list[str]
) -> list[tuple[str, str, int, int]]:
    """Each hour's first time, last time and rows, and 1 for the one group of future rows."""
    dialect = table.database.dialect
    oldest, now = (encoding.literal(dialect, moment, clock) for moment in (start, clock.now))
    first, last = (encoding.ordered_as_text(dialect, end) for end in ("min(t)", "max(t)"))

    def query(where: str) -> str:
        condition = " AND ".join([where, *bounds])
        times = f"SELECT {encoding.ordered(dialect)} AS t FROM {table.relation} WHERE {condition}"
        if not bounds:
            times = dialect.before_grouping.format(times)
        return (
            f"SELECT {first}, {last}, count(*), CASE WHEN max(t) > {now} THEN 1 ELSE 0 END "
            f"FROM ({times}) AS times WHERE t >= {oldest} "
            f"GROUP BY CASE WHEN t <= {now} THEN {encoding.hour(dialect, 't')} END "
            f"ORDER BY max(t) DESC LIMIT {limit}"
        )

    return table.fetch(query)


def _as_hours(fetched: list[tuple[str, str, int, int]], encoding: Encoding, clock: Clock) -> Hours:
    if not fetched:
        return Hours(_HOURS.to_frame(), None, 0, None, None)
    firsts, lasts, rows, is_future = zip(*reversed(fetched), strict=True)
    # Both ends are decoded in one call, since a call costs more than its values do.
    ends = encoding.decode_ordered(firsts + lasts)
    wall, size = encoding.on_wall(ends, clock), len(rows)
    hours = pl.DataFrame({"first": wall[:size], "last": wall[size:], "rows": rows})
    # Only the newest group can be that of the future rows.
    past = size - 1 if is_future[-1] else size
    future_first, future_last, future_rows = hours.row(-1) if past < size else (None, None, 0)
    newest = ends[size : size + past].max()
    zone = UTC if encoding.in_utc else clock.zone
    in_utc = newest.replace(tzinfo=zone).astimezone(UTC) if isinstance(newest, datetime) else None
    return Hours(hours[:past].drop_nulls(), in_utc, future_rows, future_first, future_last)
