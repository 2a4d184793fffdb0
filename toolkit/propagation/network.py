"""A lineage with numbers in place of names, so that a million columns fit in a few arrays.

| Word  | Meaning                                                                             |
|-------|-------------------------------------------------------------------------------------|
| node  | One column of one dataset. A dataset has a description too, so it has its own node. |
| home  | A column on both twins of a table has two nodes. Its home is the one that we count  |
|       | and write to.                                                                       |
| edge  | A row of the lineage's edges, from a `source` node to a `target` node.              |
| hop   | One write that DataHub's action can make: down an edge, up one, or to a sibling.    |

Most properties are arrays with an item for each node: `network.home[7]` is the home of node 7.
"""

from collections.abc import Iterable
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


def pair_key(first: Array, second: Array) -> Array:
    """One number for each pair. It sorts as the pairs do, and several times as fast."""
    return np.asarray(first.astype(np.int64) * 2**32 + second)


def is_first(values: Array) -> Array:
    """For each item, whether no earlier one is equal to it."""
    first = np.zeros(len(values), bool)
    first[np.unique(values, return_index=True)[1]] = True
    return first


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
    # Node n has `number[n, Move.UP]` hops upstream, which begin at position `first[n, Move.UP]`.
    first: Array
    number: Array


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes are numbered in name order, so no result depends on the order of the user's rows.

    Attributes:
        nodes: Row n is node n. It has the columns of `Lineage.columns`, its dataset's `in_catalog`,
            and these numbers: `node`, `home`, `dataset_id` (a row of `Lineage.datasets`),
            `table_id` (the same for both twins), `column_id`, and `name_id` (the same for names
            that differ only in letter case).
        edges: `source`, `target`, and the lineage's kind and facts. The strongest kinds come first.
    """

    lineage: Lineage
    nodes: pl.DataFrame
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
        nodes = numbering.nodes.with_columns(home=_homes(numbering.nodes))
        column_edges = numbering.edges()
        edges = pl.concat([column_edges, _edges_of_table_copies(nodes, column_edges)])
        return cls(lineage, nodes, edges, _hops(edges, numbering.siblings()))

    def __len__(self) -> int:
        return self.nodes.height

    def __getitem__(self, name: str) -> Array:
        """A column of `nodes`."""
        return self.nodes[name].to_numpy()

    @cached_property
    def home(self) -> Array:
        return self["home"]

    @cached_property
    def is_home(self) -> Array:
        return np.asarray(self.home == self["node"])

    @cached_property
    def is_column(self) -> Array:
        """False for a dataset's own node."""
        return self.nodes["column"].is_not_null().to_numpy()

    @cached_property
    def is_column_home(self) -> Array:
        """True for one node of each column, so that twins count once."""
        return np.asarray(self.is_column & self.is_home)

    @cached_property
    def text(self) -> Array:
        """For each node, a number for its own description. "Order ID." and "order id" share one."""
        plain = self.nodes["description"].str.to_lowercase().str.strip_chars(" .\r\n\t")
        return plain.rank("dense").cast(pl.Int32).fill_null(NONE).to_numpy()

    @cached_property
    def shown(self) -> Array:
        """For each node, the node whose description a reader sees there: itself or its twin."""
        on_primary_twin = pl.col("dataset_id") == pl.col("table_id")
        described = self.nodes.select("node", "home", "dataset_id", "table_id").filter(
            self.text != NONE
        )
        winners = described.select(
            descriptions.shown_text(pl.col("node"), on_primary_twin, pl.col("home"))
        )
        shown = np.full(len(self), NONE, np.int32)
        shown[described["home"].to_numpy()] = winners.to_series().to_numpy()
        return shown[self.home]

    @cached_property
    def is_described(self) -> Array:
        """For each node, whether it or its twin has a description."""
        return np.asarray(self.shown != NONE)

    @cached_property
    def home_edges(self) -> tuple[Array, Array]:
        """For each edge, the home of its source, and the home of its target."""
        source, target = self.edges["source"].to_numpy(), self.edges["target"].to_numpy()
        return self.home[source], self.home[target]

    @cached_property
    def is_only_upstream(self) -> Array:
        """For each edge, whether its target has no other."""
        return _is_only_upstream(self.edges)

    @cached_property
    def is_crossable(self) -> Array:
        """For each edge, whether the action or one of our own rules might take a text over it."""
        ours = self.edges["union_branch"] | self.edges["harmless"]
        return np.asarray(self.is_only_upstream | ours.to_numpy())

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

    def columns_of(self, nodes: Array, prefix: str = "") -> pl.DataFrame:
        """The `dataset` and `column` of some nodes; nulls for NONE."""
        rows = pl.Series(nodes).replace(NONE, None)
        return self.nodes.select(pl.col(COLUMN).gather(rows).name.prefix(prefix))

    def with_twins(self, chosen: Array) -> Array:
        """For each node, whether it or its twin is chosen, by number or by a true-or-false mask."""
        is_chosen = np.zeros(len(self), bool)
        is_chosen[self.home[chosen]] = True
        return is_chosen[self.home]

    def named_in(self, patterns: Iterable[str]) -> Array:
        """For each node, whether an entry of `accept` or `reject` names it or its twin."""
        nodes = [node for pattern in patterns for node in self.names.matching(pattern)]
        return self.with_twins(np.array(nodes, np.int64))

    def downstream_of(self, chosen: Array, over: Array | slice = slice(None)) -> Array:
        """For each node, whether it is chosen or is made from one that is, `over` some edges."""
        parent, child = self.home_edges
        return self._reached(chosen, parent[over], child[over])

    def family(self, chosen: Array) -> Array:
        """For each node, whether a text could pass between it and a chosen one, by any steps."""
        parent, child = (ends[self.is_crossable] for ends in self.home_edges)
        return self._reached(chosen, np.append(parent, child), np.append(child, parent))

    def _reached(self, chosen: Array, sources: Array, targets: Array) -> Array:
        starts = self.with_twins(chosen)
        return self.with_twins(starts | reachable(sources, targets, starts))

    def edited(self, node: int, description: str | None) -> Self:
        """The network after someone has replaced or removed what a column shows."""
        texts = self.nodes["description"].clone()
        texts = texts.scatter(np.flatnonzero(self.home == self.home[node]), None)
        return replace(self, nodes=self.nodes.with_columns(texts.scatter(node, description)))


