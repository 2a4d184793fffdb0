"""Traces every model of a project, parents first, so that each knows its parents' columns."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from toolkit.display import progress
from toolkit.lineage.sql.casts import Type, casts_in, keeps_meaning, type_named
from toolkit.lineage.sql.dialects import rules_of
from toolkit.lineage.sql.effects import CAST, CHANGED, COMPUTED, Edge, Effect, Parents, edges_of
from toolkit.lineage.sql.nodes import Node, Nodes
from toolkit.lineage.sql.outline import Gap, Name, Outline
from toolkit.lineage.sql.parse import TOO_COMPLEX, outline_all
from toolkit.lineage.sql.relation import Origin, Relation, needs_catalog, unknown_relation
from toolkit.lineage.sql.resolve import Resolver, Scope, TooManyColumnsError

_BY_HAND = "Describe it by hand."
_NOT_SQL = Gap("It is not an SQL model.", "Describe its columns by hand.")
_NOT_COMPILED = Gap(
    "The manifest holds no compiled SQL for it, as after `dbt parse` or `dbt test`.",
    "Run `dbt docs generate` or `dbt compile`, and load that manifest.",
    missing_input=True,
)
_NOT_MADE = needs_catalog(
    "It is listed for the model, but the SQL makes no column of that name.",
    "Check the model's YAML.",
)
_INSIDE_STRUCT = Gap("The SQL builds the struct that holds this field.", _BY_HAND)
_FROM_OWN_ROWS = Gap("It is computed from the model's own earlier rows.", _BY_HAND)
_NOT_LISTED = needs_catalog("Not all of its columns are known.")


class TracedColumn(NamedTuple):
    """A column's edges, the SQL that makes it, and why it may have other parents."""

    edges: list[Edge]
    sql: str | None = None
    gap: Gap | None = None
    is_aggregate: bool = False


