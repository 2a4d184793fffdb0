"""Reads a query's output columns, and which columns each expression uses."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from msgspec.structs import replace
from sqlglot import Dialect, Generator, exp

from toolkit.lineage.sql import syntax
from toolkit.lineage.sql.casts import cast_effect
from toolkit.lineage.sql.dialects import Rules
from toolkit.lineage.sql.effects import Effect
from toolkit.lineage.sql.outline import Item, Name, Prefix, Query, Star, Uses, unknown

# Stands in the place of a column or a filter that the parser rejected.
UNPARSED = "__unparsed__"
# About what fits in a cell of the review list.
MAX_SHOWN_SQL_CHARACTERS = 120
# Text in a call to one of these may be a key or a salt, which dbt fills in from the environment.
_TAKES_A_SECRET = re.compile(r"(?i)(crypt|hash|hmac|md5|sha\d|digest|fingerprint)\w*\(")
_QUOTED_TEXT = re.compile(r"'(?:[^'\\]|\\.)*'")


class ExpressionReader:
    """Reads the expressions of one model.

    Attributes:
        windows: What each named window of the current SELECT reads.
        variables: The names that a script declares before its query, in lower case.
    """

    def __init__(
        self, dialect: Dialect, rules: Rules, read_query: Callable[[exp.Expr], Query]
    ) -> None:
        self.windows: dict[str, Uses] = {}
        self.variables: set[str] = set()
        self._rules = rules
        self._read_query = read_query
        self._generator = _generator_of(type(dialect))
        self._generator.unsupported_messages.clear()
        # sqlglot's `normalize_identifier` does the same, but several times more slowly.
        strategy = dialect.normalization_strategy.name
        self._fold: Callable[[str], str] = str.upper if "UPPER" in strategy else str.lower
        if strategy == "CASE_SENSITIVE":
            self._fold = str
        self._fold_quoted = self._fold if "INSENSITIVE" in strategy else str

    def name(self, node: exp.Expr) -> str:
        """An identifier in the letter case that the warehouse gives it."""
        return (self._fold_quoted if node.args.get("quoted") else self._fold)(node.name)

    def dotted_name(self, node: exp.Column | exp.Table) -> Name:
        return tuple(map(self.name, node.parts))

    def item(self, node: exp.Expr) -> Item:
        """One output column."""
        if _is_column(value := node.unalias()):
            return self._column_item(node, value)
        named = node
        while isinstance(named, (exp.Paren, exp.Cast)):
            named = named.this
        name = None
        if isinstance(named, exp.Alias):
            name = self.name(named.args["alias"])
        elif isinstance(named, exp.Dot):
            name = self.name(named.expression)
        elif isinstance(named, exp.Column):
            name = self.name(named.this)
        uses, row_of = self.uses([value], Effect.NONE), self.row_of(value)
        is_aggregate = not row_of and bool(_inside(value).find(*syntax.AGGREGATES))
        fields = self._struct_fields(value)
        return Item(name, uses, self._shown(node), row_of, fields, is_aggregate)

    def _struct_fields(self, node: exp.Expr) -> list[Item | Star] | None:
        """The fields of `struct(x, y as w)`, or of one such struct that an aggregate picks."""
        struct = _picked(node)
        # A subquery would be read once more for each struct around it.
        if not isinstance(struct, exp.Struct) or struct.find(exp.Query, exp.Star):
            return None
        if not self._rules.tables_are_values:  # Snowflake's objects are parsed as structs too.
            return None
        return [
            replace(self.item(field.expression), name=self.name(field.this))
            if isinstance(field, exp.PropertyEQ)
            else self.item(field)
            for field in struct.expressions
        ]

    def _column_item(self, node: exp.Expr, column: exp.Expr) -> Item:
        """`t.x` or `t.x as y`. Most output columns are like this, so it has a quicker way."""
        assert isinstance(column, exp.Column)
        written, alias = column.parts, node.args.get("alias")
        parts = tuple(map(self.name, written))
        name = self.name(alias) if alias else parts[-1]
        uses = self._column_uses(parts, Effect.NONE)
        sql = ".".join([part.name for part in written])
        if sql == UNPARSED:
            return Item(name if alias else None, uses)
        if alias:
            sql += f" AS {alias.name}"
        row_of = parts if self._rules.tables_are_values and len(parts) == 1 else ()
        return Item(name, uses, sql, row_of)

    def star(self, node: exp.Expr) -> Star | None:
        """`*`, `t.*` or `(a row of t).*`. None for anything else, or with a modifier not known."""
        if not isinstance(node, (exp.Star, exp.Column, exp.Dot)) or _is_column(node):
            return None
        star: exp.Expr = node
        table: Name = ()
        if isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
            star, table = node.this, self.dotted_name(node)[:-1]
        elif isinstance(node, exp.Dot) and (table := self.row_of(node.this)):
            star = node.expression
        if not isinstance(star, exp.Star) or syntax.unlisted_part(star):
            return None
        excluded, replaced, renamed = (
            star.args.get(modifier) or [] for modifier in ("except_", "replace", "rename")
        )
        if not (
            all(map(_is_column, excluded))
            and all(isinstance(new, exp.Alias) for new in replaced + renamed)
            and all(_is_column(new.this) and not new.this.table for new in renamed)
        ):
            return None
        changed = {new.alias.lower(): self.item(new) for new in replaced}
        for new in renamed:
            old_name, item = new.this.name.lower(), self.item(new)
            value = changed.get(old_name, item)
            changed[old_name] = replace(value, name=item.name)
        names = [tuple(part.name.lower() for part in column.parts) for column in excluded]
        return Star(table, names, changed)

    def row_of(self, node: exp.Expr) -> Name:
        """The name t in `t`, `any_value(t)` or `array_agg(t order by x)[0]`.

        If t is a table, each of these is one whole row of it.
        """
        if not self._rules.tables_are_values:
            return ()
        node = _picked(node)
        return (self.name(node.this),) if _is_column(node) and not node.args.get("table") else ()

    def uses(self, nodes: Iterable[exp.Expr], effect: Effect = Effect.EXPRESSION) -> Uses:
        """What the expressions read, each with all that happens to it on the way."""
        uses: Uses = []
        # A loop, since a sum of thousands of terms is too deep for recursion.
        pending = [(node, effect) for node in nodes]
        while pending:
            node, effect = pending.pop()
            if isinstance(node, (exp.Alias, exp.Paren)):
                pending.append((node.this, effect))
            elif isinstance(node, exp.Column) and _is_column(node):
                uses += self._column_uses(self.dotted_name(node), effect)
            elif isinstance(node, (exp.Column, exp.Star)):
                star = self.star(node)
                uses += [(star, effect)] if star else syntax.not_understood(f"such a {node.key}")
            elif _reads_no_column(node):
                continue
            elif isinstance(node, exp.Query):
                # Its filter and order pick the value, so it is never a plain copy.
                uses.append((self._read_query(node), effect | Effect.EXPRESSION))
            elif column := self._misread_column(node):
                uses.append((column, effect | Effect.EXPRESSION))
            elif gap := _doubt(node):
                uses += gap
            else:
                effect |= _effect_of(node)
                pending += [(child, effect) for child in _operands(node)]
                uses += self._uses_beside_operands(node, effect)
        return uses

    def _column_uses(self, name: Name, effect: Effect) -> Uses:
        if name[-1].lower() == UNPARSED:
            return unknown("The SQL parser cannot read this column's expression.")
        if name[0].lower() in self.variables:
            return unknown(f"{name[0]} may be a variable of the script, not a column.")
        if len(name) > 1 and name[-1].lower() in ("nextval", "currval"):
            return syntax.not_understood("a sequence")
        return [(name, effect)]

    def _uses_beside_operands(self, node: exp.Expr, effect: Effect) -> Uses:
        """What a named window reads, and the x in `x.f()` where that may be a column."""
        if isinstance(node, exp.Window):
            return self.windows.get(node.alias.lower(), [])
        prefix = self._prefix(node) if self._rules.columns_have_methods else ()
        # dbo is SQL Server's default schema.
        return [(Prefix(prefix), effect)] if prefix and prefix != ("dbo",) else []

    def _prefix(self, node: exp.Expr) -> Name:
        """The dotted name before the function in `t.x.f()`, if the node is such a call."""
        if not _is_prefixed_call(node):
            return ()
        return tuple(map(self.name, node.this.find_all(exp.Identifier, bfs=False)))

    def _misread_column(self, node: exp.Expr) -> Name:
        """A column that the parser takes for something else.

        In `f(x -> 'key')` it takes x for a lambda's parameter, and in Teradata's `t.x (integer)`
        for a function.
        """
        if isinstance(node, exp.Lambda) and len(node.expressions) == 1:
            is_json = not node.this.find(exp.Identifier) and node.this.find(exp.Literal)
            return (self.name(node.expressions[0]),) if is_json else ()
        if self._rules.converts_in_brackets:
            call = node.expression if _is_prefixed_call(node) else node
            first = call.expressions[:1] if isinstance(call, exp.Anonymous) else []
            if first and syntax.CONVERSION_WORDS.match(first[0].sql()):
                return (*self._prefix(node), self._fold(call.name))
        return ()

    def _shown(self, node: exp.Expr) -> str | None:
        """The node's SQL. This can alter the node, so it comes after all reading of it."""
        try:
            sql = " ".join(self._generator.sql(node).split())
        except Exception:  # sqlglot cannot write all that it reads, and no edge depends on this.
            return None
        if UNPARSED in sql:
            return None
        if _TAKES_A_SECRET.search(sql):
            sql = _QUOTED_TEXT.sub("'***'", sql)
        is_long = len(sql) > MAX_SHOWN_SQL_CHARACTERS
        return f"{sql[: MAX_SHOWN_SQL_CHARACTERS - 1]}…" if is_long else sql


