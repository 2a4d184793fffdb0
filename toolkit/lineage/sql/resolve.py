"""Follows each column of an outline back to the tables that it reads.

sqlglot's own qualifier gives up on a whole query at the first name that it cannot place, and needs
every table's full schema. Here doubt attaches to single columns.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from msgspec.structs import replace

from toolkit.lineage.sql.dialects import Rules
from toolkit.lineage.sql.effects import COMPUTED, Effect
from toolkit.lineage.sql.outline import (
    Cte,
    Gap,
    Item,
    Name,
    Prefix,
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
    Column,
    Lookup,
    Origin,
    Relation,
    ambiguous,
    either,
    merged,
    needs_catalog,
    unknown_relation,
    unplaced,
)

# A few lines of `select *, *` or of nested recursion can double the work at each step.
MAX_TRACED_COLUMNS = 1_000_000
_UNALIGNED = needs_catalog("Columns are matched by position, and not all of them are known.")


class TooManyColumnsError(Exception):
    """A model's steps have more than `MAX_TRACED_COLUMNS` columns in all."""


@dataclass
class Scope:
    """The names that one SELECT can see.

    Attributes:
        ctes: By lower-case name.
        outer: The scope of the enclosing query.
        sources: Each entry of the FROM clause, with its lower-case alias.
        joined: The columns of all the sources, as `*` gives them.
        aliases: The output columns so far, where the warehouse lets later ones read them.
        contested: Names that an alias may take from a source's column, as in ClickHouse.
    """

    ctes: Mapping[str, Relation]
    outer: "Scope | None" = None
    sources: list[tuple[Name, Relation]] = field(default_factory=list)
    joined: Relation = field(default_factory=lambda: Relation([]))
    aliases: dict[str, Origin] = field(default_factory=dict)
    contested: set[str] = field(default_factory=set)

    def source(self, qualifier: Name) -> Relation | None:
        """The source that a prefix names, here or in an enclosing query."""
        wanted = tuple(map(str.lower, qualifier))
        scope: Scope | None = self
        while scope:
            for alias, relation in reversed(scope.sources):
                if alias[-len(wanted) :] == wanted:
                    return relation
            scope = scope.outer
        return None


