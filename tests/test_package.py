"""The package as it is imported."""

import ast
import inspect
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import toolkit

ROOT = Path(__file__).parent.parent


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


def test_every_public_name_is_in_the_api_page():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in toolkit.__all__ if f"tk.{name}" not in page] == []


def test_every_public_call_has_an_example():
    calls = [name for name in toolkit.__all__ if inspect.isfunction(getattr(toolkit, name))]
    assert [name for name in calls if ">>> " not in getattr(toolkit, name).__doc__] == []


@pytest.mark.full
def test_every_imported_package_is_declared():
    """The extras must be installed for their modules to be known."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = chain(project["dependencies"], *project["optional-dependencies"].values())
    declared = {canonicalize_name(Requirement(line).name) for line in listed}
    imported = set()
    for path in (ROOT / "toolkit").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    assert [
        module
        for module in sorted(imported - sys.stdlib_module_names - {"toolkit"})
        if declared.isdisjoint(map(canonicalize_name, providers.get(module, ())))
    ] == []
