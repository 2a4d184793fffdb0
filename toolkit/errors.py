"""The one error type, and the checks of arguments that several calls share."""

import difflib
import importlib
from collections.abc import Collection, Iterable
from types import ModuleType
from typing import TypeVar

Item = TypeVar("Item")


class ToolkitError(Exception):
    """Something the user can put right. The message names the thing, the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of the traceback. `%tb` still gives the whole."""
        return [f"ToolkitError: {self}"]


def suggest(wanted: str, known: Iterable[str]) -> str:
    """A sentence naming the known values nearest to a wrong one, to end an error message."""
    by_folded = {name.casefold(): name for name in sorted(known)}
    if near := difflib.get_close_matches(wanted.casefold(), by_folded, n=3):
        return f"Did you mean {' or '.join(repr(by_folded[name]) for name in near)}?"
    names = [repr(name) for name in by_folded.values()]
    if not names:
        return "There are none to choose from."
    return f"Choose from {', '.join(names[:10])}{', ...' if len(names) > 10 else '.'}"


def check_known(given: Iterable[object], known: Collection[str], problem: str) -> None:
    """Refuse the first name that is not known. `problem` starts the message: "There is no X"."""
    for name in given:
        if name not in known:
            raise ToolkitError(f"{problem} {name!r}. {suggest(str(name), known)}")


def as_list(value: Item | Iterable[Item] | None) -> list[Item]:
    """The items of an argument that takes a list. A single string is one item, not its letters."""
    if value is None:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]


def missing_extra(extra: str, purpose: str) -> ToolkitError:
    """The error for a feature whose optional packages are not installed."""
    return ToolkitError(
        f"{purpose} needs the {extra!r} extra. In the toolkit's checkout, run: "
        f'pip install ".[{extra}]"'
    )


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(extra, purpose) from error
