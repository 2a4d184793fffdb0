"""What a column does to its upstream's values."""

from enum import IntEnum


class Kind(IntEnum):
    """From the weakest change to the strongest. Along a path, the strongest one counts."""

    COPY = 0
    RENAME = 1
    CAST = 2
    UNKNOWN = 3
    EXPRESSION = 4
    AGGREGATE = 5


KINDS = tuple(kind.name.lower() for kind in Kind)
# Over these, a column still means what its upstream means.
SAFE_KINDS = KINDS[: Kind.UNKNOWN]
# What else an edge says of its two columns. `Lineage` explains each.
FACTS = ("filtered", "joined", "regrained", "union_branch", "harmless", "converted")
