from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolkit as tk
from tests.plots import assert_legible
from toolkit.display import MapTable, dbt_tables, lay_out_map, plot_lineage_map
from toolkit.display.map_layout import MAX_COLUMNS, MAX_LANES

FOLDERS = st.lists(st.sampled_from(["a", "b", "c", "d", "e"]), max_size=3).map(tuple)


@st.composite
def projects(draw, may_loop=False):
    size = draw(st.sampled_from([1, 5, 30, 150]))
    random, folders = Random(draw(st.integers())), draw(st.lists(FOLDERS, min_size=1))
    tables = []
    for number in range(size):
        among = range(size if may_loop else number)
        parents = random.sample(among, min(len(among), random.randrange(3)))
        tables.append(MapTable(str(number), "t", random.choice(folders), list(map(str, parents))))
    return tables


@given(projects(may_loop=True))
def test_each_table_is_in_one_box_and_no_two_boxes_overlap(tables):
    layout = lay_out_map(tables)
    assert Counter(key for box in layout.boxes for key in box.keys) == Counter(
        t.key for t in tables
    )
    assert len({(box.column, box.row) for box in layout.boxes}) == len(layout.boxes)
    assert len(layout.lanes) <= MAX_LANES and max(b.column for b in layout.boxes) < MAX_COLUMNS
    assert layout.links.total() == sum(len(table.parents) for table in tables)


@given(projects())
def test_data_never_flows_to_the_left(tables):
    layout = lay_out_map(tables)
    assert all(layout.boxes[a].column <= layout.boxes[b].column for a, b in layout.links)


def plot(nodes):
    parts = {key: {"one": 1, "two": 2} for key in nodes["unique_id"]}
    layout = lay_out_map(dbt_tables(nodes))
    return plot_lineage_map(None, "A $map$", layout, parts, {"one": "red", "two": "blue"})


def test_the_samples_are_legible_table_by_table(samples):
    nodes = tk.load_dbt(samples / "target").nodes
    ax = plot(nodes)
    assert_legible(ax)
    assert "housing" in {text.get_text() for text in ax.texts}
    assert "clinics__waits_v1" in {box.label for box in lay_out_map(dbt_tables(nodes)).boxes}
    *_, frames, names = ax.collections
    for frame, name in zip(frames.get_paths(), names.get_paths(), strict=True):
        room = frame.get_extents(ax.transData).size
        assert (name.get_extents(names.get_transform()).size <= room).all()


def test_a_name_is_never_read_as_tex():
    layout = lay_out_map([MapTable("a", "$\\nosuch{$", (), [])])
    assert_legible(plot_lineage_map(None, "A map", layout, {"a": {"one": 1}}, {"one": "red"}))


@pytest.mark.full
def test_public_projects_are_legible(corpus_project):
    assert_legible(plot(tk.load_dbt(corpus_project).nodes))
