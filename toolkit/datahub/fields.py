"""Columns as a server holds them."""

import re
from urllib.parse import unquote

from datahub.utilities.urn_encoder import UrnEncoder
from datahub.utilities.urns.field_paths import get_simple_field_path_from_v2_field_path as plain

from toolkit.datahub.client import Aspects, Json
from toolkit.datahub.planner import field


def field_urn(dataset: str, path: str | None) -> str:
    """The URN of a column or, with no path, of its table."""
    if path is None:
        return dataset
    return f"urn:li:schemaField:({dataset},{UrnEncoder.encode_string(path)})"


def split_field_urn(urn: str) -> tuple[str, str | None]:
    """The dataset and the plain column name that `field_urn` was given."""
    match = re.fullmatch(r"urn:li:schemaField:\((.+\)),([^,]+)\)", urn, re.DOTALL)
    if not match:
        return urn, None
    return match[1], plain(re.sub("%28|%29|%2C|%E2%90%9F", lambda code: unquote(code[0]), match[2]))


def by_name(held: Aspects | None, aspect: str = "schemaMetadata") -> dict[str, Json]:
    """A schema's fields, or people's edits to them, by their paths and by their plain names."""
    listed = "fields" if aspect == "schemaMetadata" else "editableSchemaFieldInfo"
    paths = {each["fieldPath"]: each for each in field(held, aspect, listed) or ()}
    return {plain(path): each for path, each in paths.items() if path.startswith("[")} | paths
