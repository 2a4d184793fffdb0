"""From what happens to a column's parents, to the kind and the facts of each edge."""

from functools import cache
from typing import NamedTuple

from toolkit.lineage.kinds import FACTS
from toolkit.lineage.sql.casts import casts_in
from toolkit.lineage.sql.effects import CHANGED, COMPUTED, Effect
from toolkit.lineage.sql.relation import Parents


class Edge(NamedTuple):
    """One parent of a column: a node's unique id and a column. `facts` follow `FACTS`."""

    parent: str
    column: str
    kind: str
    facts: tuple[bool, ...]


def edges_of(name: str, parents: Parents, has_gap: bool) -> list[Edge]:
    """The edges into the column `name`."""
    is_union = not has_gap and all(map(_is_copied_into_a_union, parents.values()))
    return [
        Edge(
            parent, column, _kind(effect, column.lower() != name.lower()), _facts(effect, is_union)
        )
        for (parent, column), effect in parents.items()
    ]


# A project has few different effects, and flags are slow to test, so the answers are kept.
@cache
def _is_copied_into_a_union(effect: Effect) -> bool:
    return Effect.UNION in effect and not effect & CHANGED


@cache
def _kind(effect: Effect, is_renamed: bool) -> str:
    if Effect.AGGREGATE in effect:
        return "aggregate"
    if effect & CHANGED:
        return "expression"
    if casts_in(effect):
        return "cast"
    return "rename" if is_renamed else "copy"


@cache
def _facts(effect: Effect, is_union: bool) -> tuple[bool, ...]:
    facts = {
        "filtered": Effect.FILTERED in effect,
        "joined": Effect.JOINED in effect,
        "regrained": Effect.REGRAINED in effect,
        "union_branch": is_union,
        "harmless": effect & CHANGED == Effect.TIDIED,
        "converted": Effect.CONVERTED in effect and not effect & COMPUTED,
    }
    return tuple(facts[name] for name in FACTS)
