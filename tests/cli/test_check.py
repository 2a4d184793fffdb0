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
        ([model(name) for name in "abcd"], "lost"),
        ([model("hr/a", tags=["domain:hr", "domain:law"]), *BEFORE[1:]], "conflicts"),
    ],
)
def test_a_finding_exits_with_1_unless_it_is_allowed(after, kind):
    arguments = ("--dbt", manifest(*after), "--against", manifest(*BEFORE))
    result = check(*arguments)
    assert result.exit_code == 1 and kind in result.output
    assert check(*arguments, "--allow", kind).exit_code == 0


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
