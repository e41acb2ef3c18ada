"""Unique jobs, limits, tags, cron, chains, batches and checkpoints, each from enqueue to end."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from unittest import mock

import time_machine

import erelong
from benchmarks.entrants import work
from benchmarks.entrants.erelong_jobs import Work
from benchmarks.entrants.erelong_meter import assert_each_ran_once, drain, measured, reading
from benchmarks.entrants.harness import aws
from erelong import Cron, Cursor, Limit, Rate
from erelong.features.schedules import feature, recurring


class Unique(Work, unique_for=3600): ...


class OneAtATime(Work, concurrency=Limit(1)): ...


class TenAtATime(Work, concurrency=Limit(10)): ...


class Paced(Work, rate_limit=Rate(20, per=1)): ...


class Resumable(Work):
    def perform(self) -> None:
        cursor = Cursor("rows", 0)
        for row in range(cursor.value, self.number):
            work.work(row, 0)
            cursor.save(row + 1)


def run(case: str, count: int) -> dict[str, float]:
    return reading(_to_the_end, globals()[case], count)


def plain(count: int, kind: type[Work] = Work, ms: int = 0) -> None:
    erelong.enqueue_all([kind(number=n, ms=ms) for n in range(count)])


def unique(count: int) -> None:
    plain(count, Unique)


def unique_twice(count: int) -> None:
    plain(count, Unique)
    plain(count, Unique)


def limit_of_one(count: int) -> None:
    plain(count, OneAtATime)


def limit_of_ten(count: int) -> None:
    plain(count, TenAtATime, 50)


def rate(count: int) -> None:
    plain(count, Paced)


def tags(count: int) -> None:
    """Twice the jobs are enqueued, and half are cancelled by their tag."""
    erelong.enqueue_all([Work(number=n).set(tags=[str(n < count)]) for n in range(2 * count)])
    assert len(erelong.cancel_tagged("False")) == count


def erase(count: int) -> None:
    """Twice the jobs are enqueued, and half are erased by their tag."""
    erelong.enqueue_all([Work(number=n).set(tags=[str(n < count)]) for n in range(2 * count)])
    assert len(erelong.erase(tag="False").jobs) == count


def cron(count: int) -> None:
    """One tick at which `count` classes fall due."""
    for number in range(count):
        fields = {"__annotations__": {"number": int}, "number": number, "__module__": __name__}
        type(f"Tick{number}", (Work,), fields, cron=Cron("* * * * *"))
    with time_machine.travel(datetime.now(UTC) - timedelta(minutes=1)):
        recurring.enqueue_due()
    recurring.enqueue_due()


def schedules(count: int) -> None:
    """Saving them, and then one tick at which they all fall due."""
    with time_machine.travel(datetime.now(UTC) - timedelta(minutes=1)):
        for number in range(count):
            erelong.schedule(f"user:{number}", Work(number=number), Cron("* * * * *"))
    with mock.patch.object(feature, "_QUEUES", ("default",)):  # the one queue that is served here
        feature.hand_out()


def reschedule(count: int) -> None:
    for handle in erelong.enqueue_all([Work(number=n).set(delay=86_400) for n in range(count)]):
        assert handle.reschedule(delay=0)


def chain(count: int) -> None:
    erelong.chain(*(Work(number=n) for n in range(count))).enqueue()


def batch(count: int) -> None:
    members = (Work(number=n) for n in range(1, count))
    erelong.batch(members, on_success=Work(number=0)).enqueue()


def checkpoints(count: int) -> None:
    Resumable(number=count).enqueue()


def _to_the_end(enqueue: Callable[[int], None], count: int) -> None:
    with measured():
        enqueue(count)
        drain()
    assert_each_ran_once(count)
    at_rest = {"succeeded", "cancelled", "schedules", "attachments", "windows"}
    assert set(aws.ask("states")) <= at_rest, aws.ask("states")
