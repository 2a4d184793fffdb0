import json
import shutil
import time
from types import SimpleNamespace

import polars as pl
import pytest
from datahub.metadata import schema_classes as model

import toolkit as tk
from tests.datahub.catalogue import COLUMN, STAMP, Catalogue, actions, schema

SALES_DIGEST = "4883ca84df76caae"


def foreign(text, **detail):
    by = model.MetadataAttributionClass(1, "urn:li:corpuser:x", "urn:li:dataHubAction:x", detail)
    return model.DocumentationAssociationClass(text, by)


def on_its_page(cat, table):
    edits = cat.graph.get_aspect(cat.urn(table), model.EditableDatasetPropertiesClass)
    return edits and edits.description


def table_reach(cat, text):
    """The table b is a copy of a, which has this description."""
    a, b = map(cat.urn, "ab")
    ends = {"upstream_dataset": [a], "upstream_column": "at", "dataset": b, "column": "at"}
    datasets = pl.DataFrame({"dataset": [a], "description": pl.Series([text], dtype=pl.String)})
    lineage = tk.Lineage(edges=pl.DataFrame(ends | {"kind": "copy"}), datasets=datasets)
    return tk.propagate(lineage, datasets_enabled=True)


def warehouse_twin(cat, table):
    twin = cat.urn(table, "hive")
    cat.put(twin, model.UpstreamLineageClass([model.UpstreamClass(cat.urn(table), "COPY")]))
    return twin


def described(path, text):
    aspect = schema(path)
    aspect.fields[0].description = text
    return aspect


def test_a_copy_has_what_the_ui_needs_for_its_badge(cat):
    cat.publish(cat.reach("Net."))
    [entry] = cat.entries("c")
    shown = {key: entry.attribution.sourceDetail[key] for key in ("propagated", "origin", "via")}
    assert shown == {"propagated": "true", "origin": cat.field("a"), "via": cat.field("b")}
    assert (entry.documentation, cat.texts("a")) == ("Net.", [])


def test_the_real_stock_action_does_not_pass_our_copies_on(cat):
    from datahub_actions.event.event_envelope import EventEnvelope
    from datahub_actions.event.event_registry import MetadataChangeLogEvent
    from datahub_actions.plugin.action.propagation.docs.propagation_action import (
        DocPropagationAction,
    )

    context = SimpleNamespace(pipeline_name="stock", graph=SimpleNamespace(graph=cat.graph))
    action = DocPropagationAction.create({}, context)

    def directive(entries):
        value = json.dumps(model.DocumentationClass(entries).to_obj()).encode()
        log = model.MetadataChangeLogClass(
            "schemaField",
            "UPSERT",
            entityUrn=cat.field("b"),
            aspectName="documentation",
            aspect=model.GenericAspectClass(value, "application/json"),
        )
        event = MetadataChangeLogEvent.from_class(log)
        return action.should_propagate(EventEnvelope("MetadataChangeLogEvent_v1", event, {}))

    ahead_of_our_clock = foreign("Theirs.", propagated="true")
    ahead_of_our_clock.attribution.time = int(time.time() * 1000) + 60_000
    cat.put(cat.field("b"), model.DocumentationClass([ahead_of_our_clock]))
    cat.publish(cat.reach("Net."))
    entries = cat.entries("b")
    assert directive(entries) is None
    del entries[-1].attribution.sourceDetail["propagation_started_at"]
    assert directive(entries).doc_string == "Net."


def test_only_the_inherited_copy_follows_its_origin(cat):
    cat.describe("b", "Its own.")
    cat.publish(cat.reach("Old."))
    assert actions(cat.hub.plan(cat.reach("New.")), "documentation") == ["skip", "update"]
    cat.publish(cat.reach("New."))
    assert (cat.texts("b"), cat.texts("c")) == ([], ["New."])


def test_a_removed_origin_retracts_our_copies_and_no_one_elses(cat):
    cat.put(cat.field("b"), model.DocumentationClass([foreign("Theirs.", propagated="true")]))
    cat.publish(cat.reach("Net."))
    assert not cat.hub.plan(cat.reach(None, "bc")).writes, "the origin is outside this lineage"
    receipt = cat.publish(cat.reach(None))
    assert (cat.texts("b"), cat.texts("c")) == (["Theirs."], [])
    receipt.undo()
    assert (cat.texts("b"), cat.texts("c")) == (["Theirs.", "Net."], ["Net."])


