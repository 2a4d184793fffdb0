"""Runs on incomplete inputs keep what was published, and say what is missing."""

from pathlib import Path

import pytest

import toolkit as tk
from tests.datahub.catalogue import Catalogue, actions, schema, write_package
from tests.dbt.manifests import node
from toolkit.domains import load_choice

HEADER = "domain,project,label,description,owners,parent\n"
COMMENT = "In pence, with VAT."


def model(name, parent=None, **fields):
    sql = f"select x from db.main.{parent}" if parent else "select 1 as x"
    parents = {"nodes": [f"model.shop.{parent}"] if parent else []}
    return node(name, **{"compiled_code": sql, "depends_on": parents} | fields)


def declared(text):
    return {"x": {"name": "x", "description": text, "data_type": "text", "meta": {}, "tags": []}}


def load(*models, has_catalog=True, package="shop"):
    """`raw.x` is described only by a comment in the warehouse."""
    built = {m["unique_id"]: {"x": COMMENT if m["name"] == "raw" else None} for m in models}
    return tk.load_dbt(write_package(package, *models, catalog=built if has_catalog else None))


def reach(project):
    return tk.propagate(tk.column_lineage(project))


def losses(plan):
    return [write for write in plan.writes if write.action != "create"]


RAW, CLEAN = model("raw"), model("clean", "raw")
MART = model("mart", "clean", columns=declared("The price."))


@pytest.mark.parametrize(
    ("models", "has_catalog", "named"),
    [
        ([RAW, CLEAN, MART], False, "catalog"),
        ([RAW, CLEAN], False, "catalog"),
        ([RAW, CLEAN | {"compiled_code": None}, MART], True, "compil"),
        ([CLEAN, MART], True, "raw"),
    ],
)
def test_a_copy_is_neither_retracted_nor_replaced(models, has_catalog, named):
    whole = load(RAW, CLEAN, MART)
    with tk.sandbox(whole) as hub:
        assert hub.plan(reach(whole)).apply().frame["after"].to_list() == [COMMENT]
        plan = hub.plan(reach(load(*models, has_catalog=has_catalog)))
    assert not losses(plan) and named in " ".join(plan.problems)


def test_a_copy_goes_once_its_origin_has_left_both_the_manifest_and_datahub():
    whole = load(RAW, CLEAN)
    with tk.sandbox(whole) as hub:
        hub.plan(reach(whole)).apply()
        cat = Catalogue(hub, tables="")
        cat.graph.soft_delete_entity(cat.urn("raw"))
        cat.graph.soft_delete_entity(cat.urn("raw", "postgres"))
        plan = hub.plan(reach(load(model("clean"))))
    assert actions(plan, "documentation") == ["remove"] and not plan.problems


@pytest.mark.parametrize("catalog", [None, {}])
def test_a_project_that_never_had_a_catalog_is_published_and_updated(catalog):
    def project(text):
        raw = model("raw", columns=declared(text))
        return tk.load_dbt(write_package("shop", raw, CLEAN, catalog=catalog))

    with tk.sandbox(project("In pence.")) as hub:
        first = hub.plan(reach(project("In pence.")))
        first.apply()
        cat = Catalogue(hub, tables="")
        cat.put(cat.urn("raw"), schema("x"))
        second = hub.plan(reach(project("In pounds.")))
    assert [write.after for write in (*first.writes, *second.writes)] == ["In pence.", "In pounds."]
    assert first.problems == second.problems == ()


def test_an_origin_that_ingestion_leaves_out_is_not_taken_for_deleted():
    with tk.sandbox() as hub:
        cat = Catalogue(hub, tables="")
        cat.put(cat.urn("clean"), schema("x"))
        assert hub.plan(reach(load(RAW, CLEAN))).apply().frame.height == 1
        assert not hub.plan(reach(load(RAW, CLEAN, has_catalog=False))).writes


def test_no_new_copy_is_made_without_the_catalog_that_datahub_was_given():
    with tk.sandbox(load(model("top"), model("clean", "top"), MART)) as hub:
        plan = hub.plan(reach(load(model("top"), model("clean", "top"), MART, has_catalog=False)))
    assert set(actions(plan, "documentation")) == {"skip"} and "catalog" in plan.problems[0]


def test_an_incomplete_input_is_a_problem_even_if_nothing_published_depends_on_it():
    apart = model("apart")
    whole = load(RAW, CLEAN, apart)
    built = {RAW["unique_id"]: {"x": COMMENT}, CLEAN["unique_id"]: {"x": None}}
    partial = {
        "compiled SQL": load(RAW, CLEAN, apart | {"compiled_code": None}),
        "catalog": tk.load_dbt(write_package("shop", RAW, CLEAN, apart, catalog=built)),
        "manifest lacks it": load(RAW, CLEAN),
        "dev target": load(RAW, CLEAN, apart | {"schema": "dev"}),
    }
    with tk.sandbox(whole) as hub:
        assert not hub.plan(reach(whole)).require_tables(whole).problems
        hub.plan(reach(whole)).apply()
        for named, project in partial.items():
            plan = hub.plan(reach(project)).require_tables(project)
            [problem] = plan.problems
            assert not plan.writes and "dbt:apart" in problem and named in problem


def test_a_table_that_the_latest_ingestion_lacked_too_is_no_problem():
    tidied = load(RAW)
    with tk.sandbox(load(RAW, CLEAN), path="hub.db") as hub:
        assert hub.plan().require_tables(tidied).problems
    with tk.sandbox(tidied, path="hub.db") as hub:
        assert not hub.plan().require_tables(tidied).problems


