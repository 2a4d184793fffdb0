from datetime import timedelta
from pathlib import Path

import duckdb
import pytest
from click.testing import CliRunner

import toolkit as tk
from tests.datahub.catalogue import NOW, Catalogue, model, write_package
from tests.datahub.proxy import proxy
from tests.dbt.manifests import node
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
    assert "There is no table 'orders'" in run("apply", "plan.json", exits=1)
    assert cat.domain("a") == "Sales"


def test_a_fault_of_our_own_is_not_a_finding(cat, monkeypatch):
    monkeypatch.setattr("toolkit.workspace.load_choices", lambda *_, **__: 1 / 0)
    assert "ZeroDivisionError" in run("apply", *cat.dbt, exits=2)


def test_many_removals_wait_for_a_review(cat):
    tables = "abcdefghijkl"
    Catalogue(cat.hub, tables)
    whole = ["--dbt", str(cat.project(**dict.fromkeys(tables, "sales")))]
    emptied = ["--dbt", str(cat.project(**dict.fromkeys(tables) | {"a": "stock"}))]
    run("apply", *whole)
    assert "11 of the 12 domain assignments" in run("apply", *emptied, exits=1)
    assert (cat.domain("a"), cat.domain("b")) == ("Stock", "Sales")
    assert "--allow-removals" in run("plan", *emptied, "--save", "plan.json")
    for allowed in (["plan.json"], [*emptied, "--allow-removals"]):
        run("apply", *allowed)
        assert cat.domain("b") is None
        run("apply", *whole)


def test_the_notes_of_the_results_are_printed(cat):
    cat.choice({"overrides": {"c": "stock"}}, a="sales", c=None).save("choices/domains.yml")
    for command in ("plan", "apply"):
        printed = run(command, *cat.dbt)
        assert "match no table" in printed and "No catalog" in printed


def test_a_manifest_that_lacks_a_table_fails_although_the_table_has_no_domain(cat, monkeypatch):
    with tk.sandbox(tk.load_dbt(cat.project(a="sales", b=None))) as hub:
        monkeypatch.setenv("TOOLKIT_DATAHUB_URL", hub.url)
        monkeypatch.setenv("TOOLKIT_DATAHUB_TOKEN", hub.token)
        run("apply", "--dbt", str(cat.project(a="sales", b=None)))
        assert "dbt:b" in run("apply", "--dbt", str(cat.project(a="sales")), exits=1)


class Feeds:
    """The source a, and the model b that is made from it, checked in the database `db`."""

    def __init__(self, cat):
        self.cat = cat
        self.dbt = self.manifest()
        project = tk.load_dbt(self.dbt)
        survey = tk.survey_freshness(self.warehouse("db"), project=project, now=NOW)
        for table in survey.frame["table"]:
            survey = survey.with_thresholds(table, "3h", "24h")
        survey.save("choices/freshness.yml")
        Path("choices/domains.yml").unlink()

    def manifest(self, **fields):
        reads = {"depends_on": {"nodes": ["source.shop.a"]}}
        nodes = node("a", "source"), node("b", **reads, **fields)
        return str(write_package("shop", *nodes, adapter="duckdb"))

    def warehouse(self, name):
        with duckdb.connect(f"{name}.duckdb") as database:
            for table in "ab":
                hours = (
                    "range(timestamp '2026-02-01', timestamp '2026-03-10 09:10', interval 1 hour)"
                )
                database.execute(f"create table {table} as select range as loaded_at from {hours}")
        return f"{name}.duckdb"

    def apply(self, *flags, hours=0, dbt=None, warehouse="db.duckdb", exits=0):
        now = (NOW + timedelta(hours=hours)).isoformat()
        named = ["--warehouse", warehouse] if warehouse else []
        return run("apply", "--dbt", dbt or self.dbt, "--now", now, *named, *flags, exits=exits)

    def results(self):
        """The results of each table's check, newest first."""
        by_table = {}
        for urn in self.cat.listed("assertion"):
            events = self.cat.graph.get_timeseries_values(urn, model.AssertionRunEventClass, {})
            table = events[0].asserteeUrn.split(",")[1][-1]
            by_table[table] = [event.result.type for event in events]
        return by_table


