"""One table of an open database: its columns, and the queries that are sent to it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from toolkit.errors import ToolkitError, suggest
from toolkit.warehouse.database import Database
from toolkit.warehouse.dialects import Column, Storage
from toolkit.warehouse.encodings import Encoding
from toolkit.warehouse.names import Name
from toolkit.warehouse.options import QueryOptions

_REMEDY = "Check that the login may read it, and any where= option."


@dataclass
class Table:
    """`partition` is the time column that it is partitioned by. `sql` logs its queries."""

    database: Database
    name: Name
    options: QueryOptions
    partition: Encoding | None = None
    sql: list[str] = field(default_factory=list)
    _required_filter: str | None = None

    @property
    def relation(self) -> str:
        """Its quoted name. Temporary tables and registered frames answer only to a bare one."""
        dialect, parts, path = self.database.dialect, self.name.parts, self.name.path
        # `raw.orders` is ambiguous where a database and a schema are both called raw.
        is_ambiguous = len(parts) > 1 and path.schema == path.database
        return dialect.name(*(path if dialect.always_qualifies or is_ambiguous else parts))

    @cached_property
    def listed_columns(self) -> list[Column]:
        dialect, label = self.database.dialect, self.name.label
        with self.database.explaining(f"read the columns of {label}", _REMEDY):
            columns = self.database.call(
                lambda session: dialect.columns(session, self.name.path, self.relation),
                self.options,
            )
        if not columns:
            raise ToolkitError(
                f"{label} shows no columns. Check that it exists, and that the login may read it."
            )
        return columns

    @cached_property
    def columns(self) -> dict[str, Storage | None]:
        """How each column could hold a time."""
        storage = self.database.dialect.storage
        return {column.name: storage(column.type) for column in self.listed_columns}

    def find_column(self, wanted: str) -> str:
        """The column called `wanted`, with or without its capitals."""
        matches = [name for name in self.columns if name.lower() == str(wanted).lower()]
        if not matches:
            hint = suggest(str(wanted), self.columns)
            raise ToolkitError(f"There is no column {wanted!r} in {self.name.label}. {hint}")
        return wanted if wanted in matches else matches[0]

    def count(self) -> int:
        rows = self.fetch(lambda where: f"SELECT count(*) FROM {self.relation} WHERE {where}")
        return int(rows[0][0])

    def fetch(self, query: Callable[[str], str]) -> list[tuple[Any, ...]]:
        """Run the SQL that `query` makes of a condition: where= and any required filter."""
        while True:
            sql = query(self._condition())
            self.sql.append(sql)
            if self.options.on_query:
                self.options.on_query(sql)
            with self.database.explaining(f"read {self.name.label}", _REMEDY):
                try:
                    return self._run(sql)
                except Exception as error:
                    if self._required_filter or not (column := self._column_to_filter(error)):
                        raise
            self._required_filter = self._every_partition(column)

    def _run(self, sql: str) -> list[tuple[Any, ...]]:
        run = self.database.dialect.run
        rows = self.database.call(lambda session: run(session, sql), self.options)
        return [tuple(row) for row in rows]

    def _condition(self) -> str:
        conditions = [self._required_filter] if self._required_filter else []
        if where := self.options.where:
            # Drivers differ on what ends a string, so a semicolon is refused inside one too.
            if ";" in where:
                raise ToolkitError("where= takes one SQL condition. Remove the semicolon.")
            conditions.append(f"({where}\n)" if "--" in where else f"({where})")
        return " AND ".join(conditions) or "1 = 1"

    def _column_to_filter(self, error: Exception) -> str | None:
        """The partition column, if the engine refused a query for want of a filter on one.

        Only the refusal tells: the rule may be the server's, or that of a table behind a view.
        """
        pattern = self.database.dialect.partition_error
        if not pattern or not (refusal := re.search(pattern, str(error))):
            return None
        named = {name.strip("' ").lower() for name in refusal[1].split(",")}
        return next((column for column in self.columns if column.lower() in named), None)

    def _every_partition(self, column: str) -> str:
        """A filter on `column` that leaves no row out. It also marks it as the partition column."""
        dialect = self.database.dialect
        name, storage = dialect.name(column), self.columns[column]
        if storage is None:
            return f"{name} IS NOT NULL"
        lowest = {
            Storage.TIMESTAMP: dialect.literal.format("0001-01-02 00:00:00"),
            Storage.ZONED: dialect.zoned_literal.format("0001-01-02 00:00:00"),
            Storage.DATE: "DATE '0001-01-01'",
            Storage.TEXT: "''",
            Storage.NUMBER: str(1 - 2**31),
        }
        self.listed_columns = [
            each._replace(is_partition=True) if each.name == column else each
            for each in self.listed_columns
        ]
        return f"({name} >= {lowest[storage]} OR {name} IS NULL)"