def test_a_copy_that_a_person_rewrote_is_theirs(cat):
    receipt = cat.publish(cat.reach("Net."))
    [entry] = cat.entries("b")
    entry.documentation = "Better."
    cat.put(cat.field("b"), model.DocumentationClass([entry]))
    assert receipt.undo().conflicts["urn"].to_list() == [cat.field("b")]
    cat.publish(cat.reach("New."))
    cat.publish(cat.reach(None))
    assert cat.texts("b") == ["Better."]


def test_undo_takes_our_entry_from_a_list_that_has_grown(cat):
    receipt = cat.publish(cat.reach("Net."))
    cat.put(cat.field("b"), model.DocumentationClass([*cat.entries("b"), foreign("Later.")]))
    receipt.undo()
    assert cat.texts("b") == ["Later."]


def test_a_write_to_a_twin_with_no_schema_goes_to_the_twin_that_has_the_column(cat):
    def twin(table):
        return cat.urn(table, "hive")

    for table in "ab":
        lineage = model.UpstreamLineageClass([model.UpstreamClass(cat.urn(table), "COPY")])
        cat.put(twin(table), lineage)
    cat.publish(cat.reach("Net.", "ab", urn=twin))
    assert cat.listed("schemaField") == [cat.field("b")]
    cat.publish(cat.reach(None, "ab", urn=twin))
    assert cat.texts("b") == []


def test_v2_paths_are_written_as_the_server_spells_them(cat):
    path = "[version=2.0].[type=struct].home.[type=string].city"
    for table in "ab":
        cat.put(cat.urn(table), schema(path))
    cat.publish(cat.reach("Town.", "ab", "home.city"))
    assert cat.entries("b", path)[0].attribution.sourceDetail["origin"] == cat.field("a", path)
    cat.publish(cat.reach(None, "ab", "home.city"))
    assert cat.texts("b", path) == []


def test_a_missing_column_is_skipped_with_the_nearest(cat):
    with pytest.raises(tk.ToolkitError, match="convert_column_urns_to_lowercase=True") as error:
        cat.hub.plan(cat.reach("When.", column="AT"))
    assert cat.field("b", "at") in str(error.value)


def test_a_missing_dataset_is_skipped_and_the_rest_is_written(cat):
    plan = cat.hub.plan(cat.reach("Net.", ["a", "b", "cc"]))
    plan.apply()
    assert f"The nearest is {cat.urn('c')}" in plan.skipped["reason"].item()
    assert cat.listed("schemaField") == [cat.field("b")]


def test_an_aggregate_is_not_published_and_a_table_description_is(cat):
    a, b, c = map(cat.urn, "abc")
    texts = ["Net.", None, None]
    columns = pl.DataFrame({"dataset": [a, b, c], "column": COLUMN, "description": texts})
    ends = {"upstream_dataset": a, "upstream_column": COLUMN, "dataset": [b, c], "column": COLUMN}
    edges = pl.DataFrame(ends | {"kind": ["copy", "aggregate"]})
    datasets = pl.DataFrame({"dataset": [a], "description": ["Sales."]})
    lineage = tk.Lineage(columns, edges, datasets=datasets)
    cat.publish(tk.propagate(lineage, datasets_enabled=True))
    assert (cat.texts("b"), cat.texts("c")) == (["Net."], [])
    assert (on_its_page(cat, "b"), on_its_page(cat, "c")) == ("Sales.", None)


def test_what_was_dropped_since_planning_gets_no_description(cat):
    plan = cat.hub.plan(cat.reach("Net."))
    cat.put(cat.urn("b"), schema("at"))
    cat.graph.soft_delete_entity(cat.urn("c"))
    assert plan.apply().outcomes == ("conflict", "conflict") and cat.listed("schemaField") == []


