"""A job takes a slot or joins a line. Counts and keys come from its class as it is now."""

import zlib
from collections.abc import Sequence

from erelong.engine import blocking
from erelong.engine.extensions import Duty, Feature
from erelong.engine.run.admission import Admission
from erelong.execution import registry
from erelong.execution.spec import Spec
from erelong.features.concurrency import line, slots
from erelong.features.concurrency.holder import Holder
from erelong.features.concurrency.line import KIND, Place, Waiter
from erelong.features.concurrency.slots import Slots
from erelong.model.document import Entry, Lane
from erelong.model.record import Record
from erelong.model.states import Block
from erelong.store import ledger
from erelong.util import clock, threads


def _free_expired(entries: Sequence[Entry]) -> None:
    def one(entry: Entry) -> None:
        group = entry.key.partition.removeprefix("slots:")
        line.wake(slots.change(group, _without_expired))

    threads.each(one, entries)


def _without_expired(group: Slots) -> Slots:
    """Format 1 listed a group that had no holders, and had no `changed_at`."""
    return group.but(holders=group.others(), changed_at=group.changed_at or clock.now())


class Concurrency(Feature):
    blocks = (KIND,)
    duties = (Duty("slots", (Lane.LIMITS,), _free_expired),)

    def gates(self, spec: Spec) -> bool:
        return spec.concurrency is not None

    def admit(self, record: Record, admission: Admission) -> Record | None:
        limit = admission.spec.concurrency
        if not (limit or record.extra):
            return record
        groups = slots.groups(admission.name_of(limit), limit.count) if limit else {}
        place = Place.of(record)
        if place.group and place.group not in groups:  # a deploy has changed or removed its limit
            _leave(record)
            place = Place()
        held = admission.permits.get(KIND)
        if isinstance(held, Holder) and held.group != place.group:
            admission.permits.pop(KIND).release()
        if not groups:
            return Place().on(record)
        group = place.group or _choose(record, groups)
        if _acquire(record, admission, group, groups, others=not place.group):
            return Place().on(record)
        _wait(
            Place(group=group, since=place.since or record.available_at).on(record),
            admission,
            groups[group],
        )
        return None

    def recheck(self, records: Sequence[Record]) -> None:
        outdated = [record for record in records if _is_outdated(record)]
        blocking.unblock(outdated)
        threads.each(_leave_format_1_line, outdated)
        # A process can die between blocking a job and telling the group about it.
        current = [record for record in records if not _is_outdated(record)]
        missing = threads.each(_missing_row, current, 32)
        ledger.overwrite(list(filter(None, missing)))
        lines = {(Place.of(record).group, record.queue) for record in current}
        threads.each(lambda pair: _announce(*pair), sorted(lines))

    def explain(self, record: Record) -> str:
        return "waits for a concurrency slot"

    def clean_up(self, record: Record) -> Record:
        if Place.of(record).group:
            _leave(record)
        return record


def _choose(record: Record, groups: dict[str, int]) -> str:
    """Each group gets jobs in proportion to its slots."""
    slot = zlib.crc32(record.id.encode()) % sum(groups.values())
    return list(groups)[slot // slots.GROUP_SIZE]


def _acquire(
    record: Record, admission: Admission, group: str, groups: dict[str, int], *, others: bool
) -> bool:
    """A group that has a line shows that the limit is busy, so then no other is tried."""
    full = _holder(record, admission, group).acquire(groups[group])
    if full and others and not full.waiting:
        for other in threads.each(slots.get, [name for name in groups if name != group], 32):
            count = groups[other.name]
            if len(other.others()) < count and not _holder(record, admission, other.name).acquire(
                count
            ):
                return True
    return not full


def _holder(record: Record, admission: Admission, group: str) -> Holder:
    holder = admission.permits.get(KIND)
    if not isinstance(holder, Holder) or holder.group != group:
        holder = admission.permits[KIND] = Holder(admission, group, record.queue)
    return holder


def _wait(record: Record, admission: Admission, count: int) -> None:
    """If a slot has come free meanwhile, the thread takes it and serves the line."""
    group = Place.of(record).group
    holder = _holder(record, admission, group)
    holder.keep_row()
    blocking.block(record, Block(KIND, group, rule=_rule(admission.spec)), due=True)
    ledger.overwrite([line.row_for(record)])
    holder.acquire(count, waiting=True)


def _leave(record: Record) -> None:
    """If the job had been woken for a free slot, the next one is woken in its place."""
    line.remove(line.row_for(record))
    if not record.blocked:
        line.wake(slots.get(Place.of(record).group))


def _rule(spec: Spec | None) -> str:
    return spec.concurrency.rule(spec.name) if spec and spec.concurrency else "none"


def _is_outdated(record: Record) -> bool:
    return record.blocked is not None and record.blocked.rule != _rule(registry.find(record.job))


def _leave_format_1_line(record: Record) -> None:
    if record.blocked and not record.blocked.rule:
        line.remove(Waiter(name=record.blocked.key, job_id=record.id, since=record.available_at))


def _missing_row(record: Record) -> Waiter | None:
    waiter = line.row_for(record)
    return None if ledger.get(Waiter, waiter.key()) else waiter


def _announce(group: str, queue: str) -> None:
    line.wake(slots.change(group, lambda latest: latest.with_waiters(queue, True)))
