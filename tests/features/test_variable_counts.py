"""A `Limit` or a `Rate` whose count is a function of the job."""

import json
import threading
import time
from collections import Counter

import pytest

import ordered
from erelong import Job, Limit, Rate, enqueue_all
from erelong.engine.run import consume
from erelong.engine.run.host import Host
from erelong.util import clock
from terminal import Terminal

lock, plans = threading.Lock(), {}
running, peak, starts = Counter(), Counter(), []


class Work(Job, max_attempts=2):
    tenant: str
    n: int = 0

    def perform(self):
        with lock:
            starts.append((self.tenant, self.n, clock.now() // clock.SECOND - 2_000_000_000))
            running[self.tenant] += 1
            peak[self.tenant] = max(peak[self.tenant], running[self.tenant])
        self.hold()
        with lock:
            running[self.tenant] -= 1

    def hold(self): ...


class Export(Work, concurrency=Limit(lambda job: plans[job.tenant], key="tenant")):
    def hold(self):
        """Until its plan is full, and a little longer so that one job too many would show."""
        give_up = time.monotonic() + 5
        while peak[self.tenant] < plans[self.tenant] and time.monotonic() < give_up:
            time.sleep(0.005)
        time.sleep(0.02)


class Call(Work, rate_limit=Rate(lambda job: plans[job.tenant], per=60, key="tenant")): ...


@pytest.fixture
def world():
    for seen in (plans, running, peak, starts):
        seen.clear()
    with ordered.world() as made:
        yield made


def side_by_side(world):
    transport = world.adapter.transport
    while batch := list(filter(None, (transport.take(clock.now()) for _ in range(50)))):
        consume.consume(batch, Host(), 50)


def test_each_tenant_reaches_its_own_limit_and_never_passes_it(world):
    plans.update(free=1, team=3, large=12)
    enqueue_all(Export(tenant=name) for name, count in plans.items() for _ in range(count + 4))
    side_by_side(world)
    assert (peak, len(starts)) == (plans, 28)


@pytest.mark.parametrize(("before", "after"), [(1, 4), (12, 2)])
def test_a_changed_plan_applies_to_the_next_jobs(world, before, after):
    for count in (before, after):
        plans.update(a=count)
        peak.clear()
        enqueue_all(Export(tenant="a") for _ in range(14))
        side_by_side(world)
        assert peak == {"a": count}
    assert len(starts) == 28


def test_jobs_of_one_key_with_different_counts_all_run(world):
    beside = []

    class Mixed(Work, concurrency=Limit(lambda job: job.n)):
        def hold(self):
            beside.append(self.n)
            time.sleep(0.005)

    handles = enqueue_all(Mixed(tenant="a", n=(1, 3, 15)[n % 3]) for n in range(45))
    side_by_side(world)
    assert {(h.status().state, h.status().attempts) for h in handles} == {("succeeded", 1)}
    assert Counter(beside) == {1: 15, 3: 15, 15: 15}
    assert peak["a"] <= 15


def test_each_tenant_has_its_own_rate(world):
    plans.update(free=1, team=3)
    enqueue_all(Call(tenant=name) for name in plans for _ in range(6))
    world.run(600)
    for name, count in plans.items():
        times = [at for tenant, _, at in starts if tenant == name]
        assert (len(times), times.count(0)) == (6, count)
        assert all(b - a >= 60 for a, b in zip(times, times[count:], strict=False))


def test_a_larger_plan_speeds_up_the_jobs_that_have_booked_their_times(world):
    plans.update(grows=1, stays=1, gone=1)
    enqueue_all(Call(tenant=name) for name in plans for _ in range(60))
    world.run(30)
    plans.update(grows=10)
    del plans["gone"]
    world.sweep()
    plans.update(gone=1)
    world.run(420)
    assert Counter(name for name, *_ in starts) == {"grows": 60, "stays": 8, "gone": 8}
    times = [at for name, _, at in starts if name == "grows"]
    assert all(b - a >= 60 for a, b in zip(times, times[10:], strict=False))


@pytest.mark.parametrize("kind", [Export, Call])
@pytest.mark.parametrize("count", [0, None, "3", 2.5, KeyError])
def test_a_bad_count_fails_the_attempt_and_says_why(world, kind, count):
    plans.update({} if count is KeyError else {"a": count})
    handle = kind(tenant="a").enqueue()
    world.run()
    [error] = handle.status().errors
    assert (starts, handle.status().state) == ([], "retrying")
    assert error.type == "KeyError" if count is KeyError else "whole number" in error.message
    plans.update(a=1)
    world.run(60)
    assert handle.status().state == "succeeded"


def test_the_list_of_classes_shows_it(stack):
    assert "a variable number at once for each key" in Terminal(stack)("classes").stdout
    assert '"variable"' in json.dumps(stack.request("GET", "/openapi.json").json())
