"""Many settings side by side, and the smallest that does nearly as well as any."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from toolkit.display import Result, count
from toolkit.errors import ToolkitError
from toolkit.files import StrPath
from toolkit.lineage import Lineage
from toolkit.propagation.engine import UNLIMITED, narrowed
from toolkit.propagation.network import DOWN, Network
from toolkit.propagation.options import LIMITS, Options, read_options
from toolkit.propagation.outcomes import coverage
from toolkit.propagation.reach import Reach

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SETTINGS = 10_000
DEPTH, FANOUT, TIME = LIMITS


def sweep(lineage: Lineage, config: StrPath | None = None, **options: Any) -> "Sweep":
    """Count what `propagate` would reach at every combination of some options' values.

    It takes the same arguments. Give a list or a range for each option to vary, and a list of
    lists to vary the relationships.
    """
    values = {name: _values(name, given) for name, given in options.items()}
    grid = list(islice(product(*values.values()), MAX_SETTINGS + 1))
    if not 0 < len(grid) <= MAX_SETTINGS:
        raise ToolkitError(
            f"A sweep takes from 1 to {MAX_SETTINGS:,} settings. "
            "Give each option at least one value, and fewer values if there are many."
        )
    start = read_options(config, {}).changed()
    settings = [read_options(None, start | dict(zip(values, row, strict=True))) for row in grid]
    network = Network.of(lineage)
    # Settings that differ only in their limits share one walk.
    alike = defaultdict(list)
    for row, setting in enumerate(settings):
        alike[replace(setting, **UNLIMITED)].append(row)
    names = dict.fromkeys([*LIMITS, *values])
    chosen = pl.DataFrame({name: [getattr(each, name) for each in settings] for name in names})
    counts = pl.concat(
        part
        for shared, rows in alike.items()
        for part in _counts(network, shared, chosen.with_row_index()[rows])
    )
    return Sweep(chosen.hstack(counts.sort("index").drop("index")), tuple(settings))


def _counts(network: Network, shared: Options, settings: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The counts for each setting, from the widest fan-out to the narrowest."""
    shared = replace(shared, **{name: settings[name].max() for name in (DEPTH, FANOUT)})
    trail = Reach.over(network, shared).trail
    while settings.height:
        fanouts = np.bincount(trail.parent[trail.move == DOWN])
        # The walk stays the same down to the largest fan-out that it uses.
        same = pl.col(FANOUT) >= min(getattr(shared, FANOUT), fanouts.max(initial=1))
        now, settings = settings.filter(same), settings.filter(~same)
        counts = coverage(network, trail, shared, now.select(DEPTH, TIME).rows())
        yield counts.with_columns(now["index"])
        if settings.height:
            shared = replace(shared, **{FANOUT: settings[FANOUT].max()})
            trail = narrowed(network, trail, shared)


def _values(name: str, given: Any) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    values = list(islice(given, MAX_SETTINGS + 1))
    one_list = name.endswith("relationships") and not any(
        isinstance(value, list | tuple | set) for value in values
    )
    return [values] if one_list else values


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(Result):
    """A row for each setting.

    After its options come the action's `writes`, the empty columns `reached`, how many of those
    are `safe` to fill and how many `unsafe`, and the `coverage` with the safe ones filled.
    """

    frame: pl.DataFrame
    settings: tuple[Options, ...]

    def recommend(self, share: float = 0.95) -> dict[str, Any]:
        """The smallest limits that get `share` of the best safe reach, to pass to `propagate`.

        Where no setting fills a column there is no evidence, and so no option is returned.
        """
        setting = self.settings[self._smallest(share)]
        if not self.frame["safe"].sum():
            return {}
        return {name: getattr(setting, name) for name in (DEPTH, FANOUT)} | setting.changed()

    def _smallest(self, share: float = 0.95) -> int:
        if not isinstance(share, int | float) or not 0 <= share <= 1:
            raise ToolkitError(f"share is {share!r}. Give a number from 0 to 1, such as 0.95.")
        enough = self.frame.with_row_index().filter(pl.col("safe") >= share * pl.col("safe").max())
        return int(enough.sort(DEPTH, FANOUT, TIME, "writes", "index")["index"][0])

    def summary(self) -> str:
        row, most = self.frame.row(self._smallest(), named=True), self.frame["safe"].sort()[-1]
        if not most:
            return (
                f"No column is safely filled at any of {count(self.frame.height, 'setting')}.\n"
                "propagate(lineage).columns gives the reason for each column."
            )
        return (
            f"Depth {row[DEPTH]:,} and fan-out {row[FANOUT]:,} safely fill "
            f"{count(row['safe'], 'column')}; the best of "
            f"{count(self.frame.height, 'setting')} fills {most:,}.\n"
            f"Recommended: {', '.join(f'{k}={v!r}' for k, v in self.recommend().items())}"
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Coverage against depth, safe and unsafe apart, at the best of the other options."""
        from toolkit.propagation.plot import plot_coverage

        return plot_coverage(self._best(DEPTH), ax)

    def plot_heatmap(self, ax: "Axes | None" = None) -> "Axes":
        """The columns safely filled at each depth and fan-out, with the recommendation marked."""
        from toolkit.propagation.plot import plot_heatmap

        row = self.frame.row(self._smallest(), named=True)
        return plot_heatmap(self._best(DEPTH, FANOUT), row, ax)

    def _best(self, *options: str) -> pl.DataFrame:
        return self.frame.sort("safe", "reached").unique(options, keep="last").sort(options)
