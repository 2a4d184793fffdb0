"""Which strategies to trust, in what order, and why.

Declared domains are taken first. The guesses follow from the best score down, and each is taken
if it is sound and does not divide the project another way than those before it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields

import polars as pl

from toolkit.display import count, share
from toolkit.domains.answers import Answers
from toolkit.domains.grouping import Grouping
from toolkit.domains.names import commonest, listed, root_of
from toolkit.domains.recommend.behaviour import are_linked, is_pipeline
from toolkit.domains.recommend.candidates import (
    Candidate,
    Signal,
    find_candidates,
    from_grouping,
    lineage_candidate,
)
from toolkit.domains.recommend.evidence import MIN_SCORE, Evidence, Models, share_of
from toolkit.errors import ToolkitError, suggest

# Any large project has models that start alike. A convention covers most of them, and holds
# most of their lineage.
MIN_COVERAGE_OF_CONVENTION = 2 / 3
MIN_INSIDE_OF_CONVENTION = 2 / 3
# One declared name on this share of the finished models is a default, and not a domain.
MIN_COVERAGE_OF_DEFAULT = 0.9
# Declared exceptions on fewer of a guess's tables than this do not overturn the guess.
MAX_SHARE_OF_EXCEPTIONS = 0.25
# Declarations on this share of the finished models are the project's whole scheme of domains.
MIN_COVERAGE_OF_SCHEME = 0.5
# Below this coverage, a source that seems to feed one domain mostly feeds models without one.
MIN_COVERAGE_FOR_LINEAGE = 1 / 3


@dataclass(frozen=True)
class Recommendation:
    """What to choose, and why each candidate was taken or left.

    Attributes:
        rename: Forms of one word that are merged.
        candidates: Every strategy by name: those taken in order, then the others, best first.
    """

    precedence: tuple[str, ...]
    rename: dict[str, str]
    candidates: dict[str, Candidate]
    reasons: dict[str, str]
    models: Models

    @property
    def best_rejected(self) -> Candidate | None:
        """The best candidate that was left, of those that name several domains."""
        left = (c for c in self.candidates.values() if c.name not in (*self.precedence, "lineage"))
        return next((candidate for candidate in left if len(candidate.domains) > 1), None)

    def candidate(self, name: str) -> Candidate:
        if name not in self.candidates:
            raise ToolkitError(
                f"There is no strategy {name!r}. {suggest(str(name), self.candidates)} "
                "Pass one of your own in strategies=."
            )
        return self.candidates[name]

    def verdicts(self, precedence: Sequence[str], pinned: Mapping[str, Grouping]) -> pl.DataFrame:
        """A row for each candidate, which is `taken` if it is in `precedence`.

        A `pinned` grouping stands in for the one that would be proposed under its name today.
        """
        candidates, reasons = dict(self.candidates), dict(self.reasons)
        for name, grouping in pinned.items():
            if name not in candidates or candidates[name].grouping != grouping:
                candidates[name] = from_grouping(self.models, name, Signal.OFFER, grouping)
                reasons[name] = "is pinned by the saved choice"
        rows = []
        for name in dict.fromkeys([*precedence, *candidates]):
            each = candidates[name]
            sizes, evidence = (each.tables, len(each.domains)), asdict(each.evidence).values()
            rows.append(
                (name, name in precedence, *sizes, each.evidence.score, reasons[name], *evidence)
            )
        schema = {"strategy": str, "taken": bool, "tables": int, "domains": int, "score": float}
        schema |= {"reason": str} | {field.name: float for field in fields(Evidence)}
        return pl.DataFrame(rows, schema, orient="row")


def recommend(answers: Answers) -> Recommendation:
    """Judge every strategy, and every grouping that the project's layout suggests."""
    models = Models(answers)
    candidates = find_candidates(models)
    taken, reasons = _screened(models, candidates)
    # Whatever the scores, what someone set on a model outranks where the model happens to lie.
    taken = [each for each in candidates if each in taken]
    usable = answers.claims.filter(pl.col("flaw").is_null())
    claims = pl.concat([each.claims for each in taken], how="diagonal") if taken else usable
    winners = answers.per_node(claims.filter("sole").unique("node", keep="first"), "key")
    rename = _merges(claims.filter("sole"), winners) if taken else {}
    lineage = lineage_candidate(models, winners, claims)
    coverage = max([_coverage(models, winners), *(each.evidence.coverage for each in taken)])
    if taken and coverage >= MIN_COVERAGE_FOR_LINEAGE:
        taken.append(lineage)
        added = count(winners.gather(lineage.claims["node"]).null_count(), "more table")
        reasons["lineage"] = f"places {added} by what they feed"
    else:
        reasons["lineage"] = "too few models have a domain to pass upstream"
    by_score = sorted(candidates, key=lambda each: each.evidence.score, reverse=True)
    ordered = {each.name: each for each in (*taken, *by_score, lineage)}
    return Recommendation(tuple(each.name for each in taken), rename, ordered, reasons, models)


