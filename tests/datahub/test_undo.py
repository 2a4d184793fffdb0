"""Undoing, what a receipt says afterwards, and the list of past runs."""

import shlex
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import pytest
from datahub.metadata import schema_classes as model
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit as tk
from tests.datahub.catalogue import Catalogue
from tests.plots import assert_legible
from toolkit.datahub import list_receipts
from toolkit.datahub.changes import Change
from toolkit.datahub.client import Stored, Write
from toolkit.datahub.publishing.states import state_of

HOUR = timedelta(hours=1)


def results_of(cat, urn):
    return cat.hub.client.events(urn, "assertionRunEvent")


def interrupt_write(monkeypatch, hub, number):
    """Press Ctrl-C as that write is about to be sent."""
    write, sent = hub.client.write, []

    def interrupting(batch):
        sent.append(batch)
        if len(sent) == number:
            raise KeyboardInterrupt
        write(batch)

    monkeypatch.setattr(hub.client, "write", interrupting)


OLD, NEW, OTHER = ({"domains": [f"urn:li:domain:{name}"]} for name in ("old", "new", "other"))
PLANNED = Stored(OLD, "1", "ingestion")
CHANGE = Change("urn:li:dataset:x", "domains", "update", "", stored=PLANNED, value=NEW)


@pytest.mark.parametrize(
    ("current", "state"),
    [
        (PLANNED, "not applied"),
        (Stored(OLD, "1", "the next ingestion"), "not applied"),
        (Stored(OLD, "3", "toolkit-undo"), "not applied"),
        (Stored(NEW, "2", CHANGE.run_id("this")), "applied"),
        (Stored(NEW, "2", CHANGE.run_id("another")), "already there"),
        (Stored(NEW, "2", "a person", CHANGE.run_id("this")), "already there"),
        (Stored(OTHER, "2", "a person"), "conflict"),
        (Stored(OLD, "3", "a person"), "conflict"),
        (None, "conflict"),
    ],
)
def test_the_table_of_states(current, state):
    assert state_of(CHANGE, current, "this") == state


def test_a_first_publish_is_undone_with_all_of_its_later_results(cat):
    first, *later = (cat.publish(cat.freshness(late=n * HOUR)) for n in range(3))
    [urn] = cat.listed("assertion")
    assert len(results_of(cat, urn)) == 3
    assert set(first.undo().outcomes) == {"undone"}
    assert cat.hub.client.read([urn], []) == {}
    for receipt in later:
        assert "0 of 1 change in place" in repr(tk.Receipt.load(receipt.path, cat.hub))
    assert later[1].undo().conflicts.is_empty()


def test_a_check_with_anyone_elses_result_is_spared_even_under_a_later_one_of_ours(cat):
    first = cat.publish(cat.freshness())
    [urn] = cat.listed("assertion")
    [ours] = results_of(cat, urn)
    theirs = ours | {"timestampMillis": ours["timestampMillis"] + 1, "runId": "soda"}
    cat.hub.client.write([Write(urn, "assertionRunEvent", theirs, "soda", None)])
    cat.publish(cat.freshness(late=HOUR))
    assert set(first.undo().outcomes) == {"spared"} and len(results_of(cat, urn)) == 3


def test_a_check_that_a_later_run_changed_goes_once_that_run_is_undone(cat):
    first = cat.publish(cat.freshness())
    second = cat.publish(cat.freshness(late=HOUR).with_thresholds("9h", "20h"))
    assert "Undo later runs first" in repr(first.undo())
    second.undo()
    assert first.undo().conflicts.is_empty() and cat.listed("assertion") == []


def test_a_run_whose_marks_named_no_project_is_undone_after_a_later_run_adopted_them(cat):
    results = cat.choice(a="sales"), cat.reach("Net.")
    plan = cat.hub.plan(*results)
    unnamed = [msgspec.structs.replace(change, projects=()) for change in plan.writes]
    record = msgspec.structs.replace(plan.record, changes=tuple(unnamed))
    old = tk.Plan(cat.hub.client, record).apply()
    adoption = cat.publish(*results)
    assert any(change.adopts for change in adoption.record.changes)
    assert set(adoption.outcomes) == {"applied"}
    assert old.undo().conflicts.is_empty()
    assert (cat.domain("a"), cat.texts("b"), cat.listed("domain")) == (None, [], [])
    assert repr(tk.Receipt.load(adoption.path, cat.hub)).startswith("0 of")


