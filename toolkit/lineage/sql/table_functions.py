"""Reads the sources that make columns of their own: VALUES, UNNEST, functions and pivots."""

from sqlglot import exp

from toolkit.lineage.sql.dialects import Rules
from toolkit.lineage.sql.effects import RESHAPED, Effect
from toolkit.lineage.sql.expressions import ExpressionReader
from toolkit.lineage.sql.outline import Item, Select, Source, Star, unknown

_NOT_ARGUMENTS = ("alias", "joins", "laterals", "offset", "pivots")
# Given only constants, these make up their rows. Any other function then reads data from somewhere.
_GENERATORS = (exp.Values, exp.Unnest, exp.Explode, exp.Generator, exp.GenerateSeries)


def read_function(
    node: exp.Expr, columns: list[str], reader: ExpressionReader, rules: Rules
) -> Select:
    """VALUES, UNNEST or a table function. `columns` are the names that its alias gives them."""
    is_wrapped = isinstance(node, (exp.Table, exp.Lateral, exp.TableFromRows))
    call = node.this.unnest() if is_wrapped else node
    arguments = [
        argument.expression if isinstance(argument, exp.EQ) else argument  # as in header = true
        for argument in call.iter_expressions()
        if argument.arg_key not in _NOT_ARGUMENTS
    ]
    uses = reader.uses([call] if isinstance(call, (exp.Dot, exp.Column)) else arguments)
    if not uses and not isinstance(call, _GENERATORS):
        uses = unknown(f"It comes from {_described(call)}.", "Declare that data as a dbt source.")
    if isinstance(call, exp.Explode):
        columns = columns or list(rules.flatten_columns)

    if isinstance(call, exp.Values):
        rows = (row.expressions or [row] for row in arguments)
        uses_by_column = [reader.uses(cells) for cells in zip(*rows, strict=False)]
    elif isinstance(call, exp.Unnest) and len(arguments) == len(columns):
        uses_by_column = [reader.uses([array]) for array in arguments]
    else:
        uses_by_column = [uses] * len(columns)
    items: list[Item | Star] = list(map(Item, columns, uses_by_column))
    if isinstance(counter := call.args.get("offset"), exp.Identifier):
        items.append(Item(reader.name(counter), uses))
    names_them_all = columns and not rules.unnest_adds_fields
    return Select(items, rest=None if names_them_all else uses)


def _described(call: exp.Expr) -> str:
    """Arguments and paths are left out, since they can hold a key or a signed URL."""
    if isinstance(call, exp.Func):
        return f"the table function {call.sql().partition('(')[0].lower()}"
    return "a file, a stage or a variable"


def read_pivot(pivot: exp.Expr, sources: list[Source], reader: ExpressionReader) -> Select:
    """PIVOT or UNPIVOT. It uses up some columns of its sources, keeps the rest, and adds others."""
    for source in sources:
        source.effect |= RESHAPED
    fields = pivot.args.get("fields") or []  # each is `for name in (values)`
    if pivot.args.get("unpivot"):
        into = pivot.args.get("into")
        made = [into] if into else [*(field.this for field in fields), *pivot.expressions]
        used_up = [value for field in fields for value in field.expressions] or pivot.expressions
        names = [reader.name(name) for node in made for name in node.find_all(exp.Identifier)]
        uses = reader.uses(
            value.this if isinstance(value, exp.PivotAlias) else value for value in used_up
        )
    else:
        aggregates = pivot.args.get("using") or pivot.expressions
        used_up = [*aggregates, *pivot.expressions, *(field.this for field in fields)]
        names = _pivoted_names(pivot, reader)
        uses = reader.uses(aggregates, Effect.AGGREGATE)

    gone = [(column.name.lower(),) for node in used_up for column in node.find_all(exp.Column)]
    kept: list[Item | Star] = [Star(excluded=list(gone))]
    if group := pivot.args.get("group"):
        kept = [reader.item(key) for key in group.expressions]
    depends_on_the_data = any(field.find(exp.PivotAny, exp.Query) for field in fields)
    if depends_on_the_data or not names:
        return Select(kept, sources, rest=uses)
    added = [Item(name, uses, is_aggregate=not pivot.args.get("unpivot")) for name in names]
    return Select([*kept, *added], sources)


def _pivoted_names(pivot: exp.Expr, reader: ExpressionReader) -> list[str]:
    """sqlglot works the names out, but for some warehouses calls `'p' as q` just that, not q."""
    aliased_values = [
        value
        for field in pivot.args.get("fields") or ()
        for value in field.expressions
        if isinstance(value, exp.PivotAlias)
    ]
    aliases = {value.sql(): reader.name(value.args["alias"]) for value in aliased_values}
    names = []
    for column in pivot.args.get("columns") or ():
        name = column.name
        # The longest first, since `1 AS a` is also a part of `11 AS ab`.
        for written in sorted(aliases, key=len, reverse=True):
            name = name.replace(written, aliases[written])
        names.append(reader.name(column) if name == column.name else name)
    return names
