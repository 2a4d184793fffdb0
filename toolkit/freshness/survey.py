"""The results for many tables."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from toolkit.display import Preview, Result, count
from toolkit.errors import ToolkitError, check_known, suggest
from toolkit.files import StrPath
from toolkit.freshness.choice import Choice, read_checks_if_saved, write_checks
from toolkit.freshness.columns import RowsAllLater
from toolkit.freshness.edits import Edits
from toolkit.freshness.exports import Exports
from toolkit.freshness.reader import Reader
from toolkit.freshness.result import Freshness
from toolkit.freshness.timing import Span
from toolkit.freshness.verdict import CHECK_COLUMNS, LATE, Status, Verdict
from toolkit.warehouse import DAY

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from toolkit.freshness.editor import FreshnessEditor

# The summary lists this many tables of each kind.
MOST_LISTED = 5
# dbt's limit is too tight if it would have raised more alarms than this.
FEW_ALARMS = 2
# dbt's limit is slow if it is more than this many times ours.
SLOW = 2

_URGENCY = {status: rank for rank, status in enumerate(Status)}
_DECLARED_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["table", "column", "dbt_column"], pl.String),
    **dict.fromkeys(["warn_after", "dbt_warn_after", "dbt_error_after"], pl.Duration("us")),
    "verdict": pl.String,
}


@dataclass(frozen=True, repr=False, eq=False)
class Survey(Exports, Result):
    """`survey["raw.orders"]` is one table's result. `errors` says why each other table failed."""

    _verdicts: dict[str, Verdict]
    _reader: Reader
    now: datetime | None = None

    def __getitem__(self, table: str) -> Freshness:
        label = self._label(table)
        if label in self.errors:
            raise ToolkitError(f"The survey has no result for {table!r}. {self.errors[label]}")
        return self.results[label]

    def __iter__(self) -> Iterator[Freshness]:
        """Each table's result, the most urgent first."""
        return (self.results[each.table] for each in self._by_urgency if not each.error)

    @cached_property
    def results(self) -> dict[str, Freshness]:
        """Each table's result, by name."""
        return {
            table: Freshness(verdict, self._reader, tuple(self._causes.get(table, ())))
            for table, verdict in self._verdicts.items()
            if not verdict.error
        }

    @cached_property
    def errors(self) -> dict[str, str]:
        """Why each of the other tables could not be measured."""
        return {table: str(each.error) for table, each in self._verdicts.items() if each.error}

    @property
    def projects(self) -> tuple[str, ...]:
        """The names of the dbt projects that it was given."""
        return self._reader.nodes.projects

    @property
    def notes(self) -> tuple[str, ...]:
        """What needs attention besides lateness: unread columns, misfits, a dev copy."""
        return tuple(note for verdict in self._by_urgency for note in verdict.warnings)

    @property
    def frame(self) -> pl.DataFrame:
        """A row for each table, the most urgent first."""
        return self._rows.drop("logic", "is_retired").with_columns(
            pl.col("held_up_by").list.join(", ").replace("", None)
        )

    @property
    def checks(self) -> pl.DataFrame:
        """A row for each table that was examined or has a saved check, for publishing."""
        has_row = [not each.error or each.is_decided for each in self._by_urgency]
        return self._rows.filter(pl.Series(has_row, dtype=pl.Boolean))

    @property
    def late(self) -> pl.DataFrame:
        """The tables that are `warn` or `stale`, each with any late tables that hold it up."""
        is_late = pl.col("status").is_in([status.value for status in LATE])
        return self._rows.filter(is_late).select(
            "table", "status", "newest", "deadline", "held_up_by"
        )

    @property
    def root_causes(self) -> pl.DataFrame:
        """The late tables with nothing late upstream, and how many others each holds up."""
        rows = [(each.table, each.status.value, self._holds_up[each.table]) for each in self._roots]
        columns = {"table": pl.String, "status": pl.String, "holds_up": pl.Int64}
        return pl.DataFrame(rows, columns, orient="row")

    @property
    def declared(self) -> pl.DataFrame:
        """Our suggestion beside the freshness settings in dbt, for the project's sources."""
        rows = [
            {
                "table": each.table,
                "column": each.check.column,
                "dbt_column": node.loaded_at_field,
                "warn_after": each.limits and each.limits.warn_after,
                "dbt_warn_after": node.warn_after,
                "dbt_error_after": node.error_after,
                "verdict": _against_dbt(each),
            }
            for each in self._verdicts.values()
            if (node := each.node) and node.is_source and not each.error
        ]
        return pl.DataFrame(rows, _DECLARED_COLUMNS).drop_nulls("verdict")

    def fails(self, level: str) -> bool:
        """Return whether any table is at `level`, "warn" or "stale", or worse.

        A checked table that has lost all its rows counts as stale.

        >>> tk.survey_freshness("data/samples/warehouse.duckdb", "raw.clinic_visits").fails("stale")
        True
        """
        check_known([level], [status.value for status in LATE], "There is no level")
        statuses = (Status.STALE, level)
        return any(each.status in statuses or each.has_lost_its_rows for each in self._by_urgency)

    def pick(self, table: str | None = None) -> Freshness | None:
        """Return one table's result; by default, the one that most needs attention, if any.

        >>> tk.survey_freshness("data/samples/warehouse.duckdb", now="2026-03-10").pick().table
        'raw.clinic_visits'
        """
        return self[table] if table else next(iter(self), None)

    def with_column(self, table: str, column: str) -> "Survey":
        """Return the survey with one table checked on `column`, under a schedule fitted to that.

        Your own limits stay. The table is examined again, unless that is its column already.

        >>> survey = tk.survey_freshness("data/samples/warehouse.duckdb", "raw.tenancies")
        >>> survey.with_column("raw.tenancies", "starts_on")["raw.tenancies"].column
        'starts_on'
        """
        return self._with([self._edits.set_column(self._verdict(table), column)])

    def with_thresholds(
        self, table: str, warn_after: Span, error_after: Span | None = None
    ) -> "Survey":
        """Return the survey with your own limits as one table's rule.

        `error_after` defaults to twice `warn_after`. A static table gets its best column.

        >>> survey = tk.survey_freshness("data/samples/warehouse.duckdb", "raw.wards")
        >>> survey.with_thresholds("raw.wards", "30d")["raw.wards"].rule
        'Check last_update: warn after 30 d, fail after 60 d.'
        """
        return self._with([self._edits.set_limits(self._verdict(table), warn_after, error_after)])

    def with_fitted_rule(self, table: str) -> "Survey":
        """Return the survey with one table back on its schedule: not retired, and with no limits.

        >>> survey = tk.survey_freshness("data/samples/warehouse.duckdb", "raw.tenancies")
        >>> typed = survey.with_thresholds("raw.tenancies", "2d")
        >>> typed.with_fitted_rule("raw.tenancies")["raw.tenancies"].has_own_limits
        False
        """
        return self._with([self._edits.drop_limits(self._verdict(table))])

    def without_check(self, table: str) -> "Survey":
        """Return the survey with one table's check retired. The table need not exist any more.

        >>> survey = tk.survey_freshness("data/samples/warehouse.duckdb", "raw.tenancies")
        >>> survey.without_check("raw.tenancies")["raw.tenancies"]
        raw.tenancies has no check, by choice.
        """
        return self._with([self._edits.retire(self._verdict(table))])

    def refit(self, table: str | None = None) -> "Survey":
        """Return the survey with a new schedule for one table or, by default, for all.

        Columns, your own limits and retired checks stay.

        >>> survey = tk.survey_freshness("data/samples/warehouse.duckdb", "raw.tenancies")
        >>> survey.refit()["raw.tenancies"].rhythm
        'daily'
        """
        verdicts = [self._verdict(table)] if table else self._verdicts.values()
        return self._with(self._edits.refit([each for each in verdicts if each.check.column]))

    def explore(self) -> "FreshnessEditor":
        """Return an editor of each table's check, whose `choice` is the survey as it stands.

        >>> survey = tk.survey_freshness("data/samples/warehouse.duckdb", "raw.tenancies")
        >>> survey.explore().table.table
        'raw.tenancies'
        """
        from toolkit.freshness.editor import FreshnessEditor

        return FreshnessEditor(self)

    def save(self, path: StrPath) -> Path:
        """Write each table's check, and nothing of the connection. Returns the file's path.

        The file's other tables stay. So does the check of a table that has failed, or that has
        too little history now to fit another: only `without_check` ends a check.

        >>> survey = tk.survey_freshness("data/samples/warehouse.duckdb", "raw.tenancies")
        >>> survey.save("freshness.yml").read_text().splitlines()[:2]
        ['format: toolkit/freshness', 'version: 2']
        """
        saved = read_checks_if_saved(path)
        tables = dict(saved.tables)
        for table, verdict in self._verdicts.items():
            check, earlier = verdict.check, tables.get(table)
            is_sound = not verdict.error and (earlier is None or check.is_as_sound_as(earlier))
            if is_sound or (verdict.is_decided and (check.column or check.is_retired)):
                tables[table] = check
        # A file that shares no project with ours is refused; one that does keeps its others.
        is_shared = not self.projects or set(saved.projects) & set(self.projects)
        projects = {*self.projects, *(saved.projects if is_shared else ())}
        return write_checks(path, Choice(sorted(projects), tables))

    def summary(self) -> str:
        if not self._verdicts:
            return "No tables were surveyed: there is no warehouse, or it has none."
        statuses = Counter(each.status for each in self._by_urgency)
        tally = ", ".join(f"{number:,} {status.words}" for status, number in statuses.items())
        lines = [f"{count(len(self._verdicts), 'table')}: {tally}."]
        if self.now:
            later = sum(
                each.future_rows > 0 or isinstance(each.error, RowsAllLater)
                for each in self._by_urgency
            )
            after = f", with rows after that in {count(later, 'table')}" if later else ""
            lines.append(f"Judged at {self.now:%Y-%m-%d %H:%M} UTC{after}.")
        troubled = [
            each.finding
            for each in self._by_urgency
            if each.status is Status.UNSURE or each.has_lost_its_rows
        ]
        lines += _first_few(list(map(self._as_root_cause, self._roots)), ".root_causes")
        lines += _first_few(troubled, ".frame")
        lines += _first_few(list(dict.fromkeys(self.errors.values())), ".errors")
        return "\n".join([*lines, *_first_few(list(self.notes), ".notes")])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the age of each table's newest row against its deadline. Returns the axes."""
        from toolkit.freshness.plot_survey import plot_overview

        return plot_overview(self.frame, self.finding(), ax)

    def plot_declared(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the limits that dbt declares against ours. Returns the axes."""
        from toolkit.freshness.plot_survey import plot_declared

        return plot_declared(self.declared, ax)

    @cached_property
    def _causes(self) -> dict[str, list[str]]:
        """For each late table in the dbt project, the root causes upstream of it."""
        late = {
            table: each.node
            for table, each in self._verdicts.items()
            if each.node and (each.status in LATE or each.has_lost_its_rows)
        }
        return self._reader.nodes.root_causes(late) if late else {}

    @cached_property
    def _holds_up(self) -> Counter[str]:
        return Counter(root for roots in self._causes.values() for root in roots)

    @cached_property
    def _by_urgency(self) -> list[Verdict]:
        """By status, then root causes first, then those with a warning."""

        def urgency(verdict: Verdict) -> tuple[int, int, bool, bool]:
            status = Status.STALE if verdict.has_lost_its_rows else verdict.status
            is_held_up = bool(self._causes.get(verdict.table))
            return (
                _URGENCY[status],
                -self._holds_up[verdict.table],
                is_held_up,
                not verdict.warnings,
            )

        return sorted(self._verdicts.values(), key=urgency)

    @property
    def _roots(self) -> list[Verdict]:
        roots = [
            each
            for each in self._by_urgency
            if self._holds_up[each.table]
            or (each.status in LATE and not self._causes.get(each.table))
        ]
        return sorted(roots, key=lambda root: -self._holds_up[root.table])

    def _as_root_cause(self, root: Verdict) -> str:
        others = self._holds_up[root.table]
        return root.finding + (f" It holds up {count(others, 'late table')}." if others else "")

    @cached_property
    def _rows(self) -> pl.DataFrame:
        rows = [
            each.row | {"held_up_by": self._causes.get(each.table, [])} for each in self._by_urgency
        ]
        return pl.DataFrame(rows, CHECK_COLUMNS)

    def _label(self, table: str) -> str:
        """The survey's name for a table, given that, its end, or any name from dbt."""
        if table in self._verdicts:
            return table
        wanted, node = str(table).lower(), self._reader.nodes.named(str(table))
        for labels in (
            [label for label in self._verdicts if label.lower() == wanted],
            [
                label
                for label, each in self._verdicts.items()
                if each.check.urn == table or (node and each.node and each.node.table == node.table)
            ],
            [label for label in self._verdicts if label.lower().endswith(f".{wanted}")],
        ):
            if len(labels) == 1:
                return labels[0]
        hint = suggest(str(table), self._verdicts)
        raise ToolkitError(f"The survey has no result for {table!r}. {hint}")

    def _verdict(self, table: str) -> Verdict:
        return self._verdicts[self._label(table)]

    @property
    def _edits(self) -> Edits:
        return Edits(self._reader, self._verdicts.values())

    def _with(self, changed: Iterable[Verdict]) -> "Survey":
        return replace(self, _verdicts=self._verdicts | {each.table: each for each in changed})

    def _all_verdicts(self) -> list[Verdict]:
        return list(self._verdicts.values())

    def _preview(self) -> Preview:
        shown = ["table", "status", "column", "rhythm", "warn_after", "error_after"]
        shown += ["held_up_by"] if self._holds_up else []
        return Preview(self.frame.select(shown), rows=20, rest=".frame holds them all")


def _first_few(lines: list[str], rest: str) -> list[str]:
    more = len(lines) - MOST_LISTED
    return lines[:MOST_LISTED] + ([f"And {more:,} more, in {rest}."] if more > 0 else [])


def _against_dbt(verdict: Verdict) -> str | None:
    """How a source's freshness settings in dbt compare with its check."""
    node, column = verdict.node, verdict.check.column
    assert node
    if not (limit := node.warn_after or node.error_after):
        return "dbt has no check" if verdict.limits else None
    if not (column and verdict.limits and verdict.newest):
        return f"the table is {verdict.status.words}"
    if node.loaded_at_field and not node.declares(column):
        return "dbt checks another column"
    if limit > SLOW * verdict.limits.warn_after:
        return "dbt's is slow to notice"
    if limit >= verdict.limits.warn_after:
        return "they agree"
    if not (history := verdict.evidence and verdict.evidence.history):
        return "dbt's is tighter"
    lag = verdict.schedule.lag if verdict.schedule else 0
    if (alarms := (history.gaps + lag > limit.total_seconds()).sum()) > FEW_ALARMS:
        return f"dbt's is too tight: {alarms:,} alarms in {history.span / DAY:,.0f} days"
    return "they agree"
