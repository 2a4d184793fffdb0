"""What happens to a column on its way through a model's SQL, and the edges that say so."""

from enum import IntFlag, auto
from functools import cache
from typing import NamedTuple, TypeAlias

from toolkit.lineage.kinds import FACTS


class Effect(IntFlag):
    """Each step adds its flags with `|`, so a column ends up with all that happened to it."""

    NONE = 0

    # What happens to the values. With none of these, they are copied or only cast.
    TIDIED = auto()  # by trim, lower, coalesce with a constant and the like
    CONVERTED = auto()  # by a cast that changes the meaning
    EXPRESSION = auto()
    AGGREGATE = auto()

    # What happens to the rows.
    FILTERED = auto()  # some may be dropped
    JOINED = auto()  # they come from a joined table, not from the driving one
    REGRAINED = auto()  # a row may stand for something else than before
    UNION = auto()  # they are one branch of a union

    # What the values are cast to. Whether that changes their meaning depends on the parent's
    # type, which is not known while the SQL is being read.
    TO_BOOLEAN = auto()
    TO_INTEGER = auto()
    TO_DECIMAL = auto()
    TO_DATE = auto()
    TO_TIME = auto()
    TO_TIMESTAMP = auto()
    TO_TEXT = auto()
    TO_SHORT_TEXT = auto()
    TO_OTHER = auto()

    # Combining flags is slow, happens for every column at every step, and has few outcomes.
    __or__ = cache(IntFlag.__or__)


COMPUTED = Effect.EXPRESSION | Effect.AGGREGATE
CHANGED = COMPUTED | Effect.TIDIED | Effect.CONVERTED
CAST = Effect(sum(effect for effect in Effect if effect >= Effect.TO_BOOLEAN))
# Grouping merges rows, and unnesting drops those whose array is empty.
RESHAPED = Effect.FILTERED | Effect.REGRAINED

# What happens to each column, which is named by its node's unique id and its own name.
Parents: TypeAlias = dict[tuple[str, str], Effect]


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
    if effect & CAST:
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
