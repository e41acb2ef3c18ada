"""Where and when an attempt runs, and what follows its timeout."""

import asyncio
import contextlib
import signal
import sqlite3
import threading
import time

import boto3
import pytest

import erelong
from erelong import Job, Limit, State, current_job, enqueue_all
from erelong.execution import timeouts
from erelong.testing import capture_jobs, local_stack
from erelong.util import clock
from processes import eventually

seen = []
released = threading.Event()


@pytest.fixture(autouse=True)
def _clear():
    seen.clear()
    released.clear()
    yield
    released.set()


def history(handle):
    status = handle.status()
    return status.state, status.attempts, [error.type for error in status.errors]


def naps():
    while True:
        time.sleep(0.01)


class Slow(Job, timeout=0.3, max_attempts=2, backoff=5):
    def around_perform(self):
        try:
            yield
        finally:
            seen.append("left")

    def perform(self):
        if current_job().attempt == 1:
            naps()


class SlowAsync(Slow):
    async def perform(self):
        await asyncio.sleep(60 if current_job().attempt == 1 else 0)


class SlowAlone(Slow, isolated=True):
    def perform(self):
        time.sleep(60 if current_job().attempt == 1 else 0)


class Asleep(SlowAlone, isolated=False): ...


@pytest.mark.parametrize("job", [Slow, SlowAsync, SlowAlone, Asleep])
def test_a_stopped_job_unwinds_and_is_retried_after_its_back_off(stack, job):
    def listener(_, error):
        seen.append(type(error).__name__)

    erelong.on("error")(listener)
    handle = job().enqueue()
    stack.travel(4)
    erelong.off(listener)
    assert (seen, history(handle)) == (["left", "JobTimeout"], (State.RETRYING, 1, ["JobTimeout"]))
    stack.travel(1)
    assert history(handle) == (State.SUCCEEDED, 2, ["JobTimeout"])


@pytest.mark.parametrize("job", [Slow, SlowAsync, SlowAlone, Asleep])
def test_the_jobs_fixture_stops_it_too(job):
    with capture_jobs() as jobs:
        handle = job().enqueue()
        jobs.perform_enqueued()
        assert (seen[0], history(handle)[2]) == ("left", ["JobTimeout"])


def test_one_long_sleep_is_interrupted_beside_other_jobs(stack):
    class Mate(Job):
        async def perform(self):
            thread = threading.get_ident()
            while not seen:
                await asyncio.sleep(0.01)
                assert threading.get_ident() == thread

    class Hooked(Asleep):
        async def before_perform(self):
            await asyncio.sleep(0.1)

    mate, asleep = enqueue_all([Mate(), Hooked()])
    stack.travel(5)
    assert history(asleep) == (State.SUCCEEDED, 2, ["JobTimeout"])
    assert history(mate) == (State.SUCCEEDED, 1, [])


class Stubborn(Slow, isolated=True, max_attempts=1):
    def perform(self):
        while True:
            with contextlib.suppress(BaseException):
                while True:
                    with contextlib.suppress(BaseException):
                        time.sleep(60)


class StubbornAsync(Stubborn):
    async def perform(self):
        while not released.is_set():
            with contextlib.suppress(BaseException):
                await asyncio.sleep(0.05)


@pytest.mark.parametrize("job", [Stubborn, StubbornAsync])
def test_a_job_that_swallows_every_interrupt_does_not_hang_a_test(stack, monkeypatch, job):
    monkeypatch.setattr(timeouts, "GRACE", 0.1)
    handle = job().enqueue()
    stack.drain()
    assert history(handle) == (State.DEAD, 1, ["JobTimeout"])


async def swallows_cancellation(attempt):
    while not released.is_set():
        try:
            with contextlib.suppress(BaseException):
                seen.append(attempt)
                await asyncio.sleep(0.01)
        except BaseException:
            continue


@pytest.mark.parametrize("isolated", [False, True])
@pytest.mark.parametrize("tasks", [0, 3])
def test_an_evicted_async_job_does_not_run_beside_its_retry(stack, monkeypatch, isolated, tasks):
    monkeypatch.setattr(timeouts, "GRACE", 0.1)
    loops = []

    class Swallows(Job, timeout=0.5, backoff=1, isolated=isolated):
        async def perform(self):
            loops.append(asyncio.get_running_loop())
            if current_job().attempt == 1:
                started = [asyncio.create_task(swallows_cancellation(1)) for _ in range(tasks)]
                await (asyncio.wait(started) if started else swallows_cancellation(1))
            else:
                seen.clear()
                await asyncio.sleep(0.05)

    handle = Swallows().enqueue()
    stack.travel(600)
    assert (history(handle), seen) == ((State.SUCCEEDED, 2, ["JobTimeout"]), [])
    assert loops[0] is loops[1]  # so the application's async clients still work


def test_a_stalled_read_does_not_hold_up_the_rest_of_the_batch(stack):
    class Releases(Job):
        def perform(self):
            released.set()

    def stall(call, proceed):
        if call.operation == "GetItem" and sent["MessageId"] in str(call.params):
            seen.append(released.wait(20))
        return proceed()

    Releases().enqueue()
    sent = boto3.client("sqs").send_message(
        QueueUrl=stack.queue_url("default"), MessageBody='{"job": "Releases"}'
    )
    stack.gate.middleware.insert(0, stall)
    stack.drain()
    assert seen[0] is True
    assert history(erelong.find(sent["MessageId"])) == (State.SUCCEEDED, 1, [])


