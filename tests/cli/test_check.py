import pytest
from click.testing import CliRunner

import toolkit as tk
from tests.domains.projects import manifest, model
from toolkit.cli import main

BEFORE = [model("hr/a"), model("hr/b"), model("law/c"), model("law/d")]


def check(*arguments, **options):
    return CliRunner().invoke(main, ["check", *map(str, arguments)], **options)


def test_a_clean_project_exits_with_0():
    result = check("--dbt", manifest(*BEFORE), "--against", manifest(*BEFORE))
    assert result.exit_code == 0 and "No drift" in result.output


def test_it_says_when_drift_was_not_checked():
    result = check("--dbt", manifest(*BEFORE))
    assert result.exit_code == 0 and "not checked" in result.output


@pytest.mark.parametrize(
    ("after", "kind"),
    [
        ([model("law/a"), *BEFORE[1:]], "moved"),
        ([*BEFORE, model("hr/e")], "appeared"),
        ([model("a"), *BEFORE[1:]], "lost"),
        ([*BEFORE, model("loose")], "unassigned"),
        ([model("hr/a", tags=["domain:hr", "domain:law"]), *BEFORE[1:]], "conflicts"),
    ],
)
def test_a_finding_exits_with_1_unless_it_is_allowed(after, kind):
    arguments = ("--dbt", manifest(*after), "--against", manifest(*BEFORE))
    result = check(*arguments)
    assert result.exit_code == 1 and kind in result.output
    assert check(*arguments, "--allow", kind).exit_code == 0


def test_a_project_in_which_no_table_has_a_domain_fails():
    path = manifest(model("a"), model("b"))
    assert "Failed on: empty" in check("--dbt", path).output
    assert check("--dbt", path, "--allow", "empty").exit_code == 0


def test_a_new_model_needs_no_domain_if_an_override_says_so_or_it_is_tooling():
    after = manifest(*BEFORE, model("scratch_1"), model("runs", package="elementary"))
    choice = tk.compare_domains(tk.load_dbt(after)).choose(overrides={"scratch_*": None})
    arguments = ("--dbt", after, "--against", manifest(*BEFORE))
    assert "1 new model has no domain: scratch_1" in check(*arguments).output
    assert check(*arguments, "--choice", choice.save("d.yml")).exit_code == 0


def test_a_rule_that_matches_nothing_fails():
    path = manifest(*BEFORE)
    saved = tk.compare_domains(tk.load_dbt(path)).choose(overrides={"tag:x": "hr"}).save("d.yml")
    result = check("--dbt", path, "--choice", saved)
    assert result.exit_code == 1 and "tag:x" in result.output
    assert check("--dbt", path, "--choice", saved, "--allow", "unmatched").exit_code == 0


def test_a_saved_override_settles_a_conflict():
    path = manifest(*BEFORE, model("hr/e", meta={"domain": "law"}))
    saved = tk.compare_domains(tk.load_dbt(path)).choose(overrides={"e": "hr"}).save("d.yml")
    assert check("--dbt", path).exit_code == 1
    assert check("--dbt", path, "--choice", saved, "--against", path).exit_code == 0


def test_errors_exit_with_2():
    other = manifest(model("x", package="bank"), name="bank")
    for arguments, cause in (
        (["--dbt", "absent"], "no dbt manifest"),
        (["--dbt", manifest(*BEFORE), "--choice", "absent.yml"], "absent.yml"),
        (["--dbt", manifest(*BEFORE), "--against", other], "Nothing was compared"),
    ):
        result = check(*arguments)
        assert result.exit_code == 2 and cause in result.output


def test_drift_from_a_server():
    path = manifest(*BEFORE)
    project = tk.load_dbt(path)
    with tk.sandbox(project) as hub:
        login = {"TOOLKIT_DATAHUB_URL": hub.url, "TOOLKIT_DATAHUB_TOKEN": hub.token}
        assert check("--dbt", path, env=login).exit_code == 1
        hub.plan(tk.compare_domains(project).choose()).apply()
        result = check("--dbt", path, env=login)
    assert result.exit_code == 0 and "No drift from DataHub" in result.output
