"""Lineage as arrays of integers: the columns, and the hops that the action can make."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toolkit.errors import ToolkitError, suggest
from toolkit.lineage import SAFE_KINDS, Lineage
from toolkit.lineage.graph import COLUMN, UPSTREAM
from toolkit.urns import name_of, short_name

Array: TypeAlias = NDArray[Any]

DOWN, UP, SIBLING = range(3)
NO_TEXT = -1
_EDGE = pl.Schema({"source": pl.Int32, "target": pl.Int32, "flags": pl.Int8})


class Flag:
    """Bits that a text picks up on its way. Plain integers, which numpy keeps in a byte."""

    # From the edges that it crosses.
    TRANSFORMED, PARTIAL, UNKNOWN = 1, 2, 4
    # It has gone upstream; has gone down after that; has left a column that says otherwise.
    CLIMBED, SIDEWAYS, OVERTAKEN = 8, 16, 32


@dataclass(frozen=True, eq=False)
class Network:
    """A node is a row of `nodes`: a column, or with a null column, a dataset itself.

    Nodes are in name order, so that no result depends on the order of the user's rows.
    """

    lineage: Lineage
    nodes: pl.DataFrame
    # The node that stands for a column and its twin: the one that DataHub's UI lists.
    home: Array
    # Equal for descriptions that say the same; NO_TEXT where there is none.
    text: Array
    # The text that a reader sees, which may be the twin's.
    shown: Array
    # Every edge, as `source`, `target`, `flags`.
    edges: pl.DataFrame
    # The hops out of node n by move m start at first_hop[3 * n + m], in the action's order.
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
        nodes, home, edges, twins = _numbered(lineage)
        down = edges.filter(pl.col("target").is_unique())
        up = down.select(source="target", target="source", flags="flags")
        moves = {DOWN: down, UP: up, SIBLING: twins}
        hops = pl.concat(part.with_columns(move=pl.lit(m, pl.Int8)) for m, part in moves.items())
        source, target, flags, move = (column.to_numpy() for column in hops)
        exits = source.astype(np.int64) * 3 + move
        order = np.argsort(exits * nodes.height + target)
        first_hop = np.r_[0, np.cumsum(np.bincount(exits, minlength=3 * nodes.height))]
        texts = _texts(nodes["description"], home)
        by_source = first_hop, target[order], move[order], flags[order]
        return cls(lineage, nodes, home, *texts, edges, *by_source)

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
        dataset, column = (self.nodes[name][int(node)] for name in COLUMN)
        return short_name(dataset) + (f".{column}" if column else "")

    def upstreams(self, node: int) -> list[int]:
        """What a column and its twin are made from, once for each pair of twins."""
        source, target = (self.home[self.edges[end].to_numpy()] for end in ("source", "target"))
        return sorted(set(source[target == self.home[node]].tolist()) - {self.home[node]})

    def family(self, members: Array) -> Array:
        """For each node, whether any series of hops joins it to one of `members` or a twin."""
        senders = np.repeat(self.home, np.diff(self.first_hop[::3]))
        receivers = self.home[self.hop_target]
        joined = np.zeros(len(self.home), bool)
        joined[self.home[members]] = True
        while (border := joined[senders] != joined[receivers]).any():
            joined[senders[border]] = joined[receivers[border]] = True
        return np.asarray(joined[self.home])

    def edited(self, node: int, description: str | None) -> Self:
        """The network after someone has replaced or removed what a column shows."""
        texts = self.nodes["description"].clone()
        texts = texts.scatter(np.flatnonzero(self.home == self.home[node]), None)
        texts = texts.scatter(node, description)
        text, shown = _texts(texts, self.home)
        return replace(self, nodes=self.nodes.with_columns(texts), text=text, shown=shown)

    def find(self, dataset: str | None, column: str | None) -> int:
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


def _numbered(lineage: Lineage) -> tuple[pl.DataFrame, Array, pl.DataFrame, pl.DataFrame]:
    """The nodes, their homes, the edges between them, and the hops to siblings."""
    names = lineage.columns["column"].unique().sort()
    datasets, columns, width = pl.Enum(lineage.datasets["dataset"]), pl.Enum(names), len(names) + 1

    def number(dataset: pl.Series) -> Array:
        return dataset.cast(datasets).to_physical().to_numpy().astype(np.int64)

    def key(dataset: pl.Series, column: pl.Series) -> Array:
        """Sorts by dataset and column, with a dataset's own node after its columns."""
        name = column.cast(columns).to_physical().cast(pl.Int64).fill_null(len(names))
        return np.asarray(number(dataset) * width + name.to_numpy())

    unlisted = lineage.gaps.filter(pl.col("column").fill_null("*") == "*")["dataset"]
    whole = pl.col("complete") & ~pl.col("dataset").is_in(unlisted.implode())
    tables = lineage.datasets.select("dataset", "description", resolved=whole, in_schema=True)
    nodes = pl.concat([lineage.columns, tables], how="diagonal")
    keys, order = np.unique(key(*nodes[COLUMN]), return_index=True)
    nodes, (owner, name) = nodes[order], np.divmod(keys, width)
    resolved, in_schema = nodes["resolved"].to_numpy(), nodes["in_schema"].to_numpy()

    source, target = (np.searchsorted(keys, key(*lineage.edges[end])) for end in (UPSTREAM, COLUMN))
    kind = lineage.edges["kind"]
    flags = np.where(kind == "unknown", Flag.UNKNOWN, Flag.TRANSFORMED)
    flags[kind.is_in(SAFE_KINDS).to_numpy()] = 0
    flags |= Flag.PARTIAL * ~resolved[target]
    edges = pl.DataFrame([source, target, flags], _EDGE, orient="col")

    # The action looks only in the schema of a dataset's only sibling. It looks for the name as
    # the URN spells it, so it misses those that URNs escape.
    pairs = lineage.siblings.filter(pl.col("dataset").is_unique())
    sibling = np.full(len(tables), -1)
    sibling[number(pairs["dataset"])] = number(pairs["sibling"])
    wanted = sibling[owner] * width + name
    twin = np.searchsorted(keys, wanted)
    escaped = np.r_[names.str.contains("[(),\u241f]").to_numpy(), False]
    found = np.flatnonzero((keys[twin] == wanted) & in_schema[twin] & ~escaped[name])
    twins = pl.DataFrame([found, twin[found], 0 * found], _EDGE, orient="col")

    table = number(lineage.datasets["table"])[owner]
    folded = np.r_[names.str.to_lowercase().rank("dense").to_numpy(), 0].astype(np.int64)[name]
    # Twins may differ in case, but `ID` and `id` in one dataset are two columns.
    loose, within = table * width + folded, np.sort(owner * width + folded)
    clashes = loose[np.isin(owner * width + folded, within[1:][np.diff(within) == 0])]
    column = np.where(np.isin(loose, clashes), -1 - (table * width + name), loose)
    # The twin that has the column comes first, and then the primary one.
    home = _first_of_each(column, 2 * ~in_schema + (owner != table))
    return nodes, home, pl.concat([edges, _table_copies(edges, owner, resolved)]), twins


