"""What DataHub's own dbt source emits."""

import json
import re
import warnings
from pathlib import Path

from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.sink.file import write_metadata_file
from datahub.ingestion.source.dbt.dbt_core import DBTCoreSource
from datahub.metadata.urns import SchemaFieldUrn

# The fields of a node that DataHub cannot do without.
COMMON = {"description": "", "tags": [], "meta": {}, "columns": {}, "raw_code": ""}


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
    return set(lineage.edges.drop("kind").iter_rows())
