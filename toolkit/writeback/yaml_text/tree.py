"""Where each key and value of a YAML document lies in its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ruamel.yaml import YAML, events

_COLON = re.compile(r"\s*:")
# A line of only spaces, just below the `|` or `>` that opens a block of text.
_SPACES_BELOW_HEADER = re.compile(r"(: +[|>][+-]? *\r?\n)( +)(?=\r?\n)")


class Kind(Enum):
    SCALAR = auto()
    ALIAS = auto()
    MAPPING = auto()
    SEQUENCE = auto()


@dataclass(eq=False, slots=True)
class Node:
    """A key or a value. It is `text[start:end]`, without the comments and blank lines after it."""

    kind: Kind
    start: int
    end: int
    # The anchor that the node defines or, for an alias, the one that it refers to.
    anchor: str | None
    value: str = ""
    # A scalar's quote, "|" or ">", or None if it is plain.
    style: str | None = None
    # Whether a collection is written in brackets.
    is_flow: bool = False
    # A sequence's items, or a mapping's keys and values in turn.
    children: list["Node"] = field(default_factory=list)

    @property
    def is_block(self) -> bool:
        return self.style in ("|", ">")

    def pairs(self) -> dict[str, tuple["Node", "Node"]]:
        """A mapping's key and value nodes, by the key's text."""
        keys, values = self.children[::2], self.children[1::2]
        return {key.value: (key, value) for key, value in zip(keys, values, strict=True)}

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def parse_tree(text: str) -> Node | None:
    """The document's top node, or None if the text has only comments.

    It is built from the parser's events, since a composed document forgets where its aliases are.
    """
    document = Node(Kind.SEQUENCE, 0, 0, None)
    unfinished = [document]
    for event in YAML(typ="safe", pure=True).parse(_for_ruamel(text)):
        if isinstance(event, events.CollectionEndEvent):
            node = unfinished.pop()
            node.end = event.end_mark.index if node.is_flow else node.children[-1].end
        elif isinstance(event, events.NodeEvent):
            node = _node_of(event, unfinished[-1], text)
            unfinished[-1].children.append(node)
            if isinstance(event, events.CollectionStartEvent):
                unfinished.append(node)
    return next((top for top in document.children if top.kind is not Kind.SCALAR), None)


def _for_ruamel(text: str) -> str:
    """Replace the white space that dbt's parser takes and ruamel refuses, keeping each position."""
    without_tabs = text.replace("\t", " ")
    return _SPACES_BELOW_HEADER.sub(lambda line: line[1] + "\n" * len(line[2]), without_tabs)


def _node_of(event: Any, parent: Node, text: str) -> Node:
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, events.AliasEvent):
        return Node(Kind.ALIAS, start, end, event.anchor)
    if isinstance(event, events.CollectionStartEvent):
        kind = Kind.MAPPING if isinstance(event, events.MappingStartEvent) else Kind.SEQUENCE
        return Node(kind, start, end, event.anchor, is_flow=bool(event.flow_style))
    is_mapping_value = parent.kind is Kind.MAPPING and len(parent.children) % 2 == 1
    if start == end and is_mapping_value:
        # The parser puts a missing value at the next token, which may be lines away.
        start = end = after_colon(text, parent.children[-1])
    elif event.style in ("|", ">") and event.value.removesuffix("\n") == event.value.rstrip():
        # The blank lines after a block are not part of it, unless its text ends in them.
        end = start + len(text[start:end].rstrip())
    return Node(Kind.SCALAR, start, end, event.anchor, event.value, event.style or None)


def after_colon(text: str, key: Node) -> int:
    colon = _COLON.match(text, key.end)
    return colon.end() if colon else key.end


def dash_before(text: str, item: Node) -> int:
    """The position of the dash that opens an item of a block sequence."""
    dash = text.rindex("-", 0, item.start)
    # A comment may stand between the dash and the item, with hyphens of its own.
    while "#" in text[line_start(text, dash) : dash]:
        dash = text.rindex("-", 0, dash)
    return dash


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def next_line(text: str, end: int) -> int:
    """The start of the first line after something that ends at `end`."""
    return text.index("\n", end - 1) + 1


def column_at(text: str, position: int) -> int:
    return position - line_start(text, position)


def shared_ids(top: Node, content: object) -> set[int]:
    """The ids of the lists and dicts in `content` that an alias or a merge key uses again."""
    aliased = {node.anchor for node in top.walk() if node.kind is Kind.ALIAS}
    shared: set[int] = set()

    def visit(node: Node | None, value: object) -> None:
        """`node` is None for a value that came through an alias or a merge key."""
        if not isinstance(value, dict | list) or id(value) in shared:
            return
        if node is None or node.anchor in aliased:
            shared.add(id(value))
            for child in value.values() if isinstance(value, dict) else value:
                visit(None, child)
        elif isinstance(value, dict):
            pairs = node.pairs()
            for key, child in value.items():
                visit(pairs[key][1] if key in pairs else None, child)
        else:
            for item, child in zip(node.children, value, strict=True):
                visit(item, child)

    visit(top, content)
    return shared
