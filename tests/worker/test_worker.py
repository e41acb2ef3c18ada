"""`erelong work` as real processes, with real signals, against the local stack's endpoint."""

import contextlib
import importlib
import itertools
import os
import signal
import sys
import time

import pytest

from erelong import enqueue_all
from erelong.dev import endpoint
from erelong.engine import pauses
from erelong.store import backend, ledger
from erelong.testing import local_stack
from erelong.util import clock
from processes import Command, eventually, is_alive
from templates import resources, stack_with

slow = pytest.mark.slow
SHORT_LEASE = ("--lease", 9)


@pytest.fixture
def app():
    sys.modules.pop("worker_jobs", None)
    return importlib.import_module("worker_jobs")


@pytest.fixture
def stack():
    with local_stack(real_time=True) as running:
        yield running


class Site:
    """A folder for workers to run in, and a stack that gives them only a worker's rights."""

    def __init__(self, stack, folder, cleanup):
        self.stack, self.folder, self._cleanup = stack, folder, cleanup
        cleanup.enter_context(stack.acting_as("EnqueuePolicy", "ConsumePolicy"))
        self._serving = cleanup.enter_context(contextlib.ExitStack())
        self.variables = self._serving.enter_context(endpoint.serving(stack))
        (folder / "events").touch()

    def work(self, *options, jobs=("--jobs", "worker_jobs")):
        command = Command(
            "work", *jobs, "--processes", 1, *options, cwd=self.folder, **self.variables
        )
        self._cleanup.callback(command.end)
        return command

    def disconnect(self):
        self._serving.close()

    def reconnect(self):
        port = int(self.variables["AWS_ENDPOINT_URL"].rpartition(":")[2])
        self._serving.enter_context(endpoint.serving(self.stack, port))

    def events(self, kind):
        lines = map(str.split, (self.folder / "events").read_text().splitlines())
        return [(label, int(pid)) for event, label, pid in lines if event == kind]

    def ran(self):
        return [label for label, _ in self.events("ran")]

    def began(self, label, times=1):
        """The process in which the job began, once it has."""

        def pids():
            return [pid for other, pid in self.events("began") if other == label]

        return eventually(lambda: pids()[times - 1 :])[0]

    def release(self, *labels):
        for label in labels:
            (self.folder / f"release-{label}").touch()


@pytest.fixture
def site(stack, tmp_path):
    with contextlib.ExitStack() as cleanup:
        yield Site(stack, tmp_path, cleanup)


def becomes(handle, state):
    eventually(lambda: handle.status().state == state)
    return handle.status()


def depth(queue="default"):
    """Ready, in flight and delayed."""
    return backend.current().queues.depth(queue)


def test_jobs_run_once_each_and_their_deletes_are_batched(site, app, faults):
    labels = [str(number) for number in range(40)]
    slow_one = app.Held(label="slow").enqueue()
    enqueue_all([app.Quick(label=label) for label in labels])

    site.work()

    eventually(lambda: depth() == (0, 1, 0))
    assert sorted(site.ran()) == sorted(labels)
    assert slow_one.status().state == "running"
    assert faults.count("DeleteMessage") == 0
    assert faults.count("DeleteMessageBatch") < 40


@slow
def test_no_more_jobs_run_at_once_than_threads_when_quick_jobs_turn_slow(site, app):
    jobs = enqueue_all([app.Naps(seconds=one) for one in [0.01] * 60 + [1] * 8])

    site.work("--threads", 4)

    assert {becomes(job, "succeeded").attempts for job in jobs} == {1}
    lines = (site.folder / "events").read_text().splitlines()
    assert len(lines) == 2 * len(jobs)
    assert max(itertools.accumulate(1 if "began" in line else -1 for line in lines)) == 4


@slow
def test_queues_are_served_in_the_order_given_and_no_others(site, app):
    for queue in ("high", "default", "low"):
        enqueue_all([app.Quick(label=queue).set(queue=queue) for _ in range(12)])

    site.work("--queues", "low, high", "--threads", 1)

    eventually(lambda: len(site.ran()) == 24)
    assert site.ran() == ["low"] * 12 + ["high"] * 12
    assert depth("default") == (12, 0, 0)


@slow
def test_a_queue_with_no_lambda_is_served_without_being_named(app, tmp_path):
    queue = (
        "  ReportsQueue:\n    Type: AWS::SQS::Queue\n    Properties:\n"
        "      QueueName: !Sub ${AWS::StackName}_reports"
    )
    with (
        stack_with(tmp_path, resources(queue), real_time=True) as stack,
        contextlib.ExitStack() as cleanup,
    ):
        site = Site(stack, tmp_path, cleanup)
        job = app.Reports(label="report").enqueue()
        stack.drain()
        assert job.status().state == "queued"

        site.work()

        assert becomes(job, "succeeded").attempts == 1


@slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_what_is_running_and_hands_back_the_rest(site, app, number):
    first = app.Held(label="first").enqueue()
    worker = site.work("--threads", 1)
    site.began("first")
    rest = enqueue_all([app.Quick(label="rest").set(queue="low") for _ in range(5)])

    worker.send_signal(number)
    worker.says("finishing the running jobs")
    time.sleep(0.5)
    site.release("first")

    assert worker.wait(60) == 0
    assert first.status().state == "succeeded"
    assert [(job.status().state, job.status().attempts) for job in rest] == [("queued", 0)] * 5
    assert (depth("default"), depth("low")) == ((0, 0, 0), (5, 0, 0))


@slow
def test_a_second_signal_ends_everything_at_once(site, app):
    enqueue_all([app.StartsAProgram(), app.HeldOnce(label="alone")])
    worker = site.work()
    eventually(lambda: len(site.events("began")) == 2)
    began = dict(site.events("began"))
    program = next(label for label in began if label != "alone").removeprefix("program-")

    worker.send_signal(signal.SIGINT)
    worker.says("finishing the running jobs")
    time.sleep(0.3)
    worker.send_signal(signal.SIGINT)

    assert worker.wait(60) == 130
    eventually(lambda: not any(map(is_alive, [program, *began.values()])), 10)


@slow
def test_a_resumable_job_stops_at_a_checkpoint_and_goes_on_in_the_next_worker(site, app):
    job = app.Counts().enqueue()
    worker = site.work()
    site.began("attempt-1-at-0")

    worker.terminate()
    assert worker.wait(60) == 0
    assert depth() == (1, 0, 0)
    site.work()

    site.began("attempt-1-at-1")
    site.release("count")
    assert becomes(job, "succeeded").attempts == 1


@slow
def test_a_durable_job_sleeps_takes_a_signal_and_runs_a_child(site, app):
    job = app.Approves().enqueue()
    site.work()
    site.began("waiting")
    job.signal("go", "yes")
    assert becomes(job, "succeeded").result == ["yes", 8]


@slow
def test_a_job_outlives_its_lease_and_is_not_given_to_another_worker(site, app):
    job = app.Held(label="long").enqueue()
    site.work(*SHORT_LEASE, "--processes", 2)
    site.began("long")
    first_lease = ledger.record(job.id).lease_until

    eventually(lambda: clock.now() > first_lease + 2 * clock.SECOND)
    [message] = site.stack.poller("default").queue._messages
    assert message.approximate_receive_count == 1
    site.release("long")

    assert becomes(job, "succeeded").attempts == 1
    assert len(site.events("began")) == 1


@slow
def test_a_process_that_cannot_renew_a_lease_ends_first_and_the_worker_goes_on(site, app):
    job = app.Held(label="cut-off").enqueue()
    worker = site.work(*SHORT_LEASE)
    process = site.began("cut-off")

    site.disconnect()
    eventually(lambda: not is_alive(process))
    assert clock.now() < ledger.record(job.id).lease_until
    worker.says("cannot reach the stack")
    site.reconnect()

    site.began("cut-off", times=2)
    site.release("cut-off")
    assert becomes(job, "succeeded").attempts == 1


@slow
def test_a_job_that_holds_the_gil_is_ended_before_its_lease(site, app):
    job = app.HoldsTheGil().enqueue()
    worker = site.work(*SHORT_LEASE)
    process = site.began("gil")
    lease = ledger.record(job.id).lease_until

    eventually(lambda: not is_alive(process))

    assert clock.now() < lease
    assert "in perform" in worker.output


@slow
def test_a_short_outage_costs_a_running_job_nothing(site, app):
    held = app.Held(label="held").enqueue()
    worker = site.work()
    site.began("held")

    site.disconnect()
    site.release("held")
    worker.says("cannot receive")
    site.reconnect()

    becomes(app.Quick(label="after").enqueue(), "succeeded")
    assert becomes(held, "succeeded").attempts == 1
    assert site.ran().count("held") == 1


@slow
def test_a_job_that_crashes_its_process_dies_alone(site, app):
    innocent = app.Held(label="innocent").enqueue()
    worker = site.work(*SHORT_LEASE)
    site.began("innocent")
    culprit = app.Crashes().enqueue()

    worker.says("ended with status 3")
    site.release("innocent")

    assert becomes(innocent, "succeeded").attempts == 1
    assert [error.type for error in becomes(culprit, "dead").errors] == ["JobCrashed"] * 2


@slow
def test_a_stuck_job_is_not_retried_while_it_runs_on_and_others_are_not_held_up(site, app):
    other = app.Held(label="other").enqueue()
    site.work(*SHORT_LEASE)
    process = site.began("other")
    late = app.Stuck(label="late").enqueue()
    assert becomes(late, "retrying").errors[0].type == "JobTimeout"
    first_lease = ledger.record(late.id).lease_until

    becomes(app.Quick(label="meanwhile").enqueue(), "succeeded")
    eventually(lambda: clock.now() > first_lease + 2 * clock.SECOND)
    assert len(site.events("began")) == 2
    site.release("other")

    assert site.began("late", times=2) != process
    assert not is_alive(process)
    assert other.status().state == "succeeded"


