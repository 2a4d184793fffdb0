"""Every way to group a project's tables, each with its evidence."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import polars as pl

from toolkit.domains.answers import BY_FOLDER
from toolkit.domains.grouping import Grouping, grouping_claims
from toolkit.domains.names import commonest
from toolkit.domains.recommend.by_folder import FolderSearch
from toolkit.domains.recommend.by_name import by_prefix, by_schema
from toolkit.domains.recommend.evidence import NO_EVIDENCE, Evidence, Mask, Models


class Signal(Enum):
    """What a candidate reads. Those that are taken get this order in the precedence."""

    DECLARED = auto()  # meta, tag, external_location, label:domain
    GROUP = auto()
    STRUCTURE = auto()  # layout, package, and the user's own strategies
    CONVENTION = auto()  # prefix, schema, other labels
    OFFER = auto()  # other ways to group by folder, which only the user takes


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to group the tables.

    Attributes:
        claims: Its answers that have no flaw.
        skipped: Those that have one.
        keys: Each node's folded answer, or null where it has none or several.
        grouping: What a choice pins, for a candidate that was found in this project.
    """

    name: str
    signal: Signal
    claims: pl.DataFrame
    skipped: pl.DataFrame
    keys: pl.Series
    evidence: Evidence
    grouping: Grouping | None = None

    @cached_property
    def domains(self) -> list[str]:
        """Its names, from the largest group down."""
        spellings = dict(self.claims["key", "answer"].unique("key", keep="first").rows())
        return [spellings[key] for key in commonest(self.claims["key"])]

    @property
    def tables(self) -> int:
        return self.claims["node"].n_unique()

    def sole_answers(self) -> pl.DataFrame:
        """The `node`, `answer` and `key` wherever it gives exactly one answer, flawed or not."""
        both = (
            rows.filter("sole")["node", "answer", "key"] for rows in (self.claims, self.skipped)
        )
        return pl.concat(both)


def find_candidates(models: Models) -> list[Candidate]:
    """The strategies and the proposed groupings, in the order of a precedence."""
    strategies = {name: _from_strategy(models, name) for name in models.answers.names}
    search = FolderSearch(models)
    layout = from_grouping(models, "layout", Signal.STRUCTURE, search.best, search.counted)
    proposed = [
        from_grouping(models, "prefix", Signal.CONVENTION, by_prefix(models)),
        from_grouping(models, "schema", Signal.CONVENTION, by_schema(models)),
        *(
            from_grouping(models, f"folder:{pattern}", Signal.OFFER, grouping)
            for pattern, grouping in search.others.items()
        ),
    ]
    fqn = strategies["fqn"]
    if layout.tables and layout.keys.equals(fqn.keys):
        # The top folders are the domains, which needs no list of names to pin.
        strategies["fqn"] = replace(fqn, signal=Signal.STRUCTURE, evidence=layout.evidence)
    else:
        proposed.insert(0, layout)
    # A strategy of the user's may have the name of a grouping, and then takes its place.
    proposed = [each for each in proposed if each.tables and each.name not in strategies]
    return sorted([*proposed, *strategies.values()], key=lambda each: each.signal.value)


def lineage_candidate(models: Models, winners: pl.Series, claims: pl.DataFrame) -> Candidate:
    """What `lineage` adds to the `claims` of others, given the key that each node won."""
    fed = models.answers.lineage_claims(winners, claims)
    keys = models.answers.per_node(fed, "key")
    return Candidate("lineage", Signal.OFFER, fed, fed.clear(), keys, NO_EVIDENCE)


def _from_strategy(models: Models, name: str) -> Candidate:
    answers = models.answers
    claims = answers.claims.filter(strategy=name)
    usable, skipped = claims.filter(pl.col("flaw").is_null()), claims.drop_nulls("flaw")
    keys = answers.per_node(usable.filter("sole"), "key")
    counted = None
    if name == "package":
        counted = models.finished_among(
            (answers.nodes["model"] & ~answers.nodes["utility"]).to_numpy()
        )
    read_from = "folder" if name in BY_FOLDER else name.partition(":")[0]
    evidence = models.weigh(keys, read_from, counted)
    return Candidate(name, _signal_of(models, name), usable, skipped, keys, evidence)


def _signal_of(models: Models, strategy: str) -> Signal:
    if strategy in models.answers.declared:
        return Signal.DECLARED
    if strategy == "group":
        return Signal.GROUP
    if strategy in BY_FOLDER:
        return Signal.OFFER
    return Signal.CONVENTION if strategy.startswith("label:") else Signal.STRUCTURE


def from_grouping(
    models: Models, name: str, signal: Signal, grouping: Grouping, counted: Mask | None = None
) -> Candidate:
    claims = grouping_claims(models.answers, name, grouping)
    keys = models.answers.per_node(claims, "key")
    evidence = models.weigh(keys, grouping.by, counted)
    return Candidate(name, signal, claims, claims.clear(), keys, evidence, grouping)
