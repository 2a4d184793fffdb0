"""Applies a choice's rules to a project: each table's domain, and what the inputs leave open."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from toolkit.display import count
from toolkit.domains import selectors
from toolkit.domains.answers import Answers, Flaw
from toolkit.domains.names import folded, listed, near_duplicates
from toolkit.domains.recommend import Recommendation, recommend
from toolkit.domains.rules import (
    DomainNames,
    Rules,
    chosen_claims,
    considered,
    overriding_domain,
    winners,
    with_subdomains,
)
from toolkit.domains.steward import define, following_renames, read_steward, unstated_fields
from toolkit.errors import ToolkitError, suggest


@dataclass(frozen=True)
class Analysis:
    """A project's answers, shared by all its choices. A saved one needs no recommendation."""

    answers: Answers

    @cached_property
    def recommendation(self) -> Recommendation:
        return recommend(self.answers)

    def recommended(self, rules: Rules) -> Rules:
        """The rules, with the recommended strategies and merges."""
        # A merged name follows the name that it joins, if the user renames that.
        merges = {
            old: rules.rename.get(new, new) for old, new in self.recommendation.rename.items()
        }
        precedence = self.recommendation.precedence
        return replace(rules, precedence=precedence, rename=merges | rules.rename, groupings={})

    def pinned(self, rules: Rules) -> Rules:
        """The rules, with the grouping for each name in the precedence that needs one."""
        groupings = dict(rules.groupings)
        for name in rules.precedence:
            is_known = name in (*self.answers.names, "lineage", *groupings)
            if not is_known and (grouping := self.recommendation.candidate(name).grouping):
                groupings[name] = grouping
        return replace(rules, groupings=groupings)


