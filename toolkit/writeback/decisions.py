"""Decides which copy each column should have: the published ones, less those that are outdated."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import polars as pl

from toolkit.dbt import Project, templates
from toolkit.propagation import Reach, judge_copies
from toolkit.writeback.columns import ColumnNames, declared_columns
from toolkit.writeback.copies import Copy, copy_in
from toolkit.writeback.entries import Entry
from toolkit.writeback.folder import DbtFolder, Table
from toolkit.writeback.outcomes import Obstacle, Skip

_JUDGED = {
    **dict.fromkeys(["unique_id", "dataset", "column"], pl.String),
    **dict.fromkeys(["origin_dataset", "origin_column", "description"], pl.String),
    "origin_deleted": pl.Boolean,
}


class Decision(NamedTuple):
    """The copy to have, or None to withdraw ours. With an `obstacle`, nothing is to change."""

    copy: Copy | None
    reason: str
    obstacle: Obstacle | None = None


class _Described(NamedTuple):
    """What the manifest and the catalog say of a column or a table."""

    description: str | None = None
    copied_description: str | None = None
    copy_is_persisted: bool = False


class Decisions:
    """For each of the project's own tables, a decision for some columns. None is the table itself.

    Attributes:
        elsewhere: How many published descriptions belong to packages or to other projects.
    """

    def __init__(self, folder: DbtFolder, project: Project, reach: Reach) -> None:
        self._folder = folder
        # A source that shares a URN with a seed comes later, and DataHub shows the later one.
        tables = sorted(folder.tables.values(), key=lambda table: table.ingested)
        self._by_urn = {table.target_urn: table for table in tables} | {t.urn: t for t in tables}
        self._by_label = {self._label(table): table for table in tables}
        self._described = _describe(project)
        self._entries: dict[str, dict[str | None, Entry]] = {}
        self.names = ColumnNames.of_each(project, reach.lineage, folder.tables)
        self.by_table: dict[str, dict[str | None, Decision]] = defaultdict(dict)
        self.elsewhere = 0
        self._add_published(reach)
        self._add_withdrawals(reach)

    def _add_published(self, reach: Reach) -> None:
        rows = reach.backfill.select(
            "dataset", "column", "description", "origin_dataset", "origin_column"
        )
        for dataset, column, text, origin_dataset, origin_column in rows.iter_rows():
            table = self._by_urn.get(dataset)
            if table is None or table.unique_id not in self._folder.own_tables:
                self.elsewhere += 1
                continue
            origin = self._by_urn.get(origin_dataset)
            label = self._label(origin) if origin else origin_dataset
            name = ".".join(filter(None, [label, origin_column]))
            template = origin and self._doc_template(origin, origin_column, text)
            copy = Copy(template or templates.escape(text), name)
            current = copy_in(self._entries_of(table).get(column, {}))
            if current and current.says_the_same_as(copy):
                copy = current
            self.by_table[table.unique_id][column] = Decision(copy, f"Copied from {name}.")

    def _doc_template(self, origin: Table, column: str | None, text: str) -> str | None:
        """The origin's description as its YAML has it, if that gives `text` through `doc()`."""
        if self._described.get((origin.unique_id, column), _Described()).description != text:
            return None
        template = str(self._entries_of(origin).get(column, {}).get("description"))
        return template if templates.uses_only_docs(template) else None

    def _unpublished_copies(self) -> Iterator[tuple[Table, str | None, Copy, _Described]]:
        """Our copies in the YAML, on columns for which nothing is published now."""
        for table in self._folder.own_tables.values():
            for column, entry in self._entries_of(table).items():
                if column in self.by_table[table.unique_id] or not (copy := copy_in(entry)):
                    continue
                described = self._described.get((table.unique_id, column), _Described())
                # A manifest that takes the text for a person's cannot judge the copy.
                if described.copied_description or not described.description:
                    yield table, column, copy, described

    def _add_withdrawals(self, reach: Reach) -> None:
        unjudged = []
        for table, column, copy, described in self._unpublished_copies():
            if not copy.template:
                # Only the catalog shows that the comment has gone.
                if self.names[table.unique_id].are_in_catalog:
                    self._withdraw(table, column, "The warehouse no longer has our comment.")
            elif column and self.names[table.unique_id].is_dropped(column):
                self._withdraw(table, column, "The table no longer has this column.")
            else:
                unjudged.append(self._to_judge(table, column, copy, described))
        if not unjudged:
            return
        judged = judge_copies(reach, pl.DataFrame(unjudged, _JUDGED, orient="row"))
        for row in judged.iter_rows(named=True):
            table, column = self._folder.tables[row["unique_id"]], row["column"]
            if row["outdated"]:
                self._withdraw(table, column, f"We would not copy it now: {row['reason']}.")
            elif row["missing_input"]:
                self.by_table[table.unique_id][column] = Decision(None, "", Obstacle.NO_EVIDENCE)

    def _to_judge(
        self, table: Table, column: str | None, copy: Copy, described: _Described
    ) -> tuple[Any, ...]:
        origin, origin_column = self._find_origin(copy.origin)
        # The manifest has all of its own project, so an origin that is not in it was deleted.
        is_deleted = origin is None and ":" not in copy.origin
        text = described.copied_description or templates.own_text(copy.template)
        origin_urn = origin.urn if origin else copy.origin
        return table.unique_id, table.urn, column, origin_urn, origin_column, text, is_deleted

    def _withdraw(self, table: Table, column: str | None, reason: str) -> None:
        left = None
        if self._described.get((table.unique_id, column), _Described()).copy_is_persisted:
            left = Copy("", "withdrawn")
        self.by_table[table.unique_id][column] = Decision(left, reason)

    def _label(self, table: Table) -> str:
        is_own = table.package == self._folder.name
        return table.label if is_own else f"{table.package}:{table.label}"

    def _find_origin(self, name: str) -> tuple[Table | None, str | None]:
        """The table and the column in a mark's `from`. Both may have dots in their names."""
        parts = name.split(".")
        for length in range(len(parts), 0, -1):
            if table := self._by_label.get(".".join(parts[:length])):
                return table, ".".join(parts[length:]) or None
        return None, None

    def _entries_of(self, table: Table) -> dict[str | None, Entry]:
        """The entry that describes each of a table's columns, and under None, the table."""
        if table.unique_id not in self._entries:
            is_own = table.package == self._folder.name
            declaration = (self._folder.find if is_own else self._folder.find_in_package)(table)
            entries: dict[str | None, Entry] = {}
            if declaration:
                with suppress(Skip):
                    own = declaration.entry_of(table)
                    entries[None] = own if "description" in own else declaration.entry
                    names = self.names[table.unique_id]
                    entries.update(declared_columns(declaration.entry, own, names).items())
            self._entries[table.unique_id] = entries
        return self._entries[table.unique_id]


def _describe(project: Project) -> dict[tuple[str, str | None], _Described]:
    columns = project.columns.select("unique_id", "column", *_Described._fields).iter_rows()
    tables = project.nodes.select("unique_id", "description", "copied_description").iter_rows()
    return {
        **{(unique_id, None): _Described(*texts) for unique_id, *texts in tables},
        **{(unique_id, column): _Described(*texts) for unique_id, column, *texts in columns},
    }
