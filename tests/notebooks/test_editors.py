"""The editors without a browser: what a control changes is what is shown and saved."""

from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit as tk
from tests.dbt.manifests import node, write_project
from tests.plots import assert_legible
from tests.workspace import toolkit


@pytest.fixture
def workspace():
    toolkit("init", ".")
    return tk.open_workspace()


def use(editor, **values):
    """Set controls in order, by label with _ for a space. True presses a button."""
    for label, value in values.items():
        control = editor.controls[label.replace("_", " ")]
        if hasattr(control, "click"):
            control.click()
        else:
            control.value = value


def status(editor):
    return editor._status.value


def saved(name):
    return yaml.safe_load(Path(f"notebooks/choices/{name}.yml").read_text())


@pytest.mark.parametrize("name", ["domains", "propagation", "freshness"])
def test_an_editor_starts_from_the_saved_file_and_leaves_it_untouched(workspace, name):
    first = getattr(workspace, f"edit_{name}")()
    assert_legible(first.plot())
    assert "Created" in first.save().message
    file = workspace.choices / f"{name}.yml"
    file.write_text(f"# Agreed in March\n{file.read_text()}")
    before = file.stat()
    second = getattr(workspace, f"edit_{name}")()
    assert second.controls and second.choice.finding() == first.choice.finding()
    assert "Not saved" not in status(second) and "Created" in second.save("backup.yml").message
    assert "unchanged" in second.save().message
    assert (file.stat().st_ino, file.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_control_keeps_the_rest_of_a_domains_choice(workspace):
    editor = workspace.edit_domains()
    use(editor, Table_or_folder="path:models/health/outreach", goes_to="housing", Move=True)
    use(editor, Domain="transport", becomes="environment", Rename=True)
    use(editor, First="fqn", Also_containers=True, Save=True)
    choice = saved("domains")
    assert choice["precedence"][0] == "fqn" and choice["containers"] and choice["steward"]
    loaded = workspace.edit_domains().choice
    assert loaded.frame.equals(editor.choice.frame)
    domains = dict(loaded.tables["name", "domain"].rows())
    assert (domains["outreach__referrals"], domains["buses__routes"]) == ("housing", "environment")
    use(editor, Your_rule=("rename", "transport"), Remove_the_rule=True)
    assert "transport" in editor.choice.frame["domain"]
    assert "Not saved yet" in status(editor) and not plt.get_fignums()


def test_a_refused_change_is_explained_and_changes_nothing(workspace):
    editor = workspace.edit_domains()
    before = editor.choice
    use(editor, Table_or_folder="<b>nowhere", goes_to="housing", Move=True)
    assert "&lt;b&gt;nowhere" in status(editor) and editor.choice is before


def test_the_sliders_are_what_is_saved(workspace):
    editor = workspace.edit_propagation()

    @settings(max_examples=5)
    @given(st.integers(1, 20), st.sampled_from([1, 2, 10, 1000]), st.booleans())
    def check(depth, fanout, upstream):
        editor.controls["Fan-out"].value = fanout
        use(editor, Depth=depth, upstream=upstream, Save=True)
        (reach,) = workspace.load_choices()
        options = reach.options
        assert (options.max_propagation_depth, options.max_propagation_fanout) == (depth, fanout)
        assert ("upstream" in options.column_propagation_relationships) == upstream
        assert reach.finding() in status(editor)

    check()


def test_the_first_limits_fill_at_least_what_the_defaults_do(workspace):
    recommended = workspace.edit_propagation().choice
    assert recommended.backfill.height >= tk.propagate(workspace.lineage).backfill.height


def test_proposals_are_accepted_rejected_and_reopened(workspace):
    editor = workspace.edit_propagation()
    first, review = editor.choice.backfill.height, editor.choice.review
    group = review.filter(group=review["group"][0])
    editor.controls["Review"].selected_rows = [0]
    use(editor, Accept=True)
    assert set(editor.choice.options.accept) == set(group["name"])
    assert editor.choice.backfill.height >= first + group.height
    use(editor, or_type="rents__*.*", Reject=True)
    assert not editor.choice.backfill["dataset"].str.contains("rents__").any()
    use(editor, Decided="rents__*.*", Reopen=True, Explain="attendance__marks.gender")
    use(editor, Explain="nonsense.x")
    assert "nonsense" in status(editor)
    assert editor.choice.options.reject == () and "gender" in editor.plot().get_title()


def test_a_tables_column_and_limits_are_set_and_its_check_retired(workspace):
    editor = workspace.edit_freshness()
    assert editor.table.status == "stale"
    use(editor, Retire_the_check=True, Table="raw.repair_requests", Column="due_date")
    use(editor, Warn_after="2d", Fail_after="1d")
    assert "out of order" in status(editor)
    use(editor, Warn_after="2d", Fail_after="5d", Save=True)
    checks = saved("freshness")["tables"]
    assert checks["raw.clinic_visits"]["column"] is None
    wanted = {"column": "due_date", "warn_after": "2d", "error_after": "5d"}
    assert wanted.items() <= checks["raw.repair_requests"].items()


def test_a_file_edited_meanwhile_is_not_replaced(workspace):
    editor = workspace.edit_propagation()
    editor.save()
    file = workspace.choices / "propagation.yml"
    file.write_text(typed := file.read_text() + "trust_unknown: true\n")
    use(editor, Depth=2, Save=True)
    assert "has changed since" in status(editor) and file.read_text() == typed


@pytest.mark.parametrize("name", ["domains", "propagation", "freshness"])
def test_another_projects_file_is_not_replaced(workspace, name):
    getattr(workspace, f"edit_{name}")().save()
    before = saved(name)
    other = tk.open_workspace(dbt=write_project("other", node("a"), name="bank"))
    with pytest.raises(tk.ToolkitError, match="wrenshire"):
        getattr(other, f"edit_{name}")().save()
    assert saved(name) == before


def test_each_result_opens_its_own_editor(workspace):
    project = workspace.project
    survey = tk.survey_freshness(workspace.warehouse, ["raw.tenancies"], now="2026-03-10")
    for result in (tk.compare_domains(project), tk.propagate(workspace.lineage), survey):
        editor = result.explore()
        assert editor.controls
        assert_legible(editor.plot())
        assert "Created" in editor.save(f"{type(result).__name__}.yml").message
