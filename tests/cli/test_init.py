import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import make_url

import toolkit as tk
from tests.dbt.manifests import node, write_project
from tests.workspace import toolkit


def test_init_keeps_what_the_user_changed():
    toolkit("init", "my folder")
    edited = Path("my folder/notebooks/01_domains.ipynb")
    edited.write_text("mine")
    Path("my folder/data/samples/recipe.yml").unlink()
    assert f"Kept your {edited}\n" in toolkit("init", "my folder")
    assert edited.read_text() == "mine"
    assert Path("my folder/data/samples/recipe.yml").exists()


def test_nothing_of_the_samples_is_in_a_workspace_for_ones_own_project(monkeypatch):
    write_project("repo/dbt/target", node("orders"), name="shop")
    toolkit("init", "repo/catalogue", "--dbt", "repo/dbt/target")
    written = [path for path in Path("repo/catalogue").rglob("*") if path.is_file()]
    assert len(written) == 5
    assert not [path for path in written if "wrenshire" in path.read_text().lower()]
    shutil.move("repo", "moved")
    monkeypatch.chdir("moved/catalogue/notebooks")
    workspace = tk.open_workspace()
    assert (workspace.project.name, workspace.warehouse) == ("shop", None)
    assert workspace.choices == Path.cwd() / "choices"


def test_an_option_changes_one_setting_and_replaces_all_of_the_samples(samples):
    write_project("target", node("orders"))
    toolkit("init", "work")
    toolkit("init", "work", "--dbt", "target")
    settings = Path("work/toolkit.yml")
    assert settings.read_text() == "format: toolkit/workspace\nversion: 1\ndbt: ../target\n"
    settings.write_text(settings.read_text() + "timezone: Europe/Paris  # Head office\n")
    toolkit("init", "work", "--warehouse", samples / "warehouse.duckdb")
    assert "wrenshire" not in Path("work/notebooks/01_domains.ipynb").read_text()
    assert "dbt: ../target\ntimezone: Europe/Paris  # Head office\nware" in settings.read_text()


@pytest.mark.parametrize(
    ("url", "stored"),
    [
        (
            "postgresql://ann:s3cret@db/shop",
            "postgresql://ann:${TOOLKIT_WAREHOUSE_PASSWORD}@db/shop",
        ),
        ("snowflake://ann@example.org:s3cret@a/b", "example.org:${TOOLKIT_WAREHOUSE_PASSWORD}@a/b"),
        ("mssql:///?odbc_connect=UID%3Da%3BPWD%3Ds3cret", "odbc_connect=${TOOLKIT_WAREHOUSE_ODBC"),
        ("mysql://ann:s3cret@/?x@db:1/a", "mysql://ann:${TOOLKIT_WAREHOUSE_PASSWORD}@db:1/a"),
        ("trino://db:1/a?user=a@b&access_token=s3cret", "&access_token=${TOOLKIT_WAREHOUSE_ACC"),
        ("postgresql://ann:${MINE}@db/shop", "postgresql://ann:${MINE}@db/shop"),
    ],
)
def test_no_secret_is_written_or_printed(url, stored):
    printed = toolkit("init", "work", "--warehouse", url)
    written = Path("work/toolkit.yml").read_text()
    assert stored in written and "s3cret" not in written + printed


@given(password=st.text(st.characters(min_codepoint=32, max_codepoint=1000), min_size=1))
def test_any_password_in_a_variable_reaches_the_driver(monkeypatch, password):
    toolkit("init", ".", "--warehouse", "postgresql://ann:typed@db/shop")
    monkeypatch.setenv("TOOLKIT_WAREHOUSE_PASSWORD", password)
    url = make_url(tk.open_workspace().warehouse)
    assert (url.password, url.host) == (password, "db")


def test_a_variable_is_needed_only_when_its_setting_is():
    write_project("target", node("orders"))
    toolkit("init", ".", "--dbt", "target", "--warehouse", "${NOT_SET}")
    assert tk.open_workspace().project.nodes.height == 1
    with pytest.raises(tk.ToolkitError, match=r"`warehouse` in toolkit.yml needs .*NOT_SET"):
        _ = tk.open_workspace().warehouse


def test_another_input_drops_the_settings_that_described_the_old_one():
    toolkit("init", ".")
    assert tk.open_workspace().settings.now and tk.open_workspace().earlier
    settings = tk.open_workspace(dbt="mine", warehouse="mine.duckdb").settings
    assert (settings.now, settings.earlier, settings.steward) == (None, None, None)
    now = tk.read_settings().now
    assert tk.open_workspace(warehouse="copy.duckdb", now=now).settings.resolve("now") == now


@pytest.mark.parametrize("flag", ["--dbt", "--recipe", "--warehouse"])
def test_a_wrong_path_writes_nothing(flag):
    assert "nowhere" in toolkit("init", "work", flag, "nowhere", exits=2)
    assert not Path("work").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [("warehose: a", "Did you mean 'warehouse'"), ("threads: many", "threads"), ("dbt: [", "YAML")],
)
def test_a_slip_in_the_settings_is_explained(line, message):
    Path("toolkit.yml").write_text(f"format: toolkit/workspace\nversion: 1\n{line}\n")
    with pytest.raises(tk.ToolkitError, match=message):
        tk.read_settings().resolve("threads")


def test_version_1_opens():
    shutil.copy(Path(__file__).with_name("toolkit-v1.yml"), "toolkit.yml")
    settings = tk.read_settings()
    assert settings.resolve("dbt") == [str(Path.cwd() / "shop/target"), "s3://builds/bank/"]
    assert (settings.warehouse.target, settings.now) == ("prod", "2026-03-10T09:30:00+00:00")
