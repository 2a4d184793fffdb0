"""The dbt project on disk: its YAML files, and the entry that each node has in them.

Entries are looked up in the files as they are now, which may be newer than the manifest.
"""

import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from toolkit.dbt import Project, templates
from toolkit.errors import ToolkitError, as_list
from toolkit.writeback.entries import Entry, append_entry, entries_in
from toolkit.writeback.outcomes import Obstacle, Skip
from toolkit.writeback.placement import Example, Habits
from toolkit.writeback.yaml_file import YamlFile, read_if_exists

PROJECT_FILE = "dbt_project.yml"
_KINDS_WITH_A_FILE = ("model", "seed", "snapshot")
_PACKAGE_FOLDERS = ("dbt_packages", "dbt_modules")
# The settings that name the folders in which dbt looks for YAML, with their defaults.
_SEARCHED = {
    "model-paths": "models",
    "seed-paths": "seeds",
    "snapshot-paths": "snapshots",
    "analysis-paths": "analyses",
    "macro-paths": "macros",
}
# From this release on, dbt reads meta, freshness and loaded_at_field under `config:`, and warns
# about them elsewhere. Earlier ones ignore some of them there.
_CONFIG_SINCE = (1, 10, 5)


class EntryKey(NamedTuple):
    """What finds a table's entry. The versions of a model have one between them."""

    resource_type: str
    source_name: str | None
    name: str


@dataclass(frozen=True)
class Table:
    """A model, seed, snapshot or source: the columns of `project.nodes` that write-back needs."""

    unique_id: str
    resource_type: str
    name: str
    package: str | None
    source_name: str | None
    version: str | None
    path: str | None
    patch_path: str | None
    urn: str
    target_urn: str | None
    ingested: bool
    adapter: str
    has_contract: bool

    @property
    def label(self) -> str:
        """Such as `orders`, `orders.v2` or, for a source, `stripe.payments`."""
        parts = [self.source_name, self.name, self.version and f"v{self.version}"]
        return ".".join(filter(None, parts))

    @property
    def key(self) -> EntryKey:
        return EntryKey(self.resource_type, self.source_name, self.name)


@dataclass(frozen=True)
class Declaration:
    """A table's entry, and for a source's table, the entry of the source around it."""

    file: YamlFile
    entry: Entry
    source: Entry | None = None

    def entry_of(self, table: Table) -> Entry:
        """The entry itself or, for a version of a model, its item under `versions:`."""
        versions = {str(each.get("v")): each for each in entries_in(self.entry, "versions")}
        if table.version is None and not versions:
            return self.entry
        if table.version not in versions:
            raise Skip(Obstacle.GONE)
        return versions[table.version]


