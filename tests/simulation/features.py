"""Each feature's own invariant, checked like the promises."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from erelong.engine.run.host import SKEW
from erelong.model.states import State
from erelong.util import clock
from erelong.util.clock import MINUTE
from simulation import jobs
from simulation.promises import deaths


def alerts(world):
    counted = Counter()
    for history in world.journal.causes.values():
        born, marks = history[0][0], set()
        for (_, old), (at, new) in pairwise([(0, None), *history, (world.kernel.now, None)]):
            if new and not old:
                born, marks = at, set()
            if new and new.deaths > (old.deaths if old else 0):
                mark = new.latest.id, new.latest.at
                counted[mark] += 1
                if mark in marks:
                    yield f"{new.latest.id}'s death was counted twice"
                marks.add(mark)
            if old and not new and _told(world, old, born) != old.deaths:
                yield f"no alert told of all {old.deaths} {old.job} jobs that died of {old.error}"
    for job_id, story in world.journal.stories.items():
        for _, death in deaths(story):
            if death.reported and not counted[job_id, death.finished_at]:
                yield f"{job_id}'s death was never counted"


def concurrency(world):
    for run in world.journal.runs:
        if limit := run.ticket.kind._spec.concurrency:
            rivals = [other for other in run.beside if _share(limit, run, other)]
            if len(rivals) >= limit.count:
                yield f"{run.id} ran beside {[other.id for other in rivals]}"


def rate(world):
    """A start is counted between the beginning of its process and the beginning of its run."""
    for spec in jobs.SPECS.values():
        runs = [run for run in world.journal.runs if run.ticket.kind is spec.cls]
        for first in runs if spec.rate_limit else ():
            opens = first.process.began
            closes = opens + clock.span(spec.rate_limit.per) - world.skew
            inside = [run.id for run in runs if opens <= run.process.began and run.began < closes]
            if len(inside) > spec.rate_limit.count:
                yield f"{inside} started in one period"


def unique(world):
    stories, window = world.journal.stories, jobs.Unique._spec.unique_for - SKEW
    for ticket in world.journal.tickets:
        for first, _, accepted_at in ticket.accepted if ticket.kind is jobs.Unique else ():
            records = stories[first].records
            ended = next((at for at, r in records if r.finished_at and r.job), world.kernel.now)
            until = min(ended, records[0][1].enqueued_at + window) if records else 0
            for second, began, returned in ticket.accepted:
                # A rejected job that is enqueued again keeps its id, and so may be an earlier job.
                newer = records and stories[second].records[0][0] > records[0][0]
                if newer and accepted_at <= began and returned < until:
                    yield f"{second} was accepted while {first} held the lock"


def order(world):
    """Of a chain's links, and of a batch's members and callbacks."""
    stories = world.journal.stories

    def first(ticket, states):
        job_ids = [run.id for run in ticket.runs] + [job_id for job_id, *_ in ticket.accepted]
        records = stories[job_ids[0]].records if job_ids else ()
        return next((at for at, r in records if r.state in states and r.job), float("inf"))

    ended = (State.SUCCEEDED, State.DISCARDED, State.CANCELLED, State.DEAD)
    for ticket in world.journal.tickets:
        if ticket.after_end_of and ticket.kind is not jobs.Report:
            times = [first(member, ended) for member in ticket.after_end_of if member.accepted]
        else:
            times = [first(earlier, [State.SUCCEEDED]) for earlier in ticket.after]
        delay = clock.span(ticket.options.get("delay", 0))
        if times and ticket.runs and ticket.runs[0].began < max(times) + max(delay - world.skew, 0):
            yield f"{ticket.runs[0].id} ran before its turn"


def tenant(world):
    for job_id, story in world.journal.stories.items():
        for run in story.runs[:1]:
            named = run.ticket.kind is jobs.Tenanted and not story.last.foreign
            if story.groups - {run.ticket.arguments["key"] if named else ""}:
                yield f"{job_id} was sent in the groups {sorted(story.groups)}"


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
    for began, ended in ticks:
        tick = ended // MINUTE * MINUTE
        if ticks[0][1] < tick <= began < world.cron_until - MINUTE and tick not in by_tick:
            yield f"the tick {tick} had no job, though the scheduler ran in its minute"


def _told(world, cause, since):
    """The highest count of this cause's deaths that an alert has given."""
    told = 0
    for at, text in world.journal.alerts:
        if at >= since and f"\nJob: {cause.job}\n" in text and f"\nError: {cause.error}:" in text:
            total, more = re.search(r"\((\d+) in all\)", text), re.search(r"(\d+) more ", text)
            told = max(told, int(total[1]) if total else 1 + int(more[1] if more else 0))
            if told == cause.deaths:
                break
    return told


def _share(limit, run, other):
    one, two = run.ticket, other.ticket
    return one.kind is two.kind and one.arguments.get(limit.key) == two.arguments.get(limit.key)


CHECKS = (alerts, concurrency, rate, unique, order, tenant, cron)
