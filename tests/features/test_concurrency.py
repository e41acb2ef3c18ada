import asyncio
import math
from collections import Counter
from datetime import timedelta

import pytest

from erelong import Job, Limit, Rate, enqueue_all
from erelong.engine import pauses
from erelong.features.concurrency import slots, waking
from erelong.model import messages
from erelong.model.ports import Outgoing
from erelong.store import backend
from erelong.util import clock, threads

starts = []


class Work(Job, max_attempts=1):
    def perform(self):
        starts.append(clock.now())


@pytest.fixture(autouse=True)
def _clear():
    starts.clear()


def deploy(fleet, **options):
    class Export(Job, **options):
        seconds: float = 1
        tenant: str = ""

        def perform(self):
            fleet.work(self.seconds, self.tenant)

    return Export


def enqueue(fleet, jobs):
    return fleet.call(lambda: enqueue_all(jobs))


def states(handles):
    return Counter(str(handle.status().state) for handle in handles)


@pytest.mark.parametrize("count", [1, 3, 10, 11, 25])
def test_a_limit_is_reached_and_never_passed_for_each_key(fleet, count):
    Export = deploy(fleet, concurrency=Limit(count, key="tenant"))
    fleet.invocations = 1000
    handles = enqueue(fleet, [Export(seconds=5, tenant=one) for one in "ab" * 3 * count])
    fleet.run(4)
    assert fleet.running == {"a": count, "b": count}
    fleet.run(15)
    assert (states(handles), fleet.peak) == ({"succeeded": 6 * count}, {"a": count, "b": count})


@pytest.mark.parametrize("options", [{}, {"max_attempts": 1}, {"isolated": True}])
@pytest.mark.parametrize("count", [11, 25])
def test_no_job_waits_behind_a_long_one_while_a_slot_is_free(fleet, count, options):
    Export = deploy(fleet, concurrency=Limit(count), **options)
    fleet.invocations, fleet.batch = 1000, 1
    enqueue(fleet, [Export(seconds=800) for _ in range(count - 1)])
    fleet.run(5)
    handles = enqueue(fleet, [Export(seconds=0.1) for _ in range(60)])
    fleet.run(20)
    assert (states(handles), fleet.peak[""]) == ({"succeeded": 60}, count)


@pytest.mark.parametrize(("old", "new"), [(3, 1), (25, 12), (25, 3), (30, 10), (2, 25), (12, 30)])
def test_a_changed_count_holds_from_the_next_start(fleet, old, new):
    Export = deploy(fleet, concurrency=Limit(old))
    fleet.invocations = 1000
    handles = enqueue(fleet, [Export(seconds=5 + n % 7) for n in range(old + 4 * new)])
    fleet.run(3)
    deploy(fleet, concurrency=Limit(new))
    fleet.starts.clear()
    fleet.run(80)
    assert max(running for _, _, running in fleet.starts) == new
    assert states(handles) == {"succeeded": len(handles)}
    # Each slot that a lowered limit loses may wake some jobs in vain, but only once.
    assert fleet.requests.total() < 50 * len(handles) + 600 * max(old - new, 0)


@pytest.mark.parametrize(
    "release",
    [
        {},
        {"concurrency": Limit(2, key="tenant")},
        {"concurrency": Limit(2), "name": "Renamed", "aliases": ["Export"]},
    ],
    ids=["removed", "another key", "renamed"],
)
def test_waiting_jobs_follow_a_deploy(fleet, release):
    Export = deploy(fleet, concurrency=Limit(1))
    handles = enqueue(fleet, [Export() for _ in range(20)])
    fleet.run(0.5)
    deploy(fleet, **release)
    fleet.run(25)
    assert states(handles) == {"succeeded": 20}


@pytest.mark.parametrize("counts", [(1, 1), (3, 1), (25, 2)])
def test_classes_in_a_group_share_a_limit_even_with_two_counts(fleet, counts):
    class Wide(Job, concurrency=Limit(counts[0], group="printer")):
        def perform(self):
            fleet.work(0.2)

    class Narrow(Wide, concurrency=Limit(counts[1], group="printer")): ...

    handles = enqueue(fleet, [kind() for kind in (Wide, Wide, Narrow) * 20])
    fleet.run(30)
    assert states(handles) == {"succeeded": 60}
    assert fleet.peak[""] <= counts[0]
    assert fleet.requests.total() < 60 * 60


