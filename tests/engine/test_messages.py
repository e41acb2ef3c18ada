import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import boto3
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import erelong
from erelong import Job
from erelong.admin import queries
from erelong.model import messages
from erelong.store import payloads
from erelong.util import clock

ran = []


class Charge(Job):
    amount: Decimal = Decimal(1)
    rate: float = 0.5
    note: str = ""

    def perform(self):
        ran.append(self)
        if self.note == "fail":
            raise ValueError


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()


def send(stack, body, queue="default"):
    text = body if isinstance(body, str) else json.dumps(body)
    sent = boto3.client("sqs").send_message(QueueUrl=stack.queue_url(queue), MessageBody=text)
    return erelong.find(sent["MessageId"])


def first_message(faults):
    return next(c.params["MessageBody"] for c in faults.calls if c.operation == "SendMessage")


@pytest.mark.parametrize(
    "body",
    [
        '{"job": "Charge", "data": {"amount": 19.990, "rate": 2}}',
        '\ufeff{\r\n "data": {"rate": 2.0, "amount": "19.990"},\r\n "job": "Charge"\r\n}\r\n',
        '{"job": "Charge", "data": {"amount": 19.990, "rate": 2}, "id": 7, "uuid": "x", "v": "1"}',
        '{"job": "Charge", "data": {"amount": 19.990, "rate": 2}, "maxTries": null}',
    ],
)
def test_a_message_from_another_language_runs_under_its_sqs_id(stack, body):
    handle = send(stack, body, "low")
    stack.drain()
    assert repr(ran) == "[Charge(amount=Decimal('19.990'), rate=2.0, note='')]"
    assert (handle.status().state, handle.status().queue) == ("succeeded", "low")


@pytest.mark.parametrize("form", [datetime.isoformat, datetime.timestamp])
@pytest.mark.parametrize("key", ["max_attempts", "maxTries"])
def test_a_foreign_message_may_set_its_time_and_attempts(stack, form, key):
    due = datetime.now(UTC) + timedelta(days=2)
    body = {"job": "Charge", "data": {"note": "fail"}, "available_at": form(due), key: 2}
    handle = send(stack, body)
    stack.travel(timedelta(days=3))
    assert (handle.status().errors[0].at, handle.status().state, len(ran)) == (due, "dead", 2)


