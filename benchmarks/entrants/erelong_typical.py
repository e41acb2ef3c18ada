"""Typical jobs, each from its enqueue to its end, for their price."""

import time
from functools import partial

import time_machine

from benchmarks.entrants import erelong_core, erelong_waits, work
from benchmarks.entrants.erelong_jobs import Work
from benchmarks.entrants.harness import aws, invoke, timed
from benchmarks.standin.remote import QUEUE
from erelong import Job, Limit, enqueue_all, step
from erelong.handlers import consumer
from erelong.model import messages
from erelong.util.chunks import chunks

_DAY = 86_400


class Limited(Work, concurrency=Limit(10)): ...


class FiveSteps(Work):
    def perform(self) -> None:
        for number in range(5):
            step(f"step {number}", partial(int, number))
        super().perform()


class Answered(Job):
    number: int
    size: int

    def perform(self) -> str:
        work.work(self.number, 0)
        return "x" * self.size


def run(kind: str, size: int, count: int, at_once: int) -> float:
    """Returns the consumer's seconds. One at a time, each job has an invocation to itself."""
    work.done.clear()
    seconds = 0.0
    for numbers in chunks(range(count), at_once):
        enqueue_all([_job(kind, size, number) for number in numbers])
        seconds += erelong_core.consume()
    if kind == "delayed":
        seconds += _run_tomorrow(min(at_once, 10))
    assert sorted(work.done) == list(range(count))
    return seconds


def _job(kind: str, size: int, number: int) -> Job:
    if kind == "answered":
        return Answered(number=number, size=size)
    job = {"limited": Limited, "stepped": FiveSteps}.get(kind, Work)(number=number, text="x" * size)
    return job.set(delay=_DAY) if kind == "delayed" else job


def _run_tomorrow(at_once: int) -> float:
    began = time.perf_counter()
    woken = erelong_waits.end_waits()
    seconds = time.perf_counter() - began
    aws.ask("count_invocations", len(aws.ask("executions")) + -(-len(woken) // at_once))
    calls = [{"MessageId": one, "Body": messages.call(one), "queue": QUEUE} for one in woken]
    with time_machine.travel(max(woken.values()) + 1):
        batches = chunks(calls, at_once)
        return seconds + sum(timed(partial(invoke, consumer.handler, list(b))) for b in batches)
