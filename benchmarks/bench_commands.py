"""Starting up, the notebooks from end to end, and what every result can do."""

import os

import toolkit as tk
from benchmarks.harness import case, command, released
from benchmarks.inputs import SAMPLES, dbt_project
from tests.workspace import workspace

NOW = "2026-03-10T09:30:00Z"


@case("python -c 'import toolkit'", (1,), "run")
def importing(_size):
    yield lambda: command("python", "-c", "import toolkit")


@case("toolkit init", (1,), "run")
def init(_size):
    yield lambda: command("toolkit", "init", "work")


@case("toolkit run, four notebooks", (60, 600, 6_000), "nodes")
def run(nodes):
    warehouse = SAMPLES / "warehouse.duckdb"
    workspace(".", "--dbt", dbt_project(nodes), "--warehouse", warehouse, NOW=NOW)
    yield lambda: command("toolkit", "run")


@run.peer("the first release", sizes=(6_000,))
def run_as_released(nodes):
    os.environ["PYTHONPATH"] = str(released())
    settings = {"DBT": str(dbt_project(nodes)), "EARLIER": None}
    command("python", "-c", f"from tests.workspace import workspace; workspace('.', **{settings})")
    yield lambda: command("toolkit", "run")


def editor_case(name, move):
    """The time from a control's change to the new picture, after one move to warm up."""

    def setup(nodes):
        editor = getattr(tk.open_workspace(dbt=dbt_project(nodes), choices="."), f"edit_{name}")()
        move(editor.controls, first=True)
        yield lambda: move(editor.controls, first=False)

    case(f"{name} editor, one control", (60, 800, 8_000), "nodes")(setup)


def reorder(controls, first):
    controls["First"].value = "fqn" if first else "tag"


def slide(controls, first):
    controls["Depth"].value = 3 if first else 12


editor_case("domains", reorder)
editor_case("propagation", slide)


@case("freshness editor, one control", (12,), "tables")
def freshness_editor(_tables):
    inputs = {"warehouse": SAMPLES / "warehouse.duckdb", "now": NOW, "choices": "."}
    table = tk.open_workspace(**inputs).edit_freshness().controls["Table"]
    table.value = "raw.tenancies"
    yield lambda: setattr(table, "value", "raw.bus_arrivals")


@case("load_choices: domains and propagation", (60, 2_000, 20_000), "nodes")
def choices(nodes):
    project = tk.load_dbt(dbt_project(nodes))
    tk.compare_domains(project).choose().save("domains.yml")
    tk.propagate(tk.Lineage()).save("propagation.yml")
    yield lambda: tk.load_choices(".", project)


@case("show, HTML and to_pandas", (60, 2_000, 20_000), "nodes")
def display(nodes):
    project = tk.load_dbt(dbt_project(nodes))
    project.groups.to_pandas()
    yield lambda: (tk.show(project.nodes)._repr_html_(), project._repr_html_(), project.to_pandas())
