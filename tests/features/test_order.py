import contextlib
import itertools
import threading
import time
from collections import Counter

import pytest

import erelong
import ordered
from erelong import EnqueueError, Fail, InvalidDefinition, Job, Retry, Snooze, enqueue_all
from erelong.admin import held
from erelong.engine import actions, pauses
from erelong.engine.run import consume
from erelong.engine.run.host import Host
from erelong.execution.ordering import InOrder
from erelong.model import transitions
from erelong.store import ledger
from erelong.util import clock, threads
from ordered import Died

runs, troubles = [], {}


class Base(Job, backoff=5):
    n: int
    customer: str = "a"
    shop: str = "s"

    def perform(self):
        runs.append((self.customer, self.n))
        if trouble := troubles.get(self.n):
            raise trouble.pop(0)


class Hook(Base, order=InOrder(key="customer")): ...


@pytest.fixture
def world():
    runs.clear()
    troubles.clear()
    with ordered.world() as made:
        yield made


def seen(customer="a"):
    return [n for key, n in runs if key == customer]


def record(handle):
    return ledger.record(handle.id)


def dead_head(world, kind=Hook, count=4):
    troubles[0] = [Fail("no")]
    handles = enqueue_all([kind(n=n) for n in range(count)])
    world.run()
    return handles


def test_order_holds_through_retries_and_snoozes_while_other_keys_go_on(world):
    troubles.update({1: [OSError(), Retry(after=3600)], 2: [Snooze(60)]})
    for n in range(4):
        Hook(n=n).enqueue()
        Hook(n=10 + n, customer="b").enqueue()
    world.run()
    assert (seen(), seen("b")) == ([0, 1], [10, 11, 12, 13])
    world.run(4000)
    assert seen() == [0, 1, 1, 1, 2, 2, 3]


def test_a_long_line_runs_as_listed_from_one_message_and_leaves_nothing_behind(world):
    enqueue_all(Hook(n=n) for n in range(450))
    for n in range(450, 500):
        Hook(n=n).enqueue()
    rows = world.adapter.table.rows.values()
    assert max(len(row.body) for row in rows if row.key.partition.startswith("order:")) < 1000
    assert world.calls["send"] == 51
    world.run()
    assert seen() == list(range(500))
    assert world.calls["send"] == 51
    world.shift(2 * 86_400)
    world.sweep()
    assert world.lasting() == set()


def test_a_job_in_a_long_line_costs_three_writes_and_one_read(world):
    enqueue_all(Hook(n=n) for n in range(320))
    world.calls.clear()
    world.run()
    assert world.calls["put"] <= 3.1 * 320
    assert world.calls["get"] + world.calls["partition"] <= 1.2 * 320


def test_the_producers_clocks_have_no_part_in_the_order(world):
    for n, shift in enumerate((0, -3600, 7200, -10 * 86_400)):
        world.shift(shift)
        Hook(n=n).enqueue()
    world.run(11 * 86_400)
    assert seen() == [0, 1, 2, 3]


def test_racing_producers_and_consumers_keep_each_producers_order_and_never_overlap(world):
    running, overlaps = threading.Lock(), []

    class Slow(Base, order=InOrder()):
        def perform(self):
            overlaps.append(not running.acquire(blocking=False))
            super().perform()
            time.sleep(0.001)
            running.release()

    def produce(name):
        for n in range(0, 30, 3):
            Slow(n=n, customer=name).enqueue()
            enqueue_all([Slow(n=n + 1, customer=name), Slow(n=n + 2, customer=name)])

    world.before = lambda *call: time.sleep(0)
    producing = threads.spawn(lambda: threads.each(produce, "abcd"))
    transport = world.adapter.transport
    while not producing.wait(0) or (transport.next_at() or 1e30) <= clock.now():
        batch = list(filter(None, (transport.take(clock.now()) for _ in range(10))))
        consume.consume(batch, Host(), 10)
    producing.result()
    assert [seen(name) for name in "abcd"] == [list(range(30))] * 4
    assert not any(overlaps)


def test_a_group_spans_classes_and_queues_and_each_job_runs_on_its_own_queue(world):
    class Created(Base, order=InOrder(key="customer", group="hooks")): ...

    class Paid(Base, queue="high", order=InOrder(key="customer", group="hooks")): ...

    enqueue_all([Created(n=0), Paid(n=1), Paid(n=2), Created(n=3)])
    by_queue = []
    while delivery := world.adapter.transport.take(clock.now()):
        world.adapter.deliver(delivery)
        by_queue.append((delivery.queue, seen()))
    assert by_queue == [("default", [0]), ("high", [0, 1, 2]), ("default", [0, 1, 2, 3])]


