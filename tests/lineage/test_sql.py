"""SQL whose lineage was worked out from its meaning. The tables: a(id, x, y), b(id, z), c(k, v)."""

import pytest

from tests.lineage.projects import SOURCES, trace, written

ALL_OF_A = {"id": "a.id copy", "x": "a.x copy", "y": "a.y copy"}

# fmt: off
CASES = [
    # Kinds
    ("postgres", "select x, (y) as w, id::text, cast(x as int) as n, 1 as one from a",
     {"x": "a.x copy", "w": "a.y rename", "id": "a.id cast", "n": "a.x cast", "one": ""}),
    ("postgres", "select x + y as c from a", {"c": "a.x expression, a.y expression"}),
    ("postgres", "select id, sum(x) as x, count(*) as n from a group by 1",
     {"id": "a.id copy", "x": "a.x aggregate", "n": ""}),
    ("postgres", "select coalesce(x, 0) as x, case when id > 0 then 1 end as id from a",
     {"x": "a.x expression", "id": "a.id expression"}),
    ("postgres", "select lag(x) over (order by id) as x, rank() over (order by y) as y from a",
     {"x": "a.id expression, a.x aggregate", "y": "a.y expression"}),
    ("postgres", "select sum(x) over v s from a window w as (partition by id), v as (w order by y)",
     {"s": "a.id expression, a.x aggregate, a.y expression"}),
    ("postgres", "select percentile_cont(0.5) within group (order by x) as x from a",
     {"x": "a.x aggregate"}),
    ("postgres", "select my_udf(x) as x from a", {"x": "a.x expression"}),
    ("sqlserver", "select top 5 n = convert(int, [x]), try_cast(y as int) y from [db].[main].[a]",
     {"n": "a.x cast", "y": "a.y cast"}),
    ("sqlserver", "select convert(varchar, x, 112) as x from a", {"x": "a.x expression"}),
    # The strongest change on the way wins.
    ("postgres", "with s as (select max(x) x from a), t as (select x::int from s) select * from t",
     {"x": "a.x aggregate"}),
    ("postgres", "select w as x from (select x as w from a) t", {"x": "a.x copy"}),
    ("postgres", "select x as y, y as x from a", {"y": "a.x rename", "x": "a.y rename"}),
    # Stars
    ("postgres", "select * from db.main.a where x > y order by id", ALL_OF_A),
    ("postgres", "select t.*, z from main.a t join b on t.id = b.id", ALL_OF_A | {"z": "b.z copy"}),
    ("bigquery", "select * except (id) replace (x * 2 as x) from `db.main.a`",
     {"x": "a.x expression", "y": "a.y copy"}),
    ("snowflake", "select * exclude id replace (-y as y) rename (x as w, y as u) from a",
     {"w": "a.x rename", "u": "a.y expression"}),
    ("duckdb", "from a", ALL_OF_A),
    ("duckdb", "select a.id, b.id from a, b", {"id": "a.id copy", "id_1": "b.id rename"}),
    ("postgres", "select to_json(b) as j, row_to_json(b.*) as r from b",
     dict.fromkeys("jr", "b.id expression, b.z expression")),
    # Unions
    ("postgres", "select x, y from a union all select z, id from b",
     {"x": "a.x copy, b.z rename", "y": "a.y copy, b.id rename"}),
    ("postgres", "select x, y from a union all select 'none', null",
     {"x": "a.x expression", "y": "a.y expression"}),
    ("postgres", "select 0 as x union all select x from a", {"x": "a.x expression"}),
    ("postgres", "(select x, y from a) union all (select -x, y from a) order by 1",
     {"x": "a.x expression", "y": "a.y copy"}),
    ("duckdb", "select x, id from a union all by name select id, z from b",
     {"x": "a.x expression", "id": "a.id copy, b.id copy", "z": "b.z expression"}),
    ("postgres", "select id from a except select id from b", {"id": "a.id copy, b.id expression"}),
    ("postgres", "with t as (select z from b) select x from a union select * from t",
     {"x": "a.x copy, b.z rename"}),
    # Joins
    ("postgres", "select * from a join b using (id)",
     ALL_OF_A | {"id": "a.id copy, b.id copy", "z": "b.z copy"}),
    ("postgres", "select id, b.id as other from a natural left join b",
     {"id": "a.id copy, b.id expression", "other": "b.id rename"}),
    ("postgres", "select id from a full join b using (id)",
     {"id": "a.id expression, b.id expression"}),
    ("postgres", "select * from (select x, id from a) t join b using (id) "
     "union select 1, k, v from c",
     {"id": "a.id expression, b.id expression", "x": "a.x copy, c.k rename",
      "z": "b.z copy, c.v rename"}),
    ("postgres", "select b.z, v from (a join b on true) join c on true",
     {"z": "b.z copy", "v": "c.v copy"}),
    ("postgres", "select b.z from c join (a join b using (id)) on true", {"z": "b.z copy"}),
    ("spark", "select * from a left anti join b on a.id = b.id", ALL_OF_A),
    ("postgres", "select a.z, b.x from b as a, a as b", {"z": "b.z copy", "x": "a.x copy"}),
    # Subqueries and scopes
    ("postgres", "select (select z from b where b.id = a.id) as z from a", {"z": "b.z expression"}),
    ("postgres", "select (select max(id) + x from b) as n from a",
     {"n": "a.x expression, b.id aggregate"}),
    ("postgres", "select exists (select * from b where z = x) as e from a", {"e": ""}),
    ("postgres", "select x in (select z from b) as e from a",
     {"e": "a.x expression, b.z expression"}),
    ("postgres", "with a as (select z as x from b) select a.x, t.y from a, main.a t",
     {"x": "b.z rename", "y": "a.y copy"}),
    ("postgres", "with a as (select -x as x from a) select x from a", {"x": "a.x expression"}),
    ("postgres", "with t as (select x from a) select t.x, u.x as w from t, "
     "(with t as (select z as x from b) select x from t) u", {"x": "a.x copy", "w": "b.z rename"}),
    ("postgres", "with t (p, q) as (select x, y from a) select q, n, z from t, b as u (n)",
     {"q": "a.y rename", "n": "b.id rename", "z": "b.z copy"}),
    ("postgres", "with recursive r (p, q, s, n) as (select id, x, y, id from a union all "
     "select q, s, s, n + 1 from r) select p, s, n from r",
     {"p": "a.id rename, a.x rename, a.y rename", "s": "a.y rename", "n": "a.id expression"}),
    ("sqlserver", "with r as (select x from a union all select x + 1 from r) select * from r",
     {"x": "a.x expression"}),
    # An earlier alias is read only where no table has the name.
    ("snowflake", "select x + 1 as w, w as u, -y as y, y as raw from a",
     {"w": "a.x expression", "u": "a.x expression", "y": "a.y expression", "raw": "a.y rename"}),
    ("clickhouse", "select y as u, x + 1 as y from a", {"u": "?", "y": "a.x expression"}),
    # Lateral joins, arrays and structs
    ("postgres", "select w, z from a, lateral (select x as w, z from b) t",
     {"w": "a.x rename", "z": "b.z copy"}),
    ("sqlserver", "select t.w from a cross apply (select a.x * 2 as w) t", {"w": "a.x expression"}),
    ("trino", "select p, q, n from a cross join unnest(x, y) with ordinality as t (p, q, n)",
     {"p": "a.x expression", "q": "a.y expression", "n": "a.x expression, a.y expression"}),
    ("bigquery", "select id, e, e.price, qty from a, unnest(x) as e",
     {"id": "a.id copy"} | dict.fromkeys(["e", "price", "qty"], "a.x expression")),
    ("bigquery", "select array(select e from unnest(x) e) as x from a", {"x": "a.x expression"}),
    ("bigquery", "select (select sum(price * y) from unnest(x)) as n from a",
     {"n": "a.x aggregate, a.y aggregate"}),
    ("snowflake", "select f.value:name::text as name from a, lateral flatten(input => a.x) f",
     {"name": "a.x expression"}),
    ("databricks", "select id, e from a lateral view explode(x) t as e",
     {"id": "a.id copy", "e": "a.x expression"}),
    ("databricks", "select explode(x) as (p, q), transform(y, id -> id + 1) as y from a",
     {"p": "a.x expression", "q": "a.x expression", "y": "a.y expression"}),
    ("clickhouse", "select x, e from a array join x, y as e",
     {"x": "a.x expression", "e": "a.y expression"}),
    ("postgres", "select n, t.p from generate_series(1, 3) n, (values (1), (2)) t (p)",
     {"n": "", "p": ""}),
    ("postgres", "select t.q from a, lateral (values (x, y), (x, id)) t (p, q)",
     {"q": "a.id expression, a.y expression"}),
    ("duckdb", "select x.city, a.y.y, id[1] as id from a",
     {"city": "a.x expression", "y": "a.y expression", "id": "a.id expression"}),
    ("postgres", "select (x).x, y ->> 'y' as y from a",
     {"x": "a.x expression", "y": "a.y expression"}),
    # Pivots
    ("bigquery", "select * from a pivot (sum(x) for y in ('p', 'q' as r))",
     {"id": "a.id copy", "p": "a.x aggregate", "r": "a.x aggregate"}),
    ("sqlserver", "select t.id, [p] from (select * from a) s pivot (max(x) for y in ([p])) t",
     {"id": "a.id copy", "p": "a.x aggregate"}),
    ("duckdb", "with t as (pivot a on y using sum(x) group by id) select id, p from t",
     {"id": "a.id copy", "p": "a.x aggregate"}),
    ("snowflake", "select * from a unpivot (amount for what in (x, y))",
     {"id": "a.id copy"} | dict.fromkeys(["amount", "what"], "a.x expression, a.y expression")),
    ("duckdb", "unpivot a on x, y into name what value amount",
     {"id": "a.id copy"} | dict.fromkeys(["amount", "what"], "a.x expression, a.y expression")),
    # Several statements, and an adapter that sqlglot does not know
    ("bigquery", "declare n int64; select x from a; -- done", {"x": "a.x copy"}),
    ("firebolt", "select x from a", {"x": "a.x copy"}),
    ("athena", 'select "x" from "db"."main"."a"', {"x": "a.x copy"}),
    # Doubt costs one column.
    ("postgres", "select x, nope, y + a.nope as half from a",
     {"x": "a.x copy", "nope": "?", "half": "a.y expression, ?"}),
    ("postgres", "select id, x from a, b", {"id": "?", "x": "a.x copy"}),
    ("postgres", "select x, t.w from a, other.t", {"x": "a.x copy", "w": "?"}),
    ("postgres", "select x from other.a", {"x": "?"}),
    ("postgres", "select x from a union all select w from other.t", {"x": "a.x copy, ?"}),
    ("duckdb", "select x, t.w from a, read_csv('w.csv', header = true) t",
     {"x": "a.x copy", "w": "?"}),
    ("trino", "select x from a match_recognize (measures first(y) as x pattern (p) define p as y)",
     {"x": "?"}),
    ("duckdb", "select x.concat(y).upper() as x, y from a",
     {"x": "a.x expression, ?", "y": "a.y copy"}),
    ("snowflake", "select $2 as w, x from a", {"w": "?", "x": "a.x copy"}),
    ("postgres", "with t as (select x, y is distinct from => 1 as w, id from a) select * from t",
     {"x": "a.x copy", "w": "?", "id": "a.id copy"}),
    ("postgres", "select odd(y => => 1) as w, x, case id end odd from a",
     {"w": "?", "x": "a.x copy", "odd": "?"}),
]

