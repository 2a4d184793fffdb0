"""What is known of a table's or a subquery's columns."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from toolkit.lineage.sql.effects import Effect, Parents
from toolkit.lineage.sql.outline import Gap


def needs_catalog(reason: str, advice: str = "") -> Gap:
    """A gap that a current catalog could close. `advice` comes first in the remedy."""
    remedy = f"{advice} Run `dbt docs generate`, and load its catalog with the manifest."
    return Gap(reason, remedy.strip(), missing_input=True)


class Origin(Struct, frozen=True):
    """Where a value comes from.

    Attributes:
        parents: The columns that it is made from.
        gap: Why there may be others.
        sql: The SQL that last changed it, or else that first selected it.
        fields: If it holds a whole row of a table, that row's columns.
        is_aggregate: Whether it was aggregated on the way, even from no column.
    """

    parents: Parents
    gap: Gap | None = None
    sql: str | None = None
    fields: "Relation | None" = None
    is_aggregate: bool = False

    def through(self, effect: Effect) -> "Origin":
        """The origin of this value after one more step."""
        if effect is Effect.NONE:
            return self
        parents: Parents = {parent: earlier | effect for parent, earlier in self.parents.items()}
        fields = self.fields and self.fields.through(effect)
        return Origin(parents, self.gap, self.sql, fields, self.is_aggregate)

    def doubting(self, gap: Gap) -> "Origin":
        return replace(self, gap=self.gap or gap, fields=None)


def merged(origins: list[Origin]) -> Origin:
    """The origin of a value that is made from several others."""
    if len(origins) == 1:
        return origins[0]
    parents: Parents = {}
    for origin in origins:
        for parent, effect in origin.parents.items():
            parents[parent] = parents[parent] | effect if parent in parents else effect
    gap = next((origin.gap for origin in origins if origin.gap), None)
    sql = next((origin.sql for origin in origins if origin.sql), None)
    return Origin(parents, gap, sql, is_aggregate=any(origin.is_aggregate for origin in origins))


def ambiguous(name: str) -> Origin:
    """The origin of a name that the SQL gives to two different things."""
    remedy = "In the SQL, prefix it with its table, or give the other one a name of its own."
    return Origin({}, Gap(f"The name {name} stands for more than one thing.", remedy))


def unplaced(name: str) -> Origin:
    """The origin of a name that cannot be placed until the tables' columns are known."""
    reason = f"The column {name} could come from more than one place."
    return Origin({}, needs_catalog(reason, "Prefix it with its table in the SQL. Or:"))


# An expression without an alias has no name.
Column: TypeAlias = tuple[str | None, Origin]
Lookup: TypeAlias = Callable[[str], Origin | None]


class Relation:
    """Columns in order.

    Where the list may be incomplete, `rest` says where a column of another name would come from.
    """

    def __init__(self, columns: Iterable[Column], rest: Lookup | None = None) -> None:
        self.columns = list(columns)
        self.rest = rest
        self._by_lower_name: dict[str, list[Column]] | None = None

    @property
    def is_whole(self) -> bool:
        """Whether the name of every column is known."""
        return not self.rest and all(name for name, _ in self.columns)

    def named(self, name: str) -> list[Column]:
        """The listed columns of that name. Letter case matters only where it tells them apart."""
        if self._by_lower_name is None:
            self._by_lower_name = {}
            for column in self.columns:
                self._by_lower_name.setdefault((column[0] or "").lower(), []).append(column)
        in_any_case = self._by_lower_name.get(name.lower(), [])
        if len(in_any_case) < 2:
            return in_any_case
        return [column for column in in_any_case if column[0] == name] or in_any_case

    def find(self, name: str) -> Origin | None:
        """The origin of a column, listed or not; None if there cannot be one of that name."""
        listed = self.named(name)
        if not listed:
            return self.rest(name) if self.rest else None
        first = listed[0][1]
        for _, other in listed[1:]:
            if (other.parents, other.gap) != (first.parents, first.gap):
                return ambiguous(name)
        return first

    def through(self, effect: Effect) -> "Relation":
        """The same columns after one more step."""
        if effect is Effect.NONE:
            return self
        return self._changing(lambda _, origin: origin.through(effect))

    def hiding(self, names: Collection[str]) -> "Relation":
        """The same columns, where these lower-case names may have come to mean something else."""
        if not names:
            return self
        return self._changing(
            lambda name, origin: ambiguous(name) if _is_in(name, names) else origin
        )

    def unnesting(self, names: Collection[str]) -> "Relation":
        """The same columns, where these lower-case names have come to mean an array's elements."""
        if not names:
            return self
        return self._changing(
            lambda name, origin: (
                origin.through(Effect.EXPRESSION) if _is_in(name, names) else origin
            )
        )

    def _changing(self, change: Callable[[str, Origin], Origin]) -> "Relation":
        def rest(name: str) -> Origin | None:
            origin = self.rest(name) if self.rest else None
            return origin and change(name, origin)

        columns = ((name, change(name or "", origin)) for name, origin in self.columns)
        return Relation(columns, rest if self.rest else None)


def _is_in(column: str, names: Collection[str]) -> bool:
    # ClickHouse calls the parts of a nested column `name.part`.
    return column.lower() in names or column.lower().partition(".")[0] in names


def unknown_relation(gap: Gap) -> Relation:
    """A relation that may have any column, of unknown origin."""
    return Relation([], lambda _: Origin({}, gap))


def either(lookups: list[Lookup | None]) -> Lookup | None:
    """The `rest` of several relations side by side."""
    incomplete = [lookup for lookup in lookups if lookup]
    return unplaced if len(incomplete) > 1 else next(iter(incomplete), None)
