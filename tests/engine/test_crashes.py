"""Throttling, loops, timeouts and crashes. test_real_crashes.py has those that need a process."""

import contextlib
import threading
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import boto3
import pytest

import erelong
from erelong import Job, Snooze, State, current_job, enqueue_all
from erelong.execution import timeouts
from erelong.model import bounds, messages
from erelong.model.directives import ProcessEnded
from erelong.testing import local_stack
from erelong.util import clock

runs = []
failures = []
unstuck = threading.Event()


class Noted(Job, backoff=1):
    label: str = ""

    def perform(self):
        runs.append((self.label, current_job().attempt, datetime.now(UTC)))
        return self.work()

    def work(self):
        pass

    def failed(self, failure):
        failures.append(failure)


class Fails(Noted, max_attempts=3):
    def work(self):
        raise RuntimeError("no")


class Crashes(Noted, max_attempts=3):
    def work(self):
        raise ProcessEnded


class Charge(Noted, on_crash="bury"):
    pass


class Sleeps(Noted, timeout=0.5, max_attempts=1):
    def work(self):
        while True:
            time.sleep(0.01)


class StuckOnce(Noted, timeout=0.2):
    def work(self):
        while len(runs) == 1 and not unstuck.is_set():
            with contextlib.suppress(BaseException):
                unstuck.wait()


@pytest.fixture(autouse=True)
def _clear(monkeypatch):
    monkeypatch.setattr(timeouts, "GRACE", 0.5)
    for kept in (runs, failures, unstuck):
        kept.clear()
    yield
    unstuck.set()


def attempts(label=""):
    return [attempt for seen, attempt, _ in runs if seen == label]


def errors(handle):
    return [error.type for error in handle.status().errors]


