"""Schedules as text, and the deadlines that they give."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolkit as tk
from toolkit.freshness.timing import Schedule, parse_due
from toolkit.freshness.timing.due import Interval, LoadTimes, periods

EPOCH = datetime(1970, 1, 1)
FRIDAY = datetime(2026, 3, 13)


def due(text, hour, **settings):
    """When rows are due after one at this hour of a Friday."""
    newest = (FRIDAY - EPOCH).total_seconds() + 3600 * hour
    [moment] = Schedule("", parse_due(text), **settings).deadline(np.array([newest]))
    return f"{EPOCH + timedelta(seconds=moment):%a %H:%M}"


@pytest.mark.parametrize(
    ("text", "hour", "expected"),
    [
        ("every 6h", 20, "Sat 02:00"),
        ("every 2h, Mon-Fri 09:00-17:00", 10, "Fri 12:00"),
        ("every 2h, Mon-Fri 09:00-17:00", 16.5, "Mon 10:30"),
        ("every 2h, Mon-Fri 09:00-17:00", 22, "Mon 11:00"),
        ("Every 90 minutes on Monday to Friday 9:00 - 17:00, Sat 10:00-12:00", 16, "Sat 10:30"),
        ("every 3h, 21:00-06:00", 23, "Sat 02:00"),
        ("every 1d, Mon-Fri", 6, "Mon 06:00"),
        ("daily at 02:00", 1.5, "Sat 02:00"),
        ("at 07:00, 13:00 and 19:00", 13.4, "Fri 19:00"),
        ("Mon-Fri at 06:00", 6, "Mon 06:00"),
        ("Sun-Thu at 18:00", -6, "Sun 18:00"),
        ("Mon Wed Fri", 0, "Mon 00:00"),
        ("Mon-Fri at 06:00, Sat at 09:00", 6, "Sat 09:00"),
    ],
)
def test_what_people_type_gives_the_time_they_mean(text, hour, expected):
    assert due(text, hour) == expected


def test_skipped_loads_and_holidays_put_rows_off():
    monday = (FRIDAY - EPOCH).days + 3
    assert due("Mon-Fri at 06:00", 6, loads_behind=2) == "Wed 06:00"
    assert due("Mon-Fri at 06:00", 6, holidays=(monday,)) == "Tue 06:00"
    assert due("every 2h, Mon-Fri 09:00-17:00", 16, holidays=(monday,)) == "Tue 10:00"


@pytest.mark.parametrize(
    "text",
    [
        *("", "hourly", "every 0m", "every 2 months", "at 25:00", "at 6pm", "at 06:00 Mon-Fri"),
        *("every 1h at 06:00", "Mon-Fri 09:00-17:00", "every 9000d, Mon 09:00-09:01", "monthly"),
    ],
)
def test_text_that_could_be_misread_is_refused(text):
    with pytest.raises(tk.ToolkitError, match="Write it like"):
        parse_due(text)


@st.composite
def dues(draw):
    cells = draw(st.sets(st.integers(0, 167), min_size=1, max_size=30))
    if draw(st.booleans()):
        return LoadTimes(tuple(3600 * cell for cell in sorted(cells)))
    is_open = np.isin(np.arange(168), list(cells)).reshape(7, 24)
    return Interval(3600 * draw(st.integers(1, 50)), periods(is_open))


@given(dues())
def test_text_reads_back_as_the_same_rule(rule):
    assert parse_due(rule.text()) == rule


@given(dues(), st.integers(0, 2))
def test_the_flat_limit_is_never_tighter_than_the_schedule(rule, behind):
    schedule = Schedule("", rule, 3600, 7200, behind)
    monday = (datetime(2026, 3, 9) - EPOCH).total_seconds()
    if isinstance(rule, LoadTimes):
        newest = monday + np.array(rule.times)
    else:
        newest = monday + np.concatenate([np.arange(*each, 900) for each in rule.open_hours])
    deadlines = schedule.deadline(newest)
    assert (np.diff(deadlines) >= 0).all()
    assert 0 < (deadlines - newest).max() <= schedule.flat_limits(2026)[0]
