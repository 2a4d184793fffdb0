"""Comparing, choosing, drawing and checking domains. The large inputs have 150 domains."""

import toolkit as tk
from benchmarks.harness import case, command
from benchmarks.inputs import SAMPLES, dbt_project
from toolkit.domains import load_choice

SIZES = (60, 2_000, 20_000)


def loaded(nodes):
    # The first use of a library sets it up, which a notebook pays for once.
    tk.compare_domains(tk.load_dbt(SAMPLES / "target")).choose()
    return tk.load_dbt(dbt_project(nodes))


@case("compare_domains", SIZES, "nodes")
def compare(nodes):
    project = loaded(nodes)
    yield lambda: tk.compare_domains(project)


@compare.peer("load_dbt")
def load(nodes):
    folder = dbt_project(nodes)
    loaded(SIZES[0])
    yield lambda: tk.load_dbt(folder)


def on_comparison(name, call):
    @case(name, SIZES, "nodes")
    def setup(nodes):
        comparison = tk.compare_domains(loaded(nodes))
        yield lambda: call(comparison)


on_comparison("Comparison evidence", lambda c: (c.verdicts, c.coverage, c.agreement, repr(c)))
on_comparison("Comparison.choose", lambda c: c.choose(subdomains=True))


@case("domains.load_choice", SIZES, "nodes")
def reload(nodes):
    project = loaded(nodes)
    path = tk.compare_domains(project).choose(steward=SAMPLES / "domains.csv").save("domains.yml")
    yield lambda: load_choice(path, project)


@case("DomainChoice.drift", SIZES, "nodes")
def drift(nodes):
    choice = tk.compare_domains(loaded(nodes)).choose()
    earlier = tk.load_dbt(dbt_project(nodes // 2))
    yield lambda: choice.drift(earlier)


def plotted(name, method):
    @case(name, SIZES, "nodes")
    def setup(nodes):
        comparison = tk.compare_domains(loaded(nodes))
        plot = method(comparison)
        tk.load_dbt(SAMPLES / "target").plot().figure.canvas.draw()
        yield lambda: plot().figure.canvas.draw()


plotted("Comparison.plot", lambda c: c.plot)
plotted("Comparison.plot_agreement", lambda c: c.plot_agreement)
plotted("Comparison.plot_split", lambda c: c.plot_split)
plotted("DomainChoice.plot", lambda c: c.choose().plot)
plotted("DomainChoice.plot_flow", lambda c: c.choose().plot_flow)
plotted("Drift.plot", lambda c: c.choose("fqn").drift(c.choose("tag")).plot)


@case("DomainChoice.move", (800, 2_000, 20_000), "nodes")
def move(nodes):
    choice = tk.compare_domains(loaded(nodes)).choose()
    yield lambda: repr(choice.move("path:models/housing/rents", "finance"))


@case("toolkit check", SIZES, "nodes")
def check(nodes):
    folder = dbt_project(nodes)
    options = ["--allow", "conflicts", "--dbt", folder, "--against", folder]
    yield lambda: command("toolkit", "check", *options)
