"""The descriptions in DataHub's aspects, as candidates for `toolkit.descriptions.shown`."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from toolkit.datahub.changes import ACTOR, detail_of, entry_mark
from toolkit.datahub.client import Aspects, Json
from toolkit.datahub.lineage.fields import field, plain_path
from toolkit.descriptions import Description, Origin

TABLE_EDITS = "editableDatasetProperties"
# The aspects of a dataset that the functions here read.
DESCRIBING_ASPECTS = ("datasetProperties", TABLE_EDITS, "editableSchemaMetadata", "schemaMetadata")
# The flags in an entry's attribution, in the order in which DataHub's page looks for them.
_ENTRY_FLAGS = {"inferred": Origin.INFERRED, "ui": Origin.UI_ENTRY, "propagated": Origin.PROPAGATED}


def column_descriptions(dataset: Aspects) -> dict[str, list[Description]]:
    """The typed and the ingested descriptions of a dataset's columns, by plain path."""
    by_column = defaultdict(list)
    for origin, columns in (
        (Origin.TYPED, field(dataset, "editableSchemaMetadata", "editableSchemaFieldInfo")),
        (Origin.INGESTED, field(dataset, "schemaMetadata", "fields")),
    ):
        for column in columns or ():
            if (text := column.get("description")) is not None:
                by_column[plain_path(column["fieldPath"])].append(Description(text, origin))
    return dict(by_column)


def table_descriptions(dataset: Aspects) -> list[Description]:
    """The typed and the ingested description of a table, leaving out a copy of ours."""
    typed = None if table_copy(dataset) else field(dataset, TABLE_EDITS, "description")
    ingested = field(dataset, "datasetProperties", "description")
    candidates = [Description(ingested, Origin.INGESTED)] if ingested else []
    # Clearing a table's description, unlike a column's, brings the ingested one back.
    if typed or (typed is not None and not ingested):
        candidates.append(Description(typed, Origin.TYPED))
    return candidates


def entry_descriptions(entries: Iterable[Json]) -> list[Description]:
    """The entries of a column's `documentation` aspect."""
    candidates = []
    for entry in entries:
        detail, millis = detail_of(entry), (entry.get("attribution") or {}).get("time", 0)
        flagged = (origin for flag, origin in _ENTRY_FLAGS.items() if detail.get(flag) == "true")
        origin = next(flagged, Origin.OTHER_ENTRY)
        candidates.append(Description(entry["documentation"], origin, millis=millis))
    return candidates


def as_table_edit(entry: Json) -> Json:
    """A `documentation` entry of ours as fields of `editableDatasetProperties`.

    That is the aspect that a table's page shows. It has no attribution, so the entry's mark and
    origin travel in the message of its audit stamp.
    """
    message = msgspec.json.encode(detail_of(entry)).decode()
    stamp = {"time": entry["attribution"]["time"], "actor": ACTOR, "message": message}
    return {"description": entry["documentation"], "lastModified": stamp}


def table_copy(dataset: Aspects) -> Json | None:
    """The entry that `as_table_edit` was given, unless someone has edited the text since."""
    stamp = field(dataset, TABLE_EDITS, "lastModified") or {}
    try:
        detail = msgspec.json.decode(stamp.get("message") or "{}", type=dict[str, str])
    except msgspec.DecodeError:
        return None
    text = field(dataset, TABLE_EDITS, "description")
    attribution = {"time": stamp.get("time", 0), "sourceDetail": detail}
    entry = {"documentation": text, "attribution": attribution}
    return None if entry_mark(entry) is None else entry
