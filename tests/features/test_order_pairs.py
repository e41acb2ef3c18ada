"""`InOrder` and `Debounce`, each beside the other features."""

import json

import boto3
import pytest

import erelong
import ordered
from erelong import Cron, InvalidJob, Job, Limit, Rate, commits, enqueue_all
from erelong.engine import actions
from erelong.execution.ordering import Debounce, InOrder
from erelong.store import ledger
from erelong.testing import local_stack
from erelong.util import clock

runs, troubles = [], {}


class Plain(Job):
    n: int = 0
    key: str = "a"

    def perform(self):
        runs.append((self.key, self.n))
        if self.n in troubles:
            raise troubles.pop(self.n)


class Ordered(Plain, order=InOrder(key="key")): ...


class Debounced(Plain, debounce=Debounce(30, key="key")): ...


@pytest.fixture(autouse=True)
def _clear():
    runs.clear()
    troubles.clear()


@pytest.fixture
def world():
    with ordered.world() as made:
        yield made


def seen(key="a"):
    return [n for other, n in runs if other == key]


@pytest.mark.parametrize("limit", [{"concurrency": Limit(1)}, {"rate_limit": Rate(2, per=10)}])
def test_order_holds_under_a_limit_that_the_keys_share(stack, limit):
    class Limited(Ordered, **limit): ...

    troubles[1] = erelong.Retry(after=5)
    enqueue_all(Limited(n=n, key="ab"[n % 2]) for n in range(8))
    stack.travel(120)
    assert (seen("a"), seen("b")) == ([0, 2, 4, 6], [1, 1, 3, 5, 7])


def test_a_debounced_job_that_waits_for_a_rate_still_takes_the_latest_arguments(world):
    class Paced(Debounced, rate_limit=Rate(1, per=600), concurrency=Limit(1)): ...

    for n in range(3):
        Paced(n=n).enqueue()
        world.run(60)
    assert seen() == [0]
    world.run(600)
    assert seen() == [0, 2]


def test_cancelling_by_tag_takes_jobs_out_of_the_line(world):
    troubles[0] = erelong.Fail("no")
    enqueue_all(Ordered(n=n).set(tags=[f"odd:{n % 2}"]) for n in range(6))
    world.run()
    assert len(erelong.cancel_tagged("odd:0")) == 3
    world.run()
    assert seen() == [0, 1, 3, 5]


def test_a_debounced_job_has_the_latest_tags_and_context(world):
    for n in range(2):
        with erelong.context(request=n):
            handle = Debounced(n=n).enqueue(tags=[f"edit:{n}"])
    assert [len(list(erelong.tagged(f"edit:{n}"))) for n in range(2)] == [0, 1]
    assert ledger.record(handle.id).context == {"request": 1}
    assert erelong.cancel_tagged("edit:1") == [handle.id]


@pytest.mark.parametrize("kind", [Ordered, Debounced])
def test_every_message_carries_the_tenant(world, kind):
    class Fair(kind, tenant="key"): ...

    tenants = []
    world.before = lambda name, *call: name == "send" and tenants.extend(m.tenant for m in call[1])
    troubles[1] = erelong.Retry(after=5)
    enqueue_all([Fair(n=0), Fair(n=1).set(queue="low")])
    world.run(60)
    assert (seen()[-2:], set(tenants)) == ([1, 1], {"a"})


def test_a_job_that_matches_an_earlier_one_takes_no_second_place(world):
    class Unique(Ordered, unique_for=600): ...

    for jobs in ([Unique(n=n) for n in range(30)], [Unique(n=n) for n in (5, 30, 0)]):
        enqueue_all(jobs)
    for n in (1, 2, 1):
        Ordered(n=n, key="b").enqueue(idempotency_key=str(n))
    world.run()
    assert (seen("a"), seen("b")) == (list(range(31)), [1, 2])


def test_a_job_listed_after_one_that_has_already_run_is_woken(world):
    for count in (1, 3):
        enqueue_all(Ordered(n=n).set(idempotency_key=str(n)) for n in range(count))
        world.run()
    assert seen() == [0, 1, 2]


def test_a_chains_first_link_joins_at_enqueue_and_the_others_when_released(world):
    erelong.chain(Ordered(n=0), Plain(n=0, key="b").set(delay=60), Ordered(n=3)).enqueue()
    enqueue_all([Ordered(n=1), Ordered(n=2).set(delay=100)])
    world.run(100)
    assert seen() == [0, 1, 2, 3]


def test_a_batchs_callback_waits_its_turn(world):
    Ordered(n=0).enqueue(delay=60)
    erelong.batch([Plain(key="b")], on_success=Ordered(n=1)).enqueue()
    world.run(60)
    assert runs == [("b", 0), ("a", 0), ("a", 1)]


