"""`python -m benchmarks.freshness_accuracy [--corpus DIR]`: the right column, and alarms on time.

Thresholds are judged here, from `deadline` and arrivals that the fit never saw, and not by the
toolkit's own backtest.
"""

import argparse
import csv
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl

import toolkit as tk
from benchmarks import feeds
from benchmarks.feeds import DAY, HOUR
from benchmarks.late_feeds import late_feeds

NEVER = 30 * 24
SPEEDS = {
    "hourly": "sub-daily",
    "continuous": "sub-daily",
    # The corpus has only dates at these rhythms, and they count as landing on their own day.
    "business": "late dates",
    "weekly": "late dates",
}
KINDS = ("sub-daily", "thin office", "daily", "business days", "weekly", "late dates", "rebuilt")


def choose_columns(rows, right, told_by_values, now, timezone, stall_days=30):
    """Whether the column is right: as it is, after a stall, and with the names hidden."""
    hidden = {name: f"c{number}" for number, name in enumerate(rows.columns)}
    scores = {}
    for label, moment in (("now", now), ("stalled", now + timedelta(stall_days))):
        found = tk.detect_freshness(rows, now=moment, timezone=timezone)
        scores[label] = found.column in right
        if told_by_values:
            blind = tk.detect_freshness(rows.rename(hidden), now=moment, timezone=timezone)
            scores[f"{label}, hidden"] = blind.column in {hidden.get(name) for name in right}
    return scores | {"stall_status": found.status}


def replay(found, arrivals, times=None, stall_days=30):
    """Score `deadline` on the arrivals (UTC seconds) after the fit, beside Elementary's rule."""
    times = arrivals if times is None else times
    start = np.searchsorted(arrivals, found.now.timestamp(), "right") - 1
    # Of the arrivals in one hour, only the last can be followed by a long silence.
    last = start + np.flatnonzero(np.diff(arrivals[start:] // HOUR))
    deadlines = [found.deadline(datetime.fromtimestamp(t, ZoneInfo("UTC"))) for t in times[last]]
    if None in deadlines:
        return {"alarms": 0.0, "hours": float(NEVER), "missed": True}
    spare = np.array([deadline.timestamp() for deadline in deadlines]) - arrivals[last + 1]
    stalls = last[np.random.default_rng(0).integers(len(last), size=25)]
    return {
        "rhythm": found.rhythm,
        "alarms": (spare < 0).sum() * 30 * DAY / (arrivals[-1] - arrivals[start]),
        "hours": np.median(spare.clip(0)) / HOUR,
        "missed": bool(spare.max() > stall_days / 2 * DAY),
        "elementary": float(np.median([elementary(arrivals, stall) for stall in stalls])),
    }


def elementary(arrivals, stall):
    """Hours until our reading of Elementary's default notices a stall after `arrivals[stall]`.

    It takes each whole day's longest gap, and fails when one of the last two has z > 3 over 14.
    """
    seen, today = arrivals[: stall + 1], int(arrivals[stall] // DAY)
    longest = []
    for day in range(today - 13, today + 30):
        first, last = np.searchsorted(seen, [day * DAY, (day + 1) * DAY])
        longest.append(np.diff([*seen[max(first - 1, 0) : last], (day + 1) * DAY]).max(initial=0))
        window = np.array(longest[-14:])
        fails = day >= today and window[-2:].max() > window.mean() + 3 * window.std(ddof=1)
        if fails and (day + 1) * DAY > arrivals[stall + 1]:
            return ((day + 1) * DAY - arrivals[stall + 1]) / HOUR
    return NEVER


def generated(family):
    for feed in family:
        row = {"name": feed.name, "speed": feed.speed}
        row |= choose_columns(
            feed.rows, feed.right, feed.told_by_values, feed.now, "UTC", feed.stall_days
        )
        if feed.speed:
            found = tk.detect_freshness(feed.rows, now=feed.now)
            row |= replay(found, feed.arrivals, feed.times, feed.stall_days)
        yield row


def corpus(folder):
    with (folder / "labels.tsv").open(encoding="utf-8") as stream:
        labels = list(csv.DictReader(stream, delimiter="\t"))
    for label in labels:
        path, zone = folder / label["file"], label["tz"].replace("unknown", "UTC")
        rows = (
            pl.read_csv(path, infer_schema=False)
            if path.suffix == ".csv"
            else pl.read_parquet(path)
        )
        right = {None if name == "none" else name for name in label["freshness_columns"].split("|")}
        speed = SPEEDS.get(label["rhythm"].replace(",", " ").split()[0])
        row = {"name": path.stem, "speed": speed}
        now = datetime.fromisoformat(label["now"])
        row |= choose_columns(rows, right, label["kind"] != "vendor fixture", now, zone)
        if speed:
            column = label["freshness_columns"].split("|")[0]
            values = rows[column].to_pandas()
            times = pd.to_datetime(values, unit="ms" if values.dtype.kind == "i" else None)
            if times.dt.tz is None:
                times = times.dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
            arrivals = np.unique([time.timestamp() for time in times.dropna()])
            cut = datetime.fromtimestamp(arrivals[int(0.7 * len(arrivals))], ZoneInfo("UTC"))
            row |= replay(
                tk.detect_freshness(rows, now=cut, timezone=zone, column=column), arrivals
            )
        yield row


def summarise(results):
    regular = results.drop_nulls("speed")
    lines = {
        f"Right column, {case}": f"{results[case].sum()} of {results[case].count()}"
        if case in results.columns
        else "not tried"
        for case in ("now", "stalled", "now, hidden", "stalled, hidden")
    }
    missed = regular.filter(pl.col("missed") | (pl.col("stall_status") != "stale"))
    lines["Missed stalls"] = f"{missed.height} of {regular.height}"
    lines["False alarms in 30 days, mean / worst"] = (
        f"{regular['alarms'].mean():.2f} / {regular['alarms'].max():.2f}"
    )
    for speed in KINDS:
        hours = regular.filter(speed=speed)["hours"]
        shown = f"{hours.median():.1f} / {hours.max():.1f}" if len(hours) else "no such feed"
        lines[f"Hours to notice, {speed}: median / worst feed"] = shown
    lines["Hours to notice, all: ours / Elementary's rule"] = (
        f"{regular['hours'].median():.1f} / {regular['elementary'].median():.0f}"
    ).replace(f"/ {NEVER}", "/ never")
    return lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="a folder with tables/")
    parser.add_argument("--later", action="store_true", help="skip the development feeds")
    parser.add_argument("--each", action="store_true", help="also print a row for each table")
    arguments = parser.parse_args()
    sets = {"Feeds written afterwards": generated(late_feeds())}
    if not arguments.later:
        development = chain(feeds.feeds(*feeds.FIRST), feeds.feeds(*feeds.SECOND))
        sets["Development feeds"] = generated(development)
    if arguments.corpus:
        sets["Corpus"] = corpus(arguments.corpus / "tables")
    results = {name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in sets.items()}
    if arguments.each:
        for frame in results.values():
            print(tk.show(frame, rows=frame.height))
    summaries = [summarise(frame) for frame in results.values()]
    print(f"| | {' | '.join(results)} |\n|---{'|--:' * len(results)}|")
    for measure in summaries[0]:
        print(f"| {measure} | {' | '.join(summary[measure] for summary in summaries)} |")


if __name__ == "__main__":
    main()
