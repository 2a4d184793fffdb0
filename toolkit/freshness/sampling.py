"""`sample_datetimes`: a bounded sample of a table's datetime-like columns."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

import polars as pl

from toolkit.display import Result, count
from toolkit.errors import ToolkitError
from toolkit.freshness.options import Options
from toolkit.warehouse import Clock, Table, TimeSample, find_table, open_source, read_sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Sample(TimeSample, Result):
    """Rows of a table's datetime-like columns, as naive times in the chosen time zone.

    `draws` holds each repeated sample, and `frame` the first. `method` is `whole`, `limit` or
    `random`, and `rows` the size of the table.
    """

    _clock: Clock

    @property
    def notes(self) -> tuple[str, ...]:
        """A sentence for each column that looks like a time and was not read."""
        return tuple(self.unread.values())

    @property
    def frame(self) -> pl.DataFrame:
        return self.draws[0]

    def summary(self) -> str:
        columns = count(len(self.encodings), "datetime-like column")
        finding = f"{self.table} has {columns} and {how_read(self)}."
        kinds = [f"{column}: {encoding}" for column, encoding in self.encodings.items()]
        return "\n".join([finding, *kinds, *self.notes])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw where each column's sampled values lie in time, and return the axes."""
        from toolkit.freshness.plot import plot_columns

        return plot_columns(self.frame, self._clock, None, self.finding(), ax)


def sample_datetimes(
    source: Any, table: str | None = None, *, timezone: str | tzinfo = "UTC", **options: Any
) -> Sample:
    """Return a `Sample`, whose `frame` has `n` rows of a table's datetime-like columns.

    Args:
        source: As for `detect_freshness`.
        table: Its name. A source of one table needs none.
        timezone: The zone in which to show zoned times and epochs.
        options: `n` (1,000) rows, or the whole of a smaller table; `method`, "random" or "limit";
            `repeats` (5) random samples; their `seed` (0); `where`, a SQL condition for every
            query; `dayfirst`, for text such as 01/02/2026; `timeout` (300) seconds for each query;
            `max_bytes` (100 GB) that BigQuery may bill for one; and `on_query`, a function such as
            `print` that gets each query before it runs.

    >>> tk.sample_datetimes("data/samples/warehouse.duckdb", "raw.repair_requests").frame.columns
    ['logged_at', 'due_date', 'escalated_at']
    """
    clock, settings = Clock.parse(options.pop("now", None), timezone), Options.parse(options)
    with open_source(source) as database:
        sample = read_sample(Table(database, find_table(database, table), settings), clock)
    if sample.unread and not sample.encodings:
        raise ToolkitError(next(iter(sample.unread.values())))
    return Sample(**vars(sample), _clock=clock)


def how_read(sample: TimeSample) -> str:
    """`5,244 rows, read as 5 random samples of 1,000`."""
    size = sample.draws[0].height
    way = {
        "whole": "read whole",
        "limit": f"of which the first {size:,} were read",
        "random": f"read as {count(len(sample.draws), 'random sample')} of {size:,}",
    }[sample.method]
    return f"{count(sample.rows, 'row')}, {way}"
