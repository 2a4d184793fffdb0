"""A dbt project's lineage, laid out as DataHub's dbt ingestion lays it out."""

from typing import Any

import polars as pl

from toolkit.collector import collector_paused
from toolkit.dbt import Project
from toolkit.lineage.frames import COLUMN, EDGE, GAP, rows
from toolkit.lineage.graph import Lineage
from toolkit.lineage.kinds import FACTS
from toolkit.lineage.sql import Node, Nodes, Tracer

_NO_FACTS = (False,) * len(FACTS)


@collector_paused()
def trace_project(project: Project) -> Lineage:
    """The graph with a dbt and a warehouse twin for each table."""
    nodes = Nodes(project)
    tracer = Tracer(nodes)
    options = {part.name: part.options for part in project.parts}

    def field_path(node: Node, name: str) -> str:
        return name.lower() if options[node.project].convert_column_urns_to_lowercase else name

    def has_dbt_twin(node: Node) -> bool:
        skipped = node.resource_type == "source" and options[node.project].skip_sources_in_lineage
        return node.ingested and not skipped

    def read_from(node: Node) -> str:
        """The twin that a model's lineage points at."""
        is_source = node.resource_type == "source" and has_dbt_twin(node)
        return node.urn if is_source else node.target_urn or node.urn

    # A source can share a seed's URN. It is ingested later, and its schema replaces the seed's.
    last_ingested = {node.urn: node for node in nodes.by_id.values() if has_dbt_twin(node)}
    columns: list[tuple[Any, ...]] = []
    edges: list[tuple[Any, ...]] = []
    datasets: list[tuple[Any, ...]] = []
    siblings = []
    for key, node in nodes.by_id.items():
        twin = node.target_urn
        paths = {name: field_path(node, name) for name in tracer.columns[key]}
        if twin:
            columns += [(twin, path, None, False, None, False, False) for path in paths.values()]
            datasets.append((twin, None, tracer.is_complete(node), key))
        if not has_dbt_twin(node):
            continue
        datasets.append((node.urn, node.description, tracer.is_complete(node), key))
        # DataHub infers an ephemeral model's columns, and ignores what the YAML says of them.
        listed = node.columns if twin else {}
        is_inferred = not listed and node.sql is not None
        for name, traced in tracer.columns[key].items():
            in_schema = (name in listed or is_inferred) and last_ingested[node.urn] is node
            from_sql = (traced.sql, traced.is_aggregate, name not in node.columns)
            columns.append((node.urn, paths[name], listed.get(name), in_schema, *from_sql))
            for edge in traced.edges:
                parent = nodes.by_id[edge.parent]
                upstream = read_from(parent), field_path(parent, edge.column)
                edges.append((*upstream, node.urn, paths[name], edge.kind, *edge.facts))
        if twin:
            siblings.append((node.urn, twin))
            first, second = (twin, node.urn) if node.resource_type == "source" else (node.urn, twin)
            edges += [(first, path, second, path, "copy", *_NO_FACTS) for path in paths.values()]
    gaps = [
        (node.urn, name and field_path(node, name), gap.reason, gap.remedy, gap.missing_input)
        for key, name, gap in tracer.gaps
        if has_dbt_twin(node := nodes.by_id[key])
    ]
    return Lineage(
        rows(columns, *COLUMN, "description", "in_schema", "sql", "aggregate", "only_in_sql"),
        rows(edges, *EDGE, "kind", *FACTS),
        rows(siblings, "dataset", "sibling"),
        gaps=rows(gaps, *GAP, "missing_input").sort(COLUMN),
        datasets=rows(datasets, "dataset", "description", "complete", "unique_id").join(
            _from_dbt(project), on="unique_id", maintain_order="left"
        ),
    )


def _from_dbt(project: Project) -> pl.DataFrame:
    """What `Lineage.datasets` takes straight from each node."""
    nodes = project.nodes
    cataloged = project.columns.filter("in_catalog")["unique_id"].unique().implode()
    urn = pl.element().replace_strict(nodes["unique_id"], nodes["urn"], default=None)
    return nodes.select(
        "unique_id",
        "name",
        "project",
        # An ephemeral model is never built, so a catalog could say nothing more of it.
        in_catalog=pl.col("unique_id").is_in(cataloged) | pl.col("target_urn").is_null(),
        sql_file="path",
        yaml_file="patch_path",
        parents=pl.col("depends_on").list.eval(urn.drop_nulls()),
    )
