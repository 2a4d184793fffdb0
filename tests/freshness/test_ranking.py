"""The right column, or rightly none."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

import toolkit as tk
from tests.freshness.tables import DAY, HOUR, NOW, T, every, noise, utc

FEED = every("2h", 80)
DECOYS = {
    "birth date": (T - pl.duration(days=7000 + noise(20_000))).dt.date(),
    "sign-up": T - pl.duration(hours=500 + noise(20_000)),
    "due date": (T + 30 * DAY).dt.date(),
    "expiry": T + pl.duration(minutes=7200 + noise(30_000)),
    "bulk stamp": pl.lit(NOW - HOUR),
    "mostly null": pl.when(noise(20) == 0).then(T + HOUR / 60),
    "sentinel": pl.when(noise(10) == 0).then(T).otherwise(datetime(9999, 12, 31)),
    "frozen": T.clip(upper_bound=NOW - 35 * DAY),
    "id": 1_770_000_000 + pl.int_range(pl.len()),
}


@pytest.mark.parametrize("days_stalled", [0, 30])
def test_values_beat_every_decoy_and_its_better_name(days_stalled):
    decoys = {f"updated_{number}": decoy for number, decoy in enumerate(DECOYS.values())}
    found = tk.detect_freshness(FEED.select(**decoys, x=T), now=NOW + days_stalled * DAY)
    assert (found.column, found.status) == ("x", "stale" if days_stalled else "fresh")


@pytest.mark.parametrize("decoy", DECOYS)
def test_a_stalled_feed_beats_each_decoy_without_names(decoy):
    assert tk.detect_freshness(FEED.select(a=DECOYS[decoy], b=T), now=NOW + 30 * DAY).column == "b"


def test_a_load_stamp_beats_the_event_time_without_names():
    rows = FEED.select(a=T, b=T.dt.truncate("1d") + 26 * HOUR).filter(pl.col("b") < NOW)
    found = tk.detect_freshness(rows, now=NOW)
    assert (found.column, found.rhythm) == ("b", "daily")
    assert "comes before b" in found.frame["reasons"][1]


def test_names_settle_what_values_cannot():
    assert tk.detect_freshness(FEED.select(a=T, _loaded_at=T), now=NOW).column == "_loaded_at"


@pytest.mark.parametrize(
    ("value", "rows"),
    [
        (pl.lit(datetime(2025, 6, 1)), 500),
        (pl.lit(date(2007, 1, 1)) - pl.duration(days=noise(25_000)), 50_000),
        (pl.lit(NOW) - pl.duration(hours=noise(60_000)), 80),
        (
            pl.when(noise(40) == 0)
            .then(NOW - pl.duration(hours=noise(9000)))
            .otherwise(NOW - 400 * DAY),
            400,
        ),
        (pl.lit(date(2020, 1, 1)) + pl.duration(days=pl.int_range(pl.len())), 25_000),
    ],
    ids=["one stamp", "birth dates", "rare openings", "a few edits", "a calendar"],
)
def test_a_reference_table_is_static(value, rows):
    found = tk.detect_freshness(pl.select(id=pl.int_range(rows)).with_columns(x=value), now=NOW)
    assert (found.status, found.column, found.warn_after) == ("static", None, None)
    assert found.deadline(NOW) is None


@pytest.mark.parametrize(("interval", "days"), [("1h", 30), ("1d", 60), ("1w", 200), ("1mo", 900)])
def test_a_feed_that_stopped_long_ago_is_stale(interval, days):
    assert tk.detect_freshness(every(interval, days, 3), now=NOW + 400 * DAY).status == "stale"


def test_tables_without_a_threshold():
    assert tk.detect_freshness(FEED.clear(), now=NOW).status == "empty"
    assert tk.detect_freshness(pl.DataFrame({"a": [1], "b": ["x"]})).status == "no_candidates"
    assert tk.detect_freshness(pl.DataFrame({"a": [True]})).status == "no_candidates"
    young = tk.detect_freshness(every("1d", 2, 4), now=NOW)
    assert (young.status, young.column, young.warn_after) == ("too_little_history", "t", None)


def test_a_row_dated_9999_is_counted_and_left_out():
    rows = FEED.vstack(pl.DataFrame({"t": [datetime(9999, 12, 31, 23, 59)]}))
    found = tk.detect_freshness(rows, now=NOW + 20 * DAY, timezone="America/New_York")
    assert (found.status, found.future_rows, found.newest) == ("stale", 1, utc(2026, 3, 10, 12))
    assert "Left out 1 row dated after now" in repr(found)


def test_old_rows_reloaded_daily_show_both_candidates():
    rows = every("1d", 60, 2).select(
        loaded_at=T, happened=T.clip(upper_bound=NOW - 30 * DAY) - HOUR
    )
    found = tk.detect_freshness(rows, now=NOW)
    assert found.frame["column"].to_list() == ["loaded_at", "happened"]
    assert "happened disagrees: it reaches 2026-02-08, and loaded_at 2026-03-10" in repr(found)


def test_the_choice_can_be_overridden():
    rows = FEED.select(T, Other=T - 9 * DAY, word=pl.lit("x"))
    found = tk.detect_freshness(rows, now=NOW, column="other")
    assert (found.column, found.status) == ("Other", "stale")
    with pytest.raises(tk.ToolkitError, match="Did you mean 'Other'"):
        tk.detect_freshness(rows, column="otter")
    with pytest.raises(tk.ToolkitError, match="word in frame does not hold times"):
        tk.detect_freshness(rows, column="word")


@pytest.mark.parametrize("first_load", [700, 6000])
def test_a_large_first_load_does_not_hide_a_moving_stamp(first_load):
    loads = every("1d", 60, 2)
    rows = pl.concat([loads[[0] * first_load], loads]).select(
        created_at=T.min() - pl.duration(hours=noise(40_000)), updated_at=T
    )
    found = tk.detect_freshness(rows, now=NOW)
    assert (found.column, found.status) == ("updated_at", "fresh")


@pytest.mark.parametrize("days_stalled", [0, 30])
@pytest.mark.parametrize("percent", [3, 12])
def test_some_rows_far_in_the_future_do_not_cost_the_column(percent, days_stalled):
    slipped = pl.when(noise(97) < percent).then(datetime(2050, 1, 1)).otherwise(T)
    rows = FEED.select(a=DECOYS["sign-up"], b=slipped)
    assert tk.detect_freshness(rows, now=NOW + days_stalled * DAY).column == "b"


def test_a_stamp_added_lately_is_used_if_there_is_no_other():
    rows = FEED.select(loaded_at=pl.when(T > NOW - 10 * DAY).then(T))
    assert tk.detect_freshness(rows, now=NOW).status == "fresh"
    assert tk.detect_freshness(rows.hstack(FEED), now=NOW).column == "t"
    assert tk.detect_freshness(rows.select(deleted_at="loaded_at"), now=NOW).column is None


@pytest.mark.parametrize("percent", [100, 90])
@pytest.mark.parametrize("name", ["shipped_at", "closed_at", "signup_at"])
def test_a_live_column_beats_one_that_ended_whatever_its_name(name, percent):
    live = pl.when(noise(97) < percent).then(T).alias(name)
    rows = FEED.select(live, created_at=T - pl.duration(days=100 + noise(2000)))
    assert tk.detect_freshness(rows, now=NOW).column == name


def test_a_thin_feed_that_stopped_is_stale():
    days = every("1d", 500).select(T.dt.date())
    for rows, silence in ((T.dt.weekday().is_in([1, 3, 5]), 500), (noise(97) < 45, 300)):
        assert tk.detect_freshness(days.filter(rows), now=NOW + silence * DAY).status == "stale"


def test_a_typed_lookup_and_a_calendar_are_static():
    typed = FEED.head(12).select(created_at=NOW - 1100 * DAY + pl.duration(minutes=noise(4300)))
    calendar = pl.date_range(date(2020, 1, 1), date(2026, 12, 31), eager=True).to_frame("day")
    assert tk.detect_freshness(typed, now=NOW).status == "static"
    assert tk.detect_freshness(calendar, now="2026-12-20").status == "static"


def test_one_row_dated_9999_does_not_make_a_calendar_of_a_stalled_feed():
    days = pl.date_range(date(2025, 9, 1), date(2025, 12, 30), eager=True)
    rows = pl.DataFrame({"t": [*days, date(9999, 12, 31)]})
    assert tk.detect_freshness(rows, now="2026-01-20").status == "stale"


def test_many_stray_old_rows_do_not_outweigh_a_few_large_loads():
    loads = pl.concat([every("1d", 30)] * 200)
    strays = pl.DataFrame({"t": [datetime(2000, 1, 1) + n * n * 7 * HOUR for n in range(150)]})
    found = tk.detect_freshness(pl.concat([loads, strays]), now=NOW)
    assert (found.status, found.rhythm) == ("fresh", "daily")


def test_a_table_of_times_to_come_has_no_candidates():
    soon = datetime.now(UTC) + 12 * HOUR
    slots = pl.DataFrame({"slot": [soon + n * HOUR for n in range(200)]})
    assert tk.detect_freshness(slots).status == "no_candidates"