@cache
def _generator_of(dialect: type[Dialect]) -> Generator:
    """DuckDB's takes longer to make than a model takes to parse."""
    return dialect().generator(comments=False)


def _doubt(node: exp.Expr) -> Uses:
    """A gap, if the node could read a column that is not among its children."""
    if not isinstance(node, syntax.OPERATIONS) or isinstance(node, syntax.NAME_LOOKUPS):
        return syntax.not_understood(node.key)
    # A function that is given only constants may take them for names, as `dictGet('t', 'x')` does.
    is_unknown_call = isinstance(node, exp.Anonymous) and node.expressions
    if is_unknown_call and not node.find(exp.Column, exp.Star, exp.Lambda):
        return unknown(f"It is not known which columns {node.name}(...) reads.")
    return []


def stands_for_several(item: exp.Expr) -> bool:
    """Whether one select item makes several columns, as `* like 'a%'` and `(x).*` do."""
    if isinstance(item, exp.Alias) or _is_column(item):
        return False
    has_star = any(isinstance(child, exp.Star) for child in (item, *item.iter_expressions()))
    return (has_star and not isinstance(item, exp.Func)) or bool(item.find(exp.Columns, exp.Apply))


def reshapes_rows(item: exp.Expr) -> bool:
    """Whether a select item merges rows, as `sum` does, or multiplies them, as `unnest` does."""
    value = _inside(item)
    if _is_column(value):
        return False
    for node in value.walk(prune=_has_rows_of_its_own):
        if isinstance(node, (exp.AggFunc, syntax.ROW_MAKERS)):
            return True
        if isinstance(node, exp.Anonymous) and syntax.ROW_MAKER_NAMES.fullmatch(node.name):
            return True
    return False


