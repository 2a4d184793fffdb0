"""Works on several tables side by side."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

from toolkit.display import progress
from toolkit.errors import ToolkitError
from toolkit.warehouse.database import POLL_SECONDS, Database

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def run_on_tables(
    database: Database, work: Callable[[Item], Answer], items: Iterable[Item], threads: int
) -> list[Answer | ToolkitError]:
    """For each item in order, what `work` returns or the ToolkitError that it raises.

    Ctrl-C, or any other error, cancels the running queries and starts no more.
    """

    def attempt(item: Item) -> Answer | ToolkitError:
        try:
            return work(item)
        except ToolkitError as error:
            return error

    pool = ThreadPoolExecutor(threads, thread_name_prefix="toolkit-table")
    try:
        futures = [pool.submit(attempt, item) for item in items]
        for future in progress(_as_they_end(futures), "Tables", len(futures)):
            future.result()
    except BaseException:
        database.stopping.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


def _as_they_end(futures: list[Future[Answer]]) -> Iterator[Future[Answer]]:
    """Like `as_completed`, but in short waits: with polars loaded, Ctrl-C does not end a wait."""
    ended: SimpleQueue[Future[Answer]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    remaining = len(futures)
    while remaining:
        with suppress(Empty):
            yield ended.get(timeout=POLL_SECONDS)
            remaining -= 1
