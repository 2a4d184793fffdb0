"""What a dbt project says of the warehouse's tables: their URNs, and what feeds what."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt
import polars as pl

from toolkit.errors import ToolkitError
from toolkit.graphs import reachable
from toolkit.urns import short_name
from toolkit.warehouse import Name

if TYPE_CHECKING:
    from toolkit.dbt import Project


@dataclass(frozen=True)
class Node:
    """One row of `project.nodes`."""

    unique_id: str
    resource_type: str
    name: str
    project: str
    fqn: list[str]
    database: str | None
    schema: str | None
    identifier: str
    depends_on: list[str]
    sql: str | None
    urn: str
    target_urn: str | None
    loaded_at_field: str | None
    warn_after: timedelta | None
    error_after: timedelta | None

    @property
    def is_source(self) -> bool:
        return self.resource_type == "source"

    @property
    def table(self) -> str:
        """The full name of its table."""
        return ".".join(filter(None, [self.database, self.schema, self.identifier]))

    def declares(self, column: str) -> bool:
        """Whether dbt's own freshness check reads this column."""
        return bool(re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", self.loaded_at_field or ""))


class DbtNodes:
    """The nodes of a project, or none at all, looked up by table."""

    def __init__(self, project: "Project | None") -> None:
        self.by_id: dict[str, Node] = {}
        self._by_identifier: dict[str, list[Node]] = defaultdict(list)
        if project is None:
            return
        if not isinstance(getattr(project, "nodes", None), pl.DataFrame):
            raise ToolkitError("project= is not a dbt project. Pass the result of load_dbt.")
        # Of two nodes for one table, the first speaks for it: one that DataHub has, then a source.
        nodes = project.nodes.sort(
            ~pl.col("ingested"), pl.col("resource_type") != "source", maintain_order=True
        )
        for row in nodes.select(field.name for field in fields(Node)).rows():
            node = self.by_id[row[0]] = Node(*row)
            if node.target_urn and node.resource_type != "test":
                self._by_identifier[node.identifier.lower()].append(node)

    @cached_property
    def projects(self) -> tuple[str, ...]:
        return tuple(sorted({node.project for node in self.by_id.values()}))

    def tables(self) -> list[Node]:
        """The nodes that have a table."""
        return [node for nodes in self._by_identifier.values() for node in nodes]

    def of_table(self, name: Name, engine: str) -> Node | None:
        """The node for this very table. A copy of it in another database has none."""
        database = name.path[0].lower()
        nodes = self.namesakes(name, engine)
        if engine != "sqlite":
            nodes = [node for node in nodes if (node.database or database).lower() == database]
        return nodes[0] if len({node.schema for node in nodes}) == 1 else None

    def namesakes(self, name: Name, engine: str) -> list[Node]:
        """The nodes with this table's schema and name, in any database."""
        _, schema, table = name.path
        nodes = self._by_identifier.get(table.lower(), [])
        # SQLite has no schemas for dbt's to match.
        if engine == "sqlite":
            return nodes
        return [node for node in nodes if (node.schema or "").lower() == schema.lower()]

    def named(self, wanted: str) -> Node | None:
        """The one table with this dbt name, full name, URN or short name such as `dbt:orders`."""
        nodes = self._by_any_name.get(wanted.lower(), [])
        return nodes[0] if len({node.table for node in nodes}) == 1 else None

    def ancestors(self, node: Node, stop_at: Collection[str]) -> Iterator[Node]:
        """The nodes upstream, but not beyond the tables in `stop_at`."""
        seen, waiting = {node.unique_id}, [node]
        while waiting:
            for parent_id in waiting.pop().depends_on:
                if parent_id in self.by_id and parent_id not in seen:
                    seen.add(parent_id)
                    yield (parent := self.by_id[parent_id])
                    if parent.table not in stop_at:
                        waiting.append(parent)

    def root_causes(self, late: dict[str, Node]) -> dict[str, list[str]]:
        """For each late table, those upstream that are late with nothing late above them."""
        numbers, parents, children = self._graph
        labels = {numbers[node.table]: label for label, node in late.items()}
        causes: dict[str, list[str]] = {label: [] for label in late}
        everything = np.arange(len(numbers))
        is_held_up = reachable(parents, children, np.isin(everything, list(labels)))
        for root, root_label in labels.items():
            if not is_held_up[root]:
                is_downstream = reachable(parents, children, everything == root)
                for table in labels.keys() & np.flatnonzero(is_downstream).tolist():
                    causes[labels[table]].append(root_label)
        return causes

    @cached_property
    def _graph(self) -> tuple[dict[str, int], npt.NDArray[np.int64], npt.NDArray[np.int64]]:
        """A number for each table, and the edges. One project's model may be another's source."""
        tables = dict.fromkeys(node.table for node in self.by_id.values())
        numbers = {table: number for number, table in enumerate(tables)}
        edges = [
            (numbers[parent.table], numbers[node.table])
            for node in self.by_id.values()
            for parent in map(self.by_id.get, node.depends_on)
            if parent and parent.table != node.table
        ]
        parents, children = np.array(edges, dtype=np.int64).reshape(-1, 2).T
        return numbers, parents, children

    @cached_property
    def _by_any_name(self) -> dict[str, list[Node]]:
        nodes = defaultdict(list)
        for node in self.tables():
            urns = [node.urn, node.target_urn or node.urn]
            names = {node.name, node.unique_id, node.table, *urns, *map(short_name, urns)}
            names |= {f"{node.schema}.{node.identifier}", ".".join(node.fqn[-2:])}
            for name in names:
                nodes[name.lower()].append(node)
        return nodes
