"""What every result can do: state its finding, show its rows, and hand them to other tools."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import polars as pl

from toolkit.display.table import Preview, plain_html

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Result(ABC):
    """Subclasses are `@dataclass(frozen=True, repr=False, eq=False)` with a `frame`."""

    if TYPE_CHECKING:

        @property
        def frame(self) -> pl.DataFrame: ...

    @abstractmethod
    def summary(self) -> str:
        """The finding in a few plain lines, the same on every run."""

    @abstractmethod
    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the finding on `ax`, or on a new figure, and return the axes."""

    def finding(self) -> str:
        """The first line of `summary`."""
        return self.summary().partition("\n")[0]

    def to_pandas(self) -> "pd.DataFrame":
        """`frame` as a pandas frame."""
        return self.frame.to_pandas()

    def _preview(self) -> Preview:
        """The table under the finding; override it to pick the telling rows and columns."""
        return Preview(self.frame, rest=".frame holds them all")

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets DuckDB query a result by its variable name: `duckdb.sql("from reach")`."""
        return self.frame.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        finding, *details = map(escape, self.summary().split("\n"))
        text = plain_html(f"<p>{'<br>'.join([f'<strong>{finding}</strong>', *details])}</p>")
        preview = self._preview()
        return text + (preview._repr_html_() if preview.frame.height else "")


@dataclass(frozen=True, repr=False)
class Notice:
    """A sentence for a notebook to show, with any lines of a file under it."""

    message: str
    lines: str = ""

    def __repr__(self) -> str:
        return f"{self.message}\n{self.lines}".rstrip()

    def _repr_html_(self) -> str:
        lines = f"<pre>{escape(self.lines)}</pre>" if self.lines else ""
        return plain_html(f"<p>{escape(self.message)}</p>{lines}")
