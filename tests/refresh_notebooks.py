"""Runs the notebooks in a temporary copy, and keeps their outputs in the checkout."""

import os
import tempfile
from pathlib import Path

import nbformat

from tests.workspace import workspace
from toolkit.cli.notebooks import execute

WIDGET = "application/vnd.jupyter.widget-view+json"

if __name__ == "__main__":
    os.environ.pop("TOOLKIT_DATAHUB_URL", None)
    with tempfile.TemporaryDirectory() as folder:
        for path in workspace(folder):
            notebook = execute(path, path.stem)
            for output in (o for cell in notebook.cells for o in cell.get("outputs", ())):
                # Without a kernel the controls would show as an error, not as their hint.
                output.get("data", {}).pop(WIDGET, None)
            nbformat.write(notebook, Path(__file__).parent.parent / "notebooks" / path.name)
