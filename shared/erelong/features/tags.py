"""Tags: for each, a ledger row that points to the job."""

import zlib
from collections.abc import Sequence
from typing import Self

from erelong.engine import attachments
from erelong.engine.extensions import Feature
from erelong.model.document import Key
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import ledger
from erelong.util import clock, ids, threads

_SHARDS = 8
SHARD_ROWS = 3000  # that are read together, so that a tag on any number of jobs fits in memory


class Tagged(attachments.Attachment, frozen=True, kw_only=True):
    """It holds only a digest of the tag, which may name a person."""

    prefix = "tag"

    tag: str  # empty, except in a row of release 0.1.0, which has none of the next three fields
    digest: str = ""
    enqueued_at: int = 0
    ended: State | None = None  # set by the job's clean-up
    until: int = 0

    def key(self) -> Key:
        return Key(_partition(self._digest, zlib.crc32(self.job_id.encode())), self.job_id)

    def expires_at(self) -> int:
        return self.until

    def is_part_of(self, record: Record) -> bool:
        return self._digest in map(ids.derived, record.tags)

    def lasting_until(self, moment: int) -> Self:
        """If the job has not finished, its clean-up will set the time."""
        return self.but(until=moment, check_at=0)

    @property
    def _digest(self) -> str:
        return self.digest or ids.derived(self.tag)


class Tags(Feature):
    def before_storing(self, records: Sequence[Record]) -> None:
        ledger.overwrite([row for record in records for row in _rows(record)])

    def on_erase(self, record: Record) -> None:
        """A row of release 0.1.0 has the tag's text. The sweeper removes these."""
        check_at = clock.now() + attachments.FIRST_CHECK
        ledger.overwrite([row.but(check_at=check_at) for row in _rows(record)])

    def clean_up(self, record: Record) -> Record:
        """A deleted job's id may be used again, so its rows are left for the sweeper to check."""
        until, rows = record.but(needs_cleanup=False).expires_at(), _rows(record)
        if not (record.deleted or record.erased):
            rows = [row.lasting_until(until).but(ended=record.state) for row in rows]
        ledger.overwrite(rows)
        return record


def read(tag: str, after: str = "", last: str = "") -> tuple[list[Tagged], str]:
    """The rows of the jobs that may have `tag`, with ids after `after` and no later than `last`.

    If there may be more, it also returns the id to go on from.
    """
    found = _shards(tag, SHARD_ROWS, after)
    ends = [rows[-1].job_id for rows in found if len(rows) == SHARD_ROWS]
    end = min(filter(None, (last, *ends)), default="")
    return [row for rows in found for row in rows if not end or row.job_id <= end], end


def in_use(tag: str) -> bool:
    return any(_shards(tag, 1))


def _shards(tag: str, limit: int, after: str = "") -> list[list[Tagged]]:
    partitions = [_partition(ids.derived(tag), shard) for shard in range(_SHARDS)]
    return threads.each(lambda name: ledger.partition(Tagged, name, limit, after), partitions)


def _rows(record: Record) -> list[Tagged]:
    if not record.tags:
        return []
    check_at = max(record.available_at, clock.now()) + attachments.FIRST_CHECK
    row = Tagged(tag="", job_id=record.id, enqueued_at=record.enqueued_at, check_at=check_at)
    return [row.but(digest=ids.derived(tag)) for tag in record.tags]


def _partition(digest: str, shard: int) -> str:
    return f"tag:{digest}:{shard % _SHARDS}"
