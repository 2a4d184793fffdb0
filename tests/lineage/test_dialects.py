"""Warehouses' own syntax is either understood or a gap. Tables: a(id, x, y), b(id, z), c(k, v).

The expected lineage was worked out from each warehouse's manual; none of these ran on one.
"""

import pytest

from tests.lineage.projects import SOURCES, trace, written

ALL_OF_A = {"id": "a.id copy", "x": "a.x copy", "y": "a.y copy"}

# fmt: off
# In each, the column w or x looks like a copy or a constant, and is not.
LOOKALIKES = [
    ("clickhouse", "with y * 2 as x select x from a"),
    ("clickhouse", "with y + 1 as x select * from (select x from a)"),
    ("clickhouse", "with 0 as x select * from a"),
    ("clickhouse", "select x as w, y + 1 as x from a"),
    ("clickhouse", "select (y + 1 as x) * 2 as u, x from a"),
    ("clickhouse", "select x from a where (y as x) > 1"),
    ("clickhouse", "select x from a group by -y as x"),
    ("clickhouse", "select * from a left array join x"),
    ("clickhouse", "select x from a array join y as x"),
    ("clickhouse", "select a.x from a final array join x, y"),
    ("clickhouse", "select x from a order by id with fill interpolate (x as x + 1)"),
    ("clickhouse", "select x from (select * apply(sum) from a)"),
    ("clickhouse", "select x.1 as w from a"),
    ("clickhouse", "select dictGet('names', 'x', 1) as w from a"),
    ("clickhouse", "select x from a right semi join c on id = k"),
    ("snowflake", "select identifier('x') as w from a"),
    ("snowflake", "select t.$2 as w from a t"),
    ("snowflake", "select $limit as w from a"),
    ("snowflake", "select metadata$action as w from a"),
    ("snowflake", "select level as w from a connect by prior x = y"),
    ("snowflake", "select x from a join b on true pivot (sum(x) for y in ('x' as x))"),
    ("snowflake", "select x from a where y = 1 ->> select x + 1 as x from $1"),
    ("databricks", "select * except (x.city) from a"),
    ("databricks", "select x from (select transform(y) using 'cat' as (x) from a)"),
    ("databricks", "select x from a lateral view explode(y) t as x"),
    ("databricks", "select x from a where y |> set x = 1"),
    ("databricks", "select _metadata as w from a"),
    ("bigquery", "select x from (select as value struct(y as x), from a)"),
    ("bigquery", "select x from ml.predict(model m, table a)"),
    ("bigquery", "select t as w from a t"),
    ("bigquery", "select x from a x"),
    ("bigquery", "select _partitiontime as w from a"),
    ("bigquery", "declare n int64; select n as w from a"),
    ("bigquery", "create temp table a as select 1 as x; select x from a"),
    ("bigquery", "select k.x from (select array_agg(t) as k from a t)"),
    ("teradata", "select y (integer) as w from a"),
    ("teradata", "select a.y (char(3)) as w from a"),
    ("teradata", "select y (format 'yyyy') as w from a"),
    ("teradata", "select date as w from a"),
    ("teradata", "select x from a where y = 1 expand on y as x by interval '1' day"),
    ("sqlserver", "select x from a for json path"),
    ("sqlserver", "select x.value('/n', 'int') as w from a"),
    ("sqlserver", "select (select z from b for xml path, type).value('.', 'text') as w from a"),
    ("sqlserver", "select @total as w from a"),
    ("sqlserver", "select $identity as w from a"),
    ("sqlserver", "select next value for numbers as w from a"),
    ("sqlserver", "select t.w from a cross apply a.x.nodes('/n') t (w)"),
    ("oracle", "select rownum as w from a"),
    ("oracle", "select numbers.nextval as w from a"),
    ("oracle", "select connect_by_root x as w from a connect by prior x = y"),
    ("oracle", "select x from a where y=1 model dimension by (id) measures (x) rules (x[1] = 2)"),
    ("oracle", "select w from (select * from a partition (w))"),
    ("oracle", "select cast(x as number default 0 on conversion error) as w from a"),
    ("oracle", "select prior x from a connect by prior x = y"),
    ("clickhouse", "select * replace (y as x), x as w from a"),
    ("clickhouse", "select x from a inner array join x"),
    ("sqlserver", "select x from #a"),
    ("teradata", "select y (clob) as w from a"),
    ("bigquery", "select s.x from (select struct(x + 1 as x) as s from a)"),
    ("postgres", "with d as (update a set x = 1 returning y as x) select x from d"),
    ("mysql", "select @previous as w, @previous := x as u from a"),
]

