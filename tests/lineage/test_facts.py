"""What an edge says beside its kind. The tables: a(id, x, y), b(id, z), c(k, v)."""

import json
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolkit as tk
from tests.dbt.manifests import node
from tests.lineage.projects import SOURCES, load, model, table, trace, written
from toolkit.lineage import FACTS, with_kinds


def facts(lineage, column="x"):
    """The facts that hold for each edge into a column of m, by the parent's table."""
    edges = lineage.edges.filter(column=column).iter_rows(named=True)
    return {
        table(edge["upstream_dataset"]): " ".join(fact for fact in FACTS if edge[fact])
        for edge in edges
        if table(edge["dataset"]) == "m"
    }


LOOKED_UP = "filtered joined regrained"
# fmt: off
ROWS = [
    ("select x from a order by y", {"a": ""}),
    ("select x, sum(y) over () as total, (select max(z) from b) from a where true", {"a": ""}),
    ("select x from a where 1 = 1", {"a": ""}),
    ("select x from a where 1 = 0", {"a": "filtered"}),
    ("with s as (select * from a where y), t as (select * from s) select x from t",
     {"a": "filtered"}),
    ("with unused as (select * from a where y) select x from a", {"a": ""}),
    ("select x from a qualify row_number() over (order by y) = 1", {"a": "filtered"}),
    ("(select x from a) limit 5", {"a": "filtered"}),
    ("select x from a tablesample 5%", {"a": "filtered"}),
    ("select x from a where y = = 1", {"a": "filtered"}),
    ("select x from a anti join b using (id)", {"a": "filtered"}),
    ("select distinct x from a", {"a": "filtered regrained"}),
    ("select x, count(*) from a group by all", {"a": "filtered regrained"}),
    ("select x, unnest(y) from a", {"a": "filtered regrained"}),
    ("select x from a, unnest(y) t (e)", {"a": "filtered regrained"}),
    ("select x from (unpivot a on id, y)", {"a": "filtered regrained"}),
    ("select x from a join b using (id)", {"a": "filtered regrained"}),
    ("select x from a left join b using (id)", {"a": "regrained"}),
    ("select x from a left join b using (id) join c on k = y", {"a": LOOKED_UP}),
    ("select x from a left join (b join c on true) on true", {"a": "regrained"}),
    ("select x from b right join a using (id)", {"a": "regrained"}),
    ("select x from a right join b using (id)", {"a": LOOKED_UP}),
    ("select x from b left join a using (id)", {"a": LOOKED_UP}),
    ("select x from b full join a using (id)", {"a": "joined regrained"}),
    ("with t as (select a.* from b join a on true) select x from t", {"a": LOOKED_UP}),
    ("select x from a union all select z from b where z",
     {"a": "regrained union_branch", "b": "filtered regrained union_branch"}),
    ("select x from a union all select -z from b", {"a": "regrained", "b": "regrained"}),
    ("select x from a union all select w from elsewhere", {"a": "regrained"}),
    ("select x from a union all select null", {"a": "regrained harmless"}),
    ("select x from a union all select count(*) from b", {"a": "regrained"}),
    ("select x from a intersect select z from b", {"a": "filtered regrained", "b": LOOKED_UP}),
    ("select x from a join b on a.y = b.id", {"a": "filtered regrained"}),
    ("select x from a join b on a.id = b.z", {"a": LOOKED_UP}),
    ("select x from a join b on id = z", {"a": LOOKED_UP}),
    ("select x from a, b where a.id = b.z", {"a": LOOKED_UP}),
    ("select x from a, b where a.y = b.id and b.z = 1", {"a": "filtered regrained"}),
    ("select x from a join b on a.y between b.z and b.z + 1", {"a": LOOKED_UP}),
    ("select x from a join (select * from b) t on a.id = t.z", {"a": LOOKED_UP}),
    ("select x from a join dim_countries using (country_id)", {"a": "filtered regrained"}),
    ("select x from a join order_items using (order_id)", {"a": LOOKED_UP}),
    ("select x from a cross join b where y = 1", {"a": "filtered regrained"}),
    ("select id as x from a join b using (id)", {"a": "filtered regrained", "b": LOOKED_UP}),
]
# fmt: on


@pytest.mark.parametrize(("sql", "expected"), ROWS)
def test_what_happens_to_the_rows(sql, expected):
    assert facts(trace(sql, "duckdb")) == expected


