"""The inputs that the settings name, each loaded when it is first needed."""

from functools import cached_property
from pathlib import Path
from typing import Any

from toolkit.dbt import Project, load_dbt
from toolkit.errors import ToolkitError
from toolkit.files import as_path
from toolkit.workspace.choices import Choice, load_choices
from toolkit.workspace.settings import SETTINGS_FILE, DbtProfile, Settings, read_settings


class Workspace:
    """The dbt project, the warehouse and the saved choices that toolkit.yml names."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @property
    def has_settings_file(self) -> bool:
        """Whether there is a toolkit.yml, and not only flags."""
        return (self.settings.folder / SETTINGS_FILE).is_file()

    @cached_property
    def project(self) -> Project | None:
        """The dbt project; None if the settings name neither a manifest nor a recipe."""
        if not (self.settings.dbt or self.settings.recipe):
            return None
        return load_dbt(self.settings.resolve("dbt"), recipe=self.settings.resolve("recipe"))

    def require_project(self) -> Project:
        """The dbt project, for a job that cannot do without one."""
        if self.project is None:
            raise ToolkitError(
                "There is no manifest to load. Name dbt's target folder with --dbt or in "
                f"{SETTINGS_FILE}, which `toolkit init DIR --dbt PATH` writes."
            )
        return self.project

    @cached_property
    def earlier(self) -> Project | None:
        """An earlier manifest of the project, to measure drift from; None if there is none."""
        path = self.settings.resolve("earlier")
        return load_dbt(path, recipe=self.settings.resolve("recipe")) if path else None

    @property
    def dbt_root(self) -> Path:
        """The folder with dbt_project.yml: `dbt_project`, or else the one above the manifest."""
        if named := self.settings.resolve("dbt_project"):
            return as_path(named)
        for part in self.require_project().parts:
            for folder in Path(part.artifacts.manifest).parents:
                if (folder / "dbt_project.yml").is_file():
                    return folder
        raise ToolkitError(
            "There is no dbt_project.yml in a folder above the manifest. Name the dbt project's "
            f"folder as `dbt_project` in {SETTINGS_FILE}."
        )

    @cached_property
    def warehouse(self) -> Any:
        """A source for `survey_freshness`; None if there is none."""
        source = self.settings.resolve("warehouse")
        if isinstance(source, DbtProfile):
            raise ToolkitError("dbt profiles are not read yet.")
        return source

    @property
    def choices(self) -> Path:
        """The folder of the saved choices."""
        return as_path(self.settings.resolve("choices"))

    @property
    def receipts(self) -> Path:
        """The folder of the receipts that undo needs."""
        return as_path(self.settings.resolve("receipts"))

    def load_choices(self, *, defaults: bool = False) -> list[Choice]:
        """The saved choices, applied to the latest inputs, as `tk.load_choices` gives them."""
        return load_choices(
            self.choices,
            self.project,
            self.warehouse,
            now=self.settings.resolve("now"),
            timezone=self.settings.resolve("timezone"),
            defaults=defaults,
        )


def open_workspace(**overrides: Any) -> Workspace:
    """The workspace of the nearest toolkit.yml.

    Args:
        overrides: Settings to replace, such as `dbt="target"`. None takes an input away.

    Returns:
        The workspace, which loads its `project` and `warehouse` when they are first used.

    >>> tk.open_workspace(dbt="data/samples/target").project.name
    'wrenshire'
    """
    return Workspace(read_settings().override(**overrides))
