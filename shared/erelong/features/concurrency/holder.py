"""A slot belongs to the thread that took it, which goes on to the jobs that wait for it."""

import contextlib
import threading
import weakref
from functools import partial

from erelong.engine.run.admission import Admission, Permit
from erelong.engine.run.host import Host
from erelong.features.concurrency import line, slots
from erelong.features.concurrency.line import Waiter
from erelong.features.concurrency.reader import Reader
from erelong.model import transitions
from erelong.model.errors import ServiceError
from erelong.model.record import Record
from erelong.util import clock, ids, threads

_SPARE = clock.SECOND  # on the slot's lease, so that the next job's lease fits with no write
_TURN = 30 * clock.SECOND  # that one queue keeps a slot while another queue waits for it

_readers: weakref.WeakKeyDictionary[Host, dict[tuple[str, str], Reader]]
_readers = weakref.WeakKeyDictionary()
_lock = threading.Lock()


class Holder(Permit):
    def __init__(self, admission: Admission, group: str, queue: str) -> None:
        self.group, self._queue, self._admission = group, queue, admission
        self._owner, self._count, self._until = ids.random(12), 0, 0
        self._reader: Reader | None = None
        self._current: Waiter | None = None  # the row of the job that it is running
        self._removals: list[threads.Task[None]] = []
        self._turn_ends = 0

    def acquire(self, count: int, *, waiting: bool = False) -> slots.Slots | None:
        """Take or keep a slot, or else return the full group. `waiting`: the line has a job."""
        host = self._admission.host
        if count == self._count and host.lease() <= self._until:
            return None
        self._count, self._until = count, host.lease() + _SPARE  # the write may land unanswered

        def take(group: slots.Slots) -> slots.Slots:
            group = group.with_waiters(self._queue, True) if waiting else group
            return group.taken(self._owner, count, self._until)

        group = slots.change(self.group, take)
        if self._owner in group.holders:
            return None
        self._count = self._until = 0
        return group

    def renew(self, until: int) -> None:
        def extended(group: slots.Slots) -> slots.Slots:
            held = group.holders.get(self._owner, until) < until
            return group.but(holders={**group.holders, self._owner: until}) if held else group

        slots.change(self.group, extended)

    def next_job(self) -> Record | None:
        self._leave_row()
        if not (self._until and self._may_go_on()):
            return None
        self._reader = self._reader or self._join_readers()
        if (found := self._reader.take()) is None:
            return None
        waiter, record = found
        if not self._admission.can_start(record):
            self._reader.put_back(waiter)
            return None
        self._current = waiter
        return transitions.unblocked(record, clock.now())

    def lost_race(self) -> None:
        if self._reader and self._current:
            self._reader.lost_race(self._current, shared=self._count > 1)
        self._current = None

    def keep_row(self) -> None:
        """The job that it took from the line is going back."""
        if self._reader and self._current:
            self._reader.put_back(self._current)
        self._current = None

    def release(self) -> None:
        self.keep_row()  # whoever next reads the line removes it, if its job has left
        for removal in self._removals:
            removal.wait()
        if self._reader:
            self._leave_readers(self._reader)
        if self._until:
            self._until = 0
            line.wake(slots.change(self.group, lambda group: group.without(self._owner)))

    def _may_go_on(self) -> bool:
        """Frees the slot if nobody waits for it, which is all that an idle limit costs."""
        if clock.now() < self._turn_ends:
            return True
        wanted = (lambda queues: self._queue in queues) if not self._turn_ends else self._only_ours
        group = slots.change(
            self.group,
            lambda latest: latest if wanted(latest.waiting) else latest.without(self._owner),
        )
        if self._owner not in group.holders:
            self._until = 0
            line.wake(group)
            return False
        self._turn_ends = clock.now() + _TURN
        return True

    def _only_ours(self, queues: tuple[str, ...]) -> bool:
        return queues == (self._queue,)

    def _leave_row(self) -> None:
        """On another thread, since the next job need not wait for it."""
        if self._reader and self._current:
            self._removals = [removal for removal in self._removals if not removal.wait(0)]
            self._removals.append(threads.spawn(partial(_quietly, self._reader, self._current)))
        self._current = None

    def _join_readers(self) -> Reader:
        with _lock:
            readers = _readers.setdefault(self._admission.host, {})
            reader = readers.setdefault((self.group, self._queue), Reader(self.group, self._queue))
            reader.threads += 1
        return reader

    def _leave_readers(self, reader: Reader) -> None:
        with _lock:
            reader.threads -= 1
            if not reader.threads:
                del _readers[self._admission.host][self.group, self._queue]
        self._reader = None


def _quietly(reader: Reader, waiter: Waiter) -> None:
    with contextlib.suppress(ServiceError):  # whoever next reads the line removes it
        reader.done_with(waiter)
