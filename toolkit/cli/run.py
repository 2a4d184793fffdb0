"""`toolkit init` and `toolkit run`: get the notebooks, and run them without a browser."""

import os
import time
from pathlib import Path
from typing import Any

import click

from toolkit.errors import ToolkitError
from toolkit.files import read_bytes, write_file

_PACKAGE = Path(__file__).resolve().parent.parent
_MAX_NOTEBOOK_BYTES = 100 * 2**20
# JupyterLab's look, without the scripts that it would fetch from the web.
_TEMPLATE = """{% extends "lab/index.html.j2" %}
{% block html_head_js %}{% endblock %}
{% block html_head_js_mathjax %}{% endblock %}
{% block html_head_js_mermaidjs %}{% endblock %}
{% block data_widget_view %}{% endblock %}
"""


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write the notebooks and the samples into FOLDER. Files that are there already stay."""
    # A wheel carries them inside the package; in a checkout they lie beside it.
    starter = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parent
    for source in sorted([*starter.glob("notebooks/*.ipynb"), *starter.glob("data/samples/**/*")]):
        if source.is_file() and source.suffix != ".pyc":
            target = folder / source.relative_to(starter)
            if not target.exists():
                write_file(target, source.read_bytes())
            elif target.read_bytes() != source.read_bytes():
                click.echo(f"Kept your {target}")
    click.echo(f"The notebooks and samples are in {folder}.")
    click.echo("There, run `jupyter lab notebooks`, or `toolkit run` for HTML reports.")


@click.command()
@click.argument("notebooks", nargs=-1, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--output",
    default=".",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the reports. By default, this one.",
)
def run(notebooks: tuple[Path, ...], output: Path) -> None:
    """Execute NOTEBOOKS (by default notebooks/*.ipynb) in order, into one HTML file each."""
    from nbconvert import HTMLExporter

    paths = notebooks or sorted(Path("notebooks").glob("*.ipynb")) or sorted(Path().glob("*.ipynb"))
    if not paths:
        raise ToolkitError(
            f"There are no notebooks in {Path.cwd()}. "
            "Run `toolkit init DIR`, then `toolkit run` in that folder."
        )
    exporter = HTMLExporter(raw_template=_TEMPLATE, exclude_output_prompt=True)
    for number, path in enumerate(paths, start=1):
        started = time.monotonic()
        notebook = execute(path, f"[{number}/{len(paths)}] {path.stem}")
        page, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": path.stem}})
        report = write_file(output / f"{path.stem}.html", page)
        click.echo(f"Wrote {report} in {time.monotonic() - started:.0f} s")


def execute(path: Path, label: str) -> Any:
    """The notebook at `path` with fresh outputs. The file itself is left as it is."""
    import nbformat
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError, DeadKernelError

    try:
        content = read_bytes(path, "notebook", _MAX_NOTEBOOK_BYTES).decode("utf-8-sig")
        notebook = nbformat.reads(content, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise ToolkitError(f"{path} is cut off or is not a notebook. Restore it.") from None
    # With no kernel folders to search, this interpreter is the only kernel.
    only_ours = KernelSpecManager(kernel_dirs=[])
    kernel = AsyncKernelManager(kernel_spec_manager=only_ours, transport_encryption="auto")
    # Another backend would drop the plots, and progress bars would litter the report.
    environment = os.environ | {"MPLBACKEND": "inline", "TQDM_DISABLE": "1"}
    with click.progressbar(length=len(notebook.cells), label=label, show_eta=False) as bar:
        client = NotebookClient(
            notebook,
            km=kernel,
            record_timing=False,
            store_widget_state=False,
            on_cell_start=lambda **_: bar.update(1),
        )
        try:
            return client.execute(cwd=str(path.parent), env=environment, cleanup_kc=True)
        except (CellExecutionError, DeadKernelError) as error:
            cause = str(error)
            if isinstance(error, CellExecutionError):
                cause = f"{error.ename}: {error.evalue}"
            raise ToolkitError(
                f"{path} stopped at cell {bar.pos}. {cause}\n"
                "Open it in JupyterLab, and check its settings cell first."
            ) from None
