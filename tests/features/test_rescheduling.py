import json
from datetime import timedelta

import pytest

import erelong
import ordered
from erelong import InvalidJob, Job, Limit, Rate, batch, chain, current_job
from erelong.engine import blocking
from erelong.store import ledger
from terminal import Terminal

HOUR = timedelta(hours=1)
ran = []


class Remind(Job, backoff=HOUR):
    label: str = ""

    def perform(self):
        ran.append((self.label, erelong.now()))
        if self.label == "flaky" and current_job().attempt == 1:
            raise OSError


class Single(Remind, concurrency=Limit(1)): ...


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()


@pytest.mark.parametrize("first", [0, 60, 86_400])
@pytest.mark.parametrize("then", [0, 30, 7200, 200_000])
def test_a_job_runs_once_at_its_new_time(stack, first, then):
    handle, at = Remind().enqueue(delay=first), erelong.now() + timedelta(seconds=then)
    with stack.acting_as("EnqueuePolicy"):
        assert handle.reschedule(delay=5000)
        assert handle.reschedule(at=at)
    assert handle.status().available_at == at
    stack.travel(timedelta(days=3))
    assert ran == [("", at)]
    assert not ledger.record(handle.id).sweeps
    assert handle.reschedule(delay=5) is False


def test_a_retry_moves_and_a_running_or_cancelled_job_does_not(stack):
    class Selfish(Job):
        def perform(self):
            return erelong.find(current_job().id).reschedule(delay=60)

    flaky, cancelled, began = Remind(label="flaky").enqueue(), Remind().enqueue(), erelong.now()
    cancelled.cancel()
    assert Selfish().enqueue().result() is cancelled.reschedule(delay=1) is False
    assert flaky.reschedule(delay=60)
    assert flaky.status().state == "retrying"
    stack.travel(2 * HOUR)
    assert [at - began for _, at in ran] == [timedelta(0), timedelta(seconds=60)]


def test_a_sleep_is_not_cut_short(jobs):
    class Sleeper(Job):
        def perform(self):
            erelong.sleep("rest", HOUR)

    handle = Sleeper().enqueue()
    jobs.perform_enqueued(within=0)
    assert handle.reschedule(delay=0) is False
    jobs.perform_enqueued(within=HOUR / 2)
    assert handle.status().state == "scheduled"


def test_a_class_deadline_counts_from_the_new_time(jobs):
    class Prompt(Remind, deadline=60): ...

    handle = Prompt().enqueue()
    handle.reschedule(delay=HOUR)
    assert handle.result() is None


def test_a_link_still_waits_for_the_one_before_it(stack):
    began = erelong.now()
    links = [
        Remind(label="a").set(delay=HOUR),
        Remind(label="b").set(delay=HOUR),
        Remind(label="c"),
    ]
    _, second, third = chain(*links).enqueue().links
    assert second.reschedule(delay=0)
    assert third.reschedule(delay=5 * HOUR)
    assert batch([Remind().set(delay=99 * HOUR)]).enqueue().reschedule(delay=1) is False
    stack.travel(6 * HOUR)
    assert ran == [("a", began + HOUR), ("b", began + HOUR), ("c", began + 5 * HOUR)]


@pytest.mark.parametrize("delay", [5, 7200])
def test_a_job_leaves_a_concurrency_line_and_the_rest_go_on(stack, delay):
    class Holder(Job, concurrency=Limit(1, group="g")):
        def perform(self):
            handles = [Member(label=label).enqueue() for label in "ab"]
            stack.drain()
            assert "concurrency" in handles[0].status().note
            return handles[0].reschedule(delay=delay)

    class Member(Remind, concurrency=Limit(1, group="g")): ...

    began = erelong.now()
    assert Holder().enqueue().result(timeout=0)
    stack.travel(3 * HOUR)
    assert ran == [("b", began), ("a", began + timedelta(seconds=delay))]


def test_a_job_that_was_woken_for_a_slot_passes_its_turn_on(stack):
    stack.crash_next_attempt(Single(label="crashes").enqueue(), when="before")
    stack.drain()
    first = Single(label="first").enqueue()
    stack.drain()
    second = Single(label="second").enqueue()
    stack.drain()
    blocking.unblock([ledger.record(first.id)])
    with stack.acting_as("EnqueuePolicy"):
        first.reschedule(delay=HOUR)
    assert ledger.record(second.id).blocked is None


def test_a_rate_limit_still_holds(stack):
    class Slow(Remind, rate_limit=Rate(1, per=HOUR)): ...

    began, handles = erelong.now(), []
    for label in "abc":
        handles.append(Slow(label=label).enqueue())
        stack.drain()
    assert handles[1].reschedule(delay=0)
    assert handles[2].reschedule(delay=5 * HOUR)
    stack.travel(6 * HOUR)
    assert [(label, (at - began) // HOUR) for label, at in ran] == [("a", 0), ("b", 1), ("c", 5)]


def test_a_lost_answer_or_message_loses_no_job(stack, faults):
    handle = Remind().enqueue(delay=99 * HOUR)
    faults.fail("SendMessage", "SendMessageBatch", times=99)
    assert handle.reschedule(delay=60)
    faults.heal()
    stack.travel(HOUR)
    assert len(ran) == 1


def test_over_http_and_in_the_cli(stack):
    handle, terminal = Remind().enqueue(delay=HOUR), Terminal(stack)

    def post(job_id=handle.id, **body):
        with stack.acting_as("HttpEnqueuePolicy"):
            return stack.request("POST", f"/jobs/{job_id}/reschedule", json.dumps(body))

    assert post(at="2040-01-31T09:00:00Z").json()["available_at"] == "2040-01-31T09:00:00Z"
    wrong = [post(), post(delay=1, at=2e9), post(delay=-1), post(at="2040-01-31"), post(dealy=1)]
    assert {one.status for one in wrong} == {422}
    assert post("nothing", delay=1).status == 404
    terminal("reschedule", handle.id, "--delay", "1m")
    stack.travel(60)
    assert (len(ran), post(delay="PT1S").status) == (1, 409)
    assert "too late" in terminal("reschedule", handle.id, "--delay", "5", code=2).output
    with pytest.raises(InvalidJob, match="either delay or at"):
        handle.reschedule()


def test_a_deploy_that_removes_a_rate_does_not_undo_the_new_time(stack):
    began, slow = erelong.now(), type("Changing", (Remind,), {}, rate_limit=Rate(1, per=5 * HOUR))
    for label in "ab":
        handle = slow(label=label).enqueue()
        stack.drain()
    assert handle.reschedule(delay=2 * HOUR)
    type("Changing", (Remind,), {})
    stack.travel(3 * HOUR)
    assert ran == [("a", began), ("b", began + 2 * HOUR)]


def test_putting_a_job_off_again_and_again_keeps_one_message_for_it():
    with ordered.world() as world:
        handle = Remind().enqueue(delay=60)
        for _ in range(100):
            world.run(10)
            assert handle.reschedule(delay=60)
        last = erelong.now()
        world.run(60)
    assert ran == [("", last + timedelta(seconds=60))]
    assert world.calls["send"] < 30
