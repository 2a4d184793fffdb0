"""A lineage with its columns numbered, and the hops that DataHub's action can make over it.

A *node* is one column of one dataset, or a dataset itself, which has a description too. A column
that exists on both of a table's twins has two nodes. One of them is its *home*, and stands for both
wherever columns are counted or written to.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toolkit import descriptions
from toolkit.errors import ToolkitError
from toolkit.graphs import reachable
from toolkit.lineage import COLUMN, FACTS, KINDS, SAFE_KINDS, UPSTREAM, Lineage
from toolkit.propagation.names import Names

Array: TypeAlias = NDArray[Any]
# In an array of nodes, edges or texts: there is none.
NONE = -1
_ESCAPED_IN_URNS = "[(),\u241f]"


class Move(IntEnum):
    """The kinds of hop, in the order in which the action tries them."""

    DOWN = 0
    UP = 1
    SIBLING = 2


class Hops(NamedTuple):
    """Every hop, sorted by the node that it leaves, then by move, then by target."""

    target: Array
    move: Array
    # The row of `Network.edges` that the hop crosses; NONE for a hop to a sibling.
    edge: Array
    # By node and move: the position of its first hop, and how many it has.
    first: Array
    number: Array


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes are numbered in name order, so no result depends on the order of the user's rows."""

    lineage: Lineage
    # A row for each node. To the lineage's columns it adds the numbers of the node's `home`, its
    # dataset (`dataset_id`), its pair of twins (`table_id`) and its lower-case name (`name_id`).
    nodes: pl.DataFrame
    # The nodes `source` and `target`, with the lineage's kind and facts. Strongest kind first.
    edges: pl.DataFrame
    hops: Hops

    @classmethod
    def of(cls, lineage: Lineage) -> Self:
        if not isinstance(lineage, Lineage):
            raise ToolkitError(
                f"Propagation needs a Lineage, not a {type(lineage).__name__}. "
                "Make one with tk.column_lineage(project) or tk.Lineage(columns=, edges=)."
            )
        numbering = _Numbering(lineage)
        nodes = _with_homes(numbering.nodes)
        edges = numbering.edges()
        edges = pl.concat([edges, _table_copies(nodes, edges)])
        return cls(lineage, nodes, edges, _hops(nodes.height, edges, numbering.sibling_hops()))

    def __len__(self) -> int:
        return self.nodes.height

    def __getitem__(self, name: str) -> Array:
        return self.nodes[name].to_numpy()

    @cached_property
    def home(self) -> Array:
        return self["home"]

    @cached_property
    def is_column(self) -> Array:
        return self.nodes["column"].is_not_null().to_numpy()

    @cached_property
    def is_home(self) -> Array:
        return np.asarray(self.home == np.arange(len(self)))

    @cached_property
    def counted(self) -> Array:
        """True for one node of each column, so that twins count once."""
        return np.asarray(self.is_column & self.is_home)

    @cached_property
    def text(self) -> Array:
        """For each node, a number for its own description: equal where two say the same."""
        # "Order ID." and "order id" do not disagree.
        plain = self.nodes["description"].str.to_lowercase().str.strip_chars(" .\r\n\t")
        return plain.rank("dense").cast(pl.Int32).fill_null(NONE).to_numpy()

    @cached_property
    def shown(self) -> Array:
        """For each node, the node whose description a reader sees there: itself or its twin."""
        described = self.nodes.filter(pl.col("description").is_not_null()).select(
            "home",
            shown=descriptions.shown_text(
                pl.col("node"), pl.col("dataset_id") == pl.col("table_id"), pl.col("home")
            ),
        )
        shown = np.full(len(self), NONE, np.int32)
        shown[described["home"].to_numpy()] = described["shown"].to_numpy()
        return shown[self.home]

    @cached_property
    def is_described(self) -> Array:
        return np.asarray(self.shown != NONE)

    @cached_property
    def home_edges(self) -> tuple[Array, Array]:
        """The homes at the upstream and the downstream end of each edge."""
        source, target = self.edges["source"].to_numpy(), self.edges["target"].to_numpy()
        return self.home[source], self.home[target]

    @cached_property
    def is_crossable(self) -> Array:
        """For each edge, whether the action or one of our own rules might take a text over it."""
        crossable = pl.col("target").is_unique() | pl.col("union_branch") | pl.col("harmless")
        return self.edges.select(crossable).to_series().to_numpy()

    @cached_property
    def table_edges(self) -> pl.DataFrame:
        """The `table_id` of each `parent` table, and of a `child` that reads it."""
        table_id, (parent, child) = self["table_id"], self.home_edges
        traced = pl.DataFrame({"parent": table_id[parent], "child": table_id[child]})
        # dbt knows what a model reads even where its SQL could not be traced.
        tables = self.nodes.filter(~self.is_column).select("dataset", "table_id")
        declared = (
            self.lineage.datasets.select(dataset="parents", child=tables["table_id"])
            .explode("dataset")
            .join(tables, on="dataset")
            .select(parent="table_id", child="child")
        )
        return pl.concat([traced, declared]).filter(pl.col("parent") != pl.col("child")).unique()

    @cached_property
    def names(self) -> Names:
        return Names(self.lineage.datasets, self.nodes)

    def mask(self, nodes: Array) -> Array:
        """For each node, whether it or its twin is one of `nodes`."""
        marked = np.zeros(len(self), bool)
        marked[self.home[nodes]] = True
        return marked[self.home]

    def columns_of(self, nodes: Array, prefix: str = "") -> pl.DataFrame:
        """The `dataset` and `column` of some nodes; nulls for NONE."""
        rows = pl.Series(nodes).replace(NONE, None)
        return self.nodes.select(pl.col(COLUMN).gather(rows).name.prefix(prefix))

    def downstream_of(self, marked: Array, over: Array | slice = slice(None)) -> Array:
        """For each node, whether it is marked or is made from one that is, `over` some edges."""
        parent, child = self.home_edges
        marked = self.mask(np.flatnonzero(marked))
        return np.asarray((marked | reachable(parent[over], child[over], marked))[self.home])

    def family(self, marked: Array) -> Array:
        """For each node, whether a text could pass between it and a marked one, by any steps."""
        parent, child = (ends[self.is_crossable] for ends in self.home_edges)
        marked = self.mask(np.flatnonzero(marked))
        joined = reachable(np.r_[parent, child], np.r_[child, parent], marked)
        return np.asarray((marked | joined)[self.home])

    def edited(self, node: int, description: str | None) -> Self:
        """The network after someone has replaced or removed what a column shows."""
        texts = self.nodes["description"].clone()
        texts = texts.scatter(np.flatnonzero(self.home == self.home[node]), None)
        return replace(self, nodes=self.nodes.with_columns(texts.scatter(node, description)))


