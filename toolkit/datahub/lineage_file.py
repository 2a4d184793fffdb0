"""Column lineage from the JSON file that DataHub's `file` sink writes."""

import codecs
from collections import defaultdict

import msgspec

from toolkit.datahub.client import Aspects, Json, Stored
from toolkit.datahub.lineage import ASPECTS, from_aspects
from toolkit.datahub.standin.patch import patched
from toolkit.errors import ToolkitError
from toolkit.files import MEGABYTE, StrPath, read_bytes
from toolkit.lineage.graph import Lineage

MAX_FILE_BYTES = 1024 * MEGABYTE
_WANTED = {"status", "subTypes", *(name for names in ASPECTS.values() for name in names)}
_DBT = "urn:li:dataset:(urn:li:dataPlatform:dbt,"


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
    held: dict[str, dict[str, Json]] = defaultdict(dict)
    try:
        found = msgspec.json.decode(
            content.removeprefix(codecs.BOM_UTF8), type=list[_Record] | _Record
        )
        records = found if isinstance(found, list) else [found]
        if records and not any(record.entity_urn or record.proposed_snapshot for record in records):
            raise ValueError("it holds no DataHub records")
        for record in records:
            _replay(record, held)
        return from_aspects(
            (urn, _stored(urn, aspects))
            for urn, aspects in held.items()
            if not aspects.get("status", {}).get("removed")
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        problem = f"a record lacks {error}" if isinstance(error, KeyError) else error
        raise ToolkitError(
            f"Cannot read {path} as a DataHub metadata file: {problem}. Give the JSON that "
            "DataHub's `file` sink writes, in UTF-8; for a dbt manifest, pass load_dbt(path)."
        ) from None


def _replay(record: _Record, held: dict[str, dict[str, Json]]) -> None:
    for snapshot in record.proposed_snapshot.values():
        for record_type, raw in (pair for aspect in snapshot.aspects for pair in aspect.items()):
            title = record_type.rpartition(".")[2]
            if (name := title[0].lower() + title[1:]) in _WANTED:
                held[snapshot.urn][name] = msgspec.json.decode(raw)
    if not (urn := record.entity_urn):
        return
    aspect, aspects = record.aspect_name or "", held[urn]
    if record.change_type == "DELETE":
        aspects.pop(aspect, None) if aspect and not aspect.endswith("Key") else held.pop(urn)
    elif aspect in _WANTED and record.aspect:
        text = record.aspect.get("json") or msgspec.json.decode(record.aspect["value"])
        value = msgspec.json.decode(text)
        if record.change_type == "PATCH":
            aspects[aspect] = patched(aspect, aspects.get(aspect, {}), value)
        elif aspect not in aspects or not record.change_type.startswith("CREATE"):
            aspects[aspect] = value


def _stored(urn: str, aspects: dict[str, Json]) -> Aspects:
    """The aspects, with the sibling that a server derives from lineage and a file lacks."""
    twins = [each["dataset"] for each in aspects.get("upstreamLineage", {}).get("upstreams", ())]
    if urn.startswith(_DBT):
        is_source = "source" in map(str.lower, aspects.get("subTypes", {}).get("typeNames", ()))
        twins = [twin for twin in twins if is_source and not twin.startswith(_DBT)]
    else:
        twins = [twin for twin in twins if twin.startswith(_DBT)]
    derived = {"siblings": {"siblings": twins}} if len(twins) == 1 else {}
    return {name: Stored(value, "1") for name, value in (derived | aspects).items()}
