"""Frames that users hand in."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from toolkit.errors import ToolkitError


def as_polars(frame: Any, what: str, required: Iterable[str] = ()) -> pl.DataFrame:
    """A polars frame from a polars, pandas or Arrow one; `what` names it in errors."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    try:
        result = pl.DataFrame(frame)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise ToolkitError(
            f"Cannot read {what} as a table: {error}. "
            "Pass a polars or pandas frame with one type in each column."
        ) from error
    if missing := [column for column in required if column not in result.columns]:
        raise ToolkitError(
            f"There is no column {', '.join(missing)} in {what}, which has "
            f"{', '.join(result.columns) or 'no columns'}. Add or rename columns to match."
        )
    return result