@dataclass
class Resolver:
    """Resolves one model.

    Attributes:
        table: The relation behind a table's name.
        ephemeral: The relation behind a CTE, where dbt put it there for an ephemeral model.
        nested: The origin of a struct's field, where the catalog lists it as a column.
        rules: What a name can mean in the model's warehouse.
    """

    table: Callable[[Name], Relation]
    ephemeral: Callable[[str], Relation | None]
    nested: Callable[[Origin, Name], Origin | None]
    rules: Rules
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
        self._count(len(relation.columns) + 1)
        return relation

    def _count(self, columns: int) -> None:
        self._traced += columns
        if self._traced > MAX_TRACED_COLUMNS:
            raise TooManyColumnsError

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
        first, *others = (
            self.resolve(branch.query, scope).through(branch.effect) for branch in union.branches
        )
        by_name: list[Relation] = []
        by_position: list[Relation] = []
        for relation, branch in zip(others, union.branches[1:], strict=True):
            (by_name if branch.by_name else by_position).append(relation)
        names = [name for name, _ in first.columns]
        for relation in by_name:
            known = {(name or "").lower() for name in names}
            names += [name for name, _ in relation.columns if (name or "").lower() not in known]

        def at_position(relation: Relation, position: int | None) -> Origin:
            is_aligned = not (first.rest or relation.rest) and len(relation.columns) == len(names)
            if position is None or not is_aligned:
                return Origin({}, _UNALIGNED)
            return relation.columns[position][1]

        def column(name: str, position: int | None = None) -> Origin:
            if position is not None and position < len(first.columns):
                origins: list[Origin | None] = [first.columns[position][1]]
            else:
                origins = [first.find(name)]
            origins += [at_position(relation, position) for relation in by_position]
            origins += [relation.find(name) for relation in by_name]
            whole = merged([origin for origin in origins if origin])
            # Rows that hold a constant or a null are not described by any parent's text.
            is_padded = not all(origin and (origin.parents or origin.gap) for origin in origins)
            padding = Effect.EXPRESSION if whole.is_aggregate else Effect.TIDIED
            return whole.through(padding) if is_padded else whole

        columns = [(name, column(name or "", position)) for position, name in enumerate(names)]
        may_have_more = any(relation.rest for relation in (first, *by_name))
        return Relation(columns, cache(column) if may_have_more else None)

    def _select(self, select: Select, scope: Scope) -> Relation:
        for source in select.sources:
            self._join(source, scope)
        for definition in select.definitions:
            scope.aliases[(definition.name or "").lower()] = self._item(definition, scope)
        defined = _defined_names(select) if self.rules.aliases_hide_columns else Counter()
        columns: list[Column] = []
        rests: list[Lookup | None] = []
        for item in select.items:
            if defined:
                # Inside `x + 1 as x`, x is the column, unless something else defines x too.
                scope.contested = set(defined - _defined_names(Select([item])))
            if isinstance(item, Star):
                expanded = self._star(item, scope)
                self._count(len(expanded.columns))
                columns += expanded.columns
                rests.append(expanded.rest)
                continue
            origin = self._item(item, scope)
            columns.append((item.name, origin))
            if self.rules.reuses_aliases and item.name and not _reads_own_name(item):
                scope.aliases[item.name.lower()] = origin
        if select.rest is not None:
            unnamed = self._origin(select.rest, scope)
            rests.append(lambda _: unnamed)
        numbered = _numbered(columns) if self.rules.numbers_repeated_names else columns
        return Relation(numbered, either(rests))

    def _join(self, source: Source, scope: Scope) -> None:
        """Add one source to the scope."""
        assert scope.outer
        right = self.resolve(source.query, scope if source.lateral else scope.outer)
        right = _renamed(right, source.columns).through(source.effect).unnesting(source.unnested)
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
        self._count(len(others))
        scope.joined = Relation(shared + others, either([left.rest, right.rest]))

    def _star(self, star: Star, scope: Scope) -> Relation:
        whole = self._columns_of(star.table, scope)
        if not star.excluded and not star.changed:
            return whole.hiding(scope.contested)
        excluded = {name[0] for name in star.excluded if len(name) == 1}
        for name in star.excluded:
            if len(name) > 1:
                whole = _without_qualified(whole, name, scope)
        whole = whole.hiding(scope.contested)
        changed = {old: (item.name, self._item(item, scope)) for old, item in star.changed.items()}
        columns = [
            changed.get((name or "").lower(), (name, origin))
            for name, origin in whole.columns
            if (name or "").lower() not in excluded
        ]
        columns += [column for old, column in changed.items() if not whole.named(old)]
        gone, rest = {*excluded, *changed}, whole.rest
        return Relation(
            columns, rest and (lambda name: None if name.lower() in gone else rest(name))
        )

    def _columns_of(self, table: Name, scope: Scope) -> Relation:
        """What `table.*` stands for, where `table` may also be a column that holds a struct."""
        if not table:
            return scope.joined
        if source := scope.source(table):
            return source
        struct = self._column(table, scope)
        if struct.fields:
            return struct.fields
        if scope.joined.named(table[-1]):
            return Relation([], lambda name: self._field(struct, (name,)))
        reason = f"The fields of {'.'.join(table)} are not known."
        return unknown_relation(Gap(reason, "List them by name."))

    def _item(self, item: Item, scope: Scope) -> Origin:
        origin = self._origin(item.uses, scope)
        is_changed = len(item.uses) != 1 or item.uses[0][1] is not Effect.NONE
        sql = item.sql if is_changed or not origin.sql else origin.sql
        fields = None if is_changed else origin.fields
        if item.row_of and not scope.joined.named(item.row_of[0]):
            fields = scope.source(item.row_of) or fields
        elif item.fields:
            fields = self.resolve(Select(item.fields), scope)
        return Origin(
            origin.parents, origin.gap, sql, fields, item.is_aggregate or origin.is_aggregate
        )

    def _origin(self, uses: Uses, scope: Scope) -> Origin:
        origins = []
        for use, effect in uses:
            if isinstance(use, Gap):
                origin = Origin({}, use)
            elif isinstance(use, tuple):
                origin = self._column(use, scope)
            elif isinstance(use, Prefix):
                origin = self._prefix(use.name, scope)
            elif isinstance(use, Star):
                origin = _whole_row(self._star(use, scope))
            else:
                origin = _whole_row(self.resolve(use, scope))
            origins.append(origin.through(effect))
        return merged(origins)

    def _prefix(self, name: Name, scope: Scope) -> Origin:
        is_column = len(name) > 1 and scope.source(name[:1])
        if is_column or scope.joined.named(name[0]) or name[0].lower() in scope.aliases:
            return self._column(name, scope)
        return unplaced(name[0]) if _unqualified(name[0], scope) else Origin({})

    def _column(self, parts: Name, scope: Scope) -> Origin:
        """`parts` is a column, perhaps after its table and perhaps before a struct's fields."""
        for split in range(len(parts) - 1, 0, -1):
            if (source := scope.source(parts[:split])) and (origin := source.find(parts[split])):
                return self._field(origin, parts[split + 1 :])
        name = parts[0]
        is_known_column = scope.joined.named(name) or name.lower() in scope.aliases
        may_be_table = len(parts) == 1 and (self.rules.tables_hide_columns or not is_known_column)
        table = scope.source(parts) if may_be_table else None
        if table and is_known_column:
            return ambiguous(name)
        if table and table.rest and self.rules.tables_are_values:
            return _whole_row(table)
        if origin := _unqualified(name, scope):
            return self._field(origin, parts[1:])
        if table:
            return _whole_row(table)
        reason = f"No table that the SQL reads is known to have the column {'.'.join(parts)}."
        return Origin({}, needs_catalog(reason, "The catalog may be out of date."))

    def _field(self, struct: Origin, fields: Name) -> Origin:
        if not fields:
            return struct
        if struct.fields and (origin := struct.fields.find(fields[0])):
            return self._field(origin, fields[1:])
        return self.nested(struct, fields) or struct.through(Effect.EXPRESSION)


