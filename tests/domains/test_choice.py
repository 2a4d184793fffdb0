import shutil
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit as tk
from tests.domains.projects import by_name, compared, model, project, source
from toolkit.domains import load_choice

NODES = [
    source("raw.cells"),
    model("prison/nomis/a", "raw.cells", meta={"domain": "courts"}, group="prison"),
    model("prisons/marts/wings/b"),
    model("courts/c", tags=["domain:courts", "domain:victims"]),
    model("staging/d"),
    model("loose"),
]


@pytest.fixture
def comparison():
    return compared(*NODES)


def test_the_first_answer_wins(comparison):
    choice = comparison.choose("meta", "tag", "fqn")
    assert by_name(choice) == {"a": "courts", "b": "prisons", "c": "courts", "d": "staging"}
    assert by_name(choice, "strategy") == {"a": "meta", "b": "fqn", "c": "fqn", "d": "fqn"}
    assert set(choice.conflicts["name"]) == {"a", "c"}
    assert choice.scope.len() == 6


def test_named_strategies_warn_of_layers_and_can_skip_them(comparison):
    assert "Probably not domains: staging" in repr(comparison.choose("fqn"))
    assert "d" not in by_name(comparison.choose("fqn", screen=True))


def test_the_majority_wins_and_the_precedence_breaks_ties(comparison):
    assert by_name(comparison.choose("meta", "group", "fqn", vote=True))["a"] == "prison"
    assert by_name(comparison.choose("meta", "group", vote=True))["a"] == "courts"
    assert "c" not in by_name(comparison.choose("tag", vote=True))


def test_renames_merge_and_drop(comparison):
    choice = comparison.choose("fqn", rename={"Prisons": "prison", "staging": None})
    assert by_name(choice) == {"a": "prison", "b": "prison", "c": "courts"}


def test_merging_two_tags_settles_their_conflict(comparison):
    choice = comparison.choose("tag", rename={"victims": "courts"})
    assert by_name(choice) == {"c": "courts"} and choice.conflicts.is_empty()


def test_spellings_of_one_name_are_one_domain():
    nodes = [
        model(f"m{n}", group=name)
        for n, name in enumerate(["Human Resources", "human_resources", "human_resources"])
    ]
    assert compared(*nodes).choose("group").definitions["domain", "label"].rows() == [
        ("human_resources", "Human resources")
    ]


def test_overrides_win_settle_conflicts_and_pass_upstream(comparison):
    overrides = {"a": "law", "model.shop.loose": "law", "b": None}
    choice = comparison.choose("meta", "folder", "lineage", overrides=overrides)
    assert by_name(choice) == {"a": "law", "loose": "law", "raw.cells": "law", "c": "courts"}
    assert choice.conflicts.is_empty()


def test_an_override_by_name_means_the_model_and_all_its_versions():
    comparison = compared(source("raw.a"), model("a", version=1), model("a", version=2))
    assert by_name(comparison.choose(overrides={"a": "hr"})) == {"a.v1": "hr", "a.v2": "hr"}


def test_lineage_follows_the_chosen_strategies(comparison):
    assert by_name(comparison.choose("group", "lineage"))["raw.cells"] == "prison"
    assert by_name(comparison.choose("lineage")) == {"raw.cells": "courts"}


def test_subdomains_come_from_the_next_folder_that_is_not_a_layer(comparison):
    choice = comparison.choose("folder", rename={"prisons": "prison"}, subdomains=True)
    assert by_name(choice) == {"a": "prison/nomis", "b": "prison/wings", "c": "courts"}
    assert choice.definitions["domain", "label", "parent"].rows()[-2:] == [
        ("prison/nomis", "Nomis", "prison"),
        ("prison/wings", "Wings", "prison"),
    ]
    assert by_name(comparison.choose("meta", subdomains=True)) == {"a": "courts"}


def test_as_tags_a_table_keeps_all_its_subjects(comparison):
    choice = comparison.choose("tag", publish_as="tags")
    assert (
        choice.assignments["domain"].to_list()
        == choice.definitions["domain"].to_list()
        == ["courts", "victims"]
    )
    assert choice.conflicts.is_empty()
    assert "1 of 6 tables" in repr(choice)


def test_a_source_that_datahub_drops_is_not_published():
    comparison = compared(
        source("main.a", meta={"domain": "hr"}), model("a", meta={"domain": "law"})
    )
    assert comparison.choose("meta").assignments["domain"].to_list() == ["law"]


