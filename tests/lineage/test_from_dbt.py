import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import toolkit as tk
from tests.dbt.manifests import node, write_project
from tests.lineage.projects import load, model, trace, written
from toolkit.urns import short_name

RAW = node("raw", "source", columns={"id": {"description": "The key."}})
CATALOG = {"raw": ["id", "amount"]}


def tables(*nodes, catalog=CATALOG, **options):
    return tk.column_lineage(load(RAW, *nodes, catalog=catalog, **options), twins=False)


def hops(lineage):
    return {(short_name(edge[0]), short_name(edge[2])) for edge in lineage.edges.iter_rows()}


def ephemeral_chain(compiled=True):
    sql = "select amount as paid from db.main.raw"
    passing = model("passing", sql if compiled else None, RAW, config={"materialized": "ephemeral"})
    sql = f"with __dbt__cte__passing as ({sql}) select paid from __dbt__cte__passing"
    return passing, model("m", sql, passing)


def test_a_built_model_costs_two_hops_and_an_ephemeral_one_costs_one():
    last = model("last", "select paid from db.main.m")
    lineage = tk.column_lineage(load(RAW, *ephemeral_chain(), last, catalog=CATALOG))
    path = ["postgres:raw", "dbt:raw", "dbt:passing", "dbt:m", "postgres:m", "dbt:last"]
    assert hops(lineage) == set(zip(path, [*path[1:], "postgres:last"], strict=True))
    assert lineage.siblings.height == 6
    assert lineage.columns["in_schema"].equals(lineage.columns["dataset"].str.contains(":dbt,"))


def test_an_ephemeral_model_is_traced_through_once():
    lineage = tables(*ephemeral_chain())
    assert hops(lineage) == {("dbt:raw", "dbt:passing"), ("dbt:passing", "dbt:m")}
    assert written(lineage) == {"paid": "passing.paid copy"}
    assert lineage.siblings.is_empty()
    assert lineage.columns["description"].drop_nulls().to_list() == ["The key."]


def test_an_ephemeral_model_without_sql_is_read_from_its_cte():
    assert written(tables(*ephemeral_chain(compiled=False))) == {"paid": "raw.amount rename"}


def test_models_missing_from_the_catalog_get_their_columns_from_their_parents():
    chain = [model(f"m{i + 1}", f"select * from m{i}") for i in range(1_200)]
    lineage = tables(*reversed(chain), model("m0", "select * from raw"))
    assert written(lineage, "m1200") == {"id": "m1199.id copy", "amount": "m1199.amount copy"}
    assert lineage.gaps.is_empty()


def test_without_a_catalog_a_reader_reveals_the_columns_behind_a_star():
    lineage = tables(model("m", "select * from raw"), model("n", "select Tax from m"), catalog=None)
    assert written(lineage) == {"id": "raw.id copy", "tax": "raw.tax copy"}
    [(dataset, column, _, remedy, missing_input)] = lineage.gaps.rows()
    assert missing_input
    assert (short_name(dataset), column) == ("dbt:m", "*")
    assert "dbt docs generate" in remedy
    assert lineage.columns.filter(~lineage.columns["in_schema"])["column"].to_list() == ["tax"]


def test_a_stale_catalog_keeps_both_the_old_and_the_new_column():
    catalog = CATALOG | {"m": ["id", "old"]}
    nodes = model("m", "select id, amount as new from raw"), model("n", "select new from m")
    lineage = tables(*nodes, catalog=catalog)
    assert written(lineage) == {"id": "raw.id copy", "old": "?", "new": "raw.amount rename"}
    assert written(lineage, "n") == {"new": "m.new copy"}


@pytest.mark.parametrize(
    ("fields", "sql", "reason", "remedy"),
    [
        ({}, None, "no compiled SQL", "dbt compile"),
        ({"language": "python"}, "def model(dbt, session): ...", "not an SQL", "by hand"),
        ({}, "select id from raw where (", "cannot be parsed as postgres", "plainly"),
        ({}, "select 'open from raw", "cannot be parsed as postgres", "plainly"),
        ({}, "-- nothing", "no query", "by hand"),
    ],
)
def test_a_model_that_cannot_be_read_is_kept_and_its_readers_go_on(fields, sql, reason, remedy):
    broken = model("m", sql, RAW, columns={"id": {}}, **fields)
    lineage = tables(broken, model("n", "select id, other from m"))
    [gap] = lineage.gaps.to_dicts()
    assert (short_name(gap["dataset"]), gap["column"]) == ("dbt:m", None)
    assert reason in gap["reason"]
    assert remedy in gap["remedy"]
    assert written(lineage) == {"id": "?", "other": "?"}
    assert written(lineage, "n") == {"id": "m.id copy", "other": "m.other copy"}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select id from raw where id > (select max(id) from m)", "raw.id copy"),
        ("select id from raw union all select id from m", "raw.id copy"),
        ("select id from raw union all select id + 1 from m", "raw.id copy, ?"),
        ("select id from m", "?"),
    ],
)
def test_an_incremental_model_that_reads_itself(sql, expected):
    assert written(tables(model("m", sql, RAW))) == {"id": expected}


