"""What a later release wrote is handed back and left alone, and is in no other job's way."""

import json
from datetime import timedelta

import boto3
import pytest

import erelong
from erelong import Job, Limit, Rate, State
from erelong.admin import causes, queries
from erelong.engine.recovery import draining, scheduler
from erelong.model import formats
from erelong.model.document import digest, next_version
from erelong.model.errors import NewerFormat
from erelong.store import backend, ledger
from erelong.util import clock

NEXT = formats.LATEST + 1
ran = []


class Note(Job):
    label: str

    def perform(self):
        ran.append(self.label)
        if self.label == "dies":
            raise erelong.Fail("as planned")


class Single(Note, concurrency=Limit(1)): ...


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()


def from_the_future(job_id):
    """Rewrites the record with a later format, in which a field has another type."""
    table, record = backend.current().table, ledger.record(job_id)
    _, old = next_version(record, record)
    body = json.dumps({**json.loads(old.body), "v": NEXT, "attempts": {"made": 0}})
    table.put(old._replace(body=body, etag=digest(body)), record.etag)
    return table.get(old.key)


def is_untouched(row):
    return backend.current().table.get(row.key) == row


def bodies(stack):
    return [one.body for q in ("default", None) for one in stack.poller(q).queue._messages]


def send(stack, body, queue="default"):
    boto3.client("sqs").send_message(QueueUrl=stack.queue_url(queue), MessageBody=body)


@pytest.mark.parametrize(
    "fields", [{"id": "a" * 32}, {"id": "a" * 32, "job": "Note", "data": []}, {"window": 7}]
)
def test_a_newer_message_is_handed_back_and_never_buried(stack, fields):
    send(stack, body := json.dumps({"v": NEXT, **fields}))
    stack.travel(timedelta(minutes=20))
    assert bodies(stack) == [body]
    assert (ran, stack.alerts, list(stack.ledger.records())) == ([], [], [])


def test_a_newer_record_is_neither_run_nor_rewritten_and_keeps_its_message(stack):
    handle = Note(label="newer").enqueue()
    row, sent = from_the_future(handle.id), bodies(stack)
    Note(label="plain").enqueue()
    stack.travel(timedelta(minutes=20))
    assert (ran, stack.alerts) == (["plain"], [])
    assert sent[0] in bodies(stack)
    for action in (handle.status, handle.cancel):
        with pytest.raises(NewerFormat, match="Upgrade Erelong"):
            action()
    assert is_untouched(row)


def test_listings_go_on_past_a_newer_record(stack):
    plain, newer, dead = (Note(label=label).enqueue(tags=["t"]) for label in ("a", "b", "dies"))
    stack.drain()
    from_the_future(newer.id), from_the_future(dead.id)
    for wanted in (queries.Filter(), queries.Filter(State.SUCCEEDED), queries.Filter(tag="t")):
        assert [record.id for record in queries.page(wanted).records] == [plain.id]
    [cause] = causes.dead_causes(queries.Filter())["causes"]
    assert cause["latest_id"] == dead.id


def test_the_sweeper_goes_on_past_newer_records(stack):
    class Paced(Note, rate_limit=Rate(1, per=timedelta(days=1))): ...

    Paced(label="first").enqueue()
    stack.drain()
    booked = [Paced(label=label).enqueue(tags=["t"]) for label in ("newer", "booked")]
    stack.drain()
    lost = [Note(label=label).enqueue() for label in ("newer", "lost")]
    rows = [from_the_future(handles[0].id) for handles in (booked, lost)]
    boto3.client("sqs").purge_queue(QueueUrl=stack.queue_url("default"))

    class Paced(Note): ...

    stack.travel(timedelta(hours=1))
    assert sorted(ran) == ["booked", "first", "lost"]
    clock.sleep(timedelta(days=3).total_seconds())
    scheduler.tick()  # it raises if any duty has failed
    assert all(map(is_untouched, rows))


def test_a_newer_record_does_not_hold_up_a_line(stack):
    stack.crash_next_attempt(Single(label="first").enqueue(), when="before")
    stack.drain()
    newer = Single(label="newer").enqueue()
    stack.travel(1)
    Single(label="last").enqueue()
    stack.drain()
    row = from_the_future(newer.id)
    stack.travel(timedelta(hours=1))
    assert sorted(ran) == ["first", "last"]
    assert is_untouched(row)


def test_draining_the_dead_letter_queue_leaves_newer_letters_in_it(stack):
    plain, newer = (Note(label=label).enqueue() for label in ("plain", "newer"))
    from_the_future(newer.id)
    for body in (*bodies(stack), json.dumps({"v": NEXT})):
        send(stack, body, None)
    woken = draining.wake(lambda _: True, lambda: False, lambda _: None, dry_run=False)
    assert woken == [plain.id]
    assert len(stack.poller(None).queue._messages) == 2
