from pathlib import Path

import pytest
from click.testing import CliRunner

import toolkit as tk
from tests.datahub.catalogue import Catalogue
from tests.datahub.proxy import proxy
from toolkit.cli import main


@pytest.fixture
def cat(monkeypatch):
    with tk.sandbox() as hub:
        monkeypatch.setenv("TOOLKIT_DATAHUB_URL", hub.url)
        monkeypatch.setenv("TOOLKIT_DATAHUB_TOKEN", hub.token)
        cat = Catalogue(hub)
        cat.choice(a="sales").save("choices/domains.yml")
        cat.dbt = ["--dbt", str(cat.project(a="sales", b="stock"))]
        yield cat


def run(*arguments, exits=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result.output


def test_plan_apply_and_undo(cat):
    assert "4 changes" in run("plan", *cat.dbt)
    run("plan", *cat.dbt, "--check", exits=1)
    assert cat.domain("a") is None
    assert cat.hub.token not in run("apply", *cat.dbt)
    assert "nothing to do" in run("apply", *cat.dbt) + run("plan", *cat.dbt, "--check")
    [receipt] = map(str, Path("receipts").iterdir())
    run("undo", receipt, "--dry-run")
    assert cat.domain("a") == "Sales"
    run("undo", receipt)
    assert cat.domain("a") is None
    run("apply", "--resume", receipt)
    assert cat.domain("a") == "Sales"


def test_other_peoples_edits_are_findings(cat):
    run("plan", *cat.dbt, "--save", "plan.json", "--export", "changes.json")
    cat.set_domain("a", "Hand")
    assert "Plan again" in run("apply", "plan.json", "--receipt", "receipt.json", exits=1)
    assert "spared" in run("undo", "receipt.json", exits=1)
    assert (cat.domain("a"), cat.domain("b")) == ("Hand", None)


def test_errors_exit_with_2(cat):
    assert "nothing to publish" in run("apply", *cat.dbt, "--choices", "elsewhere", exits=2)
    assert "Cannot read the receipt" in run("undo", "absent.json", exits=2)
    assert "Give one of" in run("apply", "plan.json", "--overwrite", exits=2)


def test_a_saved_file_never_picks_the_server(cat, monkeypatch):
    with proxy(cat.hub.url) as recorded:
        receipt = tk.connect(recorded.url, cat.hub.token).plan(cat.choice(a="sales")).apply()
        recorded.seen.clear()
        monkeypatch.delenv("TOOLKIT_DATAHUB_URL")
        assert "Name the server" in run("undo", str(receipt.path), exits=2)
        assert recorded.seen == []


def test_a_table_that_cannot_be_measured_is_a_finding(cat):
    Path("choices/freshness.yml").write_text(
        "{format: toolkit/freshness, version: 1, tables: {orders: {column: at}}}"
    )
    assert "no --warehouse" in run("plan", *cat.dbt)
    Path("renamed.csv").write_text("id,at\n1,2026-01-01\n")
    planned = run("plan", *cat.dbt, "--warehouse", "renamed.csv", "--save", "plan.json")
    assert "There is no table 'orders'" in planned
    assert "last result: orders" in run("apply", "plan.json", exits=1)
    assert cat.domain("a") == "Sales"


def test_a_fault_of_our_own_is_not_a_finding(cat, monkeypatch):
    monkeypatch.setattr("toolkit.workspace.Workspace.load_choices", lambda *_, **__: 1 / 0)
    assert "ZeroDivisionError" in run("apply", *cat.dbt, exits=2)
