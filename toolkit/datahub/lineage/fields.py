"""Reads what aspects say of a dataset and its columns."""

import re
import sys
from typing import Any

from toolkit.datahub.client import Aspects, Json
from toolkit.urns import escape, unescape

# A dataset's URN, and a plain path.
Column = tuple[str, str]

_FIELD_URN = re.compile(r"urn:li:schemaField:\((urn:li:dataset:\(.*?\)),(.+)\)", re.DOTALL)
_V2_ANNOTATION = re.compile(r"\[[a-z]+=[^\]]*\]+\.?")


def field(aspects: Aspects | None, aspect: str, name: str) -> Any:
    """One field of one of an entity's aspects, or None."""
    return aspects[aspect].value.get(name) if aspects and aspect in aspects else None


def is_deleted(aspects: Aspects | None) -> bool:
    """Whether an entity is soft-deleted."""
    return bool(field(aspects, "status", "removed"))


def twins_of(dataset: Aspects | None) -> list[str]:
    return field(dataset, "siblings", "siblings") or []


def by_name(dataset: Aspects) -> dict[str, Json]:
    """The fields of a dataset's schema, by their paths and by their plain paths."""
    by_path = {each["fieldPath"]: each for each in field(dataset, "schemaMetadata", "fields") or ()}
    return {plain_path(path): each for path, each in by_path.items()} | by_path


def plain_path(field_path: str) -> str:
    """`address.city` for `[version=2.0].[type=struct].address.[type=string].city`."""
    if not field_path.startswith("[version=2.0]"):
        return field_path
    return _V2_ANNOTATION.sub("", field_path).rstrip(".") or field_path


def column_of(urn: str) -> Column | None:
    """The dataset and the plain path in a field's URN; None for any other URN."""
    if not (match := _FIELD_URN.fullmatch(urn)):
        return None
    return sys.intern(match[1]), plain_path(unescape(match[2]))


def field_urn(dataset: str, path: str | None) -> str:
    """The URN of a column or, with no path, of its table."""
    return dataset if path is None else f"urn:li:schemaField:({dataset},{escape(path)})"
