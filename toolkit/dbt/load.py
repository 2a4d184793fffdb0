"""`load_dbt`: from paths and a recipe to one project."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from toolkit.collector import collector_paused
from toolkit.dbt import schema
from toolkit.dbt.artifacts import Artifacts
from toolkit.dbt.options import UrnOptions
from toolkit.dbt.project import Part, Project
from toolkit.dbt.recipe import Recipe
from toolkit.dbt.tables import column_frame, group_frame, node_frame
from toolkit.errors import ToolkitError, as_list
from toolkit.files import StrPath


def load_dbt(
    path: StrPath | Sequence[StrPath] | None = None,
    *,
    catalog: StrPath | None = None,
    recipe: StrPath | None = None,
    **urn_options: Any,
) -> Project:
    """Read dbt's manifest and catalog.

    Args:
        path: A project or target folder, a manifest (plain or .gz), an s3:// URL, or a list of
            these. By default, the recipe's `manifest_path`.
        catalog: The catalog, where it does not lie beside the manifest.
        recipe: The DataHub recipe that ingests the project, to read paths and URN options from.
        urn_options: Options of DataHub's dbt source, such as `target_platform`,
            `platform_instance` and `env`. They override the recipe's.

    Returns:
        A `Project`, whose `nodes`, `columns` and `groups` are frames.

    >>> project = tk.load_dbt("data/samples/target")
    >>> project.nodes.filter(name="rents__accounts")["urn"].item()
    'urn:li:dataset:(urn:li:dataPlatform:dbt,...rents__accounts,PROD)'
    """
    paths: list[StrPath] = as_list(path)
    filters, aws_connection, instance_per_project = {}, None, False
    if recipe is not None:
        settings = Recipe(recipe)
        urn_options = settings.urn_options() | urn_options
        filters, instance_per_project = settings.filters(), settings.is_glob()
        if not paths:
            paths = list(settings.paths("manifest_path"))
            catalog = catalog or next(iter(settings.paths("catalog_path")), None)
        if any(str(location).startswith("s3://") for location in [*paths, catalog]):
            aws_connection = settings.aws_connection()
    if not paths:
        raise ToolkitError(
            "There is no manifest to load. Name dbt's target folder, or a DataHub recipe that has "
            "a manifest_path."
        )
    if catalog is not None and len(paths) > 1:
        raise ToolkitError("One catalog cannot serve several manifests. Put each beside its own.")
    options = UrnOptions.parse(urn_options)
    located = [Artifacts.find(location, catalog, aws_connection) for location in paths]
    with collector_paused():
        return _merge([_load(each, options, filters, instance_per_project) for each in located])


def _load(
    artifacts: Artifacts, options: UrnOptions, filters: dict[str, Any], name_is_instance: bool
) -> Project:
    """One manifest. With `name_is_instance`, the project's name is its platform instance."""
    manifest = artifacts.read_manifest()
    nodes = manifest.tables()
    name = _project_name(manifest.metadata, nodes)
    adapter = manifest.metadata.adapter_type or options.target_platform
    if adapter is None:
        raise ToolkitError(
            f"The dbt manifest {artifacts.manifest} does not name its adapter. "
            "Pass target_platform=, such as 'postgres'."
        )
    options = options.for_adapter(adapter)
    if name_is_instance:
        options = replace(options, platform_instance=options.platform_instance or name)
    doc_blocks = manifest.doc_blocks()
    part = Part(
        name,
        artifacts,
        options,
        filters,
        manifest.metadata.dbt_version,
        disabled=frozenset(manifest.disabled if isinstance(manifest.disabled, dict) else ()),
        ambiguous_docs=frozenset(doc for doc, texts in doc_blocks.items() if len(set(texts)) > 1),
    )
    return Project(
        node_frame(nodes, doc_blocks, name, adapter, options),
        column_frame(nodes, doc_blocks, artifacts.read_catalog(), options),
        group_frame(manifest.groups or {}),
        (part,),
    )


def _project_name(metadata: schema.Metadata, nodes: dict[str, schema.Node]) -> str:
    if metadata.project_name:
        return metadata.project_name
    # Before dbt 1.6 the manifest holds only the MD5 of the name.
    packages = Counter(node.package_name for node in nodes.values() if node.package_name)
    for package in packages:
        if hashlib.md5(package.encode(), usedforsecurity=False).hexdigest() == metadata.project_id:
            return package
    return max(packages, key=packages.__getitem__, default="unnamed")


def _merge(projects: list[Project]) -> Project:
    """One project, in which a node that several manifests share has one row."""
    if len(projects) == 1:
        return projects[0]
    unique_id = pl.col("unique_id")
    ranked = _rank_and_rename(projects)
    kept = ranked.unique("merged_id", keep="first", maintain_order=True)
    nodes, columns = [], []
    for position, project in enumerate(projects, start=1):
        new_ids = dict(ranked.filter(position=position).select(unique_id, "merged_id").iter_rows())
        is_kept = unique_id.is_in(kept.filter(position=position)["unique_id"].implode())
        new_id = unique_id.replace(new_ids)
        new_parents = pl.col("depends_on").list.eval(pl.element().replace(new_ids))
        nodes.append(project.nodes.filter(is_kept).with_columns(new_id, new_parents))
        columns.append(project.columns.filter(is_kept).with_columns(new_id))
    return Project(
        pl.concat(nodes),
        pl.concat(columns),
        pl.concat(p.groups for p in projects).unique("name", keep="first", maintain_order=True),
        tuple(part for project in projects for part in project.parts),
    )


def _rank_and_rename(projects: list[Project]) -> pl.DataFrame:
    """Every manifest's nodes, the owner's first, with the manifest's `position` and a `merged_id`.

    Two projects that install one package build separate tables under one unique id. Both are
    kept, the later ones as `<unique id>@<position>`.
    """
    nodes = pl.concat(
        project.nodes.with_columns(position=pl.lit(position))
        for position, project in enumerate(projects, start=1)
    )
    # A node without a path is another project's public model, seen from outside.
    is_stub = pl.col("path").is_null()
    is_installed = pl.col("package") != pl.col("project")
    ranked = nodes.sort(is_stub, is_installed, pl.col("sql").is_null(), maintain_order=True)

    unique_id, table = pl.col("unique_id"), pl.coalesce("target_urn", "urn")
    is_same_table = is_stub | (table == table.first().over(unique_id))
    suffixed = pl.format("{}@{}", unique_id, pl.col("position").first().over(unique_id, table))
    return ranked.with_columns(merged_id=pl.when(is_same_table).then(unique_id).otherwise(suffixed))
