"""Invented feeds whose right column and true arrivals are known.

A feed is a *timing* (when things happen, and when their rows land) dressed in a *layout* (which
columns record that, among decoys). The rules were developed on the timings of both FIRST and
SECOND, which differ in timings, layouts and seeds. `late_feeds` has those written afterwards.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product

import holidays
import numpy as np
import polars as pl

MINUTE, HOUR, DAY = 60, 3600, 86_400
FUTURE_DAYS = 120


@dataclass
class Feed:
    """`rows` is the table as it stands at `now`."""

    name: str
    speed: str | None  # which target for the time to notice applies; None for irregular feeds
    rows: pl.DataFrame
    right: set
    told_by_values: bool
    now: datetime
    arrivals: np.ndarray | None = None  # in UTC seconds, before and after `now`
    times: np.ndarray | None = None  # the time on each arrival's rows, if not its own
    stall_days: int = 30  # after which a stall must show


class Calendar:
    """The days from `history` days before `now` until FUTURE_DAYS after it."""

    def __init__(self, random, now, history):
        self.random, self.now = random, now
        self.days = np.arange(now // DAY - history, now // DAY + FUTURE_DAYS) * DAY
        self.weekday = (self.days // DAY + 3) % 7

    def working(self, country=None, weekdays=range(5)):
        off = holidays.country_holidays(country) if country else ()
        open_ = [datetime.fromtimestamp(day, UTC).date() not in off for day in self.days]
        return self.days[np.isin(self.weekday, weekdays) & open_]

    def at(self, days, hours, jitter=10 * MINUTE):
        times = np.add.outer(days, np.array(hours) * HOUR).ravel()
        return times + abs(self.random.normal(0, jitter, len(times)))

    def stream(self, days, per_hour):
        hours = np.add.outer(days, np.arange(24) * HOUR).ravel()
        counts = self.random.poisson(np.resize(per_hour, len(hours)))
        return np.repeat(hours, counts) + self.random.uniform(0, HOUR, counts.sum())

    def outages(self, times, *lengths):
        for length in lengths:
            start = self.random.uniform(self.days[0] + 7 * DAY, self.now - 5 * DAY - length)
            times = times[(times < start) | (times > start + length)]
        return times

    def changed(self, before, after, days_ago):
        moment = self.now - days_ago * DAY
        return np.concatenate([before[before < moment], after[after >= moment]])


def open_between(start, end, rate):
    return [rate * (start <= hour < end) for hour in range(24)]


def bursts(c, every, length):
    starts = c.days[0] + np.cumsum(c.random.exponential(every, 400))
    times = np.add.outer(starts, c.random.uniform(0, length, 30)).ravel()
    return times[times < c.days[-1]]


DAY_AND_NIGHT = 4 + 3.3 * np.sin((np.arange(24) - 8) / 24 * 2 * np.pi)
HOURS = range(24)

# Name: the target that applies, the days of history, and when its rows land.
FIRST_TIMINGS = {
    "continuous": ("sub-daily", 45, lambda c: c.stream(c.days, [8])),
    "thin at night": ("sub-daily", 90, lambda c: c.stream(c.days, DAY_AND_NIGHT)),
    "hourly": ("sub-daily", 60, lambda c: c.at(c.days, HOURS, MINUTE)),
    "hourly, outages": (
        "sub-daily",
        90,
        lambda c: c.outages(c.at(c.days, HOURS), 9 * HOUR, DAY, 3 * DAY),
    ),
    "six-hourly": ("sub-daily", 60, lambda c: c.at(c.days, [0, 6, 12, 18])),
    "office": ("sub-daily", 120, lambda c: c.stream(c.working(), open_between(9, 17, 5))),
    "daily": ("daily", 120, lambda c: c.at(c.days, [2], 40 * MINUTE)),
    "daily, outages": ("daily", 180, lambda c: c.outages(c.at(c.days, [23.7]), DAY, 4 * DAY)),
    "daily, then hourly": (
        "sub-daily",
        150,
        lambda c: c.changed(c.at(c.days, [3]), c.at(c.days, HOURS), 30),
    ),
    "hourly, then daily": (
        "daily",
        120,
        lambda c: c.changed(c.at(c.days, HOURS), c.at(c.days, [3]), 24),
    ),
    "business days": ("business days", 300, lambda c: c.at(c.working("US"), [6], 20 * MINUTE)),
    "weekly": ("weekly", 365, lambda c: c.at(c.days[c.weekday == 0], [7], 2 * HOUR)),
    "bursty": (None, 365, lambda c: bursts(c, 5 * DAY, 6 * HOUR)),
}
SECOND_TIMINGS = {
    "quarter-hourly": ("sub-daily", 21, lambda c: c.at(c.days, np.arange(96) / 4, 20)),
    "hourly, 2% dropped": (
        "sub-daily",
        75,
        lambda c: (times := c.at(c.days, HOURS))[c.random.random(len(times)) > 0.02],
    ),
    "three a day": ("sub-daily", 50, lambda c: c.at(c.days, [7, 13, 19], 15 * MINUTE)),
    "shop, six days": (
        "sub-daily",
        70,
        lambda c: c.outages(c.stream(c.working(None, range(6)), open_between(8, 20, 3)), 2 * DAY),
    ),
    "night shift": (
        "sub-daily",
        40,
        lambda c: c.stream(c.days, np.roll(open_between(0, 9, 6), -3)),
    ),
    "long nightly load": ("daily", 60, lambda c: c.at(c.days, np.arange(1, 3, 0.2), 30 * MINUTE)),
    "daily, moved": (
        "daily",
        200,
        lambda c: c.changed(c.at(c.days, [4]), c.at(c.days, [15]), 35),
    ),
    "daily, then weekdays": (
        "business days",
        200,
        lambda c: c.changed(c.at(c.days, [5]), c.at(c.working(), [5]), 45),
    ),
    "Sunday to Thursday": (
        "business days",
        90,
        lambda c: c.at(c.working(None, [6, 0, 1, 2, 3]), [18]),
    ),
    "German business days": ("business days", 500, lambda c: c.at(c.working("DE"), [20])),
    "weekly, at times a day late": (
        "weekly",
        400,
        lambda c: (
            (times := c.at(c.days[c.weekday == 3], [10]))
            + DAY * (c.random.random(len(times)) < 0.1)
        ),
    ),
    "fortnightly": ("weekly", 500, lambda c: c.at(c.days[c.weekday == 4][::2], [16], HOUR)),
    "monthly": (
        None,
        900,
        lambda c: c.at(c.days[[datetime.fromtimestamp(d, UTC).day == 3 for d in c.days]], [9]),
    ),
    "two-hourly, long outage": (
        "sub-daily",
        100,
        lambda c: c.outages(c.at(c.days, range(0, 24, 2)), 17 * DAY, 11 * HOUR),
    ),
    "Tuesday to Saturday, long outages": (
        "business days",
        240,
        lambda c: c.outages(c.at(c.working(None, range(1, 6)), [4]), 12 * DAY, 33 * DAY),
    ),
    "daily, old strays and an outage": (
        "daily",
        80,
        lambda c: np.append(
            c.outages(c.at(c.days, [21], 25 * MINUTE), 9 * DAY),
            c.days[0] - c.random.uniform(30, 9000, 4) * DAY,
        ),
    ),
    "weekly, a month off": (
        "weekly",
        150,
        lambda c: c.outages(c.at(c.days[c.weekday == 5], [13], HOUR), 30 * DAY),
    ),
}


def stamp(seconds):
    return pl.Series(seconds * 1e6).fill_nan(None).cast(pl.Int64).cast(pl.Datetime("us"))


def day(seconds):
    return stamp(seconds).dt.date()


def some(random, seconds, share, otherwise=np.nan):
    return np.where(random.random(len(seconds)) < share, seconds, otherwise)


def earlier(random, t, least, most):
    return t - random.uniform(least * DAY, most * DAY, len(t))


# Each takes the landing times, and returns the right columns, the decoys, and whether the values
# alone can tell them apart.
def orders(r, t, now):
    decoys = {
        "birth_date": day(earlier(r, t, 18 * 365, 80 * 365)),
        "due_date": day(t + 30 * DAY),
        "migrated_at": stamp(np.full(len(t), t[0] - DAY)),
        "deleted_at": stamp(some(r, t + 5, 0.03)),
    }
    return {"created_at": stamp(t)}, decoys, True


def loaded(r, t, now):
    decoys = {
        "event_time": stamp(earlier(r, t, 0.01, 0.9)),
        "valid_to": stamp(some(r, t, 0.1, 253_402_214_400)),
        "expires_at": stamp(earlier(r, t, -60, -5)),
    }
    return {"_loaded_at": stamp(t)}, decoys, True


def epochs(r, t, now):
    decoys = {
        "id": pl.Series(1_500_000_000 + np.arange(len(t))),
        "phone": pl.Series(r.integers(10**9, 2 * 10**9, len(t))),
        "signed_up": day(earlier(r, t, 10, 900)),
    }
    return {"ts": pl.Series(t * 1000).cast(pl.Int64)}, decoys, True


def misnamed(r, t, now):
    decoys = {
        "updated_at": stamp(np.minimum(t, np.median(t[t < now]))),
        "loaded_at": stamp(np.full(len(t), t[0])),
    }
    return {"col_7": stamp(t).dt.strftime("%d/%m/%Y %H:%M")}, decoys, True


def tickets(r, t, now):
    closed = earlier(r, t, -20, -0.1)
    decoys = {
        "closed": stamp(np.where(closed < now, closed, np.nan)),
        "respond_by": stamp(t + 5 * DAY),
        "customer_since": stamp(earlier(r, t, 0, 2000)),
    }
    return {"opened": stamp(t).dt.strftime("%Y-%m-%dT%H:%M:%S")}, decoys, True


def policies(r, t, now):
    decoys = {
        "cover_ends": day(t + r.choice([90, 180, 365], len(t)) * DAY),
        "dob_key": day(earlier(r, t, 20 * 365, 70 * 365)).dt.strftime("%Y%m%d").cast(pl.Int64),
        "lapsed_on": stamp(some(r, t, 0.05, -2_208_988_800)),
        "policy_number": pl.Series(20_000_000 + 7 * np.arange(len(t))),
    }
    return {"written": stamp(t)}, decoys, True


def replicated(r, t, now):
    created = earlier(r, t, 0, 200)
    decoys = {
        "CreatedDate": stamp(created),
        "LastViewedDate": stamp(some(r, t - 60, 0.3)),
        "BackfilledAt": stamp(np.full(len(t), t[0])),
    }
    return {"SystemModstamp": stamp(t)}, decoys, True


def bookings(r, t, now):
    decoys = {
        "scheduled_for": stamp(earlier(r, t, -2, 0)),
        "stay_date": day(earlier(r, t, -90, -1)),
    }
    return {"received_at": pl.Series(t).cast(pl.Int64)}, decoys, False


def references(r, now):
    """Tables that should get no check."""
    old = np.full(300, now - 400.0 * DAY)
    recent = np.full(300, float(now))
    return {
        "one stamp": {"last_update": stamp(old)},
        "people": {"born": day(earlier(r, np.full(9000, now), 18 * 365, 90 * 365))},
        "branches": {"opened": day(earlier(r, recent[:60], 30, 9000))},
        "stamp and edits": {"updated_at": stamp(some(r, earlier(r, recent, 20, 390), 0.03, old))},
        "rates": {
            "valid_from": day(earlier(r, old[:40], 0, 3000)),
            "valid_to": day(old[:40] * 0 + 253_402_214_400),
        },
        "codes": {"code": pl.Series(1_700_000_000 + np.arange(300))},
    }


FIRST = (FIRST_TIMINGS, (orders, loaded, epochs, misnamed), 0)
SECOND = (SECOND_TIMINGS, (tickets, policies, replicated, bookings), 1_000_000)


def feeds(timings, layouts, seed):
    """Every timing in every layout, each at its own `now`; then the reference tables."""
    for number, (name, layout) in enumerate(product(timings, layouts)):
        random = np.random.default_rng(seed + number)
        now = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp()) + int(random.integers(365 * DAY))
        speed, history, timing = timings[name]
        landed = np.sort(timing(Calendar(random, now, history))).round()
        # A batch brings several rows.
        landed = np.repeat(landed, max(1, 2000 // len(landed)))
        right, decoys, told = layout(random, landed, now)
        columns = [*(right | decoys).items()]
        table = pl.DataFrame(dict(columns[i] for i in random.permutation(len(columns))))
        yield Feed(
            f"{name} / {layout.__name__}",
            speed,
            table.filter(landed <= now),
            set(right),
            told,
            stamp(np.array([now]))[0],
            np.unique(landed),
        )
    for name, columns in references(random, now).items():
        moment = stamp(np.array([now]))[0]
        yield Feed(name, None, pl.DataFrame(columns), {None}, True, moment)
