import codecs
import gzip
import json
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

import toolkit as tk
from tests.dbt.manifests import node, write_project
from tests.plots import assert_legible
from toolkit.dbt import artifacts


def test_the_samples(samples):
    project = tk.load_dbt(samples / "target")
    assert repr(project).startswith(
        "dbt project wrenshire on duckdb: 49 models, 12 sources, 1 seed"
    )
    source = project.nodes.filter(name="repair_requests").row(0, named=True)
    assert (source["loaded_at_field"], source["warn_after"]) == ("logged_at", timedelta(hours=12))
    assert project.nodes.filter(name="clinics__waits")["version"].sort().to_list() == ["1", "2"]
    assert project.groups.filter(name="housing")["owner_emails"].to_list() == [
        ["housing-data@example.org"]
    ]
    assert_legible(project.plot())


def test_no_node_is_lost(corpus_project):
    manifest = json.loads((corpus_project / "manifest.json").read_bytes())
    kinds = ("model.", "seed.", "snapshot.", "source.")
    expected = [key for key in manifest["nodes"] | manifest["sources"] if key.startswith(kinds)]
    assert tk.load_dbt(corpus_project).nodes["unique_id"].to_list() == expected


def test_a_project_with_no_tables():
    project = tk.load_dbt(write_project("target"))
    assert project.nodes.is_empty() and project.columns.is_empty()
    assert_legible(project.plot())


@pytest.mark.parametrize("path", ["my café", "my café/target", "my café/target/manifest.json.gz"])
def test_compressed_artifacts_with_a_byte_order_mark(samples, path):
    Path("my café/target").mkdir(parents=True)
    for name in ("manifest.json", "catalog.json"):
        content = codecs.BOM_UTF8 + (samples / "target" / name).read_bytes()
        Path(f"my café/target/{name}.gz").write_bytes(gzip.compress(content, 1))
    project, clean = tk.load_dbt(path), tk.load_dbt(samples / "target")
    assert project.nodes.equals(clean.nodes) and project.columns.equals(clean.columns)


def test_numbers_that_dbt_writes_and_json_forbids():
    folder = write_project("target", node("a", meta={"limit": float("inf"), "note": "NaN"}))
    assert tk.load_dbt(folder).nodes["meta"].item() == '{"limit":null,"note":"NaN"}'


def test_a_renamed_manifest_does_not_take_another_builds_catalog():
    folder = write_project("target", node("a"), catalog={"model.shop.a": {"id": None}})
    (folder / "manifest.json").rename(folder / "manifest_old.json")
    assert tk.load_dbt(folder / "manifest_old.json").columns.is_empty()
    named = tk.load_dbt(folder / "manifest_old.json", catalog=folder / "catalog.json")
    assert named.columns["column"].to_list() == ["id"]


@pytest.mark.parametrize(
    "fields",
    [
        {"config": {"external_location": "s3://b/domain=x/"}},
        {"config": {"location": "s3://b/domain=x/"}},
        {"config": {"location_root": "s3://b/domain=x/"}},
        {"config": {"location": {"not": "a path"}, "location_root": "s3://b/domain=x/"}},
        {"config": {"location": "EU", "external_location": "s3://b/domain=x/"}},
        {"external": {"location": "s3://b/domain=x/"}},
        {"meta": {"external_location": "s3://b/domain=x/"}},
    ],
)
def test_each_adapters_location_key(fields):
    project = tk.load_dbt(write_project("target", node("a", **fields)))
    assert project.nodes["location"].to_list() == ["s3://b/domain=x/"]


def test_labels_and_the_yaml_file_of_each_node():
    model = node("a", patch_path="shop://models\\a.yml", config={"labels": {"team": "hr"}})
    old = node("b", patch_path="models/b.yml", config={"labels": "not a mapping"})
    source = node("c", "source", source_name="crm", original_file_path="models/crm.yml")
    nodes = tk.load_dbt(write_project("target", model, old, node("d"), source)).nodes
    assert nodes.select("labels", "patch_path", "source_name").rows() == [
        ('{"team":"hr"}', "models/a.yml", None),
        ("{}", "models/b.yml", None),
        ("{}", None, None),
        ("{}", "models/crm.yml", "crm"),
    ]