def test_a_manifest_without_its_catalog_retracts_nothing(samples):
    project = tk.load_dbt(samples / "target")
    alone = tk.load_dbt(shutil.copy(samples / "target/manifest.json", "."))
    with tk.sandbox(project) as hub:
        hub.plan(tk.propagate(tk.column_lineage(project))).apply()
        assert not hub.plan(tk.propagate(tk.column_lineage(alone))).writes


def test_a_copy_of_what_a_person_typed_outlasts_a_lineage_that_cannot_see_it(cat):
    cat.describe("a", "Typed.")
    cat.publish(cat.reach("Typed."))
    assert not cat.hub.plan(cat.reach(None)).writes
    cat.describe("a", None)
    assert actions(cat.hub.plan(cat.reach(None)), "documentation") == ["remove", "remove"]


def test_an_outdated_copy_gives_way_to_an_entry_that_it_hides(cat):
    cat.publish(cat.reach("Old."))
    cat.put(cat.field("b"), model.DocumentationClass([*cat.entries("b"), foreign("Later.")]))
    cat.publish(cat.reach("New."))
    assert (cat.texts("b"), cat.texts("c")) == (["Later."], ["New."])


def test_overwrite_never_removes_what_people_wrote(cat):
    cat.describe("b", "Typed.")
    cat.put(cat.field("c"), model.DocumentationClass([foreign("Written.", ui="true")]))
    plan = cat.hub.plan(cat.reach("Net."), overwrite=True)
    assert not plan.writes and plan.skipped["before"].to_list() == ["Typed.", "Written."]


def test_overwrite_shows_ours_above_another_tools_entry_and_keeps_that(cat):
    cat.put(cat.field("b"), model.DocumentationClass([foreign("A tool's.")]))
    assert actions(cat.hub.plan(cat.reach("Net.", "ab")), "documentation") == ["skip"]
    cat.publish(cat.reach("Net.", "ab"), overwrite=True)
    assert cat.texts("b") == ["A tool's.", "Net."]


@pytest.mark.parametrize("is_typed", [False, True])
def test_a_text_on_the_warehouse_twin_hides_ours_whatever_its_case(cat, is_typed):
    edit = model.EditableSchemaFieldInfoClass("AT", description="The twin's.")
    typed = model.EditableSchemaMetadataClass([edit], STAMP, STAMP)
    cat.put(warehouse_twin(cat, "b"), typed if is_typed else described("AT", "The twin's."))
    plan = cat.hub.plan(cat.reach("When.", column="at"))
    assert plan.skipped.select("urn", "before").rows() == [(cat.field("b", "at"), "The twin's.")]


def test_a_copy_that_comes_back_through_dbt_needs_nothing(cat):
    cat.publish(cat.reach("Net."))
    cat.put(cat.urn("b"), described(COLUMN, "Net."))
    assert actions(cat.hub.plan(cat.reach("Net.")), "documentation") == ["unchanged"] * 2
    assert actions(cat.hub.plan(cat.reach("New.")), "documentation") == ["skip", "update"]


def test_a_rejected_column_loses_its_copy_and_an_accepted_one_gains_one(cat):
    cat.publish(cat.reach("When.", column="at"))
    cat.publish(cat.reach("When.", column="at", reject=["c.at"]))
    assert (cat.texts("b", "at"), cat.texts("c", "at")) == (["When."], [])
    texts = {
        "dataset": [cat.urn("a"), cat.urn("c")],
        "column": "at",
        "description": ["When.", None],
    }
    unconnected = tk.Lineage(pl.DataFrame(texts))
    accepted = tk.propagate(unconnected, accept=["c.at"])
    cat.publish(accepted)
    assert cat.texts("c", "at") == ["When."] and not cat.hub.plan(accepted).writes
    cat.publish(tk.propagate(unconnected, reject=["c.at"]))
    assert cat.texts("c", "at") == []


def test_a_tables_copy_follows_its_origin_and_is_never_one_itself(cat):
    cat.put(cat.urn("b"), model.EditableDatasetPropertiesClass(name="Bee"))
    first = cat.publish(table_reach(cat, "Café."))
    assert on_its_page(cat, "b") == "Café." and not cat.hub.plan(table_reach(cat, "Café.")).writes
    assert tk.column_lineage(cat.hub).datasets["description"].count() == 0
    second = cat.publish(table_reach(cat, "New."))
    assert on_its_page(cat, "b") == "New."
    third = cat.publish(table_reach(cat, None))
    edits = cat.graph.get_aspect(cat.urn("b"), model.EditableDatasetPropertiesClass)
    assert (edits.name, edits.description) == ("Bee", None)
    for receipt, text in [(third, "New."), (second, "Café."), (first, None)]:
        assert receipt.undo().conflicts.is_empty() and on_its_page(cat, "b") == text