def _screened(
    models: Models, candidates: list[Candidate]
) -> tuple[list[Candidate], dict[str, str]]:
    """The candidates to take, and the reason why each one was taken or left."""
    declared = [each for each in candidates if each.signal is Signal.DECLARED]
    guesses = [each for each in candidates if each not in declared]
    taken: list[Candidate] = []
    reasons = {}
    so_far = models.answers.blank()
    for candidate in [*declared, *sorted(guesses, key=_priority, reverse=True)]:
        objection = (
            _unneeded(candidate, taken)
            or _unsound(models, candidate, declared, so_far)
            or _clash(models, candidate, taken, so_far)
        )
        reasons[candidate.name] = objection or _merit(candidate, so_far)
        if not objection:
            taken.append(candidate)
            so_far = so_far.fill_null(candidate.keys)
    if len({key for each in taken for key in each.claims["key"].unique()}) < 2:
        return [], reasons | {each.name: _one_name(each) for each in taken}
    return taken, reasons


def _priority(candidate: Candidate) -> tuple[bool, float]:
    """Groups, schemas and prefixes are as often teams or databases as subjects, so they wait."""
    return candidate.signal is Signal.STRUCTURE, candidate.evidence.score


def _coverage(models: Models, keys: pl.Series) -> float:
    return share_of(keys.is_not_null().to_numpy()[models.finished])


def _unsound(
    models: Models, candidate: Candidate, declared: list[Candidate], so_far: pl.Series
) -> str | None:
    """Why a candidate's answers are not domains. `so_far` has the answers already taken."""
    if candidate.claims.is_empty():
        return f"gives only {_flaws(candidate)}" if candidate.skipped.height else "gives no answers"
    has_one_name = len(candidate.domains) == 1
    is_project_default = has_one_name and candidate.evidence.coverage > MIN_COVERAGE_OF_DEFAULT
    if candidate.signal is Signal.DECLARED:
        # A default for the whole project is a domain only if other declarations name others.
        everyones = [candidate.keys, *(other.keys.alias(other.name) for other in declared)]
        is_only_name = pl.select(pl.coalesce(everyones).drop_nulls().n_unique()).item() == 1
        return _one_name(candidate) if is_project_default and is_only_name else None
    # A guess that mostly repeats the answers so far extends them, and needs no score of its own.
    is_confirmed = (candidate.keys == so_far).sum() > candidate.keys.count() / 2
    may_extend = candidate.signal in (Signal.GROUP, Signal.STRUCTURE) and not is_project_default
    if is_confirmed and may_extend:
        return None
    return _one_name(candidate) if has_one_name else _poor_guess(models, candidate)


def _poor_guess(models: Models, candidate: Candidate) -> str | None:
    evidence, names = candidate.evidence, listed(candidate.domains)
    if evidence.score < MIN_SCORE:
        return f"scores {evidence.score:.2f}, under {MIN_SCORE}: {_weakness(candidate)} ({names})"
    if candidate.signal is Signal.CONVENTION:
        if evidence.coverage < MIN_COVERAGE_OF_CONVENTION:
            return f"covers only {share(evidence.coverage, 1)} of the finished models ({names})"
        if evidence.inside < MIN_INSIDE_OF_CONVENTION and are_linked(models, candidate.keys):
            return f"keeps only {share(evidence.inside, 1)} of its lineage inside a group ({names})"
    if is_pipeline(models, candidate.keys, evidence):
        return f"{names} follow one another like layers; add them to layers="
    if candidate.signal is Signal.OFFER:
        return f"its folders ({names}) feed other models, or lie at different levels"
    return None


