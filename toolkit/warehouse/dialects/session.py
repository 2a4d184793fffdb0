"""A connection, as a dialect gets it for one query."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.warehouse.options import QueryOptions


class QueryStopped(ToolkitError):
    """A query met a limit on time or cost, or was cancelled. It is not to be tried again."""

    def __init__(self, reason: str, task: str | None = None) -> None:
        super().__init__(f"Cannot {task or 'go on'}: the query was stopped {reason}")
        self.reason, self.task = reason, task


@dataclass
class Session:
    """`driver` is the driver's own connection, and `engine` the SQLAlchemy engine behind it."""

    driver: Any
    engine: Any
    in_callers_transaction: bool
    options: QueryOptions
    is_cancelled: bool = False
    # The wait for a connection that another query is using does not count towards the timeout.
    waits_its_turn: bool = False
    _cancel: Callable[[], object] | None = None
    # Held while cancelling, so that a late cancel cannot hit the connection's next query.
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def cancelled_by(self, cancel: Callable[[], object]) -> Iterator[None]:
        """Say how another thread can stop what runs in this block."""
        self._cancel = cancel
        try:
            yield
        finally:
            with self._lock:
                self._cancel = None

    def cancel(self) -> None:
        self.is_cancelled = True
        # Drivers raise all sorts of errors for a query that has not begun, or has just ended.
        with self._lock, suppress(Exception):
            if self._cancel:
                self._cancel()

    def send_on_new_connection(self, sql: str) -> None:
        """For engines on which only another connection can cancel a query."""
        pool = self.engine.pool.recreate()
        try:
            with closing(pool.connect()) as connection:
                connection.cursor().execute(sql)
        finally:
            pool.dispose()