def test_bad_messages_are_kept_raw_and_their_batch_mates_run(stack):
    bodies = ["hello there", '{"task": "Charge"}']
    bad = [send(stack, body) for body in bodies]
    for _ in range(8):
        Charge().enqueue()
    stack.drain()
    assert len(ran) == 8
    for handle, body, reason in zip(bad, bodies, ["malformed", "job. must be given"], strict=True):
        assert handle.status().state == "dead"
        assert msgspec.json.decode(payloads.read(queries.find(handle.id))) == {"body": body}
        assert re.search(reason, handle.status().errors[0].message)
    assert stack.alerts


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"job": "erelong.DeliverMail", "data": {"raw": "", "recipients": []}}, "built in"),
        ({"job": "Charge", "data": [1]}, "must be an object"),
        ({"job": "Charge", "data": {"rate": "high"}}, "Charge.rate: expected float"),
        ({"job": "Charge", "available_at": "2030-01-01T00:00:00"}, "no time zone"),
        ({"job": "Charge", "available_at": 1_900_000_000_000}, "in seconds"),
        ({"job": "Charge", "max_attempts": 0}, "max_attempts"),
        ({"job": "Charge", "dealy": 60}, "could run early"),
        ({"job": "Charge", "queue": "hihg"}, "Did you mean 'high'?"),
        ({"job": "Charge", "context": {"note": "x" * 9000}}, "8 KiB"),
        ("[" * 100_000, "not a job"),
        ("x" * 900_000, "not a job"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_message_that_cannot_run_dies_with_its_reason(stack, body, reason):
    handle = send(stack, body)
    stack.drain()
    assert (ran, handle.status().state, len(stack.alerts)) == ([], "dead", 1)
    assert reason in handle.status().errors[0].message


def test_an_unknown_job_has_a_grace_period_then_dies_and_can_be_redriven(stack):
    handle = send(stack, {"job": "Chrage", "data": {}})
    stack.travel(timedelta(minutes=14))
    assert (handle.status().state, stack.alerts) == ("scheduled", [])
    stack.travel(timedelta(days=1))
    [alert] = stack.alerts
    assert "Did you mean 'Charge'?" in alert
    assert (handle.status().state, handle.status().attempts) == ("dead", 0)

    class Chrage(Charge):
        pass

    erelong.redrive(job="Chrage")
    stack.drain()
    assert handle.status().state == "succeeded"


def test_a_class_that_arrives_within_the_grace_period_runs_its_job(stack):
    handle = send(stack, {"job": "Late"})
    stack.travel(300)

    class Late(Charge):
        pass

    stack.travel(300)
    assert (handle.status().state, handle.status().attempts, stack.alerts) == ("succeeded", 1, [])


def test_only_the_record_that_cannot_be_dealt_with_is_handed_back(stack, faults, monkeypatch):
    handles = [Charge(note=str(n)).enqueue() for n in range(5)]
    faults.fail(
        "PutItem", "GetItem", times=1000, when=lambda call: handles[2].id in str(call.params)
    )
    replies, invoke = [], stack.functions.invoke
    monkeypatch.setattr(
        stack.functions,
        "invoke",
        lambda *args: replies.append((args[1], invoke(*args))) or replies[-1][1],
    )
    stack.poller("default").poll()
    [(event, reply)] = replies
    assert reply == {"batchItemFailures": [{"itemIdentifier": event["Records"][2]["messageId"]}]}
    assert sorted(job.note for job in ran) == ["0", "1", "3", "4"]
    faults.heal()
    stack.travel(60)
    assert (handles[2].status().state, handles[2].status().attempts, len(ran)) == (
        "succeeded",
        1,
        5,
    )


@pytest.mark.parametrize("days", [0, 13, 20])
def test_a_repeated_delivery_does_not_run_a_job_again(stack, faults, days):
    Charge().enqueue()
    send(stack, first_message(faults))
    stack.travel(timedelta(days=days))
    send(stack, first_message(faults))
    stack.travel(3600)
    assert len(ran) == 1


def test_the_record_overrides_the_message(stack, faults):
    Charge(note="true").enqueue()
    boto3.client("sqs").purge_queue(QueueUrl=stack.queue_url("default"))
    send(stack, first_message(faults).replace('"note":"true"', '"note":"forged"'))
    stack.drain()
    assert [job.note for job in ran] == ["true"]


@pytest.mark.parametrize("claim", [{"blob": "arguments/other"}, {"job": "erelong.DeliverMail"}])
def test_a_message_in_our_own_format_gets_no_extra_powers(stack, faults, claim):
    Charge().enqueue()
    stack.drain()
    send(stack, {**json.loads(first_message(faults)), "id": "forged", **claim})
    stack.drain()
    assert len(stack.ledger.records()) == len(ran) == 1


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just(1),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
KEYS = ["v", "id", "job", "data", "available_at", "max_attempts", "maxTries", "wakes", "marker"]


@given(st.text() | st.dictionaries(st.sampled_from(KEYS), VALUES).map(json.dumps))
def test_any_body_is_read_as_some_kind_of_message(body):
    assert isinstance(messages.parse(body), messages.Message)


@pytest.mark.parametrize(
    ("wait", "seconds"),
    [({"delay": 86400}, 86400), ({"delay": 0.25}, 0.25), ({"delay": "PT1H30M"}, 5400)],
)
def test_a_delay_counts_from_when_the_message_was_sent(stack, wait, seconds):
    sent = datetime.now(UTC)
    handle = send(stack, {"job": "Charge", **wait})
    stack.drain()
    assert (handle.status().state, ran) == ("scheduled", [])
    assert handle.status().available_at == sent + timedelta(seconds=seconds)
    stack.travel(seconds + 2)
    assert len(ran) == 1


def test_time_in_a_backlog_counts_towards_a_delay(stack, monkeypatch):
    due = datetime.now(UTC) + timedelta(hours=1)
    handle = send(stack, {"job": "Charge", "delay": 3600})
    monkeypatch.setattr(clock, "offset", 600 * clock.SECOND)
    stack.drain()
    assert due <= handle.status().available_at <= due + timedelta(milliseconds=1)


def test_a_message_gets_its_queue_tags_and_context(stack):
    body = {"job": "Charge", "queue": "low", "tags": ["vip"], "context": {"share": 0.5}}
    handle = send(stack, body)
    stack.poller("default").poll()
    assert (ran, handle.status().queue) == ([], "low")
    assert queries.find(handle.id).context == {"share": 0.5}
    assert [job["id"] for job in stack.request("GET", "/jobs?tag=vip").json()["jobs"]] == [
        handle.id
    ]
    stack.drain()
    assert len(ran) == 1


def test_a_message_past_its_deadline_is_discarded(stack):
    handle = send(stack, {"job": "Charge", "deadline": "2020-01-01T00:00Z"})
    stack.drain()
    assert (ran, handle.status().state) == ([], "discarded")


def test_large_arguments_in_a_message_arrive_whole(stack):
    send(stack, {"job": "Charge", "data": {"note": "é" * 100_000}})
    stack.drain()
    assert [job.note for job in ran] == ["é" * 100_000]
