"""Reads the shape of a query from sqlglot's syntax tree: its CTEs, unions, sources and joins."""

import re

from msgspec.structs import replace
from sqlglot import Dialect, exp

from toolkit.lineage.sql import syntax
from toolkit.lineage.sql.dialects import Rules
from toolkit.lineage.sql.effects import RESHAPED, Effect
from toolkit.lineage.sql.expressions import (
    ExpressionReader,
    is_dotted_name,
    reshapes_rows,
    stands_for_several,
)
from toolkit.lineage.sql.joins import affect, joined, may_look_up_the_left, side_of
from toolkit.lineage.sql.outline import (
    Branch,
    Cte,
    Item,
    Name,
    Query,
    Select,
    Source,
    Star,
    Table,
    Union,
    With,
    unknown,
)
from toolkit.lineage.sql.table_functions import read_function, read_pivot

# What a set operation does to the queries on its left, and to the one on its right.
_EFFECTS_OF_SET_OPERATION: dict[type[exp.Expr], tuple[Effect, Effect]] = {
    exp.Union: (Effect.UNION | Effect.REGRAINED, Effect.UNION | Effect.REGRAINED),
    exp.Intersect: (Effect.FILTERED, Effect.FILTERED | Effect.JOINED),
    exp.Except: (Effect.FILTERED, Effect.FILTERED | Effect.EXPRESSION),
}
_PLAIN_DOTTED_NAME = re.compile(r"\w+(\.\w+){0,2}")


