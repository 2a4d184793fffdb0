"""Connections, SQL dialects and the ways in which columns hold times."""

from toolkit.warehouse.aggregates import Hours, Newest, read_hours, read_newest, utc_sql
from toolkit.warehouse.clock import DAY, EPOCH, HOUR, MONTH, WEEK, YEAR, Clock, Moment
from toolkit.warehouse.column_names import is_temporal, words_of
from toolkit.warehouse.databases import Database, explaining
from toolkit.warehouse.dialects import DIALECTS, Dialect
from toolkit.warehouse.encodings import Encoding
from toolkit.warehouse.options import QueryOptions
from toolkit.warehouse.pool import run_on_tables
from toolkit.warehouse.sampling import TimeSample, read_first_rows, read_sample
from toolkit.warehouse.sources import open_source
from toolkit.warehouse.table import Name, Table, find_table, list_tables, name_table, tables_in

__all__ = [
    "DAY",
    "DIALECTS",
    "EPOCH",
    "HOUR",
    "MONTH",
    "WEEK",
    "YEAR",
    "Clock",
    "Database",
    "Dialect",
    "Encoding",
    "Hours",
    "Moment",
    "Name",
    "Newest",
    "QueryOptions",
    "Table",
    "TimeSample",
    "explaining",
    "find_table",
    "is_temporal",
    "list_tables",
    "name_table",
    "open_source",
    "read_first_rows",
    "read_hours",
    "read_newest",
    "read_sample",
    "run_on_tables",
    "tables_in",
    "utc_sql",
    "words_of",
]
