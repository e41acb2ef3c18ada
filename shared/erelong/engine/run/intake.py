"""Finding the record that a message stands for, and creating it if the message may."""

import msgspec

from erelong.execution import registry
from erelong.model import bounds, transitions
from erelong.model.failure import failure
from erelong.model.messages import Call, Foreign, Unreadable
from erelong.model.ports import Delivery
from erelong.model.record import NO_DATA, UNREADABLE, Record
from erelong.store import backend, ledger
from erelong.util import clock, ids
from erelong.util.text import to_json

# Shorter than any record's life, so a first message that comes late cannot run its job again.
_RECENT = bounds.RETENTION - clock.DAY


def record_for(delivery: Delivery, message: Call | Foreign | Unreadable) -> Record | None:
    if isinstance(message, Call):
        found = ledger.record(message.id)
        if found is None and message.copy and _may_create(message.copy):
            return _create(message.copy)
        return found
    job_id = delivery.message_id
    job_id = job_id if ids.is_valid(job_id) else ids.derived(job_id)
    return ledger.record(job_id) or _create(_foreign(job_id, delivery, message))


def _may_create(copy: Record) -> bool:
    return copy.overlapped and copy.fits_a_message and clock.now() - copy.enqueued_at < _RECENT


def _create(record: Record) -> Record | None:
    try:
        return ledger.swap(None, record)
    except ledger.Changed as changed:
        current: Record | None = changed.current
        return current


def _foreign(job_id: str, delivery: Delivery, message: Foreign | Unreadable) -> Record:
    now = clock.now()
    sent = message
    if isinstance(sent, Unreadable):
        body = delivery.body.encode(errors="backslashreplace").decode()
        sent = Foreign(UNREADABLE, msgspec.Raw(to_json({"body": body}).encode()), now, 0)
    due = max(sent.available_at, now)
    spec = registry.find(sent.job)
    record = Record(
        id=job_id,
        job=sent.job,
        data=sent.data,
        queue=delivery.queue or delivery.origin or "default",
        state=transitions.waiting_state(due, now),
        enqueued_at=now,
        scheduled_for=sent.available_at or now,
        available_at=due,
        max_attempts=sent.max_attempts,
        sensitive=spec.arguments.sensitive if spec else (),
        foreign=True,
    )
    if len(sent.data) > bounds.INLINE_ARGUMENT_BYTES:
        record = record.but(data=NO_DATA, blob=f"arguments/{job_id}")
        backend.current().blobs.put(record.blob, bytes(sent.data))
    if isinstance(message, Unreadable):
        return transitions.buried(record, failure("UnreadableMessage", message.reason), now)
    return record
