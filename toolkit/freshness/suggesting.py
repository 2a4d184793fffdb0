"""The schedule that we suggest for a table: fitted to its history or, without one, borrowed."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

from toolkit.freshness.dbt_nodes import DbtNodes
from toolkit.freshness.timing import Interval, Kind, Schedule, holiday_days, recognise_calendar
from toolkit.freshness.verdict import Verdict
from toolkit.warehouse import DAY, WEEK

RESTS_ON_HOLIDAYS = ("office hours", "business days")
# With nothing to go by, a table is taken to be rebuilt at least weekly.
DEFAULT = Schedule("rebuilt", Interval(WEEK), warn_when_overdue=DAY, fail_when_overdue=3 * DAY)
# dbt builds a model at least daily if its parents move that often, and may take a day to.
BUILD_INTERVAL = DAY
# A feed with too few loads to fit has stopped once it is silent for this many of its longest gaps.
GAPS_UNTIL_STOPPED = 3


def with_fitted_schedule(verdict: Verdict) -> Verdict:
    """With a schedule from the table's own history, if it needs one and that is long enough."""
    check, clock = verdict.check, verdict.clock
    if check.schedule or not (check.column and verdict.evidence):
        return verdict
    holidays = holiday_days(check.holidays, clock.now.year)
    schedule = verdict.evidence.fit(clock.wall(clock.now), holidays, check.lag_seconds)
    history = verdict.evidence.history
    if history and schedule and schedule.rhythm in RESTS_ON_HOLIDAYS and not check.holidays:
        # A calendar that we only recognise excuses its holidays, and tightens nothing.
        check = check.but(holidays=recognise_calendar(history, clock.now.year))
        schedule = replace(schedule, holidays=holiday_days(check.holidays, clock.now.year))
    return replace(verdict, check=check.with_schedule(schedule))


def with_borrowed_schedules(
    verdicts: list[Verdict], others: Iterable[Verdict], nodes: DbtNodes
) -> list[Verdict]:
    """Give each of `verdicts` that has no history to fit a schedule from dbt, or the default."""
    if not any(map(_must_borrow, verdicts)):
        return verdicts
    lenders = {
        other.node.table: other.limits.warn_after
        for other in others
        if other.node and other.limits and not other.check.is_borrowed
    }
    return [_borrow(each, lenders, nodes) if _must_borrow(each) else each for each in verdicts]


def _must_borrow(verdict: Verdict) -> bool:
    history = verdict.evidence.history if verdict.evidence else None
    if verdict.check.schedule or verdict.check.column is None or history is None:
        return False
    now = verdict.clock.wall(verdict.clock.now)
    if history.kind(now) is Kind.ONE_STAMP:
        return True
    # A young feed waits for more loads, but not for ever.
    return bool(now > _default(verdict).deadline(history.last)[-1])


def _default(verdict: Verdict) -> Schedule:
    """At least weekly, unless the table's few loads, or the periods that it reports, are slower."""
    evidence = verdict.evidence
    assert evidence and evidence.history
    if evidence.period_reported:
        return Schedule("rebuilt", Interval(evidence.period_reported), WEEK, 2 * WEEK)
    wait = GAPS_UNTIL_STOPPED * evidence.history.gaps.max(initial=0)
    if wait > WEEK:
        return replace(DEFAULT, rhythm="new", due=Interval(wait))
    return DEFAULT


def _borrow(verdict: Verdict, lenders: dict[str, timedelta], nodes: DbtNodes) -> Verdict:
    schedule, taken_from = _default(verdict), "default"
    node = verdict.node
    if node and (warn := node.warn_after or node.error_after):
        warning_time = max((node.error_after or 2 * warn) - warn, timedelta(0)).total_seconds()
        schedule = Schedule("rebuilt", Interval(warn.total_seconds()), 0, warning_time)
        taken_from = "its freshness in dbt"
    elif node:
        upstream = [
            (limit.total_seconds(), parent.name)
            for parent in nodes.ancestors(node, stop_at=lenders)
            if (limit := lenders.get(parent.table) or parent.warn_after or parent.error_after)
        ]
        if upstream:
            # A model must keep up with the quickest of its parents.
            wait, parent_name = min(upstream)
            due = Interval(max(wait, BUILD_INTERVAL))
            schedule = Schedule("rebuilt", due, BUILD_INTERVAL, 2 * BUILD_INTERVAL)
            taken_from = f"its dbt parent {parent_name}"
    return replace(verdict, check=verdict.check.with_schedule(schedule, taken_from))
