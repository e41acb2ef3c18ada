"""The jobs that wait for one group of slots: a row for each, by queue and oldest first.

No slot is ever set aside for a job. A job joins the line and then looks at the slots again, and a
holder frees its slot and then looks at the line, so one of the two always sees the other.
"""

import msgspec

from erelong.engine import blocking
from erelong.engine.run.host import SKEW
from erelong.features.concurrency import slots
from erelong.features.concurrency.slots import Slots
from erelong.model.document import Document, Key, position
from erelong.model.record import Extension, Record
from erelong.model.states import WAITING
from erelong.store import ledger
from erelong.util import clock, threads

KIND = "concurrency"

_PAGE = 100  # rows to look through at once, after some that were left behind


class Place(Extension, frozen=True):
    """A job's place in a line. It keeps it when it is woken, in case it finds no slot."""

    group: str = msgspec.field(default="", name="line")
    since: int = msgspec.field(default=0, name="in_line_since")


class Waiter(Document, frozen=True, kw_only=True):
    name: str  # of the group
    job_id: str
    since: int
    queue: str = ""  # format 1 had one line for all queues

    def key(self) -> Key:
        item = f"{position(self.since)}#{self.job_id}"
        if not self.queue:
            return Key(f"waiters:{self.name}", item)
        # Out of sight of release 0.1.0, which shares the slots but cannot read these jobs.
        return Key(f"line:{self.name}", f"{self.queue}#{item}")


def row_for(record: Record) -> Waiter:
    place = Place.of(record)
    return Waiter(name=place.group, job_id=record.id, since=place.since, queue=record.queue)


def rows(group: str, queue: str, most: int) -> list[Waiter]:
    found = ledger.partition(Waiter, f"line:{group}", most, after=f"{queue}#")
    return [waiter for waiter in found if waiter.queue == queue]


def jobs_of(waiters: list[Waiter]) -> list[tuple[Waiter, Record]]:
    """The rows whose jobs still wait, each with its record. The other rows are removed."""

    def load(waiter: Waiter) -> tuple[Waiter, Record] | None:
        # If a later release wrote the record, its sweeper will put the row back.
        record = ledger.get_if_readable(Record, Key(waiter.job_id))
        if record and _waits(record) and row_for(record).key() == waiter.key():
            return waiter, record
        ledger.remove(waiter)
        return None

    return list(filter(None, threads.each(load, waiters, 32)))


def remove(waiter: Waiter) -> None:
    if stored := ledger.get(Waiter, waiter.key()):
        ledger.remove(stored)


def wake(group: Slots) -> None:
    """Tell each queue's oldest jobs that a slot may be free. One that is awake is left alone."""
    for queue in group.waiting if group.free else ():
        oldest = _oldest(group.name, queue, group.free)
        if not oldest:
            slots.change(group.name, lambda latest, queue=queue: latest.with_waiters(queue, False))  # type: ignore[misc]
            if oldest := _oldest(group.name, queue, group.free):  # they joined meanwhile
                slots.change(
                    group.name,
                    lambda latest, queue=queue: latest.with_waiters(queue, True),  # type: ignore[misc]
                )
        blocking.unblock([record for record in oldest if record.blocked])


def _oldest(group: str, queue: str, most: int) -> list[Record]:
    size = most
    while waiters := rows(group, queue, size):
        if found := jobs_of(waiters):
            return [record for _, record in found[:most]]
        size = min(2 * size, _PAGE)
    return []


def _waits(record: Record) -> bool:
    """It was due by the clock of whoever blocked it, which may be ahead of ours."""
    ours = record.blocked is None or record.blocked.kind == KIND
    return record.state in WAITING and ours and record.due_at <= clock.now() + SKEW
