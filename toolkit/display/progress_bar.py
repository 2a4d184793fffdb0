"""The one progress bar."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, with a bar once that takes a second. TQDM_DISABLE=1 hides it."""
    # A notebook shows stderr on red, and keeps the red strip after the bar has gone.
    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    yield from tqdm(items, desc=label, total=total, delay=1, leave=False, file=stream)
