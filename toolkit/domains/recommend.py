"""Which strategies to trust, in what order, and why."""

import json
from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from toolkit.display import count, share
from toolkit.domains import layout, strategies
from toolkit.domains.answers import BY_FOLDER, DECLARED, Answers
from toolkit.domains.names import commonest, listed, root_of

# A guess must speak for this share of the finished models, unless a trusted strategy confirms it.
MIN_COVERAGE = 1 / 3
# Fewer models or edges than this show no pattern.
MIN_EVIDENCE = 5
_TEAM = r"(^|_)(team|squad|pod|eng|engineers|engineering|analysts|analytics|bi|data)(_|$)"


@dataclass(frozen=True)
class Recommendation:
    """What to choose, why each strategy was taken or left, and the claims of `lineage`."""

    precedence: tuple[str, ...]
    rename: dict[str, str]
    reasons: dict[str, str]
    lineage: pl.DataFrame


@dataclass(frozen=True)
class _Candidate:
    name: str
    claims: pl.DataFrame
    usable: pl.DataFrame
    keys: pl.Series
    coverage: float

    @property
    def names(self) -> list[str]:
        return commonest(self.usable["answer"])


def recommend(answers: Answers) -> Recommendation:
    """Take declared domains first, then each guess that is sound and fits those already taken."""
    candidates = [_candidate(answers, name) for name in answers.names if name != "lineage"]
    taken: list[_Candidate] = []
    reasons = {}
    keys = answers.blank
    for candidate in sorted(candidates, key=_rank):
        confirmed = int((candidate.keys == keys).sum())
        objection = _unsound(answers, candidate, candidates, confirmed)
        objection = objection or _misfit(candidate, taken, keys)
        reasons[candidate.name] = objection or _merit(candidate, keys)
        if not objection:
            taken.append(candidate)
            keys = keys.fill_null(candidate.keys)
    if keys.drop_nulls().n_unique() < 2:
        reasons |= {each.name: _constant(each) for each in taken}
        taken = []
    claims = pl.concat(each.usable for each in taken or candidates)
    backing = claims.filter("sole")
    first = answers.spread(backing.unique("node", keep="first"), "key")
    lineage = answers.lineage_claims(first, claims)
    precedence = tuple(each.name for each in taken)
    if taken and _coverage(answers, keys, "package" in precedence) >= MIN_COVERAGE:
        precedence += ("lineage",)
        added = count(keys.gather(lineage["node"]).null_count(), "more table")
        reasons["lineage"] = f"places {added} by what they feed"
    else:
        reasons["lineage"] = "too few models have a domain to pass upstream"
    return Recommendation(precedence, _merges(backing, first) if taken else {}, reasons, lineage)


def advice(answers: Answers) -> str:
    """How to give a project without a signal one, naming what it has that might serve."""
    lines = [
        "To add a signal, set `+meta: {domain: finance}` on a folder in dbt_project.yml, tag "
        "models `domain:finance`, or put them in dbt groups."
    ]
    models = answers.nodes.filter("model", "own")
    values: defaultdict[str, list[str]] = defaultdict(list)
    for text in models["meta"]:
        for key, value in json.loads(text).items():
            values[key] += [value] if isinstance(value, str) else []
    keys = [key for key, seen in values.items() if 2 <= len(set(seen)) <= len(seen) / 2]
    tags = commonest(models["tags"].explode(empty_as_null=False))
    folders = layout.folder_rows(models, answers.settings.layers, answers.settings.not_layers)
    skipped = commonest(folders.filter("layer")["folder"])
    for found, line in (
        (keys, "If a meta key ({}) names the subject, pass it as meta_key=."),
        (tags, "If some tags ({}) are subjects, list them in known_domains=."),
        (skipped, "If a layer ({}) is really a subject, list it in not_layers=."),
    ):
        if found:
            lines.append(line.format(listed(found, 6)))
    return "\n".join(lines)


