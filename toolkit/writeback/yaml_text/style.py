"""How a YAML file is laid out, and new lines that are laid out the same way."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from statistics import mode
from typing import Any

import yaml

from toolkit.writeback.yaml_text.tree import Kind, Node, column_at, dash_before, next_line

# Text that every YAML version reads as itself without quotes, unless it is one of the keywords.
_PLAIN = re.compile(r"[^\W\d][^:#]*(?<! )")
_KEYWORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
_FLOW_PUNCTUATION = re.compile(r"[,?\[\]{}]")
_BLANK_LINE = re.compile(r"^[ \t]*\r?\n", re.MULTILINE)
_NO_WRAPPING = 2**30


class OneLine(dict[str, Any]):
    """A mapping to write in braces, on the line of its key."""


@dataclass(frozen=True)
class Style:
    """The defaults are those of dbt's own examples."""

    newline: str = "\n"
    # How much deeper than its key a mapping starts, and a list's dash.
    indent: int = 2
    dash_indent: int = 2
    # From a dash to the start of its item.
    dash_width: int = 2
    # The keys whose lists have blank lines between their items.
    spaced_lists: frozenset[str] = frozenset()
    # The quote that is usual around each key's values.
    quotes: dict[str, str] = field(default_factory=dict)
    # Whether a text of several lines is written as a `|` block, or else in quotes.
    uses_blocks: bool = True

    @classmethod
    def of(cls, top: Node | None, text: str) -> "Style":
        """The most common of each habit in a file."""
        indents, dash_indents, dash_widths = [], [], []
        has_gap: dict[str, list[bool]] = defaultdict(list)
        quotes: dict[str, Counter[str]] = defaultdict(Counter)
        mappings = [node for node in top.walk() if node.kind is Kind.MAPPING] if top else []
        for key, value in (pair for mapping in mappings for pair in mapping.pairs().values()):
            if value.kind is Kind.SCALAR and not value.is_block:
                quotes[key.value][value.style or ""] += 1
            if value.is_flow or not value.children:
                continue
            key_column, first = column_at(text, key.start), value.children[0]
            if value.kind is Kind.MAPPING:
                indents.append(column_at(text, first.start) - key_column)
                continue
            dash_column = column_at(text, dash_before(text, first))
            dash_indents.append(dash_column - key_column)
            dash_widths.append(column_at(text, first.start) - dash_column)
            has_gap[key.value] += [
                bool(_BLANK_LINE.search(text, next_line(text, item.end), following.start))
                for item, following in pairwise(value.children)
            ]
        dash_indent = mode(dash_indents or [cls.dash_indent])
        return cls(
            newline="\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n",
            indent=mode(indents or [dash_indent or cls.indent]),
            dash_indent=dash_indent,
            dash_width=mode(dash_widths or [cls.dash_width]),
            spaced_lists=frozenset(key for key, gaps in has_gap.items() if gaps and mode(gaps)),
            quotes={key: styles.most_common(1)[0][0] for key, styles in quotes.items()},
        )

    def pair_lines(self, key: str, value: object, column: int) -> list[str]:
        """The lines of `key: value`, with the key at `column`."""
        on_key_line, below = self.value_lines(key, value, column)
        return [f"{' ' * column}{_scalar(key, '', False)}:{on_key_line}", *below]

    def value_lines(self, key: str, value: object, column: int) -> tuple[str, list[str]]:
        """What follows the colon of a key at `column`, and the lines below it."""
        inner = column + self.indent
        if isinstance(value, str) and self.uses_blocks and _suits_a_literal_block(value):
            lines = [" " * inner + line if line else "" for line in value.splitlines()]
            return (" |" if value.endswith("\n") else " |-"), lines
        if isinstance(value, dict) and value and not isinstance(value, OneLine):
            return "", [line for pair in value.items() for line in self.pair_lines(*pair, inner)]
        if isinstance(value, list) and value:
            return "", self.item_lines(key, value, column + self.dash_indent, are_first=True)
        if isinstance(value, dict | list):
            return f" {self.flow(value)}", []
        return f" {_scalar(value, self.quotes.get(key, ''), False)}", []

    def item_lines(self, key: str, items: list[Any], column: int, *, are_first: bool) -> list[str]:
        """The lines of some items of the list under `key`, with their dashes at `column`."""
        dash = (" " * column + "-").ljust(column + self.dash_width)
        lines: list[str] = []
        for item in items:
            if key in self.spaced_lists and (lines or not are_first):
                lines.append("")
            if isinstance(item, dict) and item:
                first, *rest = (
                    line for pair in item.items() for line in self.pair_lines(*pair, len(dash))
                )
                lines += [dash + first.lstrip(), *rest]
            else:
                lines.append(dash + self.flow(item))
        return lines

    def flow(self, value: object, quote: str = "") -> str:
        """A value on one line, as it is written between brackets."""
        if isinstance(value, dict):
            return "{" + ", ".join(self.flow_pair(*pair) for pair in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(self.flow, value)) + "]"
        return _scalar(value, quote, True)

    def flow_pair(self, key: str, value: object) -> str:
        return f"{self.flow(key)}: {self.flow(value, self.quotes.get(key, ''))}"


def _suits_a_literal_block(text: str) -> bool:
    """Whether the text has several lines, which a `|` block gives back exactly."""
    lines = text.removesuffix("\n").split("\n")
    are_tidy = all(line.isprintable() and not line.endswith(" ") for line in lines)
    return "\n" in text and are_tidy and not text[0].isspace() and lines[-1] != ""


@lru_cache(maxsize=4096, typed=True)
def _scalar(value: object, usual_quote: str, in_flow: bool) -> str:
    """A scalar on one line, in quotes if it needs them or if that is the habit."""
    style = None
    if isinstance(value, str):
        is_plain = (
            _PLAIN.fullmatch(value) and value.isprintable() and value.lower() not in _KEYWORDS
        )
        if is_plain and not usual_quote and not (in_flow and _FLOW_PUNCTUATION.search(value)):
            return value
        prefers_single = usual_quote == "'" or '"' in value
        style = "'" if prefers_single and value.isprintable() and "'" not in value else '"'
    dumped = yaml.dump(
        value, Dumper=yaml.CSafeDumper, default_style=style, allow_unicode=True, width=_NO_WRAPPING
    )
    return dumped.partition("\n")[0]
