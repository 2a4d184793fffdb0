"""`compare_domains` and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Literal

import polars as pl

from toolkit.dbt import Project
from toolkit.display import Preview, Result, count
from toolkit.domains import names
from toolkit.domains.answers import Answers, settings_from
from toolkit.domains.choice import DomainChoice
from toolkit.domains.decision import Analysis, Decision
from toolkit.domains.names import LAYERS
from toolkit.domains.recommend import Recommendation, advice
from toolkit.domains.rules import Rules, with_arguments
from toolkit.domains.strategies import LOCATION_KEYS, Strategy
from toolkit.errors import ToolkitError
from toolkit.files import StrPath

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from toolkit.domains.editor import DomainEditor

_COLUMNS = ("fqn", "external_location", "tag", "meta", "group", "folder", "package", "lineage")


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Every strategy's answer for every table.

    `frame` has `unique_id` and a column of raw answers for each strategy. Where a strategy gives
    a table several domains, the cell is null and `conflicts` shows them all.
    """

    frame: pl.DataFrame
    _analysis: Analysis

    @property
    def recommended(self) -> tuple[str, ...]:
        """The precedence that `choose()` uses; empty if the project has no signal."""
        return self._recommendation.precedence

    @property
    def best_rejected(self) -> str | None:
        """The best grouping that the recommendation left, if it left one."""
        best = self._recommendation.best_rejected
        return best.name if best else None

    @property
    def verdicts(self) -> pl.DataFrame:
        """Whether each `strategy` is `taken`, with its `score`, the `reason` and the evidence."""
        return self._recommendation.verdicts(self.recommended, {})

    @property
    def coverage(self) -> pl.DataFrame:
        """For each strategy and resource type: `tables`, those `answered`, and those `usable`."""

        def tally(strategy: str) -> pl.DataFrame:
            candidate = self._recommendation.candidate(strategy)
            usable, skipped = (
                pl.col("node").is_in(rows["node"].implode())
                for rows in (candidate.claims, candidate.skipped)
            )
            counts = {"answered": (usable | skipped).sum(), "usable": usable.sum()}
            kinds = self._answers.nodes.group_by("resource_type").agg(tables=pl.len(), **counts)
            return kinds.select(pl.lit(strategy).alias("strategy"), pl.all()).sort("resource_type")

        return pl.concat(map(tally, self._strategies))

    @property
    def agreement(self) -> pl.DataFrame:
        """For each pair of strategies: the tables that `both` answer, and how many `agree`."""
        keys = {name: self._keys(name) for name in self._strategies}
        matches = {pair: keys[pair[0]] == keys[pair[1]] for pair in combinations(keys, 2)}
        rows = [(*pair, same.count(), same.sum()) for pair, same in matches.items() if same.count()]
        schema = {"first": str, "second": str, "both": int, "agree": int}
        frame = pl.DataFrame(rows, schema, orient="row")
        return frame.with_columns(share=pl.col("agree") / pl.col("both"))

    @property
    def conflicts(self) -> pl.DataFrame:
        """Each `domain`, `strategy` and `evidence` where the recommended strategies disagree."""
        if self.recommended:
            return self._recommended_conflicts
        # No strategy is a rival to another, but one may still give a table several domains.
        usable = self._answers.claims.filter(pl.col("flaw").is_null())
        return self._answers.conflicts(usable.filter(~pl.col("sole")))

    @property
    def near_duplicates(self) -> pl.DataFrame:
        """Pairs of recommended or declared names that may be one, as `prison` and `prisons`."""
        strategies = {*self.recommended, *self._answers.declared} - {"lineage"}
        claims = pl.concat(
            self._recommendation.candidate(name).claims["node", "answer"] for name in strategies
        )
        sizes = dict(claims.group_by("answer").agg(pl.col("node").n_unique()).rows())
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
        """The `DomainChoice` that gives each table one domain.

        Args:
            precedence: Strategies, of which the first to answer wins. None: the recommendation.
            screen: Skip answers that are layers, source systems, file names or utility packages.
                On for the recommendation; strategies that you name are taken at their word.
            vote: The commonest answer wins, and the precedence only breaks ties.
            rename: New names for domains. Two with one new name merge; None drops a domain.
            overrides: A domain, or None, for the tables that a name or a selector matches:
                `path:`, `tag:`, `source:`, `package:`, `group:`, or a name with `*`.
            subdomains: Divide each domain by the folder below its own, or its family of names.
            steward: A CSV or YAML file of labels, descriptions, owners and parents.
            publish_as: "tags" lets a table have several subjects.
            containers: Also publish to the databases and schemas that hold the tables.

        >>> comparison = tk.compare_domains(tk.load_dbt("data/samples/target"))
        >>> choice = comparison.choose("meta", "fqn", overrides={"parking__*": "finance"})
        >>> choice.frame.filter(strategy="override")["domain"].unique().to_list()
        ['finance']
        """
        if not all(isinstance(name, str) for name in precedence):
            raise ToolkitError('Give the precedence a name at a time, as in choose("meta", "fqn").')
        arguments = {
            "precedence": precedence,
            "screen": not precedence if screen is None else screen,
            "vote": vote,
            "rename": rename,
            "overrides": overrides,
            "subdomains": subdomains,
            "steward": steward,
            "publish_as": publish_as,
            "containers": containers,
        }
        rules = with_arguments(Rules(self._answers.project_names, ()), arguments)
        decision = Decision(
            self._analysis, rules if precedence else self._analysis.recommended(rules)
        )
        decision.check_new_rules()
        return DomainChoice(self._analysis, decision, _is_recommended=not precedence)

    def explore(self, choice: DomainChoice | None = None) -> "DomainEditor":
        """An editor that starts from `choice` or else the recommendation, above a map.

        >>> editor = tk.compare_domains(tk.load_dbt("data/samples/target")).explore()
        >>> editor.controls["First"].value = "fqn"
        >>> editor.choice.precedence[0]
        'fqn'
        """
        from toolkit.domains.editor import DomainEditor

        return DomainEditor(choice or self.choose(), self.recommended)

    def summary(self) -> str:
        subject = f"the {count(self.frame.height, 'table')} of {self._answers.project.name}"
        if not self.recommended:
            hints = "\n".join(advice(self._answers, self._recommendation))
            return f"No strategy finds domains in {subject}.\n{hints}"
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
        before, after = (self._per_node(name, "answer") for name in (first, second))
        moves = pl.DataFrame({"before": before, "after": after}).filter(differs)
        finding = "never answer for the same table"
        if both := differs.count():
            finding = f"part ways on {moves.height:,} of {count(both, 'table')} that both cover"
        return plot_moves(moves, f"{first} and {second} {finding}", ax)

    def _preview(self) -> Preview:
        shown = self.verdicts["strategy", "taken", "tables", "domains", "score", "reason"]
        return Preview(shown, rows=len(self._strategies), rest=".verdicts holds them all")

    @property
    def _answers(self) -> Answers:
        return self._analysis.answers

    @property
    def _recommendation(self) -> Recommendation:
        return self._analysis.recommendation

    @property
    def _strategies(self) -> list[str]:
        return [name for name in self._recommendation.candidates if name in self.frame.columns]

    @cached_property
    def _recommended_conflicts(self) -> pl.DataFrame:
        return self.choose().conflicts

    def _keys(self, strategy: str) -> pl.Series:
        """Each node's folded answer, flawed or not."""
        return self._per_node(strategy, "key")

    def _per_node(self, strategy: str, column: str) -> pl.Series:
        sole_answers = self._recommendation.candidate(strategy).sole_answers()
        return self._answers.per_node(sole_answers, column)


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
    """A `Comparison` of every way to infer each table's domain, with a recommendation.

    Args:
        project: The result of `load_dbt`.
        meta_key: The `meta` entry that holds the domain. Dots reach into nested entries.
        location_keys: The segments of a location that name it, as in `domain=prison/`.
        known_domains: Bare tags that count as domains.
        layers: Names that are never a domain. Extend `toolkit.domains.LAYERS`, or replace it.
        not_layers: Subjects that would be taken for layers, such as `base` or `exports`.
        strategies: Your own, by name: functions of `project.nodes` that give a value for each row.

    >>> tk.compare_domains(tk.load_dbt("data/samples/target")).recommended[:2]
    ('meta', 'tag')
    """
    options = {
        "meta_key": meta_key,
        "location_keys": location_keys,
        "known_domains": known_domains,
        "layers": layers,
        "not_layers": not_layers,
    }
    answers = Answers(project, settings_from(options), strategies or {})
    analysis = Analysis(answers)
    candidates = analysis.recommendation.candidates
    columns = {
        name: answers.per_node(candidates[name].sole_answers(), "answer")
        for name in dict.fromkeys([*_COLUMNS, *candidates])
        if not name.startswith("folder:")
    }
    return Comparison(project.nodes.select("unique_id", **columns), analysis)
