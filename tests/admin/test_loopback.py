import contextlib
import http.client
import subprocess
import sys

import pytest

from erelong import ErelongError
from erelong.admin import loopback
from processes import PYTHONPATH


@pytest.fixture
def connection():
    server = loopback.Server(0, lambda request: loopback.Reply(200, {}, request.body))
    server.largest_body = 10
    opened = http.client.HTTPConnection(*server.server_address, timeout=10)
    with loopback.running(server), contextlib.closing(opened):
        yield opened


def post(connection, body, **headers):
    connection.request("POST", "/", body, {k.replace("_", "-"): v for k, v in headers.items()})
    reply = connection.getresponse()
    return reply.status, reply.read()


def test_whole_and_chunked_bodies_share_a_connection(connection):
    assert post(connection, iter([b"a\r\n", b"bc"])) == (200, b"a\r\nbc")
    assert post(connection, b"0123456789") == (200, b"0123456789")


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"", {"Content_Length": "11"}, 413),
        (b"", {"Content_Length": "-1"}, 400),
        (b"", {"Content_Length": "many"}, 400),
        (b"6\r\naaaaaa\r\n6\r\n", {"Transfer_Encoding": "chunked"}, 413),
        (b"no\r\n", {"Transfer_Encoding": "chunked"}, 400),
        (b"", {"Host": "localhost:1", "Origin": "http://localhost:1"}, 403),
    ],
)
def test_a_refused_request_does_not_spoil_the_next(connection, body, headers, status):
    assert post(connection, body, **headers)[0] == status
    assert post(connection, b"next") == (200, b"next")


def test_a_port_out_of_range_is_named():
    with pytest.raises(ErelongError, match=r"Port 70000 .* 65535"):
        loopback.Server(70000, print)


def test_the_dashboard_imports_nothing_of_the_local_extra():
    code = "import sys, erelong.dashboard; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env={"PYTHONPATH": PYTHONPATH})
    assert not {b"moto", b"werkzeug", b"yaml", b"time_machine"} & set(loaded.split())
