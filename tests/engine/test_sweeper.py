from collections import Counter
from datetime import UTC, datetime, timedelta

import boto3
import pytest

import erelong
from erelong import Job, State, enqueue_all
from erelong.engine.recovery import sweeper
from erelong.model import messages
from erelong.model.directives import ProcessEnded
from erelong.model.document import Lane

ran = []


class Note(Job):
    label: str = ""

    def perform(self):
        ran.append((self.label, datetime.now(UTC)))


class Tenants(Note, tenant="label"):
    pass


class Dies(Job, max_attempts=1):
    def perform(self):
        raise RuntimeError


@pytest.fixture(autouse=True)
def _clear(faults):
    ran.clear()
    yield
    assert faults.count("Scan") == 0


def purge(stack, queue="default"):
    boto3.client("sqs").purge_queue(QueueUrl=stack.queue_url(queue))


def queued(stack, queue="default"):
    """How many messages of each kind the queue holds."""
    waiting = stack.poller(queue).queue._messages
    return Counter(type(messages.parse(message.body)).__name__ for message in waiting)


def labels():
    return sorted(label for label, _ in ran)


def test_jobs_in_a_purged_queue_run_once_and_not_early(stack):
    start = datetime.now(UTC)
    enqueue_all([Note(label="now"), Note(label="later").set(delay=900), Tenants(label="tenant")])
    purge(stack)
    stack.travel(timedelta(minutes=10))
    assert labels() == ["now", "tenant"]
    stack.travel(timedelta(days=1))
    assert labels() == ["later", "now", "tenant"]
    assert timedelta(minutes=15) <= dict(ran)["later"] - start <= timedelta(minutes=25)


def test_a_job_is_found_though_the_marker_and_the_first_rescue_are_lost_too(stack):
    Note().enqueue()
    poller = stack.poller("default")
    poller.enabled = False
    stack.travel(timedelta(minutes=6))
    assert queued(stack) == {"Call": 1, "Marker": 1}
    poller.queue._messages.clear()
    poller.enabled = True
    lost = []

    def lose_one_call(call, proceed):
        if not lost and '"id"' in call.params.get("MessageBody", ""):
            return lost.append(call) or {}
        return proceed()

    stack.gate.middleware.insert(0, lose_one_call)
    stack.travel(timedelta(hours=1))
    assert (len(lost), labels()) == (1, [""])


def test_a_job_outlives_its_message(stack):
    handle = Note().enqueue()
    stack.poller("default").enabled = False
    stack.travel(timedelta(days=15))
    stack.poller("default").enabled = True
    stack.drain()
    assert ran == []
    stack.travel(timedelta(days=7))
    assert (labels(), handle.status().state) == ([""], State.SUCCEEDED)


@pytest.mark.parametrize("fate", ["ABORTED", "FAILED"])
def test_jobs_whose_execution_ended_early_run_on_time(stack, faults, fate):
    due = datetime.now(UTC) + timedelta(days=3)
    enqueue_all(Note(label=label).set(at=due) for label in "ab")
    states = boto3.client("stepfunctions")
    [started] = states.list_executions(stateMachineArn=stack.settings["timer"])["executions"]
    execution = {"executionArn": started["executionArn"]}
    if fate == "ABORTED":
        states.stop_execution(**execution)
    faults.fail("SendMessage", when=lambda call: call.caller == "Timer")
    stack.travel(timedelta(days=4))
    assert states.describe_execution(**execution)["status"] == fate
    assert sorted(ran) == [("a", due), ("b", due)]


@pytest.mark.parametrize("delay", [60, 86_400])
def test_a_job_whose_producer_died_between_record_and_send_runs(stack, delay):
    def die(call, proceed):
        if not call.caller and call.operation in ("SendMessage", "StartExecution"):
            raise ProcessEnded
        return proceed()

    stack.gate.middleware.insert(0, die)
    with pytest.raises(ProcessEnded):
        Note().enqueue(delay=delay)
    stack.travel(delay)
    assert ran == []
    stack.travel(timedelta(minutes=10))
    assert labels() == [""]


def test_a_lost_chain_link_is_found(stack, faults):
    chain = erelong.chain(Note(label="a"), Note(label="b")).enqueue()
    faults.fail("SendMessage", when=lambda call: call.caller == "Consumer")
    stack.drain()
    purge(stack)
    stack.travel(timedelta(minutes=15))
    assert (labels(), chain.status().state) == (["a", "b"], State.SUCCEEDED)


def test_a_dead_job_whose_dead_letter_is_lost_is_still_reported(stack):
    handle = Dies().enqueue()
    stack.poller("default").poll()
    purge(stack, None)
    stack.drain()
    assert (handle.status().state, stack.alerts) == (State.DEAD, [])
    stack.travel(timedelta(minutes=10))
    [alert] = stack.alerts
    assert handle.id in alert


def test_a_crashed_job_whose_message_is_lost_runs_again(stack):
    handle = Note().enqueue()
    stack.crash_next_attempt(handle, when="before")
    stack.drain()
    purge(stack)
    stack.travel(timedelta(minutes=10))
    assert (labels(), handle.status().attempts) == ([""], 2)


def test_a_slow_backlog_gets_no_second_message(stack, faults):
    enqueue_all(Note(label=str(n)) for n in range(60))
    poller = stack.poller("default")
    poller.enabled = False
    while len(ran) < 60:
        stack.travel(timedelta(minutes=10))
        poller.deliver(poller.receive()[0])
    sent = [c.params["MessageBody"] for c in faults.calls if c.operation == "SendMessage"]
    assert faults.count("SendMessageBatch") == 6
    assert {type(messages.parse(body)).__name__ for body in sent} == {"Marker"}
    assert len(sent) <= 3


def test_a_paused_queue_gets_no_second_message_and_few_markers(stack):
    enqueue_all(Note() for _ in range(5))
    stack.poller("default").enabled = False
    stack.travel(timedelta(days=2))
    assert queued(stack)["Call"] == 5
    assert 1 <= queued(stack)["Marker"] <= 13
    stack.poller("default").enabled = True
    stack.travel(timedelta(days=1))
    assert len(ran) == 5


def test_one_queues_backlog_does_not_hide_anothers_lost_job(stack, monkeypatch):
    monkeypatch.setattr(sweeper, "_PAGE", 3)
    monkeypatch.setattr(Lane, "shard", lambda lane, number: f"{lane}#0")
    stack.poller("low").enabled = False
    enqueue_all(Note().set(queue="low") for _ in range(20))
    stack.travel(1)
    Note(label="lost").enqueue()
    purge(stack)
    stack.travel(timedelta(minutes=30))
    assert (labels(), queued(stack, "low")["Call"]) == (["lost"], 20)
