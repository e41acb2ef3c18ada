"""A slot belongs to the thread that took it, which goes on to the jobs that wait for it."""

from functools import partial

from erelong.engine.run.admission import Admission, Permit
from erelong.features.concurrency import slots, waking
from erelong.features.concurrency.line import Waiter
from erelong.features.concurrency.reader import Reader
from erelong.features.concurrency.slots import Slots
from erelong.model import transitions
from erelong.model.record import Record
from erelong.util import clock, ids, threads

_SPARE = clock.SECOND  # added to the slot's lease, so that the next job's fits with no write
_TURN = 30 * clock.SECOND  # how long one queue keeps a slot that another queue waits for


class Holder(Permit):
    def __init__(self, admission: Admission, group: str, queue: str) -> None:
        self.group, self._queue, self._admission = group, queue, admission
        self._owner, self._count = ids.random(12), 0
        self._until = 0  # when the slot's lease ends. Zero if it has no slot
        self._turn_ends = 0
        self._reader: Reader | None = None
        self._current: Waiter | None = None  # the row of the job that it took from a line
        self._removals: list[threads.Task[None]] = []

    def acquire(self, count: int, *, waiting: bool = False) -> Slots | None:
        """Take or keep a slot, or else return the full group.

        With `waiting`, the same write notes that a job has joined the line.
        """
        lease = self._admission.host.lease()
        if count == self._count and lease <= self._until:
            return None
        self._count, self._until = count, lease + _SPARE  # first, since a failed write may land
        news = False  # for the other groups: the first job to wait, or a new count

        def take(before: Slots) -> Slots:
            nonlocal news
            after = before.with_waiters(self._queue, count) if waiting else before
            after = after.taken(self._owner, count, self._until)
            news = (after.waiting, after.count) != (before.waiting, before.count)
            return after

        group = slots.change(self.group, take)
        if self._owner not in group.holders:
            self._until = 0
        for queue in group.waiting if news and (group.free or group.siblings) else ():
            waking.note_waiters(group, queue, count)
        return None if self._until else group

    def renew(self, until: int) -> None:
        def extended(group: Slots) -> Slots:
            held = group.holders.get(self._owner, until) < until
            return group.but(holders={**group.holders, self._owner: until}) if held else group

        slots.change(self.group, extended)

    def next_job(self) -> Record | None:
        self._remove_row()
        if not (self._until and self._keeps_slot()):
            return None
        host = self._admission.host
        self._reader = self._reader or Reader.join(host, self.group, self._queue, self._owner)
        if (found := self._reader.take()) is None:
            return None
        self._current, record = found
        if not self._admission.can_start(record):
            return None
        return transitions.unblocked(record, clock.now())

    def lost_race(self) -> None:
        if self._reader and self._current:
            self._reader.lost_race(self._current)
        self._current = None

    def keep_row(self) -> None:
        """Leave the job's row where it is. If the job has left, the next to read it removes it."""
        if self._reader and self._current:
            self._reader.put_back(self._current)
        self._current = None

    def release(self) -> None:
        self.keep_row()
        for removal in self._removals:
            removal.wait()
        if self._reader:
            self._reader.leave(self._admission.host, self._owner)
            self._reader = None
        if self._until:
            self._until = 0
            group = slots.change(self.group, lambda latest: latest.without(self._owner))
            waking.wake(group, last=self._queue)

    def _keeps_slot(self) -> bool:
        """It frees the slot if no job of its queue waits, or if it is another queue's turn."""
        if clock.now() < self._turn_ends:
            return True

        def kept_if_wanted(group: Slots) -> Slots:
            our_turn = not self._turn_ends or len(group.waiting) == 1
            wanted = our_turn and self._queue in group.waiting
            return group if wanted else group.without(self._owner)

        group = slots.change(self.group, kept_if_wanted)
        if self._owner not in group.holders:
            self._until = 0
        # Also if it keeps its slot: a holder may have run the job that was woken for a free one.
        waking.wake(group, last=self._queue)
        self._turn_ends = clock.now() + _TURN
        return bool(self._until)

    def _remove_row(self) -> None:
        """On another thread, since the next job need not wait for it."""
        if self._reader and self._current:
            self._removals = [removal for removal in self._removals if not removal.wait(0)]
            self._removals.append(threads.spawn(partial(self._reader.remove, self._current)))
        self._current = None
