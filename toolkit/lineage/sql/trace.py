"""Traces every model of a project, parents first, so that each knows its parents' columns."""

from collections import defaultdict
from collections.abc import Iterator

from toolkit.display import progress
from toolkit.lineage.kinds import Kind
from toolkit.lineage.sql.nodes import Node, Nodes
from toolkit.lineage.sql.outline import Gap, Name, Outline
from toolkit.lineage.sql.parse import TOO_COMPLEX, outline_all
from toolkit.lineage.sql.relation import GENERATE, Origin, Relation
from toolkit.lineage.sql.resolve import Resolver, Scope

_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
_MADE_BY_DBT = {*_SNAPSHOT_COLUMNS, "dbt_is_deleted"}
_BY_HAND = "Describe it by hand."
_NOT_SQL = Gap("It is not an SQL model.", "Describe its columns by hand.")
_NOT_COMPILED = Gap(
    "The manifest holds no compiled SQL for it, as after `dbt parse` or `dbt test`.",
    "Run `dbt docs generate` or `dbt compile`, and load that manifest.",
)
_NOT_MADE = Gap(
    "It is listed for the model, but the SQL makes no column of that name.",
    f"Check the model's YAML. {GENERATE}",
)
_BUILT = Gap("The SQL builds the struct that holds this field.", _BY_HAND)
_NOT_LISTED = Gap("Not all of its columns are known.", GENERATE)


