"""Letting held jobs go: a chain's next link, a batch's members and its callbacks."""

from collections.abc import Sequence

from erelong.engine import wakeups
from erelong.engine.dependents import EndedWith
from erelong.features.workflows.links import GATE, HELD
from erelong.model import transitions
from erelong.model.record import Record
from erelong.model.states import WAITING, State
from erelong.store import ledger
from erelong.util import clock, threads


def resolve(
    job_ids: Sequence[str],
    *,
    release: bool,
    cause: EndedWith | None = None,
    otherwise: State = State.CANCELLED,
) -> None:
    """Release the jobs that are still held or, if what they wait for cannot come, end them."""

    def edit(record: Record) -> Record:
        if record.waits_for != HELD:
            return record
        if release:
            return released(record, clock.now())
        ended = transitions.finished(record, otherwise, clock.now())
        return cause.given_to(record, ended) if cause else ended

    # An earlier try may have changed a record and failed to send, so what counts is its state.
    # Clean-ups are left to a message too, or cancelling a long chain would recurse down it.
    records = threads.each(lambda one: ledger.update(one, edit), ledger.records(job_ids), 32)
    wakeups.send([record for record in records if record.needs_cleanup])
    for error in wakeups.send_first(list(filter(_untouched, records))).values():
        raise error


def released(record: Record, now: int) -> Record:
    """What it was held behind has succeeded. Its own delay, if it has one, starts now."""
    if record.job == GATE:
        return transitions.finished(record.but(blocked=None), State.SUCCEEDED, now)
    due = max(now + record.available_at - record.enqueued_at, record.scheduled_for)
    return transitions.unblocked(record.but(scheduled_for=due), now, at=due)


def _untouched(record: Record) -> bool:
    return record.state in WAITING and not (record.attempts or record.blocked)
