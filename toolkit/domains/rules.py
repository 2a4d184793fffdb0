"""The rules of a choice, and how they turn answers into domains."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec
import polars as pl

from toolkit.domains.answers import Answers, Settings
from toolkit.domains.grouping import Grouping, grouping_claims
from toolkit.domains.names import default_labels, fold, folded
from toolkit.errors import as_list
from toolkit.files import as_path, convert

# The fields of `Rules` that `choose` takes.
ARGUMENTS = (
    *("precedence", "screen", "vote", "rename", "overrides"),
    *("subdomains", "steward", "publish_as", "containers"),
)


class Rules(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a saved choice holds. `Comparison.choose` explains the fields that it takes.

    `groupings` pins each strategy of the precedence that was found in the project's layout.
    """

    projects: tuple[str, ...]
    precedence: tuple[str, ...]
    screen: bool = False
    vote: bool = False
    rename: dict[str, str | None] = {}
    overrides: dict[str, str | None] = {}
    subdomains: bool = False
    steward: str | None = None
    publish_as: Literal["domains", "tags"] = "domains"
    containers: bool = False
    settings: Settings | None = None
    groupings: dict[str, Grouping] = {}

    def __post_init__(self) -> None:
        for name, domain in (*self.rename.items(), *self.overrides.items()):
            if domain is not None and not any(map(str.isalnum, domain)):
                raise ValueError(f"{name!r} is given a blank domain; for no domain, use None")


def with_arguments(rules: Rules, arguments: Mapping[str, Any]) -> Rules:
    """The rules, with some of the `ARGUMENTS` as a user gave them. None resets one."""
    given = {name: value for name, value in arguments.items() if value is not None}
    given["precedence"] = as_list(given.get("precedence"))
    if "steward" in given:
        given["steward"] = str(as_path(given["steward"]).resolve())
    checked = convert({"projects": rules.projects} | given, Rules, "An argument of choose")
    checked = msgspec.structs.replace(checked, precedence=tuple(dict.fromkeys(checked.precedence)))
    return msgspec.structs.replace(rules, **{name: getattr(checked, name) for name in arguments})


def chosen_claims(answers: Answers, rules: Rules) -> pl.DataFrame:
    """What the strategies in the precedence say, `lineage` aside, with the flawed answers."""
    pinned = {name: each for name, each in rules.groupings.items() if name in rules.precedence}
    named = answers.claims.filter(pl.col("strategy").is_in(set(rules.precedence) - set(pinned)))
    plain = named.with_columns(matched=pl.lit(None, pl.String))
    grouped = (grouping_claims(answers, name, grouping) for name, grouping in pinned.items())
    return pl.concat([plain, *grouped], how="diagonal")


class DomainNames:
    """Turns whatever a domain is shown as (its label, or its folder) into its name."""

    def __init__(self, claims: pl.DataFrame, labels: Mapping[str, str]):
        """`labels` has the steward's label for some domains."""
        # `w_sales` means sales, but `sales_returns` must stay free for splitting that family.
        matches = claims["matched", "key", "answer"].drop_nulls().unique()
        decorated = matches.filter(pl.col("matched").str.ends_with(pl.col("key")))
        folders = dict(decorated["matched", "answer"].sort("answer").rows())
        domains = claims["answer"].unique().sort().to_list()
        shown = [*default_labels(domains).items(), *labels.items()]
        keys = folded(label for _, label in shown)
        aliases = folders | {key: domain for key, (domain, _) in zip(keys, shown, strict=True)}
        # A domain's own name always means that domain.
        own = set(folded([*domains, *labels]))
        self._aliases = {key: domain for key, domain in aliases.items() if key not in own}

    def resolve(self, rules: Rules) -> Rules:
        """The rules, with each domain under its own name."""
        texts = [*rules.rename, *filter(None, [*rules.rename.values(), *rules.overrides.values()])]
        keys = dict(zip(texts, folded(texts), strict=True))
        name_of = {text: self._aliases.get(key, text) for text, key in keys.items()}
        rename = {}
        for old, new in rules.rename.items():
            # A domain may be renamed to its own label, which must not undo itself.
            is_own_label = new is not None and folded([name_of[new]]) == folded([name_of[old]])
            rename[name_of[old]] = new if new is None or is_own_label else name_of[new]
        names_given = set(rename.values())
        overrides = {
            target: domain if domain is None or domain in names_given else name_of[domain]
            for target, domain in rules.overrides.items()
        }
        return msgspec.structs.replace(rules, rename=rename, overrides=overrides)