@pytest.mark.parametrize(("count", "seconds", "least_speed"), [(1, 0, 28), (10, 0.05, 100)])
def test_a_slot_passes_from_job_to_job_in_few_requests(fleet, count, seconds, least_speed):
    Export = deploy(fleet, concurrency=Limit(count))
    handles = enqueue(fleet, [Export(seconds=seconds) for _ in range(300)])
    fleet.requests.clear()
    fleet.run(300 / least_speed)
    assert states(handles) == {"succeeded": 300}
    assert fleet.requests.total() < 10 * 300
    assert fleet.requests["send"] < 5


def test_a_large_limit_spreads_its_writes(fleet):
    Export = deploy(fleet, concurrency=Limit(100))
    fleet.invocations = 25
    handles = enqueue(fleet, [Export(seconds=0.2) for _ in range(1000)])
    fleet.run(5)
    assert (states(handles), fleet.peak[""]) == ({"succeeded": 1000}, 100)
    assert max(fleet.units.values()) < 500


def test_two_busy_queues_take_turns_with_a_slot(fleet):
    Export = deploy(fleet, concurrency=Limit(1))
    by_queue = [enqueue(fleet, [Export().set(queue=q) for _ in range(100)]) for q in ("a", "b")]
    fleet.run(100)
    assert all(states(handles)["succeeded"] >= 25 for handles in by_queue)
    assert fleet.peak[""] == 1


@pytest.mark.parametrize("lag", [math.inf, 1200], ids=["paused", "lagging"])
def test_a_queue_that_is_not_consumed_holds_up_no_other(fleet, lag):
    Export = deploy(fleet, concurrency=Limit(1))
    stuck = enqueue(fleet, [Export().set(queue="low") for _ in range(5)])
    fleet.run(0.5)
    others = enqueue(fleet, [Export() for _ in range(50)])
    fleet.lag["low"] = lag
    pauses.mark("low")
    fleet.run(60)
    assert (states(stuck), states(others)) == ({"succeeded": 1, "queued": 4}, {"succeeded": 50})
    if lag < math.inf:
        pauses.clear("low")
        fleet.run(lag)
        assert states(stuck) == {"succeeded": 5}


def test_a_job_that_times_out_passes_its_slot_on(fleet):
    Export = deploy(fleet, concurrency=Limit(1), timeout=2, backoff=3600)
    handles = enqueue(fleet, [Export(seconds=seconds) for seconds in (1, 60) * 4])
    fleet.run(15)
    assert (states(handles), fleet.peak[""]) == ({"succeeded": 4, "retrying": 4}, 1)


def test_a_limit_and_a_rate_both_hold(fleet):
    Export = deploy(fleet, concurrency=Limit(2), rate_limit=Rate(5, per=10))
    handles = enqueue(fleet, [Export() for _ in range(30)])
    fleet.run(75)
    times = [at for at, _, _ in fleet.starts]
    assert (states(handles), fleet.peak[""]) == ({"succeeded": 30}, 2)
    assert all(later - earlier > 9.9 for earlier, later in zip(times, times[5:], strict=False))


def test_a_release_does_not_pay_for_cancelled_waiters(fleet):
    Export = deploy(fleet, concurrency=Limit(1))
    enqueue(fleet, [Export(seconds=100)])
    fleet.run(1)
    waiters = enqueue(fleet, [Export() for _ in range(300)])
    fleet.run(5)
    assert all(handle.cancel() for handle in waiters)
    last = enqueue(fleet, [Export()])
    fleet.run(30)
    fleet.requests.clear()
    fleet.run(100)
    assert states(last) == {"succeeded": 1}
    assert fleet.requests.total() < 30