UNDERSTOOD = [
    ("clickhouse", "with x / 100 as w, 5 as n select w, n from a",
     {"w": "a.x expression", "n": ""}),
    ("clickhouse", "select t.x, z from a t final join b final on t.id = b.id settings final = 1",
     {"x": "a.x copy", "z": "b.z copy"}),
    ("clickhouse", "select a.x as raw, x * 2 as x, id from a limit 1 by id",
     {"raw": "a.x rename", "x": "a.x expression", "id": "a.id copy"}),
    ("clickhouse", "select arrayMap(e -> e + y, x) as w from a",
     {"w": "a.x expression, a.y expression"}),
    ("snowflake", "select * from a pivot (sum(x) for y in (1 as p, 11 as pq))",
     {"id": "a.id copy", "p": "a.x aggregate", "pq": "a.x aggregate"}),
    ("snowflake", "select * from a at (offset => -60) sample (10)", ALL_OF_A),
    ("snowflake", "select value, id from a, table(flatten(x))",
     {"value": "a.x expression", "id": "a.id copy"}),
    ("snowflake", "select seq4() as n from table(generator(rowcount => 5))", {"n": ""}),
    ("oracle", "select * from a pivot (sum(x) as s for y in ('p' as p))",
     {"id": "a.id copy", "P_S": "a.x aggregate"}),
    ("oracle", "select t.w from a, json_table(x, '$' columns (w int path '$.z')) t",
     {"W": "a.x expression"}),
    ("databricks", "select t.* from stream db.main.a t", ALL_OF_A),
    ("databricks", "select t.* from stream(a) as t", ALL_OF_A),
    ("databricks", "from a |> extend x + 1 as w |> select w, x",
     {"w": "a.x expression", "x": "a.x copy"}),
    ("bigquery", "select as value array_agg(t order by y limit 1)[offset(0)] from a t group by id",
     ALL_OF_A),
    ("bigquery", "select array_agg(t limit 1)[safe_offset(0)].* except (y) from a t group by id",
     {"id": "a.id copy", "x": "a.x copy"}),
    ("bigquery", "select k.x, k.y as w from (select any_value(t having max y) k from a t)",
     {"x": "a.x copy", "w": "a.y rename"}),
    ("bigquery", "with s as (select t as r from a t), u as (select r from s) select u.r.* from u",
     ALL_OF_A),
    ("bigquery", "select safe.log(x) as x, `p.d.f`(y) as y from a",
     {"x": "a.x expression", "y": "a.y expression"}),
    ("bigquery", "create temp function f(n int64) as (n + 1); select f(x) as x from a",
     {"x": "a.x expression"}),
    ("sqlserver", "select dbo.f(x) as x, y from a with (nolock) option (maxdop 1)",
     {"x": "a.x expression", "y": "a.y copy"}),
    ("sqlserver", "select (select ',' + z from b for xml path('')) as w",
     {"w": "b.z aggregate"}),
    ("postgres", "select jsonb_array_length(x -> 'items') as n, (a).y from a",
     {"n": "a.x expression", "y": "a.id expression, a.x expression, a.y expression"}),
    ("postgres", "select (t).* from a t", ALL_OF_A),
    ("postgres", "with t as (select x from a) select * from "
     "(with t as (select z as x from b union all select x from t) select x from t) s",
     {"x": "a.x copy, b.z rename"}),
    ("duckdb", "select * exclude (l.id, r.x, r.y) from a l, a r", ALL_OF_A),
    ("duckdb", "select * exclude (a.id) from a join b on true",
     {"x": "a.x copy", "y": "a.y copy", "id": "b.id copy", "z": "b.z copy"}),
    ("clickhouse", "select t.id, t.x from a as t array join t.x format JSON",
     {"id": "a.id copy", "x": "a.x expression"}),
    ("clickhouse", "select x, z from a left semi join b using (id)",
     {"x": "a.x copy", "z": "b.z copy"}),
    ("snowflake", "select * from identifier('db.main.a')", ALL_OF_A),
    ("snowflake", "select * from table('db.main.a')", ALL_OF_A),
    ("databricks", "select * from identifier('a')", ALL_OF_A),
    ("oracle", "select * from a start with y is null connect by prior id = y", ALL_OF_A),
    ("oracle", "select tax.rate(x) as w from a", {"W": "a.x expression"}),
    ("duckdb", "select t.x.trim().lower() as w from a t", {"w": "a.x expression"}),
    ("sqlserver", "select t.* from a t (nolock)", ALL_OF_A),
    ("teradata", "locking row for access select id, x (title 'Ex'), y from a", ALL_OF_A),
    ("teradata", "select a.x (varchar(9)) as w, zeroifnull(y) as y from a",
     {"w": "a.x expression", "y": "a.y expression"}),
    ("bigquery", "select s.* from (select struct(y as x, id) as s from a)",
     {"x": "a.y rename", "id": "a.id copy"}),
    ("bigquery", "select k.* from (select max_by(t, y) as k from a t group by id)", ALL_OF_A),
    ("bigquery", "select array(select as struct e.* from unnest(x) e) as w from a",
     {"w": "a.x expression"}),
    ("bigquery", "select x from a full outer union all by name select z as x from b",
     {"x": "a.x copy, b.z rename"}),
    ("redshift", "select * from a with no schema binding", ALL_OF_A),
    ("redshift", "select e from a t, t.x as e", {"e": "a.x expression"}),
]
# fmt: on


@pytest.mark.parametrize("has_catalog", [True, False])
@pytest.mark.parametrize(("adapter", "sql"), LOOKALIKES)
def test_what_only_looks_plain_is_a_gap_or_is_computed(adapter, sql, has_catalog):
    name = "w" if " w " in sql or ".w " in sql else "x"
    catalog = {"m": [name]} | (SOURCES if has_catalog else {})
    parents = written(trace(sql, adapter, catalog))[name]
    assert parents.endswith(("?", "expression", "aggregate"))
    assert not any(kind in parents for kind in ("copy", "rename", "cast"))


@pytest.mark.parametrize(("adapter", "sql", "expected"), UNDERSTOOD)
def test_ordinary_syntax_is_understood(adapter, sql, expected):
    lineage = trace(sql, adapter)
    assert written(lineage) == expected
    assert lineage.gaps.is_empty()


def test_a_gap_names_the_syntax_and_blames_no_missing_input():
    gaps = trace("select x from a match_recognize (pattern (p) define p as y)", "snowflake").gaps
    assert gaps.select("reason", "missing_input").rows() == [
        ("The SQL uses syntax that cannot be traced: MATCH_RECOGNIZE.", False)
    ]


def test_a_gap_does_not_repeat_the_address_of_a_stage():
    gaps = trace("select w from 's3://bucket/w.csv?key=hunter2'", "snowflake").gaps
    assert gaps.height == 1
    assert "hunter2" not in str(gaps.rows())
