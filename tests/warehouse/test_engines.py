"""The same answer from every engine that can run here."""

import duckdb
import pytest

import toolkit as tk
from tests.freshness.tables import NOW, engine_for, load, orders, spellings, utc

SPELLINGS, NEWEST = spellings()
TABLES = {"spellings": SPELLINGS, "My Orders": orders()}
ORDERS_COLUMN = 'Created "At" %s'
SERVERS = [pytest.param(name, marks=pytest.mark.full) for name in ("postgres", "mariadb", "spark")]


@pytest.fixture(scope="module", params=["duckdb", "sqlite", *SERVERS])
def source(request, tmp_path_factory):
    """The tables, in a session whose own time zone is not UTC where it has one."""
    folder = tmp_path_factory.mktemp("engine")
    if request.param == "duckdb":
        with duckdb.connect() as connection:
            connection.execute("SET TimeZone = 'Asia/Kolkata'")
            for name, frame in TABLES.items():
                connection.register(name, frame)
            yield connection
    elif request.param == "spark":
        session = request.getfixturevalue("spark")
        for name, frame in TABLES.items():
            frame.write_parquet(folder / name)
            session.read.parquet(str(folder / name)).createTempView(f"`{name}`")
        yield session
    else:
        is_file = request.param == "sqlite"
        url = f"sqlite:///{folder}/a.db" if is_file else request.getfixturevalue(request.param)
        for name, frame in TABLES.items():
            load(frame, url, name)
        zones = {
            "postgres": "ALTER DATABASE postgres SET timezone = 'Asia/Kolkata'",
            "mariadb": "SET GLOBAL time_zone = '+05:30'",
        }
        with engine_for(url).begin() as connection:
            connection.exec_driver_sql(zones.get(request.param, "SELECT 1"))
        yield url


def answer(found):
    limits = (found.warn_after, found.error_after, found.deadline())
    return found.column, found.status, found.rhythm, found.newest, found.future_rows, limits


@pytest.mark.parametrize("column", NEWEST)
def test_every_encoding_gives_the_answer_of_the_plain_column(source, column):
    found = tk.detect_freshness(source, "spellings", now=NOW, column=column, n=200, repeats=2)
    is_date = NEWEST[column].hour == 0
    assert (found.status, found.newest) == ("fresh", NEWEST[column])
    assert found.rhythm == ("business days" if is_date else "office hours")
    assert set(found.frame["column"]) == set(NEWEST)


@pytest.mark.parametrize("options", [{}, {"where": "region = 1"}, {"timezone": "Europe/London"}])
def test_a_sampled_table_gives_the_same_answer(source, options):
    found = tk.detect_freshness(source, "my orders", now=NOW, **options)
    assert answer(found) == answer(tk.detect_freshness(TABLES["My Orders"], now=NOW, **options))
    assert (found.column, found.status) == (ORDERS_COLUMN, "fresh")
    assert found.frame["wins"][0] == 5


def test_samples_are_seeded_full_and_spread_over_the_table(source):
    first, again, other = (
        tk.sample_datetimes(source, "My Orders", n=300, seed=s) for s in (1, 1, 2)
    )
    assert first.frame.equals(again.frame) and not first.frame.equals(other.frame)
    assert [draw.height for draw in first.draws] == [300] * 5
    assert first.frame[ORDERS_COLUMN].dt.week().n_unique() >= 9


def test_a_survey_finds_the_tables(source):
    survey = tk.survey_freshness(source, now=NOW, n=200, repeats=1)
    assert not survey.errors
    # Spark lists its views in lower case.
    statuses = {found.table.lower(): found.status for found in survey}
    assert [statuses[table.lower()] for table in TABLES] == ["fresh", "fresh"]


def test_a_slow_query_is_stopped(source):
    quote = "`" if "mysql" in str(source) else '"'
    table = f"{quote}My Orders{quote}"
    slow = f"id > (SELECT max(a.id % (b.id + c.id)) FROM {table} a, {table} b, {table} c)"
    if "Spark" in str(type(source)):
        # A cancelled cross join would go on holding Spark's only core.
        slow = "id > (SELECT max(xxhash64(r.id)) FROM range(1000000000000) r)"
    with pytest.raises(tk.ToolkitError, match=r"stopped after 0\.3 s.*timeout="):
        tk.detect_freshness(source, "My Orders", where=slow, timeout=0.3)


def test_a_wrong_condition_names_the_table(source):
    with pytest.raises(tk.ToolkitError, match=r"(?i)Cannot read My Orders: .*nonesuch.*where="):
        tk.detect_freshness(source, "My Orders", where="nonesuch = 1")


@pytest.mark.full
def test_postgres_is_read_only_and_leaves_a_transaction_as_it_was(postgres):
    load(orders(), postgres, "guarded")
    with engine_for(postgres).connect() as connection:
        connection.exec_driver_sql("CREATE SEQUENCE counter; SET LOCAL timezone = 'Asia/Tokyo'")
        connection.exec_driver_sql("CREATE VIEW uncommitted AS SELECT * FROM guarded")
        with pytest.raises(tk.ToolkitError, match="read-only transaction"):
            tk.detect_freshness(connection, "guarded", where="nextval('counter') > 0")
        assert tk.detect_freshness(connection, "uncommitted", now=NOW).column == ORDERS_COLUMN
        kept = connection.exec_driver_sql("SELECT nextval('counter'), current_setting('timezone')")
        assert kept.one() == (1, "Asia/Tokyo")


@pytest.mark.full
def test_postgres_schemas_infinity_and_a_driver_connection(postgres):
    import psycopg

    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(
            'CREATE SCHEMA "Raw"; CREATE TABLE "Raw".ticks AS SELECT t, ARRAY[t] AS ts FROM '
            "generate_series(timestamptz '2026-03-01Z', '2026-03-10 09:00Z', '1 hour') t; "
            """INSERT INTO "Raw".ticks VALUES ('infinity'), ('-infinity')"""
        )
        found = tk.detect_freshness(connection, "postgres.raw.ticks", now=NOW)
        connection.execute('DROP SCHEMA "Raw" CASCADE')
    assert (found.table, found.newest, found.future_rows) == ("Raw.ticks", utc(2026, 3, 10, 9), 1)


@pytest.mark.full
def test_a_password_reaches_no_output(postgres, tmp_path):
    url = load(orders(), postgres, "secretive").replace("toolkit@", "toolkit:hunter2@")
    survey = tk.survey_freshness(url, ["secretive", "missing"], now=NOW)
    with pytest.raises(tk.ToolkitError, match="nowhere") as refused:
        tk.detect_freshness(url.replace("/postgres", "/nowhere").replace("nowhereql", "postgresql"))
    saved = survey.save(tmp_path / "choice.yml").read_text()
    assert "hunter2" not in f"{survey} {survey._repr_html_()} {saved} {refused.value}"


@pytest.mark.full
def test_a_postgres_domain_is_read_as_its_type(postgres):
    import psycopg

    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(
            "CREATE DOMAIN moment AS timestamptz; CREATE TABLE wrapped AS SELECT t::moment FROM "
            "generate_series(timestamptz '2026-03-01Z', '2026-03-10 09:00Z', '1 hour') t"
        )
        found = tk.detect_freshness(connection, "wrapped", now=utc(2026, 4, 1), timezone="Japan")
        connection.execute("DROP TABLE wrapped")
    assert found.newest == utc(2026, 3, 10, 9)
