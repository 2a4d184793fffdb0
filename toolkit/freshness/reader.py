"""Puts a table's questions to the warehouse, and fills in its verdict.

There are two ways. `examine` samples and scans, to choose a column and to fit a schedule.
`measure` sends one bounded query, for a check that has been saved.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from toolkit.errors import ToolkitError
from toolkit.freshness.choice import Check, Detected
from toolkit.freshness.columns import Arrivals, Evidence, gather_evidence, read_arrivals
from toolkit.freshness.dbt_nodes import DbtNodes, Node
from toolkit.freshness.suggesting import with_borrowed_schedules, with_fitted_schedule
from toolkit.freshness.timing import LONGEST_REBUILD, MIN_ARRIVALS, History, Seconds, seconds
from toolkit.freshness.verdict import Place, Status, Verdict
from toolkit.warehouse import (
    Database,
    Name,
    NoSuchTable,
    QueryStopped,
    Table,
    find_table,
    name_table,
    open_source,
    read_first_rows,
    run_on_tables,
)

# A scheduled check reads at least this far back, to see whether its schedule still fits.
RECENT = timedelta(days=4)


@dataclass(frozen=True, repr=False, eq=False)
class Reader:
    """A source and its dbt project. Results keep one, for the queries that they may need later."""

    source: Any
    nodes: DbtNodes
    # Whether to judge each table at the present, since one may be rebuilt while others are read.
    is_live: bool

    def run(
        self,
        database: Database,
        step: Callable[[Database, Verdict], Verdict],
        verdicts: list[Verdict],
        others: Iterable[Verdict] = (),
    ) -> list[Verdict]:
        """Locate each table and take `step` on it, side by side. A failure costs only its table."""

        def work(verdict: Verdict) -> Verdict:
            remedy = "Name its column in overrides=, or leave it out."
            try:
                with database.explaining(f"examine {verdict.table}", remedy):
                    verdict = self.locate(database, replace(verdict, error=None))
                    if self.is_live:
                        clock = replace(verdict.clock, now=datetime.now(UTC))
                        verdict = replace(verdict, clock=clock)
                    return step(database, verdict)
            except ToolkitError as error:
                return replace(verdict, error=_if_missing(database, verdict) or error)

        if not verdicts:
            return []
        answers = run_on_tables(database, work, verdicts, verdicts[0].options.threads)
        done = [
            replace(verdict, error=answer) if isinstance(answer, ToolkitError) else answer
            for verdict, answer in zip(verdicts, answers, strict=True)
        ]
        return with_borrowed_schedules(done, [*others, *done], self.nodes)

    def examine_again(self, verdict: Verdict, others: Iterable[Verdict] = ()) -> Verdict:
        """Examine one table on a new connection, raising if that fails."""
        with open_source(self.source) as database:
            [verdict] = self.run(database, examine, [verdict], others)
        if verdict.error:
            raise verdict.error
        return verdict

    def first_rows(self, verdict: Verdict) -> Seconds | None:
        """What a plain LIMIT shows of the column; None if the source has been closed."""
        if verdict.encoding is None:
            return None
        with suppress(ToolkitError), open_source(self.source) as database:
            table = _table(database, verdict)
            return seconds(read_first_rows(table, verdict.encoding, verdict.clock))
        return None

    def find(self, database: Database, wanted: str | None) -> Name:
        """The table with this name in the warehouse or, failing that, in the dbt project."""
        try:
            return find_table(database, wanted)
        except NoSuchTable:
            if node := self.nodes.named(str(wanted)):
                return find_table(database, node.table)
            raise

    def at(self, database: Database, verdict: Verdict, name: Name) -> Verdict:
        """The verdict with its table's place and dbt node."""
        relation = Table(database, name, verdict.options).relation
        node = self.nodes.of_table(name, database.engine)
        verdict = replace(verdict, place=Place(name, database.engine, relation), node=node)
        return replace(verdict, mismatch=self._mismatch(verdict, name, database.engine))

    def saved_node(self, check: Check) -> Node | None:
        return self.nodes.by_id.get(check.detected.dbt_node or "") if check.detected else None

    def is_source(self, verdict: Verdict) -> bool:
        """Whether its table is a dbt source, or a copy of one."""
        place = verdict.place
        namesakes = self.nodes.namesakes(place.name, place.engine) if place else []
        nodes = [verdict.node, self.saved_node(verdict.check), *namesakes]
        return next((node.is_source for node in nodes if node), False)

    def not_run(self, verdict: Verdict, error: ToolkitError) -> Verdict:
        """A saved check with no warehouse to ask. If one was named, its datasets must know."""
        check = verdict.check
        node = self.saved_node(check) or self.nodes.named(verdict.table)
        if check.column is None:
            return replace(verdict, node=node)
        mismatch = str(error) if self.source is None else None
        return replace(verdict, node=node, error=error, mismatch=mismatch)

    def locate(self, database: Database, verdict: Verdict) -> Verdict:
        """The verdict with its table's place. A whole saved check needs no look-up for that."""
        if verdict.place:
            return verdict
        check, parts = verdict.check, verdict.table.split(".")
        if check.detected:
            name = name_table(database, check.detected.table or parts)
        elif verdict.is_decided and (check.is_retired or check.is_open):
            name = name_table(database, parts[-3:])
        elif verdict.is_decided:
            try:
                name = self.find(database, verdict.table)
            except NoSuchTable:
                # A saved table that is gone still has datasets, which must hear of that.
                name = name_table(database, parts[-3:])
        else:
            name = self.find(database, verdict.table)
        node = self.saved_node(check)
        is_namesake = node in self.nodes.namesakes(name, database.engine)
        if node and is_namesake and not self.nodes.of_table(name, database.engine):
            # The manifest says which database holds it. A dev copy cannot reach that one.
            with suppress(NoSuchTable):
                name = find_table(database, node.table)
        return self.at(database, verdict, name)

    def _mismatch(self, verdict: Verdict, name: Name, engine: str) -> str | None:
        """Why this table is not the one that the manifest, or a saved URN, stands for."""
        check, here = verdict.check, ".".join(filter(None, name.path))
        remedy = "so nothing is published for it. Use the manifest and the warehouse of one target."
        if check.urn:
            saved = check.detected.database if check.detected else None
            if saved and saved.lower() != name.path[0].lower():
                return f"The urn of {verdict.table} was saved for {saved}, not {here}, {remedy}"
            return None
        if verdict.node or not self.nodes.by_id:
            return None
        if node := self.saved_node(check) or next(iter(self.nodes.namesakes(name, engine)), None):
            return f"The manifest has {node.name} at {node.table}, not at {here}, {remedy}"
        if check.detected and check.detected.dbt_node:
            return (
                f"The manifest lacks {check.detected.dbt_node}, so nothing is published for "
                f"{verdict.table}. Use a whole manifest, or retire the check."
            )
        return None


