"""Concurrency limits: small and large, on one queue and on two, and changed under their jobs."""

from erelong import Limit
from erelong.features.concurrency import feature, holder
from simulation.feature import REMOVED, Feature
from simulation.jobs import Plain


class Limited(Plain, concurrency=Limit(2, key="key"), timeout=8): ...


class Wide(Plain, concurrency=Limit(5)): ...


class Import(Plain, concurrency=Limit(3, group="database"), queue="low"): ...


class Export(Plain, concurrency=Limit(3, group="database"), queue="high"): ...


def by_plan(job):
    return {"a": 1, "b": 3}[job.key]


class Planned(Plain, concurrency=Limit(by_plan, key="key")): ...


def backlog(producers, at):
    choices = ([Limited], [Wide], [Planned], [Import, Export])
    producers.backlog(at, producers.random.choice(choices))


def count_for(rule, job):
    """Of a `Limit` or a `Rate`."""
    return rule.count(job) if callable(rule.count) else rule.count


def concurrency(world):
    """While two counts are in use, the higher one holds."""
    for run in world.journal.runs:
        if name := _name(run.job):
            rivals = [other for other in run.beside if _name(other.job) == name]
            counts = [count_for(one.job._spec.concurrency, one.job) for one in (run, *rivals)]
            if len(rivals) >= max(counts):
                yield f"{run.id} ran beside {[other.id for other in rivals]}"


def slots_in_use(world, ticket, _):
    """Jobs on its own queue explain a wait anyway. These are the rivals on another queue."""
    if ticket.kind._spec.concurrency:
        group = (Import, Export) if ticket.kind in (Import, Export) else (ticket.kind,)
        yield from (run.claim.span for run in world.journal.runs if run.ticket.kind in group)


def _name(job):
    spec = job._spec
    if limit := spec.concurrency:
        key = limit.key(job) if callable(limit.key) else limit.key and getattr(job, limit.key)
        return limit.group or spec.name, key
    return None


def give_everyone_a_slot(patch):
    patch.setattr(holder.Holder, "acquire", lambda *_, **__: None)


def ignore_changed_limits(patch):
    patch.setattr(feature.Concurrency, "recheck", lambda *_: None)


FEATURE = Feature(
    kinds=(Limited, Wide, Planned, Import, Export),
    ways=(backlog,),
    variants={
        Limited: [
            {"concurrency": Limit(1, key="key")},
            {"concurrency": Limit(2, key=lambda job: job.number % 3)},
            {"concurrency": None},
            {"name": "Bounded", "aliases": "Limited"},
            REMOVED,
        ],
        Wide: [{"concurrency": Limit(count)} for count in (1, 2, 12)],
        Planned: [
            {"concurrency": Limit(2, key="key")},
            {"concurrency": Limit(lambda job: 4 - by_plan(job), key="key")},
            {"concurrency": Limit(lambda job: 1 + job.number % 3, key="key")},
        ],
        Export: [
            {"concurrency": Limit(1, group="database")},
            {"concurrency": Limit(3, group="db")},
        ],
    },
    # With two slots in a group, small limits are split as large ones are.
    constants={"erelong.features.concurrency.slots.GROUP_SIZE": (2, 10)},
    checks=(concurrency,),
    explains=slots_in_use,
    breakages={give_everyone_a_slot: "concurrency", ignore_changed_limits: "liveness"},
)
