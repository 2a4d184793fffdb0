"""DataHub's JSON patches, whose paths pick a list's entries by key and not by position."""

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
    """Set what is at `path` to `new` or, if `new` is None, remove it."""
    field, *rest = path
    if not rest and new is None:
        node.pop(field, None)
    elif not rest:
        node[field] = new
    elif field == "fineGrainedLineages":
        node[field] = _column_edges(node.get(field, []), rest, new)
    elif field in keys:
        # The next parts of the path are the keys of an entry. Any others lead into that entry.
        wanted, deeper = dict(zip(keys[field], rest, strict=False)), rest[len(keys[field]) :]
        entries = node.get(field, [])
        matches = [entry for entry in entries if _has_keys(entry, wanted)]
        if deeper:
            entry = matches[0] if matches else wanted
            _apply(entry, deeper, new, keys)
            new = entry
        others = [entry for entry in entries if entry not in matches]
        node[field] = others if new is None else [*others, new]
    else:
        _apply(node.setdefault(field, {}), rest, new, keys)


def _has_keys(entry: Any, wanted: dict[str, str]) -> bool:
    for key, expected in wanted.items():
        value = entry
        # A key can name a nested field, with U+241F between the names.
        for name in filter(None, key.split("\u241f")):
            value = (value or {}).get(name)
        if (value or "") != expected:
            return False
    return True


def _column_edges(edges: list[Json], path: list[str], new: Json | None) -> list[Json]:
    """A patch names one column edge, and the aspect groups them by their downstream."""
    operation, downstream, _query, upstream = path
    group = {"downstreams": [downstream], "transformOperation": operation}
    same = [edge for edge in edges if group.items() <= edge.items()]
    others = [edge for edge in edges if edge not in same]
    upstreams = [urn for edge in same for urn in edge["upstreams"] if urn != upstream]
    if new is not None:
        upstreams.append(upstream)
    if not upstreams:
        return others
    group |= {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "upstreams": upstreams}
    return [*others, group | (new or {})]