@pytest.mark.parametrize(
    ("adapter", "sql", "expected"),
    [
        ("oracle", 'select x as "x" from a, b where a.id(+) = b.id', LOOKED_UP),
        ("oracle", 'select x as "x" from b, a where a.id = b.id(+)', "filtered regrained"),
        ("clickhouse", "select x from a left semi join b using (id)", "filtered regrained"),
        ("clickhouse", "select x from a settings final = 1", "filtered"),
        ("clickhouse", "select x from a where true and 1 = 1 settings max_threads = 1", ""),
        ("databricks", "select x from a@v3", "filtered regrained"),
        ("sqlserver", "select top 5 x from a", "filtered"),
        ("sqlserver", "select x from a outer apply (select z from b) t", "regrained"),
        ("clickhouse", "select x from a final", "filtered"),
        ("spark", "select x from a lateral view outer explode(y) t as e", "regrained"),
        ("postgres", "select x, jsonb_array_elements(y) as e from a", "filtered regrained"),
        ("bigquery", "select any_value(t).* from a t", "filtered regrained"),
    ],
)
def test_other_warehouses_ways_to_change_rows(adapter, sql, expected):
    assert facts(trace(sql, adapter)) == {"a": expected}


STEPS = [
    "select x, id from t",
    "select x, id from t where id > 1",
    "select distinct x, 1 as id from t",
    "select x, id from t order by id limit 2",
    "select x, max(id) as id from t group by x",
    "select x, id from t union all select x, id from t where id = 1",
    *(
        f"select t.x, t.id from {tables.format(side)} on t.id = b.id"
        for side in ("inner", "left", "right", "full")
        for tables in ("t {} join b", "b {} join t")
    ),
]


@given(st.lists(st.sampled_from(STEPS), min_size=1, max_size=3))
def test_duckdb_loses_or_repeats_rows_only_where_the_edge_says_that_it_may(steps):
    sql = "select x, id from a"
    for step in steps:
        sql = f"with t as ({sql}) {step}"
    with duckdb.connect() as db:
        db.execute("create table a as from (values (1, 'p'), (2, 'q'), (3, 'r')) t (id, x)")
        db.execute("create table b as from (values (2), (2), (4)) t (id)")
        arrived = sorted(x for x, _ in db.sql(sql).fetchall() if x)
    [edge] = trace(sql, "duckdb").edges.filter(column="x").to_dicts()
    assert edge["filtered"] or set(arrived) == set("pqr")
    assert edge["regrained"] or len(arrived) == len(set(arrived))


@pytest.mark.parametrize(
    ("expression", "is_harmless"),
    [
        ("nullif(lower(trim(x)), '')", True),
        ("coalesce(x, -1)::text", True),
        ("coalesce(x, y)", True),
        ("round(x, 2)", True),
        ("coalesce(x, y + 1)", False),
        ("nullif(x, y)", False),
        ("coalesce(sum(x), 0)", False),
        ("trim(x || 'a')", False),
        ("substring(x, 1, 2)", False),
    ],
)
def test_harmless_expressions(expression, is_harmless):
    edges = trace(f"with t as (select {expression} as x from a) select * from t").edges
    assert set(edges["harmless"]) == {is_harmless}
    assert set(edges["kind"]) <= {"expression", "aggregate"}


def typed(column, data_type, *models, adapter="postgres"):
    """The lineage of models that read the source a, whose one column has this type."""
    load(node("a", "source"), *models, adapter=adapter, catalog={"a": [column]})
    catalog = Path("cataloged/catalog.json")
    catalog.write_text(catalog.read_text().replace('"text"', json.dumps(data_type)))
    return tk.column_lineage(tk.load_dbt("cataloged"), twins=False)


@pytest.mark.parametrize(
    ("column", "data_type", "casts", "keeps_meaning"),
    [
        ("n", "integer", "bigint", True),
        ("n", "NUMBER", "int", True),
        ("n", "numeric(38,0)", "int", True),
        ("n", "Nullable(UInt8)", "numeric(10, 2)", True),
        ("n", "character varying(256)", "int", True),
        ("n", "integer", "varchar(255)", True),
        ("n", "uuid", "text", True),
        ("n", "BOOL", "boolean", True),
        ("t", "date", "date", True),
        ("t", "date", "timestamp", True),
        ("t", "STRING", "timestamptz", True),
        ("birth_date", "text", "date", True),
        ("is_active", "text", "boolean", True),
        ("n", "integer", "boolean", False),
        ("n", "text", "boolean", False),
        ("is_active", "integer", "boolean", False),
        ("n", "boolean", "int", False),
        ("n", "numeric(10,2)", "int", False),
        ("n", "double precision", "numeric(10, 0)", False),
        ("n", "text", "float::int", False),
        ("n", "bigint", "timestamp", False),
        ("n", "integer", "interval", False),
        ("n", "text", "char(1)", False),
        ("t", "text", "date", False),
        ("birth_date", "TIMESTAMP_NTZ", "date", False),
        ("t", "timestamp with time zone", "time", False),
        ("t", "datetime2", "varchar(10)", False),
        ("t", "timestamp", "date::timestamp", False),
        ("t", "date", "text::int", False),
    ],
)
def test_whether_a_cast_keeps_the_meaning(column, data_type, casts, keeps_meaning):
    edges = typed(column, data_type, model("m", f"select {column}::{casts} as w from a")).edges
    expected = ("cast", False, False) if keeps_meaning else ("expression", True, False)
    assert edges.select("kind", "converted", "harmless").rows() == [expected]


