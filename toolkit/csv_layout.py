"""Finds the separator and the header of a CSV file as people save it, perhaps under a title."""

import csv
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

# Decimal commas can make a comma look as good as the real separator, so it comes last.
SEPARATORS = "\t;|,"
MAX_LINES_BEFORE_HEADER = 200


class CsvLayout(NamedTuple):
    separator: str
    header: list[str]
    lines_before_rows: int


def find_layout(
    lines: Sequence[str], is_header: Callable[[list[str]], bool] | None = None
) -> CsvLayout | None:
    """The layout of a file that starts with `lines`, or None if no row is a header.

    Args:
        lines: The file's first lines.
        is_header: Recognises the header by its cells, where the caller knows a column's name.
            By default, the header is the first row with most of its cells filled.
    """
    lines = lines[:MAX_LINES_BEFORE_HEADER]
    shapes = {separator: _usual_shape(lines, separator) for separator in SEPARATORS}
    for separator in sorted(SEPARATORS, key=lambda each: -shapes[each].rows):
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for row in reader:
            if is_header(row) if is_header else _is_mostly_filled(row, shapes[separator].width):
                return CsvLayout(separator, row, reader.line_num)
    return None


class _Shape(NamedTuple):
    rows: int
    width: int


def _usual_shape(lines: Sequence[str], separator: str) -> _Shape:
    """The commonest number of cells, and how many rows the separator splits into that many."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator))
    shapes = (_Shape(rows if width > 1 else 0, width) for width, rows in widths.items())
    return max(shapes, default=_Shape(0, 0))


def _is_mostly_filled(row: list[str], width: int) -> bool:
    """A title fills a cell or two of its row, and a header most of them."""
    # pandas leaves its index column unnamed, which is half of a header of two cells.
    has_unnamed_index = len(row) == width == 2 and bool(row[1])
    return sum(map(bool, row)) > width / 2 or has_unnamed_index
