"""Plans a backfill of descriptions, as entries that DataHub shows as propagated."""

from collections import defaultdict
from difflib import get_close_matches
from typing import NamedTuple

import polars as pl
from datahub.emitter.mce_builder import make_schema_field_urn

from toolkit.datahub.changes import (
    Change,
    attribution,
    comparable,
    detail_of,
    entries,
    entry_mark,
)
from toolkit.datahub.client import Json, Stored
from toolkit.datahub.lineage import column_of, plain_path
from toolkit.datahub.planning.planner import Planner, by_name, field, twins_of
from toolkit.display import count
from toolkit.propagation import Reach
from toolkit.propagation.retraction import outdated
from toolkit.propagation.safety import DOCUMENTED, VERDICTS
from toolkit.urns import short_name

_ASPECT = "documentation"
_EDITS, _TABLE_EDITS = "editableSchemaMetadata", "editableDatasetProperties"
_MOVES = {
    "downstream": {"propagation_relationship": "lineage", "propagation_direction": "down"},
    "upstream": {"propagation_relationship": "lineage", "propagation_direction": "up"},
    "sibling": {"propagation_relationship": "sibling", "propagation_direction": "all"},
}
_COPIES: Json = {
    **dict.fromkeys(["dataset", "column", "urn", "origin_dataset", "origin_column"], pl.String),
    **{"description": pl.String, "came_down": pl.Boolean, "typed": pl.Boolean},
}


class _Place(NamedTuple):
    """A column or a table on the server, with the descriptions that DataHub shows above ours."""

    urn: str
    dataset: str
    column: str | None
    ingested: str | None
    edited: str | None


def plan_documentation(planner: Planner, reach: Reach) -> None:
    backfill = _Backfill(planner, {*reach.backfill["dataset"], *reach.scope["dataset"]})
    wanted: dict[str, tuple[_Place, Json]] = {}
    for row in reach.backfill.sort("depth", maintain_order=True).iter_rows(named=True):
        if place := backfill.locate(row["dataset"], row["column"]):
            wanted.setdefault(place.urn, (place, row))
        else:
            backfill.miss(row)
    # A twin that the lineage knows speaks for itself.
    known = set(reach.network.nodes["dataset"].unique())
    others = {
        place.urn: (place, dataset, column)
        for dataset, column in reach.scope.select("dataset", "column").iter_rows()
        if (place := backfill.locate(dataset, column))
        and place.urn not in wanted
        and (place.dataset == dataset or place.dataset not in known)
    }
    found = planner.client.read([*wanted, *others], [_ASPECT])
    held = {urn: aspects[_ASPECT] for urn, aspects in found.items()}
    for urn, (place, row) in wanted.items():
        backfill.fill(place, held.get(urn), row)
    copies = [
        (*others[urn][1:], urn, *backfill.source_of(entry))
        for urn in held.keys() & others.keys()
        for entry in filter(_is_ours, entries(held[urn], _ASPECT))
    ]
    frame = pl.DataFrame(copies, _COPIES, orient="row")
    for urn, why in outdated(reach, frame)["urn", "reason"].rows() if copies else ():
        backfill.write(others[urn][0], held[urn], None, f"We copied it, and would not now: {why}.")
    backfill.clear_edits()
    if unsafe := reach.withheld.filter(pl.col("reason") != VERDICTS[DOCUMENTED]).height:
        planner.notes.append(f"Withheld as unsafe: {count(unsafe, 'description')}.")
    if untraced := reach.lineage.gaps["column"].null_count():
        planner.notes.append(f"No column lineage is known for {count(untraced, 'table')}.")


