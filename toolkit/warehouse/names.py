"""Tables' names: listing them, and finding the one that a user means."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolkit.errors import ToolkitError, suggest
from toolkit.warehouse.database import Database
from toolkit.warehouse.dialects import Path

# A database and one of its schemas.
Schema = tuple[str, str]


class NoSuchTable(ToolkitError):
    """The database has no table of that name, or the login cannot see it."""


@dataclass(frozen=True)
class Name:
    """Where a table is. `parts` is its `path`, less the connection's own database and schema."""

    parts: tuple[str, ...]
    path: Path

    @property
    def label(self) -> str:
        """How users write it."""
        return ".".join(self.parts)

    @property
    def table(self) -> str:
        return self.path.table

    @property
    def database(self) -> str | None:
        """Its database, if that is not the connection's own."""
        return self.path.database if len(self.parts) == len(self.path) else None


def name_table(database: Database, parts: Sequence[str]) -> Name:
    """The table with exactly this name, of one to three parts. Nothing is looked up."""
    if not 1 <= len(parts) <= len(Path._fields) or not parts[-1]:
        raise NoSuchTable(f"There is no table {'.'.join(parts)!r}. Write database.schema.table.")
    path = Path(*(database.catalog, database.schema)[: len(Path._fields) - len(parts)], *parts)
    if path.database != database.catalog:
        return Name(tuple(path), path)
    return Name(path[1:] if path.schema != database.schema else path[2:], path)


def tables_in(database: Database, schema: str | None = None) -> list[Name]:
    """The tables and views in `schema` or `database.schema`; by default, in every schema."""
    if schema is None:
        only_own = database.schema and not database.dialect.surveys_other_schemas
        own = (database.catalog, database.schema)
        return _list(database, [own] if only_own else _nearby_schemas(database))
    wanted = _unquoted(str(schema))
    schemas = _schemas_named_by(database, f"{wanted}.")
    for known in _own_first(database, schemas):
        if f"{wanted}.".lower() in _prefixes(known):
            return _list(database, [known])
    hint = suggest(wanted, [name for _, name in schemas])
    raise ToolkitError(f"There is no schema {schema!r}. {hint}")


def find_table(database: Database, wanted: str | None) -> Name:
    """The table called `wanted`, with or without its database, schema, quotes and capitals."""
    if wanted is None:
        return _only_table(database)
    if not isinstance(wanted, str):
        raise ToolkitError(f"The table {wanted!r} is not a name. Pass text such as 'raw.orders'.")
    bare = _unquoted(wanted)
    schemas = _schemas_named_by(database, bare)
    # Listing every schema of a large warehouse is slow, so those that the name points to go first.
    named = [schema for schema in schemas if bare.lower().startswith(_prefixes(schema))]
    own = [schema for schema in schemas if schema == (database.catalog, database.schema)]
    scopes = [named, own] if named else [own, schemas]
    for scope in scopes:
        names = [name for schema in scope for name in _matching(database, schema, wanted)]
        for matches in (
            [name for name in names if wanted in (name.label, ".".join(name.path))],
            [name for name in names if name.label == bare],
            [name for name in names if name.label.lower() == bare.lower()],
            names,
        ):
            if len(matches) == 1:
                return matches[0]
        if names:
            hint = suggest(wanted, [name.label for name in names])
            raise ToolkitError(f"There is more than one table {wanted!r}. {hint}")
    hint = suggest(wanted, [name.label for name in _list(database, named or schemas)])
    raise NoSuchTable(f"There is no table {wanted!r}. {hint}")


def is_view(database: Database, path: Path) -> bool:
    """Whether it must be sampled as a view. One that is not listed is taken for a view."""
    tables = database.listing(database.dialect.tables, path.database, path.schema)
    return tables.get(path.table, True)


def _only_table(database: Database) -> Name:
    names = tables_in(database)
    if len(names) != 1:
        hint = suggest("", [name.label for name in names])
        raise ToolkitError(f"The source has {len(names)} tables, so name one. {hint}")
    return names[0]


def _list(database: Database, schemas: list[Schema]) -> list[Name]:
    return [
        name_table(database, (*schema, table))
        for schema in _own_first(database, schemas)
        for table in sorted(database.listing(database.dialect.tables, *schema))
    ]


def _own_first(database: Database, schemas: list[Schema]) -> list[Schema]:
    return sorted(schemas, key=lambda schema: (schema[0] != database.catalog, schema))


def _matching(database: Database, schema: Schema, wanted: str) -> list[Name]:
    """The tables in one schema that `wanted` could mean. A table's own name may hold quotes."""
    endings = {
        spelling.removeprefix(prefix)
        for spelling in (wanted.lower(), _unquoted(wanted).lower())
        for prefix in ("", *_prefixes(schema))
    }
    tables = database.listing(database.dialect.tables, *schema)
    return [name_table(database, (*schema, table)) for table in tables if table.lower() in endings]


def _schemas_named_by(database: Database, name: str) -> list[Schema]:
    """The schemas to look for `name` in: another database's, if it starts with one."""
    first, *rest = name.split(".")
    is_elsewhere = len(rest) >= 2 and first.lower() != database.catalog.lower()
    if is_elsewhere and (other := database.listing(database.dialect.find_database, first)):
        return _schemas_of(database, other)
    return _nearby_schemas(database)


def _nearby_schemas(database: Database) -> list[Schema]:
    """Those that a name without a database can be in."""
    dialect = database.dialect
    if dialect.surveys_other_databases:
        catalogs = database.listing(dialect.databases)
        return [schema for catalog in catalogs for schema in _schemas_of(database, catalog)]
    if not database.catalog and (catalogs := database.listing(dialect.databases)):
        raise ToolkitError(
            "The connection names no database. Add one to it, or write database.schema.table. "
            + suggest("", catalogs)
        )
    return _schemas_of(database, database.catalog)


def _schemas_of(database: Database, catalog: str) -> list[Schema]:
    return [(catalog, schema) for schema in database.listing(database.dialect.schemas, catalog)]


def _prefixes(schema: Schema) -> tuple[str, str]:
    """How the name of a table in `schema` can start, in lower case."""
    return f"{schema[1]}.".lower(), f"{schema[0]}.{schema[1]}.".lower()


def _unquoted(name: str) -> str:
    return name.replace('"', "").replace("`", "")
