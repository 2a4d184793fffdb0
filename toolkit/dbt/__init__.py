"""Reads dbt's artifacts into frames, with the URNs that DataHub's dbt ingestion makes."""

from toolkit.dbt.load import load_dbt
from toolkit.dbt.profiles import Profile, load_profile
from toolkit.dbt.project import Project

from . import marks, templates

__all__ = ["Profile", "Project", "load_dbt", "load_profile", "marks", "templates"]
