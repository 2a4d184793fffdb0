"""The package as it is imported."""

import subprocess
import sys
from pathlib import Path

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
