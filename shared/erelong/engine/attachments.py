"""Rows and S3 objects that belong to a job, and must go when its record does.

An attachment is written before the record that needs it, and its writer may die in between. So the
index lists it, and the sweeper asks whether its job is still there.
"""

import contextlib
from collections.abc import Sequence
from typing import ClassVar, Self

from erelong.model.document import Document, Entry, Lane
from erelong.model.errors import NewerFormat
from erelong.model.record import Record
from erelong.store import ledger
from erelong.util import clock, threads

FIRST_CHECK = clock.DAY  # long after its writer has stored the record, or died
_LONGEST_SWEEP = 20 * clock.SECOND  # one attachment may stand for many objects


class Attachment(Document, frozen=True, kw_only=True):
    prefix: ClassVar[str]  # of its partition, before the first colon

    job_id: str
    check_at: int = 0  # zero if the sweeper need not look at it

    def listing(self) -> tuple[Lane, int] | None:
        return (Lane.ATTACHMENTS, self.check_at) if self.check_at else None

    def is_part_of(self, record: Record) -> bool:
        return True

    def lasting_until(self, moment: int) -> Self:
        """As it should be stored if its job's record expires at `moment`. Zero is not yet."""
        return self.but(check_at=moment or clock.now() + FIRST_CHECK)

    def discard(self) -> None:
        ledger.remove(self)

    def check(self) -> None:
        """Its time has come. Discard it, or set the time of the next check."""
        record, now = ledger.record(self.job_id), clock.now()
        expiry = record.expires_at() if record else 0
        if not record or record.deleted or 0 < expiry <= now or not self.is_part_of(record):
            self.discard()
        else:
            with contextlib.suppress(ledger.Changed):  # whoever changed it knows better
                ledger.swap(self, self.lasting_until(expiry))


def sweep(entries: Sequence[Entry]) -> None:
    kinds = {kind.prefix: kind for kind in Attachment.__subclasses__()}
    stop_at = clock.now() + _LONGEST_SWEEP

    def one(entry: Entry) -> None:
        if clock.now() > stop_at:  # it stays due, for a later tick
            return
        kind = kinds.get(entry.key.partition.partition(":")[0])
        with contextlib.suppress(NewerFormat):  # like an unknown kind, it is a later release's
            found = ledger.get(kind, entry.key) if kind else None
            if found and found.check_at == entry.at:
                found.check()

    threads.each(one, entries)
