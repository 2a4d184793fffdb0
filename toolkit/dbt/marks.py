"""The marks in `meta` that tell what write-back wrote from what people wrote.

A mark holds a digest of what we wrote. Once someone edits that, the digest no longer matches,
and the text or the freshness is theirs.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec

from toolkit.dbt import schema

COPY_MARK = "toolkit_copy"
FRESHNESS_MARK = "toolkit_freshness"
# An edit goes unnoticed once in four billion times, and the mark still fits on a line.
_DIGEST_CHARACTERS = 8
# Several very short doc blocks could be placed in a text in countless ways.
_MAX_PLACINGS = 1000


def digest(value: object) -> str:
    """A short fingerprint of plain data. The order of keys makes no difference."""
    encoded = msgspec.json.encode(value, order="sorted")
    return hashlib.sha256(encoded).hexdigest()[:_DIGEST_CHARACTERS]


def text_digest(text: str) -> str:
    """The digest of a text's words, so that a formatter may wrap its lines anew."""
    return digest(text.split())


def is_unedited_copy(mark: Any, text: str, doc_blocks: Mapping[str, Sequence[str]]) -> bool:
    """Whether a description in the manifest is still the one that its mark was made for.

    The digest leaves out what `{{ doc() }}` brings in, so a doc block may change freely.
    `doc_blocks` has the texts for each name, since packages can use the same one.
    """
    if not isinstance(mark, dict):
        return False
    names = mark["docs"] if isinstance(mark.get("docs"), list) else []
    blocks = [[each for each in doc_blocks.get(str(name), []) if each in text] for name in names]
    own_texts = islice(_without_blocks(text, blocks), _MAX_PLACINGS)
    return all(blocks) and any(text_digest(each) == mark.get("digest") for each in own_texts)


def _without_blocks(text: str, blocks: list[list[str]]) -> Iterator[str]:
    """The text with its doc blocks taken out, in each possible way.

    There can be several, since a block's words may also occur in the text around it. `blocks`
    has, for each `doc()` call in order, the texts that it may have given.
    """
    if not blocks:
        yield text
        return
    for block in blocks[0]:
        start = -1
        while (start := text.find(block, start + 1)) >= 0:
            for rest in _without_blocks(text[start + len(block) :], blocks[1:]):
                yield f"{text[:start]} {rest}"


def freshness_mark(settings: Mapping[str, object]) -> dict[str, str]:
    """The mark for a "freshness" and perhaps a "loaded_at_field", from the YAML or the manifest."""
    # The manifest fills in what the YAML leaves out, and the struct does the same for both.
    freshness = msgspec.convert(settings["freshness"], schema.Freshness)
    return {key: digest(value) for key, value in {**settings, "freshness": freshness}.items()}


def our_freshness_keys(mark: Any, loaded_at_field: object, freshness: object) -> list[str]:
    """Which of "loaded_at_field" and "freshness" we wrote. Neither, if either has been edited."""
    try:
        now = freshness_mark({"loaded_at_field": loaded_at_field, "freshness": freshness})
    except msgspec.ValidationError:
        return []
    is_unedited = isinstance(mark, dict) and all(now.get(key) == mark[key] for key in mark)
    return [key for key in now if key in mark] if is_unedited else []
