"""Column lineage from the aspects that DataHub holds."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, product

from toolkit.collector import collector_paused
from toolkit.datahub.client import Aspects, Client, Json, entity_type
from toolkit.display import progress
from toolkit.lineage import COLUMN, EDGE, GAP, Lineage, rows
from toolkit.urns import unescape

ASPECTS = {
    "dataset": (
        "datasetProperties",
        "documentation",
        "editableDatasetProperties",
        "editableSchemaMetadata",
        "schemaMetadata",
        "siblings",
        "upstreamLineage",
    ),
    "dataJob": ("dataJobInputOutput",),
    "schemaField": ("documentation",),
}
_FIELD_URN = re.compile(r"urn:li:schemaField:\((urn:li:dataset:\(.*?\)),(.+)\)", re.DOTALL)
_V2_MARKS = re.compile(r"\[[a-z]+=[^\]]*\]+\.?")
_TABLES_ONLY = (
    "DataHub knows which tables it is made from, but not which columns.",
    "Ingest it with column lineage on; from dbt, use a manifest with compiled SQL.",
)

Column = tuple[str, str]
Columns = dict[Column, tuple[str | None, bool]]  # the description, and whether a schema lists it


def read_hub(client: Client) -> Lineage:
    """The lineage of every dataset on a server."""
    entities = chain.from_iterable(client.scroll(*each) for each in ASPECTS.items())
    return from_aspects(progress(entities, "Reading DataHub"))


def plain_path(field_path: str) -> str:
    """`address.city` for `[version=2.0].[type=struct].address.[type=string].city`."""
    if not field_path.startswith("[version=2.0]"):
        return field_path
    return _V2_MARKS.sub("", field_path).rstrip(".") or field_path


def column_of(urn: str) -> Column | None:
    """The dataset and the plain path in a field's URN; None for any other URN."""
    if not (match := _FIELD_URN.fullmatch(urn)):
        return None
    return sys.intern(match[1]), plain_path(unescape(match[2]))


@collector_paused()
def from_aspects(entities: Iterable[tuple[str, Aspects]]) -> Lineage:
    """The lineage in some entities' `ASPECTS`. Columns go by their plain paths."""
    columns: Columns = {}
    links: list[tuple[str, str]] = []
    siblings, parents, datasets, notes = set(), set(), [], []
    for urn, aspects in entities:
        held: dict[str, Json] = defaultdict(dict, {name: a.value for name, a in aspects.items()})
        lineage = held["upstreamLineage"] or held["dataJobInputOutput"]
        for group in lineage.get("fineGrainedLineages") or ():
            links += product(group.get("upstreams") or (), group.get("downstreams") or ())
        note = _written(held["documentation"])
        if entity_type(urn) == "dataset":
            columns.update(_fields(urn, held))
            for sibling in held["siblings"].get("siblings", ()):
                siblings |= {(urn, sibling), (sibling, urn)}
            parents |= {(urn, upstream["dataset"]) for upstream in lineage.get("upstreams", ())}
            shown = _shown(held["editableDatasetProperties"], held["datasetProperties"])
            datasets.append((urn, note if shown is None else shown))
        elif note:
            notes.append((urn, note))

    locate = _locator(columns)
    for urn, note in notes:
        if (column := locate(urn)) and columns[column][0] is None:
            columns[column] = note, columns[column][1]
    ends = [(locate(upstream), column) for upstream, urn in links if (column := locate(urn))]
    edges = [(*up, *down, _kind(up, down, siblings)) for up, down in ends if up]
    untraced = {urn for urn, _ in parents - siblings} - {down[0] for _, down in ends}
    gaps = {*((urn, None) for urn in untraced), *(down for up, down in ends if not up)}
    return Lineage(
        rows([(*key, *held) for key, held in columns.items()], *COLUMN, "description", "in_schema"),
        rows(edges, *EDGE, "kind"),
        rows(list(siblings), "dataset", "sibling"),
        gaps=rows([(*gap, *_TABLES_ONLY) for gap in gaps], *GAP).sort(COLUMN),
        datasets=rows(datasets, "dataset", "description"),
    )


def _locator(columns: Columns) -> Callable[[str], Column | None]:
    """Finds the column that a field's URN names, adding it to `columns` if no schema has it."""
    # Connectors disagree on letter case, so lineage can spell a field otherwise than its schema.
    spellings = {(dataset, path.lower()): (dataset, path) for dataset, path in columns}

    @cache
    def locate(urn: str) -> Column | None:
        column = column_of(urn)
        if column and column not in columns:
            column = spellings.get((column[0], column[1].lower()), column)
            columns.setdefault(column, (None, False))
        return column

    return locate


def _kind(upstream: Column, column: Column, siblings: set[tuple[str, str]]) -> str:
    """DataHub holds no kinds, but a column and its twin are one column."""
    is_twin = (upstream[0], column[0]) in siblings and upstream[1].lower() == column[1].lower()
    return "copy" if is_twin else "unknown"


def _fields(urn: str, held: dict[str, Json]) -> Iterator[tuple[Column, tuple[str | None, bool]]]:
    edits = held["editableSchemaMetadata"].get("editableSchemaFieldInfo", ())
    edited = {plain_path(edit["fieldPath"]): edit for edit in edits if "description" in edit}
    ingested: dict[str, Json] = {}
    for field in held["schemaMetadata"].get("fields", ()):
        # The members of a union type share a plain path.
        path = plain_path(field["fieldPath"])
        ingested[path] = field | ingested.get(path, {})
    # An edit outlives a dropped column. On a twin with no schema, it is all that there is.
    for path in ingested or edited:
        yield (urn, path), (_shown(edited.get(path, {}), ingested.get(path, {})), bool(ingested))


def _shown(edited: Json, ingested: Json) -> str | None:
    """An edit hides the ingested text, even an edit that is empty."""
    text: str | None = edited.get("description")
    return (ingested.get("description") or None) if text is None else text


def _written(documentation: Json) -> str | None:
    """The entry that DataHub would show, leaving out propagated and machine-written ones."""
    entries = [
        ((entry.get("attribution") or {}).get("sourceDetail") or {}, entry["documentation"])
        for entry in documentation.get("documentations", ())
    ]
    own = [
        (detail.get("ui") != "true", text)
        for detail, text in entries
        if "true" not in (detail.get("propagated"), detail.get("inferred"))
    ]
    return min(own, key=lambda entry: entry[0])[1] if own else None
