"""The small file that an undo leaves beside a receipt, as `NAME.undone`.

The server cannot tell a domain that was deleted again from one that was never made. The note can,
and the receipt itself is never rewritten.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from toolkit.datahub.publishing.states import Outcome
from toolkit.errors import ToolkitError
from toolkit.files import write_file


class _Note(msgspec.Struct):
    format: Literal["toolkit/undo"]
    version: Literal[1]
    id: str
    outcomes: list[Outcome]


def write_note(receipt: Path, plan_id: str, outcomes: Sequence[Outcome]) -> None:
    # A receipt in a read-only folder can still be undone.
    with suppress(ToolkitError):
        note = _Note("toolkit/undo", 1, plan_id, list(outcomes))
        write_file(_beside(receipt), msgspec.json.encode(note))


def read_note(receipt: Path, plan_id: str, changes: int) -> list[Outcome] | None:
    """The outcomes of the run's last undo; None if there is no readable note of one."""
    try:
        note = msgspec.json.decode(_beside(receipt).read_bytes(), type=_Note)
    except (OSError, ValueError):
        return None
    return note.outcomes if (note.id, len(note.outcomes)) == (plan_id, changes) else None


def delete_note(receipt: Path) -> None:
    with suppress(OSError):
        _beside(receipt).unlink()


def _beside(receipt: Path) -> Path:
    return receipt.with_name(f"{receipt.name.removesuffix('.json')}.undone")
