"""A domain for each table, the changes that a person makes to that, and the saved file."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl
from msgspec.structs import asdict, replace

from toolkit.choice_files import read_choice, save_choice
from toolkit.dbt import Project
from toolkit.display import Preview, Result, count, share
from toolkit.domains import layout, selectors
from toolkit.domains.answers import OPTIONS, Answers, Settings, settings_from
from toolkit.domains.decision import Analysis, Decision
from toolkit.domains.drift import Catalogue, Drift, between_manifests, since_published
from toolkit.domains.names import folded, listed
from toolkit.domains.recommend import explanation
from toolkit.domains.rules import ARGUMENTS, Rules, with_arguments
from toolkit.domains.strategies import Strategy
from toolkit.errors import ToolkitError, as_list, check_known, suggest
from toolkit.files import StrPath, as_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_VERSION = 2
# Version 2 only added fields: `groupings`, and changes to the layer words in `settings`.
_SHAPES = {1: Rules, 2: Rules}


@dataclass(frozen=True, repr=False, eq=False)
class DomainChoice(Result):
    """The domains that a set of rules gives a project. Each change returns a new choice."""

    _analysis: Analysis
    _decision: Decision
    _is_recommended: bool

    # What was decided

    @property
    def frame(self) -> pl.DataFrame:
        """`unique_id`, `domain`, `strategy` and `urn` of each table that has a domain."""
        return self._decision.frame

    @property
    def tables(self) -> pl.DataFrame:
        """`project.nodes`, with each one's `domain` and the `strategy` that gave it, or nulls."""
        domains = self.frame["unique_id", "domain", "strategy"]
        return self._answers.project.nodes.join(domains, "unique_id", "left", maintain_order="left")

    @property
    def unassigned(self) -> pl.DataFrame:
        """The tables left without a domain."""
        left = self.tables.filter(pl.col("domain").is_null())
        return left.select("unique_id", "name", "resource_type", "path")

    @property
    def definitions(self) -> pl.DataFrame:
        """`domain`, `label`, `description`, `parent` and `owners`, parents first."""
        return self._decision.definitions

    @property
    def conflicts(self) -> pl.DataFrame:
        """Where the chosen strategies disagree and no override settles it."""
        return self._decision.conflicts

    @property
    def unmatched(self) -> tuple[str, ...]:
        """The overrides that match no table, and the steward's file if no entry of it applies."""
        steward = [str(self._rules.steward)] if self._decision.is_steward_unmatched else []
        return (*self._decision.unmatched, *steward)

    @property
    def flow(self) -> pl.DataFrame:
        """How many lineage `edges` run from each `upstream` domain to each `downstream` one."""
        return layout.flows(self._answers.edges, self.tables["domain"])

    @property
    def notes(self) -> tuple[str, ...]:
        """The lines of `summary` below the finding."""
        lines = self._decision.warnings()
        if self._is_recommended:
            lines = explanation(self._answers, self._analysis.recommendation) + lines
        return tuple(lines)

    # What a plan reads

    @property
    def assignments(self) -> pl.DataFrame:
        """The `urn` and `domain` to publish; as tags, several to a table."""
        return self._decision.assignments

    @property
    def scope(self) -> pl.Series:
        """The URN of every dataset considered, whether or not it got a domain."""
        return self._answers.nodes.filter("ingested")["urn"].unique(maintain_order=True)

    @property
    def inferred(self) -> pl.Series:
        """The URNs whose domain, or lack of one, could differ if the manifest had more models."""
        is_inferred = self._decision.inferred(self._is_recommended)
        return self._answers.nodes.filter("ingested", is_inferred)["urn"].unique(
            maintain_order=True
        )

    @property
    def undecided(self) -> pl.DataFrame:
        """`urn` and `reason` where an input is visibly missing, so that DataHub's domain stays."""
        return self._decision.undecided(self._is_recommended)

    @property
    def unstated(self) -> pl.DataFrame:
        """`domain`, `field` and `reason` where the steward's file is silent, so DataHub's stays."""
        return self._decision.unstated()

    @property
    def projects(self) -> tuple[str, ...]:
        """The names of the dbt projects that were loaded."""
        return self._answers.project_names

    @property
    def publish_as(self) -> Literal["domains", "tags"]:
        return self._rules.publish_as

    @property
    def containers(self) -> bool:
        return self._rules.containers

    # What can be changed

    @property
    def precedence(self) -> tuple[str, ...]:
        """The strategies in force, whether they were named or recommended."""
        return self._rules.precedence

    @property
    def arguments(self) -> dict[str, Any]:
        """The present value of each argument of `choose`."""
        rules = replace(
            self._rules, rename={**self._rules.rename}, overrides={**self._rules.overrides}
        )
        return {name: getattr(rules, name) for name in ARGUMENTS}

    @property
    def options(self) -> dict[str, Any]:
        """The present value of each option of `compare_domains`, `strategies` aside."""
        settings = asdict(self._answers.settings) | {"layers": self._answers.layers}
        return {name: settings[name] for name in OPTIONS}

    @property
    def groupings(self) -> pl.DataFrame:
        """Each `strategy` that the precedence may name, as in `Comparison.verdicts`."""
        return self._analysis.recommendation.verdicts(self.precedence, self._rules.groupings)

    @property
    def best_rejected(self) -> str | None:
        """The best grouping that the recommendation left, if it left one."""
        best = self._analysis.recommendation.best_rejected
        return best.name if best else None

    @property
    def selectors(self) -> pl.DataFrame:
        """The `selector` of each folder, for `move`, and how many `tables` it holds."""
        return selectors.folder_selectors(self._answers.nodes)

    def with_changes(self, **changes: Any) -> "DomainChoice":
        """A choice with new values for some `arguments` or `options`, and the others as they were.

        `precedence=None` goes back to the recommendation, and `precedence=[]` leaves only the
        overrides.

        >>> choice = tk.compare_domains(tk.load_dbt("data/samples/target")).choose()
        >>> choice.with_changes(precedence=["meta", "fqn"]).precedence
        ('meta', 'fqn')
        """
        check_known(changes, (*ARGUMENTS, *OPTIONS), "A domains choice has no argument")
        analysis, answers = self._analysis, self._answers
        settings = settings_from(self.options | {k: v for k, v in changes.items() if k in OPTIONS})
        if settings != answers.settings:
            analysis = Analysis(Answers(answers.project, settings, answers.custom, self.precedence))
        arguments = {name: value for name, value in changes.items() if name in ARGUMENTS}
        asks_for_advice = arguments.get("precedence", ()) is None
        rules = with_arguments(self._rules, arguments)
        is_recommended = asks_for_advice or (
            self._is_recommended and rules.precedence == self.precedence
        )
        if asks_for_advice:
            rules = replace(rules, screen=arguments.get("screen") is not False)
        if asks_for_advice or (is_recommended and analysis is not self._analysis):
            rules = analysis.recommended(rules)
        decision = Decision(analysis, rules)
        decision.check_new_rules(self._rules)
        return DomainChoice(analysis, decision, is_recommended)

    def move(self, tables: str | Iterable[str], domain: str | None) -> "DomainChoice":
        """A choice in which the tables, given by name or selector, have this domain, or none.

        >>> choice = tk.compare_domains(tk.load_dbt("data/samples/target")).choose()
        >>> moved = choice.move("path:models/transport/parking", "finance")
        >>> moved.arguments["overrides"]
        {'path:models/transport/parking': 'finance'}
        """
        domain = domain and (self._domain_named(domain) or domain)
        targets: list[str] = as_list(tables)
        overrides = self._decision.overrides_without(targets) | dict.fromkeys(targets, domain)
        return self.with_changes(overrides=overrides)

    def rename(self, old: str, new: str | None) -> "DomainChoice":
        """A choice in which a domain has a new name. An existing name merges, and None drops.

        >>> choice = tk.compare_domains(tk.load_dbt("data/samples/target")).choose()
        >>> "housing" in choice.rename("housing", "homes").frame["domain"]
        False
        """
        domain = self._domain_named(old)
        if domain is None:
            raise ToolkitError(
                f"There is no domain {old!r}. {suggest(str(old), self.definitions['domain'])}"
            )
        if new is not None and (other := self._domain_named(new)) not in (None, domain):
            new = other
        return self.with_changes(**self._decision.renaming(domain, new))

    def take(self, grouping: str | None = None) -> "DomainChoice":
        """A choice that uses one of `groupings` after any declared domains; by default, the
        `best_rejected`.

        >>> choice = tk.compare_domains(tk.load_dbt("data/samples/target")).choose("meta")
        >>> choice.take("schema").precedence
        ('meta', 'schema', 'lineage')
        """
        grouping = grouping or self.best_rejected
        if grouping is None:
            raise ToolkitError(
                "No rejected grouping names several domains. Give tables domains with "
                'overrides={"path:models/finance": "finance"}.'
            )
        declared = [name for name in self.precedence if name in self._answers.declared]
        return self.with_changes(precedence=[*declared, grouping, "lineage"], screen=True)

    # Using it

    def drift(self, since: "Project | DomainChoice | Catalogue") -> Drift:
        """The `Drift` of tables that moved, appeared, lost their domain or were renamed.

        Args:
            since: An earlier manifest, an earlier choice, or a hub. A manifest is given the same
                arguments, and so its own recommendation if no strategy was named.

        >>> choice = tk.compare_domains(tk.load_dbt("data/samples/target")).choose("fqn")
        >>> "moved" in choice.drift(tk.load_dbt("data/samples/earlier")).frame["change"]
        True
        """
        if isinstance(since, Project):
            analysis = Analysis(
                Answers(since, self._answers.settings, self._answers.custom, self.precedence)
            )
            rules = analysis.recommended(self._rules) if self._is_recommended else self._rules
            since = DomainChoice(analysis, Decision(analysis, rules), self._is_recommended)
        tables = self.tables.with_columns(needs_domain=self._decision.needs_domain())
        if isinstance(since, DomainChoice):
            return between_manifests(since.tables, tables)
        if not isinstance(since, Catalogue):
            raise ToolkitError(
                f"Cannot measure drift since a {type(since).__name__}. Pass load_dbt(path) of an "
                "earlier manifest, an earlier choice, or a hub."
            )
        if self.publish_as == "tags":
            raise ToolkitError(
                "This choice is published as tags, so DataHub's domains say nothing of it. "
                "Read hub.plan(choice), or compare it with an earlier manifest."
            )
        return since_published(since, tables, self.definitions)

    def save(self, path: StrPath) -> Path:
        """Write the rules, not the answers, as YAML for `load_choice`, and return the path.

        >>> choice = tk.compare_domains(tk.load_dbt("data/samples/target")).choose()
        >>> choice.save("choices/domains.yml").name
        'domains.yml'
        """
        rules, settings = self._rules, self._answers.settings
        steward = (
            rules.steward and Path(os.path.relpath(rules.steward, _folder_of(path))).as_posix()
        )
        saved = replace(
            rules,
            steward=steward,
            settings=None if settings == Settings() else settings,
            groupings={
                name: pin for name, pin in rules.groupings.items() if name in rules.precedence
            },
        )
        return save_choice(path, "domains", _VERSION, saved)

    def summary(self) -> str:
        means = " > ".join(self.precedence) or "overrides"
        if self._rules.vote:
            means = f"a vote of {means.replace(' >', ',')}"
        finding = (
            f"{self._headline()}, by {means}." if self.frame.height else f"{self._headline()}."
        )
        return "\n".join([finding, *self.notes])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the size of each domain and which strategies filled it, and return the axes."""
        from toolkit.domains.plot import plot_sizes

        return plot_sizes(self.frame, self._headline(), ax)

    def plot_flow(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the lineage within and between domains, and return the axes."""
        from toolkit.domains.plot import plot_flow

        return plot_flow(self.flow, ax)

    @property
    def _answers(self) -> Answers:
        return self._analysis.answers

    @property
    def _rules(self) -> Rules:
        return self._decision.rules

    def _domain_named(self, text: str) -> str | None:
        """The domain that has this name or, failing that, the only one with this label."""
        (key,) = folded([str(text)])
        for column in ("domain", "label"):
            pairs = zip(self.definitions["domain"], folded(self.definitions[column]), strict=True)
            if len(named := [domain for domain, name in pairs if name == key]) == 1:
                return str(named[0])
        return None

    def _headline(self) -> str:
        total, assigned = self._answers.nodes.height, self.frame.height
        if not assigned:
            return f"No table in {self._answers.project.name} has a domain"
        domains = count(self.frame["domain"].n_unique(), "domain")
        return f"{domains} for {assigned:,} of {count(total, 'table')} ({share(assigned, total)})"

    def _preview(self) -> Preview:
        sizes = self.frame.group_by("domain").len("tables")
        shown = self.definitions.join(sizes, "domain", "left", maintain_order="left")
        return Preview(shown, rest=".definitions holds them all")


