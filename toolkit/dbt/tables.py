"""Turns one manifest's nodes into frames, naming things as DataHub's dbt source does."""

from collections.abc import Iterable, Sequence
from itertools import chain, compress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl

from toolkit.dbt import marks, schema
from toolkit.dbt.options import UrnOptions
from toolkit.urns import dataset_urn

_SEPARATOR = "\x1f"
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
_MINUTES = {"minute": 1, "hour": 60, "day": 1440}
_MICROSECONDS_IN_A_MINUTE = 60_000_000


def node_frame(
    nodes: dict[str, schema.Node],
    doc_blocks: dict[str, list[str]],
    project: str,
    adapter: str,
    options: UrnOptions,
) -> pl.DataFrame:
    """A row for each node."""
    each = list(nodes.values())
    # Our marks are taken out of `meta`, and what they mark does not count as people's.
    metas = [_meta(n) for n in each]
    copy_marks = [meta and meta.pop(marks.COPY_MARK, None) for meta in metas]
    is_copy = pl.lit(_are_copies(each, copy_marks, doc_blocks))
    each = [
        _without_our_freshness(n, meta) if meta else n for n, meta in zip(each, metas, strict=True)
    ]

    def text(*fields: str) -> pl.Expr:
        """The first of these fields that holds some text."""
        return pl.coalesce(_unless_empty(pl.lit(_field(each, name))) for name in fields)

    def texts(name: str) -> pl.Expr:
        return _lists(map(attrgetter(name), each))

    def limit(name: str) -> pl.Series:
        minutes = [n.freshness and _minutes(getattr(n.freshness, name)) for n in each]
        return (pl.Series(minutes, dtype=pl.Float64) * _MICROSECONDS_IN_A_MINUTE).cast(
            pl.Duration("us")
        )

    description = text("description")
    contracts = [bool(n.config.contract and n.config.contract.enforced) for n in each]
    frame = pl.DataFrame({"unique_id": list(nodes)}, schema={"unique_id": pl.String}).with_columns(
        resource_type=text("resource_type"),
        name=text("name"),
        package=text("package_name"),
        project=pl.lit(project),
        fqn=texts("fqn"),
        tags=texts("tags"),
        meta=_json_objects(metas),
        labels=_json_objects([n.config.labels for n in each]),
        group=text("group", "config.group"),
        path=text("original_file_path"),
        patch_path=text("patch_path"),
        source_name=text("source_name"),
        version=pl.Series([n.version for n in each], dtype=pl.String, strict=False),
        description=pl.when(~is_copy).then(description),
        copied_description=pl.when(is_copy).then(description),
        materialized=text("config.materialized"),
        has_contract=pl.Series(contracts, dtype=pl.Boolean),
        location=pl.Series(list(map(_location, each, metas)), dtype=pl.String),
        database=text("database"),
        schema=text("schema"),
        identifier=text("alias", "identifier", "name"),
        relation_name=text("relation_name"),
        depends_on=texts("depends_on.nodes"),
        adapter=pl.lit(adapter),
        language=text("language").fill_null("sql"),
        sql=text("compiled_code", "compiled_sql"),
        checksum=text("checksum.checksum"),
        snapshot_columns=_lists(map(_snapshot_columns, each)),
        loaded_at_field=text("loaded_at_field"),
        warn_after=limit("warn_after"),
        error_after=limit("error_after"),
    )
    return _with_urns(_with_plain_paths(frame), options)


