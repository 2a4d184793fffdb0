"""JupyterLab in headless Chromium: run each notebook, and use its controls."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
import requests

from tests.workspace import NOTEBOOKS, workspace

pytestmark = pytest.mark.full
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE = 120_000


@contextmanager
def jupyterlab(folder):
    """A function that opens a notebook of `folder` on a new page, in a theme."""
    from playwright.sync_api import sync_playwright

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    token, url = secrets.token_hex(), f"http://127.0.0.1:{port}"
    private = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")
    environment = os.environ | dict.fromkeys(private, str(folder / ".jupyter"))
    options = (
        f"--no-browser --allow-root --ip=127.0.0.1 --port={port} --LabApp.expose_app_in_browser=1 "
        "--LabApp.news_url= --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate "
        "--LabApp.extension_manager=readonly --log-level=ERROR"
    )
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options.split()],
        cwd=folder,
        env=environment | {"JUPYTER_TOKEN": token, "MPLBACKEND": "inline"},
    )
    try:
        wait_for(url)
        with sync_playwright() as playwright:
            chromium = shutil.which("chromium") or shutil.which("chromium-browser")
            browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)

            def open_notebook(name, theme="JupyterLab Light"):
                page = browser.new_page(viewport={"width": 1300, "height": 1100})
                page.set_default_timeout(PATIENCE)
                page.goto(f"{url}/lab/workspaces/{secrets.token_hex(4)}/tree/{name}?token={token}")
                page.wait_for_function(
                    f"{PANEL}?.sessionContext?.session?.kernel?.status == 'idle'"
                )
                command(page, "apputils:change-theme", theme=theme)
                return page

            yield open_notebook
    finally:
        server.terminate()
        server.wait()


PANEL = "window.jupyterapp?.shell.currentWidget"


def wait_for(url):
    for _ in range(600):
        try:
            return requests.get(f"{url}/api", timeout=5)
        except requests.ConnectionError:
            time.sleep(0.1)
    raise TimeoutError("JupyterLab did not start")


def command(page, name, **arguments):
    script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
    page.evaluate(script, [name, arguments])


def code_cells(page):
    cells = page.evaluate(f"{PANEL}.content.model.toJSON().cells")
    return [cell for cell in cells if cell["cell_type"] == "code"]


def show_explorer(page):
    """Scroll to the explorer's cell, which is not in the page while it is out of view."""
    page.evaluate(
        f"""() => {{
            const notebook = {PANEL}.content;
            const cell = notebook.widgets.find(c => c.model.type == "code"
                && c.model.sharedModel.source.includes(".explore("));
            return notebook.scrollToCell(cell, "start");
        }}"""
    )
    return page.locator(".jp-CodeCell", has=page.locator(".jupyter-widgets")).first


@pytest.fixture(scope="module")
def open_notebook(tmp_path_factory):
    paths = workspace(tmp_path_factory.mktemp("lab"))
    with jupyterlab(paths[0].parent) as opener:
        yield opener


def pick_another(cell):
    cell.locator("select").first.select_option(index=2)


def slide(cell):
    cell.locator(".noUi-handle").first.press("ArrowLeft")


@pytest.mark.parametrize(
    ("name", "use"), list(zip(NOTEBOOKS, [pick_another, slide, pick_another, None], strict=True))
)
def test_every_cell_runs_and_the_controls_respond(open_notebook, name, use):
    from playwright.sync_api import expect

    page = open_notebook(f"{name}.ipynb")
    command(page, "notebook:clear-all-cell-outputs")
    command(page, "notebook:run-all-cells")
    cells = code_cells(page)
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert not [o for cell in cells for o in cell["outputs"] if o["output_type"] == "error"]
    if use:
        cell = show_explorer(page)
        code, picture = cell.locator(".jp-RenderedHTML pre"), cell.locator(".jp-RenderedImage img")
        old_code, old_picture = code.inner_text(), picture.get_attribute("src")
        use(cell)
        expect(code).not_to_have_text(old_code, timeout=PATIENCE)
        expect(picture).not_to_have_attribute("src", old_picture, timeout=PATIENCE)
    command(page, "notebook:shutdown-kernel")
    page.close()