def test_a_crash_is_found_within_the_timeout_and_seventy_seconds():
    with local_stack(parameters={"FunctionTimeout": 30}) as stack:
        stack.travel(81 - clock.now() // clock.SECOND % 60)  # its lease will end just after a tick
        handle = Crashes().enqueue()
        stack.travel(30 + 60)
        assert errors(handle) == []
        stack.travel(10)
        assert errors(handle) == ["JobCrashed"]


def test_retries_snoozes_and_chains_go_on_past_lambdas_16_hops(stack):
    class Retries(Noted, max_attempts=26):
        def work(self):
            assert current_job().attempt == 26

    class Snoozes(Noted, max_attempts=1):
        def work(self):
            if len(attempts("snoozes")) <= 40:
                raise Snooze(1)

    chain = erelong.chain(*(Noted(label="link") for _ in range(30))).enqueue()
    handles = [Retries().enqueue(queue="high"), Snoozes(label="snoozes").enqueue(queue="low")]
    stack.travel(45)
    assert {one.status().state for one in (chain, *handles)} == {State.SUCCEEDED}
    assert (attempts(), attempts("snoozes")) == (list(range(1, 27)), [1] * 41)
    assert (attempts("link"), stack.alerts) == ([1] * 30, [])


@pytest.mark.parametrize("bound", ["MAX_SNOOZES", "MAX_DEPTH"])
def test_a_runaway_is_stopped_with_an_alert(stack, monkeypatch, bound):
    class Endless(Noted):
        def work(self):
            if bound == "MAX_SNOOZES":
                raise Snooze(0)
            Endless().enqueue()

    monkeypatch.setattr(bounds, bound, 5)
    Endless().enqueue()
    stack.travel(timedelta(hours=1))
    [alert] = stack.alerts
    assert (len(runs), "Endless died of Runaway" in alert) == (6, True)


@pytest.mark.parametrize("deliveries", [5, 12])
def test_throttling_uses_no_attempt(stack, deliveries):
    handle = Charge().enqueue()
    stack.throttle(deliveries)
    stack.drain()
    assert runs == []
    stack.travel(timedelta(days=1))
    assert stack.poller("default").throttles == 0
    assert (attempts(), handle.status().state, stack.alerts) == ([1], State.SUCCEEDED, [])


def test_a_consumer_that_never_starts_ends_in_an_alert(stack):
    handle = Noted().enqueue()
    stack.throttle(10_000)
    stack.travel(timedelta(days=1))
    [alert] = stack.alerts
    assert (runs, errors(handle), handle.id in alert) == ([], ["Undeliverable"], True)


@pytest.mark.parametrize(("job", "error"), [(Fails, "RuntimeError"), (Crashes, "JobCrashed")])
def test_only_the_last_failure_is_reported(stack, job, error):
    handle = job().enqueue()
    while len(runs) < 3:
        assert (failures, stack.alerts) == ([], [])
        stack.travel(1 if job is Fails else 100)
    stack.travel(timedelta(days=1))
    assert (attempts(), errors(handle)) == ([1, 2, 3], [error] * 3)
    assert ([failure.type for failure in failures], len(stack.alerts)) == ([error], 1)


def test_a_job_whose_process_died_runs_again_after_the_lease_and_not_before(stack):
    handle = Noted().enqueue()
    stack.crash_next_attempt(handle, when="before")
    stack.drain()
    for _ in range(10):  # early duplicates, over the 300 s that the invocation could still last
        stack.travel(30)
        boto3.client("sqs").send_message(
            QueueUrl=stack.queue_url("default"), MessageBody=messages.call(handle.id)
        )
        stack.drain()
    assert (runs, handle.status().state) == ([], State.RUNNING)
    stack.travel(15)
    assert (attempts(), errors(handle)) == ([2], ["JobCrashed"])


def test_a_crash_is_found_long_before_the_visibility_timeout(stack):
    handle = Noted().enqueue()
    stack.crash_next_attempt(handle)
    stack.travel(timedelta(minutes=7))
    assert (attempts(), handle.status().state) == ([1, 2], State.SUCCEEDED)


def test_a_crash_among_several_jobs_is_charged_to_nobody(stack):
    guilty, *mates = enqueue_all([Crashes(), *(Noted(label="mate") for _ in range(9))])
    stack.travel(timedelta(hours=1))
    assert (attempts(), errors(guilty)) == ([1, 1, 2, 3], ["JobCrashed"] * 3)
    assert (attempts("mate"), [errors(mate) for mate in mates]) == ([1] * 9, [[]] * 9)


def test_a_failed_hook_that_crashes_is_given_up_on_after_the_alert(stack):
    class HookCrashes(Fails, max_attempts=1):
        def failed(self, failure):
            failures.append(len(stack.alerts))
            raise ProcessEnded

    HookCrashes().enqueue()
    stack.travel(timedelta(days=1))
    assert (failures, len(stack.alerts), stack.poller(None).next_at()) == ([1] * 3, 1, None)


def test_a_bury_job_that_crashes_runs_again_only_when_named(stack):
    handle, *mates = enqueue_all([Charge(), Noted(label="mate"), Charge(label="mate")])
    stack.crash_next_attempt(handle)
    stack.travel(timedelta(days=10))
    [alert], [failure] = stack.alerts, failures
    assert ("Outcome unknown" in alert, failure.outcome_unknown) == (True, True)
    assert (attempts("mate"), [errors(mate) for mate in mates]) == ([1, 1], [[], []])
    assert erelong.redrive(all=True).redriven == erelong.redrive(job=Charge).redriven == []
    stack.drain()
    assert (attempts(), handle.status().state) == ([1], State.DEAD)
    erelong.redrive(handle.id)
    stack.drain()
    assert (attempts(), handle.status().state) == ([1, 1], State.SUCCEEDED)


def test_a_bury_job_still_retries_an_ordinary_error(stack):
    class Declined(Fails, on_crash="bury"):
        pass

    handle = Declined().enqueue()
    stack.travel(10)
    assert (attempts(), handle.status().errors[-1].outcome_unknown) == ([1, 2, 3], False)


def test_a_one_attempt_job_that_overruns_runs_once_and_its_mates_are_not_repeated(stack):
    handle, *mates = enqueue_all([Sleeps(), *(Noted(label="mate") for _ in range(3))])
    stack.travel(timedelta(days=1))
    [error] = handle.status().errors
    assert (attempts(), error.type, len(stack.alerts)) == ([1], "JobTimeout", 1)
    assert "It was in work (" in error.message
    assert (attempts("mate"), [errors(mate) for mate in mates]) == ([1] * 3, [[]] * 3)


def test_a_stuck_job_is_not_retried_while_its_invocation_could_still_be_running(stack):
    handle = StuckOnce().enqueue()
    stack.travel(timedelta(hours=1))
    assert (attempts(), errors(handle)) == ([1, 2], ["JobTimeout"])
    assert runs[1][2] - runs[0][2] >= timedelta(seconds=300)


def test_a_stuck_job_keeps_its_concurrency_slot_while_it_could_be_running(stack):
    class OneAtATime(StuckOnce, concurrency=erelong.Limit(1), max_attempts=1): ...

    for label in ("first", "second"):
        OneAtATime(label=label).enqueue()
        stack.drain()
    stack.travel(timedelta(hours=1))
    assert runs[1][2] - runs[0][2] >= timedelta(seconds=300)


def test_a_bury_job_that_times_out_has_an_unknown_outcome(stack):
    class SlowCharge(Sleeps, on_crash="bury", max_attempts=5):
        pass

    handle = SlowCharge().enqueue()
    stack.travel(timedelta(hours=1))
    assert (attempts(), handle.status().errors[-1].outcome_unknown) == ([1], True)


def test_a_job_is_not_started_without_time_to_finish():
    class Long(Noted, timeout=200, max_attempts=1):
        def work(self):
            clock.sleep(150)
            return invocations[-1]

    with local_stack() as stack:
        invoke, invocations = stack.functions.invoke, []
        stack.functions.invoke = lambda *event: (
            invocations.append(len(invocations)) or invoke(*event)
        )
        handles = enqueue_all(Long() for _ in range(3))
        stack.drain()
        assert (attempts(), [errors(handle) for handle in handles]) == ([1] * 3, [[]] * 3)
        assert len({handle.status().result for handle in handles}) == 3


@pytest.mark.parametrize(("limit", "state"), [(120, State.DEAD), (300, State.SUCCEEDED)])
def test_a_timeout_must_fit_in_the_function(limit, state):
    class Long(Noted, timeout=290):
        pass

    with local_stack(parameters={"FunctionTimeout": limit}) as stack:
        handle = Long().enqueue()
        stack.drain()
        assert (handle.status().state, len(runs)) == (state, state is State.SUCCEEDED)
        assert all("290 s" in one and "FunctionTimeout" in one for one in stack.alerts)
        assert len(stack.alerts) == (state is State.DEAD)


def test_sys_exit_is_an_ordinary_failure(stack):
    class Exits(Noted, max_attempts=2):
        def work(self):
            raise SystemExit(3)

    handle, mate = enqueue_all([Exits(), Noted(label="mate")])
    stack.travel(2)
    assert (errors(handle), attempts("mate"), errors(mate)) == (["SystemExit"] * 2, [1], [])


def _nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def _circular():
    value = []
    value.append(value)
    return value


class _Exits:
    def model_dump(self, mode):
        raise SystemExit


RESULTS = {
    "object": object,
    "huge": lambda: "é" * 1_000_000,
    "circular": _circular,
    "deep": lambda: _nested(900),
    "very deep": lambda: _nested(100_000),
    "surrogate": lambda: "\ud800",
    "controls": lambda: "\0\uffff" * 7000,
    "not a number": lambda: float("nan"),
    "long integer": lambda: 10**5000,
    "odd keys": lambda: {(1, 2): 3, None: 4},
    "exits": _Exits,
}


def test_no_result_runs_a_job_again(stack):
    class Returns(Noted):
        def work(self):
            return RESULTS[self.label]()

    handles = dict(zip(RESULTS, enqueue_all(Returns(label=kind) for kind in RESULTS), strict=True))
    stack.travel(timedelta(hours=1))
    assert Counter(label for label, _, _ in runs) == Counter(list(RESULTS))
    assert {handle.status().state for handle in handles.values()} == {State.SUCCEEDED}
    assert handles["huge"].status().result == RESULTS["huge"]()
    assert "cannot be written as JSON" in handles["object"].status().result_error


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


class ExitsWhenPrinted(Exception):
    def __str__(self):
        raise SystemExit


ERRORS = {
    "huge": lambda: ValueError("é" * 5_000_000),
    "unprintable": Unprintable,
    "exits when printed": ExitsWhenPrinted,
    "characters": lambda: ValueError("\0\ud800\uffff\x1b[2J\n" * 1000),
    "long name": lambda: type("É" * 5000, (Exception,), {})(),
    "no name": lambda: type("", (Exception,), {})(),
    "group": lambda: ExceptionGroup("many", [OSError("x" * 10_000)] * 1000),
    "not an Exception": KeyboardInterrupt,
}


def test_any_exception_is_recorded_and_alerted(stack):
    class Raises(Noted, max_attempts=2):
        def work(self):
            raise ERRORS[self.label]()

    handles = enqueue_all(Raises(label=kind) for kind in ERRORS)
    stack.travel(timedelta(minutes=3))
    found = {
        kind: (attempts(kind), handle.status().state, len(handle.status().errors))
        for kind, handle in zip(ERRORS, handles, strict=True)
    }
    assert found == dict.fromkeys(ERRORS, ([1, 2], State.DEAD, 2))
    assert [h.id for h in handles if not any(h.id in alert for alert in stack.alerts)] == []


def test_many_large_errors_still_fit_in_the_record(stack):
    class Verbose(Noted, max_attempts=25, backoff=0):
        def work(self):
            raise ValueError("\x01" * 100_000)  # six bytes each in JSON

    handle = Verbose(label="x" * 30_000).enqueue()
    stack.drain()
    assert (handle.status().state, handle.status().errors[-1].attempt) == (State.DEAD, 25)
