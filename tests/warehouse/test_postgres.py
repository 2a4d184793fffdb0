"""PostgreSQL, and how we behave as a guest on it."""

import os
import signal
import threading
import time

import pytest
import sqlalchemy

import toolkit as tk
from tests.freshness.tables import NOW, engine_for, every, load, utc
from tests.warehouse.same_answers import CLOCK, SameAnswers
from tests.warehouse.tables import ORDERS, ORDERS_COLUMN, TABLES
from toolkit.freshness import load_choice
from toolkit.warehouse import QueryOptions, Table, find_table, open_source, read_sample

pytestmark = pytest.mark.full
OTHERS = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"


class TestPostgreSQL(SameAnswers):
    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, postgres, admin):
        for name, frame in TABLES.items():
            load(frame, postgres, name)
        admin.execute("ALTER DATABASE postgres SET timezone = 'Asia/Kolkata'")
        return postgres


@pytest.fixture(scope="module")
def admin(postgres):
    import psycopg

    with psycopg.connect(postgres, autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="module")
def feeds(postgres):
    names = [f"feed_{number}" for number in range(12)]
    for name in names:
        load(every("1h", 20), postgres, name)
    return names


@pytest.mark.parametrize("as_engine", [False, True])
def test_dropped_connections_cost_no_table(postgres, admin, feeds, as_engine):
    def drop_all(sql):
        if sql.startswith('SELECT count(*) FROM "feed_6"'):
            admin.execute(f"SELECT pg_terminate_backend(pid, 5000) {OTHERS}")

    source = engine_for(postgres) if as_engine else postgres
    survey = tk.survey_freshness(source, feeds, now=NOW, on_query=drop_all, threads=4)
    assert [result.status for result in survey] == ["fresh"] * 12


def test_a_login_with_few_connections_costs_no_table(postgres, admin, feeds):
    admin.execute("CREATE ROLE rationed LOGIN CONNECTION LIMIT 2 IN ROLE pg_read_all_data")
    slowly = "(SELECT true FROM pg_sleep(0.05))"
    url = postgres.replace("toolkit@", "rationed@")
    survey = tk.survey_freshness(url, feeds, now=NOW, where=slowly)
    assert [result.status for result in survey] == ["fresh"] * 12


def test_connections_that_the_caller_holds_are_not_waited_for(postgres, feeds):
    url = postgres.replace("postgresql:", "postgresql+psycopg:")
    engine = sqlalchemy.create_engine(url, pool_size=2, max_overflow=0, pool_timeout=None)
    with engine.connect():
        survey = tk.survey_freshness(engine, feeds, now=NOW, timeout=60)
    assert [result.status for result in survey] == ["fresh"] * 12
    assert engine.pool.checkedout() == 0
    engine.dispose()


def test_no_transaction_is_open_between_queries(postgres, admin, feeds):
    open_ones = []

    def look(sql):
        open_ones.extend(admin.execute(f"SELECT query {OTHERS} AND xact_start IS NOT NULL"))

    engine = engine_for(postgres)
    with engine.connect() as connection:
        for source in (postgres, engine, connection):
            assert not tk.survey_freshness(source, feeds[:2], on_query=look, threads=1).errors
        assert not connection.in_transaction()
    assert open_ones == []


@pytest.mark.parametrize("tables", [1, 12])
def test_ctrl_c_cancels_what_is_running(postgres, admin, feeds, tables):
    def asleep():
        return admin.execute(f"SELECT count(*) {OTHERS} AND wait_event = 'PgSleep'").fetchone()[0]

    def press_once_all_sleep():
        give_up = time.monotonic() + 90
        while asleep() < min(tables, 4) and time.monotonic() < give_up:
            time.sleep(0.05)
        pressed.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    # A job that a shell puts in the background starts out deaf to Ctrl-C.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    sent, pressed = [], []
    options = {"where": "(SELECT true FROM pg_sleep(100))", "on_query": sent.append}
    threading.Thread(target=press_once_all_sleep).start()
    with pytest.raises(KeyboardInterrupt):
        if tables == 1:
            tk.detect_freshness(postgres, feeds[0], **options)
        else:
            tk.survey_freshness(postgres, feeds, threads=4, **options)
    assert time.monotonic() - pressed[0] < 60, "it waited for the query to end"
    assert (asleep(), len(sent)) == (0, min(tables, 4))


