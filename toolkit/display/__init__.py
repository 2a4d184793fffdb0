"""How results show themselves. Plots import `theme` and explorers `explorer` when first drawn."""

from toolkit.display.progress import progress
from toolkit.display.result import Result
from toolkit.display.table import show
from toolkit.display.wording import count, duration, share

__all__ = ["Result", "count", "duration", "progress", "share", "show"]
