"""The dbt project on disk: its YAML files, and the entry that each node has in them.

Entries are looked up in the files as they are now, which may be newer than the manifest.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from toolkit.dbt import Project, templates
from toolkit.errors import ToolkitError, as_list
from toolkit.writeback.entries import Entry, append_entry, entries_in
from toolkit.writeback.outcomes import Obstacle, Skip
from toolkit.writeback.placement import Example, Habits
from toolkit.writeback.yaml_file import YamlFile, read_if_exists

PROJECT_FILE = "dbt_project.yml"
_PACKAGE_LISTS = ("packages.yml", "dependencies.yml", "package-lock.yml")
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
    def key(self) -> tuple[str, str | None, str]:
        """What finds its entry. The versions of a model have one between them."""
        return self.resource_type, self.source_name, self.name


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
        rows = project.nodes.select(*Table.__annotations__).iter_rows()
        self.tables = {row[0]: Table(*row) for row in rows}
        self.own_tables = self._find_own_tables(project)
        self.uses_config = _dbt_version(project, self.name) >= _CONFIG_SINCE
        self._declarations: dict[tuple[Any, ...], list[Declaration]] = defaultdict(list)
        for file in self._read_files(settings):
            for key, declaration in _declarations_in(file):
                self._declarations[key].append(declaration)
        # Taken before anything is added, so that the order of the models makes no difference.
        self._examples = list(self._find_examples())

    def find(self, table: Table) -> Declaration | None:
        """The entry of one of the project's own tables, if it has one."""
        candidates = self._declarations.get(table.key, [])
        # Only a file that dbt ignores can hold a second one.
        in_manifest = (each for each in candidates if each.file.name == table.patch_path)
        return next(in_manifest, candidates[0] if candidates else None)

    def find_in_package(self, table: Table) -> Declaration | None:
        """The entry of an installed package's table, to read only."""
        if not (table.package and table.patch_path):
            return None
        file = self._open(self._packages / table.package / table.patch_path)
        return dict(_declarations_in(file)).get(table.key)

    def find_or_add(self, table: Table) -> Declaration:
        """The table's entry. One that it lacks is added where the project's habit puts it."""
        if declaration := self.find(table):
            return declaration
        if table.patch_path:
            keys = (key for key, _ in _declarations_in(self._open(self.root / table.patch_path)))
            if any(templates.is_computed(str(part)) for key in keys for part in key):
                raise Skip(Obstacle.JINJA_NAME)
        # Sources and versions exist only through their entries.
        is_a_file = table.resource_type != "source" and table.version is None
        if not (is_a_file and (self.root / str(table.path)).is_file()):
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
        self._declarations[table.key].append(declaration)
        return declaration

    @cached_property
    def prefers_upper_case(self) -> bool:
        """Whether most of the project's columns are declared in capitals."""
        entries = (each.entry for listed in self._declarations.values() for each in listed)
        columns = (column for entry in entries for column in entries_in(entry, "columns"))
        in_capitals = [str(column.get("name")).isupper() for column in columns]
        return 2 * sum(in_capitals) > len(in_capitals)

    @cached_property
    def creates_external_tables(self) -> bool:
        """Whether it installs dbt-external-tables, which builds a table from a source's columns."""
        lists = (read_if_exists(self.root / name) or b"" for name in _PACKAGE_LISTS)
        return any(re.search(rb"dbt[-_]external[-_]tables", each) for each in lists)

    def _find_own_tables(self, project: Project) -> dict[str, Table]:
        packages = {table.package for table in self.tables.values() if table.package}
        names = packages | {part.name for part in project.parts}
        if self.name not in names:
            raise ToolkitError(
                f"The dbt project at {self.root} is named {self.name!r}, but the manifest is of "
                f"{project.name}. Give the folder of the project that the manifest was built from."
            )
        # Where several projects build one package's model, the first speaks for its one entry.
        return {
            unique_id: table
            for unique_id, table in self.tables.items()
            if table.package == self.name and table.path and not re.search(r"@\d+$", unique_id)
        }

    def _read_files(self, settings: dict[str, Any]) -> list[YamlFile]:
        folders = [
            name
            for key, default in _SEARCHED.items()
            for name in as_list(settings.get(key, default))
        ]
        # Jinja may compute those settings, so the folders that the manifest shows count too.
        folders += [str(table.path).partition("/")[0] for table in self.own_tables.values()]
        paths = {
            path
            for folder in set(map(str, folders)) - {".."}
            for path in (self.root / folder).rglob("*.y*ml")
            if _is_read_by_dbt(path) and not self._is_installed(path)
        }
        in_manifest = {self.root / t.patch_path for t in self.own_tables.values() if t.patch_path}
        for path in sorted(paths | in_manifest):
            try:
                self._open(path)
            except ToolkitError:
                may_be_ignored = path not in in_manifest and (self.root / ".dbtignore").exists()
                if not may_be_ignored:
                    raise
        return list(self.files.values())

    def _open(self, path: Path, like: YamlFile | None = None) -> YamlFile:
        real = path.resolve()
        if real not in self.files:
            is_writable = real.is_relative_to(self.root) and not self._is_installed(real)
            name = Path(os.path.relpath(real if is_writable else path, self.root)).as_posix()
            self.files[real] = YamlFile(self.root, name, is_writable=is_writable, like=like)
        return self.files[real]

    def _is_installed(self, path: Path) -> bool:
        return _is_in_a_package_folder(path) or path.is_relative_to(self._packages)

    def _find_examples(self) -> Iterator[tuple[str, Example]]:
        for table in {table.key: table for table in self.own_tables.values()}.values():
            if declaration := self.find(table):
                paths = PurePosixPath(str(table.path)), PurePosixPath(declaration.file.name)
                yield table.resource_type, Example(table.name, *paths)

    @cached_property
    def _habits(self) -> dict[str, Habits]:
        return {
            kind: Habits([example for each, example in self._examples if each == kind])
            for kind in ("model", "seed", "snapshot")
        }


def _declarations_in(file: YamlFile) -> Iterator[tuple[tuple[Any, ...], Declaration]]:
    for kind in ("model", "seed", "snapshot"):
        for entry in entries_in(file.content, f"{kind}s"):
            yield (kind, None, str(entry.get("name"))), Declaration(file, entry)
    for source in entries_in(file.content, "sources"):
        if "overrides" not in source:
            for entry in entries_in(source, "tables"):
                key = ("source", str(source.get("name")), str(entry.get("name")))
                yield key, Declaration(file, entry, source)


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


def _is_read_by_dbt(path: Path) -> bool:
    is_editors_file = path.name.startswith((".", "#", "~"))
    return path.suffix in (".yml", ".yaml") and not is_editors_file and path.is_file()
