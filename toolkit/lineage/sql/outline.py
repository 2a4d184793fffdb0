"""A query cut down to what lineage needs.

Making an outline takes no schema, so models can be parsed in any order and in any process.
"""

from typing import NamedTuple, TypeAlias

from msgspec import Struct

from toolkit.lineage.kinds import Kind


class Gap(NamedTuple):
    """Why some lineage is unknown, and what to do about it."""

    reason: str
    remedy: str


Name: TypeAlias = tuple[str, ...]
Query: TypeAlias = "Table | Select | Union | With"
Uses: TypeAlias = "list[tuple[Name | Star | Query | Gap, Kind]]"


class Item(Struct):
    """One output column, and all that its expression reads."""

    name: str | None
    uses: Uses


class Star(Struct):
    """`table.* EXCEPT (...) REPLACE (...) RENAME (...)`. Names are in lower case."""

    table: Name = ()
    excluded: list[str] = []
    changed: dict[str, Item] = {}


class Table(Struct):
    name: Name


class Source(Struct):
    """One entry of a FROM clause, and how it joins those before it."""

    query: Query
    alias: Name = ()
    columns: list[str] = []
    lateral: bool = False
    side: str = ""
    using: list[str] = []
    natural: bool = False


class Select(Struct):
    """Also stands for VALUES, pivots and table functions.

    `rest` is what any column reads that cannot be named from the SQL alone.
    """

    items: list[Item | Star]
    sources: list[Source] = []
    rest: "Uses | None" = None


class Union(Struct):
    """Each branch comes with what it does to the values, and whether it is matched by name."""

    branches: list[tuple[Query, Kind, bool]]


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