def test_models_that_name_each_other():
    lineage = tables(model("m", "select id from n"), model("n", "select id from m"))
    assert written(lineage) == {"id": "n.id copy"}
    assert written(lineage, "n") == {"id": "m.id copy"}


def test_a_snapshot_has_columns_of_its_own():
    snapshot = model("history", "select id from raw", kind="snapshot")
    lineage = tables(snapshot, model("m", "select id, dbt_valid_to from history"))
    assert written(lineage) == {
        "id": "history.id copy",
        "dbt_valid_to": "history.dbt_valid_to copy",
    }
    assert lineage.gaps.is_empty()


def test_a_source_is_found_by_its_identifier_or_its_file():
    table = node("events", "source", identifier="Events_V2")
    file = node("clicks", "source", relation_name="read_csv('clicks.csv')")
    sql = "select e.p, c.q from db.main.events_v2 e, read_csv('clicks.csv') c"
    lineage = tables(table, file, model("m", sql, table, file), adapter="duckdb")
    assert written(lineage) == {"p": "events.p copy", "q": "clicks.q copy"}


def test_tables_of_one_name_are_told_apart():
    other = node("other", "source", schema="archive", identifier="raw")
    sql = "select raw.id from db.archive.raw union all select id from raw"
    assert written(tables(other, model("m", sql))) == {"id": "other.id copy, raw.id copy"}


def test_a_source_that_datahub_drops_stands_for_its_model():
    built, twice = model("built", "select amount as paid from raw"), node("built", "source")
    reader = model("m", "select * from db.main.built", twice)
    lineage = tk.column_lineage(load(RAW, built, twice, reader))
    assert {hop for hop in hops(lineage) if "built" in hop[0]} == {
        ("dbt:built", "postgres:built"),
        ("postgres:built", "dbt:m"),
    }
    assert written(lineage.without_twins()) == {"paid": "built.paid copy"}


def test_lineage_crosses_manifests():
    first = write_project("first", RAW, model("m", "select id from raw"))
    second = write_project("second", model("n", "select * from m", package="fin"), name="fin")
    lineage = tk.column_lineage(tk.load_dbt([first, second]), twins=False)
    assert written(lineage, "n") == {"id": "m.id copy"}


def test_the_summary_says_why_it_counts_more_columns_than_the_project(samples):
    project = tk.load_dbt(samples / "target")
    lineage = tk.column_lineage(project)
    added = lineage.without_twins().columns.filter("only_in_sql")
    assert {short_name(urn) for urn in added["dataset"]} == {"dbt:repairs__urgent"}
    listed = project.columns.height
    assert f"{listed} columns, 12% of them described" in repr(project)
    assert repr(lineage).startswith(f"Lineage of {listed} columns that dbt lists, 12% of them")
    assert f"{added.height} that only the SQL names: {listed + added.height} in" in repr(lineage)


def test_an_empty_project():
    assert tk.column_lineage(load(), twins=False).columns.is_empty()


def with_workers(samples):
    """Code in which two workers parse every model."""
    return (
        "import loky, toolkit as tk\n"
        "from toolkit.lineage.sql import parse\n"
        f"project = tk.load_dbt({str(samples / 'target')!r})\n"
        "alone = tk.column_lineage(project)\n"
        "parse._CHARACTERS_PER_WORKER = parse._BATCH_CHARACTERS = 200\n"
        "loky.cpu_count = lambda: 3\n"
        "loky.Future.cancel = lambda future: not future.result()\n"
        "print(tk.column_lineage(project).edges.equals(alone.edges))\n"
    )


def test_workers_in_a_script_with_no_main_guard(samples):
    Path("script.py").write_text(with_workers(samples))
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_workers_start_without_polars():
    code = "import sys, toolkit.lineage.sql.parse; print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_parser_logs_nothing(caplog):
    trace("vacuum a; select x from a")
    assert not caplog.records


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (42, {}, "from a int"),
        ("http://localhost:8080", {}, "tk.connect"),
        ("missing.json", {}, "missing.json"),
        ("file.json", {"project": "target"}, "load_dbt"),
        ("file.json", {"twins": "no"}, "True or False"),
    ],
)
def test_wrong_arguments(source, options, message):
    with pytest.raises(tk.ToolkitError, match=message):
        tk.column_lineage(source, **options)


@pytest.mark.full
def test_workers_in_a_jupyter_kernel(samples):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(with_workers(samples))])
    [output] = NotebookClient(notebook, kernel_name="python3").execute().cells[0].outputs
    assert output.text == "True\n"


@pytest.mark.parametrize(("catalog", "copies"), [(None, 0), ({"a": ["x"], "m": ["x"]}, 1)])
def test_only_a_catalog_shows_that_a_model_copies_a_whole_source(catalog, copies):
    source = node("a", "source", description="Customers.", columns={"x": {"name": "x"}})
    project = load(source, model("m", "select x from a", source), catalog=catalog)
    assert tk.propagate(tk.column_lineage(project), datasets_enabled=True).backfill.height == copies
