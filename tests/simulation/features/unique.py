"""A unique job is enqueued several times."""

from erelong.engine.run.host import SKEW
from simulation.feature import Feature
from simulation.jobs import Plain


class Unique(Plain, unique_for=600): ...


def repeats(producers, at):
    ticket = producers.ticket(Unique)
    if producers.random.random() < 0.3:
        ticket.options["idempotency_key"] = str(ticket.arguments["number"])
    else:
        ticket.one_job = False
    producers.start(at, lambda: producers.submit([ticket]), times=4)


def unique(world):
    stories, window = world.journal.stories, Unique._spec.unique_for - SKEW
    for ticket in world.journal.tickets:
        for first, _, accepted_at in ticket.accepted if ticket.kind is Unique else ():
            records = stories[first].records
            ends = (at for at, r in records if (r.finished_at or r.cancelling) and r.job)
            ended = next(ends, world.kernel.now)
            until = min(ended, records[0][1].enqueued_at + window) if records else 0
            for second, began, returned in ticket.accepted:
                # A rejected job that is enqueued again keeps its id, and so may be an earlier job.
                newer = records and stories[second].records[0][0] > records[0][0]
                if newer and accepted_at <= began and returned < until:
                    yield f"{second} was accepted while {first} held the lock"


FEATURE = Feature(ways=(repeats,), checks=(unique,))