def test_a_thread_does_not_go_on_in_a_paused_queue(world):
    enqueue_all([Hook(n=0), Hook(n=1)])
    pauses.mark("default")
    world.adapter.deliver(world.adapter.transport.take(clock.now()))
    assert seen() == [0]
    world.run()
    assert seen() == [0, 1]


def test_a_delayed_job_keeps_its_place_and_is_never_early(world):
    enqueue_all([Hook(n=0), Hook(n=1).set(delay=100), Hook(n=2), Hook(n=3).set(delay=50)])
    world.run(99)
    assert seen() == [0]
    world.run(1)
    assert seen() == [0, 1, 2, 3]


def test_a_dead_job_holds_its_key_and_its_alert_counts_those_behind(world):
    troubles[0] = [Fail("no")]
    handles = enqueue_all([Hook(n=n) for n in range(5)])
    handles[2].cancel()
    world.run(3600, sweeping=True)
    assert seen() == [0]
    [alert] = world.adapter.alerts
    assert "3 jobs wait behind it" in alert.text
    assert f"erelong skip --stack test {handles[0].id}" in alert.text
    [key] = held.keys()["keys"]
    assert (key["job"]["id"], key["behind"], key["exact"]) == (handles[0].id, 3, True)
    assert handles[1].status().note == "waits for an earlier job with the same key"
    erelong.redrive(handles[0])
    assert held.keys()["keys"] == []
    world.run()
    assert seen() == [0, 0, 1, 3, 4]


@pytest.mark.parametrize("how", ["cancel", "delete", "skip"])
def test_the_rest_go_on_when_a_dead_job_is_taken_away(world, how):
    head = dead_head(world)[0]
    if how == "cancel":
        assert head.cancel()
    elif how == "delete":
        actions.delete(record(head))
    else:
        held.skip(head.id)
    world.run()
    assert seen() == [0, 1, 2, 3]
    assert held.keys() == {"keys": [], "more": False}


def test_a_dead_job_that_is_skipped_is_redriven_at_the_back(world):
    class Lenient(Base, order=InOrder(on_dead="skip")): ...

    troubles[2] = [Snooze(60)]
    head = dead_head(world, Lenient)[0]
    assert (seen(), head.status().state, head.cancel()) == ([0, 1, 2], "dead", False)
    erelong.redrive(head)
    world.run(60)
    assert seen() == [0, 1, 2, 2, 3, 0]


def test_only_a_dead_job_in_a_line_can_be_skipped(world):
    waiting = dead_head(world)[1]
    troubles[9] = [Fail("no")]
    plain = Base(n=9).enqueue()
    world.run()
    with pytest.raises(actions.WrongState, match="only a dead job"):
        held.skip(waiting.id)
    with pytest.raises(actions.WrongState, match="holds up no other"):
        held.skip(plain.id)


def test_cancelling_a_retrying_head_lets_the_next_go_at_once(world):
    troubles[0] = [Retry(after=3600)]
    head, _ = enqueue_all([Hook(n=0), Hook(n=1)])
    world.run()
    head.cancel()
    world.run()
    assert seen() == [0, 1]


def test_the_next_job_waits_for_an_attempt_that_could_not_be_stopped(world):
    head, _ = enqueue_all([Hook(n=0), Hook(n=1)])
    ended = transitions.finished(record(head), erelong.State.DISCARDED, clock.now())
    ledger.swap(record(head), ended.but(lease_until=clock.now() + clock.MINUTE))
    world.run(59)
    assert seen() == []
    world.run(1)
    assert seen() == [1]


@pytest.mark.parametrize("times", [1, 1000])
@pytest.mark.parametrize("earlier", [0, 1])
def test_a_refused_enqueue_leaves_no_gap_and_its_second_try_keeps_the_order(world, earlier, times):
    for call in itertools.count():
        key = str(call)
        enqueue_all([Hook(n=-1, customer=key)] * earlier)
        rejected = []
        with world.failing(call, times=times) as failed:
            try:
                enqueue_all([Hook(n=n, customer=key) for n in range(60)])
            except EnqueueError as error:
                rejected = error.rejected
        enqueue_all(rejected)
        Hook(n=60, customer=key).enqueue()
        world.run()
        assert seen(key) == list(range(-earlier, 61)), failed
        if not failed:
            break
    assert call > 3


def test_a_job_behind_one_that_is_withdrawn_goes_on(world):
    def fail_the_send(name, *arguments):
        if name == "send" and arguments[1]:
            world.before = lambda *call: None
            world._lock.release()
            pauses.mark("default")
            Hook(n=1).enqueue()
            world.adapter.deliver(world.adapter.transport.take(clock.now()))
            world._lock.acquire()
            raise erelong.ServiceError("injected")

    world.before = fail_the_send
    with contextlib.suppress(EnqueueError):
        Hook(n=0).enqueue()
    world.run()
    assert seen()[-1] == 1


