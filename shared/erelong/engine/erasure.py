"""Erasing one job, in any state, with no more than the rights to enqueue it.

What it holds goes at once. Its clean-up, in a consumer, then deletes the rows that are left empty.
"""

import contextlib

from erelong.engine import extensions, wakeups
from erelong.engine.recovery import causes
from erelong.model import transitions
from erelong.model.errors import ServiceError
from erelong.model.record import Record
from erelong.store import backend, ledger
from erelong.util import clock


def erase(record: Record, tag: str = "") -> Record:
    """Returns the record as it is afterwards: a tombstone, or an empty job that soon will be.

    It is left alone if it no longer has `tag`, as when a later enqueue has replaced its arguments.
    """
    last_whole = record

    def edit(latest: Record) -> Record:
        nonlocal last_whole
        if latest.erased or (tag and tag not in latest.tags):
            return latest
        last_whole = latest
        causes.forget(latest)  # first, since only its errors say which causes to look at
        return transitions.erased(latest, clock.now())

    after = ledger.update(record, edit)
    if not (after.erased or after.deleted):
        return after
    causes.forget(last_whole)  # its death may have been counted meanwhile
    for blob in filter(None, (after.blob, after.result_blob)):
        backend.current().blobs.delete(blob)
    for feature in extensions.features:
        feature.on_erase(after)
        if not last_whole.finished_at:
            feature.on_cancel(after, None)
    # The tags go last, so that an erasure that fails before this can be repeated.
    after = ledger.update(after, _untagged)
    if after.needs_cleanup:
        with contextlib.suppress(ServiceError):  # the ledger has it, so the sweeper will go on
            wakeups.send([after])
    return after


def _untagged(record: Record) -> Record:
    return record.but(tags=()) if record.erased and record.tags else record
