"""What a job has done so far, as the ledger holds it.

The latest steps are in the job's record, so that one write saves a step, checks the attempt's
claim and learns of a cancel. When they pass `TAIL_BYTES` they move to a page, so no write grows
with the steps before it. A page counts only once the record says so.
"""

from collections.abc import Iterator
from enum import StrEnum
from typing import Self

import msgspec

from erelong.engine import attachments
from erelong.model import bounds
from erelong.model.document import Document, Key
from erelong.model.errors import JobNotFound
from erelong.model.record import Extension, Record
from erelong.store import backend, ledger
from erelong.util import clock, ids, threads

TAIL_BYTES = 2 * bounds.KIB
_PAGE = "page#"
_ROWS = 200  # read at a time


class Kind(StrEnum):
    STEP = "step"
    SLEEP = "sleep"
    SIGNAL = "signal"
    CHILDREN = "children"


class Value(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    json: str = "null"
    blob: str = ""  # the S3 key of JSON too large for `json`
    secret: bool = False  # its type is `Sensitive`, or has such a part

    def read(self) -> bytes:
        return backend.current().blobs.get(self.blob) if self.blob else self.json.encode()


class Step(Value, frozen=True, kw_only=True, omit_defaults=True):
    """A step that has finished, a sleep that has begun, or a wait that has ended."""

    name: str
    at: int
    kind: Kind = Kind.STEP
    number: int = 0  # how many earlier waits were for signals of this name
    until: int = 0  # when a sleep ends
    awaited: bool = False  # the work returned an awaitable
    untyped: bool = False  # it is plain JSON that did not fit the work's annotation
    failed: bool = False  # the wait timed out, or a child did not succeed

    @property
    def key(self) -> str:
        return key_of(self.kind, self.name, self.number)


class History(Extension, frozen=True):
    tail: tuple[Step, ...] = msgspec.field(default=(), name="_steps")
    pages: int = msgspec.field(default=0, name="_pages")
    secret: bool = msgspec.field(default=False, name="_secret")  # some step's value is
    # When each wait that has not ended began, and when it times out. Zero is never.
    waits: dict[str, tuple[int, int]] = msgspec.field(default={}, name="_waits")


class ShelfRow(Document, frozen=True, kw_only=True):
    """A page of steps, or a note of an S3 object that must be deleted with them."""

    shelf: str
    item: str
    steps: tuple[Step, ...] = ()
    blob: str = ""

    def key(self) -> Key:
        return Key(self.shelf, self.item)


class Shelf(attachments.Attachment, frozen=True, kw_only=True):
    """Stands for all of one job's `ShelfRow`s, so that the sweeper has one thing to check."""

    prefix = "steps"

    name: str

    def key(self) -> Key:
        return Key(self.name)

    def is_part_of(self, record: Record) -> bool:
        return _shelf(record) == self.name

    def lasting_until(self, moment: int) -> Self:
        """If the job has not finished, its clean-up will have this checked again."""
        return self.but(check_at=moment)

    def discard(self) -> None:
        _clear(self.name)
        super().discard()


def key_of(kind: Kind, name: str, number: int = 0) -> str:
    return f"{kind}:{number}:{name}"


def page(record: Record, number: int, steps: tuple[Step, ...] = ()) -> ShelfRow:
    return ShelfRow(shelf=_shelf(record), item=f"{_PAGE}{number:06d}", steps=steps)


def read(record: Record, first_page: int = 0) -> Iterator[Step]:
    """In the order that they were saved."""
    history, number = History.of(record), first_page
    while number < history.pages:
        after = page(record, number - 1).item if number else _PAGE
        rows = ledger.partition(ShelfRow, _shelf(record), min(history.pages - number, _ROWS), after)
        whole = rows and rows[0].item == page(record, number).item
        if not (whole and all(row.steps for row in rows)):
            raise JobNotFound(f"The job {record.id} has expired, or has been deleted.")
        yield from (step for row in rows for step in row.steps)
        number += len(rows)
    yield from history.tail


def shelve(record: Record) -> None:
    """Call it before writing a `ShelfRow`, on a record that is stored as `attached`."""
    check_at = clock.now() + attachments.FIRST_CHECK
    ledger.overwrite([Shelf(job_id=record.id, name=_shelf(record), check_at=check_at)])


def offload(record: Record, data: bytes) -> str:
    """Put a value in S3, for as long as the job's record lasts. Returns its key."""
    blob = f"arguments/steps/{ids.random()}"
    shelve(record)
    ledger.overwrite([ShelfRow(shelf=_shelf(record), item=f"blob#{blob}", blob=blob)])
    backend.current().blobs.put(blob, data)
    return blob


def erase(record: Record) -> None:
    """The `Shelf` stays, so that the sweeper removes whatever was still being written."""
    _clear(_shelf(record))


def empty(record: Record) -> None:
    """`erase` for a caller that may not delete rows."""

    def one(row: ShelfRow) -> None:
        if row.blob:
            backend.current().blobs.delete(row.blob)
        ledger.change(row, lambda now: now.but(steps=()) if now and now.steps else now)

    after = Key(_shelf(record)).item
    while rows := ledger.partition(ShelfRow, _shelf(record), _ROWS, after):
        threads.each(one, rows, 32)
        after = rows[-1].item


def _shelf(record: Record) -> str:
    """An id can be used again, once its job has been deleted or has expired."""
    return f"steps:{record.id}:{record.enqueued_at}"


def _clear(shelf: str) -> None:
    def remove(row: ShelfRow) -> None:
        if row.blob:
            backend.current().blobs.delete(row.blob)
        ledger.remove(row)

    while rows := ledger.partition(ShelfRow, shelf, _ROWS, Key(shelf).item):
        threads.each(remove, rows, 32)
