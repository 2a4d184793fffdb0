"""Stored documents with a format and a version, and how a saved choice replaces an earlier one."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import yaml

from toolkit.errors import ToolkitError, as_list
from toolkit.files import StrPath, as_path, convert, read_text, read_yaml, to_yaml, write_file


def save_choice(path: StrPath, kind: str, version: int, choice: object) -> Path:
    """Write a choice (a dict, dataclass or struct) under its format's name and version.

    A file that already says the same is left untouched, and people's comments are kept. A file
    for another dbt project, or one that we cannot read, is never replaced.
    """
    target = as_path(path)
    content = {"format": f"toolkit/{kind}", "version": version} | msgspec.to_builtins(choice)
    text = to_yaml(content)
    if target.is_file() and target.stat().st_size:
        earlier = read_yaml(target, f"{kind} file")
        if earlier == yaml.load(text, yaml.CSafeLoader):
            return target
        _check_replaceable(earlier, content, path)
        text = _with_comments(read_text(target, f"{kind} file"), text)
    return write_file(target, text)


def _check_replaceable(earlier: Any, content: dict[str, Any], path: StrPath) -> None:
    kind = content["format"].removeprefix("toolkit/")
    check_format(earlier, path, kind, range(1, content["version"] + 1))
    theirs, ours = (set(map(str, as_list(each.get("projects")))) for each in (earlier, content))
    if theirs and ours and theirs.isdisjoint(ours):
        raise ToolkitError(
            f"{path} holds the choice for {', '.join(sorted(theirs))}, not for "
            f"{', '.join(sorted(ours))}, so it was not replaced. Save in another folder, or "
            "delete that file."
        )


def _with_comments(old_text: str, new_text: str) -> str:
    """The new document, with the comments that the old one had on the keys that remain."""
    if "#" not in old_text:
        return new_text
    from ruamel.yaml import YAML

    def update(old: Any, new: Any) -> Any:
        """`old`, which carries the comments, changed in place to equal `new`."""
        if isinstance(old, dict) and isinstance(new, dict):
            for key in old.keys() - new.keys():
                del old[key]
            for key, value in new.items():
                old[key] = update(old.get(key), value)
            return old
        if isinstance(old, list) and isinstance(new, list):
            for item in [item for item in old if item not in new]:
                old.remove(item)
            for position, item in enumerate(new):
                if item not in old:
                    old.insert(position, item)
        return old if old == new and type(old) is type(new) else new

    round_trip, written = YAML(), io.StringIO()
    round_trip.preserve_quotes = True
    round_trip.dump(update(round_trip.load(old_text), round_trip.load(new_text)), written)
    # Updating one alias in place changes the others too, and the values matter more.
    same = yaml.safe_load(written.getvalue()) == yaml.safe_load(new_text)
    return written.getvalue() if same else new_text


def read_choice(path: StrPath, kind: str, shapes: Mapping[int, Any]) -> Any:
    """Read what `save_choice` wrote, as the shape that `shapes` gives for the file's version."""
    content = read_yaml(path, f"{kind} choice")
    version = check_format(content, path, kind, shapes)
    del content["format"], content["version"]
    return convert(content, shapes[version], f"The {kind} choice {path}")


def check_format(content: object, path: StrPath, kind: str, versions: Iterable[int]) -> int:
    """The version of a stored document, which must be of this kind and one of these versions."""
    if not isinstance(content, dict) or content.get("format") != f"toolkit/{kind}":
        raise ToolkitError(
            f"{path} is not a saved {kind} file: it lacks 'format: toolkit/{kind}'. "
            "Check the path, or move that file away."
        )
    known = {str(version): version for version in versions}
    if "version" not in content:
        raise ToolkitError(f"{path} lacks its `version` line. Restore it, or save the file again.")
    if (version := str(content["version"])) not in known:
        raise ToolkitError(
            f"{path} has format version {version}, and this toolkit reads version "
            f"{' or '.join(known)}. Upgrade the toolkit."
        )
    return known[version]
