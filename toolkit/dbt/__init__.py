"""Reads dbt's artifacts into frames, with the URNs that DataHub's dbt ingestion makes."""

from toolkit.dbt.project import Project, load_dbt

__all__ = ["Project", "load_dbt"]
