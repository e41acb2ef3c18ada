"""What a job may cost, counted and never timed."""

import asyncio
import os
import subprocess
import sys
import threading
import weakref
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine
from botocore.client import BaseClient

import erelong
from benchmarks.entrants.work import TEXT, Context, sqs_event
from benchmarks.rows import bill
from benchmarks.standin import remote
from erelong import Job, enqueue_all
from erelong.aws import blips, clients
from erelong.engine.enqueue import submit
from erelong.handlers import consumer
from erelong.model import messages
from erelong.model.document import SHARDS
from erelong.store import backend
from stand_in import pointed_at


class Small(Job):
    text: str = TEXT

    def perform(self):
        pass


class Answers(Job):
    size: int

    def perform(self):
        return "x" * self.size


@pytest.fixture(scope="module")
def server():
    with remote.started(latency=0) as running:
        yield running


@pytest.fixture
def aws(server):
    with pointed_at(server):
        backend.current().queues.url("default")  # looked up once in a process's life
        server.counts()
        yield server


def invoke(messages):
    assert consumer.handler(sqs_event(messages), Context()) == {"batchItemFailures": []}


@pytest.mark.parametrize("count", [1, 10])
def test_a_small_job_takes_eight_write_units_no_read_and_one_log_line(aws, capsys, count):
    enqueue_all([Small() for _ in range(count)])
    invoke(aws.ask("take", remote.QUEUE, 10))

    counts = aws.counts()
    assert aws.ask("states") == {"succeeded": count}
    assert counts["write units"] == 8 * count
    assert counts["read units"] == 0
    assert len(capsys.readouterr().out.splitlines()) == count


def drain(aws):
    while batch := aws.ask("take", remote.QUEUE, 10):
        invoke(batch)


@pytest.mark.parametrize(
    "job",
    [Small(text="x" * size) for size in (3_000, 4_000, 10_000, 30_000, 1_000_000)]
    + [Answers(size=size) for size in (6_000, 7_000, 60_000)],
    ids=lambda job: f"{type(job).__name__}-{getattr(job, 'size', 0) or len(job.text)}",
)
def test_a_job_of_any_size_costs_at_most_15_dollars_a_million(aws, job):
    for _ in range(10):
        job.enqueue()
        drain(aws)

    counts = aws.counts()
    counts.update({"seconds": 10 * 0.04, "log bytes": 10 * 600})  # as the benchmark finds them
    usage = bill.used(counts, aws.ask("stored_bytes"), aws.ask("object_bytes"))
    assert aws.ask("states")["succeeded"] == 10
    assert bill.price(usage) / 10 * 1e6 <= 15


@pytest.mark.parametrize("size", [4_000, 100_000])
def test_arguments_in_s3_add_no_write_and_no_read_to_the_ledger(aws, size):
    enqueue_all([Small(text="x" * size) for _ in range(20)])
    drain(aws)

    counts = aws.counts()
    assert counts["write units"] <= 8 * 20 + 4  # their folder's row, or two as an hour ends
    assert (counts["read units"], counts["S3 PUT"], counts["S3 GET"]) == (0, 20, 20)


def test_a_chains_link_takes_five_requests_and_its_thread_makes_two(aws, monkeypatch):
    erelong.chain(*(Small() for _ in range(20))).enqueue()
    aws.counts()
    send, callers = BaseClient._make_api_call, []

    def noting(*call):
        callers.append(threading.current_thread())
        return send(*call)

    monkeypatch.setattr(BaseClient, "_make_api_call", noting)
    drain(aws)

    counts = aws.counts()
    assert aws.ask("states") == {"succeeded": 20}
    assert counts["invocations"] == 1
    assert counts["requests"] <= 5 * 20
    assert callers.count(threading.current_thread()) == 2 * 20  # each claim and outcome


def test_a_batchs_member_takes_at_most_five_requests(aws):
    erelong.batch([Small() for _ in range(200)], on_success=Small()).enqueue()
    aws.ask("set_latency", 0.03)  # so that members which end together can share a write
    try:
        drain(aws)
    finally:
        aws.ask("set_latency", 0)

    assert aws.ask("states")["succeeded"] == 200 + 3
    assert aws.counts()["requests"] <= 5 * 200


def test_the_meter_counts_reads_and_each_kilobyte(aws):
    Small(text="x" * 2000).enqueue().status()

    counts = aws.counts()
    assert (counts["write units"], counts["read units"]) == (3 + 1, 1)


def test_enqueueing_in_bulk_takes_at_most_15_requests_for_100_jobs(aws):
    enqueue_all([Small() for _ in range(500)])

    assert aws.counts()["requests"] <= 0.15 * 500
    assert (aws.ask("depth"), aws.ask("states")) == (500, {"queued": 500})


