"""One copied description, and how it is written into the entry of a column or a table."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from toolkit.dbt import marks, templates
from toolkit.writeback.entries import Entry, get_mark, put, remove_mark, set_mark
from toolkit.writeback.outcomes import Obstacle, Skip
from toolkit.writeback.yaml_file import YamlFile


@dataclass(frozen=True)
class Copy:
    """A description as it stands in the YAML, and the name of the column that it comes from.

    With persist_docs, dbt also stores the copy as a comment in the warehouse. Such a copy is
    withdrawn in two steps. First its template becomes empty, so that dbt clears the comment while
    the mark still says that the comment is ours. Once the comment has gone, the mark goes too.
    """

    template: str
    origin: str

    def says_the_same_as(self, other: "Copy") -> bool:
        """dbt drops a file's last line break, so an origin gains one when we add lines below it."""
        texts = {templates.unescape(each.template).rstrip() for each in (self, other)}
        return self.origin == other.origin and len(texts) == 1

    def mark(self) -> dict[str, Any]:
        return {"from": templates.escape(self.origin), **_fingerprint(self.template)}


# Many columns have copies of one text.
@lru_cache(maxsize=1024)
def _fingerprint(template: str) -> dict[str, Any]:
    """The part of a mark that changes if the description is edited."""
    names = templates.doc_names(template)
    digest = marks.text_digest(templates.own_text(template))
    return {"docs": names, "digest": digest} if names else {"digest": digest}


def copy_in(entry: Entry) -> Copy | None:
    """Our copy in this entry, unless there is none or someone has edited it."""
    mark = get_mark(entry, marks.COPY_MARK)
    if not isinstance(mark, dict):
        return None
    template = str(entry.get("description") or "")
    if {key: mark[key] for key in ("docs", "digest") if key in mark} != _fingerprint(template):
        return None
    return Copy(template, templates.unescape(str(mark.get("from"))))


def is_peoples(entry: Entry) -> bool:
    """Whether someone wrote this entry's description, or edited or emptied our copy."""
    has_text = str(entry.get("description") or "").strip() != ""
    return (has_text or get_mark(entry, marks.COPY_MARK) is not None) and not copy_in(entry)


def is_wholly_ours(entry: Entry) -> bool:
    """Whether we added this entry for the sake of its copy, and nobody has added to it since."""
    return bool(copy_in(entry)) and get_mark(entry, marks.COPY_MARK).get("entry") == _digest(entry)


def write_copy(
    file: YamlFile,
    entry: Entry,
    copy: Copy | None,
    *,
    in_config: bool,
    is_column: bool = False,
    is_new: bool = False,
) -> None:
    """Put a copy into an entry or, with None, take ours out. `is_new` if we add the entry too."""
    current = copy_in(entry)
    if copy and copy == current:
        return
    if is_peoples(entry):
        raise Skip(Obstacle.DESCRIBED)
    # Many projects list their columns with `description: ""`, which withdrawing puts back.
    old_mark = get_mark(entry, marks.COPY_MARK)
    was_empty = "was_empty" in old_mark if current else "description" in entry
    if copy is None:
        if current:
            remove_mark(file, entry, marks.COPY_MARK)
            entry["description"] = ""
            if not was_empty:
                del entry["description"]
        return
    file.prepare_to_edit(entry)
    mark = copy.mark()
    if was_empty:
        mark["was_empty"] = True
    if is_new or is_wholly_ours(entry):
        mark["entry"] = _digest(entry)
    set_mark(file, entry, marks.COPY_MARK, mark, in_config=in_config, is_column=is_column)
    put(entry, "description", copy.template)


def _digest(entry: Entry) -> str:
    """The digest of all that an entry holds besides its description and our mark."""
    return marks.digest(repr(_without_copy(entry)))


def _without_copy(entry: Entry) -> list[tuple[str, object]]:
    """The sorted pairs, less any that are empty: `config` and `meta` may hold only the mark."""
    pairs = [
        (str(key), _without_copy(value) if isinstance(value, dict) else value)
        for key, value in entry.items()
        if key not in ("description", marks.COPY_MARK)
    ]
    return sorted((pair for pair in pairs if pair[1]), key=lambda pair: pair[0])
