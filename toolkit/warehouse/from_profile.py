"""From a dbt profile to a source that `open_source` takes, logging in as dbt's adapter would."""

import base64
import json
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeAlias

from toolkit.dbt import Profile
from toolkit.errors import ToolkitError, import_extra
from toolkit.files import read_bytes
from toolkit.warehouse.database import create_engine, explaining
from toolkit.warehouse.dialects import DIALECTS

# A SQLAlchemy URL, and the driver's further arguments. Secrets are only ever in the second.
Login: TypeAlias = tuple[Any, dict[str, Any]]

_BIGQUERY_SCOPES = [
    f"https://www.googleapis.com/auth/{scope}" for scope in ("bigquery", "cloud-platform", "drive")
]


def source_of(profile: Profile) -> Any:
    """A DuckDB file's path, a SparkSession, or a new engine that the caller disposes of."""
    task = f"use the target {profile.target} in {profile.path}"
    try:
        with explaining(task, "Check it with `dbt debug`.", profile.secrets):
            return _source_of(profile)
    except ToolkitError as error:
        # A traceback can show local variables, and those of the calls below hold secrets.
        raise error.with_traceback(None) from None


def _source_of(profile: Profile) -> Any:
    if profile.adapter == "duckdb":
        return _duckdb(profile)
    if profile.adapter == "spark":
        return _spark(profile)
    if profile.adapter not in _LOGINS:
        raise _unsupported(profile, f"the type {profile.adapter}")
    url, arguments = _LOGINS[profile.adapter](profile)
    given = {name: value for name, value in arguments.items() if value is not None}
    return create_engine(url, given)


def _duckdb(profile: Profile) -> Path:
    path = _text(profile, "path") or ":memory:"
    if path.startswith((":memory:", "md:", "motherduck:", "ducklake:")) or "://" in path:
        # The path is left out, since MotherDuck's can hold a token.
        raise _unsupported(profile, "a DuckDB database that is not a local file")
    return _file(profile, "path")


def _spark(profile: Profile) -> Any:
    _method(profile, ["session"])
    builder = import_extra("pyspark.sql", "spark", "Reading from Spark").SparkSession.builder
    parameters = profile.settings.get("server_side_parameters") or {}
    return builder.config(map=parameters).enableHiveSupport().getOrCreate()


def _postgres(profile: Profile) -> Login:
    arguments = _texts(profile, "password", "sslmode")
    for key, path in _texts(profile, "sslcert", "sslkey", "sslrootcert").items():
        # `system` is libpq's word for the operating system's certificates.
        arguments[key] = path if path == "system" else str(_file(profile, key))
    arguments["connect_timeout"] = (
        _number(profile, "connect_timeout") or DIALECTS["postgresql"].connect_timeout
    )
    session = _texts(profile, "search_path", "role")
    if role := session.get("role"):
        # dbt runs SET ROLE, which lowers a name that is not quoted.
        session["role"] = role.strip('"') if role.startswith('"') else role.lower()
    escaped = {name: value.replace(" ", "\\ ") for name, value in session.items()}
    arguments["options"] = " ".join(f"-c {k}={v}" for k, v in escaped.items()) or None
    return _url(profile, "postgresql+psycopg", _required(profile, "database")), arguments


def _redshift(profile: Profile) -> Login:
    method = _method(profile, ["database", "iam", "iam_role"], default="database")
    url = _url(profile, "redshift+redshift_connector", _required(profile, "database"))
    # As in dbt, every mode but `disable` checks the server's certificate.
    mode = _text(profile, "sslmode")
    arguments = _texts(profile, "region")
    arguments |= {
        "ssl": mode != "disable",
        "sslmode": mode if mode == "verify-full" else "verify-ca",
    }
    if method == "database":
        return url, arguments | _texts(profile, "password")
    is_serverless = "serverless" in url.host or profile.settings.get("is_serverless") is True
    arguments |= {"iam": True, "user": "", "password": "", "is_serverless": is_serverless}
    arguments |= _texts(profile, "access_key_id", "secret_access_key", profile="iam_profile")
    if is_serverless:
        arguments |= _texts(profile, "serverless_work_group", "serverless_acct_id")
    else:
        arguments["cluster_identifier"] = _required(profile, "cluster_id")
    if method == "iam":
        return url, arguments | {"db_user": _required(profile, "user")}
    return url, arguments | {"group_federation": not is_serverless}


def _mysql(profile: Profile) -> Login:
    # MySQL's databases are dbt's schemas.
    url = _url(profile, "mysql+pymysql", _text(profile, "schema"), _text(profile, "unix_socket"))
    arguments = _texts(profile, "password", "unix_socket", "charset", "collation")
    return url, arguments | {"connect_timeout": DIALECTS["mysql"].connect_timeout}


