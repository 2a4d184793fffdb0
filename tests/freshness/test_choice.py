"""The saved choice: checking it cheaply, editing it, and starting a survey from it."""

import shutil
from pathlib import Path

import duckdb
import pytest
import yaml

import toolkit as tk
from tests.freshness.tables import DAY, HOUR, NOW, T, every, office, utc
from toolkit.freshness import load_choice

FILE = Path("choice.yml")


@pytest.fixture
def warehouse():
    tables = {
        "hourly": every("1h", 30).with_columns(nightly=T.dt.truncate("1d") - 22 * HOUR),
        "daily": every("1d", 40, 2),
        "office": office(40),
        "lookup": every("1d", 0).select(last_update=T - 400 * DAY),
    }
    with duckdb.connect() as connection:
        for name, rows in tables.items():
            connection.from_arrow(rows).create(name)
        yield connection


@pytest.fixture
def saved(warehouse):
    survey = tk.survey_freshness(warehouse, now=NOW)
    survey.save(FILE)
    return survey


def entries():
    return yaml.safe_load(FILE.read_text())["tables"]


def edit(table, **changes):
    content = yaml.safe_load(FILE.read_text())
    entry = content["tables"][table]
    entry.update(changes, schedule=entry.get("schedule", {}) | changes.get("schedule", {}) or None)
    FILE.write_text(yaml.safe_dump(content, sort_keys=False))


def test_a_check_sends_one_bounded_query_for_each_checked_table(warehouse, saved):
    sent = []
    checked = load_choice(FILE, warehouse, now=NOW, on_query=sent.append)
    assert checked.frame.equals(saved.frame)
    assert repr(checked) and checked["daily"]._repr_html_()
    assert len(sent) == 3 and all(">= TIMESTAMP '2026-03-06" in sql for sql in sent)


def test_a_long_stall_is_found_by_a_wider_query(warehouse, saved):
    found = load_choice(FILE, warehouse, now=NOW + 500 * DAY)["daily"]
    assert (found.status, found.newest) == ("stale", utc(2026, 3, 10, 2))


def test_evidence_and_the_limit_query_wait_for_the_plot(warehouse):
    sent = []
    survey = tk.survey_freshness(warehouse, "office", now=NOW, on_query=sent.append)
    before = len(sent)
    assert "LIMIT" in survey["office"].plot_gaps().get_title() and len(sent) == before + 1
    checked = load_choice(survey.save(FILE), warehouse, now=NOW)["office"]
    assert checked.backtest.equals(survey["office"].backtest)


def test_an_edited_schedule_is_the_rule(warehouse, saved):
    edit("daily", schedule={"due": "Mon-Fri at 02:00", "warn_when_overdue": "30 minutes"})
    found = load_choice(FILE, warehouse, now=NOW)["daily"]
    assert found.deadline("2026-03-13 02:00") == utc(2026, 3, 16, 2, 30)
    assert "due Mon-Fri at 02:00 (UTC); warn when 30 min overdue" in found.rule


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"schedule": {"due": "whenever"}}, "Write it like"),
        ({"schedule": {"fail_when_overdue": "1m"}}, "at least warn_when_overdue"),
        ({"schedule": {"breaks": ["summer"]}}, "Write months and days"),
        ({"schedule": {"breaks": ["01-01 to 12-31"]}}, "nearly all the year"),
        ({"warn_after": 36}, "Expected `str"),
        ({"warn_afer": "1d"}, "unknown field `warn_afer`"),
        ({"timezone": "London"}, "no time zone"),
    ],
)
def test_a_slip_in_the_file_names_its_table_and_is_never_saved_over(saved, changes, message):
    edit("daily", **changes)
    before = FILE.read_text()
    for call in (lambda: load_choice(FILE, None), lambda: saved.save(FILE)):
        with pytest.raises(tk.ToolkitError, match=f"entry for daily.*{message}"):
            call()
    assert FILE.read_text() == before


def test_a_column_changed_by_hand_is_not_held_to_the_old_columns_schedule(warehouse, saved):
    edit("hourly", column="Nightly")
    found = load_choice(FILE, warehouse, now=NOW - 8 * HOUR)["hourly"]
    assert (found.column, found.rhythm, found.status) == ("nightly", "daily", "fresh")


