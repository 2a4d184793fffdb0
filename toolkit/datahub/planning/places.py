"""Finds the columns and tables of a lineage on the server, with what describes them there."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import chain
from typing import NamedTuple

from toolkit.datahub.changes import Change
from toolkit.datahub.client import Aspects, Client, Json
from toolkit.datahub.lineage import (
    DESCRIBING_ASPECTS,
    TABLE_EDITS,
    by_name,
    column_descriptions,
    column_of,
    entry_descriptions,
    field,
    field_urn,
    plain_path,
    table_descriptions,
    twins_of,
)
from toolkit.datahub.planning.datasets import Datasets
from toolkit.descriptions import Description, Origin, shown


class Place(NamedTuple):
    """A column on the server or, with no column, a table."""

    urn: str
    dataset: str
    column: str | None


class Places:
    """The datasets that have been loaded, and their twins."""

    def __init__(self, datasets: Datasets) -> None:
        self._datasets = datasets
        self.stored: dict[str, Aspects] = {}
        self._fields: dict[str, dict[str, Json]] = {}
        self._described: dict[str, dict[str, list[Description]]] = {}
        self._described_in_lower_case: dict[str, dict[str, list[Description]]] = {}

    def load(self, urns: Iterable[str]) -> None:
        """Read those of these datasets that are not loaded yet."""
        unread = sorted(set(urns) - self.stored.keys())
        for urn, dataset in self._datasets.read_with_twins(unread, *DESCRIBING_ASPECTS).items():
            self.stored[urn] = dataset
            self._fields[urn] = by_name(dataset)
            self._described[urn] = column_descriptions(dataset)
            lowered = self._described_in_lower_case[urn] = {}
            for path, candidates in self._described[urn].items():
                lowered.setdefault(path.lower(), []).extend(candidates)

    def find(self, dataset: str, column: str | None) -> Place | None:
        """The column in this dataset or, if the dataset has no schema, in its twin."""
        if dataset not in self.stored:
            return None
        if column is None:
            return Place(dataset, dataset, None)
        for twin in [dataset] if self._fields[dataset] else twins_of(self.stored[dataset]):
            if listed := self._fields.get(twin, {}).get(column):
                path = listed["fieldPath"]
                return Place(field_urn(twin, path), twin, plain_path(path))
        return None

    def columns(self, dataset: str) -> list[str]:
        """The plain paths in a dataset's schema."""
        return list(dict.fromkeys(map(plain_path, self._fields.get(dataset, ()))))

    def urn_of(self, dataset: str, column: str | None) -> str:
        """The URN of a column or table, spelled as the dataset's schema spells it."""
        listed = self._fields.get(dataset, {}).get(column or "")
        return field_urn(dataset, listed["fieldPath"] if listed else column)

    def descriptions(self, place: Place) -> list[Description]:
        """What was typed or ingested for a place, on either twin. DataHub's page merges them."""
        dataset = self.stored[place.dataset]
        twins = [twin for twin in twins_of(dataset) if twin in self.stored]
        if place.column is None:
            own = table_descriptions(dataset)
            on_twins = [table_descriptions(self.stored[twin]) for twin in twins]
        else:
            own = self._described[place.dataset].get(place.column, [])
            lowered = place.column.lower()
            on_twins = [self._described_in_lower_case[twin].get(lowered, []) for twin in twins]
        is_primary = self.is_primary(place)
        return [
            *(each._replace(on_primary_twin=is_primary) for each in own),
            *(each._replace(on_primary_twin=not is_primary) for each in chain(*on_twins)),
        ]

    def is_primary(self, place: Place) -> bool:
        """Whether it is on the twin that DataHub prefers, or on a dataset with no twin."""
        return field(self.stored[place.dataset], "siblings", "primary") is not False

    def why_absent(self, dataset: str, column: str | None) -> str:
        """For a place that `find` does not find, the nearest that there is and the remedy."""
        if dataset not in self.stored or column is None:
            return self._datasets.why_absent(dataset)
        problem = "The dataset has no such column on the server."
        remedy = "Ingest it again, with a catalog."
        names = {name.lower(): name for name in self._fields[dataset]}
        if near := get_close_matches(column.lower(), names, n=1):
            nearest = names[near[0]]
            problem += f" The nearest is {field_urn(dataset, nearest)}."
            if nearest.lower() == column.lower():
                option = f"convert_column_urns_to_lowercase={nearest.islower()}"
                remedy = f"load_dbt(..., {option}) would match it."
        return f"{problem} {remedy}"


def hidden_copies(client: Client, written: Iterable[Change]) -> set[tuple[str, str]]:
    """The URN and aspect of each copied description in whose place a reader sees another text."""
    copies = [
        change
        for change in written
        if change.action in ("create", "update") and change.aspect in ("documentation", TABLE_EDITS)
    ]
    names = [column_of(change.urn) or (change.urn, None) for change in copies]
    places = Places(Datasets(client))
    places.load(dataset for dataset, _ in names)
    return {
        (change.urn, change.aspect)
        for change, name in zip(copies, names, strict=True)
        if not _is_seen(change, places, places.find(*name))
    }


def _is_seen(change: Change, places: Places, place: Place | None) -> bool:
    if place is None or change.value is None:
        return False
    if change.aspect == TABLE_EDITS:
        # To the page, a table's copy is a typed description like any other.
        copy = Description(change.value["description"], Origin.TYPED, places.is_primary(place))
    else:
        # The plan saw to it that ours, the last entry, is the one that the list shows.
        copy = entry_descriptions(change.value["documentations"])[-1]
    top = shown([*places.descriptions(place), copy])
    return top is not None and top.text == copy.text
