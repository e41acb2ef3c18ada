"""A sensitive value shows nowhere that Erelong writes."""

import base64
import html
import json
import random
from dataclasses import dataclass
from datetime import date
from urllib.parse import quote, quote_plus

import boto3
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typing_extensions import TypedDict

import erelong
from erelong import Cron, Job, Sensitive
from erelong.admin import detail, queries
from erelong.dev.narrator import Narrator, narrating
from erelong.engine.recovery import scheduler
from erelong.execution import registry
from erelong.execution.masking import MASK, Mask
from erelong.execution.spec import spec_of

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


def test_a_large_result_is_shown_without_its_secrets_where_its_note_says(jobs):
    class Export(Job):
        key: Sensitive[str]

        def perform(self):
            return ["." * 2_200_000 + self.key, "done"]

    handle = Export(key=KEY).enqueue()
    jobs.perform_enqueued()
    assert "`erelong show` prints it" in detail.detail(handle.id)["result_note"]
    shown = detail.detail(handle.id, whole_result=True)["result"]
    assert [text.lstrip(".") for text in shown] == [MASK, "done"]


def test_a_sensitive_result_is_masked_where_its_class_is_not_loaded(jobs, monkeypatch):
    class Issue(Job):
        def perform(self) -> Sensitive[str]:
            return KEY

    handle = Issue().enqueue(tags=["vip"])
    jobs.perform_enqueued()
    monkeypatch.setattr(registry, "_specs", {})  # as in the CLI and the dashboard
    view = detail.detail(handle.id)
    assert (view["result"], view["tags"]) == (MASK, ["vip"])


def test_a_foreign_job_that_read_a_secret_is_still_masked_after_a_retry(stack):
    class Mint(Job):
        def perform(self) -> Sensitive[str]:
            return KEY

    class Reader(Job, backoff=1):
        def perform(self):
            if not read:
                read.append(minted.status().result)
                raise ConnectionError
            return read[0]

    minted, read = Mint().enqueue(), []
    stack.drain()
    body = json.dumps({"job": spec_of(Reader()).name})
    sent = boto3.client("sqs").send_message(QueueUrl=stack.queue_url("default"), MessageBody=body)
    stack.travel(60)
    view = detail.detail(sent["MessageId"])
    assert (view["attempts"], view["result"]) == (2, MASK)


def written_of(stack, capsys, *handles):
    views = [stack.request("GET", f"/jobs/{handle.id}").body for handle in handles]
    details = [detail.of(queries.find(handle.id), whole_result=True) for handle in handles]
    return str([views, details, stack.alerts, capsys.readouterr()])


def test_a_secret_in_inherited_context_is_masked_in_every_descendant(stack, capsys):
    heirs = []

    class Heir(Job, max_attempts=1):
        def perform(self):
            assert erelong.current_job().context["auth"] == f"Bearer {KEY}"
            if len(heirs) < 2:
                heirs.append(Heir().enqueue())
            raise ValueError(f"refused {KEY}")

    class Parent(Job):
        token: Sensitive[str]

        def perform(self):
            with erelong.context(auth=f"Bearer {self.token}", request="r-42"):
                heirs.append(Heir().enqueue())

    Parent(token=KEY).enqueue()
    stack.drain()
    assert [heir.status().error.message for heir in heirs] == [f"refused {MASK}"] * 2
    assert detail.detail(heirs[1].id)["facts"]["context"]["request"] == "r-42"
    assert PART not in written_of(stack, capsys, *heirs)


class Echo(Job):
    token: Sensitive[str]
    padding: str = ""
    size: int = 1

    def perform(self):
        return [f"used {self.token}", "x" * self.size]


class Collect(Job, max_attempts=1):
    member: str
    raises: bool

    def perform(self):
        result = erelong.find(self.member).status().result
        if self.raises:
            raise ValueError(result)
        return result


@pytest.mark.parametrize("padding", ["", "x" * 40_000], ids=["inline", "in S3"])
def test_a_job_that_reads_a_result_does_not_show_the_secrets_in_it(stack, capsys, padding):
    member = Echo(token=KEY, padding=padding).enqueue()
    stack.drain()
    returns, raises = (Collect(member=member.id, raises=one).enqueue() for one in (False, True))
    stack.drain()
    assert returns.status().result == [f"used {KEY}", "x"]
    assert MASK in raises.status().error.message
    assert detail.detail(returns.id)["arguments"]["member"] == member.id
    assert PART not in written_of(stack, capsys, returns, raises)


def test_a_job_that_reads_a_result_with_no_secret_in_it_is_shown(stack):
    class Quiet(Echo):
        def perform(self):
            return "done"

    member = Quiet(token=KEY).enqueue()
    stack.drain()
    reader = Collect(member=member.id, raises=False).enqueue()
    stack.drain()
    assert detail.detail(reader.id)["result"] == "done"


@pytest.mark.parametrize("size", [100_000, 2_000_000])
def test_a_large_result_is_kept_whole_and_shown_masked(stack, capsys, size):
    handle = Echo(token=KEY, size=size).enqueue()
    stack.drain()
    assert handle.status().result == [f"used {KEY}", "x" * size]
    assert PART not in written_of(stack, capsys, handle)


@dataclass
class Plain:
    password: Sensitive[str]


class Typed(TypedDict):
    password: Sensitive[str]


class Model(pydantic.BaseModel):
    password: Sensitive[str]


class Maybe(pydantic.BaseModel):
    password: Sensitive[str] | None = None
    parent: "Maybe | None" = None


@pydantic.dataclasses.dataclass
class Validated:
    password: Sensitive[str] = pydantic.Field(min_length=1)


@pytest.mark.parametrize("in_a_model", [False, True])
@pytest.mark.parametrize("kind", [Plain, Typed, Model, Maybe, Validated])
def test_a_sensitive_field_inside_any_class_is_masked(stack, capsys, kind, in_a_model):
    hint, value = list[kind], [kind(password=KEY)]
    if in_a_model:
        hint = pydantic.create_model("Outer", inner=(hint, ...))
        value = hint(inner=value)

    class SignIn(Job, max_attempts=1):
        account: hint

        def perform(self):
            raise ValueError(self.account)

    handle = SignIn(account=value).enqueue()
    stack.drain()
    assert MASK in handle.status().error.message
    assert PART not in written_of(stack, capsys, handle)


def test_a_model_with_no_sensitive_field_is_shown(stack):
    class Page(pydantic.BaseModel):
        title: str
        day: date | None = None

    class Publish(Job):
        page: Page

        def perform(self): ...

    handle = Publish(page=Page(title="Home")).enqueue()
    assert detail.detail(handle.id)["arguments"] == {"page": {"title": "Home"}}


def test_a_key_that_looks_like_a_fields_name_is_masked(stack):
    handle = Login(tokens={"correcthorsebattery": 7}, how="raise").enqueue()
    stack.drain()
    assert "correcthorse" not in str([handle.status().errors, stack.alerts])


def test_the_narration_of_erelong_dev_does_not_show_it(stack):
    said = []
    with narrating(stack, Narrator(said.append)):
        Login(tokens={KEY: 731945}, how="raise").enqueue(tags=[KEY])
        stack.drain()
    assert f"ExceptionGroup: {MASK}" in "".join(said)
    assert not [part for part in (PART, "731945") if part in "".join(said)]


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
