"""The columns of a lineage's frames, and how what a caller leaves out is filled in."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import polars as pl

from toolkit.errors import ToolkitError, suggest
from toolkit.frames import as_polars
from toolkit.lineage.kinds import FACTS, KINDS
from toolkit.urns import platform_of

COLUMN = ["dataset", "column"]
UPSTREAM = ["upstream_dataset", "upstream_column"]
EDGE = [*UPSTREAM, *COLUMN]
GAP = [*COLUMN, "reason", "remedy"]

# The optional columns of each frame, with their defaults. A default also gives the column's type;
# None stands for text.
Defaults: TypeAlias = dict[str, str | bool | list[str] | None]
_OF_COLUMNS: Defaults = {
    "description": None,
    "resolved": True,
    "in_schema": True,
    "sql": None,
    "aggregate": False,
    "only_in_sql": False,
}
_OF_EDGES: Defaults = {"kind": "unknown", **dict.fromkeys(FACTS, False)}
_OF_GAPS: Defaults = {"column": None, "reason": None, "remedy": None, "missing_input": False}
# What only a dbt project can say of a dataset.
FROM_DBT: Defaults = {
    "name": None,
    "project": None,
    "in_catalog": True,
    "sql_file": None,
    "yaml_file": None,
    "parents": [],
}
_OF_DATASETS: Defaults = {"description": None, "complete": True, **FROM_DBT}

_UNLESS_BLANK = pl.when(pl.col("description").str.strip_chars() != "").then("description")


def rows(records: Sequence[tuple[Any, ...]], *names: str) -> pl.DataFrame:
    """A frame for `Lineage`, from a reader's tuples and the names of their columns."""
    defaults = _OF_COLUMNS | _OF_EDGES | _OF_GAPS | _OF_DATASETS
    schema = {name: _type_of(defaults.get(name)) for name in names}
    # polars builds a frame from columns several times as fast as from rows.
    return pl.DataFrame(dict(zip(names, zip(*records, strict=True), strict=False)) or None, schema)


def read_edges(given: Any) -> pl.DataFrame:
    """One row for each edge. A repeated one has its strongest kind, and the doubts of all."""
    edges = _read(given, "edges", EDGE, _OF_EDGES)
    spelled = {kind: kind.strip().lower() or "unknown" for kind in edges["kind"].unique()}
    if wrong := sorted(set(spelled.values()) - set(KINDS)):
        raise ToolkitError(f"An edge has the unknown kind {wrong[0]!r}. {suggest(wrong[0], KINDS)}")
    return strongest(edges.with_columns(pl.col("kind").replace(spelled)), EDGE)


