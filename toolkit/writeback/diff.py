"""One file's edit, and its unified diff."""

from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from io import StringIO
from typing import NamedTuple


class FileEdit(NamedTuple):
    """`name` is the path from the project's folder, and `before` is None for a new file."""

    name: str
    before: bytes | None
    after: bytes
    # The runs of lines that the edit did not touch.
    kept: list[Match]

    def diff_lines(self) -> Iterator[str]:
        # str.splitlines would also break at form feeds and Unicode's line separators.
        old, new = (list(StringIO((each or b"").decode())) for each in (self.before, self.after))
        yield "--- /dev/null\n" if self.before is None else f"--- a/{self.name}\n"
        yield f"+++ b/{self.name}\n"
        for hunk in _KnownMatches(old, new, self.kept).get_grouped_opcodes():
            (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
            yield f"@@ -{_range(old_start, old_end)} +{_range(new_start, new_end)} @@\n"
            for kind, old_start, old_end, new_start, new_end in hunk:
                yield from _signed(" " if kind == "equal" else "-", old[old_start:old_end])
                if kind != "equal":
                    yield from _signed("+", new[new_start:new_end])


class _KnownMatches(SequenceMatcher[str]):
    """difflib's own search takes minutes on a long file whose lines repeat, as YAML's do."""

    def __init__(self, old: list[str], new: list[str], kept: list[Match]) -> None:
        super().__init__(a=old, b=new)
        self._matches = []
        for run in kept:
            # A run's first line may have gained or lost the byte-order mark, its last a line break.
            lines = range(run.size)
            same = [line for line in lines if old[run.a + line] == new[run.b + line]]
            if same:
                self._matches.append(Match(run.a + same[0], run.b + same[0], len(same)))
        self._matches.append(Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[Match]:
        return self._matches


def _range(start: int, end: int) -> str:
    """Lines count from 1, but an empty range names the line before it."""
    return f"{start + 1},{end - start}" if end > start else f"{start},0"


def _signed(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        ending = "" if line.endswith("\n") else "\n\\ No newline at end of file\n"
        yield sign + line + ending
