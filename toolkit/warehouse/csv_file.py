"""A CSV file as people save it: in any usual encoding, with any separator, under a title."""

import csv
from collections import Counter
from itertools import islice
from pathlib import Path

import duckdb

from toolkit.files import decode

_HEAD_BYTES = 65_536
_HEAD_LINES = 200


def read_csv(
    connection: duckdb.DuckDBPyConnection, path: Path, copy: Path
) -> duckdb.DuckDBPyRelation:
    """Every column as text, since DuckDB's own typing would guess the order of day and month.

    DuckDB reads only UTF-8 and would take a title for the header, so it gets a `copy` of the rows.
    """
    with path.open("rb") as stream:
        head, rest_of_line = stream.read(_HEAD_BYTES), stream.readline(_HEAD_BYTES)
    # Ending at a line's end, on an even byte, keeps the last character whole.
    text, encoding = decode(head + rest_of_line[: len(rest_of_line) // 2 * 2])
    separator, names, skipped = _layout(text.splitlines()[:_HEAD_LINES])
    with (
        path.open(encoding=encoding, errors="replace") as rows,
        copy.open("w", encoding="utf-8") as out,
    ):
        out.writelines(islice(rows, skipped, None))
    return connection.read_csv(
        copy,
        auto_detect=False,
        columns=dict.fromkeys(names, "VARCHAR"),
        sep=separator,
        quotechar='"',
        null_padding=True,
        strict_mode=False,
        # In parallel, it cannot both pad short rows and read line breaks inside quotes.
        parallel=False,
    )


def _layout(lines: list[str]) -> tuple[str, list[str], int]:
    """The separator, the column names, and the number of lines before the first row."""

    def usual_width(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator))
        return max((rows * (width > 1), width) for width, rows in widths.items())

    # Decimal commas can make a comma look as good as the real separator, so it comes last.
    separator = max("\t;|,", key=lambda separator: usual_width(separator)[0])
    width = usual_width(separator)[1]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        # A title fills a cell or two of its row, and a header most of them.
        if sum(map(bool, row)) > width / 2 or (len(row) == width == 2 and row[1]):
            names = [name.strip() or "unnamed" for name in row]
            unique = [name + "_" * names[:index].count(name) for index, name in enumerate(names)]
            return separator, unique, reader.line_num
    raise ValueError("no row names its columns")
