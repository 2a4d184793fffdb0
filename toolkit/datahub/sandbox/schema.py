"""Checks URNs and aspects against DataHub's model, as the SDK ships it."""

from functools import cache
from typing import Any

import avro.io
from avro.errors import AvroTypeException
from datahub.metadata.schema_classes import (
    ASPECT_NAME_MAP,
    ENTITY_TYPE_TO_ASPECT_NAMES,
    KEY_ASPECTS,
)
from datahub.metadata.urns import Urn
from datahub.utilities.urns.error import InvalidUrnError

from toolkit.datahub.client import Json, entity_type, urn_problem
from toolkit.datahub.sandbox.modes import Mode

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
_FIELDS_BY_RECORD: dict[str, Json] = {}


class Invalid(Exception):
    """The request breaks the model."""


def record_name(aspect: str) -> str:
    """The name under which Rest.li wraps an aspect."""
    return _wire_name(ASPECT_NAME_MAP[aspect].RECORD_SCHEMA)


@cache
def aspects_by_record_name() -> dict[str, str]:
    return {record_name(aspect): aspect for aspect in ASPECT_NAME_MAP}


def is_timeseries(aspect: str) -> bool:
    return aspect in ASPECT_NAME_MAP and ASPECT_NAME_MAP[aspect].ASPECT_TYPE == "timeseries"


def key_name(kind: str) -> str:
    """The name of the key aspect of a type of entity."""
    return KEY_ASPECTS[kind].ASPECT_NAME if kind in KEY_ASPECTS else ""


def is_known(kind: str, aspect: str, mode: Mode) -> bool:
    """Whether a type of entity has this aspect, in the release that is acted."""
    is_listed = aspect == key_name(kind) or aspect in ENTITY_TYPE_TO_ASPECT_NAMES.get(kind, ())
    return is_listed and not mode.lacks_aspect(kind, aspect)


def key_of(urn: str) -> Json:
    """The key aspect that a URN spells, if the URN is valid."""
    if problem := urn_problem(urn):
        raise Invalid(f"Invalid urn {urn}: {problem}")
    try:
        parsed: Any = Urn.from_string(urn)
        key: Json = parsed.to_key_aspect().to_obj()
    except (InvalidUrnError, AttributeError, AvroTypeException, ValueError) as error:
        raise Invalid(f"Invalid urn {urn}: {error!s:.200}") from None
    return key


def validate(urn: str, aspect: str, value: object, mode: Mode) -> None:
    if not is_known(entity_type(urn), aspect, mode):
        raise Invalid(f"Unknown aspect {aspect} for entity {urn}")
    _check(ASPECT_NAME_MAP[aspect].RECORD_SCHEMA, value, f"/{aspect}", mode, holds_urns=False)


def _check(schema: Any, value: Any, path: str, mode: Mode, holds_urns: bool) -> None:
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
        _check(members[name], member, path, mode, holds_urns)
    elif type(value) not in _PRIMITIVES.get(kind, (str,)):
        raise Invalid(f"{path} :: {value!r:.60} cannot be coerced to {kind}")
    elif kind == "record":
        _check_record(schema, value, path, mode)
    elif kind in ("array", "map"):
        each, items = (schema.items, value) if kind == "array" else (schema.values, value.values())
        for item in items:
            _check(each, item, path, mode, holds_urns)
    elif kind == "enum" and value not in schema.symbols:
        raise Invalid(f"{path} :: {value!r} is not an enum symbol")
    elif holds_urns and kind == "string" and not value.startswith("urn:li:"):
        raise Invalid(f"{path} :: {value!r} is not a valid urn")


def _check_record(schema: Any, value: Json, path: str, mode: Mode) -> None:
    fields = _fields_of(schema)
    for name in value:
        if name not in fields or mode.lacks_field(schema.name, name):
            raise Invalid(f"{path}/{name} :: unrecognized field found but not allowed")
    for name, field in fields.items():
        if value.get(name) is not None:
            _check(field.type, value[name], f"{path}/{name}", mode, "Urn" in field.props)
        elif not field.has_default and name != "fieldDiscriminator":
            raise Invalid(f"{path}/{name} :: field is required but not found")


def as_json(record: Any) -> Json:
    """One of the SDK's records as Rest.li spells it. Its own `to_obj` takes six times as long."""
    value: Json = _to_json(record.RECORD_SCHEMA, record)
    return value


def _to_json(schema: Any, value: Any) -> Any:
    kind = schema.type
    if kind == "record":
        fields = _fields_of(schema)
        given = ((name, item) for name, item in value.items() if item is not None)
        return {name: _to_json(fields[name].type, item) for name, item in given}
    if kind == "array":
        return [_to_json(schema.items, item) for item in value]
    if kind == "map":
        return {key: _to_json(schema.values, item) for key, item in value.items()}
    if kind != "union":
        return value
    members = [member for member in schema.schemas if member.type != "null"]
    if len(members) == 1:
        return _to_json(members[0], value)
    member = getattr(value, "RECORD_SCHEMA", None) or next(
        member for member in members if avro.io.validate(member, value)
    )
    return {_wire_name(member): _to_json(member, value)}


def _fields_of(record: Any) -> Json:
    """A record's fields by name. Avro builds this anew each time, and its schemas do not hash."""
    name = record.fullname
    if name not in _FIELDS_BY_RECORD:
        _FIELDS_BY_RECORD[name] = record.fields_dict
    return _FIELDS_BY_RECORD[name]


def _wire_name(schema: Any) -> str:
    return str(getattr(schema, "fullname", schema.type)).replace(".pegasus2avro", "")