def test_the_columns_that_dbt_adds_to_a_snapshot():
    names = {"dbt_valid_to": "ended_at", "dbt_scd_id": None}
    config = {"snapshot_meta_column_names": names, "hard_deletes": "new_record"}
    folder = write_project("target", node("a"), node("b", "snapshot", config=config))
    assert tk.load_dbt(folder).nodes["snapshot_columns"].to_list() == [
        [],
        ["dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "ended_at", "dbt_is_deleted"],
    ]


def test_a_shared_node_comes_from_the_project_that_owns_it():
    stub = node("orders", original_file_path="", database="elsewhere")
    report = node("report", package="sales", depends_on={"nodes": ["model.shop.orders"]})
    sales = write_project("sales", stub, report, name="sales")
    shop = write_project("shop", node("orders", description="Owned."))
    for order in ([sales, shop], [shop, sales, shop]):
        nodes = tk.load_dbt(order).nodes.sort("name")
        assert nodes.select("name", "description", "depends_on").rows() == [
            ("orders", "Owned.", []),
            ("report", None, ["model.shop.orders"]),
        ]


def test_a_package_built_by_two_projects_keeps_both_tables():
    def install(project):
        reader = node("r", package=project, depends_on={"nodes": ["model.audit.runs"]})
        built = node("runs", package="audit", schema=project)
        catalog = {"model.audit.runs": {f"{project}_id": None}}
        return write_project(project, built, reader, name=project, catalog=catalog)

    project = tk.load_dbt([install("a"), install("b")])
    assert dict(project.nodes.filter(name="r").select("package", "depends_on").iter_rows()) == {
        "a": ["model.audit.runs"],
        "b": ["model.audit.runs@2"],
    }
    assert project.columns.select("unique_id", "column").rows() == [
        ("model.audit.runs", "a_id"),
        ("model.audit.runs@2", "b_id"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b'{"metadata": {}, "nodes": {"a": {"na', "cut off"),
        (b"PK\x03\x04\xff", "not JSON"),
        (b"[1, 2]", "some other file"),
        (b'{"metadata": {}, "results": []}', "some other file"),
        (b'{"x": ' + b"[" * 200_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_manifest_names_the_file_and_the_cause(content, cause):
    Path("manifest.json").write_bytes(content)
    with pytest.raises(tk.ToolkitError, match=f"manifest.json .*{cause}.*dbt compile"):
        tk.load_dbt(".")


def test_the_catalog_and_the_manifest_swapped(samples):
    manifest, catalog = samples / "target/manifest.json", samples / "target/catalog.json"
    with pytest.raises(tk.ToolkitError, match=r"catalog\.json is .* Use the manifest\.json"):
        tk.load_dbt(catalog)
    with pytest.raises(tk.ToolkitError, match=r"manifest\.json is .* Use the catalog\.json"):
        tk.load_dbt(manifest, catalog=manifest)


def test_a_cut_off_archive(samples):
    packed = gzip.compress((samples / "target/manifest.json").read_bytes(), 1)
    Path("manifest.json.gz").write_bytes(packed[:2000])
    with pytest.raises(tk.ToolkitError, match="compress it again"):
        tk.load_dbt(".")


def test_the_size_limit_counts_decompressed_bytes(monkeypatch):
    monkeypatch.setattr(artifacts, "MAX_ARTIFACT_BYTES", 2**20)
    Path("manifest.json.gz").write_bytes(gzip.compress(b" " * 2**22))
    with pytest.raises(tk.ToolkitError, match=r"decompressed .* limit of 1 MB"):
        tk.load_dbt(".")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "nowhere"}, "no dbt manifest at /.*/nowhere"),
        ({"path": None}, "no manifest to load"),
        ({"path": pl.DataFrame({"a": [1]})}, "not a path"),
        ({"env": "production"}, "no env 'PRODUCTION'"),
        ({"path": 3}, "not a path"),
        ({"path": [{}]}, "not a path"),
        ({"platform_instanse": "x"}, "Did you mean 'platform_instance'"),
        ({"include_database_name": "perhaps"}, "include_database_name"),
        ({"target_platform": "dbt"}, "Name the warehouse"),
        ({"catalog": "absent.json"}, "Cannot read the dbt catalog"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(tk.ToolkitError, match=message):
        tk.load_dbt(**{"path": write_project("target", node("a"))} | arguments)


def test_a_signed_url_is_refused_without_repeating_it():
    with pytest.raises(tk.ToolkitError, match="https:// URL") as refusal:
        tk.load_dbt("https://127.0.0.1/manifest.json?signature=s3cret")
    assert "s3cret" not in str(refusal.value)