class DbtFolder:
    """The project at `root`.

    Attributes:
        tables: Every table in the manifests, by unique id.
        own_tables: Those that this project defines, as opposed to its packages and other projects.
        uses_config: Whether its dbt wants `meta` and freshness under `config:`.
    """

    def __init__(self, root: Path, project: Project) -> None:
        self.root = root.resolve()
        self.files: dict[Path, YamlFile] = {}
        settings = _read_settings(self.root)
        self.name = str(settings.get("name"))
        self._packages = self.root / str(settings.get("packages-install-path", "dbt_packages"))
        ignore_file = (read_if_exists(self.root / ".dbtignore") or b"").decode(errors="replace")
        self._ignored = GitIgnoreSpec.from_lines(ignore_file.splitlines())
        rows = project.nodes.select(*Table.__annotations__).iter_rows()
        self.tables = {row[0]: Table(*row) for row in rows}
        self.own_tables = self._find_own_tables(project)
        self.uses_config = _dbt_version(project, self.name) >= _CONFIG_SINCE
        self._declarations: dict[EntryKey, Declaration] = {}
        for path in self._find_yaml_files(settings):
            self._declarations |= _declarations_in(self._open(path))
        self._match_sources_by_table_name()
        # Taken before anything is added, so that the order of the models makes no difference.
        self._habits = {kind: Habits(self._examples(kind)) for kind in _KINDS_WITH_A_FILE}

    def find(self, table: Table) -> Declaration | None:
        """The entry of one of the project's own tables, if it has one."""
        return self._declarations.get(table.key)

    def find_in_package(self, table: Table) -> Declaration | None:
        """The entry of an installed package's table, to read only."""
        if not (table.package and table.patch_path):
            return None
        file = self._open(self._packages / table.package / table.patch_path)
        return _declarations_in(file).get(table.key)

    def find_or_add(self, table: Table) -> Declaration:
        """The table's entry. One that it lacks is added where the project's habit puts it."""
        if declaration := self.find(table):
            return declaration
        if table.patch_path in self._files_with_computed_names:
            raise Skip(Obstacle.JINJA_NAME)
        # Sources and versions exist only through their entries.
        if table.resource_type == "source" or table.version or self._has_lost_its_file(table):
            raise Skip(Obstacle.GONE)
        habits = self._habits[table.resource_type]
        path, example = habits.place(table.name, PurePosixPath(str(table.path)))
        like = self._open(self.root / example) if example else next(iter(self.files.values()), None)
        file = self._open(self.root / path, like=like)
        section = f"{table.resource_type}s"
        file.prepare_to_edit(file.content)
        if not file.content:
            # dbt before 1.5 refuses a file without it.
            file.content["version"] = 2
        declaration = Declaration(file, {"name": templates.escape(table.name)})
        append_entry(file, file.content, section, declaration.entry)
        self._declarations[table.key] = declaration
        return declaration

    @cached_property
    def prefers_upper_case(self) -> bool:
        """Whether most of the project's columns are declared in capitals."""
        entries = (declaration.entry for declaration in self._declarations.values())
        columns = (column for entry in entries for column in entries_in(entry, "columns"))
        in_capitals = [str(column.get("name")).isupper() for column in columns]
        return 2 * sum(in_capitals) > len(in_capitals)

    @cached_property
    def _files_with_computed_names(self) -> set[str]:
        return {
            declaration.file.name
            for key, declaration in self._declarations.items()
            if templates.is_computed(f"{key.source_name} {key.name}")
        }

    def _has_lost_its_file(self, table: Table) -> bool:
        return self._has_model_files and not (self.root / str(table.path)).is_file()

    @cached_property
    def _has_model_files(self) -> bool:
        """In a checkout of the YAML alone, a missing file does not show that a model has gone."""
        tables = (each for each in self.own_tables.values() if each.resource_type != "source")
        return any((self.root / str(table.path)).is_file() for table in tables)

    def _find_own_tables(self, project: Project) -> dict[str, Table]:
        packages = {table.package for table in self.tables.values() if table.package}
        names = packages | {part.name for part in project.parts}
        if self.name not in names:
            raise ToolkitError(
                f"The dbt project at {self.root} is named {self.name!r}, but the manifest is of "
                f"{project.name}. Give the folder of the project that the manifest was built from."
            )
        # Several projects may build one package's model. Its later copies have ids ending in @2,
        # @3 and so on, and only the first decides what its entry says.
        return {
            unique_id: table
            for unique_id, table in self.tables.items()
            if table.package == self.name and table.path and not re.search(r"@\d+$", unique_id)
        }

    def _find_yaml_files(self, settings: dict[str, Any]) -> list[Path]:
        """The files that dbt reads."""
        folders = {
            PurePosixPath(str(name))
            for key, default in _SEARCHED.items()
            for name in as_list(settings.get(key, default))
        }
        # Jinja may compute those settings, so the manifest's other folders count too.
        in_manifest = {table.path for table in self.own_tables.values()}
        in_manifest |= {table.patch_path for table in self.own_tables.values()}
        for parent in {PurePosixPath(name).parent for name in in_manifest if name}:
            if parent.parts and not any(map(parent.is_relative_to, folders)):
                folders.add(parent)
        paths = {path for folder in folders for path in (self.root / folder).rglob("*.y*ml")}
        return sorted(path for path in paths if _is_yaml(path) and not self._is_off_limits(path))

    def _match_sources_by_table_name(self) -> None:
        """Where a source's name is unknown, as when Jinja computes it, a table's name will do.

        That takes just one table and one entry of that name which have no other match.
        """
        in_manifest = {t.key for t in self.own_tables.values() if t.resource_type == "source"}
        in_yaml = {key for key in self._declarations if key.resource_type == "source"}
        counts = Counter(key.name for key in in_manifest ^ in_yaml)
        entries = {key.name: key for key in in_yaml - in_manifest if counts[key.name] == 2}
        for key in in_manifest - in_yaml:
            entry = entries.get(key.name)
            if entry and (key.source_name is None or templates.is_computed(str(entry.source_name))):
                self._declarations[key] = self._declarations.pop(entry)

    def _open(self, path: Path, like: YamlFile | None = None) -> YamlFile:
        real = path.resolve()
        if real not in self.files:
            is_writable = real.is_relative_to(self.root) and not self._is_off_limits(real)
            name = Path(os.path.relpath(real if is_writable else path, self.root)).as_posix()
            self.files[real] = YamlFile(self.root, name, is_writable=is_writable, like=like)
        return self.files[real]

    def _is_off_limits(self, path: Path) -> bool:
        """Whether the file is an installed package's, or one that .dbtignore hides from dbt."""
        is_installed = _is_in_a_package_folder(path) or path.is_relative_to(self._packages)
        return is_installed or self._ignored.match_file(os.path.relpath(path, self.root))

    def _examples(self, resource_type: str) -> list[Example]:
        """The tables of this type that have an entry, with one version for each model."""
        return [
            Example(key.name, PurePosixPath(str(table.path)), PurePosixPath(declaration.file.name))
            for key, table in {table.key: table for table in self.own_tables.values()}.items()
            if key.resource_type == resource_type and (declaration := self.find(table))
        ]


