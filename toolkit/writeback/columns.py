"""Matches a table's columns, as the lineage spells them, to their entries in the YAML."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from toolkit.dbt import Project, templates
from toolkit.errors import as_list
from toolkit.lineage import Lineage
from toolkit.writeback.entries import Entry, entries_in
from toolkit.writeback.folder import Table

# These store an unquoted name in capitals. The others lower it, or ignore its case.
_UPPER_CASE_ADAPTERS = frozenset({"snowflake", "oracle", "exasol", "ibmdb2"})
SQL_QUOTES = '"`[]'


class ColumnNames:
    """The columns of one table.

    Attributes:
        are_in_catalog: Whether the catalog has the table.
        are_certain: Whether the catalog or the SQL shows its columns. If not, they come from
            YAML upstream, through a `select *`, and may not exist.
    """

    def __init__(self, in_catalog: dict[str, str], in_lineage: list[str], is_listed: bool) -> None:
        """`in_catalog` has the warehouse's spellings. `is_listed` if the SQL names every column."""
        self._in_catalog = in_catalog
        self.are_in_catalog = bool(in_catalog)
        self.are_certain = self.are_in_catalog or is_listed
        columns = dict.fromkeys([*in_catalog, *in_lineage])
        self._columns = {column: position for position, column in enumerate(columns)}
        self._by_lower_case = {column.lower(): column for column in self._columns}

    @classmethod
    def of_each(
        cls, project: Project, lineage: Lineage, tables: dict[str, Table]
    ) -> dict[str, "ColumnNames"]:
        in_catalog: dict[str, dict[str, str]] = defaultdict(dict)
        built = project.columns.filter("in_catalog").select("unique_id", "column", "name")
        for unique_id, column, name in built.iter_rows():
            in_catalog[unique_id][column] = name
        in_lineage = dict(lineage.columns.group_by("dataset").agg("column").iter_rows())
        listed = set(lineage.datasets.filter("complete")["dataset"])
        return {
            unique_id: cls(
                in_catalog[unique_id], in_lineage.get(table.urn, []), table.urn in listed
            )
            for unique_id, table in tables.items()
        }

    def column_of(self, entry: Entry) -> str:
        """The column that an entry declares: the one of that name, or else in another case."""
        name = str(templates.unescape(entry.get("name"))).strip(SQL_QUOTES)
        return name if name in self._columns else self._by_lower_case.get(name.lower(), name)

    def in_order(self, columns: Iterable[str | None]) -> list[str | None]:
        """Some columns in the table's order, after None and any that the table lacks."""
        return sorted(columns, key=lambda column: self._columns.get(column or "", -1))

    def is_dropped(self, column: str) -> bool:
        """Whether the table is built, and neither the warehouse nor its SQL has this column."""
        return self.are_in_catalog and column not in self._columns

    def new_entry(self, column: str, adapter: str, *, prefer_upper_case: bool) -> Entry:
        """An entry that names the column, with `quote: true` if dbt's SQL must quote it."""
        name = self._in_catalog.get(column, column)
        unquoted = name.upper() if adapter in _UPPER_CASE_ADAPTERS else name.lower()
        if not name.isidentifier() or (column in self._in_catalog and name != unquoted):
            return {"name": templates.escape(name), "quote": True}
        is_ours_to_spell = adapter in _UPPER_CASE_ADAPTERS and name == unquoted
        return {"name": name.lower() if is_ours_to_spell and not prefer_upper_case else name}


def own_columns(entry: Entry, names: ColumnNames) -> dict[str, Entry]:
    """The entries under an entry's `columns:`. Of two for one column, dbt keeps the last."""
    return {names.column_of(each): each for each in entries_in(entry, "columns") if "name" in each}


def inherited_columns(model: Entry, version: Entry, names: ColumnNames) -> dict[str, Entry]:
    """The model's column entries that a version takes over. An unversioned model has none."""
    if version is model:
        return {}
    rule: dict[str, Any] = next(
        (each for each in entries_in(version, "columns") if "include" in each), {"include": "all"}
    )
    includes_all = rule["include"] in ("all", "*")
    included, excluded = as_list(rule["include"]), as_list(rule.get("exclude"))
    return {
        column: entry
        for column, entry in own_columns(model, names).items()
        if (includes_all or entry["name"] in included) and entry["name"] not in excluded
    }