def column_frame(
    nodes: dict[str, schema.Node],
    doc_blocks: dict[str, list[str]],
    catalog: dict[str, schema.CatalogTable],
    options: UrnOptions,
) -> pl.DataFrame:
    """A row for each column in the catalog or, for a node not in it, declared in the manifest."""
    tables = list(map(catalog.get, nodes))
    declared = _declared_columns(list(nodes.values()), doc_blocks)
    built = _columns(
        [table.columns if table else {} for table in tables], "name", "type", "comment"
    )
    built = _join_declared(built, declared).with_columns(data_type="type", in_catalog=True)
    is_unbuilt = pl.Series([table is None for table in tables], dtype=pl.Boolean)
    unbuilt = declared.filter(is_unbuilt.gather(declared["node"]))
    unbuilt = unbuilt.with_columns(name="key", in_catalog=False)

    columns = pl.concat([built, unbuilt], how="diagonal").with_columns(
        _unless_empty(pl.col("description")),
        _unless_empty(pl.col("comment")),
        pl.col("is_copy").fill_null(False),
    )
    name, text, comment, is_copy = map(pl.col, ["name", "description", "comment", "is_copy"])
    # With persist_docs, the warehouse's comment is our copy too, though perhaps an earlier one.
    is_persisted = is_copy & comment.is_not_null() & (pl.col("persists") | comment.eq_missing(text))
    without_copies = columns.with_columns(
        description=pl.when(~is_copy).then(text),
        comment=pl.when(~is_persisted).then(comment),
        copied_description=pl.when(is_copy).then(text),
        copy_is_persisted=is_persisted,
    )
    # This is how DataHub's dbt source words a column that has two different texts.
    both = pl.format("dbt comment: {}\n\ndbt model description: {}", comment, text)
    return without_copies.select(
        unique_id=pl.lit(pl.Series(list(nodes), dtype=pl.String)).gather("node"),
        column=name.str.to_lowercase() if options.convert_column_urns_to_lowercase else name,
        name=name,
        description=pl.when(comment != text).then(both).otherwise(pl.coalesce(comment, text)),
        data_type="data_type",
        in_catalog="in_catalog",
        copied_description="copied_description",
        copy_is_persisted="copy_is_persisted",
    )


def _declared_columns(nodes: list[schema.Node], doc_blocks: dict[str, list[str]]) -> pl.DataFrame:
    """The manifest's columns, with whether each `is_copy` and its node `persists` descriptions."""
    tables = [node.columns or {} for node in nodes]
    columns = list(chain.from_iterable(map(dict.values, tables)))
    copy_marks = [
        (column.meta and column.meta.toolkit_copy)
        or (column.config and column.config.meta and column.config.meta.toolkit_copy)
        for column in columns
    ]
    persists = [bool(n.config.persist_docs and n.config.persist_docs.columns) for n in nodes]
    return _columns(tables, "description", "data_type").with_columns(
        is_copy=_are_copies(columns, copy_marks, doc_blocks),
        persists=pl.lit(pl.Series(persists, dtype=pl.Boolean)).gather("node"),
    )


def _are_copies(
    described: Sequence[schema.Node | schema.Column],
    copy_marks: list[Any],
    doc_blocks: dict[str, list[str]],
) -> pl.Series:
    """For each node or column, whether its description is a copy that write-back made."""
    are_copies = np.zeros(len(described), dtype=bool)
    for index in compress(range(len(described)), copy_marks):
        text = described[index].description or ""
        are_copies[index] = marks.is_unedited_copy(copy_marks[index], text, doc_blocks)
    return pl.Series(are_copies)


def _join_declared(built: pl.DataFrame, declared: pl.DataFrame) -> pl.DataFrame:
    """Each built column, with the declared one of the same name in any case."""
    folded = pl.col("key").str.to_lowercase()
    joined = built.with_row_index().join(
        declared, on=["node", folded], how="left", maintain_order="left"
    )
    if joined.height == built.height:
        return joined
    # Where several declared names differ only in case, the exact one wins.
    joined = joined.sort("index", pl.col("key") != pl.col("key_right"), "key_right")
    return joined.filter(pl.col("index").is_first_distinct())


def group_frame(groups: dict[str, schema.Group]) -> pl.DataFrame:
    rows = []
    for group in groups.values():
        email = group.owner.email or []
        emails = [email] if isinstance(email, str) else email
        rows.append((group.name, group.description or None, group.owner.name, emails))
    types = dict.fromkeys(["name", "description", "owner_name"], pl.String)
    return pl.DataFrame(rows, schema={**types, "owner_emails": pl.List(pl.String)}, orient="row")


def _with_plain_paths(nodes: pl.DataFrame) -> pl.DataFrame:
    """Paths with forward slashes. A source's `patch_path` is the file that declares it."""
    path = pl.col("path").str.replace_all("\\", "/", literal=True)
    patch_path = pl.col("patch_path").str.replace_all("\\", "/", literal=True)
    without_package = patch_path.str.replace("^[^/]*://", "")
    is_source = pl.col("resource_type") == "source"
    return nodes.with_columns(
        path=path, patch_path=pl.when(is_source).then(path).otherwise(without_package)
    )


