"""The column graph that every reader builds and propagation walks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from toolkit.display import Preview, Result, count, share
from toolkit.errors import ToolkitError, suggest
from toolkit.frames import as_polars
from toolkit.lineage.kinds import FACTS, KINDS
from toolkit.urns import platform_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMN = ["dataset", "column"]
UPSTREAM = ["upstream_dataset", "upstream_column"]
EDGE = [*UPSTREAM, *COLUMN]
GAP = [*COLUMN, "reason", "remedy"]


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Lineage(Result):
    """Columns, and which column each one is made from.

    Each argument is a polars or pandas frame. What they leave out is filled in.

    Args:
        columns: `dataset` (a URN), `column`, and optionally `description`, `resolved` (false
            where some upstream is unknown) and `in_schema` (false where DataHub lists no such
            field, as on a bare warehouse twin).
        edges: `upstream_dataset`, `upstream_column`, `dataset`, `column`, and optionally `kind`:
            copy, rename, cast, expression, aggregate or, by default, unknown.
        siblings: `dataset`, `sibling`; one direction is enough.
        gaps: `dataset`, `column` (null for a whole table), `reason`, `remedy`.
        datasets: `dataset`, `description`, and `complete` (false where it may have more columns).
            The result adds `table`, the URN that stands for a pair of twins.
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
        edges, siblings = _edges(edges), _siblings(siblings)
        gaps = _read(gaps, "gaps", ["dataset"], column=None, reason=None, remedy=None)
        columns = _columns(columns, edges, gaps)
        datasets = _datasets(datasets, siblings, pl.concat([columns["dataset"], gaps["dataset"]]))
        vars(self).update(
            columns=columns, edges=edges, siblings=siblings, gaps=gaps, datasets=datasets
        )

    @property
    def frame(self) -> pl.DataFrame:
        return self.edges

    @property
    def projects(self) -> list[str]:
        """The names of the dbt projects that the tables belong to, where those are known."""
        return self.datasets["project"].drop_nulls().unique().sort().to_list()

    def between_tables(self) -> pl.DataFrame:
        """The edges, without those that only join a table's two twins."""
        twins = self.siblings.select("dataset", upstream_dataset="sibling")
        return self.edges.join(twins, on=twins.columns, how="anti", maintain_order="left")

    def without_twins(self) -> "Lineage":
        """The same graph with one node for each table, named by its dbt twin."""
        table = pl.col("dataset").replace(self.datasets["dataset"], self.datasets["table"])
        # Twins can spell a column differently. The spelling of the twin that stays wins.
        stays = pl.col("dataset") == pl.col("table")
        spelling = pl.col("column").first().over("table", pl.col("column").str.to_lowercase())
        moved = (
            self.columns.with_columns(table=table)
            .sort(~stays, maintain_order=True)
            .with_columns(is_kept=stays.any().over("table", "column"))
            .with_columns(name=pl.when("is_kept").then("column").otherwise(spelling))
        )
        names, edges = moved.select(*COLUMN, "table", "name"), self.between_tables()
        for dataset, column in (UPSTREAM, COLUMN):
            edges = edges.join(
                names, left_on=[dataset, column], right_on=COLUMN, maintain_order="left"
            ).select(
                pl.exclude(dataset, column, "table", "name"), **{dataset: "table", column: "name"}
            )
        return Lineage(
            moved.with_columns(dataset="table", column="name"),
            edges,
            gaps=self.gaps.with_columns(table).unique(maintain_order=True),
            datasets=self.datasets.sort(~stays).with_columns(dataset="table"),
        )

    def summary(self) -> str:
        columns = (
            self.columns.join(self.datasets.select("dataset", "table"), on="dataset")
            .group_by("table", pl.col("column").str.to_lowercase())
            .agg(pl.col("description").max())
        )
        edges = self.between_tables()
        kinds = edges["kind"].value_counts().sort("count", "kind", descending=[True, False])
        lines = [
            f"Lineage of {count(columns.height, 'column')} in "
            f"{count(self.datasets['table'].n_unique(), 'table')}, "
            f"{share(columns['description'].count(), columns.height)} of them described.",
            f"{count(edges.height, 'edge')} between tables{': ' if edges.height else ''}"
            f"{', '.join(f'{number:,} {kind}' for kind, number in kinds.iter_rows())}.",
        ]
        if self.gaps.height:
            tables = count(self.gaps["dataset"].n_unique(), "table")
            gaps = count(self.gaps.height, "gap")
            lines.append(f"{gaps} in {tables}: .gaps says what is unknown, why, and what to do.")
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The edges between tables, by kind."""
        from toolkit.lineage.plot import plot_kinds

        return plot_kinds(self.between_tables(), ax)

    def _preview(self) -> Preview:
        return Preview(self.between_tables(), rows=5, rest=".edges holds them all")


def rows(records: Sequence[tuple[Any, ...]], *names: str) -> pl.DataFrame:
    """A frame for `Lineage`, from a reader's tuples."""
    flags = ("in_schema", "complete", *FACTS)
    schema = {name: pl.Boolean if name in flags else pl.String for name in names}
    return pl.DataFrame(records, schema=schema, orient="row")


