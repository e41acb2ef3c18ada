"""Jobs that sleep or wait for a signal, as the sweeper and the views see them."""

import boto3
import pytest

import erelong
from durable import job_of
from erelong import sleep, wait_for
from erelong.admin import queries
from erelong.engine.recovery import sweeper
from erelong.model import bounds
from erelong.model.states import State
from erelong.store import index, ledger
from erelong.util import clock

DAY = 86400
WAITS = {
    "sleep": lambda self: sleep("rest", 3 * DAY),
    "signal": lambda self: wait_for("go"),
    "signal or timeout": lambda self: wait_for("go", timeout=3 * DAY),
}


@pytest.mark.parametrize("wait", WAITS)
def test_the_sweeper_does_not_read_a_job_while_it_waits(jobs, monkeypatch, wait):
    handle = job_of(WAITS[wait]).enqueue()
    jobs.perform_enqueued(within=2 * DAY)
    get, reads = ledger.get, []
    monkeypatch.setattr(ledger, "get", lambda kind, key: reads.append(key) or get(kind, key))
    for duty in sweeper.duties():
        sweeper.sweep(duty)
    assert reads
    assert handle.id not in [key.partition for key in reads]
    listed = index.page(queries.lanes(State.SCHEDULED), 10).entries
    assert [entry.key.partition for entry in listed] == [handle.id]


def test_a_sleep_whose_message_is_lost_still_ends(stack):
    handle = job_of(lambda self: sleep("rest", 600)).enqueue()
    stack.travel(1)
    boto3.client("sqs").purge_queue(QueueUrl=stack.queue_url("default"))
    stack.travel(601)
    assert handle.status().state == "scheduled"
    stack.travel(1800)
    assert handle.status().state == "succeeded"


@pytest.mark.parametrize("timeout", [None, DAY])
def test_a_job_is_never_stored_as_waiting_for_a_signal_that_it_has(jobs, monkeypatch, timeout):
    def perform(self):
        try:
            return wait_for("go", timeout=timeout)
        finally:
            erelong.find(erelong.current_job().id).signal("go", 7, idempotency_key="once")

    swap, stored = ledger.swap, []

    def noting(old, new, **options):
        stored.append(swap(old, new, **options))
        return stored[-1]

    monkeypatch.setattr(ledger, "swap", noting)
    assert job_of(perform).enqueue().result(timeout=1) == 7
    assert any(record.suspended for record in stored)
    assert not any(record.waits_for for record in stored)


@pytest.mark.parametrize("state", [None, State.SCHEDULED])
def test_a_search_by_time_finds_jobs_whose_wait_has_no_end(jobs, state):
    kind = type(job_of(lambda self: wait_for("go", timeout=erelong.current_context().get("most"))))

    def found(**times):
        pages = queries.pages(queries.Filter(state=state, **times))
        return sorted(record.id for page in pages for record in page)

    before = clock.now() - 1
    endless = sorted(kind().enqueue().id for _ in range(3))
    with erelong.context(most=3 * DAY):
        timed = kind().enqueue().id
    jobs.perform_enqueued(within=60)
    now = clock.now()
    assert found(until=now) == found(since=before, until=now) == endless
    assert found(until=before) == []
    assert found(since=now + 1, until=now + 4 * clock.DAY) == [timed]
    for until in (now + 4 * clock.DAY, now + bounds.MAX_WAIT, index.FOREVER):
        assert found(until=until) == sorted([*endless, timed])
    wanted, cursor, paged = queries.Filter(state=state, until=now), "", []
    for _ in endless:
        records, cursor = queries.page(wanted, 1, cursor)
        paged += [record.id for record in records]
    assert (sorted(paged), cursor) == (endless, "")
