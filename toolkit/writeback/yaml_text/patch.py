"""Changes a YAML text so that it holds new content, touching only the lines that must change.

Dumping a whole document, even with a round-trip library, re-indents and re-wraps other lines.
"""

import re
from difflib import Match
from typing import Any, NamedTuple

from toolkit.writeback.yaml_text.style import OneLine, Style
from toolkit.writeback.yaml_text.tree import (
    Kind,
    Node,
    after_colon,
    column_at,
    dash_before,
    line_start,
    next_line,
)

_COMMENT_LINE = re.compile(r"(?P<indent> *)#.*\n")
_COMMENT = re.compile(r"#[^\r\n]*")


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def patch_text(
    text: str, top: Node | None, style: Style, old: Any, new: dict[str, Any]
) -> tuple[str, list[Match]]:
    """Change `text`, whose tree is `top` and whose content is `old`, to hold `new`.

    The text must end in a line break. A list may lose items and gain some at its end.

    Returns:
        The new text, and the runs of lines that it has kept.
    """
    patcher = _Patcher(text, style)
    if top is None:
        patcher.insert_pairs(len(text), 0, new)
    else:
        patcher.patch_mapping(top, old, new)
    # The sort is stable, so what was added to an inner collection stays before its parent's.
    splices = sorted(patcher.splices, key=lambda splice: (splice.start, splice.end))
    return _apply(text, [each for each in splices if each.text or each.end > each.start])


def _apply(text: str, splices: list[_Splice]) -> tuple[str, list[Match]]:
    """The text with the splices made, and the runs of whole lines that lie between them."""
    pieces: list[str] = []
    kept = []
    position = old_line = new_line = 0
    for splice in [*splices, _Splice(len(text), len(text), "")]:
        untouched = text[position : splice.start]
        lines = untouched.count("\n")
        # A line on which the last splice ended is not kept whole.
        is_at_line_start = position == line_start(text, position)
        changed = 0 if is_at_line_start and (not pieces or pieces[-1].endswith("\n")) else 1
        if lines > changed:
            kept.append(Match(old_line + changed, new_line + changed, lines - changed))
        pieces += filter(None, [untouched, splice.text])
        end = max(position, splice.end)
        old_line += text.count("\n", position, end)
        new_line += lines + splice.text.count("\n")
        position = end
    return "".join(pieces), kept


