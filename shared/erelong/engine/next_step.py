"""The next step for a record that nobody is running. It is safe to take twice."""

from erelong.engine import blocking, extensions, wakeups
from erelong.model import messages
from erelong.model.decide import Decision, decide
from erelong.model.ports import Outgoing
from erelong.model.record import Record
from erelong.store import backend, ledger
from erelong.util import clock


def take(record: Record) -> None:
    match decide(record, clock.now()):
        case Decision.WAIT | Decision.RUN:
            wakeups.send([record])
        case Decision.RECHECK:
            blocking.recheck([record])
        case Decision.REPORT:
            letter = Outgoing(messages.dead_letter(record))
            for error in backend.current().queues.send(None, [letter]).values():
                raise error
        case Decision.FINALIZE:
            _finalize(record)


def _finalize(record: Record) -> None:
    """The record stays in the clean-up lane, where the sweeper looks, until all this is done."""
    for feature in extensions.features:
        if (cleaned := feature.clean_up(record)) is None:
            return
        record = cleaned
    for blob in filter(None, (record.blob, record.deleted and record.result_blob)):
        backend.current().blobs.delete(str(blob))

    def finalized(latest: Record) -> Record:
        if not latest.needs_cleanup or latest.finished_at != record.finished_at:
            return latest
        return latest.but(needs_cleanup=False, kept_for=record.kept_for, sweeps=0, sweep_at=0)

    ledger.update(record, finalized)
