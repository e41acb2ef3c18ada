"""Ordered jobs: from racing producers, on two queues, behind dead jobs, and through deploys."""

import contextlib
from itertools import permutations

import erelong
from erelong import Limit
from erelong.admin import held
from erelong.engine.actions import WrongState
from erelong.execution.ordering import InOrder
from erelong.features.order import feature, places
from erelong.model.states import State
from erelong.util.clock import HOUR, MINUTE, SECOND
from simulation.feature import Feature
from simulation.jobs import Plain


class Ordered(Plain, order=InOrder(key="key"), timeout=8): ...


class Created(Plain, order=InOrder(group="hooks", on_dead="skip"), queue="low"): ...


class Paid(Plain, order=InOrder(group="hooks", on_dead="skip"), concurrency=Limit(1)): ...


KINDS = (Ordered, Created, Paid)


def start(world):
    """Someone always deals with a dead job that holds a key, or the episode would not end."""
    kernel = world.kernel
    world.state["order"] = {}  # for each ticket, when its first enqueue began and its list

    def look(job_id, life):
        record = world.journal.stories[job_id].last
        if record.state is State.DEAD and record.redriven_at == life and places.ticket_of(record):
            if record.reported:
                world.start("operator", lambda: deal_with(record))
            kernel.after(10 * MINUTE, look, job_id, life)

    def deal_with(record):
        acts = [held.skip, cancel, *[erelong.redrive] * (len(record.redriven_at) < 2)]
        with contextlib.suppress(erelong.JobNotFound, WrongState):
            kernel.random.choice(acts)(record.id)

    def cancel(job_id):
        for ticket in world.state["order"]:
            ticket.may_cancel |= (
                any(job_id == one[0] for one in ticket.accepted) or not ticket.accepted
            )
        erelong.find(job_id).cancel()

    def react(old, record):
        died = record.state is State.DEAD and not (old and old.state is State.DEAD)
        if died and places.place_of(record):
            kernel.after(kernel.between(SECOND, HOUR), look, record.id, record.redriven_at)

    world.journal.on_record.append(react)


def in_order(producers, at):
    """One producer makes several enqueues in a row, each of one job or of a list."""
    random, kinds = producers.random, producers.random.choice(([Ordered], [Created, Paid]))
    lists = [
        [producers.ticket(random.choice(kinds), longest=HOUR) for _ in range(size)]
        for size in random.choices((1, 1, 3, 12), k=random.randint(1, 4))
    ]

    def enqueue():
        for tickets in lists:
            producers.world.state["order"].update(
                dict.fromkeys(tickets, (producers.kernel.now, tickets))
            )
            producers.submit(tickets)

    producers.start(at, enqueue)


def order(world):
    """No job starts before every run of those ahead of it has ended. A deploy may regroup them."""
    enqueued = {t: found for t, found in world.state["order"].items() if _as_written(world, t)}
    for ahead, behind in permutations(enqueued, 2):
        if not (ahead.accepted and behind.runs and _line(ahead) == _line(behind)):
            continue
        began, listed = enqueued[behind]
        earlier = ahead in listed and listed.index(ahead) < listed.index(behind)
        if earlier or ahead.accepted[0][2] < began:
            runs = [run for run in ahead.runs if not _was_skipped(world, run)]
            if any(run.began > behind.runs[0].began for run in runs):
                yield f"{behind.runs[0].id} overtook {ahead.accepted[0][0]}"


def one_at_a_time(world):
    for run in world.journal.runs:
        if run.ticket.kind in KINDS and _as_written(world, run.ticket):
            for other in run.beside:
                if other.ticket.kind in KINDS and _line(other.ticket) == _line(run.ticket):
                    yield f"{run.id} ran beside {other.id}"


def waits_behind(world, ticket, story):
    """While another job of its line runs, waits for a time of its own, or is dead."""
    if ticket.kind in KINDS:
        yield from occupied(
            world, story, ["Ordered"] if ticket.kind is Ordered else ["Created", "Paid"]
        )


def occupied(world, own, names):
    for story in world.journal.stories.values():
        if story is not own and any(record.job in names for _, record in story.records):
            yield from _at_the_front(world, story)


def _at_the_front(world, story):
    yield from (claim.span for claim in story.claims)
    ends = [*(at for at, _ in story.records[1:]), world.kernel.now]
    for (at, record), until in zip(story.records, ends, strict=False):
        if record.state is State.DEAD and places.ticket_of(record):
            yield at, until
        elif not (record.finished_at or places.waits_its_turn(record)):
            yield at, until  # its own wait, which is judged as its own


def _line(ticket):
    return ticket.arguments["key"] if ticket.kind is Ordered else None


def _as_written(world, ticket):
    kind = ticket.kind
    return all(one.release.classes.get(kind) is kind for one in world.deploys.history)


def _was_skipped(world, run):
    """It was taken out of its line while it was dead, and then redriven."""
    records = world.journal.stories[run.id].records
    return any(
        at <= run.began and record.state is State.DEAD and not places.ticket_of(record)
        for at, record in records
    )


def let_everyone_go(patch):
    patch.setattr(feature, "_take_turn", lambda record, *_: record)


FEATURE = Feature(
    ways=(in_order,),
    variants={
        Ordered: [
            {},
            {"order": None},
            {"order": InOrder(key=lambda job: job.number % 3)},
            {"order": InOrder(key="key", on_dead="skip")},
        ]
    },
    constants={
        "erelong.features.order.lines._MOST_RECENT": (2, 16),
        "erelong.features.order.lines._PAGE": (3, 200),
    },
    start=start,
    checks=(order, one_at_a_time),
    explains=waits_behind,
    breakages={let_everyone_go: "order"},
)