class QueryReader:
    """Outlines one model.

    Attributes:
        tables: Every name that has been read as a table so far.
    """

    def __init__(self, dialect: Dialect, rules: Rules) -> None:
        self.tables: set[Name] = set()
        self.expressions = ExpressionReader(dialect, rules, self.query)
        self._rules = rules
        # ClickHouse's `with x / 100 as y`, from every WITH around the current query.
        self._definitions: list[Item] = []

    def query(self, node: exp.Expr) -> Query:
        with_ = node.args.get("with_")
        if not with_:
            return self._body(node)
        for part in (with_, *with_.expressions):
            if unlisted := syntax.unlisted_part(part):
                return _untraceable(unlisted)
        outer_definitions, ctes = self._definitions, []
        is_recursive = bool(with_.args.get("recursive")) or self._rules.recursion_is_implicit
        for cte in with_.expressions:
            if cte.args.get("scalar"):
                definition = replace(self.expressions.item(cte.this), name=cte.alias)
                self._definitions = [*self._definitions, definition]
            else:
                ctes.append(self._cte(cte, is_recursive))
        body = self._body(node)
        self._definitions = outer_definitions
        return With(ctes, body)

    def _body(self, node: exp.Expr) -> Query:
        if isinstance(node, exp.Select):
            return self._select(node)
        if unlisted := syntax.unlisted_part(node):
            return _untraceable(unlisted)
        if isinstance(node, exp.SetOperation):
            return self._union(node)
        if isinstance(node, exp.Pivot):
            return read_pivot(node, self._sources(node.this), self.expressions)
        return Select([Star()], self._sources(node))

    def _cte(self, cte: exp.CTE, is_recursive: bool) -> Cte:
        name, columns = cte.alias.lower(), self._alias_columns(cte)
        tables_outside, self.tables = self.tables, set()
        query = self.query(cte.this)
        reads_itself = any(len(table) == 1 and table[0].lower() == name for table in self.tables)
        self.tables |= tables_outside

        def with_names(query: Query) -> Query:
            return Select([Star()], [Source(query, columns=columns)]) if columns else query

        anchor = None
        if is_recursive and reads_itself and isinstance(query, Union):
            anchor = with_names(query.branches[0].query)
        return Cte(name, with_names(query), anchor)

    def _union(self, node: exp.Expr) -> Union:
        branches: list[Branch] = []
        effect_so_far = Effect.NONE
        # From the last branch to the first, in a loop, since macros chain hundreds of them.
        while True:
            on_left, on_right = _EFFECTS_OF_SET_OPERATION[type(node)]
            effect_so_far |= syntax.row_effect(node)
            by_name = bool(node.args.get("by_name"))
            branches.append(Branch(self.query(node.expression), effect_so_far | on_right, by_name))
            effect_so_far |= on_left
            node = node.this
            is_chained = isinstance(node, exp.SetOperation) and not node.args.get("with_")
            if not is_chained or syntax.unlisted_part(node):
                return Union([Branch(self.query(node), effect_so_far), *reversed(branches)])

    def _select(self, node: exp.Select) -> Select:
        from_ = node.args.get("from_")
        sources = self._with_joins(self._sources(from_.this) if from_ else [], node)
        if unlisted := syntax.unlisted_part(node):
            # The output columns keep their names, but whatever they read is a gap.
            sources = [Source(_untraceable(unlisted))]
        affect(sources, syntax.row_effect(node))
        # A GROUP BY has said so already, which saves searching every output column.
        if not node.args.get("group") and any(map(reshapes_rows, node.expressions)):
            affect(sources, RESHAPED)
        select = Select([], sources, definitions=self._definitions + self._inner_aliases(node))
        if node.args.get("connect"):
            words = syntax.HIERARCHY_WORDS
            select.definitions += [Item(word, syntax.not_understood(word)) for word in words]

        reader = self.expressions
        outer_windows, reader.windows = reader.windows, {}
        for window in node.args.get("windows") or ():
            parts = [part for part in window.iter_expressions() if part is not window.this]
            base = reader.windows.get(window.alias.lower(), [])
            reader.windows[window.name.lower()] = reader.uses(parts) + base
        for item in node.expressions:
            self._add_item(select, item, is_value=node.args.get("kind") == "VALUE")
        reader.windows = outer_windows
        if node.args.get("for_"):
            # FOR XML and FOR JSON pack all rows into one unnamed column.
            return Select([Item(None, [(select, Effect.AGGREGATE)], is_aggregate=True)])
        return select

    def _add_item(self, select: Select, item: exp.Expr, is_value: bool) -> None:
        """`is_value` is for BigQuery's SELECT AS VALUE, whose columns are the item's fields."""
        reader = self.expressions
        if star := reader.star(item):
            select.items.append(star)
        elif is_value and (table := reader.row_of(item.unalias())):
            select.items.append(Star(table))
        elif is_value:
            select.rest = reader.uses([item])
        elif isinstance(item, exp.Aliases):
            uses = reader.uses([item.this])
            select.items += [Item(reader.name(alias), uses) for alias in item.aliases]
        elif stands_for_several(item):
            select.rest = unknown("The SQL picks columns by a pattern or from a struct.")
        else:
            select.items.append(reader.item(item))

    def _inner_aliases(self, select: exp.Select) -> list[Item]:
        """ClickHouse allows an alias on any part of an expression: `where (x + 1 as y) > 0`."""
        if not self._rules.aliases_hide_columns:
            return []
        parts = select.walk(prune=lambda node: node is not select and isinstance(node, exp.Query))
        return [
            Item(part.alias, self.expressions.uses([part]))
            for part in parts
            if isinstance(part, exp.Alias)
            and not isinstance(part.parent, (exp.Select, exp.Join, exp.Star))
        ]

    def _sources(self, node: exp.Expr) -> list[Source]:
        """The sources in one entry of a FROM clause, which can be a join in parentheses."""
        if isinstance(node, (exp.SetOperation, exp.Select, exp.Pivot)):
            return [Source(self.query(node))]
        if unlisted := syntax.unlisted_part(node):
            return [Source(_untraceable(unlisted))]
        sources = self._unjoined(node)
        affect(sources, syntax.row_effect(node))
        for pivot in node.args.get("pivots") or ():
            unlisted = syntax.unlisted_part(pivot)
            query = (
                _untraceable(unlisted) if unlisted else read_pivot(pivot, sources, self.expressions)
            )
            alias = (pivot.alias,) if pivot.alias else sources[0].alias
            sources = [Source(query, alias, self._alias_columns(pivot))]
        return self._with_joins(sources, node)

    def _unjoined(self, node: exp.Expr) -> list[Source]:
        """What `node` reads, before its pivots and joins."""
        alias: Name = (node.alias,) if node.alias else ()
        columns = self._alias_columns(node)
        if isinstance(node, (exp.Final, exp.Stream)):
            sources = self._sources(node.this)
            # FINAL keeps only the last version of each row.
            affect(sources, Effect.FILTERED if isinstance(node, exp.Final) else Effect.NONE)
            return sources
        if name := self._table_name(node):
            if columns and not self._rules.renames_table_columns:
                return [Source(_untraceable("a list in brackets after a table"))]
            self.tables.add(name)
            # Databricks' `a@v3` is an earlier version of a, which the parser takes for an alias.
            written = node.args.get("alias")
            effect = RESHAPED if written and written.find(exp.Parameter) else Effect.NONE
            return [Source(Table(name), alias or name, columns, effect=effect)]
        if isinstance(node, exp.Subquery):
            if not node.args.get("alias") and not isinstance(node.this, exp.Select):
                return self._sources(node.this)
            lateral = self._rules.subqueries_are_lateral
            return [Source(self.query(node.this), alias, columns, lateral)]
        if isinstance(node, exp.Lateral) and isinstance(node.this.unnest(), exp.Query):
            return [Source(self.query(node.this), alias, columns, lateral=True)]
        function = read_function(node, columns, self.expressions, self._rules)
        return [Source(function, alias, lateral=True)]

    def _table_name(self, node: exp.Expr) -> Name:
        """The name in `db.main.a`, `identifier('db.main.a')` or `table('db.main.a')`, if any."""
        if not isinstance(node, (exp.Table, exp.TableFromRows)):
            return ()
        named = node.this
        if isinstance(node, exp.Table) and is_dotted_name(named):
            name = self.expressions.dotted_name(node)
            # SQL Server's `#a` is not the project's table a.
            is_temporary = named.args.get("temporary") or named.args.get("global_")
            return (f"#{name[-1]}",) if is_temporary else name
        is_call = isinstance(named, exp.Anonymous) and named.name.lower() == "identifier"
        if is_call and len(named.expressions) == 1:
            named = named.expressions[0]
        elif isinstance(named, exp.DynamicIdentifier):
            named = named.this
        is_name = named.is_string and _PLAIN_DOTTED_NAME.fullmatch(named.name)
        return tuple(named.name.split(".")) if is_name else ()

    def _with_joins(self, sources: list[Source], node: exp.Expr) -> list[Source]:
        """`sources`, followed by all that `node` joins to them."""
        for join in node.args.get("joins") or ():
            if unlisted := _unlisted_part_of_join(join):
                return [Source(_untraceable(unlisted))]
            if join.kind in ("SEMI", "ANTI"):
                affect(sources, Effect.FILTERED)
                if not self._rules.semi_joins_add_columns:
                    continue
            if join.kind == "ARRAY":
                right = [self._array_join(join, sources)]
            else:
                right = self._sources(join.this)
            using = [column.name.lower() for column in join.args.get("using") or ()]
            if using or join.method == "NATURAL":
                whole = right[0] if len(right) == 1 else Source(Select([Star()], right))
                whole.using, whole.natural, whole.side = using, not using, join.side
                right = [whole]
            side = side_of(join, sources, right)
            if not side and may_look_up_the_left(join, right):
                affect(sources, Effect.JOINED)
            sources = joined(sources, right, side)
        for lateral in node.args.get("laterals") or ():
            side = "LEFT" if lateral.args.get("outer") else ""
            sources = joined(sources, self._sources(lateral), side)
        return sources

    def _array_join(self, join: exp.Join, sources: list[Source]) -> Source:
        """ClickHouse's ARRAY JOIN. Without an alias, an array's name comes to mean its elements."""
        elements: list[Item | Star] = []
        for node in (join.this, *join.expressions):
            array = self.expressions.item(node)
            for source in sources:
                source.unnested += [array.name.lower()] if array.name else []
            if node.alias:
                elements.append(Item(array.name, [(u, Effect.EXPRESSION) for u, _ in array.uses]))
        return Source(Select(elements), lateral=True)

    def _alias_columns(self, node: exp.Expr) -> list[str]:
        """The names in `as t (a, b)`."""
        alias = node.args.get("alias")
        columns = alias.columns if isinstance(alias, exp.TableAlias) else []
        names = (column.this if isinstance(column, exp.ColumnDef) else column for column in columns)
        return list(map(self.expressions.name, names))


def _untraceable(what: str) -> Select:
    """A query of which every column, whatever its name, is a gap."""
    return Select([], rest=syntax.not_understood(what))


def _unlisted_part_of_join(join: exp.Join) -> str | None:
    words = [join.method, join.side, join.kind]
    keeps_only_the_right = join.side == "RIGHT" and join.kind in ("SEMI", "ANTI")
    if keeps_only_the_right or not syntax.JOIN_WORDS.issuperset(words):
        return " ".join([*filter(None, words), "JOIN"])
    return syntax.unlisted_part(join)
