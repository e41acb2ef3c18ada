"""Resident workers draining a backlog of jobs, each started by its own command."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.report import Row, at_least
from benchmarks.rig import Rig, medians
from benchmarks.standin.remote import ROOT

_SECONDS = 2.5  # of draining, unless the backlog ends sooner
_PROCESSES, _THREADS = 2, 8

# For each: its producer, its command, and the options that give it the same number of threads.
_WORKERS = {
    "Erelong": (
        "erelong_core",
        "erelong work",
        f"--processes {_PROCESSES} --threads {_THREADS}",
    ),
    "dramatiq-sqs": (
        "dramatiq_app",
        "dramatiq benchmarks.entrants.dramatiq_app",
        f"--processes {_PROCESSES} --threads {_THREADS}",
    ),
    "Celery": (  # it has processes or threads, and does best here with processes
        "celery_app",
        "celery -A benchmarks.entrants.celery_app worker",
        f"--concurrency {_PROCESSES * _THREADS}",
    ),
}


def drain(rig: Rig) -> Iterator[Row]:
    cases = (
        ("at its defaults", 50, False, 3),
        (f"{_PROCESSES * _THREADS} jobs at once", 50, True, 1.7),
        ("at its defaults, empty jobs", 0, False, None),
    )
    for name, ms, same, target in cases:
        runs = {
            who: partial(_rate, rig, producer, f"{command} {options}" if same else command, ms)
            for who, (producer, command, options) in _WORKERS.items()
        }
        found = medians(runs, 3 if rig.full else 1)
        own = found.pop("Erelong")
        for peer, rate in found.items():
            ratio = at_least(own / rate, target if rate == max(found.values()) else None)
            yield f"`erelong work`, {name}", f"{own:.0f} jobs/s", peer, f"{rate:.0f} jobs/s", *ratio


def _rate(rig: Rig, producer: str, command: str, ms: int) -> float:
    """Jobs a second, from the first delivery to a worker that has had time to start."""
    journal, count = rig.folder / "journal", 1000
    journal.write_text("")
    rig.aws.ask("reset")
    rig.aws.ask("hold", True)
    with rig.aws.undelayed():
        rig.entrant(producer)("enqueue", count, ms)
    with (
        rig.log("workers").open("w") as log,
        subprocess.Popen(
            [rig.python(producer), "-m", *command.split()],
            cwd=ROOT,
            env=rig.environment(BENCH_JOURNAL=str(journal)),
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as worker,
    ):
        try:
            _await(rig, "ReceiveMessage", worker)
            time.sleep(1)
            rig.aws.ask("hold", False)
            _await(rig, "deliveries", worker)
            began = time.time()
            while time.time() < began + _SECONDS and journal.read_bytes().count(b"\n") < count:
                time.sleep(0.1)
            ends = [line.split() for line in journal.read_text().splitlines()]
        finally:
            _stop(worker)
    assert len(ends) == len(dict(ends)) > 0, rig.log("workers").read_text()
    return len(ends) / (max(float(at) for _, at in ends) - began)


def _await(rig: Rig, counted: str, worker: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + 60
    while not rig.aws.counts()[counted]:
        assert worker.poll() is None, rig.log("workers").read_text()
        assert time.monotonic() < deadline, f"The stand-in has counted no {counted}."
        time.sleep(0.002)


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    """Erelong and Dramatiq stop at a second signal. Celery's whole group has to be killed."""
    for _ in range(5):
        worker.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.wait(0.3)
    if worker.poll() is None:
        os.killpg(worker.pid, signal.SIGKILL)