def test_an_editor_can_undo_the_part_of_a_run_that_landed_before_a_refusal(monkeypatch):
    with tk.sandbox(path="hub.db") as hub:
        cat = Catalogue(hub)
        cat.set_domain(None, "Sales")
        interrupt_write(monkeypatch, hub, 3)
        with pytest.raises(KeyboardInterrupt, match="The receipt is in"):
            cat.publish(cat.choice(a="sales", b="stock"), cat.reach("Net."))
        assert (cat.domain("a"), cat.texts("b")) == ("Sales", [])
    with tk.sandbox(path="hub.db", role="editor") as hub:
        [path] = hub.receipts().frame["path"]
        assert tk.Receipt.load(path, hub).undo().conflicts["outcome"].to_list() == ["not allowed"]
        assert hub.domains()["label"].count() == 0
    with tk.sandbox(path="hub.db") as hub:
        assert tk.Receipt.load(path, hub).undo().conflicts.is_empty()


def test_an_editor_is_refused_before_undoing_any_of_what_an_admin_wrote():
    with tk.sandbox(path="hub.db") as hub:
        cat = Catalogue(hub)
        path = cat.publish(cat.choice(a="sales"), cat.reach("Net.")).path
    with tk.sandbox(path="hub.db", role="editor") as hub:
        with pytest.raises(tk.ToolkitError, match="Nothing was written"):
            tk.Receipt.load(path, hub).undo()
        assert hub.receipts().frame["state"].to_list() == ["in place"]


def test_the_receipt_of_an_undone_run_loads_as_undone(cat):
    receipt = cat.publish(cat.choice(a="sales"), cat.freshness())
    saved = receipt.path.read_bytes()
    undone = tk.Receipt.load(receipt.path, cat.hub).undo()
    for each in (undone, tk.Receipt.load(receipt.path, cat.hub)):
        assert each.is_undone and set(each.frame["outcome"]) == {"undone"}
        assert "in place" not in repr(each) + each._repr_html_()
    assert receipt.path.read_bytes() == saved
    undone.finish()
    assert not tk.Receipt.load(receipt.path, cat.hub).is_undone and cat.domain("a") == "Sales"


def test_undoing_gives_a_new_receipt_and_leaves_the_old_one(cat):
    receipt = cat.hub.plan(cat.choice(a="sales")).apply(False)
    assert repr(receipt.undo()).startswith("2 of 2 changes undone")
    assert set(receipt.outcomes) == {"applied"}


@pytest.mark.parametrize("note", [None, b"", b"[1", b'{"format": "toolkit/undo"}'])
def test_without_a_readable_note_of_its_undo_a_receipt_goes_by_the_server(cat, note):
    receipt = cat.publish(cat.choice(a="sales")).undo()
    beside = receipt.path.with_suffix(".undone")
    beside.unlink() if note is None else beside.write_bytes(note)
    assert repr(tk.Receipt.load(receipt.path, cat.hub)).startswith("0 of 2 changes in place")


def test_ctrl_c_names_the_receipt_and_how_to_resume(cat, monkeypatch):
    interrupt_write(monkeypatch, cat.hub, 2)
    with pytest.raises(KeyboardInterrupt) as stop:
        cat.hub.plan(cat.choice(a="sales")).apply("my receipts")
    [path] = Path("my receipts").absolute().iterdir()
    assert f"toolkit apply --resume {shlex.quote(str(path))}" in str(stop.value)
    assert cat.hub.receipts("my receipts").frame["state"].to_list() == ["partly in place"]
    tk.Receipt.load(path, cat.hub).finish()
    assert cat.domain("a") == "Sales"


def test_a_lagging_index_does_not_put_a_deleted_result_back_in_place(cat, monkeypatch):
    cat.publish(cat.freshness())
    later = cat.publish(cat.freshness(late=HOUR))
    monkeypatch.setattr(cat.hub.client, "delete_event", lambda *event: None)
    later.undo()
    assert tk.Receipt.load(later.path, cat.hub).outcomes == ("undone",)


DOMAINS = st.fixed_dictionaries(dict.fromkeys("abc", st.sampled_from(["sales", "stock", "été"])))


