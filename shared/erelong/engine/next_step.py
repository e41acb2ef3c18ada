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
            finalize(record)
        case Decision.DROP:
            _remove_objects(record)


def finalize(record: Record, skip: extensions.Feature | None = None) -> None:
    """The record stays in the clean-up lane, where the sweeper looks, until all this is done.

    `skip` is a feature that has done its part already.
    """
    for feature in extensions.features:
        if (cleaned := record if feature is skip else feature.clean_up(record)) is None:
            return
        record = cleaned
    _remove_objects(record)

    def finalized(latest: Record) -> Record:
        if not latest.needs_cleanup or latest.finished_at != record.finished_at:
            return latest
        if latest.deleted:  # its tags' rows are about to go, and then no erasure could find it
            latest = latest.but(tags=())
        return latest.but(needs_cleanup=False, kept_for=record.kept_for, sweeps=0, sweep_at=0)

    after = ledger.update(record, finalized)
    if after.erased and after.needs_cleanup and after.deleted and not record.deleted:
        finalize(after)  # that write made it a tombstone, which has a clean-up of its own


def _remove_objects(record: Record) -> None:
    for key in (record.blob, record.result_blob):
        if key and key not in record.needed_objects:
            backend.current().blobs.delete(key)
