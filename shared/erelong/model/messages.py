"""What travels by SQS, and how any message body is read."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from erelong.model import formats
from erelong.model.document import digest
from erelong.model.errors import NewerFormat
from erelong.model.record import Record
from erelong.util import ids
from erelong.util.text import to_json


class Wake(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """An order to look at a job's record at a given time."""

    id: str
    at: int
    tenant: str = ""


class Call(NamedTuple):
    """Look at this job's record."""

    id: str
    dead_letter: bool = False  # sent to the dead-letter queue on purpose
    copy: Record | None = None  # in a job's first message: the record as it was enqueued


class Bundle(NamedTuple):
    """The jobs that shared one of release 0.1.0's timers."""

    wakes: Sequence[Wake]


class WindowDue(NamedTuple):
    """It is time to send on the queue's jobs that fall due in this window."""

    start: int
    width: int


class Marker(NamedTuple):
    """The sweeper sends this. When it arrives, what was sent before it has been consumed."""

    sent_at: int
    tenant: str


class Foreign(NamedTuple):
    """What another program sent straight to a queue. It should be a job."""

    body: str


Message = Call | Bundle | WindowDue | Marker | Foreign

# A trigger's message has this key to ask for its class's queue, which EventBridge cannot know.
CLASS_QUEUE = "erelong_class_queue"

_FORMAT = 1  # every release can handle these


class _Stamp(msgspec.Struct):
    v: int
    id: object = None
    job: object = None


class _Own(msgspec.Struct, omit_defaults=True):
    v: int
    id: str = ""
    job: str = ""
    dead_version: int = 0
    wakes: list[Wake] = []
    window: tuple[int, int] | None = None
    marker: int = 0
    tenant: str = ""


def call(job_id: str) -> str:
    return to_json(_Own(_FORMAT, id=job_id))


def first_call(record: Record) -> str:
    """The record itself, which saves the consumer a read. Format 1 would bury a newer one."""
    return to_json(record.but(etag="").stored()) if record.v == _FORMAT else call(record.id)


def dead_letter(record: Record) -> str:
    return to_json(_Own(_FORMAT, id=record.id, dead_version=record.version))


def window_due(start: int, width: int) -> str:
    """With an id, release 0.1.0 takes it for a job that is gone, and drops it without an alert."""
    return to_json(_Own(_FORMAT, id="window", window=(start, width)))


def marker(sent_at: int, tenant: str) -> str:
    return to_json(_Own(_FORMAT, marker=sent_at, tenant=tenant))


def parse(body: str) -> Message:
    """Raises `NewerFormat` for a later release's message, which must be handed back."""
    try:
        return _own(body) or Foreign(body)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return Foreign(body)


def _own(body: str) -> Message | None:
    stamp = msgspec.json.decode(body, type=_Stamp)
    if stamp.v > formats.LATEST and (ids.is_valid(stamp.id) or stamp.job is None):
        raise NewerFormat(f"The message has format {stamp.v}. Upgrade Erelong.")
    own = msgspec.json.decode(body, type=_Own)
    if own.window:
        return WindowDue(*own.window)
    copy = Record.from_stored(body) if own.job else None
    if ids.is_valid(own.id):
        # The claim expects this digest, so a copy that differs from the ledger's is never used.
        return Call(own.id, own.dead_version > 0, copy and copy.but(etag=digest(body)))
    if own.wakes and all(ids.is_valid(wake.id) for wake in own.wakes):
        return Bundle(own.wakes)
    return Marker(own.marker, own.tenant) if own.marker else None
