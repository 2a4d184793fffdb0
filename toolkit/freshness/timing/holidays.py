"""Public holidays, on which a feed that rests at weekends rests too."""

from functools import cache

import numpy as np
import numpy.typing as npt

from toolkit.errors import ToolkitError
from toolkit.freshness.timing.due import Holidays, weekday
from toolkit.freshness.timing.history import History
from toolkit.warehouse import DAY, EPOCH

# The years to load, either side of the present.
YEARS_AROUND = 3
# The calendars that we recognise unasked. Any other can be named.
COMMON_CALENDARS = (
    *("US", "CA", "MX", "BR", "GB-ENG", "GB-SCT", "IE", "DE", "AT", "CH", "FR", "BE", "NL", "ES"),
    *("PT", "IT", "PL", "SE", "NO", "DK", "FI", "AU", "NZ", "JP", "SG", "IN", "ZA"),
)
# A calendar is recognised if the feed rested on this many of its holidays, and on this share.
FEWEST_RESTS, SHARE_RESTED = 2, 0.7
# It must also explain this share of the feed's days off.
SHARE_EXPLAINED = 0.5


@cache
def holiday_days(code: str | None, year: int) -> Holidays:
    """The public holidays around `year` of `GB` or `GB-SCT`."""
    if not code:
        return ()
    import holidays

    country, _, region = code.upper().partition("-")
    years = range(year - YEARS_AROUND, year + YEARS_AROUND + 1)
    try:
        days = holidays.country_holidays(country, region or None, years)
    except NotImplementedError:
        raise ToolkitError(
            f"There is no holiday calendar {code!r}. Pass an ISO code such as 'US' or 'GB-ENG'."
        ) from None
    return tuple(sorted((day - EPOCH.date()).days for day in days))


def days_off(history: History) -> tuple[npt.NDArray[np.int64], npt.NDArray[np.int64]]:
    """The days on which the feed usually works, and those of them that had no rows."""
    days = history.normal_days
    has_rows = np.isin(days, history.first // DAY)
    shares = np.bincount(weekday(days), has_rows, 7) / np.bincount(weekday(days), None, 7).clip(1)
    is_working = shares[weekday(days)] > 0.5
    return days[is_working], days[is_working & ~has_rows]


def recognise_calendar(history: History, year: int) -> str | None:
    """The one calendar that best explains the feed's days off. Christmas alone fits too many."""
    working, off = days_off(history)
    if len(off) < FEWEST_RESTS:
        return None
    scores = {}
    for code in COMMON_CALENDARS:
        holidays = np.intersect1d(holiday_days(code, year), working)
        rested = np.isin(holidays, off).sum()
        if rested >= max(FEWEST_RESTS, SHARE_RESTED * len(holidays), SHARE_EXPLAINED * len(off)):
            scores[code] = rested - (len(holidays) - rested)
    best = [code for code, score in scores.items() if score == max(scores.values())]
    return best[0] if len(best) == 1 else None