def test_a_tables_first_copy_can_be_undone(cat):
    receipt = cat.publish(table_reach(cat, "Sales."))
    assert on_its_page(cat, "b") == "Sales."
    assert receipt.undo().conflicts.is_empty() and on_its_page(cat, "b") is None


def test_a_tables_copy_gives_way_to_its_own_description(cat):
    cat.publish(table_reach(cat, "Sales."))
    cat.put(cat.urn("b"), model.DatasetPropertiesClass(description="From dbt."))
    cat.publish(table_reach(cat, "Sales."))
    assert on_its_page(cat, "b") is None and not cat.hub.plan(table_reach(cat, "Sales.")).writes


def test_a_tables_copy_that_a_person_rewrote_is_theirs(cat):
    cat.publish(table_reach(cat, "Sales."))
    edits = cat.graph.get_aspect(cat.urn("b"), model.EditableDatasetPropertiesClass)
    edits.description = "Better."
    cat.put(cat.urn("b"), edits)
    for text in ("New.", None):
        assert not cat.hub.plan(table_reach(cat, text), overwrite=True).writes


def test_a_tables_copy_moves_out_of_the_list_that_no_page_shows(cat):
    earlier = foreign("Sales.", propagated="true", origin=cat.urn("a"), toolkit_digest=SALES_DIGEST)
    cat.put(cat.urn("b"), model.DocumentationClass([earlier]))
    cat.publish(table_reach(cat, "Sales."))
    assert on_its_page(cat, "b") == "Sales."
    assert cat.graph.get_aspect(cat.urn("b"), model.DocumentationClass).documentations == []


def test_the_oldest_release_takes_both_kinds_of_description():
    with tk.sandbox(release="1.1") as hub:
        cat = Catalogue(hub)
        cat.publish(cat.reach("Net."))
        cat.publish(table_reach(cat, "Sales."))
        assert (cat.texts("c"), on_its_page(cat, "b")) == (["Net."], "Sales.")


@pytest.mark.parametrize("on_twin", [False, True])
@pytest.mark.parametrize(
    ("is_typed", "text", "outcome"),
    [
        (True, "Theirs.", "hidden"),
        (True, "", "hidden"),
        (False, "Theirs.", "hidden"),
        (False, "Net.", "applied"),
    ],
)
def test_a_copy_is_applied_only_if_a_reader_sees_it(cat, on_twin, is_typed, text, outcome):
    twin = warehouse_twin(cat, "b")
    plan = cat.hub.plan(cat.reach("Net."))
    edit = model.EditableSchemaFieldInfoClass(COLUMN, description=text)
    typed = model.EditableSchemaMetadataClass([edit], STAMP, STAMP)
    cat.put(twin if on_twin else cat.urn("b"), typed if is_typed else described(COLUMN, text))
    receipt = plan.apply()
    assert receipt.outcomes == tk.Receipt.load(receipt.path, cat.hub).outcomes
    assert receipt.outcomes == (outcome, "applied")
    assert receipt.conflicts.height == (outcome == "hidden")
    assert set(receipt.undo().outcomes) == {"undone"} and cat.texts("b") == []


@pytest.mark.parametrize(("is_primary", "outcome"), [(True, "applied"), (False, "hidden")])
def test_a_tables_copy_is_hidden_by_a_text_typed_on_the_primary_twin(cat, is_primary, outcome):
    twin = warehouse_twin(cat, "b")
    cat.put(cat.urn("b"), model.SiblingsClass([twin], primary=is_primary))
    plan = cat.hub.plan(table_reach(cat, "Sales."))
    cat.put(twin, model.EditableDatasetPropertiesClass(description="Theirs."))
    assert plan.apply().outcomes == (outcome,)
