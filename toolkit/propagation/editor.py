"""The editor of a propagation choice, above a map of how far the descriptions reach."""

from collections.abc import Iterable
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Protocol, Self

import polars as pl
from ipywidgets import Checkbox, Combobox, Dropdown, SelectionSlider, Text, Widget

from toolkit.dbt import Project
from toolkit.display import (
    Editor,
    MapLayout,
    MapTable,
    Result,
    Savable,
    dbt_tables,
    lay_out_map,
    plot_lineage_map,
    row,
    sortable,
    table_widget,
    theme,
)
from toolkit.errors import ToolkitError
from toolkit.lineage import Lineage
from toolkit.propagation.options import RELATIONSHIPS, Options
from toolkit.urns import dataset_parts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More would slow the browser on every change. `reach.review` has them all.
MAX_PROPOSALS_SHOWN, MAX_COLUMNS_OFFERED = 300, 20_000
_OTHER_NAMES_SHOWN = 2
_SLIDERS = {
    "max_propagation_depth": ("Depth", range(1, 21)),
    "max_propagation_fanout": ("Fan-out", (1, 2, 3, 5, 10, 30, 100, 1000)),
    "max_propagation_time_millis": ("Time (ms)", (0, 250, 500, 1000, 60_000, 3_600_000)),
}
# The counts in `reach.tables`, with their words in the legend.
_PARTS = {
    "described": ("described already", theme.GREEN),
    "filled": ("filled", theme.BLUE),
    "for_review": ("for review", theme.ORANGE),
    "no_proposal": ("still empty", "white"),
}


class EditableReach(Savable, Protocol):
    """What the editor needs of a `Reach`, which opens it and so cannot be imported here."""

    @property
    def options(self) -> Options: ...
    @property
    def lineage(self) -> Lineage: ...
    @property
    def review(self) -> pl.DataFrame: ...
    @property
    def tables(self) -> pl.DataFrame: ...
    def with_changes(self, **options: Any) -> Self: ...
    def explain(self, dataset: str) -> Result: ...


