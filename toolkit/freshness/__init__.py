"""Which column says whether a table is fresh, and how late is too late."""

from toolkit.freshness.calls import detect_freshness, load_choice, survey_freshness
from toolkit.freshness.result import Freshness
from toolkit.freshness.sampling import sample_datetimes
from toolkit.freshness.survey import Survey
from toolkit.freshness.timing import whole_units
from toolkit.freshness.verdict import Status

__all__ = [
    "Freshness",
    "Status",
    "Survey",
    "detect_freshness",
    "load_choice",
    "sample_datetimes",
    "survey_freshness",
    "whole_units",
]
