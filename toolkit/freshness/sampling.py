"""A bounded sample of a table's datetime-like columns."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from toolkit.display import Result, count
from toolkit.errors import ToolkitError, suggest
from toolkit.warehouse.clock import Clock
from toolkit.warehouse.encodings import Encoding, Unreadable, recognise
from toolkit.warehouse.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Sample(Result):
    """Rows of a table's datetime-like columns, as naive times in the chosen time zone.

    `draws` holds each repeated sample, and `frame` the first. `method` is `whole`, `limit` or
    `random`, and `rows` the size of the table.
    """

    table: str
    rows: int
    method: str
    draws: tuple[pl.DataFrame, ...]
    encodings: dict[str, Encoding]
    parse_rates: dict[str, float]
    notes: tuple[str, ...]
    sql: tuple[str, ...]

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
    """Read the types, count, then sample. `column` must turn out to hold times, or nothing."""
    options, label = table.options, table.name.label
    columns = {name: storage for name, storage in table.columns.items() if storage}
    # Polars would take such a name for a pattern.
    odd = [name for name in columns if re.fullmatch(r"\^.*\$|\*", name)]
    notes = [f"{name} in {label} cannot be read by that name. Rename it." for name in odd]
    columns = {name: storage for name, storage in columns.items() if name not in odd}
    rows = table.count()
    method = "whole" if rows <= options.n else options.method
    wanted = options.n * options.repeats if method == "random" else options.n
    # Asking for a little more makes it all but certain that chance leaves enough.
    fraction = (wanted + 5 * wanted**0.5 + 10) / rows if method == "random" else 1
    limit = 2 * wanted + 20 if method == "random" else wanted
    text = pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
    if rows and columns:
        text = table.rows(columns, limit, fraction)
    # Spreadsheets save their empty rows.
    text = text.filter(pl.any_horizontal(pl.lit(text.width == 1), pl.all().is_not_null()))
    encodings, is_blank = {}, False
    for name, storage in columns.items():
        values = text[name]
        if name == column and method != "whole" and not values.count():
            values = table.rows({name: storage}, options.n, filled=True).to_series()
        is_blank |= name == column and not values.count()
        try:
            found = recognise(values, storage, rows, clock, options.dayfirst, name == column)
            if found:
                encodings[name] = found
        except Unreadable as reason:
            notes.append(f"{name} in {label} {reason}")
            if name == column:
                raise ToolkitError(notes[-1]) from None
    if rows and column is not None and column not in encodings and not is_blank:
        raise ToolkitError(f"{column} in {label} does not hold times. {suggest('', encodings)}")
    if notes and not encodings and not is_blank:
        raise ToolkitError(notes[0])
    times = pl.DataFrame([e.on_wall(e.decode(text[name]), clock) for name, e in encodings.items()])
    rates = {name: times[name].count() / (text[name].count() or 1) for name in encodings}
    draws = [times]
    if method == "random" and times.height > options.n:
        # Sorted first, since a parallel scan returns the same rows in any order.
        times, random = times.sort(pl.all()), np.random.default_rng(options.seed)
        draws = [times[random.permutation(len(times))[: options.n]] for _ in range(options.repeats)]
    return Sample(
        label, rows, method, tuple(draws), encodings, rates, tuple(notes), tuple(table.sql)
    )


def first_rows(table: Table, encoding: Encoding, clock: Clock) -> pl.Series:
    """What a plain LIMIT shows of one column."""
    text = table.rows({encoding.column: encoding.storage}, table.options.n).to_series()
    return encoding.on_wall(encoding.decode(text), clock)
