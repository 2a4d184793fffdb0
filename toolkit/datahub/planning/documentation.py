"""Plans copies of descriptions: which to write, and which earlier ones to replace or retract."""

from typing import NamedTuple

import polars as pl

from toolkit.datahub.changes import (
    DIGEST_KEY,
    Action,
    Change,
    attribution,
    comparable,
    detail_of,
    entries,
    entry_mark,
)
from toolkit.datahub.client import Json, Stored
from toolkit.datahub.lineage import (
    TABLE_EDITS,
    as_table_edit,
    column_of,
    entry_descriptions,
    field_urn,
    table_copy,
)
from toolkit.datahub.planning.datasets import dbt_properties
from toolkit.datahub.planning.diff import Diff, set_by_another
from toolkit.datahub.planning.places import Place, Places
from toolkit.descriptions import Description, Origin, shown
from toolkit.propagation import Reach, judge_copies
from toolkit.urns import short_name

_ASPECT = "documentation"
# The field of an entry that holds its text.
_TEXT = "documentation"
_MOVES = {
    "downstream": {"propagation_relationship": "lineage", "propagation_direction": "down"},
    "upstream": {"propagation_relationship": "lineage", "propagation_direction": "up"},
    "sibling": {"propagation_relationship": "sibling", "propagation_direction": "all"},
}
# The frame that `judge_copies` takes.
_COPIES: Json = {
    **dict.fromkeys(["dataset", "column", "origin_dataset", "origin_column"], pl.String),
    **dict.fromkeys(["description", "urn"], pl.String),
    **dict.fromkeys(["came_down", "typed", "ingested", "origin_deleted"], pl.Boolean),
}
_NO_CATALOG = (
    "This run's catalog is missing, or lacks tables that DataHub's had. Put a whole catalog.json "
    "beside the manifest: `dbt docs generate` writes it."
)
_HIDDEN_BY = {
    Origin.TYPED: "Someone has described it in DataHub, which wins. Clear that text to use ours.",
    Origin.INGESTED: "It has a description from its source, which wins.",
    Origin.UI_ENTRY: "Someone has described it in DataHub, which wins.",
}


class _Target(NamedTuple):
    """A place on the server, its name in the lineage, and its row of the backfill if it has one."""

    place: Place
    dataset: str
    column: str | None
    row: Json | None = None


def plan_documentation(diff: Diff, reach: Reach) -> None:
    """Add the changes that publish a backfill."""
    diff.notes += reach.notes
    _Backfill(diff, reach).plan()
    # A model with no file is another project's, whose SQL no manifest of this one has.
    models = reach.lineage.datasets.drop_nulls("sql_file")
    untraced = reach.lineage.gaps.filter("missing_input", pl.col("column").is_null())
    for gap in untraced.join(models, "dataset", "semi", maintain_order="left").rows(named=True):
        diff.report(gap["dataset"], _ASPECT, f"{gap['reason']} {gap['remedy']}")


