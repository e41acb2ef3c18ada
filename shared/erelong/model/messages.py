"""What travels by SQS, and how any message body is read."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from erelong.model import bounds, checks
from erelong.model.document import FORMAT, digest
from erelong.model.errors import InvalidJob, quoted
from erelong.model.record import BUILT_IN, NO_DATA, Record
from erelong.util import clock, ids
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
    """The jobs that shared a long wait."""

    wakes: Sequence[Wake]


class Marker(NamedTuple):
    """The sweeper's probe: when it arrives, what was sent before it has been consumed."""

    sent_at: int
    tenant: str


class Foreign(NamedTuple):
    """A job that another program sent straight to a queue."""

    job: str
    data: msgspec.Raw
    available_at: int
    max_attempts: int


class Unreadable(NamedTuple):
    reason: str


Message = Call | Bundle | Marker | Foreign | Unreadable


class _Own(msgspec.Struct, omit_defaults=True):
    v: int
    id: str = ""
    job: str = ""
    dead_version: int = 0
    wakes: list[Wake] = []
    marker: int = 0
    tenant: str = ""


class _Foreign(msgspec.Struct):
    job: str
    data: msgspec.Raw = NO_DATA
    available_at: float | datetime | None = None
    max_attempts: int | None = None
    max_tries: int | None = msgspec.field(default=None, name="maxTries")


def call(job_id: str) -> str:
    return to_json(_Own(FORMAT, id=job_id))


def first_call(record: Record) -> str:
    """The record itself, which saves the consumer a read."""
    return to_json(record.but(etag=""))


def dead_letter(record: Record) -> str:
    return to_json(_Own(FORMAT, id=record.id, dead_version=record.version))


def bundle(wakes: list[Wake]) -> str:
    return to_json(_Own(FORMAT, wakes=wakes))


def marker(sent_at: int, tenant: str) -> str:
    return to_json(_Own(FORMAT, marker=sent_at, tenant=tenant))


def parse(body: str) -> Message:
    """Never raises: what cannot be read is `Unreadable`."""
    try:
        return _own(body) or _foreign(body.removeprefix("\ufeff"))
    except (ValueError, OverflowError, msgspec.MsgspecError) as error:
        return Unreadable(f"The message is not a job: {error}")
    except RecursionError:
        return Unreadable("The message is not a job: it is nested too deeply")


def _own(body: str) -> Message | None:
    try:
        own = msgspec.json.decode(body, type=_Own)
        copy = msgspec.json.decode(body, type=Record) if own.job else None
    except msgspec.DecodeError:
        return None
    if own.v != FORMAT:
        raise InvalidJob(f"its format is {own.v}, and this release reads format {FORMAT}")
    if ids.is_valid(own.id):
        # The claim expects this digest, so a copy that differs from the ledger's is never used.
        return Call(own.id, own.dead_version > 0, copy and copy.but(etag=digest(body)))
    if own.wakes and all(ids.is_valid(wake.id) for wake in own.wakes):
        return Bundle(own.wakes)
    return Marker(own.marker, own.tenant) if own.marker else None


def _foreign(body: str) -> Foreign:
    sent = msgspec.json.decode(body, type=_Foreign)
    if checks.text("job", sent.job, 200).startswith(BUILT_IN):
        raise InvalidJob(f"{quoted(sent.job)} is built in, and only Erelong can enqueue it")
    data = bytes(sent.data)
    if data in (b"null", b"[]"):  # PHP writes an empty object as []
        data = b"{}"
    if not data.startswith(b"{"):
        raise InvalidJob("data must be an object")
    at = sent.available_at or 0
    if not isinstance(at, datetime):
        if at > (clock.now() + bounds.MAX_WAIT) / clock.SECOND:
            raise InvalidJob("available_at is over 100 years away. It is in seconds since 1970")
        at = clock.to_datetime(clock.span(max(at, 0)))
    attempts = sent.max_attempts if sent.max_attempts is not None else sent.max_tries or None
    return Foreign(
        sent.job,
        msgspec.Raw(data),
        checks.moment("available_at", at),
        0 if attempts is None else checks.count("max_attempts", attempts, bounds.MAX_ATTEMPTS),
    )
