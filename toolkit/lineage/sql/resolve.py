"""Follows each column of an outline back to the tables that it reads.

sqlglot's own qualifier gives up on a whole query at the first name that it cannot place, and needs
every table's full schema. Here doubt attaches to single columns.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from toolkit.lineage.kinds import Kind
from toolkit.lineage.sql.outline import (
    Cte,
    Gap,
    Item,
    Name,
    Query,
    Select,
    Source,
    Star,
    Table,
    Union,
    Uses,
    With,
)
from toolkit.lineage.sql.relation import (
    GENERATE,
    Column,
    Lookup,
    Origin,
    Relation,
    ambiguous,
    either,
    merged,
)

MAX_TRACED_COLUMNS = 1_000_000
# Elsewhere, a select item can read the alias of an earlier one.
_NO_ALIAS_REUSE = {"athena", "bigquery", "mysql", "postgres", "sqlite", "sqlserver", "trino"}
_UNALIGNED = Gap("Columns are matched by position, and not all of them are known.", GENERATE)


@dataclass
class Scope:
    """The names that one SELECT can see."""

    ctes: Mapping[str, Relation]
    outer: "Scope | None" = None
    sources: list[tuple[Name, Relation]] = field(default_factory=list)
    joined: Relation = field(default_factory=lambda: Relation([]))
    aliases: dict[str, Origin] = field(default_factory=dict)

    def source(self, qualifier: Name) -> Relation | None:
        wanted = tuple(part.lower() for part in qualifier)
        for alias, relation in reversed(self.sources):
            if alias[-len(wanted) :] == wanted:
                return relation
        return self.outer.source(qualifier) if self.outer else None


@dataclass
class Resolver:
    """Resolves one model.

    Attributes:
        table: The relation behind a table's name.
        ephemeral: The relation behind a CTE, where dbt put it there for an ephemeral model.
        nested: The origin of a struct's field, where the catalog lists it as a column.
        adapter: The dbt adapter, whose warehouse decides what a name can mean.
    """

    table: Callable[[Name], Relation]
    ephemeral: Callable[[str], Relation | None]
    nested: Callable[[Origin, Name], Origin | None]
    adapter: str
    _traced: int = 0

    def resolve(self, query: Query, scope: Scope) -> Relation:
        if isinstance(query, Table):
            cte = scope.ctes.get(query.name[0].lower()) if len(query.name) == 1 else None
            relation = cte or self.table(query.name)
        elif isinstance(query, With):
            ctes = dict(scope.ctes)
            scope = Scope(ctes, scope)
            for each in query.ctes:
                ctes[each.name] = self.ephemeral(each.name) or self._cte(each, scope)
            relation = self.resolve(query.body, scope)
        elif isinstance(query, Union):
            relation = self._union(query, scope)
        else:
            relation = self._select(query, Scope(scope.ctes, scope))
        self._spend(len(relation.columns) + 1)
        return relation

    def _spend(self, columns: int) -> None:
        """A few lines of `select *, *` or of nested recursion can double the work at each step."""
        self._traced += columns
        if self._traced > MAX_TRACED_COLUMNS:
            raise RecursionError

    def _cte(self, cte: Cte, scope: Scope) -> Relation:
        if cte.anchor is None:
            return self.resolve(cte.query, scope)
        # Each round of a recursive CTE can only add parents, so the rounds come to an end.
        before = self.resolve(cte.anchor, scope)
        while True:
            after = self.resolve(cte.query, Scope({**scope.ctes, cte.name: before}, scope))
            if after.columns == before.columns:
                return after
            before = after

    def _union(self, union: Union, scope: Scope) -> Relation:
        first = self.resolve(union.branches[0][0], scope)
        names = [name for name, _ in first.columns]
        branches = [
            (self.resolve(q, scope), kind, by_name) for q, kind, by_name in union.branches[1:]
        ]
        for branch in (branch for branch, _, by_name in branches if by_name):
            known = {(name or "").lower() for name in names}
            names += [name for name, _ in branch.columns if (name or "").lower() not in known]

        def column(name: str | None, position: int = 0) -> Origin:
            is_first = position < len(first.columns) and name == names[position]
            origins = [first.columns[position][1] if is_first else first.find(name or "")]
            for branch, kind, by_name in branches:
                origin: Origin | None = Origin({}, _UNALIGNED)
                if by_name:
                    origin = branch.find(name or "")
                elif not (first.rest or branch.rest) and len(branch.columns) == len(names):
                    origin = branch.columns[position][1]
                origins.append(origin and origin.through(kind))
            whole = merged([origin for origin in origins if origin])
            # Rows that hold a constant or a null are not described by any parent's text.
            is_padded = not all(origin and (origin.parents or origin.gap) for origin in origins)
            return whole.through(Kind.EXPRESSION) if is_padded else whole

        is_open = first.rest or any(branch.rest and by_name for branch, _, by_name in branches)
        columns = [(name, column(name, position)) for position, name in enumerate(names)]
        return Relation(columns, cache(lambda name: column(name, len(names))) if is_open else None)

    def _select(self, select: Select, scope: Scope) -> Relation:
        for source in select.sources:
            self._join(source, scope)
        columns: list[Column] = []
        rests: list[Lookup | None] = []
        for item in select.items:
            if isinstance(item, Star):
                expanded = self._star(item, scope)
                self._spend(len(expanded.columns))
                columns += expanded.columns
                rests.append(expanded.rest)
                continue
            origin = self._origin(item.uses, scope)
            if self.adapter == "clickhouse" and (name := _shadowed(item, select, scope)):
                origin = ambiguous(name)
            columns.append((item.name, origin))
            if self.adapter not in _NO_ALIAS_REUSE and item.name and not _reads_own_name(item):
                scope.aliases[item.name.lower()] = origin
        if select.rest is not None:
            unnamed = self._origin(select.rest, scope)
            rests.append(lambda _: unnamed)
        return Relation(_numbered(columns) if self.adapter == "duckdb" else columns, either(rests))

    def _join(self, source: Source, scope: Scope) -> None:
        assert scope.outer
        right = self.resolve(source.query, scope if source.lateral else scope.outer)
        if source.columns:
            right = _renamed(right, source.columns)
        left, is_first = scope.joined, not scope.sources
        scope.sources.append((tuple(part.lower() for part in source.alias), right))
        if is_first:
            scope.joined = right
            return
        keys = source.using
        if source.natural:
            keys = [name.lower() for name, _ in left.columns if name and right.named(name)]
        shared = [_join_key(key, left, right, source.side) for key in keys]
        others = [c for c in left.columns + right.columns if (c[0] or "").lower() not in keys]
        if source.natural and (left.rest or right.rest):
            others = [(name, origin.doubting(_UNALIGNED)) for name, origin in others]
        self._spend(len(others))
        scope.joined = Relation(shared + others, either([left.rest, right.rest]))

    def _star(self, star: Star, scope: Scope) -> Relation:
        whole = scope.source(star.table) if star.table else scope.joined
        if whole is None:
            gap = Gap(f"The fields of {'.'.join(star.table)} are not known.", "List them by name.")
            return Relation([], lambda _: Origin({}, gap))
        if not star.excluded and not star.changed:
            return whole
        changed = {
            name: (item.name, self._origin(item.uses, scope)) for name, item in star.changed.items()
        }
        columns = [
            changed.get((name or "").lower(), (name, origin))
            for name, origin in whole.columns
            if (name or "").lower() not in star.excluded
        ]
        columns += [column for name, column in changed.items() if not whole.named(name)]
        gone, rest = {*star.excluded, *changed}, whole.rest
        return Relation(
            columns, rest and (lambda name: None if name.lower() in gone else rest(name))
        )

    def _origin(self, uses: Uses, scope: Scope) -> Origin:
        origins = []
        for use, kind in uses:
            if isinstance(use, Gap):
                origin = Origin({}, use)
            elif isinstance(use, tuple):
                origin = self._column(use, scope)
            elif isinstance(use, Star):
                origin = _whole_row(self._star(use, scope))
            else:
                origin = _whole_row(self.resolve(use, scope))
            origins.append(origin.through(kind))
        return merged(origins)

    def _column(self, parts: Name, scope: Scope) -> Origin:
        """`parts` is a column, perhaps after its table and perhaps before a struct's fields."""
        for split in range(len(parts) - 1, 0, -1):
            if (source := scope.source(parts[:split])) and (origin := source.find(parts[split])):
                return self._field(origin, parts[split + 1 :])
        if origin := _unqualified(parts[0], scope):
            return self._field(origin, parts[1:])
        if len(parts) == 1 and (source := scope.source(parts)):
            return _whole_row(source)
        reason = f"No table that the SQL reads is known to have the column {'.'.join(parts)}."
        return Origin({}, Gap(reason, f"The catalog may be out of date. {GENERATE}"))

    def _field(self, struct: Origin, fields: Name) -> Origin:
        if not fields:
            return struct
        return self.nested(struct, fields) or struct.through(Kind.EXPRESSION)


