"""The saved choice: each table's column and thresholds."""

from contextlib import suppress
from pathlib import Path

import msgspec

from toolkit.errors import ToolkitError
from toolkit.files import StrPath, read_choice, save_choice
from toolkit.freshness.options import span_text
from toolkit.freshness.result import Freshness

VERSION = 1


class Check(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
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
    tables: dict[str, Check]


def read_checks(path: StrPath) -> dict[str, Check]:
    return read_choice(path, "freshness", VERSION, _Choice).tables


def write_checks(path: StrPath, results: dict[str, Freshness], errors: dict[str, str]) -> Path:
    """Save the results, keeping the file's own entry for a table that cannot be judged now."""
    tables = {
        table: Check(
            found.checked,
            span_text(found.warn_after) if found.warn_after else None,
            span_text(found.error_after) if found.error_after else None,
            found.clock.zone.key,
            found.options.holidays,
            None if found.options.lag is None else span_text(found.options.lag),
            found.options.where,
            found.options.dayfirst,
            found.dataset if found.node is None else None,
        )
        for table, found in results.items()
        # Saved without a column, an empty table would lose its check once it had rows again.
        if found.checked or found.status != "empty"
    }
    with suppress(ToolkitError):
        for table, earlier in read_checks(path).items():
            found = results.get(table)
            is_decided = found and (found.warn_after or found.is_retired)
            is_lost = found and not is_decided and found.checked in (None, earlier.column)
            if is_lost or table in errors:
                tables[table] = earlier
    return save_choice(path, "freshness", VERSION, _Choice(tables))
