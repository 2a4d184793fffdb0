"""A project's tables, and which of them a name in SQL means."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from toolkit.lineage.outline import Name

if TYPE_CHECKING:
    from toolkit.dbt import Project

_EPHEMERAL_MARK = "dbt__cte__"


@dataclass(eq=False)
class Node:
    """A row of `Project.nodes`, with the columns that the catalog or the manifest lists."""

    unique_id: str
    resource_type: str
    name: str
    project: str
    database: str | None
    schema: str | None
    identifier: str
    relation_name: str | None
    depends_on: list[str]
    adapter: str
    language: str
    sql: str | None
    urn: str
    target_urn: str | None
    ingested: bool
    description: str | None
    columns: dict[str, str | None] = field(default_factory=dict)
    in_catalog: bool = False

    @property
    def address(self) -> Name:
        parts = (self.database, self.schema, self.identifier)
        return tuple(part.strip('"`[]') for part in parts if part)


class Nodes:
    """Looks names up in the whole manifest, since `depends_on` misses hard-coded tables."""

    def __init__(self, project: "Project") -> None:
        rows = project.nodes.select(Node.__match_args__[:-2]).iter_rows()
        self.by_id = {row[0]: Node(*row) for row in rows}
        columns = project.columns.select("unique_id", "name", "description", "in_catalog")
        for unique_id, name, description, in_catalog in columns.iter_rows():
            node = self.by_id[unique_id]
            node.columns[name], node.in_catalog = description, in_catalog
        self._by_table: dict[str, list[Node]] = defaultdict(list)
        for node in self.by_id.values():
            if node.target_urn and node.ingested:
                self._by_table[node.address[-1].lower()].append(node)

    def find(self, name: Name, reader: Node) -> Node | None:
        """The node that `reader` means by a table's name."""
        if len(name) == 1 and _EPHEMERAL_MARK in name[0].lower():
            return self.ephemeral(name[0], reader)
        found = [
            n for n in self._by_table.get(name[-1].lower(), ()) if _ends_alike(n.address, name)
        ]
        declared = [node for node in found if node.unique_id in reader.depends_on]
        # The parts that a name leaves out are the reader's own.
        completed = (*reader.address[: -len(name)], *name)
        found = declared or [node for node in found if _ends_alike(node.address, completed)]
        return min(found, key=lambda node: node.address[-len(name) :] != name, default=None)

    def ephemeral(self, cte: str, reader: Node) -> Node | None:
        """The ephemeral model that dbt pasted into `reader` as this CTE."""
        _, marked, name = cte.lower().partition(_EPHEMERAL_MARK)
        for node in filter(None, map(self.by_id.get, reader.depends_on if marked else ())):
            if not node.target_urn and name in (node.identifier.lower(), node.name.lower()):
                return node
        return None


def _ends_alike(address: Name, name: Name) -> bool:
    pairs = zip(reversed(address), reversed(name), strict=False)
    return all(ours.lower() == theirs.lower() for ours, theirs in pairs)
