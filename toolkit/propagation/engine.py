"""The walk that DataHub's action makes.

For one description, the action does this:

    queue = [the origin]
    for event in queue:
        if the event is not the origin, and is at the depth limit or past the time limit: skip it
        for each child (up to the fan-out), then the parent, then the sibling:
            if it does not have this text yet: write the text there, and add it to the queue

So a text spreads one depth at a time, and the writes at one depth are the events of the next. A
loop like that is too slow for a million columns. `walk` works out a whole depth at once, for all
origins, in arrays that keep the order of the queue.
"""

from typing import NamedTuple, Self

import numpy as np

from toolkit.errors import ToolkitError
from toolkit.graphs import ranges
from toolkit.propagation.network import NONE, Array, Move, Network, is_first, pair_key
from toolkit.propagation.options import NO_LIMIT, RELATIONSHIPS, Options

# About a gigabyte of working arrays.
MAX_HOPS = 30_000_000


class Trail(NamedTuple):
    """A table with a row for each origin, at depth 0, and for each write, in order of depth."""

    origin: Array
    # The node that is written to.
    node: Array
    # The row of the event that caused this write. An origin is its own parent.
    parent: Array
    # The hop that made it, as in `Hops`.
    move: Array
    edge: Array
    depth: Array
    # When the write arrives, on the simulated clock.
    millis: Array

    def take(self, rows: Array) -> Self:
        return type(self)(*(values[rows] for values in self))

    def sent_at(self) -> Array:
        """When the action checked the time limit for each write. A first hop has no check."""
        return np.where(self.depth > 1, self.millis[self.parent], -np.inf)


def walk(network: Network, origins: Array, options: Options) -> Trail:
    """Every write that follows from a description at each of `origins`."""
    hops, events = network.hops, _origin_rows(origins)
    levels, first_event_row = [events], 0
    visited = _Visited(events)
    writes_by_origin = np.zeros(len(network), np.int64)
    for depth in range(1, options.depth_limit + 1):
        # Item i of these arrays says: row `event[i]` of `events` tries hop number `hop[i]`.
        event, hop = _hops_to_try(network, events, writes_by_origin, options)
        is_new = ~visited.contains(events.origin[event], hops.target[hop])
        event, hop = event[is_new], hop[is_new]
        visit = pair_key(events.origin[event], hops.target[hop])
        is_written = _is_written(visit, event, hops.move[hop], options.max_propagation_fanout)
        event, hop = event[is_written], hop[is_written]
        if not len(hop):
            break

        origin = events.origin[event]
        nth_write = writes_by_origin[origin] + _equals_before(origin) + 1
        np.add.at(writes_by_origin, origin, 1)
        writes = Trail(
            origin=origin,
            node=hops.target[hop],
            parent=first_event_row + event,
            move=hops.move[hop],
            edge=hops.edge[hop],
            depth=np.full(len(hop), depth, np.int32),
            millis=depth * float(options.hop_millis) + nth_write * float(options.write_millis),
        )
        visited.add(writes)
        levels.append(writes)
        first_event_row += len(events.node)
        events = writes
    return Trail(*map(np.concatenate, zip(*levels, strict=True)))


def _origin_rows(origins: Array) -> Trail:
    nodes = np.unique(origins).astype(np.int32)
    size = len(nodes)
    return Trail(
        origin=nodes,
        node=nodes,
        parent=np.arange(size),
        # As after a hop to a sibling, the text may go either up or down.
        move=np.full(size, Move.SIBLING, np.int8),
        edge=np.full(size, NONE, np.int32),
        depth=np.zeros(size, np.int32),
        millis=np.zeros(size),
    )


class _Visited:
    """The set of (origin, node) pairs so far: the action never writes one text to a node twice."""

    def __init__(self, origins: Trail) -> None:
        # Sorted, with the origin of each key beside it.
        self._keys, self._origins = pair_key(origins.origin, origins.node), origins.origin

    def contains(self, origin: Array, node: Array) -> Array:
        keys = pair_key(origin, node)
        return np.asarray(self._keys.take(self._keys.searchsorted(keys), mode="clip") == keys)

    def add(self, writes: Trail) -> None:
        # An origin with no new write has finished. If it stayed, one long chain of columns would
        # make us sort every other origin's visits again at each depth.
        is_needed = np.isin(self._origins, writes.origin, kind="table")
        keys = np.append(self._keys[is_needed], pair_key(writes.origin, writes.node))
        origins = np.append(self._origins[is_needed], writes.origin)
        order = np.argsort(keys, kind="stable")
        self._keys, self._origins = keys[order], origins[order]


def _hops_to_try(
    network: Network, events: Trail, writes_by_origin: Array, options: Options
) -> tuple[Array, Array]:
    """Each event, repeated for each hop that it tries, and those hops, in the action's order."""
    # These have a row for each event, and a column for each move.
    first, number = network.hops.first[events.node], network.hops.number[events.node]
    # A text that has just gone up does not go down next, nor the other way round.
    number[events.move == Move.UP, Move.DOWN] = 0
    number[events.move == Move.DOWN, Move.UP] = 0
    number[:, ~np.isin(RELATIONSHIPS, options.column_propagation_relationships)] = 0
    is_late = (events.depth > 0) & (events.millis >= options.max_propagation_time_millis)
    number[is_late] = 0

    # Of a million children we need try only the fan-out, plus those that may be skipped for having
    # the text. Each node visited can cause three skips: itself, its parent and its sibling.
    nodes_visited = writes_by_origin[events.origin] + 1
    enough = min(options.max_propagation_fanout, NO_LIMIT) + 3 * nodes_visited
    number[:, Move.DOWN] = np.minimum(number[:, Move.DOWN], enough)
    if number.sum() > MAX_HOPS:
        raise ToolkitError(
            f"Propagation would try more than {MAX_HOPS:,} hops at one depth. "
            "Lower max_propagation_fanout or max_propagation_depth, or leave out siblings."
        )
    event = np.repeat(np.arange(len(events.node)), number.sum(axis=1))
    return event, ranges(first.ravel(), (first + number).ravel())


def _is_written(visit: Array, event: Array, move: Array, fanout: int) -> Array:
    """Which hops are written: the first of each (origin, node) `visit` that the fan-out allows.

    The fan-out limits the writes of one event in one direction. It does not apply to siblings.
    """
    is_written, is_cut = is_first(visit), (move != Move.SIBLING) & (fanout == 0)
    for direction in (Move.DOWN, Move.UP):
        counted = np.flatnonzero(is_written & (move == direction))
        is_cut[counted] = _equals_before(event[counted]) >= fanout
    if is_cut.any():
        # A node that the limit cut off can still be written by a later hop.
        is_written[is_cut] = False
        is_written[~is_cut] = is_first(visit[~is_cut])
    return is_written


def _equals_before(values: Array) -> Array:
    """For sorted values, how many equal ones come before each: 5, 5, 8 gives 0, 1, 0."""
    return np.asarray(np.arange(len(values)) - np.searchsorted(values, values))
