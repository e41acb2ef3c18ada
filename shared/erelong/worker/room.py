"""`--threads` bounds the jobs that are in their own code, so ledger writes hold up no job."""

import contextlib
import queue
from collections.abc import Callable

_PATIENCE = 0.5  # seconds, after which the job is left to a worker that has room


class Threads:
    def __init__(self, count: int, closing: Callable[[], bool]) -> None:
        self._closing = closing
        # `threading.Semaphore` does the same, but in Python, and every job passes through here.
        self._free: queue.SimpleQueue[None] = queue.SimpleQueue()
        for _ in range(count):
            self.leave()

    def enter(self) -> bool:
        with contextlib.suppress(queue.Empty):
            self._free.get(timeout=_PATIENCE)
            if not self._closing():
                return True
            self.leave()
        return False

    def leave(self) -> None:
        self._free.put(None)