@pytest.mark.parametrize("keyed", [False, True])
def test_a_producer_that_dies_at_any_call_holds_nobody_up(world, keyed):
    for call in itertools.count():
        key = str(call)
        jobs = [Hook(n=n, customer=key) for n in range(3)]
        jobs = [job.set(idempotency_key=f"{key}/{job.n}") for job in jobs] if keyed else jobs
        with world.failing(call, Died, times=1000) as failed, contextlib.suppress(Died):
            enqueue_all(jobs)
        enqueue_all(jobs if keyed else [])
        Hook(n=3, customer=key).enqueue()
        world.run()
        assert seen(key) == [0, 1, 2, 3] or (seen(key) == [3] and not keyed)
        if not failed:
            break
    world.run(1800, sweeping=True)
    assert {job.state for job in world.adapter.table.records()} == {"succeeded"}
    assert max(Counter(runs).values()) == 1


def test_a_consumer_that_dies_at_any_call_keeps_the_order(world):
    for call in itertools.count():
        key = str(call)
        enqueue_all([Hook(n=n, customer=key) for n in range(3)])
        with world.failing(call, Died, times=1000) as failed, contextlib.suppress(Died):
            world.run()
        if not failed:
            break
    world.run(3600, sweeping=True)
    for key in map(str, range(call)):
        assert [n for n, _ in itertools.groupby(seen(key))] == [0, 1, 2]
    world.shift(2 * 86_400)
    world.sweep()
    assert world.lasting() <= {"sweeper"}


def test_an_id_that_is_used_again_does_not_get_its_old_place(world):
    head = dead_head(world, count=1)[0]
    first = Hook(n=1).enqueue(idempotency_key="k")
    Hook(n=2).enqueue()
    actions.delete(record(first))
    world.run()
    assert Hook(n=3).enqueue(idempotency_key="k").id == first.id
    head.cancel()
    world.run()
    assert seen() == [0, 2, 3]


def deployed(**options):
    return type("Changing", (Base,), {"__module__": __name__}, **options)


def test_a_deploy_that_removes_the_order_frees_the_jobs(world):
    dead_head(world, deployed(order=InOrder()))
    deployed()
    world.run(120, sweeping=True)
    assert sorted(seen()) == [0, 1, 2, 3]
    assert held.keys()["keys"] == []


def test_a_deploy_that_adds_an_order_puts_waiting_jobs_in_line_as_they_come_due(world):
    troubles[0] = [Snooze(60)]
    enqueue_all([deployed()(n=n).set(delay=1 + n) for n in range(3)])
    deployed(order=InOrder())
    world.run(100)
    assert seen() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    "keys", [("shop", "customer"), (lambda job: job.shop, lambda job: job.customer)]
)
def test_a_deploy_that_changes_the_key_moves_jobs_in_their_order(world, keys):
    old = deployed(order=InOrder(keys[0]))
    troubles[0] = [Fail("no")]
    head, *_ = enqueue_all([old(n=n, customer="ab"[n % 2]) for n in range(40)])
    world.run()
    deployed(order=InOrder(keys[1]))
    world.run(120, sweeping=True)
    assert (seen("a"), seen("b")) == ([0], list(range(1, 40, 2)))
    assert [key["behind"] for key in held.keys()["keys"]] == [19]
    erelong.redrive(head)
    world.run()
    assert seen("a") == [0, *range(0, 40, 2)]


def test_a_deploy_that_says_to_skip_applies_to_a_job_that_is_already_dead(world):
    dead_head(world, deployed(order=InOrder()))
    deployed(order=InOrder(on_dead="skip"))
    world.run(120, sweeping=True)
    assert seen() == [0, 1, 2, 3]


def test_the_first_release_leaves_an_ordered_job_alone(world):
    assert [record(handle).v for handle in enqueue_all([Hook(n=0), Hook(n=1)])] == [2, 2]


def test_mistakes_are_refused_when_the_class_is_defined():
    with pytest.raises(InvalidDefinition, match=r"'custmer'.*customer"):
        deployed(order=InOrder("custmer"))
    with pytest.raises(InvalidDefinition, match="order must be a"):
        deployed(order="customer")
    with pytest.raises(InvalidDefinition, match="on_dead is 'hold' or 'skip'"):
        InOrder(on_dead="drop")