WITHOUT_CATALOG = [
    ("postgres", "with t as (select * from a) select x, y as w from t",
     {"x": "a.x copy", "w": "a.y rename"}),
    ("postgres", "select a.x, z from a, b", {"x": "a.x copy", "z": "?"}),
    ("postgres", "select x from (select * from a, b) t", {"x": "?"}),
    ("postgres", "select x from (select * from a union all select * from b) t",
     {"x": "a.x copy, ?"}),
    ("postgres", "select x from a union all select * from b", {"x": "a.x copy, ?"}),
    ("postgres", "select p from a as t (p)", {"p": "?"}),
    ("postgres", "select -x as y, y as w from a", {"y": "a.x expression", "w": "a.y rename"}),
    ("duckdb", "select -x as y, y as w from a", {"y": "a.x expression", "w": "a.x expression, ?"}),
    ("duckdb", "select -x as x, x as w from a", {"x": "a.x expression", "w": "a.x rename"}),
    ("duckdb", "select w, x, id from (select * replace (-x as x) rename (y as w) from a)",
     {"w": "a.y rename", "x": "a.x expression", "id": "a.id copy"}),
    ("duckdb", "select y from (select * exclude (y) from a)", {"y": "?"}),
    ("duckdb", "select x from (select columns('x') + 1 from a)", {"x": "?"}),
    ("postgres", "select x from (select *, (y).* from a) t", {"x": "?"}),
    ("duckdb", "select id, p from (pivot a on y using sum(x))", {"id": "?", "p": "?"}),
]
# fmt: on


