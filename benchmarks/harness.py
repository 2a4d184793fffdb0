"""Registers benchmark cases and measures each one in a process of its own."""

import gc
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

CASES = {}
RELEASE = "4148d99"


@dataclass
class Case:
    """A generator `setup(size)` prepares the input, yields the call to time, then cleans up."""

    name: str
    sizes: tuple[int, ...]
    unit: str
    setup: Callable
    peers: dict = field(default_factory=dict)

    def peer(self, name, sizes=None):
        """Register a peer that does the same job, at `sizes` (by default, at every size)."""

        def register(setup):
            self.peers[name] = (setup, sizes or self.sizes)
            return setup

        return register


def case(name, sizes, unit):
    """Register a case. The sizes are a small input, a large one, and ten times that."""

    def register(setup):
        CASES[name] = Case(name, tuple(sizes), unit, setup)
        return CASES[name]

    return register


class Unavailable(Exception):
    """Raised by a setup that lacks its corpus or tool. The table shows the reason."""


def scratch():
    """A folder that lasts for the whole run, so that cases can share the inputs they generate."""
    return Path(os.environ["BENCH_SCRATCH"])


def corpus():
    if not (folder := os.environ.get("BENCH_CORPUS")):
        raise Unavailable("needs CORPUS=DIR")
    return Path(folder)


def released():
    """A folder with the first release's files, to put on PYTHONPATH as a baseline."""
    folder = scratch() / RELEASE
    if not folder.exists():
        checkout = Path(__file__).resolve().parent.parent
        archive = subprocess.run(["git", "archive", RELEASE], cwd=checkout, capture_output=True)
        if archive.returncode:
            raise Unavailable(f"needs commit {RELEASE}")
        folder.mkdir()
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def command(*arguments):
    """Run a program of this environment."""
    program = Path(sys.executable).with_name(arguments[0])
    subprocess.run([program, *arguments[1:]], check=True, stdout=subprocess.DEVNULL)


def measure(setup, size):
    """Seconds, and peak added megabytes over this process and its children, for one call."""
    with contextmanager(setup)(size) as call:
        gc.collect()
        done = threading.Event()
        readings = [_resident()]

        def watch():
            while not done.wait(0.02):
                readings.append(_resident())

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            started = time.perf_counter()
            result = call()
            seconds = time.perf_counter() - started
            readings.append(_resident())
            del result
        finally:
            done.set()
            watcher.join()
    return seconds, (max(readings) - readings[0]) / 2**20


def _resident():
    this = psutil.Process()
    total = 0
    for process in [this, *this.children(recursive=True)]:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total
