"""`detect_freshness`, `survey_freshness` and `load_choice`: which tables, under which checks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

import msgspec

from toolkit.errors import ToolkitError, as_list
from toolkit.files import StrPath, convert
from toolkit.freshness.choice import NOT_EXAMINED, Check, read_checks, read_checks_if_saved
from toolkit.freshness.dbt_nodes import DbtNodes
from toolkit.freshness.options import Options
from toolkit.freshness.reader import Reader, examine, measure
from toolkit.freshness.result import Freshness
from toolkit.freshness.survey import Survey
from toolkit.freshness.timing import span_text
from toolkit.freshness.verdict import Verdict
from toolkit.warehouse import (
    Clock,
    Database,
    Moment,
    Name,
    NoSuchTable,
    Table,
    find_table,
    open_source,
    tables_in,
)

if TYPE_CHECKING:
    from toolkit.dbt import Project

_OVERRIDES = ("column", "warn_after", "error_after", "timezone", "urn", *Options.__struct_fields__)
# A saved schedule does not outlive a change to any of these.
_SHAPE_THE_SCHEDULE = ("timezone", "holidays", "lag", "where")


def detect_freshness(
    source: Any,
    table: str | None = None,
    *,
    now: Moment | None = None,
    timezone: str | tzinfo = "UTC",
    column: str | None = None,
    project: "Project | None" = None,
    urn: str | None = None,
    **options: Any,
) -> Freshness:
    """Return a `Freshness`: the column and the rule for a check on one table, and its status.

    Args:
        source: A DuckDB, SQLite, CSV or Parquet path, a database URL, engine or connection, a
            SparkSession, or a polars or pandas frame.
        table: Its name, such as "raw.orders". A source of one table needs none.
        now: The moment to judge at; by default, the present. Later rows are left out.
        timezone: The zone of the feed's calendar, and of every time that has none, `now` included.
        column: The column to use, in place of the best one.
        project: The dbt project, to find the table's URNs and source name in.
        urn: The table's dataset URN, for publishing without a project.
        options: Those of `sample_datetimes`, and two more. `holidays` is a country such as "US"
            or "GB-ENG", on whose public holidays the feed may rest. `lag` is how long rows take
            to land after their time, such as "1d", where no load stamp shows it.

    >>> found = tk.detect_freshness("data/samples/warehouse.duckdb", "tenancies", now="2026-03-10")
    >>> print(found.column, found.rhythm, found.status)
    _loaded_at daily fresh
    """
    clock, settings = Clock.parse(now, timezone), Options.parse(options)
    reader = Reader(source, DbtNodes(project), is_live=now is None)
    check = _new_check(clock, settings).but(column=column, urn=urn)
    check.validate(str(table))
    with open_source(source) as database:
        name = reader.find(database, table)
        verdict = reader.at(database, Verdict(name.label, check, clock, settings), name)
        [verdict] = reader.run(database, examine, [verdict])
    if verdict.error:
        raise verdict.error
    return Freshness(verdict, reader)


def survey_freshness(
    source: Any,
    tables: Iterable[str] | None = None,
    *,
    schema: str | None = None,
    only_sources: bool = False,
    start_from: StrPath | None = None,
    now: Moment | None = None,
    timezone: str | tzinfo = "UTC",
    project: "Project | None" = None,
    overrides: Mapping[str, Mapping[str, Any]] | None = None,
    **options: Any,
) -> Survey:
    """Return a `Survey`: `detect_freshness` on many tables. One that fails costs no other.

    Args:
        source: As for `detect_freshness`. None, for no warehouse, gives an empty survey.
        tables: Their names; by default, every table and view, and those of `project` that lie in
            other databases.
        schema: The one schema to list them from.
        only_sources: Whether to take only the sources of `project`.
        start_from: A saved choice, if it exists. Its checks stay as they are, and only other
            tables get suggestions.
        now: The moment to judge at; by default, the present.
        timezone: The zone of the feeds' calendar, and of every time that has none.
        project: The dbt project, for each table's database, URNs, parents and declared freshness.
        overrides: Settings for single tables: `{"raw.orders": {"column": "created_at"}}`. They
            may be `column`, `timezone`, `urn`, `warn_after`, `error_after` or any option. A
            `column` of None means no check.
        options: Those of `detect_freshness`, for every table, and `threads` (8) to work on.

    >>> survey = tk.survey_freshness("data/samples/warehouse.duckdb", now="2026-03-10")
    >>> survey.finding()
    '12 tables: 1 stale, 7 fresh, 2 static, 1 no candidates, 1 empty.'
    """
    clock, settings = Clock.parse(now, timezone), Options.parse(options)
    reader = _reader(source, project, now, only_sources)
    overridden = convert(overrides or {}, dict[str, dict[str, Any]], "overrides=")
    saved = {} if start_from is None else read_checks_if_saved(start_from).tables
    new_check = _new_check(clock, settings)
    new_check.validate("every table")
    if source is None:
        return Survey({}, reader)
    with open_source(source) as database:
        # Each saved check, under the name by which the warehouse lists its table.
        earlier = {}
        for label, check in saved.items():
            verdict = reader.locate(database, _saved_verdict(label, check, clock, settings))
            earlier[verdict.place.name.label if verdict.place else label] = verdict
        verdicts = {}
        if tables is None and schema is None:
            # A saved check is reported even if its table is no longer listed.
            verdicts = {label: each for label, each in earlier.items() if not each.check.is_open}
        for label, name in _wanted(database, reader, tables, schema).items():
            verdict = Verdict(label, new_check, clock, settings)
            if label in earlier:
                verdict = earlier[label]
            elif name:
                verdict = reader.at(database, verdict, name)
            verdicts[label] = verdict
        for table, changes in overridden.items():
            label = table if table in verdicts else reader.find(database, table).label
            # A slip is refused even for a table that is not surveyed this time.
            verdict = verdicts.get(label) or Verdict(label, new_check, clock, settings)
            verdict = _overridden(database, reader.locate(database, verdict), changes)
            if label in verdicts:
                verdicts[label] = verdict
        kept = [each for each in verdicts.values() if not only_sources or reader.is_source(each)]
        return _survey(reader.run(database, examine, kept), reader, clock)


def load_choice(
    path: StrPath,
    source: Any,
    *,
    project: "Project | None" = None,
    now: Moment | None = None,
    only_sources: bool = False,
    must_connect: bool = True,
    **options: Any,
) -> Survey:
    """Return a `Survey` of the saved checks, measured anew with one bounded query for each.

    Args:
        path: What `Survey.save` wrote.
        source: As for `detect_freshness`. With None, every check has failed as not run.
        project: The dbt project, for each table's database, URNs and parents.
        now: The moment to judge at; by default, the present.
        only_sources: Whether to take only the sources of `project`.
        must_connect: Whether to raise if the source cannot be opened, or to fail every check.
        options: `threads`, `timeout`, `max_bytes` and `on_query`, as for `survey_freshness`.

    >>> from toolkit.freshness import load_choice
    >>> warehouse = "data/samples/warehouse.duckdb"
    >>> path = tk.survey_freshness(warehouse, "raw.tenancies").save("checks.yml")
    >>> print(load_choice(path, warehouse, now="2026-03-20")["raw.tenancies"].status)
    stale
    """
    saved, settings = read_checks(path).tables, Options.parse(options)
    reader, clock = _reader(source, project, now, only_sources), Clock.parse(now, "UTC")
    verdicts = [
        # A `now` without a zone is read in each table's own.
        _saved_verdict(table, check, Clock.parse(now, check.timezone), settings)
        for table, check in saved.items()
    ]
    with ExitStack() as stack:
        try:
            if source is None:
                raise ToolkitError("The check was not run, since no warehouse was given.")
            database = stack.enter_context(open_source(source))
        except ToolkitError as error:
            if must_connect and source is not None:
                raise
            verdicts = [reader.not_run(each, error) for each in verdicts]
            kept = [each for each in verdicts if not only_sources or reader.is_source(each)]
            return _survey(kept, reader, clock)
        if only_sources:
            located = (reader.locate(database, each) for each in verdicts)
            verdicts = list(filter(reader.is_source, located))
        return _survey(reader.run(database, measure, verdicts), reader, clock)


def _reader(
    source: Any, project: "Project | None", now: Moment | None, only_sources: bool
) -> Reader:
    if only_sources and project is None:
        raise ToolkitError("only_sources= needs the dbt project. Pass project=tk.load_dbt(...).")
    return Reader(source, DbtNodes(project), is_live=now is None)


def _survey(verdicts: list[Verdict], reader: Reader, clock: Clock) -> Survey:
    # A table is no dev copy of another if the survey has that other one too.
    surveyed = {each.node.table for each in verdicts if each.node}
    by_table = {}
    for verdict in verdicts:
        if verdict.mismatch and verdict.place and not verdict.check.urn:
            namesakes = reader.nodes.namesakes(verdict.place.name, verdict.place.engine)
            if namesakes and all(node.table in surveyed for node in namesakes):
                verdict = replace(verdict, mismatch=None)
        by_table[verdict.table] = verdict
    return Survey(by_table, reader, clock.now)


def _new_check(clock: Clock, options: Options) -> Check:
    return Check(None, NOT_EXAMINED, **_saved_options(options)).in_zone(clock.zone.key)


def _saved_options(options: Options) -> dict[str, Any]:
    """The options that are part of a check."""
    return {
        "holidays": options.holidays,
        "lag": None if options.lag is None else span_text(options.lag),
        "where": options.where,
        "dayfirst": options.dayfirst,
    }


def _saved_verdict(table: str, check: Check, clock: Clock, options: Options) -> Verdict:
    clock = Clock.parse(clock.now, check.timezone)
    return Verdict(table, check, clock, options, is_decided=True)


def _wanted(
    database: Database, reader: Reader, tables: Iterable[str] | None, schema: str | None
) -> dict[str, Name | None]:
    """The tables to survey, by label. One that cannot be found has no name, and fails later."""
    wanted: dict[str, Name | None] = {}
    if tables is not None:
        names: list[str] = as_list(tables)
        for table in convert(names, list[str], "tables="):
            try:
                name = reader.find(database, table)
                wanted[name.label] = name
            except ToolkitError:
                wanted[table] = None
        return wanted
    wanted = _in_other_databases(database, reader.nodes, schema)
    try:
        own = tables_in(database, schema)
    except ToolkitError:
        # The schema, or every table, may lie in the manifest's databases alone.
        if not wanted or (schema is None and database.catalog):
            raise
        own = []
    return {name.label: name for name in own} | wanted


def _in_other_databases(
    database: Database, nodes: DbtNodes, schema: str | None
) -> dict[str, Name | None]:
    """The project's tables that have been built outside the connection's own database."""
    by_schema = defaultdict(list)
    for node in nodes.tables():
        if node.database and node.database.lower() != database.catalog.lower():
            by_schema[f"{node.database}.{node.schema}".lower()].append(node)
    wanted: dict[str, Name | None] = {}
    for full_name, in_schema in by_schema.items():
        if schema is not None and not f".{full_name}".endswith(f".{schema}".lower()):
            continue
        identifiers = {node.identifier.lower() for node in in_schema}
        try:
            listed = tables_in(database, f"{in_schema[0].database}.{in_schema[0].schema}")
            wanted |= {name.label: name for name in listed if name.table.lower() in identifiers}
        except ToolkitError:
            # A schema that is absent has not been built. One that we may not list is a failure.
            if not _is_absent(database, in_schema[0].table):
                wanted |= dict.fromkeys(node.table for node in in_schema)
    return wanted


def _is_absent(database: Database, table: str) -> bool:
    try:
        find_table(database, table)
    except ToolkitError as error:
        return isinstance(error, NoSuchTable)
    return False


def _overridden(database: Database, verdict: Verdict, changes: dict[str, Any]) -> Verdict:
    """A verdict under the user's settings. A slip in them must not pass for an outage."""
    check, table = verdict.check, verdict.table
    try:
        if unknown := sorted(changes.keys() - _OVERRIDES):
            raise ToolkitError(f"There is no {unknown[0]!r}. Choose from {', '.join(_OVERRIDES)}.")
        given = {key: value for key, value in changes.items() if key in Options.__struct_fields__}
        options = Options.parse(msgspec.structs.asdict(verdict.options) | given)
        clock = Clock.parse(verdict.clock.now, changes.get("timezone") or check.timezone)
        saved = {key: value for key, value in _saved_options(options).items() if key in given}
        check = check.but(urn=changes.get("urn", check.urn), **saved).in_zone(clock.zone.key)
        if any(getattr(check, key) != getattr(verdict.check, key) for key in _SHAPE_THE_SCHEDULE):
            check = check.but(schedule=None)
        if changes.get("warn_after") or changes.get("error_after"):
            check = check.revived()
            check = check.with_limits(table, changes.get("warn_after"), changes.get("error_after"))
        if changes.get("column") is not None and verdict.place:
            column = Table(database, verdict.place.name, options).find_column(changes["column"])
            check = check.with_column(column)
        elif "column" in changes:
            check = check.retired()
        check.validate(table)
    except ToolkitError as error:
        raise ToolkitError(f"The overrides for {table} are not valid. {error}") from None
    return replace(verdict, check=check, clock=clock, options=options)
