"""Carries out the decisions about descriptions, in the content of the YAML files."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import cached_property

from toolkit.dbt import marks, templates
from toolkit.writeback.columns import inherited_columns, own_columns
from toolkit.writeback.copies import Copy, copy_in, is_peoples, is_wholly_ours, write_copy
from toolkit.writeback.decisions import Decisions
from toolkit.writeback.entries import Entry, append_entry, get_setting, remove_entry, remove_mark
from toolkit.writeback.folder import DbtFolder, Declaration, EntryKey, Table
from toolkit.writeback.outcomes import Action, Obstacle, Outcome, Skip, Subject
from toolkit.writeback.yaml_file import YamlFile

# dbt runs the tests of both entries for a column, so a version must not repeat them.
_NOT_REPEATED = ("description", "tests", "data_tests")


def write_descriptions(folder: DbtFolder, decisions: Decisions) -> Iterator[Outcome]:
    """Edit the files' content, with an outcome for each description that changes or is skipped."""
    by_entry: dict[EntryKey, list[Table]] = defaultdict(list)
    for table in sorted(folder.own_tables.values(), key=lambda table: table.label):
        by_entry[table.key].append(table)
    for versions in by_entry.values():
        if not any(decisions.by_table[table.unique_id] for table in versions):
            continue
        writers = [_TableWriter(folder, decisions, table) for table in versions]
        if declaration := folder.find(versions[0]):
            _write_inherited_columns(folder, declaration, writers)
        for writer in writers:
            yield from writer.write()


def _write_inherited_columns(
    folder: DbtFolder, model: Declaration, versions: list["_TableWriter"]
) -> None:
    """Describe a column once, on the model, if all the versions that inherit it get one copy.

    Otherwise the model's entry has no copy, and each version gets an entry of its own.
    """
    # For each of the model's column entries, the versions that take it over.
    heirs: dict[int, list[tuple[_TableWriter, str]]] = defaultdict(list)
    for version in versions:
        for column, entry in version.inherited.items():
            if column not in version.own or is_wholly_ours(version.own[column]):
                heirs[id(entry)].append((version, column))
    for sharing in heirs.values():
        copies = {version.wanted_or_current(column) for version, column in sharing}
        version, column = sharing[0]
        entry = version.inherited[column]
        agreed = copies.pop() if len(copies) == 1 else None
        # If the model's entry cannot be changed, each version tries its own and reports on that.
        with suppress(Skip):
            write_copy(model.file, entry, agreed, in_config=folder.uses_config, is_column=True)