@pytest.mark.parametrize(("adapter", "sql", "expected"), CASES)
def test_columns_and_kinds(adapter, sql, expected):
    lineage = trace(sql, adapter)
    assert written(lineage) == expected
    assert set(lineage.gaps["column"]) == {name for name, text in expected.items() if "?" in text}


@pytest.mark.parametrize(("adapter", "sql", "expected"), WITHOUT_CATALOG)
def test_without_a_catalog(adapter, sql, expected):
    assert written(trace(sql, adapter, catalog=None)) == expected


@pytest.mark.parametrize(
    ("adapter", "sql", "expected"),
    [
        ("postgres", 'select Id as p, "ID" as "Q q" from a', {"p": "id", "Q q": "ID"}),
        ("snowflake", 'select Id as p, "Unit Price" as q from a', {"p": "id", "q": "unit price"}),
        ("bigquery", "select `unit price` as p from a", {"p": "Unit Price"}),
    ],
)
def test_quoted_names_follow_the_dialect(adapter, sql, expected):
    lineage = trace(sql, adapter, {"a": ["id", "ID", "Unit Price"]})
    assert written(lineage) == {name: f"a.{parent} rename" for name, parent in expected.items()}


def test_struct_fields_that_the_catalog_lists_are_columns():
    catalog = {"a": ["x", "x.city", "y"], "m": ["x", "x.city", "town", "y", "y.p"]}
    sql = "with t as (select * from a) select x, t.x.city as town, struct(y as p) as y from t"
    assert written(trace(sql, "bigquery", catalog)) == {
        "x": "a.x copy",
        "x.city": "a.x.city copy",
        "town": "a.x.city rename",
        "y": "a.y expression",
        "y.p": "?",
    }


