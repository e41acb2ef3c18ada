import asyncio
from decimal import Decimal

import pytest

import erelong
from durable import ended, job_of
from erelong import Job, Limit, run, run_all
from erelong.admin import detail
from erelong.model.errors import ServiceError
from erelong.store import backend, ledger
from erelong.testing import crash_at_every_step
from erelong.util import clock

ran, broken = [], set()


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()
    broken.clear()


class Price(Job, max_attempts=1):
    n: int

    def perform(self) -> Decimal:
        ran.append(self.n)
        if self.n in broken:
            raise ConnectionError("down")
        return Decimal(self.n) / 10


class Tree(Job, concurrency=Limit(1), unique_for=3600):
    depth: int

    def perform(self) -> int:
        return 1 + sum(run_all("below", [Tree(depth=self.depth - 1)] * 2 * bool(self.depth)))


def test_children_start_once_and_give_typed_results_in_order(stack):
    def perform(self):
        first = run("first", Price(n=7))
        rest = run_all("rest", (Price(n=n).set(delay=60 - n) for n in range(12)))
        return repr([first, *rest])

    handle = job_of(perform, max_attempts=1).enqueue()
    with crash_at_every_step():
        stack.travel(61)
    assert handle.status().result == repr([Decimal(n) / 10 for n in (7, *range(12))])
    assert ran == [7, *reversed(range(12))]


def test_a_waiting_parent_holds_no_slot(jobs):
    handle = Tree(depth=3).enqueue()
    jobs.perform_enqueued()
    assert handle.status().result == 15


def test_children_get_the_parents_tags_and_context(jobs):
    with erelong.context(request="r7"):
        job_of(lambda self: run("one", Price(n=1).set(tags=["own"]))).enqueue(tags=["user:7"])
    jobs.perform_enqueued()
    child = jobs.all[1].record
    assert (child.tags, child.context) == (("user:7", "own"), {"request": "r7"})


def test_many_children_cost_a_few_reads_each(jobs, monkeypatch):
    get, reads = ledger.get, []
    monkeypatch.setattr(ledger, "get", lambda kind, key: reads.append(key) or get(kind, key))
    records = ledger.records
    monkeypatch.setattr(ledger, "records", lambda ids: reads.extend(ids[1:]) or records(ids))
    status = ended(jobs, lambda self: len(run_all("all", [Price(n=n) for n in range(300)])))
    assert status.result == 300
    assert len(reads) < 8 * 300


def test_redriving_a_parent_redrives_the_children_that_it_died_of(jobs):
    broken.update({1, 3})
    status = ended(jobs, lambda self: str(sum(run_all("all", [Price(n=n) for n in range(4)]))))
    assert (status.state, status.attempts, status.error.type) == ("dead", 1, "JobFailed")
    assert "ConnectionError: down" in status.error.message
    broken.clear()
    erelong.redrive(status.id)
    jobs.perform_enqueued()
    assert (erelong.find(status.id).status().result, sorted(ran)) == ("0.6", [0, 1, 1, 2, 3, 3])


def test_a_failure_that_the_parent_handled_stays_a_failure(jobs):
    def perform(self):
        try:
            return run("one", Price(n=1))
        except erelong.JobFailed as error:
            child = error.status.id
        if broken:
            raise erelong.Fail("something else")
        return child

    broken.add(1)
    status = ended(jobs, perform)
    broken.clear()
    erelong.redrive(status.id)
    jobs.perform_enqueued()
    assert (erelong.find(status.id).status().result, ran) == (jobs.all[1].record.id, [1])


def test_cancelling_a_parent_cancels_its_children_and_theirs(jobs):
    class Middle(Job):
        def perform(self):
            run("leaf", Price(n=1).set(delay=3600))

    handle = job_of(lambda self: run_all("all", [Middle(), Price(n=2).set(delay=60)])).enqueue()
    jobs.perform_enqueued(within=0)
    waiting = detail.detail(handle.id)["waiting"]
    assert (waiting["kind"], len(waiting["children"])) == ("children", 2)
    assert handle.cancel()
    assert [job.status.state for job in jobs.all] == ["cancelled"] * 4


def test_a_cancelled_child_raises_in_its_parent(jobs):
    handle = job_of(lambda self: run("one", Price(n=1).set(delay=60))).enqueue()
    jobs.perform_enqueued(within=0)
    erelong.find(jobs.all[1].record.id).cancel()
    jobs.perform_enqueued(allow_dead=True)
    assert "was cancelled" in handle.status().error.message