def test_a_stopped_job_frees_its_slot_at_once(stack):
    class OneAtATime(Slow, concurrency=Limit(1)): ...

    handles = enqueue_all([OneAtATime(), OneAtATime()])
    stack.drain()
    assert [history(handle) for handle in handles] == [(State.RETRYING, 1, ["JobTimeout"])] * 2


def test_a_job_that_stops_late_but_before_its_mates_end_gives_up_its_lease(stack, monkeypatch):
    monkeypatch.setattr(timeouts, "GRACE", 0.1)

    class Blocked(Slow, concurrency=Limit(1)):
        def perform(self):
            while not released.is_set():
                with contextlib.suppress(BaseException):
                    released.wait()

    class Mate(Job):
        def perform(self):
            while not handle.status().errors:
                time.sleep(0.02)
            released.set()
            while not seen:
                time.sleep(0.02)

    handle, _ = enqueue_all([Blocked(), Mate()])
    stack.drain()
    assert seen == ["left"]
    stack.travel(5)
    assert history(handle) == (State.SUCCEEDED, 2, ["JobTimeout"])


def test_a_timeout_in_an_after_hook_does_not_repeat_the_work(stack):
    class Notifies(Job, timeout=0.3):
        def perform(self):
            return "paid"

        def after_perform(self):
            naps()

    handle = Notifies().enqueue()
    stack.drain()
    assert (history(handle), handle.status().result) == ((State.SUCCEEDED, 1, []), "paid")


def test_an_error_from_cleaning_up_does_not_hide_the_timeout(stack):
    class Charges(Slow, on_crash="bury"):
        def around_perform(self):
            try:
                yield
            finally:
                raise ConnectionError

    handle = Charges().enqueue()
    stack.travel(60)
    assert history(handle) == (State.DEAD, 1, ["JobTimeout"])


def test_a_job_is_not_charged_for_the_time_that_another_blocks_the_loop(stack):
    waiting = asyncio.Event()

    class Blocks(Job, timeout=1.5, max_attempts=2, backoff=600):
        async def perform(self):
            await waiting.wait()
            naps()

    class Innocent(Job, timeout=0.5):
        async def perform(self):
            waiting.set()
            await asyncio.sleep(0.05)

    guilty, innocent = enqueue_all([Blocks(), Innocent()])
    stack.drain()
    assert history(guilty) == (State.RETRYING, 1, ["JobTimeout"])
    assert history(innocent) == (State.SUCCEEDED, 1, [])


def test_async_jobs_go_on_after_one_has_blocked_the_loop_for_good(stack, monkeypatch):
    monkeypatch.setattr(timeouts, "GRACE", 0.1)

    loops, blocked = [], threading.Lock()
    blocked.acquire()

    class Stuck(Job, timeout=0.3, max_attempts=1):
        async def perform(self):
            loops.append(asyncio.get_running_loop())
            with contextlib.suppress(BaseException):
                blocked.acquire()
            await swallows_cancellation(1)

    class Later(Job, timeout=5):
        async def perform(self): ...

    stuck = Stuck().enqueue()
    stack.drain()
    later = Later().enqueue()
    stack.drain()
    assert (history(stuck)[2], history(later)) == (["JobTimeout"], (State.SUCCEEDED, 1, []))
    blocked.release()
    eventually(loops[0].is_closed, 10)


@pytest.mark.parametrize(("isolated", "at_once"), [(True, 10), (False, 1)])
def test_a_job_can_run_alone_on_the_main_thread(isolated, at_once):
    db, seen = sqlite3.connect(":memory:"), []

    class Legacy(Job, isolated=isolated):
        def perform(self):
            seen.append("in")
            db.execute("select 1")
            signal.signal(signal.SIGUSR2, signal.getsignal(signal.SIGUSR2))
            asyncio.get_event_loop().run_until_complete(asyncio.sleep(0.02))
            asyncio.run(asyncio.sleep(0))
            seen.append("out")

    class AsyncLegacy(Legacy):
        async def perform(self):
            seen.append("in")
            await asyncio.sleep(0.02)
            db.execute("select 1")
            seen.append("out")

    with local_stack(parameters={"JobsAtOnce": at_once}) as stack:
        handles = enqueue_all([Legacy(), AsyncLegacy(), Legacy(), AsyncLegacy()])
        stack.drain()
        assert [history(handle) for handle in handles] == [(State.SUCCEEDED, 1, [])] * 4
    db.close()
    assert seen == ["in", "out"] * 4


@pytest.mark.parametrize("steady_is_alone", [False, True])
def test_no_job_is_passed_over_twice_by_steady_slow_work(stack, steady_is_alone):
    class Steady(Job, isolated=steady_is_alone):
        def perform(self):
            clock.sleep(40)

    class Rare(Job, isolated=not steady_is_alone):
        def perform(self): ...

    Steady().enqueue()
    clock.sleep(2)
    rare = Rare().enqueue()
    stack.poller("default").poll()
    assert history(rare) == (State.QUEUED, 0, [])
    Steady().enqueue()
    stack.poller("default").poll()
    assert history(rare) == (State.SUCCEEDED, 1, [])