def _unqualified(name: str, scope: Scope) -> Origin | None:
    """A source's column comes first, then an earlier alias, then the enclosing query."""
    origin = scope.joined.find(name)
    if scope.joined.named(name):
        return origin
    if alias := scope.aliases.get(name.lower()):
        # A table whose columns are not all known may have one of that name.
        return Origin(alias.parents, ambiguous(name).gap) if origin else alias
    if not scope.outer:
        return origin
    # An unnested array may have a field of any name, but a known column is far more likely.
    is_field = origin and not origin.gap and Kind.COPY not in origin.parents.values()
    if not origin or (is_field and scope.outer.joined.named(name)):
        return _unqualified(name, scope.outer)
    return origin


def _numbered(columns: list[Column]) -> Iterator[Column]:
    """DuckDB calls a second column `a` `a_1`, where others refuse to read either."""
    seen: Counter[str] = Counter()
    for name, origin in columns:
        repeats = seen[key := (name or "").lower()]
        seen[key] += 1
        yield f"{name}_{repeats}" if name and repeats else name, origin


def _shadowed(item: Item, select: Select, scope: Scope) -> str | None:
    """A column that `item` reads and another item redefines. A ClickHouse setting picks which."""
    for other in select.items:
        if isinstance(other, Item) and other is not item and (name := other.name):
            is_read = any(use == (name,) for use, _ in item.uses)
            if is_read and other.uses != [((name,), Kind.COPY)] and scope.joined.named(name):
                return name
    return None


