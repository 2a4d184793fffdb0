"""A bounded sample of a table's datetime-like columns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from toolkit.display import Result, count
from toolkit.errors import ToolkitError
from toolkit.warehouse import Clock, Table, TimeSample, read_sample
from toolkit.warehouse import read_first_rows as first_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Sample", "first_rows", "take_sample"]


@dataclass(frozen=True, repr=False, eq=False)
class Sample(TimeSample, Result):
    """Rows of a table's datetime-like columns, as naive times in the chosen time zone.

    `draws` holds each repeated sample, and `frame` the first. `method` is `whole`, `limit` or
    `random`, and `rows` the size of the table.
    """

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self.unread.values())

    @property
    def frame(self) -> pl.DataFrame:
        return self.draws[0]

    def summary(self) -> str:
        columns = count(len(self.encodings), "datetime-like column")
        finding = f"{self.table} has {columns} and {count(self.rows, 'row')}, {self.how_read()}."
        kinds = [f"{column}: {encoding}" for column, encoding in self.encodings.items()]
        return "\n".join([finding, *kinds, *self.notes])

    def how_read(self) -> str:
        return {
            "whole": "read whole",
            "limit": f"of which the first {self.frame.height:,} were read",
            "random": f"read as {count(len(self.draws), 'random sample')} of {self.frame.height:,}",
        }[self.method]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Where each column's sampled values lie in time."""
        from toolkit.freshness.plot import plot_columns

        return plot_columns(self, list(self.encodings), None, self.finding(), ax)


def take_sample(table: Table, clock: Clock, column: str | None = None) -> Sample:
    """`read_sample` as a result. It is an error if the table's only times cannot be read."""
    sample = Sample(**vars(read_sample(table, clock, column)))
    if sample.unread and not sample.encodings and column is None:
        raise ToolkitError(sample.notes[0])
    return sample