def considered(
    answers: Answers, claims: pl.DataFrame, overridden: pl.DataFrame, rules: Rules
) -> pl.DataFrame:
    """The claims that count, best first: screened, renamed, overridden and passed upstream.

    `overridden` has the one `target` among the overrides that wins each `node`.
    """
    if rules.screen:
        claims = claims.filter(pl.col("flaw").is_null())
    overrides = overridden.select("node", answer=overriding_domain(rules))
    overrides = overrides.with_columns(key=fold(pl.col("answer")), strategy=pl.lit("override"))
    claims = _renamed(_ranked(claims.join(overrides, "node", how="anti"), rules), rules)
    claims = pl.concat([claims, overrides.drop_nulls("answer")], how="diagonal")
    if "lineage" in rules.precedence and set(rules.precedence) != {"lineage"}:
        keys = answers.per_node(winners(claims, rules), "key")
        fed = answers.lineage_claims(keys, claims).join(overrides, "node", how="anti")
        claims = _ranked(pl.concat([claims, fed], how="diagonal"), rules)
    # Spellings of one name become the one that most tables use.
    usage = claims.group_by("key", "answer").len().sort("len", "answer", descending=True)
    spelling = usage.unique("key", keep="first").drop("len")
    return claims.drop("answer").join(spelling, "key", maintain_order="left")


def overriding_domain(rules: Rules) -> pl.Expr:
    """The domain that the overrides give each `target`."""
    targets, domains = (
        pl.Series(list(each), dtype=pl.String)
        for each in (rules.overrides, rules.overrides.values())
    )
    return pl.col("target").replace(targets, domains)


def winners(claims: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """One claim for each node. A strategy that gives it several domains decides nothing."""
    if rules.vote:
        votes = pl.len().over("node", "key")
        claims = claims.filter(votes == votes.max().over("node"))
    alone = pl.struct("node", "strategy").is_unique()
    return claims.filter(alone).unique("node", keep="first").sort("node")


def with_subdomains(answers: Answers, chosen: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """Move each table into `domain/subdomain`, and fill in its `parent`.

    The subdomain is the rest of its name in a family (`returns`, of `sales_returns`), or else the
    first folder below its domain's own that is not a layer.
    """
    folders = answers.folders.join(
        chosen["node", "matched"].unique("node"), "node", maintain_order="left"
    )
    # A grouping may have made a domain of a folder like `reporting`.
    folders = folders.filter(~pl.col("layer") | pl.col("key").eq_missing(pl.col("matched")))
    pairs = folders.select("node", below="key", answer=pl.col("folder").shift().over("node"))
    pairs = pairs.with_columns(key=fold(pl.col("answer")), strategy=pl.lit("folder"))

    # A domain's own folder is the one that its grouping matched, or else the one with its name.
    below_matched = pairs.select("node", matched="key", below_matched="below")
    below_matched = below_matched.unique(["node", "matched"], keep="first", maintain_order=True)
    below_named = _renamed(pairs, rules).select("node", "key", below_named="below")
    rows = chosen.join(below_matched, ["node", "matched"], how="left", maintain_order="left")
    rows = rows.join(below_named, ["node", "key"], how="left", maintain_order="left")
    members = _family_members(rules)
    member = pl.col("matched").replace_strict(members, default=None, return_dtype=pl.String)
    subdomain = pl.coalesce(member, "below_matched", "below_named")

    # An override may name a subdomain outright.
    named_parent = pl.when(strategy="override").then(pl.col("answer").str.extract("^([^/]+)/."))
    return rows.with_columns(
        parent=pl.when(subdomain.is_not_null()).then("answer").otherwise(named_parent),
        answer=pl.concat_str("answer", subdomain, separator="/", ignore_nulls=True),
    )


def _family_members(rules: Rules) -> dict[str, str]:
    """What follows the domain in each pinned name: `returns`, for `w_sales_returns`."""
    members = {}
    for grouping in rules.groupings.values():
        names = {name: domain for name, domain in grouping.names.items() if domain}
        for key, domain in zip(folded(names), folded(names.values()), strict=True):
            if rest := f"_{key}".partition(f"_{domain}_")[2]:
                members[key] = rest
    return members


def _ranked(claims: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    order = pl.Enum(["override", *dict.fromkeys(rules.precedence)])
    return claims.sort(pl.col("strategy").cast(order), "node", "key")


def _renamed(claims: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    if not rules.rename:
        return claims
    new = dict(zip(folded(rules.rename), rules.rename.values(), strict=True))
    answer = pl.col("key").replace_strict(new, default=pl.col("answer"), return_dtype=pl.String)
    renamed = claims.with_columns(answer=answer, key=fold(answer)).drop_nulls("answer")
    return renamed.unique(["node", "strategy", "key"], keep="first", maintain_order=True)
