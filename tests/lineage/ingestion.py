"""What DataHub's own dbt source emits."""

import json
import re
import warnings
from pathlib import Path

from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.sink.file import write_metadata_file
from datahub.ingestion.source.dbt.dbt_core import DBTCoreSource
from datahub.metadata.urns import SchemaFieldUrn

from tests.dbt.manifests import node
from tests.lineage.projects import load, model

# The fields of a node that DataHub cannot do without.
COMMON = {"description": "", "tags": [], "meta": {}, "columns": {}, "raw_code": ""}


def shop(adapter, **options):
    """A source, an ephemeral model, a table, a snapshot and a model that nothing lists."""
    quote = "`" if adapter in ("bigquery", "databricks") else '"'
    raw = node("raw", "source", identifier="raw", **COMMON)
    passing = model("passing", "select id, amount as paid from db.main.raw", raw, **COMMON)
    passing["config"] = {"materialized": "ephemeral"}
    passing["columns"] = {"paid": {"name": "paid", "description": "Paid.", "data_type": None}}
    cte = "__dbt__cte__passing"
    sql = f"with {cte} as ({passing['compiled_code']}) select * from {cte}"
    orders = model("orders", sql, passing, **COMMON)
    sql = f"select id as OrderId, paid as {quote}Total{quote} from db.main.orders"
    unlisted = model("unlisted", sql, orders, **COMMON)
    history = model("history", "select * from db.main.orders", orders, kind="snapshot", **COMMON)
    spell = str.upper if adapter == "snowflake" else str
    columns = {"raw": ["id", "amount"], "orders": ["id", "paid"]}
    columns["history"] = ["id", "paid", "dbt_valid_to"]
    catalog = {name: list(map(spell, each)) for name, each in columns.items()}
    nodes = raw, passing, orders, unlisted, history
    return load(*nodes, adapter=adapter, catalog=catalog, **options)


def ingest(project, **config):
    """The path of the metadata file that a `file` sink would write."""
    [part] = project.parts
    Path("ingested").mkdir(exist_ok=True)
    config = part.ingestion_config(Path("ingested")) | {"write_semantics": "OVERRIDE"} | config
    source = DBTCoreSource.create(config, PipelineContext(run_id="test"))
    path = Path("ingested/metadata.json")
    with warnings.catch_warnings(action="ignore"):  # The source calls its own deprecated methods.
        write_metadata_file(path, [unit.metadata for unit in source.get_workunits()])
    return path


def emitted_edges(project):
    """Read without the toolkit's reader, which would mend the letter case."""
    edges = set()

    def collect(entry):
        for downstream in entry.get("downstreams") or ():
            edges.update(_column(up) + _column(downstream) for up in entry["upstreams"])
        return entry

    json.loads(ingest(project, incremental_lineage=False).read_text(), object_hook=collect)
    return edges


def _column(urn):
    field = SchemaFieldUrn.from_string(urn)
    return field.parent, re.sub("%(28|29|2C)", lambda m: chr(int(m[1], 16)), field.field_path)


def edge_set(lineage):
    return set(lineage.edges[:, :4].iter_rows())