def _first_of_each(groups: Array, rank: Array) -> Array:
    """For each item, the item of its group with the lowest rank."""
    order = np.argsort(groups * 4 + rank, kind="stable")
    return order[np.searchsorted(groups[order], groups)].astype(np.int32)


def _table_copies(edges: pl.DataFrame, owner: Array, resolved: Array) -> pl.DataFrame:
    """An edge between two datasets whose columns are copies of one another, one for one."""
    own_node = (np.cumsum(np.bincount(owner)) - 1).astype(np.int32)[owner]
    width = (np.bincount(own_node) - 1) * resolved
    source, target, flags = (column.to_numpy() for column in edges)
    single = np.bincount(target)[target] == 1
    return (
        edges.with_columns(copied="source", source=own_node[source], target=own_node[target])
        .filter(single & (flags & (Flag.TRANSFORMED | Flag.PARTIAL) == 0))
        .group_by("source", "target")
        .agg(pl.col("flags").max(), pl.col("copied").n_unique())
        .filter(
            pl.col("copied") == pl.lit(pl.Series(width)).gather(e) for e in ("source", "target")
        )
        .drop("copied")
    )


def _texts(descriptions: pl.Series, home: Array) -> tuple[Array, Array]:
    written = np.flatnonzero(descriptions.is_not_null().to_numpy())
    # "Order ID." and "order id" do not disagree.
    plain = descriptions.drop_nulls().str.to_lowercase().str.strip_chars(" .\r\n\t")
    text, twin = np.full((2, len(home)), NO_TEXT, np.int32)
    text[written] = plain.rank("dense").to_numpy()
    np.maximum.at(twin, home[written], text[written])
    return text, np.where(text == NO_TEXT, twin, text)[home]
