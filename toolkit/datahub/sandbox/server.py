"""Serves the routes on loopback, to callers that hold the token."""

import re
import secrets
import sqlite3
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec

from toolkit.datahub.sandbox.api import ROUTES, NotFound, Request
from toolkit.datahub.sandbox.modes import Forbidden
from toolkit.datahub.sandbox.schema import Invalid
from toolkit.datahub.sandbox.seed import add_column_lineage
from toolkit.datahub.sandbox.store import LineageNotParsed, PreconditionFailed, Store

MAX_REQUEST_BYTES = 16_000_000
# DataHub's front end passes requests under this path on to the service, if they are small enough.
FRONT_END, MAX_FRONT_END_BYTES = "/api/gms", 10 * 2**20


class Server(ThreadingHTTPServer):
    """Serves from a thread of its own, from when it is made until it is closed."""

    # DataHub's REST sink opens a connection for each of its threads at once.
    request_queue_size = 128

    def __init__(self, store: Store) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.store, self.token = store, secrets.token_hex(24)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        # A connection that is still open when the sandbox closes finds its database gone.
        with suppress(ConnectionError, sqlite3.ProgrammingError):
            super().handle()

    def respond(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        if 0 <= size <= MAX_REQUEST_BYTES:
            status, reply = self._answer(self.rfile.read(size))
        else:
            self.close_connection = True
            status, reply = 413, f"The request is larger than {MAX_REQUEST_BYTES:,} bytes"
        content = msgspec.json.encode(reply if status < 400 else {"message": reply})
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *_details: object, **_more: object) -> None:
        """Requests are not logged: stderr belongs to the notebook."""

    def _answer(self, content: bytes) -> tuple[int, object]:
        if self.path.startswith(FRONT_END) and len(content) > MAX_FRONT_END_BYTES:
            return 413, "Request Entity Too Large"
        url = urlsplit(self.path.removeprefix(FRONT_END))
        given, token = self.headers.get("Authorization", ""), f"Bearer {self.server.token}"
        is_open = url.path in ("/config", "/health")
        if not is_open and not secrets.compare_digest(given.encode(), token.encode()):
            return 401, "Unauthorized to perform this action."
        query = {name: ",".join(values) for name, values in parse_qs(url.query).items()}
        route = f"{self.command} {unquote(url.path)} {query.get('action', '')}".rstrip()
        is_openapi = url.path.startswith("/openapi")
        try:
            request = Request(self.server.store, query, msgspec.json.decode(content or b"null"))
            return 200, _dispatch(route, request)
        except LineageNotParsed:
            add_column_lineage(self.server.store)
            return self._answer(content)
        except Forbidden as error:
            return 403, str(error)
        except NotFound as error:
            return 404, str(error)
        except Invalid as error:
            openapi_status = 412 if isinstance(error, PreconditionFailed) else 400
            return openapi_status if is_openapi else 422, str(error)
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            return 400, f"Malformed request: {error!r}"


def _dispatch(route: str, request: Request) -> object:
    for pattern, answer in ROUTES.items():
        if match := re.fullmatch(pattern, route):
            with request.store.transaction():
                return answer(request, *match.groups())
    raise NotFound(f"The sandbox does not serve {route}")
