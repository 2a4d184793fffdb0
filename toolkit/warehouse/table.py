"""One table of an open database, and the few queries that we send it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from toolkit.errors import ToolkitError, suggest
from toolkit.warehouse.databases import Database, Schema, Storage, explaining
from toolkit.warehouse.encodings import Encoding
from toolkit.warehouse.options import QueryOptions

# Longer than any spelling of a time, so that a sample carries no more of a text than it must.
_SAMPLED_CHARACTERS = 40
_BLANKS = ["", "na", "n/a", "nan", "nat", "null", "none", "-", "\\n"]
_REMEDY = "Check that the login may read it, and any where= option."


@dataclass(frozen=True)
class Name:
    """Where a table is. `label` is how users write it."""

    label: str
    schema: Schema
    table: str
    is_view: bool
    catalog: str

    @property
    def path(self) -> tuple[str, ...]:
        """Its database, schema and name."""
        return (self.catalog, *self.schema, self.table)[-3:]

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.table,) if self.label == self.table else (*self.schema, self.table)

    @property
    def database(self) -> str | None:
        return self.schema[0] if len(self.schema) > 1 else None


@dataclass
class Table:
    database: Database
    name: Name
    options: QueryOptions
    partition: Encoding | None = None
    sql: list[str] = field(default_factory=list)

    @property
    def relation(self) -> str:
        # Temporary tables and registered frames answer only to their bare names.
        schema = () if self.name.schema == self.database.default_schema else self.name.schema
        return self.database.dialect.name(*schema, self.name.table)

    @property
    def where(self) -> str:
        if not (where := self.options.where):
            return "1 = 1"
        # Drivers differ on what ends a string, so a semicolon is refused inside one too.
        if ";" in where:
            raise ToolkitError("where= takes one SQL condition. Remove the semicolon.")
        return f"({where}\n)" if "--" in where else f"({where})"

    @cached_property
    def columns(self) -> dict[str, Storage | None]:
        with explaining(f"read the columns of {self.name.label}", _REMEDY):
            types = self.database.types(self.name.schema, self.name.table)
        return {column: self.database.storage(name) for column, name in types.items()}

    def find_column(self, wanted: str) -> str:
        """The column called `wanted`, with or without its capitals."""
        found = [name for name in self.columns if name.lower() == str(wanted).lower()]
        if not found:
            hint = suggest(str(wanted), self.columns)
            raise ToolkitError(f"There is no column {wanted!r} in {self.name.label}. {hint}")
        return wanted if wanted in found else found[0]

    def count(self) -> int:
        return int(self.fetch(f"SELECT count(*) FROM {self.relation} WHERE {self.where}")[0][0])

    def rows(
        self, columns: dict[str, Storage], limit: int, fraction: float = 1, filled: bool = False
    ) -> pl.DataFrame:
        """Up to `limit` of a random `fraction` of the rows, as text, which any driver carries."""
        dialect = self.database.dialect
        names = [dialect.name(column) for column in columns]
        values = ", ".join(
            f"substr({dialect.text.format(value)}, 1, {_SAMPLED_CHARACTERS})"
            for name, storage in zip(names, columns.values(), strict=True)
            for value in [dialect.zoned.format(name) if storage == "zoned" else name]
        )
        sample = (self.name.is_view and dialect.sample_view) or dialect.sample
        query = sample if fraction < 1 else "SELECT {values} FROM {table} WHERE {where}"
        sql = query.format(
            values=values,
            names=", ".join(names),
            table=self.relation,
            where=f"{self.where} AND {names[0]} IS NOT NULL" if filled else self.where,
            fraction=f"{fraction:.12f}",
            percent=f"{fraction * 100:.10f}",
            seed=self.options.seed,
        )
        fetched = self.fetch(f"{sql} LIMIT {limit}")
        value = pl.all().str.strip_chars()
        text = pl.DataFrame(fetched, dict.fromkeys(columns, pl.String), orient="row")
        return text.select(pl.when(~value.str.to_lowercase().is_in(_BLANKS)).then(value))

    def fetch(self, sql: str) -> list[Any]:
        self.sql.append(sql)
        if self.options.on_query:
            self.options.on_query(sql)
        started, timeout = time.monotonic(), self.options.timeout
        try:
            with explaining(f"read {self.name.label}", _REMEDY):
                return [tuple(row) for row in self.database.fetch(sql, timeout)]
        except ToolkitError:
            if time.monotonic() - started < timeout:
                raise
        raise ToolkitError(
            f"A query on {self.name.label} was stopped after {timeout:g} s. "
            "Raise timeout=, or read fewer partitions with where=."
        )


def list_tables(database: Database, schemas: list[Schema] | None = None) -> list[Name]:
    """The tables and views in `schemas`; by default, in all of them."""
    with explaining("list the tables", "Check that the login may read the catalogue."):
        return [
            Name(".".join([*prefix, table]), schema, table, is_view, database.catalog)
            for schema in sorted(database.schemas() if schemas is None else schemas)
            for prefix in [() if schema == database.default_schema else schema]
            for table, is_view in sorted(database.tables(schema).items())
        ]


def find_table(database: Database, wanted: str | None) -> Name:
    """The table called `wanted`, with or without its schema, quotes and capitals."""
    if wanted is None:
        names = list_tables(database)
        if len(names) != 1:
            hint = suggest("", [name.label for name in names])
            raise ToolkitError(f"The source has {len(names)} tables, so name one. {hint}")
        return names[0]
    if not isinstance(wanted, str):
        raise ToolkitError(f"The table {wanted!r} is not a name. Pass text such as 'raw.orders'.")
    bare = wanted.replace('"', "").replace("`", "")
    with explaining("list the schemas", "Check that the login may read the catalogue."):
        schemas = database.schemas()
    # Listing every schema of a large warehouse is slow, so the likely ones come first.
    likely = [
        schema
        for schema in schemas
        if schema == database.default_schema or f"{schema[-1]}.".lower() in bare.lower()
    ]
    for scope in (likely, schemas):
        names = list_tables(database, scope)
        for found in (
            [name for name in names if name.label == wanted],
            [name for name in names if name.label.lower() == bare.lower()],
            [name for name in names if bare.lower() in _spellings(name)],
        ):
            if len(found) == 1:
                return found[0]
    hint = suggest(wanted, [name.label for name in found or names])
    raise ToolkitError(f"There is {'more than one' if found else 'no'} table {wanted!r}. {hint}")


def _spellings(name: Name) -> list[str]:
    return [".".join(name.path[start:]).lower() for start in range(3)]


def name_table(database: Database, parts: Sequence[str]) -> Name:
    schema = tuple(parts[:-1]) or database.default_schema
    return Name(".".join(parts), schema, parts[-1], False, database.catalog)


def tables_in(database: Database, schema: str | None = None) -> list[Name]:
    if schema is None:
        own = database.engine in ("mysql", "mariadb") and database.catalog
        return list_tables(database, [database.default_schema] if own else None)
    known = {".".join(each).lower(): each for each in database.schemas()}
    if str(schema).lower() not in known:
        raise ToolkitError(f"There is no schema {schema!r}. {suggest(str(schema), known)}")
    return list_tables(database, [known[schema.lower()]])
