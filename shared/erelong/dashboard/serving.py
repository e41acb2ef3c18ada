"""The HTTP server: the page's files, and the JSON that it asks for."""

import contextlib
import logging
import socketserver
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import msgspec

from erelong.dashboard import api, guards
from erelong.model import bounds
from erelong.model.errors import ErelongError, JobNotFound, ServiceError
from erelong.util import clock

PORT = 7420

_STATIC = Path(__file__).parent / "static"
# Not `mimetypes`, which on Windows takes a script's type from the registry.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

Reply = tuple[int, str, bytes]


class Server(ThreadingHTTPServer):
    request_queue_size = 64  # a browser asks for all the modules at once

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.files = {
            f"/{path.relative_to(_STATIC).as_posix()}".removesuffix("index.html"): path
            for path in _STATIC.rglob("*")
            if path.suffix in _TYPES
        }

    def server_bind(self) -> None:
        """Without HTTPServer's look-up of its own name, which can take many seconds."""
        socketserver.TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"


def server(port: int = PORT) -> Server:
    """Bound but not yet serving. Port 0 picks a free one. Requests use the current backend."""
    try:
        return Server(port)
    except (OSError, OverflowError) as error:
        raise ErelongError(
            f"The dashboard cannot use port {port} ({error}). Choose another."
        ) from None


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the operator has left the page
            super().handle()

    def do_GET(self) -> None:
        status, kind, body = self._reply()
        self.send_response(status)
        own = {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": len(body),
            "Erelong-Now": clock.now()
            // 1000,  # for countdowns: a tunnel's far end has its own time
        }
        for name, value in {**guards.HEADERS, **own}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *args: object) -> None:
        """Polling would fill the terminal."""

    def _reply(self) -> Reply:
        path, _, query = self.path.partition("?")
        if reason := guards.refusal(self.command, path, self.headers):
            return _problem(403, reason)
        if self.command == "GET" and (file := self.server.files.get(path)):
            return 200, _TYPES[file.suffix], file.read_bytes()
        if (route := api.ROUTES.get((self.command, path))) is None:
            return _problem(404, "There is no such page.")
        size = self.headers.get("Content-Length", "0")
        if not (size.isdecimal() and len(size) < 10 and int(size) <= bounds.MAX_HTTP_BODY_BYTES):
            return _problem(413, f"A body holds at most {bounds.MAX_HTTP_BODY_BYTES:,} bytes.")
        try:
            given = self.rfile.read(int(size)) if self.command == "POST" else dict(parse_qsl(query))
            return 200, "application/json", msgspec.json.encode(route(given))
        except JobNotFound as error:
            return _problem(404, str(error))
        except ServiceError as error:
            return _problem(502, str(error))
        except (ErelongError, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            return _problem(400, str(error))
        except Exception:
            logging.getLogger("erelong.dashboard").exception("%s failed", path)
            return _problem(500, "The dashboard failed. Its terminal has the traceback.")


def _problem(status: int, detail: str) -> Reply:
    return status, "application/json", msgspec.json.encode({"detail": detail})
