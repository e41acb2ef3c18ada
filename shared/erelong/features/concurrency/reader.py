"""Reading ahead in a line, once for all of a host's threads that hold slots in one group."""

import contextlib
import threading
import weakref
import zlib
from collections import deque

from erelong.engine import pauses
from erelong.engine.run.host import Host
from erelong.features.concurrency import line, slots, waking
from erelong.features.concurrency.line import Waiter
from erelong.model.errors import ServiceError
from erelong.model.record import Record
from erelong.store import ledger
from erelong.util import clock, ids, threads

_MOST_AHEAD = 20  # jobs
_FRESH_FOR = clock.SECOND  # then it reads again, to notice a pause
_SHARED_ROWS = 100  # at the front of a line, which hosts that serve it together divide up

_readers: weakref.WeakKeyDictionary[Host, dict[tuple[str, str], "Reader"]]
_readers = weakref.WeakKeyDictionary()
_readers_lock = threading.Lock()


class Reader:
    def __init__(self, group: str, queue: str) -> None:
        self._group, self._queue = group, queue
        self._owners: frozenset[str] = frozenset()  # of the slots whose threads use this
        self._ahead: deque[tuple[Waiter, Record]] = deque()
        self._taken: set[Waiter] = set()  # by those threads, and not yet removed
        self._size, self._read_at = 1, 0
        self._shared = False  # another host serves the same line
        self._reading: threads.Task[bool] | None = None
        self._lock = threading.RLock()

    @classmethod
    def join(cls, host: Host, group: str, queue: str, owner: str) -> "Reader":
        with _readers_lock:
            reader = _readers.setdefault(host, {}).setdefault((group, queue), cls(group, queue))
            reader._owners |= {owner}
        return reader

    def leave(self, host: Host, owner: str) -> None:
        with _readers_lock:
            self._owners -= {owner}
            if not self._owners:
                del _readers[host][self._group, self._queue]

    def take(self) -> tuple[Waiter, Record] | None:
        """The next job, or None if no job waits or the queue is paused."""
        while True:
            with self._lock:
                if clock.now() - self._read_at > _FRESH_FOR:  # slow jobs go strictly in order
                    self._start_again(shared=False)
                if self._ahead:
                    self._taken.add(self._ahead[0][0])
                    return self._ahead.popleft()
                if self._reading is None or self._reading.wait(0):
                    self._reading = threads.spawn(self._read)
                reading = self._reading
            if not reading.result():
                return None

    def remove(self, waiter: Waiter) -> None:
        """Its job has left the line. If this fails, the next to read the row removes it."""
        with contextlib.suppress(ServiceError):
            ledger.remove(waiter)
        self.put_back(waiter)

    def put_back(self, waiter: Waiter) -> None:
        with self._lock:
            self._taken.discard(waiter)

    def lost_race(self, waiter: Waiter) -> None:
        """The job changed after it was read, most likely because another host claimed it."""
        with self._lock:
            self._taken.discard(waiter)
            if not self._shared:
                self._start_again(shared=True)

    def _start_again(self, *, shared: bool) -> None:
        self._ahead.clear()
        self._size, self._shared = 1, shared

    def _read(self) -> bool:
        paused = threads.spawn(lambda: pauses.is_paused(self._queue))
        size = max(self._size, len(self._owners))
        waiters = self._our_share() if self._shared else self._front(self._group, size)
        if paused.result() or not (waiters := waiters or self._from_another_line()):
            return False
        jobs = line.jobs_of(waiters)
        with self._lock:
            self._ahead.extend(jobs)
            self._size, self._read_at = min(2 * size, _MOST_AHEAD), clock.now()
        return True

    def _front(self, group: str, most: int) -> list[Waiter]:
        with self._lock:
            taken = set(self._taken)
        found = line.rows(group, self._queue, most + len(taken))
        return [waiter for waiter in found if waiter not in taken][:most]

    def _our_share(self) -> list[Waiter]:
        """Jobs are dealt to the holders by id, or every host would go for the same one."""
        group = threads.spawn(lambda: slots.get(self._group))
        front = self._front(self._group, _SHARED_ROWS)
        ours = [owner in self._owners for owner in sorted(group.result().others())] or [True]
        share = [one for one in front if ours[zlib.crc32(one.job_id.encode()) % len(ours)]]
        return share[:_MOST_AHEAD] or self._any_of(front)

    def _from_another_line(self) -> list[Waiter]:
        group = slots.get(self._group)
        if self._queue not in group.waiting:
            return []
        for name in line.in_use(group.siblings, self._queue):
            if front := self._front(name, _SHARED_ROWS):
                return self._any_of(front)
        waking.note_no_waiters(group, self._queue)
        return []

    def _any_of(self, front: list[Waiter]) -> list[Waiter]:
        """A job for each thread, away from the very front, which another host has read ahead."""
        owners, back = self._owners, front[len(front) // 2 :]
        return sorted(back, key=lambda one: ids.derived(min(owners), one.job_id))[: len(owners)]
