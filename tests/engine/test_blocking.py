from collections import Counter
from datetime import timedelta

import time_machine

import erelong
from erelong import Job, Limit, Rate
from erelong.engine import blocking
from erelong.engine.recovery import markers, scheduler, sweeper
from erelong.model import messages
from erelong.model.states import Block
from erelong.store import ledger
from erelong.util import clock


class Note(Job):
    def perform(self): ...


def test_a_machine_whose_clock_is_behind_does_not_bring_a_jobs_time_forward(stack):
    record = blocking.block(ledger.record(Note().enqueue().id), Block("concurrency"), due=True)
    with time_machine.travel(clock.now() / clock.SECOND - 5, tick=False):
        blocking.unblock([record])
    assert ledger.record(record.id).available_at == record.available_at


def test_a_job_that_has_long_been_blocked_gets_one_message_when_it_is_woken(stack):
    class Single(Note, concurrency=Limit(1)): ...

    record = blocking.block(ledger.record(Single().enqueue().id), Block("concurrency"), due=True)
    clock.sleep(3600)
    markers.consumed_until("default", "", clock.now())
    markers.arrived("default", messages.Marker(clock.now(), ""))
    blocking.unblock([record])
    scheduler.tick()
    sent = Counter(type(messages.parse(m.body)) for m in stack.poller("default").queue._messages)
    assert sent[messages.Call] == 2  # with the one from its enqueue


def test_many_held_jobs_do_not_delay_those_that_a_deploy_has_freed(stack, monkeypatch):
    class Paced(Note, rate_limit=Rate(1, per=timedelta(days=1))): ...

    erelong.chain(Note().set(delay=timedelta(days=9)), erelong.batch([Note()] * 300)).enqueue()
    handles = erelong.enqueue_all([Paced(), Paced()])
    stack.drain()

    class Paced(Note): ...

    monkeypatch.setattr(sweeper, "_PAGE", 1)
    clock.sleep(15 * 60)
    scheduler.tick()
    assert [ledger.record(handle.id).blocked for handle in handles] == [None, None]
