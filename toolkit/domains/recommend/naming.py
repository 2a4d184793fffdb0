"""From the names of folders, prefixes or schemas to the names of domains."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import polars as pl

from toolkit.domains.answers import Answers
from toolkit.domains.names import MART_AFFIXES, SCRATCH, fold, folded, is_layer, shared_prefix

# A first word on only two names is as likely their family: `sales_orders`, `sales_returns`.
MIN_NAMES_SHARING_DECORATION = 3
# Where fewer of the names than this share a first word, it is chance and not a convention.
MIN_SHARE_IN_FAMILIES = 1 / 3

_MART = "|".join(MART_AFFIXES)
_MART_AT_EITHER_END = re.compile(f"^(?:{_MART})s?_(?=[^\\W\\d])|_(?:{_MART})s?$")


def decoration(keys: Collection[str], parent: str = "") -> str:
    """The prefix that sibling names share and that says nothing, such as `w_` or `workspace_`."""
    prefix = shared_prefix(keys) if len(keys) > 1 else ""
    word = prefix.rstrip("_")
    is_decoration = (
        len(keys) >= MIN_NAMES_SHARING_DECORATION or len(word) == 1 or parent.startswith(word)
    )
    keeps_words = all(key.removeprefix(prefix)[:1].isalpha() for key in keys)
    return prefix if is_decoration and keeps_words else ""


def undecorated(key: str, prefix: str = "") -> str:
    """`finance`, from `w_finance` with that prefix, or from `mart_finance` or `finance_marts`."""
    return _MART_AT_EITHER_END.sub("", key.removeprefix(prefix))


def non_subjects(answers: Answers, keys: Collection[str]) -> set[str]:
    """Those of the folded names that are layers or scratch space."""
    key = pl.col("key")
    rejected = is_layer(key, answers.layers) | key.str.contains(SCRATCH) | (key == "")
    names = pl.DataFrame({"key": list(keys)}, {"key": pl.String}).with_columns(fold(key))
    return set(names.filter(rejected)["key"]) - set(folded(answers.settings.not_layers))


def with_families(answers: Answers, domains: Mapping[str, str]) -> dict[str, str]:
    """The same names, with each family (`sales_orders`, `sales_returns`) given one domain.

    A family counts if its first word is a domain too, or if many of the names are in families.
    """
    by_first_word = defaultdict(set)
    for domain in domains.values():
        by_first_word[domain.partition("_")[0]].add(domain)
    families = {
        common_words(members): members for members in by_first_word.values() if len(members) > 1
    }
    heads = families.keys() - non_subjects(answers, families)
    if sum(len(families[head]) for head in heads) < MIN_SHARE_IN_FAMILIES * len(
        set(domains.values())
    ):
        heads &= set(domains.values())
    head_of = {member: head for head in heads for member in families[head]}
    return {name: head_of.get(domain, domain) for name, domain in domains.items()}


def common_words(keys: Iterable[str]) -> str:
    """The words that all the folded names start with, which may be the whole of one."""
    return shared_prefix(f"{key}_" for key in keys).rstrip("_")
