"""Every table of a source, and the choice that is saved from it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from toolkit.display import Result, count, progress
from toolkit.display.table import Preview
from toolkit.errors import ToolkitError, suggest
from toolkit.files import StrPath, convert, read_choice, save_choice
from toolkit.freshness.databases import Database, explaining
from toolkit.freshness.detect import check_project, check_urn, examine
from toolkit.freshness.exports import Exports
from toolkit.freshness.history import ALL_LATER
from toolkit.freshness.options import DAY, Clock, Moment, Options, Span, as_limits, span_text
from toolkit.freshness.result import CHECKS, Freshness
from toolkit.freshness.schedule import holiday_days
from toolkit.freshness.sources import open_source
from toolkit.freshness.table import Name, Table, find_table, list_tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from toolkit.dbt import Project
    from toolkit.display.explorer import Explorer

VERSION = 1
_URGENCY = ("stale", "warn", "fresh", "too_little_history", "static", "no_candidates", "empty")
_OVERRIDES = ("column", "warn_after", "error_after", "timezone", "urn", *Options.__struct_fields__)


class _Entry(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """One table of a saved choice. A null column means no check."""

    column: str | None
    warn_after: str | None = None
    error_after: str | None = None
    timezone: str = "UTC"
    holidays: str | None = None
    lag: str | None = None
    where: str | None = None
    dayfirst: bool | None = None
    urn: str | None = None


class _Choice(msgspec.Struct, forbid_unknown_fields=True):
    tables: dict[str, _Entry]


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
        checks = self.checks.drop("description", "logic")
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
        tables = {
            table: _Entry(
                found.column,
                span_text(found.warn_after) if found.warn_after else None,
                span_text(found.error_after) if found.error_after else None,
                found.clock.zone.key,
                found.options.holidays,
                None if found.options.lag is None else span_text(found.options.lag),
                found.options.where,
                found.options.dayfirst,
                found.dataset if found.node is None else None,
            )
            for table, found in self.results.items()
            # Saved without a column, an empty table would lose its check once it had rows again.
            if found.column or found.status != "empty"
        }
        with suppress(ToolkitError):
            for table, earlier in read_choice(path, "freshness", VERSION, _Choice).tables.items():
                found = self.results.get(table)
                is_decided = found and (found.warn_after or found.is_retired)
                is_lost = found and not is_decided and found.column in (None, earlier.column)
                if is_lost or table in self.errors:
                    tables[table] = earlier
        return save_choice(path, "freshness", VERSION, _Choice(tables))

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
        late = [
            found.summary().partition("\n")[0] for found in self if found.status in _URGENCY[:2]
        ]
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


def survey_freshness(
    source: Any,
    tables: Iterable[str] | None = None,
    *,
    schema: str | None = None,
    now: Moment | None = None,
    timezone: str | tzinfo = "UTC",
    project: "Project | None" = None,
    overrides: Mapping[str, Mapping[str, Any]] | None = None,
    **options: Any,
) -> Survey:
    """Run `detect_freshness` on many tables. One that fails is reported, and the rest go on.

    Args:
        source: As for `detect_freshness`. None, for no warehouse, gives an empty survey.
        tables: Their names; by default, every table and view.
        schema: The one schema to list them from.
        now: The moment to judge at; by default, the present.
        timezone: The zone of the feeds' calendar, and of every time that has none.
        project: The dbt project, for each table's URNs and declared freshness.
        overrides: Settings for single tables: `{"raw.orders": {"column": "created_at"}}`. They
            may be `column`, `timezone`, `urn`, `warn_after`, `error_after` or any option. A
            `column` of None means no check.
        options: Those of `detect_freshness`, for every table.
    """
    clock = Clock.parse(now, timezone)
    Options.parse(options)
    check_project(project)
    own = convert(overrides or {}, dict[str, dict[str, Any]], "overrides=")
    if source is None:
        return Survey({}, {})
    results, errors = {}, {}
    with open_source(source) as database:
        own = dict(_checked_override(database, *override) for override in own.items())
        for table in progress(_wanted(database, tables, schema), "Tables"):
            label = table.label if isinstance(table, Name) else table
            try:
                name = table if isinstance(table, Name) else find_table(database, table)
                settings = options | own.get(name.label, {})
                results[name.label] = _examine(database, name, clock, project, **settings)
            except ToolkitError as error:
                errors[label] = str(error)
    return Survey(results, errors, clock.now)


def load_choice(
    path: StrPath, source: Any, *, project: "Project | None" = None, now: Moment | None = None
) -> Survey:
    """Measure the tables of a saved survey anew, under its columns and thresholds.

    Args:
        path: What `Survey.save` wrote.
        source: As for `detect_freshness`.
        project: The dbt project, for each table's URNs.
        now: The moment to judge at; by default, the present.
    """
    choice = read_choice(path, "freshness", VERSION, _Choice)
    check_project(project)
    now = datetime.now(UTC) if now is None else now
    results, errors = {}, {}
    with open_source(source) as database:
        for table, entry in progress(choice.tables.items(), "Tables"):
            settings = msgspec.structs.asdict(entry)
            clock = Clock.parse(now, settings.pop("timezone"))
            try:
                name = find_table(database, table)
                results[table] = _examine(database, name, clock, project, choose=False, **settings)
            except ToolkitError as error:
                errors[table] = str(error)
    return Survey(results, errors, Clock.parse(now, "UTC").now)


def _checked_override(
    database: Database, table: str, settings: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """A table's label and its arguments for `_examine`. A slip must not pass for an outage."""
    name = find_table(database, table)
    try:
        for key in settings.keys() - _OVERRIDES:
            raise ToolkitError(f"There is no {key!r}. Choose from {', '.join(_OVERRIDES)}.")
        options = Options.parse(
            {k: v for k, v in settings.items() if k in Options.__struct_fields__}
        )
        holiday_days(
            options.holidays, Clock.parse(None, settings.get("timezone") or "UTC").now.year
        )
        check_urn(settings.get("urn"))
        if limit := settings.get("warn_after") or settings.get("error_after"):
            as_limits(name.label, limit, settings.get("error_after"))
        if settings.get("column") is not None:
            Table(database, name, options).find_column(settings["column"])
    except ToolkitError as error:
        raise ToolkitError(f"The overrides for {name.label} are not valid. {error}") from None
    return name.label, settings | {"choose": "column" not in settings}


