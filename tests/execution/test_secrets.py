"""A sensitive value shows nowhere that Erelong writes."""

import base64
import html
import json
import random
from urllib.parse import quote, quote_plus

import boto3
import pytest
from hypothesis import given
from hypothesis import strategies as st

import erelong
from erelong import Cron, Job, Sensitive
from erelong.admin import detail
from erelong.engine.recovery import scheduler
from erelong.execution.masking import MASK, Mask

KEY = "sk_live_51HxAbCdEfGhIjKlMnOpQrStUvWxYz0123456789"
PART = "IjKlMnOpQr"


@pytest.mark.parametrize("secret", [KEY, "p@ss w/örd<'\"!", "пароль-от-банка", "hunter2"])
@pytest.mark.parametrize(
    "encode",
    [
        str.upper,
        html.escape,
        quote,
        quote_plus,
        lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
        lambda text: repr(text.encode())[2:-1],
        lambda text: text.encode().hex(" "),
        lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
        lambda text: " ".join(text[at : at + 4] for at in range(0, len(text), 4)),
    ],
)
def test_a_secret_is_masked_in_each_usual_encoding(secret, encode):
    shown = Mask({secret}).text(f"got ({encode(secret)}) back")
    assert shown.replace("\\", "") == f"got ({MASK}) back"


@given(st.binary(max_size=5), st.binary(min_size=12, max_size=60), st.binary(max_size=5))
def test_base64_is_masked_wherever_the_secret_starts_in_it(before, secret, after):
    encoded = base64.b64encode(before + secret + after).decode()
    left = Mask({secret}).text(encoded).replace(MASK, "").translate(dict.fromkeys(b"+/="))
    assert len(left) <= (len(before) + len(after)) * 4 // 3 + 3


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        (KEY, f"input '{KEY[:12]}...{KEY[-9:]}'", f"input '{MASK}...{MASK}'"),
        ("redis://:tiger7@db", "bad port 'tiger7'", f"bad port '{MASK}'"),
        ("1", "401 for month 1", f"401 for month {MASK}"),
        ("", "nothing here", "nothing here"),
        (KEY, "the connection was refused \udc80", "the connection was refused \udc80"),
    ],
)
def test_parts_are_masked_and_other_text_is_kept(secret, text, shown):
    assert Mask({secret}).text(text) == shown


def test_any_part_of_a_large_secret_is_found():
    secret = random.Random(1).randbytes(1_000_000).hex()
    part = secret[1_234_567:][:40]
    plain, encoded = Mask({secret}).texts([part[:8], base64.b64encode(part.encode()).decode()])
    assert plain == MASK
    assert len(encoded.replace(MASK, "")) < 20


class Login(Job, max_attempts=1, tenant=lambda job: next(iter(job.tokens))[:7]):
    tokens: Sensitive[dict[str, int]]
    how: str = "return"
    padding: str = ""

    def before_enqueue(self):
        if self.how in ("halt", "refuse"):
            raise (erelong.Halt if self.how == "halt" else ValueError)(self.tokens.popitem())

    def perform(self):
        if self.how == "child":
            Login(tokens={KEY[::-1]: 1}, how="refuse").enqueue()
        token, pin = self.tokens.popitem()
        erelong.Cursor(f"at {token}", "").save(token)
        erelong.step(f"use {token}", lambda: None)
        if self.how == "raise":
            raise ExceptionGroup(token, [OSError(pin)]) from KeyError(token)
        return {token: [pin, "welcome"]}


@pytest.mark.parametrize("padding", ["", "x" * 40_000], ids=["inline", "in S3"])
@pytest.mark.parametrize("how", ["return", "raise", "child"])
def test_no_view_log_or_alert_shows_it(stack, capsys, how, padding):
    with erelong.context(token=KEY):
        job = Login(tokens={KEY: 731945}, how=how, padding=padding)
        handle = job.enqueue(tags=[f"key:{KEY}"])
    stack.drain()
    views = [stack.request("GET", path).body for path in ("/jobs", f"/jobs/{handle.id}")]
    written = str([views, detail.detail(handle.id), stack.alerts, capsys.readouterr()])
    assert MASK in written
    assert not [part for part in (PART, PART[::-1], "sk_live", "731945") if part in written]


def test_the_users_code_reads_the_true_result_and_a_view_keeps_the_rest(stack):
    handle = Login(tokens={KEY: 731945}).enqueue(tags=[KEY, "vip"])
    stack.drain()
    status, view = handle.status(), detail.detail(handle.id)
    assert (status.result, set(status.tags)) == ({KEY: [731945, "welcome"]}, {KEY, "vip"})
    assert (view["result"], set(view["tags"])) == ({MASK: [MASK, "welcome"]}, {MASK, "vip"})


def test_a_tenant_that_holds_no_secret_keeps_its_name(stack):
    class Bill(Job, tenant=lambda job: "acme"):
        card: Sensitive[str]

        def perform(self): ...

    assert Bill(card=KEY).enqueue().status().tenant == "acme"


@pytest.mark.parametrize(("how", "status"), [("halt", 422), ("refuse", 500)])
def test_the_producer_neither_logs_nor_returns_it(stack, capsys, how, status):
    body = {"job": "Login", "data": {"tokens": {KEY: 1}, "how": how}}
    reply = stack.request("POST", "/jobs", json.dumps(body))
    written = str([reply.body, capsys.readouterr()])
    assert (reply.status, MASK in written, PART in written) == (status, True, False)


def test_the_scheduler_does_not_raise_it(stack, monkeypatch):
    monkeypatch.setenv("ERELONG_RECURRING_JOBS", "enabled")

    class Nightly(Job, cron=Cron("* * * * *")):
        token: Sensitive[str] = KEY

        def before_enqueue(self):
            raise ValueError(self.token)

        def perform(self): ...

    scheduler.tick()
    stack._move_to(erelong.util.clock.now() + 120_000_000)
    with pytest.raises(ExceptionGroup) as raised:
        scheduler.tick()
    assert f"ValueError: {MASK}" in str(raised.value.exceptions[0])


@pytest.mark.parametrize(
    "body",
    [
        json.dumps({"job": "Login", "data": {"tokens": KEY}})[:-2],
        json.dumps({"job": "Login", "data": json.dumps({"tokens": KEY})}),
        json.dumps({"job": "Login", "data": {"tokens": KEY}, "tags": [KEY * 9]}),
        json.dumps({"job": "Login", "data": {"tokens": KEY}, "delay": KEY}),
        json.dumps({"Message": json.dumps({"job": "Login", "data": {"tokens": KEY}})}),
        json.dumps([{"job": "Login", "data": {"tokens": KEY}}]),
        f"job=Login&tokens={KEY}",
    ],
)
def test_an_unreadable_message_shows_it_in_neither_body_nor_reason(stack, capsys, body):
    sent = boto3.client("sqs").send_message(QueueUrl=stack.queue_url("default"), MessageBody=body)
    stack.drain()
    written = str([detail.detail(sent["MessageId"]), stack.alerts, capsys.readouterr()])
    assert "UnreadableMessage" in written
    assert PART not in written


def test_an_unreadable_messages_reason_keeps_words_that_are_not_secret(stack):
    body = json.dumps({"job": "Login", "data": {"how": "message"}, "delay": "soon"})
    boto3.client("sqs").send_message(QueueUrl=stack.queue_url("default"), MessageBody=body)
    stack.drain()
    assert "The message is not a job: delay" in stack.alerts[0]
    assert "'soon'" in stack.alerts[0]