def _has_rows_of_its_own(node: exp.Expr) -> bool:
    return isinstance(node, (exp.Query, exp.Window))


def _inside(node: exp.Expr) -> exp.Expr:
    """The value under any alias, brackets and casts."""
    while isinstance(node, (exp.Alias, exp.Paren, exp.Cast)):
        node = node.this
    return node


def _is_column(node: exp.Expr) -> bool:
    return type(node) is exp.Column and type(node.this) is exp.Identifier


def is_dotted_name(node: exp.Expr | None) -> bool:
    if isinstance(node, exp.Dot):
        return is_dotted_name(node.this) and is_dotted_name(node.expression)
    return type(node) is exp.Identifier


def _is_prefixed_call(node: exp.Expr) -> bool:
    """`name.f(x)`, where the name may be a schema's or a column's."""
    is_call = isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func)
    return is_call and is_dotted_name(node.this)


def _picked(node: exp.Expr) -> exp.Expr:
    """The x of `any_value(x)`, `max_by(x, y)` or `array_agg(x)[0]`, or else the node itself."""
    node = _without_modifiers(node)
    if isinstance(node, (exp.AnyValue, exp.ArgMax, exp.ArgMin)) and not node.args.get("count"):
        return _without_modifiers(node.this)
    if isinstance(node, exp.Bracket) and node.expressions and node.expressions[0].is_int:
        array = _without_modifiers(node.this)
        if isinstance(array, exp.ArrayAgg):
            return _without_modifiers(array.this)
    return node


