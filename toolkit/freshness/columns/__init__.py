"""Which of a table's columns says when its rows arrive, and the evidence for that."""

from toolkit.freshness.columns.choosing import Arrivals, RowsAllLater, read_arrivals
from toolkit.freshness.columns.evidence import Evidence, gather_evidence

__all__ = ["Arrivals", "Evidence", "RowsAllLater", "gather_evidence", "read_arrivals"]