def test_an_entry_with_only_a_column_is_fitted_when_it_is_checked(warehouse):
    FILE.write_text("{format: toolkit/freshness, version: 2, tables: {OFFICE: {column: t}}}")
    assert load_choice(FILE, warehouse, now=NOW)["office"].rhythm == "office hours"
    tk.survey_freshness(warehouse, now=NOW, start_from=FILE).save(FILE)
    assert len(entries()) == 4
    assert len(load_choice(FILE, warehouse, now=NOW)["office"].sql) == 1


@pytest.mark.parametrize(
    ("table", "rows", "sign"),
    [
        ("hourly", every("1d", 9, 9, end=NOW + 10 * DAY), "were late 3 times"),
        ("daily", every("1h", 9, end=NOW + 10 * DAY), "far more often"),
    ],
)
def test_a_check_says_when_its_schedule_no_longer_fits(warehouse, saved, table, rows, sign):
    warehouse.from_arrow(rows).create("later")
    warehouse.execute(f"INSERT INTO {table} (t) FROM later")
    checked = load_choice(FILE, warehouse, now=NOW + 10 * DAY)
    (note,) = checked.notes
    assert f"schedule of {table} no longer fits" in note and sign in note
    assert note in repr(checked)


def test_a_borrowed_schedule_is_questioned_once_the_table_has_a_history():
    rows = every("1d", 9, 2).rename({"t": "loaded_at"})
    tk.survey_freshness(rows.head(1), now=NOW - 9 * DAY).save(FILE)
    checked = load_choice(FILE, rows, now=NOW)
    assert "a schedule of its own" in checked.notes[0]
    assert (checked["frame"].rhythm, checked.refit()["frame"].rhythm) == ("rebuilt", "daily")


def test_refitting_is_a_separate_step_that_keeps_the_users_decisions(warehouse, saved):
    saved.with_thresholds("office", "5d").without_check("daily").save(FILE)
    warehouse.from_arrow(every("1d", 9, 9, end=NOW + 10 * DAY)).create("later")
    warehouse.execute("INSERT INTO hourly (t) FROM later")
    checked = load_choice(FILE, warehouse, now=NOW + 10 * DAY)
    refitted = checked.refit()
    assert (checked["hourly"].rhythm, refitted["hourly"].rhythm) == ("hourly", "daily")
    assert refitted["office"].warn_after == 5 * DAY and refitted["daily"].is_retired
    assert not load_choice(refitted.save(FILE), warehouse, now=NOW + 10 * DAY).notes


def test_refitting_during_an_incident_keeps_the_schedule(warehouse, saved):
    warehouse.execute("DELETE FROM daily WHERE t < '2026-03-10'")
    assert load_choice(FILE, warehouse, now=NOW).refit()["daily"].rule == saved["daily"].rule


def test_a_survey_that_starts_from_the_file_leaves_it_as_it_was(warehouse, saved):
    edit("daily", schedule={"warn_when_overdue": "9 hours"})
    edit("office", warn_after="100h")
    edit("hourly", column=None)
    FILE.write_text(f"# Ours.\n{FILE.read_text()}")
    before = FILE.read_text()
    survey = tk.survey_freshness(warehouse, now=NOW + DAY, start_from=FILE)
    assert survey["office"].warn_after == 100 * HOUR and survey["hourly"].is_retired
    assert "9 h overdue" in survey["daily"].rule and survey["daily"].backtest.height
    assert survey.save(FILE).read_text() == before


def test_a_survey_from_the_file_suggests_for_new_tables_and_reports_lost_ones(warehouse, saved):
    before = entries()
    warehouse.execute("ALTER TABLE daily RENAME TO renamed; DROP TABLE lookup")
    survey = tk.survey_freshness(warehouse, now=NOW, start_from=FILE)
    assert survey["renamed"].rhythm == "daily" and list(survey.errors) == ["daily"]
    assert survey.checks.filter(table="daily")["status"].item() == "failed"
    survey.save(FILE)
    assert entries() == before | {"renamed": before["daily"]}
    assert survey.without_check("daily")["daily"].frame.is_empty()
    survey.without_check("daily").save(FILE)
    assert not load_choice(FILE, warehouse, now=NOW).errors


