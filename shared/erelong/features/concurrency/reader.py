"""Reading ahead in a line, once for all of a host's threads that serve it."""

import random
import threading
from collections import deque

from erelong.engine import pauses
from erelong.features.concurrency import line, slots
from erelong.features.concurrency.line import Waiter
from erelong.model.record import Record
from erelong.store import ledger
from erelong.util import clock, threads

_MOST_AHEAD = 16
_FRESH_FOR = clock.SECOND  # then it looks again for a pause, and for jobs that joined the line
_WINDOW = 3 * slots.GROUP_SIZE


class Reader:
    def __init__(self, group: str, queue: str) -> None:
        self.threads = 0  # that use it
        self._group, self._queue = group, queue
        self._ahead: deque[tuple[Waiter, Record]] = deque()
        self._taken: set[Waiter] = set()  # by our threads, and not yet removed
        self._size, self._read_at = 1, 0
        self._contested = False
        self._reading: threads.Task[bool] | None = None
        self._lock = threading.RLock()

    def take(self) -> tuple[Waiter, Record] | None:
        """The next job, or None if the line is empty or its queue is paused."""
        while True:
            with self._lock:
                if self._ahead and clock.now() - self._read_at <= _FRESH_FOR:
                    self._taken.add(self._ahead[0][0])
                    return self._ahead.popleft()
                if self._ahead:  # its jobs are slow, so reading far ahead is a waste
                    self._ahead.clear()
                    self._size = 1
                if self._reading is None or self._reading.wait(0):
                    self._reading = threads.spawn(self._read)
                reading = self._reading
            if not reading.result():
                return None

    def done_with(self, waiter: Waiter) -> None:
        """Its job has left the line."""
        try:
            ledger.remove(waiter)
        finally:
            self.put_back(waiter)

    def put_back(self, waiter: Waiter) -> None:
        with self._lock:
            self._taken.discard(waiter)

    def lost_race(self, waiter: Waiter, *, shared: bool) -> None:
        """If the slots are `shared`, another host probably serves this line too."""
        with self._lock:
            self._taken.discard(waiter)
            self._ahead.clear()
            self._size, self._contested = 1, shared

    def _read(self) -> bool:
        pause = threads.spawn(lambda: pauses.is_paused(self._queue))
        with self._lock:
            taken = set(self._taken)
        size = _WINDOW if self._contested else max(self._size, self.threads)
        found = line.rows(self._group, self._queue, size + len(taken))
        waiters = [waiter for waiter in found if waiter not in taken][:size]
        if self._contested:  # hosts that all went for the oldest job would each lose in turn
            random.Random(clock.now()).shuffle(waiters)
            del waiters[self.threads :]
        if pause.result() or not waiters:
            return False
        jobs = line.jobs_of(waiters)
        with self._lock:
            self._ahead.extend(jobs)
            self._size, self._read_at = min(2 * size, _MOST_AHEAD), clock.now()
        return True
