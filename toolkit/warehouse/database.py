"""An open database: it lends connections to queries, stops them, and remembers its listings."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from toolkit.errors import ToolkitError, missing_extra
from toolkit.masking import mask
from toolkit.warehouse.dialects import DIALECTS, Dialect, QueryStopped, Session
from toolkit.warehouse.options import MAX_THREADS, QueryOptions

Answer = TypeVar("Answer")

# How often a waiting thread looks whether it should stop.
POLL_SECONDS = 0.1
# How long a cancelled query gets to end, before it is left behind.
_CANCEL_SECONDS = 10
_LONGEST_CAUSE = 300


class Database:
    """A connection that threads share, for up to `at_once` queries at a time. Nothing here writes.

    `engine` is a key of DIALECTS. `catalog` and `schema` are the connection's own database and
    schema, or empty.
    """

    def __init__(
        self,
        engine: str,
        driver: Any,
        *,
        sqlalchemy_engine: Any = None,
        in_transaction: bool = False,
        at_once: int = 1,
        secrets: Iterable[str] = (),
    ) -> None:
        self.engine = engine
        self.stopping = threading.Event()
        self._new_session = partial(Session, driver, sqlalchemy_engine, in_transaction)
        self._secrets = tuple(secrets)
        self._turns = threading.Semaphore(at_once)
        self._listings: dict[tuple[str, ...], Any] = {}
        self._listing_lock = threading.Lock()
        catalog, schema = self.call(self.dialect.location, QueryOptions())
        self.catalog, self.schema = catalog or "", schema or ""

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.engine]

    def explaining(self, task: str, remedy: str) -> AbstractContextManager[None]:
        return explaining(task, remedy, self._secrets)

    def listing(self, method: Callable[..., Answer], *arguments: str) -> Answer:
        """What one of the dialect's listing methods returns. It is asked only once."""
        key = (method.__name__, *arguments)
        task = f"list the tables in {'.'.join(filter(None, arguments)) or 'the source'}"
        with self._listing_lock, self.explaining(task, "Check that the login may list them."):
            if key not in self._listings:
                self._listings[key] = self.call(lambda s: method(s, *arguments), QueryOptions())
            answer: Answer = self._listings[key]
            return answer

    def call(self, function: Callable[[Session], Answer], options: QueryOptions) -> Answer:
        """Call `function` with a connection. A timeout or Ctrl-C cancels its query.

        It runs in a thread of its own, since most drivers block until their query ends.
        """
        while not self._turns.acquire(timeout=POLL_SECONDS):
            self._check_not_stopping()
        session = self._new_session(options)
        outcome: Future[Answer] = Future()

        def work() -> None:
            try:
                self._check_not_stopping()
                outcome.set_result(self._with_connection(function, session))
            except BaseException as error:
                outcome.set_exception(error)
            finally:
                self._turns.release()

        deadline = time.monotonic() + options.timeout
        try:
            threading.Thread(target=work, daemon=True).start()
            while not wait([outcome], min(POLL_SECONDS, options.timeout)).done:
                self._check_not_stopping()
                if session.waits_its_turn:
                    deadline = time.monotonic() + options.timeout
                elif time.monotonic() >= deadline:
                    raise QueryStopped(
                        f"after {options.timeout:g} s. "
                        "Raise timeout=, or read fewer partitions with where=."
                    )
        finally:
            _cancel(session, outcome)
        return outcome.result()

    def _with_connection(self, function: Callable[[Session], Answer], session: Session) -> Answer:
        return function(session)

    def _check_not_stopping(self) -> None:
        if self.stopping.is_set():
            raise QueryStopped("because the run was interrupted.")


