"""A temporary workspace, as `toolkit init` writes it."""

from pathlib import Path

import nbformat
from click.testing import CliRunner

from toolkit.cli import main

NOTEBOOKS = ["01_domains", "02_propagation", "03_freshness", "04_publish"]


def toolkit(*arguments, exits=0):
    """What a command printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == exits, result.output
    return result.output


def workspace(folder, *flags, **settings):
    """The notebooks' paths, in order, with `settings` added to the end of each settings cell."""
    toolkit("init", folder, *flags)
    paths = [Path(folder).absolute() / "notebooks" / f"{name}.ipynb" for name in NOTEBOOKS]
    for path in paths if settings else ():
        notebook = nbformat.read(path, as_version=4)
        (cell,) = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", ()))
        cell.source += "".join(f"\n{name} = {value!r}" for name, value in settings.items())
        nbformat.write(notebook, path)
    return paths


def text_of(notebook):
    """All the text that an executed notebook's cells gave."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return "\n".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs)
