"""Waking jobs for slots that no thread holds. A woken job has no slot set aside for it.

A job joins a line and then looks at the slots, and a holder frees its slot and then looks at the
lines, so one of the two always sees the other. Each group notes which queues have jobs waiting, so
that a limit with none never reads its lines.
"""

from erelong.engine import blocking
from erelong.features.concurrency import line, slots
from erelong.features.concurrency.slots import Slots
from erelong.util import threads

_DEPTH = 2 * slots.GROUP_SIZE  # into a line, past the jobs that its own group may have woken


def wake(group: Slots, last: str = "") -> None:
    """Wake a job in every queue for each free slot, since any queue may be paused or behind.

    The queue that has just had the slot is woken `last`, so that another usually gets it.
    """
    at = group.waiting.index(last) + 1 if last in group.waiting else 0
    for queue in group.waiting[at:] + group.waiting[:at] if group.free else ():
        _wake(group, queue, group.free)


def note_waiters(group: Slots, queue: str, count: int) -> None:
    """Tell all of the limit's groups that jobs wait, and wake one for each slot that is free.

    It goes by the caller's `count`. By a higher one, a refused job would wake itself for ever.
    """

    def tell(name: str) -> Slots:
        return slots.change(name, lambda latest: latest.with_waiters(queue, count))

    told = threads.each(tell, [group.name, *group.siblings])
    room = [one.size(count) - len(one.others()) for one in told]
    if min(room) >= 0 and any(room):  # below zero, a lowered limit is still over its count
        _wake(group, queue, sum(room))


def note_no_waiters(group: Slots, queue: str) -> None:
    """The lines are read again afterwards, in case a job has joined one meanwhile."""
    names = [group.name, *group.siblings]
    threads.each(
        lambda name: slots.change(name, lambda latest: latest.without_waiters(queue)), names
    )
    for name in line.in_use(names, queue):
        jobs = line.oldest(name, queue, _DEPTH)
        if len(jobs) == _DEPTH or any(record.blocked for record in jobs):
            note_waiters(group, queue, group.count)
            return


def _wake(group: Slots, queue: str, free: int) -> None:
    """Jobs in the group's own line come first, and those that are awake already count."""
    head = line.oldest(group.name, queue, free)
    blocking.unblock([record for record in head if record.blocked])
    if not (free := free - len(head)):
        return
    more = len(head) >= _DEPTH  # jobs may be blocked further back than it has looked
    for name in line.in_use(group.siblings, queue):
        jobs = line.oldest(name, queue, _DEPTH)
        blocked = [record for record in jobs if record.blocked][:free]
        blocking.unblock(blocked)
        free -= len(blocked)
        more = more or len(jobs) == _DEPTH
        if not free:
            return
    if not more:
        note_no_waiters(group, queue)