class _Backfill:
    def __init__(self, planner: Planner, urns: set[str]) -> None:
        self.planner = planner
        self.datasets = planner.with_twins(
            sorted(urns), "schemaMetadata", "datasetProperties", _EDITS, _TABLE_EDITS
        )
        self.fields = {urn: by_name(held) for urn, held in self.datasets.items()}
        self.edits = {urn: by_name(held, _EDITS) for urn, held in self.datasets.items()}
        self.overwritten: dict[str, set[str | None]] = defaultdict(set)

    def locate(self, dataset: str, column: str | None) -> _Place | None:
        """The column in this dataset or, if the dataset has no schema, in its twin."""
        if (held := self.datasets.get(dataset)) is None:
            return None
        if column is None:
            texts = (field(held, a, "description") for a in ("datasetProperties", _TABLE_EDITS))
            return _Place(dataset, dataset, None, *texts)
        for twin in [dataset] if self.fields[dataset] else twins_of(held):
            if found := self.fields.get(twin, {}).get(column):
                name = plain_path(found["fieldPath"])
                edited = self.edits[twin].get(name, {}).get("description")
                urn = field_urn(twin, found["fieldPath"])
                return _Place(urn, twin, name, found.get("description"), edited)
        return None

    def source_of(self, entry: Json) -> tuple[str, str | None, str, bool, bool]:
        """The rest of a row of `_COPIES`, for one of our entries."""
        detail, text = detail_of(entry), entry[_ASPECT]
        dataset, column = column_of(detail["origin"]) or (detail["origin"], None)
        origin = self.locate(dataset, column)
        came_down = detail.get("propagation_direction") == "down"
        return dataset, column, text, came_down, origin is not None and origin.edited == text

    def miss(self, row: Json) -> None:
        dataset, column = row["dataset"], row["column"]
        if dataset not in self.datasets:
            reason = self.planner.index.explain(dataset)
        else:
            names = {name.lower(): name for name in self.fields[dataset]}
            reason = "The dataset has no such column on the server."
            remedy = "Ingest it again, with a catalog."
            for near in get_close_matches(column.lower(), names, n=1):
                reason += f" The nearest is {field_urn(dataset, names[near])}."
                if near == column.lower():
                    option = f"convert_column_urns_to_lowercase={names[near].islower()}"
                    remedy = f"load_dbt(..., {option}) would match it."
            reason += f" {remedy}"
        self.planner.miss(field_urn(dataset, column), _ASPECT, row["description"], reason)

    def fill(self, place: _Place, held: Stored | None, row: Json) -> None:
        text, current = row["description"], entries(held, _ASPECT)
        theirs = [entry for entry in current if not _is_ours(entry)]
        written = [entry[_ASPECT] for entry in theirs if not _is_automatic(entry)]
        # Even an empty edit hides our entry.
        authored = [each for each in [place.edited, *written] if each is not None]
        if place.ingested:
            shown, reason = place.ingested, "It has a description from its source, which wins."
        elif authored and not self.planner.overwrite:
            shown, reason = authored[0], "Someone has described it; overwrite=True replaces that."
        else:
            if place.edited is not None:
                self.overwritten[place.dataset].add(place.column)
            origin = ".".join(
                filter(None, [short_name(row["origin_dataset"]), row["origin_column"]])
            )
            return self.write(place, held, self._entry(row, current), f"Copied from {origin}.")
        self.planner.add(Change(place.urn, _ASPECT, "skip", reason, shown, text))
        return None

    def write(self, place: _Place, held: Stored | None, entry: Json | None, reason: str) -> None:
        """Make `entry` our one entry here, or with None, take ours away."""
        current = entries(held, _ASPECT)
        replaces_all = self.planner.overwrite and entry is not None
        kept = [each for each in current if not (replaces_all or _is_ours(each))]
        value = kept + [entry] if entry else kept  # noqa: RUF005
        if len(value) == len(current) and comparable(entry) in comparable(current):
            value = current
        self.planner.want(
            place.urn,
            _ASPECT,
            held,
            {"documentations": value},
            reason,
            lambda value: " | ".join(each[_ASPECT] for each in value["documentations"]) or None,
            needs=[place.dataset, place.urn] if entry else [place.dataset],
            keeps_others=True,
            action="remove" if not entry else "create" if kept == current else "update",
        )

    def clear_edits(self) -> None:
        """With `overwrite`, remove the descriptions typed into DataHub, which would hide ours."""
        for dataset, columns in self.overwritten.items():
            held = self.datasets[dataset]
            values = (
                {_TABLE_EDITS: _undescribed(held[_TABLE_EDITS].value)} if None in columns else {}
            )
            if columns - {None}:
                edits = [
                    _undescribed(each) if plain_path(each["fieldPath"]) in columns else each
                    for each in field(held, _EDITS, "editableSchemaFieldInfo")
                ]
                values[_EDITS] = held[_EDITS].value | {"editableSchemaFieldInfo": edits}
            for aspect, value in values.items():
                reason = "overwrite=True removes the descriptions that would hide the copies."
                self.planner.want(dataset, aspect, held[aspect], value, reason, _typed_texts)

    def _entry(self, row: Json, current: list[Json]) -> Json:
        detail = {
            "propagated": "true",
            "propagation_depth": str(row["depth"]),
            # The stock action passes on the newest entry of any source, unless its time is up.
            "propagation_started_at": "1",
        } | _MOVES[row["relationship"]]
        for end in ("origin", "via"):
            if dataset := row[f"{end}_dataset"]:
                found = self.fields.get(dataset, {}).get(row[f"{end}_column"])
                detail[end] = field_urn(
                    dataset, found["fieldPath"] if found else row[f"{end}_column"]
                )
        times = [each["attribution"]["time"] + 1 for each in current if each.get("attribution")]
        newest = max([self.planner.millis, *times])
        text = row["description"]
        return {_ASPECT: text, "attribution": attribution(text, (), newest, detail)}


def field_urn(dataset: str, path: str | None) -> str:
    """The URN of a column or, with no path, of its table."""
    return dataset if path is None else make_schema_field_urn(dataset, path)


def _is_ours(entry: Json) -> bool:
    return entry_mark(entry) is not None


def _is_automatic(entry: Json) -> bool:
    """Whether another tool propagated or inferred it. An entry of ours that was edited is not."""
    detail = detail_of(entry)
    flags = (detail.get("propagated"), detail.get("inferred"))
    return "true" in flags and "toolkit_digest" not in detail


def _undescribed(edit: Json) -> Json:
    return {name: value for name, value in edit.items() if name != "description"}


def _typed_texts(value: Json) -> str | None:
    edits = value.get("editableSchemaFieldInfo", [value])
    return " | ".join(each["description"] for each in edits if "description" in each) or None
