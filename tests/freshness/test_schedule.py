"""Rhythms, deadlines and the backtest."""

import time
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolkit as tk
from tests.freshness.tables import DAY, HOUR, NOW, T, every, noise, office, utc, weekdays
from toolkit.freshness.timing import History, fit_schedule

BURSTS = every("10m", 300).filter((T.dt.ordinal_day() ** 3 % 101 < 9) & (T.dt.hour() < 5))
RHYTHMS = {
    "continuous": (every("1m", 10), 3 * HOUR),
    "hourly": (every("1h"), 4 * HOUR),
    "office hours": (office(), 68 * HOUR),
    "daily": (every("1d", at=2), 29 * HOUR),
    "business days": (weekdays(every("1d", at=6)), 97 * HOUR),
    "weekly": (every("1w", 203, 7), 198 * HOUR),
    "monthly": (every("1mo", 730, 7), 36 * DAY),
}


@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_each_rhythm_is_named_and_never_cries_wolf(rhythm):
    rows, warn_after = RHYTHMS[rhythm]
    found = tk.detect_freshness(rows, now=NOW)
    assert (found.rhythm, found.status, found.warn_after) == (rhythm, "fresh", warn_after)
    assert found.error_after > found.warn_after
    assert found.backtest["false_alarms_per_30_days"][:2].to_list() == [0, 0]


def test_a_bursty_feed_says_so():
    found = tk.detect_freshness(BURSTS, now=NOW)
    assert found.rhythm == "bursty" and "no tight threshold" in repr(found)
    assert found.warn_after > BURSTS["t"].diff().top_k(2)[1]


def test_status_rests_on_the_deadline():
    rows = office()
    found = tk.detect_freshness(rows, now=NOW)
    deadline, patience = found.deadline(), found.error_after - found.warn_after
    moments = (deadline, deadline + HOUR / 60, deadline + patience + HOUR)
    assert [tk.detect_freshness(rows, now=now).status for now in moments] == [
        "fresh",
        "warn",
        "stale",
    ]


def test_office_hours_wait_over_the_weekend_but_not_over_lunch():
    found = tk.detect_freshness(office(), now=NOW)
    assert utc(2026, 3, 16, 10) < found.deadline("2026-03-13 16:40") <= utc(2026, 3, 16, 12)
    assert found.deadline("2026-03-11 10:00") <= utc(2026, 3, 11, 15)
    assert (
        dict(found.backtest.select("rule", "false_alarms_per_30_days").rows())["fixed 24 hours"] > 3
    )


def test_weekday_loads_are_fresh_on_sunday():
    sunday = datetime(2026, 3, 8, 20)
    assert (
        tk.detect_freshness(weekdays(every("1d", at=6, end=sunday)), now=sunday).status == "fresh"
    )


def test_an_unknown_holiday_is_allowed_for_on_any_weekday():
    found = tk.detect_freshness(weekdays(every("1d", at=6)), now=NOW)
    assert found.deadline("2026-03-13 06:00") == utc(2026, 3, 17, 7)
    assert found.deadline("2026-03-12 06:00") == utc(2026, 3, 16, 7)


def test_known_holidays_are_skipped_and_other_days_are_tight():
    found = tk.detect_freshness(weekdays(every("1d", at=6)), now=NOW, holidays="GB-ENG")
    assert found.deadline("2026-04-02 06:00") == utc(2026, 4, 7, 11)  # Easter
    assert found.deadline("2026-03-10 06:00") == utc(2026, 3, 11, 11)
    always = tk.detect_freshness(every("1h", 100), now=NOW, holidays="GB-ENG")
    assert always.deadline("2026-04-03 06:00") == utc(2026, 4, 3, 9, 30)


def test_past_outages_do_not_loosen_the_threshold():
    rows = every("1h", 90).filter(~T.dt.ordinal_day().is_in([5, 6, 7, 30, 52]))
    assert tk.detect_freshness(rows, now=NOW).warn_after == 4 * HOUR


@pytest.mark.parametrize(
    ("before", "after", "days", "hours"),
    [("1d", "1h", 21, (3, 6)), ("1h", "1d", 21, (25, 36)), ("1h", "1d", 6, (25, 40))],
)
def test_a_change_of_rhythm_is_followed(before, after, days, hours):
    rows = every(before, 120, 3).filter(NOW - days * DAY > T).vstack(every(after, days - 1, 3))
    found = tk.detect_freshness(rows, now=NOW)
    assert hours[0] * HOUR <= found.deadline() - found.newest <= hours[1] * HOUR


