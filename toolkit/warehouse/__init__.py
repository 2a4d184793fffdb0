"""Connections, SQL dialects and the ways in which columns hold times."""

from toolkit.warehouse.aggregates import Hours, read_hours
from toolkit.warehouse.clock import DAY, EPOCH, HOUR, MONTH, WEEK, YEAR, Clock, Moment
from toolkit.warehouse.column_names import is_temporal, words_of
from toolkit.warehouse.database import Database, explaining
from toolkit.warehouse.dialects import DIALECTS, Dialect, QueryStopped
from toolkit.warehouse.encodings import Encoding, utc_sql
from toolkit.warehouse.names import Name, NoSuchTable, find_table, name_table, tables_in
from toolkit.warehouse.options import QueryOptions
from toolkit.warehouse.pool import run_on_tables
from toolkit.warehouse.sampling import TimeSample, read_first_rows, read_sample
from toolkit.warehouse.sources import open_source
from toolkit.warehouse.table import Table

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
    "NoSuchTable",
    "QueryOptions",
    "QueryStopped",
    "Table",
    "TimeSample",
    "explaining",
    "find_table",
    "is_temporal",
    "name_table",
    "open_source",
    "read_first_rows",
    "read_hours",
    "read_sample",
    "run_on_tables",
    "tables_in",
    "utc_sql",
    "words_of",
]
