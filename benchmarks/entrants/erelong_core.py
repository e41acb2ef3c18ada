"""Erelong, in the rows that have peers."""

from datetime import UTC, datetime, timedelta
from functools import partial

import time_machine

from benchmarks.entrants.erelong_jobs import Work
from benchmarks.entrants.harness import aws, invoke, time_batch, timed
from benchmarks.entrants.work import Context
from benchmarks.standin.remote import QUEUE
from erelong import enqueue_all
from erelong.handlers import consumer, scheduler
from erelong.model import messages


def enqueue(count: int, ms: int = 0) -> float:
    return timed(lambda: enqueue_all([Work(number=n, ms=ms) for n in range(count)]))


def enqueue_one() -> float:
    return timed(lambda: Work(number=0).enqueue())


def batch() -> float:
    return time_batch(consumer.handler)


def schedule(count: int) -> float:
    """Enqueue over an hour tomorrow, then end each wait and see that every job has its second."""
    start = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
    times = [start + timedelta(seconds=n * 3600 // count) for n in range(count)]
    due: dict[str, datetime] = {}

    def enqueue_them() -> None:
        handles = enqueue_all([Work(number=n).set(at=at) for n, at in enumerate(times)])
        due.update({messages.call(h.id): at for h, at in zip(handles, times, strict=True)})

    seconds = timed(enqueue_them)
    woken = {}
    for wait in aws.ask("executions"):
        ends = datetime.fromisoformat(wait["at"])
        with time_machine.travel(ends, tick=False):
            invoke(consumer.handler, [{"MessageId": "-", "Body": wait["body"], "queue": QUEUE}])
        for message in aws.ask("take_delayed") + aws.ask("take", QUEUE, count):
            woken[message["Body"]] = ends + timedelta(seconds=message["delay"])
    assert woken == due
    return seconds


def tick() -> float:
    return timed(lambda: scheduler.handler({}, Context()))


def consume() -> float:
    """Everything that is waiting, one invocation after another."""
    batches = iter(lambda: aws.ask("take", QUEUE, 10), [])
    return sum(timed(partial(invoke, consumer.handler, messages)) for messages in batches)