def test_a_stewards_file_that_matches_nothing_is_a_problem_on_the_first_run(cat):
    Path("steward.csv").write_text(HEADER + "opg,another,Guardians,Text.,ana,justice")
    [problem] = cat.hub.plan(cat.choice({"steward": "steward.csv"}, a="opg")).problems
    assert "steward.csv" in problem


def test_dropping_one_owner_of_each_domain_counts_as_removals(cat):
    tables = {name: f"team_{name}" for name in "abcdefghijk"}
    Catalogue(cat.hub, tables)

    def plan(owners):
        rows = "".join(f"{domain},{owners}\n" for domain in tables.values())
        Path("steward.csv").write_text(f"domain,owners\n{rows}")
        return cat.hub.plan(cat.choice({"steward": "steward.csv"}, **tables)).limit_removals()

    plan("ana;bo").apply()
    assert set(actions(plan("ana"), "ownership")) == {"skip"}
    assert set(actions(plan("ana;cy"), "ownership")) == {"update"}


def test_another_project_leaves_our_copy_on_a_shared_table():
    ours, theirs = load(RAW, CLEAN), load(model("clean"), MART, package="depot")
    with tk.sandbox(ours) as hub:
        hub.plan(reach(ours)).apply()
        plan = hub.plan(reach(theirs))
    assert not plan.writes and "project shop" in plan.skipped["reason"].item()


def test_a_domain_from_lineage_waits_for_the_models_that_the_manifest_lacks():
    feeder, other = node("feed", "source"), model("other", meta={"domain": "stock"})
    reads = {"depends_on": {"nodes": [feeder["unique_id"]]}}
    seller = model("seller", meta={"domain": "sales"}, **reads)

    def choice(*models):
        return tk.compare_domains(load(feeder, *models)).choose("meta", "lineage")

    with tk.sandbox(load(feeder, seller, other)) as hub:
        hub.plan(choice(seller, other)).apply()
        for partial in (choice(other), choice(other | reads)):
            plan = hub.plan(partial)
            assert not losses(plan) and plan.problems
        cat = Catalogue(hub, tables="")
        cat.graph.soft_delete_entity(cat.urn("seller"))
        plan = hub.plan(choice(other | reads))
    assert [write.after for write in plan.writes] == ["Stock"] and not plan.problems


def test_a_dev_manifest_is_a_problem_and_a_new_model_is_not():
    models = [model(name, meta={"domain": "sales"}) for name in "ab"]
    with tk.sandbox(load(*models)) as hub:
        for second, is_dev in [
            (models[1] | {"schema": "dev"}, True),
            (model("new", meta={"domain": "x"}), False),
        ]:
            plan = hub.plan(tk.compare_domains(load(models[0], second)).choose("meta"))
            assert plan.skipped.height == 1 and ("dev target" in repr(plan)) == is_dev


def test_an_empty_choice_is_a_problem_once_domains_are_published(cat):
    assert not cat.hub.plan(cat.choice(a=None)).problems
    cat.publish(cat.choice(a="sales"))
    assert cat.hub.plan(cat.choice(a=None)).problems


@pytest.mark.parametrize("made_by_hand", [None, "Guardians", "Opg"])
@pytest.mark.parametrize(
    "later",
    [
        HEADER + "opg,The Shop,Guardians,Text.,ana,justice",
        HEADER + "public_guardian,shop,Guardians,Text.,ana,justice\nother,,Other,,,",
        HEADER,
    ],
)
def test_a_stewards_file_that_stops_matching_changes_nothing(cat, later, made_by_hand):
    if made_by_hand:
        parent = cat.set_domain(None, "Justice") if made_by_hand == "Guardians" else None
        cat.set_domain(None, made_by_hand, parent=parent)
    Path("steward.csv").write_text(HEADER + "opg,shop,Guardians,Text.,ana,justice")
    choice = cat.choice({"steward": "steward.csv"}, a="opg")
    cat.publish(choice)
    choice.save("domains.yml")
    Path("steward.csv").write_text(later)
    plan = cat.hub.plan(load_choice("domains.yml", tk.load_dbt(cat.project(a="opg"))))
    assert not plan.writes and "steward" in plan.problems[0]


def test_a_blank_cell_is_a_decision_and_a_missing_column_is_not(cat):
    def plan(text):
        Path("steward.csv").write_text(text)
        return cat.hub.plan(cat.choice({"steward": "steward.csv"}, a="opg"))

    plan("domain,description,owners\nopg,Text.,ana").apply()
    without_owners = plan("domain,description\nopg,New.")
    assert [w.aspect for w in without_owners.writes] == ["domainProperties"]
    assert without_owners.problems
    blank = plan("domain,description,owners\nopg,Text.,")
    assert actions(blank, "ownership") == ["remove"] and not blank.problems


@pytest.mark.parametrize(
    ("published", "removed", "is_refused"),
    [(12, 10, False), (12, 11, True), (110, 11, False), (109, 11, True)],
)
def test_removals_are_refused_past_ten_and_past_a_tenth(cat, published, removed, is_refused):
    tables = [f"t{n}" for n in range(published)]
    Catalogue(cat.hub, [*tables, *(f"other{n}" for n in range(20))])
    cat.publish(cat.choice(**dict.fromkeys(tables, "sales")))
    cat.publish(cat.choice(package="depot", **{f"other{n}": "stock" for n in range(20)}))
    plan = cat.hub.plan(cat.choice(a="sales", **dict.fromkeys(tables[:removed]))).limit_removals()
    assert actions(plan, "domains") == ["create", *["skip" if is_refused else "remove"] * removed]
    assert bool(plan.problems) == is_refused
