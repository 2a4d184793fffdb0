"""An editor: controls that change one choice, a picture of it, and a way to save it."""

import difflib
import os
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import cached_property
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

import ipywidgets

from toolkit.display.live import display_live
from toolkit.display.result import Notice
from toolkit.display.table import plain_html
from toolkit.errors import ToolkitError
from toolkit.files import StrPath, as_path, read_text

if TYPE_CHECKING:
    from IPython.display import DisplayHandle
    from matplotlib.axes import Axes


class Savable(Protocol):
    """A result that holds a decision."""

    def finding(self) -> str: ...

    def save(self, path: StrPath) -> Path: ...


Choice = TypeVar("Choice", bound=Savable)


class Editor(ABC, Generic[Choice]):
    """Holds `choice`, and replaces it whenever a control is used.

    The controls are then set from the new choice, so the screen cannot say one thing while
    `choice` and the saved file say another. A subclass lays out the controls, sets them from the
    choice, and draws it.
    """

    def __init__(self, choice: Choice) -> None:
        self.choice = choice
        self._path: Path | None = None
        self._file_text = ""
        self._is_saved = False
        self._controls: dict[str, Any] = {}
        self._is_updating = False
        self._status = ipywidgets.HTML()
        self._picture = ipywidgets.Image(format="png", layout={"align_self": "flex-start"})
        self._static_copy: DisplayHandle | None = None

    @abstractmethod
    def _lay_out(self) -> list[ipywidgets.Widget]:
        """Make the controls with `_control` and `_button`, and arrange them in rows."""

    def _lay_out_below(self) -> list[ipywidgets.Widget]:
        """Any rows that go under the picture."""
        return []

    @abstractmethod
    def _set_controls(self) -> None:
        """Make each control show what `choice` holds."""

    @abstractmethod
    def plot(self) -> "Axes":
        """Draw the choice as it stands, and return the axes."""

    @property
    def controls(self) -> dict[str, Any]:
        """Each widget, by its label."""
        _ = self._panel
        return self._controls

    def keep_in(self, path: StrPath, is_saved: bool = False) -> Self:
        """Name the choice's file. `is_saved` says that the choice is just what the file holds."""
        self._path = as_path(path).absolute()
        self._file_text, self._is_saved = _text_of(self._path), is_saved
        return self

    def change(self, edit: Callable[[Choice], Choice]) -> None:
        """Replace the choice from code, as a control does. `edit` gives the new from the old."""
        edited = edit(self.choice)
        self._is_saved &= edited is self.choice
        self.choice = edited
        self._update()

    def save(self, path: StrPath | None = None) -> Notice:
        """Write the choice to its file, or to `path`, and return what changed there."""
        target = as_path(path).absolute() if path else self._path
        if target is None:
            raise ToolkitError("This editor has no file yet. Name one: save('choices/NAME.yml').")
        name, before = os.path.relpath(target), _text_of(target)
        if target == self._path and before != self._file_text:
            raise ToolkitError(
                f"{name} has changed since this editor read it, so it was not replaced. "
                "Run the cell that opens the editor again, to start from the file as it is now."
            )
        if not (self._is_saved and target == self._path):
            self.choice.save(target)
        if self._path in (None, target):
            self.keep_in(target, is_saved=True)
        self._show_status()
        if (after := _text_of(target)) == before:
            return Notice(f"{name} is unchanged.")
        lines = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="")
        changes = ["..." if line.startswith("@@") else line for line in list(lines)[3:]]
        return Notice(f"Saved {name}." if before else f"Created {name}.", "\n".join(changes))

    def _control(
        self,
        widget: Any,
        edit: Callable[[Choice, Any], Choice] | None = None,
        redraws: bool = False,
    ) -> Any:
        """Register a widget under its description.

        With `edit`, which takes the choice and the widget's value, it changes the choice. With
        `redraws` it changes only what is shown. With neither, it is an input for a button.
        """
        self._controls[widget.description] = widget
        widget.style.description_width = "initial"
        if edit:
            widget.observe(lambda moved: self._respond(lambda c: edit(c, moved.new)), "value")
        elif redraws:
            widget.observe(lambda _: self._respond(lambda choice: choice), "value")
        return widget

    def _button(
        self, label: str, edit: Callable[[Choice], Choice], empties: Sequence[Any] = ()
    ) -> ipywidgets.Button:
        """A button that changes the choice, and then empties the boxes that it has read."""

        def edit_and_empty(choice: Choice) -> Choice:
            edited = edit(choice)
            for box in empties:
                box.value = ""
            return edited

        button = ipywidgets.Button(description=label, layout={"width": "auto"})
        button.on_click(lambda _: self._respond(edit_and_empty))
        self._controls[label] = button
        return button

    def _respond(self, edit: Callable[[Choice], Choice]) -> None:
        if self._is_updating:
            return
        try:
            self.change(edit)
        except ToolkitError as error:
            # Raised inside a callback, it would go only to the log. The controls move back.
            self._update_controls()
            self._show_status(_problem_html(str(error)))

    def _save_from_button(self, _button: object) -> None:
        try:
            self._show_status(self.save()._repr_html_())
        except ToolkitError as error:
            self._show_status(_problem_html(str(error)))

    @cached_property
    def _panel(self) -> ipywidgets.VBox:
        above, below = self._lay_out(), self._lay_out_below()
        save = self._controls["Save"] = ipywidgets.Button(
            description="Save", button_style="primary", layout={"width": "6em", "flex": "none"}
        )
        save.on_click(self._save_from_button)
        self._update_controls()
        self._show_status()
        status = [save, self._status] if self._path else [self._status]
        return ipywidgets.VBox([*above, row(*status), self._picture, *below])

    def _update(self) -> None:
        if self._controls:
            self._update_controls()
        static = self._draw()
        if self._static_copy:
            self._static_copy.update(static, raw=True)
        self._show_status()

    def _update_controls(self) -> None:
        self._is_updating = True
        try:
            self._set_controls()
        finally:
            self._is_updating = False

    def _draw(self) -> dict[str, str]:
        """Redraw the picture, and return its static copy."""
        from matplotlib.pyplot import close

        figure = self.plot().get_figure(root=True)
        assert figure is not None
        png = BytesIO()
        # Light compression is several times quicker, and the picture does not travel far.
        figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
        close(figure)
        self._picture.value = png.getvalue()
        return {"text/plain": repr(self), "image/png": b64encode(png.getvalue()).decode()}

    def _show_status(self, extra_html: str = "") -> None:
        state = "Saved." if self._is_saved else "Not saved yet."
        finding = f"<b>{escape(self.choice.finding())}</b> {state if self._path else ''}"
        self._status.value = plain_html(f'<div style="line-height:1.6">{finding}{extra_html}</div>')

    def __repr__(self) -> str:
        return self.choice.finding()

    def _ipython_display_(self) -> None:
        hint = "Run this cell in JupyterLab to use the controls."
        self._static_copy = display_live(lambda: self._panel, hint, self._draw())


def row(*widgets: ipywidgets.Widget) -> ipywidgets.Box:
    """Controls side by side, wrapping on a narrow screen."""
    layout = {"flex_flow": "row wrap", "align_items": "center", "grid_gap": "0 0.8em"}
    return ipywidgets.Box(widgets, layout=layout)


def _text_of(path: Path) -> str:
    return read_text(path, "choice") if path.is_file() and path.stat().st_size else ""


def _problem_html(message: str) -> str:
    return f'<div role="alert" style="color:var(--jp-error-color1, #b00)">{escape(message)}</div>'
