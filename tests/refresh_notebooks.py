"""Refreshes the notebooks' committed outputs, from a temporary copy, and the README's picture."""

import os
import tempfile
from pathlib import Path

import nbformat

import toolkit as tk
from tests.workspace import workspace
from toolkit.cli.run import execute

ROOT = Path(__file__).parent.parent
WIDGET = "application/vnd.jupyter.widget-view+json"

if __name__ == "__main__":
    os.environ.pop("TOOLKIT_DATAHUB_URL", None)
    with tempfile.TemporaryDirectory() as folder:
        for path in workspace(folder):
            notebook = execute(path, path.stem)
            for output in (o for cell in notebook.cells for o in cell.get("outputs", ())):
                # Without a kernel the controls would show as an error, not as their hint.
                output.get("data", {}).pop(WIDGET, None)
            nbformat.write(notebook, ROOT / "notebooks" / path.name)
    lineage = tk.column_lineage(tk.load_dbt(ROOT / "data/samples/target"))
    ax = tk.sweep(lineage, max_propagation_depth=range(1, 11)).plot()
    ax.figure.savefig(ROOT / "docs/coverage.png", dpi=80, metadata={"Software": None})
