"""Surveys of the sample warehouse, saved choices, and plots."""

import duckdb
import matplotlib.pyplot as plt
import polars as pl
import pytest
import yaml

import toolkit as tk
from tests.freshness.tables import DAY, HOUR, NOW, T, every
from tests.plots import assert_legible
from toolkit.freshness import load_choice

PLOTS = ["plot", "plot_candidates", "plot_gaps", "plot_week", "plot_tradeoff"]


def test_the_samples_give_what_was_planted(survey):
    assert {found.table[4:]: (found.column, found.rhythm, found.status) for found in survey} == {
        "bin_collections": ("weighed_at", "weekly", "fresh"),
        "bus_arrivals": ("recorded_at", "hourly", "fresh"),
        "bus_routes": (None, None, "no_candidates"),
        "clinic_visits": ("checked_in_at", "continuous", "stale"),
        "flood_claims": (None, None, "empty"),
        "parking_sessions": ("started_ms", "continuous", "fresh"),
        "rent_payments": ("received", "daily", "fresh"),
        "repair_requests": ("logged_at", "office hours", "fresh"),
        "school_attendance": ("attendance_date", "business days", "fresh"),
        "schools": (None, None, "static"),
        "tenancies": ("_loaded_at", "daily", "fresh"),
        "wards": (None, None, "static"),
    }


def test_checks_carry_urns_and_sql_that_runs(survey, samples):
    check = survey.checks.filter(table="raw.parking_sessions").row(0, named=True)
    assert check["dataset"].endswith("duckdb,warehouse.raw.parking_sessions,PROD)")
    assert check["dbt_dataset"].endswith("dbt,warehouse.raw.parking_sessions,PROD)")
    with duckdb.connect(samples / "warehouse.duckdb", read_only=True) as connection:
        (newest,) = connection.execute(check["logic"]).fetchone()
    assert abs(newest - check["newest"].replace(tzinfo=None)) < HOUR / 3600


def test_dbts_settings_are_judged(survey):
    verdicts = dict(survey.declared.select("table", "verdict").rows())
    assert verdicts["raw.bus_arrivals"] == "dbt's is slow to notice"
    assert verdicts["raw.bin_collections"].startswith("dbt's is too tight")
    assert verdicts["raw.clinic_visits"] == "dbt has no check"


def test_one_failing_table_does_not_stop_the_rest():
    with duckdb.connect() as connection:
        connection.from_arrow(every("1d", at=3)).create("good")
        connection.execute(
            "CREATE TABLE gone (t DATE); CREATE VIEW broken AS FROM gone; DROP TABLE gone"
        )
        survey = tk.survey_freshness(connection, now=NOW)
    assert survey.frame.select("table", "status").rows() == [
        ("good", "fresh"),
        ("broken", "failed"),
    ]
    assert survey.checks.height == 1
    with pytest.raises(tk.ToolkitError, match="gone"):
        survey["broken"]


def test_a_saved_choice_keeps_its_limits_and_measures_anew(survey, samples):
    chosen = survey.with_thresholds("raw.bus_arrivals", "1d 12h")
    path, warehouse = chosen.save("choices/freshness.yml"), samples / "warehouse.duckdb"
    again = load_choice(path, warehouse, project=tk.load_dbt(samples / "target"), now=NOW)
    assert again.frame.equals(chosen.frame)
    later = load_choice(path, warehouse, now=NOW + DAY)
    assert (later["raw.bus_arrivals"].warn_after, later["raw.bus_arrivals"].status) == (
        36 * HOUR,
        "fresh",
    )
    assert later["raw.repair_requests"].status == "stale"


def test_a_checked_table_that_was_emptied_keeps_its_check():
    tk.survey_freshness(every("1h"), now=NOW).save("choice.yml")
    found = load_choice("choice.yml", every("1h").clear(), now=NOW)["frame"]
    assert (found.status, found.column, found.warn_after) == ("empty", None, 4 * HOUR)
    assert found.checks["column"].item() == "t"


