"""The jobs that a job has started and waits for.

The parent watches one child, the first that has not ended. That child's end moves the watch on,
so each child costs a few reads, and they do not contend for the parent's record.
"""

import contextvars
from collections.abc import Iterator, Sequence

import msgspec

from erelong.engine import actions, blocking, erasure
from erelong.engine.dependents import EndedWith
from erelong.features.steps.history import Kind, key_of
from erelong.model import transitions
from erelong.model.record import Extension, Record
from erelong.store import ledger
from erelong.util import clock, threads
from erelong.util.chunks import chunks

_AT_ONCE = 256
_GENERATIONS = 20  # that one call cancels. Their clean-ups cancel the rest
_generation = contextvars.ContextVar("erelong.generation", default=0)


class Group(msgspec.Struct, frozen=True, omit_defaults=True):
    """The children of one `run` or `run_all`."""

    token: str  # stored before any child is, so that every attempt gives them the same ids
    size: int
    since: int
    started: int = 0  # so many of the first children are known to have been enqueued
    ended: int = 0  # and so many to have ended

    def ids(self, start: int = 0) -> list[str]:
        return [self.id_of(index) for index in range(start, self.size)]

    def id_of(self, index: int) -> str:
        return f"{self.token}_{index}"

    def but(self, **changes: object) -> "Group":
        return msgspec.structs.replace(self, **changes)


class Family(Extension, frozen=True):
    parent: str = ""
    groups: dict[str, Group] = msgspec.field(default={}, name="children")  # by the step's key
    # The steps whose failed children the last attempt died of, and the redrives before then.
    died_of: tuple[tuple[str, ...], tuple[int, ...]] | None = None


def with_group(key: str, group: Group | None, record: Record) -> Record:
    family = Family.of(record)
    groups = {**family.groups, key: group}
    return family.but(groups={name: one for name, one in groups.items() if one}).on(record)


def awaited(record: Record) -> tuple[str, Group] | None:
    block = record.waits_for
    if not block or block.kind != Kind.CHILDREN:
        return None
    key = key_of(Kind.CHILDREN, block.key)
    return key, Family.of(record).groups[key]


def read(job_ids: Sequence[str]) -> Iterator[Record | None]:
    for chunk in chunks(job_ids, _AT_ONCE):
        found = {record.id: record for record in ledger.records(chunk)}
        yield from map(found.get, chunk)


def count_ended(group: Group) -> int:
    """The index of the first child that has not ended, or the size if all have."""
    index, width = group.ended, 1
    while index < group.size:
        for child in read([group.id_of(at) for at in range(index, min(index + width, group.size))]):
            if child and not child.finished_at:
                return index
            index += 1
        width = min(index - group.ended, _AT_ONCE)
    return index


def recheck(parent: Record) -> None:
    """After moving the watch it looks again, since that child may have ended meanwhile."""
    while found := awaited(parent):
        key, group = found
        ended = count_ended(group)
        if ended == group.size:
            blocking.unblock([parent], lambda record, now: transitions.unblocked(record, now, now))
        if ended in (group.size, group.ended):
            return
        moved = with_group(key, group.but(ended=ended), parent)
        try:
            parent = ledger.swap(parent, moved)
        except ledger.Changed as changed:
            if (parent := changed.current) is None:
                return


def on_end(child: Record) -> None:
    parent = ledger.record(Family.of(child).parent)
    token, _, index = child.id.rpartition("_")
    found = parent and awaited(parent)
    if parent and found and found[1].token == token and int(index) <= found[1].ended:
        recheck(parent)


def erase(parent: Record) -> None:
    """They have its tags, but it may have started them after the search for those had ended."""
    for group in Family.of(parent).groups.values():
        left = [child for child in read(group.ids()) if child and (child.tags or not child.erased)]
        threads.each(erasure.erase, left, 32)


def cancel(parent: Record, stop_at: int | None = None) -> None:
    if _generation.get() >= _GENERATIONS:
        return

    def one(job_id: str) -> None:
        _generation.set(generation)
        if (stop_at is None or clock.now() < stop_at) and (child := ledger.record(job_id)):
            actions.cancel(child, stop_at, EndedWith.from_end_of(parent, "the parent job"))

    generation = _generation.get() + 1
    for group in Family.of(parent).groups.values():
        threads.each(lambda job_id: contextvars.copy_context().run(one, job_id), group.ids(), 32)
