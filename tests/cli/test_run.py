import re
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner

from toolkit.cli import main


def toolkit(*arguments):
    return CliRunner().invoke(main, arguments)


def write_notebook(name, *sources):
    Path("notebooks").mkdir(exist_ok=True)
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), f"notebooks/{name}.ipynb")


def test_init_keeps_what_the_user_changed():
    assert toolkit("init", "my folder").exit_code == 0
    edited = Path("my folder/notebooks/01_domains.ipynb")
    edited.write_text("mine")
    Path("my folder/data/samples/recipe.yml").unlink()
    assert f"Kept your {edited}\n" in toolkit("init", "my folder").output
    assert edited.read_text() == "mine"
    assert Path("my folder/data/samples/recipe.yml").exists()


def test_run_writes_self_contained_reports_and_stops_at_a_failure():
    write_notebook(
        "1 good",
        "from toolkit.display.theme import nothing_to_plot; nothing_to_plot(None, 'One');",
        "nothing_to_plot(None, 'Two');",
        "import ipywidgets; ipywidgets.IntSlider()",
        "print('<' + 'script>')",
    )
    write_notebook("2 bad", "1", "import toolkit as tk; tk.load_dbt('nowhere')")
    result = toolkit("run")
    page = Path("1 good.html").read_text()
    assert page.count('src="data:image/png') == 2 and "&lt;script&gt;" in page
    assert not re.search(r'<script|(src|href)="http|url\(.?http', page)
    assert result.exit_code == 2
    assert "2 bad.ipynb stopped at cell 2. ToolkitError: There is no dbt manifest" in result.output


@pytest.mark.parametrize("content", [None, "", '{"cells": [', "[]"])
def test_run_explains_a_missing_or_broken_notebook(content):
    if content is not None:
        Path("a.ipynb").write_text(content)
    result = toolkit("run")
    assert result.exit_code == 2
    assert ("toolkit init" if content is None else "a.ipynb is") in result.output
