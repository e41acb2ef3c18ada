"""A thread that has ended one of a key's jobs goes straight on to the next."""

import contextlib
from collections import deque

from erelong.engine import next_step, pauses
from erelong.engine.run.admission import Admission, Permit
from erelong.features.order import front, places
from erelong.features.order.front import Standing
from erelong.model.errors import ServiceError
from erelong.model.record import Record
from erelong.model.states import FINISHED, WAITING
from erelong.util import clock, threads

_MOST_AHEAD = 32
_LOOK_FOR_PAUSE_EVERY = clock.SECOND


class Turn(Permit):
    """It holds no lock. Only the first job of a line can be claimed, and by one claim."""

    def __init__(self, admission: Admission, name: str, queue: str) -> None:
        self._admission, self._name, self._queue = admission, name, queue
        self.current: Standing | None = None  # the job whose turn it is
        self._ahead: deque[Standing] = deque()
        self._start = 0  # every job before this position has ended
        self._size, self._unpaused_until = 1, 0
        self._over = False  # the first job has been woken, or has a wait of its own
        self._clean_ups: list[threads.Task[None]] = []

    def offered(self, record: Record) -> bool:
        """Whether this is the job that `next_job` last returned."""
        if self._over or self.current is None:
            return False
        return places.ticket_of(record) == places.ticket_of(self.current.record)

    def takes_over(self, record: Record) -> bool:
        """The clean-up is done on another thread, since the next job need not wait for it.

        A job that holds another permit too goes the long way, or its key could keep that for ever.
        """
        ended = record.state in FINISHED and record.lease_until <= clock.now()
        if not (self.current and ended and len(self._admission.permits) == 1):
            self._over = True
            return False
        self._start, self.current = self.current.position + 1, None
        self._clean_ups = [task for task in self._clean_ups if not task.wait(0)]
        self._clean_ups.append(threads.spawn(lambda: _clean_up(places.placed(record, None))))
        return True

    def next_job(self) -> Record | None:
        if self._over:
            return None
        # A stale record is safe to claim, since that write fails. A wake-up needs a fresh one.
        at_hand = not self.current and self._ahead and self._can_run(self._ahead[0].record)
        if not (at_hand or self._read()) or self._is_paused():
            front.wake(
                front.read(self._name, start=self._start).jobs if at_hand else [*self._ahead]
            )
            self._over = True
            return None
        self.current = self._ahead.popleft()
        record = self.current.record
        return front.unblocked(record, clock.now()) if record.blocked else record

    def release(self) -> None:
        try:
            if not self._over:
                self._over = True
                front.wake(front.read(self._name, start=self._start).jobs)
        finally:
            for task in self._clean_ups:
                task.wait()

    def _read(self) -> bool:
        """Returns whether this thread can run the first job."""
        if self.current or self._ahead:  # what it read went stale, so reading far is a waste
            self._size = 1
        found = front.read(self._name, self._size, start=self._start)
        self.current, self._ahead = None, deque(found.jobs)
        self._size = min(4 * self._size, _MOST_AHEAD)
        return bool(found.jobs) and not found.busy_until and self._can_run(found.jobs[0].record)

    def _is_paused(self) -> bool:
        if clock.now() < self._unpaused_until:
            return False
        self._unpaused_until = clock.now() + _LOOK_FOR_PAUSE_EVERY
        return pauses.is_paused(self._queue)

    def _can_run(self, record: Record) -> bool:
        free = record.state in WAITING and (not record.blocked or places.waits_its_turn(record))
        return free and record.queue == self._queue and self._admission.can_start(record)


def _clean_up(record: Record) -> None:
    with contextlib.suppress(ServiceError):  # then the sweeper does it
        next_step.take(record)
