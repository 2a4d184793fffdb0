"""`survey_freshness` and `load_choice`: examine many tables, whichever of them fail."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING, Any

import msgspec

from toolkit.display import progress
from toolkit.errors import ToolkitError, suggest
from toolkit.files import StrPath, convert
from toolkit.freshness.detect import check_project, check_urn, examine
from toolkit.freshness.options import Options, Span, as_limits
from toolkit.freshness.result import Freshness
from toolkit.freshness.saved import read_checks
from toolkit.freshness.schedule import holiday_days
from toolkit.freshness.survey import Survey
from toolkit.warehouse.clock import Clock, Moment
from toolkit.warehouse.databases import Database, explaining
from toolkit.warehouse.sources import open_source
from toolkit.warehouse.table import Name, Table, find_table, list_tables

if TYPE_CHECKING:
    from toolkit.dbt import Project

_OVERRIDES = ("column", "warn_after", "error_after", "timezone", "urn", *Options.__struct_fields__)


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
    checks = read_checks(path)
    check_project(project)
    now = datetime.now(UTC) if now is None else now
    results, errors = {}, {}
    with open_source(source) as database:
        for table, entry in progress(checks.items(), "Tables"):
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
    return found.with_thresholds(limit, error_after) if limit and found.checked else found
