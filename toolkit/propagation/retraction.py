"""Which of our earlier copies a result shows should go. Not knowing is no reason."""

import numpy as np
import polars as pl

from toolkit.lineage.graph import COLUMN
from toolkit.propagation import engine, safety
from toolkit.propagation.network import NO_TEXT, Array, Flag
from toolkit.propagation.outcomes import FANOUT, REASONS, TIME
from toolkit.propagation.reach import Reach

_ORIGIN = ["origin_dataset", "origin_column"]


def outdated(reach: Reach, copies: pl.DataFrame) -> pl.DataFrame:
    """Those of `copies` to retract, each with the `reason` that its column is not filled now.

    A copy stays while its origin is in a table that the lineage does not cover, or still has
    that text and may yet be connected to it; but not on a column that is now computed.

    Args:
        reach: The latest result.
        copies: `dataset`, `column`, `origin_dataset`, `origin_column`, `description`, whether it
            `came_down` from a parent, and whether it is `typed` into DataHub at its origin.
    """
    network, unsure = reach.network, _unsure(reach)
    # These stops depend on the catalog at hand or on the order of names, and not on the text.
    by_chance = np.isin(reach.outcomes, [safety.NO_FIELD, FANOUT, TIME])
    computed = network.edges.filter(pl.col("flags") & Flag.TRANSFORMED > 0)["target"].to_numpy()
    nodes = network.nodes.select(
        *COLUMN,
        reason=REASONS["reason"].gather(reach.outcomes),
        _unsure=unsure | by_chance,
        _empty=network.shown == NO_TEXT,
        _computed=np.isin(network.home, network.home[computed]),
    )
    origins = network.nodes.select(*COLUMN, _text="description", _origin_unsure=unsure)
    origins = origins.rename(dict(zip(COLUMN, _ORIGIN, strict=True)))
    whole = network.nodes.filter("resolved", pl.col("column").is_null())["dataset"].implode()
    unseen = pl.col("_origin_unsure").is_null() & ~pl.col("origin_dataset").is_in(whole)
    same = pl.col("description").eq_missing(pl.col("_text"))
    # dbt's lineage does not show what people have typed.
    unseen |= pl.col("typed") & ~same
    spared = unseen | (same & pl.any_horizontal("_unsure", "_origin_unsure"))
    spared &= ~pl.all_horizontal("came_down", "_computed")
    return (
        copies.join(nodes.filter(reach.covered), on=COLUMN, nulls_equal=True)
        .join(reach.backfill, on=COLUMN, how="anti", nulls_equal=True)
        .join(origins, on=_ORIGIN, how="left", nulls_equal=True)
        .filter(~(pl.col("_empty") & spared.fill_null(False)))
        .select(*copies.columns, "reason")
        .sort(COLUMN)
    )


def _unsure(reach: Reach) -> Array:
    """For each node, whether it lies behind unknown lineage, or in a table that has none."""
    network, home = reach.network, reach.network.home
    source, target, flags = (column.to_numpy() for column in network.edges)
    unknown = target[flags & safety.doubts(reach.options) & Flag.UNKNOWN > 0]
    behind = engine.spread(network, np.union1d(np.flatnonzero(~network["resolved"]), unknown))
    table = network.nodes["dataset"].rle_id().to_numpy()[home]
    crossing = home[source] != home[target]
    linked = np.isin(table, table[np.r_[source[crossing], target[crossing]]])
    return np.asarray(np.isin(home, home[behind]) | ~linked)
