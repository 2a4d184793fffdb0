"""Where each node sits: in which folders, and upstream of what."""

from collections.abc import Sequence

import polars as pl

from toolkit.domains.names import SUPPORTING, folded, is_layer, spells


def folders() -> pl.Expr:
    """The folders in each `fqn`, without the package, file, source name or version."""
    fqn, kind = pl.col("fqn"), pl.col("resource_type")
    last, before_last = (fqn.list.get(index, null_on_oob=True) for index in (-1, -2))
    versioned = (before_last == pl.col("name")) & (last != pl.col("name"))
    # A snapshot block is named after its file and then after itself.
    in_block = (kind == "snapshot") & pl.col("path").str.ends_with("/" + before_last + ".sql")
    tail = pl.when((kind == "source") | versioned | in_block).then(2).otherwise(1)
    return fqn.list.slice(1, (fqn.list.len().cast(pl.Int64) - 1 - tail).clip(0))


def folder_rows(nodes: pl.DataFrame, layers: Sequence[str]) -> pl.DataFrame:
    """A row for each folder of each node, outermost first: node, folder, layer, supporting."""
    rows = nodes.select(folder=folders()).with_row_index("node")
    rows = rows.explode("folder", empty_as_null=False).drop_nulls()
    kinds = rows.select(pl.col("folder").unique()).with_columns(
        layer=is_layer(pl.col("folder"), layers),
        supporting=spells(pl.col("folder"), set(SUPPORTING) & set(folded(layers))),
    )
    return rows.join(kinds, on="folder", maintain_order="left")


def roles(nodes: pl.DataFrame, layers: Sequence[str]) -> pl.DataFrame:
    """For each node: whether it is a `feeder` of other models, and whether its folder `vouches`.

    `marts/finance` and `finance/staging` vouch that finance is a subject; `staging/stripe` does
    not say so of stripe.
    """
    rows = folder_rows(nodes, layers)
    telling = rows.filter(pl.col("supporting") | ~pl.col("layer")).unique("node", keep="first")
    node = pl.int_range(pl.len(), dtype=pl.UInt32)
    supports = node.is_in(rows.filter("supporting")["node"].implode())
    subject_first = node.is_in(telling.filter(~pl.col("supporting"))["node"].implode())
    model = pl.col("resource_type") == "model"
    feeder = ~model | supports | pl.col("name").str.contains("(?i)^(stg|staging|base|src|int)_")
    return nodes.select(feeder=feeder, vouches=model & subject_first & (supports | ~feeder))


def edges(nodes: pl.DataFrame) -> pl.DataFrame:
    """Each dependency, as the row numbers `parent` and `child`."""
    children = nodes.select(unique_id="depends_on").with_row_index("child")
    parents = nodes.select("unique_id").with_row_index("parent")
    pairs = children.explode("unique_id", empty_as_null=False).join(parents, on="unique_id")
    return pairs.select("parent", "child").unique()


def flows(links: pl.DataFrame, domains: pl.Series) -> pl.DataFrame:
    """How many `edges` run from each `upstream` domain to each `downstream` one."""
    ends = pl.DataFrame(
        {"upstream": domains.gather(links["parent"]), "downstream": domains.gather(links["child"])}
    )
    counted = ends.drop_nulls().group_by("upstream", "downstream").len("edges")
    return counted.sort("edges", "upstream", "downstream", descending=[True, False, False])


def inside(flow: pl.DataFrame) -> int:
    """How many of the edges in `flows` stay within a domain."""
    return int(flow.filter(pl.col("upstream") == pl.col("downstream"))["edges"].sum())
