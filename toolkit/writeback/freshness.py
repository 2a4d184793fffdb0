"""Writes the chosen freshness checks into the entries of the project's sources."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from toolkit.dbt import Project, marks, templates
from toolkit.display import count
from toolkit.writeback.columns import SQL_QUOTES
from toolkit.writeback.entries import (
    Entry,
    get_mark,
    get_setting,
    holder_of,
    mapping_under,
    put,
    remove_mark,
    remove_setting,
    set_mark,
)
from toolkit.writeback.folder import DbtFolder, Declaration, Table
from toolkit.writeback.outcomes import Action, Obstacle, Outcome, Skip, Subject
from toolkit.writeback.yaml_text import OneLine

if TYPE_CHECKING:
    from toolkit.freshness import Survey

_FIELD, _FRESHNESS = "loaded_at_field", "freshness"
_LIMITS = ("warn_after", "error_after")


class _Declared(NamedTuple):
    """People's settings as the manifest shows them, with those from dbt_project.yml."""

    loaded_at_field: str | None
    has_limits: bool


def write_freshness(folder: DbtFolder, project: Project, survey: "Survey") -> Iterator[Outcome]:
    """Edit the files' content, with an outcome for each check that changes or is skipped."""
    has_limits = pl.any_horizontal(pl.col(*_LIMITS).is_not_null())
    rows = project.nodes.select("unique_id", _FIELD, has_limits).iter_rows()
    declared = {unique_id: _Declared(*settings) for unique_id, *settings in rows}
    for unique_id, chosen in sorted(survey.dbt_freshness().items()):
        table = folder.own_tables.get(unique_id)
        if table and (outcome := _write_check(folder, table, chosen, declared[unique_id])):
            yield outcome
    # A check that failed early may not know its table, and so may be a source's.
    sources = [each.urn for each in folder.own_tables.values() if each.resource_type == "source"]
    may_be_ours = pl.col("dbt_dataset").is_in(sources).fill_null(True)
    failed = survey.checks.filter(may_be_ours, status="failed").select("table", "column")
    for name, column in failed.iter_rows():
        yield Outcome(
            None, name, column, Subject.FRESHNESS, Action.SKIP, None, Obstacle.NOT_MEASURED
        )


def _write_check(
    folder: DbtFolder, table: Table, chosen: Entry | None, declared: _Declared
) -> Outcome | None:
    """Write the chosen check or, with None, withdraw ours. Returns None if nothing changes."""
    declaration = folder.find(table)
    reason: str
    try:
        if chosen:
            source = _SourceTable(folder.find_or_add(table), folder.uses_config)
            action = source.write(chosen, declared)
            reason = Obstacle.DECLARED if action is Action.WITHDRAW else "The survey's check."
        elif declaration:
            action = _SourceTable(declaration, folder.uses_config).withdraw()
            reason = "The check was removed from the choice."
        else:
            return None
    except Skip as skip:
        action, reason = Action.SKIP, skip.obstacle
    if action is None:
        return None
    file = declaration.file.name if declaration else None
    column, text = (chosen["column"], _in_words(chosen[_FRESHNESS])) if chosen else (None, None)
    return Outcome(file, table.label, column, Subject.FRESHNESS, action, text, reason)


class _SourceTable:
    """The entry of one table of a source."""

    def __init__(self, declaration: Declaration, in_config: bool) -> None:
        self._file, self._entry = declaration.file, declaration.entry
        self._source = declaration.source or {}
        self._in_config = in_config
        self._mark = get_mark(self._entry, marks.FRESHNESS_MARK)
        field, freshness = (get_setting(self._entry, key) for key in (_FIELD, _FRESHNESS))
        self._our_keys = marks.our_freshness_keys(
            self._mark, templates.unescape(field), templates.unescape(freshness)
        )

    def write(self, chosen: Entry, declared: _Declared) -> Action | None:
        """Write the check, or give way to people. Returns None if it is there already."""
        if obstacle := self._obstacle(chosen["column"], declared):
            # Ours is on the table, so it would hide what they have since put on the source.
            if self._our_keys:
                return self.withdraw()
            raise Skip(obstacle)
        settings = {
            key: templates.escape(chosen[key])
            for key in (_FIELD, _FRESHNESS)
            if not self._peoples(key)
        }
        if settings == {key: get_setting(self._entry, key) for key in self._our_keys}:
            return None
        self._prepare_to_edit()
        mark = marks.freshness_mark(templates.unescape(settings))
        for key in set(self._our_keys) - settings.keys():
            self._remove(key)
        settings[_FRESHNESS] = {
            key: OneLine(value) if key in _LIMITS else value
            for key, value in settings[_FRESHNESS].items()
        }
        for key, value in settings.items():
            put(holder_of(self._entry, key) or self._place_for_settings(), key, value)
        set_mark(self._file, self._entry, marks.FRESHNESS_MARK, mark, in_config=self._in_config)
        return Action.UPDATE if self._our_keys else Action.ADD

    def withdraw(self) -> Action | None:
        if not self._our_keys:
            return None
        self._prepare_to_edit()
        remove_mark(self._file, self._entry, marks.FRESHNESS_MARK)
        for key in self._our_keys:
            self._remove(key)
        return Action.WITHDRAW

    def _obstacle(self, column: str, declared: _Declared) -> Obstacle | None:
        is_edited = self._mark is not None and not self._our_keys
        # `freshness: null` counts too: it is how people turn a check off.
        if is_edited or declared.has_limits or self._peoples(_FRESHNESS):
            return Obstacle.DECLARED
        if self._peoples("loaded_at_query"):
            return Obstacle.OTHER_FIELD
        holder = self._peoples(_FIELD)
        field = holder[_FIELD] if holder else declared.loaded_at_field
        if (holder or field) and str(field).strip(SQL_QUOTES).lower() != column.lower():
            return Obstacle.OTHER_FIELD
        return None

    def _peoples(self, key: str) -> Entry | None:
        """The mapping in which people set this key, for the table or for its whole source."""
        on_table = None if key in self._our_keys else holder_of(self._entry, key)
        return on_table or holder_of(self._source, key)

    def _prepare_to_edit(self) -> None:
        entry = self._entry
        self._file.prepare_to_edit(
            entry, entry.get("config"), entry.get("meta"), get_setting(entry, "meta")
        )

    def _place_for_settings(self) -> Entry:
        return mapping_under(self._file, self._entry, "config") if self._in_config else self._entry

    def _remove(self, key: str) -> None:
        if holder := holder_of(self._entry, key):
            remove_setting(self._entry, holder, key)


def _in_words(freshness: dict[str, Any]) -> str:
    """Such as `warn after 12 hours, error after 1 day`."""
    return ", ".join(
        f"{key.replace('_', ' ')} {count(freshness[key]['count'], freshness[key]['period'])}"
        for key in _LIMITS
    )
