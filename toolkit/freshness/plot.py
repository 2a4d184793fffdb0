"""The pictures of one table."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import NullLocator, PercentFormatter

from toolkit.display import count, draw_heat_map, duration, share, theme
from toolkit.freshness.timing import Backtest, History, Seconds, seconds
from toolkit.warehouse import DAY, EPOCH, HOUR, WEEK, YEAR, Clock

_MOST_COLUMNS = 15
_BINS = 90
_LONGEST_GAPS, _MOST_DRAWS = 20, 5
# The arrivals of a longer history are counted by the day.
_BY_THE_HOUR = 10 * DAY
_TICKS = np.array(
    [1, 60, 600, HOUR, 3 * HOUR, 12 * HOUR, DAY, 3 * DAY, WEEK, 30 * DAY, 100 * DAY, YEAR]
)


class Labels(NamedTuple):
    table: str
    column: str
    status: str


def nothing(reason: str, ax: Axes | None) -> Axes:
    return theme.nothing_to_plot(ax, reason)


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
    sample: pl.DataFrame, clock: Clock, chosen: str | None, finding: str, ax: Axes | None
) -> Axes:
    """A histogram for each column, all on one time axis."""
    values = {times.name: seconds(times) for times in sample.get_columns()[:_MOST_COLUMNS]}
    values = {name: times[~np.isnan(times)] for name, times in values.items()}
    if not any(map(len, values.values())):
        return nothing("The table has no times to show", ax)
    now = clock.wall(clock.now)
    start, end = _time_range(values, chosen, now)
    edges = np.linspace(start, end, _BINS + 1)
    with theme.canvas(ax, finding, 1.6 + 0.55 * len(values)) as ax:
        for row, (name, times) in enumerate(values.items()):
            heights, _ = np.histogram(times, edges)
            tops = row + 0.4 - 0.6 * heights / max(heights.max(), 1)
            colour = theme.BLUE if name == chosen else theme.GREY
            ax.stairs(tops, edges / DAY, baseline=row + 0.4, fill=True, color=colour)
            if len(before := times[times < start]):
                text = f"← {share(len(before), len(times))} earlier, from {_day(before.min())}"
                ax.text(start / DAY, row - 0.22, f" {text}", size=8)
            if len(after := times[times > end]):
                text = f"{share(len(after), len(times))} later, to {_day(after.max())} →"
                ax.text(end / DAY, row - 0.22, text, size=8, ha="right")
        filled = [share(len(times), sample.height) for times in values.values()]
        labels = [f"{theme.clip(n, 26)}\n{f} filled" for n, f in zip(values, filled, strict=True)]
        ax.set_yticks(range(len(values)), labels)
        ax.set(xlim=(start / DAY, end / DAY), ylim=(len(values) - 0.5, -0.6))
        _time_axis(ax, clock)
        theme.legend_below(ax)
    return ax


def _time_range(values: dict[str, Seconds], chosen: str | None, now: float) -> tuple[float, float]:
    """The chosen column and now, with as much again on each side if other columns reach there.

    Dates of birth would otherwise squeeze everything else into a sliver.
    """
    everything = np.concatenate([*values.values(), [now]])
    main = values[chosen] if chosen and len(values.get(chosen, ())) else everything
    first = min(np.quantile(main, 0.01), now)
    length = max(now - first, DAY)
    nearby = everything[(first - length <= everything) & (everything <= now + length)]
    start, end = nearby.min(), nearby.max()
    return start - length / 50, end + length / 50


def _time_axis(ax: Axes, clock: Clock) -> None:
    """Label an axis of days since 1970, which is how matplotlib counts dates, and mark now."""
    ax.axvline(clock.wall(clock.now) / DAY, color=theme.INK, linestyle=":", label="now")
    locator = AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    ax.set_xlabel(f"time ({clock.zone})")


def _day(time: float) -> str:
    return str(np.datetime64(int(time // DAY), "D"))


def plot_arrivals(
    history: History,
    deadlines: Seconds,
    landings: Seconds,
    clock: Clock,
    labels: Labels,
    ax: Axes | None,
) -> Axes:
    """`deadlines` follow each hour with rows, and `landings` say when the next rows came."""
    now, first = clock.wall(clock.now), history.first[0]
    alarms = deadlines[deadlines < np.append(landings, now)]
    step = HOUR if now - first < _BY_THE_HOUR and not history.is_dates else DAY
    edges = np.arange(first // step, now // step + 2) * step
    rows, _ = np.histogram(history.first, edges, weights=history.rows)
    finding = (
        f"{theme.clip(labels.table)} is {labels.status}; {count(len(alarms), 'alarm')} would "
        f"have fired in {span(max((now - first) // step, 1) * step)}"
    )
    with theme.canvas(ax, finding, 3.4) as ax:
        label = f"rows by {theme.clip(labels.column)}"
        ax.stairs(rows, edges / DAY, fill=True, color=theme.BLUE, label=label)
        above = np.full(len(alarms), 1.08 * rows.max())
        ax.plot(alarms / DAY, above, "v", color=theme.RED, label="alarm")
        # Hours are too short to see on an axis of months, so the legend gives the time.
        label = f"deadline, {EPOCH + timedelta(seconds=deadlines[-1]):%a %d %b %H:%M}"
        ax.axvline(deadlines[-1] / DAY, color=theme.ORANGE, linestyle="--", label=label)
        _time_axis(ax, clock)
        ax.yaxis.set_major_formatter("{x:,.0f}")
        ax.locator_params(axis="y", integer=True)
        ax.set(ylabel=f"rows per {'day' if step == DAY else 'hour'}", ylim=(0, 1.16 * rows.max()))
        theme.legend_below(ax)
    return ax


def plot_gaps(
    history: History,
    first_rows: Seconds | None,
    draws: list[pl.Series],
    limits: tuple[timedelta, timedelta],
    clock: Clock,
    ax: Axes | None,
) -> Axes:
    """The longest gaps in the first rows, in each random sample, and in all rows."""
    samples = {} if first_rows is None else {f"LIMIT {len(first_rows):,}": first_rows}
    for number, draw in enumerate(draws[:_MOST_DRAWS], 1):
        samples[f"random sample {number}"] = seconds(draw)
    now = clock.wall(clock.now)
    gaps = {label: np.diff(np.unique(times[times <= now])) for label, times in samples.items()}
    gaps["all rows"] = history.gaps
    gaps = {label: np.sort(each)[-_LONGEST_GAPS:] for label, each in gaps.items() if len(each)}
    typical = {label.split()[0]: span(np.median(each)) for label, each in reversed(gaps.items())}
    sampled = " and ".join(f"{typical[by]} by {by}" for by in ("LIMIT", "random") if by in typical)
    finding = f"A long gap is {typical['all']} in all rows"
    finding += f"; {sampled} sampling" if sampled else ""
    warn_after, error_after = (limit.total_seconds() for limit in limits)
    with theme.canvas(ax, finding, 1.9 + 0.3 * len(gaps)) as ax:
        for label, each in gaps.items():
            colour = theme.BLUE if label == "all rows" else theme.GREY
            ax.plot(each.clip(1), [label] * len(each), "o", color=colour, alpha=0.5)
        ax.axvline(warn_after, color=theme.ORANGE, label="warn_after")
        ax.axvline(error_after, color=theme.RED, linestyle="--", label="error_after")
        ax.set(xscale="log", ylim=(len(gaps) - 0.5, -0.5))
        ax.set_xlabel(f"the {_LONGEST_GAPS} longest gaps between rows")
        duration_axis(ax.xaxis)
        theme.legend_below(ax)
    return ax


def plot_week(history: History, table: str, rhythm: str, clock: Clock, ax: Axes | None) -> Axes:
    hours = (history.first // HOUR).astype(int)

    def by_hour_of_week(hours: npt.NDArray[np.int_]) -> npt.NDArray[np.int_]:
        # 1970 began on a Thursday, 72 hours into its week.
        return np.bincount((hours + 72) % 168, minlength=168).reshape(7, 24)

    weeks = by_hour_of_week(np.arange(hours[0], hours[-1] + 1))
    shares = by_hour_of_week(np.unique(hours)) / weeks.clip(1)
    usual = f"rows come in {(shares > 0.5).sum()} of a usual week's 168 hours"
    with theme.canvas(ax, f"The rhythm of {theme.clip(table)} is “{rhythm}”: {usual}", 3.2) as ax:
        days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
        cells = draw_heat_map(ax, days, [str(hour) for hour in range(24)], shares)
        ax.set_xlabel(f"hour of the day ({clock.zone})")
        ax.figure.colorbar(cells, ax=ax, label="weeks with rows", format=PercentFormatter(1))
    return ax


def plot_tradeoff(replay: Backtest, ax: Axes | None) -> Axes:
    ours, flat, fixed = replay.rules.values()
    (alarms, hours), (fixed_alarms, fixed_hours) = replay.score(ours), replay.score(fixed)
    finding = (
        f"The deadline notices a stall in {hours:.0f} h, with {alarms:.1f} false alarms a month; "
        f"a fixed 24 hours in {fixed_hours:.0f} h, with {fixed_alarms:.1f}"
    )
    scaled = [ours * scale for scale in np.linspace(0.2, 2, 90)]
    limits = np.geomspace(flat[0] / 50, 1.3 * max(flat[0], DAY), 120)
    curves = [
        ("calendar, tighter or looser", theme.BLUE, scaled),
        ("any flat limit", theme.GREY, [np.full_like(flat, limit) for limit in limits]),
    ]
    marks = [("o", theme.BLUE), ("s", theme.GREY), ("X", theme.RED)]
    with theme.canvas(ax, finding) as ax:
        for label, colour, rules in curves:
            false_alarms, delays = np.transpose(list(map(replay.score, rules)))
            ax.plot(delays, false_alarms, color=colour, label=label)
        for (rule, allowed), (mark, colour) in zip(replay.rules.items(), marks, strict=True):
            alarms, hours = replay.score(allowed)
            ax.plot(hours, alarms, mark, color=colour, markersize=9, label=rule, clip_on=False)
        ax.set_ylim(0, max(6, 1.3 * fixed_alarms))
        ax.set(xlabel="median hours to notice a stall", ylabel="false alarms per 30 days")
        theme.legend_below(ax, columns=3)
    return ax
