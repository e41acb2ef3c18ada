"""docs/recipes/webhooks.py, against a server on loopback."""

import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import ordered
from erelong import enqueue_all
from erelong.util import clock

RECIPE = Path(__file__).parents[2] / "docs" / "recipes" / "webhooks.py"


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        name = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["name"]
        self.server.seen.append((name, clock.now() // clock.SECOND - 2_000_000_000))
        status, retry_after = self.server.answers.pop(name, (204, ""))
        self.send_response(status)
        self.send_header("Retry-After", retry_after)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def deliver(monkeypatch):
    pytest.importorskip("httpx")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    webhook = runpy.run_path(str(RECIPE))["Webhook"]
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server, ordered.world() as world:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def run(first_answer):
            server.seen, server.answers = [], {"first": first_answer}
            url = f"http://127.0.0.1:{server.server_port}/"
            events = ((1, "first"), (1, "second"), (2, "other"))
            enqueue_all(webhook(customer=c, url=url, event={"name": name}) for c, name in events)
            world.run(86_400)
            return server.seen

        yield run
        server.shutdown()


@pytest.mark.parametrize(
    ("answer", "wait"),
    [
        ((429, "120"), 120),
        ((503, "Wed, 18 May 2033 04:33:20 GMT"), 3600),
        ((503, "Wed May 18 04:33:20 2033"), 3600),
        ((429, "9" * 400), 6 * 3600),
        ((429, "soon"), 3),
        ((503, "Wed, 21 Oct 2015 07:28:00 GMT"), 3),
        ((500, ""), 3),
    ],
)
def test_a_customer_waits_as_long_as_they_ask_and_keeps_their_order(deliver, answer, wait):
    assert deliver(answer) == [("first", 0), ("other", 0), ("first", wait), ("second", wait)]


def test_an_endpoint_that_is_gone_is_not_tried_again(deliver):
    assert [name for name, _ in deliver((410, ""))] == ["first", "second", "other"]
