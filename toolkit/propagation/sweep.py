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
from toolkit.propagation.network import Move, Network
from toolkit.propagation.options import DECISIONS, LIMITS, NO_LIMIT, Options, read_options
from toolkit.propagation.reach import Reach, check_names
from toolkit.propagation.routes import Inheritance
from toolkit.propagation.simulation import Simulation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SETTINGS = 10_000
DEPTH, FANOUT, TIME = LIMITS
# The last few columns tend to need much wider limits than all the rest.
ENOUGH_OF_THE_BEST = 0.95


def sweep(lineage: Lineage | Reach, config: StrPath | None = None, **options: Any) -> "Sweep":
    """Count what `propagate` would reach at every combination of some options' values.

    It takes the same arguments. Give a list or a range for each option to vary, and a list of
    lists to vary the relationships. Given a `Reach`, it starts from that one's options.

    Returns:
        A `Sweep`, with a row for each setting.

    >>> lineage = tk.column_lineage(tk.load_dbt("data/samples/target"))
    >>> tk.sweep(lineage, max_propagation_depth=range(1, 9)).frame.height
    8
    """
    values = {name: _values(name, given) for name, given in options.items()}
    grid = list(islice(product(*values.values()), MAX_SETTINGS + 1))
    if not 0 < len(grid) <= MAX_SETTINGS:
        raise ToolkitError(
            f"A sweep takes from 1 to {MAX_SETTINGS:,} settings. "
            "Give each option at least one value, and fewer values if there are many."
        )
    start = read_options(config, {})
    if isinstance(lineage, Reach):
        start = read_options(None, lineage.options.changed() | start.changed())
        inheritance = lineage._simulation.inheritance
    else:
        inheritance = Inheritance.of(Network.of(lineage), start)
    changes = (dict(zip(values, row, strict=True)) for row in grid)
    settings = [read_options(None, start.changed() | change) for change in changes]
    for setting in settings:
        check_names(inheritance.network, setting, known=start)

    varied = [name for name in values if len(values[name]) > 1]
    defaults = replace(
        settings[0], **{name: getattr(Options(), name) for name in (*LIMITS, *varied)}
    )
    shown = dict.fromkeys([*LIMITS, *values])
    chosen = {name: [getattr(each, name) for each in (*settings, defaults)] for name in shown}
    frame = pl.DataFrame(chosen).hstack(_counts(inheritance, [*settings, defaults]))
    return Sweep(frame.head(-1), tuple(settings), defaults, frame["safe"][-1], tuple(varied))


