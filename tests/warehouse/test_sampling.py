"""Which columns count as datetime-like, and how much is read."""

from datetime import datetime

import duckdb
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolkit as tk
from tests.freshness.tables import NOW, T, every, noise
from toolkit.warehouse.clock import Clock
from toolkit.warehouse.dialects import DIALECTS
from toolkit.warehouse.recognition import recognise

FEED = every("10m", 60)


def test_a_small_table_is_read_whole_and_a_large_one_by_the_method_given():
    assert tk.sample_datetimes(FEED.head(1000)).frame.equals(FEED.head(1000))
    assert tk.sample_datetimes(FEED, n=50, method="limit").frame.equals(FEED.head(50))
    sample = tk.sample_datetimes(FEED, n=50, repeats=3)
    assert (sample.rows, [len(draw) for draw in sample.draws]) == (FEED.height, [50, 50, 50])
    assert sample.frame["t"].is_in(FEED["t"].implode()).all()
    assert "read as 3 random samples of 50" in repr(sample)


@pytest.mark.parametrize("rowid", [pl.lit("AAAR3s"), pl.lit(7)])
def test_a_column_called_rowid_does_not_spoil_the_sample(rowid):
    with duckdb.connect() as connection:
        connection.from_arrow(FEED.with_columns(ROWID=rowid)).create("copied")
        sample = tk.sample_datetimes(connection, "copied", n=200, repeats=2)
    assert sample.frame.height == 200
    assert sample.frame["t"].dt.week().n_unique() >= 8


def test_ids_that_look_like_times_are_not_taken():
    row = pl.int_range(pl.len())
    rows = FEED.select(
        T,
        a=1_760_000_000 + row,
        b=1_000_000_000 + noise(1000) * 1_000_000,
        c=20_250_000 + row,
        order_id=T.dt.epoch("s"),
        year=T.dt.year(),
        version=pl.format("1.{}.{}", noise(12), noise(28) + 100),
    )
    assert tk.sample_datetimes(rows, now=NOW).frame.columns == ["t"]


def test_a_text_column_that_starts_out_null_is_found():
    rows = FEED.select(late=pl.when(pl.int_range(pl.len()) > 3000).then(T.cast(pl.String)))
    assert tk.detect_freshness(rows, now=NOW).column == "late"


def test_text_gets_a_parse_rate_and_a_cast():
    rows = FEED.head(200).select(
        t=pl.when(pl.int_range(200) < 10).then(pl.lit("?")).otherwise(T.cast(pl.String))
    )
    found = tk.detect_freshness(rows, now=NOW)
    assert found.frame["parse_rate"][0] == 0.95
    assert "CAST" in found.checks["logic"][0]


def test_ambiguous_day_and_month_get_a_message_and_an_option():
    rows = pl.DataFrame({"day": [f"{day:02}/03/2026" for day in range(1, 11)]})
    with pytest.raises(tk.ToolkitError, match=r"day in frame is ambiguous: '01/03/2026'.*dayfirst"):
        tk.detect_freshness(rows, now=NOW)
    assert tk.sample_datetimes(rows, dayfirst=True).frame["day"][1] == datetime(2026, 3, 2)
    assert tk.sample_datetimes(rows, dayfirst=False).frame["day"][1] == datetime(2026, 2, 3)
    with pytest.raises(tk.ToolkitError, match="ambiguous"):
        tk.sample_datetimes(pl.DataFrame({"day": ["13/01/2026", "01/13/2026"]}))
    beside = tk.detect_freshness(rows.with_columns(every("1d", 9, 3)), now=NOW)
    assert beside.column == "t" and "ambiguous" in repr(beside)


LAYOUTS = ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M:%S", "%m/%d/%y %I:%M %p", "%B %d, %Y %H:%M", "%s"]


@given(
    st.sampled_from(LAYOUTS),
    st.lists(st.datetimes(datetime(2000, 1, 1), datetime(2030, 1, 1)), max_size=20),
)
def test_times_survive_being_written_as_text(layout, times):
    times = pl.Series("created_at", [datetime(2026, 1, 31), *times]).dt.truncate("1m")
    text = times.dt.strftime(layout)
    encoding = recognise(text, "text", len(text), Clock.parse(NOW, "UTC"), None, False)
    assert encoding.decode(text).to_list() == times.to_list()


def test_each_query_can_be_read_before_it_runs_and_holds_the_condition():
    seen = []
    found = tk.detect_freshness(FEED, now=NOW, where="t > '2026-02-01'", on_query=seen.append)
    assert tuple(seen) == found.sql and all("(t > '2026-02-01')" in sql for sql in seen)

    def refuse(sql):
        raise KeyboardInterrupt(sql)

    with pytest.raises(KeyboardInterrupt, match="count"):
        tk.detect_freshness(FEED, where="error('ran')", on_query=refuse)


@pytest.mark.parametrize("name", ["candidate_id", "creator_id", "updated_by_id", "barcode"])
def test_a_name_that_ends_like_an_id_is_no_epoch(name):
    rows = FEED.select(T.dt.epoch("s").alias(name), account_created_at=T.dt.epoch("s"))
    assert tk.sample_datetimes(rows, now=NOW).frame.columns == ["account_created_at"]


@pytest.mark.parametrize(
    "layout", ["%Y-%m-%d %T IST", "%Y%m%d%H%M%S000", "%Y年%m月%d日", "%d avril %Y", "%Y-Q1"]
)
def test_a_spelling_that_is_not_read_is_named(layout):
    with pytest.raises(tk.ToolkitError, match=r"t in frame seems to hold times.*'.*2026.*'"):
        tk.detect_freshness(FEED.select(T.dt.strftime(layout)), now=NOW)


def test_times_that_only_the_sample_can_read_are_an_error(monkeypatch):
    monkeypatch.setattr(DIALECTS["duckdb"], "iso", "NULL::TIMESTAMP")
    with pytest.raises(tk.ToolkitError, match="database cannot read t in frame"):
        tk.detect_freshness(FEED.cast(pl.String), now=NOW)
