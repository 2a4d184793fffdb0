"""The story of one column."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from toolkit.display import Preview, Result, count
from toolkit.errors import ToolkitError
from toolkit.propagation.outcomes import DEPTH, FANOUT, INTEREST, REASONS, TIME, UNRESOLVED
from toolkit.propagation.reach import Reach

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REMEDIES = {
    DEPTH: "The action would get here with a higher max_propagation_depth.",
    FANOUT: "The action would get here with a higher max_propagation_fanout.",
    TIME: "The action would get here with a higher max_propagation_time_millis.",
    UNRESOLVED: "lineage.gaps says why, and what to do.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """Where a column's text comes from, or why none comes."""

    reach: Reach
    node: int

    @classmethod
    def example(cls, reach: Reach) -> Self:
        network, trail = reach.network, reach.trail
        if network.nodes.is_empty():
            raise ToolkitError("The lineage is empty, so there is nothing to explain.")
        telling = INTEREST[reach.outcomes]
        depth = np.zeros(len(telling), int)
        np.maximum.at(depth, trail.node, trail.depth)
        return cls(reach, int(np.lexsort((-depth, telling, ~network.counted))[0]))

    @property
    def status(self) -> str:
        """described, filled, withheld or unreached."""
        return str(REASONS["status"][int(self.reach.outcomes[self.node])])

    @property
    def reason(self) -> str:
        return str(REASONS["reason"][int(self.reach.outcomes[self.node])])

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The texts that reach the column or its twin, best first, each with its `path`."""
        network, trail = self.reach.network, self.reach.trail
        home = network.home[self.node]
        verdict, published = self.reach.judged
        rows = np.flatnonzero(
            (network.home[trail.node] == home) & (network.home[trail.origin] != home)
        )
        rows = rows[np.lexsort((trail.depth[rows], ~np.isin(rows, published), verdict[rows]))]
        rows = rows[np.sort(np.unique(trail.origin[rows], return_index=True)[1])]
        paths = pl.Series([self._path(row) for row in rows.tolist()], dtype=pl.List(pl.String))
        return self.reach.writes(rows).with_columns(path=paths)

    def _path(self, row: int) -> list[str]:
        trail, rows = self.reach.trail, [row]
        while trail.depth[rows[-1]]:
            rows.append(trail.parent[rows[-1]])
        return [self.reach.network.label(node) for node in trail.node[rows[::-1]]]

    def headline(self) -> str:
        label = self.reach.network.label(self.node)
        if self.status == "filled":
            return f"{label} is filled from {self.frame['path'][0][0]}"
        if self.status == "described":
            return f"{label} has its own description"
        return f"{label} is {self.status}: {self.reason}"

    def summary(self) -> str:
        lines = [f"{self.headline()}."]
        for best in self.frame.head(self.status != "described").iter_rows(named=True):
            lines.append(f"Text: {' '.join(best['description'].split())}")
            path = best["path"]
            if len(path) > 12:
                path[6:-5] = ["..."]
            timing = f"depth {best['depth']:,}, after {best['millis']:,.0f} ms"
            lines.append(f"Path: {' > '.join(path)} ({timing})")
        if others := self.frame["description"].n_unique() - (len(lines) > 1):
            lines.append(f"It is also offered {count(others, 'competing text')}: see .frame.")
        if remedy := _REMEDIES.get(self.reach.outcomes[self.node]):
            lines.append(remedy)
        return "\n".join(lines + (self._fork() if self.status in ("withheld", "unreached") else []))

    def _fork(self) -> list[str]:
        """Names the parents of the nearest column, from this one up, that has several."""
        network, chain = self.reach.network, [self.node]
        while len(parents := network.upstreams(chain[-1])) == 1 and parents[0] not in chain:
            chain += parents
        if len(parents) < 2 or (len(chain) > 1 and self.reason != "several upstreams"):
            return []
        named = ", ".join(map(network.label, parents[:10])) + (", ..." if parents[10:] else "")
        return [f"{network.label(chain[-1])} has {len(parents):,} upstreams: {named}."]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The lineage around the column, marking what is reached and where the text stops."""
        from toolkit.propagation.drawing import draw_lineage

        return draw_lineage(self.reach, self.node, self.headline(), ax)

    def _preview(self) -> Preview:
        telling = ("origin_dataset", "origin_column", "description", "depth", "verdict")
        return Preview(self.frame.select(telling), rest=".frame holds them all")
