"""`doctor`, `alert-test` and `smoke`."""

import contextlib
import http.server
import sys
import threading
from datetime import timedelta

import boto3
import pytest

from erelong import Job
from erelong.testing import local_stack
from erelong.util import clock
from terminal import Terminal


class Work(Job):
    def perform(self): ...


@pytest.fixture
def cli(stack):
    return Terminal(stack)


@pytest.fixture
def running(stack, monkeypatch):
    """The stack works while the command waits."""

    def work(seconds):
        with contextlib.redirect_stdout(sys.stderr):  # the functions' logs
            stack.travel(seconds)

    monkeypatch.setattr(clock, "sleep", work)


@pytest.fixture
def webhook():
    posts = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_): ...

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        add_chat("ops", f"json://127.0.0.1:{server.server_port}/secret-token")
        yield posts
        server.shutdown()


def add_chat(name, url):
    boto3.client("ssm").put_parameter(
        Name=f"/erelong/local/alerts/{name}", Value=url, Type="SecureString"
    )


def subscribe(stack):
    sqs = boto3.client("sqs")
    url = sqs.create_queue(QueueName="inbox")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]
    boto3.client("sns").subscribe(
        TopicArn=stack.settings["topic"], Protocol="sqs", Endpoint=arn["QueueArn"]
    )


def troubles(report):
    return {one["check"]: one for one in report["checks"] if one["status"] != "ok"}


def test_doctor_finds_only_that_nobody_listens_to_a_fresh_stack(stack, cli):
    (trouble,) = troubles(cli.json("doctor")).values()
    assert (trouble["status"], "erelong.alerts" in trouble["fix"]) == ("warning", True)
    subscribe(stack)
    assert troubles(cli.json("doctor")) == {}


def test_doctor_names_each_broken_part_with_a_fix(stack, cli):
    class Stray(Job, queue="reports"):
        def perform(self): ...

    subscribe(stack)
    add_chat("ops", "nonsense://secret-token")
    boto3.client("s3").delete_bucket(Bucket=stack.settings["bucket"])
    boto3.client("stepfunctions").delete_state_machine(stateMachineArn=stack.settings["timer"])
    stack.poller("high").enabled = stack.poller(None).enabled = False
    stack.poller("low").partial = False
    found = troubles(cli.json("doctor", code=1))
    parts = [
        "bucket",
        "timer",
        "producer",
        "queue high",
        "queue low",
        "dead-letter queue",
        "chat ops",
    ]
    assert list(found) == parts
    assert all(one["status"] == "failed" and one["fix"] for one in found.values())
    assert "secret-token" not in str(found)


def test_doctor_stops_at_credentials_that_have_expired(stack, cli):
    def expired(call, proceed):
        raise call.refusal("ExpiredToken", "The security token is expired")

    stack.gate.middleware.insert(0, expired)
    (only,) = cli.json("doctor", code=1)["checks"]
    assert (only["check"], "Sign in again" in only["fix"]) == ("credentials", True)


def answer(stack, operation, reply):
    def instead(call, proceed):
        return reply if call.operation == operation else proceed()

    stack.gate.middleware.insert(0, instead)


def finding(cli, check):
    return next((one for one in cli.json("doctor")["checks"] if one["check"] == check), None)


@pytest.mark.parametrize(
    ("limits", "at_once", "status", "jobs"),
    [
        ((1000, 1000), 10, "ok", 800),
        ((1000, 1000), 3, "ok", 240),
        ((10, 10), 10, "warning", 100),
        ((82, 82), 10, "warning", 800),  # nothing is left for the scheduler
        ((1000, 60), 1, "warning", 60),  # other functions have reserved the rest
    ],
)
def test_doctor_compares_the_queues_with_the_accounts_quota(limits, at_once, status, jobs):
    names = ("ConcurrentExecutions", "UnreservedConcurrentExecutions")
    with local_stack(parameters={"JobsAtOnce": at_once}) as stack:
        answer(stack, "GetAccountSettings", {"AccountLimit": dict(zip(names, limits, strict=True))})
        found = finding(Terminal(stack), "concurrency")
    assert found["status"] == status
    assert f"82 invocations at once, and the account allows {limits[1]:,}." in found["detail"]
    assert f"allow for {jobs} database connections" in found["detail"]


def test_a_quota_that_cannot_be_read_is_only_a_warning(cli, faults):
    faults.fail("GetAccountSettings")
    assert finding(cli, "concurrency")["status"] == "warning"


@pytest.mark.parametrize(("a_day", "status"), [(200.0, "warning"), (50_000.0, "ok"), (-1.0, "ok")])
def test_doctor_notices_the_sandbox_of_ses(a_day, status):
    with local_stack(parameters={"MailSender": "shop@example.com"}) as stack:
        answer(stack, "GetSendQuota", {"Max24HourSend": a_day})
        assert finding(Terminal(stack), "mail")["status"] == status


def test_doctor_says_nothing_of_ses_to_a_stack_that_sends_no_mail(cli):
    assert finding(cli, "mail") is None


def test_alert_test_reaches_every_channel_and_names_one_that_fails(stack, cli, webhook):
    add_chat("broken", "nonsense://secret-token")
    result = cli("alert-test", code=1)
    assert "failed   chat broken" in result.stdout
    assert "secret-token" not in result.output
    assert ["alert-test" in text for text in (*stack.alerts, *webhook)] == [True, True]


def test_smoke_proves_a_stack_and_alerts_every_time(stack, cli, faults, running):
    began = clock.now()
    for run in (1, 2):
        assert [one["status"] for one in cli.json("smoke")["checks"]] == ["ok"] * 6
        assert len(stack.alerts) == faults.count("StartExecution") == run
    assert clock.now() - began < clock.MINUTE
    assert cli.ids("--state=dead") == []


def test_smoke_fails_when_the_timer_cannot_wake_a_job(cli, faults, running):
    faults.fail("SendMessage", when=lambda call: call.caller == "Timer")
    assert list(troubles(cli.json("smoke", "--timeout=15", code=1))) == ["a Step Functions wait"]


def test_smoke_fails_when_a_channel_does_not_take_the_alert(cli, running):
    add_chat("ops", "nonsense://x")
    found = troubles(cli.json("smoke", code=1))
    assert list(found) == ["its alert"]
    assert "chat ops" in found["its alert"]["detail"]


def test_smoke_on_a_stopped_queue_fails_and_leaves_nothing_to_die_later(stack, cli, running):
    stack.poller("default").enabled = False
    assert len(troubles(cli.json("smoke", "--timeout=2", code=1))) == 6
    stack.poller("default").enabled = True
    stack.travel(timedelta(hours=1))
    assert stack.alerts == []
