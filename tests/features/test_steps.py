import asyncio
import contextlib
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

import pytest

import erelong
from durable import ended, job_of
from erelong import Cursor, Job, Sensitive, step
from erelong.admin import detail
from erelong.engine import actions
from erelong.engine.run import consume
from erelong.engine.run.host import Host
from erelong.execution import event_loop
from erelong.model import bounds, messages, transitions
from erelong.model.errors import ServiceError
from erelong.model.ports import Delivery
from erelong.store import backend, ledger
from erelong.testing import crash_at_every_step
from erelong.util import clock

seen = []


@pytest.fixture(autouse=True)
def _clear():
    seen.clear()


@dataclass
class Charge:
    amount: Decimal
    at: datetime


def charge(amount="1.10") -> Charge:
    seen.append("charged")
    return Charge(Decimal(amount), datetime(2027, 1, 1, tzinfo=UTC))


def rows(jobs):
    return [key for key in jobs._adapter.table.rows if key.partition.startswith("steps:")]


def test_a_step_gives_the_same_typed_value_at_first_and_on_each_replay(jobs):
    values = []

    def perform(self):
        values.append(step("annotated", partial(charge, "2.50")))
        values.append(
            step("given", lambda: (Decimal("0.10"), {1}), returns=tuple[Decimal, set[int]])
        )

    with crash_at_every_step():
        status = ended(jobs, perform, max_attempts=1)
    paid = Charge(Decimal("2.50"), datetime(2027, 1, 1, tzinfo=UTC))
    assert repr(values) == repr([paid, paid, (Decimal("0.10"), {1})])
    assert (status.state, status.attempts, seen) == ("succeeded", 1, ["charged"])


def opened() -> Iterator[int]:
    seen.append("ran")


@pytest.mark.parametrize("call", [(opened, {}), (charge, {"returns": threading.Thread})])
def test_a_type_that_cannot_be_stored_is_refused_before_the_work_runs(jobs, call):
    status = ended(jobs, lambda self: step("open", call[0], **call[1]))
    assert (status.state, status.attempts, seen) == ("dead", 1, [])
    assert "The value of 'open' could not be stored" in status.error.message


def test_plain_json_is_kept_whatever_the_annotation_says(jobs):
    def abstract() -> Mapping[str, int]:
        return {"a": 1}

    def unknown() -> "Missing":  # noqa: F821
        return [1]

    def either() -> list[int] | list[str] | Iterator[int]:
        return ["a"]

    def untrue() -> Decimal:
        return "1.5"

    works = abstract, unknown, either, untrue

    with crash_at_every_step():
        status = ended(
            jobs,
            lambda self: [repr(step(f.__name__, f)) for f in works],
        )
    assert status.result == ["{'a': 1}", "[1]", "['a']", "'1.5'"]


def test_large_values_are_kept_and_go_when_the_job_is_deleted(jobs):
    sizes = [20_000] * 5 + [3_000_000]

    def perform(self):
        return [
            len(step(f"s{n}", lambda size=size: seen.append(1) or "é" * size))
            for n, size in enumerate(sizes)
        ]

    with crash_at_every_step():
        status = ended(jobs, perform)
    assert (status.result, len(seen)) == (sizes, 6)
    blobs = backend.current().blobs._blobs
    assert blobs
    actions.delete(ledger.record(status.id))
    jobs.perform_enqueued()
    assert (blobs, [key.item for key in rows(jobs)]) == ({}, ["-"])
    assert ledger.record(status.id).extra == {}


def test_ten_thousand_steps_each_write_about_as_much_as_the_first(jobs, monkeypatch):
    table, sizes = jobs._adapter.table, []
    put = table.put
    monkeypatch.setattr(table, "put", lambda row, old: sizes.append(len(row.body)) or put(row, old))

    def perform(self):
        total = sum(step(f"s{n}", lambda n=n: seen.append(n) or n) for n in range(10_000))
        erelong.sleep("replay", 1)
        return total

    assert ended(jobs, perform).result == sum(range(10_000))
    assert len(seen) == 10_000
    assert max(sizes) < 4 * bounds.KIB
    assert len(sizes) < 10_500


