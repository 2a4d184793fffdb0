"""A plan: the difference between some results and a live server."""

import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec
import polars as pl

from toolkit.datahub import planning
from toolkit.datahub.changes import Change
from toolkit.datahub.client import Client, Connected, Json, client_of, entity_type
from toolkit.datahub.publishing.receipt import Receipt
from toolkit.datahub.publishing.record import SUBJECTS, Record, as_frame, tally, tally_lines
from toolkit.display import Preview, Result, count
from toolkit.errors import ToolkitError
from toolkit.files import StrPath, write_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Result):
    """What publishing would create, update, remove, leave unchanged or skip, and why."""

    client: Client
    record: Record

    @cached_property
    def frame(self) -> pl.DataFrame:
        """`urn`, `aspect`, `action`, `before`, `after` and `reason` for each aspect considered."""
        return as_frame(self.record.changes)

    @property
    def server(self) -> str:
        """The URL of the server that it was made against."""
        return self.record.server

    @property
    def writes(self) -> tuple[Change, ...]:
        """The changes that `apply` would write."""
        return tuple(change for change in self.record.changes if change.value is not None)

    @property
    def skipped(self) -> pl.DataFrame:
        """The rows that will not be written although the results ask for them."""
        return self.frame.filter(action="skip").drop("action")

    def apply(self, receipt: StrPath | Literal[False] = "receipts") -> Receipt:
        """Write the changes, except where someone has edited since, and read them back.

        Args:
            receipt: The folder or the .json file in which to save the receipt before the first
                write. False saves none.
        """
        record = msgspec.structs.replace(self.record, changes=self.writes, notes=())
        return Receipt.start(self.client, record, receipt)

    def save(self, path: StrPath) -> Path:
        """Write the plan as JSON, for review and for `Plan.load`."""
        return self.record.save(path, "plan")

    @classmethod
    def load(cls, path: StrPath, hub: Connected) -> "Plan":
        """Read a saved plan. `hub` must be the server that it was made against."""
        client = client_of(hub)
        return cls(client, Record.load(path, "plan", client))

    def proposals(self) -> list[Json]:
        """The writes as DataHub's change proposals, each with its precondition."""
        return [
            {
                "entityType": entity_type(write.urn),
                "entityUrn": write.urn,
                "changeType": "UPSERT",
                "aspectName": write.aspect,
                "aspect": {"json": write.value},
                "systemMetadata": {"runId": write.run_id},
                "headers": write.headers,
            }
            for write in (change.write(self.record.id, change.stored) for change in self.writes)
        ]

    def export(self, path: StrPath) -> Path:
        """Write `proposals` as a metadata file for DataHub's file source."""
        return write_file(path, msgspec.json.format(msgspec.json.encode(self.proposals())))

    def summary(self) -> str:
        return "\n".join([self._finding(), *tally_lines(self.frame, "action"), *self.record.notes])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """What would happen to each kind of metadata."""
        from toolkit.datahub.publishing.plot import plot_tally

        return plot_tally(tally(self.frame, "action"), self._finding(), ax)

    def _finding(self) -> str:
        total = len(self.writes)
        return (
            f"Plan for {self.client.name}: {count(total, 'change') if total else 'nothing to do'}."
        )

    def _preview(self) -> Preview:
        # A few rows of each kind say more than the first ten of one.
        rank = pl.int_range(pl.len()).over("aspect", "action")
        telling = self.frame.filter(pl.col("action") != "unchanged").sort(rank, maintain_order=True)
        return Preview(telling, rest=".frame holds them all")


def make_plan(client: Client, results: Iterable[object], overwrite: bool) -> Plan:
    planner = planning.Planner(client, overwrite)
    planning.plan_results(planner, results)
    if planner.unmatched and not planner.changes:
        first = planner.unmatched[0]
        raise ToolkitError(
            f"Nothing in these results matches {client.name}. Take {first.urn}: {first.reason}"
        )
    order = {aspect: position for position, aspect in enumerate(SUBJECTS)}
    changes = sorted([*planner.changes.values(), *planner.unmatched], key=lambda c: order[c.aspect])
    plan_id = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(4)}"
    remarks = tuple(planner.notes), tuple(planner.unmeasured)
    return Plan(client, Record(plan_id, client.url, client.identity, tuple(changes), *remarks))
