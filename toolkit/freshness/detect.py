"""`detect_freshness` and `sample_datetimes`."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from toolkit.display import count, duration, share
from toolkit.errors import ToolkitError
from toolkit.freshness import names
from toolkit.freshness.history import MIN_ARRIVALS, History, read_history
from toolkit.freshness.options import Options
from toolkit.freshness.ranking import rank, seconds
from toolkit.freshness.result import Freshness
from toolkit.freshness.sampling import Sample, first_rows, take_sample
from toolkit.freshness.schedule import fit_schedule, holiday_days
from toolkit.urns import dataset_parts
from toolkit.warehouse.clock import DAY, HOUR, WEEK, YEAR, Clock, Moment
from toolkit.warehouse.sources import open_source
from toolkit.warehouse.table import Table, find_table

if TYPE_CHECKING:
    from toolkit.dbt import Project

# Each column that is tried costs a scan of the table.
_MOST_TRIED = 3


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
    """Suggest the column and the thresholds for a freshness check on one table.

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
    """
    clock, settings = Clock.parse(now, timezone), Options.parse(options)
    check_project(project)
    with open_source(source) as database:
        found = Table(database, find_table(database, table), settings)
        return examine(found, clock, column, project, urn)


def sample_datetimes(
    source: Any, table: str | None = None, *, timezone: str | tzinfo = "UTC", **options: Any
) -> Sample:
    """Give me `n` rows of this table's datetime-like columns.

    Args:
        source: As for `detect_freshness`.
        table: Its name. A source of one table needs none.
        timezone: The zone in which to show zoned times and epochs.
        options: `n` (1,000) rows, or the whole of a smaller table; `method`, "random" or "limit";
            `repeats` (5) random samples; their `seed` (0); `where`, a SQL condition for every
            query; `dayfirst`, for text such as 01/02/2026; `timeout` (300) seconds for each query;
            and `on_query`, a function such as `print` that gets each query before it runs.
    """
    clock, settings = Clock.parse(options.pop("now", None), timezone), Options.parse(options)
    with open_source(source) as database:
        return take_sample(Table(database, find_table(database, table), settings), clock)


def examine(
    table: Table,
    clock: Clock,
    column: str | None,
    project: "Project | None",
    urn: str | None,
    choose: bool = True,
) -> Freshness:
    """Sample to rank the columns, then fit the history of `column` or, if `choose`, the best."""
    check_urn(urn)
    holidays = holiday_days(table.options.holidays, clock.now.year)
    node = _dbt_node(table, project)
    if column is not None:
        column = table.find_column(column)
    sample = take_sample(table, clock, column)
    ranked = rank(sample, clock)
    history = None
    if column is None and choose:
        column, history = _choose(table, sample, ranked, clock)
        _check_now(table, sample, clock, column)
        if column is None and sample.notes:
            raise ToolkitError(sample.notes[0])
    elif column in sample.encodings and sample.rows:
        history = _history(table, sample, column, clock)
    schedule, head = None, np.empty(0)
    if column and history and len(history) >= MIN_ARRIVALS:
        schedule = fit_schedule(history, holidays)
        head = seconds(first_rows(table, sample.encodings[column], clock))
    found = Freshness(
        table.name,
        table.database.engine,
        table.relation,
        clock,
        table.options,
        sample,
        ranked,
        tuple(table.sql),
        checked=column,
        history=history,
        head=head,
        schedule=schedule,
        dataset=urn or (node["target_urn"] if node else None),
        node=node,
        is_retired=column is None and not choose,
    )
    found = replace(found, lag=_lag(found) if table.options.lag is None else table.options.lag)
    return replace(found, notes=(*sample.notes, *_notes(found)))


def check_project(project: object) -> None:
    if project is not None and not isinstance(getattr(project, "nodes", None), pl.DataFrame):
        raise ToolkitError("project= is not a dbt project. Pass the result of load_dbt.")


def check_urn(urn: object) -> None:
    if urn is not None and not dataset_parts(str(urn)):
        raise ToolkitError(f"{urn!r} is not a dataset URN. Copy it from the table's DataHub page.")


def _check_now(table: Table, sample: Sample, clock: Clock, chosen: str | None) -> None:
    """Refuse a past `now` that hides the whole of the column that would have been chosen."""
    now = clock.wall(clock.now)
    sampled = {times.name: seconds(times) for times in sample.frame}
    begun = [name for name, values in sampled.items() if (values <= now).any()]
    is_blank = all(names.role_of(name) is names.BIRTH for name in begun)
    for name, values in sampled.items():
        role = names.role_of(name)
        first = np.nanmin(values, initial=np.inf)
        moves = np.nanmax(values, initial=first) > first + DAY
        is_better = moves and role.weight > 0.5 >= names.role_of(chosen or "").weight
        is_hidden = now < first < clock.wall(datetime.now(UTC))
        if is_hidden and role is not names.PLANNED and (is_blank or is_better):
            # It raises, unless the sample has missed some earlier rows.
            read_history(table, sample.encodings[name], clock)


def _history(table: Table, sample: Sample, column: str, clock: Clock) -> History:
    history = read_history(table, sample.encodings[column], clock)
    values = seconds(sample.frame[column])
    if not history and ((values > 2 * YEAR) & (values < clock.wall(clock.now))).any():
        raise ToolkitError(
            f"The database cannot read {column} in {table.name.label} as "
            f"{sample.encodings[column]}. Check a view that casts it to a timestamp."
        )
    return history


def _choose(
    table: Table, sample: Sample, ranked: pl.DataFrame, clock: Clock
) -> tuple[str | None, History | None]:
    """The best column that is a feed; failing that, the best that may become one."""
    score = pl.col("score")
    young: list[tuple[str | None, History | None]] = []
    for column in ranked.filter(score > score.max() / 4)["column"][:_MOST_TRIED]:
        history = _history(table, sample, column, clock)
        kind = history.kind(clock.wall(clock.now))
        if kind == "feed":
            return column, history
        if kind == "young" or (history and names.role_of(column) is names.CONNECTOR):
            young.append((column, history))
    return young[0] if young else (None, None)


def _lag(found: Freshness) -> timedelta:
    """How long rows take to land after their time, where a load stamp beside them shows it."""
    if not (found.column and found.newest and (deadline := found.deadline())):
        return timedelta(0)
    rows = pl.concat(found.sample.draws)
    own, now = seconds(rows[found.column]), found.clock.wall(found.now)
    filled = found.frame.filter(pl.col("filled") > 0.9).drop_nulls()
    for column, stamped in filled.select("column", "newest_sampled").rows():
        if not names.is_load(column) or names.is_load(found.column):
            continue
        stamps = seconds(rows[column])
        first_load = np.nanmin(stamps)
        # Rows older than the first load were backfilled, and say nothing of the usual delay.
        delays = (stamps - own)[(own > first_load + HOUR) & (stamps >= own) & (stamps <= now)]
        if len(delays) >= 10:
            # Rows that were loaded again look slow, so the quick ones bound the estimate.
            lag = min(np.quantile(delays, [0.25, 0.99]) * [4, 1])
            # A long lag is real only if no row ever lands much sooner.
            lag = lag if lag < WEEK else min(lag, 2 * delays.min())
            return timedelta(hours=round(lag / HOUR))
        rebuilt = found.newest <= stamped <= deadline and np.nanmax(stamps) - first_load < DAY
        if rebuilt and deadline < found.now:
            # It was up to date when it was last rebuilt whole, which is taken to happen nightly.
            return timedelta(days=1)
    return timedelta(0)


def _notes(found: Freshness) -> list[str]:
    if found.column not in found.sample.encodings:
        return []
    notes = []
    if found.future_rows:
        notes.append(f"Left out {count(found.future_rows, 'row')} dated after now.")
    if 0 < (rate := found.sample.parse_rates[found.column]) < 1:
        notes.append(f"{share(rate, 1)} of the sampled values parse; the rest are left out.")
    if found.lag:
        notes.append(f"The limits allow {duration(found.lag)} for rows to land.")
    elif found.rhythm == "business days" and found.arrivals.is_dates:
        notes.append("A date's rows are expected by 01:00 the next day. If later, pass lag='8h'.")
    if found.rhythm == "bursty":
        notes.append("Rows come in bursts, so no tight threshold is possible.")
    newest = dict(found.frame.filter(pl.col("score") > 0).select("column", "newest_sampled").rows())
    if (own := newest.get(found.column)) and found.warn_after:
        for column, other in newest.items():
            apart = other and abs(other - own) > max(found.warn_after, timedelta(days=2))
            if apart and names.is_load(column) != names.is_load(found.column):
                notes.append(
                    f"{column} disagrees: it reaches {other:%Y-%m-%d}, and {found.column} "
                    f"{own:%Y-%m-%d}. Old rows may be being reloaded."
                )
                break
    return notes


def _dbt_node(table: Table, project: "Project | None") -> dict[str, Any] | None:
    """The project's one node for a table: in the same database if several match, a source first."""
    if project is None:
        return None

    def same(column: str, value: str) -> pl.Expr:
        return pl.col(column).str.to_lowercase() == value.lower()

    catalog, schema, name = table.name.path
    nodes = project.nodes.filter(same("identifier", name)).drop_nulls("target_urn")
    # SQLite has no schemas for dbt's to match.
    if table.database.engine != "sqlite":
        nodes = nodes.filter(same("schema", schema))
    if nodes["database"].n_unique() > 1:
        nodes = nodes.filter(same("database", catalog))
    if nodes["schema"].n_unique() != 1:
        return None
    return nodes.sort(~pl.col("ingested"), pl.col("resource_type") != "source").row(0, named=True)
