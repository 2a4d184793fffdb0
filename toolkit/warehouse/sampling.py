"""A bounded sample of a table's time columns."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from toolkit.errors import ToolkitError, suggest
from toolkit.warehouse.clock import Clock
from toolkit.warehouse.encodings import Encoding, Unreadable, recognise
from toolkit.warehouse.table import Table


@dataclass(frozen=True, repr=False, eq=False)
class TimeSample:
    table: str
    rows: int
    method: str
    draws: tuple[pl.DataFrame, ...]
    encodings: dict[str, Encoding]
    parse_rates: dict[str, float]
    unread: dict[str, str]
    sql: tuple[str, ...]


def read_sample(table: Table, clock: Clock, column: str | None = None) -> TimeSample:
    """Read the types, count, then sample. `column` must turn out to hold times, or nothing."""
    options, label = table.options, table.name.label
    columns = {name: storage for name, storage in table.columns.items() if storage}
    # Polars would take such a name for a pattern.
    odd = [name for name in columns if re.fullmatch(r"\^.*\$|\*", name)]
    unread = {name: f"{name} in {label} cannot be read by that name. Rename it." for name in odd}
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
            unread[name] = f"{name} in {label} {reason}"
            if name == column:
                raise ToolkitError(unread[name]) from None
    if rows and column is not None and column not in encodings and not is_blank:
        raise ToolkitError(f"{column} in {label} does not hold times. {suggest('', encodings)}")
    times = pl.DataFrame([e.on_wall(e.decode(text[name]), clock) for name, e in encodings.items()])
    rates = {name: times[name].count() / (text[name].count() or 1) for name in encodings}
    draws = [times]
    if method == "random" and times.height > options.n:
        # Sorted first, since a parallel scan returns the same rows in any order.
        times, random = times.sort(pl.all()), np.random.default_rng(options.seed)
        draws = [times[random.permutation(len(times))[: options.n]] for _ in range(options.repeats)]
    return TimeSample(label, rows, method, tuple(draws), encodings, rates, unread, tuple(table.sql))


def read_first_rows(table: Table, encoding: Encoding, clock: Clock) -> pl.Series:
    """What a plain LIMIT shows of one column."""
    text = table.rows({encoding.column: encoding.storage}, table.options.n).to_series()
    return encoding.on_wall(encoding.decode(text), clock)
