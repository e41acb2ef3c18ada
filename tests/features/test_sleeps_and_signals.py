import asyncio
import contextlib
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

import pytest

import erelong
from durable import ended, job_of
from erelong import Cursor, Limit, sleep, step, wait_for
from erelong.admin import detail
from erelong.model import bounds
from erelong.testing import crash_at_every_step

seen = []
DAY = 86400


@pytest.fixture(autouse=True)
def _clear():
    seen.clear()


@dataclass
class Approval:
    by: str
    amount: Decimal = Decimal(0)


@pytest.mark.parametrize("length", [0.001, 899, 3 * DAY, 800 * DAY])
def test_a_sleep_is_never_early_and_uses_no_attempt(jobs, length):
    def perform(self):
        began = step("began", erelong.now)
        sleep("rest", length)
        return (erelong.now() - began).total_seconds()

    status = ended(jobs, perform, max_attempts=1, on_crash="bury", deadline=60)
    assert (status.state, status.attempts) == ("succeeded", 1)
    assert length <= status.result < length + 60


def test_a_sleeping_job_holds_no_slot_and_says_what_it_waits_for(stack):
    job = job_of(lambda self: seen.append(1) or sleep("rest", 3 * DAY), concurrency=Limit(1))
    began, first, second = erelong.now(), job.enqueue(), job.enqueue()
    stack.travel(3 * DAY - 1)
    shown = detail.detail(second.id)
    assert (seen, shown["state"], shown["note"]) == ([1, 1], "scheduled", "sleeps")
    assert (shown["waiting"]["name"], shown["steps"][0]["state"]) == ("rest", "sleeping")
    assert shown["waiting"]["since"][:19] == began.isoformat()[:19]
    stack.travel(2)
    assert first.status().state == second.status().state == "succeeded"


def test_more_sleeps_than_a_job_may_snooze_are_no_runaway(jobs, monkeypatch):
    monkeypatch.setattr(bounds, "MAX_SNOOZES", 3)
    assert ended(jobs, lambda self: [sleep(f"s{n}", 1) for n in range(50)]).state == "succeeded"


def test_a_step_in_finally_does_not_run_while_the_job_suspends(jobs):
    def perform(self):
        try:
            with contextlib.suppress(Exception):
                sleep("rest", 60)
            seen.append("woke")
        finally:
            step("clean up", lambda: seen.append("cleaned"))

    assert (ended(jobs, perform).state, seen) == ("succeeded", ["woke", "cleaned"])


def test_swallowing_the_suspension_is_a_named_error(jobs):
    def perform(self):
        with contextlib.suppress(BaseException):
            sleep("rest", 60)

    status = ended(jobs, perform)
    assert (status.state, status.error.type) == ("dead", "SuspensionSwallowed")


def closed(coroutine):
    coroutine.close()
    return coroutine


async def forgets(self):
    await asyncio.sleep(0, closed(wait_for("go")))


async def looks_into_an_awaitable(self):
    await asyncio.sleep(0, closed(wait_for("go")).by)


@pytest.mark.parametrize(
    ("perform", "message"),
    [
        (lambda self: sleep("rest"), "needs a duration or until="),
        (lambda self: sleep(60), "The name must be text"),
        (lambda self: sleep("rest", -1), "cannot be negative"),
        (lambda self: [sleep("rest", 1) for _ in "ab"], "Two steps are named 'rest'"),
        (lambda self: step("outer", lambda: sleep("rest", 1)), "inside the step 'outer'"),
        (lambda self: wait_for("go", timeout="1h"), "timeout must be a timedelta"),
        (forgets, "did not wait for 'go'"),
        (looks_into_an_awaitable, "needs `await`"),
    ],
)
def test_a_mistake_kills_the_job_at_once_and_is_named(jobs, perform, message):
    status = ended(jobs, perform)
    assert (status.state, status.attempts) == ("dead", 1)
    assert message in status.error.message


def test_signals_are_kept_from_the_enqueue_on_and_taken_in_order_each_once(stack):
    job = job_of(lambda self: [wait_for("vote", returns=Approval).by for _ in range(4)])
    handle = job.enqueue(delay=60)
    assert handle.signal("vote", Approval("a"))
    handle.signal("other", 1)
    for _ in range(2):
        assert handle.signal("vote", {"by": "b"}, idempotency_key="b")
    with crash_at_every_step():
        stack.travel(DAY)
        assert handle.status().note == "waits for a signal"
        handle.signal("vote", {"by": "b"}, idempotency_key="b")
        handle.signal("vote", Approval("c" * 100_000))
        handle.signal("vote", Approval("d"))
        stack.drain()
    assert handle.status().result == ["a", "b", "c" * 100_000, "d"]
    assert handle.signal("vote", Approval("late")) is False


def test_a_timeout_is_replayed_and_a_later_signal_goes_to_the_next_wait(jobs):
    def perform(self):
        try:
            first = wait_for("go", timeout=timedelta(days=7))
        except erelong.WaitTimeout:
            first = "timed out"
        return first, wait_for("go")

    handle = job_of(perform).enqueue()
    jobs.perform_enqueued(within=7 * DAY - 5)
    assert detail.detail(handle.id)["steps"] == []
    jobs.perform_enqueued()
    handle.signal("go", 1)
    jobs.perform_enqueued()
    assert handle.status().result == ["timed out", 1]