def test_a_job_that_changed_after_it_was_read_ahead_does_not_stall_the_line(world):
    class Cancelling(Hook):
        def perform(self):
            super().perform()
            if self.n == 2:
                handles[3].cancel()
                world.adapter.deliver(world.adapter.transport.take(clock.now()))

    handles = enqueue_all(Cancelling(n=n).set(delay=600 * (n == 3)) for n in range(5))
    world.run()
    assert seen() == [0, 1, 2, 4]


def test_a_group_takes_an_id_as_a_number_and_as_text_for_one_key(world):
    class ByNumber(Base, order=InOrder(key=lambda job: int(job.shop), group="shops")): ...

    class ByText(Base, order=InOrder(key="shop", group="shops")): ...

    troubles[0] = [Retry(after=60)]
    enqueue_all([ByNumber(n=0, shop="7"), ByText(n=1, shop="7")])
    world.run(60)
    assert seen() == [0, 0, 1]


def test_a_jobs_requests_do_not_grow_with_the_number_of_keys(world):
    def requests_for_each_job(keys):
        world.calls.clear()
        for n in range(2 * keys):
            Hook(n=n, customer=f"{n // 2} of {keys}").enqueue()
        world.run()
        return world.calls.total() / (2 * keys)

    assert requests_for_each_job(10) >= requests_for_each_job(500)
    assert len(runs) == 1020


def test_after_a_deploy_a_job_that_comes_due_does_not_overtake_those_yet_to_move(world):
    old = deployed(order=InOrder("customer"))
    troubles[0] = [Snooze(60)]
    enqueue_all([old(n=0), old(n=1), old(n=2).set(delay=30)])
    world.run()
    deployed(order=InOrder("customer", group="hooks"))
    world.run(60)
    assert seen() == [0, 0, 1, 2]


def test_after_a_deploy_no_job_starts_beside_one_that_is_still_running(world):
    def perform(job):
        if job.n == 0:
            deployed(order=InOrder(group="hooks"))
            world.sweep()
            while delivery := world.adapter.transport.take(clock.now()):
                world.adapter.deliver(delivery)
        Base.perform(job)

    old = type("Changing", (Base,), {"__module__": __name__, "perform": perform}, order=InOrder())
    enqueue_all(old(n=n) for n in range(3))
    world.run()
    assert seen() == [0, 1, 2]


def test_a_job_is_woken_if_the_one_that_its_list_matched_ends_meanwhile(world):
    def run_the_first(name, *arguments):
        if name == "get" and arguments[0].partition.startswith("order:"):
            world.before = lambda *call: None
            world._lock.release()
            world.run()
            world._lock.acquire()

    first = Hook(n=0).set(idempotency_key="k")
    first.enqueue()
    world.before = run_the_first
    enqueue_all([first, Hook(n=1)])
    world.run()
    assert seen() == [0, 1]


def test_a_refused_job_keeps_its_place_ahead_of_one_that_an_earlier_try_left_behind(world):
    jobs = [Hook(n=n).set(idempotency_key=str(n)) for n in range(2)]

    def failing(*calls):
        def before(name, *arguments):
            if any(call in f"{name} {arguments}" for call in calls):
                raise erelong.ServiceError("injected")

        return before

    # First the one cannot be stored nor the other withdrawn, and then no message can be sent.
    for calls in (('"n":0', '"deleted"'), ("Outgoing",)):
        world.before = failing(*calls)
        with pytest.raises(EnqueueError):
            enqueue_all(jobs)
    world.before = failing()
    enqueue_all(jobs)
    world.run()
    assert seen() == [0, 1]


@pytest.mark.parametrize("busy", [False, True])
def test_a_job_that_an_outage_left_behind_joins_after_those_listed_before_it(world, busy):
    def outage(name, *arguments):
        if name == "put" and any(word in str(arguments) for word in ("order:", '"deleted"')):
            raise erelong.ServiceError("injected")

    enqueue_all([Hook(n=-1).set(delay=1800)] * busy)
    world.before = outage
    with pytest.raises(EnqueueError) as refused:
        enqueue_all([Hook(n=0).set(delay=3600), Hook(n=1).set(delay=60)])
    world.before = lambda *call: None
    world.run(3000, sweeping=True)
    enqueue_all(refused.value.rejected)
    world.run(3600, sweeping=True)
    assert seen() == [-1] * busy + [0, 1]


def test_a_skip_that_dies_at_any_call_leaves_no_line_behind(world):
    for call in itertools.count():
        head = dead_head(world, count=1)[0]
        with world.failing(call, Died, times=1000) as failed, contextlib.suppress(Died):
            held.skip(head.id)
        if "order" in record(head).extra:
            held.skip(head.id)
        for _ in range(3):
            world.shift(86_401)
            world.sweep()
        assert not {"order", "order-page"} & world.lasting(), failed
        if not failed:
            break
