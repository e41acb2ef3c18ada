"""A pool has more deliveries under way than it lets jobs run."""

from datetime import timedelta

import pytest

import erelong
from erelong import Job, Limit
from erelong.engine.run import consume
from erelong.engine.run.host import Host
from erelong.store import backend, ledger
from erelong.worker import room

ran = []


class Plain(Job):
    def perform(self):
        ran.append(erelong.current_job().attempt)


class Limited(Plain, concurrency=Limit(1)):
    pass


class Urgent(Plain, deadline=timedelta(hours=1)):
    pass


class Exits(Plain, concurrency=Limit(1, key=lambda job: _interrupt())):
    pass


def _interrupt():
    raise KeyboardInterrupt


@pytest.fixture
def host(stack, monkeypatch):
    monkeypatch.setattr(room, "_PATIENCE", 0.01)
    ran.clear()
    host = Host()
    host.room = room.Threads(1, lambda: host.stopping)
    return host


def deliver(host):
    queues = backend.current().queues
    [delivery] = queues.receive("default", 1, 60, 0)
    verdict = consume.deliver(delivery, host, alone=False)
    if verdict == consume.Verdict():
        queues.delete([delivery])
    else:
        queues.hide(delivery, verdict.again_in)
    return verdict


@pytest.mark.parametrize("kind", [Plain, Limited, Urgent])
def test_a_job_that_finds_no_room_goes_back_uncharged(host, faults, kind):
    job = kind().enqueue()
    assert host.room.enter()
    writes = faults.count("PutItem")

    verdict = deliver(host)

    assert verdict.again_in == (None if kind is Plain else 0)  # the others keep their messages
    assert (ran, job.status().state, job.status().attempts) == ([], "queued", 0)
    assert job.status().started_at is None
    assert faults.count("PutItem") - writes == (2 if kind is Plain else 0)
    host.room.leave()
    deliver(host)
    assert (ran, job.status().state) == ([1], "succeeded")
    assert [host.room.enter(), host.room.enter()] == [True, False]


def test_a_job_needs_no_room_for_its_claim_or_its_outcome(host, monkeypatch):
    Plain().enqueue()
    swap, free = ledger.swap, []

    def watched(*arguments, **options):
        free.append(host.room.enter())
        host.room.leave()
        return swap(*arguments, **options)

    monkeypatch.setattr(ledger, "swap", watched)
    deliver(host)

    assert (ran, free) == ([1], [True, True])


def test_a_chain_keeps_its_room_from_link_to_link_and_then_leaves_it(host):
    erelong.chain(Plain(), Plain(), Plain()).enqueue()

    deliver(host)

    assert ran == [1, 1, 1]
    assert [host.room.enter(), host.room.enter()] == [True, False]


def test_room_is_left_however_a_delivery_ends(host):
    Exits().enqueue()

    with pytest.raises(KeyboardInterrupt):
        deliver(host)

    assert host.room.enter()


def test_no_job_enters_once_the_pool_is_closing(host):
    host.stopping = True
    assert not host.room.enter()
    host.stopping = False
    assert host.room.enter()
