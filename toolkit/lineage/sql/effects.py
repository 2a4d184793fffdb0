"""What happens to a column on its way through a model's SQL."""

from enum import IntFlag, auto
from functools import cache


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
# Grouping merges rows, and unnesting drops those whose array is empty.
RESHAPED = Effect.FILTERED | Effect.REGRAINED
