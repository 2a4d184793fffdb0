"""Column lineage: the graph, and how to trace it through dbt's compiled SQL."""

from toolkit.lineage.graph import Lineage
from toolkit.lineage.kinds import KINDS, SAFE_KINDS

__all__ = ["KINDS", "SAFE_KINDS", "Lineage"]
