"""The result of a simulation: what the action reaches, what we publish, and what awaits review."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from toolkit.display import Preview, Result, count, share
from toolkit.errors import ToolkitError
from toolkit.files import StrPath, write_file
from toolkit.lineage import COLUMN, Lineage
from toolkit.propagation.edits import Suggestions, WhatIf, suggest_columns, try_edit
from toolkit.propagation.explanation import Explanation, best_example
from toolkit.propagation.network import Array, Network
from toolkit.propagation.options import (
    DECISIONS,
    Options,
    action_yaml,
    read_options,
    save_options,
    saved_options,
)
from toolkit.propagation.review import review_frame, table_frame
from toolkit.propagation.routes import Inheritance
from toolkit.propagation.safety import REASONS, Reason
from toolkit.propagation.simulation import Simulation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from toolkit.dbt import Project
    from toolkit.propagation.editor import PropagationEditor

_MAX_DEPTHS_PLOTTED = 20
_MAX_NAMED_IN_A_NOTE = 5


def propagate(lineage: Lineage, config: StrPath | None = None, **options: Any) -> "Reach":
    """Predict what DataHub's documentation action would write, and pick the texts that stay true.

    Args:
        lineage: From `column_lineage`, or your own `Lineage`.
        config: An action's YAML file to start from. Options given by name override it.
        accept: Columns whose proposal in `Reach.review` is to be published, such as
            `"fct_orders.status"`. `*` and `?` are wildcards.
        reject: Columns that neither take a text nor give one, such as `"calendar.*"`.
        enabled, columns_enabled: Both True.
        datasets_enabled: False. Table descriptions go to siblings and one-to-one copies.
        column_propagation_relationships: Some of downstream, upstream and sibling; all three.
        max_propagation_depth: 5 hops. A materialised dbt model costs two.
        max_propagation_fanout: 1,000 downstream columns for each column.
        max_propagation_time_millis: One hour, at `hop_millis` (100) for each hop and
            `write_millis` (10) for each write from the same origin.
        trust_unknown: False. Count edges of unknown kind as copies when publishing.

    Returns:
        A `Reach`, for `hub.plan` and `plan_dbt`.

    >>> reach = tk.propagate(tk.column_lineage(tk.load_dbt("data/samples/target")))
    >>> reach.backfill.height > 0
    True
    """
    chosen, network = read_options(config, options), Network.of(lineage)
    check_names(network, chosen, known=read_options(config, {}))
    return _simulate(network, chosen)


def load_choice(path: StrPath, lineage: Lineage) -> "Reach":
    """The `Reach` over `lineage` with the options that `Reach.save` wrote to `path`.

    >>> lineage = tk.column_lineage(tk.load_dbt("data/samples/target"))
    >>> path = tk.propagate(lineage, max_propagation_depth=2).save("propagation.yml")
    >>> load_choice(path, lineage).options.max_propagation_depth
    2
    """
    return _simulate(Network.of(lineage), saved_options(path, lineage.projects))


def family(lineage: Lineage, dataset: str, column: str | None) -> pl.DataFrame:
    """The `dataset` and `column` of all that could share a text with one column, or one table."""
    network = Network.of(lineage)
    return network.columns_of(np.flatnonzero(_family(network, dataset, column)))


def propagate_around(
    lineage: Lineage, dataset: str, column: str | None, options: Options
) -> "Reach":
    """The `Reach` of one column's `family` alone. `dataset` is a URN."""
    network = Network.of(lineage)
    return _simulate(network, options, _family(network, dataset, column))


def _family(network: Network, dataset: str, column: str | None) -> Array:
    is_named = pl.col("column").str.to_lowercase().eq_missing(column and column.lower())
    marked = network.nodes.select(is_named & (pl.col("dataset") == dataset))
    return network.family(marked.to_series().to_numpy())


def _simulate(network: Network, options: Options, within: Array | bool = True) -> "Reach":
    return Reach(Simulation.run(Inheritance.of(network, options, within), options))


def check_names(network: Network, options: Options, known: Options) -> None:
    """Refuse a new entry of `accept` or `reject` that could have no effect.

    An entry that is `known` from a file may have outlived its column, and only gets a note.
    """
    for decision in DECISIONS:
        new = sorted(set(getattr(options, decision)).difference(getattr(known, decision)))
        if unmatched := _unmatched(network, new):
            raise ToolkitError(
                f"{decision} names {unmatched[0]!r}, which matches no column. Write it as "
                f"table.column. {network.names.hint(unmatched[0])}"
            )
    earlier_rejects = sorted(set(options.reject) & set(known.reject))
    is_rejected = network.named_in(earlier_rejects)
    for name in sorted(set(options.accept) - set(known.accept)):
        nodes = network.names.matching(name)
        if is_rejected[nodes].all():
            entry = next(each for each in earlier_rejects if network.named_in([each])[nodes].any())
            raise ToolkitError(
                f"Cannot accept {name!r}: reject has {entry!r}, which comes first. "
                "Remove that entry, or narrow it."
            )