def _declarations_in(file: YamlFile) -> dict[EntryKey, Declaration]:
    declarations = {}
    for kind in _KINDS_WITH_A_FILE:
        for entry in entries_in(file.content, f"{kind}s"):
            declarations[EntryKey(kind, None, str(entry.get("name")))] = Declaration(file, entry)
    for source in entries_in(file.content, "sources"):
        if "overrides" not in source:
            for entry in entries_in(source, "tables"):
                key = EntryKey("source", str(source.get("name")), str(entry.get("name")))
                declarations[key] = Declaration(file, entry, source)
    return declarations


def _read_settings(root: Path) -> dict[str, Any]:
    if not (root / PROJECT_FILE).is_file():
        raise ToolkitError(f"There is no {PROJECT_FILE} in {root}. Give the dbt project's folder.")
    if _is_in_a_package_folder(root):
        raise ToolkitError(
            f"{root} is an installed package, which `dbt deps` overwrites. "
            "Give the folder of the package's own repository."
        )
    return YamlFile(root, PROJECT_FILE, is_writable=False).content


def _dbt_version(project: Project, name: str) -> tuple[int, ...]:
    """The version of dbt that built the named project's manifest, or else the first manifest."""
    part = next((part for part in project.parts if part.name == name), project.parts[0])
    return tuple(map(int, re.findall(r"\d+", part.dbt_version or "")[:3]))


def _is_in_a_package_folder(path: Path) -> bool:
    return any(folder in path.parts for folder in _PACKAGE_FOLDERS)


def _is_yaml(path: Path) -> bool:
    is_editors_file = path.name.startswith((".", "#", "~"))
    return path.suffix in (".yml", ".yaml") and not is_editors_file and path.is_file()
