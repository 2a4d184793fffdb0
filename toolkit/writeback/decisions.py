"""Decides which copy each column should have: the published ones, less those that are outdated."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import polars as pl

from toolkit.dbt import Project, templates
from toolkit.propagation import Reach, judge_copies
from toolkit.writeback.columns import ColumnNames, inherited_columns, own_columns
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
        self._ambiguous_docs = {name for part in project.parts for name in part.ambiguous_docs}
        # A unique id is the resource type, the package and then the table's label.
        disabled = (unique_id for part in project.parts for unique_id in part.disabled)
        self._disabled_labels = tuple(f"{each.split('.', 2)[-1]}." for each in disabled)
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
        template = str(self._entries_of(origin).get(column, {}).get("description"))
        if self._text_of(origin, column) != text or not templates.uses_only_docs(template):
            return None
        # Outside its package, such a name may lead to another package's block.
        is_ambiguous = not self._ambiguous_docs.isdisjoint(templates.doc_names(template))
        return None if is_ambiguous and origin.package != self._folder.name else template

    def _text_of(self, table: Table, column: str | None) -> str | None:
        return self._described[table.unique_id, column].description

    def _unpublished_copies(self) -> Iterator[tuple[Table, str | None, Copy, _Described]]:
        """Our copies in the YAML, on columns for which nothing is published now."""
        for table in self._folder.own_tables.values():
            for column, entry in self._entries_of(table).items():
                if column in self.by_table[table.unique_id] or not (copy := copy_in(entry)):
                    continue
                described = self._described[table.unique_id, column]
                # A manifest that takes the text for a person's cannot judge the copy.
                if described.copied_description or not described.description:
                    yield table, column, copy, described

    def _add_withdrawals(self, reach: Reach) -> None:
        unjudged = []
        for table, column, copy, described in self._unpublished_copies():
            if not copy.template:
                # A withdrawn copy, kept while the warehouse had it as a comment. See `Copy`.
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
        """A row for `judge_copies`, with the columns in `_JUDGED`."""
        origin, origin_column = self._find_origin(copy.origin)
        # The manifest has all of its own project, but not all of a package or another project.
        is_own = ":" not in copy.origin
        is_disabled = f"{copy.origin}.".startswith(self._disabled_labels)
        is_deleted = origin is None and is_own and not is_disabled
        text = described.copied_description or templates.unescape(copy.template)
        if origin and (origin_text := self._text_of(origin, origin_column)):
            # A doc() that the manifest has not rendered yet, or a final line break, is no change.
            is_same_doc = copy.template == self._doc_template(origin, origin_column, origin_text)
            if is_same_doc or origin_text.rstrip() == text.rstrip():
                text = origin_text
        origin_urn = origin.urn if origin else copy.origin
        return table.unique_id, table.urn, column, origin_urn, origin_column, text, is_deleted

    def _withdraw(self, table: Table, column: str | None, reason: str) -> None:
        left = None
        if self._described[table.unique_id, column].copy_is_persisted:
            left = Copy("", "withdrawn")
        self.by_table[table.unique_id][column] = Decision(left, reason)

    def _label(self, table: Table) -> str:
        """The table's name in a mark's `from`."""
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
                    entries.update(inherited_columns(declaration.entry, own, names).items())
                    entries.update(own_columns(own, names).items())
            self._entries[table.unique_id] = entries
        return self._entries[table.unique_id]


def _describe(project: Project) -> dict[tuple[str, str | None], _Described]:
    columns = project.columns.select("unique_id", "column", *_Described._fields).iter_rows()
    tables = project.nodes.select("unique_id", "description", "copied_description").iter_rows()
    described: dict[tuple[str, str | None], _Described] = defaultdict(_Described)
    described |= {(unique_id, None): _Described(*texts) for unique_id, *texts in tables}
    described |= {(unique_id, column): _Described(*texts) for unique_id, column, *texts in columns}
    return described
