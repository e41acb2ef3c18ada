"""A backlog of jobs behind a concurrency or rate limit. Each invocation has its own process."""

import functools
import multiprocessing
import time
from concurrent.futures import Future, ProcessPoolExecutor, wait
from itertools import accumulate

import erelong
from benchmarks.entrants import work
from benchmarks.entrants.erelong_jobs import Work
from benchmarks.entrants.erelong_meter import measured, reading
from benchmarks.entrants.harness import aws
from benchmarks.standin.remote import QUEUE
from erelong import Limit, Rate
from erelong.features.rate_limit import turns
from erelong.handlers import consumer
from erelong.store import ledger
from erelong.util import clock

Run = tuple[int, float, float]  # a job's number, and when it began and ended

_runs: list[Run] = []


class Counted(Work):
    def perform(self) -> None:
        began = time.monotonic()
        super().perform()
        _runs.append((self.number, began, time.monotonic()))


class LimitOfOne(Counted, concurrency=Limit(1)): ...


class LimitOfTen(Counted, concurrency=Limit(10)): ...


class LimitOfHundred(Counted, concurrency=Limit(100)): ...


class FastRate(Counted, rate_limit=Rate(12_000, per=60)): ...


class BusyRate(FastRate):
    """It has been running at its full rate for the last minute."""


def run(kind: str, count: int, ms: int, invocations: int, batch: int) -> dict[str, float]:
    runs: list[Run] = []

    def case() -> None:
        pool = _processes(invocations)
        erelong.enqueue_all([globals()[kind](number=n, ms=ms) for n in range(count)])
        if kind == "BusyRate":
            _use_up_the_last_minute()
        with measured():
            runs.extend(_drain(pool, invocations, batch))

    found = reading(case)
    assert sorted(number for number, _, _ in runs) == list(range(count)), f"{len(runs)} runs"
    changes = sorted(change for _, began, ended in runs for change in ((began, 1), (ended, -1)))
    return {**found, "at once": max(accumulate(change for _, change in changes))}


@functools.cache
def _processes(count: int) -> ProcessPoolExecutor:
    """Forked after the slow imports, so that each starts warm."""
    consumer.prepare()
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"))
    pool.submit(int).result()
    return pool


def _drain(pool: ProcessPoolExecutor, invocations: int, batch: int) -> list[Run]:
    runs: list[Run] = []
    running: set[Future[list[Run]]] = set()
    while running or aws.ask("depth"):
        while len(running) < invocations and (messages := aws.ask("take", QUEUE, batch)):
            running.add(pool.submit(_invoke, messages))
        time.sleep(0.005)
        ended, running = wait(running, timeout=0)
        runs += [one for invocation in ended for one in invocation.result()]
    return runs


def _invoke(messages: list[dict[str, str]]) -> list[Run]:
    _runs.clear()
    work.done.clear()
    # It may hand back the message of a woken job that another invocation is already running.
    consumer.handler(work.sqs_event(messages), work.Context())
    return _runs


def _use_up_the_last_minute() -> None:
    spec = BusyRate._spec
    assert spec.rate_limit
    began, windows = clock.now() - clock.MINUTE, []
    for window in turns.windows_of(
        spec.rate_limit.count, clock.span(spec.rate_limit.per), spec.digest(None)
    ):
        for number in range(window.count):
            window = window.started(began + number * window.per // window.count)
        windows.append(window)
    ledger.overwrite(windows)
