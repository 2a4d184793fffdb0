"""Healthy feeds do not alarm, and dead ones are not called fine, under default settings."""

from datetime import date, datetime, timedelta
from itertools import pairwise

import duckdb
import holidays
import numpy as np
import polars as pl
import pytest

import toolkit as tk
from tests.freshness.tables import DAY, HOUR, NOW, T, every, noise, office, weekdays
from toolkit.freshness import Status, load_choice


def stamped(name="_loaded_at", at=NOW, rows=200):
    return pl.select(id=pl.int_range(rows)).with_columns(pl.lit(at).alias(name))


@pytest.mark.parametrize("rows", [3, 2000])
@pytest.mark.parametrize("name", ["_loaded_at", "dbt_updated_at", "built_at", "snapshot_date"])
def test_a_rebuilt_table_has_a_check_from_its_first_stamp(name, rows):
    table = stamped(name, rows=rows).with_columns(opened=NOW - pl.duration(days=noise(4000)))
    results = [tk.detect_freshness(table, now=NOW + days * DAY) for days in (0, 7, 9, 11, 900)]
    assert [found.status for found in results] == ["fresh", "fresh", "warn", "stale", "stale"]
    assert {found.column for found in results} == {name}
    assert "by default" in results[0].rule


def test_a_rebuild_does_not_hide_that_its_source_has_stalled():
    rows = every("1h", 60, end=NOW - 10 * DAY).with_columns(_loaded_at=NOW - HOUR)
    found = tk.detect_freshness(rows, now=NOW)
    assert (found.column, found.status) == ("t", "stale")


def test_a_view_that_shows_the_present_is_checked_on_its_rows():
    with duckdb.connect() as connection:
        connection.from_arrow(every("1h")).create("a")
        connection.execute("CREATE VIEW v AS SELECT t, current_timestamp AS loaded_at FROM a")
        found = tk.detect_freshness(connection, "v")
    assert (found.column, found.status) == ("t", "stale")


@pytest.mark.parametrize("years", [1, 25])
@pytest.mark.parametrize(
    "rows",
    [
        every("1m", 6).filter(noise(7) == 0),
        every("1d", 2500).select(T.dt.date()).filter(noise(97) < 45),
        every("1d", 3, 4),
        every("1y", 3650, 0),
    ],
    ids=["a week of events", "years of odd days", "four loads", "yearly"],
)
def test_a_feed_stays_a_feed_however_long_it_is_dead(rows, years):
    silence = 365 * DAY * (years + 3 * (rows.height in (10, 11)))
    assert tk.detect_freshness(rows, now=NOW + silence).status == "stale"


@pytest.mark.parametrize("end", [date(2026, 6, 30), date(2026, 12, 31), date(2040, 5, 17)])
def test_a_calendar_is_static_whichever_of_its_columns_looks_current(end):
    days = pl.date_range(date(2021, 1, 1), end, eager=True).to_frame("day")
    day = pl.col("day")
    calendar = days.with_columns(
        month=day.dt.month_start(), last_year=day - 365 * DAY, _loaded_at=NOW - HOUR
    )
    assert tk.detect_freshness(calendar, now=NOW).status == "static"


def test_limits_on_a_static_table_are_kept_or_refused():
    rows = stamped("last_update", NOW - 100 * DAY)
    assert tk.detect_freshness(rows, now=NOW).status == "static"
    overridden = tk.survey_freshness(rows, now=NOW, overrides={"frame": {"warn_after": "30d"}})
    edited = tk.survey_freshness(rows, now=NOW).with_thresholds("frame", "30d")
    for survey in (overridden, edited):
        found = load_choice(survey.save("choice.yml"), rows, now=NOW)["frame"]
        assert (found.column, found.status, found.warn_after) == ("last_update", "stale", 30 * DAY)
    timeless = tk.survey_freshness(rows.select("id"), overrides={"frame": {"warn_after": "1d"}})
    assert "no times for limits" in timeless.errors["frame"]


LATE_LANDING = {
    "days": (every("1d", 400), 34 * HOUR),
    "business days": (weekdays(every("1d", 400)), 40 * HOUR),
    "weeks, by their Mondays": (every("1d", 400).filter(T.dt.weekday() == 1), 10 * DAY),
    "weeks, by their Fridays": (every("1d", 400).filter(T.dt.weekday() == 5), 5 * DAY),
    "months, by their first days": (every("1d", 1500).filter(T.dt.day() == 1), 52 * DAY),
    "months, by their last days": (every("1d", 1500).filter(T.dt.month_end() == T), 20 * DAY),
    "quarters": (every("1d", 3000).filter(T.dt.truncate("1q") == T), 130 * DAY),
}


