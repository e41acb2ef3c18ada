"""The application moves jobs earlier and later, also while they are being claimed."""

import erelong
from erelong import Limit
from erelong.features import rescheduling
from erelong.util import clock
from erelong.util.clock import DAY, HOUR, SECOND
from simulation.feature import Feature
from simulation.jobs import Plain


class Movable(Plain):
    def work(self, run):
        try:
            return super().work(run)
        finally:
            run.wait = 0  # a move may cut its back-off short


class MovableInLine(Movable, concurrency=Limit(1)): ...


def moves(producers, at):
    world, kernel, random = producers.world, producers.kernel, producers.random
    kind, script = random.choice((Movable, MovableInLine)), ["fail", "succeed"]
    tickets = [producers.ticket(kind, script[random.randrange(2) :]) for _ in range(6)]

    def enqueue_and_move():
        producers.submit(tickets)
        for ticket in random.choices(tickets, k=8):
            kernel.block(kernel.between(1000, random.choice((SECOND, 10 * SECOND))))
            job_id = ticket.accepted[0][0]
            due = clock.now() + random.randrange(random.choice((20 * SECOND, HOUR, DAY)))
            ticket.due = min(ticket.due, due)
            earlier = world.state.setdefault("moves", {}).setdefault(job_id, [])
            earlier.append(move := {"began": kernel.now, "due": due, "returned": None})
            world.weather.injected["reschedule"] += 1
            kernel.note("reschedule", job_id, due)
            try:
                if erelong.find(job_id).reschedule(at=clock.to_datetime(due)):
                    move["returned"] = kernel.now
            except erelong.JobNotFound:  # an operator has deleted it
                continue

    producers.start(at, enqueue_and_move)


def moved(world):
    """After `reschedule` has returned True, no attempt starts before the new time."""
    for job_id, made in world.state.get("moves", {}).items():
        ends = [move["began"] for move in made[1:]] + [float("inf")]
        for move, end in zip(made, ends, strict=True):
            for claim in world.journal.stories[job_id].claims if move["returned"] else ():
                early = claim.at + claim.process.skew < move["due"]
                if early and move["returned"] < claim.at < end and not claim.record.redriven_at:
                    yield f"{job_id} started before the time that it was moved to"


def explains(world, ticket, story):
    """A job in the line waits while another has the slot, and for a moment between two."""
    for other in world.journal.stories.values() if ticket.kind is MovableInLine else ():
        if other.last and other.last.job == "MovableInLine":
            yield from (claim.span for claim in other.claims)


def only_move_earlier(patch):
    move = rescheduling._moved
    patch.setattr(rescheduling, "_moved", lambda r, at, now: move(r, min(at, r.available_at), now))


FEATURE = Feature(
    ways=(moves,), checks=(moved,), explains=explains, breakages={only_move_earlier: "moved"}
)
