"""Lending the main thread to code that works nowhere else."""

import contextlib
import queue
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from erelong.util import threads

R = TypeVar("R")

# Ends a blocking call on the main thread. A late one is ignored, and SIGALRM is left to jobs.
WAKE: int | None = getattr(signal, "SIGURG", None)


class MainThread:
    """The thread that calls `lend`. Under a test or `erelong dev` that may be another one."""

    def __init__(self) -> None:
        self._inbox: queue.SimpleQueue[threads.Task[Any] | None] = queue.SimpleQueue()
        self._lender: int | None = None
        self.is_lent = False

    def lend(self, work: Callable[[], R]) -> R:
        """Move `work` to another thread, where it can outlast a call that is stuck on this one."""

        def then_take_back() -> R:
            try:
                return work()
            finally:
                self.is_lent = False
                self._inbox.put(None)

        with _wakeable():
            self.is_lent, self._lender = True, threading.get_ident()
            moved = threads.spawn(then_take_back)
            while task := self._inbox.get():
                _ensure_event_loop()
                task.run()
                task.finish()
        return moved.result()

    def spawn(self, work: Callable[[], R]) -> threads.Task[R]:
        """`threads.spawn`, but on the lent thread."""
        if threading.get_ident() == self._lender:  # Python is shutting down, so nothing moved
            return threads.here(work)
        task = threads.Task(work)
        self._inbox.put(task)
        return task


@contextlib.contextmanager
def _wakeable() -> Iterator[None]:
    if WAKE is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(WAKE, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(WAKE, before or signal.SIG_DFL)


def _ensure_event_loop() -> None:
    """One job's `asyncio.run` would make `asyncio.get_event_loop` fail for every later job."""
    if asyncio := sys.modules.get("asyncio"):
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(RuntimeError):
            if not asyncio.get_event_loop().is_closed():
                return
        asyncio.set_event_loop(asyncio.new_event_loop())
