"""The one way that a job is woken: first delays, back-offs, snoozes and redrives all come here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from erelong.model import bounds, messages
from erelong.model.errors import ServiceError
from erelong.model.messages import Wake
from erelong.model.ports import Outgoing
from erelong.model.record import Record
from erelong.store import backend
from erelong.util import clock, ids, threads
from erelong.util.chunks import chunks

Errors = dict[str, ServiceError]  # by job id

# Jobs due in one window share a timer. It fires a little early, and DelaySeconds does the rest.
_LEAD = 10 * clock.SECOND
_WINDOW = bounds.MAX_SQS_DELAY - _LEAD
_BUNDLE = 1000  # with the longest ids and tenants, still within an execution's 256 KiB of input
_HOP = 360 * clock.DAY  # an execution lasts at most a year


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
    near: list[Wake] = []
    windows: dict[int, list[Wake]] = defaultdict(list)
    for wake in wakes:
        is_near = wake.at - now <= bounds.MAX_SQS_DELAY
        (near if is_near else windows[wake.at // _WINDOW]).append(wake)
    outgoing = [
        Outgoing(
            bodies.get(wake.id) or messages.call(wake.id),
            max(clock.whole_seconds(wake.at - now), 0),
            wake.tenant,
        )
        for wake in near
    ]
    failed = backend.current().queues.send(queue, outgoing)
    errors = {near[index].id: error for index, error in failed.items()}
    bundles = [bundle for window in windows.values() for bundle in chunks(window, _BUNDLE)]
    for refused in threads.each(lambda bundle: _start_timer(queue, list(bundle), now), bundles):
        errors.update(refused)
    return errors


def _start_timer(queue: str, wakes: list[Wake], now: int) -> Errors:
    at = min(wake.at for wake in wakes)
    if len(wakes) == 1 and not wakes[0].tenant:
        body = messages.call(wakes[0].id)
    else:
        body, at = messages.bundle(wakes), at - _LEAD
    # The day to spare keeps a clock that runs behind from choosing the hop that has just ended.
    while at - now > _HOP + clock.DAY:
        at -= _HOP
    # Named for what it does, so a repeat is harmless and no later wait can have the same name.
    name = f"{wakes[0].id[:48]}-{ids.derived(queue, body, str(at), length=24)}"
    try:
        backend.current().timers.start(name, at, queue, body)
    except ServiceError as error:
        return {wake.id: error for wake in wakes}
    return {}


def _raise_any(errors: Errors) -> None:
    for error in errors.values():
        raise error
