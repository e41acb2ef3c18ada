"""Tags: for each, a ledger row that points to the job."""

import zlib
from collections.abc import Sequence

from erelong.model import bounds
from erelong.model.document import Document, Key
from erelong.model.record import Record
from erelong.model.states import FINISHED
from erelong.store import ledger
from erelong.util import ids, threads

_SHARDS = 8


class Tagged(Document, frozen=True, kw_only=True):
    tag: str
    job_id: str
    until: int = 0

    def key(self) -> Key:
        return Key(_partition(self.tag, zlib.crc32(self.job_id.encode())), self.job_id)

    def expires_at(self) -> int:
        return self.until


def write(records: Sequence[Record]) -> None:
    """Before a record is stored, and again once it has finished, so the rows expire with it."""
    ledger.overwrite(
        [
            Tagged(tag=tag, job_id=record.id, until=_until(record))
            for record in records
            for tag in record.tags
        ]
    )


def page(tag: str, size: int, after: str = "") -> tuple[list[str], str]:
    """The ids of jobs that may have `tag`, and a cursor if there can be more."""
    partitions = [_partition(tag, shard) for shard in range(_SHARDS)]
    found = threads.each(lambda name: ledger.partition(Tagged, name, size, after), partitions)
    job_ids = sorted(row.job_id for rows in found for row in rows)[:size]
    return job_ids, job_ids[-1] if len(job_ids) == size else ""


def _partition(tag: str, shard: int) -> str:
    return f"tag:{ids.derived(tag)}:{shard % _SHARDS}"


def _until(record: Record) -> int:
    return record.finished_at + bounds.RETENTION if record.state in FINISHED else 0
