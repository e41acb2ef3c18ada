import threading
import time
from collections import Counter
from datetime import timedelta

import pytest
import time_machine

from erelong import Job, Limit, Rate, enqueue_all
from erelong.adapters import MemoryAdapter
from erelong.engine.run import consume
from erelong.engine.run.host import Host
from erelong.features.concurrency import line, slots
from erelong.model import messages
from erelong.model.ports import Outgoing
from erelong.store import backend
from erelong.util import clock, threads

lock = threading.Lock()
running, peak, starts = Counter(), Counter(), []


class Work(Job, max_attempts=1):
    tenant: str = ""
    hold: float = 0

    def perform(self):
        with lock:
            starts.append(clock.now() / clock.SECOND)
            running[self.tenant] += 1
            peak[self.tenant] = max(peak[self.tenant], running[self.tenant])
        time.sleep(self.hold)
        with lock:
            running[self.tenant] -= 1


@pytest.fixture(autouse=True)
def _clear():
    for seen in (running, peak, starts):
        seen.clear()


def deliveries_of(jobs):
    """Run them in batches of ten, side by side, and count each job's deliveries."""
    adapter, counts = MemoryAdapter(), Counter()
    with (
        time_machine.travel(2_000_000_000, tick=False) as traveller,
        backend.using(adapter.backend),
    ):
        handles = enqueue_all(jobs)
        while (at := adapter.transport.next_at()) is not None:
            traveller.move_to(max(at, clock.now()) / clock.SECOND)
            batch = list(filter(None, (adapter.transport.take(clock.now()) for _ in range(10))))
            counts.update(messages.parse(delivery.body).id for delivery in batch)
            consume.consume(batch, Host(), 10)
        assert {(h.status().state, h.status().attempts) for h in handles} == {("succeeded", 1)}
    return counts


def test_a_limit_is_reached_and_never_passed_for_each_key(stack):
    class Limited(Work, max_attempts=2, concurrency=Limit(2, key="tenant")):
        pass

    handles = enqueue_all([Limited(tenant=tenant, hold=0.15) for tenant in "ab" * 6])
    stack.drain()
    assert {handle.status().state for handle in handles} == {"succeeded"}
    assert (max(peak.values()), set(peak)) == (2, {"a", "b"})


def test_classes_in_a_group_share_a_limit():
    class One(Work, max_attempts=2, concurrency=Limit(1, group="printer")):
        pass

    class Two(One):
        pass

    deliveries_of([cls(hold=0.005) for cls in (One, Two) * 10])
    assert peak[""] == 1


def test_a_thousand_jobs_behind_a_limit_of_one_neither_spin_nor_idle():
    class Single(Work, max_attempts=2, concurrency=Limit(1)):
        pass

    counts = deliveries_of([Single(hold=0.0005) for _ in range(1000)])
    assert (peak[""], starts[-1] - starts[0]) == (1, 0)
    assert max(counts.values()) <= 2


@pytest.mark.parametrize(("count", "per", "total"), [(10, 1, 1000), (7, 60, 50), (3, 1, 50)])
def test_a_rate_is_kept_and_kept_busy_without_spinning(count, per, total):
    class Paced(Work, rate_limit=Rate(count, per=per)):
        pass

    counts = deliveries_of([Paced() for _ in range(total)])
    assert all(
        later - earlier >= per for earlier, later in zip(starts, starts[count:], strict=False)
    )
    assert starts[-1] - starts[0] <= total / count * per + 1
    assert max(counts.values()) <= 3


def test_a_rate_holds_when_booked_jobs_all_arrive_late(stack):
    class Paced(Work, rate_limit=Rate(2, per=10, key="tenant")):
        pass

    enqueue_all([Paced() for _ in range(10)])
    stack.drain()
    stack.poller("default").enabled = False
    stack.travel(120)
    stack.poller("default").enabled = True
    stack.travel(120)
    assert len(starts) == 10
    assert all(later - earlier >= 10 for earlier, later in zip(starts, starts[2:], strict=False))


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
    line.wake(slots.change(name, lambda group: group.without("owner")))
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


def test_cancelled_jobs_give_their_booked_times_back(stack):
    class Hourly(Work, rate_limit=Rate(1, per=3600)): ...

    handles = enqueue_all(Hourly() for _ in range(20))
    stack.drain()
    assert sum(handle.cancel() for handle in handles) == 19
    stack.drain()
    later = Hourly().enqueue()
    stack.travel(3600)
    assert (later.status().state, starts[1] - starts[0]) == ("succeeded", 3600)


def test_no_time_is_booked_past_a_deadline(jobs):
    class Fresh(Work, rate_limit=Rate(1, per=60), deadline=130): ...

    burst = enqueue_all(Fresh() for _ in range(60))
    jobs.perform_enqueued(within=200)
    assert Counter(one.status().state for one in burst) == {"succeeded": 3, "discarded": 57}
    later = Fresh().enqueue()
    jobs.perform_enqueued(within=0)
    assert later.status().state == "succeeded"


def test_a_raised_rate_does_not_wait_behind_old_bookings(jobs, monkeypatch):
    class Slow(Work, rate_limit=Rate(1, per=3600)): ...

    enqueue_all(Slow() for _ in range(5))
    jobs.perform_enqueued(within=0)
    monkeypatch.setattr(Slow._spec, "rate_limit", Rate(100, per=3600))
    later = Slow().enqueue()
    jobs.perform_enqueued(within=0)
    assert later.status().state == "succeeded"