class PooledDatabase(Database):
    """A SQLAlchemy engine's connections: one for each running query, replaced if it drops.

    Once the server refuses a further connection, queries take turns on those that it has allowed.
    """

    def __init__(self, engine: Any, secrets: Iterable[str]) -> None:
        at_once = _spare_connections(engine.pool)
        self._engine = engine
        # They are kept until the end, since a pool closes those beyond its size on their return.
        self._connections: set[Any] = set()
        self._idle: SimpleQueue[Any] = SimpleQueue()
        self._is_at_limit = False
        self._idle.put(self._connect())
        try:
            super().__init__(
                engine_name(engine),
                driver=None,
                sqlalchemy_engine=engine,
                at_once=at_once,
                secrets=secrets,
            )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    def _with_connection(self, function: Callable[[Session], Answer], session: Session) -> Answer:
        try:
            return self._attempt(function, session, self._take(session))
        except Exception as error:
            if session.is_cancelled or not _is_disconnect(session, error):
                raise
        # Whatever dropped this connection has probably dropped those in the engine's pool too.
        self._engine.dispose()
        return self._attempt(function, session, self._connect())

    def _connect(self) -> Any:
        connection = self._engine.raw_connection()
        self._connections.add(connection)
        return connection

    def _take(self, session: Session) -> Any:
        """An idle connection, else a new one, else the next that another query gives back."""
        with suppress(Empty):
            return self._idle.get_nowait()
        if not self._is_at_limit:
            try:
                return self._connect()
            except Exception:
                if not self._connections:
                    raise
                self._is_at_limit = True
        while self._connections:
            if session.is_cancelled:
                raise QueryStopped("while it waited for its connection.")
            session.waits_its_turn = True
            with suppress(Empty):
                return self._idle.get(timeout=POLL_SECONDS)
        session.waits_its_turn = False
        return self._connect()

    def _attempt(
        self, function: Callable[[Session], Answer], session: Session, connection: Any
    ) -> Answer:
        session.driver, session.waits_its_turn = connection.dbapi_connection, False
        try:
            if session.is_cancelled:
                raise QueryStopped("while it waited for its connection.")
            return function(session)
        except Exception as error:
            if _is_disconnect(session, error):
                connection.invalidate()
            raise
        finally:
            if connection.is_valid:
                self._idle.put(connection)
            else:
                self._connections.discard(connection)


def create_engine(url: Any, connect_args: dict[str, Any]) -> Any:
    """A SQLAlchemy engine of our own, which the caller disposes of."""
    import sqlalchemy

    backend = url.get_backend_name()
    dialect = DIALECTS[backend]
    options = {"isolation_level": "AUTOCOMMIT"} if dialect.autocommit else {}
    try:
        return sqlalchemy.create_engine(
            url, connect_args=connect_args, pool_size=MAX_THREADS, **options
        )
    except (ImportError, sqlalchemy.exc.NoSuchModuleError):
        raise missing_extra(dialect.extra, f"Reading from {backend}") from None


def engine_name(engine: Any) -> str:
    """The key in DIALECTS for a SQLAlchemy engine that has connected."""
    return "mariadb" if getattr(engine.dialect, "is_mariadb", False) else str(engine.dialect.name)


@contextmanager
def explaining(task: str, remedy: str, secrets: Iterable[str] = ()) -> Iterator[None]:
    """Turn whatever a driver raises into a ToolkitError. Drivers share no base class."""
    try:
        yield
    except QueryStopped as stop:
        raise QueryStopped(stop.reason, stop.task or task) from None
    except ToolkitError:
        raise
    except Exception as error:
        cause = str(getattr(error, "orig", None) or getattr(error, "message", None) or error)
        task, cause = (mask(text, filter(None, secrets)) for text in (task, cause))
        cause = cause.strip().partition("\n")[0].rstrip(".")[:_LONGEST_CAUSE]
        raise ToolkitError(f"Cannot {task}: {cause}. {remedy}") from None


def _cancel(session: Session, outcome: Future[Any]) -> None:
    # A cancel that comes before the query has started is lost, so it is repeated.
    give_up = time.monotonic() + _CANCEL_SECONDS
    while not outcome.done() and time.monotonic() < give_up:
        session.cancel()
        wait([outcome], 5 * POLL_SECONDS)


def _is_disconnect(session: Session, error: Exception) -> bool:
    if session.driver is None:
        return False
    return bool(session.engine.dialect.is_disconnect(error, session.driver, None))


def _spare_connections(pool: Any) -> int:
    """How many connections a SQLAlchemy pool can lend at once, beside those that the caller has."""
    from sqlalchemy import NullPool, QueuePool

    if not isinstance(pool, QueuePool):
        return MAX_THREADS if isinstance(pool, NullPool) else 1
    if pool._max_overflow < 0:
        return MAX_THREADS
    return max(pool.size() + pool._max_overflow - pool.checkedout(), 1)