@pytest.mark.parametrize(
    ("precedence", "options", "message"),
    [
        (["fqm"], {}, "Did you mean 'fqn'"),
        ([["meta", "fqn"]], {}, "a name at a time"),
        ([], {"rename": {"prisn": "x"}}, "Did you mean 'prison'"),
        ([], {"rename": {"prison": " "}}, "'prison' is given a blank domain"),
        ([], {"overrides": {"a": ""}}, "for no domain, use None"),
        ([], {"steward": pl.DataFrame({"domain": ["hr"]})}, "DataFrame is not a path"),
        ([], {"overrides": {"lose": "x"}}, "Did you mean 'loose'"),
        ([], {"overrides": ["a"]}, "overrides"),
        ([], {"publish_as": "terms"}, "publish_as"),
        ([], {"steward": 3}, "path"),
        ([], {"steward": "absent.csv"}, "absent.csv"),
    ],
)
def test_wrong_arguments_are_named(comparison, precedence, options, message):
    with pytest.raises(tk.ToolkitError, match=message):
        comparison.choose(*precedence, **options)


def test_a_saved_choice_applies_to_the_latest_manifest(comparison):
    path = comparison.choose("fqn", screen=True, overrides={"loose": "law"}).save("domains.yml")
    later = load_choice(path, project(model("probation/new"), model("marts/other")))
    assert by_name(later) == {"new": "probation"}
    assert "match no table any more: loose" in repr(later)


def test_a_saved_choice_moves_with_its_steward_file(comparison, tmp_path, monkeypatch):
    Path("my repo").mkdir()
    Path("my repo/stewards.csv").write_text("domain,label\ncourts,HMCTS\n")
    comparison.choose("fqn", steward="my repo/stewards.csv").save("my repo/choices/domains.yml")
    shutil.move("my repo", "clone")
    latest = project(*NODES)
    monkeypatch.chdir(tmp_path.parent)
    assert (
        "HMCTS" in load_choice(tmp_path / "clone/choices/domains.yml", latest).definitions["label"]
    )


def test_a_choice_for_another_project_is_refused(comparison):
    with pytest.raises(tk.ToolkitError, match="made for shop, not for bank"):
        load_choice(comparison.choose().save("d.yml"), project(model("a"), name="bank"))


def test_a_saved_strategy_of_ones_own_must_be_passed_again():
    own = {"schema": lambda nodes: nodes["schema"]}
    path = compared(*NODES, strategies=own).choose("schema").save("d.yml")
    assert by_name(load_choice(path, project(*NODES), strategies=own))["a"] == "main"
    with pytest.raises(tk.ToolkitError, match="strategies="):
        load_choice(path, project(*NODES))


def test_version_1_opens():
    latest = project(*NODES, model("courts/e", meta={"sector": "law"}))
    choice = load_choice(Path(__file__).with_name("choice-v1.yml"), latest)
    assert by_name(choice) == {
        "raw.cells": "prison",
        "a": "prison",
        "b": "prison",
        "c": "courts",
        "e": "law",
        "loose": "courts",
    }


def test_a_misspelt_key_in_a_saved_choice_is_refused(comparison):
    path = comparison.choose().save("d.yml")
    path.write_text(path.read_text() + "overides: {a: b}\n")
    with pytest.raises(tk.ToolkitError, match="overides"):
        load_choice(path, project(*NODES))


@settings(max_examples=20)
@given(
    st.lists(
        st.sampled_from(["meta", "tag", "group", "fqn", "folder", "package", "lineage"]), max_size=4
    ),
    st.fixed_dictionaries(
        {
            "vote": st.booleans(),
            "subdomains": st.booleans(),
            "publish_as": st.sampled_from(["domains", "tags"]),
        }
    ),
    st.sampled_from(["law", "=1+1", "no", "<b>: 'é' $x", "007"]),
)
def test_any_choice_is_consistent_and_survives_saving(comparison, precedence, options, name):
    choice = comparison.choose(*precedence, overrides={"loose": name}, **options)
    assert by_name(choice)["loose"] == name and choice.frame["unique_id"].is_unique().all()
    assert set(choice.assignments["domain"]) <= set(choice.definitions["domain"])
    loaded = load_choice(choice.save("d.yml"), project(*NODES))
    assert loaded.assignments.equals(choice.assignments)
    assert loaded.definitions.equals(choice.definitions)
