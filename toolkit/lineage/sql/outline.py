"""A query cut down to what lineage needs.

Making an outline takes no schema, so models can be parsed in any order and in any process.
"""

from typing import TypeAlias

from msgspec import Struct

from toolkit.lineage.sql.effects import Effect


class Gap(Struct, frozen=True):
    """Why some lineage is unknown, and what to do about it.

    `missing_input` is true where a catalog, compiled SQL or a source that was not given could
    close the gap, and false where the SQL itself is not understood.
    """

    reason: str
    remedy: str
    missing_input: bool = False


# The parts of a dotted name, such as ("orders", "id").
Name: TypeAlias = tuple[str, ...]
Query: TypeAlias = "Table | Select | Union | With"
# All that an expression reads, each with what the expression does to it.
Uses: TypeAlias = "list[tuple[Name | Prefix | Star | Query | Gap, Effect]]"


class Prefix(Struct):
    """The x in `x.f()`. It is a column if there is one of that name, and otherwise a schema."""

    name: Name


class Item(Struct):
    """One output column.

    Attributes:
        name: None for an expression without an alias.
        uses: What its expression reads.
        sql: Its SQL, shortened for people to read.
        row_of: If this turns out to be a table's name, the column holds one whole row of it.
        fields: If the column holds a struct that the SQL builds, that struct's fields.
        is_aggregate: Whether it aggregates, even if it reads no column, as `count(*)` does.
    """

    name: str | None
    uses: Uses
    sql: str | None = None
    row_of: Name = ()
    fields: "list[Item | Star] | None" = None
    is_aggregate: bool = False


class Star(Struct):
    """`table.* EXCEPT (...) REPLACE (...) RENAME (...)`. Names are in lower case."""

    table: Name = ()
    excluded: list[Name] = []
    changed: dict[str, Item] = {}


class Table(Struct):
    """A table or a CTE, by name."""

    name: Name


class Source(Struct):
    """One entry of a FROM clause, and how it joins those before it.

    Attributes:
        query: What it reads.
        alias: The name that its columns can be prefixed with.
        columns: New names for its first columns, from `as t (a, b)`.
        lateral: Whether it can read the sources before it.
        effect: What the query's joins and filters do to its rows.
        side: LEFT, RIGHT or FULL for an outer join.
        using: The join's USING columns.
        natural: Whether it is joined on all columns of equal name.
        unnested: Its columns whose names an ARRAY JOIN gives to an array's elements.
    """

    query: Query
    alias: Name = ()
    columns: list[str] = []
    lateral: bool = False
    effect: Effect = Effect.NONE
    side: str = ""
    using: list[str] = []
    natural: bool = False
    unnested: list[str] = []


class Select(Struct):
    """A SELECT. It also stands for VALUES, pivots and table functions.

    Attributes:
        items: The output columns.
        sources: The FROM clause.
        rest: If it has further columns that the SQL does not name, what each of them reads.
        definitions: Names that are not its sources' columns, as in ClickHouse's `with 5 as n`.
    """

    items: list[Item | Star]
    sources: list[Source] = []
    rest: "Uses | None" = None
    definitions: list[Item] = []


class Branch(Struct):
    """One query of a UNION, INTERSECT or EXCEPT."""

    query: Query
    effect: Effect
    by_name: bool = False


class Union(Struct):
    branches: list[Branch]


class Cte(Struct):
    """`anchor` is the first branch of a CTE that reads itself."""

    name: str
    query: Query
    anchor: "Query | None"


class With(Struct):
    ctes: list[Cte]
    body: Query


class Outline(Struct):
    """A model's query, and every name that it reads as a table."""

    query: Query
    tables: set[Name]


WRITE_PLAINLY = "Write that part more plainly, or describe what it makes by hand."


def unknown(reason: str, remedy: str = WRITE_PLAINLY) -> Uses:
    """What an expression reads, where that cannot be told."""
    return [(Gap(reason, remedy), Effect.NONE)]
