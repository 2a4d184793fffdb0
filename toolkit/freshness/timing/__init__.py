"""When rows have arrived, and when the next ones are due. Nothing here queries a database."""

from toolkit.freshness.timing.backtest import BACKTEST_COLUMNS, Backtest, run_backtest
from toolkit.freshness.timing.due import Interval, parse_due
from toolkit.freshness.timing.fitting import current_rhythm, fit_schedule
from toolkit.freshness.timing.history import (
    JUST_LOADED,
    LONGEST_REBUILD,
    MIN_ARRIVALS,
    History,
    Kind,
    Seconds,
    seconds,
)
from toolkit.freshness.timing.holidays import days_off, holiday_days, recognise_calendar
from toolkit.freshness.timing.schedule import Schedule
from toolkit.freshness.timing.seasons import parse_breaks
from toolkit.freshness.timing.spans import Span, as_span, span_text, whole_units, words

__all__ = [
    "BACKTEST_COLUMNS",
    "JUST_LOADED",
    "LONGEST_REBUILD",
    "MIN_ARRIVALS",
    "Backtest",
    "History",
    "Interval",
    "Kind",
    "Schedule",
    "Seconds",
    "Span",
    "as_span",
    "current_rhythm",
    "days_off",
    "fit_schedule",
    "holiday_days",
    "parse_breaks",
    "parse_due",
    "recognise_calendar",
    "run_backtest",
    "seconds",
    "span_text",
    "whole_units",
    "words",
]
