"""Throwaway database servers on loopback. Each is a context manager that yields its source."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy

TESTS = Path(__file__).resolve().parent
TOOLS = TESTS.parent / ".tools"
# PostgreSQL and MariaDB refuse to run as root.
USER = "nobody" if os.geteuid() == 0 else None
START_SECONDS = 600
# Set before a cloud driver is imported: no look-up of cloud metadata, and no real login.
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
}


@contextmanager
def postgres():
    """An empty PostgreSQL database."""
    binaries = _postgres_binaries()
    with _folder() as folder:
        _run(
            [binaries / "initdb", "-U", "toolkit", "-A", "trust", "-E", "UTF8", "-N", "data"],
            folder,
        )
        port = _free_port()
        command = [
            binaries / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-k",
            "",
            "-F",
        ]
        with _serving(command, folder, f"postgresql+psycopg://toolkit@127.0.0.1:{port}/postgres"):
            yield f"postgresql://toolkit@127.0.0.1:{port}/postgres"


@contextmanager
def mariadb():
    """An empty MariaDB database."""
    with _folder() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        _run(
            [_find("mariadb-install-db"), *options, "--auth-root-authentication-method=normal"],
            folder,
        )
        port = _free_port()
        command = [_find("mariadbd"), *options, "--bind-address=127.0.0.1", f"--port={port}"]
        command += [f"--socket={folder}/socket", "--character-set-server=utf8mb4"]
        with _serving(command, folder, f"mysql+pymysql://root@127.0.0.1:{port}/test"):
            yield f"mysql://root@127.0.0.1:{port}/test"


@contextmanager
def mysql():
    """An empty MySQL database, without zone tables."""
    server = _tool("mysql") / "bin" / "mysqld"
    with _folder() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-redo-log-capacity=8M"]
        # It stays root, if we are, since another user may be unable to reach the checkout.
        options += [] if USER is None else ["--user=root"]
        _run([server, *options, "--initialize-insecure"], folder, user=None)
        (folder / "start.sql").write_text("CREATE DATABASE test;")
        port = _free_port()
        command = [server, *options, "--bind-address=127.0.0.1", f"--port={port}", "--mysqlx=OFF"]
        command += [
            f"--socket={folder}/socket",
            f"--init-file={folder}/start.sql",
            "--skip-log-bin",
        ]
        with _serving(command, folder, f"mysql+pymysql://root@127.0.0.1:{port}/test", user=None):
            yield f"mysql://root@127.0.0.1:{port}/test"


@contextmanager
def trino():
    """Trino, with empty catalogs: `memory`, `hive`, `iceberg`. The last two keep real files."""
    tool = _tool("trino")
    home, port = tool / "opt" / "trino-server", _free_port()
    with _folder() as folder:
        settings = {
            "config": {
                "coordinator": "true",
                "node.environment": "test",
                "node.bind-ip": "127.0.0.1",
                "node.internal-address": "127.0.0.1",
                "http-server.http.port": port,
                "http-server.log.enabled": "false",
                "discovery.uri": f"http://127.0.0.1:{port}",
                "web-ui.enabled": "false",
            },
            "catalog/memory": {"connector.name": "memory"},
            "catalog/hive": {
                "connector.name": "hive",
                "hive.metastore": "file",
                "hive.metastore.catalog.dir": f"file://{folder}/hive",
                "hive.security": "allow-all",
                "hive.non-managed-table-writes-enabled": "true",
                "hive.max-partitions-per-writers": "400",
                "hive.query-partition-filter-required": "true",
            },
            "catalog/iceberg": {
                "connector.name": "iceberg",
                "iceberg.catalog.type": "TESTING_FILE_METASTORE",
                "hive.metastore.catalog.dir": f"file://{folder}/iceberg",
                "iceberg.max-partitions-per-writer": "400",
            },
        }
        for name, values in settings.items():
            file = folder / "etc" / f"{name}.properties"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(f"{key}={value}\n" for key, value in values.items()))
        # Loading all of its plug-ins would take minutes.
        (folder / "plugin").mkdir()
        for plugin in ("memory", "hive", "iceberg"):
            (folder / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
        command = [tool / "bin" / "java", "-Xmx3G", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1"]
        command += ["-XX:ReservedCodeCacheSize=256M", "-Djdk.attach.allowAttachSelf=true"]
        command += ["-Djava.net.preferIPv4Stack=true", "-Dconfig=etc/config.properties"]
        command += ["-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"]
        url = f"trino://toolkit@127.0.0.1:{port}/memory/default"
        with _serving(command, folder, url, user=None):
            yield url


@contextmanager
def fakesnow():
    """An engine, on Snowflake's own driver, for fakesnow, which answers from DuckDB."""
    os.environ.update(OFFLINE)
    port = _free_port()
    command = [_tool("fakesnow") / "bin" / "python", TESTS / "warehouse" / "run_fakesnow.py", port]
    url = f"snowflake://toolkit:dummy@127.0.0.1:{port}/RAW/PUBLIC"
    login = {"account": "local", "protocol": "http"}
    login["session_parameters"] = {"CLIENT_TELEMETRY_ENABLED": False}
    with _folder() as folder, _serving(command, folder, url, user=None, connect_args=login):
        engine = sqlalchemy.create_engine(url, connect_args=login)
        yield engine
        engine.dispose()


def _tool(name):
    assert (TOOLS / name).is_dir(), f"{name} is not installed. Run: make .tools/{name}/installed"
    return (TOOLS / name).resolve()


def _find(program):
    found = shutil.which(program, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    assert found, f"{program} is not installed"
    return Path(found)


def _postgres_binaries():
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    return Path(subprocess.check_output([_find("pg_config"), "--bindir"], text=True).strip())


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory(prefix="toolkit-server-") as folder:
        if USER:
            shutil.chown(folder, USER)
        yield Path(folder)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def _run(command, folder, user=USER):
    done = subprocess.run(command, cwd=folder, user=user, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def _serving(command, folder, url, user=USER, **options):
    """Run a server until it answers a query at `url`, and stop it afterwards."""
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, user=user, stdout=log, stderr=log)
    try:
        give_up = time.monotonic() + START_SECONDS
        while not _answers(url, options):
            is_starting = server.poll() is None and time.monotonic() < give_up
            assert is_starting, (folder / "log").read_text()[-5000:]
            time.sleep(0.2)
        yield
    finally:
        # Nothing in it is worth a clean stop. On SIGQUIT, PostgreSQL also ends its children.
        server.send_signal(signal.SIGQUIT if url.startswith("postgresql") else signal.SIGKILL)
        server.wait()


def _answers(url, options):
    address = sqlalchemy.make_url(url)
    try:
        # Some drivers retry a closed port for minutes.
        socket.create_connection((address.host, address.port)).close()
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, **options)
        with engine.connect() as connection:
            connection.exec_driver_sql("SELECT count(*) FROM information_schema.schemata").all()
    # A server that is starting also causes errors that SQLAlchemy does not wrap, such as HTTP 503.
    except Exception:
        return False
    return True
