"""A dbt project's lineage, laid out as DataHub's dbt ingestion lays it out."""

from typing import Any

from toolkit.collector import collector_paused
from toolkit.dbt import Project
from toolkit.lineage.graph import COLUMN, EDGE, GAP, Lineage, rows
from toolkit.lineage.kinds import KINDS
from toolkit.lineage.sql.nodes import Node, Nodes
from toolkit.lineage.sql.trace import Tracer


@collector_paused()
def trace_project(project: Project) -> Lineage:
    """The graph with a dbt and a warehouse twin for each table."""
    nodes = Nodes(project)
    tracer = Tracer(nodes)
    options = {part.name: part.options for part in project.parts}

    def path(node: Node, name: str) -> str:
        return name.lower() if options[node.project].convert_column_urns_to_lowercase else name

    def has_dbt_twin(node: Node) -> bool:
        skipped = node.resource_type == "source" and options[node.project].skip_sources_in_lineage
        return node.ingested and not skipped

    def read_from(node: Node) -> str:
        """The twin that a model's lineage points at."""
        is_source = node.resource_type == "source" and has_dbt_twin(node)
        return node.urn if is_source else node.target_urn or node.urn

    # A source can share a seed's URN. It is ingested later, and its schema replaces the seed's.
    last_of = {node.urn: key for key, node in nodes.by_id.items() if has_dbt_twin(node)}
    columns: list[tuple[Any, ...]] = []
    edges: list[tuple[str, ...]] = []
    datasets: list[tuple[Any, ...]] = []
    siblings = []
    for key, node in nodes.by_id.items():
        twin = node.target_urn
        paths = {name: path(node, name) for name in tracer.columns[key]}
        if twin:
            columns += [(twin, column, None, False) for column in paths.values()]
            datasets.append((twin, None, tracer.is_complete(node), node.name, node.project))
        if not has_dbt_twin(node):
            continue
        datasets.append(
            (node.urn, node.description, tracer.is_complete(node), node.name, node.project)
        )
        # DataHub infers an ephemeral model's columns, and ignores what the YAML says of them.
        listed = node.columns if twin else {}
        is_inferred = not listed and node.sql is not None
        for name, origin in tracer.columns[key].items():
            in_schema = (name in listed or is_inferred) and last_of[node.urn] == key
            columns.append((node.urn, paths[name], listed.get(name), in_schema))
            for (parent_key, column), kind in origin.parents.items():
                parent = nodes.by_id[parent_key]
                upstream = read_from(parent), path(parent, column)
                edges.append((*upstream, node.urn, paths[name], KINDS[kind]))
        if twin:
            siblings.append((node.urn, twin))
            first, second = (twin, node.urn) if node.resource_type == "source" else (node.urn, twin)
            edges += [(first, column, second, column, "copy") for column in paths.values()]
    gaps = [
        (node.urn, name and path(node, name), *gap)
        for key, name, gap in tracer.gaps
        if has_dbt_twin(node := nodes.by_id[key])
    ]
    return Lineage(
        rows(columns, *COLUMN, "description", "in_schema"),
        rows(edges, *EDGE, "kind"),
        rows(siblings, "dataset", "sibling"),
        gaps=rows(gaps, *GAP).sort(COLUMN),
        datasets=rows(datasets, "dataset", "description", "complete", "name", "project"),
    )
