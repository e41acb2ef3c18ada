from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from erelong import Cron, InvalidDefinition, Job, current_job
from erelong.features.schedules import recurring
from erelong.testing import local_stack
from faults import Faults

ticks = []


class Tick(Job):
    def perform(self):
        ticks.append(current_job().scheduled_for)


@pytest.fixture(autouse=True)
def _clear():
    ticks.clear()


def every_minute(jobs, start, minutes):
    """The scheduler's own rhythm, each tick delivered twice and a little late."""
    for minute in range(minutes):
        with time_machine.travel(start + timedelta(minutes=minute, seconds=20), tick=False):
            recurring.enqueue_due()
            recurring.enqueue_due()
            jobs.perform_enqueued(within=0)


def test_a_daily_job_runs_once_a_day_at_its_local_time():
    class Morning(Tick, cron=Cron("0 9 * * *", tz="Asia/Tokyo")):
        pass

    with (
        time_machine.travel(datetime(2030, 1, 1, 0, 30, tzinfo=UTC)),
        local_stack(cron=True) as stack,
    ):
        stack.travel(timedelta(days=3))
    assert ticks == [datetime(2030, 1, day, tzinfo=UTC) for day in (2, 3, 4)]


def test_recurring_jobs_are_off_unless_asked_for(stack):
    class Often(Tick, cron=Cron("* * * * *")):
        pass

    stack.ticks.fire()
    stack.travel(180)
    stack.ticks.fire()
    stack.drain()
    assert ticks == []


@pytest.mark.parametrize(
    ("expression", "day", "utc_times"),
    [
        ("30 2 * * *", (3, 10), ["07:00"]),  # 02:30 does not exist, so it runs at 03:00
        ("30 1 * * *", (11, 3), ["05:30"]),  # 01:30 comes twice, and it runs once
        ("30 * * * *", (3, 10), ["04:30", "05:30", "06:30", "07:30"]),
        ("30 * * * *", (11, 3), ["04:30", "05:30", "06:30", "07:30"]),
    ],
)
def test_both_daylight_saving_changes(jobs, expression, day, utc_times):
    class Night(Tick, cron=Cron(expression, tz="America/New_York")):
        pass

    every_minute(jobs, datetime(2030, *day, 4, tzinfo=UTC), 240)
    assert [f"{tick:%H:%M}" for tick in ticks] == utc_times


def test_a_first_deploy_runs_nothing_past_and_an_outage_runs_only_the_latest(jobs):
    class Hourly(Tick, cron=Cron("0 * * * *")):
        pass

    start = datetime(2030, 1, 1, 9, tzinfo=UTC)
    every_minute(jobs, start, 2)
    assert ticks == []
    every_minute(jobs, start + timedelta(hours=5, minutes=10), 2)
    assert ticks == [start + timedelta(hours=5)]


@pytest.mark.parametrize("failing", ["SendMessage", "cron"])
def test_a_tick_that_fails_halfway_still_makes_one_job(failing):
    class Hourly(Tick, cron=Cron("0 * * * *")):
        pass

    with local_stack(cron=True) as stack:
        stack.drain()
        rule = Faults(stack).fail(
            "SendMessage",
            "PutItem",
            when=lambda call: (
                failing in (call.operation, call.params.get("Item", {}).get("pk", {}).get("S"))
            ),
        )
        stack.travel(3600)
        stack.ticks.fire()
        stack.drain()
    assert (rule["left"], len(ticks)) == (0, 1)


@pytest.mark.parametrize(
    ("expression", "zone", "says"),
    [
        ("61 * * * *", "UTC", "minute"),
        ("* * * *", "UTC", "five fields"),
        ("0 0 31 2 *", "UTC", "day-of-month"),
        ("0 9 * * *", "Tokyo", "time zone"),
    ],
)
def test_a_bad_schedule_fails_at_import(expression, zone, says):
    with pytest.raises(InvalidDefinition, match=says):
        Cron(expression, tz=zone)


def test_a_recurring_job_needs_defaults():
    with pytest.raises(InvalidDefinition, match="needs defaults"):

        class Needy(Tick, cron=Cron("0 * * * *")):
            n: int


def test_a_misspelt_queue_fails_the_scheduler_by_name_and_stops_no_other_job(caplog):
    class Astray(Tick, cron=Cron("0 * * * *"), queue="hihg"): ...

    class Hourly(Tick, cron=Cron("0 * * * *")): ...

    with local_stack(cron=True) as stack:
        stack.travel(timedelta(hours=1))
    assert "Astray: the stack 'local' has no queue 'hihg'" in caplog.text
    assert len(ticks) == 1