def test_no_index_shard_nears_a_partitions_limit_at_ten_thousand_jobs_a_second(aws):
    enqueue_all([Small() for _ in range(3200)])

    table = backend.current().table
    sizes = [len(table.shard(f"queued#{n}", "0", "9", 3200, False)) for n in range(SHARDS)]
    assert sum(sizes) == 3200
    assert 2 * 10_000 * max(sizes) / 3200 < 1000  # a job enters the lane, and leaves it


def test_ten_thousand_jobs_due_in_one_hour_share_a_few_executions(aws):
    start = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=12)
    times = [start + timedelta(seconds=n * 3600 // 10_000) for n in range(10_000)]
    handles = enqueue_all([Small(text="").set(at=at) for at in times])

    waits = aws.ask("executions")
    assert len(waits) <= 10_000 / 50
    due = {messages.call(handle.id): at for handle, at in zip(handles, times, strict=True)}
    ends = datetime.fromisoformat(waits[0]["at"])
    with time_machine.travel(ends, tick=False):
        invoke([{"MessageId": "-", "Body": waits[0]["body"], "queue": remote.QUEUE}])
    woken = {m["Body"]: ends + timedelta(seconds=m["delay"]) for m in aws.ask("take_delayed")}
    assert woken
    assert woken.items() <= due.items()


def test_a_long_wait_in_an_open_window_takes_one_more_write_unit_and_two_requests(aws):
    due = datetime.now(UTC) + timedelta(hours=12)
    Small().enqueue(at=due)
    aws.counts()
    Small().enqueue(at=due)

    counts = aws.counts()
    assert (counts["write units"], counts["requests"]) == (2 + 1, 2)


@pytest.mark.parametrize(("used_up", "most_calls"), [(False, 50), (True, 32)])
def test_jobs_spread_over_90_days_are_accepted_whatever_is_left_of_the_quota(
    aws, used_up, most_calls, monkeypatch
):
    monkeypatch.setattr(blips, "PATIENCE", 0)
    aws.ask("use_up_starts", used_up)
    enqueue_all([Small(text="").set(delay=3600 + n * 90 * 86_400 // 1000) for n in range(1000)])

    assert aws.ask("states")["scheduled"] == 1000
    assert 0 < aws.counts()["StartExecution"] <= most_calls
    assert bool(aws.ask("executions")) is not used_up


def test_importing_erelong_imports_no_aws_library():
    program = "import erelong, sys; print(*sys.modules)"
    path = str(Path(erelong.__file__).parents[1])
    env = {**os.environ, "PYTHONPATH": path}

    loaded = subprocess.check_output([sys.executable, "-c", program], env=env, text=True).split()

    assert "erelong" in loaded
    assert not {"boto3", "botocore", "aws_lambda_powertools", "asyncio"} & set(loaded)


def test_a_generator_is_held_one_window_at_a_time(aws, monkeypatch):
    monkeypatch.setattr(submit, "WINDOW", 50)
    alive, peaks = weakref.WeakValueDictionary(), []

    def jobs():
        for number in range(500):
            alive[number] = job = Small()
            peaks.append(len(alive))
            yield job

    handles = enqueue_all(jobs())

    assert len(handles) == 500
    assert max(peaks) <= 50 + 2
    assert not alive


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.timeout(120)
def test_a_forked_child_enqueues_beside_its_parent(aws):
    enqueue_all([Small() for _ in range(100)])  # leaves idle threads and open connections
    inherited = clients.client("sqs")

    with clients._lock:  # as if another thread were making a client
        child = os.fork()
    if child == 0:
        status = 1
        try:
            threading.Timer(60, os._exit, [2]).start()
            enqueue_all([Small() for _ in range(100)])
            status = int(clients.client("sqs") is inherited)
        finally:
            os._exit(status)
    enqueue_all([Small() for _ in range(100)])

    assert os.waitpid(child, 0)[1] == 0
    assert (aws.ask("depth"), aws.ask("states")) == (300, {"queued": 300})


@pytest.mark.parametrize(
    "enqueue",
    [lambda: Small().aenqueue(), lambda: erelong.aenqueue_all([Small()])],
    ids=["aenqueue", "aenqueue_all"],
)
def test_the_event_loop_runs_on_while_aws_is_called(aws, monkeypatch, enqueue):
    send = BaseClient._make_api_call

    async def main():
        loop = asyncio.get_running_loop()

        def once_the_loop_has_turned(*call):
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(timeout=30)
            return send(*call)

        monkeypatch.setattr(BaseClient, "_make_api_call", once_the_loop_has_turned)
        await enqueue()

    asyncio.run(main())

    assert aws.ask("states") == {"queued": 1}