@pytest.mark.parametrize("feed", LATE_LANDING)
def test_dates_that_land_late_never_alarm_and_are_missed_within_two_periods(feed):
    dates, delay = LATE_LANDING[feed]
    found = tk.detect_freshness(dates.select(T.dt.date()), now=NOW)
    times = dates["t"].dt.replace_time_zone("UTC").tail(20)
    period = times.diff().max()
    for newest, following in pairwise(times):
        assert timedelta(0) < found.deadline(newest) - (following + delay) < 2 * period


def test_a_load_date_is_not_given_an_extra_period():
    days = every("1d").select(T.dt.date())
    named = tk.detect_freshness(days.rename({"t": "load_date"}), now=NOW)
    assert named.warn_after == 2 * DAY < tk.detect_freshness(days, now=NOW).warn_after


@pytest.mark.parametrize(
    ("own", "earlier", "stalled"),
    [("a", "b", 0), ("created_at", "b", 0), ("created_at", "b", 50), ("a", "lookback_start", 50)],
)
@pytest.mark.parametrize("days", [7, 90])
def test_a_look_back_does_not_beat_the_rows_own_time(own, earlier, stalled, days):
    rows = every("1h").select((T - days * DAY).alias(earlier), T.alias(own))
    found = tk.detect_freshness(rows, now=NOW + stalled * DAY)
    assert (found.column, found.status) == (own, "stale" if stalled else "fresh")


def test_a_date_set_ahead_of_late_monthly_figures_is_still_a_plan():
    months = every("1d", 900, end=NOW - 45 * DAY).filter(T.dt.day() == 1).select(T.dt.date())
    rows = pl.concat([months] * 9).with_columns(settles=T + 35 * DAY)
    assert tk.detect_freshness(rows, now=NOW).column == "t"


@pytest.mark.parametrize("burst", [30, 90, 200])
def test_a_long_burst_does_not_erase_the_lulls_before_it(burst):
    random = np.random.default_rng(burst)
    starts = np.cumsum(random.integers(15, 50, 40)) + burst
    days_ago = {*range(burst), *(start + day for start in starts for day in range(5))}
    rows = pl.DataFrame({"t": [NOW - int(days) * DAY for days in days_ago] * 3})
    found = tk.detect_freshness(rows, now=NOW + 25 * DAY)
    assert (found.rhythm, found.status) == ("bursty", "fresh")


@pytest.mark.parametrize("months", [[7, 8], [12, 1, 2, 3]])
def test_a_break_that_comes_every_year_is_no_stall_but_the_season_is_watched(months):
    rows = every("1d", 1100, 6).filter(~T.dt.month().is_in(months))
    found = load_choice(tk.survey_freshness(rows, now=NOW).save("choice.yml"), rows)["frame"]
    last_day = datetime(2026, months[0], 1, 6) - DAY
    assert 0 < (found.deadline(last_day).date() - last_day.date()).days - 31 * len(months) < 7
    assert found.deadline("2026-10-10 06:00").day == 11 and "with breaks from" in found.rule


@pytest.mark.parametrize(
    "days",
    [T.dt.day().is_in([1, 15]), T.dt.day() > 25, (T.dt.weekday() == 1) & (T.dt.day() < 8)],
    ids=["twice a month", "month ends", "first Mondays"],
)
def test_monthly_habits_never_alarm(days):
    found = tk.detect_freshness(every("1d", 900, 6).filter(days), now=NOW)
    assert found.status == "fresh" and found.backtest["false_alarms_per_30_days"][0] == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_thin_office_feed_is_missed_within_six_hours(seed):
    minutes = weekdays(every("1m", 150)).filter(T.dt.hour().is_between(9, 16))
    rows = minutes.filter(np.random.default_rng(seed).random(minutes.height) < 2 / 60)
    _, alarms, hours = tk.detect_freshness(rows, now=NOW).backtest.row(0)
    assert hours <= 6 and alarms < 1


def test_an_office_that_keeps_a_countrys_holidays_does_not_alarm_on_the_next():
    closed = list(holidays.country_holidays("US", years=[2025, 2026]))
    found = tk.detect_freshness(office(200).filter(~T.dt.date().is_in(closed)), now=NOW)
    assert "not on US holidays" in found.rule
    assert found.deadline("2026-05-22 16:40").day == 26  # after Memorial Day
    christmas = office().filter(~T.dt.date().is_in([date(2025, 12, 25), date(2026, 1, 1)]))
    assert "no rows on 2 working days" in repr(tk.detect_freshness(christmas, now=NOW))


