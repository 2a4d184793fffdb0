"""Descriptions that nobody has written yet: what one would do, and which would do most."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from toolkit.display import Preview, Result, count
from toolkit.errors import ToolkitError
from toolkit.lineage import COLUMN
from toolkit.propagation.engine import walk
from toolkit.propagation.explanation import draw_around
from toolkit.propagation.network import NONE, Array, Move, Network
from toolkit.propagation.routes import Inheritance
from toolkit.propagation.safety import NO_DOUBT
from toolkit.propagation.simulation import Simulation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_BARS = 20


def try_edit(before: Simulation, node: int, description: str | None) -> "WhatIf":
    """See `Reach.what_if`."""
    if not isinstance(description, str | None):
        raise ToolkitError("Give the description as text, or None to remove it.")
    text = description if description and description.strip() else None
    edited = Inheritance.of(before.network.edited(node, text), before.options)
    after = Simulation.run(edited, before.options)
    old, new = pl.col("before"), pl.col("after")
    change = (
        pl.when(old.is_null())
        .then(pl.lit("added"))
        .when(new.is_null())
        .then(pl.lit("removed"))
        .otherwise(pl.lit("changed"))
    )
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
        .select(*COLUMN, change.alias("change"), old, new)
    )
    return WhatIf(frame.sort(COLUMN), after, node)


@dataclass(frozen=True, repr=False, eq=False)
class WhatIf(Result):
    """How one edit changes the backfill: `dataset`, `column`, `change`, `before`, `after`."""

    frame: pl.DataFrame
    _after: Simulation
    _node: int

    def summary(self) -> str:
        network, trail = self._after.network, self._after.trail
        changes = self.frame["change"].value_counts().sort("change").iter_rows()
        listed = ", ".join(f"{number:,} {change}" for change, number in changes)
        copies = count(self.frame.height, "copy", "copies") + (f": {listed}" if listed else "")
        writes = self._after.writes(
            np.flatnonzero((trail.origin == self._node) & (trail.depth > 0))
        )
        stock = f"make {count(writes.height, 'write')}, {(~writes['safe']).sum():,} of them unsafe"
        if network.text[self._node] == NONE:
            stock = "leave any copies that it has made in place"
        return (
            f"Editing {network.names.label(self._node)} affects {copies}.\n"
            f"DataHub's own action would {stock}."
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the lineage around the column, after the edit. Returns the axes."""
        return draw_around(self._after, self._node, self.finding().removesuffix("."), ax)


class _Pick(NamedTuple):
    node: int
    fills: int
    ties: list[int]


def suggest_columns(simulation: Simulation, wanted: int) -> "Suggestions":
    """See `Reach.document_next`."""
    if not isinstance(wanted, int | np.integer) or wanted < 1:
        raise ToolkitError(f"Cannot suggest {wanted!r} columns. Ask for a whole number from 1.")
    network = simulation.network
    picks = _greedy(_would_fill(simulation), wanted)
    nodes = np.array([pick.node for pick in picks], np.int64)
    fills = pl.Series("fills", [pick.fills for pick in picks], pl.Int64)
    ties = [network.names.labels(pick.ties).to_list() for pick in picks]
    details = pl.DataFrame([network.names.labels(nodes), fills]).with_columns(
        file=_files_to_edit(network, nodes), ties=pl.Series(ties, dtype=pl.List(pl.String))
    )
    return Suggestions(network.columns_of(nodes).with_columns(fills), details)


def _would_fill(simulation: Simulation) -> pl.DataFrame:
    """Each empty column `origin`, each `target` that its text would fill, and if that `climbs`."""
    network, inheritance = simulation.network, simulation.inheritance
    # A column that has a safe text on offer, or two, gains nothing from one more.
    wanting = inheritance.is_writable & (inheritance.routes.origin == NONE) & network.is_column
    trail = walk(network, np.flatnonzero(wanting), simulation.options)
    target = network.home[trail.node]
    is_useful = (simulation.doubts(trail)[0] == NO_DOUBT) & wanting[target]
    pairs = pl.DataFrame(
        {"origin": trail.origin, "target": target, "climbs": trail.move == Move.UP}
    )
    pairs = pairs.filter(is_useful & (target != trail.origin))
    return pairs.group_by("origin", "target").agg(pl.col("climbs").any())


def _greedy(pairs: pl.DataFrame, wanted: int) -> list[_Pick]:
    """Pick the column that fills most, strike out those that it fills, and go on."""
    origin, target, climbs = (column.to_numpy() for column in pairs)
    picks: list[_Pick] = []
    while len(origin) and len(picks) < wanted:
        fills = np.bincount(origin)
        tied = np.flatnonzero(fills == fills.max())
        # Of equals, take the one farthest upstream, where a description belongs.
        best = int(tied[np.bincount(origin, climbs)[tied].argmin()])
        filled = target[origin == best]
        picks.append(_Pick(best, int(fills[best]), np.intersect1d(tied, filled).tolist()))
        done = np.r_[best, filled]
        left = ~np.isin(target, done) & ~np.isin(origin, done)
        origin, target, climbs = origin[left], target[left], climbs[left]
    return picks


def _files_to_edit(network: Network, nodes: Array) -> pl.Series:
    tables = network.lineage.datasets[network["table_id"][nodes]]
    undeclared = pl.format("a YAML file beside {}", "sql_file")
    return tables.select(pl.coalesce("yaml_file", undeclared)).to_series()


@dataclass(frozen=True, repr=False, eq=False)
class Suggestions(Result):
    """Columns to describe, in order. Each `fills` that many others beyond the rows above it.

    `details` has the same rows for a person to read: each column's whole `name`, the YAML `file` to
    edit, and its `ties`, the related columns that would do as well in its place.
    """

    frame: pl.DataFrame
    details: pl.DataFrame

    def summary(self) -> str:
        if self.frame.is_empty():
            return (
                "No new description would safely fill another column.\n"
                "Edges of unknown kind count only with trust_unknown=True."
            )
        others = count(int(self.frame["fills"].sum()), "other")
        return f"Describing {count(self.frame.height, 'column')} would safely fill {others}."

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw what each of the first twenty would fill. Returns the axes."""
        from toolkit.propagation.plot import plot_suggestions

        return plot_suggestions(self.details.head(_MAX_BARS), self.finding().removesuffix("."), ax)

    def _preview(self) -> Preview:
        return Preview(self.details, rest=".details holds them all")
