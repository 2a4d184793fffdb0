"""Hands each kind of result to the module that plans it."""

from collections.abc import Iterable

from toolkit.datahub.planning.assertions import plan_assertions
from toolkit.datahub.planning.documentation import plan_documentation
from toolkit.datahub.planning.domains import plan_domains
from toolkit.datahub.planning.planner import Planner
from toolkit.domains import DomainChoice
from toolkit.errors import ToolkitError
from toolkit.freshness import Freshness, Survey
from toolkit.propagation import Reach


def plan_results(planner: Planner, results: Iterable[object]) -> None:
    checks = []
    for result in results:
        if isinstance(result, DomainChoice):
            plan_domains(planner, result)
        elif isinstance(result, Reach):
            plan_documentation(planner, result)
        elif isinstance(result, Freshness | Survey):
            checks.append(result)
        else:
            raise ToolkitError(
                f"Cannot plan a {type(result).__name__}. Pass what choose(), propagate, "
                "detect_freshness or survey_freshness returns, as separate arguments."
            )
    plan_assertions(planner, checks)