@slow
def test_a_timed_out_job_is_stopped_and_its_process_goes_on(site, app):
    late = app.Overruns(label="late").enqueue()
    site.work()
    assert [error.type for error in becomes(late, "dead").errors] == ["JobTimeout"] * 2
    assert site.began("late") == site.began("late", times=2)


@slow
def test_a_job_that_is_stuck_on_the_main_thread_costs_its_process(site, app):
    late = app.Stuck(label="late").enqueue()
    site.work("--threads", 1)
    process = site.began("late")
    assert becomes(late, "retrying").errors[0].type == "JobTimeout"
    eventually(lambda: not is_alive(process))
    assert ledger.record(late.id).lease_until > clock.now()


@slow
@pytest.mark.parametrize(("job", "threads"), [("Isolated", 4), ("NeedsMainThread", 1)])
def test_a_job_can_have_the_main_thread(site, app, job, threads):
    handle = getattr(app, job)(label="main").enqueue()
    site.work("--threads", threads)
    assert becomes(handle, "succeeded").attempts == 1


@slow
def test_a_job_can_terminate_its_forks(site, app):
    handle = app.TerminatesItsForks().enqueue()
    site.work()
    assert becomes(handle, "succeeded").result == [-signal.SIGTERM] * 5


@slow
@pytest.mark.parametrize("job", ["StartsAProgram", "Forks"])
def test_what_a_job_started_ends_when_every_process_of_the_worker_is_killed(site, app, job):
    getattr(app, job)().enqueue()
    worker = site.work()
    [(label, process)] = eventually(lambda: site.events("began"))
    os.kill(worker.pid, signal.SIGKILL)
    os.kill(process, signal.SIGKILL)
    eventually(lambda: not is_alive(int(label.removeprefix("program-"))))


@slow
def test_jobs_that_must_run_alone_neither_wait_for_the_others_nor_stop_them(site, app):
    app.Held(label="shared").enqueue()
    site.work("--threads", 6, "--solo-processes", 2)
    pool = site.began("shared")
    labels = [f"alone-{number}" for number in range(10)]
    alone = enqueue_all([app.HeldOnce(label=label) for label in labels])

    becomes(app.Quick(label="behind").enqueue(), "succeeded")
    eventually(lambda: len(site.events("began")) == 3)
    assert len({pid for _, pid in site.events("began")} - {pool}) == 2
    site.release(*labels)

    assert [becomes(job, "succeeded").attempts for job in alone] == [1] * 10
    assert len({pid for _, pid in site.events("began")}) == 3


@slow
def test_an_orphaned_process_finishes_its_job_and_stops(site, app):
    jobs = enqueue_all([app.Held(label="pooled"), app.HeldOnce(label="alone")])
    worker = site.work()
    processes = site.began("pooled"), site.began("alone")

    worker.kill()
    worker.wait()
    time.sleep(0.5)
    later = app.Quick(label="later").enqueue()
    site.release("pooled", "alone")

    eventually(lambda: not any(map(is_alive, processes)))
    assert [job.status().state for job in (*jobs, later)] == ["succeeded", "succeeded", "queued"]


@slow
def test_what_a_crashed_process_started_ends_with_it(site, app):
    app.StartsAProgram().enqueue()
    site.work()
    [(label, process)] = eventually(lambda: site.events("began"))

    os.kill(process, signal.SIGKILL)

    eventually(lambda: not is_alive(label.removeprefix("program-")), 10)


@slow
def test_a_paused_queue_is_left_alone_until_it_is_resumed(site, app):
    pauses.mark("high")
    waiting = app.Quick(label="paused").enqueue(queue="high")
    site.work()

    becomes(app.Quick(label="low").enqueue(queue="low"), "succeeded")
    assert waiting.status().state == "queued"
    pauses.clear("high")

    becomes(waiting, "succeeded")


@slow
@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        (None, (), "There is no package 'jobs'"),
        ("", (), "There is no job class in jobs"),
        ("import missing_library", (), "No module named 'missing_library'"),
        ("def (", (), "SyntaxError"),
        ("from worker_jobs import *", ("--queues", "high,hgih"), "has no queue 'hgih'"),
        (
            "from worker_jobs import *",
            ("--stack", "other"),
            "Check that the stack is named 'other'",
        ),
        ("", ("--jobs", "functions/jobs"), "named as they are imported"),
    ],
)
def test_a_worker_that_cannot_start_says_why_and_exits(site, source, options, expected):
    if source is not None:
        (site.folder / "functions/jobs").mkdir(parents=True)
        (site.folder / "functions/jobs/__init__.py").write_text(source)

    worker = site.work(*options, "--processes", 2, jobs=())

    assert worker.wait(60) == 3
    assert worker.output.count(expected) == 1, worker.output
