"""Planning writes nothing, and applying writes only what was planned, inside the project."""

import shutil
import subprocess
from pathlib import Path

import pytest

import toolkit as tk
from tests.plots import assert_legible
from tests.writeback.projects import ROOT, STAGING, build, edit, plan, read, shop, snapshot, write
from toolkit.writeback import edits as edits_module

TWO_FILES = {
    "models/a/first.sql": STAGING,
    "models/a/first.yml": b"\xef\xbb\xbfmodels:\r\n-   name: first",
}


def test_the_samples(samples):
    shutil.copytree(samples / "project", ROOT)
    project = tk.load_dbt(samples / "target")
    reach, before = tk.propagate(tk.column_lineage(project)), snapshot()
    edits = tk.plan_dbt(project, reach, root=ROOT)
    assert snapshot() == before
    assert sorted(edits.frame["text"]) == sorted(reach.backfill["description"])
    assert f"add {reach.backfill.height} descriptions" in edits.finding()
    assert not [line for line in edits.diff.split("\n") if line[:1] == "-" and line[:3] != "---"]
    assert_legible(edits.plot())
    edits.apply()
    again = tk.plan_dbt(project, reach, root=ROOT)
    assert again.frame.is_empty() and "nothing to change" in again._repr_html_()
    assert_legible(again.plot())


def test_many_files_are_plotted_by_folder():
    shop({f"models/f{number}/m{number}.sql": STAGING for number in range(30)})
    ax = plan().plot()
    assert ax.get_yticklabels()[-1].get_text() == "12 other folders"
    assert sum(bar.get_width() for bar in ax.patches) == 31


def test_git_applies_the_diff_to_the_same_bytes():
    shop(TWO_FILES)
    edits = plan()
    shutil.copytree(ROOT, "patched")
    subprocess.run(["git", "apply"], input=edits.diff.encode(), cwd="patched", check=True)
    assert [path.name for path in edits.apply()] == ["first.yml", "stg.yml"]
    for name in edits.files:
        assert Path("patched", name).read_bytes() == (ROOT / name).read_bytes()
    assert read("models/stg.yml").startswith("version: 2\r\n\r\nmodels:\r\n-   name: stg\r\n")
    assert edits.apply() == []


def test_permissions_stay():
    shop(TWO_FILES)
    (ROOT / "models/a/first.yml").chmod(0o664)
    plan().apply()
    assert (ROOT / "models/a/first.yml").stat().st_mode & 0o777 == 0o664


@pytest.mark.parametrize("name", ["models/a/first.yml", "models/stg.yml"])
def test_a_file_that_changed_since_planning_is_refused(name):
    shop(TWO_FILES)
    edits = plan()
    write({name: "# Mine\n"})
    before = snapshot()
    with pytest.raises(tk.ToolkitError, match=f"{name} has changed"):
        edits.apply()
    assert snapshot() == before


def test_a_failed_write_restores_the_other_files(monkeypatch):
    def write_file(path, content, real=edits_module.write_file):
        if path.name == "stg.yml":
            raise tk.ToolkitError("The disk is full.")
        return real(path, content)

    shop(TWO_FILES)
    before = snapshot()
    monkeypatch.setattr(edits_module, "write_file", write_file)
    with pytest.raises(tk.ToolkitError, match="full"):
        plan().apply()
    assert snapshot() == before


@pytest.mark.parametrize("elsewhere", ["outside.yml", "shop/dbt_packages/x/schema.yml"])
def test_a_link_is_not_followed_out_of_the_project(elsewhere):
    shop()
    target = Path(elsewhere).absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text("models:\n  - name: stg\n")
    (ROOT / "models/schema.yml").symlink_to(target)
    edits = plan()
    assert edits.apply() == [] and "outside the project" in edits.problems["reason"].item()


def test_a_link_inside_the_project_stays_a_link():
    shop({"docs/real.yml": "models:\n  - name: stg\n"})
    (ROOT / "models/schema.yml").symlink_to("../docs/real.yml")
    plan().apply()
    assert (ROOT / "models/schema.yml").is_symlink() and "How far" in read("docs/real.yml")


def test_a_folder_that_became_a_link_since_planning_is_refused():
    shop({"models/a/first.sql": STAGING})
    edits = plan()
    (ROOT / "models/a").rename("outside")
    (ROOT / "models/a").symlink_to(Path("outside").absolute())
    with pytest.raises(tk.ToolkitError, match="has changed"):
        edits.apply()
    assert not list(Path("outside").glob("*.yml"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"dbt_project.yml": "name: other\n"}, "named 'other', but the manifest is of shop"),
        ({"models/x.yml": "a: 1\n---\nb: 2\n"}, "x.yml: expected a single document.* line 2"),
        ({"models/x.yml": "a: b: c\n"}, "x.yml: .* at line 1"),
        ({"models/x.yml": "- a\n"}, "x.yml has no keys"),
        ({"models/x.yml": "a: é".encode("cp1252")}, "not UTF-8"),
        ({"models/x.yml": "a: " + "[" * 100_000}, "nesting"),
    ],
)
def test_a_project_that_cannot_be_read(files, message):
    shop()
    project = build()
    write(files)
    with pytest.raises(tk.ToolkitError, match=message):
        plan(project)


@pytest.mark.parametrize("content", ["{% broken", "models:\n  - name: stg\n"])
def test_a_file_that_dbt_ignores_is_left_alone(content):
    shop({".dbtignore": "x.*\n"})
    project = build()
    write({"models/x.yml": content})
    assert plan(project).files == ["models/schema.yml"]


def test_yaml_beside_a_nested_models_folder_is_not_dbts():
    shop({"dbt_project.yml": "name: shop\nmodel-paths: [src/models]\n"})
    build()
    write({"src/deploy.yml": "a: 1\n---\nb: 2\n", "src/old.yml": "models:\n  - name: stg\n"})
    (ROOT / "models").rename(ROOT / "src/models")
    edit("target/manifest.json", '"models/', '"src/models/')
    assert plan(tk.load_dbt(ROOT)).files == ["src/models/schema.yml"]


def test_wrong_arguments():
    shop({"dbt_packages/shop/dbt_project.yml": "name: shop\n"})
    project = build()
    with pytest.raises(tk.ToolkitError, match=r"no dbt_project\.yml"):
        tk.plan_dbt(project, root=ROOT / "models")
    with pytest.raises(tk.ToolkitError, match="installed package"):
        tk.plan_dbt(project, root=ROOT / "dbt_packages/shop")
    with pytest.raises(tk.ToolkitError, match="given Project, Lineage, NoneType"):
        tk.plan_dbt(project, tk.column_lineage(project), root=ROOT)
