"""The column graph that every reader builds and propagation walks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from toolkit.display import Preview, Result, count, share
from toolkit.lineage import frames
from toolkit.lineage.frames import COLUMN, EDGE, UPSTREAM

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Lineage(Result):
    """Columns, and which column each one is made from.

    Each argument is a polars or pandas frame, and becomes the attribute of its name. What the
    frames leave out is filled in. docs/lineage.md lists every optional column.

    Args:
        columns: `dataset` (a URN), `column`, and optionally `description`.
        edges: `upstream_dataset`, `upstream_column`, `dataset`, `column`, and optionally `kind`:
            copy, rename, cast, expression, aggregate or, by default, unknown. These optional
            facts are false by default:
            `filtered`: the dataset may lack some of its parent's rows.
            `joined`: the parent is a joined table, not the one that drives the query.
            `regrained`: a row may stand for something else than a row of the parent does.
            `union_branch`: the column is a union of copies, and this is one of them.
            `harmless`: the expression only tidies, as `trim` and `coalesce` do.
            `converted`: the expression is a cast that changes the meaning.
        siblings: `dataset`, `sibling`; one direction is enough.
        gaps: `dataset`, `column` (null for a whole table), `reason`, `remedy`.
        datasets: `dataset`, and optionally `description`.

    >>> edge = {"upstream_dataset": "raw", "upstream_column": "amt", "kind": "rename"}
    >>> tk.Lineage(edges=[edge | {"dataset": "orders", "column": "amount"}])
    Lineage of 2 columns in 2 tables, 0% of them described.
    1 edge between tables: 1 rename.
    """

    columns: pl.DataFrame
    edges: pl.DataFrame
    siblings: pl.DataFrame
    gaps: pl.DataFrame
    datasets: pl.DataFrame

    def __init__(
        self,
        columns: Any = None,
        edges: Any = None,
        siblings: Any = None,
        *,
        gaps: Any = None,
        datasets: Any = None,
    ) -> None:
        edges = frames.read_edges(edges)
        siblings = frames.read_siblings(siblings)
        gaps = frames.read_gaps(gaps)
        columns = frames.read_columns(columns, edges, gaps)
        named = pl.concat([columns["dataset"], gaps["dataset"]])
        datasets = frames.read_datasets(datasets, siblings, named)
        # The class is frozen, so its attributes cannot be assigned in the usual way.
        vars(self).update(
            columns=columns, edges=edges, siblings=siblings, gaps=gaps, datasets=datasets
        )

    @property
    def frame(self) -> pl.DataFrame:
        """The edges."""
        return self.edges

    @property
    def projects(self) -> list[str]:
        """The names of the dbt projects that the tables belong to, where those are known."""
        return self.datasets["project"].drop_nulls().unique().sort().to_list()

    def between_tables(self) -> pl.DataFrame:
        """Return the edges, without those that only join a table's two twins.

        >>> lineage = tk.column_lineage(tk.load_dbt("data/samples/target"))
        >>> lineage.between_tables().height < lineage.edges.height
        True
        """
        twins = self.siblings.select("dataset", upstream_dataset="sibling")
        return self.edges.join(twins, on=twins.columns, how="anti", maintain_order="left")

    def without_twins(self) -> "Lineage":
        """Return the same graph with one dataset for each table, named by its dbt twin.

        >>> lineage = tk.column_lineage(tk.load_dbt("data/samples/target"))
        >>> lineage.without_twins().siblings.height
        0
        """
        table = pl.col("dataset").replace(self.datasets["dataset"], self.datasets["table"])
        stays = pl.col("dataset") == pl.col("table")
        # Twins can spell a column differently. The spelling of the twin that stays wins.
        first_spelling = pl.col("column").first().over("table", pl.col("column").str.to_lowercase())
        is_spelled_so = stays.any().over("table", "column")
        columns = (
            self.columns.with_columns(table=table)
            .sort(~stays, maintain_order=True)
            .with_columns(name=pl.when(is_spelled_so).then("column").otherwise(first_spelling))
        )
        new_names, edges = columns.select(*COLUMN, "table", "name"), self.between_tables()
        for dataset, column in (UPSTREAM, COLUMN):
            edges = (
                edges.join(
                    new_names, left_on=[dataset, column], right_on=COLUMN, maintain_order="left"
                )
                .drop(dataset, column)
                .rename({"table": dataset, "name": column})
            )
        return Lineage(
            columns.with_columns(dataset="table", column="name"),
            edges,
            gaps=self.gaps.with_columns(table).unique(maintain_order=True),
            datasets=self.datasets.sort(~stays).with_columns(dataset="table"),
        )

    def summary(self) -> str:
        """The numbers of columns, edges and gaps. A table's two twins count once."""
        columns = (
            self.columns.join(self.datasets.select("dataset", "table"), on="dataset")
            .group_by("table", pl.col("column").str.to_lowercase())
            .agg(pl.col("description").max(), pl.col("only_in_sql").any())
        )
        by_kind = self._edges_by_kind()
        kinds = ", ".join(f"{number:,} {kind}" for kind, number in by_kind.items())
        tables = count(self.datasets["table"].n_unique(), "table")
        # The first figures are those of the dbt project's own summary.
        listed = columns.filter(~pl.col("only_in_sql"))
        described = f"{share(listed['description'].count(), listed.height)} of them described"
        size = f"Lineage of {count(listed.height, 'column')} in {tables}, {described}."
        if unlisted := columns.height - listed.height:
            size = (
                f"Lineage of {count(listed.height, 'column')} that dbt lists, {described}, and "
                f"{unlisted:,} that only the SQL names: {columns.height:,} in {tables}."
            )
        edges = count(sum(by_kind.values()), "edge")
        lines = [size, f"{edges} between tables{': ' if kinds else ''}{kinds}."]
        if self.gaps.height:
            tables = count(self.gaps["dataset"].n_unique(), "table")
            gaps = count(self.gaps.height, "gap")
            lines.append(f"{gaps} in {tables}: .gaps says what is unknown, why, and what to do.")
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the edges between tables by kind, and return the axes.

        >>> tk.column_lineage(tk.load_dbt("data/samples/target")).plot().get_xlabel()
        'edges between tables'
        """
        from toolkit.lineage.plot import plot_kinds

        return plot_kinds(self._edges_by_kind(), ax)

    def _edges_by_kind(self) -> dict[str, int]:
        """The commonest kind first."""
        counts = self.between_tables()["kind"].value_counts()
        return dict(counts.sort("count", "kind", descending=[True, False]).iter_rows())

    def _preview(self) -> Preview:
        shown = self.between_tables().select(*EDGE, "kind")
        return Preview(shown, rows=5, rest=".edges holds them all")
