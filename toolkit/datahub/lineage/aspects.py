"""Column lineage from the aspects that DataHub holds."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, product

from toolkit.collector import collector_paused
from toolkit.datahub.changes import entries
from toolkit.datahub.client import Aspects, Client, entity_type
from toolkit.datahub.lineage.descriptions import (
    DESCRIBING_ASPECTS,
    column_descriptions,
    entry_descriptions,
    table_descriptions,
)
from toolkit.datahub.lineage.fields import Column, column_of, field, plain_path, twins_of
from toolkit.descriptions import Description, Origin, shown
from toolkit.display import progress
from toolkit.lineage import COLUMN, EDGE, GAP, Lineage, rows

# What lineage needs of each type of entity.
ASPECTS = {
    "dataset": (*DESCRIBING_ASPECTS, "siblings", "upstreamLineage"),
    "dataJob": ("dataJobInputOutput",),
    "schemaField": ("documentation",),
}
_TABLES_ONLY = (
    "DataHub knows which tables it is made from, but not which columns.",
    "Ingest it with column lineage on; from dbt, use a manifest with compiled SQL.",
)


def read_hub(client: Client) -> Lineage:
    """The lineage of every dataset on a server."""
    entities = chain.from_iterable(client.scroll(*each) for each in ASPECTS.items())
    return from_aspects(progress(entities, "Reading DataHub"))


@collector_paused()
def from_aspects(entities: Iterable[tuple[str, Aspects]]) -> Lineage:
    """The lineage in some entities' `ASPECTS`. Columns go by their plain paths."""
    reader = _Reader()
    for urn, aspects in entities:
        reader.add(urn, aspects)
    return reader.lineage()


class _Reader:
    """Collects entities in any order, and joins them up at the end."""

    def __init__(self) -> None:
        self.datasets: list[str] = []
        self.in_schema: dict[Column, bool] = {}
        # Connectors disagree on letter case, so lineage can spell a column unlike its schema.
        self.spellings: dict[Column, Column] = {}
        # By column or, with a path of None, by table.
        self.descriptions: dict[tuple[str, str | None], list[Description]] = defaultdict(list)
        self.entries_by_urn: dict[str, list[Description]] = {}
        self.column_links: list[tuple[str, str]] = []
        self.table_links: set[tuple[str, str]] = set()
        self.twins: dict[str, set[str]] = defaultdict(set)

    def add(self, urn: str, aspects: Aspects) -> None:
        for aspect in ("upstreamLineage", "dataJobInputOutput"):
            for link in field(aspects, aspect, "fineGrainedLineages") or ():
                ends = link.get("upstreams") or (), link.get("downstreams") or ()
                self.column_links += product(*ends)
        if entity_type(urn) == "dataset":
            self._add_dataset(urn, aspects)
            return
        candidates = entry_descriptions(entries(aspects.get("documentation"), "documentation"))
        # A copy is not an origin, and a guess is never shown.
        automatic = (Origin.PROPAGATED, Origin.INFERRED)
        if written := [each for each in candidates if each.origin not in automatic]:
            self.entries_by_urn[urn] = written

    def lineage(self) -> Lineage:
        linked = dict.fromkeys(chain(self.entries_by_urn, *zip(*self.column_links, strict=True)))
        located = {urn: self._locate(urn) for urn in linked}
        for urn, written in self.entries_by_urn.items():
            if column := located[urn]:
                self.descriptions[column] += written
        links = [
            (located[up], column) for up, down in self.column_links if (column := located[down])
        ]
        edges = [(*up, *down, self._kind(up, down)) for up, down in links if up]
        derived = {child for child, parent in self.table_links if parent not in self.twins[child]}
        untraced = derived - {dataset for _, (dataset, _) in links}
        gaps = {*((urn, None) for urn in untraced), *(down for up, down in links if not up)}
        columns = [(*key, self._text(*key), listed) for key, listed in self.in_schema.items()]
        tables = [(urn, self._text(urn, None)) for urn in self.datasets]
        siblings = [(urn, twin) for urn, twins in self.twins.items() for twin in twins]
        return Lineage(
            rows(columns, *COLUMN, "description", "in_schema"),
            rows(edges, *EDGE, "kind"),
            rows(siblings, "dataset", "sibling"),
            gaps=rows([(*gap, *_TABLES_ONLY) for gap in gaps], *GAP).sort(COLUMN),
            datasets=rows(tables, "dataset", "description"),
        )

    def _add_dataset(self, urn: str, aspects: Aspects) -> None:
        self.datasets.append(urn)
        self.descriptions[urn, None] += table_descriptions(aspects)
        described = column_descriptions(aspects)
        schema = field(aspects, "schemaMetadata", "fields") or ()
        # An edit outlives a dropped column. On a twin with no schema, it is all that there is.
        for path in [plain_path(each["fieldPath"]) for each in schema] or described:
            self.in_schema[urn, path] = bool(schema)
            self.spellings[urn, path.lower()] = urn, path
            if path in described:
                self.descriptions[urn, path] = described[path]
        for twin in twins_of(aspects):
            self.twins[urn].add(twin)
            self.twins[twin].add(urn)
        parents = field(aspects, "upstreamLineage", "upstreams") or ()
        self.table_links |= {(urn, parent["dataset"]) for parent in parents}

    def _locate(self, urn: str) -> Column | None:
        """The column that a field's URN names. It is added if no schema has it."""
        column = column_of(urn)
        if column and column not in self.in_schema:
            column = self.spellings.get((column[0], column[1].lower()), column)
            self.in_schema.setdefault(column, False)
        return column

    def _kind(self, upstream: Column, column: Column) -> str:
        """DataHub holds no kinds, but a column and its twin are one column."""
        same_name = upstream[1].lower() == column[1].lower()
        return "copy" if same_name and upstream[0] in self.twins[column[0]] else "unknown"

    def _text(self, dataset: str, path: str | None) -> str | None:
        """What people wrote of a column or table, unless a text of another origin hides it."""
        if (own := shown(self.descriptions.get((dataset, path), ()))) is None:
            return None
        rivals = [own]
        for twin in self.twins.get(dataset, ()):
            key = (twin, None) if path is None else self.spellings.get((twin, path.lower()))
            on_twin = self.descriptions.get(key, ()) if key else ()
            # Between texts of one origin, `descriptions.shown_text` decides later.
            rivals += [each for each in on_twin if each.origin != own.origin]
        return own.text if shown(rivals) is own else None
