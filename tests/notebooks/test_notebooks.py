import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from tests.workspace import NOTEBOOKS, text_of, toolkit, workspace
from toolkit.cli.run import execute


def test_the_committed_outputs_are_what_the_notebooks_give():
    """Nothing is sanitised: nbval compares every text and table as it stands."""
    paths = workspace("copy")
    nbval = [sys.executable, "-m", "pytest", "-q", "--nbval", "--nbval-current-env", *paths]
    environment = os.environ | {"MPLBACKEND": "inline"}
    run = subprocess.run(nbval, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, f"{run.stdout}\nIf the change is meant, run `make notebooks`."
    saved = {path.name for path in (paths[0].parent / "choices").iterdir()}
    assert saved >= {"domains.yml", "propagation.yml", "freshness.yml"}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_reads_well_unopened(samples, name):
    notebook = nbformat.read(samples.parents[1] / "notebooks" / f"{name}.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert code[0].metadata.tags[0] == "parameters"
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell.outputs]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output for output in outputs if output.get("name") == "stderr"]


@pytest.mark.full
@pytest.mark.parametrize("project", ["fivetran-shopify-2022", "synthetix", "schema-v04"])
def test_no_cell_is_edited_for_another_project(corpus, project):
    paths = workspace("copy", "--dbt", corpus / "dbt" / project)
    texts = [text_of(execute(path, path.stem)) for path in paths]
    assert "There is no warehouse" in texts[2]
    assert not [text for text in texts if "wrenshire" in text.lower() or "Warning" in text]


@pytest.mark.full
def test_a_warehouse_alone_is_enough(samples, monkeypatch):
    workspace("copy", "--warehouse", samples / "warehouse.duckdb")
    monkeypatch.chdir("copy")
    printed = toolkit("run")
    assert printed.count("There is no dbt project") == 3 and "12 tables" in printed
    assert "<h2" not in Path("01_domains.html").read_text().partition("</section>")[2]
