"""Long waits. The largest counts run on the in-memory backend, whose clock skips them."""

import contextlib
import os
import random
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import time_machine

import erelong
from benchmarks.entrants import work
from benchmarks.entrants.erelong_jobs import Work
from benchmarks.entrants.harness import aws, invoke, timed
from benchmarks.standin.remote import QUEUE
from erelong import Job, Rate
from erelong.adapters import MemoryAdapter
from erelong.handlers import consumer
from erelong.model import messages
from erelong.store import backend
from erelong.testing.jobs import Jobs
from erelong.util import clock

_DAY = 86_400


class Failing(Job, max_attempts=10, alert=False):
    def perform(self) -> None:
        work.work(0, 0)
        raise OSError


class Paced(Work, rate_limit=Rate(100, per=600)): ...


class Sleeping(Work):
    def perform(self) -> None:
        erelong.sleep("rest", 3600 + self.number * 7919 % _DAY)
        super().perform()


def one_by_one(count: int, start: int, seed: int) -> dict[str, int]:
    """Over the day from `start`. Returns when each job is due, by its id."""
    times = random.Random(seed).choices(range(start, start + _DAY), k=count)
    return {Work(number=0).enqueue(at=datetime.fromtimestamp(at, UTC)).id: at for at in times}


def spread(count: int, days: int) -> float:
    delays = [timedelta(days=days * (n + 1) / count) for n in range(count)]
    return timed(lambda: erelong.enqueue_all(Work(number=0).set(delay=one) for one in delays))


def end_waits() -> dict[str, float]:
    """End each execution in its turn. Returns when each job's message is due, by its id."""
    woken: dict[str, float] = {}
    ended: list[dict[str, str]] = []
    while waits := [wait for wait in aws.ask("executions") if wait not in ended]:
        ended.append(wait := min(waits, key=lambda one: one["at"]))
        ends = datetime.fromisoformat(wait["at"])
        with time_machine.travel(ends, tick=False):
            invoke(consumer.handler, [{"MessageId": "-", "Body": wait["body"], "queue": QUEUE}])
        for message in aws.ask("take_delayed"):
            call = messages.parse(message["Body"])
            assert isinstance(call, messages.Call)
            assert call.id not in woken
            woken[call.id] = ends.timestamp() + message["delay"]
    return woken


def failing(count: int) -> int:
    return _executions((Failing() for _ in range(count)), runs=10 * count)


def paced(count: int) -> int:
    return _executions((Paced(number=n) for n in range(count)), runs=count)


def sleeping(count: int) -> int:
    return _executions((Sleeping(number=n) for n in range(count)), runs=count)


def _executions(jobs: Iterable[Job], runs: int) -> int:
    adapter = MemoryAdapter()
    work.done.clear()
    with (
        clock.skipping(),
        backend.using(adapter.backend),
        Path(os.devnull).open("w") as nowhere,
        contextlib.redirect_stdout(nowhere),
    ):
        erelong.enqueue_all(jobs)
        Jobs(adapter).perform_enqueued(within=timedelta(days=30), allow_dead=True)
    assert len(work.done) == runs
    return adapter.transport.timers_started()
