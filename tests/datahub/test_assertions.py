from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from datahub.metadata import schema_classes as model

import toolkit as tk
from tests.datahub.catalogue import NOW

DAYS = timedelta(days=3)


def results(cat):
    [urn] = cat.listed("assertion")
    events = cat.graph.get_timeseries_values(urn, model.AssertionRunEventClass, {})
    return [event.result.type for event in events]


def test_a_check_is_a_custom_assertion_with_its_result(cat):
    fresh = cat.freshness()
    cat.publish(fresh)
    info = cat.graph.get_aspect(*cat.listed("assertion"), model.AssertionInfoClass)
    check, properties = info.customAssertion, info.customProperties
    assert (info.type, check.entity, check.field) == ("CUSTOM", cat.urn("a"), cat.field("a", "at"))
    limit = {f"{properties['error_after_period']}s": int(properties["error_after_count"])}
    assert timedelta(**limit) == fresh.error_after
    assert results(cat) == ["SUCCESS"]


def test_each_run_adds_one_result_and_undo_removes_only_its_own(cat):
    cat.publish(cat.freshness())
    later = cat.publish(cat.freshness(late=DAYS))
    assert results(cat) == ["FAILURE", "SUCCESS"]
    assert not cat.hub.plan(cat.freshness(late=DAYS)).writes
    assert later.undo().conflicts.is_empty()
    assert results(cat) == ["SUCCESS"]


def test_undoing_a_first_run_takes_its_check_with_our_later_results(cat):
    first = cat.publish(cat.freshness())
    cat.publish(cat.freshness(late=DAYS))
    assert first.undo().conflicts.is_empty() and cat.listed("assertion") == []


def test_a_check_that_a_person_deleted_is_not_revived(cat):
    cat.publish(cat.freshness())
    cat.graph.soft_delete_entity(*cat.listed("assertion"))
    cat.publish(cat.freshness(late=DAYS))
    assert cat.listed("assertion") == []


def test_a_check_is_retired_by_choice_and_never_by_an_incident(cat):
    cat.publish(cat.freshness())
    emptied = pl.DataFrame({"at": [date.min]}).clear()
    timeless = pl.DataFrame({"id": [1]})
    for table in (emptied, timeless):
        plan = cat.hub.plan(tk.detect_freshness(table, now=NOW, urn=cat.urn("a")))
        [write] = plan.writes
        assert write.value["result"]["type"] == "ERROR" and "To retire" in plan.problems[0]
    retired = {"frame": {"column": None, "urn": cat.urn("a")}}
    cat.publish(tk.survey_freshness(timeless, now=NOW, overrides=retired))
    assert cat.listed("assertion") == []
    cat.publish(cat.freshness())
    assert results(cat) == ["SUCCESS"]


def test_a_table_that_the_server_lacks_gets_no_assertion(cat):
    with pytest.raises(tk.ToolkitError, match="The nearest is"):
        cat.hub.plan(cat.freshness("absent"))
    feed = pl.DataFrame({"at": pl.datetime_range(NOW - 10 * DAYS, NOW, "1h", eager=True)})
    with pytest.raises(tk.ToolkitError, match="in no dbt project"):
        cat.hub.plan(tk.detect_freshness(feed, now=NOW))


def test_a_table_with_no_threshold_yet_is_skipped(cat):
    unloaded = pl.DataFrame({"at": [NOW]}).clear()
    plan = cat.hub.plan(tk.detect_freshness(unloaded, now=NOW, urn=cat.urn("a"), column="at"))
    assert "too little history" in plan.skipped["reason"].item() and not plan.problems


def test_a_checked_table_that_is_emptied_fails(cat):
    cat.publish(cat.freshness())
    emptied = pl.DataFrame({"at": [date.min]}).clear()
    found = tk.detect_freshness(emptied, now=NOW + DAYS, urn=cat.urn("a"), column="at")
    cat.publish(found.with_thresholds("4h"))
    assert results(cat) == ["FAILURE", "SUCCESS"]


def test_a_result_judged_in_the_future_does_not_hide_later_runs(cat):
    until_now = datetime.now(UTC) - NOW
    cat.publish(ahead := cat.freshness(late=until_now + DAYS))
    assert not cat.hub.plan(ahead).writes
    present = cat.freshness(late=datetime.now(UTC) - NOW).with_thresholds("30000d", "30000d")
    cat.publish(present)
    assert results(cat) == ["SUCCESS", "FAILURE"]


def test_undo_does_not_blame_anyone_for_a_lagging_index(cat, monkeypatch):
    cat.publish(cat.freshness())
    later = cat.publish(cat.freshness(late=DAYS))
    asked = []
    monkeypatch.setattr(cat.hub.client, "delete_event", lambda *event: asked.append(event))
    assert later.undo().conflicts.is_empty() and len(asked) == 1


def test_a_check_that_was_deleted_in_the_ui_is_made_again(cat):
    cat.publish(cat.freshness())
    [urn] = cat.listed("assertion")
    cat.hub.client.session.delete(f"{cat.hub.url}/openapi/v3/entity/assertion/{urn}")
    assert cat.publish(cat.freshness(late=DAYS)).conflicts.is_empty()
    assert results(cat)[0] == "FAILURE"


def test_the_assertion_describes_the_rule_that_the_summary_gives(cat):
    for fresh in (cat.freshness(), cat.freshness().with_thresholds("5h", "3d")):
        cat.publish(fresh)
        info = cat.graph.get_aspect(*cat.listed("assertion"), model.AssertionInfoClass)
        assert info.description in fresh.summary()