@settings(max_examples=6)
@given(DOMAINS, DOMAINS, st.integers(1, 6), st.integers(1, 3))
def test_wherever_a_run_and_its_undo_stop_undoing_again_restores_all(
    first, second, apply_stops_at, undo_stops_at
):
    with tk.sandbox() as hub, pytest.MonkeyPatch.context() as patch:
        cat = Catalogue(hub)

        def shown():
            tables = [(cat.domain(table), cat.texts(table)) for table in "abc"]
            return tables, cat.listed("domain"), cat.listed("assertion")

        cat.publish(cat.choice(**first), cat.reach("One."))
        before = shown()
        plan = hub.plan(cat.choice(**second), cat.reach("Two."), cat.freshness())
        interrupt_write(patch, hub, apply_stops_at)
        with suppress(KeyboardInterrupt):
            plan.apply()
        patch.undo()
        receipt = tk.Receipt.load(f"receipts/{plan.record.id}.json", hub)
        interrupt_write(patch, hub, undo_stops_at)
        with suppress(KeyboardInterrupt):
            receipt.undo()
        patch.undo()
        assert set(receipt.undo().outcomes) == {"undone"} and shown() == before


def test_an_interrupted_undo_claims_nothing_until_the_server_is_asked(cat, monkeypatch):
    receipt = cat.publish(cat.choice(a="sales"), cat.reach("Net."))
    interrupt_write(monkeypatch, cat.hub, 2)
    with pytest.raises(KeyboardInterrupt, match="To undo the rest"):
        receipt.undo()
    assert list_receipts().frame["state"].to_list() == ["partly undone"]
    assert set(tk.Receipt.load(receipt.path, cat.hub).outcomes) == {"applied", "undone"}
    assert set(receipt.undo().outcomes) == {"undone"}


@pytest.mark.parametrize("edited_since", [False, True])
def test_a_version_1_receipt_that_removed_a_typed_description_undoes_what_it_can(cat, edited_since):
    """The fixture is what the first release saved for `overwrite=True`."""
    fixture = Path(__file__).parent / "fixtures/receipt-v1-overwrite.json"
    Path("old.json").write_bytes(fixture.read_bytes())
    cat.hub.client.identity = "http://localhost:8080"
    cat.describe("b", "Typed.")
    tk.Receipt.load("old.json", cat.hub).finish()
    assert cat.texts("b") == ["Net."]
    if edited_since:
        cat.describe("b", "Later.")
    undone = tk.Receipt.load("old.json", cat.hub).undo()
    edits = cat.graph.get_aspect(cat.urn("b"), model.EditableSchemaMetadataClass)
    assert edits.editableSchemaFieldInfo[0].description == ("Later." if edited_since else "Typed.")
    assert undone.conflicts["before"].to_list() == (["Typed."] if edited_since else [])
    assert cat.texts("b") == []


def test_past_runs_are_listed_by_time_and_content_and_results_do_not_bury_them(cat):
    cat.publish(cat.choice(a="sales", b="sales"), cat.freshness())
    for hours in range(1, 13):
        cat.publish(cat.freshness(late=hours * HOUR))
    cat.publish(cat.choice(a="sales", b=None)).undo()
    runs = cat.hub.receipts()
    assert runs.frame.height == 14 and "12 of them only added freshness results" in repr(runs)
    assert runs.main["state"].to_list() == ["undone", "in place"]
    assert runs.main["content"][0] == "domain assignments: 1 (1 removed)"
    assert runs.main["content"][1].startswith("domains: 1, domain assignments: 2, freshness checks")
    assert abs(datetime.now(UTC) - runs.frame["time"][0]) < HOUR
    assert runs._repr_html_().count("<tr>") == 3
    assert list_receipts().main["state"].to_list() == ["undone", None]
    assert_legible(runs.plot())
    assert_legible(list_receipts("nowhere").plot())


def test_other_servers_runs_and_other_files_are_left_out_with_a_note(cat):
    receipt = cat.publish(cat.choice(a="sales"))
    cat.hub.plan(cat.choice(a="stock")).save("receipts/plan.json")
    Path("receipts/cut.json").write_bytes(receipt.path.read_bytes()[:99])
    Path("receipts/edited.json").write_text(receipt.path.read_text().replace("Sales", "Sale"))
    with tk.sandbox() as other:
        Catalogue(other).publish(cat.choice(a="sales"))
    runs = cat.hub.receipts()
    assert runs.frame["run"].to_list() == [receipt.path.stem]
    assert "1 run on other servers" in repr(runs) and "3 files" in repr(runs)
