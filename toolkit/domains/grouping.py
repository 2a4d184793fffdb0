"""A grouping: the names that were found to be domains, and where in a project to read them."""

from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec
import polars as pl

from toolkit.domains.answers import Answers
from toolkit.domains.names import SCRATCH, Name, fold, folded

# These start a model's name without naming its subject, as the layers do: `vw_`, `f_`, `01_`.
_TYPE_PREFIXES = ("vw", "tbl", "mv", r"[a-z]\d*", r"\d+")


class Grouping(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a saved choice pins. Applying it involves no guess, so it gives the same in any release.

    Attributes:
        by: Where a table's name for its subject is read.
        names: The domain that each name stands for. None marks a folder that is no domain.
        new_folders: Where a folder that is added later is a new domain, as in `marts/*`.
        packages: The installed packages that are grouped with the project's own models.
    """

    by: Literal["folder", "prefix", "schema"]
    names: dict[str, Name | None]
    new_folders: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()


def grouping_claims(answers: Answers, strategy: str, grouping: Grouping) -> pl.DataFrame:
    """A row like those of `answers.claims` for each table that the grouping places.

    The further column `matched` is the folded name that placed it.
    """
    domains = dict(zip(folded(grouping.names), grouping.names.values(), strict=True))
    nodes = answers.nodes.filter(pl.col("own") | pl.col("package").is_in(grouping.packages))
    if grouping.by == "folder":
        folders = answers.folders.join(nodes, "node", how="semi", maintain_order="left")
        domains = _new_domains(answers, folders, domains, grouping.new_folders) | domains
    domains = {name: domain for name, domain in domains.items() if domain}
    models = nodes.filter("model")
    if grouping.by == "folder":
        in_folder = folders.filter(pl.col("key").is_in(list(domains))).unique("node", keep="first")
        # A model that lies loose in a layer, such as `marts/finance_ledger`, goes by its name.
        placed = pl.concat([in_folder, folders.filter(~pl.col("layer") | pl.col("vague"))])
        loose = models.join(placed, "node", how="anti")
        by_name = loose.select("node", matched=_prefix_among(domains, answers.layers))
        rows = pl.concat([in_folder.select("node", matched="key"), by_name])
    elif grouping.by == "prefix":
        rows = models.select("node", matched=_prefix_among(domains, answers.layers))
    else:
        # The words around the name vary with the target: `prod_finance`, `pr_12_finance`.
        matched = fold(pl.col("schema")).str.extract(f"(?:^|_)({_any_of(domains)})(?:_|$)")
        rows = models.select("node", matched=matched)
    columns = {"matched": [*domains], "answer": [*domains.values()]}
    lookup = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    rows = rows.join(lookup.with_columns(key=fold(pl.col("answer"))), "matched").sort("node")
    return rows.with_columns(strategy=pl.lit(strategy), sole=True, flaw=pl.lit(None, pl.String))


def leading_layer(layers: Iterable[str]) -> str:
    """A pattern for one word at the start of a folded name that says what kind of model it is."""
    return f"(?:(?:{_any_of(folded(layers))})s?|{'|'.join(_TYPE_PREFIXES)})_"


def _prefix_among(names: Iterable[str], layers: Iterable[str]) -> pl.Expr:
    """The one of `names` that a model's name starts with, after any words like `fct_`."""
    pattern = f"^(?:{leading_layer(layers)})*?({_any_of(names)})(?:_|$)"
    return fold(pl.col("name")).str.extract(pattern)


def _any_of(keys: Iterable[str]) -> str:
    """A pattern for the longest of these folded names."""
    return "|".join(sorted(keys, key=len, reverse=True))


def _new_domains(
    answers: Answers,
    folders: pl.DataFrame,
    known: Mapping[str, str | None],
    patterns: Iterable[str],
) -> dict[str, str | None]:
    """The domain of each folder of finished models that matches a pattern and is not `known`."""
    key = pl.col("key")
    is_finished = ~answers.nodes["feeder"].gather(folders["node"])
    unknown = folders.filter(is_finished, ~pl.col("layer"), ~key.is_in(list(known)))
    domains: dict[str, str | None] = {}
    for pattern in patterns:
        *parents, last = pattern.split("/")
        new = unknown.filter(depth=len(parents))
        for depth, parent in enumerate(folded(parents)):
            new = new.join(folders.filter(depth=depth, key=parent), "node", how="semi")
        prefix = last.rstrip("*")
        new = new["key", "folder"].unique().sort("folder")
        for name, spelling in new.filter(
            key.str.starts_with(prefix), ~key.str.contains(SCRATCH)
        ).rows():
            domain = name.removeprefix(prefix) if prefix else spelling
            family = domain.partition("_")[0]
            domains[name] = family if family in known.values() else domain
    return domains