@pytest.mark.parametrize("timeout", [None, 0, DAY])
def test_a_signal_that_comes_while_the_job_runs_is_taken_at_once(jobs, timeout):
    def perform(self):
        if not seen:
            seen.append(erelong.find(erelong.current_job().id).signal("go", 7))
        return wait_for("go", timeout=timeout)

    handle = job_of(perform).enqueue()
    jobs.perform_enqueued(within=0)
    assert handle.status().result == 7


def test_a_signal_that_comes_as_the_job_suspends_wakes_it(jobs):
    def perform(self):
        try:
            return wait_for("go", timeout=DAY)
        finally:
            erelong.find(erelong.current_job().id).signal("go", 7, idempotency_key="once")

    handle = job_of(perform).enqueue()
    jobs.perform_enqueued(within=0)
    assert handle.status().result == 7


def test_a_signal_whose_answer_is_lost_is_delivered_once(stack, faults):
    handle = job_of(lambda self: wait_for("go")).enqueue(delay=60)
    faults.fail("PutItem", after=True)
    with contextlib.suppress(erelong.ServiceError):
        handle.signal("go", idempotency_key="k")
    assert handle.signal("go", idempotency_key="k")
    assert len(detail.detail(handle.id)["signals"]) == 1


@pytest.mark.parametrize("mend", ["the job", "the sender"])
def test_a_value_of_the_wrong_type_is_an_error_and_is_not_lost(jobs, mend):
    kinds = [Approval]
    handle = job_of(lambda self: repr(wait_for("approval", returns=kinds[-1]))).enqueue()
    handle.signal("approval", {"by": 7})
    jobs.perform_enqueued(allow_dead=True)
    assert "'approval' does not fit" in handle.status().error.message
    [kept] = detail.detail(handle.id)["signals"]
    assert (kept["value"], kept["problem"]) == ({"by": 7}, "value.by: expected str, got int.")
    erelong.redrive(handle)
    if mend == "the job":
        kinds.append(dict[str, int])
    else:
        jobs.perform_enqueued()
        handle.signal("approval", Approval("ann"))
    jobs.perform_enqueued()
    assert handle.status().result == repr({"by": 7} if mend == "the job" else Approval("ann"))


def test_a_job_that_died_of_a_wrong_value_keeps_the_right_one_for_its_redrive(jobs):
    handle = job_of(lambda self: wait_for("approval", returns=Approval).by).enqueue()
    handle.signal("approval", 7)
    jobs.perform_enqueued(allow_dead=True)
    assert handle.signal("approval", Approval("ann"))
    assert handle.status().state == "dead"
    erelong.redrive(handle)
    assert handle.result() == "ann"
    assert not handle.signal("approval", Approval("bob"))


def test_a_value_that_cannot_be_sent_is_refused(jobs):
    handle = job_of(lambda self: None).enqueue()
    with pytest.raises(erelong.InvalidJob, match="The signal 'go' cannot be sent"):
        handle.signal("go", [print])


@pytest.mark.parametrize("size", [30, 300, 20_000])
def test_a_mailbox_holds_its_stated_number_of_signals_whatever_their_size(jobs, size):
    handle = job_of(lambda self: None).enqueue()
    for _ in range(bounds.MAX_SIGNALS):
        assert handle.signal("payment confirmed", Approval("x" * size))
    with pytest.raises(erelong.MailboxFull, match="with 500 signals"):
        handle.signal("payment confirmed", None)


def test_a_full_mailbox_refuses_the_sender_and_other_tagged_jobs_get_the_signal(jobs):
    job = job_of(lambda self: [wait_for("n") for _ in range(bounds.MAX_SIGNALS)][-1])
    full, other = job.enqueue(tags=["user:7"]), job.enqueue(tags=["user:7"])
    for number in range(bounds.MAX_SIGNALS):
        full.signal("n", number)
    with pytest.raises(erelong.MailboxFull, match=full.id):
        erelong.signal_tagged("user:7", "n", -1)
    jobs.perform_enqueued()
    assert full.status().result == bounds.MAX_SIGNALS - 1
    assert erelong.signal_tagged("user:7", "n", -2) == [other.id]
    jobs.perform_enqueued()
    assert [one["value"] for one in detail.detail(other.id)["steps"]] == [-1, -2]


def test_a_loop_that_a_cursor_skips_takes_each_signal_once(jobs):
    def perform(self):
        cursor = Cursor("items", [])
        opening = wait_for("open")
        while len(cursor.value) < 3:
            cursor.save([*cursor.value, wait_for("item")])
        return [opening, *cursor.value]

    handle = job_of(perform).enqueue()
    handle.signal("open", "go")
    with crash_at_every_step():
        for item in "abc":
            handle.signal("item", item)
            jobs.perform_enqueued()
    assert handle.status().result == ["go", "a", "b", "c"]


def test_asking_for_the_result_of_a_job_that_waits_for_a_signal_does_not_hang(jobs):
    handle = job_of(lambda self: wait_for("go")).enqueue()
    with pytest.raises(TimeoutError):
        handle.result()