def test_overrides_apply_to_one_table(samples):
    overrides = {"tenancies": {"column": "starts_on", "warn_after": "9d"}}
    tables = ["raw.tenancies", "raw.wards"]
    survey = tk.survey_freshness(samples / "warehouse.duckdb", tables, now=NOW, overrides=overrides)
    assert survey.checks.select("column", "warn_after").rows() == [
        ("starts_on", 9 * DAY),
        (None, None),
    ]


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("table", ["raw.repair_requests", "raw.flood_claims"])
def test_a_tables_plots_are_legible(survey, table, plot):
    assert_legible(getattr(survey[table], plot)())


@pytest.mark.parametrize("plot", PLOTS)
def test_plots_of_a_tiny_table_with_an_awkward_name(plot):
    name = "<script>$\\x$ " + "long" * 20
    found = tk.detect_freshness(every("1h", 0).rename({"t": name}), now=NOW)
    assert_legible(getattr(found, plot)())
    assert "<script>" not in found._repr_html_()


def test_the_arrivals_plot_marks_each_alarm(survey):
    _, ax = plt.subplots()
    assert survey["raw.bus_arrivals"].plot(ax) is ax
    (alarm,) = ax.lines[0].get_xdata()
    assert str(pl.Series([int(alarm)]).cast(pl.Date)[0]) == "2025-11-18"
    assert (
        ax.lines[1].get_label() == f"deadline, {survey['bus_arrivals'].deadline():%a %d %b %H:%M}"
    )


def test_survey_plots_are_legible_at_any_size(survey):
    missing = [f"missing_{number}" for number in range(40)]
    many = tk.survey_freshness(every("1h", 9), ["frame", *missing], now=NOW)
    for each in (survey, tk.survey_freshness(None), many):
        assert_legible(each.plot())
        assert_legible(each.plot_declared())


@pytest.fixture
def warehouse():
    with duckdb.connect() as connection:
        for table in ("a", "b"):
            connection.from_arrow(every("1h", 20)).create(table)
        yield connection


@pytest.mark.parametrize("rows", [0, 3, 2000])
@pytest.mark.parametrize("storage", ["BIGINT", "TEXT", "TIMESTAMP", "TIMESTAMPTZ", "DATE"])
def test_a_checked_column_with_no_values_keeps_its_check(warehouse, storage, rows):
    tk.survey_freshness(warehouse, now=NOW).save("choice.yml")
    warehouse.execute(f"CREATE OR REPLACE TABLE a AS SELECT NULL::{storage} t FROM range({rows})")
    survey = load_choice("choice.yml", warehouse, now=NOW)
    check = survey.checks.filter(table="a").select("status", "column", "warn_after", "newest")
    assert check.rows() == [("empty", "t", 4 * HOUR, None)]
    assert repr(survey["a"]).startswith("a has no times in t" if rows else "a is empty")
    assert "name: b" in survey.to_dbt()


def test_a_checked_column_whose_few_values_miss_the_sample_is_read():
    rows = every("1m", 20).select(t=pl.when(T == NOW).then(T.dt.epoch("s")))
    found = tk.detect_freshness(rows, now=NOW, column="t", n=10, repeats=1)
    assert found.newest == found.now


def test_an_unexpected_failure_does_not_stop_the_rest(warehouse):
    warehouse.execute('CREATE TABLE c AS SELECT t AS "^a.*$" FROM a')
    survey = tk.survey_freshness(warehouse, now=NOW, overrides={"a": {"on_query": lambda _: 1 / 0}})
    assert list(survey.results) == ["b"]
    assert "Cannot examine a" in survey.errors["a"] and "^a.*$ in c" in survey.errors["c"]


