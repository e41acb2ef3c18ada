"""Schedules made at run time: one row each, which the index lists under its next tick."""

import functools
import heapq
import zlib
from collections.abc import Mapping
from typing import Any

import msgspec

from erelong.execution.rules import Cron
from erelong.model import bounds
from erelong.model.document import SHARDS, Document, Key, Lane
from erelong.model.record import NO_DATA
from erelong.store import ledger
from erelong.util import clock, ids, threads

MAX_KEY_LENGTH = 200
MAX_ARGUMENT_BYTES = 256 * bounds.KIB  # they are kept in the row, which DynamoDB limits to 400 KB
_READ_AT_ONCE = 200


class StoredSchedule(Document, frozen=True, kw_only=True):
    name: str  # the user's key

    # What was asked for. Changing any of it is an edit.
    job: str = ""
    data: msgspec.Raw = NO_DATA
    expression: str = ""
    tz: str = ""
    until: int = 0
    queue: str = ""  # if it is not the class's
    tags: tuple[str, ...] = ()

    context: dict[str, Any] = {}
    sensitive: tuple[str, ...] = ()
    class_queue: str = ""  # these two are for a consumer that lacks the class
    max_attempts: int = 0

    ended_as: str = ""  # its `digest`, once it has ended and those fields are dropped
    revision: str = ""  # new with each edit, and empty once the schedule is removed
    last: int = 0  # every tick up to this time has been dealt with
    next_at: int = 0  # zero once it has ended
    failed_at: int = 0  # when a job last died of failing to enqueue the tick that is still due

    def key(self) -> Key:
        return key_for(self.name)

    @property
    def cron(self) -> Cron:
        return _cron(self.expression, self.tz)

    def digest(self) -> str:
        """Of what was asked for."""
        asked = self.job, self.data, self.expression, self.tz, self.until, self.queue, self.tags
        return self.ended_as or ids.derived(msgspec.json.encode(asked).decode())

    def caught_up(self, now: int) -> "StoredSchedule":
        following = next(self.cron.after(now), 0)
        if following and not 0 < self.until < following:
            return self.but(last=now, next_at=following, failed_at=0)
        return StoredSchedule(
            name=self.name, ended_as=self.digest(), revision=self.revision, last=now
        )

    def listing(self) -> tuple[Lane, int] | None:
        return (Lane.SCHEDULES, self.next_at) if self.next_at else None

    def summary(self) -> Mapping[str, str]:
        return {"job": self.job}

    def expires_at(self) -> int:
        """One that has ended stays for its last job, which may wait long and then asks for it."""
        kept_for = bounds.LONG_RETENTION if self.revision else clock.DAY
        return 0 if self.next_at else self.last + kept_for


def key_for(name: str) -> Key:
    """The item's ends let a query start just before any prefix."""
    return Key(f"schedule:{zlib.crc32(name.encode()) % SHARDS}", f"={name} ")


def name_in(key: Key) -> str:
    return key.item[1:-1]


def get(name: str) -> StoredSchedule | None:
    return ledger.get(StoredSchedule, key_for(name))


def put(wanted: StoredSchedule) -> StoredSchedule:
    """Saving what is already there keeps its ticks, so it is safe at every start or sign-in."""
    revision = ids.random(12)

    def edit(old: StoredSchedule | None) -> StoredSchedule:
        if old and old.digest() == wanted.digest():
            if old.ended_as or (old.context, old.sensitive) == (wanted.context, wanted.sensitive):
                return old
            return wanted.but(revision=old.revision, last=old.last, next_at=old.next_at)
        # This clock may be behind that of whoever dealt with the last tick.
        return wanted.but(revision=revision).caught_up(max(clock.now(), old.last if old else 0))

    return ledger.change(get(wanted.name), edit) or wanted


def remove(name: str) -> bool:
    """Whether it had ticks to come. It leaves a tombstone, since an application cannot delete."""
    old = get(name)

    def edit(latest: StoredSchedule | None) -> StoredSchedule | None:
        if latest is None or not latest.revision:
            return latest
        return StoredSchedule(name=name, last=max(clock.now(), latest.last))

    ledger.change(old, edit)
    return bool(old and old.next_at)


def tagged(tag: str) -> list[str]:
    """The keys of the schedules whose jobs get this tag. It reads them all."""

    def read(shard: int) -> list[str]:
        names, after = [], ""
        while rows := ledger.partition(StoredSchedule, f"schedule:{shard}", _READ_AT_ONCE, after):
            names += [row.name for row in rows if tag in row.tags]
            if len(rows) < _READ_AT_ONCE:
                break
            after = rows[-1].key().item
        return names

    return sorted(name for names in threads.each(read, range(SHARDS), SHARDS) for name in names)


def page(prefix: str, size: int, after: str = "") -> tuple[list[StoredSchedule], str]:
    """Up to `size` schedules in the order of their keys, and a cursor if there may be more."""
    start, limit = max(f"={prefix}", key_for(after).item if after else ""), 2 * size // SHARDS + 5

    def read(shard: int) -> list[StoredSchedule]:
        return ledger.partition(StoredSchedule, f"schedule:{shard}", limit, start)

    shards = threads.each(read, range(SHARDS), SHARDS)
    ends = {rows[-1].name for rows in shards if len(rows) == limit}  # such a shard may have more
    found = []
    for row in heapq.merge(*shards, key=lambda row: row.key().item):
        if not row.key().item.startswith(f"={prefix}"):
            break
        if row.next_at and row.name.startswith(prefix):
            found.append(row)
        if row.name in ends or len(found) == size:
            return found, row.name
    return found, ""


@functools.lru_cache(1000)
def _cron(expression: str, tz: str) -> Cron:
    return Cron(expression, tz)
