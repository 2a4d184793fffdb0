"""`compare_domains` and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Literal

import polars as pl

from toolkit.dbt import Project
from toolkit.display import Preview, Result, count
from toolkit.domains import layout, names
from toolkit.domains.answers import Answers, Settings
from toolkit.domains.choice import DomainChoice, apply_rules
from toolkit.domains.names import LAYERS
from toolkit.domains.recommend import Recommendation, advice, recommend
from toolkit.domains.rules import Rules, unmatched
from toolkit.domains.strategies import LOCATION_KEYS, Strategy
from toolkit.errors import ToolkitError, suggest
from toolkit.files import StrPath, as_path, convert

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from toolkit.display import Explorer

_COLUMNS = ("fqn", "external_location", "tag", "meta", "group", "folder", "package", "lineage")


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Every strategy's answer for every table.

    `frame` has `unique_id` and a column of raw answers for each strategy. Where a strategy gives
    a table several domains, the cell is null and `conflicts` shows them all.
    """

    frame: pl.DataFrame
    _claims: pl.DataFrame
    _answers: Answers
    _recommendation: Recommendation

    @property
    def recommended(self) -> tuple[str, ...]:
        """The precedence that `choose()` uses; empty if the project has no signal."""
        return self._recommendation.precedence

    @property
    def verdicts(self) -> pl.DataFrame:
        """Whether each strategy is `taken` and why, and the share of lineage `inside` a domain."""
        rows = []
        for name in dict.fromkeys([*self.recommended, *self._answers.names]):
            keys, reason = self._keys(name), self._recommendation.reasons[name]
            flow = layout.flows(self._answers.edges, keys)
            inside = layout.inside(flow) / flow["edges"].sum() if flow.height else None
            rows.append((name, name in self.recommended, keys.count(), inside, reason))
        schema = {"strategy": str, "taken": bool, "tables": int, "inside": float, "reason": str}
        return pl.DataFrame(rows, schema, orient="row")

    @property
    def coverage(self) -> pl.DataFrame:
        """For each strategy and resource type: `tables`, those `answered`, and those `usable`."""

        def tally(strategy: str) -> pl.DataFrame:
            claims = self._claims.filter(strategy=strategy)
            nodes = {"answered": claims, "usable": claims.filter(pl.col("flaw").is_null())}
            counts = {n: pl.col("node").is_in(c["node"].implode()).sum() for n, c in nodes.items()}
            kinds = self._answers.nodes.group_by("resource_type").agg(tables=pl.len(), **counts)
            return kinds.select(pl.lit(strategy).alias("strategy"), pl.all()).sort("resource_type")

        return pl.concat(map(tally, self._answers.names))

    @property
    def agreement(self) -> pl.DataFrame:
        """For each pair of strategies: the tables that `both` answer, and how many `agree`."""
        keys = {name: self._keys(name) for name in self._answers.names}
        matches = {pair: keys[pair[0]] == keys[pair[1]] for pair in combinations(keys, 2)}
        rows = [(*pair, same.count(), same.sum()) for pair, same in matches.items() if same.count()]
        schema = {"first": str, "second": str, "both": int, "agree": int}
        frame = pl.DataFrame(rows, schema, orient="row")
        return frame.with_columns(share=pl.col("agree") / pl.col("both"))

    @property
    def conflicts(self) -> pl.DataFrame:
        """Each `domain` that a contested table is given, with its `strategy` and `evidence`."""
        return self._answers.conflicts(self._usable())

    @property
    def near_duplicates(self) -> pl.DataFrame:
        """Pairs of names that may be one domain, such as `prison` and `prisons`."""
        sizes = dict(self._usable().group_by("answer").agg(pl.col("node").n_unique()).rows())
        rows = [(a, sizes[a], b, sizes[b]) for a, b in names.near_duplicates(list(sizes))]
        schema = {"name": str, "tables": int, "alike": str, "alike_tables": int}
        return pl.DataFrame(rows, schema, orient="row")

    def choose(
        self,
        *precedence: str,
        screen: bool | None = None,
        vote: bool = False,
        rename: Mapping[str, str | None] | None = None,
        overrides: Mapping[str, str | None] | None = None,
        subdomains: bool = False,
        steward: StrPath | None = None,
        publish_as: Literal["domains", "tags"] = "domains",
        containers: bool = False,
    ) -> DomainChoice:
        """Give each table one domain.

        Args:
            precedence: Strategies, of which the first to answer wins. None: the recommendation.
            screen: Skip answers that are layers, source systems, file names or utility packages.
                On for the recommendation; strategies that you name are taken at their word.
            vote: The commonest answer wins, and the precedence only breaks ties.
            rename: New names for domains. Two with one new name merge; None drops a domain.
            overrides: A domain, or None, for a table named by its name or unique id.
            subdomains: Divide each domain by the folder below its own.
            steward: A CSV or YAML file of labels, descriptions, owners and parents.
            publish_as: "tags" lets a table have several subjects.
            containers: Also publish to the databases and schemas that hold the tables.
        """
        if not all(isinstance(name, str) for name in precedence):
            raise ToolkitError('Give the precedence a name at a time, as in choose("meta", "fqn").')
        settings = self._answers.settings
        given = {
            "projects": sorted({part.name for part in self._answers.project.parts}),
            "precedence": precedence,
            "screen": not precedence if screen is None else screen,
            "vote": vote,
            "rename": rename or {},
            "overrides": overrides or {},
            "subdomains": subdomains,
            "steward": str(as_path(steward).resolve()) if steward is not None else None,
            "publish_as": publish_as,
            "containers": containers,
            "settings": None if settings == Settings() else settings,
        }
        rules = convert(given, Rules, "An argument of choose")
        self._check_targets(rules)
        if precedence:
            return apply_rules(self._answers, rules)
        return apply_rules(self._answers, rules, self._explanation(), self._recommendation)

    def explore(self) -> "Explorer":
        """Controls for the precedence, above a picture of the domains that it gives."""
        from toolkit.domains.explore import explore

        return explore(self)

    def summary(self) -> str:
        subject = f"the {count(self.frame.height, 'table')} of {self._answers.project.name}"
        if not self.recommended:
            return f"No strategy finds domains in {subject}.\n{advice(self._answers)}"
        return (
            f"Recommended for {subject}: {' > '.join(self.recommended)}.\n"
            f"{count(self.conflicts['unique_id'].n_unique(), 'table')} in conflict; "
            f"{count(self.near_duplicates.height, 'pair')} of near-duplicate names."
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """How many tables of each resource type each strategy answers for."""
        from toolkit.domains.plot import plot_coverage

        return plot_coverage(self.coverage, self.recommended, ax)

    def plot_agreement(self, ax: "Axes | None" = None) -> "Axes":
        """How often each pair of strategies agrees where both answer."""
        from toolkit.domains.plot import plot_agreement

        return plot_agreement(self.agreement, ax)

    def plot_split(
        self, first: str | None = None, second: str | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Where two strategies part ways; by default, the two recommended ones that do so most."""
        from toolkit.domains.plot import plot_moves

        if first is None or second is None:
            rivals = [name for name in self.recommended if name != "lineage"]
            pairs = [(first, r) for r in rivals if r != first] if first else combinations(rivals, 2)
            first, second = max(
                pairs,
                key=lambda pair: (self._keys(pair[0]) != self._keys(pair[1])).sum(),
                default=(first or "fqn", "folder"),
            )
        differs = self._keys(first) != self._keys(second)
        moves = self.frame.select(before=first, after=second).filter(differs)
        finding = "never answer for the same table"
        if both := differs.count():
            finding = f"part ways on {moves.height:,} of {count(both, 'table')} that both cover"
        return plot_moves(moves, f"{first} and {second} {finding}", ax)

    def _preview(self) -> Preview:
        return Preview(self.verdicts, rows=len(self._answers.names))

    def _keys(self, strategy: str) -> pl.Series:
        claims = self._claims.filter("sole", strategy=self._answers.require(strategy))
        return self._answers.spread(claims, "key")

    def _usable(self) -> pl.DataFrame:
        # Every table has a package, so unless packages are the domains, theirs is no rival claim.
        rival = (pl.col("strategy") != "package") | ("package" in self.recommended)
        return self._answers.claims.filter(pl.col("flaw").is_null(), rival)

    def _explanation(self) -> tuple[str, ...]:
        reasons = self._recommendation.reasons
        taken = [f"Took {name}: {reasons[name]}." for name in self.recommended]
        left = [
            f"Left {name}: {reasons[name]}." for name in reasons if name not in self.recommended
        ]
        if not taken:
            return ("There is no signal to recommend.", *left, advice(self._answers))
        merges = [" into ".join(pair) for pair in self._recommendation.rename.items()]
        merged = f"Merged {names.listed(merges)}, which another strategy gives the same tables."
        return (*taken, *left, merged) if merges else (*taken, *left)

    def _check_targets(self, rules: Rules) -> None:
        """A slip in a rule would otherwise do nothing, silently."""
        for name, key in zip(rules.rename, names.folded(rules.rename), strict=True):
            if key not in self._claims["key"]:
                known = suggest(name, self._claims["answer"].unique())
                raise ToolkitError(f"Cannot rename {name!r}: no strategy gives it. {known}")
        for name in unmatched(self._answers, rules):
            known = suggest(name, self._answers.nodes["name"])
            raise ToolkitError(f"Cannot override {name!r}: no table has that name. {known}")


def compare_domains(
    project: Project,
    *,
    meta_key: str = "domain",
    location_keys: Sequence[str] = LOCATION_KEYS,
    known_domains: Sequence[str] = (),
    layers: Sequence[str] = LAYERS,
    not_layers: Sequence[str] = (),
    strategies: Mapping[str, Strategy] | None = None,
) -> Comparison:
    """Infer each table's domain in every way, side by side.

    Args:
        project: The result of `load_dbt`.
        meta_key: The `meta` entry that holds the domain. Dots reach into nested entries.
        location_keys: The segments of a location that name it, as in `domain=prison/`.
        known_domains: Bare tags that count as domains.
        layers: Names that are never a domain. Extend `toolkit.domains.LAYERS`, or replace it.
        not_layers: Subjects that would be taken for layers, such as `base` or `exports`.
        strategies: Your own, by name: functions of `project.nodes` that give a value for each row.
    """
    given = {"meta_key": meta_key, "location_keys": location_keys, "known_domains": known_domains}
    given |= {"layers": layers, "not_layers": not_layers}
    settings = convert(given, Settings, "An argument of compare_domains")
    answers = Answers(project, settings, strategies or {})
    recommendation = recommend(answers)
    claims = pl.concat([answers.claims, recommendation.lineage], how="diagonal")
    columns = dict.fromkeys([*_COLUMNS, *answers.names], answers.blank)
    for (name,), rows in claims.filter("sole")["strategy", "node", "answer"].group_by("strategy"):
        columns[name] = answers.spread(rows, "answer")
    return Comparison(project.nodes.select("unique_id", **columns), claims, answers, recommendation)
