"""Serving the page's files, and the JSON that it asks for."""

import functools
import logging
import secrets
from pathlib import Path
from urllib.parse import parse_qsl

import msgspec

from erelong.admin import loopback
from erelong.admin.loopback import Reply, Request
from erelong.dashboard import api, form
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
_LOCKED = (
    "Open the link that `erelong dashboard` or `erelong dev` printed when it started. "
    "Each run has a new one."
)
_HEADERS = {
    # Trusted Types makes the browser itself refuse to turn a string into markup.
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def _reply(status: int, kind: str, body: bytes) -> Reply:
    # The page counts down by our clock, since the far end of a tunnel has its own.
    own = {"content-type": f"{kind}; charset=utf-8", "erelong-now": str(clock.now() // 1000)}
    return Reply(status, _HEADERS | own, body)


def _problem(status: int, message: str, **more: str) -> Reply:
    return _reply(status, "application/json", msgspec.json.encode({"detail": message, **more}))


class Server(loopback.Server):
    has_pages = True
    largest_body = bounds.MAX_HTTP_BODY_BYTES
    refusal = staticmethod(_problem)

    def __init__(self, port: int) -> None:
        self.secret = secrets.token_urlsafe(32)
        super().__init__(port, functools.partial(_answer, self.secret))
        self.link = f"{self.url}/?token={self.secret}"  # what lets the operator's browser in


def server(port: int = PORT) -> Server:
    """Bound but not yet serving. Port 0 picks a free one. Requests use the current backend."""
    return Server(port)


@functools.cache
def _files() -> dict[str, Path]:
    return {
        f"/{path.relative_to(_STATIC).as_posix()}".removesuffix("index.html"): path
        for path in _STATIC.rglob("*")
        if path.suffix in _TYPES
    }


def _answer(secret: str, request: Request) -> Reply:
    path, _, query = request.target.partition("?")
    if request.method == "GET" and (file := _files().get(path)):
        return _reply(200, _TYPES[file.suffix], file.read_bytes())
    offered = request.headers.get("authorization", "")
    if not secrets.compare_digest(offered.encode(), f"Bearer {secret}".encode()):
        return _problem(401, _LOCKED)
    if (route := api.ROUTES.get((request.method, path))) is None:
        return _problem(404, "There is no such page.")
    try:
        given = request.body if request.method == "POST" else dict(parse_qsl(query))
        return _reply(200, "application/json", msgspec.json.encode(route(given)))
    except form.Wrong as error:
        return _problem(400, str(error), control=error.control)
    except JobNotFound as error:
        return _problem(404, str(error))
    except ServiceError as error:
        return _problem(502, str(error))
    except (ErelongError, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return _problem(400, str(error))
    except Exception:
        logging.getLogger("erelong.dashboard").exception("%s failed", path)
        return _problem(500, "The dashboard failed. Its terminal has the traceback.")
