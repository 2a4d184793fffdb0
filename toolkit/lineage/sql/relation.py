"""What is known of a table's or a subquery's columns."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from toolkit.lineage.kinds import Kind
from toolkit.lineage.sql.outline import Gap


class Origin(NamedTuple):
    """The columns that a value is made from, as (node, column), and any doubt about them."""

    parents: dict[tuple[str, str], Kind]
    gap: Gap | None = None

    def through(self, kind: Kind) -> "Origin":
        """The origin of this value after one more change."""
        if kind is Kind.COPY:
            return self
        return Origin({key: max(old, kind) for key, old in self.parents.items()}, self.gap)

    def doubting(self, gap: Gap) -> "Origin":
        return Origin(self.parents, self.gap or gap)


def merged(origins: list[Origin]) -> Origin:
    if len(origins) == 1:
        return origins[0]
    parents: dict[tuple[str, str], Kind] = {}
    for origin in origins:
        for key, kind in origin.parents.items():
            parents[key] = max(kind, parents.get(key, kind))
    return Origin(parents, next((origin.gap for origin in origins if origin.gap), None))


Column = tuple[str | None, Origin]
Lookup = Callable[[str], Origin | None]


class Relation:
    """Columns in order.

    Where the list may be incomplete, `rest` says where a column of another name would come from.
    """

    def __init__(self, columns: Iterable[Column], rest: Lookup | None = None) -> None:
        self.columns = list(columns)
        self.rest = rest

    @property
    def is_whole(self) -> bool:
        """Whether the name of every column is known."""
        return not self.rest and all(name for name, _ in self.columns)

    def named(self, name: str) -> list[Column]:
        """The listed columns of that name. Letter case matters only where it tells them apart."""
        found = self._by_name.get(name.lower(), [])
        return [c for c in found if c[0] == name] or found if len(found) > 1 else found

    def find(self, name: str) -> Origin | None:
        """The origin of a column, listed or not; None if there cannot be one of that name."""
        if found := self.named(name):
            origin = found[0][1]
            return origin if all(other == origin for _, other in found) else ambiguous(name)
        return self.rest(name) if self.rest else None

    @cached_property
    def _by_name(self) -> dict[str, list[Column]]:
        by_name: dict[str, list[Column]] = {}
        for column in self.columns:
            by_name.setdefault((column[0] or "").lower(), []).append(column)
        return by_name


GENERATE = "Run `dbt docs generate`, and load its catalog with the manifest."


def ambiguous(name: str) -> Origin:
    remedy = f"Prefix it with its table in the SQL. Or: {GENERATE}"
    return Origin({}, Gap(f"The column {name} could come from more than one place.", remedy))


def either(lookups: list[Lookup | None]) -> Lookup | None:
    """The `rest` of several relations side by side."""
    open_ones = [lookup for lookup in lookups if lookup]
    if len(open_ones) < 2:
        return next(iter(open_ones), None)
    return ambiguous
