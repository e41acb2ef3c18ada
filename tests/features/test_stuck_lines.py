"""A line that will not move by itself does not go unseen."""

import pytest

import erelong
import ordered
from erelong import Fail, InOrder, Job, Retry, Snooze, enqueue_all
from erelong.admin import held
from erelong.engine import telemetry
from erelong.execution import registry

HOUR, DAY = 3600, 86_400
troubles, ages = [], []


class Hook(Job, order=InOrder(key="key"), alert=False):
    key: int = 0

    def perform(self):
        if troubles:
            troubles.pop(0)()


class Child(Job, order=InOrder(key="key", group="accounts")):
    key: int

    def perform(self): ...


class Middle(Job):
    other: int

    def perform(self):
        erelong.run_all("children", [Child(key=99), Child(key=self.other)])


class Transfer(Child):
    other: int
    indirect: bool = False

    def perform(self):
        erelong.run("credit", Middle(other=self.other) if self.indirect else Child(key=self.other))


def raising(error):
    def act():
        raise error

    return act


@pytest.fixture
def world(monkeypatch):
    troubles.clear()
    monkeypatch.setattr(telemetry, "oldest_due", lambda age: ages.append(age / 1_000_000))
    with ordered.world() as made:
        yield made


def age_after(world, seconds):
    """What the age alarm is told, with the sweeper at work for the last half hour."""
    world.run(max(seconds - 1800, 0))
    world.run(1800, sweeping=True)
    return ages[-1]


def test_jobs_that_come_after_a_death_raise_the_age_alarm_until_it_is_dealt_with(world):
    troubles.extend([raising(Fail("no")), raising(Retry(after=2 * HOUR))])
    dead = Hook().enqueue()
    assert age_after(world, 2 * HOUR) == 0
    behind = enqueue_all([Hook(), Hook()])
    assert age_after(world, 1800) == 0
    assert age_after(world, HOUR) == pytest.approx(1.5 * HOUR, abs=60)
    assert behind[1].status().note == "waits for an earlier job with the same key"
    erelong.redrive(dead.id)
    assert age_after(world, 1800) == 0
    assert age_after(world, 2 * HOUR) == 0
    assert [one.status().state for one in (dead, *behind)] == ["succeeded"] * 3


def test_the_alarm_covers_a_class_that_only_workers_have(world, monkeypatch):
    troubles.append(raising(Fail("no")))
    enqueue_all([Hook(), Hook()])
    world.run()
    for _ in range(10):
        with monkeypatch.context() as patch:
            patch.delitem(registry._specs, "Hook")
            world.sweep()
        world.run(901)
    assert ages[-1] > HOUR


@pytest.mark.parametrize(
    ("trouble", "overdue"),
    [
        (lambda: erelong.wait_for("never"), True),
        (raising(Snooze(9 * DAY)), True),
        (raising(Retry(after=9 * DAY)), False),
    ],
)
def test_a_day_behind_a_living_job_is_lag_unless_that_is_retrying(world, trouble, overdue):
    troubles.append(trouble)
    first, behind = enqueue_all([Hook(), Hook()])
    assert age_after(world, 23 * HOUR) == 0
    assert (age_after(world, 2 * HOUR) > DAY) is overdue
    first.cancel()
    assert age_after(world, 1800) == 0
    assert behind.status().state == "succeeded"


@pytest.mark.parametrize(("size", "indirect"), [(2, False), (3, False), (2, True)])
def test_one_child_dies_when_parents_wait_for_children_in_each_others_lines(world, size, indirect):
    parents = enqueue_all(
        Transfer(key=key, other=(key + 1) % size, indirect=indirect) for key in range(size)
    )
    world.run(1000, sweeping=True)
    [dead] = [one for one in parents if one.status().state == "dead"]
    [alert] = [one for one in world.adapter.alerts if one.title.endswith("Child died of Deadlock")]
    assert "its order puts it behind" in alert.text
    held.skip(dead.id)
    world.run(60)
    erelong.redrive(dead.id)
    world.run(60)
    assert [one.status().state for one in parents] == ["succeeded"] * size


def test_a_child_that_only_waits_long_is_no_deadlock(world):
    Child(key=2).enqueue(delay=HOUR)
    parents = enqueue_all([Transfer(key=0, other=1), Transfer(key=1, other=2)])
    world.run(HOUR + 60, sweeping=True)
    assert [one.status().state for one in parents] == ["succeeded"] * 2
    assert not world.adapter.alerts
