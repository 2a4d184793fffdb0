"""Which column says whether a table is fresh, and how late is too late."""

from toolkit.freshness.detect import detect_freshness, sample_datetimes
from toolkit.freshness.result import Freshness
from toolkit.freshness.survey import Survey
from toolkit.freshness.surveyor import load_choice, survey_freshness

__all__ = [
    "Freshness",
    "Survey",
    "detect_freshness",
    "load_choice",
    "sample_datetimes",
    "survey_freshness",
]
