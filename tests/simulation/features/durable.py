"""Durable jobs, under deploys that add, remove and reorder their steps.

No finished step runs again, no signal is lost or taken twice, and no child starts twice.
"""

import contextlib
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise

import erelong.durable
from erelong.features.steps import children, history, mailbox, waits
from erelong.features.steps.children import Family
from erelong.features.steps.history import Kind
from erelong.features.steps.mailbox import Mailbox
from erelong.model import bounds
from erelong.model.states import State
from erelong.util import clock, ids
from erelong.util.clock import DAY, HOUR, MINUTE, SECOND
from simulation import jobs
from simulation.feature import Feature
from simulation.jobs import Plain

# By the class's alias, which a deploy changes.
_PLANS = {
    "": "a b sleep signal c children signal large signal",
    "Added": "new a b sleep signal c d children signal large signal",
    "Removed": "b signal children signal signal",
    "Reordered": "large children c signal signal b sleep a signal",
}


@dataclass
class Life:
    """What one durable job is to do, and what it has seen."""

    children: list
    sleep: int
    patience: int
    values: dict = field(default_factory=dict)  # that each call first returned
    slept_from: float = float("inf")
    sent: list = field(default_factory=list)  # the signals that were accepted


class Durable(Plain):
    def work(self, run):
        run.slow = True
        life, met = jobs.world.state["lives"][run.ticket], defaultdict(int)
        for part in _PLANS["".join(self._spec.aliases)].split():
            met[part] += 1
            value = _CALLS.get(part, _step)(life, part)
            if life.values.setdefault((part, met[part]), value) != value:
                jobs.world.journal.violation("replay", f"{run.id} got another value from {part}")
        return super().work(run)


def _step(life, name):
    def work() -> tuple[Decimal, str]:
        if (name, 1) in life.values:
            jobs.world.journal.violation("replay", f"{erelong.current_job().id} did {name} again")
        jobs.take_time(SECOND)
        padding = "x" * bounds.INLINE_ARGUMENT_BYTES * (name == "large")
        return Decimal(jobs.world.kernel.now), padding

    return erelong.step(name, work)


def _sleep(life, name):
    life.slept_from = min(life.slept_from, clock.now())
    erelong.sleep(name, life.sleep / SECOND)
    if clock.now() < life.slept_from + life.sleep:
        jobs.world.journal.violation("early", f"{erelong.current_job().id} woke early")


def _signal(life, name):
    with contextlib.suppress(erelong.WaitTimeout):
        return erelong.wait_for(name, returns=tuple[int, str], timeout=life.patience / SECOND)[0]
    return None


def _children(life, name):
    try:
        results = erelong.run_all(name, map(jobs.world.producers.job, life.children))
    except erelong.JobFailed as error:
        return error.status.id
    if results != [child.result for child in life.children]:
        jobs.world.journal.violation("replay", f"{erelong.current_job().id} got {results}")
    return results


_CALLS = {"sleep": _sleep, "signal": _signal, "children": _children}


def durable(producers, at):
    world, random, kernel = producers.world, producers.random, producers.kernel
    ticket = producers.ticket(Durable, [random.choice((*["succeed"] * 5, "fail", "crash"))], HOUR)
    below = [producers.ticket(Plain, longest=HOUR) for _ in range(random.choice((0, 1, 2, 5)))]
    for child in below:
        child.options["tags"] = ticket.options.get("tags", [])
    sleep, patience = (kernel.between(SECOND, random.choice((MINUTE, 2 * DAY))) for _ in "ab")
    life = world.state.setdefault("lives", {})[ticket] = Life(below, sleep, patience)

    def send(number):
        value = number, "x" * 20_000 * (number == 1)
        handle = erelong.find(ticket.accepted[0][0])
        while True:
            try:
                if handle.signal("signal", value, idempotency_key=str(number)):
                    life.sent.append(number)
                return
            except erelong.ServiceError:
                producers.back_off()

    def enqueue_and_signal():
        producers.submit([ticket])
        with contextlib.suppress(erelong.JobNotFound):
            for number in range(random.choice((0, 2, 3, 5))):
                kernel.block(kernel.between(1000, random.choice((SECOND, 2 * patience))))
                for _ in range(random.choice((1, 1, 2))):
                    send(number)

    producers.start(at, enqueue_and_signal)