class Tracer:
    """After construction, `columns` holds every column's origin, by node and name."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._outputs: dict[str, Relation] = {}
        self._tables: dict[str, Relation] = {}
        # Columns that only a reader's SQL reveals, by node and lower-case name.
        self._unlisted: dict[str, dict[str, str]] = defaultdict(dict)
        self.columns: dict[str, dict[str, Origin]] = {}
        self.gaps: list[tuple[str, str | None, Gap]] = []

        outlines = self._outline()
        order = list(self._parents_first(outlines))
        for node in order:
            if outline := outlines.pop(node.unique_id, None):
                self._resolve(node, outline)
        for node in reversed(order):
            self._settle(node)

    def is_complete(self, node: Node) -> bool:
        """Whether the catalog or the SQL names all of a node's columns. Its YAML need not."""
        output = self._outputs.get(node.unique_id)
        return node.in_catalog or bool(output and output.is_whole)

    def _outline(self) -> dict[str, Outline]:
        models = []
        for node in self._nodes.by_id.values():
            if node.resource_type in ("source", "seed"):
                continue
            if node.language == "sql" and node.sql:
                models.append((node.unique_id, self._with_named_files(node), node.adapter))
            else:
                gap = _NOT_COMPILED if node.language == "sql" else _NOT_SQL
                self.gaps.append((node.unique_id, None, gap))
        outlines = dict(progress(outline_all(models), "Reading SQL", len(models)))
        self.gaps += [(key, None, gap) for key, gap in outlines.items() if isinstance(gap, Gap)]
        return {key: found for key, found in outlines.items() if isinstance(found, Outline)}

    def _with_named_files(self, node: Node) -> str:
        """dbt-duckdb compiles a source to its file's path or to a call that reads it."""
        sql = node.sql or ""
        for parent in self._nodes.parents(node):
            text = parent.relation_name or ""
            if node.adapter == "duckdb" and parent.ingested and text.endswith(("'", ")")):
                sql = sql.replace(text, ".".join(f'"{part}"' for part in parent.address))
        return sql

    def _parents_first(self, outlines: dict[str, Outline]) -> Iterator[Node]:
        """Hard-coded names can form a cycle, which graphlib would refuse."""
        seen = set()
        pending = [(node, False) for node in self._nodes.by_id.values()]
        while pending:
            node, is_ready = pending.pop()
            if is_ready:
                yield node
            elif node not in seen:
                seen.add(node)
                names = outlines[node.unique_id].tables if node.unique_id in outlines else ()
                parents = (self._nodes.find(name, node) for name in sorted(names))
                pending += [(node, True), *((parent, False) for parent in parents if parent)]

    def _resolve(self, node: Node, outline: Outline) -> None:
        def table(name: Name) -> Relation:
            if found := self._nodes.find(name, node):
                return self._table(found)
            reason = f"It comes from {'.'.join(name)}, which is not in the dbt project."
            unknown = Origin({}, Gap(reason, "Declare that table as a dbt source."))
            return Relation([], lambda _: unknown)

        def ephemeral(cte: str) -> Relation | None:
            found = self._nodes.ephemeral(cte, node)
            return self._table(found) if found and found.unique_id in self._outputs else None

        resolver = Resolver(table, ephemeral, self._nested, node.adapter)
        try:
            self._outputs[node.unique_id] = resolver.resolve(outline.query, Scope({}))
        except RecursionError:
            self.gaps.append((node.unique_id, None, TOO_COMPLEX))
        # A model that reads itself saw only its listed columns.
        self._tables.pop(node.unique_id, None)

    def _names(self, node: Node) -> list[str]:
        """A node's columns: those of the built table in its order, then any that the SQL adds."""
        listed = node.spellings
        output = self._outputs.get(node.unique_id, Relation([]))
        made = [name for name, _ in output.columns if name]
        if node.in_catalog:
            return [*node.columns, *(name for name in made if name.lower() not in listed)]
        made += _SNAPSHOT_COLUMNS if made and node.resource_type == "snapshot" else ()
        made = [name if name in node.columns else listed.get(name.lower(), name) for name in made]
        return list(dict.fromkeys(made if made and not output.rest else [*made, *node.columns]))

    def _table(self, node: Node) -> Relation:
        """A node as its readers see it."""
        key = node.unique_id
        if key not in self._tables:
            names = self._names(node)
            # BigQuery's catalog lists each field of a struct, which `*` does not.
            top = set(names)
            names = [n for n in names if "." not in n or n.partition(".")[0] not in top]
            self._tables[key] = Relation(
                [(name, Origin({(key, name): Kind.COPY})) for name in names],
                None if self.is_complete(node) else lambda n: Origin({(key, n): Kind.COPY}),
            )
        return self._tables[key]

    def _nested(self, struct: Origin, fields: Name) -> Origin | None:
        parents: dict[tuple[str, str], Kind] = {}
        for (key, column), kind in struct.parents.items():
            path = ".".join([column, *fields]).lower()
            listed = self._nodes.by_id[key].spellings.get(path)
            if kind is not Kind.COPY or not listed:
                return None
            parents[key, listed] = kind
        return Origin(parents, struct.gap) if parents else None

    def _settle(self, node: Node) -> None:
        """Fix a node's columns, once all its readers have said which ones they use."""
        key, output = node.unique_id, self._outputs.get(node.unique_id)
        names = dict.fromkeys([*self._names(node), *node.columns, *self._unlisted[key].values()])
        self.columns[key] = {
            name: self._origin(node, name, output) if output else Origin({}) for name in names
        }
        self.gaps += [(key, name, o.gap) for name, o in self.columns[key].items() if o.gap]
        if output and not self.is_complete(node):
            self.gaps.append((key, "*", _NOT_LISTED))

    def _origin(self, node: Node, name: str, output: Relation) -> Origin:
        """A column's parents, as edges between nodes."""
        origin = self._made(node, name, output)
        parents, gap = {}, origin.gap
        for (key, column), kind in origin.parents.items():
            parent = self._nodes.by_id[key]
            if parent.target_urn and parent.target_urn == node.target_urn:
                # An incremental model that carries its own rows over adds no new meaning.
                if kind > Kind.CAST or column.lower() != name.lower() or len(origin.parents) == 1:
                    gap = gap or Gap("It is computed from the model's own earlier rows.", _BY_HAND)
                continue
            if column not in parent.columns and not self._table(parent).named(column):
                column = self._unlisted[key].setdefault(column.lower(), column)
            is_renamed = kind is Kind.COPY and column.lower() != name.lower()
            parents[key, column] = Kind.RENAME if is_renamed else kind
        return Origin(parents, gap)

    def _made(self, node: Node, name: str, output: Relation) -> Origin:
        """What the SQL makes for a column of the built table."""
        if node.resource_type == "snapshot" and name.lower() in _MADE_BY_DBT:
            return Origin({})
        head, *fields = name.split(".")
        if fields and not output.named(name) and (struct := output.find(head)):
            gap = _BUILT if struct.parents else struct.gap
            return self._nested(struct, tuple(fields)) or Origin({}, gap)
        if origin := output.find(name):
            return origin
        # The warehouse names an expression that has no alias, so only its position finds it.
        if node.in_catalog and name in node.columns and len(node.columns) == len(output.columns):
            own_name, origin = output.columns[list(node.columns).index(name)]
            return Origin({}, _NOT_MADE) if own_name else origin
        return Origin({}, _NOT_MADE)