class _Numbering:
    """Numbers a lineage's nodes, and then finds the nodes that its edges and siblings name."""

    def __init__(self, lineage: Lineage) -> None:
        self._lineage = lineage
        self._column_names = lineage.columns["column"].unique().sort()
        # Casting a name to an Enum gives its position in the sorted names.
        self._datasets = pl.Enum(lineage.datasets["dataset"])
        self._columns = pl.Enum(self._column_names)

        nodes = pl.concat([lineage.columns, _own_nodes(lineage)], how="diagonal")
        dataset_id = self._dataset_ids(nodes["dataset"])
        column_id = self._column_ids(nodes["column"])
        self._keys, order = np.unique(pair_key(dataset_id, column_id), return_index=True)
        dataset_id, column_id = dataset_id[order], column_id[order]
        self.nodes = nodes[order].with_columns(
            lineage.datasets["in_catalog"].gather(dataset_id),
            node=np.arange(len(order), dtype=np.int32),
            dataset_id=dataset_id,
            table_id=self._dataset_ids(lineage.datasets["table"])[dataset_id],
            column_id=column_id,
            name_id=self._name_ids()[column_id],
        )

    def edges(self) -> pl.DataFrame:
        edges = self._lineage.edges
        source, target = (
            self._find(self._dataset_ids(edges[dataset]), self._column_ids(edges[column]))
            for dataset, column in (UPSTREAM, COLUMN)
        )
        edges = pl.DataFrame({"source": source, "target": target}).with_columns(
            edges["kind"].cast(pl.Enum(KINDS)), *edges.select(FACTS)
        )
        in_name_order = edges[np.argsort(pair_key(source, target))]
        return in_name_order.sort("kind", descending=True, maintain_order=True)

    def siblings(self) -> Array:
        """For each node, the node that the action takes for its sibling, or NONE.

        The action looks only in the schema of a dataset's only sibling. It looks for the name as a
        URN spells it, so it misses the names that URNs escape.
        """
        pairs = self._lineage.siblings.filter(pl.col("dataset").is_unique())
        sibling_id = np.full(self._lineage.datasets.height, NONE)
        sibling_id[self._dataset_ids(pairs["dataset"])] = self._dataset_ids(pairs["sibling"])
        dataset_id, column_id = self.nodes["dataset_id"].to_numpy(), self.nodes["column_id"]
        sibling = self._find(sibling_id[dataset_id], column_id.to_numpy())
        is_escaped = self.nodes["column"].str.contains(_ESCAPED_IN_URNS).fill_null(False)
        is_findable = (self.nodes["in_schema"] & ~is_escaped).to_numpy()
        return np.where(is_findable[sibling], sibling, NONE)

    def _find(self, dataset_id: Array, column_id: Array) -> Array:
        """The node of each dataset and column, or NONE."""
        keys = pair_key(dataset_id, column_id)
        node = np.searchsorted(self._keys, keys).astype(np.int32)
        return np.where(self._keys.take(node, mode="clip") == keys, node, NONE)

    def _dataset_ids(self, urns: pl.Series) -> Array:
        return urns.cast(self._datasets).to_physical().cast(pl.Int32).to_numpy()

    def _column_ids(self, names: pl.Series) -> Array:
        """Null, which stands for the dataset itself, comes after all its columns."""
        ids = names.cast(self._columns).to_physical().cast(pl.Int32)
        return ids.fill_null(len(self._column_names)).to_numpy()

    def _name_ids(self) -> Array:
        """For each column_id, the first one that has the same name in any letter case."""
        names = self._column_names.str.to_lowercase().extend_constant(None, 1).to_frame()
        first = names.with_row_index().select(pl.col("index").min().over("column"))
        return first.to_series().cast(pl.Int32).to_numpy()


