"""Proposes groupings for flat projects: by the first word of a model's name, and by schema."""

import numpy as np
import polars as pl

from toolkit.domains.grouping import Grouping, leading_layer
from toolkit.domains.names import fold, folded, shared_prefix
from toolkit.domains.recommend.evidence import Models, share_of
from toolkit.domains.recommend.naming import common_words, non_subjects, undecorated, with_families

# Two names often start alike by chance, as `orders` and `orders_daily` do. Those in every layer
# count, and `stg_orders` is the same name as `orders`.
MIN_NAMES_WITH_PREFIX = 3


def by_prefix(models: Models) -> Grouping:
    """Groups `finance_ledger` with `fct_finance_budget`."""
    answers = models.answers
    subject_folders = answers.folders.filter(~pl.col("layer"))["node"]
    is_nested = np.bincount(subject_folders, minlength=answers.nodes.height) > 1
    if share_of(is_nested[models.finished]) > 0.5:
        # Models that are sorted two folders deep are named after their folder or their entity.
        return Grouping("prefix", {})
    layers = set(folded(answers.layers)) - set(folded(answers.settings.not_layers))
    bare = fold(pl.col("name")).str.replace(f"^(?:{leading_layer(layers)})+", "")
    names = answers.nodes.select("package", name=bare, finished=models.finished).filter(
        models.judged
    )
    finished = names.filter("finished")

    # A word on every model is the subject if the project is named after it, and else decoration.
    prefix = shared_prefix(finished["name"].unique())
    packages = folded(finished["package"].unique().drop_nulls())
    if prefix.partition("_")[0] in "_".join(packages).split("_"):
        return Grouping("prefix", {})
    names = names.filter(pl.col("name").str.starts_with(prefix))
    first_word = pl.col("name").str.strip_prefix(prefix).str.extract("^([^_]+)")
    by_word = names.with_columns(word=first_word).group_by(pl.col("word").str.strip_suffix("s"))
    groups = by_word.agg(pl.col("name").unique(), pl.col("finished").any()).drop_nulls()
    common = groups.filter("finished", pl.col("name").list.len() >= MIN_NAMES_WITH_PREFIX)
    domains = {}
    for word, members in common.sort("word")["word", "name"].rows():
        # `customer_success`, if every name that starts with `customer` goes on that way.
        words = common_words(member.removeprefix(prefix) for member in members)
        for spelling in [words] if words else [word, f"{word}s"]:
            if spelling not in packages:
                domains[prefix + spelling] = words or word
    return Grouping("prefix", {**_subjects(models, domains)}, packages=models.packages)


def by_schema(models: Models) -> Grouping:
    """Groups the models by schema, without the target's own prefix, as in `prod_finance`."""
    schemas = models.answers.nodes["schema"]
    every, finished = (
        set(folded(schemas.filter(mask).unique().drop_nulls()))
        for mask in (models.judged, models.finished)
    )
    # dbt builds a model that has no custom schema in the target's, which is that prefix alone.
    target = common_words(every)
    names = {undecorated(key.removeprefix(target).lstrip("_")) for key in finished}
    domains = _subjects(models, {name: name for name in sorted(names)})
    return Grouping("schema", {**with_families(models.answers, domains)}, packages=models.packages)


def _subjects(models: Models, domains: dict[str, str]) -> dict[str, str]:
    rejected = non_subjects(models.answers, set(domains.values()))
    return {name: domain for name, domain in domains.items() if domain not in rejected}