def test_an_empty_table_gets_a_check_from_the_first_survey_that_finds_rows():
    tk.survey_freshness(every("1h").clear(), now=NOW).save(FILE)
    assert "when it was surveyed" in repr(load_choice(FILE, every("1h"), now=NOW)["frame"])
    tk.survey_freshness(every("1h"), now=NOW, start_from=FILE).save(FILE)
    assert load_choice(FILE, every("1h"), now=NOW)["frame"].status == "fresh"


def test_each_edit_changes_one_thing(warehouse, saved):
    typed = saved.with_thresholds("hourly", "2d", "3d")
    moved = typed.with_column("hourly", "nightly")
    assert moved["hourly"].rule == "Check nightly: warn after 2 d, fail after 3 d."
    fitted = moved.with_fitted_rule("hourly")
    assert (fitted["hourly"].column, fitted["hourly"].rhythm) == ("nightly", "daily")
    retired = fitted.without_check("hourly")
    assert (retired["hourly"].status, retired["hourly"].rule) == ("retired", None)
    assert retired.with_fitted_rule("hourly").frame.equals(fitted.frame)
    others = [survey.frame.remove(table="hourly").sort("table") for survey in (saved, retired)]
    assert others[0].equals(others[1]) and saved["hourly"].rhythm == "hourly"


def test_edits_that_need_no_query_send_none(warehouse):
    sent = []
    survey = tk.survey_freshness(warehouse, now=NOW, on_query=sent.append)
    sent.clear()
    survey.with_thresholds("lookup", "9d").without_check("daily").with_fitted_rule("daily").refit()
    assert sent == []


def test_a_retired_check_comes_back_from_the_file(warehouse, saved):
    saved.with_column("hourly", "nightly").without_check("hourly").save(FILE)
    survey = tk.survey_freshness(warehouse, now=NOW, start_from=FILE)
    assert set(survey["hourly"].frame["column"]) == {"t", "nightly"}
    assert survey.with_fitted_rule("hourly")["hourly"].column == "nightly"


def test_saving_one_table_keeps_the_others(warehouse, saved):
    before = entries()
    tk.survey_freshness(warehouse, "daily", now=NOW).with_thresholds("daily", "2d").save(FILE)
    assert entries() == before | {"daily": before["daily"] | entries()["daily"]}
    assert entries()["daily"]["warn_after"] == "2d"


def test_checks_that_were_not_run_are_in_the_result(saved):
    for source, options in ((None, {}), ("missing.duckdb", {"must_connect": False})):
        survey = load_choice(FILE, source, now=NOW, **options)
        assert set(survey.errors) == {"hourly", "daily", "office"}
        assert survey.checks.filter(status="failed")["error"].count() == 3
    with pytest.raises(tk.ToolkitError, match=r"missing\.duckdb"):
        load_choice(FILE, "missing.duckdb")


def test_a_column_of_another_type_is_read_anew(warehouse, saved):
    warehouse.execute("CREATE OR REPLACE TABLE daily AS SELECT epoch_ms(t) AS t FROM daily")
    assert load_choice(FILE, warehouse, now=NOW)["daily"].status == "fresh"


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_opens_and_keeps_its_decisions_when_saved(samples, version):
    shutil.copy(Path(__file__).with_name(f"choice_v{version}.yml"), FILE)
    warehouse, before = samples / "warehouse.duckdb", entries()
    checked = load_choice(FILE, warehouse, now=NOW)
    assert checked["raw.bus_arrivals"].rule.endswith("warn after 1 d, fail after 2 d.")
    assert checked["raw.repair_requests"].status == "fresh"
    assert checked["raw.rent_payments"].is_retired and list(checked.errors) == ["raw.dropped"]
    tk.survey_freshness(warehouse, list(before), now=NOW, start_from=FILE).save(FILE)
    assert {table: entries()[table] | entry for table, entry in before.items()} == entries()
