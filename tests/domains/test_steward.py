from pathlib import Path

import pytest

import toolkit as tk
from tests.domains.projects import model, project

CLEAN = """domain,label,description,owners,parent
opg,OPG,"Deputies, and café visits",ann@example.org;bo,justice
justice,Justice system,,,
"""
EXPECTED = [
    ("electronic_monitoring", "Electronic monitoring", "Tags", None, ["em@example.org"]),
    ("justice", "Justice system", None, None, []),
    ("opg", "OPG", "Deputies, and café visits", "justice", ["ann@example.org", "bo"]),
]


def choose(content, name="stewards.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    group = {
        "name": "electronic_monitoring",
        "description": "Tags",
        "owner": {"email": "em@example.org"},
    }
    loaded = project(model("opg/a"), model("electronic_monitoring/b"), groups=[group])
    return tk.compare_domains(loaded).choose("fqn", steward=name)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"Our domains,,,,\nDomain,,,,\n\n{CLEAN},,,,\n\n",
        CLEAN.replace("domain,label", "Domain , Label").replace("owners", "Owner"),
        CLEAN.replace(",justice\n", ",Justice System\n").replace("opg", "OPG"),
        "sep=;\nlabel;notes;domain;description;owners;parent\nOPG;x;opg;"
        'Deputies, and café visits;"ann@example.org;bo";justice\nJustice system;;justice\n',
    ],
)
def test_csv_as_people_save_it(content):
    assert choose(content).definitions.rows() == EXPECTED


OPG = "label: OPG, description: 'Deputies, and café visits', "
OPG += "owners: [ann@example.org, bo], parent: justice"


@pytest.mark.parametrize(
    "content",
    [
        f"opg: {{{OPG}}}\njustice: Justice system\nunused:\n",
        f"domains:\n- {{domain: opg, {OPG}}}\n- {{Domain: justice, Label: Justice system}}\n",
    ],
)
def test_yaml_as_a_mapping_or_a_list(content):
    assert choose(content, "stewards.YAML").definitions.rows() == EXPECTED


def test_entries_for_another_project_are_left_out():
    choice = choose("domain,label,project\nopg,Theirs,bank\n")
    assert "Theirs" not in choice.definitions["label"]
    assert "no entry for this project" in repr(choice)
    assert "steward: stewards.csv" in choice.save("d.yml").read_text()


def test_an_entry_for_this_project_outranks_a_general_one():
    assert "Ours" in choose("domain,label,project\nopg,Ours,Shop\nopg,All,\n").definitions["label"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "s.csv", "empty"),
        ("name,label\nopg,OPG\n", "s.csv", "no header with a `domain` column"),
        ("domain,label,label\nopg,A,B\n", "s.csv", "twice"),
        ("domain,lable\nopg,OPG\n", "s.csv", "Did you mean 'label'"),
        ("domain,label\nopg,Deputies, and more\n", "s.csv", "line 2.*more cells"),
        ('domain,label\nopg,"cut off', "s.csv", "line 2"),
        ("domain,label\n,OPG\n", "s.csv", "Line 2.*domain"),
        ("domain,label\nopg,A\nOPG,B\n", "s.csv", "twice"),
        ("domain,parent\nopg,a\na,opg\n", "s.csv", "its own parent"),
        ("domain,label\nopg,Electronic Monitoring\n", "s.csv", "share a label"),
        ("opg: {lable: OPG}", "s.yml", "lable"),
        ("just text", "s.yml", "not valid"),
    ],
)
def test_a_wrong_file_names_the_cause(content, name, message):
    with pytest.raises(tk.ToolkitError, match=message):
        choose(content, name)
