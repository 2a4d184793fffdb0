"""Works on several tables side by side."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from toolkit.display import progress
from toolkit.errors import ToolkitError
from toolkit.warehouse.databases import Database

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def run_on_tables(
    database: Database, work: Callable[[Item], Answer], items: Sequence[Item], workers: int
) -> list[Answer | ToolkitError]:
    """For each item in order, what `work` returns or the ToolkitError that it raises."""

    def attempt(item: Item) -> Answer | ToolkitError:
        try:
            return work(item)
        except ToolkitError as error:
            return error

    return [attempt(item) for item in progress(items, "Tables")]
