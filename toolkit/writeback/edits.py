"""The planned edits to a dbt project, to look at and then apply."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import polars as pl

from toolkit.display import Preview, Result, count
from toolkit.errors import ToolkitError
from toolkit.files import write_file
from toolkit.writeback.diff import FileEdit
from toolkit.writeback.outcomes import PROBLEMS, Action, Subject
from toolkit.writeback.yaml_file import read_if_exists

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_BARS = 20
_NOUNS = {Subject.DESCRIPTION: "description", Subject.FRESHNESS: "freshness check"}


@dataclass(frozen=True, repr=False, eq=False)
class DbtEdits(Result):
    """Edits to a dbt project's YAML files. Nothing is written until `apply`.

    Attributes:
        frame: A row for each description or freshness check that changes or is skipped: `file`,
            `table`, `column`, `subject`, `action` (add, update, withdraw, skip), `text`, `reason`.
        root: The project's folder.
    """

    frame: pl.DataFrame
    root: Path
    _notes: tuple[str, ...]
    _edits: tuple[FileEdit, ...]

    @property
    def files(self) -> list[str]:
        """The files that change, as paths from `root`."""
        return [edit.name for edit in self._edits]

    @property
    def problems(self) -> pl.DataFrame:
        """The skips that leave the project out of date, or not known to be up to date."""
        return self.frame.filter(pl.col("reason").is_in([str(each) for each in PROBLEMS]))

    @cached_property
    def diff(self) -> str:
        """The edits as a unified diff that `git apply` takes in `root`; empty if there are none."""
        return "".join(line for edit in self._edits for line in edit.diff_lines())

    def apply(self) -> list[Path]:
        """Write the edits: all of them or, if a file has changed since planning, none.

        Returns:
            The files that were written. Applying the same edits again writes nothing.

        >>> project = tk.load_dbt("data/samples/target")
        >>> reach = tk.propagate(tk.column_lineage(project))
        >>> written = tk.plan_dbt(project, reach, root="data/samples/project").apply()
        >>> tk.plan_dbt(project, reach, root="data/samples/project").diff
        ''
        """
        pending = [edit for edit in self._edits if self._is_pending(edit)]
        written: list[FileEdit] = []
        try:
            for edit in pending:
                _replace(self.root / edit.name, edit.after)
                written.append(edit)
        except (ToolkitError, KeyboardInterrupt):
            for edit in written:
                _replace(self.root / edit.name, edit.before)
            raise
        return [self.root / edit.name for edit in written]

    def summary(self) -> str:
        changes = Counter(self.frame.filter(pl.col("action") != "skip")["action", "subject"].rows())
        listed = [
            f"{action} {count(changes[action, subject], noun)}"
            for action in Action
            for subject, noun in _NOUNS.items()
            if changes[action, subject]
        ]
        if self._edits:
            what = ", ".join(listed) or "rearrange earlier copies"
            lines = [f"Edits to {count(len(self._edits), 'dbt YAML file')}: {what}."]
        else:
            lines = ["There is nothing to change in the dbt project's YAML."]
        skips = Counter(self.frame.filter(action="skip")["reason"]).most_common()
        lines += [f"Skipped {number:,}: {reason}" for reason, number in skips]
        return "\n".join([*lines, *self._notes])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw what is added, updated, withdrawn and skipped in each file, and return the axes.

        With many files, each bar is a folder, and the smallest share the last bar.

        >>> project = tk.load_dbt("data/samples/target")
        >>> reach = tk.propagate(tk.column_lineage(project))
        >>> ax = tk.plan_dbt(project, reach, root="data/samples/project").plot()
        """
        from toolkit.display import bar_chart, theme

        places = self.frame["file"].fill_null("(no file)").to_list()
        if len(set(places)) > _MAX_BARS:
            places = [f"{PurePosixPath(file).parent}/" for file in places]
        labels = [place for place, _ in Counter(places).most_common()]
        if len(labels) > _MAX_BARS:
            shown, others = labels[: _MAX_BARS - 1], labels[_MAX_BARS - 1 :]
            rest = count(len(others), "other folder")
            labels, places = [*shown, rest], [each if each in shown else rest for each in places]
        sizes = Counter(zip(places, self.frame["action"], strict=True))
        series = {str(action): [sizes[label, action] for label in labels] for action in Action}
        unit, colours = "descriptions and freshness checks", {"skip": theme.PALE}
        return bar_chart(ax, self.finding().rstrip("."), labels, series, unit=unit, colours=colours)

    def _is_pending(self, edit: FileEdit) -> bool:
        path = self.root / edit.name
        content = read_if_exists(path)
        # A link that has appeared since could lead out of the project.
        if path.resolve() != path or content not in (edit.before, edit.after):
            raise ToolkitError(
                f"{path} has changed since these edits were planned, so nothing was written. "
                "Plan them again."
            )
        return content != edit.after

    def _preview(self) -> Preview:
        shown = self.frame.select("table", "column", "action", "text", "reason")
        return Preview(shown, rows=5, rest=".frame holds them all, and .diff the edits")


def _replace(path: Path, content: bytes | None) -> None:
    """Give a file this content and keep its permissions or, with None, delete it."""
    if content is None:
        path.unlink()
    elif path.exists():
        mode = path.stat().st_mode
        write_file(path, content).chmod(mode)
    else:
        write_file(path, content)
