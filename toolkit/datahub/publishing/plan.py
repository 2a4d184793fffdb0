"""A plan: the difference between some results and a live server."""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec
import polars as pl
from msgspec.structs import replace

from toolkit.datahub import planning
from toolkit.datahub.changes import Change
from toolkit.datahub.client import Client, Connected, Json, client_of, entity_type
from toolkit.datahub.publishing.receipt import Receipt, start_run
from toolkit.datahub.publishing.record import SUBJECTS, Record, as_frame, tally, tally_lines
from toolkit.display import Preview, Result, count
from toolkit.files import StrPath, write_file
from toolkit.urns import short_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from toolkit.dbt import Project

# A missing catalog can give every table a problem. The summary has this many; the rows have all.
_SHOWN = 3
_REFUSED = "Refused, as one of many removals."
_HOW_TO_ALLOW = (
    "None of those removals is written. Review them with `toolkit plan`. If they are meant, run "
    "`toolkit apply --allow-removals` once, or give the plug-in `allow_removals: true`."
)


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Result):
    """What publishing would create, update, remove, leave unchanged or skip, and why.

    >>> project = tk.load_dbt("data/samples/target")
    >>> with tk.sandbox(project) as hub:
    ...     plan = hub.plan(tk.compare_domains(project).choose("fqn"))
    ...     path = plan.require_tables(project).limit_removals().save("plan.json")
    ...     receipt = tk.Plan.load(path, hub).apply()
    >>> receipt.frame["outcome"].unique().to_list()
    ['applied']
    """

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
        """The changes to what DataHub shows that `apply` would make."""
        return tuple(change for change in self._to_send if not change.adopts)

    @property
    def skipped(self) -> pl.DataFrame:
        """The rows that are left as they are, although the results differ."""
        return self.frame.filter(action="skip").drop("action")

    @property
    def problems(self) -> tuple[str, ...]:
        """Sentences on what was kept or not checked because an input is missing."""
        return self.record.problems

    def apply(self, receipt: StrPath | Literal[False] = "receipts") -> Receipt:
        """Write the changes, except where someone has edited since, and read them back.

        Args:
            receipt: The folder or the .json file in which to save the receipt before the first
                write. False saves none.

        Returns:
            The receipt, with the outcome of each write. Its `undo` takes them back.
        """
        record = replace(self.record, changes=self._to_send, notes=(), problems=())
        return start_run(self.client, record, receipt)

    def limit_removals(self) -> "Plan":
        """This plan without its removals of any kind of which it removes too many.

        Too many is more than ten, and more than a tenth of what the project has published.

        Returns:
            A plan that skips those removals, and says so in its `problems`.
        """
        excessive = planning.mass_removals(self.client, self.record.changes)
        changes = tuple(
            Change(each.urn, each.aspect, "skip", _REFUSED, each.before, each.after)
            if each.takes_away and each.aspect in excessive
            else each
            for each in self.record.changes
        )
        refusals = (f"{finding} {_HOW_TO_ALLOW}" for finding in excessive.values())
        problems = (*self.problems, *refusals)
        return Plan(self.client, replace(self.record, changes=changes, problems=problems))

    def require_checks(self, project: "Project | None") -> "Plan":
        """This plan, with a problem for each of the project's published checks that it lacks.

        Returns:
            A plan with a skipped row for each such check.
        """
        return self._with_problems(planning.unrun_checks(self.client, self.record.changes, project))

    def require_tables(self, project: "Project") -> "Plan":
        """This plan, with a problem for each table that DataHub ingested and the manifest lacks.

        Returns:
            A plan with a skipped row for each such table.
        """
        return self._with_problems(planning.lacking_tables(self.client, project))

    def save(self, path: StrPath) -> Path:
        """Write the plan as JSON, for review and for `Plan.load`, and return the path."""
        return self.record.save(path, "plan")

    @classmethod
    def load(cls, path: StrPath, hub: Connected) -> "Plan":
        """The plan in a saved file. `hub` must be the server that it was made against."""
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
            for write in (change.write(self.record.id, change.stored) for change in self._to_send)
        ]

    def export(self, path: StrPath) -> Path:
        """Write `proposals` as a metadata file for DataHub's file source, and return the path."""
        return write_file(path, msgspec.json.format(msgspec.json.encode(self.proposals())))

    def finding(self) -> str:
        changes = count(len(self.writes), "change") if self.writes else "nothing to do"
        return f"Plan for {self.client.name}: {changes}."

    def summary(self) -> str:
        lines = [self.finding(), *tally_lines(self.frame, "action")]
        if adopted := sum(change.adopts for change in self.record.changes):
            lines.append(
                f"Applying also marks {count(adopted, 'earlier write')} as this project's."
            )
        return "\n".join([*lines, *self.record.notes, *self.problems])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw what would happen to each kind of metadata, and return the axes."""
        from toolkit.datahub.publishing.plot import plot_tally

        return plot_tally(tally(self.frame, "action"), self.finding(), ax)

    @cached_property
    def _to_send(self) -> tuple[Change, ...]:
        return tuple(change for change in self.record.changes if change.value is not None)

    def _with_problems(self, rows: list[Change]) -> "Plan":
        changes, problems = (*self.record.changes, *rows), (*self.problems, *_sentences(rows))
        return Plan(self.client, replace(self.record, changes=changes, problems=problems))

    def _preview(self) -> Preview:
        # A few rows of each kind say more than the first ten of one.
        rank = pl.int_range(pl.len()).over("aspect", "action")
        rows = self.frame.filter(pl.col("action") != "unchanged").sort(rank, maintain_order=True)
        return Preview(rows, rest=".frame holds them all")


def make_plan(client: Client, results: Iterable[object], overwrite: bool) -> Plan:
    """The plan of `Hub.plan`."""
    diff = planning.compare(client, results, overwrite)
    order = {aspect: position for position, aspect in enumerate(SUBJECTS)}
    changes = sorted([*diff.changes, *diff.unmatched], key=lambda change: order[change.aspect])
    plan_id = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(4)}"
    notes, problems = tuple(dict.fromkeys(diff.notes)), _sentences(diff.problems)
    record = Record(plan_id, client.url, client.identity, tuple(changes), notes, problems)
    return Plan(client, record)


def _sentences(problems: Iterable[Change]) -> tuple[str, ...]:
    """The commonest reasons for each kind of metadata, with what each of them applies to."""
    names: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for change in problems:
        names[SUBJECTS[change.aspect]][change.reason].append(short_name(change.urn))
    lines = []
    for subject, by_reason in names.items():
        reasons = sorted(by_reason, key=lambda reason: -len(by_reason[reason]))
        for reason in reasons[:_SHOWN]:
            lines.append(f"Problem with {subject}, for {_first_few(by_reason[reason])}: {reason}")
        if others := len(reasons[_SHOWN:]):
            lines.append(f"Not shown: {count(others, 'more problem')} with {subject}.")
    return tuple(lines)


def _first_few(names: list[str]) -> str:
    rest = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + rest