class _Backfill:
    """A copy is a `documentation` entry. On a table it is stored as `as_table_edit` makes it."""

    def __init__(self, diff: Diff, reach: Reach) -> None:
        self.diff, self.reach = diff, reach
        self.places = Places(diff.datasets)
        self.places.load({*reach.backfill["dataset"], *reach.scope["dataset"]})
        self.in_lineage = set(reach.lineage.datasets["dataset"])
        self.without_catalog = self._check_catalogs()
        self.targets = self._targets()
        self.unlisted = self._unlisted_columns()
        stored = diff.client.read([*self.targets, *self.unlisted], [_ASPECT])
        self.lists = {urn: each[_ASPECT] for urn, each in stored.items() if _ASPECT in each}

    def plan(self) -> None:
        verdicts = self._judge_earlier_copies()
        for urn, target in self.targets.items():
            self._plan_place(target.place, target.row, verdicts.get(urn))
        for place in self.unlisted.values():
            if copy := self._our_copy(place):
                reason = (
                    f"The columns of {short_name(place.dataset)} are not all known. "
                    "Put catalog.json beside a compiled manifest: `dbt docs generate` writes both."
                )
                self.diff.skip(place.urn, _ASPECT, reason, copy[_TEXT], is_problem=True)

    def _plan_place(self, place: Place, row: Json | None, verdict: Json | None) -> None:
        """`row` is the copy that the result gives, and `verdict` is on an earlier one of ours."""
        if place.column is None and self._our_copy(place) and self._description_above(place):
            # A table's copy, unlike a column's, would hide that description.
            self._write(place, None, "We copied it, and now the table has its own description.")
        elif verdict is None:
            if row:
                self._fill(place, row)
        elif not verdict["outdated"]:
            self._keep(place, row, verdict)
        elif row and not self._anothers_entry(place):
            self._fill(place, row)
        else:
            self._write(place, None, f"We copied it, and would not now: {verdict['reason']}.")

    def _check_catalogs(self) -> set[str]:
        """Report the tables that a catalog should list, and return their projects' datasets.

        A project may have no catalog at all. A table is missing from it only if DataHub was given
        one that lists the table, in which case ingestion has noted its `catalog_type`.
        """
        affected: set[str] = set()
        datasets = self.reach.lineage.datasets.drop_nulls("project")
        for own in datasets.partition_by("project"):
            lacking = [
                urn
                for urn in own.filter(~pl.col("in_catalog"))["table"].unique(maintain_order=True)
                if "catalog_type" in dbt_properties(self.places.stored.get(urn))
            ]
            for urn in lacking:
                self.diff.report(urn, _ASPECT, _NO_CATALOG)
            if lacking:
                affected.update(own["dataset"])
        return affected

    def _targets(self) -> dict[str, _Target]:
        """The places to fill, then the others that the result speaks of, by URN."""
        targets: dict[str, _Target] = {}
        for row in self.reach.backfill.sort("depth", maintain_order=True).iter_rows(named=True):
            name = row["dataset"], row["column"]
            if place := self.places.find(*name):
                targets.setdefault(place.urn, _Target(place, *name, row))
            else:
                reason = self.places.why_absent(*name)
                self.diff.miss(field_urn(*name), _aspect_for(name[1]), row["description"], reason)
        for dataset, column in self.reach.scope.select("dataset", "column").iter_rows():
            place = self.places.find(dataset, column)
            # If the column is on a twin that is in the lineage too, it is handled under that twin.
            if place and (place.dataset == dataset or place.dataset not in self.in_lineage):
                targets.setdefault(place.urn, _Target(place, dataset, column))
        return targets

    def _unlisted_columns(self) -> dict[str, Place]:
        """The server's columns that the lineage lacks only because it cannot list them all."""
        lineage = self.reach.lineage
        incomplete = lineage.datasets.filter(~pl.col("complete"))["dataset"]
        columns = lineage.columns.filter(pl.col("dataset").is_in(incomplete.implode()))
        listed = set(columns.select("dataset", "column").iter_rows())
        return {
            place.urn: place
            for dataset in incomplete
            for column in self.places.columns(dataset)
            if (dataset, column) not in listed and (place := self.places.find(dataset, column))
            if place.urn not in self.targets
        }

    def _judge_earlier_copies(self) -> dict[str, Json]:
        """The verdict on each copy of ours that is not just what the backfill gives, by URN."""
        doubted = {
            urn: copy
            for urn, target in self.targets.items()
            if (copy := self._our_copy(target.place))
            and not (target.row and self._is_same_copy(copy, target.row))
        }
        if not doubted:
            return {}
        self.places.load(_origin_of(copy)[0] for copy in doubted.values())
        rows = [self._evidence(self.targets[urn], copy) for urn, copy in doubted.items()]
        judged = judge_copies(self.reach, pl.DataFrame(rows, _COPIES))
        return {verdict["urn"]: verdict for verdict in judged.iter_rows(named=True)}

    def _is_same_copy(self, copy: Json, row: Json) -> bool:
        origin = self.places.urn_of(row["origin_dataset"], row["origin_column"])
        return (copy[_TEXT], detail_of(copy)["origin"]) == (row["description"], origin)

    def _evidence(self, target: _Target, copy: Json) -> Json:
        """A row of `_COPIES`: a copy, and what the server shows of its origin."""
        origin_dataset, origin_column = _origin_of(copy)
        origin = self.places.find(origin_dataset, origin_column)
        at_origin = self.places.descriptions(origin) if origin else []
        same_text = {each.origin for each in at_origin if each.text == copy[_TEXT]}
        # A recipe can filter out a table that the lineage has, so both must lack it.
        is_known = origin_dataset in self.places.stored or origin_dataset in self.in_lineage
        return {
            "urn": target.place.urn,
            "dataset": target.dataset,
            "column": target.column,
            "origin_dataset": origin_dataset,
            "origin_column": origin_column,
            "description": copy[_TEXT],
            "came_down": detail_of(copy).get("propagation_direction") == "down",
            "typed": Origin.TYPED in same_text,
            "ingested": Origin.INGESTED in same_text,
            "origin_deleted": not is_known,
        }

    def _keep(self, place: Place, row: Json | None, verdict: Json) -> None:
        before, after = verdict["description"], row["description"] if row else None
        aspect = _aspect_for(place.column)
        if before == after:
            self.diff.add(Change(place.urn, aspect, "unchanged", "Already so.", before, after))
        else:
            reason, is_problem = f"Our copy stays: {verdict['reason']}.", verdict["missing_input"]
            self.diff.skip(place.urn, aspect, reason, before, after, is_problem=is_problem)

    def _fill(self, place: Place, row: Json) -> None:
        aspect, text = _aspect_for(place.column), row["description"]
        rival, reason = self._rival(place)
        if rival == text:
            self.diff.add(Change(place.urn, aspect, "unchanged", "Already so.", rival, text))
        elif reason:
            self.diff.skip(place.urn, aspect, reason, rival, text)
        elif place.dataset in self.without_catalog and not self._our_copy(place):
            # The catalog's comments and types might show that the text does not belong here.
            self.diff.skip(place.urn, aspect, _NO_CATALOG, after=text)
        else:
            origin = short_name(field_urn(row["origin_dataset"], row["origin_column"]))
            self._write(place, self._entry(place, row), f"Copied from {origin}.")

    def _rival(self, place: Place) -> tuple[str | None, str | None]:
        """A text that keeps ours from being written, and why it does."""
        if above := self._description_above(place):
            return above.text, _HIDDEN_BY[above.origin]
        if entry := self._anothers_entry(place):
            return entry[_TEXT], set_by_another(entry_mark(entry))
        return None, None

    def _anothers_entry(self, place: Place) -> Json | None:
        """An entry of a person or of another project, which only `overwrite` lets a copy hide."""
        for entry in () if self.diff.overwrite else self._entries(place):
            if not self.diff.owns(entry_mark(entry)) and not _is_automatic(entry):
                return entry
        return None

    def _description_above(self, place: Place) -> Description | None:
        """The description that DataHub shows in preference to any copy."""
        top = shown([*self.places.descriptions(place), *entry_descriptions(self._entries(place))])
        return top if top and top.origin < Origin.PROPAGATED else None

    def _entry(self, place: Place, row: Json) -> Json:
        detail = {
            "propagated": "true",
            "propagation_depth": str(row["depth"]),
            # The stock action passes on the newest entry of any source, unless its time is up.
            "propagation_started_at": "1",
            "origin": self.places.urn_of(row["origin_dataset"], row["origin_column"]),
        } | _MOVES.get(row["relationship"], {})
        if row["via_dataset"]:
            detail["via"] = self.places.urn_of(row["via_dataset"], row["via_column"])
        # DataHub shows the newest copy, and another tool's clock may be ahead of ours.
        times = [each.millis + 1 for each in entry_descriptions(self._entries(place))]
        text, millis = row["description"], max([self.diff.millis, *times])
        return {_TEXT: text, "attribution": attribution(text, self.diff.projects, millis, detail)}

    def _write(self, place: Place, entry: Json | None, reason: str) -> None:
        """Make `entry` our one copy here or, with None, take ours away."""
        if place.column is not None:
            self._write_list(place, entry, reason)
            return
        self._write_table(place, entry, reason)
        if self._our_entries(self.lists.get(place.urn)):
            self._write_list(place, None, "No page shows a table's description from here.")

    def _write_list(self, place: Place, entry: Json | None, reason: str) -> None:
        stored = self.lists.get(place.urn)
        current, ours = entries(stored, _ASPECT), self._our_entries(stored)
        if entry and self.diff.overwrite:
            # Ours then replaces other projects' copies too.
            ours = [each for each in current if entry_mark(each) is not None]
        action: Action = "remove"
        value = [each for each in current if each not in ours]
        if entry:
            action = "update" if ours else "create"
            value.append(entry)
            if comparable(ours) == comparable([entry]):
                # The same copy keeps its position, or it would look like a change.
                value = [entry if each in ours else each for each in current]
        is_seen = place.column is not None and not self._description_above(place)
        self.diff.want(
            place.urn,
            _ASPECT,
            stored,
            {"documentations": value},
            reason,
            lambda value: " | ".join(each[_TEXT] for each in value["documentations"]) or None,
            needs=[place.dataset, place.urn] if entry else [place.dataset],
            action=action,
            keeps_others=True,
            takes_away=entry is None and is_seen,
        )

    def _write_table(self, place: Place, entry: Json | None, reason: str) -> None:
        dataset = self.places.stored[place.dataset]
        if entry is None and table_copy(dataset) is None:
            return
        stored = dataset.get(TABLE_EDITS)
        ours = ("description", "lastModified")
        others = {k: v for k, v in stored.value.items() if k not in ours} if stored else {}
        self.diff.want(
            place.urn,
            TABLE_EDITS,
            stored,
            others | (as_table_edit(entry) if entry else {}),
            reason,
            lambda value: value.get("description"),
            needs=[place.dataset],
            keeps_others=True,
            takes_away=entry is None and not self._description_above(place),
        )

    def _entries(self, place: Place) -> list[Json]:
        """The entries that a reader could see here."""
        if place.column is not None:
            return entries(self.lists.get(place.urn), _ASPECT)
        copy = table_copy(self.places.stored[place.dataset])
        return [copy] if copy else []

    def _our_entries(self, stored: Stored | None) -> list[Json]:
        return [each for each in entries(stored, _ASPECT) if self.diff.owns(entry_mark(each))]

    def _our_copy(self, place: Place) -> Json | None:
        """Our earlier copy here. On a table, it may still be in the list that no page shows."""
        everywhere = [*self._entries(place), *entries(self.lists.get(place.urn), _ASPECT)]
        return next((each for each in everywhere if self.diff.owns(entry_mark(each))), None)


def _aspect_for(column: str | None) -> str:
    return TABLE_EDITS if column is None else _ASPECT


def _origin_of(copy: Json) -> tuple[str, str | None]:
    urn = detail_of(copy)["origin"]
    return column_of(urn) or (urn, None)


def _is_automatic(entry: Json) -> bool:
    """Whether another tool propagated or inferred it. An entry of ours that was edited is not."""
    [description] = entry_descriptions([entry])
    is_copy_or_guess = description.origin in (Origin.PROPAGATED, Origin.INFERRED)
    return is_copy_or_guess and DIGEST_KEY not in detail_of(entry)
