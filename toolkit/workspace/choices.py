"""Turns the choices that the notebooks saved back into results, ready to plan."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeAlias

from toolkit.dbt import Project
from toolkit.errors import ToolkitError, as_list, check_known
from toolkit.files import StrPath, as_path

if TYPE_CHECKING:
    from toolkit.domains import DomainChoice
    from toolkit.freshness import Survey
    from toolkit.propagation import Reach

Choice: TypeAlias = "DomainChoice | Reach | Survey"

DOMAINS_FILE, PROPAGATION_FILE, FRESHNESS_FILE = "domains.yml", "propagation.yml", "freshness.yml"
ANALYSES = ("domains", "propagation", "freshness")


def load_choices(
    folder: StrPath,
    project: Project | None,
    warehouse: Any = None,
    *,
    now: datetime | str | None = None,
    timezone: str = "UTC",
    defaults: bool = False,
    only: str | Iterable[str] | None = None,
    threads: int | None = None,
    must_connect: bool = True,
) -> list[Choice]:
    """Apply domains.yml, propagation.yml and freshness.yml in `folder` to the latest inputs.

    Args:
        folder: Where the notebooks saved their choices.
        project: The result of `load_dbt`, or None if there is only a warehouse.
        warehouse: A source for `survey_freshness`. Without one, freshness is left out.
        now: The moment to measure freshness at; by default, the present.
        timezone: The zone for a default survey. A saved one names its own.
        defaults: Whether an analysis with no saved choice gives its default, or is left out.
        only: Some of `domains`, `propagation` and `freshness`; by default, all three.
        threads: How many of the warehouse's tables to query at once.
        must_connect: Whether a warehouse that cannot be opened raises, or fails every saved check.

    Returns:
        The results, ready for `hub.plan(*results)`.

    >>> project = tk.load_dbt("data/samples/target")
    >>> _ = tk.compare_domains(project).choose().save("choices/domains.yml")
    >>> [type(result).__name__ for result in tk.load_choices("choices", project)]
    ['DomainChoice']
    """
    wanted: list[str] = as_list(only) or list(ANALYSES)
    check_known(wanted, ANALYSES, "There is no analysis")
    # Each analysis is imported only if it is needed, which keeps an hourly check quick.
    results: list[Choice] = []
    saved = as_path(folder) / DOMAINS_FILE
    if "domains" in wanted and (saved.exists() or (defaults and project)):
        from toolkit.domains import compare_domains
        from toolkit.domains import load_choice as load_domains

        project = _needed_by(saved, project)
        results.append(
            load_domains(saved, project) if saved.exists() else compare_domains(project).choose()
        )

    saved = as_path(folder) / PROPAGATION_FILE
    if "propagation" in wanted and (saved.exists() or (defaults and project)):
        from toolkit.lineage_sources import column_lineage
        from toolkit.propagation import load_choice as load_propagation
        from toolkit.propagation import propagate

        lineage = column_lineage(_needed_by(saved, project))
        results.append(load_propagation(saved, lineage) if saved.exists() else propagate(lineage))

    saved = as_path(folder) / FRESHNESS_FILE
    if "freshness" in wanted and warehouse is not None and (saved.exists() or defaults):
        from toolkit.freshness import load_choice as load_checks
        from toolkit.freshness import survey_freshness

        pool: dict[str, Any] = {"threads": threads} if threads else {}
        results.append(
            load_checks(
                saved, warehouse, project=project, now=now, must_connect=must_connect, **pool
            )
            if saved.exists()
            else survey_freshness(warehouse, project=project, now=now, timezone=timezone, **pool)
        )
    return results


def _needed_by(choice: StrPath, project: Project | None) -> Project:
    if project is None:
        raise ToolkitError(
            f"{choice} needs the dbt project, and there is no manifest to load. Name dbt's target "
            "folder with --dbt, or as `dbt` in toolkit.yml."
        )
    return project
