"""Our simulation against DataHub's real action."""

import pytest
from datahub.emitter.mce_builder import make_schema_field_urn
from hypothesis import given, settings

import toolkit as tk
from tests.propagation.graphs import graph, limits, lineages
from tests.propagation.stock import Stock

# The action calls a method of DataHub's that DataHub has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:Call to deprecated method get_entity_id")


def simulated(lineage, **options):
    return [
        (
            make_schema_field_urn(row["origin_dataset"], row["origin_column"]),
            make_schema_field_urn(row["dataset"], row["column"]),
            row["depth"],
            row["via"],
            row["relationship"],
        )
        for row in tk.propagate(lineage, **options).frame.iter_rows(named=True)
    ]


@settings(max_examples=60)
@given(lineages(), limits)
def test_same_writes_and_attribution_as_the_real_action(lineage, options):
    expected = Stock(lineage, **options).run_in_name_order()
    assert sorted(simulated(lineage, **options)) == sorted(expected)


@pytest.mark.full
@settings(max_examples=500)
@given(lineages(), limits)
def test_the_same_on_many_more_graphs(lineage, options):
    expected = Stock(lineage, **options).run_in_name_order()
    assert sorted(simulated(lineage, **options)) == sorted(expected)


@settings(max_examples=20)
@given(lineages())
def test_same_writes_in_whatever_order_the_action_takes_when_there_are_no_siblings(lineage):
    lineage = tk.Lineage(lineage.columns, lineage.edges)
    assert sorted(simulated(lineage)) == sorted(Stock(lineage).run())


@pytest.mark.parametrize("switch", ["enabled", "columns_enabled"])
def test_nothing_is_written_when_switched_off(switch):
    lineage = graph("a b", {"a": "A"})
    assert simulated(lineage, **{switch: False}) == Stock(lineage, **{switch: False}).run() == []


def test_same_writes_on_the_sample_project(samples):
    lineage = tk.column_lineage(tk.load_dbt(samples / "target"))
    # The action stops where it meets the same words from another origin, so tell them apart.
    columns = lineage.columns.with_columns(
        description=lineage.columns["description"]
        + lineage.columns["dataset"]
        + lineage.columns["column"]
    )
    lineage = tk.Lineage(columns, lineage.edges, lineage.siblings)
    expected = Stock(lineage).run()
    assert len(expected) > 100
    assert sorted(simulated(lineage)) == sorted(expected)
