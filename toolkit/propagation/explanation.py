"""The story of one column."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from toolkit.display import Preview, Result, count
from toolkit.errors import ToolkitError
from toolkit.propagation.network import NONE, Array, Network, is_first
from toolkit.propagation.review import review_frame
from toolkit.propagation.safety import NO_DOUBT, REASONS, Reason
from toolkit.propagation.simulation import Simulation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REMEDIES = {
    Reason.DEPTH: "A higher max_propagation_depth would fill it.",
    Reason.FANOUT: "A higher max_propagation_fanout would fill it.",
    Reason.TIME: "A higher max_propagation_time_millis would fill it.",
    Reason.RELATIONSHIP: "Allowing all the column_propagation_relationships would fill it.",
    Reason.LIMITS: "Raising the limits together would fill it; no single one would.",
    Reason.UNRESOLVED: "lineage.gaps says why, and what to do.",
}
_ACCEPTED = "It is published because it is named in accept."
# For each Reason, how good an example it makes: 0 is the best.
_INTEREST = np.array(
    [("withheld", "filled", "described", "unreached").index(each) for each in REASONS["status"]]
)
# What fits in a line of text, and in a drawing of the usual size.
_MAX_STEPS, _MAX_PARENTS = 12, 10
_MAX_LAYERS, _MAX_ROWS = 5, 6


def best_example(simulation: Simulation) -> int:
    """The farthest column that we withhold a text from or, failing that, that we fill."""
    network, trail = simulation.network, simulation.trail
    if not len(network):
        raise ToolkitError("The lineage is empty, so there is nothing to explain.")
    depth = np.zeros(len(network), int)
    np.maximum.at(depth, trail.node, trail.depth)
    return int(np.lexsort((-depth, _INTEREST[simulation.outcomes], ~network.is_column_home))[0])


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """Where a column's text comes from, or why none comes."""

    _simulation: Simulation
    _node: int

    @property
    def status(self) -> str:
        """described, filled, withheld or unreached."""
        return self._outcome.status

    @property
    def reason(self) -> str:
        return self._outcome.words

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The texts that the action brings to the column or its twin, best first, with `path`s."""
        simulation, trail, home = self._simulation, self._simulation.trail, self._network.home
        is_here = (home[trail.node] == self._home) & (home[trail.origin] != self._home)
        rows = np.flatnonzero(is_here & simulation.is_action_write)
        is_rival = trail.origin[rows] != simulation.inheritance.routes.origin[self._home]
        rows = rows[np.lexsort((trail.depth[rows], is_rival, simulation.verdicts[rows]))]
        rows = rows[is_first(trail.origin[rows])]
        paths = pl.Series([self._path(row) for row in rows.tolist()], dtype=pl.List(pl.String))
        return simulation.writes(rows).with_columns(path=paths)

    def summary(self) -> str:
        label, texts = self._network.names.label(self._node), set(self.frame["description"])
        if self.status == "described":
            lines = [f"{label} has its own description."]
        elif self.status == "filled":
            origin = self._simulation.inheritance.routes.origin[self._home]
            text = self._network.nodes["description"][int(origin)]
            texts.discard(text)
            lines = [f"{label} is filled from {self._network.names.label(origin)}."]
            lines += [_text_line(text), self._published_path()]
        else:
            lines = [f"{label} is {self.status}: {self.reason}."]
            for best in self.frame.head(1).iter_rows(named=True):
                texts.discard(best["description"])
                lines += [_text_line(best["description"]), self._action_path()]
        if texts:
            lines.append(f"It is also offered {count(len(texts), 'competing text')}: see .frame.")
        if remedy := _REMEDIES.get(self._outcome):
            lines.append(remedy)
        if self.status in ("withheld", "unreached"):
            lines += self._fork() + self._proposal()
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the lineage around the column, marking where the text stops. Returns the axes."""
        return draw_around(self._simulation, self._node, self.finding().removesuffix("."), ax)

    @property
    def _network(self) -> Network:
        return self._simulation.network

    @property
    def _home(self) -> int:
        return int(self._network.home[self._node])

    @property
    def _outcome(self) -> Reason:
        return Reason(self._simulation.outcomes[self._node])

    def _path(self, row: int) -> list[str]:
        trail, rows = self._simulation.trail, [row]
        while trail.depth[rows[-1]]:
            rows.append(trail.parent[rows[-1]])
        return [self._network.names.label(node) for node in trail.node[rows[::-1]]]

    def _action_path(self) -> str:
        best = self.frame.row(0, named=True)
        return _path_line(best["path"], f"depth {best['depth']:,}, after {best['millis']:,.0f} ms")

    def _published_path(self) -> str:
        inheritance = self._simulation.inheritance
        if inheritance.only_by_accept[self._home]:
            return _ACCEPTED
        routes = inheritance.routes
        if routes.start[self._home] == routes.origin[self._home]:
            is_reached = self.frame["verdict"].head(1).to_list() == [self.reason]
            return self._action_path() if is_reached else _ACCEPTED
        routes = routes if routes.climbed[self._home] else inheritance.downward
        steps = [self._home]
        while routes.previous[steps[-1]] != NONE and not inheritance.only_by_accept[steps[-1]]:
            steps.append(routes.previous[steps[-1]])
        labels = [self._network.names.label(step) for step in reversed(steps)]
        return _path_line(labels, "through an agreeing union, or an accepted column")

    def _fork(self) -> list[str]:
        """Names the parents of the nearest column, from this one up, that has several."""
        label, (parent, child) = self._network.names.label, self._network.home_edges
        chain = [self._home]
        while True:
            parents = np.unique(parent[(child == chain[-1]) & (parent != child)]).tolist()
            if len(parents) != 1 or parents[0] in chain:
                break
            chain += parents
        if len(parents) < 2 or (len(chain) > 1 and self._outcome != Reason.SEVERAL):
            return []
        named = ", ".join(map(label, parents[:_MAX_PARENTS]))
        more = ", ..." if parents[_MAX_PARENTS:] else "."
        return [f"{label(chain[-1])} has {len(parents):,} upstreams: {named}{more}"]

    def _proposal(self) -> list[str]:
        if not self._simulation.for_review[self._home]:
            return []
        name = self._network.names.label(self._home)
        text, reason = (
            review_frame(self._simulation).filter(name=name)["description", "reason"].row(0)
        )
        return [f"For review ({reason}): {' '.join(text.split())}"]

    def _preview(self) -> Preview:
        shown = ("origin_dataset", "origin_column", "description", "depth", "verdict")
        return Preview(self.frame.select(shown), rest=".frame holds them all")