def strongest(edges: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """The kind and the facts of each group of edges."""
    doubts, reassurances = ["filtered", "joined", "regrained"], ["union_branch", "harmless"]
    return (
        edges.with_columns(pl.col("kind").cast(pl.Enum(KINDS)))
        .group_by(keys, maintain_order=True)
        .agg(pl.col("kind").max(), pl.col(doubts).any(), pl.col(*reassurances, "converted").all())
        .select(*keys, pl.col("kind").cast(pl.String), *FACTS)
    )


def read_siblings(given: Any) -> pl.DataFrame:
    """Each pair in both directions."""
    pairs = _read(given, "siblings", ["dataset", "sibling"], {})
    both = pl.concat([pairs, pairs.select(dataset="sibling", sibling="dataset")])
    return both.filter(pl.col("dataset") != pl.col("sibling")).unique().sort(both.columns)


def read_gaps(given: Any) -> pl.DataFrame:
    return _read(given, "gaps", ["dataset"], _OF_GAPS)


def read_columns(given: Any, edges: pl.DataFrame, gaps: pl.DataFrame) -> pl.DataFrame:
    """One row for each column that is given, or that an edge names."""
    listed = _read(given, "columns", COLUMN, _OF_COLUMNS).with_columns(_UNLESS_BLANK)
    if listed.select(COLUMN).n_unique() < listed.height:
        listed = listed.group_by(COLUMN, maintain_order=True).agg(
            pl.col("description").drop_nulls().first(),
            pl.col("resolved").all(),
            pl.col("in_schema").any(),
            pl.col("sql").drop_nulls().first(),
            pl.col("aggregate", "only_in_sql").any(),
        )
    ends = (edges.select(dataset=dataset, column=column) for dataset, column in (UPSTREAM, COLUMN))
    unlisted = pl.concat(
        end.join(listed, on=COLUMN, how="anti", maintain_order="left") for end in ends
    ).unique(maintain_order=True)
    columns = _filled(pl.concat([listed, unlisted], how="diagonal"), _OF_COLUMNS)
    if gaps.is_empty():
        return columns
    has_gap = pl.struct(COLUMN).is_in(gaps.select(pl.struct(COLUMN)).to_series().implode())
    untraced_tables = gaps.filter(pl.col("column").is_null())["dataset"]
    is_untraced = pl.col("dataset").is_in(untraced_tables.implode())
    return columns.with_columns(pl.col("resolved") & ~has_gap & ~is_untraced)


def read_datasets(given: Any, siblings: pl.DataFrame, others: pl.Series) -> pl.DataFrame:
    """One row for each dataset that is given, has a sibling, or is among `others`."""
    listed = _read(given, "datasets", ["dataset"], _OF_DATASETS).with_columns(_UNLESS_BLANK)
    named = pl.concat([others.unique(), siblings["dataset"]]).to_frame()
    dataset, sibling = pl.col("dataset"), pl.col("sibling")
    twins = siblings.group_by(dataset).agg(
        dbt_twin=sibling.filter(platform_of(sibling) == "dbt").min(), first_twin=sibling.min()
    )
    table = (
        pl.when(platform_of(dataset) == "dbt")
        .then(dataset)
        .otherwise(pl.coalesce("dbt_twin", pl.min_horizontal(dataset, "first_twin")))
    )
    datasets = (
        pl.concat([listed, named], how="diagonal")
        .group_by(dataset)
        .agg(pl.col("description", *FROM_DBT).drop_nulls().first(), pl.col("complete").all())
        .join(twins, on="dataset", how="left")
        .select(dataset, "description", "complete", table.alias("table"), *FROM_DBT)
    )
    return _filled(datasets, _OF_DATASETS).sort(dataset)


def _read(given: Any, what: str, keys: list[str], defaults: Defaults) -> pl.DataFrame:
    """The key columns, which must be filled, then the optional ones with their defaults."""
    frame = pl.DataFrame(schema=keys) if given is None else as_polars(given, what)
    headings = {name: name.strip().lower() for name in frame.columns}
    frame = frame.rename({old: new for old, new in headings.items() if new not in frame})
    frame = as_polars(frame, what, keys) if frame.width else pl.DataFrame(schema=keys)
    types = {name: _type_of(defaults.get(name)) for name in [*keys, *defaults]}
    try:
        frame = frame.select(
            (pl.col(name) if name in frame else pl.repeat(None, pl.len()).alias(name)).cast(dtype)
            for name, dtype in types.items()
        )
    except pl.exceptions.PolarsError:
        wanted = ", ".join(f"{name} ({dtype})" for name, dtype in types.items() if name in frame)
        raise ToolkitError(f"A column of {what} has the wrong type. Give {wanted}.") from None
    # Spreadsheets leave empty rows behind.
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    for key in keys:
        if blank := frame.select(keys).filter(pl.col(key).fill_null("") == "").head(1).to_dicts():
            raise ToolkitError(f"A row of {what} has no {key}: {blank[0]}. Fill it in or drop it.")
    return _filled(frame, defaults)


def _filled(frame: pl.DataFrame, defaults: Defaults) -> pl.DataFrame:
    return frame.with_columns(
        pl.col(name).fill_null(pl.lit(default, _type_of(default)))
        for name, default in defaults.items()
        if default is not None
    )


def _type_of(default: object) -> pl.DataType:
    if isinstance(default, list):
        return pl.List(pl.String)
    return pl.Boolean() if isinstance(default, bool) else pl.String()
