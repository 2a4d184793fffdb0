"""The walk that DataHub's action makes, for all origins at once."""

from typing import Any, NamedTuple

import numpy as np

from toolkit.errors import ToolkitError
from toolkit.propagation.network import DOWN, NO_TEXT, SIBLING, UP, Array, Flag, Network
from toolkit.propagation.options import LIMITS, RELATIONSHIPS, Options

NO_LIMIT = 2**62
MAX_HOPS = 30_000_000
UNLIMITED: dict[str, Any] = dict.fromkeys(LIMITS, NO_LIMIT)


class Trail(NamedTuple):
    """A row for each origin, at depth 0, and for each write that follows from it."""

    origin: Array
    node: Array
    # The row whose event caused this write.
    parent: Array
    move: Array
    depth: Array
    millis: Array
    # Hops from one table to another: those between twins bring a text no farther.
    distance: Array
    flags: Array

    @classmethod
    def start(cls, origins: Array) -> "Trail":
        """The rows of some origins, in order. Like a sibling hop, a start allows any direction."""
        nodes, zero = origins.astype(np.int32), np.zeros(len(origins), np.int32)
        flags = zero.astype(np.int8)
        return cls(nodes, nodes, zero, flags + SIBLING, zero, zero.astype(float), zero, flags)

    def take(self, rows: Array) -> "Trail":
        return Trail(*(values[rows] for values in self))


def switched_on(network: Network, options: Options) -> Array:
    """For each node, whether the options let its description travel."""
    wanted = np.where(network.is_column, options.columns_enabled, options.datasets_enabled)
    return wanted & options.enabled


def spread(network: Network, nodes: Array, moves: Array | int = DOWN) -> Array:
    """Every node that a text could go on to, with no limits, having come to `nodes` by `moves`."""
    start = Trail.start(nodes)
    # As one origin, they visit each node once between them.
    start = start._replace(origin=0 * start.origin, move=np.broadcast_to(moves, len(nodes)))
    return walk(network, start, Options(**UNLIMITED)).node


def walk(network: Network, level: Trail, options: Options) -> Trail:
    """Go on from each row, one hop a round, keeping the order of the action's event queue."""
    size = np.int64(len(network.home))
    levels, first_row = [level], 0
    seen = np.sort(level.origin * size + level.node)
    writes = np.zeros(size, np.int64)
    allowed = np.isin(RELATIONSHIPS, options.column_propagation_relationships)
    fanout = min(options.max_propagation_fanout, NO_LIMIT)
    # The action checks its limits when it hears of its own write, so the first hop is free.
    for depth in range(1, max(options.max_propagation_depth, 1) + 1):
        in_time = (level.millis < options.max_propagation_time_millis) | (depth == 1)
        rows = np.flatnonzero(in_time)
        # A child is passed over only if it has the text, or gets it by one of two other hops.
        passed_over = 3 * (writes[level.origin[rows]] + 1)
        row, hop = next_hops(network, level, rows, fanout + passed_over)
        key = level.origin[row] * size + network.hop_target[hop]
        new = seen[np.searchsorted(seen, key).clip(max=len(seen) - 1)] != key
        new = np.flatnonzero(new & allowed[network.hop_move[hop]])
        new = new[_written(key[new], row[new], network.hop_move[hop[new]], options)]
        if not len(new):
            break
        before, level = level, _arrive(network, level.take(row[new]), hop[new])
        millis = depth * options.hop_millis + options.write_millis * (
            writes[level.origin] + _place(level.origin) + 1
        )
        np.add.at(writes, level.origin, 1)
        level = level._replace(parent=first_row + row[new], millis=millis.astype(float))
        first_row += len(before.node)
        levels.append(level)
        # Forgetting the origins that have finished keeps one long chain from slowing the rest.
        seen = seen[np.isin(seen // size, level.origin, kind="table")]
        seen = np.sort(np.r_[seen, key[new]], kind="stable")
    return _joined(levels)


def narrowed(network: Network, trail: Trail, options: Options) -> Trail:
    """The trail at a smaller fan-out. Only the origins that exceeded it walk again."""
    senders = trail.parent[trail.move != SIBLING] * 2 + trail.move[trail.move != SIBLING]
    over = np.flatnonzero(np.bincount(senders) > options.max_propagation_fanout) // 2
    origins = np.unique(trail.origin[over])
    kept = ~np.isin(trail.origin, origins, kind="table")
    old, new = trail.take(np.flatnonzero(kept)), walk(network, Trail.start(origins), options)
    old = old._replace(parent=np.cumsum(kept)[old.parent] - 1)
    return _joined([old, new._replace(parent=new.parent + len(old.node))])


def _joined(parts: list[Trail]) -> Trail:
    return Trail(*map(np.concatenate, zip(*parts, strict=True)))


def next_hops(
    network: Network, trail: Trail, rows: Array, most: Array | int = NO_LIMIT
) -> tuple[Array, Array]:
    """Each row with each hop out of its node that does not reverse it; at `most` downward."""
    node, move = trail.node[rows], trail.move[rows]
    first = network.first_hop[3 * node[:, None] + np.arange(4)]
    counts = np.diff(first)
    counts[:, DOWN] = np.minimum(counts[:, DOWN], most) * (move != UP)
    counts[:, UP] *= move != DOWN
    if counts.sum() > MAX_HOPS:
        raise ToolkitError(
            f"Propagation would try more than {MAX_HOPS:,} hops at one depth. "
            "Lower max_propagation_fanout or max_propagation_depth, or leave out siblings."
        )
    row = np.repeat(np.repeat(rows, 3), counts := counts.ravel())
    offset = np.repeat(first[:, :3].ravel() - np.cumsum(counts) + counts, counts)
    return row, offset + np.arange(len(row))


def _written(key: Array, row: Array, move: Array, options: Options) -> Array:
    """Which hops to unvisited nodes get written: the first to each node, within the fan-out."""
    written = _firsts(key)
    # Only writes count towards the fan-out, and a node that it cuts off stays open to later hops.
    counted = np.flatnonzero(written & (move != SIBLING))
    cut = counted[_place(row[counted] * 2 + move[counted]) >= options.max_propagation_fanout]
    if options.max_propagation_fanout == 0:
        cut = np.flatnonzero(move != SIBLING)
    if len(cut):
        kept = np.delete(np.arange(len(key)), cut)
        written[cut], written[kept] = False, _firsts(key[kept])
    return written


def _arrive(network: Network, sender: Trail, hop: Array) -> Trail:
    node, move = network.hop_target[hop], network.hop_move[hop]
    crosses = network.home[node] != network.home[sender.node]
    passed = network.shown[sender.node]
    flags = (
        sender.flags
        | network.hop_flags[hop]
        | Flag.CLIMBED * (crosses & (move == UP))
        | Flag.SIDEWAYS * (crosses & (move == DOWN) & (sender.flags & Flag.CLIMBED > 0))
        | Flag.OVERTAKEN * ((passed != NO_TEXT) & (passed != network.text[sender.origin]))
    )
    return sender._replace(
        node=node,
        move=move,
        depth=sender.depth + 1,
        distance=sender.distance + crosses,
        flags=flags.astype(np.int8),
    )


def _firsts(values: Array) -> Array:
    first = np.zeros(len(values), bool)
    first[np.unique(values, return_index=True)[1]] = True
    return first


def _place(groups: Array) -> Array:
    """The position of each item within its run of equal values."""
    index = np.arange(len(groups))
    starts = np.diff(groups, prepend=-1) != 0
    return np.asarray(index - np.maximum.accumulate(index * starts))
