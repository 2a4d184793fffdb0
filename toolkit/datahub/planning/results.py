"""Hands each kind of result to the module that plans it."""

from collections import defaultdict
from collections.abc import Iterable

from toolkit.collector import collector_paused
from toolkit.datahub.changes import Change, Projects
from toolkit.datahub.client import Client
from toolkit.datahub.planning.datasets import Datasets
from toolkit.datahub.planning.diff import Diff
from toolkit.errors import ToolkitError


@collector_paused()
def compare(client: Client, results: Iterable[object], overwrite: bool) -> Diff:
    """The difference between the server and all the results, with one row for each aspect."""
    datasets = Datasets(client)
    total = Diff(datasets, (), overwrite)
    by_aspect: dict[tuple[str, str], Change] = {}
    for diff in _diffs(datasets, results, overwrite):
        for change in diff.changes:
            earlier = by_aspect.setdefault((change.urn, change.aspect), change)
            if earlier.after != change.after:
                raise ToolkitError(
                    f"Two results disagree about the {change.aspect} of {change.urn}: "
                    f"{earlier.after!r} and {change.after!r}. Plan with one of them."
                )
        total.unmatched += diff.unmatched
        total.notes += diff.notes
        total.problems += diff.problems
    total.changes = list(by_aspect.values())
    if total.unmatched and not total.changes:
        first = total.unmatched[0]
        raise ToolkitError(
            f"Nothing in these results matches {client.name}. Take {first.urn}: {first.reason}"
        )
    return total


def _diffs(datasets: Datasets, results: Iterable[object], overwrite: bool) -> list[Diff]:
    """A diff for each result, since each may belong to other dbt projects."""
    from toolkit.datahub.planning.assertions import plan_assertions
    from toolkit.freshness import Freshness, Survey

    diffs = []
    checks_by_projects: dict[Projects, list[Freshness | Survey]] = defaultdict(list)
    for result in results:
        if isinstance(result, Survey):
            checks_by_projects[tuple(result.projects)].append(result)
        elif isinstance(result, Freshness):
            checks_by_projects[tuple(result.checks["project"].drop_nulls())].append(result)
        else:
            diffs.append(_diff_of_other(datasets, result, overwrite))
    # Single tables are planned together, so that they share their requests.
    for projects, checks in checks_by_projects.items():
        diffs.append(Diff(datasets, projects, overwrite))
        plan_assertions(diffs[-1], checks)
    return diffs


def _diff_of_other(datasets: Datasets, result: object, overwrite: bool) -> Diff:
    # Imported late, so that an hourly run of freshness checks does not wait for them.
    from toolkit.datahub.planning.documentation import plan_documentation
    from toolkit.datahub.planning.domains import plan_domains
    from toolkit.domains import DomainChoice
    from toolkit.propagation import Reach

    if isinstance(result, DomainChoice):
        diff = Diff(datasets, result.projects, overwrite)
        plan_domains(diff, result)
    elif isinstance(result, Reach):
        diff = Diff(datasets, result.lineage.projects, overwrite)
        plan_documentation(diff, result)
    else:
        raise ToolkitError(
            f"Cannot plan a {type(result).__name__}. Pass what choose(), propagate, "
            "detect_freshness or survey_freshness returns, as separate arguments."
        )
    return diff
