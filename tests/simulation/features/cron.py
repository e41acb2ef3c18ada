"""Recurring jobs, under deploys that change, remove and restore their schedules."""

import os
from collections import defaultdict

from erelong import Cron, Job
from erelong.features.schedules import recurring
from erelong.model.states import State
from erelong.util.clock import MINUTE, SECOND
from simulation import jobs
from simulation.feature import Feature
from simulation.journal import Ticket

_WITH_DEPLOYS = 0.1  # the share of episodes


class Minutely(Job, cron=Cron("* * * * *"), backoff=jobs.BACKOFF):
    def perform(self):
        return jobs.observed(self, Ticket(Minutely, {}, []), lambda _: jobs.take_time(SECOND))


class Hourly(Minutely, cron=Cron("30 * * * *")): ...


def start(world):
    kernel, random = world.kernel, world.kernel.random
    with_deploys = world.focus == [FEATURE] or random.random() < _WITH_DEPLOYS
    minutes = range(0, 101, 20) if with_deploys else random.choice(((), (), (), (), range(6)))
    if with_deploys:
        for minute in (5, 45, 65):
            kernel.after(minute * MINUTE, world.deploys.deploy)
    for minute in minutes:
        kernel.after(minute * MINUTE + random.randrange(MINUTE), world.ticks.fire)
    length = (max(minutes, default=-1) + 1) * MINUTE
    world.state["cron until"] = kernel.now + length
    kernel.after(length, os.environ.update, {"ERELONG_RECURRING_JOBS": "disabled"})


def cron(world):
    by_tick = defaultdict(set)
    for job_id, story in world.journal.stories.items():
        if story.last and story.last.job == "Minutely":
            by_tick[story.last.scheduled_for].add(job_id)
            if not story.last.finished_at or story.last.state is State.CANCELLED:
                yield f"{job_id} ended {story.last.state}"
            if any(run.began + run.process.skew < story.last.scheduled_for for run in story.runs):
                yield f"{job_id} ran before its tick"
    for tick, job_ids in by_tick.items():
        if len(job_ids) > 1 or tick % MINUTE:
            yield f"the tick {tick} had the jobs {sorted(job_ids)}"
    ticks = [(began - world.skew, ended + world.skew) for began, ended in world.journal.ticks]
    last = world.state["cron until"] - MINUTE
    for began, ended in ticks:
        tick = ended // MINUTE * MINUTE
        if ticks[0][1] < tick <= began < last and tick not in by_tick:
            yield f"the tick {tick} had no job, though the scheduler ran in its minute"


def unscheduled(world):
    """No job is for a tick that came while its schedule was gone, if the scheduler saw it gone."""

    def absent(tick, since, until):
        live = world.deploys.live(since - 2 * MINUTE, until + 2 * MINUTE)
        crons = filter(None, (release.spec(Hourly).cron for release in live))
        return all(next(cron.after(tick - 1)) != tick for cron in crons)

    for job_id, story in world.journal.stories.items():
        if story.last and story.last.job == "Hourly":
            tick, stored_at = story.last.scheduled_for, story.records[0][0]
            runs = [(began, ended) for began, ended in world.journal.ticks if ended < stored_at]
            if any(absent(tick, min(began, tick), max(ended, tick)) for began, ended in runs):
                yield f"{job_id} is for the tick {tick}, at which it had no schedule"


def remember_removed_schedules(patch):
    remove = recurring.ledger.remove
    patch.setattr(
        recurring.ledger, "remove", lambda old: isinstance(old, recurring.Recurrence) or remove(old)
    )


FEATURE = Feature(
    variants={Hourly: [{"cron": None}, {"cron": None}, {"cron": Cron("10 * * * *")}]},
    start=start,
    checks=(cron, unscheduled),
    breakages={remember_removed_schedules: "unscheduled"},
)