class _Numbering:
    """Turns names into numbers, since sorting and joining long URNs would take most of the time."""

    def __init__(self, lineage: Lineage) -> None:
        self.lineage = lineage
        self.column_names = lineage.columns["column"].unique().sort()
        self._datasets = pl.Enum(lineage.datasets["dataset"])
        self._columns = pl.Enum(self.column_names)
        self.nodes = self._nodes()

    def dataset_id(self, name: str) -> pl.Expr:
        return pl.col(name).cast(self._datasets).to_physical().cast(pl.Int32)

    def column_id(self, name: str) -> pl.Expr:
        """Null, which stands for the dataset itself, comes after all its columns."""
        number = pl.col(name).cast(self._columns).to_physical().cast(pl.Int32)
        return number.fill_null(len(self.column_names))

    def _nodes(self) -> pl.DataFrame:
        datasets, gaps = self.lineage.datasets, self.lineage.gaps
        has_unlisted_columns = gaps.filter(pl.col("column").fill_null("*") == "*")["dataset"]
        own_nodes = datasets.select(
            "dataset",
            "description",
            resolved=pl.col("complete") & ~pl.col("dataset").is_in(has_unlisted_columns.implode()),
            in_schema=True,
            aggregate=False,
        )
        table_ids = datasets.select(self.dataset_id("table")).to_series()
        name_ids = self.column_names.str.to_lowercase().rank("dense").cast(pl.Int32)
        name_ids = name_ids.append(pl.Series([NONE], dtype=pl.Int32))
        return (
            pl.concat([self.lineage.columns, own_nodes], how="diagonal")
            .with_columns(dataset_id=self.dataset_id("dataset"), column_id=self.column_id("column"))
            .sort("dataset_id", "column_id")
            .with_columns(
                node=pl.int_range(pl.len(), dtype=pl.Int32),
                table_id=pl.lit(table_ids).gather("dataset_id"),
                name_id=pl.lit(name_ids).gather("column_id"),
            )
        )

    def edges(self) -> pl.DataFrame:
        edges, key = self.lineage.edges, ["dataset_id", "column_id"]
        for end, (dataset, column) in {"source": UPSTREAM, "target": COLUMN}.items():
            edges = edges.with_columns(
                dataset_id=self.dataset_id(dataset), column_id=self.column_id(column)
            ).join(self.nodes.select(*key, **{end: "node"}), on=key)
        kind = pl.col("kind").cast(pl.Enum(KINDS))
        # Where both twins have an edge from the same parent, the first one speaks for the two.
        edges = edges.select("source", "target", kind, *FACTS)
        return edges.sort("kind", "source", "target", descending=[True, False, False])

    def sibling_hops(self) -> pl.DataFrame:
        """The action looks only in the schema of a dataset's only sibling.

        It looks for the name as a URN spells it, so it misses the names that URNs escape.
        """
        pairs = self.lineage.siblings.filter(pl.col("dataset").is_unique()).select(
            dataset_id=self.dataset_id("dataset"), sibling_id=self.dataset_id("sibling")
        )
        is_escaped = pl.col("column").str.contains(_ESCAPED_IN_URNS).fill_null(False)
        findable = self.nodes.filter("in_schema", ~is_escaped)
        findable = findable.select("column_id", sibling_id="dataset_id", target="node")
        return (
            self.nodes.select("dataset_id", "column_id", source="node")
            .join(pairs, on="dataset_id")
            .join(findable, on=["sibling_id", "column_id"])
            .select("source", "target")
        )


