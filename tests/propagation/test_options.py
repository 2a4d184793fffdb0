"""Options, action files and saved choices."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from datahub.configuration.config_loader import load_config_file
from datahub_actions.action.action_registry import action_registry
from datahub_actions.pipeline.pipeline_config import PipelineConfig
from datahub_actions.plugin.action.propagation.docs import propagation_action as stock

import toolkit as tk
from tests.propagation.graphs import graph
from toolkit.propagation import Options, load_choice

LINEAGE = graph("a b c d", {"a": "A"})
HERE = Path(__file__).parent


def test_names_and_defaults_are_the_stock_action_s():
    theirs = stock.DocPropagationConfig().model_dump()
    assert tk.propagate(LINEAGE, **theirs).options == Options()


def test_an_action_file_is_the_starting_point(monkeypatch):
    monkeypatch.setenv("DOC_FANOUT", "7")
    reach = tk.propagate(LINEAGE, HERE / "action.yml", max_propagation_time_millis=np.int64(9000))
    assert reach.options.changed() == {
        "max_propagation_depth": 2,
        "max_propagation_fanout": 7,
        "max_propagation_time_millis": 9000,
        "rate_limit_propagated_writes": 1500,
    }
    assert reach.frame.height == 2
    monkeypatch.setenv("DOC_ENABLED", "false")
    assert tk.propagate(LINEAGE, HERE / "action.yml").frame.is_empty()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_action_file_saved_on_windows(encoding):
    text = "# Café\n" + (HERE / "action.yml").read_text()
    Path("my action.yml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert tk.propagate(LINEAGE, "my action.yml").options.max_propagation_depth == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source: {type: dbt}", "does not configure documentation propagation"),
        ("action: {type: slack}", "does not configure documentation propagation"),
        ("action: {type: doc_propagation, config: [1]}", "does not configure"),
        ("action: {type: doc_propagation, config: {max_depth: 1}}", "max_propagation_depth"),
        ("action: {type: doc_propagation, config: {enabled: '${UNSET_9}'}}", "UNSET_9"),
    ],
)
def test_a_wrong_action_file_is_refused(text, message):
    Path("action.yml").write_text(text)
    with pytest.raises(tk.ToolkitError, match=message):
        tk.propagate(LINEAGE, "action.yml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_propagation_depth": -1}, "max_propagation_depth"),
        ({"max_propagation_depth": 2.5}, "max_propagation_depth"),
        ({"max_propagation_depth": range(3)}, "max_propagation_depth"),
        ({"max_propagation_fanout": 10**30}, "max_propagation_fanout"),
        ({"hop_millis": float("nan")}, "hop_millis"),
        ({"max_propogation_depth": 1}, "Did you mean 'max_propagation_depth'"),
        ({"column_propagation_relationships": ["siblings"]}, "Did you mean 'sibling'"),
        ({"config": 3}, "path of an action's YAML"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(tk.ToolkitError, match=message):
        tk.propagate(LINEAGE, **options)


def test_only_a_lineage_can_be_propagated_over():
    with pytest.raises(tk.ToolkitError, match="column_lineage"):
        tk.propagate(LINEAGE.edges)


def test_the_real_action_loads_the_exported_limits():
    reach = tk.propagate(LINEAGE, max_propagation_depth=3, columns_enabled=False, hop_millis=5)
    action = PipelineConfig.model_validate(load_config_file(reach.export_action("a.yml"))).action
    assert action_registry.get(action.type) is stock.DocPropagationAction
    config = stock.DocPropagationConfig.model_validate(action.config)
    assert (config.max_propagation_depth, config.columns_enabled) == (3, False)


@pytest.mark.parametrize(
    "options",
    [
        {"datasets_enabled": True},
        {"column_propagation_relationships": ("downstream",)},
        {"reject": "c.*"},
    ],
)
def test_a_choice_that_the_stock_action_cannot_apply_says_so(options):
    reach = tk.propagate(LINEAGE, **options)
    text = reach.export_action("a.yml").read_text()
    for said in (reach.summary(), text.splitlines()[0]):
        assert f"DataHub's own action cannot apply {next(iter(options))}" in said
    assert "type: toolkit_doc_propagation" in text
    assert tk.propagate(LINEAGE, "a.yml").options == reach.options


def test_a_choice_is_saved_and_loaded():
    reach = tk.propagate(LINEAGE, column_propagation_relationships="UPSTREAM", trust_unknown=True)
    assert load_choice(reach.save("choices/propagation.yml"), LINEAGE).options == reach.options


def test_a_choice_holds_its_projects_its_decisions_and_no_idle_defaults():
    datasets = LINEAGE.datasets.with_columns(project=pl.lit("shop"))
    lineage = tk.Lineage(LINEAGE.columns, LINEAGE.edges, datasets=datasets)
    reach = tk.propagate(lineage, max_propagation_depth=1, accept="c.x", reject=["d.*"])
    assert reach.save("choice.yml").read_text() == (HERE / "choice-v2.yml").read_text()
    assert load_choice(HERE / "choice-v2.yml", lineage).backfill.equals(reach.backfill)
    assert reach.backfill.height == 2


def test_another_project_s_choice_is_refused():
    datasets = LINEAGE.datasets.with_columns(project=pl.lit("bank"))
    with pytest.raises(tk.ToolkitError, match="choice for shop, not for bank"):
        load_choice(HERE / "choice-v2.yml", tk.Lineage(LINEAGE.columns, datasets=datasets))


def test_a_saved_decision_that_has_outlived_its_column_gets_a_note():
    reach = load_choice(HERE / "choice-v2.yml", graph("a b c", {"a": "A"}))
    assert reach.notes == ("Under reject, no column matches d.*.",)
    assert reach.with_changes(max_propagation_depth=3).options.reject == ("d.*",)


def test_a_version_1_choice_still_opens():
    assert load_choice(HERE / "choice-v1.yml", LINEAGE).backfill.height == 2
