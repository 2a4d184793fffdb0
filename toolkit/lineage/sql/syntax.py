"""The syntax that the tracer understands. Whatever is not listed here becomes a gap.

The names are those of sqlglot's node classes and of their arguments. Before adding one, make sure
that it cannot change what a column's name means, and that any column it reads is a child node.
"""

import re

from sqlglot import exp

from toolkit.lineage.sql.effects import RESHAPED, Effect
from toolkit.lineage.sql.outline import Uses, unknown

# Clauses that leave values alone, with what they do to rows.
ROW_CLAUSES = {
    **dict.fromkeys(["where", "prewhere", "having", "qualify"], Effect.FILTERED),
    **dict.fromkeys(["limit", "offset", "sample", "partition"], Effect.FILTERED),
    **dict.fromkeys(["group", "distinct", "connect"], RESHAPED),
    # Time travel reads other rows than the table has now.
    **dict.fromkeys(["version", "when", "system_time"], RESHAPED),
}
_ORDERS = {"order", "sort", "cluster", "distribute"}
_HINTS = {
    "hint",
    "hints",
    "locks",
    "settings",
    "options",
    "operation_modifiers",
    "indexed",
    "format",
}
_OF_QUERY = {"with_", *ROW_CLAUSES, *_ORDERS, *_HINTS}
_OF_SOURCE = {"this", "alias", "joins", "laterals", "pivots", *ROW_CLAUSES}
_OF_SET_OPERATION = {"this", "expression", "by_name", *_OF_QUERY}

# The nodes that give a query its shape, with the arguments that each may have.
ARGUMENTS: dict[type[exp.Expr], set[str]] = {
    exp.Select: {"expressions", "kind", "from_", "joins", "laterals", "windows", "for_"}
    | _OF_QUERY,
    exp.Union: _OF_SET_OPERATION,
    exp.Intersect: _OF_SET_OPERATION,
    exp.Except: _OF_SET_OPERATION,
    exp.With: {"expressions", "recursive"},
    exp.CTE: {"this", "alias", "materialized", "scalar"},
    exp.Subquery: _OF_SOURCE | _OF_QUERY,
    exp.Table: {"db", "catalog", "only", "ordinality", *_OF_SOURCE, *_HINTS},
    exp.Final: _OF_SOURCE,
    exp.Stream: _OF_SOURCE,
    exp.TableFromRows: _OF_SOURCE,
    exp.Lateral: {"view", "outer", "cross_apply", "ordinality", *_OF_SOURCE},
    exp.Unnest: {"expressions", "explode_array", *_OF_SOURCE},
    exp.Values: {"expressions", *_OF_SOURCE, *_OF_QUERY},
    exp.Join: {"this", "expressions", "side", "kind", "method", "on", "using", "match_condition"}
    | {"global_", "hint", "directed"},
    exp.Pivot: {"this", "alias", "expressions", "fields", "using", "group", "columns", "with_"}
    | {"unpivot", "into", "include_nulls", "default_on_null"}
    | {"identify_pivot_strings", "prefixed_pivot_columns", "pivot_column_naming"},
    exp.Ordered: {"this", "desc", "nulls_first"},
    exp.Star: {"except_", "replace", "rename"},
}
JOIN_WORDS = {
    *("", "LEFT", "RIGHT", "FULL", "INNER", "OUTER", "CROSS", "NATURAL"),
    *("SEMI", "ANTI", "ANY", "ALL", "ASOF", "POSITIONAL", "ARRAY", "STRAIGHT_JOIN"),
}
# What may stand beside a model's query. Any other statement could change the tables that it reads.
OTHER_STATEMENTS = (exp.Declare, exp.Set, exp.Semicolon)

