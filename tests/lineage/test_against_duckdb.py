"""Random queries, run by DuckDB on values that name their own column."""

import re

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.lineage.projects import SOURCES, trace, written

NAMES = ["id", "x", "z", "p", "q"]


@st.composite
def queries(draw):
    """A chain of CTEs. Whatever changes a value leaves a "!" in it."""
    tables, steps = dict(SOURCES), []
    for step in range(draw(st.integers(1, 5))):
        left, right = (draw(st.sampled_from(list(tables)[::-1])) for _ in range(2))
        ours, theirs = st.sampled_from(tables[left]), st.sampled_from(tables[right])
        shape = draw(st.sampled_from(["select", "union", "star"]))
        if shape == "star":
            columns, name = tables[left], draw(ours)
            sql = f"select * replace ({draw(ours)} || '!' as {name}) from {left}"
        else:
            columns = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True))
            forms = ["l.{0}", "r.{1}", "(l.{0})::text", "l.{0} || r.{1} || '!'", "'!'"]
            items = [draw(st.sampled_from(forms)).format(draw(ours), draw(theirs)) for _ in columns]
            named = ", ".join(f"{item} as {c}" for item, c in zip(items, columns, strict=True))
            sql = f"select {named} from {left} l, (select * from {right}) r"
        if shape == "union":
            sql += f" union select {', '.join(draw(theirs) for _ in columns)} from {right}"
        tables[f"t{step}"] = columns
        steps.append(f"t{step} as ({sql})")
    return f"with {', '.join(steps)} select {', '.join(columns)} from t{step}"


@pytest.fixture(scope="module")
def warehouse():
    with duckdb.connect() as db:
        for table, columns in SOURCES.items():
            values = ", ".join(f"'<{table}.{column}>' as {column}" for column in columns)
            db.execute(f"create table {table} as select {values}")
        yield db


@given(queries(), st.booleans())
def test_parents_are_the_columns_whose_values_arrive(warehouse, sql, has_catalog):
    result = warehouse.sql(sql).pl()
    traced = written(trace(sql, "duckdb", SOURCES if has_catalog else None))
    assert list(traced) == result.columns
    for column, text in traced.items():
        values = "".join(result[column])
        parents = dict(re.findall(r"(\w+\.\w+) (\w+)", text))
        if "?" in text:
            assert not has_catalog
            continue
        assert set(parents) == set(re.findall("<(.*?)>", values))
        if len(parents) == 1:
            assert ("expression" in parents.values()) == ("!" in values)