def _unmatched(network: Network, names: Iterable[str]) -> list[str]:
    return [name for name in names if not network.names.matching(name)]


@dataclass(frozen=True, repr=False, eq=False)
class Reach(Result):
    """Every write that the action would make, the texts that we publish, and those for review."""

    _simulation: Simulation

    @property
    def lineage(self) -> Lineage:
        return self._network.lineage

    @property
    def options(self) -> Options:
        """All the options, `accept` and `reject` among them. `.changed()` has those set."""
        return self._simulation.options

    @cached_property
    def frame(self) -> pl.DataFrame:
        """What DataHub's own action writes: a row for each origin and each column that it reaches.

        `via` is the URN of the column before, and null at depth 1, as in the action's attribution.
        `safe` says that every hop keeps the value; `verdict` says whether we publish, or why not.
        """
        return self._simulation.writes(np.flatnonzero(self._simulation.is_action_write))

    @property
    def backfill(self) -> pl.DataFrame:
        """What a plan publishes: a row for each column to fill, or with no column, each table."""
        return self._simulation.backfill

    @cached_property
    def review(self) -> pl.DataFrame:
        """The proposals that await a person, the most useful first.

        Each has its `description`, the `reason` for doubt, its origin, the `sql` that makes the
        column, and the `name` to give to `accept` or `reject`. Rows with the same text and reason
        share a `group`. `final` marks the tables that no other table reads.
        """
        return review_frame(self._simulation)

    @cached_property
    def withheld(self) -> pl.DataFrame:
        """The columns that the action would write to and we would not, with the reason."""
        best = self._simulation.best_verdicts
        nodes = np.flatnonzero((best > Reason.FILLED) & (best <= Reason.DESCRIBED))
        return self._network.columns_of(nodes).with_columns(REASONS["reason"].gather(best[nodes]))

    @cached_property
    def columns(self) -> pl.DataFrame:
        """Every column, twins once, with its `status` and the `reason` for it."""
        nodes = np.flatnonzero(self._network.is_column_home)
        return self._network.columns_of(nodes).hstack(REASONS[self._simulation.outcomes[nodes]])

    @cached_property
    def tables(self) -> pl.DataFrame:
        """For each table, twins once, how many `columns` are `described` and how many `filled`.

        The rest are split in two ways: `for_review` and `no_proposal`, and `withheld` and
        `unreached`. `beyond_limit` counts those that raising the `limit` would fill.
        """
        return table_frame(self._simulation)

    @property
    def scope(self) -> pl.DataFrame:
        """The columns and tables whose earlier copies this result may update or retract."""
        return self._network.columns_of(np.flatnonzero(self._simulation.inheritance.covered))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What someone who publishes this result should know, a sentence each."""
        notes = []
        if waiting := int(self._simulation.for_review.sum()):
            notes.append(f"For review: {count(waiting, 'proposed description')}, in reach.review.")
        if untraced := self.lineage.gaps["column"].null_count():
            notes.append(f"No lineage is known for {count(untraced, 'table')}: see lineage.gaps.")
        for decision in DECISIONS:
            if names := _unmatched(self._network, getattr(self.options, decision)):
                listed = ", ".join(names[:_MAX_NAMED_IN_A_NOTE])
                more = ", ..." if names[_MAX_NAMED_IN_A_NOTE:] else "."
                notes.append(f"Under {decision}, no column matches {listed}{more}")
        return tuple(notes)

    def with_changes(self, **options: Any) -> "Reach":
        """The `Reach` with some of `propagate`'s options changed, and the rest kept.

        A list for `accept` or `reject` replaces the current one.

        >>> reach = tk.propagate(tk.column_lineage(tk.load_dbt("data/samples/target")))
        >>> first = reach.review["name"][0]
        >>> reach.with_changes(accept=first).backfill.height > reach.backfill.height
        True
        """
        chosen = read_options(None, self.options.changed() | options)
        check_names(self._network, chosen, known=self.options)
        return Reach(Simulation.run(self._simulation.inheritance, chosen))

    def explain(self, dataset: str | None = None, column: str | None = None) -> Explanation:
        """An `Explanation` of where a column's text comes from, or why none comes.

        Args:
            dataset: A URN, a dbt model's name, or the end of a table's name, such as `orders` or
                `raw.orders`. It may end in the column: `dbt:orders.status`. With no arguments, an
                example: the farthest write that we withhold, if there is one.
            column: None asks about the table's own description.

        >>> reach = tk.propagate(tk.column_lineage(tk.load_dbt("data/samples/target")))
        >>> reach.explain("attendance__marks", "gender").status
        'filled'
        """
        if dataset is None and column is None:
            return Explanation(self._simulation, best_example(self._simulation))
        return Explanation(self._simulation, self._network.names.find(dataset, column))

    def what_if(self, dataset: str, column: str | None, description: str | None) -> WhatIf:
        """A `WhatIf`: the copies that change if someone adds, changes or removes one description.

        >>> reach = tk.propagate(tk.column_lineage(tk.load_dbt("data/samples/target")))
        >>> edit = reach.what_if("places__wards", "ward_code", "The ward's ONS code.")
        >>> edit.frame.columns
        ['dataset', 'column', 'change', 'before', 'after']
        """
        return try_edit(self._simulation, self._network.names.find(dataset, column), description)

    def document_next(self, columns: int = 10) -> Suggestions:
        """`Suggestions`: the few empty columns whose descriptions would fill the most others.

        >>> reach = tk.propagate(tk.column_lineage(tk.load_dbt("data/samples/target")))
        >>> reach.document_next(3).details.columns
        ['name', 'fills', 'file', 'ties']
        """
        return suggest_columns(self._simulation, columns)

    def explore(self, project: "Project | None" = None) -> "PropagationEditor":
        """An editor of the limits and of `review`, whose `choice` is the `Reach` as it stands.

        Its map has a band for each schema or, given the dbt project, for each folder.

        >>> tk.propagate(tk.Lineage()).explore().controls["Depth"].value
        5
        """
        from toolkit.propagation.editor import PropagationEditor

        return PropagationEditor(self, project)

    def save(self, path: StrPath) -> Path:
        """Save the options, for `toolkit plan` and the publishing notebook. Returns the path.

        >>> tk.propagate(tk.Lineage()).save("choices/propagation.yml").name
        'propagation.yml'
        """
        return save_options(path, self.options, self.lineage.projects)

    def export_action(self, path: StrPath, *, plugin: bool = False) -> Path:
        """Write the options as a file for `datahub actions -c`. Returns the path.

        It runs DataHub's own action, unless `plugin` asks for ours or the options need ours.
        The file's first line says which, and why.

        >>> path = tk.propagate(tk.Lineage()).export_action("action.yml", plugin=True)
        >>> path.read_text().splitlines()[0]
        "# The toolkit's plug-in. It writes only the safe copies."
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
        lines += self.notes
        if self.options.datasets_enabled:
            tables = self.backfill["column"].null_count()
            lines.append(f"It also fills {count(tables, 'table description')}.")
        if needs := " or ".join(self.options.beyond_stock()):
            lines.append(f"DataHub's own action cannot apply {needs}; the toolkit's plug-in can.")
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw coverage against depth, with the safe and the unsafe apart. Returns the axes."""
        from toolkit.propagation.plot import plot_coverage

        simulation = self._simulation
        arrived = simulation.arrivals.depth[simulation.arrivals.within(self.options)]
        deepest = max(simulation.trail.depth.max(initial=1), arrived.max(initial=1))
        depths = np.unique(np.linspace(1, deepest, _MAX_DEPTHS_PLOTTED).round().astype(int))
        millis = self.options.max_propagation_time_millis
        counts = simulation.coverage([(depth, millis) for depth in depths.tolist()])
        return plot_coverage(counts.with_columns(max_propagation_depth=depths), ax)

    def plot_reasons(self, ax: "Axes | None" = None) -> "Axes":
        """Draw why the columns that stay empty do so. Returns the axes."""
        from toolkit.propagation.plot import plot_reasons

        return plot_reasons(self._reasons(), ax)

    @property
    def _network(self) -> Network:
        return self._simulation.network

    def _reasons(self) -> pl.DataFrame:
        empty = self.columns.filter(pl.col("status").is_in(["withheld", "unreached"]))
        counts = empty.group_by("reason", "status").len()
        return counts.sort("len", "reason", "status", descending=[True, False, False])

    def _preview(self) -> Preview:
        shown = self.backfill.select(*COLUMN, "description", "origin_dataset", "depth")
        return Preview(shown, rows=5, rest=".backfill holds them all, and .frame every write")
