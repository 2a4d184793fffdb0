"""Profiles become logins. Cloud drivers get made-up credentials, and never connect."""

import base64
import json
import traceback
from pathlib import Path

import duckdb
import pytest
import sqlalchemy
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

import toolkit as tk
from toolkit.dbt import load_profile
from toolkit.warehouse.from_profile import source_of

SERVER = {"host": "127.0.0.1", "port": "5555", "user": "ada", "schema": "main"}
SNOWFLAKE = {"type": "snowflake", "account": "my_org-test", "user": "ada", "database": "db"}


def profile(**settings):
    Path("shop").mkdir(exist_ok=True)
    Path("shop/dbt_project.yml").write_text("profile: shop")
    Path("shop/profiles.yml").write_text(yaml.dump({"shop": {"outputs": {"default": settings}}}))
    return load_profile("shop", "default", "shop")


class StoppedError(Exception):
    pass


def driver_arguments(**settings):
    """What SQLAlchemy would hand to the driver's `connect`."""
    engine = source_of(profile(**settings))
    assert "hunter2" not in engine.url.render_as_string(hide_password=False)

    @sqlalchemy.event.listens_for(engine, "do_connect")
    def stop(dialect, record, positional, named):
        raise StoppedError(named)

    with pytest.raises(StoppedError) as stopped:
        engine.connect()
    return stopped.value.args[0]


@pytest.fixture(scope="module")
def key():
    return rsa.generate_private_key(65537, 2048)


def spelled(key, encoding="PEM", passphrase=None):
    encryption = serialization.NoEncryption()
    if passphrase:
        encryption = serialization.BestAvailableEncryption(passphrase.encode())
    content = key.private_bytes(
        getattr(serialization.Encoding, encoding), serialization.PrivateFormat.PKCS8, encryption
    )
    return (content if encoding == "PEM" else base64.b64encode(content)).decode()


# fmt: off
LOGINS = [
    ({"type": "postgres", **SERVER, "dbname": "db", "pass": 1234, "sslmode": "require",
      "role": "Reader", "search_path": "a, b"},
     {"port": 5555, "dbname": "db", "password": "1234", "sslmode": "require",
      "options": r"-c search_path=a,\ b -c role=reader"}),
    ({"type": "redshift", **SERVER, "dbname": "db", "password": "hunter2"},
     {"database": "db", "user": "ada", "password": "hunter2", "ssl": True, "sslmode": "verify-ca"}),
    ({"type": "redshift", **SERVER, "dbname": "db", "method": "iam", "cluster_id": "c",
      "iam_profile": "p"},
     {"iam": True, "db_user": "ada", "user": "", "cluster_identifier": "c", "profile": "p"}),
    ({"type": "mysql", "server": "127.0.0.1", "username": "ada", "password": "hunter2",
      "schema": "shop"},
     {"host": "127.0.0.1", "user": "ada", "password": "hunter2", "database": "shop"}),
    (SNOWFLAKE | {"password": "hunter2", "warehouse": "w", "role": "r", "schema": "s"},
     {"account": "my-org-test", "password": "hunter2", "warehouse": "w", "role": "r",
      "database": "db", "schema": "s"}),
    (SNOWFLAKE | {"authenticator": "externalbrowser"},
     {"authenticator": "externalbrowser", "client_store_temporary_credential": True}),
    (SNOWFLAKE | {"authenticator": "jwt", "token": "hunter2", "host": "127.0.0.1"},
     {"authenticator": "oauth", "token": "hunter2", "host": "127.0.0.1"}),
    ({"type": "databricks", "host": "https://127.0.0.1/", "http_path": "/sql/1", "catalog": "c",
      "schema": "s", "token": "hunter2"},
     {"server_hostname": "127.0.0.1", "http_path": "/sql/1", "catalog": "c", "schema": "s",
      "access_token": "hunter2"}),
    ({"type": "trino", **SERVER, "catalog": "hive", "session_properties": {"a": "1"}},
     {"catalog": "hive", "schema": "main", "http_scheme": "http", "user": "ada",
      "session_properties": {"a": "1"}}),
    ({"type": "trino", **SERVER, "database": "hive", "method": "ldap", "password": "hunter2",
      "impersonation_user": "bo", "cert": False},
     {"http_scheme": "https", "user": "bo", "verify": False}),
    ({"type": "athena", "region_name": "eu-west-2", "s3_staging_dir": "s3://b/p/", "schema": "s",
      "database": "awsdatacatalog", "work_group": "w", "aws_access_key_id": "id",
      "aws_secret_access_key": "hunter2", "endpoint_url": "http://127.0.0.1:1"},
     {"region_name": "eu-west-2", "s3_staging_dir": "s3://b/p/", "schema_name": "s",
      "catalog_name": "awsdatacatalog", "work_group": "w", "aws_secret_access_key": "hunter2",
      "endpoint_url": "http://127.0.0.1:1"}),
]
# fmt: on


