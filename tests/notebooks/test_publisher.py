"""Whether `04_publish` writes, and where."""

from pathlib import Path

import pytest

import toolkit as tk
from tests.dbt.manifests import node, write_project
from tests.workspace import toolkit, workspace


@pytest.fixture
def work():
    models = [node(name, meta={"domain": name}) for name in ("sales", "stock")]
    toolkit("init", ".", "--dbt", write_project("target", *models))
    return tk.open_workspace()


@pytest.fixture
def server(work, monkeypatch):
    with tk.sandbox(work.project) as hub:
        monkeypatch.setenv("TOOLKIT_DATAHUB_URL", hub.url)
        monkeypatch.setenv("TOOLKIT_DATAHUB_TOKEN", hub.token)
        yield hub


def with_a_domain(hub):
    return hub.domains()["label"].count()


def test_a_rehearsal_takes_the_defaults_and_leaves_no_receipt(work):
    publisher = work.publisher()
    publisher.publish(publisher.plan(), allowed=False)
    assert with_a_domain(publisher.hub) == 2 and not work.receipts.exists()


@pytest.mark.parametrize(
    ("is_saved", "allowed", "reason"),
    [(False, True, "no choice is saved"), (True, False, "PUBLISH"), (True, "False", "PUBLISH")],
)
def test_a_real_server_needs_a_saved_choice_and_permission(work, server, is_saved, allowed, reason):
    if is_saved:
        work.edit_domains().save()
    publisher = work.publisher()
    assert reason in repr(publisher.publish(publisher.plan(), allowed))
    assert with_a_domain(server) == 0


def test_a_plan_from_before_an_edit_or_for_another_server_is_refused(work, server, monkeypatch):
    editor = work.edit_domains()
    editor.save()
    publisher = work.publisher()
    plan = publisher.plan()
    editor.change(lambda choice: choice.move("stock", None))
    editor.save()
    with pytest.raises(tk.ToolkitError, match="out of date"):
        publisher.publish(plan, True)
    publisher.publish(publisher.plan(), True)
    assert with_a_domain(server) == 1
    monkeypatch.delenv("TOOLKIT_DATAHUB_URL")
    with pytest.raises(tk.ToolkitError, match="has changed"):
        publisher.publish(publisher.plan(), True)


def test_a_run_is_undone_by_name_from_another_publisher(work, server):
    work.edit_domains().save()
    first = work.publisher()
    first.publish(first.plan(), True)
    later = tk.open_workspace().publisher()
    with pytest.raises(tk.ToolkitError, match="has no run"):
        later.undo("yesterday")
    later.undo(later.runs().frame["run"][0])
    assert with_a_domain(server) == 0 and "undone" in later.runs().frame["state"]
    assert "in place" not in first.runs().frame["state"]


def test_many_removals_wait_for_permission():
    models = [node(f"m{number}", meta={"domain": f"d{number % 2}"}) for number in range(30)]
    work = tk.open_workspace(dbt=write_project("target", *models))
    publisher = work.publisher()
    publisher.publish(publisher.plan(), True)
    editor = work.edit_domains()
    editor.change(lambda choice: choice.rename("d0", None))
    editor.save()
    publisher.publish(publisher.plan(), True)
    assert with_a_domain(publisher.hub) == 30
    publisher.publish(publisher.plan(allow_removals=True), True)
    assert with_a_domain(publisher.hub) == 15


def test_toolkit_run_writes_only_with_publish(work, server):
    work.edit_domains().save()
    notebook = workspace(".", "--dbt", "target", PUBLISH=True)[3]
    assert "only with --publish" in toolkit("run", notebook)
    assert with_a_domain(server) == 0
    toolkit("run", notebook, "--publish")
    assert with_a_domain(server) == 2 and server.token not in Path("04_publish.html").read_text()
