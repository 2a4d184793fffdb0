"""Column lineage, on renamed copies of corpus projects. Nothing is cached between models.

Each tool is timed from its loaded manifest to its finished lineage, imports left out.
"""

import json
import logging
import subprocess
from functools import partial
from io import BytesIO
from pathlib import Path

import polars as pl

import toolkit as tk
import toolkit.lineage.from_dbt
from benchmarks.harness import Unavailable, case, corpus
from benchmarks.inputs import dbt_project
from toolkit.datahub.lineage.aspects import read_hub  # noqa: F401 (imports are not timed)
from toolkit.datahub.lineage.metadata_file import read_file  # noqa: F401

COLIBRI = Path(__file__).resolve().parent.parent / ".tools" / "colibri" / "bin" / "python"
# Its command line would also ask the internet for a newer version, and render a report.
RUN_COLIBRI = """
import logging, sys
from dbt_colibri.lineage_extractor.extractor import DbtColumnLineageExtractor
logging.disable()
extractor = DbtColumnLineageExtractor(f"{sys.argv[1]}/manifest.json", f"{sys.argv[1]}/catalog.json")
print(flush=True)
input()
print(len(extractor.extract_project_lineage()["lineage"]["parents"]), flush=True)
"""
WIDTH = 50


def copies(name, models):
    original = corpus() / "dbt" / name
    nodes = tk.load_dbt(original).nodes
    return dbt_project(models // len(nodes.filter(resource_type="model")) * len(nodes), original)


def ours(name, models):
    project = tk.load_dbt(copies(name, models))
    yield lambda: tk.column_lineage(project)


def datahub_stage(name, models):
    from datahub.ingestion.api.common import PipelineContext
    from datahub.ingestion.source.dbt.dbt_core import DBTCoreSource

    logging.disable()
    config = tk.load_dbt(copies(name, models)).parts[0].ingestion_config(Path())
    source = DBTCoreSource.create(config, PipelineContext(run_id="benchmark"))
    source._current_project = next(source.load_projects())
    nodes = {node.dbt_name: node for node in source._current_project.nodes}
    for node in nodes.values():
        node.convert_urns_to_lowercase = True
    yield lambda: source._infer_schemas_and_update_cll(nodes)
    assert sum(len(node.upstream_cll) for node in nodes.values()) > models


def colibri(name, models):
    if not COLIBRI.exists():
        raise Unavailable("needs .tools/colibri")
    command = [COLIBRI, "-c", RUN_COLIBRI, copies(name, models)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as run:
        run.stdout.readline()
        yield lambda: run.stdin.write(b"\n") and int(run.stdout.readline())


def on_copies(title, name, sizes):
    # The harness finds a case through its function's module, which a partial lacks.
    registered = case(f"column_lineage, {title}", sizes, "models")(lambda size: ours(name, size))
    registered.peer("DataHub's lineage stage", sizes[1:2])(partial(datahub_stage, name))
    registered.peer("dbt-colibri", sizes[1:2])(partial(colibri, name))


on_copies("Synthetix (PostgreSQL)", "synthetix", (245, 735, 7_350))
on_copies("Shopify (BigQuery)", "fivetran-shopify-2022", (91, 728, 7_280))


def urn(table):
    return f"urn:li:dataset:(urn:li:dataPlatform:postgres,db.main.table_{table},PROD)"


def proposals(columns):
    """A chain of tables, each a copy of the one before."""
    kind = {"type": {"com.linkedin.schema.StringType": {}}}
    names = [f"column_{number}" for number in range(WIDTH)]
    schema = {
        "schemaName": "table",
        "platform": "urn:li:dataPlatform:postgres",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [{"fieldPath": name, "nativeDataType": "text", "type": kind} for name in names],
    }
    for table in range(columns // WIDTH):
        links = [
            {
                "upstreamType": "FIELD_SET",
                "downstreamType": "FIELD",
                "upstreams": [f"urn:li:schemaField:({urn(table - 1)},{name})"],
                "downstreams": [f"urn:li:schemaField:({urn(table)},{name})"],
            }
            for name in names
        ]
        yield urn(table), "schemaMetadata", schema
        yield urn(table), "upstreamLineage", {"upstreams": [], "fineGrainedLineages": links}


@case("column_lineage, metadata file", (1_000, 30_000, 300_000), "columns")
def from_file(columns):
    records = [
        {"entityUrn": entity, "aspectName": aspect, "aspect": {"json": value}}
        for entity, aspect, value in proposals(columns)
    ]
    Path("metadata.json").write_text(json.dumps(records))
    yield lambda: tk.column_lineage("metadata.json")


@case("column_lineage, sandbox", (1_000, 10_000, 100_000), "columns")
def from_hub(columns):
    from toolkit.datahub.client import Write, batches

    with tk.sandbox() as hub:
        writes = (Write(*proposal, "benchmark", None) for proposal in proposals(columns))
        for batch in batches(writes, 200):
            hub.client.write(batch)
        yield lambda: tk.column_lineage(hub)


def chain(columns):
    number = pl.int_range(columns, dtype=pl.Int64)
    name = pl.format("column_{}", number % WIDTH)
    edges = pl.select(
        upstream_dataset=pl.format(urn("{}"), number // WIDTH - 1),
        upstream_column=name,
        dataset=pl.format(urn("{}"), number // WIDTH),
        column=name,
        kind=pl.lit("copy"),
    )
    return edges.select("dataset", "column"), edges


@case("Lineage from frames", (1_000, 100_000, 1_000_000), "columns")
def from_frames(columns):
    frames = chain(columns)
    yield lambda: tk.Lineage(*frames)


@case("Lineage.plot", (1_000, 100_000, 1_000_000), "columns")
def plot(columns):
    lineage = tk.Lineage(*chain(columns))
    tk.Lineage().plot()
    yield lambda: lineage.plot().figure.savefig(BytesIO())
