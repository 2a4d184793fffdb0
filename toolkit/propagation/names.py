"""The names that people give for tables and columns, and the names that we print for them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
import polars as pl

from toolkit.errors import ToolkitError, suggest
from toolkit.graphs import ranges
from toolkit.urns import dataset_parts, unescape

_FIELD_URN = re.compile(r"urn:li:schemaField:\((.*\)),(.*)\)")
_MAX_NAMED_IN_AN_ERROR = 6


class Names:
    """Looks up the nodes of a `Network`. Letter case does not count, unless it must."""

    def __init__(self, datasets: pl.DataFrame, nodes: pl.DataFrame) -> None:
        self._urns: list[str] = datasets["dataset"].to_list()
        self._dbt_names: list[str | None] = datasets["name"].to_list()
        self._tables: list[str] = datasets["table"].to_list()
        self._nodes = nodes
        self._name_id = nodes["name_id"].to_numpy()
        # The nodes of dataset d are those from _first_node[d] up to _first_node[d + 1].
        self._first_node = nodes["dataset_id"].to_numpy().searchsorted(range(datasets.height + 1))
        self._matches: dict[str, list[int]] = {}

    def label(self, node: int) -> str:
        """`platform:table.column`, with as much of the table's name as tells it from the others."""
        dataset, column = self._nodes["dataset_id"][int(node)], self._nodes["column"][int(node)]
        return self.table_labels[int(dataset)] + (f".{column}" if column else "")

    def labels(self, nodes: Iterable[int]) -> pl.Series:
        chosen = self._nodes.select("dataset_id", "column")[np.asarray(nodes, np.int64)]
        table = pl.lit(pl.Series(self.table_labels, dtype=pl.String)).gather("dataset_id")
        label = pl.concat_str(table, "column", separator=".", ignore_nulls=True)
        return chosen.select(name=label).to_series()

    @cached_property
    def table_labels(self) -> list[str]:
        def is_unique(name: str) -> bool:
            return len(self._datasets_named[name.lower()]) == 1

        return [next(filter(is_unique, _qualified_names(urn)), urn) for urn in self._urns]

    def find(self, dataset: str | None, column: str | None) -> int:
        """The node of one column, or of one table. Without `column`, `dataset` may name both."""
        if not isinstance(dataset, str) or not isinstance(column, str | None):
            raise ToolkitError("Name the dataset and the column as text, such as 'orders', 'id'.")
        if column is None and dataset.lower() not in self._datasets_named:
            readings = (
                pair for pair in _splits(dataset) if pair[0].lower() in self._datasets_named
            )
            dataset, column = next(readings, (dataset, None))
        datasets = self._datasets_named.get(dataset.lower(), [])
        datasets = [each for each in datasets if self._urns[each] == dataset] or datasets
        if not datasets:
            raise ToolkitError(f"The lineage has no table {dataset!r}. {self.hint(dataset)}")
        if len({self._tables[each] for each in datasets}) > 1:
            named = ", ".join(self.table_labels[each] for each in datasets[:_MAX_NAMED_IN_AN_ERROR])
            raise ToolkitError(f"Several tables are named {dataset!r}. Give one of: {named}")
        own = self._nodes[self._nodes_of(datasets)]
        matches = own.filter(pl.col("column").eq_missing(column))
        if matches.is_empty():
            matches = own.filter(pl.col("column").str.to_lowercase() == str(column).lower())
        if matches.is_empty():
            hint = suggest(str(column), own["column"].drop_nulls())
            raise ToolkitError(f"The table {dataset!r} has no column {column!r}. {hint}")
        return int(matches.sort(pl.col("node") != pl.col("home"))["node"][0])

    def matching(self, pattern: str) -> list[int]:
        """The nodes that an entry of `accept` or `reject` names: columns, or else whole tables."""
        if pattern not in self._matches:
            columns = [node for pair in _splits(pattern) for node in self._columns_matching(*pair)]
            whole = columns or self._nodes_of(self._datasets_matching(pattern)).tolist()
            self._matches[pattern] = whole
        return self._matches[pattern]

    def hint(self, name: str) -> str:
        """A sentence with the nearest names to a wrong one."""
        for table, column in _splits(name):
            if datasets := self._datasets_matching(table):
                return suggest(column, self._nodes["column"][self._nodes_of(datasets)].drop_nulls())
        known = (alias for alias in self._datasets_named if not re.search("[.:]", alias))
        return suggest(name.partition(".")[0], known)

    @cached_property
    def _datasets_named(self) -> dict[str, list[int]]:
        named = defaultdict(list)
        for dataset, (urn, dbt_name) in enumerate(zip(self._urns, self._dbt_names, strict=True)):
            qualified = _qualified_names(urn)
            bare = [name.partition(":")[2] for name in qualified]
            for name in {name.lower() for name in [urn, *qualified, *bare, dbt_name] if name}:
                named[name].append(dataset)
        return dict(named)

    @cached_property
    def _name_ids(self) -> dict[str, list[int]]:
        names = self._nodes.select("column", "name_id").unique("name_id")
        return {(column or "").lower(): [name_id] for column, name_id in names.iter_rows()}

    def _datasets_matching(self, pattern: str) -> list[int]:
        # A wildcard stays within one part of a table's name, so `stg_*` does not match a schema.
        return _look_up(self._datasets_named, pattern, any_character="[^.]")

    def _columns_matching(self, table: str, column: str) -> list[int]:
        if not (datasets := self._datasets_matching(table)):
            return []
        nodes = self._nodes_of(datasets)
        wanted = _look_up(self._name_ids, column, any_character=".")
        return list(nodes[np.isin(self._name_id[nodes], wanted)].tolist())

    def _nodes_of(self, datasets: list[int]) -> np.ndarray:
        numbers = np.array(datasets, np.int64)
        return ranges(self._first_node[numbers], self._first_node[numbers + 1])


def _qualified_names(urn: str) -> list[str]:
    """`platform:table`, `platform:schema.table` and so on; none for text that is not a URN."""
    if (parts := dataset_parts(urn)) is None:
        return []
    platform, words = parts[0], parts[1].split(".")
    return [f"{platform}:{'.'.join(words[-length:])}" for length in range(1, len(words) + 1)]


def _splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a table and a column. Both can have dots of their own."""
    if field := _FIELD_URN.fullmatch(name):
        yield field[1], unescape(field[2])
        return
    for dot in reversed(list(re.finditer(r"\.", name))):
        yield name[: dot.start()], name[dot.end() :]


def _look_up(by_name: Mapping[str, list[int]], pattern: str, any_character: str) -> list[int]:
    """The numbers filed under each lower-case name that a pattern with `*` and `?` matches."""
    pattern = re.sub(r"\*+", "*", pattern.lower())
    if pattern in by_name or not re.search("[*?]", pattern):
        return by_name.get(pattern, [])
    wildcards = {"*": f"{any_character}*", "?": any_character}
    regex = "".join(wildcards.get(letter) or pl.escape_regex(letter) for letter in pattern)
    names = pl.Series(list(by_name), dtype=pl.String)
    matched = names.filter(names.str.contains(f"^{regex}$"))
    return sorted({number for name in matched for number in by_name[name]})
