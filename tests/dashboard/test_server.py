import ast
import http.client
import json
import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from typer.testing import CliRunner

import erelong
from erelong import Job, Sensitive, State, dashboard, enqueue_all
from erelong.cli.app import load
from erelong.dashboard import api, form
from erelong.dev import endpoint

STATIC = Path(dashboard.__file__).parent / "static"
ran = []


class Pay(Job, max_attempts=2, backoff=60):
    order: int = 0
    amount: Decimal = Decimal(0)
    rate: float = 0.0
    card: Sensitive[str] = "4242-4242"

    def perform(self):
        ran.append(self)
        if self.order < 0:
            raise ValueError(f"{self.card} was refused")
        return self.order


@pytest.fixture
def ask(server):
    """A request as the page makes it, but for `headers`. None leaves a header out."""
    ran.clear()

    def request(path, body=None, method=None, **headers):
        usual = {"Origin": server.url, "Content-Type": "application/json"}
        usual["Authorization"] = f"Bearer {server.secret}"
        sent = {**usual, **{name.replace("_", "-"): value for name, value in headers.items()}}
        connection = http.client.HTTPConnection(*server.server_address)
        connection.request(
            method or ("GET" if body is None else "POST"),
            path,
            json.dumps(body) if isinstance(body, dict) else body,
            {name: value for name, value in sent.items() if value is not None},
        )
        reply = connection.getresponse()
        reply.text = reply.read().decode()
        reply.json = lambda: json.loads(reply.text)
        connection.close()
        return reply

    return request


def test_it_listens_on_loopback_only(server):
    assert server.socket.getsockname()[0] == "127.0.0.1"


def test_every_route_needs_the_secret_of_this_run(ask, server):
    with dashboard.server(0) as other:
        wrong = [None, "Bearer ", "Bearer ü", f"Bearer {other.secret}"]
    for method, path in api.ROUTES:
        assert {ask(path, method=method, Authorization=one).status for one in wrong} == {401}
    assert server.secret not in ask("/", Authorization=None).text


def test_another_website_can_neither_read_nor_act(ask, server):
    handle = Pay().enqueue(delay=60)
    cancel, port = {"action": "cancel", "ids": [handle.id]}, server.server_address[1]
    rebound = {"Host": f"other.example:{port}", "Origin": f"http://other.example:{port}"}
    for headers in [
        rebound,
        {"Host": f"localhost.other.example:{port}", "Origin": None},
        {"Host": "", "Origin": None},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": None, "Sec_Fetch_Site": "cross-site"},
        {"Origin": None, "Sec_Fetch_Site": "same-site"},
    ]:
        assert ask(f"/api/job?id={handle.id}", **headers).status == 403, headers
        assert ask("/api/plan", cancel, **headers).status == 403, headers
    assert ask("/", **rebound).status == 403
    assert ask("/api/plan", cancel, Origin=None).status == 403
    assert ask("/api/plan", cancel, Content_Type="text/plain").status == 403
    assert ask(f"/api/plan?action=cancel&ids={handle.id}").status == 404
    assert "Access-Control-Allow-Origin" not in ask("/api/plan", method="OPTIONS").headers
    assert handle.status().state is State.SCHEDULED

    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert ask("/api/plan", cancel, **tunnel).json()["count"] == 1


def test_a_link_from_elsewhere_opens_the_page_which_cannot_be_framed(ask):
    page = ask("/", Origin=None, Sec_Fetch_Site="cross-site")
    assert page.status == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]


def test_only_the_pages_own_files_are_served(ask):
    assert ask("/js/main.js").headers.get_content_type() == "text/javascript"
    for path in ("/../api.py", "/js/../../api.py", "/%2e%2e/api.py", "/js", "/js/"):
        assert ask(path).status == 404


def test_the_page_names_no_other_host_and_builds_no_markup_from_text():
    source = "".join(path.read_text() for path in STATIC.rglob("*.*"))
    assert set(re.findall(r"https?://[^/]+", source)) == {"http://www.w3.org"}  # SVG's namespace
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write", source)


def test_no_answer_holds_a_sensitive_value(ask, stack):
    handle = Pay(order=-1).enqueue()
    stack.travel(60)
    reads = [path for method, path in api.ROUTES if method == "GET"]
    replies = [ask(f"{path}?id={handle.id}" if path == "/api/job" else path) for path in reads]
    assert {reply.status for reply in replies} == {200}
    text = "".join(reply.text for reply in replies)
    assert "was refused" in text
    assert "4242-4242" not in text


