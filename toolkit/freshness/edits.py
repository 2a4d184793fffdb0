"""The changes that a user can make to one table's check. Each keeps the rest of the check."""

from collections.abc import Collection
from dataclasses import replace

from toolkit.freshness.choice import Check
from toolkit.freshness.reader import Reader, adopt_column, examine, why_no_check
from toolkit.freshness.suggesting import with_borrowed_schedules, with_fitted_schedule
from toolkit.freshness.timing import Span
from toolkit.freshness.verdict import Verdict
from toolkit.warehouse import open_source


class Edits:
    """`others` are the survey's verdicts, from which a rebuilt table may borrow its schedule."""

    def __init__(self, reader: Reader, others: Collection[Verdict] = ()) -> None:
        self.reader, self.others = reader, others

    def set_column(self, verdict: Verdict, column: str) -> Verdict:
        return self._complete(verdict, verdict.check.with_column(column))

    def set_limits(self, verdict: Verdict, warn_after: Span, error_after: Span | None) -> Verdict:
        check = verdict.check.revived().with_limits(verdict.table, warn_after, error_after)
        if verdict.check.column:
            return replace(verdict, check=check, is_decided=True)
        return self._complete(verdict, check)

    def drop_limits(self, verdict: Verdict) -> Verdict:
        check = verdict.check.revived().but(warn_after=None, error_after=None)
        if verdict.check.column and check.schedule:
            return replace(verdict, check=check, is_decided=True)
        return self._complete(verdict, check)

    def retire(self, verdict: Verdict) -> Verdict:
        check = verdict.check.retired()
        return replace(verdict, check=check, is_decided=True, error=None, newest=None, misfit=None)

    def refit(self, verdicts: list[Verdict]) -> list[Verdict]:
        """Each check with a new schedule. One that has too little history now keeps its own."""
        blank = [replace(each, check=each.check.but(schedule=None)) for each in verdicts]
        in_hand = [with_fitted_schedule(each) for each in blank if each.evidence]
        refitted = with_borrowed_schedules(in_hand, self.others, self.reader.nodes)
        if unexamined := [each for each in blank if not each.evidence]:
            with open_source(self.reader.source) as database:
                refitted += self.reader.run(database, examine, unexamined, self.others)
        earlier = {verdict.table: verdict for verdict in verdicts}
        return [
            replace(verdict, misfit=None)
            if verdict.check.is_as_sound_as(earlier[verdict.table].check)
            else replace(verdict, check=earlier[verdict.table].check)
            for verdict in refitted
        ]

    def _complete(self, verdict: Verdict, check: Check) -> Verdict:
        """Fill in what `check` lacks, querying only if the evidence in hand is not about it."""
        evidence = verdict.evidence
        verdict = replace(verdict, check=check, is_decided=True)
        if not (
            evidence and evidence.arrivals and check.column in (None, evidence.arrivals.column)
        ):
            return self.reader.examine_again(verdict, self.others)
        if check.column is None and not (evidence.needs_check or check.has_limits):
            return replace(verdict, check=check.but(because=why_no_check(evidence)))
        verdict = with_fitted_schedule(adopt_column(verdict))
        return with_borrowed_schedules([verdict], self.others, self.reader.nodes)[0]
