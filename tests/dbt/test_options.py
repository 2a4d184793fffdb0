import traceback
from pathlib import Path

import pytest

import toolkit as tk
from tests.dbt.manifests import node, write_project

RECIPE = """\
source:
  type: dbt
  config:
    manifest_path: ${FOLDER}/manifest.json
    target_platform: athena
    platform_instance: café
    include_database_name: false
    aws_connection: {aws_secret_access_key: "${NOT_SET}"}
sink:
  type: datahub-rest
  config: {server: "${NOT_SET}", token: s3cret}
"""
URN = "urn:li:dataset:(urn:li:dataPlatform:dbt,café.main.a,PROD)"


@pytest.fixture(autouse=True)
def _project(_isolated, monkeypatch):
    write_project("repo/target", node("a"))
    monkeypatch.setenv("FOLDER", "target")


def load(text, encoding="utf-8", **options):
    Path("repo/recipe.yml").write_bytes(text.encode(encoding))
    return tk.load_dbt(recipe="repo/recipe.yml", **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_paths_and_options_come_from_the_recipe(encoding):
    project = load(RECIPE.replace("\n", "\r\n"), encoding)
    assert project.nodes.select("urn", "target_urn").row(0) == (
        URN,
        "urn:li:dataset:(urn:li:dataPlatform:athena,main.a,PROD)",
    )


def test_arguments_override_the_recipe():
    project = load(RECIPE, path=write_project("other", node("b")), env="DEV")
    assert project.nodes["urn"].item() == URN.replace("a,PROD", "b,DEV")


def test_with_a_pattern_each_project_is_its_own_instance():
    write_project("repo/second", node("b", package="sales"), name="sales")
    recipe = "source: {type: dbt, config: {manifest_path: '*/manifest.json', target_platform: x}}"
    Path("repo/recipe.yml").write_text(recipe)
    assert tk.load_dbt(recipe=Path("repo/recipe.yml")).nodes["urn"].to_list() == [
        "urn:li:dataset:(urn:li:dataPlatform:dbt,sales.db.main.b,PROD)",
        "urn:li:dataset:(urn:li:dataPlatform:dbt,shop.db.main.a,PROD)",
    ]


def test_the_sample_recipe_gives_the_default_urns(samples, monkeypatch):
    expected = tk.load_dbt(samples / "target").nodes
    for folder in (samples.parent.parent, samples.parent.parent / "notebooks"):
        monkeypatch.chdir(folder)
        assert tk.load_dbt(recipe=samples / "recipe.yml").nodes.equals(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RECIPE.replace("FOLDER", "UNSET_FOLDER"), "UNSET_FOLDER"),
        (RECIPE.replace("type: dbt", "type: postgres"), "source type 'postgres'"),
        (RECIPE.replace("s3cret}", "s3cret: [}"), "line 11"),
        (RECIPE.replace("s3cret}", "!s3cret x}"), "line 11"),
        (RECIPE.replace("s3cret}", "*s3cret}"), "line 11"),
        ("- just a list", r"no source\.config"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_recipe_is_explained_without_its_token(text, message):
    with pytest.raises(tk.ToolkitError, match=message) as refusal:
        load(text)
    assert "s3cret" not in "".join(traceback.format_exception(refusal.value))
