"""Proposes groupings for flat projects: by the first word of a model's name, and by schema."""

import polars as pl

from toolkit.domains.grouping import Grouping, leading_layer
from toolkit.domains.names import fold, folded, shared_prefix
from toolkit.domains.recommend.evidence import Models
from toolkit.domains.recommend.naming import common_words, non_subjects, undecorated, with_families

# Two models often start alike by chance, as `orders` and `orders_daily` do.
MIN_MODELS_WITH_PREFIX = 3


def by_prefix(models: Models) -> Grouping:
    """Groups `finance_ledger` with `fct_finance_budget`."""
    answers = models.answers
    layers = set(folded(answers.layers)) - set(folded(answers.settings.not_layers))
    bare = fold(pl.col("name")).str.replace(f"^(?:{leading_layer(layers)})+", "")
    names = answers.nodes.filter(models.finished).select(name=bare, package="package")

    # A word on every model is the subject if the project is named after it, and else decoration.
    prefix = shared_prefix(names["name"].unique())
    packages = folded(names["package"].unique().drop_nulls())
    if prefix.partition("_")[0] in "_".join(packages).split("_"):
        return Grouping("prefix", {})
    first_word = pl.col("name").str.strip_prefix(prefix).str.extract("^([^_]+)")
    groups = names.group_by(word=first_word).agg("name").drop_nulls().sort("word")["name"]
    domains = {}
    for members in groups.filter(groups.list.len() >= MIN_MODELS_WITH_PREFIX).to_list():
        # `customer_success`, if every name that starts with `customer` goes on that way.
        name = common_words(members)
        if name not in packages:
            domains[name] = name.removeprefix(prefix)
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
