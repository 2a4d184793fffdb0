"""A domain for each table, and the saved rules that give it again."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import polars as pl
from msgspec.structs import replace

from toolkit.dbt import Project
from toolkit.display import Preview, Result, count, share
from toolkit.domains import layout
from toolkit.domains.answers import Answers, Settings
from toolkit.domains.drift import Catalogue, Drift, between_manifests, since_published
from toolkit.domains.names import listed, near_duplicates
from toolkit.domains.recommend import Recommendation, recommend
from toolkit.domains.rules import Rules, considered, unmatched, winners, with_subdomains
from toolkit.domains.steward import define, read_steward
from toolkit.domains.strategies import Strategy
from toolkit.errors import ToolkitError
from toolkit.files import StrPath, as_path, read_choice, save_choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMAT = ("domains", 1)


@dataclass(frozen=True, repr=False, eq=False)
class DomainChoice(Result):
    """The domains that a set of rules gives a project.

    Attributes:
        frame: `unique_id`, `domain`, `strategy` and `urn` of each table that has a domain.
        assignments: The `urn` and `domain` to publish; as tags, several to a table.
        definitions: `domain`, `label`, `description`, `parent` and `owners`, parents first.
        conflicts: Where the chosen strategies disagree and no override settles it.
    """

    frame: pl.DataFrame
    assignments: pl.DataFrame
    definitions: pl.DataFrame
    conflicts: pl.DataFrame
    rules: Rules
    notes: tuple[str, ...]
    _answers: Answers
    _asked: Rules | None

    @property
    def publish_as(self) -> Literal["domains", "tags"]:
        return self.rules.publish_as

    @property
    def containers(self) -> bool:
        return self.rules.containers

    @property
    def scope(self) -> pl.Series:
        """The URN of every dataset considered, whether or not it got a domain."""
        return self._answers.nodes.filter("ingested")["urn"].unique(maintain_order=True)

    @property
    def tables(self) -> pl.DataFrame:
        """`project.nodes`, with each one's `domain` or null."""
        domains = self.frame.select("unique_id", "domain")
        return self._answers.project.nodes.join(domains, "unique_id", "left", maintain_order="left")

    @property
    def unassigned(self) -> pl.DataFrame:
        """The tables left without a domain."""
        left = self.tables.filter(pl.col("domain").is_null())
        return left.select("unique_id", "name", "resource_type", "path")

    @property
    def flow(self) -> pl.DataFrame:
        """How many lineage `edges` run from each `upstream` domain to each `downstream` one."""
        return layout.flows(self._answers.edges, self.tables["domain"])

    def drift(self, since: "Project | DomainChoice | Catalogue") -> Drift:
        """What moved, appeared, lost its domain or was renamed.

        Args:
            since: An earlier manifest, an earlier choice, or a hub. A manifest is given the same
                arguments, and so its own recommendation if no strategy was named.
        """
        if isinstance(since, Project):
            earlier = Answers(since, self._answers.settings, self._answers.custom)
            advised = recommend(earlier) if self._asked else None
            since = apply_rules(earlier, self._asked or self.rules, advised=advised)
        if isinstance(since, DomainChoice):
            return between_manifests(since.tables, self.tables)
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
        return since_published(since, self.tables, self.definitions)

    def save(self, path: StrPath) -> Path:
        """Write the rules, not the answers, as YAML for `load_choice` to apply to any manifest."""
        rules = self.rules
        if rules.steward:
            relative = os.path.relpath(rules.steward, _folder_of(path))
            rules = replace(rules, steward=Path(relative).as_posix())
        return save_choice(path, *_FORMAT, rules)

    def summary(self) -> str:
        order = (", " if self.rules.vote else " > ").join(self.rules.precedence) or "overrides"
        means = f", by {'a vote of ' * self.rules.vote}{order}" if self.frame.height else ""
        return "\n".join([f"{self._finding()}{means}.", *self.notes])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The size of each domain, and which strategies filled it."""
        from toolkit.domains.plot import plot_sizes

        return plot_sizes(self.frame, self._finding(), ax)

    def plot_flow(self, ax: "Axes | None" = None) -> "Axes":
        """The lineage within and between domains."""
        from toolkit.domains.plot import plot_flow

        return plot_flow(self.flow, ax)

    def _finding(self) -> str:
        total, found = self._answers.nodes.height, self.frame.height
        if not found:
            return f"No table in {self._answers.project.name} has a domain"
        domains = count(self.frame["domain"].n_unique(), "domain")
        return f"{domains} for {found:,} of {count(total, 'table')} ({share(found, total)})"

    def _preview(self) -> Preview:
        sizes = self.frame.group_by("domain").len("tables")
        shown = self.definitions.join(sizes, "domain", "left", maintain_order="left")
        return Preview(shown, rest=".definitions holds them all")


def apply_rules(
    answers: Answers,
    asked: Rules,
    notes: tuple[str, ...] = (),
    advised: Recommendation | None = None,
) -> DomainChoice:
    """The choice that the rules, completed by any advice, make; `notes` open its explanation."""
    rules = asked
    if advised:
        # A merged name follows the name that it joins, if the user renames that.
        merges = {a: asked.rename.get(b, b) for a, b in advised.rename.items()}
        rules = replace(asked, precedence=advised.precedence, rename=merges | asked.rename)
    claims = considered(answers, rules)
    chosen = winners(claims, rules).with_columns(parent=pl.lit(None, pl.String))
    # What a table feeds may differ from what it is, and an override is a decision already made.
    direct = claims.filter(pl.col("strategy") != "lineage")
    published = chosen
    if rules.publish_as == "tags":
        # Several answers from one strategy are then several subjects, and no conflict.
        direct, several = direct.filter("sole"), direct.filter(~pl.col("sole"))
        published = pl.concat([chosen, several], how="diagonal")
        chosen = published.unique("node", keep="first").sort("node")
    conflicts = answers.conflicts(direct)
    if rules.subdomains:
        chosen, published = (with_subdomains(answers, rows, rules) for rows in (chosen, published))
    entries = read_steward(Path(rules.steward), answers.project) if rules.steward else {}
    if rules.steward and not entries:
        notes += ("The steward file has no entry for this project, so it is not used.",)
        rules = replace(rules, steward=None)
    domains = dict(published.select("answer", "parent").unique().rows())
    nodes = answers.nodes.select("node", "unique_id", "urn", "ingested")
    chosen, published = (
        rows.join(nodes, "node").sort("node", "answer").rename({"answer": "domain"})
        for rows in (chosen, published)
    )
    one_per = ["urn", "domain"] if rules.publish_as == "tags" else ["urn"]
    published = published.filter("ingested").unique(one_per, keep="first", maintain_order=True)
    return DomainChoice(
        chosen["unique_id", "domain", "strategy", "urn"],
        published["urn", "domain"],
        define(domains, entries, answers.project.groups),
        conflicts,
        rules,
        (*notes, *_warnings(chosen, conflicts)),
        answers,
        asked if advised else None,
    )


def load_choice(
    path: StrPath, project: Project, *, strategies: Mapping[str, Strategy] | None = None
) -> DomainChoice:
    """Apply a saved choice to the latest manifest of the project that it was made for.

    Args:
        path: The file that `DomainChoice.save` wrote.
        project: The result of `load_dbt`.
        strategies: Any strategies of your own that the choice names. A file never holds code.
    """
    rules = read_choice(path, *_FORMAT, Rules)
    answers = Answers(project, rules.settings or Settings(), strategies or {})
    if not {part.name for part in project.parts} <= set(rules.projects):
        raise ToolkitError(
            f"The domains choice {path} was made for {listed(rules.projects)}, not for "
            f"{project.name}. Choose again, or add the project to its `projects`."
        )
    if rules.steward:
        rules = replace(rules, steward=str((_folder_of(path) / rules.steward).resolve()))
    gone = unmatched(answers, rules)
    notes = (f"Overrides that match no table any more: {listed(gone)}.",) if gone else ()
    return apply_rules(answers, rules, notes)


def _folder_of(path: StrPath) -> Path:
    return as_path(path).resolve().parent


def _warnings(chosen: pl.DataFrame, conflicts: pl.DataFrame) -> list[str]:
    lines = []
    if flawed := sorted(chosen.drop_nulls("flaw")["domain"].unique()):
        lines.append(f"Probably not domains: {listed(flawed)}. screen=True skips them.")
    top_level = chosen.select(pl.coalesce("parent", "domain").unique()).to_series()
    if alike := near_duplicates(top_level.to_list()):
        lines.append(f"Alike: {listed(map(' and '.join, alike))}. rename= merges them.")
    if contested := conflicts["unique_id"].n_unique():
        lines.append(f"{count(contested, 'table')} in .conflicts. overrides= settles them.")
    return lines