def test_deadlines_follow_the_local_clock_through_daylight_saving():
    zoned = office().select(T.dt.replace_time_zone("Europe/London"))
    found = tk.detect_freshness(zoned, now=NOW, timezone="Europe/London")
    before, after = found.deadline("2026-03-20 16:40"), found.deadline("2026-03-27 16:40")
    assert after - before == 7 * DAY - HOUR


def test_a_date_gets_whole_days_and_time_for_yesterdays_rows_to_land():
    rows = every("1d", end=NOW - 2 * DAY).select(T.dt.date())
    found = tk.detect_freshness(rows, now=NOW)
    assert (found.status, found.warn_after) == ("fresh", 3 * DAY)
    assert found.error_after % DAY == 0 * DAY
    assert found.deadline(date(2026, 3, 8)) == utc(2026, 3, 11)


def test_load_lag_is_given_or_read_from_a_load_stamp():
    rows = every("1h", end=NOW - 8 * HOUR).with_columns(loaded_at=T + 8 * HOUR)
    assert tk.detect_freshness(rows.select(T), now=NOW).status == "stale"
    assert tk.detect_freshness(rows.select(T), now=NOW, lag="8h").status == "fresh"
    measured = tk.detect_freshness(rows, now=NOW, column="t")
    assert (measured.status, measured.lag) == ("fresh", 8 * HOUR)


def test_a_table_rebuilt_nightly_is_not_late_by_morning():
    rebuilt = datetime(2026, 3, 10, 2)
    rows = every("10m", 30, end=rebuilt).with_columns(_loaded_at=rebuilt)
    assert tk.detect_freshness(rows, now=NOW).status == "fresh"
    assert tk.detect_freshness(rows, now=NOW + 2 * DAY).status == "stale"


def test_rows_after_now_do_not_leak_into_the_fit():
    past = every("1d", 90, 2).with_columns(due=T + 14 * DAY)
    later = every("1h", 30, end=NOW + 31 * DAY).with_columns(due=T + 14 * DAY)
    alone, replayed = (tk.detect_freshness(rows, now=NOW) for rows in (past, past.vstack(later)))
    assert replayed.checks.equals(alone.checks) and replayed.future_rows == later.height


def test_the_process_time_zone_changes_nothing(monkeypatch):
    rows = office().with_columns(zoned=T.dt.replace_time_zone("UTC"), epoch=T.dt.epoch("s"))

    def checks(zone):
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            found = [tk.detect_freshness(rows, now=NOW, column=name) for name in rows.columns]
            result = [(each.newest, each.deadline(NOW), each.status) for each in found]
        time.tzset()
        return result

    assert len({*checks("Pacific/Auckland"), *checks("UTC")}) == 1


def test_now_may_be_naive_zoned_or_text():
    spellings = (datetime(2026, 3, 10, 18, 30), NOW.replace(tzinfo=UTC), "2026-03-10T09:30Z")
    found = [
        tk.detect_freshness(every("1d", 9), now=now, timezone="Asia/Tokyo") for now in spellings
    ]
    assert {each.now for each in found} == {utc(2026, 3, 10, 9, 30)}


def test_the_backtest_is_out_of_sample():
    rows = every("1h", 20, end=NOW - 60 * DAY).vstack(every("1d", 60, 3))
    early = tk.detect_freshness(rows, now=NOW - 55 * DAY)
    assert early.backtest["false_alarms_per_30_days"][0] > 5


@given(st.lists(st.integers(1, 400), min_size=5, max_size=120), st.integers(0, 10**6))
def test_any_history_gives_deadlines_after_the_newest_row(hours, shift):
    times = 1.7e9 + 3600.0 * np.cumsum([0, *hours])
    schedule = fit_schedule(History(times, times + 60, np.ones(len(times))))
    assert (schedule.deadline(times + shift) > times + shift).all()
    warn_after, error_after = schedule.flat_limits(2026)
    assert schedule.warn_when_overdue < warn_after < error_after < np.inf