def test_a_step_past_the_limit_is_refused_before_it_runs(jobs, monkeypatch):
    monkeypatch.setattr(bounds, "MAX_STEPS", 3)
    status = ended(jobs, lambda self: [step(f"s{n}", partial(seen.append, n)) for n in range(9)])
    assert (seen, status.state) == ([0, 1, 2], "dead")
    assert "has 3 steps, the limit" in status.error.message


def test_a_small_durable_job_makes_one_write_for_each_step_and_no_other_request(stack, faults):
    def requests(count):
        handle = job_of(
            lambda self: [step(f"s{n}", int) for n in range(count)], name=f"Of{count}"
        ).enqueue()
        faults.calls.clear()
        stack.drain()
        assert handle.status().state == "succeeded"
        return faults.count("PutItem"), faults.count(
            "GetItem", "Query", "BatchWriteItem", "DeleteItem"
        )

    plain = requests(0)
    assert requests(5) == (plain[0] + 5, plain[1])


def test_pages_and_large_values_go_when_the_record_has_expired(stack):
    handle = job_of(
        lambda self: [len(step(f"s{n}", lambda n=n: "x" * n)) for n in (5000, 50_000)]
    ).enqueue()
    stack.drain()
    record = ledger.record(handle.id)
    shelf = f"steps:{record.id}:{record.enqueued_at}"
    stack.travel(14 * 86400)
    assert len(detail.detail(handle.id)["steps"]) == 2
    stack.travel(4 * 86400)
    assert backend.current().table.partition(shelf, "", 10) == []


def test_a_deploy_may_add_remove_and_reorder_steps(jobs):
    names = ["a", "b", "c"]

    def perform(self):
        values = [step(name, lambda name=name: seen.append(name) or name) for name in names]
        erelong.sleep("deploy", 60)
        return values

    handle = job_of(perform).enqueue()
    jobs.perform_enqueued(within=0)
    names[:] = ["new", "c", "a"]
    jobs.perform_enqueued()
    assert (seen, handle.status().result) == (["a", "b", "c", "new"], names)


def test_steps_and_cursors_in_format_1_are_honoured(jobs):
    async def perform(self):
        return [step("a", charge), await step("b", lambda: asyncio.sleep(0)), Cursor("c", 0).value]

    handle = job_of(perform).enqueue()
    old = {"step:a": {"x": 1}, "async step:b": 2, "cursor:c": 3}
    ledger.update(ledger.record(handle.id), lambda record: record.but(progress=old))
    assert [one["name"] for one in detail.detail(handle.id)["steps"]] == ["a", "b"]
    jobs.perform_enqueued()
    assert (handle.status().result, seen) == ([{"x": 1}, 2, 3], [])


@pytest.mark.parametrize("when", ["in a step", "between steps"])
def test_cancel_stops_a_running_job_at_its_next_checkpoint(jobs, when):
    def perform(self):
        cancel = erelong.find(erelong.current_job().id).cancel
        step("first", cancel if when == "in a step" else int)
        cancel()
        with contextlib.suppress(BaseException):
            step("second", charge)

    status = ended(jobs, perform)
    saved = [one["name"] for one in detail.detail(status.id)["steps"]]
    assert (status.state, seen, saved) == ("cancelled", [], ["first"])


def test_a_cancel_from_another_process_is_seen_before_a_later_step_begins(jobs):
    def perform(self):
        step("first", int)
        ledger.update(ledger.record(erelong.current_job().id), lambda r: r.but(cancelling=True))
        clock.offset += clock.SECOND
        step("second", charge)

    assert (ended(jobs, perform).state, seen) == ("cancelled", [])


