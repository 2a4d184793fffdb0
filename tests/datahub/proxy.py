"""A proxy in front of a sandbox, to count requests and to make them fail."""

import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.is_write = "async=" in self.path or "action=delete" in self.path
        self.server.seen.append((self.path, self.headers.get("Authorization")))
        self.server.writes += self.is_write
        self.number = self.server.writes if self.is_write else 0
        reply = self.server.fault(self) or self.forward()
        if reply == "drop":
            self.close_connection = True
            return
        with suppress(ConnectionError):
            self.send_response(reply[0])
            self.send_header("Content-Length", str(len(reply[1])))
            self.end_headers()
            self.wfile.write(reply[1])

    do_GET = do_POST = relay

    def forward(self):
        connection = HTTPConnection(self.server.target.removeprefix("http://"))
        connection.request(self.command, self.path, self.body, dict(self.headers))
        reply = connection.getresponse()
        answer = reply.status, reply.read()
        connection.close()
        return answer

    def log_message(self, *details):
        pass


@contextmanager
def proxy(target, fault=lambda request: None):
    """`fault(request)` returns a status and a body, "drop", or None to pass the request on."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.target, server.fault, server.seen, server.writes = target, fault, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
