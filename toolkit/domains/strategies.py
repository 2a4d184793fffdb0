"""The ways to infer a domain.

A strategy is a function of `project.nodes` that gives a value for each row: a domain, a list of
domains, or null.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias
from urllib.parse import unquote

import numpy as np
import polars as pl

from toolkit.domains import layout
from toolkit.domains.names import LAYERS, fold, folded

Strategy: TypeAlias = Callable[[pl.DataFrame], pl.Series | pl.Expr | Sequence[Any]]

LOCATION_KEYS = ("domain", "domain_name")
_JSON_TEXTS = r'^\[("([^"\\]|\\.)*",?)*\]$'


def fqn(nodes: pl.DataFrame) -> pl.Series:
    """The second item of `fqn`, when it is a folder and not a version."""
    answers = nodes.select(layout.folders().list.first()).to_series()
    return answers.set(answers.str.contains(r"(?i)^v(ersion)?([._-]?\d+)+$"), None)


def external_location(nodes: pl.DataFrame, *, keys: Sequence[str] = LOCATION_KEYS) -> pl.Series:
    """The value of a hive-style segment, such as `domain=prison`, in the table's location."""
    segment = rf"""(?i)(?:^|[/\\'"])\b(?:{"|".join(map(re.escape, keys))})=([^/\\'"]+)"""
    answers = nodes["location"].str.extract(segment)
    # A wildcard or a template stands for many domains.
    answers = answers.set(answers.str.contains(r"[*{$]"), None)
    return answers.replace({text: unquote(text) for text in answers.drop_nulls().unique()})


def tag(nodes: pl.DataFrame, *, known: Sequence[str] = ()) -> pl.Series:
    """Tags such as `domain:finance`, `domain=finance` or `domain_finance`, and `known` ones."""
    each = pl.element()
    answers = each.str.extract(r"(?i)^\s*domain(?:\s*[:=]|_)(.+)$")
    if known:
        answers = pl.coalesce(answers, pl.when(fold(each).is_in(folded(known))).then(each))
    return nodes["tags"].list.eval(answers)


def meta(nodes: pl.DataFrame, *, key: str = "domain") -> pl.Series:
    """The `meta` entry at `key` (dots nest), or else DataHub's or OpenMetadata's."""

    def at(*path: str) -> pl.Expr:
        # Parsing is the slow part, so only the texts that could hold the key get that far.
        likely = pl.col("meta").str.contains(json.dumps(path[0], ensure_ascii=False), literal=True)
        steps = "".join(f"[{json.dumps(step, ensure_ascii=False)}]" for step in path)
        return pl.when(likely).then("meta").str.json_path_match(f"${steps}").replace("", None)

    paths = [(key,), tuple(key.split(".")), ("datahub", "domain"), ("openmetadata", "domain")]
    value = pl.col("value")
    several = pl.when(value.str.contains(_JSON_TEXTS)).then(value).str.json_decode(pl.List(str))
    single = pl.when(~value.str.contains(r"^(\[.*\]|\{.*|true|false)$")).then(value)
    values = nodes.select(value=pl.coalesce(at(*path) for path in dict.fromkeys(paths)))
    answers = values.select(pl.coalesce(several, pl.concat_list(single))).to_series()
    return answers.list.eval(pl.element().str.strip_prefix("urn:li:domain:"))


def label(nodes: pl.DataFrame, *, key: str = "domain") -> pl.Series:
    """The value of one of the table's BigQuery labels."""
    return nodes["labels"].str.json_path_match(f"$[{json.dumps(key, ensure_ascii=False)}]")


def group(nodes: pl.DataFrame) -> pl.Series:
    """The dbt group."""
    return nodes["group"]


def package(nodes: pl.DataFrame) -> pl.Series:
    """The dbt package."""
    return nodes["package"]


def folder(
    nodes: pl.DataFrame, *, layers: Sequence[str] = LAYERS, not_layers: Sequence[str] = ()
) -> pl.Series:
    """The first folder that is not a layer."""
    rows = layout.folder_rows(nodes, layers, not_layers)
    rows = rows.filter(~pl.col("layer")).unique("node", keep="first")
    return nodes["name"].clear(nodes.height).scatter(rows["node"], rows["folder"])


def lineage(edges: pl.DataFrame, domains: pl.Series, feeders: pl.Series) -> pl.Series:
    """For each feeder, the one domain that it feeds, directly or through nodes that have none.

    This strategy alone builds on the others: `domains` holds what they gave each node.
    """
    names = domains.drop_nulls().unique().sort()
    own = domains.rank("dense").fill_null(0).to_numpy().astype(int)
    parent, child = edges["parent"].to_numpy(), edges["child"].to_numpy()
    # A node feeds exactly one domain if the lowest and the highest that reach it are the same.
    lowest, highest = np.full_like(own, names.len() + 1), np.zeros_like(own)
    changed = own > 0
    while (passing := changed[child]).any():
        span = highest - lowest
        for bound, extreme in ((lowest, np.minimum), (highest, np.maximum)):
            extreme.at(bound, parent[passing], np.where(own, own, bound)[child[passing]])
        changed = (own == 0) & (highest - lowest != span)
    return names.gather(pl.Series(highest - 1).set(~feeders | pl.Series(lowest != highest), None))
