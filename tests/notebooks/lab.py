"""JupyterLab in headless Chromium, on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import requests

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE = 120_000
PANEL = "jupyterapp.shell.currentWidget"


class Notebook:
    """One open notebook. A cell is named by a piece of its code."""

    def __init__(self, page):
        self.page = page
        self._wait_for_kernel()

    def _wait_for_kernel(self):
        kernel = f"window.jupyterapp && {PANEL}?.sessionContext?.session?.kernel"
        self.page.wait_for_function(f"({kernel})?.status == 'idle'")

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def cells(self):
        return self.page.evaluate(f"{PANEL}.content.model.toJSON().cells")

    def _index(self, code):
        sources = [c["source"] if c["cell_type"] == "code" else "" for c in self.cells()]
        if code in sources:
            return sources.index(code)
        return next(index for index, source in enumerate(sources) if code in source)

    def go_to(self, code):
        """Select a cell and scroll to it, since it is not in the page while it is out of view."""
        index = self._index(code)
        self.page.evaluate(
            f"""async () => {{
                {PANEL}.content.deselectAll();
                {PANEL}.content.activeCellIndex = {index};
                await {PANEL}.content.scrollToItem({index}, "start");
            }}"""
        )
        return self.page.locator(f'.jp-Cell[data-windowed-list-index="{index}"]')

    def type_over(self, old, new):
        """Replace some code, as a person would in the cell that holds it."""
        model = f"{PANEL}.content.model.cells.get({self._index(old)}).sharedModel"
        script = f"([a, b]) => {model}.setSource({model}.getSource().replace(a, b))"
        self.page.evaluate(script, [old, new])

    def run(self, code, below=False):
        self.go_to(code)
        self.command("notebook:run-all-below" if below else "notebook:run-cell")

    def run_all(self):
        self.command("notebook:clear-all-cell-outputs")
        self.command("notebook:run-all-cells")
        assert self.errors() == []

    def errors(self):
        outputs = [output for cell in self.cells() for output in cell.get("outputs", ())]
        return [output["traceback"] for output in outputs if output["output_type"] == "error"]

    def text(self, code):
        outputs = self.cells()[self._index(code)]["outputs"]
        return "\n".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs)

    def reload(self):
        self.command("docmanager:save")
        self.page.reload()
        self._wait_for_kernel()

    def close(self):
        self.page.evaluate(f"{PANEL}.sessionContext.shutdown()")
        self.page.close()


@contextmanager
def jupyterlab(folder, **variables):
    """A function that opens a notebook under `folder` on a new page. Kernels get `variables`."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    token, url = secrets.token_hex(), f"http://127.0.0.1:{port}"
    private = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")
    environment = os.environ | dict.fromkeys(private, str(folder / ".jupyter")) | variables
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
                page = browser.new_page(viewport={"width": 1400, "height": 1500})
                page.set_default_timeout(PATIENCE)
                # Everything must work offline.
                page.route(lambda asked: not asked.startswith(url), lambda route: route.abort())
                page.goto(f"{url}/lab/workspaces/{secrets.token_hex(4)}/tree/{name}?token={token}")
                notebook = Notebook(page)
                notebook.command("apputils:change-theme", theme=theme)
                return notebook

            yield open_notebook
    finally:
        server.terminate()
        server.wait()


def wait_for(url):
    for _ in range(1200):
        try:
            return requests.get(f"{url}/api", timeout=30)
        except requests.ConnectionError:
            time.sleep(0.1)
    raise TimeoutError("JupyterLab did not start")