def _snowflake(profile: Profile) -> Login:
    from sqlalchemy import URL

    if _text(profile, "oauth_client_secret"):
        raise _unsupported(profile, "an OAuth refresh token")
    account = _required(profile, "account").replace("_", "-")
    url = URL.create("snowflake", _text(profile, "user"), host=account)
    arguments = _texts(profile, "database", "schema", "warehouse", "role")
    arguments |= _texts(profile, "password", "token", "authenticator", "workload_identity_provider")
    arguments |= _texts(profile, "host", "port", "protocol", "proxy_host", "proxy_port")
    if "authenticator" in arguments:
        # Without these, each connection would open a browser or ask for a second factor.
        arguments |= {"client_store_temporary_credential": True, "client_request_mfa_token": True}
    if "workload_identity_provider" not in arguments:
        # As in dbt, the driver does not ask the clouds' metadata services where it is running.
        arguments["platform_detection_timeout_seconds"] = 0.0
    if arguments.get("authenticator") == "jwt":
        arguments["authenticator"] = "oauth"
    return url, arguments | {"private_key": _private_key(profile)}


def _private_key(profile: Profile) -> Any:
    """Snowflake's key, from a PEM file, or from PEM or base64 text in the profile."""
    inline, has_file = _text(profile, "private_key"), _text(profile, "private_key_path")
    if not inline and not has_file:
        return None
    if inline and has_file:
        raise ValueError("it has both private_key and private_key_path")
    keys = import_extra("cryptography.hazmat.primitives.serialization", "snowflake", "A key pair")
    passphrase = (_text(profile, "private_key_passphrase") or "").encode() or None
    key = (
        inline.encode() if inline else read_bytes(_file(profile, "private_key_path"), "private key")
    )
    try:
        if b"-----BEGIN" in key:
            return keys.load_pem_private_key(key, passphrase)
        return keys.load_der_private_key(base64.b64decode(key), passphrase)
    except (TypeError, ValueError):
        raise ValueError("its private key is damaged, or its passphrase is wrong") from None


def _bigquery(profile: Profile) -> Login:
    from sqlalchemy import URL

    bigquery = _google("cloud.bigquery")
    credentials, logins_project = _google_credentials(profile)
    if account := _text(profile, "impersonate_service_account"):
        impersonated = _google("auth.impersonated_credentials")
        credentials = impersonated.Credentials(credentials, account, _BIGQUERY_SCOPES)
    project = _text(profile, "database") or logins_project or _required(profile, "project")
    limits = bigquery.QueryJobConfig()
    if cap := _number(profile, "maximum_bytes_billed"):
        limits.maximum_bytes_billed = cap
    client = bigquery.Client(
        _text(profile, "execution_project") or project,
        credentials,
        location=_text(profile, "location"),
        default_query_job_config=limits,
        client_options=_texts(profile, "api_endpoint", quota_project_id="quota_project"),
    )
    query = {"user_supplied_client": "true"}
    url = URL.create("bigquery", host=project, database=_text(profile, "schema"), query=query)
    return url, {"client": client}


def _google_credentials(profile: Profile) -> tuple[Any, str | None]:
    """The credentials, and the project that they belong to, if any."""
    method = _method(profile, ["oauth", "oauth-secrets", "service-account", "service-account-json"])
    scopes = profile.settings.get("scopes") or _BIGQUERY_SCOPES
    if method == "oauth":
        credentials, project = _google("auth").default(scopes)
        return credentials, project
    if method == "oauth-secrets":
        client = _texts(profile, "refresh_token", "client_id", "client_secret", "token_uri")
        token = _text(profile, "token")
        return _google("oauth2.credentials").Credentials(token, scopes=scopes, **client), None
    if method == "service-account":
        key = json.loads(read_bytes(_file(profile, "keyfile"), "key file"))
    elif not isinstance(key := profile.settings.get("keyfile_json"), dict):
        text = _required(profile, "keyfile_json")
        key = json.loads(text if text.lstrip().startswith("{") else base64.b64decode(text))
    # A key that came through an environment variable often has \n in place of its line breaks.
    key = key | {"private_key": key.get("private_key", "").replace("\\n", "\n")}
    service_account = _google("oauth2.service_account")
    credentials = service_account.Credentials.from_service_account_info(key, scopes=scopes)
    return credentials, credentials.project_id


def _google(module: str) -> Any:
    return import_extra(f"google.{module}", "bigquery", "Reading from bigquery")


def _databricks(profile: Profile) -> Login:
    from sqlalchemy import URL

    host = _required(profile, "host").removeprefix("https://").rstrip("/")
    query = _texts(profile, "schema", catalog="database")
    query["http_path"] = _required(profile, "http_path")
    arguments = _texts(profile, access_token="token")
    arguments["session_configuration"] = profile.settings.get("session_properties")
    if "access_token" not in arguments:
        if _text(profile, "client_secret") or _text(profile, "azure_client_secret"):
            raise _unsupported(profile, "a service principal's secret in place of a token")
        if _text(profile, "auth_type") != "oauth":
            raise ValueError("it has neither a token nor auth_type: oauth")
        arguments |= {
            "auth_type": "databricks-oauth",
            "oauth_client_id": _text(profile, "client_id"),
        }
    arguments |= profile.settings.get("connection_parameters") or {}
    return URL.create("databricks", host=host, query=query), arguments