def _text_line(text: str) -> str:
    return f"Text: {' '.join(text.split())}"


def _path_line(steps: list[str], remark: str) -> str:
    if len(steps) > _MAX_STEPS:
        steps = [*steps[: _MAX_STEPS // 2], "...", *steps[1 - _MAX_STEPS // 2 :]]
    return f"Path: {' > '.join(steps)} ({remark})"


def draw_around(simulation: Simulation, node: int, finding: str, ax: "Axes | None") -> "Axes":
    """Draw the columns a few steps up and down from one, with a box for each pair of twins."""
    from toolkit.propagation.plot import Box, plot_neighbours

    network, rules = simulation.network, simulation.inheritance.rules
    home = int(network.home[node])
    layers, hidden = _layers(network, home, _INTEREST[simulation.outcomes])
    boxes = {
        member: Box(
            layer,
            row - (len(members) - 1) / 2,
            **network.nodes["dataset", "column"].row(member, named=True),
            **REASONS.row(int(simulation.outcomes[member]), named=True),
            is_chosen=member == home,
        )
        for layer, members in layers.items()
        for row, member in enumerate(members)
    }
    shown = rules.edges.filter(
        "is_link", pl.all_horizontal(pl.col("parent", "child").is_in(list(boxes)))
    )
    arrows = [
        (boxes[parent], boxes[child], doubt != NO_DOUBT)
        for parent, child, doubt in shown["parent", "child", "value_doubt"].iter_rows()
    ]
    return plot_neighbours(list(boxes.values()), arrows, hidden, _MAX_LAYERS, finding, ax)


def _layers(
    network: Network, home: int, interest: Array
) -> tuple[dict[int, list[int]], dict[int, int]]:
    """The columns to draw at each step up (below 0) and down, and how many more each step has."""
    parent, child = network.home_edges
    layers, hidden, seen = {0: [home]}, {}, {home}
    for distance in range(1, _MAX_LAYERS):
        for direction, near, far in ((-1, child, parent), (1, parent, child)):
            relatives = dict.fromkeys(
                relative
                for member in layers.get(direction * (distance - 1), [])
                for relative in np.unique(far[near == member]).tolist()
                if relative not in seen
            )
            if relatives and len(layers) < _MAX_LAYERS:
                kept = set(sorted(relatives, key=interest.__getitem__)[:_MAX_ROWS])
                layers[direction * distance] = [each for each in relatives if each in kept]
                if len(relatives) > _MAX_ROWS:
                    hidden[direction * distance] = len(relatives) - _MAX_ROWS
                seen.update(relatives)
    return layers, hidden
