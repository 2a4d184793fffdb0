"""A whole frame that can be sorted, searched and paged, through ITables."""

from typing import TYPE_CHECKING, Any

import polars as pl

from toolkit.display.live import display_live, is_report
from toolkit.display.table import PREVIEW_ROWS, Preview, cell_text
from toolkit.frames import as_polars

if TYPE_CHECKING:
    from itables.widget import ITable

# Past this a browser tab struggles, and a report becomes too large to send.
MAX_BROWSER_ROWS, MAX_REPORT_ROWS = 100_000, 2_000


class Browser(Preview):
    """In JupyterLab, every row. For a reader without a kernel, the first few."""

    def _ipython_display_(self) -> None:
        from IPython.display import display

        static = {"text/plain": repr(self), "text/html": self._repr_html_()}
        if is_report() and self.frame.height > self.rows:
            whole = Preview(self.frame, MAX_REPORT_ROWS)._repr_html_()
            static["text/html"] += f"<details><summary>More rows</summary>{whole}</details>"
        if self.frame.height > 1:
            hint = "Run this cell in JupyterLab to sort and search every row."
            display_live(lambda: table_widget(self.frame, self.rows), hint, static)
        else:
            display(static, raw=True)


def browse(frame: Any, rows: int = PREVIEW_ROWS) -> Browser:
    """Show a whole frame in a notebook, to sort, search and page through. It works offline.

    Args:
        frame: A polars, pandas or Arrow frame, or any result.
        rows: The rows on a page, and in the preview that stays for readers without a kernel.

    Returns:
        The table, which shows itself as the last line of a cell.

    >>> tk.browse({"table": ["orders", "refunds"]}, rows=1)
    table
    orders
    First 1 of 2 rows; JupyterLab shows them all.
    """
    return Browser(as_polars(frame, "the frame to browse"), rows, "JupyterLab shows them all")


def table_widget(frame: pl.DataFrame, rows: int = PREVIEW_ROWS, **options: Any) -> "ITable":
    """The widget for a frame. ITables escapes every cell."""
    from itables.widget import ITable

    return ITable(
        sortable(frame),
        maxBytes=0,
        maxRows=MAX_BROWSER_ROWS,
        pageLength=rows,
        lengthMenu=sorted({rows, 25, 100}),
        classes="display compact",
        style="table-layout:auto;width:100%;font-size:var(--jp-ui-font-size1)",
        show_dtypes=False,
        text_in_header_can_be_selected=False,
        **options,
    )


def sortable(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame as people read it, with numbers and durations left as numbers so that they sort."""
    return pl.DataFrame([_sortable_column(column) for column in frame])


def _sortable_column(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return (column.dt.total_minutes() / 60).round(1).alias(f"{column.name} (hours)")
    if column.dtype.is_numeric():
        return column.round(2) if column.dtype.is_float() else column
    return pl.Series(column.name, map(cell_text, column.to_list()), dtype=pl.String)
