"""The findings for every table of a source."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from toolkit.display import Preview, Result, count
from toolkit.errors import ToolkitError, suggest
from toolkit.files import StrPath
from toolkit.freshness.exports import Exports
from toolkit.freshness.history import ALL_LATER
from toolkit.freshness.options import Span
from toolkit.freshness.result import CHECKS, Freshness
from toolkit.freshness.saved import write_checks
from toolkit.warehouse.clock import DAY

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from toolkit.display import Explorer

_URGENCY = ("stale", "warn", "fresh", "too_little_history", "static", "no_candidates", "empty")


@dataclass(frozen=True, repr=False, eq=False)
class Survey(Exports, Result):
    """`survey["raw.orders"]` is one table's result. `errors` says why each other table failed."""

    results: dict[str, Freshness]
    errors: dict[str, str]
    now: datetime | None = None

    def __getitem__(self, table: str) -> Freshness:
        if table not in self.results:
            hint = self.errors.get(table) or suggest(str(table), self.results)
            raise ToolkitError(f"The survey has no result for {table!r}. {hint}")
        return self.results[table]

    def __iter__(self) -> Iterator[Freshness]:
        """Each table's result, the most urgent first."""
        return iter(sorted(self.results.values(), key=lambda found: _URGENCY.index(found.status)))

    @cached_property
    def checks(self) -> pl.DataFrame:
        """A row for each table that was examined, for publishing."""
        return pl.concat([pl.DataFrame(schema=CHECKS), *(found.checks for found in self)])

    @property
    def frame(self) -> pl.DataFrame:
        columns = dict.fromkeys(["table", "status", "error"], pl.String)
        failed = [(table, "failed", error) for table, error in self.errors.items()]
        checks = self.checks.drop("description", "logic", "is_retired")
        return pl.concat([checks, pl.DataFrame(failed, columns, orient="row")], how="diagonal")

    @property
    def declared(self) -> pl.DataFrame:
        """Our suggestion beside the freshness settings in dbt, for the project's sources."""
        columns: dict[str, Any] = {
            **dict.fromkeys(["table", "column", "dbt_column"], pl.String),
            **dict.fromkeys(["warn_after", "dbt_warn_after", "dbt_error_after"], pl.Duration("us")),
            "verdict": pl.String,
        }
        rows = [
            (
                *(found.table, found.column, node["loaded_at_field"], found.warn_after),
                *(node["warn_after"], node["error_after"], _verdict(found, node)),
            )
            for found in self.results.values()
            if (node := found.node) and node["resource_type"] == "source"
        ]
        return pl.DataFrame(rows, columns, orient="row").drop_nulls("verdict")

    def pick(self, table: str | None = None) -> Freshness | None:
        """One table's result; by default, the one whose deadline gains most on its flat limit."""

        def gain(found: Freshness) -> float:
            hours = found.backtest["hours_to_notice"]
            return float(hours[1] - hours[0]) if len(hours) else -1

        return self[table] if table else max(self, key=gain, default=None)

    def with_thresholds(
        self, table: str, warn_after: Span, error_after: Span | None = None
    ) -> "Survey":
        """The same survey with your own limits for one table."""
        changed = self[table].with_thresholds(warn_after, error_after)
        return replace(self, results=self.results | {table: changed})

    def save(self, path: StrPath) -> Path:
        """Write each table's column and thresholds, and nothing of the connection.

        A table that has failed or has no threshold now keeps the check that the file holds for
        it. To retire one, survey with `overrides={table: {"column": None}}`.
        """
        return write_checks(path, self.results, self.errors)

    def summary(self) -> str:
        if not self.frame.height:
            return "No tables were surveyed: there is no warehouse, or it has none."
        statuses = Counter(self.frame["status"]).items()
        tally = ", ".join(f"{number:,} {status.replace('_', ' ')}" for status, number in statuses)
        lines = [f"{count(self.frame.height, 'table')}: {tally}."]
        if self.now:
            later = sum(found.future_rows > 0 for found in self)
            later += sum(ALL_LATER in error for error in self.errors.values())
            after = f", with rows after that in {count(later, 'table')}" if later else ""
            lines.append(f"Judged at {self.now:%Y-%m-%d %H:%M} UTC{after}.")
        late = [found.finding() for found in self if found.status in _URGENCY[:2]]
        return "\n".join([*lines, *late[:5], *list(self.errors.values())[:5]])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The age of each table's newest row, against what its deadline allows."""
        from toolkit.freshness.plot_survey import plot_overview

        return plot_overview(self, ax)

    def plot_declared(self, ax: "Axes | None" = None) -> "Axes":
        """The limits that dbt declares, against ours."""
        from toolkit.freshness.plot_survey import plot_declared

        return plot_declared(self.declared, ax)

    def explore(self) -> "Explorer":
        """Controls for the table and its threshold, over the alarms that would have fired."""
        from toolkit.freshness.plot_survey import explore

        return explore(self)

    def _results(self) -> list[Freshness]:
        return list(self.results.values())

    def _preview(self) -> Preview:
        shown = self.frame.select(
            "table", "status", "column", "rhythm", "warn_after", "error_after"
        )
        return Preview(shown, rows=20, rest=".frame holds them all")


def _verdict(found: Freshness, node: dict[str, Any]) -> str | None:
    limit = node["warn_after"] or node["error_after"]
    if not limit:
        return "dbt has no check" if found.warn_after else None
    if not (found.column and found.warn_after and found.history):
        return f"the table is {found.status.replace('_', ' ')}"
    if node["loaded_at_field"] and found.column.lower() not in node["loaded_at_field"].lower():
        return "dbt checks another column"
    alarms = (found.history.gaps > (limit - found.lag).total_seconds()).sum()
    if limit < found.warn_after and alarms > 2:
        return f"dbt's is too tight: {alarms:,} alarms in {found.history.span / DAY:,.0f} days"
    return "dbt's is slow to notice" if limit > 2 * found.warn_after else "they agree"
