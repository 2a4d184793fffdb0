"""From a control in JupyterLab to the choice file, and on to the server."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

import toolkit as tk
from tests.notebooks.lab import jupyterlab, wait_for
from tests.workspace import workspace

pytestmark = pytest.mark.full
ROOT = Path(__file__).parents[2]
# Each notebook shows its editor in a cell that holds only this.
EDITOR = "editor"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return workspace(tmp_path_factory.mktemp("lab"))[0].parent


@pytest.fixture(scope="module")
def server(samples):
    """To the notebooks this is a real server, since they reach it through its URL."""
    with tk.sandbox(tk.load_dbt(samples / "target")) as hub:
        yield hub


@pytest.fixture(scope="module")
def open_notebook(folder, server):
    login = {"TOOLKIT_DATAHUB_URL": server.url, "TOOLKIT_DATAHUB_TOKEN": server.token}
    with jupyterlab(folder.parent, **login) as opener:
        yield lambda name: opener(f"notebooks/{name}.ipynb")


def saved(folder, name):
    return yaml.safe_load((folder / "choices" / f"{name}.yml").read_text())


def use(cell, action):
    """Use a control, and wait until the picture has followed."""
    from playwright.sync_api import expect

    picture = cell.locator("img.widget-image")
    before = picture.get_attribute("src")
    action()
    expect(picture).not_to_have_attribute("src", before)


def test_make_lab_starts_as_any_user_with_toolkit_on_the_path(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    (tmp_path / "jupyter_server_config.py").write_text(
        f"import shutil; open({str(tmp_path / 'which')!r}, 'w').write(shutil.which('toolkit'))\n"
        f"c.ServerApp.ip, c.ServerApp.port, c.LabApp.open_browser = '127.0.0.1', {port}, False\n"
    )
    private = dict.fromkeys(("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR"), str(tmp_path))
    environment = os.environ | private | {"PATH": os.defpath}
    make = ["make", "--old-file=.venv/base", "lab"]
    with subprocess.Popen(make, cwd=ROOT, env=environment, start_new_session=True) as lab:
        try:
            assert wait_for(f"http://127.0.0.1:{port}").ok
        finally:
            os.killpg(lab.pid, signal.SIGTERM)
    assert (tmp_path / "which").read_text().endswith(".venv/bin/toolkit")


def test_a_moved_table_is_saved_and_a_hand_edit_survives(open_notebook, folder):
    notebook = open_notebook("01_domains")
    notebook.run_all()
    cell = notebook.go_to(EDITOR)
    cell.get_by_label("Table or folder").fill("council_scorecard")
    cell.get_by_label("goes to").fill("housing")
    use(cell, cell.get_by_role("button", name="Move", exact=True).click)
    notebook.run("domains = editor.choice", below=True)
    assert saved(folder, "domains")["overrides"] == {"council_scorecard": "housing"}
    assert "+  council_scorecard: housing" in notebook.text("editor.save()")

    file = folder / "choices/domains.yml"
    typed = file.read_text().replace("overrides:\n", "overrides:\n  wards: education  # Ask Jo\n")
    file.write_text(typed)
    notebook.run_all()
    assert file.read_text() == typed and "unchanged" in notebook.text("editor.save()")
    notebook.close()


def test_limits_and_decisions_are_saved_also_after_a_reload(open_notebook, folder):
    notebook = open_notebook("02_propagation")
    notebook.run_all()
    first = saved(folder, "propagation")["max_propagation_depth"]
    notebook.reload()
    cell = notebook.go_to(EDITOR)
    for _ in range(first - 3):
        use(cell, lambda: cell.locator(".noUi-handle").first.press("ArrowLeft"))
    proposal = cell.locator("tbody tr td").first
    name = proposal.inner_text()
    proposal.click()
    use(cell, cell.get_by_role("button", name="Accept").click)
    notebook.run("reach = editor.choice", below=True)
    choice = saved(folder, "propagation")
    assert choice["max_propagation_depth"] == 3 and name in choice["accept"]
    notebook.close()


def test_typed_limits_and_a_retired_check_are_saved_without_dbt(open_notebook, folder):
    notebook = open_notebook("03_freshness")
    notebook.run_all()
    cell = notebook.go_to(EDITOR)
    use(cell, cell.get_by_role("button", name="Retire the check").click)
    table = cell.get_by_label("Table", exact=True)
    use(cell, lambda: table.select_option(label="raw.tenancies (fresh)"))
    cell.get_by_label("Warn after").fill("30h")
    cell.get_by_label("Fail after").fill("2d")
    cell.get_by_label("Fail after").press("Enter")
    cell.get_by_text("warn after 1 d 6 h, fail after 2 d").wait_for()
    notebook.run("survey = editor.choice", below=True)
    checks = saved(folder, "freshness")["tables"]
    assert checks["raw.clinic_visits"]["column"] is None
    assert [checks["raw.tenancies"][key] for key in ("warn_after", "error_after")] == ["1d6h", "2d"]

    notebook.type_over("DBT = settings.dbt", "DBT = None")
    notebook.run_all()
    assert "12 tables" in notebook.text("survey = editor.choice")
    assert saved(folder, "freshness")["tables"] == checks
    notebook.close()


def test_what_was_saved_is_published_only_when_asked_and_can_be_undone(open_notebook, server):
    """This follows the three tests above, whose choices it publishes."""

    def domain_of(table):
        domains = server.domains()
        return domains.filter(domains["urn"].str.contains(f":dbt,.*[.]{table},"))["label"].to_list()

    notebook = open_notebook("04_publish")
    notebook.type_over("PUBLISH = False", "PUBLISH = True")
    for code in ("PUBLISH = True", "open_workspace", "workspace.publisher()", "publisher.plan("):
        notebook.run(code)
    notebook.type_over("PUBLISH = True", "PUBLISH = False")
    notebook.run("PUBLISH = False")
    notebook.run("publisher.publish(")
    assert "Nothing was written" in notebook.text("publisher.publish(")
    assert server.domains()["label"].count() == 0

    notebook.type_over("PUBLISH = False", "PUBLISH = True")
    notebook.run("PUBLISH = True")
    notebook.run("publisher.publish(")
    assert domain_of("council_scorecard") == ["Housing"] and domain_of("wards") == ["Education"]
    notebook.run("tk.browse(plan.frame)")
    plan = notebook.go_to("tk.browse(plan.frame)")
    plan.get_by_label("Search:").fill("assertionInfo tenancies")
    plan.locator(".toolkit-live td", has_text="warn after 1 d 6 h, fail after 2 d").wait_for()
    notebook.close()

    notebook = open_notebook("04_publish")
    notebook.type_over("undo(None)", "undo(publisher.runs().main['run'][0])")
    notebook.run_all()
    assert "undone" in notebook.text("publisher.undo(")
    assert server.domains()["label"].count() == 0
    notebook.close()
