"""The one way that a job is woken: first delays, back-offs, snoozes and redrives all come here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from erelong.engine import windows
from erelong.model import bounds, messages
from erelong.model.document import Key
from erelong.model.errors import ServiceError
from erelong.model.messages import Wake
from erelong.model.ports import Outgoing
from erelong.model.record import Record
from erelong.store import backend, ledger
from erelong.util import clock, threads

Errors = dict[str, ServiceError]  # by job id

# Stands for a tenant in a window's rows. A tenant may name a person, and those cannot be erased.
_IN_ITS_RECORD = " "


def send(records: Sequence[Record]) -> None:
    """Have each job looked at when it is due."""
    _raise_any(_send(records, {}))


def send_first(records: Sequence[Record]) -> Errors:
    near = clock.now() + bounds.MAX_SQS_DELAY
    return _send(records, {r.id: messages.first_call(r) for r in records if r.due_at <= near})


def forward(queue: str, wakes: Sequence[Wake]) -> None:
    _raise_any(_route(queue, wakes, {}))


def _send(records: Sequence[Record], bodies: Mapping[str, str]) -> Errors:
    by_queue: dict[str, list[Wake]] = defaultdict(list)
    for record in records:
        at = 0 if record.finished_at else record.due_at
        by_queue[record.queue].append(Wake(record.id, at, record.tenant))
    routed = threads.each(lambda queue: _route(queue, by_queue[queue], bodies), by_queue)
    return {job_id: error for errors in routed for job_id, error in errors.items()}


def _route(queue: str, wakes: Sequence[Wake], bodies: Mapping[str, str]) -> Errors:
    now = clock.now()
    near = [wake for wake in wakes if wake.at - now <= bounds.MAX_SQS_DELAY]
    far = [wake for wake in wakes if wake.at - now > bounds.MAX_SQS_DELAY]
    errors = _by_message(queue, near, bodies)
    if far:
        nameless = [Wake(wake.id, wake.at, wake.tenant and _IN_ITS_RECORD) for wake in far]
        refused, missed = windows.add(queue, nameless, now)
        late = {(wake.id, wake.at) for wake in missed}
        errors |= refused | _by_message(queue, [w for w in far if (w.id, w.at) in late], bodies)
    return errors


def _by_message(queue: str, wakes: Sequence[Wake], bodies: Mapping[str, str]) -> Errors:
    """A message that SQS cannot delay for long enough comes early, and is sent on its way again."""
    untold = [Key(wake.id) for wake in wakes if wake.tenant == _IN_ITS_RECORD]
    records = threads.each(lambda key: ledger.get_if_readable(Record, key), untold, 32)
    tenants, now = {record.id: record.tenant for record in records if record}, clock.now()
    outgoing = [
        Outgoing(
            bodies.get(wake.id) or messages.call(wake.id),
            clock.whole_seconds(min(max(wake.at - now, 0), bounds.MAX_SQS_DELAY)),
            tenants.get(wake.id, "") if wake.tenant == _IN_ITS_RECORD else wake.tenant,
        )
        for wake in wakes
    ]
    failed = backend.current().queues.send(queue, outgoing)
    return {wakes[index].id: error for index, error in failed.items()}


def _raise_any(errors: Errors) -> None:
    for error in errors.values():
        raise error
