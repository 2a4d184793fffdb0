"""From the names of folders, prefixes or schemas to the names of domains."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

import polars as pl

from toolkit.domains.answers import Answers
from toolkit.domains.names import MARTS, SCRATCH, fold, folded, is_layer, shared_prefix

# Two names with one first word are as likely a family (`sales_orders`, `sales_returns`).
MIN_NAMES_SHARING_DECORATION = 3
MAX_LETTERS_OF_INITIALS = 1
# Where fewer of the names than this share a first word, it is chance and not a convention.
MIN_SHARE_IN_FAMILIES = 1 / 3

_MART = "|".join([*MARTS, "dm", "domain"])
_MART_AT_EITHER_END = re.compile(f"^(?:{_MART})s?_(?=[^\\W\\d])|_(?:{_MART})s?$")


def decoration(keys: Collection[str], parent: str = "") -> str:
    """The prefix that sibling names share and that says nothing, such as `w_` or `workspace_`."""
    prefix = shared_prefix(keys) if len(keys) > 1 else ""
    word = prefix.rstrip("_")
    is_decoration = (
        len(keys) >= MIN_NAMES_SHARING_DECORATION
        or len(word) <= MAX_LETTERS_OF_INITIALS
        or parent.startswith(word)
    )
    keeps_words = all(key[len(prefix)].isalpha() for key in keys)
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
    head_of = {domain: domain.partition("_")[0] for domain in domains.values()}
    members = Counter(head_of.values())
    heads = {head for head, size in members.items() if size > 1}
    heads -= non_subjects(answers, heads)
    if sum(members[head] for head in heads) < MIN_SHARE_IN_FAMILIES * len(head_of):
        heads &= set(head_of)
    return {
        name: head_of[domain] if head_of[domain] in heads else domain
        for name, domain in domains.items()
    }
