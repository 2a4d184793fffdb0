"""The result of a simulation: what was reached, and the part of it that is safe to publish."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from toolkit.display import Preview, Result, count, share
from toolkit.files import StrPath, read_choice, save_choice, write_file
from toolkit.lineage.graph import COLUMN, Lineage
from toolkit.propagation import engine, safety
from toolkit.propagation.engine import Trail
from toolkit.propagation.network import NO_TEXT, Array, Network
from toolkit.propagation.options import RELATIONSHIPS, Options, action_yaml, read_options
from toolkit.propagation.outcomes import REASONS, coverage, outcomes
from toolkit.propagation.safety import BACKFILLED, DOCUMENTED, VERDICTS
from toolkit.urns import field_urn

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from toolkit.display import Explorer
    from toolkit.propagation.edits import Suggestions, WhatIf
    from toolkit.propagation.explanation import Explanation

CHOICE_VERSION = 1


def propagate(lineage: Lineage, config: StrPath | None = None, **options: Any) -> "Reach":
    """Predict what DataHub's documentation action would write, were every description new.

    Args:
        lineage: From `column_lineage`, or your own `Lineage`.
        config: An action's YAML file to start from. Options given by name override it.
        enabled, columns_enabled: Both True.
        datasets_enabled: False. Table descriptions go to siblings and one-to-one copies.
        column_propagation_relationships: Some of downstream, upstream and sibling; all three.
        max_propagation_depth: 5 hops. A materialised dbt model costs two.
        max_propagation_fanout: 1,000 downstream columns for each column.
        max_propagation_time_millis: One hour, at `hop_millis` (100) for each hop and
            `write_millis` (10) for each write from the same origin.
        trust_unknown: False. Count edges of unknown kind as copies when publishing.
    """
    chosen = read_options(config, options)
    return Reach.over(Network.of(lineage), chosen)


def load_choice(path: StrPath, lineage: Lineage) -> "Reach":
    """Propagate over `lineage` with the options that `Reach.save` wrote to `path`."""
    saved = read_choice(path, "propagation", CHOICE_VERSION, Options)
    return propagate(lineage, **saved.changed())


@dataclass(frozen=True, repr=False, eq=False)
class Reach(Result):
    """Every write that the action would make, with our verdict on each."""

    options: Options
    network: Network = field(repr=False)
    trail: Trail
    # For each node, whether this result speaks of it.
    covered: Array

    @classmethod
    def over(cls, network: Network, options: Options, within: Array | bool = True) -> "Reach":
        """Simulate on a prepared network, or on some nodes of it that no hop enters or leaves."""
        covered = engine.switched_on(network, options) & within
        origins = np.flatnonzero(covered & (network.text != NO_TEXT))
        return cls(options, network, engine.walk(network, Trail.start(origins), options), covered)

    @property
    def lineage(self) -> Lineage:
        return self.network.lineage

    @cached_property
    def judged(self) -> tuple[Array, Array]:
        """The verdict on each row of `trail`, and the rows to publish."""
        return safety.judge(self.network, self.trail, self.options)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """A row for each origin and each column that it reaches.

        `via` is the URN of the column before, and null at depth 1, as in the action's attribution.
        `safe` says that every hop keeps the value; `verdict` says whether we publish, or why not.
        """
        return self.writes(np.flatnonzero(self.trail.depth))

    def writes(self, rows: Array) -> pl.DataFrame:
        """The part of `frame` for some rows of `trail`."""
        network, trail = self.network, self.trail.take(rows)
        senders, sender = np.unique(self._via(trail), return_inverse=True)
        via = network.names(senders).select(
            pl.when(pl.col("column").is_null())
            .then("dataset")
            .otherwise(field_urn(pl.col("dataset"), pl.col("column")))
        )
        return network.names(trail.origin, "origin_").with_columns(
            *network.names(trail.node),
            depth=trail.depth,
            via=via.to_series().gather(sender),
            relationship=pl.Series(RELATIONSHIPS).gather(trail.move),
            safe=trail.flags & safety.doubts(self.options) == 0,
            verdict=pl.Series(VERDICTS).gather(self.judged[0][rows]),
            millis=trail.millis,
            description=network.nodes["description"].gather(trail.origin),
        )

    @cached_property
    def backfill(self) -> pl.DataFrame:
        """What a plan publishes: a row for each column to fill, or with no column, each table."""
        network, trail = self.network, self.trail.take(self.judged[1])
        return network.names(network.home[trail.node]).with_columns(
            network.nodes["description"].gather(trail.origin),
            *network.names(trail.origin, "origin_"),
            *network.names(self._via(trail), "via_"),
            depth=trail.depth,
            relationship=pl.Series(RELATIONSHIPS).gather(trail.move),
        )

    @cached_property
    def withheld(self) -> pl.DataFrame:
        """The columns that the action would write to and we would not, with the reason."""
        network, trail = self.network, self.trail
        home = network.home[trail.node]
        moved = home != network.home[trail.origin]
        best = safety.least(home[moved], self.judged[0][moved], network)
        nodes = np.flatnonzero((best > BACKFILLED) & (best <= DOCUMENTED))
        return network.names(nodes).with_columns(reason=pl.Series(VERDICTS).gather(best[nodes]))

    @cached_property
    def outcomes(self) -> Array:
        """For each node, the position in `REASONS` of what became of it and its twin."""
        return outcomes(self.network, self.trail, self.judged[0], self.options)

    @cached_property
    def columns(self) -> pl.DataFrame:
        """Every column, twins once, with its `status` and the `reason` for it."""
        nodes = np.flatnonzero(self.network.counted)
        return self.network.names(nodes).hstack(REASONS[self.outcomes[nodes]])

    @property
    def scope(self) -> pl.DataFrame:
        """The columns and tables whose earlier copies this result may update or retract."""
        return self.network.names(np.flatnonzero(self.covered))

    def explain(self, dataset: str | None = None, column: str | None = None) -> "Explanation":
        """Where a column's text comes from, or why none comes. Its `plot` draws the lineage.

        Args:
            dataset: A URN, or the end of a name, such as `orders` or `raw.orders`. With no
                arguments, a telling example: the farthest write that we withhold, if there is one.
            column: None asks about the table's own description.
        """
        from toolkit.propagation.explanation import Explanation

        if dataset is None and column is None:
            return Explanation.example(self)
        return Explanation(self, self.network.find(dataset, column))

    def what_if(self, dataset: str, column: str | None, description: str | None) -> "WhatIf":
        """What follows if someone adds, changes or, with None, removes one description."""
        from toolkit.propagation.edits import WhatIf

        return WhatIf.of(self, self.network.find(dataset, column), description)

    def document_next(self, columns: int = 10) -> "Suggestions":
        """The few empty columns whose descriptions would safely fill the most others."""
        from toolkit.propagation.edits import Suggestions

        return Suggestions.of(self, columns)

    def save(self, path: StrPath) -> Path:
        """Save the options, for `toolkit plan` and the publishing notebook."""
        return save_choice(path, "propagation", CHOICE_VERSION, self.options)

    def export_action(self, path: StrPath, *, plugin: bool = False) -> Path:
        """Write the options as a file for `datahub actions -c`.

        It runs DataHub's own action, unless `plugin` asks for ours or the options need ours.
        The file's first line says which, and why.
        """
        return write_file(path, action_yaml(self.options, plugin))

    def summary(self) -> str:
        total, statuses = self.columns.height, Counter(self.columns["status"])
        described, filled = statuses["described"], statuses["filled"]
        lines = [
            f"Propagation safely fills {filled:,} of {count(total - described, 'empty column')}: "
            f"coverage goes from {share(described, total)} to {share(described + filled, total)}."
        ]
        for status in filter(statuses.get, ("withheld", "unreached")):
            reasons = self._reasons().filter(status=status).select("reason", "len").iter_rows()
            listed = "; ".join(f"{reason} ({number:,})" for reason, number in reasons)
            lines.append(f"{status.capitalize()}, {statuses[status]:,}: {listed}.")
        if untraced := self.lineage.gaps["column"].null_count():
            lines.append(f"No lineage is known for {count(untraced, 'table')}: see lineage.gaps.")
        if self.options.datasets_enabled:
            tables = self.backfill["column"].null_count()
            lines.append(f"It also fills {count(tables, 'table description')}.")
        if needs := " or ".join(self.options.beyond_stock()):
            lines.append(f"DataHub's own action cannot apply {needs}; the toolkit's plug-in can.")
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Coverage against depth, with the safe and the unsafe apart."""
        from toolkit.propagation.plot import plot_coverage

        deepest = int(self.trail.depth.max(initial=1))
        depths = np.unique(np.linspace(1, deepest, 20).round().astype(int)).tolist()
        limits = [(depth, engine.NO_LIMIT) for depth in depths]
        counts = coverage(self.network, self.trail, self.options, limits)
        return plot_coverage(counts.with_columns(max_propagation_depth=pl.Series(depths)), ax)

    def plot_reasons(self, ax: "Axes | None" = None) -> "Axes":
        """Why the columns that stay empty do so."""
        from toolkit.propagation.plot import plot_bars

        bars = self._reasons().select("reason", "len", "status").rows()
        finding = f"{count(sum(bar[1] for bar in bars), 'column')} left empty"
        finding += f", most often for {bars[0][0]!r}" if bars else ""
        return plot_bars(bars, finding, "columns", ax)

    def explore(self) -> "Explorer":
        """Controls for the limits, and a picker that draws the lineage around a column."""
        from toolkit.propagation.explorer import explore

        return explore(self)

    def _reasons(self) -> pl.DataFrame:
        empty = self.columns.filter(pl.col("status").is_in(["withheld", "unreached"]))
        return empty.group_by("reason", "status").len().sort(-pl.col("len").cast(int), "reason")

    def _via(self, trail: Trail) -> Array:
        return np.where(trail.depth > 1, self.trail.node[trail.parent], -1)

    def _preview(self) -> Preview:
        shown = self.backfill.select(*COLUMN, "description", "origin_dataset", "depth")
        return Preview(shown, rows=5, rest=".backfill holds them all, and .frame every write")
