"""The application's chains and batches."""

from typing import NamedTuple

import erelong
from erelong.features.workflows import batches
from erelong.util.clock import DAY, HOUR
from simulation import jobs


class Group(NamedTuple):
    """A batch's tickets."""

    members: list
    on_success: object
    on_complete: object


def plan(producers, at):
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
            links.append(Group(members, ticket(earlier, jobs.Report, members), on_complete))
    key = random.choice((None, str(everyone[0].arguments["number"])))
    lone_batch = len(links) == 1 and isinstance(links[0], Group)

    def enqueue():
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
