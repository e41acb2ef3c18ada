"""Long waits share timers, and each job keeps its second whatever happens to them."""

import json
import random
from datetime import UTC, datetime, timedelta

import boto3
import pytest
import time_machine

import erelong
from erelong import Job, Rate, enqueue_all
from erelong.adapters import MemoryAdapter
from erelong.engine import releasing, windows
from erelong.model import messages
from erelong.model.directives import ProcessEnded
from erelong.store import backend
from erelong.testing import local_stack
from erelong.testing.jobs import Jobs
from erelong.util import clock

START = datetime(2026, 1, 1, 12, tzinfo=UTC)
WINDOW = START + timedelta(hours=2)  # one begins here, and lasts 12 minutes
RELEASE = WINDOW - timedelta(seconds=150)
ran = []


class Note(Job):
    label: str = ""

    def perform(self):
        ran.append((self.label, erelong.now()))


class Tenants(Note, tenant="label"): ...


class Paced(Note, rate_limit=Rate(1, per=60)): ...


class Fails(Job, max_attempts=10):
    def perform(self):
        ran.append(erelong.current_job().attempt)
        raise OSError


class Sleeps(Job):
    seconds: int

    def perform(self):
        erelong.sleep("first", self.seconds)
        erelong.sleep("second", self.seconds)
        ran.append(erelong.now() - START - timedelta(seconds=2 * self.seconds))


@pytest.fixture(autouse=True)
def traveller():
    ran.clear()
    with time_machine.travel(START, tick=False) as moving:
        yield moving


@pytest.fixture
def stack(traveller):
    with local_stack() as running:
        yield running


@pytest.fixture
def memory(traveller):
    adapter = MemoryAdapter()
    with clock.skipping(), backend.using(adapter.backend):
        yield adapter


def executions(stack):
    states = boto3.client("stepfunctions")
    return states.list_executions(stateMachineArn=stack.settings["timer"])["executions"]


def travel_to(stack, moment):
    stack.travel(moment - erelong.now())


