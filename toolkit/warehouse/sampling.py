"""A bounded sample of a table's time columns."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from toolkit.errors import ToolkitError, suggest
from toolkit.warehouse.clock import Clock
from toolkit.warehouse.column_names import is_named_as_time
from toolkit.warehouse.dialects import QueryStopped, Storage
from toolkit.warehouse.encodings import Encoding
from toolkit.warehouse.names import is_view
from toolkit.warehouse.recognition import CONVERT_IT, Unreadable, recognise
from toolkit.warehouse.table import Table

# Longer than any spelling of a time, so that a sample carries no more of a text than it must.
SAMPLED_CHARACTERS = 64
# Blocks give a lumpier sample than rows, so they are used only if most can be left unread.
MAX_SHARE_OF_BLOCKS = 0.2
# When more columns than this fail, the fault is taken to be the table's.
MAX_FAILING_COLUMNS = 20
# A partition column follows another column if, of the rows with the newest values in that one,
# nearly all lie in a partition that is at most a few days older.
NEWEST_SHARE, MIN_SHARE_NEAR_PARTITION, MAX_PARTITION_LAG = 0.05, 0.9, timedelta(days=3)

_PERIODS = {"week": timedelta(weeks=1), "month": timedelta(days=31)}
_BLANKS = ["", "na", "n/a", "nan", "nat", "null", "none", "-", "\\n"]
_TIME_TYPES = (Storage.TIMESTAMP, Storage.ZONED, Storage.DATE)
# Whatever such a column is called, it holds no moment.
_TIMELESS_TYPES = r"(?i)bool|bit\b|tinyint|smallint|real|year|interval|time(tz|_ns)?\b"
_SELECT_ALL = "SELECT {values} FROM {table} WHERE {where}"


@dataclass(frozen=True, repr=False, eq=False)
class TimeSample:
    """Rows of a table's time columns, as naive times in the user's zone.

    `rows` is the size of the table, `method` is "whole", "limit" or "random", and `draws` holds
    each repeated sample. `unread` has a sentence for each column that looks like a time but was
    not read. `partition` is the time column that the table is partitioned by, if any.
    """

    table: str
    rows: int
    method: str
    draws: tuple[pl.DataFrame, ...]
    encodings: dict[str, Encoding]
    parse_rates: dict[str, float]
    unread: dict[str, str]
    sql: tuple[str, ...]
    partition: Encoding | None

    def partition_for(self, column: str) -> Encoding | None:
        """The partition column, if the newest values of `column` lie in the newest partitions.

        They do not where old rows are updated, say. Skipping old partitions would then hide them.
        """
        if self.partition is None or column not in self.encodings:
            return None
        time, partition = pl.col(column), pl.col(self.partition.column)
        newest = pl.concat(self.draws).filter(time >= time.quantile(1 - NEWEST_SHARE, "lower"))
        period = _PERIODS.get(self.partition.period or "", timedelta(0))
        is_near = (time - partition <= MAX_PARTITION_LAG + period).fill_null(True)
        share = newest.select(is_near.mean()).item() or 0
        return self.partition if share >= MIN_SHARE_NEAR_PARTITION else None


def read_sample(table: Table, clock: Clock, column: str | None = None) -> TimeSample:
    """Read the types, count, then sample. It is an error if `column` holds other than times.

    It also sets `table.partition`, if the table is partitioned by one of the time columns.
    """
    options, label = table.options, table.name.label
    columns, reasons = _columns_to_sample(table)
    rows = table.count()
    method = "whole" if rows <= options.n else options.method
    text = _sample_text(table, columns, rows, method, reasons)
    encodings, is_blank = {}, not rows
    for values in text:
        name, is_asked = values.name, values.name == column
        if is_asked and not values.count():
            if method != "whole":
                values = _read_text(table, {name: columns[name]}, options.n, filled=name)[name]
            is_blank = not values.count()
        try:
            if encoding := recognise(
                values, columns[name], rows, clock, options.dayfirst, is_asked
            ):
                encodings[name] = encoding
        except Unreadable as reason:
            reasons[name] = str(reason)
    unread = {name: f"{name} in {label} {reason}" for name, reason in reasons.items()}
    if column is not None and column not in encodings and not is_blank:
        no_times = f"{column} in {label} does not hold times. {suggest('', encodings)}"
        raise ToolkitError(unread.get(column, no_times))
    partitions = [each.name for each in table.listed_columns if each.is_partition]
    table.partition = next((encodings[name] for name in partitions if name in encodings), None)
    times = pl.DataFrame([e.on_wall(e.decode(text[name]), clock) for name, e in encodings.items()])
    rates = {name: times[name].count() / (text[name].count() or 1) for name in encodings}
    draws = _draw(times, table) if method == "random" else (times,)
    return TimeSample(
        label, rows, method, draws, encodings, rates, unread, tuple(table.sql), table.partition
    )


def read_first_rows(table: Table, encoding: Encoding, clock: Clock) -> pl.Series:
    """What a plain LIMIT shows of one column."""
    text = _read_text(table, {encoding.column: encoding.storage}, table.options.n).to_series()
    return encoding.on_wall(encoding.decode(text), clock)


def _columns_to_sample(table: Table) -> tuple[dict[str, Storage], dict[str, str]]:
    """The columns that could hold times, and why any that are named as times are left out."""
    columns, reasons = {}, {}
    for name, type_name, _ in table.listed_columns:
        storage = table.columns[name]
        if storage is None:
            if is_named_as_time(name) and not re.match(_TIMELESS_TYPES, type_name):
                reasons[name] = (
                    f"is named like a time, but its type {type_name} cannot be read. {CONVERT_IT}"
                )
        elif re.fullmatch(r"\^.*\$|\*", name):
            # Polars would take such a name for a pattern.
            reasons[name] = "cannot be read by that name. Rename it."
        else:
            columns[name] = storage
    return columns, reasons


def _sample_text(
    table: Table, columns: dict[str, Storage], rows: int, method: str, reasons: dict[str, str]
) -> pl.DataFrame:
    """The sample, as text. A column that is refused is left out, and noted in `reasons`."""

    def read(names: list[str]) -> pl.DataFrame:
        some = {name: columns[name] for name in names}
        if not rows or not names:
            return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        if method == "random":
            return _read_random(table, some, rows)
        return _read_text(table, some, table.options.n)

    try:
        text = read(list(columns))
    except QueryStopped:
        raise
    except ToolkitError as error:
        # If this fails too, no column is to blame, and the search for one would be long.
        table.fetch(lambda where: f"SELECT 1 FROM {table.relation} WHERE {where} LIMIT 1")
        failing = _failing_columns(read, list(columns), error)
        for name, cause in failing.items():
            if columns[name] in _TIME_TYPES or is_named_as_time(name):
                reasons[name] = f"was refused by the database. {cause}"
        text = read([name for name in columns if name not in failing])
    # Spreadsheets save their empty rows.
    return text.filter(pl.any_horizontal(pl.all().is_not_null())) if text.width > 1 else text


def _failing_columns(
    read: Callable[[list[str]], object], names: list[str], error: ToolkitError
) -> dict[str, ToolkitError]:
    """Which of `names` made `read` raise `error`, found by halving."""
    failing, suspects = {}, [(names, error)]
    while suspects:
        group, cause = suspects.pop()
        if len(group) == 1:
            failing[group[0]] = cause
            if len(failing) == len(names) or len(failing) > MAX_FAILING_COLUMNS:
                raise error
            continue
        for half in (group[: len(group) // 2], group[len(group) // 2 :]):
            try:
                read(half)
            except QueryStopped:
                raise
            except ToolkitError as half_error:
                suspects.append((half, half_error))
    return failing


def _read_random(table: Table, columns: dict[str, Storage], rows: int) -> pl.DataFrame:
    """Enough random rows for every draw."""
    dialect, wanted = table.database.dialect, table.options.n * table.options.repeats
    # Five standard deviations more make it all but certain that chance leaves enough.
    expected = wanted + 5 * wanted**0.5 + 10
    # Well above what is expected: cutting the sample short would favour the table's start.
    limit = 2 * wanted + 20
    if expected >= rows:
        return _read_text(table, columns, limit)
    hides_row_id = any(column.lower() == dialect.row_id for column in table.columns)
    if hides_row_id or is_view(table.database, table.name.path):
        template = dialect.sample_view or dialect.sample
        return _read_text(table, columns, limit, template, expected / rows)
    in_blocks = max(dialect.rows_in_blocks, expected)
    if dialect.sample_blocks and in_blocks <= MAX_SHARE_OF_BLOCKS * rows:
        text = _read_text(
            table, columns, limit, dialect.sample_blocks, expected / in_blocks, in_blocks / rows
        )
        # A table of a few huge blocks can yield none of them.
        if text.height >= wanted / 2:
            return text
    return _read_text(table, columns, limit, dialect.sample, expected / rows)


def _read_text(
    table: Table,
    columns: dict[str, Storage],
    limit: int,
    template: str = _SELECT_ALL,
    fraction: float = 1,
    block_fraction: float = 1,
    filled: str | None = None,
) -> pl.DataFrame:
    """Rows as text, which any driver carries. `filled` is a column that must not be null."""
    dialect = table.database.dialect

    def as_text(column: str, storage: Storage) -> str:
        name = dialect.name(column)
        if storage in _TIME_TYPES:
            return dialect.time_as_text(
                dialect.zoned.format(name) if storage == Storage.ZONED else name
            )
        return f"substr({dialect.text.format(name)}, 1, {SAMPLED_CHARACTERS})"

    def query(where: str) -> str:
        sql = template.format(
            values=", ".join(as_text(*column) for column in columns.items()),
            names=", ".join(map(dialect.name, columns)),
            table=table.relation,
            where=f"{where} AND {dialect.name(filled)} IS NOT NULL" if filled else where,
            fraction=f"{fraction:.12f}",
            percent=f"{fraction * 100:.10f}",
            block_percent=f"{block_fraction * 100:.10f}",
            seed=table.options.seed,
        )
        return f"{sql} LIMIT {limit}"

    text = pl.DataFrame(table.fetch(query), dict.fromkeys(columns, pl.String), orient="row")
    value = pl.all().str.strip_chars()
    return text.select(pl.when(~value.str.to_lowercase().is_in(_BLANKS)).then(value))


def _draw(times: pl.DataFrame, table: Table) -> tuple[pl.DataFrame, ...]:
    """Repeated samples of `n` from the rows that were read."""
    options = table.options
    if times.height <= options.n:
        return (times,)
    # Sorted first, since a parallel scan returns the same rows in any order.
    times, random = times.sort(pl.all()), np.random.default_rng(options.seed)
    return tuple(times[random.permutation(len(times))[: options.n]] for _ in range(options.repeats))
