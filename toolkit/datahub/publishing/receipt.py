"""A receipt: what a run set out to write, and what the server shows of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import polars as pl

from toolkit.datahub.changes import Change
from toolkit.datahub.client import Client, Connected, client_of
from toolkit.datahub.publishing.record import Record, as_frame, tally, tally_lines
from toolkit.datahub.publishing.writer import CONFLICT, PENDING, RESTORED, SPARED, Writer
from toolkit.display import Preview, Result, count
from toolkit.errors import ToolkitError
from toolkit.files import StrPath, as_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REMEDIES = {
    CONFLICT: "Someone changed this since the plan was made, and their edit stays. Plan again.",
    PENDING: "Not on the server. finish() writes it.",
    SPARED: "Someone has changed it or now uses it, so it stays.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Receipt(Result):
    """The outcome of each write of a plan. The file at `path` holds what undoing them needs."""

    client: Client
    record: Record
    path: Path | None
    outcomes: Sequence[str] = ()

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The plan's writes, each with its `outcome`."""
        outcome = pl.Series("outcome", self.outcomes, pl.String)
        remedy = outcome.replace_strict(_REMEDIES, default=None, return_dtype=pl.String)
        return as_frame(self.record.changes).with_columns(
            outcome, reason=pl.coalesce(remedy, "reason")
        )

    @property
    def conflicts(self) -> pl.DataFrame:
        """The changes that were not written, or not undone, because of someone else's edit."""
        return self.frame.filter(pl.col("outcome").is_in([CONFLICT, SPARED]))

    @classmethod
    def start(cls, client: Client, record: Record, where: StrPath | Literal[False]) -> "Receipt":
        """Save the receipt in a folder or a .json file, and only then write its changes."""
        path = None
        if where is not False and record.changes:
            path = as_path(where).absolute()
            path = path if path.suffix == ".json" else path / f"{record.id}.json"
            if path.is_file() and Record.load(path, "receipt", client).id != record.id:
                raise ToolkitError(f"{path} is needed to undo an earlier run. Name another file.")
            record.save(path, "receipt")
        return cls(client, record, path).finish()

    @classmethod
    def load(cls, path: StrPath, hub: Connected) -> "Receipt":
        """Read a saved receipt, and ask the server what landed. `hub` must be that server."""
        client = client_of(hub)
        record = Record.load(path, "receipt", client)
        return cls(client, record, as_path(path), Writer(client, record.id).inspect(record.changes))

    def finish(self) -> "Receipt":
        """Write whatever has not landed, and read everything back."""
        done = self._run(Writer.apply, "finish() it or undo() it")
        if lost := done.outcomes.count(PENDING):
            raise ToolkitError(
                f"{self.client.name} accepted {count(lost, 'write')} that it does not show, such as "
                f"to {done.frame.filter(outcome=PENDING)['urn'][0]}. Check its logs and any proxy "
                f"in front of it. {self._way_on('finish() it or undo() it')}"
            )
        return done

    def undo(self) -> "Receipt":
        """Restore what was there before. The result lists the later edits that were spared."""
        return self._run(Writer.undo, "undo() it again")

    def summary(self) -> str:
        remedies = [
            f"{count(self.outcomes.count(outcome), 'change')}, {outcome}: {remedy}"
            for outcome, remedy in _REMEDIES.items()
            if outcome in self.outcomes
        ]
        return "\n".join([self._finding(), *tally_lines(self.frame, "outcome"), *remedies])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """What happened to each kind of metadata."""
        from toolkit.datahub.publishing.plot import plot_tally

        return plot_tally(tally(self.frame, "outcome"), self._finding(), ax)

    def _run(self, act: Callable[[Writer, Sequence[Change]], list[str]], then: str) -> "Receipt":
        try:
            outcomes = act(Writer(self.client, self.record.id), self.record.changes)
        except ToolkitError as error:
            raise ToolkitError(f"{error} {self._way_on(then)}") from None
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(self._way_on(then))
            raise
        return replace(self, outcomes=tuple(outcomes))

    def _way_on(self, then: str) -> str:
        if self.path is None:
            return "Some changes may have landed. Plan again to see what is left."
        return f"tk.Receipt.load({str(self.path)!r}, hub) shows what landed; you can then {then}."

    def _finding(self) -> str:
        if not self.outcomes:
            return f"Nothing to write to {self.client.name}."
        done = sum(outcome not in _REMEDIES for outcome in self.outcomes)
        state = "undone" if {RESTORED, SPARED} & {*self.outcomes} else "in place"
        return f"{done:,} of {count(len(self.outcomes), 'change')} {state} in {self.client.name}."

    def _preview(self) -> Preview:
        open_rows = self.frame.filter(pl.col("outcome").is_in(list(_REMEDIES)))
        return Preview(open_rows.drop("action"), rest=".frame holds them all")
