"""Bounded reading and all-or-nothing writing of the files that users keep."""

import os
import secrets
from collections.abc import Hashable
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias, TypeVar

import msgspec
import yaml

from toolkit.errors import ToolkitError

StrPath: TypeAlias = str | os.PathLike[str]
Shape = TypeVar("Shape")

MEGABYTE = 2**20
MAX_TEXT_BYTES = 10 * MEGABYTE
MAX_YAML_DEPTH = 50
MAX_YAML_VALUES = 500_000


def as_path(path: StrPath) -> Path:
    """A user's path, with `~` expanded."""
    if not isinstance(path, str | os.PathLike):
        raise ToolkitError(f"A {type(path).__name__} is not a path. Pass a string or a Path.")
    return Path(path).expanduser()


def open_binary(path: StrPath, what: str) -> BinaryIO:
    """Open a file for reading; `what` names it in errors, as in "steward file"."""
    try:
        return as_path(path).open("rb")
    except OSError as error:
        raise ToolkitError(
            f"Cannot read the {what} {path}: {error.strerror}. Check the path."
        ) from error


def too_large(path: StrPath, what: str, limit: int) -> ToolkitError:
    """The error for a file past a size limit."""
    return ToolkitError(
        f"The {what} {path} is larger than the limit of {limit // MEGABYTE:,} MB. "
        "Check that it is the right file, or split it."
    )


def read_bytes(path: StrPath, what: str, limit: int = MAX_TEXT_BYTES) -> bytes:
    """The content of a file that is neither empty nor past `limit` bytes."""
    with open_binary(path, what) as stream:
        if os.fstat(stream.fileno()).st_size > limit:
            raise too_large(path, what, limit)
        content = stream.read(limit)
    if not content or content.isspace():
        raise ToolkitError(f"The {what} {path} is empty. Restore it or write it again.")
    return content


def read_text(path: StrPath, what: str) -> str:
    """The text of a file that a person saved from an editor or a spreadsheet."""
    return decode(read_bytes(path, what))[0]


def decode(content: bytes) -> tuple[str, str | None]:
    """The text in UTF-8, UTF-16 or Windows-1252 bytes, and the name of their encoding."""
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    return decoded.unicode_markup or "", decoded.original_encoding


def read_yaml(path: StrPath, what: str) -> Any:
    """One YAML (or JSON) document, within the limits on size, nesting and aliases."""
    text = read_text(path, what)
    try:
        check_yaml_limits(text)
        return yaml.load(text, _UniqueKeyLoader)
    except (yaml.YAMLError, ValueError) as error:
        # The parser's own message can quote the line, and a recipe's lines hold tokens.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "a value or character is not allowed"
        problem = problem.partition(" for the tag ")[0]
        raise ToolkitError(
            f"Cannot read the {what} {path} as YAML{where}: {problem}. Correct it and try again."
        ) from None


def resolve_variables(settings: dict[str, Any], source: str) -> dict[str, Any]:
    """Fill in ${VARIABLES} as DataHub does in its YAML files; `source` names the file in errors."""
    from datahub.configuration.config_loader import resolve_env_variables
    from expandvars import ExpandvarsException

    try:
        return resolve_env_variables(settings, os.environ)
    except ExpandvarsException as error:
        raise ToolkitError(
            f"{source} needs an environment variable ({error}). Set it and try again."
        ) from None


def convert(content: object, shape: type[Shape], source: str) -> Shape:
    """Check parsed content against a dataclass or msgspec struct; `source` names it in errors."""
    try:
        return msgspec.convert(content, shape, strict=False)
    except msgspec.ValidationError as error:
        raise ToolkitError(f"{source} is not valid: {error}. Correct that entry.") from None


def write_file(path: StrPath, content: str | bytes) -> Path:
    """Replace a file durably, so that a crash or a full disk leaves the old one whole."""
    target = as_path(path)
    draft = target.parent / f".{target.name}.{secrets.token_hex(4)}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as stream:
                stream.write(content.encode() if isinstance(content, str) else content)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ToolkitError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another path."
        ) from error
    return target


def to_yaml(content: object) -> str:
    """YAML for people to review: keys in the order given, and text left readable."""
    # The pure-Python dumper turns the character U+0085 into a space.
    plain = msgspec.to_builtins(content)
    return yaml.dump(plain, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)


class _UniqueKeyLoader(yaml.CSafeLoader):
    """PyYAML keeps the last of two equal keys, which would silently drop an entry."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f"the key {key.value!r} appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def check_yaml_limits(text: str) -> None:
    """Measure the document as it would be with its aliases expanded, without building it."""
    values = 0
    # The anchor of each unfinished collection, and the count of values when it began.
    unfinished: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, values))
            # An alias to a collection from inside it expands without end.
            anchored[event.anchor] = MAX_YAML_VALUES
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, began = unfinished.pop()
            anchored[anchor] = values - began
        elif isinstance(event, yaml.AliasEvent):
            values += anchored.get(event.anchor, 0)
        values += isinstance(event, yaml.NodeEvent)
        if len(unfinished) > MAX_YAML_DEPTH or values > MAX_YAML_VALUES:
            raise yaml.MarkedYAMLError(
                problem=f"it is past the limit of {MAX_YAML_DEPTH} levels of nesting or "
                f"{MAX_YAML_VALUES:,} values, aliases expanded"
            )
