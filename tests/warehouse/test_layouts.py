"""Text and numbers that hold times: those that are read, those that are named, and the rest."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolkit as tk
from tests.freshness.tables import NOW, T, every, noise
from toolkit.warehouse import (
    Clock,
    Encoding,
    QueryOptions,
    Table,
    find_table,
    open_source,
    read_hours,
    read_sample,
)

FEED = every("50m", 40)
# The layouts, by the unit to which each cuts a time.
READ = {
    "1s": [
        "%Y%m%d_%H%M%S",
        "%Y-%m-%d-%H.%M.%S.000123",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%d%b%Y:%H:%M:%S",
        "%A, %d-%b-%y %H:%M:%S GMT",
        "%d-%b-%Y %I.%M.%S %p",
        "%Y-%m-%d %H:%M:%S Etc/UTC",
        "%Y%m%dT%H%M%S",
    ],
    "1m": ["%Y%m%d%H%M", "%b %-d %Y %-I:%M%p", "%d.%m.%Y, %H:%M", "%Y/%m/%dT%H:%MZ"],
    "1h": ["%Y/%m/%d/%H", "%Y-%m-%dT%H", "%Y-%m-%d %H", "%Y%m%d-%H"],
    "1d": ["%Y_%m_%d", "%a, %d %b %Y"],
    "1w": ["%G-W%V", "%GW%V"],
    "1mo": ["%Y-%m", "%Y%m", "%B %Y", "%m/%Y"],
}


@given(
    st.sampled_from([(unit, layout) for unit, layouts in READ.items() for layout in layouts]),
    st.lists(st.datetimes(datetime(2000, 1, 1), datetime(2030, 1, 1)), max_size=12),
)
def test_the_sample_and_the_database_read_the_time_that_was_written(spelling, times):
    unit, layout = spelling
    times = pl.Series("loaded_at", [datetime(2026, 1, 31, 23), *times]).dt.truncate(unit)
    clock = Clock.parse("2031-01-01", "UTC")
    with open_source(times.dt.strftime(layout).to_frame()) as database:
        table = Table(database, find_table(database, None), QueryOptions())
        sample = read_sample(table, clock)
        saved = str(sample.encodings["loaded_at"])
        hours = read_hours(table, Encoding.parse("loaded_at", saved), clock)
    assert sample.draws[0]["loaded_at"].to_list() == times.to_list()
    assert (hours.frame["first"][0], hours.frame["last"][-1]) == (times.min(), times.max())
    assert hours.frame["rows"].sum() == len(times)


def sample_beside_a_time(**columns):
    return tk.sample_datetimes(FEED.select(T, **columns), now=NOW)


@pytest.mark.parametrize("name", ["_refreshed", "x"])
def test_one_epoch_in_every_row_is_a_time(name):
    rebuilt = pl.DataFrame({name: [1_773_135_000_000] * 500})
    assert tk.sample_datetimes(rebuilt, now="2026-04-10").frame[name][0] == NOW


def test_rows_may_name_different_zones():
    def in_zone(zone):
        return T.dt.convert_time_zone(zone).dt.strftime(f"%Y-%m-%d %H:%M:%S {zone}")

    mixed = pl.when(noise(2) == 0).then(in_zone("Asia/Tokyo")).otherwise(in_zone("Europe/Paris"))
    sample = sample_beside_a_time(mixed=mixed)
    assert sample.frame["mixed"].to_list() == sample.frame["t"].to_list()


def test_a_stamp_to_the_second_is_a_time_under_the_name_of_an_id():
    stamp, day = (T.dt.strftime(layout).cast(pl.Int64) for layout in ("%Y%m%d%H%M%S", "%Y%m%d"))
    sample = sample_beside_a_time(load_key=stamp, order_no=day)
    assert list(sample.encodings) == ["t", "load_key"]
    assert sample.frame["load_key"].to_list() == sample.frame["t"].to_list()


def test_a_zone_may_be_named_in_capitals():
    oracle = T.dt.convert_time_zone("Asia/Tokyo").dt.strftime("%d-%b-%y %I.%M.%S.000000 %p")
    rows = FEED.select(loaded_at=(oracle + " Asia/Tokyo").str.to_uppercase())
    assert tk.detect_freshness(rows, now=NOW).newest == FEED["t"].max().replace(tzinfo=UTC)


UNREAD = {
    "horodatage": T.dt.strftime("%-d avril %Y à %Hh%M"),
    "zeitpunkt": T.dt.strftime("Montag, %-d. März %Y um %H.%M Uhr"),
    "short_year": T.dt.strftime("%d-%b-%y %I.%M.%S %p IST"),
    "folder": T.dt.strftime("dt=%Y-%m-%d/hour=%H"),
    "x": T.dt.strftime("%Y-%m-%d %H:%M:%S IST"),
    "java": T.dt.strftime("%Y-%m-%dT%H:%M:%S+01:00[Europe/Paris]"),
    "dot_net": pl.format("/Date({})/", T.dt.epoch("ms")),
    "changed": pl.when(T.gt(NOW - timedelta(days=5)))
    .then(T.dt.strftime("%H:%M on %d %B %Y"))
    .otherwise(T.cast(pl.String)),
    "loaded_at": T.dt.strftime("day %j of %y"),
    "order_date": T.dt.strftime("1%y%j").cast(pl.Int64),
    "created_ts": T.dt.epoch("us") * 10 + 621_355_968_000_000_000,
    "synced_at": pl.struct(seconds=T.dt.epoch("s")),
}


@pytest.mark.parametrize("name", UNREAD)
def test_what_looks_like_a_time_and_is_not_read_is_named(name):
    sample = sample_beside_a_time(**{name: UNREAD[name]})
    assert (list(sample.encodings), list(sample.unread)) == (["t"], [name])


def test_other_columns_are_neither_read_nor_named():
    sample = sample_beside_a_time(
        start_time=T.dt.strftime("%H:%M:%S"),
        open_time=T.dt.time(),
        response_time=noise(90_000) + 20_000,
        time_zone=pl.lit("Europe/London"),
        updated_by=pl.format("user{}", noise(9999) + 10_000),
        is_up_to_date=pl.lit(True),
        birth_month=noise(12) + 1,
        fiscal_year=pl.format("20{}-{}", noise(15) + 10, noise(15) + 11),
        invoice_no=pl.format("2026-{}", noise(12) + 1),
        postcode=noise(3) + 200_101,
        address=pl.format("{} Market Street", noise(2000)),
        phone=pl.format("020-7946-{}", noise(999) + 1000),
        deleted_at=pl.lit(None, pl.String),
    )
    assert (list(sample.encodings), sample.unread) == (["t"], {})


@pytest.mark.parametrize(
    "text", ["epoch secs", "text ()", "text (%Y' OR '1)", "text (%Y-%m-%d Mars/Hill)"]
)
def test_a_saved_encoding_outside_the_table_is_refused(text):
    with pytest.raises(tk.ToolkitError, match="not an encoding that t can have"):
        Encoding.parse("t", text)


@pytest.mark.parametrize(("days_late", "queries"), [(0, 1), (10, 2), (400, 3)])
def test_a_bounded_query_is_widened_only_when_it_finds_nothing(days_late, queries):
    clock = Clock.parse(NOW + timedelta(days_late), "UTC")
    with open_source(FEED) as database:
        table = Table(database, find_table(database, None), QueryOptions())
        since = clock.now - timedelta(days=2)
        hours = read_hours(table, Encoding.parse("t", "timestamp"), clock, since=since)
    assert (hours.newest, len(table.sql)) == (FEED["t"].max().replace(tzinfo=UTC), queries)
