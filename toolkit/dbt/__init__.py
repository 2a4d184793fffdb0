"""Reads dbt's artifacts into frames, with the URNs that DataHub's dbt ingestion makes."""

from toolkit.dbt.load import load_dbt
from toolkit.dbt.project import Project

from . import marks

__all__ = ["Project", "load_dbt", "marks"]