def test_an_expression_without_an_alias_is_found_by_position():
    lineage = trace("select id, sum(x) from a group by 1", catalog=SOURCES | {"m": ["id", "sum"]})
    assert written(lineage) == {"id": "a.id copy", "sum": "a.x aggregate"}


@pytest.mark.parametrize(
    "clause", ["where x = = 1", "where y > 0 group by 1, ~ ~ having 1 = 1", "order by x ^^^ ^"]
)
def test_a_filter_that_cannot_be_parsed_costs_nothing(clause):
    sql = f"with t as (select x from a {clause}) select x from t union all select z from b {clause}"
    assert written(trace(sql)) == {"x": "a.x copy, b.z rename"}


def test_a_gap_does_not_repeat_a_secret_in_the_sql():
    lineage = trace("select w from read_csv('https://host/w.csv?key=hunter2')", "duckdb")
    assert lineage.gaps["reason"].to_list() == ["It comes from the table function read_csv."]


@pytest.mark.parametrize(
    "sql",
    [
        "select " + "(" * 101 + "x" + ")" * 101 + " as x from a",
        "select " + "not " * 5_000 + "x as x from a",
        "select " + "x := " * 100_000 + "x from a",
        "select x from a -- " + "long " * 400_000,
        "with t0 as (select * from a)"
        + "".join(f", t{i + 1} as (select *, * from t{i})" for i in range(40))
        + " select x from t40",
    ],
    ids=["parentheses", "negations", "assignments", "length", "doubling"],
)
def test_sql_past_the_limits_is_a_gap(sql):
    [(_, column, reason, remedy, _)] = trace(sql).gaps.rows()
    assert column is None
    assert "limit" in reason
    assert "Split" in remedy


@pytest.mark.parametrize(
    "sql",
    [
        "select " + "array[" * 40 + "x" + "]" * 40 + " as w from a",
        "select x from a" + " join b" * 40,
    ],
    ids=["arrays", "joins"],
)
def test_the_parser_is_stopped_where_it_would_backtrack_for_years(sql):
    assert trace(sql).gaps.height == 1


def test_long_but_ordinary_sql_is_traced():
    assert written(trace(" union all ".join(["select x from a"] * 2_000))) == {"x": "a.x copy"}
    assert written(trace(f"select {' + '.join('x' * 5_000)} as x from a")) == {
        "x": "a.x expression"
    }
