"""A small catalogue, the people who edit it through DataHub's SDK, and results to publish."""

import re
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
from datahub.emitter.mce_builder import make_dataset_urn, make_schema_field_urn
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.config import DatahubClientConfig
from datahub.metadata import schema_classes as model

import toolkit as tk
from tests.dbt.manifests import node, write_project

NOW = datetime(2026, 3, 10, 9, 30, tzinfo=UTC)
COLUMN = "amount (£, net)"
STAMP = model.AuditStampClass(1, "urn:li:corpuser:someone")


class Catalogue:
    """Tables in the database `space`, on a sandbox or on a real server."""

    def __init__(self, hub, tables="abc", space="db"):
        self.hub, self.space = hub, space
        # Over Rest.li, the SDK garbles a URN that is not ASCII.
        self.graph = graph_of(hub, openapi_ingestion=True)
        self.graph.emit_mcps([proposal(self.urn(name), schema(COLUMN, "at")) for name in tables])

    def urn(self, table, platform="dbt"):
        return make_dataset_urn(platform, f"{self.space}.main.{table}")

    def field(self, table, column=COLUMN):
        return make_schema_field_urn(self.urn(table), column)

    def put(self, urn, aspect):
        self.graph.emit(proposal(urn, aspect))

    def project(self, package="shop", **domains):
        models = [
            node(name, database=self.space, meta={"domain": domain} if domain else {})
            for name, domain in domains.items()
        ]
        return write_package(package, *models)

    def choice(self, options=None, urn_options=None, package="shop", **domains):
        project = tk.load_dbt(self.project(package, **domains), **urn_options or {})
        return tk.compare_domains(project).choose("meta", **options or {})

    def reach(self, text, tables="abc", column=COLUMN, urn=None, **options):
        """A chain of copies from the first table, which has this description."""
        urns = [(urn or self.urn)(name) for name in tables]
        texts = pl.Series([text, *[None] * len(urns[1:])], dtype=pl.String)
        columns = pl.DataFrame({"dataset": urns, "column": column, "description": texts})
        ends = {"upstream_dataset": urns[:-1], "dataset": urns[1:]}
        edges = pl.DataFrame(ends | {"upstream_column": column, "column": column, "kind": "copy"})
        return tk.propagate(tk.Lineage(columns=columns, edges=edges), **options)

    def freshness(self, table="a", late=timedelta(0)):
        start = NOW - timedelta(days=30)
        feed = pl.DataFrame({"at": pl.datetime_range(start, NOW, "1h", eager=True)})
        return tk.detect_freshness(feed, now=NOW + late, urn=self.urn(table))

    def publish(self, *results, **options):
        return self.hub.plan(*results, **options).apply()

    def domain(self, table):
        """The name of the table's domain, read with DataHub's own client."""
        assigned = self.graph.get_aspect(self.urn(table), model.DomainsClass)
        if not assigned or not assigned.domains:
            return None
        [urn] = assigned.domains
        return self.properties(urn).name

    def properties(self, domain):
        return self.graph.get_aspect(domain, model.DomainPropertiesClass)

    def set_domain(self, table, name, urn=None, parent=None):
        urn = urn or f"urn:li:domain:{self.space}-ui-{name.lower()}"
        if not self.graph.exists(urn):
            self.put(urn, model.DomainPropertiesClass(name, parentDomain=parent))
        if table:
            self.put(self.urn(table), model.DomainsClass([urn]))
        return urn

    def entries(self, table, column=COLUMN):
        found = self.graph.get_aspect(self.field(table, column), model.DocumentationClass)
        return found.documentations if found else []

    def texts(self, table, column=COLUMN):
        return [entry.documentation for entry in self.entries(table, column)]

    def describe(self, table, text):
        """Type a column's description into the UI."""
        edit = model.EditableSchemaFieldInfoClass(COLUMN, description=text)
        self.put(self.urn(table), model.EditableSchemaMetadataClass([edit], STAMP, STAMP))

    def tags(self, table):
        found = self.graph.get_tags(self.urn(table))
        return sorted(tag.tag.removeprefix("urn:li:tag:") for tag in found.tags) if found else []

    def add_tag(self, table, name):
        tags = self.graph.get_tags(self.urn(table)) or model.GlobalTagsClass([])
        tags.tags.append(model.TagAssociationClass(f"urn:li:tag:{name}"))
        self.put(self.urn(table), tags)

    def listed(self, kind):
        return [urn for urn, _ in self.hub.client.scroll(kind, [])]


def write_package(package, *nodes, **options):
    """A new target folder, as if the nodes were those of the dbt project `package`."""
    folder = write_project(tempfile.mkdtemp(dir="."), *nodes, **options)
    for path in Path(folder).glob("*.json"):
        path.write_text(re.sub(r"\bshop\b", package, path.read_text()))
    return folder


def graph_of(hub, **options):
    return DataHubGraph(DatahubClientConfig(server=hub.url, token=hub.token, **options))


def proposal(urn, aspect, **options):
    return MetadataChangeProposalWrapper(entityUrn=urn, aspect=aspect, **options)


def schema(*paths):
    kind = model.SchemaFieldDataTypeClass(model.StringTypeClass())
    fields = [model.SchemaFieldClass(path, kind, "text") for path in paths]
    platform = "urn:li:dataPlatform:dbt"
    return model.SchemaMetadataClass("s", platform, 0, "", model.OtherSchemaClass(""), fields)


def actions(plan, aspect):
    return plan.frame.filter(aspect=aspect)["action"].to_list()
