"""What a join does to the rows on each side, and which side is only looked up."""

import re

from sqlglot import exp

from toolkit.lineage.sql.effects import Effect
from toolkit.lineage.sql.outline import Source, Table

# What a join does to the sources on its left, and to the one on its right. An inner or a cross
# join has no side. Any join can also repeat rows.
_EFFECTS_OF_SIDE = {
    "": (Effect.FILTERED, Effect.FILTERED | Effect.JOINED),
    "LEFT": (Effect.NONE, Effect.FILTERED | Effect.JOINED),
    "RIGHT": (Effect.FILTERED | Effect.JOINED, Effect.NONE),
    "FULL": (Effect.NONE, Effect.JOINED),
}
# `id`, or `customer_id`, whose subject is `customer`.
_KEY = re.compile(r"_?(?P<subject>.*?)_?(id|key|sk|pk|code)")


def affect(sources: list[Source], effect: Effect) -> None:
    for source in sources:
        source.effect |= effect


def joined(left: list[Source], right: list[Source], side: str) -> list[Source]:
    """The sources of both sides, with what the join does to their rows."""
    on_left, on_right = _EFFECTS_OF_SIDE[side]
    affect(left, on_left | Effect.REGRAINED)
    affect(right, on_right | Effect.REGRAINED)
    return left + right


def side_of(join: exp.Join, left: list[Source], right: list[Source]) -> str:
    """LEFT, RIGHT or FULL for an outer join, however it is written."""
    if join.this.args.get("cross_apply") is False:  # OUTER APPLY
        return "LEFT"
    if join.side or join.args.get("on"):
        return join.side
    # Oracle's `b.id(+)` makes b the optional table, wherever FROM lists it.
    optional = {c.table.lower() for c in _matched_columns(join) if c.args.get("join_mark")}
    if optional & set(map(_alias, right)):
        return "LEFT"
    return "RIGHT" if optional >= set(map(_alias, left)) else ""


def may_look_up_the_left(join: exp.Join, right: list[Source]) -> bool:
    """Whether the right side of an inner join may be the one that drives the query.

    The order of an inner join's tables means nothing. The right one is known to be looked up
    only if it is matched on its own key.
    """
    first = right[0]
    is_function = first.lateral and not isinstance(join.this, exp.Subquery)
    if is_function or join.method in ("ASOF", "POSITIONAL"):
        return False
    columns = _matched_columns(join)
    keys = first.using or [c.name.lower() for c in columns if c.table.lower() == _alias(first)]
    is_matched = bool(keys or first.natural or any(not column.table for column in columns))
    return is_matched and not any(_is_own_key(key, first) for key in keys)


def _matched_columns(join: exp.Join) -> list[exp.Column]:
    """The columns in a join's condition. After a comma, those that WHERE compares in pairs."""
    if on := join.args.get("on"):
        return list(on.find_all(exp.Column))
    where = join.parent and join.parent.args.get("where")
    if not where or join.args.get("using"):
        return []
    compared = (list(each.find_all(exp.Column)) for each in where.find_all(exp.EQ, exp.Between))
    return [column for columns in compared if len(columns) > 1 for column in columns]


def _is_own_key(column: str, source: Source) -> bool:
    """Whether a column is named as `id` or `customer_id` is in `stg_customers`."""
    key = _KEY.fullmatch(column)
    if not key:
        return False
    table = source.query.name[-1].lower() if isinstance(source.query, Table) else ""
    subject = key["subject"]
    spellings = (subject, f"{subject}s", f"{subject}es", f"{subject.removesuffix('y')}ies")
    return not subject or any(name.endswith(spellings) for name in (table, _alias(source)))


def _alias(source: Source) -> str:
    return source.alias[-1].lower() if source.alias else ""
