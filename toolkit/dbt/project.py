"""A loaded dbt project."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from toolkit.dbt.artifacts import Artifacts
from toolkit.dbt.options import UrnOptions
from toolkit.display import Preview, Result, count, share

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Part:
    """One of a project's manifests, and how DataHub ingests it.

    Attributes:
        disabled: The unique ids of the nodes that this build has turned off.
        ambiguous_docs: The names of doc blocks to which packages give different texts.
    """

    name: str
    artifacts: Artifacts
    options: UrnOptions
    filters: dict[str, Any] = field(default_factory=dict)
    dbt_version: str | None = None
    disabled: frozenset[str] = frozenset()
    ambiguous_docs: frozenset[str] = frozenset()

    def ingestion_config(self, folder: Path) -> dict[str, Any]:
        """The config for DataHub's dbt source, over plain copies of the artifacts in `folder`."""
        config = {name: value for name, value in asdict(self.options).items() if value is not None}
        for kind in ("manifest", "catalog"):
            if location := getattr(self.artifacts, kind):
                copy = folder / f"{kind}.json"
                copy.write_bytes(self.artifacts.read(location, kind))
                config[f"{kind}_path"] = str(copy)
        return config | self.filters


@dataclass(frozen=True, repr=False, eq=False)
class Project(Result):
    """One or more dbt projects. docs/api.md lists the columns of each frame.

    Attributes:
        nodes: A row for each model, seed, snapshot and source.
        columns: A row for each of their columns.
        groups: A row for each dbt group.
        parts: The manifests that were read.

    >>> tk.load_dbt("data/samples/target")
    dbt project wrenshire on duckdb: 49 models, 12 sources, 1 seed.
    ...
    """

    nodes: pl.DataFrame
    columns: pl.DataFrame
    groups: pl.DataFrame
    parts: tuple[Part, ...]

    @property
    def name(self) -> str:
        """The name in dbt_project.yml; for several projects, their names joined by commas."""
        return ", ".join(sorted({part.name for part in self.parts}))

    @property
    def frame(self) -> pl.DataFrame:
        return self.nodes

    @property
    def notes(self) -> tuple[str, ...]:
        """What is missing from the inputs, in sentences."""
        if all(part.artifacts.catalog for part in self.parts):
            return ()
        return (
            "No catalog was found, so only declared columns are known: "
            "`dbt docs generate` writes one.",
        )

    def summary(self) -> str:
        kinds = Counter(self.nodes["resource_type"]).most_common()
        platforms = ", ".join(sorted({str(part.options.target_platform) for part in self.parts}))
        described = self.columns["description"].count()
        lines = [
            f"dbt project {self.name} on {platforms}: "
            f"{', '.join(count(number, kind) for kind, number in kinds) or 'no tables'}.",
            f"{count(self.columns.height, 'column')}, "
            f"{share(described, self.columns.height)} of them described.",
        ]
        return "\n".join([*lines, *self.notes])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw tables with and without a description, by resource type, and return the axes.

        >>> ax = tk.load_dbt("data/samples/target").plot()
        """
        from toolkit.dbt.plot import plot_described

        return plot_described(self.nodes, ax)

    def _preview(self) -> Preview:
        shown = self.nodes.select("name", "resource_type", "path", "tags", "group")
        return Preview(shown, rows=5, rest=".nodes holds them all")
