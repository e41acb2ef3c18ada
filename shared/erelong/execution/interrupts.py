"""Stopping a call that runs on another thread, by raising an exception in it.

Python raises it when the thread next runs Python code. A signal wakes the main thread from a
blocking call for that. Another thread's call is made to return, where there is a way.
"""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType
from typing import TypeVar

from erelong.model.directives import Interrupted
from erelong.util import main_thread

R = TypeVar("R")

# An exception in one of these could leave a lock held, such as logging's, or a `with` half left.
_DELICATE_FUNCTIONS = ("acquire", "release", "__enter__", "__exit__", "__del__")
_DELICATE_MODULES = ("erelong.", "asyncio.", "importlib.")

_local = threading.local()
_shielded: list[int] = []  # threads


class Interrupter:
    """Stops one call. It never reaches what the call's thread does afterwards."""

    def __init__(self) -> None:
        self.thread: int | None = None  # while the call runs
        self.delegate: Callable[[bool], None] | None = None  # stops what the thread is waiting for
        self.awaited: object = None  # the coroutine that the thread is waiting for
        self.evict_tasks: Callable[[], None] | None = None  # forces that coroutine off its loop
        self.held_up = False  # another job was blocking the event loop
        self.raised = 0
        self.wanted = False
        self._alive = 0  # of the exceptions raised. With none, the call has swallowed them all
        self._sent_to: int | None = None  # the thread that has yet to raise one
        self._lock = threading.Lock()

    def call(self, work: Callable[[], R]) -> R:
        outer, _local.interrupter = current(), self
        try:
            self.thread = threading.get_ident()
            return work()
        finally:
            try:
                self._disarm()
            finally:  # again, since the one exception that was on its way may have cut that short
                self._disarm()
                _local.interrupter = outer

    def interrupt(self, insist: bool) -> None:
        """Call it until the call ends. Without `insist` it does nothing at a delicate moment."""
        with self._lock:
            self.wanted = True
            if thread := self._sent_to:
                self._wake(thread, insist)
            elif self.thread is None:
                return
            elif delegate := self.delegate:
                delegate(insist)
            else:
                self.raise_in(self.thread, insist, lambda: not self.delegate)

    def evict(self) -> None:
        """Force the call off the main thread, where the process cannot end in its place."""
        if self.thread == threading.main_thread().ident:
            from erelong.execution import unblocking

            main_thread.wake(partial(unblocking.evict, Interrupter.call.__code__))

    @property
    def unwinding(self) -> bool:
        """Whether `finally` blocks are running, which a second exception would cut short."""
        return bool(self._alive)

    def raise_in(self, thread: int, insist: bool, is_ours: Callable[[], bool]) -> None:
        import ctypes  # noqa: F401  (first, since importing lets the other thread move on)

        error = self.error_class()

        def is_safe() -> bool:
            frame = sys._current_frames().get(thread)
            if frame is None or thread in _shielded:
                return False
            return is_ours() and not _is_delicate(frame, insist)

        if self.unwinding or not is_safe():
            return
        self._sent_to = thread
        _set_exception(thread, error)
        if is_safe():
            self._wake(thread, insist=False)
        else:  # the thread had a turn between the look and the sending
            self._withdraw()

    def error_class(self) -> type[Interrupted]:
        """Python takes only a class to raise in a thread, so the class reports on its instances."""
        interrupter = self

        class TimedOut(Interrupted):
            def __init__(self) -> None:
                interrupter._alive += 1
                interrupter.raised += 1
                interrupter._sent_to = None

            def __del__(self) -> None:
                interrupter._alive -= 1

        return TimedOut

    def _wake(self, thread: int, insist: bool) -> None:
        if thread == threading.main_thread().ident:
            main_thread.wake()
        elif insist:
            from erelong.execution import unblocking

            # In this order, so that the frame cannot be one of a `finally` block.
            if (frame := sys._current_frames().get(thread)) and self._sent_to:
                unblocking.end_blocking_call(frame)

    def _disarm(self) -> None:
        with self._lock:
            self.thread = None
            self._withdraw()

    def _withdraw(self) -> None:
        if thread := self._sent_to:
            _set_exception(thread, None)
            self._sent_to = None


def current() -> Interrupter | None:
    """That of the call which this thread is running."""
    return getattr(_local, "interrupter", None)


def has_struck() -> bool:
    """Whether the call which this thread is running has been interrupted."""
    return (interrupter := current()) is not None and interrupter.raised > 0


@contextlib.contextmanager
def shielded() -> Iterator[None]:
    """Let Erelong's own writes finish. An interrupt that comes meanwhile is raised after them."""
    thread, interrupter = threading.get_ident(), current()
    _shielded.append(thread)
    try:
        yield
    finally:
        _shielded.remove(thread)
    if interrupter and interrupter.wanted and not (thread in _shielded or interrupter.unwinding):
        raise interrupter.error_class()


def _is_delicate(frame: FrameType, insist: bool) -> bool:
    module, function = str(frame.f_globals.get("__name__")), frame.f_code.co_name
    if insist:
        return module == __name__
    return module.startswith(_DELICATE_MODULES) or any(f in function for f in _DELICATE_FUNCTIONS)


def _set_exception(thread: int, error: type[BaseException] | None) -> None:
    import ctypes

    given = ctypes.py_object(error) if error else None
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), given)
