"""Lineage as arrays of integers: the columns, and the hops that the action can make."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toolkit.errors import ToolkitError, suggest
from toolkit.lineage import SAFE_KINDS, Lineage
from toolkit.urns import name_of, short_name

Array: TypeAlias = NDArray[Any]

DOWN, UP, SIBLING = range(3)
# Bits that a text picks up on its way. The first three come from the edges that it crosses.
TRANSFORMED, PARTIAL, UNKNOWN, SIDEWAYS, OVERTAKEN, CLIMBED = (1 << bit for bit in range(6))
NO_TEXT = -1


@dataclass(frozen=True, eq=False)
class Network:
    """A node is a row of `nodes`: a column, or with a null column, a dataset itself.

    Nodes are in name order, so that no result depends on the order of the user's rows.
    """

    nodes: pl.DataFrame
    # The node that stands for a column and its twin: the one that DataHub's UI lists.
    home: Array
    # Equal for descriptions that say the same; NO_TEXT where there is none.
    text: Array
    # The text that a reader sees, which may be the twin's.
    shown: Array
    # Every edge, as `source`, `target`, `flags`.
    edges: pl.DataFrame
    # The hops out of node n are first_hop[n] up to first_hop[n + 1], in the action's order.
    first_hop: Array
    hop_target: Array
    hop_move: Array
    hop_flags: Array

    @classmethod
    def of(cls, lineage: Lineage) -> Self:
        if not isinstance(lineage, Lineage):
            raise ToolkitError(
                f"Propagation needs a Lineage, not a {type(lineage).__name__}. "
                "Make one with tk.column_lineage(project) or tk.Lineage(columns=, edges=)."
            )
        nodes, edges, twins = _numbered(lineage)
        edges = pl.concat([edges, _table_copies(nodes, edges)])
        single = edges.filter(pl.col("target").is_unique())
        hops = pl.concat(
            [
                single.with_columns(move=DOWN),
                single.select(source="target", target="source", flags="flags", move=UP),
                twins.with_columns(flags=0, move=SIBLING),
            ],
            how="vertical_relaxed",
        )
        source, target, flags, move = (column.to_numpy() for column in hops)
        order = np.argsort((source.astype(np.int64) * 3 + move) * nodes.height + target)
        first_hop = np.r_[0, np.cumsum(np.bincount(source, minlength=nodes.height))]
        home = _homes(nodes)
        nodes = nodes.select("dataset", "column", "description", "resolved", "in_schema")
        texts = _texts(nodes["description"], home)
        return cls(nodes, home, *texts, edges, first_hop, target[order], move[order], flags[order])

    def __getitem__(self, name: str) -> Array:
        return self.nodes[name].to_numpy()

    @property
    def is_column(self) -> Array:
        return self.nodes["column"].is_not_null().to_numpy()

    @property
    def counted(self) -> Array:
        """True for one node of each column, so that twins count once."""
        return np.asarray(self.is_column & (self.home == np.arange(len(self.home))))

    def names(self, nodes: Array, prefix: str = "") -> pl.DataFrame:
        """The dataset and column of some nodes; nulls for a node of -1."""
        rows = pl.Series(nodes).replace(-1, None)
        return self.nodes.select(pl.col("dataset", "column").gather(rows).name.prefix(prefix))

    def label(self, node: int) -> str:
        dataset, column, *_ = self.nodes.row(node)
        return short_name(dataset) + (f".{column}" if column else "")

    def upstreams(self, node: int) -> list[int]:
        """What a column and its twin are made from, once for each pair of twins."""
        source, target = (self.home[self.edges[end].to_numpy()] for end in ("source", "target"))
        return sorted(set(source[target == self.home[node]].tolist()) - {self.home[node]})

    def edited(self, node: int, description: str | None) -> Self:
        """The network after someone has replaced or removed what a column shows."""
        texts = self.nodes["description"].clone()
        texts = texts.scatter(np.flatnonzero(self.home == self.home[node]), None)
        texts = texts.scatter(node, description)
        text, shown = _texts(texts, self.home)
        return replace(self, nodes=self.nodes.with_columns(texts), text=text, shown=shown)

    def find(self, dataset: str, column: str | None) -> int:
        """The node of a column. `dataset` is a URN, `platform:table` or the end of a name."""
        if not isinstance(dataset, str) or not isinstance(column, str | None):
            raise ToolkitError("Name the dataset and the column as text, such as 'orders', 'id'.")
        nodes = self.nodes.with_row_index("node").with_columns(home=self.home)
        tables = nodes.filter(pl.col("column").is_null())
        found = tables.filter(dataset=dataset)
        if found.is_empty():
            dotted = "." + name_of(pl.col("dataset")).str.to_lowercase()
            short = pl.col("dataset").map_elements(short_name, pl.String)
            found = tables.filter(dotted.str.ends_with(f".{dataset.lower()}") | (short == dataset))
        if found.is_empty():
            known = tables.select(name_of(pl.col("dataset")).str.split(".").list.last()).to_series()
            raise ToolkitError(f"The lineage has no table {dataset!r}. {suggest(dataset, known)}")
        if found["home"].n_unique() > 1:
            urns = ", ".join(found["dataset"].head(6))
            raise ToolkitError(f"Several tables are named {dataset!r}. Give one's URN: {urns}")
        own = nodes.join(found, on="dataset", how="semi")
        exact = own.filter(pl.col("column").eq_missing(column))
        loose = own.filter(pl.col("column").str.to_lowercase() == str(column).lower())
        if (matches := exact if exact.height else loose).is_empty():
            hint = suggest(str(column), own["column"].drop_nulls())
            raise ToolkitError(f"The table {dataset!r} has no column {column!r}. {hint}")
        return int(matches.sort(pl.col("node") != pl.col("home"))["node"][0])


def _numbered(lineage: Lineage) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The nodes, the edges between them, and the hops to a sibling's field of the same name."""
    names = lineage.columns["column"].unique().sort()
    datasets, columns = pl.Enum(lineage.datasets["dataset"]), pl.Enum(names)
    width = len(names) + 1

    def number(dataset: str) -> pl.Expr:
        return pl.col(dataset).cast(datasets).to_physical().cast(pl.Int64)

    def key(dataset: str, column: str) -> pl.Expr:
        name = pl.col(column).cast(columns).to_physical().cast(pl.Int64)
        return number(dataset) * width + name.fill_null(width - 1)

    def node(keys: pl.Series) -> Array:
        return np.searchsorted(nodes["key"].to_numpy(), keys.to_numpy()).astype(np.int32)

    unlisted = lineage.gaps.filter(pl.col("column").fill_null("*") == "*")["dataset"]
    tables = lineage.datasets.select(
        "dataset",
        "description",
        resolved=~pl.col("dataset").is_in(unlisted.implode()),
        in_schema=True,
    )
    folded = np.r_[names.str.to_lowercase().rank("dense").to_numpy(), 0].astype(np.int64)
    nodes = (
        pl.concat([lineage.columns, tables], how="diagonal")
        .with_columns(key=key("dataset", "column"))
        .sort("key")
        .with_columns(owner=pl.col("key") // width, name=pl.col("key") % width)
        .with_columns(
            table=pl.lit(lineage.datasets.select(number("table")).to_series()).gather("owner"),
            folded=pl.lit(pl.Series(folded)).gather("name"),
        )
    )
    kind = pl.col("kind")
    ends = lineage.edges.select(
        source=key("upstream_dataset", "upstream_column"),
        target=key("dataset", "column"),
        flags=pl.when(kind.is_in(SAFE_KINDS))
        .then(0)
        .when(kind == "unknown")
        .then(UNKNOWN)
        .otherwise(TRANSFORMED),
    )
    target = node(ends["target"])
    flags = ends["flags"].to_numpy() | PARTIAL * ~nodes["resolved"].to_numpy()[target]
    edges = {"source": node(ends["source"]), "target": target, "flags": flags.astype(np.int8)}
    pairs = lineage.siblings.filter(pl.col("dataset").is_unique())
    fields = nodes.with_row_index("source").cast({"source": pl.Int32})
    # The action looks for the name as the URN spells it, so it misses those that URNs escape.
    escaped = names.str.contains("[(),\u241f]").arg_true().to_list()
    twins = (
        fields.select("source", "owner", "name")
        .filter(~pl.col("name").is_in(escaped))
        .join(pairs.select(owner=number("dataset"), sibling=number("sibling")), on="owner")
        .select("source", key=pl.col("sibling") * width + pl.col("name"))
        .join(fields.filter("in_schema").select("key", target="source"), on="key")
    )
    return nodes, pl.DataFrame(edges), twins.drop("key")


def _table_copies(nodes: pl.DataFrame, edges: pl.DataFrame) -> pl.DataFrame:
    """An edge between two datasets whose columns are copies of one another, one for one."""
    owner = nodes["owner"].to_numpy()
    sizes = np.bincount(owner)
    # A dataset's own node follows its columns.
    own_node, width = (np.cumsum(sizes) - 1).astype(np.int32), sizes - 1
    source, target, flags = (column.to_numpy() for column in edges)
    single = np.bincount(target, minlength=len(owner))[target] == 1
    kept = single & (flags & (TRANSFORMED | PARTIAL) == 0)
    known = nodes["resolved"].to_numpy()[own_node]
    kept &= (
        (width[owner[source]] == width[owner[target]]) & known[owner[source]] & known[owner[target]]
    )
    return (
        edges.with_columns(upstream=own_node[owner[source]], own=own_node[owner[target]])
        .with_columns(width=width[owner[target]])
        .filter(kept)
        .group_by("upstream", "own", "width")
        .agg(pl.col("flags").max(), copied=pl.col("source").n_unique())
        .filter(pl.col("copied") == pl.col("width"))
        .select(source="upstream", target="own", flags="flags")
    )


def _homes(nodes: pl.DataFrame) -> Array:
    width = nodes.height + 1
    table, owner, name, folded = (
        nodes[column].to_numpy() for column in ("table", "owner", "name", "folded")
    )
    # Twins may differ in case, but `ID` and `id` in one dataset are two columns.
    loose = table * width + folded
    clashes = loose[pl.Series(owner * width + folded).is_duplicated().to_numpy()]
    column = np.where(np.isin(loose, clashes), -1 - (table * width + name), loose)
    preferred = np.argsort(2 * ~nodes["in_schema"].to_numpy() + (owner != table), kind="stable")
    _, first, group = np.unique(column[preferred], return_index=True, return_inverse=True)
    home = np.empty(nodes.height, np.int32)
    home[preferred] = preferred[first[group]]
    return home


def _texts(descriptions: pl.Series, home: Array) -> tuple[Array, Array]:
    written = np.flatnonzero(descriptions.is_not_null().to_numpy())
    # "Order ID." and "order id" do not disagree.
    plain = descriptions.drop_nulls().str.to_lowercase().str.strip_chars(" .\r\n\t")
    text, twin = np.full((2, len(home)), NO_TEXT, np.int32)
    text[written] = plain.rank("dense").to_numpy()
    np.maximum.at(twin, home[written], text[written])
    return text, np.where(text == NO_TEXT, twin, text)[home]
