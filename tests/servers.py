"""Throwaway database servers on loopback. Each is a context manager that yields its URL."""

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

# Neither server runs as root.
USER = "nobody" if os.geteuid() == 0 else None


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


def _run(command, folder):
    done = subprocess.run(command, cwd=folder, user=USER, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def _serving(command, folder, url):
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, user=USER, stdout=log, stderr=log)
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        give_up = time.monotonic() + 60
        while True:
            try:
                engine.connect().close()
                break
            except sqlalchemy.exc.OperationalError:
                alive = server.poll() is None and time.monotonic() < give_up
                assert alive, (folder / "log").read_text()
                time.sleep(0.1)
        yield
    finally:
        # PostgreSQL answers SIGTERM by waiting for its clients; both stop at once on SIGQUIT.
        server.send_signal(signal.SIGQUIT)
        server.wait()
