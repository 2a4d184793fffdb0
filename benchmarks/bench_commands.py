"""Starting up, the notebooks from end to end, and what every result can do."""

import toolkit as tk
from benchmarks.harness import case, command
from benchmarks.inputs import dbt_project
from tests.workspace import workspace


@case("python -c 'import toolkit'", (1,), "run")
def importing(_size):
    yield lambda: command("python", "-c", "import toolkit")


@case("toolkit init", (1,), "run")
def init(_size):
    yield lambda: command("toolkit", "init", "work")


@case("toolkit run, four notebooks", (60, 600, 6_000), "nodes")
def run(nodes):
    workspace(".", DBT=str(dbt_project(nodes)), EARLIER=None)
    yield lambda: command("toolkit", "run")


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
