"""Edits to YAML text in every layout: the content comes out right, and other lines stay."""

import io
import subprocess
from copy import deepcopy
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from tests.writeback.projects import render
from toolkit.dbt import templates
from toolkit.writeback.yaml_file import YamlFile

AWKWARD = st.lists(
    st.sampled_from([*"a {}%#'\":-,[|>&*\\\n\r\té😀\x85\u2028", "no", "1e3", "{{", "{% raw %}"])
).map("".join)


def edited(text, change):
    """The text after a change to its content. git must get the same from the diff."""
    Path("a.yml").write_bytes(text.encode())
    file = YamlFile(Path(), "a.yml", is_writable=True)
    file.prepare_to_edit(file.content)
    change(file.content)
    edit = file.edit()
    subprocess.run(["git", "apply"], input="".join(edit.diff_lines()).encode(), check=True)
    assert Path("a.yml").read_bytes() == edit.after
    return edit.after.decode()


def is_subsequence(lines, among):
    remaining = iter(among)
    return all(line in remaining for line in lines)


@st.composite
def documents(draw):
    columns = st.lists(
        st.fixed_dictionaries({"type": st.just("int")}, optional={"note": AWKWARD}),
        min_size=1,
        max_size=3,
    )
    models = [
        {"name": f"m{m}", "columns": [{"name": f"c{c}", **rest} for c, rest in enumerate(listed)]}
        for m, listed in enumerate(draw(st.lists(columns, min_size=1, max_size=3)))
    ]
    writer, stream = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style = draw(st.sampled_from([False, False, None, True]))
    offset = draw(st.sampled_from([0, 2, 4]))
    writer.indent(
        mapping=offset or 2, sequence=offset + draw(st.sampled_from([2, 4])), offset=offset
    )
    writer.allow_unicode, writer.width = False, 1000
    writer.dump({"version": 2, "models": models}, stream)
    text = "# Heading\n" + stream.getvalue() + "# The end\n"
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"]))), writer.default_flow_style


@settings(max_examples=80)
@given(documents(), AWKWARD, st.integers(0, 8))
def test_adding_keeps_every_line_and_removing_restores_the_text(document, text, pick):
    before, flow_style = document
    original = yaml.safe_load(before)

    def add(content):
        model = content["models"][pick % len(content["models"])]
        column = model["columns"][pick % len(model["columns"])]
        column.update(description=text, config={"meta": {"mark": "x"}})
        model["columns"].append({"name": "new", "description": text})
        content["models"].append({"name": "new", "columns": [{"name": text}]})

    after, expected = edited(before, add), deepcopy(original)
    add(expected)
    assert yaml.safe_load(after) == YAML(typ="safe", pure=True).load(after) == expected
    if flow_style is False:
        assert is_subsequence(before.split("\n"), after.split("\n"))
    assert after.count("\r\n") in (0, after.count("\n"))
    assert edited(after, lambda content: content.update(original)) == before


@settings(max_examples=200)
@given(AWKWARD)
def test_an_escaped_text_renders_as_itself(text):
    template = templates.escape(text)
    assert render(template) == templates.unescape(template) == text
    assert not templates.is_computed(template) and not templates.doc_names(template)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a:\n  k:\nb: 1\n", "a:\n  k:\n    - name: x\nb: 1\n"),
        ("a:\n  k: []  # later\n", "a:\n  k:  # later\n    - name: x\n"),
        ("a:\n  k: ~", "a:\n  k:\n    - name: x\n"),
        ("a: {k: null, b: 1}\n", "a: {k: [{name: x}], b: 1}\n"),
        (
            "a:\n  t: |+\n    one\n\n\nb: 1\n",
            "a:\n  t: |+\n    one\n\n\n  k:\n    - name: x\nb: 1\n",
        ),
        (
            "a:\n  t: >\n    # one\n\n# b\nb:\n",
            "a:\n  t: >\n    # one\n  k:\n    - name: x\n\n# b\nb:\n",
        ),
        ("a:\n  k:\n    # soon\n    []\n", "a:\n  k:\n    - name: x\n  # soon\n"),
        ("a:\n  k: |  # soon\nb: 1\n", "a:\n  k:\n    - name: x\n  # soon\nb: 1\n"),
        (
            "a:\n  t: >\n    one\n      \nb:\n",
            "a:\n  t: >\n    one\n      \n  k:\n    - name: x\nb:\n",
        ),
        ("a:\n  t: |\n  \n    one\n", "a:\n  t: |\n  \n    one\n  k:\n    - name: x\n"),
        ("z: &z 1\na:\n  t: *z\nb:\n", "z: &z 1\na:\n  t: *z\n  k:\n    - name: x\nb:\n"),
        ("a:\n  t:\t1\t# tab\n", "a:\n  t:\t1\t# tab\n  k:\n    - name: x\n"),
        ("---\na:\n    t: 😀\n...\n", "---\na:\n    t: 😀\n    k:\n      - name: x\n...\n"),
        ("\ufeffa:\r\n  t: 1", "\ufeffa:\r\n  t: 1\r\n  k:\r\n    - name: x\r\n"),
    ],
)
def test_layouts(before, after):
    assert edited(before, lambda content: content["a"].update(k=[{"name": "x"}])) == after


def test_a_new_item_follows_the_comments_and_the_spacing_of_the_others():
    before = 'k:\n- name: "a"\n\n- name: "b"\n  # tests: [unique]\n\n# Sources\ns: 1\n'
    after = edited(before, lambda content: content["k"].append({"name": "c"}))
    assert after == before.replace("\n# Sources", '\n- name: "c"\n\n# Sources')


@pytest.mark.parametrize("below", ["\n      # later\n", "         \n"])
def test_a_text_of_several_lines_swallows_nothing_below_it(below):
    after = edited("a:\n  k: 1\n" + below, lambda content: content["a"].update(t="x\ny\n"))
    assert after == 'a:\n  k: 1\n  t: "x\\ny\\n"\n' + below


def test_comments_on_removed_lines_stay():
    before = "k:\n  - name: a\n  - name: b  # why?\n    # because\n    t: '# not this'\n"
    after = edited(before, lambda content: content["k"].pop())
    assert after == "k:\n  - name: a\n  # why?\n  # because\n"