@given(
    st.sampled_from([1, 2, 3, 4, 6, 8, 12, 24, 36, 72, 168]),
    st.integers(0, 1000),
    st.integers(30, 300),
)
def test_a_steady_feed_gets_no_alarm_and_a_prompt_one_when_it_stops(period, seed, count):
    jitter = np.random.default_rng(seed).uniform(0, 900, count + 50)
    times = 1.7e9 // 3600 * 3600 + 3600.0 * period * np.arange(count + 50) + jitter
    schedule = fit_schedule(History(times[:count], times[:count], np.ones(count)))
    spare = schedule.deadline(times[count:-1]) - times[count + 1 :]
    assert spare.min() > 0 and spare.max() < 3600 * (6 if period <= 24 else 36)


FEEDS = {
    "office hours": office(70),
    "daily": every("1d", 70, 2),
    "business days": weekdays(every("1d", 70, 6)),
    "weekly": every("1w", 70, 7),
}


def verdict(rows, now=NOW):
    found = tk.detect_freshness(rows, now=now)
    return found.status, found.rhythm, found.warn_after, found.deadline()


@pytest.mark.parametrize("years", [[2000], [1980, 2000, 2019, 2025]])
@pytest.mark.parametrize("feed", FEEDS)
def test_stray_old_rows_change_nothing(feed, years):
    rows = FEEDS[feed].select(T.repeat_by(5).explode(empty_as_null=False))
    dirty = rows.vstack(pl.DataFrame({"t": [datetime(year, 1, 1) for year in years]}))
    for now in (NOW, NOW + 300 * DAY):
        assert verdict(dirty, now) == verdict(rows, now)


@pytest.mark.parametrize(("began", "ended"), [(16, 2), (24, 3), (40, 19), (50, 25), (25, 18)])
@pytest.mark.parametrize("feed", FEEDS)
def test_a_long_outage_changes_nothing(feed, began, ended):
    rows = FEEDS[feed]
    assert verdict(rows.filter(~T.is_between(NOW - began * DAY, NOW - ended * DAY))) == verdict(
        rows
    )


def test_an_outage_still_shows_in_the_backtest():
    rows = FEEDS["daily"].filter(~T.is_between(NOW - 20 * DAY, NOW - 6 * DAY))
    assert tk.detect_freshness(rows, now=NOW).backtest["false_alarms_per_30_days"][0] > 0


@pytest.mark.parametrize("days", [[21], [9, 21, 26]])
def test_manual_rows_do_not_hide_a_stall(days):
    rows = every("1d", 120, 2).vstack(pl.DataFrame({"t": [NOW + day * DAY for day in days]}))
    assert verdict(rows, NOW + 31 * DAY)[:2] == ("stale", "daily")


def test_long_gaps_at_even_steps_are_a_new_rhythm():
    rows = every("1d", 120, 3, end=NOW - 22 * DAY).vstack(every("1w", 21, 3))
    assert verdict(rows)[:2] == ("fresh", "weekly")


def test_repeated_short_outages_are_not_a_new_rhythm():
    rows = every("1h", 90).filter(~(NOW - T).dt.total_days().is_in([3, 7, 11]))
    assert verdict(rows)[2] == 4 * HOUR


@pytest.mark.parametrize("holidays", [None, "US"])
def test_business_dates_that_land_the_next_morning_are_noticed_sooner_with_a_lag(holidays):
    dates = weekdays(every("1d", 200)).select(T.dt.truncate("1d"))
    days = dates.select(T.dt.date())
    assert "pass lag='8h'" in repr(tk.detect_freshness(days, now=NOW, holidays=holidays))
    found = tk.detect_freshness(days, now=NOW, holidays=holidays, lag="8h")
    landings = dates["t"].dt.replace_time_zone("UTC")[-30:] + 30 * HOUR
    spare = [
        found.deadline(newest) - landing
        for newest, landing in zip(dates["t"][-31:-1], landings, strict=True)
    ]
    assert min(spare) > 0 * HOUR and np.median(spare) <= 26 * HOUR


def test_a_long_lag_is_allowed_for_only_when_every_row_has_it():
    months = every("1mo", 1200, end=NOW - 33 * DAY).with_columns(loaded_at=T + 33 * DAY)
    found = tk.detect_freshness(months, now=NOW, column="t")
    assert (found.status, found.lag) == ("fresh", 33 * DAY)
    reloaded = every("1d", 300).with_columns(loaded_at=T + (NOW - T) * (noise(100) / 100))
    assert tk.detect_freshness(reloaded, now=NOW, column="t").lag < HOUR
