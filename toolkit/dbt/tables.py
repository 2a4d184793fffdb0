"""Turns one manifest's nodes into frames, naming things as DataHub's dbt source does."""

from datetime import timedelta
from typing import Any

import msgspec
import polars as pl

from toolkit.dbt import schema
from toolkit.dbt.options import UrnOptions
from toolkit.urns import dataset_urn

_TEXTS = pl.List(pl.String)
_SEPARATOR = "\x1f"
_MINUTES = {"minute": 1, "hour": 60, "day": 1440}


def node_frame(
    nodes: dict[str, schema.Node], project: str, adapter: str, options: UrnOptions
) -> pl.DataFrame:
    """A row for each node."""
    each = nodes.values()
    metas = [(n.source_meta or {}) | (n.config.meta or {}) | (n.meta or {}) for n in each]
    freshness = [n.freshness or schema.Freshness() for n in each]
    texts: dict[str, list[Any]] = {
        "unique_id": list(nodes),
        "resource_type": [n.resource_type for n in each],
        "name": [n.name for n in each],
        "package": [n.package_name for n in each],
        "project": [project] * len(nodes),
        "fqn": [_SEPARATOR.join(n.fqn) for n in each],
        "tags": [_SEPARATOR.join(n.tags or ()) for n in each],
        "meta": [msgspec.json.encode(meta).decode() if meta else "{}" for meta in metas],
        "group": [n.group or n.config.group for n in each],
        "path": [(n.original_file_path or "").replace("\\", "/") or None for n in each],
        "version": [None if n.version is None else str(n.version) for n in each],
        "description": [n.description or None for n in each],
        "materialized": [n.config.materialized for n in each],
        "location": list(map(_location, each, metas)),
        "database": [n.database for n in each],
        "schema": [n.schema for n in each],
        "identifier": [n.alias or n.identifier or n.name for n in each],
        "relation_name": [n.relation_name for n in each],
        "depends_on": [_SEPARATOR.join(n.depends_on.nodes or ()) for n in each],
        "adapter": [adapter] * len(nodes),
        "language": [n.language or "sql" for n in each],
        "sql": [n.compiled_code or n.compiled_sql for n in each],
        "loaded_at_field": [n.loaded_at_field for n in each],
    }
    frame = pl.DataFrame(texts, schema=dict.fromkeys(texts, pl.String)).with_columns(
        # Splitting joined text is many times quicker than converting lists of Python lists.
        pl.col("fqn", "tags", "depends_on").str.split(_SEPARATOR).list.filter(pl.element() != ""),
        warn_after=pl.Series([_span(f.warn_after) for f in freshness], dtype=pl.Duration),
        error_after=pl.Series([_span(f.error_after) for f in freshness], dtype=pl.Duration),
    )
    return _with_urns(frame, options)


def column_frame(
    nodes: dict[str, schema.Node], catalog: dict[str, schema.CatalogTable], options: UrnOptions
) -> pl.DataFrame:
    """A row for each column in the catalog or, for a node not in it, declared in the manifest."""
    rows: list[tuple[str, str, str | None, str | None, str | None, bool]] = []
    for unique_id, node in nodes.items():
        declared = node.columns or {}
        if (table := catalog.get(unique_id)) is None:
            rows += [
                (unique_id, column.name or key, column.data_type, column.description, None, False)
                for key, column in declared.items()
            ]
            continue
        texts = {key.lower(): column.description for key, column in declared.items()}
        for key, built in sorted(table.columns.items(), key=lambda item: item[1].index):
            text = declared[key].description if key in declared else texts.get(key.lower())
            rows.append((unique_id, built.name, built.type, text, built.comment, True))
    types = dict.fromkeys(["unique_id", "name", "data_type", "text", "comment"], pl.String)
    frame = pl.DataFrame(rows, schema={**types, "in_catalog": pl.Boolean}, orient="row")
    name = pl.col("name")
    written, comment = (pl.when(pl.col(c) != "").then(pl.col(c)) for c in ("text", "comment"))
    both = pl.format("dbt comment: {}\n\ndbt model description: {}", comment, written)
    return frame.select(
        "unique_id",
        column=name.str.to_lowercase() if options.convert_column_urns_to_lowercase else name,
        name=name,
        description=pl.when(comment != written).then(both).otherwise(pl.coalesce(comment, written)),
        data_type="data_type",
        in_catalog="in_catalog",
    )


def group_frame(groups: dict[str, schema.Group]) -> pl.DataFrame:
    rows = []
    for group in groups.values():
        email = group.owner.email or []
        emails = [email] if isinstance(email, str) else email
        rows.append((group.name, group.description or None, group.owner.name, emails))
    types = dict.fromkeys(["name", "description", "owner_name"], pl.String)
    return pl.DataFrame(rows, schema={**types, "owner_emails": _TEXTS}, orient="row")


def _with_urns(nodes: pl.DataFrame, options: UrnOptions) -> pl.DataFrame:
    is_source = pl.col("resource_type") == "source"
    table = pl.col("identifier")
    if not options.use_identifiers:
        table = pl.when(is_source).then("name").otherwise(table)
    database = [pl.col("database")] if options.include_database_name else []
    parts = [pl.when(part != "").then(part) for part in (*database, pl.col("schema"), table)]
    dotted = pl.concat_str(parts, separator=".", ignore_nulls=True).str.replace_all('"', "")
    name = dotted if options.convert_urns_to_lowercase is False else dotted.str.to_lowercase()

    def urn(platform: str, instance: str | None) -> pl.Expr:
        # Names are lowered by default, but the instance only when the recipe says so outright.
        if instance and options.convert_urns_to_lowercase:
            instance = instance.lower()
        qualified = pl.lit(f"{instance}.") + name if instance else name
        return dataset_urn(platform, qualified, options.env.upper())

    built = pl.col("materialized").ne_missing("ephemeral")
    models = dotted.filter((pl.col("resource_type") == "model") & built).implode()
    return nodes.with_columns(
        urn=urn("dbt", options.platform_instance),
        target_urn=pl.when(built).then(
            urn(str(options.target_platform), options.target_platform_instance)
        ),
        ingested=~(is_source & dotted.is_in(models) & options.drop_duplicate_sources),
    )


def _location(node: schema.Node, meta: dict[str, Any]) -> str | None:
    config = node.config
    candidates = (
        config.external_location,
        config.location,
        config.location_root,
        config.s3_data_dir,
        node.external and node.external.location,
        meta.get("external_location"),  # DuckDB's sources
    )
    return next((found for found in candidates if found and isinstance(found, str)), None)


def _span(limit: schema.Period | None) -> timedelta | None:
    if limit is None or limit.count is None or limit.period not in _MINUTES:
        return None
    return timedelta(minutes=limit.count * _MINUTES[limit.period])
