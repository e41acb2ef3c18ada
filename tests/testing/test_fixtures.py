import os
import subprocess
import sys
import threading
from datetime import timedelta
from pathlib import Path

import pytest

import erelong
from erelong import Job, current_job
from erelong.store import backend

ran = []


class Ship(Job, queue="low", max_attempts=3, backoff=timedelta(days=1)):
    order: int
    count: int = 1
    fails: int = 0

    def perform(self):
        ran.append((self.order, threading.current_thread()))
        if current_job().attempt <= self.fails:
            raise KeyError("no stock")


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()
    yield
    backend.reset()


def test_assertions_match_arguments_queue_time_and_count(jobs):
    jobs.assert_not_enqueued()
    Ship(order=1, count=5).enqueue(delay=60)
    Ship(order=2).enqueue(queue="high")
    jobs.assert_enqueued(Ship, count=2)
    jobs.assert_enqueued(Ship, arguments={"count": 5}, queue="low", delay=timedelta(minutes=1))
    jobs.assert_enqueued(Ship(order=2), queue="high")
    jobs.assert_not_performed()
    for wrong in ({"order": 3}, {"order": 1, "queue": "high"}, {"delay": 62}, {"count": 1}):
        with pytest.raises(AssertionError):
            jobs.assert_enqueued(Ship, **wrong)


def test_a_failed_assertion_lists_what_was_there(jobs):
    Ship(order=1).enqueue(delay=60)
    with pytest.raises(AssertionError) as caught:
        jobs.assert_enqueued(Ship, order=2)
    assert str(caught.value).splitlines() == [
        "Expected a Ship(order=2) to be enqueued, and found 0.",
        "These were enqueued:",
        "  Ship(order=1, count=1, fails=0) on low, after 0:01:00, scheduled",
    ]


def test_a_misspelt_argument_cannot_pass_for_absence(jobs):
    with pytest.raises(erelong.InvalidJob, match="Did you mean 'order'"):
        jobs.assert_not_enqueued(Ship, ordr=1)


def test_performing_includes_delays_and_retries_on_the_tests_own_thread(jobs):
    Ship(order=1, fails=1).enqueue(delay=timedelta(days=400))
    Ship(order=2).enqueue()
    jobs.perform_enqueued(within=timedelta(days=399))
    jobs.assert_performed(Ship, count=1)
    jobs.perform_enqueued()
    assert ran == [(order, threading.current_thread()) for order in (2, 1, 1)]
    jobs.assert_not_enqueued()


def test_a_death_fails_the_test_with_the_jobs_traceback(jobs):
    Ship(order=1, fails=3).enqueue()
    with pytest.raises(AssertionError, match=r"(?s)1 died.*KeyError: 'no stock'"):
        jobs.perform_enqueued()


def test_endless_scheduling_is_an_error_and_not_a_hang(jobs, monkeypatch):
    class Daily(Job):
        def perform(self):
            Daily().enqueue(delay=timedelta(days=1))

    monkeypatch.setattr(erelong.testing.jobs, "MOST_WAITS", 20)
    Daily().enqueue()
    with pytest.raises(AssertionError, match="within="):
        jobs.perform_enqueued()


def test_the_test_adapter_only_keeps_jobs(monkeypatch):
    monkeypatch.setenv("ERELONG_ADAPTER", "test")
    assert (Ship(order=1).enqueue().status().state, ran) == ("queued", [])


def test_the_inline_adapter_runs_jobs_in_the_call_but_never_early(monkeypatch):
    monkeypatch.setenv("ERELONG_ADAPTER", "inline")
    done = threading.Event()
    assert Ship(order=1).enqueue().status().state == "succeeded"
    erelong.on("after")(lambda job: done.set())
    assert Ship(order=2).enqueue(delay=0.5).status().state == "scheduled"
    assert done.wait(30)


def test_the_inline_adapter_runs_a_redriven_job(monkeypatch):
    class Mended(Job, max_attempts=1):
        def perform(self):
            assert ran

    monkeypatch.setenv("ERELONG_ADAPTER", "inline")
    handle = Mended().enqueue()
    ran.append("mended")
    erelong.redrive(handle)
    assert handle.status().state == "succeeded"


def test_a_finished_jobs_large_arguments_can_be_asserted_on(jobs):
    class Large(Job):
        text: str

        def perform(self): ...

    Large(text="x" * 100_000).enqueue()
    jobs.perform_enqueued()
    jobs.assert_performed(Large, text="x" * 100_000)


def test_an_expected_jobs_own_options_count(jobs):
    job = Ship(order=1).set(queue="high", delay=60)
    job.enqueue()
    jobs.assert_enqueued(job)
    jobs.assert_not_enqueued(job.set(delay=999))
    jobs.assert_not_enqueued(job.set(queue="low"))


def test_an_unknown_adapter_is_named(monkeypatch):
    monkeypatch.setenv("ERELONG_ADAPTER", "redis")
    with pytest.raises(erelong.NotConfigured, match="sqs, inline or test"):
        Ship(order=1).enqueue()


@pytest.mark.parametrize(("when", "runs"), [("before", 1), ("after", 2)])
def test_the_local_stack_can_crash_a_jobs_next_attempt(local_stack, when, runs):
    handle = Ship(order=1).enqueue()
    local_stack.crash_next_attempt(handle, when=when)
    local_stack.travel(timedelta(days=2))
    status = handle.status()
    assert (status.state, status.attempts, len(ran)) == ("succeeded", 2, runs)
    assert status.errors[0].type == "JobCrashed"


def test_the_test_adapter_imports_no_aws_client_moto_or_pydantic():
    code = """
import sys, erelong
from erelong.testing import capture_jobs
class One(erelong.Job):
    def perform(self): ...
with capture_jobs() as jobs:
    One().enqueue()
    jobs.perform_enqueued()
    jobs.assert_performed(One)
sys.exit(str({"boto3", "botocore.client", "moto", "pydantic"} & set(sys.modules) or "") or 0)
"""
    path = str(Path(erelong.__file__).parent.parent)
    subprocess.run([sys.executable, "-c", code], env={**os.environ, "PYTHONPATH": path}, check=True)


@pytest.mark.parametrize("delay", [600, 7200, 30 * 86_400])
def test_the_clock_does_not_move_to_a_time_that_a_job_no_longer_has(jobs, delay):
    start = erelong.now()
    Ship(order=1).enqueue(delay=delay).cancel()
    Ship(order=2).enqueue(delay=delay).reschedule(delay=60)
    jobs.perform_enqueued()
    assert [order for order, _ in ran] == [2]
    assert 60 <= (erelong.now() - start).total_seconds() < 500
