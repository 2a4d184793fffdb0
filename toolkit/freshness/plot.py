"""The pictures of one table."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import NullLocator, PercentFormatter

from toolkit.display import count, duration, share, theme
from toolkit.freshness.history import History
from toolkit.freshness.ranking import seconds
from toolkit.freshness.sampling import Sample
from toolkit.warehouse.clock import DAY, HOUR

if TYPE_CHECKING:
    from toolkit.freshness.result import Freshness

_MOST_COLUMNS = 15
_TICKS = np.array([1 / HOUR, 1 / 60, 1 / 6, 1, 3, 12, 24, 72, 168, 720, 2400, 8760]) * (HOUR)


def span(length: float) -> str:
    return duration(timedelta(seconds=float(length)))


def duration_axis(axis: Axis) -> None:
    """Label a logarithmic axis of seconds in words."""
    low, high = axis.get_view_interval()
    low, high = min(low, high / 8), max(high, low * 8)
    ticks = _TICKS[(low <= _TICKS) & (high >= _TICKS)]
    ticks = ticks[:: 1 + len(ticks) // 9]
    axis.set_view_interval(low, high, ignore=True)
    axis.set_ticks(ticks, [span(tick) for tick in ticks])
    axis.set_minor_locator(NullLocator())
    axis.grid()


def plot_columns(
    sample: Sample, columns: list[str], chosen: str | None, finding: str, ax: Axes | None
) -> Axes:
    values = {name: seconds(sample.frame[name]) for name in columns[:_MOST_COLUMNS]}
    values = {name: times[~np.isnan(times)] for name, times in values.items()}
    if not any(map(len, values.values())):
        return theme.nothing_to_plot(ax, f"{theme.clip(sample.table)} has no times to show")
    # A column of birth dates would squeeze the others into a sliver, so each has its own scale.
    with theme.canvas(ax, finding, 1.4 + 0.5 * len(values)) as ax:
        for row, (name, times) in enumerate(values.items()):
            if len(times):
                heights, edges = np.histogram(times, 60, (times.min() - 1, times.max() + 1))
                tops = row + 0.4 - 0.8 * heights / heights.max()
                colour = theme.BLUE if name == chosen else theme.GREY
                ax.stairs(
                    tops, np.linspace(0, 1, len(edges)), baseline=row + 0.4, fill=True, color=colour
                )
                for x, side, end in ((-0.01, "right", times.min()), (1.01, "left", times.max())):
                    ax.text(x, row, str(np.datetime64(int(end // DAY), "D")), ha=side, va="center")
        filled = [share(len(times), sample.frame.height) for times in values.values()]
        ax.set_yticks(
            range(len(values)),
            [f"{theme.clip(n, 26)}\n{f} filled" for n, f in zip(values, filled, strict=True)],
        )
        ax.set(xlim=(-0.2, 1.2), ylim=(len(values) - 0.5, -0.6), xticks=[])
        ax.set_xlabel("sampled rows, from each column's oldest value to its newest")
    return ax


def _needs_schedule(
    plot: Callable[["Freshness", History, Axes | None], Axes],
) -> Callable[["Freshness", Axes | None], Axes]:
    @wraps(plot)
    def guarded(found: "Freshness", ax: Axes | None) -> Axes:
        if found.schedule is None:
            return theme.nothing_to_plot(ax, found.finding())
        return plot(found, found.arrivals, ax)

    return guarded


@_needs_schedule
def plot_arrivals(found: "Freshness", history: History, ax: Axes | None) -> Axes:
    now = found.clock.wall(found.now)
    deadlines = history.last + found.allowance(history.last)
    alarms = deadlines[deadlines < np.append(history.first[1:] + found.lag.total_seconds(), now)]
    step = HOUR if now - history.first[0] < 10 * DAY and not history.is_dates else DAY
    edges = np.arange(history.first[0] // step, now // step + 2) * step
    rows, _ = np.histogram(history.first, edges, weights=history.rows)
    period = span((now - history.first[0]) // step * step)
    finding = (
        f"{theme.clip(found.table)} is {found.status.replace('warn', 'late')}; "
        f"{count(len(alarms), 'alarm')} would have fired in {period}"
    )
    with theme.canvas(ax, finding, 3.4) as ax:
        # Matplotlib counts dates in days since 1970.
        ax.stairs(
            rows,
            edges / DAY,
            fill=True,
            color=theme.BLUE,
            label=f"rows by {theme.clip(found.column or '')}",
        )
        ax.plot(
            alarms / DAY,
            np.full(len(alarms), 1.08 * rows.max()),
            "v",
            color=theme.RED,
            label="alarm",
        )
        locator = AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        ax.yaxis.set_major_formatter("{x:,.0f}")
        ax.locator_params(axis="y", integer=True)
        ax.set(xlabel=f"time ({found.clock.zone})", ylim=(0, 1.16 * rows.max()))
        ax.set_ylabel(f"rows per {'day' if step == DAY else 'hour'}")
        theme.legend_below(ax)
    return ax


@_needs_schedule
def plot_gaps(found: "Freshness", history: History, ax: Axes | None) -> Axes:
    assert found.column and found.warn_after and found.error_after
    samples = {f"LIMIT {len(found.head):,}": found.head}
    if found.sample.method == "random":
        for number, draw in enumerate(found.sample.draws[:5], 1):
            samples[f"random sample {number}"] = seconds(draw[found.column])
    now = found.clock.wall(found.now)
    gaps = {label: np.diff(np.unique(times[times <= now])) for label, times in samples.items()}
    gaps = {label: np.sort(each)[-20:] for label, each in gaps.items() if len(each)}
    gaps["all rows"] = np.sort(history.gaps)[-20:]
    typical = {label.split()[0]: span(np.median(each)) for label, each in reversed(gaps.items())}
    told = [f"{typical[way]} by {way}" for way in ("LIMIT", "random") if way in typical]
    finding = (
        f"A long gap is {typical['all']} in all rows; {' and '.join(told) or 'none by'} sampling"
    )
    with theme.canvas(ax, finding, 1.9 + 0.3 * len(gaps)) as ax:
        for label, each in gaps.items():
            colour = theme.BLUE if label == "all rows" else theme.GREY
            ax.plot(each.clip(1), [label] * len(each), "o", color=colour, alpha=0.5)
        ax.axvline(found.warn_after.total_seconds(), color=theme.ORANGE, label="warn_after")
        ax.axvline(
            found.error_after.total_seconds(), color=theme.RED, linestyle="--", label="error_after"
        )
        ax.set(
            xscale="log", xlabel="the 20 longest gaps between rows", ylim=(len(gaps) - 0.5, -0.5)
        )
        duration_axis(ax.xaxis)
        theme.legend_below(ax)
    return ax


@_needs_schedule
def plot_week(found: "Freshness", history: History, ax: Axes | None) -> Axes:
    hours = (history.first // HOUR).astype(int)

    def by_hour_of_week(hours: npt.NDArray[np.int_]) -> npt.NDArray[np.int_]:
        # 1970 began on a Thursday.
        return np.bincount((hours + 72) % 168, minlength=168).reshape(7, 24)

    weeks = by_hour_of_week(np.arange(hours[0], hours[-1] + 1))
    shares = by_hour_of_week(np.unique(hours)) / weeks.clip(1)
    usual = f"rows come in {(shares > 0.5).sum()} of a usual week's 168 hours"
    with theme.canvas(
        ax, f"The rhythm of {theme.clip(found.table)} is “{found.rhythm}”: {usual}", 3.2
    ) as ax:
        cells = ax.imshow(
            shares, cmap=theme.HEAT, vmin=0, vmax=1, aspect="auto", extent=(0, 24, 6.5, -0.5)
        )
        ax.set_yticks(range(7), ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])
        ax.set(xticks=range(0, 25, 3), xlabel=f"hour of the day ({found.clock.zone})")
        ax.figure.colorbar(cells, ax=ax, label="weeks with rows", format=PercentFormatter(1))
    return ax


@_needs_schedule
def plot_tradeoff(found: "Freshness", history: History, ax: Axes | None) -> Axes:
    if (replay := found.replay) is None:
        return theme.nothing_to_plot(
            ax, f"{theme.clip(found.table)} has too little history for a backtest"
        )
    ours, flat, fixed = replay.rules.values()
    (alarms, hours), (fixed_alarms, fixed_hours) = replay.score(ours), replay.score(fixed)
    finding = (
        f"The deadline notices a stall in {hours:.0f} h, with {alarms:.1f} false alarms a month; "
        f"a fixed 24 hours in {fixed_hours:.0f} h, with {fixed_alarms:.1f}"
    )
    longest = max(flat[0], DAY) * 1.3
    curves = {
        "calendar, tighter or looser": (
            theme.BLUE,
            [ours * scale for scale in np.linspace(0.2, 2, 90)],
        ),
        "any flat limit": (
            theme.GREY,
            [flat * 0 + limit for limit in np.geomspace(flat[0] / 50, longest, 120)],
        ),
    }
    with theme.canvas(ax, finding) as ax:
        for label, (colour, allowances) in curves.items():
            ax.plot(
                *np.transpose([replay.score(each)[::-1] for each in allowances]),
                color=colour,
                label=label,
            )
        for (rule, allowance), mark, colour in zip(
            replay.rules.items(), "osX", (theme.BLUE, theme.GREY, theme.RED), strict=True
        ):
            ax.plot(
                *replay.score(allowance)[::-1],
                mark,
                color=colour,
                markersize=9,
                label=rule,
                clip_on=False,
            )
        ax.set_ylim(0, max(6, 1.3 * fixed_alarms))
        ax.set(xlabel="median hours to notice a stall", ylabel="false alarms per 30 days")
        theme.legend_below(ax, columns=3)
    return ax
