from datetime import UTC, datetime, timedelta

import boto3
import pytest

import erelong
from erelong import Job, State, current_job, enqueue_all

ran = []


class Note(Job):
    label: str = ""

    def perform(self):
        ran.append((self.label, datetime.now(UTC)))


class FailsOnce(Job, backoff=timedelta(hours=6)):
    text: str = ""

    def perform(self):
        ran.append((self.text, datetime.now(UTC)))
        if current_job().attempt == 1:
            raise RuntimeError("first try")


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()


def messages(stack, queue="default"):
    found = boto3.client("sqs").get_queue_attributes(
        QueueUrl=stack.queue_url(queue), AttributeNames=["All"]
    )["Attributes"]
    return sum(int(n) for name, n in found.items() if name.startswith("ApproximateNumberOf"))


def blobs(stack):
    return boto3.client("s3").list_objects_v2(Bucket=stack.settings["bucket"])["KeyCount"]


@pytest.mark.parametrize("seconds", [1, 900, 901, 30 * 86_400, 365 * 86_400, 1000 * 86_400])
def test_a_delayed_job_runs_once_and_on_its_second(stack, seconds):
    due = datetime.now(UTC) + timedelta(seconds=seconds)
    handle = Note().enqueue(delay=seconds)
    stack.travel(seconds - 1)
    assert (ran, handle.status().state, handle.status().available_at) == ([], "scheduled", due)
    stack.travel(timedelta(days=1))
    assert ran == [("", due)]


@pytest.mark.parametrize("seconds", [0.001, 899.5, 900.5, 86_400.25])
def test_a_fraction_of_a_second_is_rounded_up(stack, seconds):
    due = datetime.now(UTC) + timedelta(seconds=seconds)
    Note().enqueue(at=due)
    stack.travel(seconds + 5)
    [(_, at)] = ran
    assert due <= at < due + timedelta(seconds=1)


def test_a_six_hour_backoff_is_kept_whole(stack):
    handle = FailsOnce().enqueue()
    stack.drain()
    assert handle.status().state is State.RETRYING
    stack.travel(timedelta(days=1))
    assert ran[1][1] - ran[0][1] == timedelta(hours=6)
    assert (handle.status().state, handle.status().attempts) == ("succeeded", 2)


def test_up_to_900_seconds_needs_no_state_machine(stack, faults):
    Note().enqueue(delay=900)
    assert faults.count("StartExecution") == 0
    Note().enqueue(delay=901)
    assert faults.count("StartExecution") == 1


def test_no_message_is_held_until_the_last_quarter_of_an_hour_of_a_long_wait(stack):
    Note().enqueue(delay=timedelta(hours=2))
    for _ in range(6):
        stack.travel(timedelta(minutes=17))
        assert messages(stack) == 0
    stack.travel(timedelta(hours=1))
    assert len(ran) == 1


def test_a_past_time_runs_now(stack):
    handle = Note().enqueue(at=datetime(1999, 1, 1, tzinfo=UTC))
    stack.drain()
    assert handle.status().state is State.SUCCEEDED


def test_jobs_due_together_share_executions_and_each_keeps_its_second(stack, faults):
    start = datetime.now(UTC) + timedelta(days=1)
    due = {str(n): start + timedelta(seconds=n * 61) for n in range(60)}
    handles = enqueue_all(Note(label=label).set(at=at) for label, at in due.items())
    assert faults.count("StartExecution") <= 6
    assert handles[7].cancel()
    del due["7"]
    stack.travel(timedelta(days=2))
    assert ran == list(due.items())


@pytest.mark.parametrize("delay", [60, timedelta(days=3)])
def test_a_job_cancelled_while_it_waits_never_runs(stack, delay):
    handle = Note().enqueue(delay=delay)
    stack.travel(30)
    assert handle.cancel() is True
    stack.travel(timedelta(days=4))
    assert (ran, erelong.find(handle.id).status().state) == ([], State.CANCELLED)


def test_a_job_cancelled_in_a_backoff_is_not_retried(stack):
    handle = FailsOnce().enqueue()
    stack.drain()
    assert handle.cancel() is True
    stack.travel(timedelta(days=1))
    assert len(ran) == 1


def test_it_is_too_late_to_cancel_a_finished_job(stack):
    handle = Note().enqueue()
    stack.drain()
    assert handle.cancel() is False
    assert handle.status().state is State.SUCCEEDED


@pytest.mark.parametrize(("fails", "state"), [(False, "succeeded"), (True, "cancelled")])
def test_a_job_cancelled_while_running_finishes_but_is_not_retried(stack, fails, state):
    class CancelsItself(Job):
        def perform(self):
            ran.append(erelong.find(current_job().id).cancel())
            if fails:
                raise RuntimeError

    handle = CancelsItself().enqueue()
    stack.travel(3600)
    assert (ran, handle.status().state) == ([False], state)


@pytest.mark.parametrize("delay", [0, timedelta(days=2)])
def test_a_large_job_behaves_like_a_small_one_and_leaves_nothing_in_s3(stack, delay):
    text = "é" * 256 * 1024
    handle = FailsOnce(text=text).enqueue(delay=delay)
    assert blobs(stack) == 1
    stack.travel(timedelta(days=3))
    assert [seen for seen, _ in ran] == [text, text]
    assert (handle.status().state, blobs(stack)) == ("succeeded", 0)


def test_large_arguments_outlive_a_death_and_not_a_cancel(stack):
    class Dies(Job, max_attempts=1):
        text: str

        def perform(self):
            ran.append(len(self.text))
            raise RuntimeError

    dead = Dies(text="x" * 100_000).enqueue()
    Note(label="x" * 100_000).enqueue(delay=60).cancel()
    stack.travel(timedelta(days=40))
    assert blobs(stack) == 1
    erelong.redrive(dead.id)
    stack.drain()
    assert ran == [100_000, 100_000]
