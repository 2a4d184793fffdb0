"""dbt renders the text in its YAML as Jinja. This turns plain text into a template, and back."""

import ast
import re
from typing import Any

# dbt leaves text without any of these alone.
_JINJA = re.compile(r"\{[{%#]|[#}%]\}")
# What Jinja would not give back: its openers, carriage returns and a final line break. A brace
# just before one of the last two must go into the escape, or it would make three in a row.
_FRAGILE = re.compile(r"\{[{%#]|\{?\r|\{?\n\Z")
_ESCAPE = re.compile(r"\{\{ ('(?:[{%#]|\\[rn])+') \}\}")
_DOC_CALL = re.compile(
    r"""\{\{-?\s* doc \s*\(\s*
        (?:["'][^"']+["'] \s*,\s*)?   # the package
        ["'](?P<name>[^"']+)["']
        \s*\)\s*-?\}\}""",
    re.VERBOSE,
)


def has_jinja(text: str) -> bool:
    return bool(_JINJA.search(text))


def is_computed(template: str) -> bool:
    """Whether a template has Jinja other than our escapes, so that only dbt knows its text."""
    return str(escape(unescape(template))) != template


def escape(value: Any) -> Any:
    """A template that dbt renders as exactly this text. A dict has each of its texts escaped."""
    if isinstance(value, dict):
        return {key: escape(inner) for key, inner in value.items()}
    if isinstance(value, str) and has_jinja(value):
        return _FRAGILE.sub(lambda match: f"{{{{ {match[0]!r} }}}}", value)
    return value


def unescape(value: Any) -> Any:
    """The reverse of `escape`."""
    if isinstance(value, dict):
        return {key: unescape(inner) for key, inner in value.items()}
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: ast.literal_eval(match[1]), value)
    return value


def doc_names(template: str) -> list[str]:
    """The doc blocks that a template brings in, in order."""
    return _DOC_CALL.findall(template)


def own_text(template: str) -> str:
    """The text of a template, with a space in place of each doc block."""
    return str(unescape(_DOC_CALL.sub(" ", template)))


def uses_only_docs(template: str) -> bool:
    """Whether the template has `doc()` calls and no other Jinja, which may mean less elsewhere."""
    return bool(doc_names(template)) and not has_jinja(_DOC_CALL.sub(" ", template))
