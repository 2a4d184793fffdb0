"""A CSV file as people save it: in any usual encoding, with any separator, under a title."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit.csv_layout import find_layout
from toolkit.files import decode

if TYPE_CHECKING:
    import duckdb

_HEAD_BYTES = 65_536


def read_csv(
    connection: "duckdb.DuckDBPyConnection", path: Path, copy: Path
) -> "duckdb.DuckDBPyRelation":
    """Every column as text, since DuckDB's own typing would guess the order of day and month.

    DuckDB reads only UTF-8 and would take a title for the header, so it gets a `copy` of the rows.
    """
    with path.open("rb") as stream:
        head, rest_of_line = stream.read(_HEAD_BYTES), stream.readline(_HEAD_BYTES)
    # Ending at a line's end, on an even byte, keeps the last character whole.
    text, encoding = decode(head + rest_of_line[: len(rest_of_line) // 2 * 2])
    if (layout := find_layout(text.splitlines())) is None:
        raise ValueError("no row names its columns")
    names = [name.strip() or "unnamed" for name in layout.header]
    names = [name + "_" * names[:index].count(name) for index, name in enumerate(names)]
    with (
        path.open(encoding=encoding, errors="replace") as rows,
        copy.open("w", encoding="utf-8") as out,
    ):
        out.writelines(islice(rows, layout.lines_before_rows, None))
    return connection.read_csv(
        copy,
        auto_detect=False,
        columns=dict.fromkeys(names, "VARCHAR"),
        sep=layout.separator,
        quotechar='"',
        null_padding=True,
        strict_mode=False,
        # In parallel, it cannot both pad short rows and read line breaks inside quotes.
        parallel=False,
    )