def _reads_own_name(item: Item) -> bool:
    """Then a source has a column of that name, which wins over the alias."""
    own = (item.name or "").lower()
    return any(type(use) is tuple and use[-1].lower() == own for use, _ in item.uses)


def _join_key(key: str, left: Relation, right: Relation, side: str) -> Column:
    """A USING column. DataHub gives it both parents, though an outer join's values are one's."""
    missing = Origin({}, Gap(f"The join column {key} is not known on both sides.", GENERATE))
    origins = [
        (relation.find(key) or missing).through(Kind.COPY if side in sides else Kind.EXPRESSION)
        for relation, sides in ((left, ("", "LEFT")), (right, ("", "RIGHT")))
    ]
    listed = left.named(key) or right.named(key)
    return listed[0][0] if listed else key, merged(origins)


def _renamed(relation: Relation, names: list[str]) -> Relation:
    """`as t (a, b)` renames the first columns."""
    if relation.rest or len(names) > len(relation.columns):
        unknown = Origin({}, _UNALIGNED)
        return Relation([(name, unknown) for name in names], relation.rest and (lambda _: unknown))
    renamed = [(name, origin) for name, (_, origin) in zip(names, relation.columns, strict=False)]
    return Relation(renamed + relation.columns[len(names) :])


def _whole_row(relation: Relation) -> Origin:
    origins = [origin for _, origin in relation.columns]
    if relation.rest:
        origins.append(Origin({}, Gap("It reads a whole row of unknown columns.", GENERATE)))
    return merged(origins).through(Kind.EXPRESSION)
