"""Dataset names as DataHub spells them, and as people read them."""

import re

import polars as pl

_DATASET = r"^urn:li:dataset:\(urn:li:dataPlatform:([^,()]+),([^,]+),([A-Z_]+)\)$"
_COLUMN = r"^urn:li:schemaField:\((.*\)),(.*)\)$"
# DataHub encodes only these. Spaces, slashes and percent signs stay as they are.
_ESCAPES = {"(": "%28", ")": "%29", ",": "%2C", "\u241f": "%E2%90%9F"}


def dataset_urn(platform: str, name: pl.Expr, env: str, *, lowercase: bool = False) -> pl.Expr:
    """The URN of each dataset in `name`, which already starts with any platform instance."""
    start = pl.lit(f"urn:li:dataset:(urn:li:dataPlatform:{platform},")
    escaped = _escaped(name).str.to_lowercase() if lowercase else _escaped(name)
    return pl.concat_str(start, escaped, pl.lit(f",{env})"))


def field_urn(dataset: pl.Expr, column: pl.Expr) -> pl.Expr:
    """The URN of each column; null where `column` is."""
    return pl.format("urn:li:schemaField:({},{})", dataset, _escaped(column))


def platform_of(urn: pl.Expr) -> pl.Expr:
    """The platform of each dataset URN; null for other text."""
    return urn.str.extract(_DATASET, 1)


def name_of(urn: pl.Expr) -> pl.Expr:
    """The dotted name inside each dataset URN; other text stays as it is."""
    return pl.coalesce(urn.str.extract(_DATASET, 2), urn)


def dataset_parts(urn: str) -> tuple[str, ...] | None:
    """The platform, name and environment in a dataset's URN; None for other text."""
    match = re.fullmatch(_DATASET, urn)
    return match.groups() if match else None


def short_name(urn: str) -> str:
    """`platform:table` for a dataset URN, or `platform:table.column`; other text stays as it is."""
    if column := re.match(_COLUMN, urn):
        return f"{short_name(column[1])}.{column[2]}"
    parts = dataset_parts(urn)
    return f"{parts[0]}:{parts[1].rpartition('.')[2]}" if parts else urn


def escape(part: str) -> str:
    """One part of a URN, with the characters that would end it percent-encoded."""
    return part.translate(str.maketrans(_ESCAPES))


def unescape(part: str) -> str:
    """The text that `escape` was given."""
    for character, code in _ESCAPES.items():
        part = part.replace(code, character)
    return part


def _escaped(part: pl.Expr) -> pl.Expr:
    return part.str.replace_many(_ESCAPES)
