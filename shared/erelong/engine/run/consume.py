"""What the consumer does with a batch of messages."""

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from erelong.engine import next_step, telemetry, wakeups
from erelong.engine.recovery import markers
from erelong.engine.run import attempt, claim, intake
from erelong.engine.run.host import Host
from erelong.execution import registry
from erelong.model import messages
from erelong.model.decide import Decision, decide
from erelong.model.errors import ServiceError
from erelong.model.messages import Bundle, Call, Marker
from erelong.model.ports import Delivery
from erelong.model.record import Record
from erelong.store import backend, ledger
from erelong.util import clock, threads

_AFTER_AN_ERROR = 30  # seconds


class Verdict(NamedTuple):
    """What becomes of a message. The default is to delete it."""

    again_in: int | None = None  # hand it back, to be delivered again in so many seconds
    needs_isolation: bool = False  # deliver it again when no other job is running


def consume(deliveries: Sequence[Delivery], host: Host, width: int) -> list[Delivery]:
    """Returns the messages that were handed back. The others can be deleted."""
    alone = width == 1 or len(deliveries) == 1
    verdicts = threads.each(lambda one: deliver(one, host, alone=alone), deliveries, width)
    kept = []
    for delivery, first in zip(deliveries, verdicts, strict=True):
        verdict = deliver(delivery, host, alone=True) if first.needs_isolation else first
        if verdict.again_in is not None:
            kept.append(hand_back(delivery, verdict.again_in))
    if host.overran:
        with contextlib.suppress(ServiceError):
            backend.current().queues.delete([one for one in deliveries if one not in kept])
        host.end()
    return kept


def deliver(delivery: Delivery, host: Host, *, alone: bool) -> Verdict:
    """Deal with one message. `alone` promises that no other job runs until this returns."""
    with host.coalescer.active():
        return guarded(delivery, lambda: _deliver(delivery, host, alone))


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


def _deliver(delivery: Delivery, host: Host, alone: bool) -> Verdict:
    message = messages.parse(delivery.body)
    if isinstance(message, Bundle):
        wakeups.forward(delivery.queue or "default", message.wakes)
        return Verdict()
    if isinstance(message, Marker):
        markers.arrived(delivery.queue or "default", message)
        return Verdict()
    copy = message.copy if isinstance(message, Call) else None
    record = copy if copy and _can_claim_unread(copy) else intake.record_for(delivery, message)
    while record:
        try:
            return _act(record, host, alone)
        except ledger.Changed as changed:
            record = changed.current or intake.record_for(delivery, message)
    return Verdict()


def _can_claim_unread(copy: Record) -> bool:
    """Whether the first thing done with the copy is a write, which fails if the copy is stale."""
    spec = registry.find(copy.job)
    if spec is None or spec.concurrency or spec.rate_limit or copy.blob:
        return False
    return decide(copy, clock.now()) is Decision.RUN


def _act(record: Record, host: Host, alone: bool) -> Verdict:
    match decide(record, clock.now()):
        case Decision.RUN:
            if not alone and claim.needs_isolation(record):
                return Verdict(needs_isolation=True)
            claim.start(record, host, alone=alone)
        case Decision.LEAVE:
            return not_before(record.lease_until)
        case Decision.RECOVER:
            attempt.recover(record)
        case _:
            next_step.take(record)
    return Verdict()
