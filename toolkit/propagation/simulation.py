"""The action's walk and our routes together: what is published at given limits, and why not more.

`routes` decides which text a column should get. The limits never change that text. They decide only
whether it gets there, as they would for the action.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from msgspec.structs import replace

from toolkit.propagation.engine import Trail, walk
from toolkit.propagation.network import NONE, Array, Move, Network
from toolkit.propagation.options import LIMITS, NO_LIMIT, RELATIONSHIPS, Options
from toolkit.propagation.routes import Inheritance, Routes
from toolkit.propagation.safety import NO_DOUBT, REASONS, Reason, Travelling
from toolkit.urns import field_urn

_NO_LIMITS: dict[str, Any] = dict.fromkeys(LIMITS, NO_LIMIT)
# A column is blamed on the first of these changes that would fill it.
_RAISED: dict[Reason, dict[str, Any]] = {
    Reason.DEPTH: {"max_propagation_depth": NO_LIMIT},
    Reason.TIME: {"max_propagation_time_millis": NO_LIMIT},
    Reason.FANOUT: {"max_propagation_fanout": NO_LIMIT},
    Reason.RELATIONSHIP: {"column_propagation_relationships": RELATIONSHIPS},
    Reason.LIMITS: _NO_LIMITS | {"column_propagation_relationships": RELATIONSHIPS},
}


class Arrivals(NamedTuple):
    """For each node, the write that brings it its column's text. Infinite where none does."""

    row: Array
    depth: Array
    # The latest moment at which the action decided on a write on the way.
    sent_at: Array

    def within(self, options: Options) -> Array:
        in_time = self.sent_at < options.max_propagation_time_millis
        return np.asarray((self.depth <= options.depth_limit) & in_time)


