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
from toolkit.lineage.sql.outline import Item, Name, Query, Star, Uses, unknown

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
        return Item(name, uses, self._shown(node), row_of, is_aggregate)

    def _column_item(self, node: exp.Expr, column: exp.Expr) -> Item:
        """`t.x` or `t.x as y`. Most output columns are like this, so it has a quicker way."""
        assert isinstance(column, exp.Column)
        parts, alias = self.dotted_name(column), node.args.get("alias")
        name = self.name(alias) if alias else parts[-1]
        uses = self._column_uses(parts, Effect.NONE)
        if column.name == UNPARSED:
            return Item(name if alias else None, uses)
        sql = ".".join([part.name for part in column.parts]) + (
            f" AS {alias.name}" if alias else ""
        )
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
        node = _without_modifiers(node)
        if isinstance(node, exp.AnyValue):
            node = _without_modifiers(node.this)
        elif isinstance(node, exp.Bracket) and node.expressions and node.expressions[0].is_int:
            array = _without_modifiers(node.this)
            if isinstance(array, exp.ArrayAgg):
                node = _without_modifiers(array.this)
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
            elif gap := self._doubt(node):
                uses += gap
            elif column := _json_column(node):
                uses.append(((self.name(column),), effect | Effect.EXPRESSION))
            else:
                effect |= _effect_of(node)
                pending += [(child, effect) for child in _operands(node)]
                if isinstance(node, exp.Window):
                    uses += self.windows.get(node.alias.lower(), [])
        return uses

    def _column_uses(self, name: Name, effect: Effect) -> Uses:
        if name[-1].lower() == UNPARSED:
            return unknown("The SQL parser cannot read this column's expression.")
        if name[0].lower() in self.variables:
            return unknown(f"{name[0]} may be a variable of the script, not a column.")
        if len(name) > 1 and name[-1].lower() in ("nextval", "currval"):
            return syntax.not_understood("a sequence")
        return [(name, effect)]

    def _doubt(self, node: exp.Expr) -> Uses:
        """A gap, if the node could read a column that is not among its children."""
        if not isinstance(node, syntax.OPERATIONS) or isinstance(node, syntax.NAME_LOOKUPS):
            return syntax.not_understood(node.key)
        if _is_prefixed_call(node) and not self._is_schema(node.this):
            return unknown("The SQL parser loses the columns in a call such as x.upper().")
        if isinstance(node, exp.Anonymous):
            is_given_constants = node.expressions and not node.find(
                exp.Column, exp.Star, exp.Lambda
            )
            if is_given_constants or self._rules.converts_in_brackets:
                return unknown(f"It is not known which columns {node.name}(...) reads.")
        return []

    def _is_schema(self, prefix: exp.Expr) -> bool:
        """Whether what precedes `.f()` is surely a schema, as SQL Server's default one, dbo, is."""
        return prefix.name == "dbo" if self._rules.columns_have_methods else is_dotted_name(prefix)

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
    return isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func)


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


def _json_column(node: exp.Expr) -> exp.Expr | None:
    """The x in `f(x -> 'key')`, which the parser takes for a lambda that ignores its parameter."""
    if not isinstance(node, exp.Lambda) or len(node.expressions) != 1:
        return None
    is_json = node.this.find(exp.Identifier) is None and node.this.find(exp.Literal) is not None
    return node.expressions[0] if is_json else None


def _operands(node: exp.Expr) -> Iterable[exp.Expr]:
    if isinstance(node, exp.Dot):
        # `schema.f(x)` reads x, and `(x).field` reads x.
        return [node.expression if _is_prefixed_call(node) else node.this]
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
