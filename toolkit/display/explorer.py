"""Controls above a picture, with the line of code that reproduces what is shown."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from io import BytesIO

import ipywidgets
import matplotlib.pyplot as plt
from IPython.display import DisplayHandle, display
from matplotlib.axes import Axes

from toolkit.display.table import plain_html
from toolkit.errors import ToolkitError


@dataclass(frozen=True)
class View:
    """What one setting of the controls shows."""

    code: str
    axes: Axes


class Explorer:
    """Calls `view` with the value of each control, by name, whenever one changes.

    The picture and the code are ordinary outputs that get updated, not widgets, so they stay in
    the saved notebook and in its HTML, where there is no kernel.
    """

    def __init__(self, view: Callable[..., View], **controls: ipywidgets.ValueWidget) -> None:
        self.view = view
        self.controls = controls
        self._outputs: list[DisplayHandle] = []
        for control in controls.values():
            control.style.description_width = "initial"
            control.observe(self._refresh, names="value")

    def render(self) -> tuple[str, bytes]:
        """The code and the PNG picture for the current setting."""
        view = self.view(**{name: control.value for name, control in self.controls.items()})
        figure = view.axes.get_figure(root=True)
        assert figure is not None
        picture = BytesIO()
        figure.savefig(picture, format="png", pil_kwargs={"compress_level": 3})
        plt.close(figure)
        return view.code, picture.getvalue()

    def _contents(self) -> list[dict[str, str]]:
        """The two outputs, as Jupyter's bundles of MIME types."""
        try:
            text, png = self.render()
            picture = {"image/png": b64encode(png).decode()}
        except ToolkitError as error:
            # Raised inside a control's callback, it would go to the log and leave the old picture.
            text, picture = str(error), {"text/plain": ""}
        return [
            {"text/plain": text, "text/html": plain_html(f"<pre>{escape(text)}</pre>")},
            picture,
        ]

    def _refresh(self, _change: object) -> None:
        for output, content in zip(self._outputs, self._contents(), strict=False):
            output.update(content, raw=True)

    def _ipython_display_(self) -> None:
        controls = ipywidgets.Box(list(self.controls.values()), layout={"flex_flow": "row wrap"})
        hint = "Run this cell in JupyterLab to use the controls."
        display({**controls._repr_mimebundle_(), "text/plain": hint}, raw=True)
        self._outputs = [display(each, raw=True, display_id=True) for each in self._contents()]
