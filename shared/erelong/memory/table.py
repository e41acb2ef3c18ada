"""The ledger's rows in a dict."""

import threading
from collections import defaultdict
from collections.abc import Sequence

from erelong.model.document import SHARDS, Entry, Key, Lane, Row, from_row
from erelong.model.ports import Conflict
from erelong.model.record import Record, is_record


def _as_read(row: Row) -> Row:
    """A read from DynamoDB gives no more than this."""
    return Row(row.key, row.body, row.etag)


class MemoryTable:
    def __init__(self) -> None:
        self.rows: dict[Key, Row] = {}
        self._partitions: dict[str, dict[Key, Row]] = defaultdict(dict)
        self._shards: dict[str, dict[Key, Row]] = defaultdict(dict)
        self._lock = threading.Lock()

    def records(self) -> list[Record]:
        """The jobs, in the order that they were enqueued."""
        with self._lock:
            rows = [row for row in self.rows.values() if is_record(row.key)]
        records = (from_row(Record, row) for row in rows)
        return sorted((one for one in records if not one.deleted), key=lambda one: one.enqueued_at)

    def earliest(self, lane: Lane) -> int | None:
        """The time of the first entry in a lane of the index."""
        with self._lock:
            shards = (self._shards[lane.shard(number)] for number in range(SHARDS))
            first = min((row.position for rows in shards for row in rows.values()), default=None)
        return None if first is None else int(first[:17])

    def get(self, key: Key) -> Row | None:
        row = self.rows.get(key)
        return row and _as_read(row)

    def get_many(self, keys: Sequence[Key]) -> list[Row]:
        return list(filter(None, map(self.get, dict.fromkeys(keys))))

    def put(self, row: Row, expected: str | None) -> None:
        with self._lock:
            self._check(row.key, expected)
            self._store(row)

    def put_many(self, rows: Sequence[Row]) -> None:
        with self._lock:
            for row in rows:
                self._store(row)

    def delete(self, key: Key, expected: str) -> None:
        with self._lock:
            self._check(key, expected)
            row = self.rows.pop(key)
            del self._partitions[key.partition][key], self._shards[row.shard][key]

    def partition(self, partition: str, after: str, limit: int) -> list[Row]:
        with self._lock:
            rows = self._partitions[partition]
            return [_as_read(rows[key]) for key in sorted(rows) if key.item > after][:limit]

    def shard(self, shard: str, low: str, high: str, limit: int, reverse: bool) -> list[Entry]:
        with self._lock:
            rows = [row for row in self._shards[shard].values() if low <= row.position <= high]
        rows.sort(key=lambda row: row.position, reverse=reverse)
        return [Entry(row.key, row.position, row.summary) for row in rows[:limit]]

    def _check(self, key: Key, expected: str | None) -> None:
        current = self.get(key)
        if (current.etag if current else None) != expected:
            raise Conflict(current)

    def _store(self, row: Row) -> None:
        if old := self.rows.get(row.key):
            del self._shards[old.shard][row.key]
        self.rows[row.key] = row
        self._partitions[row.key.partition][row.key] = self._shards[row.shard][row.key] = row