class _TableWriter:
    """Writes one table's copies. A version of a model is a table of its own.

    Attributes:
        own: The entries under the table's own `columns:`, by column.
        inherited: For a version, the model's column entries that it takes over.
    """

    def __init__(self, folder: DbtFolder, decisions: Decisions, table: Table) -> None:
        self._folder = folder
        self._table = table
        self._names = decisions.names[table.unique_id]
        self._decisions = decisions.by_table[table.unique_id]
        self._wanted = {
            column: decision.copy
            for column, decision in self._decisions.items()
            if not decision.obstacle
        }
        self.own: dict[str, Entry] = {}
        self.inherited: dict[str, Entry] = {}
        self._before: dict[str | None, Copy | None] = {}
        if declaration := folder.find(table):
            with suppress(Skip):
                entry = declaration.entry_of(table)
                self.own = own_columns(entry, self._names)
                self.inherited = inherited_columns(declaration.entry, entry, self._names)
                entries = self.inherited | self.own
                self._before = {column: copy_in(each) for column, each in entries.items()}
                self._before[None] = copy_in(entry)

    def wanted_or_current(self, column: str) -> Copy | None:
        """The copy that a column is to have. One with no decision keeps the copy that it has."""
        return self._wanted.setdefault(column, self._before.get(column))

    def write(self) -> Iterator[Outcome]:
        for column, decision in self._decisions.items():
            if decision.obstacle:
                yield self._outcome(
                    column, Action.SKIP, self._before.get(column), decision.obstacle
                )
        for column in self._names.in_order(self._wanted):
            copy, before = self._wanted[column], self._before.get(column)
            try:
                if column is None:
                    self._write_table(copy)
                else:
                    self._write_column(column, copy)
            except Skip as skip:
                if column in self._decisions:
                    yield self._outcome(column, Action.SKIP, copy or before, skip.obstacle)
                continue
            if copy == before:
                continue
            reason = self._decisions[column].reason
            if copy and copy.template:
                yield self._outcome(column, Action.UPDATE if before else Action.ADD, copy, reason)
            else:
                yield self._outcome(column, Action.WITHDRAW, before, reason)

    def _write_table(self, copy: Copy | None) -> None:
        declaration = self._folder.find_or_add(self._table)
        entry = declaration.entry_of(self._table)
        is_version = entry is not declaration.entry
        if is_version and is_peoples(declaration.entry):
            copy = None
        if is_version and copy and templates.has_jinja(copy.template):
            raise Skip(Obstacle.JINJA_VERSION)
        write_copy(declaration.file, entry, copy, in_config=is_version or self._folder.uses_config)

    def _write_column(self, column: str, copy: Copy | None) -> None:
        own, inherited = self.own.get(column), self.inherited.get(column)
        if own is None and inherited is None:
            if self._has_contract():
                raise Skip(Obstacle.CONTRACT)
            if not self._names.are_certain:
                raise Skip(Obstacle.UNKNOWN_COLUMN)
        declaration = self._folder.find_or_add(self._table)
        file, table_entry = declaration.file, declaration.entry_of(self._table)
        if own is not None and not is_wholly_ours(own):
            self._write_copy(file, own, copy)
            return

        # From here on, the column has no entry of its own, or only one that we added.
        inherits_peoples_text = inherited is not None and is_peoples(inherited)
        inherits_the_copy = inherited is not None and copy_in(inherited) == copy
        if copy is None or inherits_peoples_text or inherits_the_copy:
            if own is not None:
                remove_entry(file, table_entry, "columns", own)
            if inherits_peoples_text:
                raise Skip(Obstacle.DESCRIBED)
        elif own is None:
            self._add_column(file, table_entry, column, copy)
        elif inherited is None:
            self._write_copy(file, own, copy)
        else:
            # The model's entry may have changed since we repeated it.
            file.prepare_to_edit(own)
            own.clear()
            own.update(_repeat(file, inherited))
            self._write_copy(file, own, copy, is_new=True)

    def _add_column(self, file: YamlFile, table_entry: Entry, column: str, copy: Copy) -> None:
        if column in self.inherited:
            entry = _repeat(file, self.inherited[column])
        elif self._may_be_declared_by_jinja:
            raise Skip(Obstacle.JINJA_NAME)
        elif table_entry.get("external"):
            raise Skip(Obstacle.EXTERNAL)
        else:
            upper = self._folder.prefers_upper_case
            entry = self._names.new_entry(column, self._table.adapter, prefer_upper_case=upper)
        self._write_copy(file, entry, copy, is_new=True)
        append_entry(file, table_entry, "columns", entry)

    def _write_copy(
        self, file: YamlFile, entry: Entry, copy: Copy | None, *, is_new: bool = False
    ) -> None:
        in_config = self._folder.uses_config
        write_copy(file, entry, copy, in_config=in_config, is_column=True, is_new=is_new)

    @cached_property
    def _may_be_declared_by_jinja(self) -> bool:
        entries = [*self.own.values(), *self.inherited.values()]
        return any(templates.is_computed(str(entry["name"])) for entry in entries)

    def _has_contract(self) -> bool:
        """The YAML may have gained the contract since the manifest was built."""
        declaration = self._folder.find(self._table)
        contract = declaration and get_setting(declaration.entry, "contract")
        return self._table.has_contract or (
            isinstance(contract, dict) and bool(contract.get("enforced"))
        )

    def _outcome(self, column: str | None, action: Action, copy: Copy | None, why: str) -> Outcome:
        declaration = self._folder.find(self._table)
        file = declaration.file.name if declaration else None
        text = templates.unescape(copy.template) if copy else None
        return Outcome(file, self._table.label, column, Subject.DESCRIPTION, action, text, why)


def _repeat(file: YamlFile, inherited: Entry) -> Entry:
    """A version's entry for a column. It replaces the model's, so it repeats what that has."""
    entry = deepcopy(inherited)
    remove_mark(file, entry, marks.COPY_MARK)
    return {key: value for key, value in entry.items() if key not in _NOT_REPEATED}