def _without_modifiers(node: exp.Expr) -> exp.Expr:
    """`x` from `(x ignore nulls order by y limit 1)` and the like."""
    while isinstance(node, (exp.Paren, exp.IgnoreNulls, exp.Order, exp.Limit, exp.HavingMax)):
        node = node.this
    return node


def _reads_no_column(node: exp.Expr) -> bool:
    if isinstance(node, exp.Identifier):
        return _is_label(node)
    # `count(*)` and `exists (select * ...)` look only at rows.
    if isinstance(node, exp.Count):
        return isinstance(node.this, exp.Star)
    if isinstance(node, exp.Exists):
        return isinstance(node.this, exp.Select) and node.this.is_star
    return isinstance(node, (syntax.LITERALS, syntax.SETTINGS))


def _is_label(name: exp.Identifier) -> bool:
    """Whether a bare name is an alias, a key, a collation, a function or a lambda's parameter."""
    if name.arg_key == "alias" or isinstance(name.parent, (exp.PropertyEQ, exp.Collate)):
        return True
    if name.arg_key == "this" and isinstance(name.parent, exp.Anonymous):
        return True
    function = name.find_ancestor(exp.Lambda)
    while function:
        if name.name.lower() in (parameter.name.lower() for parameter in function.expressions):
            return True
        function = function.find_ancestor(exp.Lambda)
    return False


def _operands(node: exp.Expr) -> Iterable[exp.Expr]:
    if _is_prefixed_call(node):
        return [node.expression]
    if isinstance(node, exp.Dot) and not isinstance(node.expression, exp.Func):
        return [node.this]  # `(x).field` reads only x.
    return node.iter_expressions()


def _effect_of(node: exp.Expr) -> Effect:
    if type(node) in (exp.Cast, exp.TryCast, exp.Convert):
        return _effect_of_cast(node)
    if isinstance(node, syntax.TIDYING):
        others = (child for child in node.iter_expressions() if child is not node.this)
        is_plain = _is_column_or_constant if isinstance(node, exp.Coalesce) else _is_constant
        return Effect.TIDIED if all(map(is_plain, others)) else Effect.EXPRESSION
    return Effect.AGGREGATE if isinstance(node, syntax.AGGREGATES) else Effect.EXPRESSION


def _effect_of_cast(node: exp.Expr) -> Effect:
    target = node.this if isinstance(node, exp.Convert) else node.args.get("to")
    options = {name for name, value in node.args.items() if value}
    # With a format, a cast can keep as little as the month of a date.
    if not isinstance(target, exp.DataType) or options - {"this", "to", "expression", "safe"}:
        return Effect.EXPRESSION
    family = target.this.name if isinstance(target.this, exp.DType) else "other"
    return cast_effect(family, *(parameter.name for parameter in target.expressions))


def _is_column_or_constant(node: exp.Expr) -> bool:
    return _is_column(node) or _is_constant(node)


def _is_constant(node: exp.Expr) -> bool:
    while isinstance(node, (exp.Paren, exp.Neg, exp.Cast)):
        node = node.this
    return isinstance(node, syntax.LITERALS)
