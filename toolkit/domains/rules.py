"""The rules of a choice, and how they turn answers into domains."""

from typing import Literal

import msgspec
import polars as pl

from toolkit.domains import layout
from toolkit.domains.answers import Answers, Settings
from toolkit.domains.names import fold, folded
from toolkit.domains.recommend import recommend


class Rules(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a saved choice holds. `Comparison.choose` explains the fields."""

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

    def __post_init__(self) -> None:
        for name, domain in (*self.rename.items(), *self.overrides.items()):
            if domain is not None and not any(map(str.isalnum, domain)):
                raise ValueError(f"{name!r} is given a blank domain; for no domain, use None")


def considered(answers: Answers, rules: Rules) -> pl.DataFrame:
    """The claims of the chosen strategies, best first, renamed, with overrides in their place."""
    # Lineage passes on what the other chosen strategies say or, alone, what is recommended.
    alone = set(map(answers.require, rules.precedence)) == {"lineage"}
    inherited = [recommend(answers).lineage] if alone else []
    claims = pl.concat([answers.claims, *inherited], how="diagonal")
    claims = claims.filter(pl.col("strategy").is_in(rules.precedence))
    if rules.screen:
        claims = claims.filter(pl.col("flaw").is_null())
    overrides = _overrides(answers, rules)
    claims = _renamed(_ranked(claims.join(overrides, "node", how="anti"), rules), rules)
    claims = pl.concat([claims, overrides.drop_nulls("answer")], how="diagonal")
    if "lineage" in rules.precedence and not alone:
        keys = answers.spread(winners(claims, rules), "key")
        fed = answers.lineage_claims(keys, claims).join(overrides, "node", how="anti")
        claims = _ranked(pl.concat([claims, fed], how="diagonal"), rules)
    # Spellings of one name become the one that most tables use.
    usage = claims.group_by("key", "answer").len().sort("len", "answer", descending=True)
    spelling = usage.unique("key", keep="first").drop("len")
    return claims.drop("answer").join(spelling, "key", maintain_order="left")


def winners(claims: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """One claim for each node. A strategy that gives it several domains decides nothing."""
    if rules.vote:
        votes = pl.len().over("node", "key")
        claims = claims.filter(votes == votes.max().over("node"))
    alone = pl.struct("node", "strategy").is_unique()
    return claims.filter(alone).unique("node", keep="first").sort("node")


def _overrides(answers: Answers, rules: Rules) -> pl.DataFrame:
    """A claim for each node that an override names, by unique id or else by name."""
    # A source often shares its name with the model that cleans it, which is the one meant.
    name, unique_id, targets = pl.col("name"), pl.col("unique_id"), list(rules.overrides)
    source, by_id = pl.col("resource_type") == "source", unique_id.is_in(targets)
    rows = answers.nodes.filter(by_id | name.is_in(targets))
    rows = rows.filter(by_id | ~source | source.all().over(name))
    answer = pl.when(by_id).then(unique_id).otherwise(name).replace(rules.overrides)
    return rows.select("node", answer=answer, key=fold(answer), strategy=pl.lit("override"))


def unmatched(answers: Answers, rules: Rules) -> list[str]:
    """The overrides that name no table."""
    known = pl.concat(answers.nodes["unique_id", "name"].get_columns()).implode()
    targets = pl.Series(list(rules.overrides), dtype=pl.String)
    return targets.filter(~targets.is_in(known)).to_list()


def with_subdomains(answers: Answers, chosen: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """Move each table into `domain/folder`, for the first real folder below its domain's own."""
    rows = layout.folder_rows(answers.nodes, answers.settings.layers, answers.settings.not_layers)
    rows, folder = rows.filter(~pl.col("layer")), pl.col("folder")
    rows = rows.with_columns(answer=folder.shift().over("node"), strategy=pl.lit("folder"))
    rows = _renamed(rows.with_columns(key=fold(pl.col("answer"))), rules)
    below = rows.select("node", "key", folder=fold(folder))
    found = chosen.join(below, ["node", "key"], how="left", maintain_order="left")
    return found.with_columns(
        parent=pl.when(folder.is_not_null()).then("answer"),
        answer=pl.concat_str("answer", folder, separator="/", ignore_nulls=True),
    )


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