def test_mistakes_are_answered_with_their_cause_and_change_nothing(ask, stack):
    waiting = Pay().enqueue(delay=60)
    for path, body, status, cause in [
        ("/api/job?id=nothing", None, 404, "no job 'nothing'"),
        ("/api/job", None, 404, "no job"),
        ("/api/jobs?state=zombie", None, 400, "state is one of"),
        ("/api/jobs?since=lately", None, 400, "two hours ago"),
        ("/api/chart?span=year", None, 400, "span is one of"),
        ("/api/plan", b"{", 400, "truncated"),
        ("/api/plan", b'{"ids": ["\xff"]}', 400, "UTF-8"),
        ("/api/plan", {"action": "cancel"}, 400, "give ids or a filter"),
        ("/api/plan", {"action": "cancel", "filter": {"tag": ""}}, 400, "tag"),
        ("/api/queue", {"queue": "hihg", "paused": True}, 400, "Did you mean 'high'"),
        ("/api/enqueue", {"job": "Pya"}, 400, "Pya"),
        ("/api/enqueue", {"job": "Pay", "delay": "-5"}, 400, "such as 30s"),
        ("/api/enqueue", {"job": "Pay", "fields": {"order": "1,000"}}, 400, "order: Write"),
        ("/api/enqueue", {"job": "Pay", "fields": {"order": "1.5"}}, 400, "order"),
    ]:
        reply = ask(path, body)
        assert (reply.status, cause in reply.json()["detail"]) == (status, True), reply.text
    assert ask("/api/plan", b"", Content_Length=str(10**8)).status == 413
    assert [job["id"] for job in ask("/api/jobs?state=scheduled").json()["jobs"]] == [waiting.id]
    stack.drain()
    assert ran == []


def test_a_refusal_by_aws_is_passed_on(ask, faults):
    faults.fail("GetMetricData")
    reply = ask("/api/chart")
    assert (reply.status, "injected fault" in reply.text) == (502, True)


def test_numbers_go_in_and_come_back_digit_for_digit(ask, stack):
    large = 2**63 - 1
    fields = {"order": f"+0{large}", "amount": '"0.10"', "rate": ".5"}
    job_id = ask("/api/enqueue", {"job": "Pay", "fields": fields}).json()["id"]
    stack.drain()
    assert [(job.order, str(job.amount), job.rate) for job in ran] == [(large, "0.10", 0.5)]
    shown = ask(f"/api/job?id={job_id}").json()
    assert shown["arguments"]["order"] == shown["result"] == str(large)


@pytest.mark.parametrize("typed", ["90", " 90s ", "1m 30s", "1.5M"])
def test_a_delay_is_read_as_people_type_it(typed):
    assert form.job(form.Form("Pay", delay=typed))["delay"] == 90


def test_the_chart_counts_each_attempt_in_its_own_minute(ask, stack):
    enqueue_all([Pay(), Pay(), Pay(order=-1)])
    stack.travel(180)
    series = ask("/api/chart").json()["series"]
    assert {name: values[-4:] for name, values in series.items()} == {
        "succeeded": [2, 0, 0, 0],
        "retried": [1, 0, 0, 0],
        "discarded": [0, 0, 0, 0],
        "dead": [0, 1, 0, 0],
    }
    stack.travel(7200)
    spans = {span: ask(f"/api/chart?span={span}").json() for span in ("hour", "day", "week")}
    totals = {span: sum(chart["series"]["succeeded"]) for span, chart in spans.items()}
    assert totals == {"hour": 0, "day": 2, "week": 2}


@pytest.mark.slow
def test_the_chart_works_through_the_endpoint_that_erelong_dev_serves(stack):
    Pay().enqueue()
    stack.drain()
    with endpoint.serving(stack) as variables:
        code = "from erelong.dashboard import chart; print(chart.outcomes('hour')['series'])"
        own = {"PYTHONPATH": str(STATIC.parents[2]), "no_proxy": "127.0.0.1"}
        out = subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | variables | own
        )
    assert sum(ast.literal_eval(out.decode())["succeeded"]) == 1


def test_the_command_serves_the_stack_until_it_is_interrupted(stack, monkeypatch):
    def interrupt(server):
        raise KeyboardInterrupt

    monkeypatch.setattr(dashboard.serving.Server, "service_actions", interrupt)
    result = CliRunner().invoke(load(), ["dashboard", "--port", "0"])
    assert result.exit_code == 0
    assert re.search(r"for local is at http://127\.0\.0\.1:[1-9]\d+/\?token=\S{40}", result.output)


def test_a_port_in_use_is_named(server):
    port = server.server_address[1]
    with pytest.raises(erelong.ErelongError, match=f"Port {port} cannot be used"):
        dashboard.server(port)
