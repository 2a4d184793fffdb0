"""Exports, and real dbt and Soda running them against the present."""

import json
import re
import subprocess
from datetime import UTC, datetime

import duckdb
import polars as pl
import pytest
import sqlalchemy
import yaml

import toolkit as tk
from tests.freshness.tables import DAY, HOUR, NOW, T, every, load

ZONE = "Asia/Tokyo"
ZONED = T.dt.replace_time_zone("UTC")
ENCODINGS = {
    "naive": T,
    "zoned": ZONED,
    "date": T.dt.date(),
    "local_date": T.dt.date(),
    "text": T.dt.strftime("%d/%m/%Y %H:%M"),
    "iso": ZONED.dt.convert_time_zone(ZONE).dt.strftime("%Y-%m-%dT%H:%M:%S%:z"),
    "epoch": T.dt.epoch("ms"),
    "key": T.dt.strftime("%Y%m%d").cast(pl.Int64),
    "local": ZONED.dt.convert_time_zone(ZONE).dt.replace_time_zone(None),
}
OUTCOMES = ("pass", "warn", "error")


def aged_tables():
    """Hourly feeds in each encoding, an hour within, an hour past and far past a limit.

    Each also has a row in the future, on which both tools would pass by themselves.
    """
    now = datetime.now(UTC).replace(tzinfo=None)
    for encoding, value in ENCODINGS.items():
        rows = every("1h", 40, end=now - 5 * DAY).vstack(pl.DataFrame({"t": [now + 90 * DAY]}))
        for outcome in OUTCOMES:
            yield f"{encoding}_{outcome}", rows.select(value.alias("Seen At"))


def just_either_side(source):
    """A survey whose limits lie an hour to either side of each table's age."""
    tables = [name for name, _ in aged_tables()]
    local = {name: {"timezone": ZONE} for name in tables if name.startswith("local")}
    survey = tk.survey_freshness(source, tables, overrides=local)
    for found in survey:
        age = round((found.now - found.newest) / HOUR * 60) * HOUR / 60
        limits = {"pass": (1, 2), "warn": (-1, 1), "error": (-2, -1)}[outcome_of(found.table)]
        survey = survey.with_thresholds(found.table, *(age + HOUR * hours for hours in limits))
    assert len(survey.results) == len(tables)
    return survey


def outcome_of(table):
    return table.rpartition("_")[2]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def on_postgres(postgres):
    for name, rows in aged_tables():
        load(rows, postgres, name)
    url = sqlalchemy.make_url(postgres)
    login = {"host": url.host, "port": url.port, "database": url.database, "password": "unused"}
    return just_either_side(postgres), login


@pytest.mark.full
def test_real_dbt_agrees(tools, tmp_path):
    with duckdb.connect("warehouse.duckdb") as connection:
        for name, rows in aged_tables():
            connection.from_arrow(rows).create(name)
    survey = just_either_side("warehouse.duckdb")
    output = {"type": "duckdb", "path": "warehouse.duckdb"}
    (tmp_path / "profiles.yml").write_text(
        yaml.dump({"p": {"target": "t", "outputs": {"t": output}}})
    )
    (tmp_path / "dbt_project.yml").write_text("name: p\nprofile: p\n")
    (tmp_path / "models").mkdir()
    (tmp_path / "models/sources.yml").write_text(survey.to_dbt())
    log = run(tools / "dbt/bin/dbt", "source", "freshness", "--no-version-check")
    assert "DeprecationsSummary" not in log
    results = json.loads((tmp_path / "target/sources.json").read_text())["results"]
    statuses = {result["unique_id"].rpartition(".")[2]: result["status"] for result in results}
    assert statuses == {table: outcome_of(table) for table in survey.results}, log


@pytest.mark.full
def test_real_soda_3_agrees(on_postgres, tools, tmp_path, monkeypatch):
    survey, login = on_postgres
    typed = [
        found for found in survey if found.table.startswith(("naive", "zoned", "date", "local"))
    ]
    source = {"type": "postgres", "username": "toolkit", "schema": "public", **login}
    (tmp_path / "config.yml").write_text(yaml.dump({"data_source warehouse": source}))
    # The only switch for its telemetry is in the home folder.
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".soda").mkdir()
    (tmp_path / ".soda/config.yml").write_text("send_anonymous_usage_stats: false\n")
    (tmp_path / "checks.yml").write_text("".join(found.to_sodacl() for found in typed))
    command = ["scan", "-d", "warehouse", "-c", "config.yml", "-srf", "out.json", "checks.yml"]
    log = run(tools / "soda3/bin/soda", *command)
    checks = json.loads((tmp_path / "out.json").read_text())["checks"]
    outcomes = {check["table"].strip('"'): check["outcome"] for check in checks}
    expected = {found.table: outcome_of(found.table).replace("error", "fail") for found in typed}
    assert outcomes == expected, log


VERIFY = """
import json, sys
from soda_core.contracts import verify_contract_locally
for table in sys.argv[1:]:
    session = verify_contract_locally(data_source_file_path="source.yml", contract_file_path=table)
    checks = session.contract_verification_results[0].check_results
    print("RESULT", table, *(check.outcome.name for check in checks))
"""


@pytest.mark.full
def test_real_soda_4_agrees(on_postgres, tools, tmp_path):
    survey, login = on_postgres
    source = {"type": "postgres", "name": "warehouse", "connection": {"user": "toolkit", **login}}
    (tmp_path / "source.yml").write_text(yaml.dump(source))
    for found in survey:
        (tmp_path / found.table).write_text(found.to_soda_contract("warehouse"))
    log = run(tools / "soda4/bin/python", "-c", VERIFY, *survey.results)
    expected = {"pass": "PASSED PASSED", "warn": "WARN PASSED", "error": "WARN FAILED"}
    assert dict(re.findall(r"RESULT (\w+) (.*)", log)) == {
        table: expected[outcome_of(table)] for table in survey.results
    }, log[-3000:]


@pytest.mark.parametrize("encoding", ["text", "epoch", "key"])
def test_sodacl_refuses_what_soda_would_not_evaluate(encoding):
    found = tk.detect_freshness(every("1h").select(ENCODINGS[encoding].alias("seen_at")), now=NOW)
    with pytest.raises(tk.ToolkitError, match=r"SodaCL cannot check seen_at.*to_soda_contract"):
        found.to_sodacl()


def test_dbt_yaml_uses_the_projects_source_names(survey):
    (source,) = yaml.safe_load(survey["raw.bin_collections"].to_dbt())["sources"]
    (unique_id,) = survey["raw.bin_collections"].dbt_freshness()
    assert unique_id.endswith(f".{source['name']}.{source['tables'][0]['name']}")
    assert source["tables"][0]["config"]["freshness"]["warn_after"] == {
        "count": 198,
        "period": "hour",
    }


def test_a_name_is_not_a_template_for_dbt():
    found = tk.detect_freshness(every("1h").rename({"t": "{{ env_var('X') }}"}), now=NOW)
    field = yaml.safe_load(found.to_dbt())["sources"][0]["tables"][0]["config"]["loaded_at_field"]
    assert pytest.importorskip("jinja2").Template(field).render() == "\"{{ env_var('X') }}\""


def test_a_static_table_has_nothing_to_export(survey):
    with pytest.raises(tk.ToolkitError, match=r"raw\.wards is static"):
        survey["raw.wards"].to_dbt()