@pytest.fixture
def feeds(cat):
    feeds = Feeds(cat)
    feeds.apply("--threads", "2")
    assert feeds.results() == {"a": ["SUCCESS"], "b": ["SUCCESS"]}
    return feeds


def test_late_tables_are_printed_and_can_fail_the_run(feeds):
    feeds.apply("--fail-on", "warn", hours=1)
    feeds.apply("--fail-on", "stale", hours=6)
    feeds.apply("--fail-on", "warn", hours=7, exits=1)
    late = [line.split() for line in feeds.apply(hours=30).splitlines()]
    root, held_up = (words for words in late if words[1:2] == ["stale"])
    assert (root[0], held_up[0]) == ("a", "b") and "a" in held_up[-1]
    feeds.apply("--fail-on", "stale", hours=31, exits=1)
    assert feeds.results()["a"][:3] == ["FAILURE", "FAILURE", "SUCCESS"]


def test_a_table_that_cannot_be_measured_does_not_keep_its_pass(feeds):
    with duckdb.connect("db.duckdb") as database:
        database.execute("drop table b")
    feeds.apply(hours=1, exits=1)
    assert feeds.results() == {"a": ["SUCCESS", "SUCCESS"], "b": ["ERROR", "SUCCESS"]}


def test_a_warehouse_that_is_out_of_reach_does_not_keep_its_passes(feeds):
    Path("db.duckdb").write_text("Not a database.")
    feeds.apply(hours=1, exits=1)
    assert feeds.results() == {"a": ["ERROR", "SUCCESS"], "b": ["ERROR", "SUCCESS"]}


def test_a_dev_warehouse_writes_nothing_on_production(feeds):
    with duckdb.connect(feeds.warehouse("dev")) as database:
        database.execute("drop table b")
    assert "dev" in feeds.apply(hours=30, warehouse="dev.duckdb", exits=2)
    assert feeds.results() == {"a": ["SUCCESS"], "b": ["SUCCESS"]}


def test_a_dev_manifest_fails_the_run(feeds):
    assert "was not run" in feeds.apply(hours=1, dbt=feeds.manifest(schema="dbt_ana"), exits=1)
    assert feeds.results()["b"] == ["SUCCESS"]


def test_a_published_check_must_be_run_or_retired(feeds):
    def save(tables):
        text = "{format: toolkit/freshness, version: 1, tables: {main.a: %s}}"
        Path("choices/freshness.yml").write_text(text % tables)

    limits = "{column: loaded_at, warn_after: 3h, error_after: 24h}"
    save(limits)
    assert "dbt:b: Its published check was not run" in feeds.apply(hours=1, exits=1)
    save(limits + ", main.b: {column: null}")
    feeds.apply(hours=1)
    assert list(feeds.results()) == ["a"]


def test_leaving_freshness_out_takes_a_word(feeds, cat):
    cat.choice(a="sales").save("choices/domains.yml")
    assert "was not run" in feeds.apply(warehouse=None, exits=1)
    assert "was not run" in run("plan", "--dbt", feeds.dbt, "--save", "plan.json")
    assert "was not run" in run("apply", "plan.json", exits=1)
    feeds.apply("--only", "domains", hours=1)
    run("plan", "--dbt", feeds.dbt, "--check")
    assert feeds.results()["a"] == ["SUCCESS"]
    assert "no table to judge" in feeds.apply("--only", "domains", "--fail-on", "warn", exits=2)


def test_another_project_neither_reports_on_our_check_nor_answers_for_it(feeds):
    feeds.dbt = str(write_package("depot", node("a", "source"), adapter="duckdb"))
    text = (
        "{format: toolkit/freshness, version: 1, tables: {a: {column: loaded_at, warn_after: 1h}}}"
    )
    Path("choices/freshness.yml").write_text(text)
    assert "project shop" in feeds.apply(hours=30)
    assert feeds.results() == {"a": ["SUCCESS"], "b": ["SUCCESS"]}