def _merges(claims: pl.DataFrame, winners: pl.Series) -> dict[str, str]:
    """Names to merge into a plural or the like that another strategy gives to the same tables."""
    rivals = claims.select("key", winner=winners.gather(claims["node"])).unique().rows()
    spelling = dict(claims["key", "answer"].unique("key", keep="first").rows())
    merges = {}
    for key, winner in sorted(rivals):
        if key != winner and root_of(key) == root_of(winner):
            tables = {name: set(claims.filter(key=name)["node"]) for name in (winner, key)}
            kept, merged = sorted(tables, key=lambda name: -len(tables[name]))
            if tables[merged] <= tables[kept]:
                merges[spelling[merged]] = spelling[kept]
    return merges


def _candidate(answers: Answers, name: str) -> _Candidate:
    claims = answers.claims.filter(strategy=name)
    usable = claims.filter(pl.col("flaw").is_null())
    keys = answers.spread(usable.filter("sole"), "key")
    return _Candidate(name, claims, usable, keys, _coverage(answers, keys, name == "package"))


def _coverage(answers: Answers, keys: pl.Series, installed: bool = False) -> float:
    """The share of finished models that have a key; of all models, if none is finished."""
    nodes = answers.nodes
    models = nodes["model"] & (~nodes["utility"] if installed else nodes["own"])
    finished = models & ~nodes["feeder"]
    counted = keys.filter(finished if finished.any() else models)
    return counted.count() / max(counted.len(), 1)


def _rank(candidate: _Candidate) -> int:
    """Groups are as often teams as subjects, so those that are sparse or sound like teams wait."""
    if candidate.name != "group":
        return 0
    teams = candidate.usable["key"].str.contains(_TEAM)
    return int(candidate.coverage < 0.5 or teams.sum() * 2 >= teams.len())


def _unsound(
    answers: Answers, candidate: _Candidate, rivals: list[_Candidate], confirmed: int
) -> str | None:
    """Why a strategy's answers are not domains."""
    if candidate.claims.is_empty():
        return "gives no answers"
    if candidate.usable.is_empty():
        return f"gives only {_flaws(candidate)}"
    models = answers.nodes["model"]
    of_models = candidate.keys.set(~models, None)
    sizes = of_models.drop_nulls().unique_counts().sort(descending=True)
    if candidate.name in DECLARED:
        # One name on a few models is an exception worth keeping; on nearly all, maybe a default.
        blanket = sizes.len() == 1 and candidate.coverage > 0.9
        return _constant(candidate) if blanket and _is_divided(candidate, rivals, models) else None
    if confirmed * 2 > candidate.keys.count() and (sizes.len() > 1 or candidate.coverage < 0.9):
        return None
    if sizes.len() < 2:
        return _constant(candidate)
    if _are_stages(answers.edges, of_models):
        return f"{listed(candidate.names)} follow one another like layers; add them to layers="
    return None if candidate.name == "group" else _poor_guess(answers, candidate, sizes)


def _is_divided(blanket: _Candidate, rivals: list[_Candidate], models: pl.Series) -> bool:
    """Whether others split one name's tables. Guesses may not, if another is declared beside it."""
    keys = pl.DataFrame({each.name: each.keys for each in rivals}).filter(models)
    declared = keys.select(pl.coalesce(blanket.name, *DECLARED).drop_nulls()).n_unique()
    others = keys.drop_nulls(blanket.name).select(DECLARED if declared > 1 else pl.all())
    return others.drop(blanket.name).select(pl.coalesce(pl.all()).drop_nulls()).n_unique() > 1


def _poor_guess(answers: Answers, candidate: _Candidate, sizes: pl.Series) -> str | None:
    strays = sizes[1] == 1
    depths = answers.nodes.filter("vouches", candidate.keys.is_not_null())["depth"]
    # Folders of one model are small domains only if they are the large one's siblings.
    scattered = candidate.name == "folder" and depths.n_unique() > 1
    if strays and (scattered or sizes[0] / sizes.sum() >= 0.95):
        return _constant(candidate)
    # Names with a model each are domains only where that is how the whole project is laid out.
    if candidate.coverage < (2 * MIN_COVERAGE if strays else MIN_COVERAGE):
        return f"names a subject for only {share(candidate.coverage, 1)} of the finished models"
    return None


