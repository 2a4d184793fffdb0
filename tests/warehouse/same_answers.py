"""What every engine must answer. A subclass gives a `source` fixture that holds TABLES."""

from datetime import UTC, datetime

import pytest

import toolkit as tk
from tests.freshness.tables import NOW
from tests.warehouse.tables import ORDERS, ORDERS_COLUMN, SPELLINGS, true_hours
from toolkit.warehouse import (
    Clock,
    Encoding,
    QueryOptions,
    Table,
    find_table,
    open_source,
    read_hours,
    read_sample,
    utc_sql,
)

CLOCK = Clock.parse(NOW, "UTC")


def answer(result):
    limits = (result.warn_after, result.error_after, result.deadline())
    return result.column.lower(), result.status, result.rhythm, result.newest, limits


class SameEncodings:
    @pytest.fixture(scope="class")
    @classmethod
    def database(cls, source):
        with open_source(source) as database:
            yield database

    @pytest.fixture(scope="class")
    @classmethod
    def table(cls, database):
        return Table(database, find_table(database, "spellings"), QueryOptions(n=300, repeats=2))

    @pytest.fixture(scope="class")
    @classmethod
    def sample(cls, table):
        return read_sample(table, CLOCK)

    def test_every_column_is_recognised(self, sample):
        assert list(sample.encodings) == SPELLINGS.columns
        assert not sample.unread

    @pytest.mark.parametrize("column", SPELLINGS.columns)
    def test_an_encoding_gives_the_true_times(self, table, sample, column):
        encoding = Encoding.parse(column, str(sample.encodings[column]))
        assert read_hours(table, encoding, CLOCK).frame.rows() == true_hours(column)

    @pytest.mark.parametrize(
        "column", ["naive", "zoned", "a_date", "iso_offset", "iso_week", "epoch_ms", "hour_key"]
    )
    def test_a_bounded_query_loses_no_row(self, table, sample, column):
        since, sent = datetime(2026, 3, 2), len(table.sql)
        hours = read_hours(table, sample.encodings[column], CLOCK, since=since.replace(tzinfo=UTC))
        assert hours.frame.rows() == true_hours(column, since)
        assert len(table.sql) == sent + 1

    @pytest.mark.parametrize(
        ("column", "newest"),
        [
            ("naive", "2026-03-10 13:20:07"),
            ("epoch_ms", "2026-03-10 09:20:07"),
            ("date_key", "2026-03-10 04:00:00"),
        ],
    )
    def test_exported_sql_gives_utc(self, table, sample, column, newest):
        dialect, clock = table.database.dialect, Clock.parse(NOW, "America/New_York")
        value, now = utc_sql(dialect, sample.encodings[column], clock)
        select = f"SELECT {dialect.time_as_text(f'max({value})')} FROM {table.relation}"
        [(text,)] = table.fetch(lambda where: f"{select} WHERE {value} <= {now}")
        assert text.replace("T", " ").startswith(newest)


class SameAnswers(SameEncodings):
    # A condition that takes hours, or None where nothing here can be that slow.
    slow = (
        'id > (SELECT max(a.id % (b.id + c.id)) FROM "My Orders" a, "My Orders" b, "My Orders" c)'
    )
    region = "region"
    has_seeds = True

    @pytest.mark.parametrize("timezone", ["UTC", "Europe/London"])
    def test_detection_agrees_with_duckdb(self, source, timezone):
        options = {"now": NOW, "timezone": timezone}
        on_duckdb = tk.detect_freshness(ORDERS, where="region = 1", **options)
        result = tk.detect_freshness(source, "my orders", where=f"{self.region} = 1", **options)
        assert answer(result) == answer(on_duckdb)
        assert (result.column.lower(), result.status) == (ORDERS_COLUMN.lower(), "fresh")
        assert result.future_rows == on_duckdb.future_rows

    def test_samples_are_full_and_spread_over_the_table(self, source):
        first, again, other = (
            tk.sample_datetimes(source, "My Orders", n=300, seed=seed) for seed in (1, 1, 2)
        )
        assert [draw.height for draw in first.draws] == [300] * 5
        assert first.frame[:, -1].dt.week().n_unique() >= 9
        assert not first.frame.equals(other.frame)
        assert first.frame.equals(again.frame) or not self.has_seeds

    def test_a_survey_lists_the_tables(self, source, database):
        survey = tk.survey_freshness(source, schema=database.schema or "raw", now=NOW, n=200)
        assert not survey.errors
        statuses = {result.table.lower().removeprefix("raw."): result.status for result in survey}
        assert (statuses["spellings"], statuses["my orders"]) == ("fresh", "fresh")

    def test_a_slow_query_is_stopped(self, source):
        if self.slow is None:
            pytest.skip("nothing on this stand-in can be cancelled")
        with pytest.raises(tk.ToolkitError, match=r"stopped after 2 s.*timeout="):
            tk.detect_freshness(source, "My Orders", where=self.slow, timeout=2)

    def test_a_wrong_condition_names_the_table(self, source):
        with pytest.raises(
            tk.ToolkitError, match=r"(?i)Cannot read \S*My Orders: .*nonesuch.*where="
        ):
            tk.detect_freshness(source, "My Orders", where="nonesuch = 1")
