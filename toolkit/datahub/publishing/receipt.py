"""A receipt: what a run set out to write, and what the server shows of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from toolkit.datahub.changes import Change
from toolkit.datahub.publishing.record import Record, as_frame, tally, tally_lines
from toolkit.datahub.publishing.writer import CONFLICT, PENDING, RESTORED, SPARED, Writer
from toolkit.display import Preview, Result, count
from toolkit.errors import ToolkitError
from toolkit.files import StrPath, as_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from toolkit.datahub.hub import Hub

_REMEDIES = {
    CONFLICT: "Someone changed this since the plan was made, and their edit stays. Plan again.",
    PENDING: "Not on the server. finish() writes it.",
    SPARED: "Someone has changed it or now uses it, so it stays.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Receipt(Result):
    """The outcome of each write of a plan. The file at `path` holds what undoing them needs."""

    hub: "Hub"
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
    def load(cls, path: StrPath, hub: "Hub") -> "Receipt":
        """Read a saved receipt, and ask the server what landed. `hub` must be that server."""
        record = Record.load(path, "receipt", hub)
        return cls(
            hub, record, as_path(path), Writer(hub.client, record.id).inspect(record.changes)
        )

    def finish(self) -> "Receipt":
        """Write whatever has not landed, and read everything back."""
        done = self._run(Writer.apply, "finish() it or undo() it")
        if lost := done.outcomes.count(PENDING):
            raise ToolkitError(
                f"{self.hub.name} accepted {count(lost, 'write')} that it does not show, such as "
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
            outcomes = act(Writer(self.hub.client, self.record.id), self.record.changes)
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
            return f"Nothing to write to {self.hub.name}."
        done = sum(outcome not in _REMEDIES for outcome in self.outcomes)
        state = "undone" if {RESTORED, SPARED} & {*self.outcomes} else "in place"
        return f"{done:,} of {count(len(self.outcomes), 'change')} {state} in {self.hub.name}."

    def _preview(self) -> Preview:
        open_rows = self.frame.filter(pl.col("outcome").is_in(list(_REMEDIES)))
        return Preview(open_rows.drop("action"), rest=".frame holds them all")
