"""Several dbt projects on one server, and what was published before marks named a project."""

from pathlib import Path

import pytest
from msgspec.structs import replace

import toolkit as tk
from tests.datahub.catalogue import actions

TAGS = {"publish_as": "tags"}


def steward(row):
    Path("steward.csv").write_text(f"domain,label,description,owners\n{row}\n")
    return {"steward": "steward.csv"}


def publish_unnamed(cat, *results):
    """Write as the first release did, with marks that name no project."""
    plan = cat.hub.plan(*results)
    changes = tuple(replace(change, projects=()) for change in plan.record.changes)
    for change in changes:
        for entry in (change.value or {}).get("tags", ()):
            del entry["attribution"]["sourceDetail"]["toolkit_projects"]
    tk.Plan(plan.client, replace(plan.record, changes=changes)).apply()


def test_a_shared_table_keeps_the_domain_of_the_first_project(cat):
    cat.publish(cat.choice(a="sales", b="sales"))
    theirs = cat.choice(package="depot", a="stock", b=None, c="stock")
    plan = cat.hub.plan(theirs)
    assert "The dbt project shop set this" in plan.skipped["reason"].item() and not plan.problems
    plan.apply()
    assert [*map(cat.domain, "abc")] == ["Sales", "Sales", "Stock"]
    cat.publish(theirs, overwrite=True)
    assert [*map(cat.domain, "abc")] == ["Stock", "Sales", "Stock"]
    assert not cat.hub.plan(cat.choice(a="sales", b="sales")).writes


def test_each_project_takes_back_only_its_own_tags(cat):
    cat.publish(cat.choice(TAGS, a="sales"))
    cat.publish(cat.choice(TAGS, package="depot", a="stock"))
    assert cat.tags("a") == ["sales", "stock"]
    cat.publish(cat.choice(TAGS, a=None, b="sales"))
    assert cat.tags("a") == ["stock"]


@pytest.mark.parametrize("is_named", [True, False])
def test_a_shared_domain_keeps_its_label_description_and_owners(cat, is_named):
    ours = cat.choice(steward("finance,Ledger,The books.,cfo"), a="finance")
    cat.publish(ours) if is_named else publish_unnamed(cat, ours)
    plan = cat.hub.plan(cat.choice(package="depot", b="finance"))
    assert [write.urn for write in plan.writes] == [cat.urn("b")] and not plan.problems
    plan.apply()
    cat.publish(cat.choice(steward("finance,Ledger,New.,"), a="finance"))
    assert cat.properties("urn:li:domain:finance").description == "New."
    assert cat.graph.get_ownership("urn:li:domain:finance").owners == []


@pytest.mark.parametrize("options", [{}, TAGS])
def test_an_unnamed_write_is_adopted_by_the_project_that_covers_it(cat, options):
    ours, theirs = cat.choice(options, a="sales"), cat.choice(options, None, "depot", a=None, c="x")
    publish_unnamed(cat, ours)
    aspect = "globalTags" if options else "domains"
    assert "remove" in actions(cat.hub.plan(theirs), aspect)
    plan = cat.hub.plan(ours)
    assert not plan.writes and "marks 2 earlier writes" in repr(plan)
    receipt = plan.apply()
    assert "remove" not in actions(cat.hub.plan(theirs), aspect)
    assert "marks" not in repr(cat.hub.plan(ours))
    assert receipt.undo().conflicts.is_empty() and "marks 2" in repr(cat.hub.plan(ours))


def test_projects_that_were_published_together_can_go_on_apart(cat):
    both = tk.load_dbt([cat.project(a="sales"), cat.project("depot", b="stock")])
    cat.publish(tk.compare_domains(both).choose("meta"))
    cat.publish(cat.choice(a="trade"))
    assert [*map(cat.domain, "ab")] == ["Trade", "Stock"]