def test_flows_that_cannot_keep_the_promise_are_refused(world):
    with pytest.raises(InvalidJob, match="Ordered has an order, so it cannot be a member"):
        erelong.batch([Ordered()]).enqueue()
    for flow in (erelong.batch([Debounced()]), erelong.chain(Plain(), Debounced())):
        with pytest.raises(InvalidJob, match="Debounced has debounce, so it cannot be in"):
            flow.enqueue()
    assert world.adapter.table.rows == {}


def test_jobs_that_wait_for_a_commit_count_from_the_commit(world):
    early = commits.prepare([Ordered(n=1), Ordered(n=2), Debounced(n=1, key="b")])
    Ordered(n=0).enqueue()
    world.shift(100)
    first = Debounced(n=0, key="b").enqueue()
    world.shift(10)
    commits.send(early)
    world.run(29)
    assert (seen("a"), seen("b"), early[2].handle) == ([0, 1, 2], [], first)
    world.run(1)
    assert seen("b") == [1]


def test_run_now_cuts_a_wait_short_but_takes_no_job_out_of_its_turn(world):
    first, second = (Ordered(n=n).enqueue(delay=600) for n in range(2))
    for handle in (second, Debounced(key="b").enqueue()):
        actions.run_now(ledger.record(handle.id))
    world.run()
    assert runs == [("b", 0)]
    with pytest.raises(actions.WrongState, match="waits for an earlier job"):
        actions.run_now(ledger.record(second.id))
    actions.run_now(ledger.record(first.id))
    world.run()
    assert seen() == [0, 1]


def test_over_http(stack):
    def post(path, body, **headers):
        return stack.request("POST", path, json.dumps(body), headers)

    troubles[0] = erelong.Retry(after=5)
    batch = [{"job": "Ordered", "data": {"n": n}} for n in range(20)]
    for _ in range(2):
        post("/jobs/batch", batch, **{"Idempotency-Key": "k"})
    edits = [{"job": "Debounced", "data": {"n": n, "key": "b"}} for n in range(3)]
    assert [post("/jobs", edit).json()["created"] for edit in edits] == [True, False, False]
    refused = post("/jobs", edits[0], **{"Idempotency-Key": "edit"})
    assert "idempotency_key cannot be used with debounce" in refused.json()["detail"]
    stack.travel(30)
    assert (seen("a"), seen("b")) == ([0, *range(20)], [2])


def test_messages_sent_straight_to_a_queue(stack):
    troubles[0] = erelong.Snooze(20)
    for n in range(3):
        for job, key in (("Ordered", "a"), ("Debounced", "b")):
            body = json.dumps({"job": job, "data": {"n": n + 10 * (key == "b"), "key": key}})
            boto3.client("sqs").send_message(QueueUrl=stack.queue_url("default"), MessageBody=body)
        stack.drain()
    stack.travel(30)
    assert (seen("a"), seen("b")) == ([0, 0, 1, 2], [12])


def test_cron_ticks_run_in_order():
    ticks = []

    class Tick(Job, order=InOrder(), cron=Cron("* * * * *")):
        def perform(self):
            if not ticks and erelong.current_job().attempt == 1:
                raise erelong.Retry(after=150)
            ticks.append(clock.from_datetime(erelong.current_job().scheduled_for))

    with local_stack(cron=True) as stack:
        stack.travel(300)
    assert len(ticks) >= 4
    assert ticks == sorted(ticks)


def test_a_crash_and_a_purged_queue_keep_the_order(stack):
    handles = enqueue_all(Ordered(n=n) for n in range(4))
    stack.crash_next_attempt(handles[1], when="before")
    stack.drain()
    assert seen() == [0]
    boto3.client("sqs").purge_queue(QueueUrl=stack.queue_url("default"))
    stack.travel(3600)
    assert seen() == [0, 1, 2, 3]


def test_a_rescheduled_job_keeps_its_place(world):
    first, second, _ = enqueue_all([Ordered(n=0).set(delay=600), Ordered(n=1), Ordered(n=2)])
    assert second.reschedule(delay=100)
    assert first.reschedule(delay=10)
    world.run(99)
    assert seen() == [0]
    world.run(1)
    assert seen() == [0, 1, 2]


def test_a_debounced_job_can_be_rescheduled_and_still_takes_arguments(world):
    Debounced(n=0).enqueue().reschedule(delay=100)
    Debounced(n=1).enqueue()
    world.run(99)
    assert seen() == []
    world.run(1)
    assert seen() == [1]


def test_a_schedules_ticks_join_the_line_and_leave_it_when_it_is_removed():
    with local_stack(cron=True) as stack:
        Ordered(n=0).enqueue(delay=200)
        erelong.schedule("kept", Ordered(n=1), Cron("* * * * *"))
        erelong.schedule("removed", Ordered(n=2), Cron("* * * * *"))
        stack.travel(190)
        assert seen() == []
        erelong.unschedule("removed")
        stack.travel(20)
    assert seen()[:4] == [0, 1, 1, 1]
    assert 2 not in seen()


