"""From writes to columns: what became of each one, and how many that makes at given limits."""

from functools import lru_cache

import numpy as np
import polars as pl

from toolkit.propagation import engine, safety
from toolkit.propagation.engine import Trail
from toolkit.propagation.network import NO_TEXT, Array, Network
from toolkit.propagation.options import RELATIONSHIPS, Options
from toolkit.propagation.safety import BACKFILLED, DOCUMENTED, VERDICTS

# Where several of these hold for a column, it gets the first.
STOPS = (
    "switched off",
    "depth limit",
    "time limit",
    "fan-out limit",
    "relationship switched off",
    "several upstreams",
    "unknown lineage",
    "no documented relative",
)
OFF, DEPTH, TIME, FANOUT, RELATIONSHIP, SEVERAL, UNRESOLVED, ALONE = (
    len(VERDICTS) + position for position in range(len(STOPS))
)
_STATUS = ["filled", *["withheld"] * (DOCUMENTED - 1), "described", *["unreached"] * len(STOPS)]
REASONS = pl.DataFrame({"status": _STATUS, "reason": [*VERDICTS, *STOPS]})
# For each reason, how telling an example it makes: 0 is the most.
INTEREST = np.array([("withheld", "filled", "described", "unreached").index(s) for s in _STATUS])


def outcomes(network: Network, trail: Trail, verdicts: Array, options: Options) -> Array:
    """For each node, the row of REASONS that tells what became of it and its twin."""
    home = network.home
    late = (trail.millis >= options.max_propagation_time_millis) & (trail.depth > 0)
    deep = trail.depth >= max(options.max_propagation_depth, 1)
    limit = np.select([deep, late], [DEPTH, TIME], FANOUT)
    # Many origins can stop at one node for the same reason.
    _, rows = np.unique((limit * len(home) + trail.node) * 3 + trail.move, return_index=True)
    row, hop = engine.next_hops(network, trail, rows)
    refused = ~np.isin(network.hop_target[hop], trail.node, kind="table")
    target, move = network.hop_target[hop[refused]], network.hop_move[hop[refused]]
    allowed = np.isin(RELATIONSHIPS, options.column_propagation_relationships)
    cause = np.where(allowed[move], limit[row[refused]], RELATIONSHIP)
    upstreams = np.bincount(network.edges["target"].to_numpy(), minlength=len(home))
    # A stop is also the reason for every column that lies behind it.
    stopped = {
        OFF: np.flatnonzero(~engine.switched_on(network, options)),
        SEVERAL: engine.spread(network, np.flatnonzero(upstreams > 1)),
        UNRESOLVED: engine.spread(network, np.flatnonzero(~network["resolved"])),
    } | {c: engine.spread(network, target[cause == c], move[cause == c]) for c in np.unique(cause)}
    reason = safety.least(home[trail.node], verdicts, network).clip(max=ALONE)
    for stop, nodes in stopped.items():
        reason[home[nodes]] = reason[home[nodes]].clip(max=stop)
    return np.where(network.shown == NO_TEXT, reason[home], DOCUMENTED)


def coverage(
    network: Network, trail: Trail, options: Options, limits: list[tuple[int, int]]
) -> pl.DataFrame:
    """Counts for each pair of depth and time limits, none wider than those `trail` was made with.

    Either limit only cuts the end off an origin's queue of events, so one walk serves them all.
    """
    objection = safety.objections(network, trail, options)
    sent = np.where(trail.depth > 1, trail.millis[trail.parent], -1)
    home = network.home[trail.node]
    empty = (objection != DOCUMENTED) & network.is_column[home]
    eligible = empty & (objection == BACKFILLED)
    # Only a column that is offered two texts can be disputed.
    texts = network.text[trail.origin]
    rivals = eligible & (texts != safety.least(home[eligible], texts[eligible], network)[home])
    contested = np.flatnonzero(eligible & np.isin(home, home[rivals], kind="table"))

    @lru_cache(1)
    def first_depths(millis: int) -> list[Array]:
        made = (rows & (sent < millis) for rows in (empty, eligible))
        firsts = [safety.least(home[rows], trail.depth[rows], network) for rows in made]
        writes = trail.depth[(sent < millis) & (trail.depth > 0)]
        return [np.bincount(depths[depths < engine.NO_LIMIT]) for depths in (writes, *firsts)]

    counts = {}
    for depth, millis in sorted(set(limits), key=lambda limit: limit[1]):
        writes, reached, safe = (at[: max(depth, 1) + 1].sum() for at in first_depths(millis))
        made = (trail.depth[contested] <= max(depth, 1)) & (sent[contested] < millis)
        rivalry = trail.take(contested[made])
        disputed = network.home[rivalry.node[safety.nearest(network, rivalry)[1]]]
        counts[depth, millis] = (writes, reached, safe - len(np.unique(disputed)))
    rows = np.array([counts[limit] for limit in limits])
    total = int(network.counted.sum())
    described = int((network.counted & (network.shown != NO_TEXT)).sum())
    return pl.DataFrame(rows, ["writes", "reached", "safe"], orient="row").with_columns(
        unsafe=pl.col("reached") - pl.col("safe"),
        described=described,
        columns=total,
        coverage=(pl.col("safe") + described) / max(total, 1),
    )