def test_typed_limits_are_the_rule_and_the_rule_is_what_is_said():
    rows = office()
    newest = datetime(2026, 3, 10, 9, 20)
    tk.survey_freshness(rows, now=NOW).with_thresholds("frame", "2d", "3d").save("choice.yml")
    ages = (47, 49, 71, 73)
    results = [load_choice("choice.yml", rows, now=newest + h * HOUR)["frame"] for h in ages]
    assert [found.status for found in results] == ["fresh", "warn", "warn", "stale"]
    assert results[0].checks["description"].item() == "Check t: warn after 2 d, fail after 3 d."


def with_an_unread_stamp(name):
    return every("1d", 90).select(
        opened=T - 300 * DAY, **{name: T.dt.strftime("day %j of %Y, %H:%M")}
    )


def test_a_table_is_not_late_while_an_unread_column_may_be_the_right_one():
    rows = with_an_unread_stamp("loaded_at")
    survey = tk.survey_freshness(rows, now=NOW)
    checked = load_choice(survey.save("choice.yml"), rows, now=NOW)
    for each in (survey, checked):
        assert each["frame"].status is Status.UNSURE and not each.fails("warn")
        assert "loaded_at" in repr(each) and "loaded_at" in each.checks["error"].item()
    assert survey.with_column("frame", "opened")["frame"].status == "stale"
    assert tk.detect_freshness(with_an_unread_stamp("due_at"), now=NOW).status == "stale"


def test_a_wide_table_finds_its_stamp_among_hundreds_of_dates():
    decoys = {f"d{number}": T - (4 + number) * DAY for number in range(200)}
    rows = every("6h").select(**decoys, created_at=T)
    assert tk.detect_freshness(rows, now=NOW).column == "created_at"


@pytest.mark.parametrize("name", ["run_date", "generated_at", "updated_at", "as_of"])
def test_a_rebuild_that_stopped_a_month_ago_is_stale_under_any_usual_name(name):
    found = tk.detect_freshness(stamped(name), now=NOW + 30 * DAY)
    assert (found.column, found.status) == (name, "stale")


def test_one_update_years_ago_is_reference_data():
    assert tk.detect_freshness(stamped("updated_at"), now=NOW + 900 * DAY).status == "static"


def test_dates_that_ended_years_ago_do_not_beat_a_live_rebuild():
    rows = every("1d", 900, end=NOW - 1000 * DAY).select(opened_on=T.dt.date(), _loaded_at=NOW)
    found = tk.detect_freshness(rows, now=NOW)
    assert (found.column, found.status) == ("_loaded_at", "fresh")
    assert "opened_on disagrees" in repr(found)


@pytest.mark.parametrize(
    ("last_month", "statuses"), [(2, ["fresh", "stale"]), (3, ["stale", "stale"])]
)
def test_a_table_of_finished_months_may_be_rebuilt_monthly(last_month, statuses):
    months = pl.date_range(date(2023, 1, 1), date(2026, last_month, 1), "1mo", eager=True)
    rows = months.to_frame("month").with_columns(_loaded_at=NOW)
    assert [tk.detect_freshness(rows, now=NOW + d * DAY).status for d in (30, 50)] == statuses


def test_a_snapshot_date_may_land_the_next_morning():
    rows = every("1d", end=NOW - 2 * DAY).select(snapshot_date=T.dt.date())
    assert tk.detect_freshness(rows, now=NOW).status == "fresh"


def test_a_young_monthly_feed_that_has_stopped_is_not_held_to_a_week():
    rows = pl.date_range(date(2025, 5, 1), date(2025, 8, 1), "1mo", eager=True).to_frame("month")
    found = tk.detect_freshness(rows, now=NOW)
    assert (found.status, found.warn_after) == ("stale", 94 * DAY)


@pytest.mark.parametrize(("own", "earlier"), [("scored_at", "baseline"), ("week", "sales_from")])
def test_names_tell_a_look_back_from_a_plan_after_a_stall(own, earlier):
    rows = every("1d", 300).select((T - 28 * DAY).alias(earlier), T.alias(own))
    assert tk.detect_freshness(rows, now=NOW + 20 * DAY).column == own


def test_an_office_seen_from_utc_does_not_alarm_when_its_clocks_change():
    minutes = weekdays(every("1m", 90)).filter(T.dt.hour().is_between(14, 21))
    rows = minutes.filter(np.random.default_rng(0).random(minutes.height) < 0.5)
    # New York now closes at 21:00 UTC, and opens at 13:00.
    assert tk.detect_freshness(rows, now=NOW).deadline("2026-03-11 20:55").day == 12


def test_a_calendar_of_weeks_is_static():
    with duckdb.connect() as connection:
        connection.from_arrow(every("1w", 900)).create("fiscal_calendar")
        assert tk.detect_freshness(connection, now=NOW).status == "static"