class _Patcher:
    def __init__(self, text: str, style: Style) -> None:
        self.text = text
        self.style = style
        self.splices: list[_Splice] = []

    def patch_mapping(self, node: Node, old: dict[str, Any], new: dict[str, Any]) -> None:
        pairs = node.pairs()
        removed = [name for name in pairs if name in old and name not in new]
        for name in removed:
            self._remove_pair(node, *pairs[name])
        # New keys go after the key that they follow in `new`; with none, at the end.
        added: dict[Node, dict[str, Any]] = {}
        previous = node.children[-1]
        for name, value in new.items():
            is_changed = name not in old or old[name] != value
            if name in pairs:
                key, previous = pairs[name]
                if is_changed:
                    self._patch_value(node, key, previous, old[name], value)
            elif is_changed:
                added.setdefault(previous, {})[name] = value
        column = column_at(self.text, node.children[0].start)
        for previous, new_pairs in added.items():
            if node.is_flow:
                listed = "".join(f", {self.style.flow_pair(*pair)}" for pair in new_pairs.items())
                self._insert(previous.end, listed)
            else:
                self.insert_pairs(self._below(previous, column), column, new_pairs)

    def insert_pairs(self, position: int, column: int, pairs: dict[str, Any]) -> None:
        for name, value in pairs.items():
            # A blank line sets off each section of the file.
            gap = [""] if column == 0 and isinstance(value, list) else []
            self._insert(position, self._joined(gap + self.style.pair_lines(name, value, column)))

    def _patch_value(self, parent: Node, key: Node, node: Node, old: Any, new: Any) -> None:
        has_content = bool(node.children and new)
        if has_content and isinstance(new, list) and node.kind is Kind.SEQUENCE:
            self._patch_list(key, node, old, new)
        elif has_content and isinstance(new, dict) and not isinstance(new, OneLine):
            self.patch_mapping(node, old, new)
        elif parent.is_flow:
            self.splices.append(_Splice(key.start, node.end, self.style.flow_pair(key.value, new)))
        else:
            column = column_at(self.text, key.start)
            on_key_line, below = self.style.value_lines(key.value, new, column)
            start = after_colon(self.text, key)
            self.splices.append(_Splice(start, node.end, on_key_line))
            below += self._comment_lines(start, node.end, [node], column)
            self._insert(next_line(self.text, node.end), self._joined(below))

    def _patch_list(self, key: Node, node: Node, old: list[Any], new: list[Any]) -> None:
        """Walk both lists in step: remove the items that `new` lacks, then add its others."""
        matched = 0
        for item, old_item in zip(node.children, old, strict=True):
            if matched < len(new) and _identity(old_item) == _identity(new[matched]):
                if old_item != new[matched]:
                    self.patch_mapping(item, old_item, new[matched])
                matched += 1
            else:
                self._remove_item(node, item)
        last, added = node.children[-1], new[matched:]
        if node.is_flow:
            self._insert(last.end, "".join(f", {self.style.flow(item)}" for item in added))
        else:
            column = column_at(self.text, dash_before(self.text, last))
            lines = self.style.item_lines(key.value, added, column, are_first=not matched)
            self._insert(self._below(last, column), self._joined(lines))

    def _remove_pair(self, parent: Node, key: Node, value: Node) -> None:
        shares_its_line = self.text[line_start(self.text, key.start) : key.start].strip()
        if parent.is_flow or shares_its_line:
            self._remove_between_neighbours(parent, key, value)
        else:
            self._remove_lines(line_start(self.text, key.start), key.start, [key, value])

    def _remove_item(self, parent: Node, item: Node) -> None:
        if parent.is_flow:
            self._remove_between_neighbours(parent, item, item)
            return
        dash = dash_before(self.text, item)
        start = line_start(self.text, dash)
        # The blank lines that set the item off go with it.
        while self.text[line_start(self.text, start - 1) : start].isspace():
            start = line_start(self.text, start - 1)
        self._remove_lines(start, dash, [item])

    def _remove_between_neighbours(self, parent: Node, first: Node, last: Node) -> None:
        """Remove some children of `parent`, with the comma or the line break beside them."""
        index = parent.children.index(first)
        if index > 0:
            self.splices.append(_Splice(parent.children[index - 1].end, last.end, ""))
        else:
            following = parent.children[parent.children.index(last) + 1 :]
            end = following[0].start if following else last.end
            self.splices.append(_Splice(first.start, end, ""))

    def _remove_lines(self, start: int, first_token: int, nodes: list[Node]) -> None:
        """Remove the lines from `start` to the end of `nodes`, but keep people's comments."""
        end = next_line(self.text, nodes[-1].end)
        comments = self._comment_lines(start, end, nodes, column_at(self.text, first_token))
        self.splices.append(_Splice(start, end, self._joined(comments)))

    def _comment_lines(self, start: int, end: int, nodes: list[Node], column: int) -> list[str]:
        """The comments from `start` to `end`, around and in `nodes`, as lines at `column`."""
        comments, position = [], start
        scalars = (each for node in nodes for each in node.walk() if each.kind is Kind.SCALAR)
        for scalar in scalars:
            # A block's text starts on the line below its `|`, which may have a comment.
            text_start = next_line(self.text, scalar.start + 1) if scalar.is_block else scalar.start
            comments += _COMMENT.findall(self.text, position, min(text_start, end))
            position = max(text_start, scalar.end)
        comments += _COMMENT.findall(self.text, position, end)
        return [" " * column + comment for comment in comments]

    def _below(self, node: Node, column: int) -> int:
        """Where a line at `column` goes after `node`: past the deeper comments, which are its."""
        position = next_line(self.text, node.end)
        while (line := _COMMENT_LINE.match(self.text, position)) and len(line["indent"]) > column:
            position = line.end()
        return position

    def _insert(self, position: int, text: str) -> None:
        self.splices.append(_Splice(position, position, text))

    def _joined(self, lines: list[str]) -> str:
        return "".join(line + self.style.newline for line in lines)


def _identity(item: Any) -> object:
    """What tells an item from the others in its list: a name, a version, or all of it."""
    return (item.get("name"), item.get("v")) if isinstance(item, dict) else item
