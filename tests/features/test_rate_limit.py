from collections import Counter
from datetime import timedelta

import pytest
import time_machine

from erelong import Job, Rate, enqueue_all
from erelong.adapters import MemoryAdapter
from erelong.engine.run import consume
from erelong.engine.run.host import Host
from erelong.features.rate_limit import turns
from erelong.model import messages
from erelong.store import backend
from erelong.util import clock

starts = []


class Work(Job, max_attempts=1):
    tenant: str = ""

    def perform(self):
        starts.append(clock.now() / clock.SECOND)


@pytest.fixture(autouse=True)
def _clear():
    starts.clear()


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


def deploy(**options):
    class Geocode(Work, max_attempts=2, **options): ...

    return Geocode


@pytest.mark.parametrize("release", [{}, {"rate_limit": Rate(100, per=60)}])
def test_a_raised_or_removed_rate_frees_its_booked_jobs_within_the_hour(fleet, release):
    Geocode = deploy(rate_limit=Rate(1, per=timedelta(days=1)))
    fleet.call(lambda: enqueue_all(Geocode() for _ in range(20)))
    fleet.run(5)
    fleet.sweep()
    assert len(starts) == 1
    deploy(**release)
    for _ in range(4):
        fleet.run(300)
        fleet.sweep()
    assert len(starts) == 20


def test_a_rate_that_is_split_between_windows_is_reached_and_kept(fleet):
    Geocode = deploy(rate_limit=Rate(300, per=2))
    fleet.invocations = 25
    fleet.call(lambda: enqueue_all(Geocode() for _ in range(900)))
    fleet.run(1.5)
    assert len(starts) >= 290
    fleet.run(8)
    assert len(starts) == 900
    assert all(late - early > 1.95 for early, late in zip(starts, starts[300:], strict=False))
    assert max(fleet.units.values()) < 500


def test_a_job_keeps_its_turn_when_the_one_before_it_began_late(stack):
    class Slow(Work, rate_limit=Rate(1, per=600)): ...

    handles = [Slow().enqueue(delay=n) for n in range(5)]
    stack.travel(590)
    stack.poller("default").enabled = False
    stack.travel(40)
    stack.poller("default").enabled = True
    stack.travel(1900)
    assert [start - starts[0] for start in starts] == [0, 630, 1230, 1830, 2430]
    ended = [handle.status().finished_at for handle in handles]
    assert ended == sorted(ended)


def test_a_message_that_comes_twice_uses_one_turn(jobs):
    def take(**booking):
        return turns.take(1, clock.HOUR, "rate", deadline=0, host="", **booking)

    first, twin = (take(booked="rate", booking="a") for _ in range(2))
    assert (first.at, twin.at) == (0, 0)
    assert take(booked="rate", booking="b").at >= clock.now() + clock.HOUR - clock.MINUTE


def test_the_turn_lasts_a_period_from_the_later_of_the_two_messages(jobs):
    def take(booking):
        return turns.take(
            1, clock.HOUR, "rate", booked="rate", booking=booking, deadline=0, host=""
        )

    with time_machine.travel(2_000_000_000, tick=False) as time:
        take("a")
        time.shift(1)
        take("a")
        assert take("b").at == clock.now() + clock.HOUR