def _with_urns(nodes: pl.DataFrame, options: UrnOptions) -> pl.DataFrame:
    """`nodes` with `urn`, `target_urn`, and whether DataHub keeps the node: `ingested`."""
    is_source = pl.col("resource_type") == "source"
    table = pl.col("identifier")
    if not options.use_identifiers:
        table = pl.when(is_source).then("name").otherwise(table)
    database = ["database"] if options.include_database_name else []
    joined = pl.concat_str(*database, "schema", table, separator=".", ignore_nulls=True)
    dotted = pl.lit(nodes.select(joined.str.replace_all('"', "", literal=True)).to_series())
    name = dotted if options.convert_urns_to_lowercase is False else dotted.str.to_lowercase()

    def urn(platform: str, instance: str | None) -> pl.Expr:
        qualified = pl.lit(f"{instance}.") + name if instance else name
        # Names are lowered by default, but the instance and escapes only if the recipe asks.
        lower_all = bool(options.convert_urns_to_lowercase)
        return dataset_urn(platform, qualified, options.env.upper(), lowercase=lower_all)

    built = pl.col("materialized").ne_missing("ephemeral")
    models = dotted.filter((pl.col("resource_type") == "model") & built).implode()
    return nodes.with_columns(
        urn=urn("dbt", options.platform_instance),
        target_urn=pl.when(built).then(
            urn(str(options.target_platform), options.target_platform_instance)
        ),
        ingested=~(is_source & dotted.is_in(models) & options.drop_duplicate_sources),
    )


def _field(structs: list[Any], name: str) -> pl.Series:
    return pl.Series(name, list(map(attrgetter(name), structs)), dtype=pl.String)


def _lists(lists: Iterable[Sequence[str] | None]) -> pl.Expr:
    # Splitting joined text is many times quicker than converting lists of Python lists.
    joined = [_SEPARATOR.join(items) if items else "" for items in lists]
    split = pl.lit(pl.Series(joined, dtype=pl.String)).str.split(_SEPARATOR)
    return split.list.filter(pl.element() != "")


def _json_objects(values: list[Any]) -> pl.Series:
    """Each mapping as JSON text, and `{}` for anything else."""
    encoded = [msgspec.json.encode(value) if isinstance(value, dict) else None for value in values]
    return pl.Series(encoded, dtype=pl.Binary).cast(pl.String).fill_null("{}")


def _unless_empty(text: pl.Expr) -> pl.Expr:
    return pl.when(text != "").then(text)


def _columns(tables: list[dict[str, Any]], *fields: str) -> pl.DataFrame:
    """The node's number, the key and some fields of each column of each table, in order."""
    structs = list(chain.from_iterable(map(dict.values, tables)))
    return pl.DataFrame(
        [
            pl.Series("node", np.arange(len(tables)).repeat(list(map(len, tables)))),
            pl.Series("key", list(chain.from_iterable(tables)), dtype=pl.String),
            *(_field(structs, name) for name in fields),
        ]
    )


def _meta(node: schema.Node) -> dict[str, Any] | None:
    if not (node.meta or node.config.meta or node.source_meta):
        return None
    return (node.source_meta or {}) | (node.config.meta or {}) | (node.meta or {})


def _without_our_freshness(node: schema.Node, meta: dict[str, Any]) -> schema.Node:
    """The node with only the freshness that people declared. Takes our mark out of `meta`."""
    if marks.FRESHNESS_MARK not in meta:
        return node
    mark = meta.pop(marks.FRESHNESS_MARK)
    ours = marks.our_freshness_keys(mark, node.loaded_at_field, node.freshness)
    return msgspec.structs.replace(node, **dict.fromkeys(ours))


def _snapshot_columns(node: schema.Node) -> list[str]:
    """The columns that dbt adds to a snapshot's query, under the names that the project chose."""
    if node.resource_type != "snapshot":
        return []
    columns = list(_SNAPSHOT_COLUMNS)
    if node.config.hard_deletes == "new_record":
        columns.append("dbt_is_deleted")
    renamed = node.config.snapshot_meta_column_names or {}
    return [renamed.get(column) or column for column in columns]


def _location(node: schema.Node, meta: dict[str, Any] | None) -> str | None:
    config = node.config
    for location in (
        config.external_location,
        config.location_root,
        config.location,
        config.s3_data_dir,
        node.external and node.external.location,
        meta and meta.get("external_location"),  # DuckDB's sources
    ):
        if location and isinstance(location, str):
            return location
    return None


def _minutes(limit: schema.Period | None) -> float | None:
    if limit is None or limit.count is None or limit.period not in _MINUTES:
        return None
    return limit.count * _MINUTES[limit.period]
