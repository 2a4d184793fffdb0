"""DataHub's JSON patches, whose paths pick a list's entries by key and not by position."""

from functools import reduce
from typing import Any

from toolkit.datahub.client import Json

# The keys of each list, where the patch names none. An empty key stands for the entry itself.
_KEYS = {
    "editableSchemaFieldInfo": ["fieldPath"],
    "elements": ["url"],
    "owners": ["owner", "type"],
    "siblings": [""],
    "tags": ["tag"],
    "terms": ["urn"],
    "upstreams": ["dataset"],
}
_TEMPLATES: dict[str, Json] = {
    "domains": {"domains": []},
    "glossaryTerms": {"auditStamp": {"time": 0, "actor": "urn:li:corpuser:__datahub_system"}},
    "siblings": {"primary": False},
    "upstreamLineage": {"upstreams": []},
}


def patched(aspect: str, value: Json, patch: Json | list[Json]) -> Json:
    """Apply a patch. `value` is changed in place."""
    envelope: Json = {"patch": patch} if isinstance(patch, list) else patch
    keys = _KEYS | envelope.get("arrayPrimaryKeys", {})
    value = _TEMPLATES.get(aspect, {}) | value
    for step in envelope["patch"]:
        # A part can be empty, as the source of a tag is when it has no attribution.
        path = [part.replace("~1", "/").replace("~0", "~") for part in step["path"].split("/")[1:]]
        _apply(value, path, None if step["op"] == "remove" else step["value"], keys)
    return value


def _apply(node: Json, path: list[str], new: Any, keys: dict[str, list[str]]) -> None:
    field, *rest = path
    if not rest:
        node.pop(field, None)
        node |= {} if new is None else {field: new}
    elif field == "fineGrainedLineages":
        node[field] = _column_edges(node.get(field, []), rest, new)
    elif field in keys:
        wanted, deeper = dict(zip(keys[field], rest, strict=False)), rest[len(keys[field]) :]
        entries = node.get(field, [])
        found = [e for e in entries if all(_key(e, key) == part for key, part in wanted.items())]
        if deeper:
            entry = found[0] if found else wanted
            _apply(entry, deeper, new, keys)
            new = entry
        node[field] = [e for e in entries if e not in found] + ([] if new is None else [new])
    else:
        _apply(node.setdefault(field, {}), rest, new, keys)


def _key(entry: Any, key: str) -> Any:
    names = filter(None, key.split("\u241f"))
    return reduce(lambda node, name: (node or {}).get(name), names, entry) or ""


def _column_edges(edges: list[Json], path: list[str], new: Json | None) -> list[Json]:
    """A patch names one column edge, and the aspect groups them by their downstream."""
    operation, downstream, _query, upstream = path
    group = {"downstreams": [downstream], "transformOperation": operation}
    same = [edge for edge in edges if group.items() <= edge.items()]
    upstreams = [urn for edge in same for urn in edge["upstreams"] if urn != upstream]
    upstreams += [] if new is None else [upstream]
    group |= {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "upstreams": upstreams}
    return [edge for edge in edges if edge not in same] + [group | (new or {})] * bool(upstreams)
