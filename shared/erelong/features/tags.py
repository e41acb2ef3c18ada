"""Tags: for each, a ledger row that points to the job."""

import zlib
from collections.abc import Sequence
from typing import Self

from erelong.engine import attachments
from erelong.engine.extensions import Feature
from erelong.model.document import Key
from erelong.model.record import Record
from erelong.store import ledger
from erelong.util import clock, ids, threads

_SHARDS = 8


class Tagged(attachments.Attachment, frozen=True, kw_only=True):
    prefix = "tag"

    tag: str
    until: int = 0

    def key(self) -> Key:
        return Key(_partition(self.tag, zlib.crc32(self.job_id.encode())), self.job_id)

    def expires_at(self) -> int:
        return self.until

    def is_part_of(self, record: Record) -> bool:
        return self.tag in record.tags

    def lasting_until(self, moment: int) -> Self:
        """If the job has not finished, its clean-up will set the time."""
        return self.but(until=moment, check_at=0)


class Tags(Feature):
    def before_storing(self, records: Sequence[Record]) -> None:
        ledger.overwrite([row for record in records for row in _rows(record)])

    def clean_up(self, record: Record) -> Record:
        """A deleted job's id may be used again, so its rows are left for the sweeper to check."""
        until = record.but(needs_cleanup=False).expires_at()
        rows = _rows(record)
        ledger.overwrite(rows if record.deleted else [row.lasting_until(until) for row in rows])
        return record


def page(tag: str, size: int, after: str = "") -> tuple[list[str], str]:
    """The ids of jobs that may have `tag`, and a cursor if there can be more."""
    partitions = [_partition(tag, shard) for shard in range(_SHARDS)]
    found = threads.each(lambda name: ledger.partition(Tagged, name, size, after), partitions)
    job_ids = sorted(row.job_id for rows in found for row in rows)[:size]
    return job_ids, job_ids[-1] if len(job_ids) == size else ""


def _rows(record: Record) -> list[Tagged]:
    check_at = max(record.available_at, clock.now()) + attachments.FIRST_CHECK if record.tags else 0
    return [Tagged(tag=tag, job_id=record.id, check_at=check_at) for tag in record.tags]


def _partition(tag: str, shard: int) -> str:
    return f"tag:{ids.derived(tag)}:{shard % _SHARDS}"
