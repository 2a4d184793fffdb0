"""BigQuery's own driver, against a stub whose queries sqlglot translates for DuckDB."""

import polars as pl
import pytest

import toolkit as tk
from tests.freshness.tables import NOW, T, every
from tests.warehouse import stubs
from tests.warehouse.same_answers import SameAnswers
from tests.warehouse.tables import TABLES
from toolkit.warehouse import DIALECTS

pytestmark = pytest.mark.full
EVENTS = every("5m", 40).with_columns(day=T.dt.date(), payload=pl.struct(kind=pl.lit("a")))


@pytest.fixture(scope="module")
def stub():
    stub = stubs.BigQuery()
    for name, frame in TABLES.items():
        stub.add(f"my-project.raw.{name}", frame)
    partitioning = {"type": "DAY", "field": "day"}
    stub.add(
        "other.logs.events", EVENTS, timePartitioning=partitioning, requirePartitionFilter=True
    )
    return stub


class TestBigQuery(SameAnswers):
    slow = "never_ends"
    has_seeds = False

    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, stub):
        with stub.engine("bigquery://my-project") as engine:
            yield engine

    def test_another_projects_table_with_a_struct_and_a_required_filter(self, source):
        result = tk.detect_freshness(source, "other.logs.events", now=NOW)
        assert (result.column, result.status) == ("t", "fresh")
        assert result.newest == tk.detect_freshness(EVENTS, now=NOW).newest

    def test_a_stopped_job_is_cancelled(self, source, stub):
        stub.cancelled.clear()
        with pytest.raises(tk.ToolkitError, match="stopped"):
            tk.detect_freshness(source, "raw.spellings", where="never_ends", timeout=5)
        assert stub.cancelled

    def test_bytes_billed_are_capped(self, source, stub, monkeypatch):
        monkeypatch.setattr(stub, "bytes_billed", 10**12)
        with pytest.raises(tk.ToolkitError, match=r"100,000,000,000 bytes. Raise max_bytes="):
            tk.sample_datetimes(source, "raw.My Orders")
        assert tk.sample_datetimes(source, "raw.My Orders", max_bytes=10**12).frame.height

    def test_the_logins_own_cap_is_kept(self, stub):
        from google.cloud.bigquery import QueryJobConfig

        config = QueryJobConfig(maximum_bytes_billed=1000)
        with (
            stub.engine("bigquery://my-project/raw", default_query_job_config=config) as engine,
            pytest.raises(tk.ToolkitError, match="more than 1,000 bytes"),
        ):
            tk.sample_datetimes(engine, "spellings")

    def test_a_large_table_is_sampled_by_blocks(self, source, monkeypatch):
        monkeypatch.setattr(DIALECTS["bigquery"], "rows_in_blocks", 2000)
        sample = tk.sample_datetimes(source, "raw.My Orders", n=100, repeats=2)
        assert "TABLESAMPLE SYSTEM" in sample.sql[1]
        assert sample.frame.height == 100