def test_without_a_type_only_a_name_shows_that_a_cast_cuts_nothing():
    sql = """select charge::int, "OrderId"::int as id, epoch::timestamp, paid_at::timestamp,
        paid_at::date as day, charge::numeric(9, 2) as exact from a"""
    edges = trace(sql, catalog=None).edges
    assert set(edges.filter("converted")["column"]) == {"charge", "epoch", "day"}
    assert set(edges.filter(kind="cast")["column"]) == {"id", "paid_at", "exact"}


@pytest.mark.parametrize(("first", "kind"), [("t::date", "cast"), ("t", "expression")])
def test_a_model_outside_the_catalog_has_the_types_that_its_sql_gives(first, kind):
    chain = {"p": f"select {first} from a", "q": "select * from p", "m": "select t::date from q"}
    lineage = typed("t", "timestamp", *(model(name, sql) for name, sql in chain.items()))
    assert written(lineage) == {"t": f"q.t {kind}"}


def test_each_column_has_the_sql_that_last_changed_it():
    sql = f"""with s as (select trim(x) /* why */ as p, t.y as q, id, count(*) as n from a t)
        select p as x, q, id || '{"long" * 50}' as id, n from s"""
    columns = trace(sql).columns.filter(trace(sql).columns["sql"].is_not_null())
    shown = dict(columns.select("column", "sql").rows())
    assert (shown["x"], shown["q"]) == ("TRIM(x) AS p", "t.y AS q")
    assert (len(shown["id"]), shown["id"][-1]) == (120, "…")
    assert columns.filter("aggregate")["column"].to_list() == ["n"]


@pytest.mark.parametrize("call", ["md5(x || 'hunter2')", "pgp_sym_decrypt(x, 'it''s hunter2')"])
def test_a_key_or_a_salt_is_not_shown(call):
    [sql] = trace(f"select {call} as x from a").columns["sql"].drop_nulls()
    assert "'***'" in sql
    assert "hunter2" not in sql


def test_a_snapshot_changes_the_grain_and_can_rename_its_own_columns():
    config = {"materialized": "snapshot", "snapshot_meta_column_names": {"dbt_valid_to": "until"}}
    snapshot = model("m", "select * from a", kind="snapshot", config=config)
    project = load(node("a", "source"), snapshot, catalog={"m": ["x", "until"]})
    lineage = tk.column_lineage(project, twins=False)
    assert written(lineage) == {"x": "a.x copy", "until": ""}
    assert facts(lineage) == {"a": "regrained"}


def test_datahubs_graph_takes_all_that_the_sql_shows():
    sources = [node(name, "source") for name in SOURCES]
    sql = "select trim(z) as x, max(y) as y from a left join b using (id) group by 1"
    traced = tk.column_lineage(load(*sources, model("m", sql, *sources), catalog=SOURCES))
    twin_edges = traced.edges.join(traced.between_tables(), on=traced.edges.columns, how="anti")
    edges = twin_edges[:, :5].to_dicts() + traced.between_tables()[:, :4].to_dicts()
    enriched = with_kinds(tk.Lineage(traced.columns[:, :5], edges, traced.siblings), traced)
    single = enriched.without_twins()
    assert facts(single) == {"b": f"{LOOKED_UP} harmless"}
    assert single.columns.equals(traced.without_twins().columns)
    [dataset] = single.datasets.filter(name="m").to_dicts()
    assert (dataset["sql_file"], dataset["in_catalog"]) == ("models/m.sql", False)
    assert list(map(table, dataset["parents"])) == ["a", "b", "c"]
    assert single.projects == ["shop"]


def test_the_guides_worked_example():
    sql = """with paid as (select * from a where y = 'paid')
        select paid.id as order_id, paid.x::date as day, trim(b.z) as shop
        from paid left join b on paid.y = b.id"""
    lineage = trace(sql)
    assert [facts(lineage, column) for column in ("order_id", "day", "shop")] == [
        {"a": "filtered regrained"},
        {"a": "filtered regrained converted"},
        {"b": "filtered joined regrained harmless"},
    ]
