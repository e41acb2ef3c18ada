"""Erelong, in the rows that have peers."""

from functools import partial

from benchmarks.entrants.erelong_jobs import Work
from benchmarks.entrants.harness import aws, invoke, time_batch, timed
from benchmarks.entrants.work import Context
from benchmarks.standin.remote import QUEUE
from erelong import enqueue_all
from erelong.handlers import consumer, scheduler


def enqueue(count: int, ms: int = 0) -> float:
    return timed(lambda: enqueue_all([Work(number=n, ms=ms) for n in range(count)]))


def enqueue_one() -> float:
    return timed(lambda: Work(number=0).enqueue())


def batch() -> float:
    return time_batch(consumer.handler)


def tick() -> float:
    return timed(lambda: scheduler.handler({}, Context()))


def consume() -> float:
    """Everything that is waiting, one invocation after another."""
    batches = iter(lambda: aws.ask("take", QUEUE, 10), [])
    return sum(timed(partial(invoke, consumer.handler, messages)) for messages in batches)
