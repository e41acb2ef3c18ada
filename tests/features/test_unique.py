from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import pydantic
import pytest

from erelong import EnqueueError, Job, Snooze, enqueue_all
from erelong.util import threads

ran = []


class Sync(Job, unique_for=timedelta(minutes=10), max_attempts=1):
    account: int
    fields: set[str] = set()
    extra: dict[str, int] = {}

    def perform(self):
        ran.append(self.account)
        if self.account < 0:
            raise ValueError


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()


def test_a_second_enqueue_returns_the_first_jobs_handle_until_it_ends(stack):
    first = Sync(account=1).enqueue()
    second, other, repeat = enqueue_all([Sync(account=1), Sync(account=2), Sync(account=2)])
    assert (second, second.created, repeat, repeat.created) == (first, False, other, False)
    stack.drain()
    assert Sync(account=1).enqueue().created
    stack.drain()
    assert sorted(ran) == [1, 1, 2]


def test_the_order_of_a_dict_or_a_set_does_not_matter(jobs):
    names = [f"field-{n}" for n in range(50)]
    one = Sync(account=1, fields=set(names), extra={"a": 1, "b": 2}).enqueue()
    assert Sync(account=1, fields={*reversed(names)}, extra={"b": 2, "a": 1}).enqueue() == one


@pytest.mark.parametrize("key", ["account", lambda job: {"id": job.account}])
def test_a_job_can_choose_its_key(jobs, key):
    class Keyed(Sync, unique_key=key):
        pass

    assert Keyed(account=1, extra={"a": 1}).enqueue() == Keyed(account=1).enqueue()
    assert Keyed(account=2).enqueue().created
    assert Sync(account=1).enqueue().created


def test_a_job_whose_lock_expired_does_not_free_its_successors(stack):
    class Slow(Sync):
        def perform(self):
            ran.append(self.account)
            if len(ran) == 1:
                raise Snooze(timedelta(minutes=12))

    a = Slow(account=1).enqueue()
    stack.travel(timedelta(minutes=11))
    b = Slow(account=1).enqueue(delay=300)
    stack.travel(timedelta(minutes=2))
    assert (a.status().state, b.created) == ("succeeded", True)
    assert Slow(account=1).enqueue() == b


def test_a_delayed_job_is_unique_while_it_waits_and_a_dead_or_cancelled_one_is_not(stack):
    waiting = Sync(account=1).enqueue(delay=timedelta(days=1))
    Sync(account=-1).enqueue()
    stack.travel(60)
    assert Sync(account=-1).enqueue().created
    stack.travel(timedelta(hours=23))
    assert Sync(account=1).enqueue() == waiting
    waiting.cancel()
    assert Sync(account=1).enqueue().created


@pytest.mark.parametrize("failing", ["SendMessage", "the record"])
def test_a_failed_enqueue_leaves_no_lock(stack, faults, failing):
    faults.fail(
        "SendMessage",
        "PutItem",
        when=lambda call: (
            "unique:" not in str(call.params)
            and (failing == "the record" or call.operation == failing)
        ),
    )
    with pytest.raises(EnqueueError):
        Sync(account=1).enqueue()
    assert Sync(account=1).enqueue().created
    assert not Sync(account=1).enqueue().created
    stack.drain()
    assert ran == [1]


def test_racing_enqueues_make_one_job(stack):
    handles = threads.each(lambda _: Sync(account=1).enqueue(), range(12))
    stack.drain()
    assert (len(set(handles)), sum(handle.created for handle in handles), ran) == (1, 1, [1])


def test_uniqueness_and_idempotency_keys_both_hold(stack):
    first = Sync(account=1).enqueue(idempotency_key="a")
    assert Sync(account=1).enqueue(idempotency_key="b") == first
    stack.drain()
    second = Sync(account=1).enqueue(idempotency_key="c")
    assert second.created
    assert [Sync(account=1).enqueue(idempotency_key=key) for key in "abc"] == [first, first, second]
    stack.drain()
    assert ran == [1, 1]


def test_a_job_never_gets_the_id_of_one_that_has_expired(stack):
    class Monthly(Sync, unique_for=timedelta(days=30)): ...

    first = Monthly(account=1).enqueue()
    stack.travel(timedelta(days=20))
    assert Monthly(account=1).enqueue().id != first.id


class Basket(pydantic.BaseModel):
    items: set[int]
    shop: pydantic.HttpUrl = pydantic.HttpUrl("https://example.com")


class Push(pydantic.BaseModel):
    keys: dict[str, str]


TOKYO = ZoneInfo("Asia/Tokyo")
NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("kind", "one", "equal", "other"),
    [
        (Decimal, Decimal("10.0"), Decimal("10.00"), Decimal("10.00000000000000000000000000001")),
        (float, 1, 1.0, 1.5),
        (datetime, NOON, NOON.astimezone(TOKYO), NOON.replace(tzinfo=None)),
        (Basket, Basket(items={0, 8}), Basket(items={8, 0}), Basket(items={0})),
        (Push, Push(keys={"a": "1"}), Push(keys={"a": "1"}), Push(keys={"a": "2"})),
        (time, time(9, tzinfo=TOKYO), time(9, tzinfo=TOKYO), time(9, tzinfo=ZoneInfo("Etc/GMT"))),
        (Any, {"a": 1}, {"a": 1.0}, {"a": "1"}),
    ],
)
def test_equal_values_give_equal_keys(jobs, kind, one, equal, other):
    class Typed(Job, unique_for=60):
        value: kind

        def perform(self): ...

    created = [Typed(value=value).enqueue().created for value in (one, equal, other)]
    assert created == [True, False, True]


def test_keys_in_one_call_are_each_looked_at_before_uniqueness(stack):
    def enqueue(*keys):
        return enqueue_all([Sync(account=1).set(idempotency_key=key) for key in keys])

    enqueue("a", "b")
    stack.drain()
    assert [handle.created for handle in enqueue("a", "b", "c")] == [False, False, True]
    stack.drain()
    assert ran == [1, 1]
