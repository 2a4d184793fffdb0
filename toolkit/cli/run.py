"""`toolkit run`: execute the notebooks without a browser, into reports."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from toolkit.errors import ToolkitError
from toolkit.files import MEGABYTE, read_bytes, write_file

_MAX_NOTEBOOK_BYTES = 100 * MEGABYTE


@click.command()
@click.argument("notebooks", nargs=-1, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--output",
    default=".",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the reports. By default, this one.",
)
@click.option(
    "--publish",
    is_flag=True,
    help="Let a notebook with PUBLISH = True write to the server in TOOLKIT_DATAHUB_URL.",
)
def run(notebooks: tuple[Path, ...], output: Path, publish: bool) -> None:
    """Execute NOTEBOOKS (by default notebooks/*.ipynb) in order, into one HTML report each."""
    from toolkit.cli.report import findings_of, render_report
    from toolkit.display import REPORT_VARIABLE

    paths = notebooks or sorted(Path("notebooks").glob("*.ipynb")) or sorted(Path().glob("*.ipynb"))
    if not paths:
        raise ToolkitError(
            f"There are no notebooks in {Path.cwd()}. "
            "Run `toolkit init DIR`, then `toolkit run` in that folder."
        )
    variables = {REPORT_VARIABLE: "1"} | ({} if publish else {"TOOLKIT_READ_ONLY": "1"})
    for number, path in enumerate(paths, start=1):
        started = time.monotonic()
        notebook = execute(path, f"[{number}/{len(paths)}] {path.stem}", variables)
        report = write_file(output / f"{path.stem}.html", render_report(notebook, path.stem))
        for finding in findings_of(notebook):
            click.echo(f"  {finding}")
        click.echo(f"Wrote {report} in {time.monotonic() - started:.0f} s")


def execute(path: Path, label: str, variables: Mapping[str, str] | None = None) -> Any:
    """The notebook at `path` with fresh outputs and no secrets. The file is left as it is."""
    import nbformat
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError, DeadKernelError

    from toolkit.cli.report import mask_notebook, secrets_of
    from toolkit.masking import mask

    try:
        content = read_bytes(path, "notebook", _MAX_NOTEBOOK_BYTES).decode("utf-8-sig")
        notebook = nbformat.reads(content, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise ToolkitError(f"{path} is cut off or is not a notebook. Restore it.") from None
    secrets = secrets_of(notebook)
    # With no kernel folders to search, this interpreter is the only kernel.
    only_ours = KernelSpecManager(kernel_dirs=[])
    kernel = AsyncKernelManager(kernel_spec_manager=only_ours, transport_encryption="auto")
    # Another backend would drop the plots, and progress bars would litter the report.
    environment = {**os.environ, "MPLBACKEND": "inline", "TQDM_DISABLE": "1", **(variables or {})}
    with click.progressbar(length=len(notebook.cells), label=label, show_eta=False) as bar:
        client = NotebookClient(
            notebook,
            km=kernel,
            record_timing=False,
            store_widget_state=False,
            on_cell_start=lambda **_: bar.update(1),
        )
        try:
            client.execute(cwd=str(path.parent), env=environment, cleanup_kc=True)
        except (CellExecutionError, DeadKernelError) as error:
            cause = str(error)
            if isinstance(error, CellExecutionError):
                cause = f"{error.ename}: {error.evalue}"
            raise ToolkitError(
                f"{path} stopped at cell {bar.pos}. {mask(cause, secrets)}\n"
                "Check toolkit.yml, or open the notebook in JupyterLab."
            ) from None
    mask_notebook(notebook, secrets)
    return notebook
