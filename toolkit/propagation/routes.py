"""Which text each column should get, and by what route, were there no limits.

Texts spread from the described columns, once down and once up, over the edges that `safety` has no
doubt about; the nearer of the two is `safe`. To find `proposals`, they spread again to the columns
that are still empty, over doubtful edges and between columns of the same name.

Twins count as one column here, so the arrays have their values at homes only.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from toolkit.graphs import ranges
from toolkit.propagation.network import NONE, Array, Network, is_first
from toolkit.propagation.options import LIMITS, Options
from toolkit.propagation.safety import NO_DOUBT, WORST_TO_PROPOSE, Reason, Rules, Travelling


class Routes(NamedTuple):
    """For each column, how its text comes to it."""

    # The node whose description it is; NONE if no text comes.
    origin: Array
    # The column before this one.
    previous: Array
    # Where the action's walk has to begin to bring the text here. That is the origin, or else the
    # last column on the way that the action cannot get to: a union, or an accepted proposal.
    start: Array
    # How many tables away the origin is.
    distance: Array
    # Whether it has gone upstream, whether it came through a joined table, and the worst Reason.
    climbed: Array
    joined: Array
    doubt: Array
    # Whether origins with equal claims disagree, here or on the way.
    disputed: Array

    @property
    def has_text(self) -> Array:
        return np.asarray((self.origin != NONE) & ~self.disputed)

    def take(self, rows: Array) -> Self:
        return type(self)(*(values[rows] for values in self))

    def copy(self) -> Self:
        return type(self)(*(values.copy() for values in self))

    def where(self, chosen: Array, others: Self) -> Self:
        """These routes for the chosen columns, and `others` for the rest."""
        pairs = zip(self, others, strict=True)
        return type(self)(*(np.where(chosen, own, other) for own, other in pairs))


class Links(NamedTuple):
    """Steps from one column to another, sorted by `sender`."""

    sender: Array
    receiver: Array
    # The edge that each step crosses. None for steps between columns that only share a name.
    edge: Array | None
    goes_up: bool

    def leaving(self, senders: Array) -> Array:
        return ranges(self.sender.searchsorted(senders), self.sender.searchsorted(senders, "right"))


@dataclass(frozen=True, eq=False)
class Inheritance:
    """The routes that are safe to publish, and those to propose to a person."""

    rules: Rules
    options: Options
    # The nodes to speak of; True for all.
    within: Array | bool = True

    @classmethod
    def of(cls, network: Network, options: Options, within: Array | bool = True) -> Self:
        return cls(Rules(network, options.trust_unknown), options, within)

    def with_options(self, options: Options) -> Self:
        """The inheritance under other options, keeping the work that they do not change."""
        changed = {name for name, _ in options.changed().items() ^ self.options.changed().items()}
        if changed <= set(LIMITS):
            return self
        rules = self.rules
        if "trust_unknown" in changed:
            rules = Rules(self.network, options.trust_unknown)
        return replace(self, rules=rules, options=options)

    @property
    def network(self) -> Network:
        return self.rules.network

    @property
    def is_whole(self) -> bool:
        """Whether this speaks of the whole lineage, and not of one family of columns."""
        return self.within is True

    @cached_property
    def covered(self) -> Array:
        """For each node, whether the options let descriptions travel to it and from it."""
        options = self.options
        wanted = np.where(self.network.is_column, options.columns_enabled, options.datasets_enabled)
        return np.asarray(wanted & options.enabled & self.within)

    @cached_property
    def rejected(self) -> Array:
        return self.network.named_in(self.options.reject)

    @cached_property
    def named_in_accept(self) -> Array:
        return self.network.named_in(self.options.accept)

    @cached_property
    def is_writable(self) -> Array:
        """For each node, whether it is the home of an empty column that may be given a text."""
        network = self.network
        return np.asarray(self._may_take & network["in_schema"] & ~network.is_described)

    @cached_property
    def safe(self) -> Routes:
        """The nearest route that needs no review.

        At equal distance, the text from where the values come from beats one that has climbed.
        """
        above, below = self._from_above, self._from_below
        is_nearer = (below.distance < above.distance) | ~above.has_text
        return below.where((below.origin != NONE) & is_nearer, above)

    @cached_property
    def accepted(self) -> Array:
        """The columns that have a proposal, and that a person has accepted."""
        named = self.named_in_accept & self.is_writable
        return np.asarray(named & self.proposals.has_text) if named.any() else named

    @cached_property
    def only_by_accept(self) -> Array:
        """The accepted columns that would have no text otherwise, whatever the limits."""
        return np.asarray(self.accepted & ~self.safe.has_text)

    @cached_property
    def downward(self) -> Routes:
        """The safe routes downstream, from described columns and from accepted proposals."""
        if not self.only_by_accept.any():
            return self._from_above
        # From here on, such a text is treated as though the person had written it there.
        written = self._origins._replace(
            origin=self.proposals.origin,
            previous=self.proposals.previous,
            start=np.arange(len(self.network)),
            distance=self.proposals.distance,
        )
        return self._spread(written.where(self.only_by_accept, self._origins), self._down)

    @cached_property
    def routes(self) -> Routes:
        """The route that we would publish for each column. Accepting only ever adds to these."""
        return self.downward.where(self.only_by_accept | (self.safe.origin == NONE), self.safe)

    @cached_property
    def proposals(self) -> Routes:
        """The best text for each column, doubtful or not. Each step fills what is still empty."""
        routes = self._widened(self.safe, self._down)
        routes = routes.where(routes.has_text, self._widened(self._from_below, self._up))
        routes = self._widened(routes, self._namesakes())
        routes.doubt[self.safe.disputed & (routes.doubt == NO_DOUBT)] = Reason.DISPUTED
        # It takes the whole project to tell whether all the columns of a name agree.
        return self._with_agreed_names(routes) if self.is_whole else routes

    @cached_property
    def _may_take(self) -> Array:
        """A text passes through a column that has only a placeholder, but not a rejected one."""
        has_own = self._origins.origin != NONE
        return np.asarray(self.network.is_home & self.covered & ~self.rejected & ~has_own)

    @cached_property
    def _origins(self) -> Routes:
        """A route of no steps for each column whose own description may travel."""
        network, size = self.network, len(self.network)
        gives = network.is_home & network.is_described & self.covered & ~self.rejected
        gives &= ~self.rules.texts.is_placeholder[network.shown]
        origin = np.where(gives, network.shown, NONE)
        return Routes(
            origin=origin,
            previous=np.full(size, NONE, np.int32),
            start=origin,
            distance=np.zeros(size, np.int32),
            climbed=np.zeros(size, bool),
            joined=np.zeros(size, bool),
            doubt=np.full(size, NO_DOUBT, np.int8),
            disputed=np.zeros(size, bool),
        )

    @cached_property
    def _from_above(self) -> Routes:
        return self._spread(self._origins, self._down)

    @cached_property
    def _from_below(self) -> Routes:
        return self._spread(self._origins, self._up)

    @cached_property
    def _down(self) -> Links:
        return self._links("downstream", "parent", "child")

    @cached_property
    def _up(self) -> Links:
        return self._links("upstream", "child", "parent")

    def _links(self, relationship: str, sender: str, receiver: str) -> Links:
        is_on = relationship in self.options.column_propagation_relationships
        edge = np.flatnonzero(self.rules["is_link"] & is_on)
        edge = edge[np.argsort(self.rules[sender][edge], kind="stable")]
        goes_up = relationship == "upstream"
        return Links(self.rules[sender][edge], self.rules[receiver][edge], edge, goes_up)

    def _spread(self, given: Routes, links: Links, *, with_doubts: bool = False) -> Routes:
        """Pass texts along links, one table a round, to the columns that have none yet.

        A column takes the first text that it is offered. To be safe on a union, though, a text must
        be offered by every branch. If the offers that count differ, the column is disputed.
        """
        routes, size = given.copy(), len(self.network)
        branches = np.bincount(links.receiver, minlength=size)
        is_union = (branches > 1) & (links is self._down)
        offers_needed = np.where(is_union & (not with_doubts), branches, 1)
        first_text = np.full(size, NONE)
        senders = np.flatnonzero(routes.origin != NONE)
        while len(senders):
            receiver, offers = self._offers(routes, links, senders, with_doubts)
            text, is_best = self.network.text[offers.origin], is_first(receiver)
            is_first_offer = is_best & (first_text[receiver] == NONE)
            first_text[receiver[is_first_offer]] = text[is_first_offer]
            routes.disputed[receiver[offers.disputed | (text != first_text[receiver])]] = True
            np.subtract.at(offers_needed, receiver, 1)

            is_taken = is_best & (offers_needed[receiver] <= 0)
            takers, taken = receiver[is_taken], offers.take(is_taken)
            taken = taken._replace(disputed=routes.disputed[takers])
            at_union = is_union[takers]
            taken.start[at_union] = takers[at_union]
            if with_doubts:
                taken.doubt[at_union] = np.maximum(taken.doubt[at_union], Reason.MERGED)
            for values, new_values in zip(routes, taken, strict=True):
                values[takers] = new_values
            senders = takers
        return routes

    def _offers(
        self, routes: Routes, links: Links, senders: Array, with_doubts: bool
    ) -> tuple[Array, Routes]:
        """The empty columns one step from `senders`, each with the route offered, best first."""
        link = links.leaving(senders)
        receiver = links.receiver[link]
        link = link[self._may_take[receiver] & (routes.origin[receiver] == NONE)]
        sent = routes.take(links.sender[link])
        if links.edge is None:
            doubt, joined = np.full(len(link), Reason.ANCESTOR_NAME), sent.joined
        else:
            edge, about_grain = links.edge[link], self.rules.texts.is_about_grain[sent.origin]
            texts = Travelling(about_grain, sent.climbed, sent.joined)
            doubt = self.rules.doubt(edge, np.full(len(edge), links.goes_up), texts)
            joined = sent.joined | self.rules["joined"][edge]
        offers = sent._replace(
            previous=links.sender[link],
            distance=sent.distance + 1,
            climbed=sent.climbed | links.goes_up,
            joined=joined,
            doubt=np.maximum(sent.doubt, doubt),
        )
        order = np.lexsort((offers.origin, offers.distance, offers.doubt))
        order = order[offers.doubt[order] <= (WORST_TO_PROPOSE if with_doubts else NO_DOUBT)]
        return links.receiver[link[order]], offers.take(order)

    def _widened(self, routes: Routes, links: Links) -> Routes:
        """Some routes, carried on along links in spite of doubts. Disputed ones are dropped."""
        routes = routes.where(routes.has_text, self._origins)
        routes = self._spread(routes, links, with_doubts=True)
        return routes.where(routes.has_text, self._origins)

    def _namesakes(self) -> Links:
        """Steps from each column to those of the same name in the tables that read its table."""
        network = self.network
        columns = network.nodes.select("node", "table_id", "name_id").filter(network.is_column_home)
        empty = network.nodes.select(receiver="node", child="table_id", name_id="name_id")
        pairs = (
            empty.filter(self._may_take & network.is_column & ~self._is_aggregated)
            .join(network.table_edges, on="child")
            .join(columns, left_on=["parent", "name_id"], right_on=["table_id", "name_id"])
            .sort("node", "receiver")
        )
        return Links(pairs["node"].to_numpy(), pairs["receiver"].to_numpy(), None, goes_up=False)

    def _with_agreed_names(self, routes: Routes) -> Routes:
        """Give each empty column the text on which all described columns of its name agree."""
        network = self.network
        columns = pl.DataFrame(
            {
                "node": network["node"],
                "name_id": network["name_id"],
                "origin": self._origins.origin,
                "text": network.text[self._origins.origin],
                "is_aggregated": self._is_aggregated,
            }
        )
        plain = ~pl.col("is_aggregated")
        agreed = (
            columns.filter(network.is_column, pl.col("origin") != NONE)
            .group_by("name_id")
            .agg(texts=pl.col("text").n_unique(), giver=pl.col("origin").filter(plain).min())
            .filter(pl.col("texts") == 1, pl.col("giver").is_not_null())
        )
        takers = columns.filter(self._may_take & ~routes.has_text, plain).join(agreed, on="name_id")
        taker, giver = takers["node"].to_numpy(), takers["giver"].to_numpy()
        routes = routes.copy()
        routes.origin[taker], routes.previous[taker] = giver, network.home[giver]
        routes.distance[taker], routes.doubt[taker] = 1, Reason.SAME_NAME
        return routes

    @cached_property
    def _is_aggregated(self) -> Array:
        """Aggregates and what is made from them alone. A shared name says nothing about these."""
        network, edges = self.network, self.rules.edges
        targets = edges.filter(pl.col("kind") == "aggregate")["target"].to_numpy()
        aggregates = network["aggregate"] | network.with_twins(targets)
        return network.downstream_of(aggregates, over=network.is_crossable)
