"""A pool's choices in simulated time: how much of its threads' time goes to jobs."""

import heapq
import itertools
import random

import pytest

from erelong.model.ports import Delivery
from erelong.worker.backlog import Backlog

SECONDS = 10


def busy_share(threads, job, request):
    backlog, rng, order = Backlog(["default"], threads), random.Random(1), itertools.count()
    [queue], free_at, events = backlog.queues, [0.0] * threads, []
    now = worked = 0

    def after_a_request(since, then, *arguments):
        heapq.heappush(
            events, (since + request * rng.uniform(0.8, 1.2), next(order), then, arguments)
        )

    def received(most):
        backlog.received(queue, most, [Delivery("", "", "default")] * most, now)

    def claimed(began):
        nonlocal worked
        end = max(now, heapq.heappop(free_at)) + job
        heapq.heappush(free_at, end)
        worked += job
        after_a_request(end, lambda: backlog.ended(began, now))

    while now < SECONDS:
        while backlog.start(now):
            after_a_request(now, claimed, now)
        while most := backlog.wanted(queue, now):
            queue.asked += most
            after_a_request(now, received, most)
        now, _, then, arguments = heapq.heappop(events)
        then(*arguments)
    return worked / threads / max(free_at)


@pytest.mark.parametrize("threads", [2, 8, 32])
@pytest.mark.parametrize("request_time", [0.005, 0.013, 0.02])
def test_quick_jobs_keep_the_threads_busy_while_the_ledger_is_written(threads, request_time):
    assert busy_share(threads, 0.05, request_time) > 0.95
