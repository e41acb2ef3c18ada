"""The next step for a record that nobody is running. It is safe to take twice."""

from erelong.engine import wakeups
from erelong.features import tags
from erelong.features.concurrency import slots
from erelong.features.rate_limit import turns
from erelong.features.workflows import batches, successors
from erelong.model import messages
from erelong.model.decide import Decision, decide
from erelong.model.ports import Outgoing
from erelong.model.record import GATE, Record
from erelong.model.states import State
from erelong.store import backend, ledger
from erelong.util import clock


def take(record: Record) -> None:
    match decide(record, clock.now()):
        case Decision.WAIT | Decision.RUN if not record.parked:
            wakeups.send([record])
        case Decision.REPORT:
            letter = Outgoing(messages.dead_letter(record))
            for error in backend.current().queues.send(None, [letter]).values():
                raise error
        case Decision.FINALIZE:
            _finalize(record)


def _finalize(record: Record) -> None:
    """The record stays in the closing lane, where the sweeper looks, until all this is done."""
    if record.job == GATE and not batches.pass_gate(record):
        return
    if record.then:
        successors.resolve([record.then], release=record.state is State.SUCCEEDED)
    if record.seat:
        batches.count(record)
    if record.slots:
        slots.release(record.slots, record.id)
    if record.booked:
        turns.give_back(record)
    if record.blob:
        backend.current().blobs.delete(record.blob)
    tags.write([record])

    def tied(latest: Record) -> Record:
        same = latest.loose_ends and latest.finished_at == record.finished_at
        return latest.but(loose_ends=False, booked="", sweeps=0, sweep_at=0) if same else latest

    ledger.update(record, tied)
