"""What travels by SQS, and how any message body is read."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from erelong.model.document import FORMAT, digest
from erelong.model.errors import InvalidJob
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
    """The jobs that shared a long wait."""

    wakes: Sequence[Wake]


class Marker(NamedTuple):
    """The sweeper's probe: when it arrives, what was sent before it has been consumed."""

    sent_at: int
    tenant: str


class Foreign(NamedTuple):
    """What another program sent straight to a queue. It should be a job."""

    body: str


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
        return _own(body) or Foreign(body)
    except ValueError as error:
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