class PropagationEditor(Editor[EditableReach]):
    """Moves the limits, and accepts or rejects the proposals that await review."""

    def __init__(self, choice: EditableReach, project: Project | None) -> None:
        super().__init__(choice)
        self._project = project
        self._explained = ""
        self._proposals = pl.DataFrame()

    def plot(self) -> "Axes":
        """The map of the project or, if a column is picked, the lineage around it."""
        if self._explained:
            return self.choice.explain(self._explained).plot()
        tables = self.choice.tables
        parts = {
            table["dataset"]: {label: table[name] for name, (label, _) in _PARTS.items()}
            for table in tables.iter_rows(named=True)
        }
        return plot_lineage_map(
            None,
            self.choice.finding().removesuffix("."),
            self._layout,
            parts,
            dict(_PARTS.values()),
            outlined=set(tables.filter(pl.col("beyond_limit") > 0)["dataset"]),
            outline_means="a higher limit would fill more",
        )

    @cached_property
    def _layout(self) -> MapLayout:
        if self._project:
            return lay_out_map(dbt_tables(self._project.nodes.filter("ingested"), key="urn"))
        return lay_out_map(_tables_by_schema(self.choice))

    def _lay_out(self) -> list[Widget]:
        sliders = [
            self._control(self._slider(option, *scale), partial(_with_option, option))
            for option, scale in _SLIDERS.items()
        ]
        directions = [
            self._control(
                Checkbox(description=name, indent=False, layout={"width": "auto"}), self._redirected
            )
            for name in RELATIONSHIPS
        ]
        explained = Combobox(
            description="Explain",
            placeholder="a table.column; empty for the map",
            options=_column_names(self.choice),
            continuous_update=False,
            layout={"width": "34em"},
        )
        return [row(*sliders), row(*directions, self._control(explained, self._explain))]

    def _lay_out_below(self) -> list[Widget]:
        self._proposals = _one_row_for_each_group(self.choice.review)
        review = table_widget(self._proposals.drop("names"), rows=5, select={"style": "multi"})
        self._controls["Review"] = review
        pattern = Text(description="or type", placeholder="table.column, or calendar.*")
        decision = self._control(Dropdown(description="Decided"))
        return [
            review,
            row(
                self._button("Accept", partial(self._decided, "accept", "reject"), [pattern]),
                self._button("Reject", partial(self._decided, "reject", "accept"), [pattern]),
                self._control(pattern),
                decision,
                self._button("Reopen", lambda choice: _reopened(choice, decision.value)),
            ),
        ]

    def _set_controls(self) -> None:
        controls, options = self._controls, self.choice.options
        for option, (label, steps) in _SLIDERS.items():
            value = getattr(options, option)
            if value not in controls[label].options:
                controls[label].options = sorted({value, *steps})
            controls[label].value = value
        for name in RELATIONSHIPS:
            controls[name].value = name in options.column_propagation_relationships
        controls["Explain"].value = self._explained
        controls["Decided"].options = [
            (f"{verdict} {name}", name)
            for verdict in ("accept", "reject")
            for name in getattr(options, verdict)
        ]
        proposals = _one_row_for_each_group(self.choice.review)
        if not proposals.equals(self._proposals):
            self._proposals = proposals
            shown = sortable(proposals.drop("names"))
            controls["Review"].update(shown, selected_rows=[], show_dtypes=False, maxBytes=0)

    def _slider(self, option: str, label: str, steps: Iterable[int]) -> SelectionSlider:
        value = getattr(self.choice.options, option)
        return SelectionSlider(
            options=sorted({value, *steps}), value=value, description=label, continuous_update=False
        )

    def _explain(self, choice: EditableReach, column: str) -> EditableReach:
        """Picture one column from now on. A name that is not known raises, and changes nothing."""
        if column:
            choice.explain(column)
        self._explained = column
        return choice

    def _redirected(self, choice: EditableReach, _ticked: bool) -> EditableReach:
        ticked = [name for name in RELATIONSHIPS if self._controls[name].value]
        return choice.with_changes(column_propagation_relationships=ticked)

    def _decided(self, verdict: str, opposite: str, choice: EditableReach) -> EditableReach:
        """The choice with the selected rows, and any typed name, accepted or rejected."""
        typed = self._controls["or type"]
        selected = self._proposals["names"].gather(self._controls["Review"].selected_rows)
        names = [*chain.from_iterable(selected.to_list()), *typed.value.split()]
        if not names:
            raise ToolkitError("Click the rows to decide on, or type a column's name.")
        changes = {
            verdict: list(dict.fromkeys([*getattr(choice.options, verdict), *names])),
            opposite: [name for name in getattr(choice.options, opposite) if name not in names],
        }
        return choice.with_changes(**changes)


def _with_option(option: str, choice: EditableReach, value: int) -> EditableReach:
    return choice.with_changes(**{option: value})


def _reopened(choice: EditableReach, name: str | None) -> EditableReach:
    """The choice without the decision on one name."""
    return choice.with_changes(
        accept=[each for each in choice.options.accept if each != name],
        reject=[each for each in choice.options.reject if each != name],
    )


def _one_row_for_each_group(review: pl.DataFrame) -> pl.DataFrame:
    """Equal proposals as one row, so that one decision settles them all."""
    groups = review.group_by("group", maintain_order=True).agg(
        pl.col("name").first().alias("for review"),
        pl.col("description", "reason", "sql").first(),
        origin=pl.col("origin_dataset").first(),
        columns=pl.len(),
        others=pl.col("name").slice(1, _OTHER_NAMES_SHOWN),
        names="name",
    )
    return groups.drop("group").head(MAX_PROPOSALS_SHOWN)


def _column_names(reach: EditableReach) -> list[str]:
    columns = reach.lineage.columns.join(reach.tables.select("dataset", table="name"), "dataset")
    names = columns.select(pl.concat_str("table", "column", separator=".")).to_series()
    return names.drop_nulls().sort().head(MAX_COLUMNS_OFFERED).to_list()


def _tables_by_schema(reach: EditableReach) -> list[MapTable]:
    lineage = reach.lineage.without_twins()
    pairs = lineage.edges.select("dataset", "upstream_dataset").unique().sort(pl.all())
    parents = dict(pairs.group_by("dataset").agg("upstream_dataset").iter_rows())
    tables = []
    for urn, name in reach.tables.select("dataset", "name").iter_rows():
        dotted = parts[1] if (parts := dataset_parts(urn)) else urn
        tables.append(MapTable(urn, name, tuple(dotted.split(".")[-2:-1]), parents.get(urn, [])))
    return tables