class Tracer:
    """Traces a project as it is constructed.

    Attributes:
        columns: Every column, by its node's unique id and its name.
        gaps: A unique id, a column (None for the whole table, "*" for unknown ones), and the gap.
    """

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        # By unique id: what each model's SQL makes, and each node as its readers see it.
        self._outputs: dict[str, Relation] = {}
        self._tables: dict[str, Relation] = {}
        # Columns that only a reader's SQL reveals, by node and lower-case name.
        self._unlisted: dict[str, dict[str, str]] = defaultdict(dict)
        self.columns: dict[str, dict[str, TracedColumn]] = {}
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
        return {key: each for key, each in outlines.items() if isinstance(each, Outline)}

    def _with_named_files(self, node: Node) -> str:
        """The SQL, with a source's name where dbt-duckdb wrote its file or a call that reads it."""
        sql = node.sql or ""
        for parent in self._nodes.parents(node):
            text = parent.relation_name or ""
            if node.adapter == "duckdb" and parent.ingested and text.endswith(("'", ")")):
                sql = sql.replace(text, ".".join(f'"{part}"' for part in parent.address))
        return sql

    def _parents_first(self, outlines: dict[str, Outline]) -> Iterator[Node]:
        """Each node after its parents. graphlib would refuse a cycle of hard-coded names."""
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
        rules = rules_of(node.adapter)

        def table(name: Name) -> Relation:
            if parent := self._nodes.find(name, node):
                return self._table(parent)
            reason = f"It comes from {'.'.join(name)}, which is not in the dbt project."
            return unknown_relation(
                Gap(reason, "Declare that table as a dbt source.", missing_input=True)
            )

        def ephemeral(cte: str) -> Relation | None:
            parent = self._nodes.ephemeral(cte, node)
            is_traced = parent and parent.unique_id in self._outputs
            return self._table(parent) if parent and is_traced else None

        try:
            output = Resolver(table, ephemeral, self._nested, rules).resolve(
                outline.query, Scope({})
            )
        except (TooManyColumnsError, RecursionError):
            self.gaps.append((node.unique_id, None, TOO_COMPLEX))
        else:
            # A snapshot has a row for each version of each row that its SQL makes.
            is_snapshot = node.resource_type == "snapshot"
            self._outputs[node.unique_id] = (
                output.through(Effect.REGRAINED) if is_snapshot else output
            )
        # A model that reads itself saw only its listed columns.
        self._tables.pop(node.unique_id, None)

    def _names(self, node: Node) -> list[str]:
        """A node's columns: those of the built table in its order, then any that the SQL adds."""
        listed = node.spellings
        output = self._outputs.get(node.unique_id, Relation([]))
        made = [name for name, _ in output.columns if name]
        if node.in_catalog:
            return [*node.columns, *(name for name in made if name.lower() not in listed)]
        made += node.snapshot_columns if made else []
        made = [name if name in node.columns else listed.get(name.lower(), name) for name in made]
        return list(dict.fromkeys(made if made and not output.rest else [*made, *node.columns]))

    def _table(self, node: Node) -> Relation:
        """A node as its readers see it."""
        key, rules = node.unique_id, rules_of(node.adapter)

        def unlisted(name: str) -> Origin:
            if rules.is_pseudo_column(name):
                return Origin({}, needs_catalog(f"{name} may not be a column of the table."))
            return Origin({(key, name): Effect.NONE})

        if key not in self._tables:
            names = self._names(node)
            # BigQuery's catalog lists each field of a struct, which `*` does not.
            structs = set(names)
            names = [n for n in names if "." not in n or n.partition(".")[0] not in structs]
            self._tables[key] = Relation(
                [(name, Origin({(key, name): Effect.NONE})) for name in names],
                None if self.is_complete(node) else unlisted,
            )
        return self._tables[key]

    def _nested(self, struct: Origin, fields: Name) -> Origin | None:
        """The origin of a copied struct's field, if the catalog lists that field as a column."""
        parents: Parents = {}
        for (key, column), effect in struct.parents.items():
            path = ".".join([column, *fields]).lower()
            listed = self._nodes.by_id[key].spellings.get(path)
            if not listed or effect & (CHANGED | CAST):
                return None
            parents[key, listed] = effect
        return Origin(parents, struct.gap) if parents else None

    def _settle(self, node: Node) -> None:
        """Fix a node's columns, once all its readers have said which ones they use."""
        key, output = node.unique_id, self._outputs.get(node.unique_id)
        names = dict.fromkeys([*self._names(node), *node.columns, *self._unlisted[key].values()])
        self.columns[key] = {
            name: self._trace(node, name, output) if output else TracedColumn([]) for name in names
        }
        self.gaps += [(key, name, each.gap) for name, each in self.columns[key].items() if each.gap]
        if output and not self.is_complete(node):
            self.gaps.append((key, "*", _NOT_LISTED))

    def _trace(self, node: Node, name: str, output: Relation) -> TracedColumn:
        origin = self._made(node, name, output)
        parents, gap = {}, origin.gap
        for (key, column), effect in origin.parents.items():
            parent = self._nodes.by_id[key]
            casts = casts_in(effect)
            if casts and not keeps_meaning(casts, column, self._type(parent, column)):
                effect |= Effect.CONVERTED
            if parent.target_urn and parent.target_urn == node.target_urn:
                # An incremental model that carries its own rows over adds no new meaning.
                if effect & CHANGED or column.lower() != name.lower() or len(origin.parents) == 1:
                    gap = gap or _FROM_OWN_ROWS
                continue
            if column not in parent.columns and not self._table(parent).named(column):
                column = self._unlisted[key].setdefault(column.lower(), column)
            parents[key, column] = effect
        edges = edges_of(name, parents, has_gap=bool(gap))
        return TracedColumn(edges, origin.sql or name, gap, origin.is_aggregate)

    def _made(self, node: Node, name: str, output: Relation) -> Origin:
        """What the SQL makes for a column of the built table."""
        if name.lower() in map(str.lower, node.snapshot_columns):
            return Origin({})
        head, *fields = name.split(".")
        if fields and not output.named(name) and (struct := output.find(head)):
            gap = _INSIDE_STRUCT if struct.parents else struct.gap
            return self._nested(struct, tuple(fields)) or Origin({}, gap)
        if origin := output.find(name):
            return origin
        # The warehouse names an expression that has no alias, so only its position finds it.
        if node.in_catalog and name in node.columns and len(node.columns) == len(output.columns):
            own_name, origin = output.columns[list(node.columns).index(name)]
            return Origin({}, _NOT_MADE) if own_name else origin
        return Origin({}, _NOT_MADE)

    def _type(self, node: Node, column: str) -> Type | None:
        """A column's listed type, or else that of the cast or the column that it copies."""
        seen = set()
        while node not in seen:
            seen.add(node)
            if listed := node.types.get(column):
                return type_named(listed)
            output = self._outputs.get(node.unique_id)
            origin = output.find(column) if output else None
            if not origin or not origin.parents or origin.gap:
                break
            # The branches of a union have one type, so the first speaks for all.
            (key, column), effect = next(iter(origin.parents.items()))
            casts = casts_in(effect)
            if effect & COMPUTED or len(casts) > 1 or Type.SHORT_TEXT in casts:
                break
            if casts:
                return casts[0]
            node = self._nodes.by_id[key]
        return None
