"""Controls for the limits, and a column picker."""

from collections.abc import Iterable

import ipywidgets
import polars as pl

from toolkit.display import Explorer, View
from toolkit.errors import ToolkitError, suggest
from toolkit.propagation.options import RELATIONSHIPS, read_options
from toolkit.propagation.reach import Reach
from toolkit.urns import name_of

MAX_OFFERED = 20_000
_SLIDERS = {
    "max_propagation_depth": ("Depth", range(1, 21)),
    "max_propagation_fanout": ("Fan-out", (1, 2, 3, 5, 10, 30, 100, 1000)),
    "max_propagation_time_millis": ("Time (ms)", (0, 250, 500, 1000, 60_000, 3_600_000)),
}


def explore(reach: Reach) -> Explorer:
    network, start = reach.network, reach.options
    columns = network.nodes.filter(network.counted).select(
        table=name_of(pl.col("dataset")), column="column"
    )
    labels = columns["table"] + "." + columns["column"]

    def view(column: str, **controls: int) -> View:
        chosen = [name for name in RELATIONSHIPS if controls.pop(name)]
        given = start.changed() | controls | {"column_propagation_relationships": chosen}
        current = Reach.over(network, read_options(None, given))
        arguments = "".join(f", {k}={v!r}" for k, v in current.options.changed().items())
        code = f"tk.propagate(lineage{arguments})"
        if not column:
            return View(f"{code}.plot()", current.plot())
        if (picked := columns.filter(labels == column)).is_empty():
            raise ToolkitError(f"No column is named {column!r}. {suggest(column, labels[:2000])}")
        names = picked.row(0)
        return View(f"{code}.explain{names!r}.plot()", current.explain(*names).plot())

    def slider(name: str, label: str, steps: Iterable[int]) -> ipywidgets.SelectionSlider:
        value = getattr(start, name)
        return ipywidgets.SelectionSlider(
            options=sorted({value, *steps}), value=value, description=label, continuous_update=False
        )

    def checkbox(name: str) -> ipywidgets.Checkbox:
        ticked = name in start.column_propagation_relationships
        return ipywidgets.Checkbox(ticked, description=name, layout={"width": "auto"})

    return Explorer(
        view,
        **{name: slider(name, *scale) for name, scale in _SLIDERS.items()},
        **{name: checkbox(name) for name in RELATIONSHIPS},
        column=ipywidgets.Combobox(
            options=labels.head(MAX_OFFERED).to_list(),
            description="Column",
            placeholder="all columns; type to pick one",
            continuous_update=False,
            layout={"width": "42em"},
        ),
    )
