"""Where each node sits: in which folders, and upstream of what."""

from collections.abc import Sequence

import polars as pl

from toolkit.domains.names import AMBIGUOUS, SUPPORTING, VAGUE, fold, folded, is_layer, spells
from toolkit.graphs import reachable


def folders() -> pl.Expr:
    """The folders in each `fqn`, without the package, file, source name or version."""
    fqn, kind, name = pl.col("fqn"), pl.col("resource_type"), pl.col("name")
    # A name with dots may take up several items.
    whole = pl.when(fqn.list.contains(name)).then(pl.concat_list(name))
    items = whole.otherwise(name.str.split("."))
    last, before_last = (fqn.list.get(index, null_on_oob=True) for index in (-1, -2))
    versioned = (before_last == items.list.last()) & (last != items.list.last())
    # A snapshot block is named after its file and then after itself.
    in_block = (kind == "snapshot") & pl.col("path").str.ends_with("/" + before_last + ".sql")
    tail = (
        pl.when((kind == "source") | versioned | in_block).then(1).otherwise(0) + items.list.len()
    )
    return fqn.list.slice(1, (fqn.list.len().cast(pl.Int64) - 1 - tail).clip(0))


def folder_rows(nodes: pl.DataFrame, layers: Sequence[str], spared: Sequence[str]) -> pl.DataFrame:
    """A row for each folder of each node, outermost first, with what kind of name it is."""
    rows = nodes.select(folder=folders()).with_row_index("node")
    rows = rows.explode("folder", empty_as_null=False).drop_nulls()
    judged = pl.when(~fold(pl.col("folder")).is_in(folded(spared))).then("folder")
    kinds = rows.select(pl.col("folder").unique()).with_columns(
        layer=is_layer(judged, layers),
        supporting=spells(judged, set(SUPPORTING) & set(folded(layers))),
        vague=spells(judged, set(VAGUE) & set(folded(layers))),
        plain=spells(judged, set(layers) - AMBIGUOUS),
    )
    return rows.join(kinds.fill_null(False), on="folder", maintain_order="left")


def roles(nodes: pl.DataFrame, layers: Sequence[str], spared: Sequence[str]) -> pl.DataFrame:
    """For each node: whether it is a `feeder` of others, `vouches` for its folder, and its `depth`.

    `marts/finance` and `finance/staging` vouch that finance is a subject. `staging/stripe` does not
    say so of stripe, nor `core/dates` of dates where `core` stands beside the subjects.
    """
    node, supporting, subject = pl.col("node"), pl.col("supporting"), ~pl.col("layer")
    rows = folder_rows(nodes, layers, spared)
    rows = rows.with_columns(depth=pl.row_index() - node.search_sorted(node))
    subjects = rows.filter(supporting | subject).unique("node", keep="first").filter(subject)
    beside_subjects = pl.col("vague") & (pl.col("depth") >= (subjects["depth"].mode().max() or 0))
    telling = rows.filter(supporting | subject | beside_subjects).unique("node", keep="first")

    def among(some: pl.DataFrame) -> pl.Expr:
        return pl.row_index().is_in(some["node"].implode())

    model, supports = pl.col("resource_type") == "model", among(rows.filter(supporting))
    feeder = ~model | supports | pl.col("name").str.contains("(?i)^(stg|staging|base|src|int)_")
    vouches = model & among(telling.filter(subject)) & (supports | ~feeder)
    # Beside a marts folder, `stripe/` is staging by another name if it only reads that source.
    layered = rows.filter("plain", ~supporting, depth=0).height > 0
    outer = rows.filter(subject, layered, depth=0)
    reads = outer.with_columns(nodes["depends_on"].gather(outer["node"])).explode(
        "depends_on", empty_as_null=False
    )
    same = pl.col("depends_on").str.extract(r"^source\.[^.]+\.([^.]+)").eq_missing(pl.col("folder"))
    mirrors = among(reads.filter(same.all().over(node)))
    depth = pl.row_index().replace_strict(subjects["node"], subjects["depth"], default=None)
    return nodes.select(feeder=feeder | mirrors, vouches=vouches & ~mirrors, depth=depth)


def edges(nodes: pl.DataFrame) -> pl.DataFrame:
    """Each dependency, as the row numbers `parent` and `child`."""
    children = nodes.select(unique_id="depends_on").with_row_index("child")
    parents = nodes.select("unique_id").with_row_index("parent")
    pairs = children.explode("unique_id", empty_as_null=False).join(parents, on="unique_id")
    return pairs.select("parent", "child").unique()


def descendants(links: pl.DataFrame, start: pl.Series) -> pl.Series:
    """Whether each node is downstream of one for which `start` is true."""
    return pl.Series(reachable(links["parent"], links["child"], start.fill_null(False)))


def flows(links: pl.DataFrame, domains: pl.Series) -> pl.DataFrame:
    """How many `edges` run from each `upstream` domain to each `downstream` one."""
    ends = pl.DataFrame(
        {"upstream": domains.gather(links["parent"]), "downstream": domains.gather(links["child"])}
    )
    counted = ends.drop_nulls().group_by("upstream", "downstream").len("edges")
    return counted.sort("edges", "upstream", "downstream", descending=[True, False, False])


def crossing(flow: pl.DataFrame) -> pl.DataFrame:
    """The `flows` from one domain to another."""
    return flow.filter(pl.col("upstream") != pl.col("downstream"))


def inside(flow: pl.DataFrame) -> int:
    """How many of the edges in `flows` stay within a domain."""
    return int(flow["edges"].sum()) - int(crossing(flow)["edges"].sum())
