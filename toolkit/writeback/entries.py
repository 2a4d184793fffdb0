"""Reads and edits an entry: the mapping that declares a model, a source's table or a column.

dbt takes `meta` and freshness either at the top of an entry or under its `config:`.
"""

from typing import Any

from toolkit.writeback.outcomes import Obstacle, Skip
from toolkit.writeback.yaml_file import YamlFile
from toolkit.writeback.yaml_text import OneLine

Entry = dict[str, Any]


def entries_in(parent: Entry, key: str) -> list[Entry]:
    """The mappings in the list under `key`, which may also be absent or null."""
    listed = parent.get(key)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def append_entry(file: YamlFile, parent: Entry, key: str, entry: Entry) -> None:
    file.prepare_to_edit(parent, parent.get(key))
    if parent.get(key) is None:
        parent[key] = []
    if not isinstance(parent[key], list):
        raise Skip(Obstacle.LAYOUT)
    parent[key].append(entry)


def remove_entry(file: YamlFile, parent: Entry, key: str, entry: Entry) -> None:
    """Take an entry out of its list, and the list out of `parent` if that empties it."""
    file.prepare_to_edit(parent, parent[key], entry)
    parent[key] = [each for each in parent[key] if each is not entry]
    if not parent[key]:
        del parent[key]


def put(entry: Entry, key: str, value: object) -> None:
    """Set a key. A new description follows the name, and any other new key precedes the columns."""
    if key in entry:
        entry[key] = value
        return
    keys = list(entry)
    if key == "description":
        later = keys[keys.index("name" if "name" in entry else "v") + 1 :]
    else:
        later = keys[keys.index("columns") :] if "columns" in entry else []
    entry[key] = value
    for moved in later:
        entry[moved] = entry.pop(moved)


def holder_of(entry: Entry, key: str) -> Entry | None:
    """The entry's `config` or the entry itself, whichever has this key."""
    config = entry.get("config")
    if isinstance(config, dict) and key in config:
        return config
    return entry if key in entry else None


def get_setting(entry: Entry, key: str) -> Any:
    return (holder_of(entry, key) or {}).get(key)


def remove_setting(entry: Entry, holder: Entry, key: str) -> None:
    """Take a key out of the entry or its `config`, and the `config` too if that empties it."""
    del holder[key]
    if not holder:
        del entry["config"]


def mapping_under(file: YamlFile, parent: Entry, key: str) -> Entry:
    """The `config` or the `meta` of `parent`, ready to edit. It is added if there is none."""
    file.prepare_to_edit(parent, parent.get(key))
    if parent.get(key) is None:
        put(parent, key, {})
    mapping = parent[key]
    if not isinstance(mapping, dict):
        raise Skip(Obstacle.LAYOUT)
    return mapping


def get_mark(entry: Entry, name: str) -> Any:
    """One of our marks, or None."""
    holder = _holder_of_mark(entry, name)
    return holder and holder["meta"][name]


def set_mark(
    file: YamlFile,
    entry: Entry,
    name: str,
    mark: Entry,
    *,
    in_config: bool,
    is_column: bool = False,
) -> None:
    """Put a mark in the entry's `meta`. `in_config` says where a new `meta` goes."""
    holder = _holder_of_mark(entry, name) or holder_of(entry, "meta")
    # dbt merges a column's two `meta`s, which gets round an anchor. A model may have only one.
    if is_column and in_config and holder is entry and file.is_shared(entry["meta"]):
        holder = None
    if holder is None:
        holder = mapping_under(file, entry, "config") if in_config else entry
    mapping_under(file, holder, "meta")[name] = OneLine(mark)


def remove_mark(file: YamlFile, entry: Entry, name: str) -> None:
    """Take a mark out, with the `meta` and `config` that held nothing else."""
    if holder := _holder_of_mark(entry, name):
        file.prepare_to_edit(entry, holder, holder["meta"])
        del holder["meta"][name]
        if not holder["meta"]:
            remove_setting(entry, holder, "meta")


def _holder_of_mark(entry: Entry, name: str) -> Entry | None:
    for holder in (entry.get("config"), entry):
        meta = holder.get("meta") if isinstance(holder, dict) else None
        if isinstance(meta, dict) and name in meta:
            return holder
    return None
