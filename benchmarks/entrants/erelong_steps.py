"""A durable job, in the rows beside Lambda's durable SDK."""

import time
from functools import partial

from benchmarks.entrants import erelong_core, work
from benchmarks.entrants.harness import aws
from erelong import Job, step

_times: list[float] = []


class Stepped(Job):
    count: int

    def perform(self) -> None:
        for number in range(self.count):
            _times.append(time.perf_counter())
            step(f"step {number}", partial(work.answer, number))
        _times.append(time.perf_counter())


def enqueue(count: int) -> None:
    Stepped(count=count).enqueue()


def consume() -> float:
    return erelong_core.consume()


def steps(count: int) -> list[float]:
    """When each step of one run began, and when the last one ended."""
    aws.ask("reset")
    _times.clear()
    work.done.clear()
    enqueue(count)
    consume()
    assert (work.done, aws.ask("states")["succeeded"]) == (list(range(count)), 1)
    return _times
