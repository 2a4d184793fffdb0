"""The saved choice: what is checked for each table.

A check is kept as the text that the file holds, so the rule that we apply is always the rule that
people read there.
"""

from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from toolkit.choice_files import read_choice, save_choice
from toolkit.errors import ToolkitError
from toolkit.files import StrPath, as_path, convert
from toolkit.freshness.timing import (
    Schedule,
    as_span,
    holiday_days,
    parse_breaks,
    parse_due,
    span_text,
)
from toolkit.urns import dataset_parts
from toolkit.warehouse import Clock, Encoding

VERSION = 2
# Why a table has no column before it has been examined.
NOT_EXAMINED = "not examined"


class _Section(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class SavedSchedule(_Section, frozen=True, kw_only=True):
    """A `Schedule` as text."""

    rhythm: str | None = None
    # Where the schedule came from, if not from the table's own history.
    taken_from: str | None = None
    due: str
    due_on_holidays: bool = False
    breaks: tuple[str, ...] = ()
    loads_behind: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0
    lag: str | None = None
    warn_when_overdue: str
    fail_when_overdue: str


class Detected(_Section, frozen=True):
    """What detection learnt, which spares a scheduled check every query but one."""

    column: str
    encoding: str
    partition_column: str | None = None
    partition_encoding: str | None = None
    # The table's name in parts, if one of them holds a dot or it was typed otherwise.
    table: tuple[str, ...] = ()
    # The table's dbt node and, for a check with a `urn`, its database. They expose a dev copy.
    dbt_node: str | None = None
    database: str | None = None

    def encodings(self) -> tuple[Encoding, Encoding | None]:
        """How the column holds its times, and how any partition column does."""
        partition = None
        if self.partition_column and self.partition_encoding:
            partition = _parse_encoding(self.partition_column, self.partition_encoding)
        return _parse_encoding(self.column, self.encoding), partition


class Limits(NamedTuple):
    """Flat limits on the age of the newest row."""

    warn_after: timedelta
    error_after: timedelta


class Check(_Section, frozen=True):
    """One table's entry. Typed limits are the rule; without them, the schedule is.

    With no column, a check is retired, unless `because` says why none was suggested.
    """

    column: str | None
    because: str | None = None
    warn_after: str | None = None
    error_after: str | None = None
    schedule: SavedSchedule | None = None
    timezone: str = "UTC"
    holidays: str | None = None
    lag: str | None = None
    where: str | None = None
    dayfirst: bool | None = None
    urn: str | None = None
    # Columns that could not be read and may be the right one. They keep the table from being late.
    unread: tuple[str, ...] = ()
    detected: Detected | None = None

    @property
    def is_retired(self) -> bool:
        return self.column is None and self.because is None

    @property
    def has_limits(self) -> bool:
        return bool(self.warn_after or self.error_after)

    @property
    def is_open(self) -> bool:
        """Whether nothing has been decided, so that an examination may suggest a column."""
        return self.column is None and not (self.is_retired or self.has_limits)

    @property
    def is_borrowed(self) -> bool:
        """Whether its rule is a schedule that was not fitted to the table's own history."""
        return bool(self.schedule and self.schedule.taken_from and not self.has_limits)

    def is_as_sound_as(self, earlier: "Check") -> bool:
        """Whether this may replace `earlier`. An incident hides history, and must cost no check."""
        if self.is_retired or self.has_limits or (self.schedule and not self.is_borrowed):
            return True
        if self.column is None:
            return earlier.is_open
        if self.column != earlier.column or not (earlier.has_limits or earlier.schedule):
            return True
        return self.is_borrowed and earlier.is_borrowed

    @property
    def lag_seconds(self) -> float | None:
        return None if self.lag is None else as_span(self.lag, "lag").total_seconds()

    def but(self, **changes: Any) -> "Check":
        return msgspec.structs.replace(self, **changes)

    def in_zone(self, zone: str) -> "Check":
        # Setting the default anew would have it written to the file.
        return self if zone == self.timezone else self.but(timezone=zone)

    def with_column(self, column: str) -> "Check":
        """The user's own column. What was learnt of another column does not hold for it."""
        earlier = self.detected.column if self.detected else self.column
        if earlier is None or earlier.lower() == column.lower():
            return self.but(column=column, because=None, unread=())
        return self.but(column=column, because=None, unread=(), schedule=None, detected=None)

    def retired(self) -> "Check":
        return self.but(
            column=None, because=None, warn_after=None, error_after=None, schedule=None, unread=()
        )

    def revived(self) -> "Check":
        """If it is retired, back on the column that it had, or else open to a suggestion."""
        if self.is_retired and self.detected:
            return self.but(column=self.detected.column)
        return self.but(because=NOT_EXAMINED) if self.is_retired else self

    def with_limits(self, table: str, warn_after: object, error_after: object) -> "Check":
        warn, error = _parse_limits(table, warn_after, error_after)
        return self.but(warn_after=span_text(warn), error_after=span_text(error))

    def limits(self, table: str) -> Limits | None:
        return _parse_limits(table, self.warn_after, self.error_after) if self.has_limits else None

    def parsed_schedule(self, year: int) -> Schedule | None:
        if self.schedule is None:
            return None
        return _parse_schedule(self.schedule, self.holidays, self.lag, year)

    def with_schedule(self, schedule: Schedule | None, taken_from: str | None = None) -> "Check":
        if schedule is None:
            return self.but(schedule=None)
        saved = SavedSchedule(
            rhythm=schedule.rhythm,
            taken_from=taken_from,
            due=schedule.due.text(),
            due_on_holidays=bool(self.holidays) and not schedule.holidays,
            breaks=tuple(map(str, schedule.breaks)),
            loads_behind=schedule.loads_behind,
            lag=span_text(schedule.lag) if schedule.lag and self.lag is None else None,
            warn_when_overdue=span_text(schedule.warn_when_overdue),
            fail_when_overdue=span_text(schedule.fail_when_overdue),
        )
        return self.but(schedule=saved)

    def validate(self, table: str) -> None:
        """Raise for any value that cannot be read, before a query is sent."""
        year = Clock.parse(None, self.timezone).now.year
        holiday_days(self.holidays, year)
        self.limits(table)
        self.parsed_schedule(year)
        if self.lag is not None:
            as_span(self.lag, "lag")
        if self.detected:
            self.detected.encodings()
        if self.urn is not None and not dataset_parts(str(self.urn)):
            raise ToolkitError(
                f"{self.urn!r} is not a dataset URN. Copy it from the table's DataHub page."
            )


class Choice(NamedTuple):
    projects: list[str]
    tables: dict[str, Check]


class _File(msgspec.Struct, forbid_unknown_fields=True):
    """Version 2 only added keys. The limits of a version 1 entry count as typed ones."""

    projects: list[str] = []
    tables: dict[str, Any] = {}


def read_checks(path: StrPath) -> Choice:
    content = read_choice(path, "freshness", {1: _File, VERSION: _File})
    tables = {}
    for table, entry in content.tables.items():
        check = convert(entry, Check, f"The entry for {table} in {path}")
        try:
            check.validate(table)
        except ToolkitError as error:
            raise ToolkitError(f"The entry for {table} in {path} is not valid. {error}") from None
        tables[table] = check
    return Choice(content.projects, tables)


def read_checks_if_saved(path: StrPath) -> Choice:
    target = as_path(path)
    return read_checks(path) if target.is_file() and target.stat().st_size else Choice([], {})


def write_checks(path: StrPath, choice: Choice) -> Path:
    return save_choice(path, "freshness", VERSION, choice._asdict())


def _parse_limits(table: str, warn_after: object, error_after: object) -> Limits:
    """`error_after` defaults to twice `warn_after`. Given alone, it is both."""
    if warn_after is None and error_after is not None:
        warn = as_span(error_after, "error_after")
    else:
        warn = as_span(warn_after, "warn_after")
    error = 2 * warn if error_after is None else as_span(error_after, "error_after")
    if not timedelta(minutes=1) <= warn <= error:
        raise ToolkitError(
            f"The thresholds of {table} are out of order. Make warn_after at least a "
            "minute, and error_after at least warn_after."
        )
    return Limits(warn, error)


_parse_encoding = lru_cache(maxsize=4096)(Encoding.parse)


@lru_cache(maxsize=4096)
def _parse_schedule(
    saved: SavedSchedule, holidays: str | None, own_lag: str | None, year: int
) -> Schedule:
    warn = as_span(saved.warn_when_overdue, "warn_when_overdue")
    fail = as_span(saved.fail_when_overdue, "fail_when_overdue")
    if fail < warn:
        raise ToolkitError("Make fail_when_overdue at least warn_when_overdue.")
    return Schedule(
        rhythm=saved.rhythm or "as typed",
        due=parse_due(saved.due),
        warn_when_overdue=warn.total_seconds(),
        fail_when_overdue=fail.total_seconds(),
        loads_behind=saved.loads_behind,
        lag=as_span(own_lag or saved.lag or "0m", "lag").total_seconds(),
        breaks=parse_breaks(saved.breaks),
        holidays=() if saved.due_on_holidays else holiday_days(holidays, year),
    )
