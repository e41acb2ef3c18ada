"""A job takes a slot or joins a line. Counts and keys come from its class as it is now."""

import zlib
from collections.abc import Sequence

from erelong.engine import blocking
from erelong.engine.extensions import Duty, Feature
from erelong.engine.run.admission import Admission
from erelong.execution import registry
from erelong.execution.spec import Spec
from erelong.features.concurrency import line, slots, waking
from erelong.features.concurrency.holder import Holder
from erelong.features.concurrency.line import KIND, InLine, Waiter
from erelong.features.concurrency.slots import Slots
from erelong.model.document import Entry, Lane
from erelong.model.record import Record
from erelong.model.states import Block
from erelong.store import coalescing, ledger
from erelong.util import clock, threads


def _free_expired(entries: Sequence[Entry]) -> None:
    def one(entry: Entry) -> None:
        group = slots.change(entry.key.partition.removeprefix("slots:"), _without_expired)
        waking.wake(group)
        # A group that a lowered limit no longer has wakes nobody, so nothing else would close it.
        for queue in () if group.size(group.count) else group.waiting:
            waking.note_no_waiters(group, queue)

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
        (groups, count), place = _groups(record, admission), InLine.of(record)
        if place.group and place.group not in groups:  # a deploy has changed or removed its limit
            _leave(record)
            record = InLine().on(record)
        held = admission.permits.get(KIND)
        if isinstance(held, Holder) and held.group not in groups:
            admission.permits.pop(KIND).release()
        if not limit or _take_slot(record, admission, groups, count):
            return InLine().on(record)
        _join_line(record, admission, groups, count)
        return None

    def recheck(self, records: Sequence[Record]) -> None:
        outdated = [record for record in records if _is_outdated(record)]
        blocking.unblock(outdated)
        threads.each(_leave_format_1_line, outdated)
        # A process can die between blocking a job and telling the group about it.
        current = [record for record in records if not _is_outdated(record)]
        missing = threads.each(_missing_row, current, 32)
        ledger.overwrite(list(filter(None, missing)))
        one_for_each_line = {(InLine.of(record).group, record.queue): record for record in current}
        threads.each(_announce, one_for_each_line.values())

    def explain(self, record: Record) -> str:
        return "waits for a concurrency slot"

    def clean_up(self, record: Record) -> Record:
        if InLine.of(record).group:
            _leave(record)
        return record


def _groups(record: Record, admission: Admission) -> tuple[list[str], int]:
    """The groups of the job's limit, and the limit's count."""
    if not (limit := admission.spec.concurrency):
        return [], 0
    try:
        count = admission.count_of(limit)
        return slots.groups(admission.name_of(limit), count), count
    except Exception:  # the attempt fails without a slot, so the next job must be woken
        if InLine.of(record).group:
            _leave(record)
        raise


def _take_slot(record: Record, admission: Admission, groups: list[str], count: int) -> bool:
    held, own_line = admission.permits.get(KIND), InLine.of(record).group
    if isinstance(held, Holder):
        return not held.acquire(count)
    first = own_line or groups[coalescing.shard(admission.host.log, len(groups))]
    full = _holder(record, admission, first).acquire(count)
    if not full:
        return True
    if full.waiting and not own_line:  # it would overtake jobs that wait
        return False
    return any(
        not _holder(record, admission, group.name).acquire(count)
        for group in slots.read(slots.groups_after(first, groups))
        if len(group.others()) < group.size(count)
    )


def _join_line(record: Record, admission: Admission, groups: list[str], count: int) -> None:
    """If a slot has come free meanwhile, the thread takes it and serves the line."""
    if not InLine.of(record).group:
        slot = zlib.crc32(record.id.encode()) % count  # so a line's length suits its group's size
        record = InLine(group=groups[slot // slots.GROUP_SIZE], since=record.available_at).on(
            record
        )
    place = InLine.of(record)
    group, record = place.group, InLine(place.group, place.since, count).on(record)
    holder = _holder(record, admission, group)
    holder.keep_row()
    blocking.block(record, Block(KIND, group, rule=_rule(admission.spec)), due=True)
    ledger.overwrite([line.row_for(record)])
    holder.acquire(count, waiting=True)


def _holder(record: Record, admission: Admission, group: str) -> Holder:
    held = admission.permits.get(KIND)
    if isinstance(held, Holder) and held.group == group:
        return held
    if held:
        held.release()
    holder = admission.permits[KIND] = Holder(admission, group, record.queue)
    return holder


def _leave(record: Record) -> None:
    """If the job had been woken for a free slot, the next one is woken in its place."""
    line.remove(line.row_for(record))
    if not record.blocked:
        group = slots.get(InLine.of(record).group)
        for one in slots.read(group.siblings) if group.waiting and not group.free else [group]:
            waking.wake(one)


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


def _announce(record: Record) -> None:
    name, count = InLine.of(record).group, InLine.of(record).count or 1
    waking.wake(slots.change(name, lambda group: group.with_waiters(record.queue, count)))