@dataclass(frozen=True, eq=False)
class Simulation:
    """One setting of the options, on one network."""

    inheritance: Inheritance
    options: Options
    # From every described column, as the action would walk, and from the other starts of routes.
    trail: Trail

    @classmethod
    def run(cls, inheritance: Inheritance, options: Options) -> Self:
        network, inheritance = inheritance.network, inheritance.with_options(options)
        described = np.flatnonzero(inheritance.covered & (network.text != NONE))
        starts = np.r_[described, _starts(inheritance, inheritance.routes.has_text)]
        return cls(inheritance, options, walk(network, starts, options))

    @property
    def network(self) -> Network:
        return self.inheritance.network

    @cached_property
    def is_action_write(self) -> Array:
        """For each row of the trail, whether DataHub's own action would make that write."""
        return np.asarray((self.trail.depth > 0) & (self.network.text[self.trail.origin] != NONE))

    @cached_property
    def arrivals(self) -> Arrivals:
        """When each column's text gets to it, going by the action's walk.

        The action does not cross a union, so the walk begins again there. The depth and the time
        then go on counting from the union's deepest and latest branch.
        """
        network, trail, inheritance = self.network, self.trail, self.inheritance
        branch, union = _union_branches(inheritance)
        branch_start = inheritance.downward.start[network.home[branch]]
        # One more row, for a text that never arrives: NONE picks the last item of an array.
        depth, sent_at = np.r_[trail.depth, np.inf], np.r_[trail.sent_at(), np.inf]
        heard_at = np.r_[np.where(trail.depth > 0, trail.millis, -np.inf), np.inf]
        branch_row = self._rows_of(inheritance.downward)[branch]
        # For each start of a walk, how deep and how late the text already is there.
        depth_before, sent_before = np.zeros(len(network)), np.full(len(network), -np.inf)
        # Unions can be made from unions. Each round settles one more level of them.
        while True:
            through = depth_before[branch_start] + depth[branch_row] + 1
            sent = np.maximum(sent_before[branch_start], heard_at[branch_row])
            if (through <= depth_before[union]).all() and (sent <= sent_before[union]).all():
                break
            np.maximum.at(depth_before, union, through)
            np.maximum.at(sent_before, union, sent)
        row, start = self._rows_of(inheritance.routes), inheritance.routes.start[network.home]
        sent = np.maximum(sent_before[start], sent_at[row])
        return Arrivals(row, depth_before[start] + depth[row], sent)

    def _rows_of(self, routes: Routes) -> Array:
        """For each node, the row of the trail that comes to it from the start of its route."""
        trail = self.trail
        rows = np.flatnonzero(trail.origin == routes.start[self.network.home[trail.node]])
        row_of_node = np.full(len(self.network), NONE)
        row_of_node[trail.node[rows]] = rows
        return row_of_node

    @cached_property
    def may_fill(self) -> Array:
        """The homes that have a safe text and a place for it, whatever the limits."""
        return np.asarray(self.inheritance.is_writable & self.inheritance.routes.has_text)

    @cached_property
    def filled(self) -> Array:
        """The homes that we publish to."""
        arrived = self.network.with_twins(self.arrivals.within(self.options))
        return np.asarray(self.may_fill & (arrived | self.inheritance.accepted))

    @cached_property
    def for_review(self) -> Array:
        """The homes of the empty columns that have a proposal."""
        inheritance = self.inheritance
        is_empty = inheritance.is_writable & self.network.is_column & ~self.filled
        return np.asarray(is_empty & inheritance.proposals.has_text)

    def doubts(self, trail: Trail) -> tuple[Array, Array]:
        """For each row of a walk: the worst doubt on its way, and whether the value is kept."""
        network, inheritance, rules = self.network, self.inheritance, self.inheritance.rules
        sender = trail.node[trail.parent]
        doubt = np.full(len(sender), NO_DOUBT, np.int8)
        gives_own = (
            network.is_described[sender] & ~rules.texts.is_placeholder[network.shown[sender]]
        )
        says_otherwise = network.text[network.shown[sender]] != network.text[trail.origin]
        doubt[gives_own & says_otherwise] = Reason.OVERTAKEN
        crosses = network.home[trail.node] != network.home[sender]
        # Siblings that are not one another's only twin may be different tables.
        doubt[crosses & (trail.edge == NONE)] = Reason.PARTIAL
        doubt[rules.texts.is_placeholder[trail.origin]] = Reason.PLACEHOLDER
        doubt[inheritance.rejected[trail.node]] = Reason.REJECTED

        keeps_value = np.ones(len(sender), bool)
        on_edge = trail.edge != NONE
        keeps_value[on_edge] = rules["value_doubt"][trail.edge[on_edge]] == NO_DOUBT
        climbed, joined = np.zeros((2, len(sender)), bool)
        first_rows = np.searchsorted(trail.depth, np.arange(1, trail.depth.max(initial=0) + 2))
        # One depth at a time, each row takes over what its parent has met, and adds its own hop.
        for first, stop in pairwise(first_rows):
            parent = trail.parent[first:stop]
            climbed[first:stop], joined[first:stop] = climbed[parent], joined[parent]
            keeps_value[first:stop] &= keeps_value[parent]
            doubt[first:stop] = np.maximum(doubt[first:stop], doubt[parent])
            rows = first + np.flatnonzero(crosses[first:stop] & on_edge[first:stop])
            edge, goes_up = trail.edge[rows], trail.move[rows] == Move.UP
            about_grain = rules.texts.is_about_grain[trail.origin[rows]]
            texts = Travelling(about_grain, climbed[rows], joined[rows])
            doubt[rows] = np.maximum(doubt[rows], rules.doubt(edge, goes_up, texts))
            climbed[rows] |= goes_up
            joined[rows] |= rules["joined"][edge]
        return doubt, keeps_value

    @cached_property
    def _own_doubts(self) -> tuple[Array, Array]:
        return self.doubts(self.trail)

    @cached_property
    def verdicts(self) -> Array:
        """For each row of the trail, FILLED if we publish that text there, or else why not."""
        network, trail, routes = self.network, self.trail, self.inheritance.routes
        home, doubt = network.home[trail.node], self._own_doubts[0]
        is_published = self.filled[home]
        is_published &= network.text[trail.origin] == network.text[routes.origin[home]]
        verdict = np.full(len(home), Reason.FARTHER.value)
        # Each line overrides those above it.
        verdict[routes.disputed[home]] = Reason.DISPUTED
        verdict[~network["in_schema"][home]] = Reason.NO_FIELD
        verdict[is_published] = Reason.FILLED
        is_doubted = (doubt != NO_DOUBT) & ~(is_published & self.inheritance.only_by_accept[home])
        verdict[is_doubted] = doubt[is_doubted]
        verdict[network.is_described[home]] = Reason.DESCRIBED
        return verdict

    @cached_property
    def best_verdicts(self) -> Array:
        """For each home, the best verdict on what the action writes there; ALONE if nothing."""
        home, origin = self.network.home[self.trail.node], self.network.home[self.trail.origin]
        rows = self.is_action_write & (home != origin)
        best = np.full(len(self.network), Reason.ALONE.value)
        np.minimum.at(best, home[rows], self.verdicts[rows])
        best[self.filled] = Reason.FILLED
        return best

    @cached_property
    def outcomes(self) -> Array:
        """For each node, the Reason that tells what became of it and its twin."""
        network, inheritance = self.network, self.inheritance
        outcome = np.where(network.is_described, Reason.DESCRIBED, self.best_verdicts)

        def explain(columns: Array, reason: Reason) -> None:
            outcome[columns & (outcome == Reason.ALONE)] = reason

        explain(~inheritance.covered, Reason.OFF)
        explain(inheritance.rejected, Reason.LEFT_OUT)
        for reason, raised in _RAISED.items():
            options = replace(self.options, **raised)
            if options != self.options:
                explain(self._would_fill(outcome == Reason.ALONE, options), reason)
        # Whatever stops a text at one column also keeps it from the copies of that column.
        copies = network.is_only_upstream
        has_several = network.with_twins(network.edges["target"].to_numpy()[~copies])
        blocked = has_several & ~inheritance.routes.has_text[network.home]
        explain(network.downstream_of(blocked, over=copies), Reason.SEVERAL)
        explain(network.downstream_of(~network["resolved"], over=copies), Reason.UNRESOLVED)
        offered = inheritance.routes.origin != NONE
        below_a_text = network.downstream_of(offered & ~inheritance.routes.climbed)
        explain(offered | below_a_text, Reason.NO_SAFE_PATH)
        return np.asarray(outcome[network.home])

    def _would_fill(self, wanted: Array, options: Options) -> Array:
        """Which of the wanted columns other options would fill."""
        inheritance = self.inheritance.with_options(options)
        wanted = wanted & inheritance.is_writable & inheritance.routes.has_text
        if not wanted.any():
            return wanted
        trail = walk(self.network, _starts(inheritance, wanted), options)
        return np.asarray(wanted & Simulation(inheritance, options, trail).filled)

    def writes(self, rows: Array) -> pl.DataFrame:
        """Some rows of the trail, as `Reach.frame` shows them."""
        network, trail = self.network, self.trail.take(rows)
        via = np.where(trail.depth > 1, self.trail.node[trail.parent], NONE)
        senders, sender = np.unique(via, return_inverse=True)
        urn = pl.coalesce(field_urn(pl.col("dataset"), pl.col("column")), "dataset")
        return network.columns_of(trail.origin, "origin_").with_columns(
            *network.columns_of(trail.node),
            depth=trail.depth,
            via=network.columns_of(senders).select(urn).to_series().gather(sender),
            relationship=pl.Series(RELATIONSHIPS).gather(trail.move),
            safe=self._own_doubts[1][rows],
            verdict=REASONS["reason"].gather(self.verdicts[rows]),
            millis=trail.millis,
            description=network.nodes["description"].gather(trail.origin),
        )

    @cached_property
    def backfill(self) -> pl.DataFrame:
        """The filled homes, each with its text and the attribution that the action would give."""
        network, trail, routes = self.network, self.trail, self.inheritance.routes
        homes = np.flatnonzero(self.filled)
        # The write to the home itself gives the attribution. Failing that, the one to its twin.
        is_in_limits = self.arrivals.within(self.options)
        written = np.arange(len(network))
        twins = np.flatnonzero(is_in_limits & ~is_in_limits[network.home])
        written[network.home[twins]] = twins
        row, depth = self.arrivals.row[written[homes]], self.arrivals.depth[written[homes]]
        via, move = trail.node[trail.parent[row]], trail.move[row]

        # The action makes no write to a union, nor to a column that only `accept` fills.
        is_ours = ~is_in_limits[written[homes]] | (trail.depth[row] == 0)
        accepted = self.inheritance.accepted[homes] & is_ours
        relationships, by_name = pl.Series([*RELATIONSHIPS, "same name"]), len(RELATIONSHIPS)
        via[is_ours], move[is_ours] = routes.previous[homes[is_ours]], Move.DOWN
        if accepted.any():
            proposals = self.inheritance.proposals
            depth[accepted] = routes.distance[homes[accepted]]
            move[accepted & proposals.climbed[homes]] = Move.UP
            move[accepted & (proposals.doubt[homes] >= Reason.ANCESTOR_NAME)] = by_name
        return network.columns_of(homes).with_columns(
            network.nodes["description"].gather(routes.origin[homes]),
            *network.columns_of(routes.origin[homes], "origin_"),
            *network.columns_of(np.where(depth > 1, via, NONE), "via_"),
            depth=depth.astype(np.int32),
            relationship=relationships.gather(move),
        )

    def coverage(self, limits: list[tuple[int, int]]) -> pl.DataFrame:
        """Counts for each pair of depth and time limits, none wider than this simulation's.

        Either limit only cuts the end off an origin's queue of events, so one walk serves them all.
        """
        depths_at = {millis: self._depths_needed(millis) for millis in {pair[1] for pair in limits}}
        counts = [
            [int(needed.searchsorted(max(depth, 1), "right")) for needed in depths_at[millis]]
            for depth, millis in limits
        ]
        total = int(self.network.is_column_home.sum())
        described = int((self.network.is_column_home & self.network.is_described).sum())
        return pl.DataFrame(counts, ["writes", "reached", "safe"], orient="row").with_columns(
            unsafe=pl.col("reached") - pl.col("safe"),
            described=described,
            columns=total,
            coverage=(pl.col("safe") + described) / max(total, 1),
        )

    def _depths_needed(self, millis: int) -> list[Array]:
        """At a time limit, the sorted depths of the writes, the columns reached, and the filled."""
        network, trail, arrivals = self.network, self.trail, self.arrivals
        written = self.is_action_write & (trail.sent_at() < millis)
        to_fill = np.where(self.inheritance.accepted, 0, np.inf)
        in_time = np.flatnonzero((arrivals.sent_at < millis) & self.may_fill[network.home])
        np.minimum.at(to_fill, network.home[in_time], arrivals.depth[in_time])
        to_reach = to_fill.copy()
        np.minimum.at(to_reach, network.home[trail.node[written]], trail.depth[written] * 1.0)
        is_empty = network.is_column_home & ~network.is_described
        return [
            np.sort(each) for each in (trail.depth[written], to_reach[is_empty], to_fill[is_empty])
        ]


def _union_branches(inheritance: Inheritance) -> tuple[Array, Array]:
    """For each edge into a union that has a text: the branch's node, and the union's home."""
    rules, routes = inheritance.rules, inheritance.downward
    child = rules["child"]
    is_start = (routes.start[child] == child) & (routes.previous[child] != NONE)
    branches = rules["is_link"] & is_start & ~inheritance.only_by_accept[child]
    return rules["source"][branches], child[branches]


def _starts(inheritance: Inheritance, columns: Array) -> Array:
    """The nodes to walk from, to learn whether some columns' texts get to them."""
    branch_homes = inheritance.network.home[_union_branches(inheritance)[0]]
    starts = (inheritance.routes.start[columns], inheritance.downward.start[branch_homes])
    return np.concatenate(starts)
