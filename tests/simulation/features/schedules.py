"""The application makes, edits and removes schedules while their ticks are being enqueued."""

from collections import defaultdict
from dataclasses import dataclass

import erelong
from erelong import Cron, Job, Limit
from erelong.features.schedules import feature, firing
from erelong.util import clock
from erelong.util.clock import MINUTE, SECOND
from simulation import jobs
from simulation.feature import Feature
from simulation.journal import Ticket

_SHARE = 0.15  # of episodes
_LASTS = 12 * MINUTE
_FOREVER = float("inf")


@dataclass
class Version:
    """What one call saved under a key, by the world's clock."""

    key: str
    every: int  # minutes
    began: int
    until: int = 0
    saved: float = _FOREVER
    threatened: float = _FOREVER  # when the call that replaces it began
    replaced: float = _FOREVER  # when that call returned


class Digest(Job, concurrency=Limit(1), backoff=jobs.BACKOFF):
    version: int

    def perform(self):
        def work(run):
            run.slow = True  # it can take most of a short invocation
            jobs.take_time(20 * SECOND)

        return jobs.observed(self, Ticket(Digest, {}, []), work)


class Fire(Job, name=feature.FIRE, max_attempts=feature.FIRE_ATTEMPTS, backoff=jobs.BACKOFF):
    __module__ = "erelong.simulated"  # it stands in for the built-in job, to record its runs
    keys: list[str]

    def perform(self):
        def work(run):
            run.slow = True
            firing.fire(self.keys)

        return jobs.observed(self, Ticket(Fire, {}, []), work)


def start(world):
    kernel, random = world.kernel, world.kernel.random
    versions = world.state["schedules"] = []

    def until_done(call):
        while True:
            try:
                return call()
            except erelong.ServiceError:
                kernel.block(10 * SECOND)

    def manage(key):
        old = None
        for _ in range(random.randint(1, 4)):
            world.weather.injected["schedule changed"] += 1
            new = Version(key, random.choice((1, 1, 2)), kernel.now)
            if old:
                old.threatened = kernel.now
            if old and random.random() < 0.3:
                until_done(lambda: erelong.unschedule(key))
                new = None
            else:
                versions.append(new)
                until_done(lambda new=new: save(new))
                new.saved = kernel.now
            if old:
                old.replaced = kernel.now
            old = new
            kernel.block(random.randrange(SECOND, 5 * MINUTE))

    def save(version):
        version.until = clock.now() + _LASTS
        job, cron = Digest(version=versions.index(version)), Cron(f"*/{version.every} * * * *")
        erelong.schedule(version.key, job, cron, until=clock.to_datetime(version.until))

    if world.focus == [FEATURE] or random.random() < _SHARE:
        for key in "abc":
            kernel.after(random.randrange(MINUTE), world.start, "producer", lambda k=key: manage(k))


def schedules(world):
    versions, by_tick = world.state["schedules"], defaultdict(set)
    for job_id, story in world.journal.stories.items():
        if not (story.runs and isinstance(story.runs[0].job, Digest)):
            continue
        run, tick = story.runs[0], story.last.scheduled_for
        version = versions[run.job.version]
        by_tick[version.key, tick].add(job_id)
        if (
            tick % (version.every * MINUTE)
            or not version.began - world.skew < tick <= version.until
        ):
            yield f"{job_id} is for {tick}, which is no tick of its schedule"
        if run.began + run.process.skew < tick:
            yield f"{job_id} ran before its tick"
        # A process that had already looked at the schedule may still claim the job.
        if story.claims[0].process.began > version.replaced and not story.last.redriven_at:
            yield f"{job_id} began after its schedule was edited or removed"
    for (key, tick), job_ids in by_tick.items():
        if len({world.journal.stories[one].runs[0].job.version for one in job_ids}) < len(job_ids):
            yield f"the tick {tick} of {key} had the jobs {sorted(job_ids)}"


def last_ticks(world):
    """Outages may drop ticks, but never the latest."""
    enqueued = {
        (firing.Origin.of(story.last).schedule, story.last.scheduled_for)
        for story in world.journal.stories.values()
        if story.last and story.last.job and story.last.extra
    }
    for version in world.state["schedules"]:
        last = version.until - version.until % (version.every * MINUTE)
        stands = version.threatened == _FOREVER and version.saved + world.skew < last
        if stands and (version.key, last) not in enqueued:
            yield f"the last tick of {version.key}, {last}, had no job"


def run_ticks_of_old_schedules(patch):
    patch.setattr(feature.Schedules, "admit", lambda _, record, admission: record)


def advance_before_enqueueing(patch):
    draft = firing._draft
    patch.setattr(firing, "_draft", lambda one, now: firing._advance(one, now) or draft(one, now))


FEATURE = Feature(
    variants={Digest: [{"name": "Summary", "aliases": "Digest"}]},
    constants={"erelong.features.schedules.feature._EACH": (2, 200)},
    start=start,
    checks=(schedules, last_ticks),
    breakages={run_ticks_of_old_schedules: "schedules", advance_before_enqueueing: "last_ticks"},
)