def _unqualified(name: str, scope: Scope) -> Origin | None:
    """A source's column comes first, then an earlier alias, then the enclosing query."""
    origin = scope.joined.find(name)
    alias = scope.aliases.get(name.lower())
    if scope.joined.named(name):
        return ambiguous(name) if name.lower() in scope.contested else origin
    if origin and (alias or name.lower() in scope.contested):
        # A table whose columns are not all known may have one of that name.
        return Origin(alias.parents if alias else {}, unplaced(name).gap)
    if alias or not scope.outer:
        return alias or origin
    # An unnested array may have a field of any name, but a known column is far more likely.
    if not origin or (_is_computed(origin) and scope.outer.joined.named(name)):
        return _unqualified(name, scope.outer)
    return origin


def _is_computed(origin: Origin) -> bool:
    return not origin.gap and all(effect & COMPUTED for effect in origin.parents.values())


def _numbered(columns: list[Column]) -> Iterator[Column]:
    """DuckDB calls a second column `a` `a_1`, where others refuse to read either."""
    seen: Counter[str] = Counter()
    for name, origin in columns:
        repeats = seen[key := (name or "").lower()]
        seen[key] += 1
        yield f"{name}_{repeats}" if name and repeats else name, origin


def _defined_names(select: Select) -> Counter[str]:
    """How often a query gives each name to something else than the column of that name."""
    items = list(select.definitions)
    for each in select.items:
        items += each.changed.values() if isinstance(each, Star) else [each]
    return Counter(item.name.lower() for item in items if item.name and not _is_own_column(item))


def _is_own_column(item: Item) -> bool:
    return len(item.uses) == 1 and item.uses[0][1] is Effect.NONE and _reads_own_name(item)


def _reads_own_name(item: Item) -> bool:
    """Whether it is like `x + 1 as x`. Then a later `x` still means the source's column."""
    own = (item.name or "").lower()
    return any(isinstance(use, tuple) and use[-1].lower() == own for use, _ in item.uses)


def _without_qualified(whole: Relation, name: Name, scope: Scope) -> Relation:
    """`* except (t.x)` drops x of the table t, or else takes the field x out of the struct t."""
    table = scope.source(name[:-1])
    if table is None:
        return whole.hiding(name[:-1])
    dropped = table.named(name[-1])
    # Two sources can have equal columns, so only identity tells whose a column is.
    kept = [
        (column, origin)
        for column, origin in whole.columns
        if not any(column == own and origin is own_origin for own, own_origin in dropped)
    ]
    return Relation(kept, whole.rest)


def _join_key(key: str, left: Relation, right: Relation, side: str) -> Column:
    """A USING column. DataHub gives it both parents, though an outer join's values are one's."""
    missing = Origin({}, needs_catalog(f"The join column {key} is not known on both sides."))
    from_left, from_right = left.find(key) or missing, right.find(key) or missing
    if side in ("RIGHT", "FULL"):
        from_left = from_left.through(Effect.EXPRESSION)
    if side in ("LEFT", "FULL"):
        from_right = from_right.through(Effect.EXPRESSION)
    listed = left.named(key) or right.named(key)
    return listed[0][0] if listed else key, merged([from_left, from_right])


def _renamed(relation: Relation, names: list[str]) -> Relation:
    """`as t (a, b)` renames the first columns."""
    if not names:
        return relation
    if relation.rest or len(names) > len(relation.columns):
        unknown = Origin({}, _UNALIGNED)
        return Relation([(name, unknown) for name in names], relation.rest and (lambda _: unknown))
    renamed = [(name, origin) for name, (_, origin) in zip(names, relation.columns, strict=False)]
    return Relation(renamed + relation.columns[len(names) :])


def _whole_row(relation: Relation) -> Origin:
    origins = [origin for _, origin in relation.columns]
    if relation.rest:
        # Whatever fields an unnested array has, all are made from that array.
        unlisted = relation.rest("*")
        unknown = Origin({}, needs_catalog("It reads a whole row of unknown columns."))
        origins.append(unlisted if unlisted and _is_computed(unlisted) else unknown)
    row = merged(origins)
    return replace(row, fields=None).through(Effect.EXPRESSION)