def _trino(profile: Profile) -> Login:
    auth = import_extra("trino.auth", "trino", "Reading from trino")
    method = _method(profile, ["none", "ldap", "jwt", "certificate", "oauth"], default="none")
    catalog_and_schema = f"{_required(profile, 'database')}/{_required(profile, 'schema')}"
    url = _url(profile, "trino", catalog_and_schema)
    as_written = ("session_properties", "http_headers", "roles", "client_tags")
    arguments = {name: profile.settings.get(name) for name in as_written}
    arguments |= _texts(profile, user="impersonation_user")
    # `cert` is true, false, or the file of the authority that signed the server's certificate.
    cert = profile.settings.get("cert")
    arguments["verify"] = str(_file(profile, "cert")) if cert and isinstance(cert, str) else cert
    if method == "none":
        return url, arguments | {"http_scheme": _text(profile, "http_scheme") or "http"}
    if method == "ldap":
        login = auth.BasicAuthentication(_required(profile, "user"), _required(profile, "password"))
    elif method == "jwt":
        login = auth.JWTAuthentication(_required(profile, "jwt_token"))
    elif method == "certificate":
        files = (str(_file(profile, key)) for key in ("client_certificate", "client_private_key"))
        login = auth.CertificateAuthentication(*files)
    else:
        login = auth.OAuth2Authentication()
    return url, arguments | {"auth": login, "http_scheme": "https"}


def _athena(profile: Profile) -> Login:
    from sqlalchemy import URL

    region = _required(profile, "region_name")
    query = _texts(profile, "s3_staging_dir", "work_group", "endpoint_url", catalog_name="database")
    host = f"athena.{region}.amazonaws.com"
    url = URL.create("awsathena+rest", host=host, database=_text(profile, "schema"), query=query)
    arguments = _texts(profile, "aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    arguments |= _texts(profile, profile_name="aws_profile_name", role_arn="assume_role_arn")
    return url, arguments | _texts(profile, external_id="assume_role_external_id")


# By the `type` of a dbt target.
_LOGINS: dict[str, Callable[[Profile], Login]] = {
    "athena": _athena,
    "bigquery": _bigquery,
    "databricks": _databricks,
    "redshift": _redshift,
    "snowflake": _snowflake,
    "trino": _trino,
    **dict.fromkeys(["postgres", "alloydb"], _postgres),
    **dict.fromkeys(["mysql", "mysql5", "mariadb"], _mysql),
}


def _url(profile: Profile, driver: str, database: str | None, socket: str | None = None) -> Any:
    from sqlalchemy import URL

    host = _text(profile, "host") if socket else _required(profile, "host")
    return URL.create(
        driver, _text(profile, "user"), None, host, _number(profile, "port"), database
    )


def _text(profile: Profile, key: str) -> str | None:
    """A setting as text; None if it is absent or empty. YAML reads a password 1234 as a number."""
    value = profile.settings.get(key)
    return None if value in (None, "") else str(value)


def _texts(profile: Profile, /, *keys: str, **renamed: str) -> dict[str, Any]:
    """The settings that are given, under their own names or under those that the driver uses."""
    key_of_name = {key: key for key in keys} | renamed
    return {name: text for name, key in key_of_name.items() if (text := _text(profile, key))}


def _required(profile: Profile, key: str) -> str:
    if text := _text(profile, key):
        return text
    raise ValueError(f"it has no {key}")


def _number(profile: Profile, key: str) -> int | None:
    text = _text(profile, key)
    if text and not text.strip().isdecimal():
        raise ValueError(f"its {key} is not a whole number")
    return int(text) if text else None


def _file(profile: Profile, key: str) -> Path:
    """dbt runs in the project's folder, so a relative path starts there."""
    path = profile.project_dir / Path(_required(profile, key)).expanduser()
    # People paste a key where its path belongs, so no error may quote the value, as pathlib's can.
    if not os.path.isfile(path):  # noqa: PTH113
        raise ValueError(f"its {key} names no file, seen from {profile.project_dir}")
    return path


def _method(profile: Profile, supported: Collection[str], default: str | None = None) -> str:
    method = _text(profile, "method") or default or _required(profile, "method")
    if method not in supported:
        raise _unsupported(profile, f"the method {method} (supported: {', '.join(supported)})")
    return method


def _unsupported(profile: Profile, what: str) -> ToolkitError:
    return ToolkitError(
        f"The target {profile.target} in {profile.path} uses {what}, which the toolkit cannot "
        f"connect with. Use another target, or pass a URL or an engine in place of the profile."
    )
