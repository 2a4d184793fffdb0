"""Turns the choices that the notebooks saved back into results, ready to plan."""

from datetime import datetime
from typing import Any

from toolkit import domains, freshness, propagation
from toolkit.dbt import Project
from toolkit.files import StrPath, as_path
from toolkit.lineage_sources import column_lineage


def load_choices(
    folder: StrPath,
    project: Project,
    warehouse: Any = None,
    *,
    now: datetime | str | None = None,
    timezone: str = "UTC",
    defaults: bool = False,
) -> list[domains.DomainChoice | propagation.Reach | freshness.Survey]:
    """Apply domains.yml, propagation.yml and freshness.yml in `folder` to the latest inputs.

    Args:
        folder: Where the notebooks saved their choices.
        project: The result of `load_dbt`.
        warehouse: A source for `survey_freshness`. Without one, freshness is left out.
        now: The moment to measure freshness at; by default, the present.
        timezone: The zone for a default survey. A saved one names its own.
        defaults: Whether an analysis with no saved choice gives its default, or is left out.
    """
    results: list[domains.DomainChoice | propagation.Reach | freshness.Survey] = []
    if (saved := as_path(folder) / "domains.yml").exists():
        results.append(domains.load_choice(saved, project))
    elif defaults:
        results.append(domains.compare_domains(project).choose())
    if (saved := saved.with_name("propagation.yml")).exists():
        results.append(propagation.load_choice(saved, column_lineage(project)))
    elif defaults:
        results.append(propagation.propagate(column_lineage(project)))
    if warehouse is None:
        return results
    if (saved := saved.with_name("freshness.yml")).exists():
        results.append(freshness.load_choice(saved, warehouse, project=project, now=now))
    elif defaults:
        survey = freshness.survey_freshness(warehouse, project=project, now=now, timezone=timezone)
        results.append(survey)
    return results
