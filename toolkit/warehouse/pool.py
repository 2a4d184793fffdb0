"""Works on several tables side by side."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from toolkit.display import progress
from toolkit.errors import ToolkitError
from toolkit.warehouse.database import Database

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
        for future in progress(as_completed(futures), "Tables", len(futures)):
            future.result()
    except BaseException:
        database.stopping.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]
