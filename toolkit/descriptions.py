"""Which of a column's or a table's descriptions DataHub shows.

DataHub can hold several, on either of a table's two twins. Reading lineage, simulating and
planning all ask this module, so that they agree on what a reader sees.
"""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import polars as pl


class Origin(IntEnum):
    """Where a description comes from. Each hides those below it."""

    TYPED = 1  # an edit to the table or its schema, made in DataHub
    INGESTED = 2  # from dbt's YAML or a warehouse comment
    UI_ENTRY = 3  # a person's entry in the `documentation` list
    PROPAGATED = 4  # an entry copied along lineage, by us or by DataHub's action
    OTHER_ENTRY = 5
    INFERRED = 6  # a machine's guess, which open-source DataHub never shows


class Description(NamedTuple):
    """One candidate. `millis` is when it was written, where DataHub records that."""

    text: str
    origin: Origin
    on_primary_twin: bool = True
    millis: int = 0


def shown(candidates: Iterable[Description]) -> Description | None:
    """The description that a reader sees: by origin, then the primary twin's, then the newest.

    An empty text counts only if it was typed: clearing a description hides the others.
    """
    visible = [
        each
        for each in candidates
        if each.origin != Origin.INFERRED and (each.text or each.origin == Origin.TYPED)
    ]
    return min(visible, key=_rank, default=None)


def shown_text(text: pl.Expr, on_primary_twin: pl.Expr, column: pl.Expr) -> pl.Expr:
    """`shown` for a frame with a row for each twin of each `column`.

    The texts must be of equal origin. In a `Lineage` they are, since its readers leave out a text
    that one of another origin hides.
    """
    primary_text = pl.when(on_primary_twin).then(text).max().over(column)
    return pl.coalesce(primary_text, text.max().over(column))


def _rank(description: Description) -> tuple[int, bool, int]:
    return description.origin, not description.on_primary_twin, -description.millis
