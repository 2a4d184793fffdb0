"""Which of the action's writes we publish, and why not the others."""

import numpy as np

from toolkit.propagation.engine import NO_LIMIT, Trail
from toolkit.propagation.network import NO_TEXT, Array, Flag, Network
from toolkit.propagation.options import Options

_FLAGGED = {
    Flag.OVERTAKEN: "passes another description",
    Flag.SIDEWAYS: "goes up, then down",
    Flag.UNKNOWN: "edge of unknown kind",
    Flag.PARTIAL: "partly unknown lineage",
    Flag.TRANSFORMED: "expression or aggregate",
}
# What becomes of a text that has reached a column, from the best outcome to the worst.
VERDICTS = (
    "backfilled",
    "equally near origins disagree",
    "another origin is nearer",
    "not in DataHub's schema",
    *_FLAGGED.values(),
    "has its own description",
)
BACKFILLED, DISPUTED, FARTHER, NO_FIELD, *_, DOCUMENTED = range(len(VERDICTS))


def doubts(options: Options) -> int:
    """The flags of a path along which the value may change."""
    return Flag.TRANSFORMED | Flag.PARTIAL | (0 if options.trust_unknown else Flag.UNKNOWN)


def objections(network: Network, trail: Trail, options: Options) -> Array:
    """The verdict on each row taken alone: BACKFILLED where nothing speaks against it."""
    verdict = np.where(network["in_schema"][network.home[trail.node]], BACKFILLED, NO_FIELD)
    flags = trail.flags & (doubts(options) | Flag.SIDEWAYS | Flag.OVERTAKEN)
    for flag, reason in _FLAGGED.items():
        verdict[flags & flag > 0] = VERDICTS.index(reason)
    return np.where(network.shown[trail.node] == NO_TEXT, verdict, DOCUMENTED)


def nearest(network: Network, trail: Trail) -> tuple[Array, Array]:
    """For each row: whether no origin is nearer to its column, and whether the nearest differ.

    At equal distance, text from where the values come from beats text that has climbed.
    """
    home, text = network.home[trail.node], network.text[trail.origin]
    remoteness = 2 * trail.distance + (trail.flags & Flag.CLIMBED > 0)
    near = remoteness == least(home, remoteness, network)[home]
    differs = near & (text != least(home[near], text[near], network)[home])
    disputed = np.zeros(len(network.home), bool)
    disputed[home[differs]] = True
    return near, disputed[home]


def judge(network: Network, trail: Trail, options: Options) -> tuple[Array, Array]:
    """The verdict on each row, and the rows to publish: one for each column, in name order."""
    verdict = objections(network, trail, options)
    rows = np.flatnonzero(verdict == BACKFILLED)
    near, disputed = nearest(network, trail.take(rows))
    verdict[rows] = np.select([~near, disputed], [FARTHER, DISPUTED], BACKFILLED)
    rows = rows[near & ~disputed]
    home = network.home[trail.node[rows]]
    # The write to the twin that we publish to carries the attribution that the action would give.
    order = np.argsort(home != trail.node[rows], kind="stable")
    return verdict, rows[order[np.unique(home[order], return_index=True)[1]]]


def least(nodes: Array, values: Array, network: Network) -> Array:
    """The smallest of the values given for each node of the network; NO_LIMIT where none is."""
    smallest = np.full(len(network.home), NO_LIMIT)
    np.minimum.at(smallest, nodes, values.astype(np.int64))
    return smallest
