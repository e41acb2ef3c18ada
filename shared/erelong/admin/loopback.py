"""An HTTP server on this machine alone, which other websites in the user's browser cannot use.

The dashboard and `erelong dev` both serve through it.
"""

import contextlib
import json
import re
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import BaseServer, ThreadingTCPServer
from typing import Any, NamedTuple

from erelong.model import bounds
from erelong.model.errors import ErelongError

# Any port, since a tunnel may forward ours to another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?", re.IGNORECASE)


class Request(NamedTuple):
    method: str
    target: str  # the path and the query
    headers: dict[str, str]  # with lower-case names
    body: bytes


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]  # with lower-case names
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def refusal(status: int, message: str) -> Reply:
    body = json.dumps({"message": message}).encode()
    return Reply(status, {"content-type": "application/json"}, body)


class Server(ThreadingTCPServer):
    """Bound but not yet serving. Port 0 picks a free one."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 256  # a worker or a browser opens all its connections at once

    largest_body = 2 * bounds.MAX_ARGUMENT_BYTES
    has_pages = False  # whether a browser may call it, from the pages that it serves itself
    refusal = staticmethod(refusal)

    def __init__(self, port: int, answer: Callable[[Request], Reply]) -> None:
        self.answer = answer
        self._connections: set[Any] = set()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            reason = getattr(error, "strerror", "a port is from 0 to 65535")
            raise ErelongError(f"Port {port} cannot be used: {reason}.") from None
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        """Also end the connections that clients keep alive."""
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        super().server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


@contextlib.contextmanager
def running(server: BaseServer) -> Iterator[None]:
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _why_forbidden(method: str, target: str, headers: Message, has_pages: bool) -> str:
    """Empty if the request may go on. A web page cannot forge the headers that are read here."""
    host, origin = headers.get("Host", ""), headers.get("Origin")
    site = headers.get("Sec-Fetch-Site", "none")
    if not _LOOPBACK.fullmatch(host):  # another site can point its own name at 127.0.0.1
        return "Use 127.0.0.1 or localhost as the address."
    if not has_pages:
        from_a_page = origin is not None or site != "none"
        return "Only programs on this machine may call this port." if from_a_page else ""
    # A link from elsewhere may open the front page, which holds no data and changes nothing.
    fetched_elsewhere = site not in ("same-origin", "none") and target.partition("?")[0] != "/"
    if origin not in (None, f"http://{host}") or fetched_elsewhere:
        return "The request came from another website."
    if method != "GET" and (origin is None or headers.get_content_type() != "application/json"):
        return "A change needs the page's own Origin and a JSON body."
    return ""


class _Refused(Exception):
    """Holds a status and a message."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def __getattr__(self, name: str) -> Callable[[], None]:
        """The base class looks for `do_GET` and so on. Here every method is answered."""
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self._serve

    def _serve(self) -> None:
        try:
            if why := _why_forbidden(self.command, self.path, self.headers, self.server.has_pages):
                raise _Refused(403, why)
            body = self._body()
        except _Refused as refused:
            # The connection ends, or the unread body would be taken for the next request.
            return self._send(self.server.refusal(*refused.args), {"connection": "close"})
        headers = {name.lower(): value for name, value in self.headers.items()}
        return self._send(self.server.answer(Request(self.command, self.path, headers, body)), {})

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(self._size(self.headers.get("Content-Length", "0"), 10, 0))
        body = bytearray()
        while size := self._size(self._line().partition(";")[0], 16, len(body)):
            body += self.rfile.read(size)
            self._line()
        while self._line():  # trailers
            pass
        return bytes(body)

    def _line(self) -> str:
        return self.rfile.readline(1024).decode("latin-1").strip()

    def _size(self, text: str, base: int, so_far: int) -> int:
        try:
            size = int(text, base)
        except ValueError:
            size = -1
        if size < 0:
            raise _Refused(400, "The body's length must be a number.")
        if so_far + size > self.server.largest_body:
            raise _Refused(413, f"A body holds at most {self.server.largest_body:,} bytes.")
        return size

    def _send(self, reply: Reply, more: Mapping[str, str]) -> None:
        self.send_response(reply.status)
        headers = {"content-length": str(len(reply.body)), **reply.headers, **more}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    def log_message(self, *args: object) -> None:
        """Polling would fill the terminal."""