@pytest.mark.parametrize("column", [None, "created_at"])
@pytest.mark.parametrize("days_before", [5000, 100])
def test_a_now_before_every_row_is_refused(column, days_before):
    rows = every("1h", 60).select(created_at=T, joined=T - days_before * DAY)
    with pytest.raises(tk.ToolkitError, match=r"now=2025-12-10 09:30.*is 2026-01-09 00:00"):
        tk.detect_freshness(rows, now=NOW - 90 * DAY, column=column)


def test_the_summary_says_when_it_judged(warehouse):
    warehouse.execute("DELETE FROM a WHERE t < '2026-03-09'")
    assert tk.survey_freshness(warehouse, now=NOW - 2 * DAY).summary().splitlines()[:2] == [
        "2 tables: 1 fresh, 1 failed.",
        "Judged at 2026-03-08 09:30 UTC, with rows after that in 2 tables.",
    ]


@pytest.mark.parametrize(
    "incident",
    [
        "DELETE FROM a",
        "UPDATE a SET t = NULL",
        "UPDATE a SET t = '2026-03-10'",
        "UPDATE a SET t = '2026-01-10'",
        "DROP TABLE a",
    ],
)
@pytest.mark.parametrize("overrides", [None, {"a": {"column": "t"}}])
def test_saving_during_an_incident_keeps_the_earlier_check(warehouse, incident, overrides):
    before = tk.survey_freshness(warehouse, now=NOW).save("choice.yml").read_text()
    warehouse.execute(incident)
    overrides = None if "DROP" in incident else overrides
    survey = tk.survey_freshness(warehouse, ["a", "b"], now=NOW, overrides=overrides)
    after = survey.save("choice.yml").read_text()
    assert yaml.safe_load(after) == yaml.safe_load(before)


@pytest.mark.parametrize("change", ["SELECT 1", "DELETE FROM a"])
def test_a_null_column_retires_a_check(warehouse, change):
    tk.survey_freshness(warehouse, now=NOW).save("choice.yml")
    warehouse.execute(change)
    tk.survey_freshness(warehouse, now=NOW, overrides={"a": {"column": None}}).save("choice.yml")
    found = load_choice("choice.yml", warehouse, now=NOW)["a"]
    assert found.column is None and found.status != "empty" and "by choice" in repr(found)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ({"warn": "1h"}, "column, warn_after, error_after, timezone, urn"),
        ({"warn_after": "soon"}, "length of time"),
        ({"warn_after": "2d", "error_after": "1d"}, "out of order"),
        ({"column": "tt"}, "no column 'tt'"),
        ({"timezone": "London"}, "no time zone"),
        ({"holidays": "Narnia"}, "no holiday calendar"),
        ({"urn": "a"}, "not a dataset URN"),
    ],
)
def test_a_slip_in_overrides_raises_at_once(warehouse, slip, message):
    with pytest.raises(tk.ToolkitError, match=f"overrides for b .*{message}"):
        tk.survey_freshness(warehouse, now=NOW, overrides={"b": slip}, on_query=pytest.fail)


def test_sodacl_names_the_tables_that_it_leaves_out(warehouse):
    warehouse.execute("CREATE OR REPLACE TABLE a AS SELECT epoch(t) AS ts FROM b")
    text = tk.survey_freshness(warehouse, now=NOW).to_sodacl()
    assert text.startswith("# SodaCL cannot check ts of a") and "to_soda_contract" in text
    assert list(yaml.safe_load(text)) == ['filter "b" [arrived]', 'checks for "b" [arrived]']


def test_a_long_schema_gives_way_to_the_tables_name(warehouse):
    schema = "housing_management_system_landing"
    names = ["daily_tenancy_snapshots", "weekly_tenancy_snapshots"]
    warehouse.execute(f"CREATE SCHEMA {schema}")
    for name in names:
        warehouse.execute(f"CREATE TABLE {schema}.{name} AS FROM a")
    ax = tk.survey_freshness(warehouse, schema=schema, now=NOW).plot()
    assert [label.get_text() for label in ax.get_yticklabels()] == names