def _values(name: str, given: Any) -> list[Any]:
    """The values to try. For an option that is itself a list, a list of names is one value."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    if name not in (*DECISIONS, "column_propagation_relationships"):
        return list(islice(given, MAX_SETTINGS + 1))
    values = list(given)
    return values if any(isinstance(each, list | tuple | set) for each in values) else [values]


def _counts(inheritance: Inheritance, settings: list[Options]) -> pl.DataFrame:
    """The counts for each setting, in order. Those that differ only in limits share a walk."""
    alike = defaultdict(list)
    for row, setting in enumerate(settings):
        limits = (min(getattr(setting, name), NO_LIMIT) for name in LIMITS)
        alike[replace(setting, **dict.fromkeys(LIMITS, NO_LIMIT))].append((row, *limits))
    parts: list[pl.DataFrame] = []
    for shared, rows in alike.items():
        frame = pl.DataFrame(rows, ["row", *LIMITS], orient="row")
        parts += _counts_by_fanout(inheritance.with_options(shared), shared, frame)
    return pl.concat(parts).sort("row").drop("row")


def _counts_by_fanout(
    inheritance: Inheritance, shared: Options, limits: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """Walk once for each fan-out that makes a difference, the widest first."""
    while limits.height:
        options = replace(shared, **limits.select(LIMITS).max().row(0, named=True))
        simulation = Simulation.run(inheritance, options)
        trail = simulation.trail
        # Any limit from the most children that one event wrote to gives this same trail.
        most_children = np.bincount(trail.parent[trail.move == Move.DOWN]).max(initial=1)
        is_served = pl.col(FANOUT) >= min(options.max_propagation_fanout, int(most_children))
        served, limits = limits.filter(is_served), limits.filter(~is_served)
        yield simulation.coverage(served.select(DEPTH, TIME).rows()).with_columns(served["row"])


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(Result):
    """A row for each setting.

    After its options come the action's `writes`, the empty columns `reached`, how many of those
    are `safe` to fill and how many `unsafe`, and the `coverage` with the safe ones filled.
    """

    frame: pl.DataFrame
    _settings: tuple[Options, ...]
    # The setting with DataHub's defaults for the limits and for all that was varied.
    _defaults: Options
    _filled_by_defaults: int
    _varied: tuple[str, ...]

    def recommend(self, share: float | None = None) -> dict[str, Any]:
        """The smallest limits that are good enough, as options for `propagate` or `with_changes`.

        Good enough is 95% of the most that any setting fills, and no less than the default limits
        fill. If no setting does as well as the defaults, those are returned. Where nothing fills a
        column there is no evidence, and so no limit is returned.

        Args:
            share: Ask for just this share of the most, from 0 to 1, whatever the defaults fill.

        >>> lineage = tk.column_lineage(tk.load_dbt("data/samples/target"))
        >>> tk.sweep(lineage, max_propagation_depth=[1, 2]).recommend()
        {'max_propagation_depth': 5, 'max_propagation_fanout': 1000}
        """
        row = self._smallest(share)
        if not (self._most or self._filled_by_defaults):
            return self._defaults.changed()
        setting = self._defaults if row is None else self._settings[row]
        names = [DEPTH, FANOUT, *self._varied]
        if any(
            each.max_propagation_time_millis != getattr(setting, TIME) for each in self._settings
        ):
            names.append(TIME)
        return {name: getattr(setting, name) for name in names} | setting.changed()

    @property
    def _most(self) -> int:
        return int(self.frame["safe"].sort()[-1])

    def _smallest(self, share: float | None = None) -> int | None:
        """The row to recommend; None if the defaults beat them all."""
        if share is None:
            needed = max(ENOUGH_OF_THE_BEST * self._most, self._filled_by_defaults)
        elif isinstance(share, int | float) and 0 <= share <= 1:
            needed = share * self._most
        else:
            raise ToolkitError(f"share is {share!r}. Give a number from 0 to 1, such as 0.95.")
        enough = self.frame.with_row_index("row").filter(pl.col("safe") >= needed)
        return next(iter(enough.sort(DEPTH, FANOUT, TIME, "writes", "row")["row"]), None)

    def summary(self) -> str:
        settings, row = count(self.frame.height, "setting"), self._smallest()
        if row is None:
            finding = f"The default limits safely fill {count(self._filled_by_defaults, 'column')}"
        elif self._most:
            depth, fanout, filled = self.frame[DEPTH, FANOUT, "safe"].row(row)
            finding = (
                f"Depth {depth:,} and fan-out {fanout:,} safely fill {count(filled, 'column')}"
            )
        else:
            return (
                f"No column is safely filled at any of {settings}.\n"
                "propagate(lineage).columns gives the reason for each column."
            )
        options = (f"{k}={v!r}" for k, v in self.recommend().items() if k not in DECISIONS)
        return (
            f"{finding}; the best of {settings} fills {self._most:,}.\n"
            f"Recommended: {', '.join(options)}"
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw coverage against depth, at the best of the other options. Returns the axes."""
        from toolkit.propagation.plot import plot_coverage

        return plot_coverage(self._best(DEPTH), ax)

    def plot_heatmap(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the columns safely filled at each depth and fan-out. Returns the axes.

        The recommendation is marked or, if the defaults beat every setting, the best of them.
        """
        from toolkit.propagation.plot import plot_heatmap

        row = self._smallest()
        row = self._smallest(share=1) if row is None else row
        return plot_heatmap(self._best(DEPTH, FANOUT), self.frame.row(row or 0, named=True), ax)

    def _best(self, *options: str) -> pl.DataFrame:
        return self.frame.sort("safe", "reached").unique(options, keep="last").sort(options)