def test_a_forbidden_column_costs_only_that_column(postgres, admin):
    admin.execute(
        "CREATE TABLE people AS SELECT 'x' AS salary, t AS audited_at, t AS created_at FROM "
        "generate_series(timestamp '2026-03-01', '2026-03-10 09:00', '1 hour') t; "
        "CREATE ROLE analyst LOGIN; GRANT SELECT (created_at) ON people TO analyst"
    )
    sample = tk.sample_datetimes(postgres.replace("toolkit@", "analyst@"), "people")
    assert (list(sample.encodings), list(sample.unread)) == (["created_at"], ["audited_at"])
    assert "permission denied" in sample.unread["audited_at"]


def test_a_table_without_columns_is_an_error(postgres, admin):
    admin.execute("CREATE TABLE bare ()")
    with pytest.raises(tk.ToolkitError, match="bare shows no columns"):
        tk.detect_freshness(postgres, "bare")


def test_a_large_table_is_sampled_by_blocks_and_its_partition_is_found(postgres, admin):
    admin.execute(
        "CREATE TABLE large (t timestamp, day date) PARTITION BY RANGE (day); "
        "CREATE TABLE large_rest PARTITION OF large DEFAULT; "
        "INSERT INTO large SELECT t, t::date FROM "
        "generate_series(timestamp '2026-01-01', '2026-03-10', '10 seconds') t"
    )
    with open_source(postgres) as database:
        table = Table(database, find_table(database, "large"), QueryOptions())
        sample = read_sample(table, CLOCK)
    assert "TABLESAMPLE SYSTEM" in sample.sql[-1]
    assert [draw.height for draw in sample.draws] == [1000] * 5
    assert sample.draws[0]["day"].n_unique() > 60
    assert sample.partition_for("t").column == "day"


def test_updates_to_old_partitions_are_not_skipped(postgres, admin, tmp_path):
    admin.execute(
        "CREATE TABLE accounts (updated_at timestamp, opened_on date) "
        "PARTITION BY RANGE (opened_on); "
        "CREATE TABLE accounts_rest PARTITION OF accounts DEFAULT; "
        "INSERT INTO accounts SELECT t, t::date - 200 FROM "
        "generate_series(timestamp '2026-01-01', '2026-03-10 09:00', '1 hour') t; "
        "INSERT INTO accounts VALUES ('2026-03-08 10:00', '2026-03-08')"
    )
    saved = tk.survey_freshness(postgres, ["accounts"], now=NOW).save(tmp_path / "freshness.yml")
    checked = load_choice(saved, postgres, now=NOW)["accounts"]
    assert (checked.column, checked.newest) == ("updated_at", utc(2026, 3, 10, 9))


def test_an_engine_on_psycopg2(postgres, feeds):
    engine = engine_for(postgres.replace("postgresql:", "postgresql+psycopg2:"))
    assert tk.detect_freshness(engine, feeds[0], now=NOW).status == "fresh"


def test_a_connections_own_row_type_is_kept_and_does_no_harm(postgres, feeds):
    import psycopg
    from psycopg.rows import dict_row

    with psycopg.connect(postgres, row_factory=dict_row) as connection:
        assert tk.detect_freshness(connection, feeds[0], now=NOW).status == "fresh"
        assert connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        assert connection.execute("SELECT 1 AS one").fetchone() == {"one": 1}


def test_postgres_is_read_only_and_leaves_a_transaction_as_it_was(postgres):
    load(ORDERS, postgres, "guarded")
    with engine_for(postgres).connect() as connection:
        connection.exec_driver_sql("CREATE SEQUENCE counter; SET LOCAL timezone = 'Asia/Tokyo'")
        connection.exec_driver_sql("CREATE VIEW uncommitted AS SELECT * FROM guarded")
        with pytest.raises(tk.ToolkitError, match="read-only transaction"):
            tk.detect_freshness(connection, "guarded", where="nextval('counter') > 0")
        assert tk.detect_freshness(connection, "uncommitted", now=NOW).column == ORDERS_COLUMN
        kept = connection.exec_driver_sql("SELECT nextval('counter'), current_setting('timezone')")
        assert kept.one() == (1, "Asia/Tokyo")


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


def test_a_password_reaches_no_output(postgres, tmp_path):
    url = load(ORDERS, postgres, "secretive").replace("toolkit@", "toolkit:hunter2@")
    survey = tk.survey_freshness(url, ["secretive", "missing"], now=NOW)
    with pytest.raises(tk.ToolkitError, match="nowhere") as refused:
        tk.detect_freshness(url.replace("/postgres", "/nowhere").replace("nowhereql", "postgresql"))
    saved = survey.save(tmp_path / "choice.yml").read_text()
    assert "hunter2" not in f"{survey} {survey._repr_html_()} {saved} {refused.value}"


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