def _clash(
    models: Models, candidate: Candidate, taken: list[Candidate], so_far: pl.Series
) -> str | None:
    """Why a sound candidate should not join those taken, whose answers are `so_far`."""
    objection = f"divides the project another way ({listed(candidate.domains)})"
    agreeing, differing = (candidate.keys == so_far).sum(), (candidate.keys != so_far).sum()
    is_guess = candidate.signal is not Signal.DECLARED

    # Two guesses are mixed only if they agree on most of the tables that both answer for.
    if is_guess and any(each.signal is not Signal.DECLARED for each in taken):
        return objection if differing >= agreeing else None

    # People may declare a few exceptions to a grouping. Many, under names that the candidate
    # lacks, mean that they divide the project by another scheme.
    its_names, names_so_far = (set(each.unique().drop_nulls()) for each in (candidate.keys, so_far))
    few_exceptions = max(1, MAX_SHARE_OF_EXCEPTIONS * candidate.keys.count())
    if differing > max(agreeing, few_exceptions) and not names_so_far <= its_names:
        return objection

    # Where declarations cover most models, a guess must share a name with them to fill the gaps.
    shares_no_name = is_guess and its_names.isdisjoint(names_so_far)
    if shares_no_name and _coverage(models, so_far) >= MIN_COVERAGE_OF_SCHEME:
        return objection
    return None


def _unneeded(candidate: Candidate, taken: list[Candidate]) -> str | None:
    """Why a weak signal is not judged at all: it only stands in for a better guess."""
    guesses = [each.name for each in taken if each.signal is not Signal.DECLARED]
    if guesses and candidate.tables and candidate.signal in (Signal.CONVENTION, Signal.OFFER):
        return f"names {listed(candidate.domains)}, but {guesses[0]} is the surer guess"
    return None


def _merges(claims: pl.DataFrame, winners: pl.Series) -> dict[str, str]:
    """Names to merge into a plural or the like that another strategy gives to the same tables."""
    rivals = claims.select("key", winner=winners.gather(claims["node"])).unique().rows()
    spelling = dict(claims["key", "answer"].unique("key", keep="first").rows())
    tables = claims.group_by("key").agg("node")
    merges = {}
    for key, winner in sorted(rivals):
        if key != winner and root_of(key) == root_of(winner):
            nodes = {name: set(tables.filter(key=name)["node"].item()) for name in (winner, key)}
            kept, merged = sorted(nodes, key=lambda name: -len(nodes[name]))
            if nodes[merged] <= nodes[kept]:
                merges[spelling[merged]] = spelling[kept]
    return merges


def _merit(candidate: Candidate, so_far: pl.Series) -> str:
    reason = (
        f"names {count(len(candidate.domains), 'domain')} on {count(candidate.tables, 'table')}"
    )
    if candidate.grouping and candidate.grouping.new_folders:
        reason += f", from {listed(candidate.grouping.new_folders)}"
    if (agrees := (candidate.keys == so_far).drop_nulls()).len():
        reason += f", agreeing with the others on {share(int(agrees.sum()), agrees.len())}"
    return reason + _skips(candidate)


def _weakness(candidate: Candidate) -> str:
    evidence = candidate.evidence
    if evidence.coverage and evidence.balance < evidence.coverage:
        return "one group holds nearly all its models"
    return f"it covers {share(evidence.coverage, 1)} of the finished models"


def _one_name(candidate: Candidate) -> str:
    return f"gives one constant ({candidate.domains[0]}){_skips(candidate)}"


def _skips(candidate: Candidate) -> str:
    return f"; skips {_flaws(candidate)}" if candidate.skipped.height else ""


def _flaws(candidate: Candidate) -> str:
    by_flaw = candidate.skipped.sort("flaw").partition_by("flaw")
    return " or ".join(f"{f['flaw'][0]} ({listed(commonest(f['answer']), 3)})" for f in by_flaw)
