from datetime import timedelta

import erelong
from erelong import Job, Rate, enqueue_all
from erelong.admin import detail, queues
from terminal import Terminal


class Note(Job, backoff=600):
    fails: bool = False

    def perform(self):
        if self.fails:
            raise ValueError


def test_delayed_counts_the_jobs_that_wait_for_a_time_and_not_messages(stack):
    Note(fails=True).enqueue()
    stack.drain()
    enqueue_all(Note().set(delay=60) for _ in range(19))
    enqueue_all(Note().set(delay=timedelta(days=2)) for _ in range(55))
    Note().enqueue(delay=60).cancel()
    queues.pause("low")  # which leaves a delayed marker
    shown = Terminal(stack).json("queues")["queues"]
    assert {one["name"]: one["delayed"] for one in shown} == {"high": 0, "default": 75, "low": 0}


def test_delayed_says_when_it_has_not_counted_them_all(stack, monkeypatch):
    monkeypatch.setattr(queues, "_COUNTED", 5)
    enqueue_all(Note().set(delay=60) for _ in range(6))
    assert "5+" in Terminal(stack)("queues").stdout


def test_every_waiting_job_says_why(stack):
    class Paced(Note, rate_limit=Rate(1, per=3600)): ...

    class Sleeper(Job):
        def perform(self):
            erelong.sleep("rest", 3600)

    retrying, sleeping = Note(fails=True).enqueue(), Sleeper().enqueue()
    Paced().enqueue()
    stack.drain()
    paced = Paced().enqueue()
    stack.drain()
    queues.pause("low")
    chain = erelong.chain(Note().set(queue="low"), Note()).enqueue()
    expected = {
        retrying.id: "waits until its next attempt",
        sleeping.id: "sleeps",
        paced.id: "rate limit",
        chain.links[0].id: "its queue is paused",
        chain.links[1].id: "waits for another job",
        Note().enqueue(delay=60).id: "waits until it is due",
        Note().enqueue(delay=60, queue="low").id: "waits until it is due, and its queue is paused",
        Note().enqueue().id: "waits for a free consumer",
    }
    cli = Terminal(stack)
    listed = {job["id"]: job["note"] for job in cli.json("jobs")["jobs"]}
    for job_id, reason in expected.items():
        assert reason in listed[job_id]
        assert detail.detail(job_id)["note"] == listed[job_id]
        assert reason in cli("show", job_id).stdout
    queues.resume("low")
    assert "paused" not in detail.detail(chain.links[0].id)["note"]
