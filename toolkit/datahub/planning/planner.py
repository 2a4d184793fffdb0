"""What the three kinds of result share: finding their datasets, and yielding to people."""

import time
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from toolkit.datahub.changes import (
    UNDONE,
    Action,
    Change,
    has_value,
    is_mark_of,
    written_by_toolkit,
)
from toolkit.datahub.client import Aspects, Client, Json, Stored
from toolkit.datahub.lineage import plain_path
from toolkit.datahub.planning.nearest import DatasetIndex
from toolkit.errors import ToolkitError
from toolkit.urns import dataset_parts

LEFT_ALONE = "Someone else set this; overwrite=True replaces it."


class Planner:
    """Collects the changes of one plan."""

    def __init__(self, client: Client, overwrite: bool) -> None:
        self.client = client
        self.overwrite = overwrite
        self.millis = int(time.time() * 1000)
        self.changes: dict[tuple[str, str], Change] = {}
        self.unmatched: list[Change] = []
        self.notes: list[str] = []
        self.unmeasured: list[str] = []

    def datasets(self, urns: Iterable[str], *aspects: str) -> dict[str, Aspects]:
        """Those of these datasets that the server has, and has not soft-deleted."""
        valid = (urn for urn in urns if dataset_parts(urn))
        found = self.client.read(valid, ["datasetKey", "status", *aspects])
        return {urn: held for urn, held in found.items() if not is_deleted(held)}

    def with_twins(self, urns: Iterable[str], *aspects: str) -> dict[str, Aspects]:
        """`datasets`, and their siblings too."""
        found = self.datasets(urns, "siblings", *aspects)
        twins = (twin for held in found.values() for twin in twins_of(held) if twin not in found)
        return found | self.datasets(twins, "siblings", *aspects)

    def want(
        self,
        urn: str,
        aspect: str,
        held: Stored | None,
        value: Json,
        reason: str,
        describe: Callable[[Json], str | None],
        *,
        needs: Iterable[str] = (),
        keeps_others: bool = False,
        action: Action | None = None,
        makes_entity: bool = False,
        shared: bool = False,
    ) -> Change:
        """Plan to write `value`, unless that is done or is not ours to do.

        `keeps_others` says that the value includes whatever others have put in the aspect.
        """
        before, after = describe(held.value) if held else None, describe(value)
        if has_value(held, value):
            return self.add(Change(urn, aspect, "unchanged", "Already so.", before, after))
        if held and not self.overwrite and not written_by_toolkit(held):
            if not keeps_others and not has_value(held, {}):
                return self.add(Change(urn, aspect, "skip", LEFT_ALONE, before, after))
            if held.run_id != UNDONE and is_mark_of(held.last_run_id, value):
                reason = "Someone removed this since we wrote it; overwrite=True writes it again."
                return self.add(Change(urn, aspect, "skip", reason, before, after))
        action = action or ("remove" if after is None else "create" if before is None else "update")
        return self.add(
            Change(
                urn,
                aspect,
                action,
                reason,
                before,
                after,
                held,
                value,
                needs=tuple(needs),
                makes_entity=makes_entity,
                shared=shared,
            )
        )

    def add(self, change: Change) -> Change:
        earlier = self.changes.setdefault((change.urn, change.aspect), change)
        if (earlier.value, earlier.after) != (change.value, change.after):
            raise ToolkitError(
                f"Two results disagree about the {change.aspect} of {change.urn}: "
                f"{earlier.after!r} and {change.after!r}. Plan with one of them."
            )
        return change

    def miss(self, urn: str, aspect: str, after: str | None, reason: str | None = None) -> None:
        """Skip what the server does not have, since a write would make a ghost of it."""
        reason = reason or self.index.explain(urn)
        self.unmatched.append(Change(urn, aspect, "skip", reason, after=after))

    @cached_property
    def index(self) -> DatasetIndex:
        return DatasetIndex(urn for urn, _ in self.client.scroll("dataset", []))


def field(held: Aspects | None, aspect: str, name: str) -> Any:
    """One field of one of an entity's aspects, or None."""
    return held[aspect].value.get(name) if held and aspect in held else None


def by_name(held: Aspects, aspect: str = "schemaMetadata") -> dict[str, Json]:
    """A schema's fields, or people's edits to them, by their paths and by their plain names."""
    listed = "fields" if aspect == "schemaMetadata" else "editableSchemaFieldInfo"
    paths = {each["fieldPath"]: each for each in field(held, aspect, listed) or ()}
    return {plain_path(path): each for path, each in paths.items()} | paths


def is_deleted(held: Aspects | None) -> bool:
    return bool(field(held, "status", "removed"))


def twins_of(held: Aspects | None) -> list[str]:
    return field(held, "siblings", "siblings") or []