def test_a_job_that_is_deleted_while_it_runs_stores_no_more(jobs):
    def erased():
        own = ledger.record(erelong.current_job().id)
        ledger.update(own, lambda record: transitions.deleted(record, clock.now()))
        return "x" * 5000

    job_of(lambda self: [step("one", erased), step("two", charge)]).enqueue()
    jobs.perform_enqueued()
    assert (seen, [key for key in rows(jobs) if key.item != "-"]) == ([], [])


def test_a_stale_attempt_cannot_replace_a_later_attempts_steps(jobs):
    def overtaken():
        if not seen:
            seen.append("stale")
            own = ledger.record(erelong.current_job().id)
            later = ledger.swap(own, transitions.requeued_after_crash(own, clock.now()))
            consume.consume([Delivery("m", messages.call(later.id), "default")], Host())
            return "stale" * 1000
        return "fresh" * 1000

    def perform(self):
        value = step("big", overtaken)
        erelong.sleep("replay", 60)
        return value[:5]

    assert ended(jobs, perform).result == "fresh"


def test_async_steps_write_nothing_on_the_event_loop(jobs, monkeypatch):
    table, on_loop = jobs._adapter.table, []
    for name in ("get", "put", "partition", "put_many"):
        real = getattr(table, name)

        def watched(*args, call=real):
            on_loop.append(event_loop.running() is not None)
            return call(*args)

        monkeypatch.setattr(table, name, watched)

    class Child(Job):
        async def perform(self) -> Decimal:
            return Decimal("1.0")

    async def fetch() -> bytes:
        return b"x" * 50_000

    async def perform(self):
        data, paid = await step("fetch", fetch), await erelong.astep("charge", charge)
        await Cursor("rows", 0).asave(1)
        await erelong.sleep("rest", 60)
        erelong.sleep("without await", 60)
        answer = await erelong.wait_for("answer", returns=Decimal)
        parts = [await erelong.run("one", Child()), *await erelong.arun_all("all", [Child()])]
        return len(data), str(paid.amount + answer + sum(parts))

    handle = job_of(perform).enqueue()
    handle.signal("answer", Decimal(5))
    with crash_at_every_step():
        jobs.perform_enqueued()
    assert (handle.status().result, seen, any(on_loop)) == ([50_000, "8.10"], ["charged"], False)


@pytest.mark.parametrize(
    "wait", [partial(erelong.sleep, "s", 60), partial(erelong.wait_for, "s", timeout=60)]
)
def test_a_wait_lets_the_steps_beside_it_finish(jobs, wait):
    async def slow():
        seen.append("began")
        await asyncio.sleep(0.05)
        return 1

    async def quick():
        for number in range(3):
            await step(f"quick {number}", lambda: asyncio.sleep(0.005))

    async def perform(self):
        with contextlib.suppress(erelong.WaitTimeout):
            await asyncio.gather(step("slow", slow), quick(), wait())

    assert (ended(jobs, perform).state, seen) == ("succeeded", ["began"])


def test_a_sensitive_value_is_masked_in_views_and_errors(jobs):
    def token() -> Sensitive[str]:
        return "tok_4242424242"

    def perform(self):
        secret = step("token", token)
        step("url", lambda: f"https://x/{secret}")
        if erelong.current_job().attempt < 3:
            raise ValueError(f"refused {secret}")
        return f"used {secret}"

    shown = detail.detail(ended(jobs, perform).id)
    assert "4242424242" not in str(shown)
    assert [one["value"] for one in shown["steps"]] == ["[sensitive]", "https://x/[sensitive]"]


def test_a_replay_outlasts_an_outage_of_the_bucket(jobs, monkeypatch):
    blobs, refusals = backend.current().blobs, [ServiceError("down")] * 2
    get = blobs.get

    def flaky(key):
        if refusals:
            raise refusals.pop()
        return get(key)

    def perform(self):
        try:
            return len(step("large", lambda: "x" * 50_000))
        except Exception:
            return step("fallback", lambda: 0)

    monkeypatch.setattr(blobs, "get", flaky)
    with crash_at_every_step():
        assert (ended(jobs, perform).result, refusals) == (50_000, [])