def load_choice(
    path: StrPath, project: Project, *, strategies: Mapping[str, Strategy] | None = None
) -> DomainChoice:
    """The `DomainChoice` that a saved file gives the latest manifest of its project.

    Args:
        path: The file that `DomainChoice.save` wrote.
        project: The result of `load_dbt`.
        strategies: Any strategies of your own that the choice names. A file never holds code.

    >>> project = tk.load_dbt("data/samples/target")
    >>> path = tk.compare_domains(project).choose("meta", "fqn").save("domains.yml")
    >>> load_choice(path, project).precedence
    ('meta', 'fqn')
    """
    rules = read_choice(path, "domains", _SHAPES)
    settings = (rules.settings or Settings()).shortened()
    answers = Answers(project, settings, strategies or {}, rules.precedence)
    if not set(answers.project_names) <= set(rules.projects):
        raise ToolkitError(
            f"The domains choice {path} was made for {listed(rules.projects)}, not for "
            f"{project.name}. Choose again, or add the project to its `projects`."
        )
    # Looking for a grouping that the file does not pin would be a fresh guess on every run.
    for name in rules.precedence:
        if name not in (*answers.names, "lineage", *rules.groupings):
            raise ToolkitError(
                f"The domains choice {path} names the strategy {name!r}, which is not in its "
                f"`groupings`. {suggest(name, answers.names)} Pass one of your own in strategies=."
            )
    if rules.steward:
        rules = replace(rules, steward=str((_folder_of(path) / rules.steward).resolve()))
    analysis = Analysis(answers)
    return DomainChoice(analysis, Decision(analysis, rules), _is_recommended=False)


def _folder_of(path: StrPath) -> Path:
    return as_path(path).resolve().parent