def test_a_childs_result_outlasts_a_slow_sibling(stack):
    slow = Price(n=2).set(delay=20 * 86400)
    handle = job_of(lambda self: str(sum(run_all("all", [Price(n=1), slow])))).enqueue()
    stack.travel(20 * 86400 + 1)
    assert handle.status().result == "0.3"


def test_a_list_that_changes_between_replays_is_an_error(jobs):
    status = ended(jobs, lambda self: run_all("all", [Price(n=n) for n in range(len(ran) + 1)]))
    assert "started 1 jobs, and has now been given 2" in status.error.message


def token() -> erelong.Sensitive[str]:
    return "hunter2-hunter2"


class FromAStep(Job):
    def perform(self) -> str:
        return erelong.step("token", token)


class FromAnArgument(Job):
    key: erelong.Sensitive[str]

    def perform(self) -> str:
        return self.key


@pytest.mark.parametrize("child", [FromAStep(), FromAnArgument(key=token())])
def test_a_childs_secret_stays_masked_when_its_parent_is_replayed(jobs, child):
    def perform(self):
        key = run("key", child)
        erelong.sleep("rest", 1)
        raise erelong.Fail(f"{key} was refused")

    status = ended(jobs, perform)
    assert "was refused" in status.error.message
    assert token() not in repr([status, detail.detail(status.id), jobs.alerts])


@pytest.mark.parametrize("kind", ["run", "wait_for"])
def test_too_many_waits_at_once_are_refused_before_the_record_is_full(jobs, kind):
    def begin(name):
        return erelong.arun(name, Price(n=1)) if kind == "run" else erelong.await_for(name)

    async def perform(self):
        waits = [begin(f"{number:0200d}") for number in range(400)]
        for error in await asyncio.gather(*waits, return_exceptions=True):
            if isinstance(error, erelong.Fail):
                raise error

    status = ended(jobs, perform)
    assert len(str(ledger.record(status.id).extra)) < 40_000
    assert "run_all" in status.error.message


def test_children_that_take_longer_to_start_than_an_attempt_has_all_start(stack, monkeypatch):
    class Slow(Price):
        def after_enqueue(self):
            clock.sleep(40)  # the local stack's clock moves instead

    monkeypatch.setattr("erelong.durable._STARTED_AT_ONCE", 2)
    job = job_of(lambda self: len(run_all("all", [Slow(n=n) for n in range(12)])), max_attempts=1)
    handle = job.enqueue()
    assert handle.result() == 12
    assert sorted(ran) == list(range(12))
    assert ledger.record(handle.id).snoozes


@pytest.mark.parametrize("refusals", [1, 30, 450])
def test_an_outage_while_children_start_never_reaches_the_parent(jobs, monkeypatch, refusals):
    def perform(self):
        try:
            return repr(run_all("prices", [Price(n=1), Price(n=2)]))
        except Exception:
            return "the other branch"

    handle = job_of(perform, max_attempts=1).enqueue()
    queues, left = backend.current().queues, iter(range(refusals))
    send = queues.send

    def refusing(queue, messages):
        for_children = any('_0"' in message.body for message in messages)
        if for_children and next(left, None) is not None:
            return dict.fromkeys(range(len(messages)), ServiceError("SQS is down."))
        return send(queue, messages)

    monkeypatch.setattr(queues, "send", refusing)
    monkeypatch.setattr(clock, "back_off", lambda seconds: None)
    jobs.perform_enqueued()
    assert next(left, None) is None
    assert handle.status().result == repr([Decimal("0.1"), Decimal("0.2")])
    assert sorted(ran) == [1, 2]


def test_a_secret_from_a_members_step_stays_masked_in_its_batchs_callback(jobs):
    class Collect(Job):
        def perform(self):
            raise erelong.Fail(f"{erelong.current_batch().results()} was refused")

    erelong.batch([FromAStep()], on_success=Collect()).enqueue()
    jobs.perform_enqueued(allow_dead=True)
    [status] = [job.status for job in jobs.all if job.status.state == "dead"]
    assert "was refused" in status.error.message
    assert token() not in repr([status, detail.detail(status.id), jobs.alerts])
