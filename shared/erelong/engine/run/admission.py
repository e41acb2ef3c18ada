"""Letting a due job past its concurrency and rate limits. Waiting for them uses no attempt."""

import contextlib
from collections.abc import Iterator

from erelong.engine import next_step
from erelong.engine.run.host import Host
from erelong.execution import scopes
from erelong.execution.rules import Limit, Rate
from erelong.execution.spec import Spec
from erelong.features.concurrency import slots
from erelong.features.rate_limit import turns
from erelong.model import transitions
from erelong.model.errors import ServiceError
from erelong.model.record import Record
from erelong.store import ledger, payloads
from erelong.util import clock


class Admission:
    """Leave to run, with the slot that it took if the job has a concurrency limit."""

    def __init__(self, owner: str) -> None:
        self._owner = owner
        self.slot = ""
        self.error: Exception | None = None  # from finding a limit's key: the attempt fails with it
        self._kept = False

    def renew(self, until: int) -> None:
        if self.slot:
            slots.renew(self.slot, self._owner, until)

    def keep(self) -> None:
        """The job is still running, so the slot comes back only when its lease ends."""
        self._kept = True

    def release(self) -> None:
        if self.slot and not self._kept:
            with contextlib.suppress(ServiceError):  # then the sweeper frees it
                slots.release(self.slot, self._owner)


@contextlib.contextmanager
def admission(
    record: Record, spec: Spec, payload: bytes, owner: str, host: Host
) -> Iterator[Admission | None]:
    """Yields None if the job must wait. It has then been parked, or booked for later."""
    admitted = Admission(owner)
    try:
        try:
            may_run = _admit(admitted, record, spec, payload, owner, host)
        except _NoKey as no_key:
            admitted.error, may_run = no_key.args[0], True
        yield admitted if may_run else None
    except Exception:
        admitted.release()
        raise
    admitted.release()


def _admit(
    admitted: Admission, record: Record, spec: Spec, payload: bytes, owner: str, host: Host
) -> bool:
    if limit := spec.concurrency:
        name = _name(limit, record, spec, payload)
        if not slots.acquire(name, limit.count, record.id, owner, host.lease()):
            slots.park(record, name, limit.count)
            return False
        admitted.slot = name
    if rate := spec.rate_limit:
        name, deadline = _name(rate, record, spec, payload), spec.deadline_of(record)
        at, booking = turns.turn(rate, name, booked=bool(record.booked), deadline=deadline)
        if at:
            later = transitions.postponed(record, at, clock.now()).but(booked=booking)
            next_step.take(ledger.swap(record, later))
            return False
    return True


def _name(limit: Limit | Rate, record: Record, spec: Spec, payload: bytes) -> str:
    if limit.key is None:
        return spec.digest(None, limit.group)
    try:
        with scopes.entered():
            return spec.key(payloads.load(record, spec, payload), limit.key, limit.group)
    except Exception as error:
        raise _NoKey(error) from error


class _NoKey(Exception):
    """The job could not be loaded, or its key function raised."""
