"""Invented feeds of the awkward kinds: dates that land late, rebuilt tables, thin offices.

They were written after the rules. Unlike in `feeds`, a row's time here may be well before the
moment at which it lands.
"""

from datetime import UTC, datetime
from itertools import product

import numpy as np
import polars as pl

from benchmarks.feeds import (
    DAY,
    HOUR,
    HOURS,
    MINUTE,
    Calendar,
    Feed,
    day,
    earlier,
    open_between,
    some,
    stamp,
)

SEED = 2_000_000


def on_day_of_month(c, number, months=range(1, 13)):
    dates = [datetime.fromtimestamp(each, UTC) for each in c.days]
    return c.days[[date.day == number and date.month in months for date in dates]]


def landing(c, periods, ends, least, most):
    """Each period's rows land between `least` and `most` hours after it `ends`."""
    return periods, ends + c.random.uniform(least * HOUR, most * HOUR, len(ends))


def daily(c):
    return landing(c, c.days, c.days + DAY, 3, 14)


def next_working_day(c):
    days = c.working("FR")
    return landing(c, days[:-1], days[1:], 6, 10)


def weeks_by_monday(c):
    mondays = c.days[c.weekday == 0]
    return landing(c, mondays, mondays + 7 * DAY, 30, 85)


def weeks_by_saturday(c):
    saturdays = c.days[c.weekday == 5]
    return landing(c, saturdays, saturdays + DAY, 100, 112)


def months(c):
    firsts = on_day_of_month(c, 1)
    return landing(c, firsts[:-1], firsts[1:], 8 * 24, 16 * 24)


def month_ends(c):
    firsts = on_day_of_month(c, 1)
    return landing(c, firsts - DAY, firsts, 4 * 24, 9 * 24)


# Name: the days of history, the days after which a stall must show, and its dates and landings.
DATED = {
    "days, next morning": (200, 7, daily),
    "business days, next working day": (330, 14, next_working_day),
    "weeks by Monday, midweek": (420, 30, weeks_by_monday),
    "weeks by Saturday, on Thursday": (300, 30, weeks_by_saturday),
    "months, mid-month": (1200, 110, months),
    "month ends, a week on": (800, 80, month_ends),
}
# Name: the target that applies, the days of history, and when its rows land.
TIMED = {
    "thin office": ("thin office", 130, lambda c: c.stream(c.working(), open_between(9, 18, 1.6))),
    "thin office, early": (
        "thin office",
        75,
        lambda c: c.stream(c.working(), open_between(7, 15, 2.2)),
    ),
    "office, British holidays": (
        "sub-daily",
        300,
        lambda c: c.stream(c.working("GB"), open_between(8, 18, 7)),
    ),
    "half-hourly": ("sub-daily", 35, lambda c: c.at(c.days, np.arange(48) / 2, 3 * MINUTE)),
    "hourly, a bad week": (
        "sub-daily",
        110,
        lambda c: c.outages(c.at(c.days, HOURS), 6 * HOUR, 6 * DAY),
    ),
    "twice a day": ("sub-daily", 80, lambda c: c.at(c.days, [5.5, 16], 25 * MINUTE)),
    "around midnight": ("daily", 95, lambda c: c.at(c.days, [23.5], 50 * MINUTE)),
    "Dutch business days": ("business days", 380, lambda c: c.at(c.working("NL"), [7], HOUR / 2)),
    "Tuesdays and Fridays": (
        "weekly",
        170,
        lambda c: c.at(c.days[np.isin(c.weekday, [1, 4])], [11], HOUR),
    ),
}
REBUILT = {
    "rebuilt nightly": lambda c: c.at(c.days, [3], 40 * MINUTE),
    "rebuilt on weekdays": lambda c: c.at(c.working("US"), [6]),
    "rebuilt weekly": lambda c: c.at(c.days[c.weekday == 6], [22], HOUR),
}


# Each takes the rows' times, and returns the right column and the decoys.
def figures(r, t):
    return {"report_date": day(t)}, {"account_opened": day(earlier(r, t, 200, 4000))}


def keyed(r, t):
    decoys = {"prior_year_date": day(t - 364 * DAY), "settles_on": day(t + 45 * DAY)}
    return {"date_key": day(t).dt.strftime("%Y%m%d").cast(pl.Int64)}, decoys


def metrics(r, t):
    decoys = {"window_from": stamp(t - 14 * DAY), "acknowledged": stamp(some(r, t + 60, 0.1))}
    return {"measured": stamp(t)}, decoys


def mail(r, t):
    decoys = {"list_joined": day(earlier(r, t, 30, 3000)), "retain_until": day(t + 400 * DAY)}
    return {"sent": stamp(t).dt.strftime("%a, %d %b %Y %H:%M:%S +0000")}, decoys


def exported(r, t):
    decoys = {"CONTRACT_START": day(earlier(r, t, 100, 2500))}
    return {"LOAD_TS": stamp(t).dt.strftime("%Y%m%d%H%M%S")}, decoys


def dimension(r, t):
    decoys = {
        "member_since": day(earlier(r, t, 0, 3500)),
        "born": day(earlier(r, t, 6600, 30_000)),
    }
    return {"dbt_updated_at": stamp(t)}, decoys


def summary(r, t):
    return {"_refreshed": pl.Series(t * 1000).cast(pl.Int64)}, {"code": pl.Series(range(len(t)))}


def late_feeds():
    """Every timing in each layout that suits it, each at its own `now`."""
    cases = [
        *product(DATED, (figures, keyed)),
        *product(TIMED, (metrics, mail, exported)),
        *product(REBUILT, (dimension, summary)),
    ]
    for number, (name, layout) in enumerate(cases):
        random = np.random.default_rng(SEED + number)
        now = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp()) + int(random.integers(365 * DAY))
        if name in DATED:
            speed, (history, stall_days, timing) = "late dates", DATED[name]
            times, landed = timing(Calendar(random, now, history))
        else:
            speed, history, timing = TIMED.get(name) or ("rebuilt", 30, REBUILT[name])
            times = landed = np.unique(timing(Calendar(random, now, history)).round())
            stall_days = 30
        # A rebuilt table holds only its last stamp.
        present = times[landed <= now][-1:] if name in REBUILT else times[landed <= now]
        right, decoys = layout(random, np.repeat(present, max(1, 1500 // len(present))) * 1.0)
        columns = [*(right | decoys).items()]
        table = pl.DataFrame(dict(columns[i] for i in random.permutation(len(columns))))
        moment = stamp(np.array([now]))[0]
        label = f"{name} / {layout.__name__}"
        yield Feed(label, speed, table, set(right), False, moment, landed, times, stall_days)
