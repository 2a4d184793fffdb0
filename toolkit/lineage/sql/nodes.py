"""A project's tables, and which of them a name in SQL means."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING

from toolkit.lineage.sql.outline import Name

if TYPE_CHECKING:
    from toolkit.dbt import Project

_EPHEMERAL_MARK = "dbt__cte__"


@dataclass(eq=False)
class Node:
    """A row of `Project.nodes`, with the columns that the catalog or the manifest lists.

    Attributes:
        columns: Each column's description, by name.
        types: Each column's type, where it is known.
        in_catalog: Whether these come from the catalog, and so are all the columns there are.
    """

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
    snapshot_columns: list[str]
    columns: dict[str, str | None] = field(default_factory=dict, init=False)
    types: dict[str, str | None] = field(default_factory=dict, init=False)
    in_catalog: bool = field(default=False, init=False)

    @cached_property
    def address(self) -> Name:
        parts = (self.database, self.schema, self.identifier)
        return tuple(part.strip('"`[]') for part in parts if part)

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Each column's name, by that name in lower case."""
        return {name.lower(): name for name in self.columns}


class Nodes:
    """Looks names up in the whole manifest, since `depends_on` misses hard-coded tables."""

    def __init__(self, project: "Project") -> None:
        rows = project.nodes.select(each.name for each in fields(Node) if each.init).iter_rows()
        self.by_id = {row[0]: Node(*row) for row in rows}
        columns = project.columns.select(
            "unique_id", "name", "description", "data_type", "in_catalog"
        )
        for unique_id, name, description, data_type, in_catalog in columns.iter_rows():
            node = self.by_id[unique_id]
            node.columns[name], node.types[name] = description, data_type
            node.in_catalog = in_catalog
        self._by_address: dict[Name, list[Node]] = {}
        for node in self.by_id.values():
            if node.target_urn and node.ingested:
                self._by_address.setdefault(_folded(node.address), []).append(node)

    def find(self, name: Name, reader: Node) -> Node | None:
        """The node that `reader` means by a table's name."""
        if len(name) == 1 and _EPHEMERAL_MARK in name[0].lower():
            return self.ephemeral(name[0], reader)
        # The parts that a name leaves out are a parent's, or else the reader's own.
        parents = self.parents(reader) if len(name) < 3 else []
        namesakes = [node for node in parents if node.identifier.lower() == name[-1].lower()]
        completed = [(*node.address[: -len(name)], *name) for node in (*namesakes, reader)]
        # Hive's and Athena's nodes can lack the database that the SQL names.
        for address in (*completed, name[-2:]):
            if candidates := self._by_address.get(_folded(address)):
                return max(
                    candidates,
                    key=lambda n: (n.unique_id in reader.depends_on, n.address == address),
                )
        return None

    def parents(self, node: Node) -> list[Node]:
        return [self.by_id[key] for key in node.depends_on if key in self.by_id]

    def ephemeral(self, cte: str, reader: Node) -> Node | None:
        """The ephemeral model that dbt pasted into `reader` as this CTE."""
        _, mark, name = cte.lower().partition(_EPHEMERAL_MARK)
        if not mark:
            return None
        for node in self.parents(reader):
            if not node.target_urn and name in (node.identifier.lower(), node.name.lower()):
                return node
        return None


def _folded(name: Name) -> Name:
    return tuple(map(str.lower, name))
