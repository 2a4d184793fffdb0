"""The inputs that the settings name, each loaded when it is first needed."""

import shutil
import tempfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from toolkit.dbt import Project, load_dbt, load_profile
from toolkit.display import Notice
from toolkit.errors import ToolkitError
from toolkit.files import as_path
from toolkit.workspace.choices import (
    DOMAINS_FILE,
    FRESHNESS_FILE,
    PROPAGATION_FILE,
    Choice,
    load_choices,
)
from toolkit.workspace.settings import SETTINGS_FILE, DbtProfile, Settings, read_settings

if TYPE_CHECKING:
    from toolkit.display import Editor
    from toolkit.freshness import Survey
    from toolkit.lineage import Lineage
    from toolkit.workspace.publisher import Publisher

# The limits among which a first choice is recommended.
_DEPTHS, _FANOUTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16), (1, 2, 5, 10, 100, 1000)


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
    def lineage(self) -> "Lineage":
        """The project's column lineage."""
        from toolkit.lineage import trace_project

        return trace_project(self.require_project())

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
            return load_profile(self.dbt_root, source.target, source.profiles_dir)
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
            threads=self.settings.resolve("threads"),
            defaults=defaults,
        )

    def missing(self, name: Literal["dbt", "warehouse"]) -> Notice | None:
        """A notice that the settings name no such input, or None if they do."""
        if self.project if name == "dbt" else self.settings.warehouse:
            return None
        what = "dbt project" if name == "dbt" else name
        return Notice(
            f"There is no {what}, so this notebook has nothing to do. "
            f"Name one as `{name}` in {SETTINGS_FILE}."
        )

    def edit_domains(self) -> "Editor[Any]":
        """An editor of the saved domains choice or, if there is none, of the recommendation.

        >>> editor = tk.open_workspace(dbt="data/samples/target").edit_domains()
        >>> editor.save().message
        'Created choices/domains.yml.'
        """
        from toolkit.domains import compare_domains, load_choice

        path, project = self.choices / DOMAINS_FILE, self.require_project()
        saved = load_choice(path, project) if path.exists() else None
        comparison = compare_domains(project, **saved.options if saved else {})
        choice = saved or comparison.choose(steward=self.settings.resolve("steward"))
        return comparison.explore(choice).keep_in(path, is_saved=path.exists())

    def edit_propagation(self) -> "Editor[Any]":
        """An editor of the saved propagation choice or, if there is none, of recommended limits.

        >>> editor = tk.open_workspace(dbt="data/samples/target").edit_propagation()
        >>> editor.change(lambda reach: reach.with_changes(max_propagation_depth=3))
        >>> editor.controls["Depth"].value
        3
        """
        from toolkit.propagation import load_choice, propagate, sweep

        path = self.choices / PROPAGATION_FILE
        if path.exists():
            reach = load_choice(path, self.lineage)
        else:
            reach = propagate(self.lineage, self.settings.resolve("action"))
            grid = sweep(reach, max_propagation_depth=_DEPTHS, max_propagation_fanout=_FANOUTS)
            # Limits are only ever raised: lower ones that do today would cut off later models.
            higher = {
                limit: value
                for limit, value in grid.recommend().items()
                if limit.startswith("max_") and value > getattr(reach.options, limit)
            }
            reach = reach.with_changes(**higher)
        return reach.explore(self.project).keep_in(path, is_saved=path.exists())

    def edit_freshness(self) -> "Editor[Any]":
        """An editor of the saved checks, with a suggestion for each table that has none.

        >>> workspace = tk.open_workspace(warehouse="data/samples/warehouse.duckdb")
        >>> len(workspace.edit_freshness().choice.results)
        12
        """
        from toolkit.freshness import survey_freshness

        path = self.choices / FRESHNESS_FILE
        names = ("schema", "now", "timezone", "holidays", "threads")
        options = {name: value for name in names if (value := self.settings.resolve(name))}
        survey = survey_freshness(self.warehouse, project=self.project, start_from=path, **options)
        return survey.explore().keep_in(path, is_saved=_adds_nothing(survey, path))

    def publisher(self) -> "Publisher":
        """A `Publisher` for the server in TOOLKIT_DATAHUB_URL or, without one, a new sandbox.

        >>> tk.open_workspace().publisher()
        A rehearsal in the sandbox on 127.0.0.1, since TOOLKIT_DATAHUB_URL is not set.
        """
        from toolkit.workspace.publisher import Publisher

        return Publisher(self)


def _adds_nothing(survey: "Survey", path: Path) -> bool:
    """Whether saving would leave the file as it is, which it does unless there are new tables."""
    if not path.exists():
        return False
    with tempfile.TemporaryDirectory() as folder:
        return survey.save(shutil.copy(path, folder)).read_bytes() == path.read_bytes()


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
