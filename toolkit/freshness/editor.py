"""The editor of the freshness checks, above the picture of one table."""

from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING, Protocol, Self

from ipywidgets import HTML, Dropdown, Text, Widget

from toolkit.display import Editor, Savable, plain_html, row, theme
from toolkit.errors import ToolkitError
from toolkit.freshness.result import Freshness
from toolkit.freshness.timing import span_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class EditableSurvey(Savable, Protocol):
    """What the editor needs of a `Survey`, which opens it and so cannot be imported here."""

    @property
    def results(self) -> dict[str, Freshness]: ...
    @property
    def errors(self) -> dict[str, str]: ...
    def __iter__(self) -> Iterator[Freshness]: ...
    def with_column(self, table: str, column: str) -> Self: ...
    def with_thresholds(self, table: str, warn_after: str, error_after: str | None) -> Self: ...
    def with_fitted_rule(self, table: str) -> Self: ...
    def without_check(self, table: str) -> Self: ...
    def refit(self, table: str) -> Self: ...


class FreshnessEditor(Editor[EditableSurvey]):
    """Sets a table's column and limits, or retires its check."""

    @property
    def table(self) -> Freshness | None:
        """The result for the picked table; None if there is none, or it could not be measured."""
        return self.choice.results.get(self._picked)

    def plot(self) -> "Axes":
        """The picked table's arrivals, and the alarms that its rule would have raised."""
        if self.table:
            return self.table.plot()
        return theme.nothing_to_plot(None, f"{self._picked or 'The warehouse'} has nothing to show")

    @property
    def _statuses(self) -> dict[str, str]:
        """Each table's status, starting with the one that most needs attention."""
        measured = {result.table: result.status.words for result in self.choice}
        return measured | dict.fromkeys(self.choice.errors, "failed")

    @property
    def _picked(self) -> str:
        return str(
            self._controls["Table"].value
            if "Table" in self._controls
            else next(iter(self._statuses), "")
        )

    def _lay_out(self) -> list[Widget]:
        if not self._statuses:
            return []
        table = Dropdown(
            description="Table", options=list(self._statuses), layout={"width": "30em"}
        )
        self._control(table, redraws=True)
        column = self._control(
            Dropdown(description="Column"), lambda survey, to: survey.with_column(table.value, to)
        )
        warn, fail = (
            Text(
                description=label,
                placeholder=hint,
                continuous_update=False,
                layout={"width": "15em"},
            )
            for label, hint in (("Warn after", "such as 6h"), ("Fail after", "twice that"))
        )

        def with_typed_limits(survey: EditableSurvey, _typed: str) -> EditableSurvey:
            if warn.value.strip():
                return survey.with_thresholds(table.value, warn.value, fail.value.strip() or None)
            if fail.value.strip():
                raise ToolkitError("“Fail after” needs a “Warn after”. Type that one first.")
            return survey.with_fitted_rule(table.value)

        self._controls["Rule"] = HTML()
        return [
            row(table, column),
            row(
                self._control(warn, with_typed_limits),
                self._control(fail, with_typed_limits),
                self._button("Use the schedule", lambda s: s.with_fitted_rule(table.value)),
                self._button("Fit it again", lambda survey: survey.refit(table.value)),
                self._button("Retire the check", lambda s: s.without_check(table.value)),
            ),
            self._controls["Rule"],
        ]

    def _set_controls(self) -> None:
        if not self._statuses:
            return
        controls, picked, result = self._controls, self._picked, self.table
        tables = self._statuses.items()
        controls["Table"].options = [(f"{table} ({status})", table) for table, status in tables]
        controls["Table"].value = picked
        candidates = [result.checked, *result.frame["column"]] if result else []
        controls["Column"].options = list(dict.fromkeys(filter(None, candidates)))
        controls["Column"].value = result and result.checked
        # The boxes stay empty under a schedule, since flat limits are then not the rule.
        warn, fail = (
            (result.warn_after, result.error_after)
            if result and result.has_own_limits
            else (None, None)
        )
        controls["Warn after"].value = span_text(warn) if warn else ""
        # Filling in the default would overwrite what someone has begun to type there.
        controls["Fail after"].value = span_text(fail) if warn and fail and fail != 2 * warn else ""
        summary = result.summary() if result else self.choice.errors[picked]
        lines = "<br>".join(map(escape, summary.splitlines()))
        controls["Rule"].value = plain_html(f'<div style="line-height:1.6">{lines}</div>')
