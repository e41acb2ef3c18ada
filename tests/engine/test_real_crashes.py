"""The real consumer handler in processes that really die, against the local stack on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from datetime import timedelta
from pathlib import Path

import pytest

import erelong
from erelong import State, enqueue_all
from erelong.dev import endpoint
from erelong.execution import registry
from erelong.local.functions import FunctionFailed
from erelong.util import clock
from templates import TEMPLATE

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="Lambda's limits and signals are Linux's"),
]

FOLDER = Path(__file__).parents[1] / "support/sandbox"


class Sandboxes:
    """Invokes the consumer in a process, which is reused until it ends, as Lambda's is."""

    def __init__(self, stack, variables):
        self.processes = []
        self._in_process = stack.functions.invoke
        paths = FOLDER, TEMPLATE.parent / "functions", Path(erelong.__file__).parent.parent
        own = {"ERELONG_JOBS": "perilous", "PYTHONPATH": os.pathsep.join(map(str, paths))}
        self._variables = {**os.environ, **variables, **own}

    def invoke(self, function, event):
        if function != "Consumer":
            return self._in_process(function, event)
        if not self.processes or self.processes[-1].returncode is not None:
            self._start()
        process = self.processes[-1]
        print(json.dumps([clock.now(), event]), file=process.stdin, flush=True)
        if reply := process.stdout.readline():
            return json.loads(reply)
        process.wait()
        raise FunctionFailed

    def _start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, FOLDER / "runtime.py"]
        self.processes.append(subprocess.Popen(command, env=self._variables, **pipes))

    def close(self):
        for process in self.processes:
            process.kill()
            process.communicate()


@pytest.fixture
def jobs(monkeypatch, tmp_path):
    (tmp_path / "runs").touch()
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))
    monkeypatch.syspath_prepend(FOLDER)
    registry.load("perilous")
    yield sys.modules["perilous"]
    del sys.modules["perilous"]


@pytest.fixture
def sandboxes(stack, jobs, monkeypatch):
    with (
        endpoint.serving(stack) as variables,
        stack.acting_as("EnqueuePolicy", "ConsumePolicy"),
        contextlib.closing(Sandboxes(stack, variables)) as running,
    ):
        monkeypatch.setattr(stack.functions, "invoke", running.invoke)
        yield running


def history(handle):
    status = handle.status()
    return status.state, status.attempts, [error.type for error in status.errors]


@pytest.mark.parametrize(
    ("deed", "error", "exit_code"),
    [
        ("sys.exit", "SystemExit", None),
        ("memory", "MemoryError", None),
        ("os._exit", "JobCrashed", 0),
        ("segfault", "JobCrashed", -11),
        ("sigkill", "JobCrashed", -9),
    ],
)
def test_a_job_that_ends_its_process_dies_alone(stack, jobs, sandboxes, deed, error, exit_code):
    guilty, *mates = enqueue_all([jobs.Guilty(deed=deed), *[jobs.Mate(deed=deed)] * 9])
    stack.travel(timedelta(hours=3))
    assert sandboxes.processes[0].returncode == exit_code
    assert [history(mate) for mate in mates] == [(State.SUCCEEDED, 1, [])] * 9
    assert history(guilty) == (State.DEAD, 2, [error] * 2)
    [alert] = stack.alerts
    assert guilty.id in alert


@pytest.mark.parametrize(("job", "deed"), [("Overruns", "spin"), ("OverrunsAlone", "block")])
def test_a_job_that_is_stopped_does_not_cost_its_process(stack, jobs, sandboxes, job, deed):
    handle = getattr(jobs, job)(deed=deed).enqueue()
    stack.travel(30)
    assert history(handle) == (State.DEAD, 2, ["JobTimeout"] * 2)
    assert [process.poll() for process in sandboxes.processes] == [None]


@pytest.mark.parametrize(("job", "deed"), [("Overruns", "swallow"), ("OverrunsAlone", "swallow")])
def test_a_stuck_job_ends_the_process_so_it_cannot_thaw_beside_its_retry(
    stack, jobs, sandboxes, job, deed
):
    handle, _ = enqueue_all([getattr(jobs, job)(deed=deed), jobs.Quick()])
    stack.drain()
    assert [process.returncode for process in sandboxes.processes] == [1]
    assert history(handle) == (State.RETRYING, 1, ["JobTimeout"])
    stack.travel(timedelta(hours=1))
    assert history(handle) == (State.DEAD, 2, ["JobTimeout"] * 2)
    pids = [str(process.pid) for process in sandboxes.processes[:2]]
    assert sorted(jobs.runs()) == sorted([*pids, "quick"])


def test_a_bury_job_killed_from_outside_is_alerted_and_not_run_again(stack, jobs, sandboxes):
    def kill():
        jobs.await_runs("charge", 1)
        sandboxes.processes[0].kill()

    handle = jobs.Charge().enqueue()
    threading.Thread(target=kill, daemon=True).start()
    stack.travel(timedelta(days=1))
    assert (jobs.runs(), history(handle)) == (["charge"], (State.DEAD, 1, ["JobCrashed"]))
    [alert] = stack.alerts
    assert "Outcome unknown" in alert
