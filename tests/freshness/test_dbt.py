"""What the dbt project adds: databases, URNs, parents' rhythms and root causes."""

import json
import shutil
from pathlib import Path

import duckdb
import polars as pl
import pytest
import yaml

import toolkit as tk
from tests.freshness.tables import DAY, HOUR, NOW, every
from toolkit.freshness import load_choice

LIVE, DEAD = every("1h", 20), every("1h", 20, end=NOW - 5 * DAY)
BUILT = pl.DataFrame({"id": range(50), "as_of": NOW - 4 * DAY})
STAMPS = "select id, current_timestamp as as_of from x"
# Each node's kind, parents, rows and further fields.
NODES = {
    "orders": ("source", [], DEAD, {}),
    "refunds": ("source", [], DEAD, {}),
    "visits": ("source", [], LIVE, {}),
    "prices": (
        "source",
        [],
        BUILT,
        {"loaded_at_field": "as_of", "freshness": {"warn_after": {"count": 5, "period": "day"}}},
    ),
    "days": ("seed", [], LIVE, {}),
    "stg_orders": ("model", ["orders"], None, {"config": {"materialized": "ephemeral"}}),
    "sales": ("model", ["stg_orders", "visits"], DEAD, {}),
    "profit": ("model", ["sales", "refunds"], DEAD, {}),
    "traffic": ("model", ["visits"], BUILT, {"compiled_code": STAMPS}),
    "copied": ("model", ["visits"], BUILT, {"compiled_code": "select * from x"}),
}


def project(database="prod", schema="main", name="shop", without=()):
    ids = {table: f"{kind}.{name}.{table}" for table, (kind, *_) in NODES.items()}
    manifest = {"metadata": {"adapter_type": "duckdb", "project_name": name}}
    for table, (kind, parents, _, fields) in NODES.items():
        node = {"unique_id": ids[table], "resource_type": kind, "name": table, "package_name": name}
        node |= {"fqn": [name, "raw", table], "database": database, "schema": schema}
        node["depends_on"] = {"nodes": [ids[parent] for parent in parents]}
        if table not in without:
            section = manifest.setdefault("sources" if kind == "source" else "nodes", {})
            section[ids[table]] = node | fields
    Path("manifest.json").write_text(json.dumps(manifest))
    return tk.load_dbt("manifest.json")


@pytest.fixture
def surveyed():
    with duckdb.connect("prod.duckdb") as connection:
        for table, (_, _, rows, _) in NODES.items():
            if rows is not None:
                connection.from_arrow(rows).create(table)
    survey = tk.survey_freshness("prod.duckdb", now=NOW, project=project())
    survey.save("choice.yml")
    return survey


def test_late_tables_name_their_root_causes(surveyed):
    for survey in (surveyed, load_choice("choice.yml", "prod.duckdb", project=project(), now=NOW)):
        assert survey.root_causes.select("table", "holds_up").rows() == [
            ("orders", 2),
            ("refunds", 1),
            ("traffic", 0),
        ]
        assert survey.late.filter(table="profit")["held_up_by"].to_list() == [["orders", "refunds"]]
        assert survey.summary().splitlines()[2].endswith("It holds up 2 late tables.")
        assert "held up by orders" in repr(survey["sales"]) and survey.pick().table == "orders"
        assert survey.fails("warn") and survey.fails("stale")


def test_a_rebuilt_table_borrows_its_rhythm_from_dbt(surveyed):
    assert "by its dbt parent visits" in surveyed["traffic"].rule
    assert (surveyed["traffic"].status, surveyed["traffic"].warn_after) == ("stale", 48 * HOUR)
    assert (surveyed["prices"].status, surveyed["prices"].warn_after) == ("fresh", 5 * DAY)
    assert surveyed["copied"].status == "static"


def test_a_seed_is_never_fresh(surveyed):
    assert surveyed["days"].status == "static"


def test_only_sources(surveyed):
    options = {"project": project(), "now": NOW, "only_sources": True}
    for survey in (
        tk.survey_freshness("prod.duckdb", **options),
        load_choice("choice.yml", "prod.duckdb", **options),
    ):
        assert set(survey.results) == {"orders", "refunds", "visits", "prices"}
    with pytest.raises(tk.ToolkitError, match="needs the dbt project"):
        tk.survey_freshness("prod.duckdb", only_sources=True)


