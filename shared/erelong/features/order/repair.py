"""The sweeper's look at a line: after a deploy has changed its rule, or a process has died."""

from collections.abc import Sequence
from itertools import islice

from erelong.engine.recovery import asking
from erelong.execution import registry
from erelong.features.order import front, joining, lines, places, stuck
from erelong.features.order.places import KeyPlace
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import ledger
from erelong.util import clock, threads

_LONGEST_ENQUEUE = 10 * clock.MINUTE  # from storing a record to appending its ticket
_MOST_MOVED = 2000  # at one look. Then the consumer moves each job as its turn comes


def recheck(name: str, blocked: Sequence[Record]) -> None:
    """`blocked` are some of the jobs that wait in this line."""
    late = [one for one in blocked if clock.now() - places.joined_at(one) > _LONGEST_ENQUEUE]
    if late:
        joining.join_late(name, sorted(late, key=places.joined_at))
    first = [record for _, record in front.advance(name).jobs[:1]]
    if outdated := [record for record in (*first, *blocked) if _is_outdated(record)]:
        if not any(record.state is State.RUNNING for record in first):  # none may start beside it
            _follow_deploy(name, outdated)
    elif first:
        stuck.break_deadlock(first[0])
        stuck.count_as_lag(blocked, first[0])
        blocked = [record for record in blocked if not stuck.is_overdue(record, first[0])]
    # A class that is not here may have been removed, or may be one that only workers have.
    joining.free([record for record in blocked if registry.find(record.job) is None])


def _is_outdated(record: Record) -> bool:
    spec, place = registry.find(record.job), places.place_of(record)
    return bool(spec and place and place.rule != places.rule_of(spec))


def _follow_deploy(name: str, outdated: Sequence[Record]) -> None:
    """Move jobs to the lines that their classes now give them, in the order that they had."""
    line = lines.get(name)
    listed = [t for _, t in islice(lines.tickets(line, line.head), _MOST_MOVED)] if line else []
    tickets = list(dict.fromkeys([*listed, *map(places.ticket_of, outdated)]))
    found = threads.each(lambda ticket: ledger.record(places.job_id(ticket)), tickets, 32)
    records = [
        record
        for ticket, record in zip(tickets, found, strict=True)
        if record and places.holds(record, ticket) and _is_outdated(record)
    ]
    moved = threads.each(lambda pair: _move(*pair), enumerate(records))
    joining.free([record for record in moved if not places.place_of(record)])
    for new, joined in joining.by_line(moved).items():
        joining.join(new, joined, again=True)
        front.advance(new)
    front.advance(name)


def _move(position: int, record: Record) -> Record:
    """A running job stays, so that the jobs that are left in its line wait for it."""
    place = _new_place(record)

    def edit(latest: Record) -> Record:
        if latest.state is State.RUNNING or not places.holds(latest, places.ticket_of(record)):
            return latest
        skipped = latest.state is State.DEAD and place and place.skip
        return joining.moved(latest, None if skipped else place, position)

    return ledger.update(record, edit)


def _new_place(record: Record) -> KeyPlace | None:
    """None too if the job cannot be loaded here. The consumer then finds its line."""
    if (spec := registry.find(record.job)) and places.order_of(spec):
        return asking.ask(record, spec, lambda job: places.place_for(spec, job))
    return None