def test_waiters_whose_key_now_raises_hold_up_no_others(fleet):
    broken = set()
    key = lambda job: 1 / (job.tenant not in broken)  # noqa: E731
    Export = deploy(fleet, concurrency=Limit(1, key=key), isolated=True, backoff=3600)
    fleet.invocations, fleet.batch = 100, 1
    enqueue(fleet, [Export(seconds=5)])
    fleet.run(1)
    failing = enqueue(fleet, [Export(tenant="gone").set(queue="low") for _ in range(10)])
    fleet.run(1)
    last = enqueue(fleet, [Export().set(queue="low")])
    fleet.run(1)
    broken.add("gone")
    fleet.run(10)
    assert (states(failing), states(last)) == ({"retrying": 10}, {"succeeded": 1})


def test_a_key_function_is_under_the_timeout(fleet):
    hangs = Limit(1, key=lambda job: fleet.work(3600, "key"))
    [handle] = enqueue(fleet, [deploy(fleet, concurrency=hangs, timeout=2, max_attempts=1)()])
    fleet.run(10)
    assert (handle.status().errors[0].type, fleet.peak[""]) == ("JobTimeout", 0)


def test_a_key_function_may_be_async(jobs):
    class Keyed(Work, concurrency=Limit(1, key="shop"), rate_limit=Rate(5, key="shop")):
        async def shop(self):
            await asyncio.sleep(0)
            return 7

    handle = Keyed().enqueue()
    jobs.perform_enqueued()
    assert handle.status().state == "succeeded"


def test_a_line_does_not_keep_a_batch_mate_from_its_turn(fleet):
    class Payment(Job, max_attempts=1):
        def perform(self): ...

    Export = deploy(fleet, concurrency=Limit(1))
    fleet.invocations = 1000
    handles = enqueue(fleet, [Export(), Payment()])
    fleet.run(0.5)
    enqueue(fleet, [Export() for _ in range(100)])
    fleet.run(10)
    assert states(handles) == {"succeeded": 2}
    assert len(fleet.starts) >= 9


def test_a_one_attempt_job_postponed_fifty_times_still_runs(jobs):
    class Single(Work, concurrency=Limit(1)):
        pass

    name = Single._spec.digest(None)
    slots.change(name, lambda group: group.taken("owner", 1, clock.now() + clock.DAY))
    handle = Single().enqueue()
    for _ in range(50):
        backend.current().queues.send("default", [Outgoing(messages.call(handle.id))])
        jobs.perform_enqueued()
    assert (handle.status().state, starts) == ("queued", [])
    waking.wake(slots.change(name, lambda group: group.without("owner")))
    jobs.perform_enqueued()
    assert (handle.status().state, handle.status().attempts) == ("succeeded", 1)


def test_a_crashed_holders_slot_comes_back_when_its_lease_ends(stack):
    class Single(Work, concurrency=Limit(1)):
        pass

    crashed = Single().enqueue()
    stack.crash_next_attempt(crashed)
    stack.drain()
    waiting = Single().enqueue()
    stack.travel(290)
    assert waiting.status().state == "queued"
    stack.travel(120)
    assert (crashed.status().state, waiting.status().state) == ("dead", "succeeded")


def test_a_cancelled_waiter_does_not_hold_up_the_line(stack):
    class Single(Work, concurrency=Limit(1)):
        pass

    stack.crash_next_attempt(Single)
    Single().enqueue()
    stack.drain()
    waiters = [Single().enqueue(delay=n) for n in (1, 2, 3)]
    stack.travel(5)
    assert all(threads.each(lambda handle: handle.cancel(), waiters[:2]))
    stack.travel(400)
    assert waiters[2].status().state == "succeeded"
    stack.travel(timedelta(hours=1))
    assert not [lane for lane, _ in stack.ledger.listed() if lane in ("slots", "parked")]


def test_a_key_that_cannot_be_computed_fails_the_attempt(jobs):
    class Broken(Work, concurrency=Limit(1, key=lambda job: 1 / 0)):
        pass

    handle = Broken().enqueue()
    jobs.perform_enqueued(allow_dead=True)
    assert (handle.status().errors[0].type, starts) == ("ZeroDivisionError", [])


def test_a_group_that_a_lowered_limit_lost_is_closed(stack):
    slots.change("lowered:10", lambda group: group.with_waiters("default", 1))
    stack.travel(timedelta(hours=1))
    assert "slots" not in dict(stack.ledger.listed())
