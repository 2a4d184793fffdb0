"""One of a dbt project's YAML files: its content, which a plan edits, and the text for that."""

import codecs
import copy
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml.error import YAMLError

from toolkit.errors import ToolkitError
from toolkit.files import MAX_TEXT_BYTES, check_yaml_limits, open_binary, too_large
from toolkit.writeback.diff import FileEdit
from toolkit.writeback.outcomes import Obstacle, Skip
from toolkit.writeback.yaml_text import Node, Style, parse_tree, patch_text, shared_ids

_WHAT = "dbt YAML file"


class YamlFile:
    """Call `prepare_to_edit` on a list or dict in `content` before changing it.

    Attributes:
        name: The path from the project's folder.
        before: The bytes on disk, or None if there is no such file yet.
    """

    def __init__(
        self, root: Path, name: str, *, is_writable: bool, like: "YamlFile | None" = None
    ) -> None:
        """`like` lends its layout to a file that has none yet."""
        self.name = name
        self.before = read_if_exists(root / name)
        self._is_writable = is_writable
        self._like = like
        self._original: dict[str, Any] | None = None
        try:
            self._text = (self.before or b"").decode("utf-8-sig")
            check_yaml_limits(self._text)
            self.content: dict[str, Any] = _load(self._text) or {}
        except (yaml.YAMLError, ValueError) as error:
            raise ToolkitError(
                f"Cannot read the {_WHAT} {root / name}: {_describe(error)}. "
                "Correct it so that `dbt parse` accepts it."
            ) from None
        if not isinstance(self.content, dict):
            raise ToolkitError(
                f"The {_WHAT} {root / name} has no keys such as `models:` at its top. "
                "Correct it so that `dbt parse` accepts it."
            )

    def is_shared(self, part: object) -> bool:
        """Whether a change to this list or dict would also show in another place."""
        return id(part) in self._shared_ids

    def prepare_to_edit(self, *parts: object) -> None:
        """Raise `Skip` unless these lists and dicts of `content` may be changed."""
        if not self._is_writable:
            raise Skip(Obstacle.OUTSIDE)
        if any(map(self.is_shared, parts)):
            raise Skip(Obstacle.ANCHOR)
        if self._original is None:
            self._original = copy.deepcopy(self.content)

    def edit(self) -> FileEdit | None:
        """The edit that gives the file `content`, or None if it has that. May raise `Skip`."""
        if self._original is None or self._original == self.content:
            return None
        has_bom = (self.before or b"").startswith(codecs.BOM_UTF8)
        # A `|` block would swallow a comment or a line of spaces that is indented below it.
        for style in (self.style, replace(self.style, uses_blocks=False)):
            text, kept = patch_text(
                self._whole_lines, self._tree, style, self._original, self.content
            )
            with suppress(yaml.YAMLError):
                if _load(text) == self.content:
                    after = text.encode("utf-8-sig" if has_bom else "utf-8")
                    return FileEdit(self.name, self.before, after, kept)
        raise Skip(Obstacle.LAYOUT)

    @cached_property
    def style(self) -> Style:
        if self._like and self._tree is None:
            return self._like.style
        return Style.of(self._tree, self._whole_lines)

    @property
    def _whole_lines(self) -> str:
        return _with_final_line_break(self._text)

    @cached_property
    def _tree(self) -> Node | None:
        try:
            return parse_tree(self._whole_lines)
        except YAMLError:
            raise Skip(Obstacle.LAYOUT) from None

    @cached_property
    def _shared_ids(self) -> set[int]:
        # Finding positions is slow, and a file without an ampersand has no anchors.
        return shared_ids(self._tree, self.content) if "&" in self._text and self._tree else set()


def read_if_exists(path: Path) -> bytes | None:
    if not path.exists():
        return None
    with open_binary(path, _WHAT) as stream:
        content = stream.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise too_large(path, _WHAT, MAX_TEXT_BYTES)
    return content


class _Loader(yaml.CSafeLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """Nearly every node is text, which needs none of PyYAML's slow bookkeeping."""
        if node.tag == self.DEFAULT_SCALAR_TAG:
            return node.value
        return super().construct_object(node, deep)


def _load(text: str) -> Any:
    """The content as dbt reads it: with the same parser, in which the last of equal keys wins."""
    return yaml.load(_with_final_line_break(text), _Loader)


def _with_final_line_break(text: str) -> str:
    if not text or text.endswith("\n"):
        return text
    return text + ("\r\n" if "\r\n" in text else "\n")


def _describe(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8"
    if isinstance(error, yaml.MarkedYAMLError):
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        return ", ".join(filter(None, [error.context, error.problem])) + where
    return "a value or character is not allowed"
