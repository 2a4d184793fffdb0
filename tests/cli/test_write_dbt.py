import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import toolkit as tk
from tests.writeback.projects import ROOT, build, read, shop, snapshot
from toolkit.cli import main


def write_dbt(*arguments):
    return CliRunner().invoke(main, ["write-dbt", "--dbt", "shop/target", *map(str, arguments)])


@pytest.fixture
def _saved():
    shop({"models/other.sql": "select 1 as one"})
    tk.propagate(tk.column_lineage(build())).save("choices/propagation.yml")


@pytest.mark.usefixtures("_saved")
def test_check_fails_until_the_edits_are_written():
    before, checked = snapshot(), write_dbt("--check")
    assert checked.exit_code == 1 and snapshot() == before
    assert checked.stdout.startswith("--- /dev/null\n+++ b/models/schema.yml\n")
    written = write_dbt()
    assert written.exit_code == 0 and "Wrote 1 file" in written.stdout
    checked = write_dbt("--check")
    assert (checked.exit_code, checked.stdout) == (0, "")


@pytest.mark.usefixtures("_saved")
def test_a_problem_exits_with_1():
    (ROOT / "models/stg.sql").unlink()
    result = write_dbt()
    assert result.exit_code == 1 and "1 problem" in result.stderr


@pytest.mark.usefixtures("_saved")
def test_errors_exit_with_2():
    for arguments, cause in (
        (["--only", "freshness"], "no saved choice of freshness"),
        (["--root", "choices"], "no dbt_project.yml"),
    ):
        result = write_dbt(*arguments)
        assert result.exit_code == 2 and cause in result.stderr


def test_freshness_needs_the_warehouse(samples):
    shutil.copytree(samples / "project", ROOT)
    shutil.copytree(samples / "target", ROOT / "target")
    warehouse, project = samples / "warehouse.duckdb", tk.load_dbt(ROOT)
    tk.survey_freshness(warehouse, project=project).save("choices/freshness.yml")
    tk.propagate(tk.column_lineage(project)).save(Path("choices/propagation.yml"))
    assert write_dbt("--only", "descriptions").exit_code == 0
    unmeasured = write_dbt("--check")
    assert (unmeasured.exit_code, unmeasured.stdout) == (1, ""), unmeasured.stderr
    assert write_dbt("--warehouse", warehouse).exit_code == 0
    assert "toolkit_freshness" in read("models/sources.yml")
    assert write_dbt("--check", "--warehouse", warehouse).exit_code == 0
