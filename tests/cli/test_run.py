import re
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tests.workspace import toolkit
from toolkit.masking import secrets_in_code


def write_notebook(name, *cells):
    Path("notebooks").mkdir(exist_ok=True)
    cells = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    nbformat.write(new_notebook(cells=cells), f"notebooks/{name}.ipynb")


def test_run_writes_self_contained_reports_and_stops_at_a_failure():
    write_notebook(
        "1 good",
        "from toolkit.display.theme import nothing_to_plot; nothing_to_plot(None, 'One');",
        "nothing_to_plot(None, 'Two');",
        "import ipywidgets; ipywidgets.IntSlider()",
        "print('<' + 'script>')",
    )
    write_notebook("2 bad", "1", "import toolkit as tk; tk.load_dbt('nowhere')")
    printed = toolkit("run", exits=2)
    page = Path("1 good.html").read_text()
    assert page.count('src="data:image/png') == 2 and "&lt;script&gt;" in page
    assert not re.search(r'<script|(src|href)="http|url\(.?http', page)
    assert "2 bad.ipynb stopped at cell 2. ToolkitError: There is no dbt manifest" in printed


def test_a_report_leads_with_findings_folds_code_and_holds_no_secret(monkeypatch):
    monkeypatch.setenv("TOOLKIT_DATAHUB_TOKEN", "from-the-shell")
    write_notebook(
        "late",
        new_markdown_cell("# What is <late>?\n\nAn introduction."),
        "WAREHOUSE = 'postgresql://ann:hunter&2@db/shop'\nimport os, toolkit as tk",
        new_markdown_cell("Move the slider.", metadata={"tags": ["notebook-only"]}),
        "tk.browse({'url': [WAREHOUSE, os.environ['TOOLKIT_DATAHUB_TOKEN'], 'third']}, rows=2)",
        new_code_cell("print('3 are late.\\n', WAREHOUSE)", metadata={"tags": ["finding"]}),
    )
    assert "3 are late." in toolkit("run")
    markup = Path("late.html").read_text()
    assert not re.search("hunter|from-the-shell|slider|JupyterLab", markup)
    page = BeautifulSoup(markup, "html.parser")
    assert page.title.text == "What is <late>?" and len(page.select("details.code")) == 3
    for code in page.select("details.code"):
        code.decompose()
    words = page.main.get_text(" ", strip=True)
    assert words.startswith("What is <late>? Findings 3 are late. An introduction.")
    assert "import" not in words and "ann:***@db" in words and "third" in words


@pytest.mark.parametrize(
    "code",
    [
        "TOKEN = 's3cret'",
        'db_password: str = "s3cret"',
        "PASSWORD = ''\nTOKEN = 's3cret'",
        "password = quote_plus('s3cret')",
        "USER, PWD = 'ann', 's3cret'",
        "odbc = 'Server=db;UID=ann;PWD=s3cret;Encrypt=yes'",
        "url = 'snowflake://ann@example.org:s3cret@account/db'",
        "token = os.getenv('DATAHUB_TOKEN') or 's3cret'",
        "!datahub init --token s3cret",
        "%%writefile login.yml\nuser: ann\ntoken: s3cret",
        "%%bash\nPGPASSWORD=s3cret psql",
        "x = 1  # password: s3cret",
        "passwordProd = 's3cret'",
        "token = 's3cret' and not even Python",
        "PW = '''s3cret'''",
        "login = {'user': 'ann', 'password': 's3cret'}",
        "os.environ['PGPASSWORD'] = 's3cret'",
        "os.environ.setdefault('TOOLKIT_DATAHUB_TOKEN', 's3cret')",
        "hub = tk.connect('http://datahub:8080', 's3cret')",
        "hub = tk.connect(URL, token=f's3cret')",
        "%env TOOLKIT_DATAHUB_TOKEN=s3cret",
        "!TOOLKIT_DATAHUB_TOKEN=s3cret toolkit plan",
        "# WAREHOUSE = 'mysql://ann:s3cret@db/shop'",
        "url = 'snowflake://ann@account/db?private_key_file_pwd=s3cret&role=reader'",
        "psycopg.connect('host=db password=s3cret user=ann')",
        "aws_secret_access_key = (\n    's3cret'\n)",
    ],
)
def test_a_typed_secret_is_found(code):
    assert secrets_in_code(code) == {"s3cret"}


@pytest.mark.parametrize(
    "code",
    [
        "tk.compare_domains(project, meta_key='domain')",
        "tk.connect('http://datahub:8080/api/gms?user=a@b')",
        "TOKEN = os.environ['DATAHUB_TOKEN']",
        "hub = tk.connect(url, token=token)",
        "colours = {'pass': 'green'}",
        "passengers = 'many'",
        "url = 'postgresql://ann:${PASSWORD}@db/shop'",
    ],
)
def test_ordinary_code_holds_no_secret(code):
    assert secrets_in_code(code) == set()


@pytest.mark.parametrize("content", [None, "", '{"cells": [', "[]"])
def test_run_explains_a_missing_or_broken_notebook(content):
    if content is not None:
        Path("a.ipynb").write_text(content)
    assert ("toolkit init" if content is None else "a.ipynb is") in toolkit("run", exits=2)
