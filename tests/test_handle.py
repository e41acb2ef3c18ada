"""Waiting for a result, and a job's progress."""

import asyncio
import contextlib
import threading
import time
from datetime import timedelta
from decimal import Decimal

import pytest

import erelong
from erelong import JobFailed, Limit, Rate, Sensitive, batch, chain, report_progress, task
from erelong.adapters import MemoryAdapter
from erelong.admin.detail import detail
from erelong.memory.stack import MemoryStack
from erelong.store import backend
from erelong.testing import capture_jobs, local_stack
from erelong.util import clock


@task(max_attempts=2, backoff=0.05)
def invert(n: int) -> Decimal:
    return 1 / Decimal(n)


@pytest.fixture(params=["jobs", "local", "inline"])
def anywhere(request):
    inline = lambda: backend.using(MemoryAdapter(inline=True).backend)  # noqa: E731
    with {"jobs": capture_jobs, "local": local_stack, "inline": inline}[request.param]():
        yield request.param


def test_result_runs_the_job_where_nothing_else_would(anywhere):
    handle = invert.job(2).enqueue(delay=0.05)
    assert handle.result() == erelong.find(handle.id).result(timeout=0) == Decimal("0.5")
    assert asyncio.run(invert.enqueue(4).aresult()) == Decimal("0.25")
    with pytest.raises(JobFailed) as raised:
        invert.enqueue(0).result()
    assert (raised.value.status.state, raised.value.status.attempts) == ("dead", 2)


def test_a_timeout_is_kept_by_the_clock_in_use(anywhere):
    handle, began = invert.job(2).enqueue(delay=timedelta(days=3)), erelong.now()
    with pytest.raises(TimeoutError, match=r"\(invert\) is still scheduled"):
        handle.result(timeout=0.05)
    assert timedelta(seconds=0.05) <= erelong.now() - began < timedelta(hours=1)
    with pytest.raises(TimeoutError) if anywhere == "inline" else contextlib.nullcontext():
        handle.result()
        assert erelong.now() - began > timedelta(days=3, seconds=-1)


def test_a_job_may_wait_for_another(anywhere):
    @task
    async def outer() -> Decimal:
        return await (await invert.aenqueue(2)).aresult() * 4

    assert outer.enqueue().result() == 2


def test_a_job_that_can_never_end_does_not_hang_a_test(jobs):
    @task(max_attempts=1, concurrency=Limit(1))
    def selfish():
        erelong.find(erelong.current_job().id).result()

    with pytest.raises(JobFailed, match="nothing here is about to end it"):
        selfish.enqueue().result()


def test_a_paused_queue_does_not_hang_a_test_and_a_lost_message_is_found(stack):
    stack.poller("default").enabled = False
    handle = invert.enqueue(1)
    with pytest.raises(TimeoutError, match="is still queued, and nothing"):
        handle.result()
    stack.poller("default").queue._messages.clear()
    stack.poller("default").enabled = True
    assert handle.result(timeout=timedelta(hours=6)) == 1


def test_chains_and_batches_give_results_or_the_job_that_holds_them_up(jobs):
    good = lambda: batch([invert.job(1), invert.job(2)])  # noqa: E731
    assert good().enqueue().result() == [1, Decimal("0.5")]
    assert batch([]).enqueue().result() == []
    assert chain(good(), invert.job(4)).enqueue().result() == Decimal("0.25")
    assert asyncio.run(chain(invert.job(4), good()).enqueue().aresult()) == [1, Decimal("0.5")]
    bad = lambda: batch([invert.job(1), invert.job(0)])  # noqa: E731
    for flow in (bad(), chain(invert.job(0), good()), chain(good(), bad(), invert.job(1))):
        with pytest.raises(JobFailed, match=r"\(invert\) is dead"):
            erelong.find(flow.enqueue().id).result()


@pytest.mark.parametrize(("seconds", "most"), [(1, 10), (30, 20), (3600, 160)])
def test_waiting_on_aws_takes_few_reads(monkeypatch, seconds, most):
    stack, reads = MemoryStack("unserved"), []
    with backend.using(stack.backend), clock.skipping():
        handle, get = invert.enqueue(1), stack.table.get
        monkeypatch.setattr(stack.table, "get", lambda key: reads.append(key) or get(key))
        with pytest.raises(TimeoutError):
            handle.result(timeout=seconds)
    assert 2 < len(reads) <= most


def test_aresult_leaves_the_loop_free():
    async def main():
        handle = invert.enqueue(1)
        asyncio.get_running_loop().call_later(0.02, handle.cancel)
        await handle.aresult(timeout=20)

    with backend.using(MemoryStack("unserved").backend), pytest.raises(JobFailed, match="cancel"):
        asyncio.run(main())


def test_a_sensitive_result_is_masked_for_people_only(jobs):
    @task
    def token() -> Sensitive[str]:
        return "hunter2-hunter2"

    handle = token.enqueue()
    assert handle.result() == "hunter2-hunter2"
    assert "hunter2" not in str(detail(handle.id))


def test_progress_shows_while_the_job_runs_and_its_last_value_stays(jobs, monkeypatch):
    table, writes = backend.current().table, []
    put = table.put
    monkeypatch.setattr(table, "put", lambda *a: writes.append(threading.get_ident()) or put(*a))

    @task(timeout=30, max_attempts=1)
    async def rows(fail: bool):
        own = erelong.find(erelong.current_job().id)
        report_progress(0, 20_000)
        while own.status().progress is None:
            await asyncio.sleep(0.001)
        for row in range(1, 20_001):
            report_progress(row, 20_000)
        assert threading.get_ident() not in writes
        assert not fail

    handles = [rows.enqueue(False), rows.enqueue(True)]
    assert handles[0].status().progress is None
    jobs.perform_enqueued(allow_dead=True)
    assert [handle.status().state for handle in handles] == ["succeeded", "dead"]
    for handle in handles:
        assert detail(handle.id)["progress"] == {"done": 20_000, "total": 20_000}
    assert len(writes) < 40


def test_progress_is_checked_and_does_nothing_outside_a_job():
    assert report_progress(Decimal("1.5")) is None
    for wrong in (-1, "3", float("nan"), None):
        with pytest.raises(erelong.InvalidJob, match="done must be a number"):
            report_progress(wrong, 5)


def test_the_jobs_fixture_never_sleeps_for_a_rate_limit(monkeypatch):
    starts = []

    @task(rate_limit=Rate(1, per=1.5))
    def ping():
        starts.append(erelong.now())

    monkeypatch.setattr(clock, "sleep", lambda seconds: pytest.fail("It slept."))
    with capture_jobs() as jobs:
        erelong.enqueue_all([ping.job()] * 20)
        jobs.perform_enqueued()
    assert starts[-1] - starts[0] > timedelta(seconds=28)
    assert abs(erelong.now().timestamp() - time.time()) < 20
