"""Column lineage from the JSON file that DataHub's `file` sink writes."""

import codecs
from collections import defaultdict

import msgspec

from toolkit.datahub.client import Aspects, Json, Stored
from toolkit.datahub.lineage.aspects import ASPECTS, from_aspects
from toolkit.datahub.patch import patched
from toolkit.datahub.siblings import derived_twins
from toolkit.errors import ToolkitError
from toolkit.files import MEGABYTE, StrPath, read_bytes
from toolkit.lineage import Lineage

MAX_FILE_BYTES = 1024 * MEGABYTE
_WANTED = {"status", "subTypes", *(name for names in ASPECTS.values() for name in names)}


class _Snapshot(msgspec.Struct):
    urn: str
    aspects: list[dict[str, msgspec.Raw]]


class _Record(msgspec.Struct, rename="camel"):
    """A snapshot (an MCE) or a proposal (an MCP). Only the aspects that we need get decoded."""

    proposed_snapshot: dict[str, _Snapshot] = {}
    entity_urn: str | None = None
    change_type: str = "UPSERT"
    aspect_name: str | None = None
    aspect: dict[str, msgspec.Raw] | None = None


def read_file(path: StrPath) -> Lineage:
    """The lineage that a server would hold after ingesting the file."""
    content = read_bytes(path, "DataHub metadata file", MAX_FILE_BYTES)
    try:
        shape = list[_Record] | _Record
        parsed = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=shape)
        by_entity: dict[str, list[_Record]] = defaultdict(list)
        for record in parsed if isinstance(parsed, list) else [parsed]:
            urns = [snapshot.urn for snapshot in record.proposed_snapshot.values()]
            for urn in filter(None, [*urns, record.entity_urn]):
                by_entity[urn].append(record)
        if parsed and not by_entity:
            raise ValueError("it holds no DataHub records")
        return from_aspects(
            (urn, _stored(urn, aspects))
            for urn, records in by_entity.items()
            if (aspects := _replay(records)) and not aspects.get("status", {}).get("removed")
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        problem = f"a record lacks {error}" if isinstance(error, KeyError) else error
        raise ToolkitError(
            f"Cannot read {path} as a DataHub metadata file: {problem}. Give the JSON that "
            "DataHub's `file` sink writes, in UTF-8; for a dbt manifest, pass load_dbt(path)."
        ) from None


def _replay(records: list[_Record]) -> dict[str, Json]:
    """One entity's aspects after its records."""
    aspects: dict[str, Json] = {}
    for record in records:
        for snapshot in record.proposed_snapshot.values():
            for record_type, raw in (pair for each in snapshot.aspects for pair in each.items()):
                title = record_type.rpartition(".")[2]
                if (name := title[0].lower() + title[1:]) in _WANTED:
                    aspects[name] = msgspec.json.decode(raw)
        name = record.aspect_name or ""
        if record.change_type == "DELETE":
            # Deleting its key, or no aspect in particular, deletes the entity.
            if not name or name.endswith("Key"):
                aspects.clear()
            aspects.pop(name, None)
        elif name in _WANTED and record.aspect:
            text = record.aspect.get("json") or msgspec.json.decode(record.aspect["value"])
            value = msgspec.json.decode(text)
            if record.change_type == "PATCH":
                aspects[name] = patched(name, aspects.get(name, {}), value)
            elif name not in aspects or not record.change_type.startswith("CREATE"):
                aspects[name] = value
    return aspects


def _stored(urn: str, aspects: dict[str, Json]) -> Aspects:
    """The aspects, with the sibling that a server derives from lineage and a file lacks."""
    twins = derived_twins(urn, aspects.get("upstreamLineage", {}), aspects.get("subTypes", {}))
    derived = {"siblings": {"siblings": [twin for twin in twins if twin != urn]}} if twins else {}
    return {name: Stored(value, "1") for name, value in (derived | aspects).items()}
