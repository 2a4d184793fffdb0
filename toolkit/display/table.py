"""A bounded preview of a frame, as text and as static HTML."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from html import escape
from typing import Any

import polars as pl

from toolkit.display.live import is_report
from toolkit.display.wording import count, duration
from toolkit.frames import as_polars
from toolkit.urns import short_name

PREVIEW_ROWS = 10
MAX_CELL_CHARACTERS = 200
_SENTENCE_CHARACTERS = 40


@dataclass(frozen=True, repr=False, eq=False)
class Preview:
    """The first rows of a frame, and how to get the rest."""

    frame: pl.DataFrame
    rows: int = PREVIEW_ROWS
    rest: str = "show(..., rows=N) shows more"

    def __repr__(self) -> str:
        lines = [self.frame.columns, *self._cells()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([*table, self._footer()])

    def _repr_html_(self) -> str:
        numeric = [dtype.is_numeric() for dtype in self.frame.dtypes]

        def row(tag: str, cells: list[str]) -> str:
            styles = map(_cell_style, cells, numeric)
            styled = zip(styles, map(escape, cells), strict=True)
            return "".join(
                ["<tr>", *(f'<{tag} style="{s}">{c}</{tag}>' for s, c in styled), "</tr>"]
            )

        body = "\n".join(row("td", cells) for cells in self._cells())
        return plain_html(
            f"<table><thead>{row('th', self.frame.columns)}</thead><tbody>\n{body}</tbody></table>"
            f"<small>{escape(self._footer())}</small>"
        )

    def _cells(self) -> list[list[str]]:
        rows = self.frame.head(self.rows).iter_rows()
        return [[_clipped(cell_text(value)) for value in row] for row in rows]

    def _footer(self) -> str:
        if self.frame.height <= self.rows:
            return count(self.frame.height, "row")
        shown = f"First {self.rows:,} of {self.frame.height:,} rows"
        # The way to the other rows is code, which a report's reader cannot run.
        return f"{shown}." if is_report() else f"{shown}; {self.rest}."


def show(frame: Any, rows: int = PREVIEW_ROWS) -> Preview:
    """Preview a frame, with URNs shortened and durations in words.

    Returns:
        Its first `rows` rows, as text when printed and as HTML in a notebook.

    >>> tk.show({"urn": ["urn:li:dataset:(urn:li:dataPlatform:dbt,shop.main.orders,PROD)"]})
    urn
    dbt:orders
    1 row
    """
    return Preview(as_polars(frame, "the frame to show"), rows)


def plain_html(markup: str) -> str:
    """Wrap markup so that Jupyter does not typeset the text between two dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def cell_text(value: object) -> str:
    """A value as people read it."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:,.2f}"
        case timedelta():
            return duration(value)
        case datetime():
            return f"{value:%Y-%m-%d %H:%M %Z}".rstrip()
        case list():
            return ", ".join(map(cell_text, value))
        case _:
            return " ".join(short_name(str(value)).split())


def _cell_style(text: str, is_number: bool) -> str:
    if is_number:
        return "text-align:right"
    # Names cannot wrap, so without a least width they squeeze a sentence to a word a line.
    is_sentence = len(text) > _SENTENCE_CHARACTERS and " " in text
    return "text-align:left;min-width:16em" if is_sentence else "text-align:left"


def _clipped(text: str) -> str:
    return text if len(text) <= MAX_CELL_CHARACTERS else f"{text[: MAX_CELL_CHARACTERS - 1]}…"