def _wanted(database: Database, tables: Iterable[str] | None, schema: str | None) -> list[Any]:
    if tables is not None:
        return [tables] if isinstance(tables, str) else convert(tables, list[str], "tables=")
    if schema is None:
        # A MySQL URL names one database, and the others on its server are not meant.
        own = database.engine in ("mysql", "mariadb") and database.catalog
        return list_tables(database, [database.default_schema] if own else None)
    known = {".".join(each).lower(): each for each in database.schemas()}
    if str(schema).lower() not in known:
        raise ToolkitError(f"There is no schema {schema!r}. {suggest(str(schema), known)}")
    return list_tables(database, [known[schema.lower()]])


def _examine(
    database: Database,
    name: Name,
    clock: Clock,
    project: "Project | None",
    *,
    choose: bool = True,
    column: str | None = None,
    timezone: str | None = None,
    urn: str | None = None,
    warn_after: Span | None = None,
    error_after: Span | None = None,
    **options: Any,
) -> Freshness:
    clock = Clock.parse(clock.now, timezone) if timezone else clock
    table = Table(database, name, Options.parse(options))
    with explaining(f"examine {name.label}", "Name its column in overrides=, or leave it out."):
        found = examine(table, clock, column, project, urn, choose)
    limit = warn_after or error_after
    return found.with_thresholds(limit, error_after) if limit and found.column else found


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
