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
    name = pl.col("name")
    first_word = name.str.strip_prefix(prefix).str.extract("^([^_]+)")
    groups = names.group_by(word=first_word).agg(
        members=name.filter("finished"), distinct=name.n_unique()
    )
    is_common = (pl.col("distinct") >= MIN_NAMES_WITH_PREFIX) & (pl.col("members").list.len() > 1)
    domains = {}
    for members in groups.filter(is_common).sort("word")["members"].to_list():
        # `customer_success`, if every name that starts with `customer` goes on that way.
        words = common_words(members)
        if words not in packages:
            domains[words] = words.removeprefix(prefix)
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
