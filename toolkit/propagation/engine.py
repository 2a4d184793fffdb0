"""The walk that DataHub's action makes.

The action keeps a queue of events. For each event it writes the text to the column's children, its
parent and its sibling, and each write joins the queue as a new event. So a text spreads one depth
at a time. We work out a whole depth at once, for all origins, and keep the order of the queue.
"""

from typing import NamedTuple, Self

import numpy as np

from toolkit.errors import ToolkitError
from toolkit.graphs import ranges
from toolkit.propagation.network import NONE, Array, Move, Network
from toolkit.propagation.options import NO_LIMIT, RELATIONSHIPS, Options

# About a gigabyte of working arrays.
MAX_HOPS = 30_000_000


class Trail(NamedTuple):
    """A row for each origin, at depth 0, and for each write that follows from it."""

    origin: Array
    node: Array
    # The row whose event caused this write.
    parent: Array
    move: Array
    edge: Array
    depth: Array
    # When the write arrives, on the simulated clock.
    millis: Array

    @classmethod
    def start(cls, origins: Array) -> Self:
        """The rows of some origins. As after a sibling hop, their texts may go up or down."""
        nodes, size = origins.astype(np.int32), len(origins)
        return cls(
            origin=nodes,
            node=nodes,
            parent=np.arange(size),
            move=np.full(size, Move.SIBLING, np.int8),
            edge=np.full(size, NONE, np.int32),
            depth=np.zeros(size, np.int32),
            millis=np.zeros(size),
        )

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(values[rows] for values in self))

    def sent_at(self) -> Array:
        """When the action decided on each write. It never checks the time for a first hop."""
        return np.where(self.depth > 1, self.millis[self.parent], -np.inf)


def walk(network: Network, origins: Array, options: Options) -> Trail:
    """Every write that follows from a description at each of `origins`, in order of depth."""
    events = Trail.start(np.unique(origins))
    levels, first_row = [events], 0
    visited = _Visited(len(network), events)
    writes_by_origin = np.zeros(len(network), np.int64)
    for depth in range(1, options.depth_limit + 1):
        event, hop = _hops_to_try(network, events, writes_by_origin, options)
        visit = visited.key(events.origin[event], network.hops.target[hop])
        is_new = ~visited.contains(visit)
        event, hop, visit = event[is_new], hop[is_new], visit[is_new]
        written = _written(visit, event, network.hops.move[hop], options.max_propagation_fanout)
        event, hop, visit = event[written], hop[written], visit[written]
        if not len(hop):
            break
        origin = events.origin[event]
        nth_write = writes_by_origin[origin] + _position_in_run(origin) + 1
        np.add.at(writes_by_origin, origin, 1)
        writes = Trail(
            origin=origin,
            node=network.hops.target[hop],
            parent=first_row + event,
            move=network.hops.move[hop],
            edge=network.hops.edge[hop],
            depth=np.full(len(hop), depth, np.int32),
            millis=depth * float(options.hop_millis) + nth_write * float(options.write_millis),
        )
        visited.add(visit, still_walking=origin)
        levels.append(writes)
        first_row += len(events.node)
        events = writes
    return Trail.joined(levels)


def widest_fanout(trail: Trail) -> int:
    """The most children that one event wrote to. No larger limit would change the trail."""
    return int(np.bincount(trail.parent[trail.move == Move.DOWN]).max(initial=1))


def narrowed(network: Network, trail: Trail, options: Options) -> Trail:
    """The trail at a smaller fan-out, no longer in order of depth.

    Only the origins that went over the new limit walk again.
    """
    is_over = np.zeros(len(network), bool)
    for move in (Move.DOWN, Move.UP):
        fanouts = np.bincount(trail.parent[trail.move == move], minlength=len(trail.node))
        is_over[trail.origin[fanouts > options.max_propagation_fanout]] = True
    is_kept = ~is_over[trail.origin]
    kept, again = trail.take(is_kept), walk(network, np.flatnonzero(is_over), options)
    new_row = np.cumsum(is_kept) - 1
    kept = kept._replace(parent=new_row[kept.parent])
    return Trail.joined([kept, again._replace(parent=again.parent + len(kept.node))])


class _Visited:
    """The set of (origin, node) pairs so far: the action never writes one text to a node twice."""

    def __init__(self, node_count: int, start: Trail) -> None:
        self._node_count = np.int64(node_count)
        self._keys = np.sort(self.key(start.origin, start.node))

    def key(self, origin: Array, node: Array) -> Array:
        return np.asarray(origin * self._node_count + node)

    def contains(self, keys: Array) -> Array:
        nearest = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.asarray(self._keys[nearest] == keys)

    def add(self, keys: Array, still_walking: Array) -> None:
        # Forgetting the origins that have finished keeps one long chain from slowing the rest.
        needed = np.isin(self._keys // self._node_count, still_walking, kind="table")
        self._keys = np.sort(np.r_[self._keys[needed], keys], kind="stable")


def _hops_to_try(
    network: Network, events: Trail, writes_by_origin: Array, options: Options
) -> tuple[Array, Array]:
    """The hops that follow from some events, in the action's order, each with its event."""
    first, number = network.hops.first[events.node], network.hops.number[events.node]
    # A text does not turn round between two lineage hops.
    number[events.move == Move.UP, Move.DOWN] = 0
    number[events.move == Move.DOWN, Move.UP] = 0
    number[:, ~np.isin(RELATIONSHIPS, options.column_propagation_relationships)] = 0
    is_late = (events.depth > 0) & (events.millis >= options.max_propagation_time_millis)
    number[is_late] = 0
    # A column with a million children should cost only what the fan-out allows. The action passes
    # over a child that has the text already, or that gets it just now by an upward or sibling hop.
    # Each node visited so far accounts for at most those three.
    may_pass_over = 3 * (writes_by_origin[events.origin] + 1)
    enough = min(options.max_propagation_fanout, NO_LIMIT) + may_pass_over
    number[:, Move.DOWN] = np.minimum(number[:, Move.DOWN], enough)
    if number.sum() > MAX_HOPS:
        raise ToolkitError(
            f"Propagation would try more than {MAX_HOPS:,} hops at one depth. "
            "Lower max_propagation_fanout or max_propagation_depth, or leave out siblings."
        )
    event = np.repeat(np.arange(len(events.node)), number.sum(axis=1))
    return event, ranges(first.ravel(), (first + number).ravel())


def _written(visit: Array, event: Array, move: Array, fanout: int) -> Array:
    """Which hops to unvisited nodes are written: the first to each node, within the fan-out."""
    written = is_first(visit)
    # The limit is on the writes that one event makes in one direction. Siblings do not count.
    is_cut = np.zeros(len(visit), bool)
    for direction in (Move.DOWN, Move.UP):
        counted = np.flatnonzero((move == direction) & (written | (fanout == 0)))
        is_cut[counted] = _position_in_run(event[counted]) >= fanout
    if is_cut.any():
        # A node that the limit cut off stays open to a later hop.
        written[is_cut] = False
        written[~is_cut] = is_first(visit[~is_cut])
    return written


def is_first(values: Array) -> Array:
    """For each item, whether no earlier one is equal to it."""
    first = np.zeros(len(values), bool)
    first[np.unique(values, return_index=True)[1]] = True
    return first


def _position_in_run(values: Array) -> Array:
    """For sorted values, how many equal ones come before each: 5, 5, 8 gives 0, 1, 0."""
    return np.asarray(np.arange(len(values)) - np.searchsorted(values, values))
