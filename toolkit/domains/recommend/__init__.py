"""Proposes groupings, scores them, and says which strategies to trust."""

from toolkit.domains.recommend.advice import advice, explanation
from toolkit.domains.recommend.ranking import Recommendation, recommend

__all__ = ["Recommendation", "advice", "explanation", "recommend"]