@pytest.mark.full
@pytest.mark.parametrize(("settings", "expected"), LOGINS, ids=[s["type"] for s, _ in LOGINS])
def test_what_the_driver_is_given(settings, expected):
    given = driver_arguments(**settings)
    assert {name: given.get(name) for name in expected} == expected


@pytest.mark.full
@pytest.mark.parametrize("passphrase", [None, "hunter2"])
@pytest.mark.parametrize("form", ["file", "PEM", "DER"])
def test_snowflake_key_pairs(key, form, passphrase):
    Path("key.p8").write_text(spelled(key, "PEM", passphrase))
    login = {"private_key_path": "../key.p8"}
    if form != "file":
        login = {"private_key": spelled(key, form, passphrase)}
    given = driver_arguments(**SNOWFLAKE, **login, private_key_passphrase=passphrase)
    assert given["private_key"].private_numbers() == key.private_numbers()


@pytest.mark.full
@pytest.mark.parametrize("form", ["file", "mapping", "base64", "default"])
def test_bigquery_logins(key, form, monkeypatch):
    account = {
        "type": "service_account",
        "project_id": "own",
        "client_email": "robot@example.com",
        "token_uri": "http://127.0.0.1:1/token",
        "private_key": spelled(key),
    }
    Path("key.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json")
    one_line = account | {"private_key": spelled(key).replace("\n", "\\n")}
    encoded = base64.b64encode(json.dumps(account).encode()).decode()
    login = {
        "file": {"method": "service-account", "keyfile": "../key.json"},
        "mapping": {"method": "service-account-json", "keyfile_json": one_line},
        "base64": {"method": "service-account-json", "keyfile_json": encoded},
        "default": {"method": "oauth"},
    }[form]
    settings = {"project": "data", "execution_project": "billed", "dataset": "s", "location": "EU"}
    limits = {"maximum_bytes_billed": 10**9, "api_endpoint": "http://127.0.0.1:1"}
    client = driver_arguments(type="bigquery", **login, **settings, **limits)["client"]
    assert (client.project, client.location) == ("billed", "EU")
    assert client.default_query_job_config.maximum_bytes_billed == 10**9
    assert client._credentials.service_account_email == "robot@example.com"


def test_a_duckdb_path_starts_at_the_project():
    login = profile(type="duckdb", path="shop.duckdb")
    with duckdb.connect("shop/shop.duckdb") as db:
        db.execute("create table loads as select now() - to_hours(i) as at from range(500) t (i)")
    assert tk.detect_freshness(login, "loads").column == "at"


@pytest.mark.full
def test_postgres_is_read_under_the_profiles_role(postgres):
    url = sqlalchemy.make_url(postgres).set(drivername="postgresql+psycopg")
    owner = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with owner.begin() as connection:
        connection.exec_driver_sql(
            "create role profile_reader; create schema by_profile authorization profile_reader; "
            "set local role profile_reader; create table by_profile.loads as "
            "select now() - i * interval '1 hour' as at from generate_series(1, 500) i"
        )
    server = {"host": url.host, "port": url.port, "user": url.username, "dbname": url.database}
    login = profile(type="postgres", **server, role="Profile_Reader", search_path="by_profile")
    engine = source_of(login)
    with engine.connect() as connection:
        assert connection.exec_driver_sql("select current_user").scalar() == "profile_reader"
    engine.dispose()
    assert tk.detect_freshness(login, "loads").column == "at"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"type": "oracle", "password": "hunter2"}, "the type oracle"),
        ({"type": "duckdb"}, "not a local file"),
        ({"type": "duckdb", "path": "md:db?motherduck_token=hunter2"}, "not a local file"),
        ({"type": "spark", "method": "odbc", "token": "hunter2"}, "supported: session"),
        ({"type": "postgres", "dbname": "db", "pass": "hunter2"}, "it has no host"),
        ({"type": "postgres", **SERVER, "dbname": "db", "port": "hunter2"}, "not a whole number"),
        (SNOWFLAKE | {"private_key": "hunter2"}, "private key is damaged"),
        (SNOWFLAKE | {"private_key": "hunter2", "private_key_path": "k"}, "both"),
        (SNOWFLAKE | {"private_key_path": "missing.p8"}, "private_key_path names no file"),
        (SNOWFLAKE | {"private_key_path": "-----BEGIN hunter2"}, "names no file"),
        (SNOWFLAKE | {"oauth_client_secret": "hunter2"}, "refresh token"),
        ({"type": "databricks", **SERVER, "http_path": "/", "client_secret": "hunter2"}, "token"),
    ],
)
def test_a_login_that_cannot_be_used_says_why_and_shows_no_secret(settings, message):
    with pytest.raises(tk.ToolkitError, match=message) as raised:
        source_of(profile(**settings))
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
    _, *ours = traceback.TracebackException.from_exception(raised.value, capture_locals=True).stack
    assert "hunter2" not in str([frame.locals for frame in ours])
