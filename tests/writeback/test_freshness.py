"""The survey's checks in the sources' entries. People's own settings always win."""

from datetime import timedelta

import duckdb
import pytest
import yaml

import toolkit as tk
from tests.writeback.projects import ROOT, build, edit, edited_manifest, read, shop
from toolkit.freshness import load_choice

NOW = "2026-03-02T12:00:00Z"
FILE = "models/sources.yml"
ON_SOURCE, ON_TABLE = "    schema: main\n", "      - name: orders\n"
THEIRS = "freshness: {warn_after: {count: 9, period: day}}"


@pytest.fixture
def survey():
    shop()
    with duckdb.connect("db.duckdb") as warehouse:
        warehouse.execute(
            f"create table orders as select timestamptz '{NOW}' - to_hours(i) as loaded_at "
            "from range(1000) as hours(i)"
        )
    survey = tk.survey_freshness("db.duckdb", project=build(), now=NOW)
    return survey.with_thresholds("orders", timedelta(hours=5), timedelta(days=1))


def write_back(survey, **inputs):
    project = build(**inputs)
    edits = tk.plan_dbt(project, survey=survey, root=ROOT)
    edits.apply()
    for each in (project, build(**inputs)):
        assert tk.plan_dbt(each, survey=survey, root=ROOT).diff == ""
    return edits.frame["action"].to_list()


def orders():
    return yaml.safe_load(read(FILE))["sources"][0]["tables"][0]


def test_a_check_is_added_updated_and_withdrawn(survey):
    before = read(FILE)
    assert write_back(survey) == ["add"]
    exported = yaml.safe_load(survey.to_dbt())["sources"][0]["tables"][0]["config"]
    assert exported.items() <= orders()["config"].items()
    source = build().nodes.filter(name="orders")
    assert source.select("loaded_at_field", "warn_after", "meta").row(0) == (None, None, "{}")

    assert write_back(survey.with_thresholds("orders", "6h", "1d")) == ["update"]
    assert orders()["config"]["freshness"]["warn_after"] == {"count": 6, "period": "hour"}
    assert write_back(survey.without_check("orders")) == ["withdraw"]
    assert read(FILE) == before


def test_an_older_dbt_gets_the_check_outside_config(survey):
    write_back(survey, version="1.9.4")
    assert list(orders()) == ["name", "loaded_at_field", "freshness", "meta", "columns"]


@pytest.mark.parametrize(
    ("line", "setting"),
    [
        (ON_SOURCE, f"    {THEIRS}"),
        (ON_SOURCE, "    config: {loaded_at_field: synced_at}"),
        (ON_TABLE, f"        config: {{{THEIRS}}}"),
        (ON_TABLE, "        freshness: null"),
        (ON_TABLE, "        loaded_at_query: select 1"),
    ],
)
def test_what_people_declared_stays(survey, line, setting):
    edit(FILE, line, f"{line}{setting}\n")
    before = read(FILE)
    assert write_back(survey) == ["skip"] and read(FILE) == before


def test_another_column_in_dbt_project_yml_stays(survey):
    with edited_manifest() as manifest:
        [source] = manifest["sources"].values()
        source["loaded_at_field"] = "synced_at"
    edits = tk.plan_dbt(tk.load_dbt(ROOT), survey=survey, root=ROOT)
    assert edits.diff == "" and "another loaded_at_field" in edits.frame["reason"].item()


def test_their_column_gets_our_limits(survey):
    edit(FILE, ON_SOURCE, f"{ON_SOURCE}    loaded_at_field: LOADED_AT\n")
    assert write_back(survey) == ["add"]
    assert list(orders()["config"]) == ["freshness", "meta"]


def test_an_edited_check_is_a_persons(survey):
    write_back(survey)
    edit(FILE, "count: 5", "count: 8")
    assert write_back(survey) == ["skip"]
    assert write_back(survey.without_check("orders")) == []
    assert build().nodes.filter(name="orders")["warn_after"].item() == timedelta(hours=8)


def test_ours_gives_way_to_a_later_rule_for_the_whole_source(survey):
    write_back(survey)
    edit(FILE, ON_SOURCE, f"{ON_SOURCE}    {THEIRS}\n")
    assert write_back(survey) == ["withdraw"] and "config" not in orders()


def test_a_check_that_was_not_measured_stays_and_is_a_problem(survey):
    write_back(survey)
    saved = load_choice(survey.save("freshness.yml"), None, project=build())
    edits = tk.plan_dbt(build(), survey=saved, root=ROOT)
    assert edits.diff == "" and edits.problems["column"].to_list() == ["loaded_at"]