def _own_nodes(lineage: Lineage) -> pl.DataFrame:
    """A row for each dataset itself. It is `resolved` if all its columns are known."""
    partly_listed = lineage.gaps.filter(pl.col("column").fill_null("*") == "*")["dataset"]
    resolved = pl.col("complete") & ~pl.col("dataset").is_in(partly_listed.implode())
    return lineage.datasets.select(
        "dataset", "description", resolved=resolved, in_schema=True, aggregate=False
    )


def _homes(nodes: pl.DataFrame) -> Array:
    """A column's home is on the twin whose schema has it: the primary twin, if both have it."""
    dataset, table, column, name = (
        nodes[each].to_numpy() for each in ("dataset_id", "table_id", "column_id", "name_id")
    )
    # Twins may spell a name in different case, but `ID` and `id` in one dataset are two columns.
    in_any_case, as_spelled = pair_key(table, name), pair_key(table, column)
    repeats_a_name = ~is_first(pair_key(dataset, name))
    case_matters = np.isin(in_any_case, in_any_case[repeats_a_name])
    same_for_twins = np.where(case_matters, as_spelled, in_any_case)

    # Sort the likeliest homes to the front. Each node's home is then the first with its key.
    is_second_twin, lacks_schema = dataset != table, ~nodes["in_schema"].to_numpy()
    best_first = np.lexsort((is_second_twin, lacks_schema))
    keys, first = np.unique(same_for_twins[best_first], return_index=True)
    return np.asarray(best_first[first][np.searchsorted(keys, same_for_twins)], np.int32)


def _is_only_upstream(edges: pl.DataFrame) -> Array:
    target = edges["target"].to_numpy()
    return np.asarray(np.bincount(target)[target] == 1)


def _edges_of_table_copies(nodes: pl.DataFrame, edges: pl.DataFrame) -> pl.DataFrame:
    """An edge between the own nodes of two datasets whose columns are copies, one for one.

    If `b` is `select id, name as title from a`, and `a` has just those two columns, then `a` to
    `b` is such an edge, and `a`'s description can cross it. We count the columns copied between
    each pair of datasets, and keep the pairs where that is the width of both.
    """
    dataset_id = nodes["dataset_id"]
    own_nodes = nodes.select("node", "resolved").filter(nodes["column"].is_null())
    own_node = pl.lit(own_nodes["node"].gather(dataset_id))
    # Each dataset has a node for itself, and one for each column.
    column_counts = np.bincount(dataset_id.to_numpy()) - 1
    widths = own_nodes.with_columns(width=column_counts).filter("resolved")
    copies = edges.filter(
        _is_only_upstream(edges),
        pl.col("kind").is_in([*SAFE_KINDS, "unknown"]),
        pl.lit(nodes["resolved"]).gather("target"),
    )
    between_datasets = (
        copies.with_columns(
            copied="source", source=own_node.gather("source"), target=own_node.gather("target")
        )
        .group_by("source", "target")
        .agg(pl.col("kind").max(), pl.col(FACTS).any(), width=pl.col("copied").n_unique())
        .cast({"width": pl.Int64})
    )
    for end in ("source", "target"):
        between_datasets = between_datasets.join(
            widths, left_on=[end, "width"], right_on=["node", "width"], how="semi"
        )
    return between_datasets.drop("width").sort("source", "target")


def _hops(edges: pl.DataFrame, sibling: Array) -> Hops:
    """The action crosses an edge, down or up, only if its target has no other upstream."""
    crossed = np.flatnonzero(_is_only_upstream(edges))
    upper, lower = edges["source"].to_numpy()[crossed], edges["target"].to_numpy()[crossed]
    has_sibling = np.flatnonzero(sibling != NONE)
    # The hops down, then the hops up, then those to siblings.
    source = np.concatenate([upper, lower, has_sibling])
    target = np.concatenate([lower, upper, sibling[has_sibling]])
    edge = np.concatenate([crossed, crossed, np.full(len(has_sibling), NONE)], dtype=np.int32)
    move = np.repeat(np.array(Move, np.int8), [len(crossed), len(crossed), len(has_sibling)])

    node_and_move = source * len(Move) + move
    order = np.argsort(pair_key(node_and_move, target))
    number = np.bincount(node_and_move, minlength=len(sibling) * len(Move))
    first = np.cumsum(number) - number
    by_node = (len(sibling), len(Move))
    return Hops(
        target[order], move[order], edge[order], first.reshape(by_node), number.reshape(by_node)
    )
