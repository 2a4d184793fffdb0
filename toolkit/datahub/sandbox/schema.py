"""Checks URNs and aspects against DataHub's model, as the SDK ships it."""

from functools import lru_cache
from typing import Any

from datahub.metadata.schema_classes import ASPECT_NAME_MAP, ENTITY_TYPE_TO_ASPECT_NAMES
from datahub.metadata.urns import Urn
from datahub.utilities.urns.error import InvalidUrnError

from toolkit.datahub.client import Json

_PRIMITIVES: dict[str, tuple[type, ...]] = {
    "array": (list,),
    "boolean": (bool,),
    "double": (int, float),
    "float": (int, float),
    "int": (int,),
    "long": (int,),
    "map": (dict,),
    "record": (dict,),
}


class Invalid(Exception):
    """The request breaks the model."""


def record_name(aspect: str) -> str:
    """The name under which Rest.li wraps an aspect."""
    return _wire_name(ASPECT_NAME_MAP[aspect].RECORD_SCHEMA)


def is_timeseries(aspect: str) -> bool:
    return aspect in ASPECT_NAME_MAP and ASPECT_NAME_MAP[aspect].ASPECT_TYPE == "timeseries"


@lru_cache(maxsize=4096)
def key_of(urn: str) -> tuple[str, Json]:
    """The name and the value of the key aspect that a valid URN spells."""
    try:
        parsed: Any = Urn.from_string(urn)
        key = parsed.to_key_aspect()
    except (InvalidUrnError, AttributeError, ValueError) as error:
        raise Invalid(f"Invalid urn {urn}: {error}") from None
    return key.ASPECT_NAME, key.to_obj()


def validate(urn: str, aspect: str, value: object) -> None:
    if aspect not in (key_of(urn)[0], *ENTITY_TYPE_TO_ASPECT_NAMES[urn.split(":")[2]]):
        raise Invalid(f"Unknown aspect {aspect} for entity {urn}")
    _check(ASPECT_NAME_MAP[aspect].RECORD_SCHEMA, value, f"/{aspect}", holds_urns=False)


def _check(schema: Any, value: Any, path: str, holds_urns: bool) -> None:
    kind = schema.type
    if kind == "union":
        members = {_wire_name(member): member for member in schema.schemas if member.type != "null"}
        if len(members) == 1:
            # A union of one record is wrapped like any other, and Avro's schema does not tell.
            wrapped = isinstance(value, dict) and value.keys() == members.keys()
            value = value if wrapped else dict.fromkeys(members, value)
        if not isinstance(value, dict) or len(value) != 1 or not value.keys() <= members.keys():
            raise Invalid(f"{path} :: is not a member of the union")
        [(name, member)] = value.items()
        _check(members[name], member, path, holds_urns)
    elif type(value) not in _PRIMITIVES.get(kind, (str,)):
        raise Invalid(f"{path} :: {value!r:.60} cannot be coerced to {kind}")
    elif kind == "record":
        _check_record(schema.fields_dict, value, path)
    elif kind in ("array", "map"):
        each, items = (schema.items, value) if kind == "array" else (schema.values, value.values())
        for item in items:
            _check(each, item, path, holds_urns)
    elif kind == "enum" and value not in schema.symbols:
        raise Invalid(f"{path} :: {value!r} is not an enum symbol")
    elif holds_urns and kind == "string" and not value.startswith("urn:li:"):
        raise Invalid(f"{path} :: {value!r} is not a valid urn")


def _check_record(fields: Json, value: Json, path: str) -> None:
    for name in value.keys() - fields.keys():
        raise Invalid(f"{path}/{name} :: unrecognized field found but not allowed")
    for name, field in fields.items():
        if value.get(name) is not None:
            _check(field.type, value[name], f"{path}/{name}", "Urn" in field.props)
        elif not field.has_default and name != "fieldDiscriminator":
            raise Invalid(f"{path}/{name} :: field is required but not found")


def _wire_name(schema: Any) -> str:
    return str(getattr(schema, "fullname", schema.type)).replace(".pegasus2avro", "")