# Expressions whose value depends only on their child nodes.
OPERATIONS = (
    *(exp.Func, exp.Binary, exp.Unary, exp.Predicate, exp.Tuple, exp.Bracket, exp.Slice),
    *(exp.Interval, exp.AtTimeZone, exp.FromTimeZone, exp.FormatPhrase, exp.JSONKeyValue),
    *(exp.Window, exp.WindowSpec, exp.WithinGroup, exp.Filter, exp.Where, exp.HavingMax),
    *(exp.Distinct, exp.Order, exp.Ordered, exp.Limit, exp.IgnoreNulls, exp.RespectNulls),
    *(exp.Lambda, exp.FormatJson, exp.JSONValue, exp.XMLNamespace, exp.Variadic),
    *(exp.ExplodeOuter, exp.TranslateCharacters),
)
# Functions that are given the name of what they read.
NAME_LOOKUPS = (exp.Columns, exp.DynamicIdentifier, exp.NextValueFor)
LITERALS = (
    *(exp.Literal, exp.Null, exp.Boolean, exp.National, exp.RawString, exp.UnicodeString),
    *(exp.HexString, exp.BitString, exp.ByteString, exp.Heredoc, exp.Introducer),
)
# Parts of an expression that read no column: types, units, paths and declared output columns.
SETTINGS = (
    *(exp.DataType, exp.Var, exp.IntervalSpan, exp.WeekStart, exp.JSONPath, exp.OnCondition),
    *(exp.ColumnDef, exp.OpenJSONColumnDef, exp.JSONSchema, exp.JSON, exp.JSONExtractQuote),
    *(exp.CharacterSet, exp.OverflowTruncateBehavior),
)

AGGREGATES = (exp.AggFunc, exp.WithinGroup, exp.Filter)
# These mostly keep what their first argument means, if the others are constants or, in coalesce,
# columns to fall back on.
TIDYING = (exp.Trim, exp.Lower, exp.Upper, exp.Initcap, exp.Coalesce, exp.Nullif, exp.Round)
# Among the output columns, these make several rows of one.
ROW_MAKERS = (exp.UDTF, exp.ExplodeOuter, exp.Inline, exp.GenerateSeries)
ROW_MAKER_NAMES = re.compile(
    r"(?i)jsonb?_(array_elements|each|object_keys|(to|populate)_recordset)\w*"
    r"|regexp_(split_to_table|matches)|string_to_table|generate_subscripts|stack|inline_outer"
)
# In a query with CONNECT BY, these look like columns.
HIERARCHY_WORDS = ("level", "prior", "connect_by_isleaf", "connect_by_iscycle")
# In Teradata's `x (integer)` and `x (date, uppercase)`, the first word in the brackets.
CONVERSION_WORDS = re.compile(
    r"(?i)((byte|small|big)?int(eger)?|dec(imal)?|num(ber|eric)|float|real|double|[bc]lob|json|xml"
    r"|(var)?(char|byte|graphic)|character|chr|date|time(stamp)?|interval|period"
    r"|uppercase|uc|(not )?(casespecific|cs))\b"
)
# ClickHouse's SETTINGS that drop rows.
_FILTERING_SETTINGS = ("final", "limit", "offset", "additional_table_filters")

_SPELLED = {"match": "MATCH_RECOGNIZE"}


def not_understood(what: str) -> Uses:
    """A gap that names a piece of syntax."""
    name = _SPELLED.get(what, what.strip("_").replace("_", " ").upper())
    return unknown(f"The SQL uses syntax that cannot be traced: {name}.")


def unlisted_part(node: exp.Expr) -> str | None:
    """The name of the node, or of its first argument, that `ARGUMENTS` does not list."""
    allowed = ARGUMENTS.get(type(node))
    if allowed is None:
        return node.key
    for name, value in node.args.items():
        if value and name not in allowed:
            return name
    order = node.args.get("order")
    return next(filter(None, map(unlisted_part, order.expressions)), None) if order else None


def row_effect(node: exp.Expr) -> Effect:
    """What the clauses of a query or a table do to its rows."""
    effect = Effect.NONE
    for name, clause in node.args.items():
        if clause and name in ROW_CLAUSES and not _is_always_true(clause):
            effect |= ROW_CLAUSES[name]
    if any(each.this.name in _FILTERING_SETTINGS for each in node.args.get("settings") or ()):
        effect |= Effect.FILTERED
    return effect


def _is_always_true(clause: object) -> bool:
    """Macros write `where true` or `where 1 = 1`, so that they can add conditions with `and`."""
    if not isinstance(clause, exp.Where):
        return False
    whole = clause.this.unnest()
    return all(map(_is_true, whole.flatten() if isinstance(whole, exp.And) else [whole]))


def _is_true(condition: exp.Expr) -> bool:
    if isinstance(condition, exp.EQ):
        return isinstance(condition.this, exp.Literal) and condition.this == condition.expression
    return isinstance(condition, exp.Boolean) and bool(condition.this)
