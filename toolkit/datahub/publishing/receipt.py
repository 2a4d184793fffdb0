"""A receipt: what a run set out to write, and what became of each change."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import polars as pl

from toolkit.datahub.changes import EVENT, Change
from toolkit.datahub.client import Client, Connected, client_of, entity_type
from toolkit.datahub.publishing.record import Record, as_frame, tally, tally_lines
from toolkit.datahub.publishing.states import AFTER_UNDO, IN_PLACE, Outcome
from toolkit.datahub.publishing.undo import edits_to_restore, undo
from toolkit.datahub.publishing.undo_note import delete_note, read_note, write_note
from toolkit.datahub.publishing.writer import apply, inspect
from toolkit.display import Preview, Result, count
from toolkit.errors import ToolkitError
from toolkit.files import StrPath, as_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The outcomes that call for a word of advice.
_REMEDIES: dict[str, str] = {
    Outcome.CONFLICT: "Someone changed this since the plan was made, and their edit stays. "
    "Plan again.",
    Outcome.HIDDEN: "Written, but readers do not see it. Since the plan was made, its column or "
    "table has been given another description, or has gone.",
    Outcome.NOT_APPLIED: "Not on the server. finish() writes it.",
    Outcome.SPARED: "A person or a later run has changed it or now uses it, so it stays. "
    "Undo later runs first.",
    Outcome.NOT_ALLOWED: "The token's user lacks the Delete Entity privilege, so it stays. "
    "Delete it in DataHub, or undo again with an Admin's token.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Receipt(Result):
    """The outcome of each write of a plan. The file at `path` holds what undoing them needs.

    It tells of one moment. `finish`, `undo` and `load` each return a newer one.
    """

    _client: Client
    record: Record
    path: Path | None
    outcomes: tuple[Outcome, ...] = ()

    @staticmethod
    def load(path: StrPath, hub: Connected) -> "Receipt":
        """Read a saved receipt, and ask the server what is in place.

        Args:
            path: The receipt's file.
            hub: The server that the run wrote to.

        Returns:
            A receipt that can be finished or undone.

        Example:
            >>> project = tk.load_dbt("data/samples/target")
            >>> with tk.sandbox(project) as hub:
            ...     path = hub.plan(tk.compare_domains(project).choose("fqn")).apply().path
            ...     set(tk.Receipt.load(path, hub).frame["outcome"])
            {'applied'}
        """
        client, path = client_of(hub), as_path(path).absolute()
        return read_back(client, Record.load(path, "receipt", client), path)

    @property
    def frame(self) -> pl.DataFrame:
        """The plan's writes, each with its `outcome`."""
        outcome = pl.Series("outcome", list(map(str, self.outcomes)), pl.String)
        remedy = outcome.replace_strict(_REMEDIES, default=None, return_dtype=pl.String)
        return as_frame(self.record.changes).with_columns(
            outcome, reason=pl.coalesce(remedy, "reason")
        )

    @property
    def conflicts(self) -> pl.DataFrame:
        """The changes that could not be written or undone, or that readers do not see."""
        blocked = [Outcome.CONFLICT, Outcome.HIDDEN, Outcome.SPARED, Outcome.NOT_ALLOWED]
        return self.frame.filter(pl.col("outcome").is_in(blocked))

    @property
    def is_undone(self) -> bool:
        """Whether the run was undone, wholly or in part."""
        return not AFTER_UNDO.isdisjoint(self.outcomes)

    def finish(self) -> Self:
        """Write whatever has not landed, and read everything back.

        Returns:
            A new receipt, with what is now in place.

        Example:
            >>> project = tk.load_dbt("data/samples/target")
            >>> with tk.sandbox(project) as hub:
            ...     receipt = hub.plan(tk.compare_domains(project).choose("fqn")).apply()
            ...     set(receipt.undo().finish().frame["outcome"])
            {'applied'}
        """
        _check_may_write(self._client, self.record.changes)
        return self._apply()

    def undo(self) -> Self:
        """Restore what was there before the run, except where it has been edited since.

        Returns:
            A new receipt. Its `conflicts` are the changes that stay.

        Example:
            >>> project = tk.load_dbt("data/samples/target")
            >>> with tk.sandbox(project) as hub:
            ...     receipt = hub.plan(tk.compare_domains(project).choose("fqn")).apply()
            ...     set(receipt.undo().frame["outcome"])
            {'undone'}
        """
        changes = self.record.changes
        _check_may_write(self._client, edits_to_restore(self._client, changes, self.record.id))
        with self._saying_how_to_go_on(is_undo=True):
            self._note_undo([Outcome.UNKNOWN] * len(changes))
            outcomes = undo(self._client, changes, self.record.id)
            self._note_undo(outcomes)
        return replace(self, outcomes=tuple(outcomes))

    def summary(self) -> str:
        totals = Counter(map(str, self.outcomes))
        remedies = [
            f"{count(totals[outcome], 'change')}, {outcome}: {remedy}"
            for outcome, remedy in _REMEDIES.items()
            if totals[outcome]
        ]
        return "\n".join([self.finding(), *tally_lines(self.frame, "outcome"), *remedies])

    def finding(self) -> str:
        outcomes, server = self.outcomes, self._client.name
        if not outcomes:
            return f"Nothing to write to {server}."
        state, counted = ("undone", {Outcome.UNDONE}) if self.is_undone else ("in place", IN_PLACE)
        done = sum(outcome in counted for outcome in outcomes)
        return f"{done:,} of {count(len(outcomes), 'change')} {state} in {server}."

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """What happened to each kind of metadata."""
        from toolkit.datahub.publishing.plot import plot_tally

        return plot_tally(tally(self.frame, "outcome"), self.finding(), ax)

    def _apply(self) -> Self:
        with self._saying_how_to_go_on(is_undo=False):
            if self.path:
                delete_note(self.path)
            outcomes = apply(self._client, self.record.changes, self.record.id)
            done = replace(self, outcomes=tuple(outcomes))
            if Outcome.NOT_APPLIED in outcomes:
                lost = done.frame.filter(outcome=Outcome.NOT_APPLIED)["urn"]
                raise ToolkitError(
                    f"{self._client.name} accepted {count(len(lost), 'write')} that it does not "
                    f"show, such as to {lost[0]}. Check its logs and any proxy in front of it."
                )
        return done

    def _note_undo(self, outcomes: list[Outcome]) -> None:
        if self.path:
            write_note(self.path, self.record.id, outcomes)

    @contextmanager
    def _saying_how_to_go_on(self, is_undo: bool) -> Iterator[None]:
        try:
            yield
        except ToolkitError as error:
            raise ToolkitError(f"{error}\n{_how_to_go_on(self.path, is_undo)}") from None
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"Interrupted. {_how_to_go_on(self.path, is_undo)}") from None

    def _preview(self) -> Preview:
        open_rows = self.frame.filter(pl.col("outcome").is_in(list(_REMEDIES)))
        return Preview(open_rows.drop("action"), rest=".frame holds them all")


