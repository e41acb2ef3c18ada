"""Signals that have been sent and not yet taken.

They are in the job's record, so one write both delivers a signal and unblocks the job.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from erelong.engine import wakeups
from erelong.execution.fields.codec import Mismatch, Source
from erelong.execution.fields.containers import JSON
from erelong.features.steps import history, values
from erelong.features.steps.history import Kind, Value
from erelong.model import bounds, checks, transitions
from erelong.model.errors import InvalidJob, MailboxFull, ServiceError, quoted
from erelong.model.record import Extension, Record
from erelong.model.states import State
from erelong.store import backend, ledger
from erelong.util import clock, ids

_INLINE_BYTES = 16 * bounds.KIB  # of all the values together. The others go to S3
_SHORT_BYTES = 48  # such a value takes no more room than its S3 key would
_RECENT_IDS = 20
_AS_WRITTEN = msgspec.json.Encoder(decimal_format="number")


class Signal(Value, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    name: str
    at: int
    problem: str = ""  # why it did not fit the type that the job waited for


class Mailbox(Extension, frozen=True):
    signals: tuple[Signal, ...] = msgspec.field(default=(), name="_signals")
    # The ids of the latest signals, taken or not. A sender whose answer was lost finds its own.
    keyed: tuple[str, ...] = msgspec.field(default=(), name="_keyed")
    unkeyed: tuple[str, ...] = msgspec.field(default=(), name="_unkeyed")

    def has_had(self, signal_id: str) -> bool:
        waiting = (signal.id for signal in self.signals)
        return signal_id in (*self.keyed, *self.unkeyed, *waiting)


class Outgoing(NamedTuple):
    """A signal as its sender gives it."""

    name: str
    data: bytes  # JSON
    secret: bool = False
    key: str | None = None

    @classmethod
    def of(cls, name: str, value: object, key: str | None = None) -> "Outgoing":
        with _checked(name, key):
            return cls(str.__str__(name), *values.by_its_own_type(value), key)

    @classmethod
    def from_json(cls, name: str, data: object, key: str | None = None) -> "Outgoing":
        """`data` is from another program, with Decimals for its fractions."""
        with _checked(name, key):
            values.encoded(JSON.dump(JSON.load(data, Source.FOREIGN, 0), 0))
            return cls(name, _AS_WRITTEN.encode(data), key=key)


def send(record: Record, outgoing: Outgoing) -> bool:
    """Returns False if the job has ended."""
    name, data, secret, key = outgoing
    signal_id = ids.derived(name, key, length=16) if key else ids.random(16)
    signal = Signal(id=signal_id, name=name, at=clock.now(), secret=secret)
    blob = ""

    def deliver(latest: Record) -> Record:
        nonlocal blob
        box = Mailbox.of(latest)
        # A job that has died of a wrong value still needs the right one, for its redrive.
        needed = latest.state is State.DEAD and any(one.problem for one in box.signals)
        if (latest.finished_at and not needed) or latest.cancelling or box.has_had(signal_id):
            return latest
        _check_room(latest, box)
        inline = sum(len(one.json.encode()) for one in box.signals)
        if not blob and len(data) > max(_INLINE_BYTES - inline, _SHORT_BYTES):
            if not latest.attached:
                return latest.but(attached=True)
            blob = history.offload(latest, data)
        stored = msgspec.structs.replace(signal, blob=blob, json="null" if blob else data.decode())
        if key:
            box = box.but(keyed=(*box.keyed, signal_id)[-bounds.SIGNAL_KEYS_KEPT :])
        else:
            box = box.but(unkeyed=(*box.unkeyed, signal_id)[-_RECENT_IDS:])
        box = box.but(signals=(*box.signals, stored))
        return woken(box.on(latest), clock.now())

    after = ledger.update(record, deliver)
    if after.attached and not (record.attached or after.deleted):  # that may be all that it did
        after = ledger.update(after, deliver)
    if after.deleted:
        return False  # the sweeper removes what went to S3
    if after.etag != record.etag and after.state is State.QUEUED and after.suspended:
        with contextlib.suppress(ServiceError):  # the ledger has it, so the sweeper will go on
            wakeups.send([after])
        backend.current().after_sending()
    return Mailbox.of(after).has_had(signal_id)


def too_late(record: Record) -> str:
    state = "being cancelled" if record.state is State.RUNNING else record.state
    return f"The signal was not sent: the job is {state}."


def woken(record: Record, now: int) -> Record:
    """Unblocked, if it waits for a signal that has come."""
    block = record.waits_for
    if not block or block.kind != Kind.SIGNAL:
        return record
    come = any(one.name == block.key and not one.problem for one in Mailbox.of(record).signals)
    return transitions.unblocked(record, now, at=now) if come else record


@contextlib.contextmanager
def _checked(name: str, key: str | None) -> Iterator[None]:
    checks.text("A signal's name", name, bounds.MAX_STEP_NAME_LENGTH)
    if key is not None:
        checks.text("The idempotency key", key, bounds.MAX_KEY_LENGTH)
    try:
        yield
    except Mismatch as error:
        problem = f"value{error.path}: {error.problem}"
        raise InvalidJob(f"The signal {quoted(name)} cannot be sent. {problem}") from None


def _check_room(record: Record, box: Mailbox) -> None:
    size = len(msgspec.json.encode(box.signals))
    if len(box.signals) >= bounds.MAX_SIGNALS or size > bounds.MAX_MAILBOX_BYTES:
        raise MailboxFull(
            f"The mailbox of the job {record.id} is full, with {len(box.signals):,} signals that "
            "it has not taken. This one was not sent."
        )
