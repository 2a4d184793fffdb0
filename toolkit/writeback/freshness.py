"""Writes the chosen freshness checks into the entries of the project's sources."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from toolkit.dbt import Project, marks
from toolkit.display import count
from toolkit.writeback import templates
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
from toolkit.writeback.folder import DbtFolder, Declaration
from toolkit.writeback.outcomes import Action, Obstacle, Outcome, Skip, Subject
from toolkit.writeback.yaml_text import OneLine

if TYPE_CHECKING:
    from toolkit.freshness import Survey

_FIELD, _FRESHNESS = "loaded_at_field", "freshness"
_LIMITS = ("warn_after", "error_after")


def write_freshness(folder: DbtFolder, project: Project, survey: "Survey") -> Iterator[Outcome]:
    """Edit the files' content, with an outcome for each check that changes or is skipped."""
    chosen = survey.dbt_freshness()
    checks = {row["dbt_dataset"]: row for row in survey.checks.iter_rows(named=True)}
    sources = project.nodes.filter(resource_type="source").select("unique_id", *_LIMITS)
    for unique_id, *declared_limits in sources.iter_rows():
        table = folder.own_tables.get(unique_id)
        if table is None or not (check := checks.get(table.urn)):
            continue
        settings = chosen.get(unique_id)
        declaration = folder.find(table)
        reason: str
        try:
            if settings:
                source = _Source(folder.find_or_add(table), folder.uses_config)
                action = source.write(settings, check["column"], any(declared_limits))
                reason = "The survey's check."
            elif declaration and check["is_retired"]:
                action = _Source(declaration, folder.uses_config).withdraw()
                reason = "The check was removed from the saved choice."
            elif check["status"] == "failed":
                raise Skip(Obstacle.NOT_MEASURED)
            else:
                continue
        except Skip as skip:
            action, reason = Action.SKIP, skip.obstacle
        if action is Action.WITHDRAW and settings:
            reason = Obstacle.DECLARED
        if action:
            file = declaration.file.name if declaration else None
            text = _in_words(settings[_FRESHNESS]) if settings else None
            yield Outcome(
                file, table.label, check["column"], Subject.FRESHNESS, action, text, reason
            )


class _Source:
    """The entry of one table of a source."""

    def __init__(self, declaration: Declaration, in_config: bool) -> None:
        self._file, self._entry = declaration.file, declaration.entry
        self._around = declaration.source or {}
        self._in_config = in_config
        self._mark = get_mark(self._entry, marks.FRESHNESS_MARK)
        field, freshness = (get_setting(self._entry, key) for key in (_FIELD, _FRESHNESS))
        self._our_keys = marks.our_freshness_keys(
            self._mark, templates.unescape(field), templates.unescape(freshness)
        )

    def write(self, chosen: Entry, column: str, is_in_manifest: bool) -> Action | None:
        """Write the check, or give way to people. Returns None if it is there already.

        `is_in_manifest` says whether the manifest shows limits of people's, which may come from
        dbt_project.yml.
        """
        if obstacle := self._obstacle(column, is_in_manifest):
            # Ours is on the table, so it would hide what they have since put on the source.
            if self._our_keys:
                return self.withdraw()
            raise Skip(obstacle)
        settings = {key: chosen[key] for key in (_FIELD, _FRESHNESS) if not self._peoples(key)}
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

    def _obstacle(self, column: str, is_in_manifest: bool) -> Obstacle | None:
        is_edited = self._mark is not None and not self._our_keys
        # `freshness: null` counts too: it is how people turn a check off.
        if is_edited or is_in_manifest or self._peoples(_FRESHNESS):
            return Obstacle.DECLARED
        if self._peoples("loaded_at_query"):
            return Obstacle.OTHER_FIELD
        holder = self._peoples(_FIELD)
        if holder and str(holder[_FIELD]).strip('"`[]').lower() != column.lower():
            return Obstacle.OTHER_FIELD
        return None

    def _peoples(self, key: str) -> Entry | None:
        """The mapping in which people set this key, for the table or for its whole source."""
        on_table = None if key in self._our_keys else holder_of(self._entry, key)
        return on_table or holder_of(self._around, key)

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
