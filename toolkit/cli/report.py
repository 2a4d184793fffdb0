"""An executed notebook as one HTML page, for someone who does not read code.

Three cell tags shape it. The first line of a `finding` cell's output goes in the list at the top.
A `notebook-only` cell, such as a note on the controls, is left out. And if a `missing-input` cell
gives any output, that is the finding, and the report ends there.
"""

import copy
import re
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from typing import Any

from bs4 import BeautifulSoup
from nbconvert import HTMLExporter

from toolkit.masking import mask, secrets_in_code, secrets_in_environment, secrets_in_text

_WIDGET = "application/vnd.jupyter.widget-view+json"


def render_report(notebook: Any, name: str) -> str:
    """The page, which fetches nothing from the web. `name` is its title if it has no heading."""
    shown = copy.deepcopy(notebook)
    shown.cells = [cell for cell in _up_to_the_end(shown) if "notebook-only" not in _tags(cell)]
    for cell in shown.cells:
        if cell.cell_type == "code":
            cell.outputs = [out for out in cell.outputs if _WIDGET not in out.get("data", {})]
    title = _take_title(shown) or name
    template = files("toolkit.cli").joinpath("report.html.j2").read_text(encoding="utf-8")
    exporter = HTMLExporter(
        template_name="basic",
        raw_template=template,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    resources = {"title": escape(title), "findings": list(map(escape, findings_of(notebook)))}
    page: str = exporter.from_notebook_node(shown, resources)[0]
    return page


def findings_of(notebook: Any) -> list[str]:
    """The first line that each `finding` cell gave."""
    cells = [
        cell for cell in _up_to_the_end(notebook) if {"finding", "missing-input"} & _tags(cell)
    ]
    texts = [
        output.get("text") or output.get("data", {}).get("text/plain", "")
        for cell in cells
        for output in cell.get("outputs", [])[-1:]
    ]
    return [text.strip().partition("\n")[0] for text in texts if text.strip()]


def secrets_of(notebook: Any) -> set[str]:
    """The passwords and tokens typed in the cells, and those in the environment."""
    secrets = secrets_in_environment()
    for cell in notebook.cells:
        secrets |= (secrets_in_code if cell.cell_type == "code" else secrets_in_text)(cell.source)
    return secrets


def mask_notebook(notebook: Any, secrets: set[str]) -> None:
    """Hide the secrets in every cell, and in any output that repeats one."""
    for cell in notebook.cells:
        cell.source = mask(cell.source, secrets)
        for output in cell.get("outputs", []):
            if "text" in output:
                output.text = mask(output.text, secrets)
            if "traceback" in output:
                output.traceback = [mask(line, secrets) for line in output.traceback]
            for kind, content in output.get("data", {}).items():
                if kind == "text/html":
                    output.data[kind] = _mask_html(content, secrets)
                elif kind.startswith("text/"):
                    output.data[kind] = mask(content, secrets)


def _mask_html(markup: str, secrets: set[str]) -> str:
    """Only text and links are changed, since a password can be a word such as `table`."""
    if not any(secret in markup or escape(secret) in markup for secret in secrets):
        return markup
    page = BeautifulSoup(markup, "html.parser")
    for text in page.find_all(string=True):
        text.replace_with(mask(str(text), secrets))
    for link in page.find_all(href=True):
        link["href"] = mask(str(link["href"]), secrets)
    return str(page)


def _take_title(notebook: Any) -> str | None:
    """Remove the first top-level heading, which the page puts above the findings."""
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and (heading := re.match(r"\s*# +(.+)", cell.source)):
            cell.source = cell.source[heading.end() :]
            return heading[1].strip()
    return None


def _up_to_the_end(notebook: Any) -> Iterator[Any]:
    for cell in notebook.cells:
        yield cell
        if "missing-input" in _tags(cell) and cell.get("outputs"):
            return


def _tags(cell: Any) -> set[str]:
    return set(cell.metadata.get("tags", []))
