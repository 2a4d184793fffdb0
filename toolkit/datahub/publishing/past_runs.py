"""The runs that a folder of receipts records, by time and content."""

import codecs
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import polars as pl

from toolkit.datahub.changes import EVENT
from toolkit.datahub.client import Connected, client_of
from toolkit.datahub.publishing.receipt import read_back
from toolkit.datahub.publishing.record import MAX_RECORD_BYTES, SUBJECTS, Record
from toolkit.datahub.publishing.states import AFTER_UNDO, IN_PLACE, Outcome
from toolkit.datahub.publishing.undo_note import read_note
from toolkit.display import Preview, Result, count
from toolkit.errors import ToolkitError
from toolkit.files import StrPath, as_path, read_bytes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS: dict[str, Any] = {
    "run": pl.String,
    "time": pl.Datetime("us", "UTC"),
    "changes": pl.Int64,
    "content": pl.String,
    "state": pl.String,
    "results_only": pl.Boolean,
    "server": pl.String,
    "path": pl.String,
}
_PLOTTED_RUNS = 20


class _Change(msgspec.Struct, gc=False):
    aspect: str
    action: str


class _Contents(msgspec.Struct):
    """As much of a receipt, of any version, as a list of them needs."""

    format: Literal["toolkit/receipt"]
    id: str
    server: str
    server_identity: str
    changes: list[_Change]

    @property
    def results_only(self) -> bool:
        return all(change.aspect == EVENT for change in self.changes)


@dataclass(frozen=True, repr=False, eq=False)
class PastRuns(Result):
    """The runs in a folder of receipts, newest first.

    Attributes:
        frame: `run` (the receipt's name), `time`, `changes`, `content`, `state`, `results_only`,
            `server` and `path`.
        folder: Where the receipts are.
        notes: The files that were left out, and why.
    """

    frame: pl.DataFrame
    folder: Path
    notes: tuple[str, ...] = ()

    @property
    def main(self) -> pl.DataFrame:
        """The runs that did more than add freshness results."""
        return self.frame.filter(~pl.col("results_only"))

    def summary(self) -> str:
        if self.frame.is_empty():
            return "\n".join([f"No past runs in {self.folder}.", *self.notes])
        lines = [f"{count(self.frame.height, 'past run')} in {self.folder}."]
        if routine := self.frame.height - self.main.height:
            lines.append(f"{routine:,} of them only added freshness results.")
        return "\n".join([*lines, *self.notes])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The size of each of the latest runs that did more than add freshness results."""
        from toolkit.display import bar_chart

        runs = self.main.head(_PLOTTED_RUNS)
        labels = runs["time"].dt.strftime("%Y-%m-%d %H:%M:%S UTC").to_list()
        states = runs["state"].fill_null("")
        series = {
            state: runs.select(pl.when(states == state).then("changes").otherwise(0))
            .to_series()
            .to_list()
            for state in states.unique(maintain_order=True)
        }
        title = f"{runs.height:,} of {count(self.frame.height, 'past run')}"
        return bar_chart(ax, title, labels, series, unit="changes")

    def _preview(self) -> Preview:
        shown = self.main.select("run", "time", "content", "state")
        return Preview(shown, rest=".frame holds them all")


def list_receipts(folder: StrPath = "receipts", hub: Connected | None = None) -> PastRuns:
    """List the runs in a folder of receipts.

    Args:
        folder: Where `apply` saved them.
        hub: Lists only this server's runs, and asks it what of each is in place.

    Returns:
        The runs, newest first. Without a hub, only a run that was undone has a `state`.

    Example:
        >>> from toolkit.datahub import list_receipts
        >>> list_receipts("elsewhere")
        No past runs in elsewhere.
    """
    folder, client = as_path(folder), None if hub is None else client_of(hub)
    if folder.is_file():
        raise ToolkitError(f"{folder} is a file. Name the folder that holds the receipts.")
    rows, unreadable, elsewhere = [], [], 0
    for path in sorted(folder.glob("*.json")):
        try:
            run = _read_contents(path)
            if client and run.server_identity != client.identity:
                elsewhere += 1
                continue
            # Asking the server about each of a year's hourly runs would take minutes.
            record = (
                Record.load(path, "receipt", client) if client and not run.results_only else None
            )
            row = _row(path, run)
        except (ToolkitError, ValueError, RecursionError):
            unreadable.append(path.name)
            continue
        if client and record:
            outcomes = read_back(client, record, path).outcomes
        else:
            outcomes = tuple(read_note(path, run.id, len(run.changes)) or ())
        rows.append(row | {"state": _state(set(outcomes))})
    # A run's id gives its time to the second, so the files' own times break ties.
    rows.sort(key=lambda row: (row["time"], row["saved"]), reverse=True)
    notes = []
    if elsewhere:
        notes.append(f"Left out: {count(elsewhere, 'run')} on other servers.")
    if unreadable:
        files = count(len(unreadable), "file")
        notes.append(f"Left out, as damaged or not a receipt: {files}, such as {unreadable[0]}.")
    return PastRuns(pl.DataFrame(rows, _COLUMNS), folder, tuple(notes))


def _read_contents(path: Path) -> _Contents:
    content = read_bytes(path, "receipt", MAX_RECORD_BYTES).removeprefix(codecs.BOM_UTF8)
    return msgspec.json.decode(content, type=_Contents)


def _row(path: Path, run: _Contents) -> dict[str, Any]:
    planned = datetime.strptime(run.id.partition("-")[0], "%Y%m%dT%H%M%SZ")
    return {
        "run": path.stem,
        "time": planned.replace(tzinfo=UTC),
        "changes": len(run.changes),
        "content": _content(run.changes),
        "results_only": run.results_only,
        "server": run.server,
        "path": str(path),
        "saved": path.stat().st_mtime_ns,
    }


def _content(changes: list[_Change]) -> str:
    """Such as "domains: 3, domain assignments: 57 (2 removed)"."""
    subjects = [SUBJECTS.get(change.aspect, change.aspect) for change in changes]
    removed = Counter(
        subject
        for subject, change in zip(subjects, changes, strict=True)
        if change.action == "remove"
    )
    return ", ".join(
        f"{subject}: {total:,}" + (f" ({removed[subject]:,} removed)" if removed[subject] else "")
        for subject, total in Counter(subjects).items()
    )


def _state(outcomes: set[Outcome]) -> str | None:
    if not outcomes:
        return None
    if outcomes & AFTER_UNDO:
        return "undone" if outcomes == {Outcome.UNDONE} else "partly undone"
    if outcomes <= IN_PLACE:
        return "in place"
    return "partly in place" if outcomes & IN_PLACE else "not in place"
