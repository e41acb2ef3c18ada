import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import islice
from urllib.parse import quote
from zoneinfo import ZoneInfo

import pytest
import time_machine

import erelong
from erelong import (
    Cron,
    InvalidJob,
    Job,
    Limit,
    Sensitive,
    current_job,
    schedule,
    schedules,
    unschedule,
)
from erelong.adapters import MemoryAdapter
from erelong.engine import pauses
from erelong.execution import registry
from erelong.features.schedules import feature
from erelong.features.schedules.origin import Origin
from erelong.store import backend, ledger
from erelong.testing import local_stack
from erelong.util import clock
from terminal import Terminal

START = datetime(2030, 1, 1, 0, 30, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
HOURLY, NINE = Cron("0 * * * *"), Cron("0 9 * * *", tz="Asia/Tokyo")
ran = []


class Digest(Job):
    user: int
    price: Decimal = Decimal("1.10")
    token: Sensitive[str] = ""

    def perform(self) -> Decimal:
        ran.append((self.user, current_job().scheduled_for))
        return self.price


@pytest.fixture(autouse=True)
def _at_the_start():
    ran.clear()
    with time_machine.travel(START, tick=False):
        yield


@pytest.fixture
def stack(_at_the_start):
    with local_stack() as running:
        yield running


def hours():
    return [(user, at.hour) for user, at in ran]


def test_a_schedule_runs_at_its_local_time_until_its_end(stack):
    with stack.acting_as("EnqueuePolicy"):
        made = schedule("digest:7", Digest(user=7), NINE, until=datetime(2030, 1, 3, tzinfo=UTC))
        assert schedules() == [made]
    assert made.next_at == datetime(2030, 1, 2, tzinfo=UTC)
    stack.travel(5 * DAY)
    assert ran == [(7, datetime(2030, 1, day, tzinfo=UTC)) for day in (2, 3)]
    assert (schedules(), unschedule("digest:7")) == ([], False)


def test_the_jobs_fixture_sees_ticks_within_a_bound(jobs):
    schedule("a", Digest(user=1), HOURLY)
    jobs.perform_enqueued()
    assert ran == []
    jobs.perform_enqueued(within=3 * HOUR)
    assert hours() == [(1, 1), (1, 2), (1, 3)]
    jobs.assert_performed(count=3)


def test_the_inline_adapter_sets_its_timer_for_the_next_tick():
    adapter = MemoryAdapter(inline=True)
    with backend.using(adapter.backend), clock.skipping():
        schedule("a", Digest(user=1), HOURLY)
        assert adapter._timer.interval == 30 * 60
        clock.skip_to(clock.now() + 30 * clock.MINUTE)
        adapter._timer.function()
        adapter._timer.cancel()
    assert hours() == [(1, 1)]


def test_an_edit_or_a_removal_calls_off_the_ticks_that_wait(stack):
    stack.poller("default").enabled = False
    for user, key in enumerate(("edited", "removed", "same", "restored")):
        schedule(key, Digest(user=user), HOURLY)
    stack.travel(HOUR)
    with stack.acting_as("EnqueuePolicy"):
        schedule("edited", Digest(user=10), HOURLY)
        assert (unschedule("removed"), unschedule("removed")) == (True, False)
        with erelong.context(request="r-2"):
            schedule("same", Digest(user=2), Cron("0  *  * * *"))
        unschedule("restored")
        schedule("restored", Digest(user=3), HOURLY)
    stack.poller("default").enabled = True
    stack.travel(HOUR)
    assert sorted(hours()) == [(2, 1), (2, 2), (3, 2), (10, 2)]


def test_a_job_that_has_begun_outlives_its_schedule(jobs):
    class Drip(Digest):
        def perform(self):
            erelong.sleep("rest", HOUR / 2)
            super().perform()

    schedule("a", Drip(user=1), HOURLY)
    jobs.perform_enqueued(within=timedelta(minutes=40))
    unschedule("a")
    jobs.perform_enqueued(within=DAY)
    assert hours() == [(1, 1)]


def test_after_an_outage_only_the_latest_tick_runs_and_a_repeat_runs_nothing(jobs):
    schedule("a", Digest(user=1), HOURLY)
    schedule("b", Digest(user=2), HOURLY, until=START + 2 * HOUR)
    clock.skip_to(clock.now() + 5 * clock.HOUR)
    feature.hand_out()
    erelong.scheduling.FireSchedules(keys=["a", "b", "gone"]).enqueue()
    jobs.perform_enqueued()
    assert sorted(hours()) == [(1, 5), (2, 2)]


@pytest.mark.parametrize("after", [False, True])
def test_a_tick_is_one_job_whichever_write_fails(stack, faults, after):
    for user, part in enumerate(('"_schedule_revision"', '"expression"')):
        schedule(str(user), Digest(user=user), NINE)
        faults.fail("PutItem", times=4, after=after, when=lambda c, p=part: p in str(c.params))
        stack.travel(DAY)
        unschedule(str(user))
    assert [user for user, _ in ran] == [0, 1]


def test_a_tick_is_an_ordinary_enqueue(stack):
    class Careful(Digest, tenant="user", unique_for=DAY, concurrency=Limit(1)):
        def before_enqueue(self):
            if erelong.now().hour == 1:
                raise erelong.Halt

    stack.poller("low").enabled = False
    with erelong.context(shop="acme"):
        job = Careful(user=1, token="x" * 100_000).set(queue="low", tags=["user:1"])
        schedule("a", job, HOURLY)
    stack.travel(3 * HOUR)
    [status] = erelong.tagged("user:1")
    assert (status.queue, status.tenant, status.available_at.hour) == ("low", "1", 2)
    assert [r.context for r in stack.ledger.records() if r.id == status.id] == [{"shop": "acme"}]
    stack.poller("low").enabled = True
    assert erelong.find(status.id).result() == Decimal("1.10")


def test_a_renamed_class_runs_and_one_that_no_longer_fits_alerts(stack):
    for name in ("Renamed", "Changed", "Removed"):
        schedule(name, type(name, (Digest,), {})(user=1, token="hunter2-hunter2"), NINE)
        del registry._specs[name]

    class New(Digest, aliases=["Renamed"]): ...

    class Changed(Digest):
        user: str

    stack.travel(DAY)
    assert len(ran) == 1
    alerts = "\n".join(stack.alerts)
    assert "Changed.user: expected str" in alerts
    assert "no job named 'Removed'" in alerts
    assert "hunter2" not in alerts + str(schedules())


@pytest.mark.parametrize("name", ["before_enqueue", "around_enqueue"])
def test_a_hook_that_raises_alerts_and_stops_no_other_schedule(stack, name):
    def hook(job):
        raise KeyError(job.token)

    def around(job):
        yield hook(job)

    broken = type("Broken", (Digest,), {name: hook if name == "before_enqueue" else around})
    schedule("broken", broken(user=1, token="hunter2-hunter2"), NINE)
    schedule("sound", Digest(user=2), NINE)
    stack.travel(DAY)
    assert [user for user, _ in ran] == [2]
    assert "'broken'" in stack.alerts[0]
    assert "hunter2" not in str(stack.alerts)


def test_a_paused_queue_does_not_stop_the_others_schedules(stack):
    pauses.mark("high")
    stack.poller("high").enabled = False
    schedule("a", Digest(user=1), HOURLY)
    stack.travel(HOUR)
    assert hours() == [(1, 1)]


def test_listing_is_in_order_and_by_prefix(jobs):
    keys = [f"user:{n}" for n in range(1200)] + [" ", "\t", "user:", "ünï/%20#", "user:1 b"]
    for key in keys:
        schedule(key, Digest(user=1), NINE)
    for key in keys[:300:2]:
        unschedule(key)
    left = sorted(set(keys) - set(keys[:300:2]))
    assert sorted(one.key for one in schedules()) == left
    assert [one.key for one in schedules("user:")] == [k for k in left if k.startswith("user:")]


def test_requests_do_not_grow_with_idle_schedules_and_due_ones_are_shared_out(monkeypatch):
    adapter, calls = MemoryAdapter(), Counter()

    def counted(name, call):
        return lambda *args: calls.update([name]) or call(*args)

    for name in ("get", "put", "shard"):
        monkeypatch.setattr(adapter.table, name, counted(name, getattr(adapter.table, name)))
    with backend.using(adapter.backend), clock.skipping():
        for user in range(1000):
            schedule(str(user), Digest(user=user).set(queue="low"), HOURLY)
        calls.clear()
        feature.hand_out()
        assert calls == {"get": 1, "shard": 32}
        clock.skip_to(clock.now() + 30 * clock.MINUTE)
        for _ in range(5):  # a slow queue is not sent the same work each minute
            feature.hand_out()
            clock.skip_to(clock.now() + clock.MINUTE)
        parts = adapter.transport.receive("high", 10, 60, 0)
        assert (len(parts), adapter.transport.depth("high")[0]) == (10, 0)
        calls.clear()
        for part in parts[:5]:
            adapter.deliver(part)
        assert adapter.transport.depth("low")[0] == 1000
    # For each, one read and two writes. In memory, a write also counts as a read.
    assert (calls["get"] - calls["put"], calls["put"]) == (1000, 2 * 1000 + 2 * 5)


def test_wrong_input_is_refused(jobs):
    job = Digest(user=1)
    for problem, arguments, options in [
        ("key must be text", ("", job, NINE), {}),
        ("takes one job", ("a", Digest, NINE), {}),
        ("For a chain", ("a", erelong.chain(job), NINE), {}),
        ("such as Cron", ("a", job, "0 9 * * *"), {}),
        ("expected int", ("a", Digest(user="1"), NINE), {}),
        ("and not delay", ("a", job.set(delay=1), NINE), {}),
        ("limit is 262,144", ("a", Digest(user=1, token="x" * 300_000), NINE), {}),
        ("in the past", ("a", job, NINE), {"until": START}),
        ("no time zone", ("a", job, NINE), {"until": START.replace(tzinfo=None)}),
    ]:
        with pytest.raises(InvalidJob, match=problem):
            schedule(*arguments, **options)
    assert schedules() == []


@pytest.mark.parametrize(
    ("expression", "day", "expected"),
    [
        ("*/30 2 * * *", (3, 31), "03:00+02 02:00+02 02:30+02"),
        ("*/30 2 * * *", (10, 27), "02:00+02 02:30+02 02:00+01"),
        ("0 */2 * * *", (3, 31), "03:00+02 04:00+02 06:00+02"),
        ("0 */2 * * *", (10, 27), "02:00+02 04:00+01 06:00+01"),
        ("0 2,3 * * *", (3, 31), "03:00+02 02:00+02 03:00+02"),
        ("0 0-23 * * *", (10, 27), "02:00+02 02:00+01 03:00+01"),
        ("30 * * * *", (3, 31), "01:30+01 03:30+02 04:30+02"),
    ],
)
def test_when_clocks_change_a_named_hour_runs_once(expression, day, expected):
    zone, cron = ZoneInfo("Europe/Berlin"), Cron(expression, "Europe/Berlin")
    start = clock.from_datetime(datetime(2030, *day, 1, 15, tzinfo=zone))
    ticks = list(islice(cron.after(start), 6))
    shown = [f"{clock.to_datetime(tick).astimezone(zone):%H:%M%z}"[:8] for tick in ticks[:3]]
    assert " ".join(shown) == expected
    for moment in range(start, start + 3 * clock.HOUR, 5 * clock.MINUTE):  # from wherever it starts
        assert next(cron.after(moment)) == next(tick for tick in ticks if tick > moment)


def test_over_http_and_in_the_cli(stack):
    terminal, key = Terminal(stack), "a/b ü%20"
    body = {"job": "Digest", "data": {"user": 1, "token": "hunter2"}, "cron": "0 * * * *"}

    def call(method, body=None):
        with stack.acting_as("HttpEnqueuePolicy"):
            return stack.request(method, f"/schedules/{quote(key, safe='')}", json.dumps(body))

    for wrong in ({"cron": "often"}, {"cron": None}, {"tz": 5}, {"data": {}}, {"delay": 1}):
        assert call("PUT", body | wrong).status == 422
    saved = call("PUT", body | {"until": "2031-01-01T00:00:00Z", "tags": ["t"]}).json()
    assert (saved["key"], saved["next_at"]) == (key, "2030-01-01T01:00:00Z")
    assert call("GET").json() == saved
    assert "hunter2" not in str(saved)
    terminal("schedule", "z/ü", "Digest", "user=2", "--cron", "0 10 * * *", "--tz", "Asia/Tokyo")
    page = stack.request("GET", "/schedules?limit=1").json()
    assert page == {"schedules": [saved], "cursor": key}
    assert terminal.json("schedules", "--limit", "1") == {"schedules": [saved], "more": True}
    assert "Asia/Tokyo" in terminal("schedules", "z").output
    stack.travel(HOUR)
    assert sorted(hours()) == [(1, 1), (2, 1)]
    assert [call(method).status for method in ("DELETE", "DELETE", "GET")] == [200, 404, 404]
    terminal("unschedule", "z/ü")
    assert "no schedule" in terminal("unschedule", "z/ü", code=1).output


def test_saving_a_schedule_again_after_its_last_tick_keeps_that_ticks_job(stack):
    stack.poller("default").enabled = False
    for user, key in enumerate(("same", "edited")):
        schedule(key, Digest(user=user), HOURLY, until=START + HOUR)
    stack.travel(timedelta(minutes=40))
    for user, key in ((0, "same"), (10, "edited")):
        assert schedule(key, Digest(user=user), HOURLY, until=START + HOUR).next_at is None
    stack.poller("default").enabled = True
    stack.travel(HOUR)
    assert hours() == [(0, 1)]


def test_a_ticks_job_needs_no_more_writes_than_any_other(jobs):
    schedule("a", Digest(user=1), HOURLY)
    plain = Digest(user=2).enqueue(idempotency_key="k")
    jobs.perform_enqueued(within=HOUR)
    [tick] = [one for one in backend.current().table.records() if Origin.of(one).schedule]
    assert tick.version == ledger.record(plain.id).version


def test_ticks_that_uniqueness_merged_are_called_off_unless_another_enqueue_matched(stack):
    class Once(Digest, unique_for=DAY, unique_key="token"): ...

    stack.poller("default").enabled = False
    for user, key in enumerate(("edited", "removed", "matched")):
        schedule(key, Once(user=user, token=key), HOURLY)
    stack.travel(2 * HOUR)
    assert not Once(user=2, token="matched").enqueue().created
    schedule("edited", Once(user=10, token="edited"), HOURLY)
    assert unschedule("removed") is unschedule("matched") is True
    stack.travel(HOUR)
    stack.poller("default").enabled = True
    stack.drain()
    assert sorted(hours()) == [(2, 1), (10, 3)]


def test_schedules_that_keep_failing_make_one_dead_job_a_day_and_lose_no_tick(jobs):
    down = [True]

    class Flaky(Digest):
        def before_enqueue(self):
            if down:
                raise OSError("down")

    def deaths():
        return [job.status.error.message for job in jobs.all if job.status.state == "dead"]

    schedule("a", Flaky(user=1), NINE)
    schedule("b", Flaky(user=2), NINE)
    jobs.perform_enqueued(within=DAY + 2 * HOUR, allow_dead=True)
    [message] = deaths()
    assert "'a'" in message
    assert "'b'" in message
    jobs.perform_enqueued(within=DAY, allow_dead=True)
    assert len(deaths()) == 2
    down.clear()
    jobs.perform_enqueued(within=HOUR)
    assert sorted(hours()) == [(1, 0), (2, 0)]