class Decision:
    """What a set of rules gives. `DomainChoice` explains the frames."""

    def __init__(self, analysis: Analysis, rules: Rules):
        self.answers = answers = analysis.answers
        rules = analysis.pinned(rules)
        self._entries = read_steward(Path(rules.steward), answers.project) if rules.steward else {}
        self._claims = chosen_claims(answers, rules)
        if set(rules.precedence) == {"lineage"}:
            # With no strategy beside it, lineage passes on what is recommended.
            fed = analysis.recommendation.candidate("lineage").claims
            self._claims = pl.concat([self._claims, fed], how="diagonal")
        labels = {entry.domain: entry.label for entry in self._entries.values() if entry.label}
        self.rules = rules = DomainNames(self._claims, labels).resolve(rules)
        self._entries = following_renames(
            self._entries, rules.rename, set(self._claims["key"].unique())
        )
        self._matches = selectors.matches(answers.nodes, rules.overrides)
        matched = set(self._matches["target"].unique())
        self.unmatched = tuple(target for target in rules.overrides if target not in matched)
        self.is_steward_unmatched = bool(rules.steward) and not self._entries

        overridden = self._matches.unique("node", keep="first")
        claims = considered(answers, self._claims, overridden, rules)
        chosen = published = winners(claims, rules)
        # What a table feeds may differ from what it is, which is no conflict.
        direct = claims.filter(pl.col("strategy") != "lineage")
        if rules.publish_as == "tags":
            # Several answers from one strategy are then several subjects, and no conflict either.
            direct, several = direct.filter("sole"), direct.filter(~pl.col("sole"))
            published = pl.concat([chosen, several])
            chosen = published.unique("node", keep="first")
        self.conflicts = answers.conflicts(direct)
        self._chosen, published = self._with_names(chosen), self._with_names(published)
        self.frame = self._chosen["unique_id", "domain", "strategy", "urn"]
        parents = dict(published.select("domain", "parent").unique().sort("parent").rows())
        self.definitions = define(parents, self._entries, answers.project.groups)
        one_per = ["urn", "domain"] if rules.publish_as == "tags" else ["urn"]
        published = published.filter("ingested").unique(one_per, keep="first", maintain_order=True)
        self.assignments = published["urn", "domain"]

    def check_new_rules(self, earlier: Rules | None = None) -> None:
        """Refuse a slip in a name, which would do nothing. `earlier` rules may be stale."""
        old = {*earlier.rename, *earlier.overrides} if earlier else set()
        claims = pl.concat([self.answers.claims["key", "answer"], self._claims["key", "answer"]])
        renamed = [name for name in self.rules.rename if name not in old]
        for name, key in zip(renamed, folded(renamed), strict=True):
            if key not in claims["key"] and key not in self._entries:
                known = suggest(name, claims["answer"].unique())
                raise ToolkitError(f"Cannot rename {name!r}: no strategy gives it. {known}")
        for target in self.unmatched:
            if target not in old and not selectors.is_selector(target):
                raise selectors.no_such_table(self.answers.nodes, target)

    def renaming(self, domain: str, new: str | None) -> dict[str, dict[str, str | None]]:
        """The `rename` and `overrides` under which every table of `domain` has the `new` one."""
        rules, (key,) = self.rules, folded([domain])

        def redirected(targets: dict[str, str | None]) -> dict[str, str | None]:
            keys = folded(name or "" for name in targets.values())
            pairs = zip(targets.items(), keys, strict=True)
            return {old: new if name_key == key else name for (old, name), name_key in pairs}

        rename = redirected(rules.rename)
        is_original = key in self._claims["key"]
        # A domain that only overrides give is recorded too, so that its steward's entry follows.
        given = set(folded(filter(None, rules.overrides.values())))
        given -= set(folded(filter(None, rules.rename.values())))
        if (is_original or key in given & self._entries.keys()) and key not in folded(rename):
            rename[domain] = new
        changes = {"rename": {old: name for old, name in rename.items() if old != name}}
        changes["overrides"] = redirected(rules.overrides)
        if changes == {"rename": rules.rename, "overrides": rules.overrides} and new != domain:
            raise ToolkitError(
                f"Cannot rename {domain!r}: it is a subdomain, or a parent from the steward's "
                "file. Give it a label in that file, or move its folder."
            )
        return changes

    def overrides_without(self, targets: list[str]) -> dict[str, str | None]:
        """The overrides, less those that are another name for the tables that `targets` name."""
        names = [target for target in targets if not selectors.is_selector(target)]
        is_named = pl.col("node").is_in(
            selectors.matches(self.answers.nodes, names)["node"].implode()
        )
        covered = set(self._matches.filter(is_named.all().over("target"))["target"])
        return {
            target: domain
            for target, domain in self.rules.overrides.items()
            if target not in covered or selectors.is_selector(target)
        }

    def needs_domain(self) -> pl.Series:
        """For each node, whether it is one of the project's models and no override names it."""
        nodes = self.answers.nodes
        in_use = nodes["package"].is_in(nodes["package"].gather(self._chosen["node"]).implode())
        return nodes["model"] & (nodes["own"] | in_use) & ~self.overridden()

    def overridden(self) -> pl.Series:
        """For each node, whether an override names it."""
        return self.answers.nodes["node"].is_in(self._matches["node"].implode())

    def inferred(self, is_recommended: bool) -> pl.Series:
        """For each node, whether its domain, or lack of one, rests on the other models."""
        rules, nodes = self.rules, self.answers.nodes
        # Which selector is the most specific depends on how many tables each matches.
        domain = overriding_domain(rules)
        by_selector = pl.col("target").is_in([*filter(selectors.is_selector, rules.overrides)])
        is_contested = (by_selector.first() & (domain.n_unique() > 1)).over("node")
        contested = self._matches.filter(is_contested)["node"].implode()
        by_override = self.overridden() & ~nodes["node"].is_in(contested)
        if is_recommended:
            return ~by_override
        # A user's strategy sees every table, and so may depend on any of them.
        direct = self._chosen.filter(
            ~pl.col("strategy").is_in(["lineage", "override", *self.answers.custom])
        )
        screened = self._claims.filter(rules.screen, pl.col("flaw") != Flaw.LAYER.value)
        direct = direct.join(screened, "node", how="anti")
        if "lineage" in (rules.precedence if rules.vote else rules.precedence[:-1]):
            direct = direct.filter(~nodes["feeder"].gather(direct["node"]))
        return ~by_override & ~nodes["node"].is_in(direct["node"].implode())

    def undecided(self, is_recommended: bool) -> pl.DataFrame:
        """The `urn` of each table that the inputs visibly cannot settle, with the `reason`."""
        nodes, reason = self.answers.nodes, pl.lit(None, pl.String)
        if stale := [target for target in self.unmatched if selectors.is_selector(target)]:
            # Any table could be one that the selector used to cover.
            text = f"The override {listed(stale)} matches no table. Correct it or delete it."
            reason = pl.when(~self.overridden()).then(pl.lit(text))
        if absent := _absent_parents(nodes):
            text = f"The manifest lacks {listed(absent)}, which its models read. Use a whole one."
            reason = pl.when(self.inferred(is_recommended)).then(pl.lit(text)).otherwise(reason)
        rows = nodes.select("urn", reason=reason).filter(nodes["ingested"])
        return rows.drop_nulls().unique("urn", keep="first", maintain_order=True)

    def unstated(self) -> pl.DataFrame:
        groups = self.answers.project.groups
        return unstated_fields(self.definitions, self._entries, groups, self.rules.steward)

    def warnings(self) -> list[str]:
        lines = []
        if self.is_steward_unmatched:
            lines.append(
                "The steward file has no entry for this project, so it is not used. "
                "Labels, owners and parents that are already published stay."
            )
        if unused := [target for target in self.unmatched if selectors.is_selector(target)]:
            lines.append(f"Selectors that match no table: {listed(unused)}.")
        if gone := [target for target in self.unmatched if target not in unused]:
            lines.append(f"Overrides that match no table any more: {listed(gone)}.")
        if flawed := sorted(self._chosen.drop_nulls("flaw")["domain"].unique()):
            lines.append(f"Probably not domains: {listed(flawed)}. screen=True skips them.")
        top_level = self._chosen.select(pl.coalesce("parent", "domain").unique()).to_series()
        if alike := near_duplicates(top_level.to_list()):
            lines.append(f"Alike: {listed(map(' and '.join, alike))}. rename= merges them.")
        if contested := self.conflicts["unique_id"].n_unique():
            lines.append(f"{count(contested, 'table')} in .conflicts. overrides= settles them.")
        return lines

    def _with_names(self, claims: pl.DataFrame) -> pl.DataFrame:
        """Winning claims, with each one's final `domain`, its `parent`, and the table's ids."""
        claims = claims.with_columns(parent=pl.lit(None, pl.String))
        if self.rules.subdomains:
            claims = with_subdomains(self.answers, claims, self.rules)
        ids = self.answers.nodes["node", "unique_id", "urn", "ingested"]
        return claims.join(ids, "node").sort("node", "answer").rename({"answer": "domain"})


def _absent_parents(nodes: pl.DataFrame) -> list[str]:
    """The tables of the manifest's own packages that it refers to and does not hold."""
    parents = nodes["depends_on"].explode(empty_as_null=False).unique()
    absent = parents.filter(~parents.is_in(nodes["unique_id"].implode()))
    package = absent.str.extract(r"^(?:model|seed|snapshot|source)\.([^.]+)\.")
    return sorted(absent.filter(package.is_in(nodes["package"].unique().implode())))
