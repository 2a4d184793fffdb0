"""Descriptions that nobody has written yet: what one would do, and which would do most."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from toolkit.display import Result, count
from toolkit.errors import ToolkitError
from toolkit.lineage.graph import COLUMN
from toolkit.propagation import engine, safety
from toolkit.propagation.engine import Trail
from toolkit.propagation.reach import Reach
from toolkit.propagation.safety import BACKFILLED, FARTHER
from toolkit.urns import short_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class WhatIf(Result):
    """How one edit changes the backfill: `dataset`, `column`, `change`, `before`, `after`.

    `reach` is the whole simulation after the edit, unsafe writes included.
    """

    frame: pl.DataFrame
    reach: Reach
    node: int

    @classmethod
    def of(cls, before: Reach, node: int, description: str | None) -> Self:
        if not isinstance(description, str | None):
            raise ToolkitError("Give the description as text, or None to remove it.")
        text = description if description and description.strip() else None
        after = Reach.over(before.network.edited(node, text), before.options)
        old, new = pl.col("before"), pl.col("after")
        change = pl.when(old.is_null()).then(pl.lit("added")).when(new.is_null())
        frame = (
            before.backfill.select(*COLUMN, before="description")
            .join(
                after.backfill.select(*COLUMN, after="description"),
                on=COLUMN,
                how="full",
                coalesce=True,
                nulls_equal=True,
            )
            .filter(old.ne_missing(new))
            .with_columns(change=change.then(pl.lit("removed")).otherwise(pl.lit("changed")))
        )
        return cls(frame.select(*COLUMN, "change", old, new).sort(COLUMN), after, node)

    def _headline(self) -> str:
        changes = self.frame["change"].value_counts().sort("change").iter_rows()
        listed = ", ".join(f"{number:,} {change}" for change, number in changes)
        copies = count(self.frame.height, "copy", "copies") + (f": {listed}" if listed else "")
        return f"Editing {self.reach.network.label(self.node)} affects {copies}"

    def summary(self) -> str:
        trail = self.reach.trail
        writes = self.reach.writes(np.flatnonzero((trail.origin == self.node) & (trail.depth > 0)))
        stock = f"make {count(writes.height, 'write')}, {(~writes['safe']).sum():,} of them unsafe"
        if self.reach.network.nodes["description"][self.node] is None:
            stock = "leave any copies that it has made in place"
        return f"{self._headline()}.\nDataHub's own action would {stock}."

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The lineage around the column, after the edit."""
        from toolkit.propagation.drawing import draw_lineage

        return draw_lineage(self.reach, self.node, self._headline(), ax)


@dataclass(frozen=True, repr=False, eq=False)
class Suggestions(Result):
    """Columns to describe, in order. Each `fills` that many others beyond the rows above it."""

    frame: pl.DataFrame

    @classmethod
    def of(cls, reach: Reach, wanted: int) -> Self:
        if not isinstance(wanted, int | np.integer) or wanted < 1:
            raise ToolkitError(f"Cannot suggest {wanted!r} columns. Ask for a whole number from 1.")
        network = reach.network
        # A column that is filled, or has two texts on offer, gains nothing from one more.
        wanting = (reach.outcomes > FARTHER) & (reach.outcomes != safety.DOCUMENTED)
        candidates = np.flatnonzero(wanting & network.counted & reach.covered)
        trail = engine.walk(network, Trail.start(candidates), reach.options)
        home = network.home[trail.node]
        useful = safety.objections(network, trail, reach.options) == BACKFILLED
        pairs = pl.DataFrame({"origin": trail.origin, "home": home})
        pairs = pairs.filter(useful & wanting[home] & (home != trail.origin)).unique()
        origin, home = pairs["origin"].to_numpy(), pairs["home"].to_numpy()
        picks, gains = list[int](), list[int]()
        while len(origin) and len(picks) < wanted:
            gain = np.bincount(origin)
            picks.append(int(gain.argmax()))
            gains.append(gain.max())
            done = np.r_[picks[-1], home[origin == picks[-1]]]
            left = ~np.isin(home, done) & ~np.isin(origin, done)
            origin, home = origin[left], home[left]
        return cls(network.names(np.array(picks, int)).with_columns(fills=np.array(gains, int)))

    def summary(self) -> str:
        if self.frame.is_empty():
            return (
                "No new description would safely fill another column.\n"
                "Edges of unknown kind count only with trust_unknown=True."
            )
        others = count(int(self.frame["fills"].sum()), "other")
        return f"Describing {count(self.frame.height, 'column')} would safely fill {others}."

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """What each of the first twenty would fill."""
        from toolkit.propagation.plot import plot_bars

        bars = [
            (f"{short_name(dataset)}.{column}", fills, "filled")
            for dataset, column, fills in self.frame.head(20).iter_rows()
        ]
        return plot_bars(bars, self.summary().partition(".")[0], "other columns filled", ax)