def test_a_debounced_job_cannot_have_a_schedule(world):
    with pytest.raises(InvalidJob, match=r"debounce.*schedule"):
        erelong.schedule("edit", Debounced(), Cron("* * * * *"))


@pytest.mark.parametrize("kind", [Ordered, Debounced])
def test_a_durable_job_holds_its_key_while_it_waits(world, kind):
    class Durable(kind):
        def perform(self):
            erelong.step("begin", lambda: runs.append(("a", self.n)))
            erelong.sleep("rest", 100)
            erelong.run_all("children", [Ordered(n=n, key=f"child {self.n}") for n in range(3)])
            runs.append(("a", erelong.wait_for("go", returns=str)))

    first = Durable(n=0).enqueue()
    world.run(60)
    second = Durable(n=1).enqueue()
    second.signal("go", "second")
    world.run(600)
    assert (seen(), seen("child 0")) == ([0], [0, 1, 2])
    first.signal("go", "first")
    world.run(600)
    assert seen() == [0, "first", 1, "second"]


def test_a_debounced_retry_that_has_saved_a_step_keeps_its_arguments(world):
    class Durable(Debounced):
        def perform(self):
            saved = erelong.step("read", lambda: self.n, returns=int)
            super().perform()
            assert saved == self.n

    troubles[0] = erelong.Retry(after=100)
    Durable(n=0).enqueue()
    world.run(31)
    last = Durable(n=1).enqueue()
    world.run(200)
    assert (seen(), last.status().attempts, last.status().state) == ([0, 0, 1], 1, "succeeded")


def test_order_holds_under_counts_that_are_functions_of_the_job(world):
    def count(job):
        return 2 if job.key == "a" else 1

    class Planned(Ordered, concurrency=Limit(count, "key"), rate_limit=Rate(count, 60, "key")): ...

    enqueue_all(Planned(n=n, key=key) for n in range(4) for key in "ab")
    world.run()
    assert (seen("a"), seen("b")) == ([0, 1], [0])
    world.run(600)
    assert seen("a") == seen("b") == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("child", "generations", "reason"),
    [(Ordered, 0, "its order puts it behind"), (Ordered, 1, "behind"), (Debounced, 0, "debounce")],
)
def test_a_child_that_could_never_run_as_asked_is_refused(world, child, generations, reason):
    class Middle(Job):
        def perform(self):
            erelong.run("child", child())

    class Parent(Plain, order=InOrder(key="key", group="Ordered")):
        def perform(self):
            erelong.run("child", Middle() if generations else child())

    parent = Parent().enqueue()
    world.run(60)
    assert parent.status().state == "dead"
    assert reason in world.adapter.alerts[0].text


def test_tasks_in_a_line_are_rescheduled_and_scheduled_under_the_fixture(jobs):
    began, minutes = erelong.now(), []

    @erelong.task(order=InOrder(key="key"))
    def hook(key: int, n: int):
        minutes.append((n, (erelong.now() - began).seconds // 60))

    handles = enqueue_all([hook.job(1, n) for n in range(3)])
    assert handles[1].reschedule(delay=600)
    assert handles[2].reschedule(delay=60)
    jobs.perform_enqueued()
    assert minutes == [(0, 0), (1, 10), (2, 10)]
    erelong.schedule("hourly", hook.job(1, 9), Cron("0 * * * *"))
    jobs.perform_enqueued(within=7200)
    assert [n for n, _ in minutes[3:]] == [9, 9]


def test_a_debounced_job_that_is_rescheduled_earlier_runs_then_and_only_then(world):
    assert Debounced(n=0).enqueue().reschedule(delay=5)
    world.run(5)
    assert seen() == [0]
    Debounced(n=1).enqueue()
    world.run(29)
    assert seen() == [0]
    world.run(600)
    assert seen() == [0, 1]


def test_a_job_that_is_rescheduled_behind_a_dead_one_waits_for_it_and_for_its_time(world):
    troubles[0] = erelong.Fail("no")
    dead, behind = enqueue_all([Ordered(n=0), Ordered(n=1)])
    world.run()
    assert behind.reschedule(delay=0)
    world.run(60)
    assert behind.reschedule(delay=100)
    erelong.redrive(dead.id)
    world.run(99)
    assert seen() == [0, 0]
    world.run(1)
    assert seen() == [0, 0, 1]


def test_ticks_behind_a_dead_job_are_called_off_by_an_edit_and_the_new_ones_run(stack):
    troubles[0] = erelong.Fail("no")
    dead = Ordered(n=0).enqueue()
    erelong.schedule("tick", Ordered(n=1), Cron("* * * * *"))
    stack.travel(130)
    erelong.schedule("tick", Ordered(n=2), Cron("* * * * *"))
    stack.travel(120)
    assert seen() == [0]
    dead.cancel()
    stack.drain()
    assert seen() == [0, 2, 2]
