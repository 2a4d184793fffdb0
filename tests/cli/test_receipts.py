"""`toolkit receipts`, `toolkit undo` by a run's name, and Ctrl-C."""

from datetime import timedelta

import pytest
from click.testing import CliRunner

import toolkit as tk
from tests.datahub.catalogue import Catalogue
from toolkit.cli import main
from toolkit.datahub.client import Client


@pytest.fixture
def cat(monkeypatch):
    with tk.sandbox() as hub:
        monkeypatch.setenv("TOOLKIT_DATAHUB_URL", hub.url)
        monkeypatch.setenv("TOOLKIT_DATAHUB_TOKEN", hub.token)
        yield Catalogue(hub)


def run(*arguments, exits=0):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == exits, result.output
    return result.output


def test_a_listed_run_is_undone_by_its_name(cat, monkeypatch):
    assert "No past runs" in run("receipts")
    first = cat.publish(cat.choice(a="sales"), cat.freshness()).path.stem
    hourly = cat.publish(cat.freshness(late=timedelta(hours=1))).path.stem
    listing = run("receipts")
    assert first in listing and "in place" in listing and hourly not in listing
    assert hourly in run("receipts", "--all")
    run("undo", first)
    assert cat.domain("a") is None and cat.listed("assertion") == []
    monkeypatch.delenv("TOOLKIT_DATAHUB_URL")
    assert "undone" in run("receipts", "receipts")


def test_ctrl_c_prints_how_to_resume_and_exits_with_130(cat, monkeypatch):
    def interrupt(*_arguments):
        raise KeyboardInterrupt

    cat.hub.plan(cat.choice(a="sales")).save("plan.json")
    with monkeypatch.context() as pressed:
        pressed.setattr(Client, "write", interrupt)
        output = run("apply", "plan.json", exits=130)
    [command] = [line for line in output.splitlines() if "--resume" in line]
    run(*command.partition("toolkit ")[2].split())
    assert cat.domain("a") == "Sales"
