"""Letting held jobs go: a chain's next link, a batch's members and its callbacks."""

from collections.abc import Sequence

from erelong.engine import wakeups
from erelong.model import transitions
from erelong.model.record import Record
from erelong.model.states import WAITING, State
from erelong.store import ledger
from erelong.util import clock, threads


def resolve(job_ids: Sequence[str], *, release: bool, otherwise: State = State.CANCELLED) -> None:
    """Release the jobs that are still held or, if what they wait for cannot come, end them."""

    def edit(record: Record) -> Record:
        if not (record.held and record.state in WAITING):
            return record
        if release:
            return transitions.released(record, clock.now())
        return transitions.finished(record, otherwise, clock.now())

    def one(job_id: str) -> Record | None:
        record = ledger.record(job_id)
        return record and ledger.update(record, edit)

    # An earlier try may have changed a record and failed to send, so what counts is its state.
    # Loose ends are left to a message too, or cancelling a long chain would recurse down it.
    records = filter(None, threads.each(one, job_ids, 32))
    wakeups.send([record for record in records if record.loose_ends or _untouched(record)])


def _untouched(record: Record) -> bool:
    return record.state in WAITING and not (record.attempts or record.parked or record.booked)