def test_any_name_of_a_table_is_accepted(surveyed):
    row = surveyed["orders"].checks.row(0, named=True)
    for name in ("ORDERS", "raw.orders", "dbt:orders", row["dataset"], row["dbt_dataset"]):
        assert surveyed[name].table == "orders"
        assert tk.detect_freshness("prod.duckdb", name, project=project()).table == "orders"


def test_a_dev_copy_gets_none_of_productions_urns(surveyed):
    shutil.copy("prod.duckdb", "dev.duckdb")
    with duckdb.connect("dev.duckdb") as connection:
        connection.execute("DROP TABLE refunds")
    before = Path("choice.yml").read_text()
    for survey in (
        tk.survey_freshness("dev.duckdb", now=NOW, project=project()),
        tk.survey_freshness("dev.duckdb", now=NOW, project=project(), start_from="choice.yml"),
        load_choice("choice.yml", "dev.duckdb", project=project(), now=NOW),
    ):
        checks = survey.checks
        assert checks["dataset"].count() == checks["dbt_dataset"].count() == 0
        assert checks.drop_nulls("column")["error"].str.contains("manifest has").all()
        assert survey["visits"].status == "fresh" and not survey.dbt_freshness()
    assert survey.save("choice.yml").read_text() == before


def test_a_dev_copy_does_not_get_a_saved_urn_either(surveyed):
    urn = surveyed["visits"].checks["dataset"].item()
    tk.survey_freshness("prod.duckdb", "visits", overrides={"visits": {"urn": urn}}).save("urn.yml")
    shutil.copy("prod.duckdb", "dev.duckdb")
    assert load_choice("urn.yml", "prod.duckdb").checks["dataset"].item() == urn
    assert load_choice("urn.yml", "dev.duckdb").checks["dataset"].item() is None


@pytest.mark.parametrize(
    "manifest", [{"database": "dev"}, {"schema": "dbt_ana"}, {"without": ["sales"]}]
)
def test_another_manifest_skips_no_check_in_silence(surveyed, manifest):
    checked = load_choice("choice.yml", "prod.duckdb", project=project(**manifest), now=NOW)
    skipped = checked.checks.drop_nulls("column").filter(pl.col("dataset").is_null())
    assert skipped.height == skipped["error"].count() == len(checked.notes) > 0


def test_an_unreachable_warehouse_fails_the_checks_on_their_datasets(surveyed):
    checks = load_choice("choice.yml", "gone.duckdb", project=project(), must_connect=False).checks
    failed = checks.filter(status="failed")
    assert failed.height == failed["dataset"].count() == 7
    unrun = load_choice("choice.yml", None, project=project()).checks.filter(status="failed")
    assert (unrun.height, unrun["dataset"].count()) == (7, 0)


def datasets(survey):
    return set(survey.checks.drop_nulls("column")["dataset"])


def test_each_tables_database_comes_from_the_manifest(surveyed):
    with duckdb.connect() as connection:
        connection.execute("ATTACH 'prod.duckdb' AS prod (READ_ONLY)")
        checked = load_choice("choice.yml", connection, project=project(), now=NOW)
        survey = tk.survey_freshness(connection, project=project(), now=NOW)
    for each in (checked, survey):
        assert datasets(each) == datasets(surveyed)
        assert not each.errors and not each.notes
    assert {source["database"] for source in yaml.safe_load(survey.to_dbt())["sources"]} == {"prod"}


def test_the_file_names_its_projects_and_is_not_replaced_by_anothers(surveyed):
    tk.survey_freshness("prod.duckdb", "visits", now=NOW).save("choice.yml")
    assert yaml.safe_load(Path("choice.yml").read_text())["projects"] == ["shop"]
    other = tk.survey_freshness("prod.duckdb", "visits", now=NOW, project=project(name="other"))
    with pytest.raises(tk.ToolkitError, match="holds the choice for shop"):
        other.save("choice.yml")


def test_write_back_gets_the_same_settings_as_the_export(surveyed):
    survey = surveyed.without_check("refunds")
    settings = survey.dbt_freshness()
    assert settings["source.shop.refunds"] is None and len(settings) == 4
    (source,) = yaml.safe_load(survey["visits"].to_dbt())["sources"]
    assert settings["source.shop.visits"] == {"column": "t"} | source["tables"][0]["config"]
