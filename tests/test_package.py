"""The package as it is imported."""

import ast
import subprocess
import sys
from pathlib import Path

import toolkit

ROOT = Path(__file__).parent.parent
# A module may import from its own subpackage, and from those on an earlier line.
LAYERS = [
    {"collector", "errors", "urns"},
    {"files", "frames"},
    {"display"},
    {"dbt"},
    {"warehouse"},
    {"domains", "lineage", "freshness"},
    {"propagation"},
    {"datahub"},
    {"lineage_sources"},
    {"choices"},
    {"cli"},
]


def run(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def test_importing_loads_nothing_heavy_and_opens_no_connection():
    script = """
import sys
events = []
network = ("socket.connect", "socket.getaddrinfo")
sys.addaudithook(lambda event, _: event in network and events.append(event))
import toolkit
print(sorted({"datahub", "matplotlib", "pandas", "polars", "sqlglot"} & set(sys.modules)))
import matplotlib
before = dict.copy(matplotlib.rcParams)
from toolkit import *
print(events, dict.copy(matplotlib.rcParams) == before)
"""
    assert run(sys.executable, "-c", script) == "[]\n[] True\n"


def test_imports_run_one_way():
    rank = {name: number for number, layer in enumerate(LAYERS) for name in layer}
    for path in (ROOT / "toolkit").rglob("*.py"):
        own = path.relative_to(ROOT / "toolkit").parts[0].removesuffix(".py")
        for statement in ast.walk(ast.parse(path.read_text())):
            if isinstance(statement, ast.ImportFrom) and statement.module.startswith("toolkit."):
                other = statement.module.split(".")[1]
                assert other == own or rank[other] < rank[own], f"{path} imports {other}"


def test_every_public_name_is_in_the_api_page():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in toolkit.__all__ if f"tk.{name}" not in page] == []
