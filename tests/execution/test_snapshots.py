"""Every way to enqueue takes the arguments as they are when the job is handed over."""

import asyncio

import pytest

import erelong
from erelong import Job

ran = []


class Tally(Job):
    counts: dict[str, list[int]]

    def perform(self):
        ran.append(self.counts["n"][0])


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()


def reusing_one_job():
    job = Tally(counts={"n": [0]})
    for n in range(3):
        job.counts["n"][0] = n
        yield job
    job.counts["n"][0] = -1


def awaited_later(start):
    async def main():
        await asyncio.gather(*[start(job) for job in reusing_one_job()])

    asyncio.run(main())


def enqueued_later(make):
    for flow in [make(job) for job in reusing_one_job()]:
        flow.enqueue()


WAYS = {
    "enqueue": lambda: [job.enqueue() for job in reusing_one_job()],
    "aenqueue": lambda: awaited_later(Tally.aenqueue),
    "enqueue_all": lambda: erelong.enqueue_all(reusing_one_job()),
    "aenqueue_all": lambda: awaited_later(lambda job: erelong.aenqueue_all([job])),
    "aenqueue_all of a generator": lambda: asyncio.run(erelong.aenqueue_all(reusing_one_job())),
    "chain": lambda: enqueued_later(erelong.chain),
    "batch": lambda: erelong.batch(reusing_one_job()).enqueue(),
    "callback": lambda: enqueued_later(lambda job: erelong.batch([], on_success=job)),
}


@pytest.mark.parametrize("way", WAYS)
def test_what_the_caller_changes_afterwards_is_not_sent(jobs, way):
    WAYS[way]()
    jobs.perform_enqueued()
    assert sorted(ran) == [0, 1, 2]


def test_a_job_that_aenqueue_could_not_send_keeps_its_id(stack, faults):
    job = Tally(counts={"n": [7]})
    faults.fail("SendMessage", times=1000)
    with pytest.raises(erelong.EnqueueError):
        asyncio.run(job.aenqueue())
    faults.heal()
    handle = asyncio.run(job.aenqueue())
    stack.drain()
    assert ([record.id for record in stack.ledger.records()], ran) == ([handle.id], [7])


def test_rejected_jobs_have_the_arguments_that_they_were_yielded_with(stack, faults):
    faults.fail("SendMessageBatch", times=1000)
    with pytest.raises(erelong.EnqueueError) as refusal:
        erelong.enqueue_all(reusing_one_job())
    faults.heal()
    erelong.enqueue_all(refusal.value.rejected)
    stack.drain()
    assert sorted(ran) == [0, 1, 2]
