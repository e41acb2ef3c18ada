"""The worker's choices, with no processes and a controlled clock."""

import types

import pytest

from erelong import Job
from erelong.engine.run.consume import Verdict
from erelong.model.ports import Delivery
from erelong.store import backend
from erelong.worker import messages
from erelong.worker.backlog import Backlog


def receive(backlog, name, there, now):
    """Ask as the pool does, from a queue that holds `there` messages. Returns how many it asked."""
    [queue] = (queue for queue in backlog.queues if queue.name == name)
    if asked := backlog.wanted(queue, now):
        queue.asked += asked
        got = [Delivery(f"{now}-{n}", "", name) for n in range(min(asked, there))]
        backlog.received(queue, asked, got, now)
    return asked


def started(backlog, now=1.05):
    return [delivery.queue for delivery in iter(lambda: backlog.start(now), None)]


def test_a_lower_queue_is_not_asked_until_the_higher_one_has_run_dry():
    backlog = Backlog(["high", "low"], threads=20)

    assert receive(backlog, "low", 100, now=1) == 0
    assert receive(backlog, "high", 100, now=1) == 10
    assert receive(backlog, "low", 100, now=1) == 0
    assert receive(backlog, "high", 3, now=1) == 10
    assert receive(backlog, "low", 100, now=1) == 7
    assert started(backlog) == ["high"] * 13 + ["low"] * 7


def test_after_a_slow_job_the_higher_queue_is_asked_first_again():
    backlog = Backlog(["high", "low"], threads=1)
    receive(backlog, "high", 0, now=1)
    receive(backlog, "low", 100, now=1)
    assert started(backlog) == ["low"]
    assert receive(backlog, "high", 0, now=59) == 0

    backlog.ended(began=1, now=60)

    assert receive(backlog, "low", 100, now=60) == 0
    assert receive(backlog, "high", 1, now=60) > 0
    assert started(backlog) == ["high"]


def test_a_pool_busy_with_slow_jobs_leaves_messages_for_other_workers():
    backlog = Backlog(["default"], threads=10)
    receive(backlog, "default", 100, now=1)
    for _ in started(backlog):
        backlog.ended(began=1, now=1.05)
    receive(backlog, "default", 100, now=1.05)
    assert len(started(backlog)) == 10

    assert receive(backlog, "default", 100, now=5) == 0


def test_quick_jobs_have_a_batch_waiting_and_it_is_given_up_if_they_turn_slow():
    backlog = Backlog(["default"], threads=10)
    receive(backlog, "default", 100, now=1)
    for _ in started(backlog):
        backlog.ended(began=1, now=1.05)

    assert [receive(backlog, "default", 100, now=1.05) for _ in range(3)] == [10, 10, 0]
    assert len(started(backlog)) == 12
    assert [len(list(backlog.unwanted(now))) for now in (2, 4)] == [0, 8]


@pytest.mark.parametrize(("threads", "took", "under_way"), [(4, 0.01, 8), (4, 1, 4), (1, 0.01, 1)])
def test_only_quick_jobs_on_several_threads_are_claimed_early(threads, took, under_way):
    backlog = Backlog(["default"], threads)
    for _ in range(100):
        receive(backlog, "default", 1, now=2)
        backlog.queues[0].deep = True
        assert backlog.start(now=2)
        backlog.ended(began=2 - took, now=2)

    while receive(backlog, "default", 100, now=2):
        pass

    assert len(started(backlog, now=2)) == under_way


def test_pausing_a_queue_gives_up_its_messages_and_lets_lower_ones_by():
    backlog = Backlog(["high", "low"], threads=10)
    receive(backlog, "high", 100, now=1)

    backlog.pause({"high"})

    assert started(backlog) == []
    assert len(list(backlog.unwanted(now=1))) == 10
    assert (receive(backlog, "high", 100, now=1), receive(backlog, "low", 100, now=1)) == (0, 10)


class Report(Job):
    def perform(self):
        pass


@pytest.fixture
def elapsed(monkeypatch):
    seconds = [0]
    monkeypatch.setattr(messages, "time", types.SimpleNamespace(monotonic=lambda: seconds[0]))
    return seconds


def test_a_message_is_let_go_before_sqs_refuses_to_hide_it_any_longer(stack, faults, elapsed):
    job = Report().enqueue()
    held = messages.Messages(hide=60)
    [delivery] = held.receive("default", 1, 0)

    for elapsed[0] in (10, 30, 10 * 3600):
        held.close()
    assert faults.count("ChangeMessageVisibility") == 2
    assert backend.current().queues.depth("default") == (0, 1, 0)

    elapsed[0] = 11.5 * 3600
    held.close()
    held.settle(delivery, Verdict(again_in=30))
    held.close()
    assert faults.count("ChangeMessageVisibility") == 2
    assert backend.current().queues.depth("default") == (0, 0, 0)

    stack.travel(3600)  # with the worker gone too, the sweeper finds the job
    assert job.status().state == "succeeded"
