"""Puts published descriptions and chosen source freshness into a dbt project's YAML."""

from toolkit.writeback.edits import DbtEdits
from toolkit.writeback.plan import plan_dbt

__all__ = ["DbtEdits", "plan_dbt"]
