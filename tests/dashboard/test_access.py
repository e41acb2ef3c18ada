"""Only the operator gets in."""

import queue
import threading
import webbrowser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlparse

import pytest

from browsers import button, expect
from erelong import Job
from erelong.dashboard import opening

pytestmark = pytest.mark.slow


class Greet(Job):
    def perform(self):
        pass


@pytest.fixture
def stranger(browser, server):
    with browser.new_context(base_url=server.url) as context:
        yield context.new_page()


def test_a_bookmark_is_locked_until_the_link_is_opened_in_any_tab(stranger, server):
    handle = Greet().enqueue(delay=60)
    stranger.goto(f"/#/job?id={handle.id}")
    expect(stranger.locator("main")).to_contain_text("This dashboard is locked")
    tab = stranger.context.new_page()
    tab.goto(server.link)
    expect(tab.locator("h1")).to_have_text("Overview")
    expect(stranger.locator("h1")).to_have_text("Greet")
    assert server.secret not in tab.url
    assert stranger.context.cookies() == []  # which every other port would be sent

    tab.goto("/?token=of-an-earlier-run#/jobs")
    expect(tab.locator("tbody tr")).to_have_count(1)


def test_the_link_can_be_pasted_as_through_a_tunnel(stranger, server):
    stranger.goto("/#/jobs")
    for link, shown in (("wrong ü", "That is not the link"), (server.link, "No job is scheduled")):
        stranger.get_by_label("paste the link").fill(link)
        button(stranger, "Unlock").click()
        expect(stranger.locator("main")).to_contain_text(shown)


def test_the_browser_is_let_in_with_no_secret_on_its_command_line(
    stranger, server, monkeypatch, tmp_path
):
    given = queue.SimpleQueue()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", given.put)
    with opening.in_browser(server.link):
        address = given.get(timeout=60)
        assert server.secret not in address
        assert Path(urlparse(address).path).parent.stat().st_mode & 0o077 == 0
        stranger.goto(address, wait_until="commit")
        expect(stranger.locator(".tile").first).to_be_visible()
    assert list(tmp_path.iterdir()) == []


def test_a_page_on_another_origin_can_neither_read_nor_act(page, browser, server):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    handle = Greet().enqueue(delay=60)
    attempt = """async ([url, secret, id]) => {
        const body = JSON.stringify({action: "cancel", ids: [id]});
        const headers = {"Content-Type": "application/json", Authorization: `Bearer ${secret}`};
        const status = (path, options) =>
            fetch(`${url}/api/${path}`, options).then((reply) => reply.status, () => "blocked");
        const read = await status(`job?id=${id}`, {headers});
        return [read, await status("plan", {method: "POST", headers, body})];
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as site, browser.new_page() as other:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        other.goto(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
        assert other.evaluate(attempt, [server.url, server.secret, handle.id]) == ["blocked"] * 2

    page.goto("/")  # the same script does work from the dashboard's own origin
    assert page.evaluate(attempt, [server.url, server.secret, handle.id]) == [200] * 2
