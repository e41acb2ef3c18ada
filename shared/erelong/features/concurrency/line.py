"""The jobs that wait for one group of slots: a row for each, by queue and oldest first."""

import msgspec

from erelong.engine.run.host import SKEW
from erelong.model.document import Document, Key, position
from erelong.model.record import Extension, Record
from erelong.model.states import WAITING
from erelong.store import ledger
from erelong.util import clock, threads

KIND = "concurrency"

_PAGE = 100  # the most rows to read at once
# A row can be left behind by a failed removal. If its job still waits, the sweeper writes it again.
_ROW_LIFE = 30 * clock.DAY


class InLine(Extension, frozen=True):
    """A job's place in a line. It keeps it when it is woken, in case it finds no slot."""

    group: str = msgspec.field(default="", name="line")
    since: int = msgspec.field(default=0, name="in_line_since")
    count: int = msgspec.field(default=0, name="line_count")  # of its limit, when it last asked


class Waiter(Document, frozen=True, kw_only=True):
    name: str  # of the group
    job_id: str
    since: int
    queue: str = ""  # format 1 had one line for all queues
    until: int = 0

    def expires_at(self) -> int:
        return self.until

    def key(self) -> Key:
        item = f"{position(self.since)}#{self.job_id}"
        if not self.queue:
            return Key(f"waiters:{self.name}", item)
        # Out of sight of release 0.1.0, which shares the slots but cannot read these jobs.
        return Key(f"line:{self.name}", f"{self.queue}#{item}")


def row_for(record: Record) -> Waiter:
    place = InLine.of(record)
    until = clock.now() + _ROW_LIFE
    return Waiter(
        name=place.group, job_id=record.id, since=place.since, queue=record.queue, until=until
    )


def rows(group: str, queue: str, most: int, after: Waiter | None = None) -> list[Waiter]:
    start = after.key().item if after else f"{queue}#"
    found = ledger.partition(Waiter, f"line:{group}", most, after=start)
    return [waiter for waiter in found if waiter.queue == queue]


def in_use(groups: list[str], queue: str) -> list[str]:
    """Those of the groups whose lines have a row."""
    firsts = threads.each(lambda group: rows(group, queue, 1), groups, 32)
    return [found[0].name for found in firsts if found]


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


def oldest(group: str, queue: str, most: int) -> list[Record]:
    """The first jobs in a line, whether they are blocked or have been woken."""
    found: list[Record] = []
    size, last = most, None
    while len(found) < most:
        waiters = rows(group, queue, size, last)
        found += [record for _, record in jobs_of(waiters)]
        if len(waiters) < size:
            break
        size, last = min(2 * size, _PAGE), waiters[-1]
    return found[:most]


def _waits(record: Record) -> bool:
    """SKEW allows for a job that was blocked by a machine whose clock is ahead of ours."""
    ours = record.blocked is None or record.blocked.kind == KIND
    return record.state in WAITING and ours and record.due_at <= clock.now() + SKEW
