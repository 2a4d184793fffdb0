"""Which of a table's columns says when its rows arrive, and the evidence for that."""

from toolkit.freshness.columns.choosing import Arrivals, RowsAllLater, read_arrivals
from toolkit.freshness.columns.evidence import Evidence, gather_evidence
from toolkit.freshness.columns.ranking import CANDIDATE_COLUMNS

__all__ = [
    "CANDIDATE_COLUMNS",
    "Arrivals",
    "Evidence",
    "RowsAllLater",
    "gather_evidence",
    "read_arrivals",
]
