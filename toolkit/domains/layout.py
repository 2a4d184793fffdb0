"""Where each node sits: in which folders, and upstream of what."""

from collections.abc import Sequence

import polars as pl

from toolkit.domains.names import AMBIGUOUS, SUPPORTING, VAGUE, fold, folded, is_layer, spells

_STAGING_NAME = "(?i)^(stg|staging|base|src|int)_"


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
    """A row for each `folder` of each `node`, outermost first, with its `depth` and folded `key`.

    `layer` says that the name is no subject. `supporting`, `vague` and `plain` (a layer beyond
    doubt) say which of the lists in `names.py` it is on.
    """
    rows = nodes.select(folder=folders()).with_row_index("node")
    rows = rows.explode("folder", empty_as_null=False).drop_nulls()
    rows = rows.with_columns(depth=pl.row_index() - pl.col("node").search_sorted(pl.col("node")))
    judged = pl.when(~fold(pl.col("folder")).is_in(folded(spared))).then("folder")
    kinds = rows.select(pl.col("folder").unique()).with_columns(
        key=fold(pl.col("folder")),
        layer=is_layer(judged, layers),
        supporting=spells(judged, set(SUPPORTING) & set(folded(layers))),
        vague=spells(judged, set(VAGUE) & set(folded(layers))),
        plain=spells(judged, set(layers) - AMBIGUOUS),
    )
    return rows.join(kinds.fill_null(False), on="folder", maintain_order="left")


def roles(nodes: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """For each node, whether it is a `feeder`, and whether it shows that it is `in_subject`.

    A feeder is a source, seed or snapshot, or a model that only prepares data for others.
    A model in `marts/finance` or `finance/staging` shows that finance is a subject. One in
    `staging/stripe` does not show that of stripe. `rows` are the nodes' `folder_rows`.
    """
    is_model = pl.col("resource_type") == "model"
    in_supporting_layer = _is_among(rows.filter("supporting"))
    is_feeder = ~is_model | in_supporting_layer | pl.col("name").str.contains(_STAGING_NAME)
    in_subject = is_model & _is_among(_subject_comes_first(rows))
    copies_source = _is_among(_copies_of_sources(nodes, rows))
    return nodes.select(
        feeder=is_feeder | copies_source,
        in_subject=in_subject & (in_supporting_layer | ~is_feeder) & ~copies_source,
    )


def _is_among(rows: pl.DataFrame) -> pl.Expr:
    return pl.row_index().is_in(rows["node"].implode())


def _subject_comes_first(rows: pl.DataFrame) -> pl.DataFrame:
    """The nodes whose first folder that is not a layer lies below no supporting layer.

    A vague folder counts as supporting where it stands beside the subjects, so that `core/dates`
    next to `finance/` does not make a subject of dates.
    """
    is_subject, is_supporting = ~pl.col("layer"), pl.col("supporting")

    def first_is_subject(deciding: pl.Expr) -> pl.DataFrame:
        return rows.filter(deciding).unique("node", keep="first").filter(is_subject)

    usual_depth = first_is_subject(is_subject | is_supporting)["depth"].mode().max() or 0
    is_beside_subjects = pl.col("vague") & (pl.col("depth") >= usual_depth)
    return first_is_subject(is_subject | is_supporting | is_beside_subjects)


def _copies_of_sources(nodes: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Beside a marts folder, the nodes in `stripe/` that read only the source `stripe`."""
    top = rows.filter(depth=0)
    if top.filter("plain", ~pl.col("supporting")).is_empty():
        return top.clear()
    top = top.filter(~pl.col("layer"))
    reads = top.with_columns(nodes["depends_on"].gather(top["node"]))
    reads = reads.explode("depends_on", empty_as_null=False)
    source_name = pl.col("depends_on").str.extract(r"^source\.[^.]+\.([^.]+)")
    return reads.filter(source_name.eq_missing(pl.col("folder")).all().over("node"))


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


def crossing(flow: pl.DataFrame) -> pl.DataFrame:
    """The `flows` from one domain to another."""
    return flow.filter(pl.col("upstream") != pl.col("downstream"))


def inside(flow: pl.DataFrame) -> int:
    """How many of the edges in `flows` stay within a domain."""
    return int(flow["edges"].sum()) - int(crossing(flow)["edges"].sum())
