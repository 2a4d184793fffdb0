"""The one progress bar."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, with a bar on stderr once that takes a second. TQDM_DISABLE=1 hides it."""
    yield from tqdm(items, desc=label, total=total, delay=1, leave=False)
