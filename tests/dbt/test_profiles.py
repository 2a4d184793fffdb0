import json
import os
import subprocess
import traceback
from pathlib import Path

import pytest

import toolkit as tk
from toolkit.dbt import load_profile

PROFILES = """
config: {send_anonymous_usage_stats: false}
shop:
  target: "{{ env_var('SHOP_TARGET', 'dev') }}"
  outputs:
    dev: &dev
      type: duckdb
      path: "{{ env_var('SHOP_FOLDER', '.') }}/dev.duckdb"
      schema: "{% if env_var('SHOP_USER', '') %}dbt_{{ env_var('SHOP_USER') | lower }}\\
        {% else %}shared{% endif %}"
      threads: "{{ env_var('SHOP_THREADS', '3') | as_number }}"
    ci:
      <<: *dev
      schema: "{{ env_var('SHOP_RUN', '007') | as_text }}"
      threads: "{{ env_var('SHOP_THREADS', 1) | int }}"
    prod:
      type: postgres
      pass: "{{ env_var('SHOP_PASSWORD') }}"
"""


@pytest.fixture(autouse=True)
def _no_ambient_dbt(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in [name for name in os.environ if name.startswith("DBT_")]:
        monkeypatch.delenv(name)


def write(profiles=PROFILES, folder="shop", profile="shop"):
    for each in ("shop", folder):
        Path(each).mkdir(parents=True, exist_ok=True)
    Path("shop/dbt_project.yml").write_text(f"name: shop\nversion: '1.0'\nprofile: {profile}\n")
    Path(folder, "profiles.yml").write_text(profiles)


def with_settings(text):
    write(f"shop:\n  outputs:\n    default:\n      type: postgres\n      {text}\n")
    return load_profile("shop")


def shown_with_variables(error):
    """The local variables of our frames, which a verbose traceback prints."""
    frames = traceback.TracebackException.from_exception(error, capture_locals=True).stack
    return str([frame.locals for frame in frames if "tests" not in Path(frame.filename).parts])


def test_only_the_chosen_target_is_rendered():
    write()
    profile = load_profile("shop")
    assert (profile.name, profile.target, profile.adapter) == ("shop", "dev", "duckdb")
    assert profile.settings == {"path": "./dev.duckdb", "schema": "shared", "threads": 3}
    with pytest.raises(tk.ToolkitError, match="variable SHOP_PASSWORD is not set"):
        load_profile("shop", "prod")


def test_the_search_order(monkeypatch):
    places = ["home/.dbt", ".", "shop", "from_variable", "given"]
    for place in places:
        write(folder=place)
        if place == "from_variable":
            monkeypatch.setenv("DBT_PROFILES_DIR", place)
        profile = load_profile("shop", profiles_dir=place if place == "given" else None)
        assert profile.path.parent.resolve() == Path(place).resolve()


def test_a_path_inside_the_project_will_do():
    write()
    Path("shop/target").mkdir()
    Path("shop/target/manifest.json").touch()
    for path in ("shop/target", "shop/target/manifest.json", "shop/dbt_project.yml"):
        assert load_profile(path).project_dir == Path("shop").resolve()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("\"{{ 'True' | as_bool }}\"", True),
        ("\"{{ '[1, 2]' | as_native }}\"", [1, 2]),
        ("\"{{ '0123' }}\"", "0123"),
        ("\"{{ 'a' }}-{{ 'b' }}\"", "a-b"),
        ("\"{{- var('x', 'y') -}}\"", "y"),
        ('{key: ["{{ 1 + 1 }}"]}', {"key": [2]}),
    ],
)
def test_jinja(written, expected):
    assert with_settings(f"extra: {written}").settings["extra"] == expected


def test_a_password_need_not_be_valid_jinja():
    assert with_settings("pass: 'a{{b{%'").settings["password"] == "a{{b{%"


def test_no_secret_is_shown(monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_HOST", "hidden-host")
    host = "host: \"{{ env_var('DBT_ENV_SECRET_HOST') }}\""
    profile = with_settings(
        f"pass: hunter2\n      keyfile_json: {{private_key: k3y}}\n      {host}"
    )
    assert set(profile.secrets) == {"hunter2", "k3y", "hidden-host"}
    shown = f"{profile} {profile!r} {vars(profile)} {profile.settings['keyfile_json']}"
    assert not any(secret in shown for secret in profile.secrets)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("token: '{{ hunter2 }}'", "token in .*UndefinedError"),
        ("token: '{% hunter2 %}'", "TemplateSyntaxError"),
        ("port: \"{{ 'hunter2' | as_number }}\"", "not a number"),
        ("ssl: \"{{ 'hunter2' | as_bool }}\"", "not True or False"),
        ("token: \"{{ 'hunter2'.__class__ }}\"", "SecurityError"),
        ("token: \"{{ var('limit') }}\"", "no default"),
        ("pass: *hunter2", "as YAML"),
        ("pass: !hunter2", "as YAML"),
        ("pass: 'hunter2", "as YAML"),
    ],
)
def test_an_error_names_the_setting_but_not_its_value(setting, message):
    with pytest.raises(tk.ToolkitError, match=message) as raised:
        with_settings(setting)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
    assert "hunter2" not in shown_with_variables(raised.value)


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["elsewhere"], "no dbt_project.yml in or above elsewhere"),
        ({}, ["shop/missing"], "no dbt_project.yml"),
        ({}, ["shop", "prd"], "no target 'prd'. Did you mean 'prod'"),
        ({}, ["shop", None, "elsewhere"], "no profiles.yml in elsewhere"),
        ({"profile": "shopp"}, ["shop"], "no profile 'shopp'. Did you mean 'shop'"),
        ({"profile": ""}, ["shop"], "names no profile"),
        ({"profiles": "- shop"}, ["shop"], "holds no profiles"),
        ({"profiles": "shop: {target: dev}"}, ["shop"], "has no outputs"),
        ({"profiles": "shop: {outputs: {default: {host: h}}}"}, ["shop"], "has no type"),
    ],
)
def test_what_is_missing_is_named(files, arguments, message):
    write(**files)
    with pytest.raises(tk.ToolkitError, match=message):
        load_profile(*arguments)


@pytest.mark.full
@pytest.mark.parametrize(
    "variables",
    [
        {"SHOP_USER": "Ada", "SHOP_FOLDER": "data"},
        {"SHOP_TARGET": "prod", "DBT_TARGET": "ci", "SHOP_THREADS": "7"},
    ],
)
def test_real_dbt_reads_the_same_values(variables, tools, monkeypatch):
    write()
    Path("shop/models").mkdir()
    fields = "[target.name, target.path, target.schema, target.threads]"
    Path("shop/models/m.sql").write_text(f"{{{{ config(meta={{'seen': {fields}}}) }}}} select 1")
    for name, value in (variables | {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}).items():
        monkeypatch.setenv(name, value)
    subprocess.run([tools / "dbt/bin/dbt", "parse"], cwd="shop", check=True, capture_output=True)
    manifest = json.loads(Path("shop/target/manifest.json").read_text())
    profile = load_profile("shop")
    ours = [profile.target, *(profile.settings[key] for key in ("path", "schema", "threads"))]
    assert ours == manifest["nodes"]["model.shop.m"]["config"]["meta"]["seen"]
