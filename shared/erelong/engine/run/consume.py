"""What the consumer does with a batch of messages."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from erelong.engine import extensions, next_step, releasing, telemetry, wakeups
from erelong.engine.recovery import markers
from erelong.engine.run import attempt, claim, intake
from erelong.engine.run.admission import Admission, needs_isolation
from erelong.engine.run.host import Host, prefers_main_thread
from erelong.engine.windows import TimerWindow
from erelong.execution import registry
from erelong.model import messages
from erelong.model.decide import Decision, decide
from erelong.model.errors import ServiceError
from erelong.model.messages import Bundle, Call, Marker, WindowDue
from erelong.model.ports import Delivery
from erelong.model.record import Record, job_of_object
from erelong.store import backend, ledger
from erelong.util import clock, threads

_AFTER_AN_ERROR = 30  # seconds
_PASSED_OVER = clock.SECOND  # a job so much older than its batch-mates goes before them
_SLOW_READ = 1.0  # seconds, after which the other jobs start without knowing what it will find


class Verdict(NamedTuple):
    """What becomes of a message. The default is to delete it."""

    again_in: int | None = None  # hand it back, to be delivered again in so many seconds
    needs_isolation: bool = False  # deliver it again when no other job is running


class Opened(NamedTuple):
    """A message, and the record of its job if it has one."""

    message: messages.Message
    record: Record | None


def consume(deliveries: Sequence[Delivery], host: Host, width: int = 10) -> list[Delivery]:
    """Returns the messages that were handed back. The others can be deleted."""
    host.one_at_a_time = width == 1
    verdicts: dict[Delivery, Verdict] = {}
    reads: dict[Delivery, threads.Task[Opened | None]] = {}

    def together(group: Sequence[Delivery], *, first: bool = False) -> None:
        def one(delivery: Delivery) -> None:
            read = reads[delivery].result() if delivery in reads else None
            opened = read if first else None  # by a later turn it may be stale
            verdicts[delivery] = deliver(delivery, host, alone=len(group) == 1, opened=opened)

        host.turns_waiting = len({*verdicts, *group}) < len(deliveries)
        threads.each(one, group, width)

    def take_turns(turns: list[list[Delivery]]) -> list[Delivery]:
        for group in turns:
            together(group)
        for delivery in deliveries:
            if verdicts[delivery].needs_isolation:
                together([delivery])
        return _finish(verdicts, host)

    if host.one_at_a_time:
        return host.main_thread.lend(lambda: take_turns([[one] for one in deliveries]))
    start = threads.spawn if len(deliveries) > 1 else threads.here
    reads.update({one: start(partial(_try_to_open, one)) for one in deliveries})
    opened = _read_in_time(reads)
    first, *later = _turns(opened)
    if any(_prefers_main_thread(opened[one]) for one in first):

        def all_turns() -> list[Delivery]:
            together(first, first=True)
            return take_turns(later)

        return host.main_thread.lend(all_turns)
    together(first, first=True)
    if later or any(verdict.needs_isolation for verdict in verdicts.values()):
        again = [[one] for one in first if verdicts[one].needs_isolation]
        return host.main_thread.lend(lambda: take_turns([*again, *later]))
    return _finish(verdicts, host)


def deliver(
    delivery: Delivery, host: Host, *, alone: bool, opened: Opened | None = None
) -> Verdict:
    """Deal with one message. `alone` promises that no other job runs until this returns."""
    with host.coalescer.active():
        return guarded(delivery, lambda: _deliver(delivery, opened or _open(delivery), host, alone))


def guarded(delivery: Delivery, work: Callable[[], Verdict]) -> Verdict:
    """An error hands back this message and no other."""
    try:
        return work()
    except Exception:
        telemetry.handed_back(delivery)
        return Verdict(again_in=_AFTER_AN_ERROR)


def hand_back(delivery: Delivery, seconds: int) -> Delivery:
    with contextlib.suppress(ServiceError):  # then the queue's own visibility timeout applies
        backend.current().queues.hide(delivery, seconds)
    return delivery


def not_before(moment: int) -> Verdict:
    return Verdict(again_in=max(clock.whole_seconds(moment - clock.now()), 1))


def _read_in_time(
    reads: Mapping[Delivery, threads.Task[Opened | None]],
) -> dict[Delivery, Opened | None]:
    patience = _SLOW_READ
    opened = {}
    for delivery, read in reads.items():
        ended = read.wait(patience)
        opened[delivery], patience = (read.result(), patience) if ended else (None, 0)
    return opened


def _prefers_main_thread(opened: Opened | None) -> bool:
    return bool(opened and opened.record and prefers_main_thread(registry.find(opened.record.job)))


def _turns(opened: Mapping[Delivery, Opened | None]) -> list[list[Delivery]]:
    """Each job that must run alone has a turn, and all the other messages share one.

    A late turn may find too little time left, and its jobs then go to the back of the queue. They
    keep their due times, so taking the oldest first means that none is passed over for long.
    """
    if len(opened) == 1:
        return [list(opened)]
    now, shared, shared_since = clock.now(), [], math.inf
    turns: list[tuple[float, list[Delivery]]] = []
    for delivery, found in opened.items():
        record = found.record if found else None
        if record is None or decide(record, now) is not Decision.RUN:
            shared.append(delivery)
        elif needs_isolation(record):
            turns.append((record.due_at, [delivery]))
        else:
            shared.append(delivery)
            shared_since = min(shared_since, record.due_at - _PASSED_OVER)
    if shared or not turns:
        turns.append((shared_since if shared_since < math.inf else 0, shared))
    return [group for _, group in sorted(turns, key=lambda turn: turn[0])]


def _finish(verdicts: Mapping[Delivery, Verdict], host: Host) -> list[Delivery]:
    kept = [hand_back(one, v.again_in) for one, v in verdicts.items() if v.again_in is not None]
    if host.overran:
        with contextlib.suppress(ServiceError):
            backend.current().queues.delete([one for one in verdicts if one not in kept])
        host.end()
    return kept


def _try_to_open(delivery: Delivery) -> Opened | None:
    with contextlib.suppress(Exception):  # `deliver` tries again, and reports the error
        return _open(delivery)
    return None


def _open(delivery: Delivery) -> Opened:
    message = messages.parse(delivery.body)
    if isinstance(message, Bundle | WindowDue | Marker):
        return Opened(message, None)
    copy = message.copy if isinstance(message, Call) else None
    unread = copy and _can_claim_unread(copy)
    return Opened(message, copy if unread else intake.record_for(delivery, message))


def _deliver(delivery: Delivery, opened: Opened, host: Host, alone: bool) -> Verdict:
    message, record = opened
    if isinstance(message, Bundle):
        wakeups.forward(delivery.queue or "default", message.wakes)
        return Verdict()
    if isinstance(message, WindowDue):
        releasing.on_message(TimerWindow(delivery.queue or "default", *message), host.time_left())
        return Verdict()
    if isinstance(message, Marker):
        markers.arrived(delivery.queue or "default", message)
        return Verdict()
    while record:
        try:
            return _act(record, host, alone)
        except ledger.Changed as changed:
            record = changed.current or intake.record_for(delivery, message)
    return Verdict()


def _can_claim_unread(copy: Record) -> bool:
    """Whether the first thing done with the copy is a write, which fails if the copy is stale."""
    spec = registry.find(copy.job)
    if spec is None or any(one.gates(spec) for one in extensions.features):
        return False
    if copy.blob and job_of_object(copy.blob) != copy.id:  # it is fetched before the claim
        return False
    return decide(copy, clock.now()) is Decision.RUN


def _act(record: Record, host: Host, alone: bool) -> Verdict:
    match decide(record, clock.now()):
        case Decision.RUN:
            admission = Admission(host, alone=alone)
            if not admission.is_apart_enough(record):
                return Verdict(needs_isolation=True)
            if not claim.start(record, admission):
                return Verdict(again_in=0)
        case Decision.LEAVE:
            return not_before(record.lease_until)
        case Decision.RECOVER:
            attempt.recover(record)
        case _:
            next_step.take(record)
    return Verdict()
