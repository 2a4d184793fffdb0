"""Shows a widget while a kernel runs, and a static copy to every other reader."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from IPython.display import DisplayHandle
    from ipywidgets import Widget

# `toolkit run` sets this: nobody will use a widget, and a table cannot be paged.
REPORT_VARIABLE = "TOOLKIT_REPORT"
# The widget carries this style, so the static copy after it is hidden only while the widget works.
# Long names wrap, so that they push no column of a table out of view.
_STYLE = """<style>
.jp-OutputArea-child:has(.toolkit-live) + .jp-OutputArea-child { display: none; }
.toolkit-live td { overflow-wrap: anywhere; min-width: 6em; }
</style>"""


def is_report() -> bool:
    """Whether the notebook is being run for an HTML report."""
    return bool(os.environ.get(REPORT_VARIABLE))


def display_live(
    widget: Callable[[], "Widget"], hint: str, static: dict[str, str]
) -> "DisplayHandle":
    """Display a widget and its static copy, and return the handle that updates the copy.

    Args:
        widget: Makes the widget, if anyone can use it.
        hint: What stands in its place where there is no kernel.
        static: The copy, as Jupyter's bundle of MIME types.
    """
    from IPython.display import display

    if not is_report():
        import ipywidgets

        style = ipywidgets.HTML(_STYLE, layout={"display": "none"})
        box = ipywidgets.VBox([style, widget()])
        box.add_class("toolkit-live")
        display({**box._repr_mimebundle_(), "text/plain": hint}, raw=True)
    handle: DisplayHandle = display(static, raw=True, display_id=True)
    return handle
