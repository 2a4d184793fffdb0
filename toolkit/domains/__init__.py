"""Infers domains from a dbt project in several ways, compares them, and watches for drift."""

from toolkit.domains import strategies
from toolkit.domains.choice import DomainChoice, load_choice
from toolkit.domains.comparison import Comparison, compare_domains
from toolkit.domains.drift import Drift
from toolkit.domains.names import LAYERS

__all__ = [
    "LAYERS",
    "Comparison",
    "DomainChoice",
    "Drift",
    "compare_domains",
    "load_choice",
    "strategies",
]