def examine(database: Database, verdict: Verdict) -> Verdict:
    """Gather the evidence, and complete the check with what it lacks. Nothing set is changed."""
    check = verdict.check
    if check.is_retired:
        return verdict
    table = _table(database, verdict)
    column = None if check.column is None else table.find_column(check.column)
    evidence = gather_evidence(table, verdict.clock, column, verdict.node)
    verdict = replace(verdict, evidence=evidence, sql=tuple(table.sql))
    if column is not None:
        check = _for_column(verdict, column, evidence)
    elif not (evidence.needs_check or check.has_limits):
        return replace(verdict, check=check.but(because=why_no_check(evidence)))
    return with_fitted_schedule(adopt_column(replace(verdict, check=check)))


def _for_column(verdict: Verdict, column: str, evidence: Evidence) -> Check:
    """The check under the column's exact name. The file may name another than was detected."""
    check, history = verdict.check.with_column(column), evidence.history
    if check.detected:
        unread = [name for name in verdict.check.unread if name in evidence.sample.unread]
        return check.but(unread=tuple(unread))
    # The schedule may have been edited along with the column, so it stays if it fits.
    if verdict.schedule and history and not verdict.schedule.misfit(history):
        return check.but(schedule=verdict.check.schedule)
    return check


def adopt_column(verdict: Verdict) -> Verdict:
    """Check the column whose history the evidence holds."""
    check, evidence, place = verdict.check, verdict.evidence, verdict.place
    assert evidence and place
    if (arrivals := evidence.arrivals) is None:
        if check.column is None:
            raise ToolkitError(
                f"{verdict.table} has no times for limits to apply to. Name a column with column=."
            )
        return replace(verdict, newest=None)
    if check.column is None:
        check = check.with_column(arrivals.column)
        check = check.but(unread=tuple(evidence.doubts(arrivals.column)))
    earlier = check.detected or Detected("", "")
    parts, partition = place.name.parts, evidence.sample.partition_for(arrivals.column)
    detected = Detected(
        column=arrivals.column,
        encoding=str(arrivals.encoding),
        partition_column=partition.column if partition else None,
        partition_encoding=str(partition) if partition else None,
        table=() if list(parts) == verdict.table.split(".") else parts,
        # A survey of a dev copy, or one without the project, must not lose these.
        dbt_node=verdict.node.unique_id if verdict.node else earlier.dbt_node,
        database=(earlier.database or place.name.path[0]) if check.urn else None,
    )
    verdict = replace(verdict, check=check.but(detected=detected))
    return _with_arrivals(verdict, arrivals)