def enqueue_in_the_window(count=3):
    due = [(str(n), WINDOW + timedelta(seconds=n * 719 // (count - 1))) for n in range(count)]
    for label, at in due:
        Note(label=label).enqueue(at=at)
    return due


def job_messages(faults):
    sends = [call.params for call in faults.calls if call.operation.startswith("SendMessage")]
    sent = [entry for params in sends for entry in params.get("Entries", [params])]
    return [one for one in sent if isinstance(messages.parse(one["MessageBody"]), messages.Call)]


def send_the_timers_message(stack):
    body = messages.window_due(clock.from_datetime(WINDOW), 12 * clock.MINUTE)
    boto3.client("sqs").send_message(QueueUrl=stack.queue_url("default"), MessageBody=body)


@pytest.mark.parametrize(("days", "most"), [(1, 125), (90, None), (3000, None)])
def test_jobs_enqueued_one_by_one_share_timers_and_keep_their_seconds(memory, days, most):
    roll = random.Random(days)
    seconds = roll.sample(range(86_400, 86_400 * (days + 1)), 600)
    due = [(str(n), START + timedelta(seconds=n)) for n in seconds]
    for label, at in due:
        Note(label=label).enqueue(at=at)
    assert memory.transport.timers_started() <= 45
    Jobs(memory).perform_enqueued()
    assert ran == sorted(due, key=lambda one: one[1])
    assert most is None or memory.transport.timers_started() <= most


def test_back_offs_share_timers(memory):
    enqueue_all(Fails() for _ in range(100))
    Jobs(memory).perform_enqueued(allow_dead=True)
    assert len(ran) == 1000
    assert memory.transport.timers_started() <= 30


def test_a_rates_backlog_shares_timers(memory):
    enqueue_all(Paced() for _ in range(300))
    Jobs(memory).perform_enqueued()
    assert len(ran) == 300
    assert memory.transport.timers_started() <= 300 // 12 + 1


def test_sleeps_share_timers(memory):
    enqueue_all(Sleeps(seconds=3600 + n) for n in range(200))
    Jobs(memory).perform_enqueued()
    assert ran == [timedelta(0)] * 200
    assert memory.transport.timers_started() == 2


def test_jobs_due_at_the_same_moment_run_in_the_order_that_they_were_enqueued(memory):
    for n in range(40):
        Note(label=str(n)).enqueue(delay=timedelta(days=40))
    Jobs(memory).perform_enqueued()
    assert [label for label, _ in ran] == [str(n) for n in range(40)]


def test_a_process_opens_a_window_once_and_other_processes_start_no_timer(stack, faults):
    Note().enqueue(at=WINDOW)
    faults.calls.clear()
    Note().enqueue(at=WINDOW)
    assert faults.count("GetItem", "StartExecution") == 0
    backend.reset()
    Note().enqueue(at=WINDOW)
    assert (faults.count("GetItem"), faults.count("StartExecution")) == (1, 0)


def test_each_queue_has_its_own_windows_and_tenants_keep_their_groups(stack, faults):
    Tenants(label="acme").enqueue(at=WINDOW, queue="low")
    Note().enqueue(at=WINDOW)
    travel_to(stack, WINDOW)
    groups = [one.get("MessageGroupId") for one in job_messages(faults)]
    assert (len(executions(stack)), len(ran), len(groups), groups.count(None)) == (2, 2, 2, 1)


def test_a_tenant_is_looked_up_only_when_its_message_is_sent(stack, faults):
    handle = Tenants(label="acme").enqueue(at=WINDOW + timedelta(days=3))
    faults.calls.clear()
    travel_to(stack, WINDOW + timedelta(days=3, seconds=-1))
    reads = [call for call in faults.calls if call.operation == "GetItem"]
    assert sum(handle.id in str(call.params) for call in reads) == 1
    assert [one["MessageGroupId"] for one in job_messages(faults)] == ["acme"]


@pytest.mark.parametrize("before", [901, 900, 880, 869])
def test_a_job_enqueued_just_before_its_window_is_released_is_on_time(stack, before):
    last = WINDOW + timedelta(seconds=719)
    Note().enqueue(at=last)
    travel_to(stack, last - timedelta(seconds=before))
    Note().enqueue(at=last)
    stack.travel(3600)
    assert ran == [("", last)] * 2


@pytest.mark.parametrize("days", [0, 40])
def test_a_job_whose_window_is_released_during_its_enqueue_is_on_time(memory, monkeypatch, days):
    due = WINDOW + timedelta(days=days)
    Note().enqueue(at=due)
    write = memory.table.put_many
    monkeypatch.setattr(windows, "forget", lambda _: None)  # another process releases it

    def slowly(rows):
        if any(row.key.partition.startswith("window:") for row in rows):
            monkeypatch.setattr(memory.table, "put_many", write)
            clock.skip_to(memory.transport.next_at())
            memory.run_due()
        write(rows)

    monkeypatch.setattr(memory.table, "put_many", slowly)
    Note().enqueue(at=due)
    Jobs(memory).perform_enqueued()
    assert ran == [("", due)] * 2


def test_a_producer_whose_clock_is_far_behind_finds_the_window_released(stack):
    Note().enqueue(at=WINDOW)
    travel_to(stack, RELEASE)
    with time_machine.travel(RELEASE - timedelta(minutes=14), tick=False):
        Note().enqueue(at=WINDOW)
    stack.travel(3600)
    assert ran == [("", WINDOW)] * 2


def test_jobs_are_on_time_if_their_timer_was_stopped_even_before_they_came(stack):
    Note(label="first").enqueue(at=WINDOW - timedelta(seconds=1))
    Note(label="first").enqueue(at=WINDOW).cancel()
    for execution in executions(stack):
        boto3.client("stepfunctions").stop_execution(executionArn=execution["executionArn"])
    due = enqueue_in_the_window()
    stack.travel(timedelta(hours=3))
    assert ran == [("first", WINDOW - timedelta(seconds=1)), *due]


def test_jobs_are_accepted_and_on_time_while_step_functions_is_over_its_quota(stack, faults):
    def throttle(call, proceed):
        if call.operation == "StartExecution":
            raise call.refusal("ThrottlingException", "Rate exceeded")
        return proceed()

    stack.gate.middleware.insert(1, throttle)
    due = [(str(n), START + timedelta(hours=3**n, seconds=n)) for n in range(8)]
    for label, at in due:
        Note(label=label).enqueue(at=at)
    assert faults.count("StartExecution") == 1
    stack.travel(timedelta(days=100))
    assert (ran, executions(stack)) == (due, [])


@pytest.mark.parametrize("operation", ["BatchWriteItem", "StartExecution"])
def test_a_wait_that_aws_refuses_is_rejected_and_can_be_enqueued_again(stack, faults, operation):
    faults.fail(operation, times=99, when=lambda call: "window" in json.dumps(call.params))
    job = Note().set(at=WINDOW)
    with pytest.raises(erelong.EnqueueError) as refused:
        job.enqueue()
    faults.heal()
    enqueue_all(refused.value.rejected)
    stack.travel(timedelta(hours=3))
    assert (ran, len(executions(stack))) == ([("", WINDOW)], 1)


def test_a_paused_queues_jobs_each_get_one_message(stack, faults):
    enqueue_in_the_window()
    stack.poller("default").enabled = False
    travel_to(stack, WINDOW)
    assert len(job_messages(faults)) == 3
    stack.travel(3600)
    stack.poller("default").enabled = True
    stack.travel(3600)
    assert (len(ran), len(job_messages(faults))) == (3, 3)


def test_a_timers_message_that_is_throttled_into_the_dead_letter_queue_is_no_death(stack):
    due = enqueue_in_the_window()
    travel_to(stack, RELEASE - timedelta(seconds=1))
    body = messages.window_due(clock.from_datetime(WINDOW), 12 * clock.MINUTE)
    boto3.client("sqs").send_message(QueueUrl=stack.queue_url(None), MessageBody=body)
    stack.travel(3600)
    assert (ran, stack.alerts) == (due, [])


@pytest.mark.parametrize(("early", "most"), [(3600, 2), (600, 4), (11, 3), (0, 2), (-200, 2)])
def test_a_timers_message_that_is_early_or_repeated_is_harmless(stack, faults, early, most):
    """Two that are dealt with at the same moment may each send the first page."""
    Note(label="first").enqueue(at=WINDOW)
    travel_to(stack, RELEASE - timedelta(seconds=early))
    send_the_timers_message(stack)
    stack.drain()
    last = WINDOW + timedelta(seconds=719)
    Note(label="last").enqueue(at=last)
    stack.travel(timedelta(hours=3))
    assert ran == [("first", WINDOW), ("last", last)]
    assert len(job_messages(faults)) <= most


def test_a_large_window_is_released_over_several_turns(stack, faults, monkeypatch):
    monkeypatch.setattr(releasing, "_PAGE", 1)
    monkeypatch.setattr(releasing, "_LONGEST_TURN", 0)
    due = enqueue_in_the_window(30)
    travel_to(stack, RELEASE)
    sends = [call for call in faults.calls if call.operation.startswith("SendMessage")]
    assert sum("window" in json.dumps(call.params) for call in sends) > 3
    assert len(job_messages(faults)) == 30
    stack.travel(3600)
    assert ran == due


def test_a_crash_in_a_release_repeats_one_page_at_most(stack, faults, monkeypatch):
    monkeypatch.setattr(releasing, "_PAGE", 1)
    due, notes = enqueue_in_the_window(40), []

    def crash(call, proceed):
        if call.operation == "PutItem" and "cursors" in call.params["Item"]["body"]["S"]:
            notes.append(call)
            if len(notes) == 3:
                raise ProcessEnded
        return proceed()

    stack.gate.middleware.insert(0, crash)
    stack.travel(timedelta(hours=3))
    assert ran == due
    assert 40 < len(job_messages(faults)) <= 40 + windows.SHARDS


def test_a_rescheduled_job_runs_once_at_its_last_time(stack):
    handle = Note().enqueue(at=WINDOW)
    for days in (50, 0.5, 3):
        handle.reschedule(at=START + timedelta(days=days))
    stack.travel(timedelta(days=60))
    assert ran == [("", START + timedelta(days=3))]
