"""An enqueue whose key says to replace: the earlier job takes its arguments, and is postponed."""

import contextlib
from collections.abc import Callable

from erelong.engine import wakeups
from erelong.engine.enqueue.drafts import Receipt, SharedKey
from erelong.model.errors import ServiceError
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import backend, ledger

# What the later enqueue decides. The job keeps its id, its queue and its tenant.
_REPLACED = ("data", "blob", "foreign", "sensitive", "context", "tags", "deadline")


def store(receipt: Receipt, key: SharedKey, attach: Callable[[], None]) -> None:
    """Create the record, or change the one that holds the key."""
    asked = receipt.record
    while True:
        job_id, earlier = key.holder(receipt.draft)
        receipt.record, receipt.created = asked.but(id=job_id), False
        attach()  # under a new S3 key at each try, since a later enqueue may have deleted the last
        new = receipt.record
        if earlier:
            new = _replaced(earlier, new, key.due_at(earlier, new))
            if not (earlier.adopted or earlier.started_at or earlier.blocked):
                wakeups.send([new])  # its own enqueue may yet fail to
        receipt.created = earlier is None
        receipt.record, write = ledger.prepared(earlier, new)
        try:
            write()
        except ledger.Changed as changed:
            receipt.created = False
            _remove_unused([earlier, new], changed.current)
            continue
        return _remove_unused([earlier], new)


def _remove_unused(versions: list[Record | None], stored: Record | None) -> None:
    """Remove their arguments from S3, where no erasure would find them, unless the job has them."""
    for version in versions:
        if version and version.blob and not (stored and stored.blob == version.blob):
            with contextlib.suppress(ServiceError):  # then the sweeper deletes it
                backend.current().blobs.delete(version.blob)


def _replaced(earlier: Record, new: Record, due: int) -> Record:
    """It is never made earlier, so its message comes in time and is sent on for the rest."""
    record = earlier.but(adopted=True, **{name: getattr(new, name) for name in _REPLACED})
    # The class's deadline counts from this, and must not cut off the later enqueue's run.
    record = record.but(scheduled_for=max(earlier.scheduled_for, new.enqueued_at))
    woken = earlier.state is State.QUEUED  # perhaps for a free slot, which it must not leave idle
    if earlier.blocked or woken or due <= earlier.available_at:
        return record
    if earlier.started_at:
        return record.but(available_at=due)
    return record.but(state=State.SCHEDULED, scheduled_for=due, available_at=due, sweep_at=0)