def _are_stages(edges: pl.DataFrame, keys: pl.Series) -> bool:
    """Layers by any name: data enters at one, and flows one way to others that add next to none."""
    parent, child, keyed = edges["parent"], edges["child"], keys.is_not_null()
    inherited = strategies.lineage(edges.select(parent="child", child="parent"), keys, ~keyed)
    crossing = layout.crossing(layout.flows(edges, keys.fill_null(inherited)))
    pairs = {(a, b): n for a, b, n in crossing.rows()}
    # Prefixes that rise with the flow, as in `1_load`, make up for weaker evidence.
    numbered = bool(pairs) and all(a[0].isdigit() and a[:2] < b[:2] < "a" for a, b in pairs)
    returning = sum(min(n, pairs.get((b, a), 0)) for (a, b), n in pairs.items())
    if not numbered and sum(pairs.values()) < max(MIN_EVIDENCE, 5 * returning):
        return False
    fresh = ~layout.descendants(edges, keyed)
    first = keys == (keys.filter(fresh & keyed).mode().min() or "")
    # A domain that builds on the first also reads tables that the first does not.
    private = strategies.lineage(edges, first.cast(pl.String), fresh & ~keyed).is_not_null()
    enters = fresh.clone().scatter(child.filter(private.gather(parent)), True)
    models = keys.to_frame("key").with_columns(own=enters, below=layout.descendants(edges, first))
    later = models.filter(~first).group_by("key").agg(pl.all().sum(), pl.len())
    most = later["len"].clip(upper_bound=(enters & first).sum()) / (1 if numbered else 3)
    following = later["len"].filter((2 * later["below"] > later["len"]) & (later["own"] < most))
    # A stray folder or two does not turn the rest into domains.
    return 5 * following.sum() >= 4 * later["len"].sum()


def _misfit(candidate: _Candidate, taken: list[_Candidate], keys: pl.Series) -> str | None:
    """Why a sound strategy should not join those taken, whose answers so far are `keys`."""
    for other in taken:
        if {other.name, candidate.name} == set(BY_FOLDER) and other.keys.equals(candidate.keys):
            return f"repeats {other.name}"
    confirmed, contradicted = (candidate.keys == keys).sum(), (candidate.keys != keys).sum()
    ours, theirs = set(candidate.keys.unique().drop_nulls()), set(keys.unique().drop_nulls())
    at_odds = contradicted > confirmed and contradicted >= max(2, candidate.keys.count() / 4)
    foreign = candidate.name not in DECLARED and not ours & theirs
    if (at_odds and not theirs <= ours) or (foreign and any(t.coverage >= 0.5 for t in taken)):
        return f"divides the project another way ({listed(candidate.names)})"
    return None


def _merit(candidate: _Candidate, keys: pl.Series) -> str:
    tables = count(candidate.usable["node"].n_unique(), "table")
    reason = f"names {count(candidate.usable['key'].n_unique(), 'domain')} on {tables}"
    if (agrees := (candidate.keys == keys).drop_nulls()).len():
        reason += f", agreeing with those before it on {share(int(agrees.sum()), agrees.len())}"
    return reason + _skips(candidate)


def _constant(candidate: _Candidate) -> str:
    strays = ", and strays" if candidate.usable["key"].n_unique() > 1 else ""
    wrapper = "; if it only wraps other folders, add it to layers=" * (candidate.name == "folder")
    return f"gives one constant ({candidate.names[0]}){strays}{wrapper}{_skips(candidate)}"


def _skips(candidate: _Candidate) -> str:
    return f"; skips {_flaws(candidate)}" if candidate.claims["flaw"].count() else ""


def _flaws(candidate: _Candidate) -> str:
    flawed = candidate.claims.drop_nulls("flaw").sort("flaw").partition_by("flaw")
    return " or ".join(f"{f['flaw'][0]} ({listed(commonest(f['answer']), 3)})" for f in flawed)