def _with_homes(nodes: pl.DataFrame) -> pl.DataFrame:
    """The home is on the twin whose schema has the column: the primary twin, if both have it."""
    # Twins may spell a name in different case, but `ID` and `id` in one dataset are two columns.
    has_namesake = pl.len().over("dataset_id", "name_id") > 1
    case_matters = pl.col("has_namesake").any().over("table_id", "name_id")
    is_secondary = pl.col("dataset_id") != pl.col("table_id")
    homes = (
        nodes.select("node", "dataset_id", "table_id", "column_id", "name_id", "in_schema")
        .with_columns(has_namesake=has_namesake)
        .with_columns(spelling=pl.when(case_matters).then("column_id").otherwise(NONE))
        .sort(~pl.col("in_schema"), is_secondary, maintain_order=True)
        .select("node", home=pl.col("node").first().over("table_id", "name_id", "spelling"))
        .sort("node")
    )
    return nodes.with_columns(homes["home"])


def _table_copies(nodes: pl.DataFrame, edges: pl.DataFrame) -> pl.DataFrame:
    """An edge between two datasets whose columns are copies of one another, one for one."""
    # A dataset's own node follows its columns, so the step between two own nodes counts them.
    datasets = nodes.filter(pl.col("column").is_null()).select(
        "node", "resolved", columns=pl.col("node") - pl.col("node").shift(fill_value=NONE) - 1
    )
    own_node = pl.lit(datasets["node"].gather(nodes["dataset_id"]))
    whole = datasets.filter("resolved")
    return (
        edges.filter(
            pl.col("target").is_unique(),
            pl.col("kind").is_in([*SAFE_KINDS, "unknown"]),
            pl.lit(nodes["resolved"]).gather("target"),
        )
        .with_columns(
            copied="source", source=own_node.gather("source"), target=own_node.gather("target")
        )
        .group_by("source", "target")
        .agg(pl.col("kind").max(), pl.col(FACTS).any(), columns=pl.col("copied").n_unique())
        .with_columns(pl.col("columns").cast(pl.Int32))
        .join(whole.select("columns", source="node"), on=["source", "columns"], how="semi")
        .join(whole.select("columns", target="node"), on=["target", "columns"], how="semi")
        .drop("columns")
        .sort("source", "target")
    )


def _hops(node_count: int, edges: pl.DataFrame, to_siblings: pl.DataFrame) -> Hops:
    """The action crosses an edge, up or down, only if its target has no other upstream."""
    down = edges.select("source", "target", edge=pl.int_range(pl.len(), dtype=pl.Int32))
    down = down.filter(pl.col("target").is_unique())
    by_move = {
        Move.DOWN: down,
        Move.UP: down.select(source="target", target="source", edge="edge"),
        Move.SIBLING: to_siblings.with_columns(edge=pl.lit(NONE, pl.Int32)),
    }
    hops = pl.concat(
        part.with_columns(move=pl.lit(move.value, pl.Int8)) for move, part in by_move.items()
    ).sort("source", "move", "target")
    source, target, edge, move = (column.to_numpy() for column in hops)
    number = np.zeros((node_count, len(Move)), np.int64)
    np.add.at(number, (source, move), 1)
    first = np.cumsum(number).reshape(number.shape) - number
    return Hops(target, move, edge, first, number)
