"""Tells layers and source systems from subjects by their lineage, in any language."""

import re
from collections import defaultdict

import numpy as np
import numpy.typing as npt
import polars as pl

from toolkit.domains import layout, strategies
from toolkit.domains.names import fold
from toolkit.domains.recommend.evidence import Evidence, Mask, Models, share_of

# Fewer edges between groups than this show no direction.
MIN_EDGES = 5
# Layers are one-way, but a real project has a few edges that run back.
MAX_SHARE_RUNNING_BACK = 0.2
# A later layer reads little that the first does not; a domain has data of its own.
MAX_SHARE_READING_NEW_DATA = 1 / 3
# A stray folder or two does not turn the other layers into domains.
MIN_SHARE_IN_LATER_LAYERS = 0.8
# A source system's folder may hold a join or two beside the copies of its tables.
MIN_SHARE_COPYING_SOURCE = 0.9


def are_layers(models: Models, keys: pl.Series) -> bool:
    """Whether the groups are steps of one pipeline.

    They are if data enters at one group, and flows one way through others that add almost none.
    """
    parent, child = models.parent, models.child
    is_grouped = keys.is_not_null().to_numpy()
    follows_no_group = ~models.downstream_of(is_grouped)
    first_key = keys.filter(is_grouped & follows_no_group).mode().min()
    in_first = keys.eq_missing(first_key).to_numpy()
    follows_first = models.downstream_of(in_first)
    if share_of(follows_first[is_grouped & ~in_first]) <= MIN_SHARE_IN_LATER_LAYERS / 2:
        # The test below could not pass, and most groupings end here.
        return False
    is_new_data = follows_no_group & ~is_grouped & ~models.upstream_of(in_first)
    leaves_group = keys.gather(parent).ne_missing(keys.gather(child)).to_numpy()
    from_earlier_step = leaves_group & (in_first | follows_first)[parent]
    columns = {
        "key": keys,
        "follows": follows_first,
        "reads_new": follows_no_group | _having(child[is_new_data[parent]], len(keys)),
        "reads_earlier": _having(child[from_earlier_step], len(keys)),
    }
    later = pl.DataFrame(columns).filter(is_grouped & ~in_first)
    groups = later.group_by("key").agg(pl.all().sum(), size=pl.len())
    most_new = pl.col("size").clip(upper_bound=in_first.sum()) * MAX_SHARE_READING_NEW_DATA
    layers = groups.filter(
        pl.col("follows") > pl.col("size") / 2,
        pl.col("reads_new") < pl.min_horizontal(most_new, "reads_earlier"),
    )
    are_most = layers["size"].sum() >= MIN_SHARE_IN_LATER_LAYERS * later.height
    return bool(are_most) and _form_a_chain(models, keys, str(first_key))


def is_pipeline(models: Models, keys: pl.Series, evidence: Evidence) -> bool:
    """Whether the groups `are_layers`, which those that recur or lie in marts cannot be."""
    if evidence.recurrence + evidence.placement > 0.5:
        return False
    return are_layers(models, keys.set(~models.answers.nodes["model"], None))


def are_linked(models: Models, keys: pl.Series) -> bool:
    """Whether enough lineage runs between the groups to say something about them."""
    return (keys.gather(models.parent) != keys.gather(models.child)).sum() >= MIN_EDGES


def parallel_layers(models: Models, outer: pl.Series, inner: pl.Series) -> set[str]:
    """The `outer` folders between which lineage mostly joins `inner` ones of the same name.

    If `schoon/hr` reads `ruw/hr` and `schoon/tax` reads `ruw/tax`, `ruw` and `schoon` are layers.
    """
    edges = pl.DataFrame(
        {
            "upstream": outer.gather(models.parent),
            "downstream": outer.gather(models.child),
            "name": inner.gather(models.parent),
            "is_same": inner.gather(models.parent) == inner.gather(models.child),
        }
    )
    pairs = layout.crossing(edges.drop_nulls()).group_by("upstream", "downstream")
    counted = pairs.agg(share=pl.mean("is_same"), names=pl.col("name").filter("is_same").unique())
    parallel = counted.filter(pl.col("share") > 0.5, pl.col("names").list.len() > 1)
    shared = defaultdict(set)
    for upstream, downstream, _, names in parallel.rows():
        shared[upstream].update(names)
        shared[downstream].update(names)
    # A large domain is no layer just because a report repeats two of its many subfolders.
    return {
        folder
        for folder, names in shared.items()
        if share_of(inner.filter(outer == folder).drop_nulls().is_in(names).to_numpy()) > 0.5
    }


def source_systems(models: Models, keys: pl.Series) -> set[str]:
    """The groups that only copy the dbt source of their own name, for other groups to read."""
    parent, child = models.parent, models.child
    sources = models.answers.nodes.select(fold(pl.col("source_name"))).to_series()
    if not sources.is_in(keys.drop_nulls().unique().implode()).any():
        return set()
    copies_source = _having(child, len(keys))
    copies_source[child[keys.gather(child).ne_missing(sources.gather(parent)).to_numpy()]] = False
    crosses = (keys.gather(parent) != keys.gather(child)).fill_null(False).to_numpy()
    columns = {"key": keys, "copies": copies_source, "read": _having(parent[crosses], len(keys))}
    groups = pl.DataFrame(columns).drop_nulls().group_by("key").mean()
    is_system = (pl.col("copies") >= MIN_SHARE_COPYING_SOURCE) & (pl.col("read") > 0.5)
    return set(groups.filter(is_system)["key"])


def share_read_from(models: Models, readers: Mask, others: Mask) -> float:
    """Of the edges into `readers`, the share that come from `others`."""
    return share_of(others[models.parent[readers[models.child]]])


def share_read_by(models: Models, tables: Mask, others: Mask) -> float:
    """Of `tables`, the share that one of `others` reads directly."""
    return share_of(_having(models.parent[others[models.child]], len(tables))[tables])


def _having(nodes: npt.NDArray[np.uint32], size: int) -> Mask:
    """A mask that is true at these node numbers."""
    return np.bincount(nodes, minlength=size) > 0


def _form_a_chain(models: Models, keys: pl.Series, first: str) -> bool:
    """Whether lineage runs one way between the groups, and does not fan out from the `first`."""
    # An ungrouped model between two groups counts as part of the one that it reads.
    edges = models.answers.edges
    reversed_edges = edges.select(parent="child", child="parent")
    inherited = strategies.lineage(reversed_edges, keys, keys.is_null())
    crossing = layout.crossing(layout.flows(edges, keys.fill_null(inherited)))
    between = {(upstream, downstream): size for upstream, downstream, size in crossing.rows()}
    if between and all(_is_numbered_in_order(*pair) for pair in between):
        return True
    share_from_first = pl.col("edges").filter(pl.col("upstream") == first).sum() / pl.sum("edges")
    inputs = crossing.group_by("downstream").agg(share=share_from_first)
    if (inputs["share"] >= 1 - MAX_SHARE_RUNNING_BACK).sum() > 1:
        # Several groups that stand side by side on the first are subjects, whatever that one is.
        return False
    total = sum(between.values())
    both_ways = sum(min(size, between.get(pair[::-1], 0)) for pair, size in between.items())
    return bool(total >= MIN_EDGES and both_ways <= MAX_SHARE_RUNNING_BACK * total)


def _is_numbered_in_order(upstream: str, downstream: str) -> bool:
    """Names like `1_load` and `2_serve` show the direction, however few the edges."""
    first, second = re.match(r"\d+", upstream), re.match(r"\d+", downstream)
    return bool(first and second and int(first[0]) < int(second[0]))