def start(world):
    def follow(_, record):
        """A child is accepted once its parent has stored that it started it."""
        for group in Family.of(record).groups.values():
            life = world.state["lives"][world.journal.stories[record.id].runs[0].ticket]
            for child, child_id in zip(life.children, group.ids(), strict=True):
                child.may_cancel |= record.cancelling or record.state is State.CANCELLED
                if group.started and child_id not in [job_id for job_id, *_ in child.accepted]:
                    world.producers.accept(child, child_id, world.kernel.now)

    world.journal.on_record.append(follow)


def signals(world):
    for ticket, life in world.state.get("lives", {}).items():
        taken = [life.values.get(("signal", number)) for number in (1, 2, 3)]
        taken = [number for number in taken if number is not None]
        last = world.journal.stories[ticket.accepted[0][0]].last if ticket.accepted else None
        if taken != list(range(len(taken))):
            yield f"{last.id} took the signals {taken}"
        if last and last.state is State.SUCCEEDED:
            kept = [signal.id for signal in Mailbox.of(last).signals]
            for number in set(life.sent):
                copies = kept.count(ids.derived("signal", str(number), length=16))
                if (copies := copies + taken.count(number)) != 1:
                    yield f"{last.id} has the signal {number} {copies} times"


def orphans(world):
    """A cancelled job leaves no child waiting."""
    stories = world.journal.stories
    for story in list(stories.values()):
        parent = story.last and Family.of(story.last).parent
        ended = [at for at, r in stories[parent].records if _is_cancelled(r)] if parent else []
        if ended and any(
            claim.at > ended[0] and not claim.record.redriven_at for claim in story.claims
        ):
            yield f"{story.last.id} was started after its parent had been cancelled"


def _is_cancelled(record):
    return record.state is State.CANCELLED and not (record.needs_cleanup or record.withdrawn)


def explains(world, ticket, story):
    life = world.state.get("lives", {}).get(ticket)
    for (at, record), (until, _) in pairwise([*story.records, (world.kernel.now, None)]):
        block = life and record.waits_for
        if block and block.kind == Kind.CHILDREN:
            for child_id in children.awaited(record)[1].ids():
                records = [*world.journal.stories[child_id].records, (until, None)]
                for (since, child), (end, _) in pairwise(records):
                    if not child.finished_at:
                        yield since, end
        elif block and not (block.kind == Kind.SIGNAL and Mailbox.of(record).signals):
            yield at, min(until, block.until)


def forget_pages(patch):
    patch.setattr(history, "read", lambda record: iter(history.History.of(record).tail))


def leave_signals_in_the_mailbox(patch):
    patch.setattr(waits, "_replacing", lambda old, new, record: record)


def never_wake_for_a_signal(patch):
    patch.setattr(mailbox, "woken", lambda record, now: record)


def never_wake_a_parent(patch):
    patch.setattr(children, "on_end", lambda child: None)


def start_children_under_new_ids(patch):
    start_them = erelong.durable._Call._start

    def anew(call, group):
        call._store(group := group.but(token=ids.random(24)))
        return start_them(call, group)

    patch.setattr(erelong.durable._Call, "_start", anew)


def keep_steps_for_ever(patch):
    patch.delattr(history.Shelf, "discard")


FEATURE = Feature(
    ways=(durable,),
    variants={Durable: [{"aliases": alias} for alias in _PLANS if alias]},
    constants={"erelong.features.steps.history.TAIL_BYTES": (0, 300, history.TAIL_BYTES)},
    start=start,
    checks=(signals, orphans),
    explains=explains,
    breakages={
        forget_pages: "replay",
        leave_signals_in_the_mailbox: "signals",
        never_wake_for_a_signal: "liveness",
        never_wake_a_parent: "liveness",
        start_children_under_new_ids: "repeated",
        keep_steps_for_ever: "littered",
    },
)
