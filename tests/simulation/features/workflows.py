"""The application's chains and batches."""

from typing import NamedTuple

import erelong
from erelong.features.workflows import batches, feature, successors
from erelong.features.workflows.links import HELD
from erelong.model.bounds import LONG_RETENTION
from erelong.model.states import FINISHED, State
from erelong.util import clock
from erelong.util.clock import DAY, HOUR, SECOND
from simulation import jobs
from simulation.feature import Feature
from simulation.jobs import Plain


class Report(Plain):
    """A batch's on_success."""

    def work(self, run):
        run.slow = True
        age = jobs.world.kernel.now - run.claim.record.enqueued_at
        if age < LONG_RETENTION - DAY:
            results = erelong.current_batch().results()
            if results != [member.result for member in run.ticket.after_end_of]:
                jobs.world.journal.violation("batch", f"{run.id} read the results {results}")
        return super().work(run)


class Group(NamedTuple):
    """A batch's tickets."""

    members: list
    on_success: object
    on_complete: object


def flow(producers, at):
    random, kernel = producers.random, producers.kernel
    links, everyone, earlier = [], [], []

    def ticket(after, kind=None, members=None):
        made = producers.ticket(kind, longest=40 * DAY)
        made.after, made.after_end_of = after, members
        everyone.append(made)
        return made

    for _ in range(random.choice((1, 1, 2, 4))):
        if random.random() < 0.5:
            links.append(ticket(earlier))
            earlier = [*earlier, links[-1]]
        else:
            members = [ticket(earlier) for _ in range(random.choice((0, 1, 2, 5, 11)))]
            on_complete = ticket(earlier, members=members)
            earlier = earlier + members
            links.append(Group(members, ticket(earlier, Report, members), on_complete))
    key = random.choice((None, str(everyone[0].arguments["number"])))
    lone_batch = len(links) == 1 and isinstance(links[0], Group)

    def enqueue():
        if random.random() < 0.2 and not producers.world.weather.calm:
            producers.world.weather.injected["producer dies in a flow"] += 1
            kernel.after(kernel.between(5000, SECOND // 2), kernel.kill, kernel.process, "crash")
        parts = [_part(producers, link) for link in links]
        handle = _accepted(producers, parts[0] if lone_batch else erelong.chain(*parts), key)
        for link, part in zip(links, [handle] if lone_batch else handle.links, strict=True):
            for one, job_id in _ids(link, part.id):
                producers.accept(one, job_id, kernel.now)
        if random.random() < 0.15:
            kernel.block(kernel.between(1000, HOUR))
            for one in everyone:  # a batch that has begun still completes
                one.may_cancel |= not (lone_batch and one is links[0].on_complete)
            producers.world.weather.injected["flow cancelled"] += 1
            if handle.cancel() and lone_batch:
                links[0].on_success.called_off = True

    producers.start(at, enqueue, times=3 if key else 1)


def _accepted(producers, flow, key):
    while True:
        try:
            return flow.enqueue(idempotency_key=key)
        except erelong.EnqueueError:
            producers.back_off()


def _part(producers, link):
    if not isinstance(link, Group):
        return producers.job(link)
    return erelong.batch(
        map(producers.job, link.members),
        on_success=producers.job(link.on_success),
        on_complete=producers.job(link.on_complete),
    )


def _ids(link, link_id):
    if not isinstance(link, Group):
        return [(link, link_id)]
    return [
        *((one, batches.member_id(link_id, index)) for index, one in enumerate(link.members)),
        (link.on_success, batches.success_id(link_id)),
        (link.on_complete, batches.complete_id(link_id)),
    ]


def order(world):
    """Of a chain's links, and of a batch's members and callbacks."""
    stories = world.journal.stories

    def first(ticket, states):
        job_ids = [run.id for run in ticket.runs] + [job_id for job_id, *_ in ticket.accepted]
        records = stories[job_ids[0]].records if job_ids else ()
        return next((at for at, r in records if r.state in states and r.job), float("inf"))

    ended = (State.SUCCEEDED, State.DISCARDED, State.CANCELLED, State.DEAD)
    for ticket in world.journal.tickets:
        if ticket.after_end_of and ticket.kind is not Report:
            times = [first(member, ended) for member in ticket.after_end_of if member.accepted]
        else:
            times = [first(earlier, [State.SUCCEEDED]) for earlier in ticket.after]
        delay = clock.span(ticket.options.get("delay", 0))
        if times and ticket.runs and ticket.runs[0].began < max(times) + max(delay - world.skew, 0):
            yield f"{ticket.runs[0].id} ran before its turn"


def abandoned(world):
    """Only a dead job holds others for good, even in a flow whose producer died."""
    records = [story.last for story in world.journal.stories.values() if story.last]
    stuck = {record.id.partition("-")[0] for record in records if record.state is State.DEAD}
    for record in records:
        if record.waits_for == HELD and record.id.partition("-")[0] not in stuck:
            yield f"{record.id} is still held, though no job of its flow is dead"


def earlier_jobs(world, ticket, _):
    for earlier in (*ticket.after, *(ticket.after_end_of or ())):
        for job_id, *_ in earlier.accepted:
            ends = (at for at, r in world.journal.stories[job_id].records if r.state in FINISHED)
            yield 0, next(ends, float("inf"))


def keep_abandoned_flows(patch):
    patch.setattr(feature.Workflows, "recheck", lambda *_: None)


def release_without_waking(patch):
    patch.setattr(successors, "_untouched", lambda _: False)


FEATURE = Feature(
    ways=(flow, flow),
    # Small batches then have several pages and levels.
    constants={
        "erelong.features.workflows.tallies.FAN_IN": (3,),
        "erelong.features.workflows.batches._PAGE": (4,),
    },
    checks=(order, abandoned),
    explains=earlier_jobs,
    breakages={keep_abandoned_flows: "abandoned", release_without_waking: "liveness"},
)