def _read(given: Any, what: str, keys: list[str], **defaults: str | bool | None) -> pl.DataFrame:
    """The key columns, which must be filled, then the optional ones with their defaults."""
    frame = pl.DataFrame(schema=keys) if given is None else as_polars(given, what)
    headings = {name: name.strip().lower() for name in frame.columns}
    frame = frame.rename({old: new for old, new in headings.items() if new not in frame})
    frame = as_polars(frame, what, keys) if frame.width else pl.DataFrame(schema=keys)
    types = dict.fromkeys(keys, pl.String()) | {
        name: pl.Boolean() if isinstance(default, bool) else pl.String()
        for name, default in defaults.items()
    }
    try:
        frame = frame.select(
            (pl.col(name) if name in frame else pl.repeat(None, pl.len()).alias(name)).cast(dtype)
            for name, dtype in types.items()
        )
    except pl.exceptions.PolarsError:
        wanted = ", ".join(f"{name} ({dtype})" for name, dtype in types.items())
        raise ToolkitError(f"A column of {what} has the wrong type. Give {wanted}.") from None
    # Spreadsheets leave empty rows behind.
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    for key in keys:
        if blank := frame.filter(pl.col(key).fill_null("") == "").head(1).to_dicts():
            raise ToolkitError(f"A row of {what} has no {key}: {blank[0]}. Fill it in or drop it.")
    return frame.with_columns(
        pl.col(name).fill_null(default) for name, default in defaults.items() if default is not None
    )


def _edges(given: Any) -> pl.DataFrame:
    edges = _read(given, "edges", EDGE, kind="unknown", **dict.fromkeys(FACTS, False))
    spelled = {kind: kind.strip().lower() or "unknown" for kind in edges["kind"].unique()}
    for kind in sorted(set(spelled.values()) - set(KINDS)):
        raise ToolkitError(f"An edge has the kind {kind!r}, which is none. {suggest(kind, KINDS)}")
    strongest = pl.col("kind").max().cast(pl.String)
    ranked = edges.with_columns(pl.col("kind").replace(spelled).cast(pl.Enum(KINDS)))
    return ranked.group_by(EDGE, maintain_order=True).agg(strongest, pl.col(FACTS).any())


def _siblings(given: Any) -> pl.DataFrame:
    pairs = _read(given, "siblings", ["dataset", "sibling"])
    both = pl.concat([pairs, pairs.select(dataset="sibling", sibling="dataset")])
    return both.filter(pl.col("dataset") != pl.col("sibling")).unique().sort(both.columns)


def _columns(given: Any, edges: pl.DataFrame, gaps: pl.DataFrame) -> pl.DataFrame:
    listed = _read(
        given, "columns", COLUMN, description=None, resolved=True, in_schema=True, sql=None
    )
    listed = listed.with_columns(_WRITTEN)
    if listed.select(COLUMN).n_unique() < listed.height:
        listed = listed.group_by(COLUMN, maintain_order=True).agg(
            pl.col("description").drop_nulls().first(),
            pl.col("resolved").all(),
            pl.col("in_schema").any(),
            pl.col("sql").drop_nulls().first(),
        )
    ends = (edges.select(dataset=d, column=c) for d, c in (UPSTREAM, COLUMN))
    unlisted = (
        pl.concat(end.join(listed, on=COLUMN, how="anti", maintain_order="left") for end in ends)
        .unique(maintain_order=True)
        .with_columns(resolved=True, in_schema=True)
    )
    in_gap = pl.struct(COLUMN).is_in(gaps.select(pl.struct(COLUMN)).to_series().implode())
    in_gap |= pl.col("dataset").is_in(gaps.filter(pl.col("column").is_null())["dataset"].implode())
    columns = pl.concat([listed, unlisted], how="diagonal")
    return columns.with_columns(pl.col("resolved") & ~in_gap) if gaps.height else columns


def _datasets(given: Any, siblings: pl.DataFrame, others: pl.Series) -> pl.DataFrame:
    described = _read(
        given, "datasets", ["dataset"], description=None, complete=True, name=None, project=None
    )
    named = pl.concat([others.unique(), siblings["dataset"]]).to_frame()
    dataset, sibling = pl.col("dataset"), pl.col("sibling")
    dbt_twin = sibling.filter(platform_of(sibling) == "dbt").min()
    tables = siblings.group_by(dataset).agg(dbt_twin=dbt_twin, first=sibling.min())
    return (
        pl.concat([described.with_columns(_WRITTEN), named], how="diagonal")
        .group_by(dataset)
        .agg(
            pl.col("description", "name", "project").drop_nulls().first(), pl.col("complete").all()
        )
        .join(tables, on="dataset", how="left")
        .select(
            dataset,
            "description",
            "complete",
            table=pl.when(platform_of(dataset) == "dbt")
            .then(dataset)
            .otherwise(pl.coalesce("dbt_twin", pl.min_horizontal(dataset, "first"))),
            name="name",
            project="project",
        )
        .sort(dataset)
    )


_WRITTEN = pl.when(pl.col("description").str.strip_chars() != "").then("description")
