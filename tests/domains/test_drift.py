import pytest
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.rest_emitter import DatahubRestEmitter
from datahub.metadata.schema_classes import DomainsClass

import toolkit as tk
from tests.domains.projects import compared, model, project


def changes(drift):
    return {
        name: tuple(rest) for name, *rest in drift.frame["name", "change", "before", "after"].rows()
    }


def drift(earlier, current):
    return compared(*current).choose("fqn").drift(project(*earlier))


def test_each_kind_of_change():
    earlier = [
        "hr/stays",
        "hr/moves",
        "hr/loses",
        "hr/goes",
        "gains",
        "law/one",
        "law/two",
        "tax/t",
        "x",
    ]
    current = [
        "hr/stays",
        "tax/moves",
        "loses",
        "hr/new",
        "hr/gains",
        "legal/one",
        "legal/two",
        "tax/t",
        "y",
    ]
    found = drift(map(model, earlier), map(model, current))
    assert changes(found) == {
        "loses": ("lost", "hr", None),
        "moves": ("moved", "hr", "tax"),
        "one": ("renamed", "law", "legal"),
        "two": ("renamed", "law", "legal"),
        "gains": ("appeared", None, "hr"),
        "new": ("appeared", None, "hr"),
        "goes": ("removed", "hr", None),
    }
    assert "Renamed: law to legal" in repr(found)


def test_a_split_or_a_merge_is_not_a_rename():
    whole, parts = [model("law/a"), model("law/b")], [model("civil/a"), model("crime/b")]
    assert (
        set(drift(whole, parts).frame["change"])
        == set(drift(parts, whole).frame["change"])
        == {"moved"}
    )


def test_a_renamed_model_is_recognised_by_its_content():
    same = {"checksum": {"checksum": "abc"}}
    found = drift([model("hr/old", **same)], [model("hr/new", **same)])
    assert changes(found) == {"new": ("renamed", "hr", "hr")}
    assert "Renamed: old to new" in repr(found)


def test_another_schema_or_spelling_is_not_drift():
    assert repr(drift([model("HR/a")], [model("hr/a", schema="pr_12")])).startswith("No drift")


def test_losing_the_only_signal_is_drift():
    earlier = project(model("hr/a"), model("law/b"))
    assert set(compared(model("a"), model("b")).choose().drift(earlier).frame["change"]) == {"lost"}


def test_a_recommendation_is_compared_with_the_earlier_recommendation():
    folders = [model(path) for path in ("hr/a", "hr/b", "law/c", "law/d")]
    excepted = project(model("hr/a", meta={"domain": "law"}), *folders[1:])
    assert changes(compared(*folders).choose().drift(excepted)) == {"a": ("moved", "law", "hr")}
    assert not changes(compared(*folders).choose("fqn").drift(excepted))
    declared = [model(node["name"], meta={"domain": node["fqn"][1]}) for node in folders]
    assert not changes(compared(*declared).choose(rename={"hr": "staff"}).drift(project(*folders)))


def test_another_projects_manifest_is_not_compared():
    found = drift([model("hr/a", package="bank", schema="other")], [model("hr/b")])
    assert found.frame.is_empty() and repr(found).startswith("Nothing was compared")


def test_a_path_is_not_a_manifest():
    with pytest.raises(tk.ToolkitError, match="load_dbt"):
        compared(model("a")).choose().drift("earlier/")


def test_the_samples_reorganisation(samples):
    choice = tk.compare_domains(tk.load_dbt(samples / "target")).choose("fqn")
    assert changes(choice.drift(tk.load_dbt(samples / "earlier"))) == {
        "council_scorecard": ("lost", "environment", None),
        "school_travel__busiest": ("moved", "education", "transport"),
        "school_travel__services": ("moved", "education", "transport"),
        "rents__letter_queue": ("renamed", "housing", "housing"),
        "floods__by_ward": ("appeared", None, "environment"),
    }


def test_drift_from_datahub():
    def latest(*paths):
        return compared(*map(model, paths)).choose("fqn")

    paths = ["hr/a", "hr/b", "hr/c", "law/d", "by_hand"]
    with tk.sandbox(project(*map(model, paths))) as hub:
        assert set(latest(*paths).drift(hub).frame["change"]) == {"appeared"}
        hub.plan(latest(*paths)).apply()
        by_hand = "urn:li:dataset:(urn:li:dataPlatform:dbt,db.main.by_hand,PROD)"
        edit = MetadataChangeProposalWrapper(
            entityUrn=by_hand, aspect=DomainsClass(["urn:li:domain:x"])
        )
        DatahubRestEmitter(hub.url, token=hub.token).emit(edit)
        assert repr(latest(*paths).drift(hub)) == "No drift from DataHub, over 5 tables."
        assert changes(latest("hr/a", "law/b", "c", "law/d", "by_hand").drift(hub)) == {
            "b": ("moved", "Hr", "Law"),
            "c": ("lost", "Hr", None),
        }
        with pytest.raises(tk.ToolkitError, match="None of the project's datasets"):
            latest("hr/elsewhere").drift(hub)