def start_run(client: Client, record: Record, where: StrPath | Literal[False]) -> Receipt:
    """Save a receipt in a folder or a .json file, and only then write its changes."""
    _check_may_write(client, record.changes)
    path = None
    if where is not False and record.changes:
        path = as_path(where).absolute()
        path = path if path.suffix == ".json" else path / f"{record.id}.json"
        if path.is_file() and Record.load(path, "receipt", client).id != record.id:
            raise ToolkitError(f"{path} is needed to undo an earlier run. Name another file.")
        record.save(path, "receipt")
    return Receipt(client, record, path)._apply()


def read_back(client: Client, record: Record, path: Path) -> Receipt:
    """A saved run's receipt, with the outcomes that the server and any note of an undo show."""
    outcomes = inspect(client, record.changes, record.id)
    if noted := read_note(path, record.id, len(outcomes)):
        outcomes = list(map(_since_undo, record.changes, outcomes, noted))
        if AFTER_UNDO.isdisjoint(outcomes):
            # All of it is in place after all.
            delete_note(path)
    return Receipt(client, record, path, tuple(outcomes))


def _check_may_write(client: Client, changes: Sequence[Change]) -> None:
    client.check_may_write({entity_type(change.urn) for change in changes})


def _since_undo(change: Change, on_server: Outcome, noted: Outcome) -> Outcome:
    """The outcome of a change of a run that was undone, given what the server shows of it now."""
    if change.aspect == EVENT and noted is Outcome.UNDONE:
        # The index of a time series goes on showing a deleted result for a while.
        return noted
    if noted in (Outcome.SPARED, Outcome.NOT_ALLOWED):
        return Outcome.UNDONE if on_server is Outcome.NOT_APPLIED else noted
    return on_server if on_server in (Outcome.APPLIED, Outcome.HIDDEN) else Outcome.UNDONE


def _how_to_go_on(path: Path | None, is_undo: bool) -> str:
    if path is None and is_undo:
        return "Some changes may have been undone. Call undo() again for the rest."
    if path is None:
        return "Some changes may have landed. Plan again to see what is left."
    quoted, loaded = shlex.quote(str(path)), f"tk.Receipt.load({str(path)!r}, hub)"
    if is_undo:
        return (
            f"Some changes may have been undone. The receipt is in {path}\n"
            f"To undo the rest: toolkit undo {quoted}\n"
            f"In Python: {loaded}.undo()"
        )
    return (
        f"Some changes may have landed. The receipt is in {path}\n"
        f"To write the rest: toolkit apply --resume {quoted}\n"
        f"To take them back: toolkit undo {quoted}\n"
        f"In Python: {loaded}, then finish() or undo()"
    )