def measure(database: Database, verdict: Verdict) -> Verdict:
    """One bounded query for a whole saved check, and none for a table that has no check."""
    check = verdict.check
    if check.is_retired or check.is_open:
        return verdict
    encoding = verdict.encoding
    if encoding is None or verdict.limits is None or encoding.column != check.column:
        return examine(database, verdict)
    table = _table(database, verdict)
    try:
        arrivals = read_arrivals(table, encoding, verdict.clock, _recent_start(verdict))
    except QueryStopped:
        raise
    except ToolkitError:
        if table.columns.get(encoding.column) == encoding.storage:
            raise
        # The column has been renamed, or has another type now.
        return examine(database, verdict)
    if arrivals.hours.newest is None:
        # The table is empty, or spells its times another way now.
        return examine(database, verdict)
    return _with_arrivals(replace(verdict, sql=tuple(table.sql)), arrivals)


def _recent_start(verdict: Verdict) -> datetime:
    """How far back a check looks: to the oldest that a healthy table's newest row usually is."""
    longest = verdict.own_limits.error_after if verdict.own_limits else RECENT
    if verdict.schedule and not verdict.own_limits:
        usual = replace(verdict.schedule, holidays=(), breaks=())
        longest = timedelta(seconds=usual.flat_limits(verdict.clock.now.year)[1])
    return verdict.clock.now - max(RECENT, longest)


def _with_arrivals(verdict: Verdict, arrivals: Arrivals) -> Verdict:
    misfit, hours = None, arrivals.hours
    if verdict.schedule:
        recent = History.from_frame(hours.frame).since(verdict.clock.wall(_recent_start(verdict)))
        if not verdict.check.is_borrowed:
            misfit = verdict.schedule.misfit(recent)
        elif len(recent) >= MIN_ARRIVALS and recent.span > LONGEST_REBUILD:
            misfit = "the table has enough loads now for a schedule of its own"
    return replace(verdict, newest=hours.newest, future_rows=hours.future_rows, misfit=misfit)


def why_no_check(evidence: Evidence) -> str:
    if not evidence.sample.rows:
        return Status.EMPTY.value
    has_times = evidence.ranked["newest_sampled"].count() > 0
    return Status.STATIC.value if has_times else Status.NO_CANDIDATES.value


def _if_missing(database: Database, verdict: Verdict) -> NoSuchTable | None:
    """A saved table is not looked up until it fails. If it is gone, that is the clearer message."""
    if verdict.place and verdict.is_decided:
        try:
            find_table(database, verdict.place.name.label)
        except ToolkitError as error:
            return error if isinstance(error, NoSuchTable) else None
    return None


def _table(database: Database, verdict: Verdict) -> Table:
    assert verdict.place
    check = verdict.check
    options = msgspec.structs.replace(verdict.options, where=check.where, dayfirst=check.dayfirst)
    partition = check.detected.encodings()[1] if check.detected else None
    return Table(database, verdict.place.name, options, partition=partition)
