"""Lending the main thread to code that works nowhere else."""

import contextlib
import contextvars
import queue
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType
from typing import Any, TypeVar

from erelong.util import threads

R = TypeVar("R")

# Ends a blocking call on the main thread. A late one is ignored, and SIGALRM is left to jobs.
WAKE: int | None = getattr(signal, "SIGURG", None)

# Whether the running call has the main thread while other jobs run beside it.
among_others = contextvars.ContextVar("erelong.among_others", default=False)
for_all_batches: "MainThread | None" = None  # under `erelong dev`, whose batches overlap
_errands: list[Callable[[FrameType | None], None]] = []


class MainThread:
    """The thread that calls `lend`. Under a test that may be another one."""

    def __init__(self) -> None:
        self._inbox: queue.SimpleQueue[threads.Task[Any] | None] = queue.SimpleQueue()
        self._lender: int | None = None
        self._taken = threading.Lock()
        self.is_lent = False

    def lend(self, work: Callable[[], R]) -> R:
        """Move `work` to another thread, where it can outlast a call that is stuck on this one."""
        if self.is_lent:
            return work()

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
                self._taken.release()
                task.finish()
        return moved.result()

    def reserve(self, patience: float = 0, *, alone: bool = False) -> threads.Spawn | None:
        """A `spawn` for one call on the lent thread, if that is free within `patience` seconds."""
        if not self.is_lent:
            return None
        if threading.get_ident() == self._lender:  # Python is shutting down, so nothing moved
            return threads.here
        free = self._taken.acquire(timeout=min(max(patience, 0), threading.TIMEOUT_MAX))
        return partial(self._spawn, alone) if free else None

    def _spawn(self, alone: bool, work: Callable[[], R]) -> threads.Task[R]:
        def marked() -> R:
            among_others.set(not alone)
            return work()

        task = threads.Task(marked)
        self._inbox.put(task)
        return task


def wake(errand: Callable[[FrameType | None], None] | None = None) -> None:
    """End the lent main thread's blocking call. It runs `errand` with the frame that it was in."""
    if WAKE and (thread := threading.main_thread().ident):
        _errands[:] = [errand] if errand else []
        signal.pthread_kill(thread, WAKE)


def _woken(_: int, frame: FrameType | None) -> None:
    with contextlib.suppress(IndexError):
        _errands.pop()(frame)


@contextlib.contextmanager
def _wakeable() -> Iterator[None]:
    if WAKE is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    before, tracer = signal.signal(WAKE, _woken), sys.gettrace()
    try:
        yield
    finally:
        signal.signal(WAKE, before or signal.SIG_DFL)
        if sys.gettrace() is not tracer:  # an errand took the place of a debugger or of coverage
            sys.settrace(tracer)


def _ensure_event_loop() -> None:
    """One job's `asyncio.run` would make `asyncio.get_event_loop` fail for every later job."""
    if asyncio := sys.modules.get("asyncio"):
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(RuntimeError):
            if not asyncio.get_event_loop().is_closed():
                return
        asyncio.set_event_loop(asyncio.new_event_loop())
