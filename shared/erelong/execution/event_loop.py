"""The process's one event loop, which outlives jobs so that they can share async clients."""

import asyncio
import contextlib
import contextvars
import os
import threading
from collections.abc import Iterator


class EventLoop:
    """A loop that runs on a thread of its own, except while another thread has borrowed it."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.thread = 0  # the one that is running it
        self.users: list[int] = []  # the threads that are waiting for a coroutine on it
        self._turn = threading.Lock()
        self._unwanted = threading.Event()
        self._unwanted.set()
        with contextlib.suppress(RuntimeError):  # Python is shutting down: it can only be borrowed
            threading.Thread(target=self._keep_running, name="erelong-loop", daemon=True).start()

    def run(self) -> None:
        """Until `wake`. The caller has borrowed the loop."""
        self.thread = threading.get_ident()
        with contextlib.suppress(SystemExit):  # from a task, whose awaiter gets it too
            self.loop.run_forever()

    def wake(self) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)

    def borrow(self) -> None:
        self._unwanted.clear()
        self.wake()
        self._turn.acquire()

    def give_back(self) -> None:
        self._turn.release()
        self._unwanted.set()

    def close(self) -> None:
        self.borrow()
        self.loop.close()
        self.give_back()

    def retire(self) -> None:
        """Called on the loop. It closes once the jobs that are still on it have ended."""
        if self.users:
            self.loop.call_later(0.05, self.retire)
            return
        for task in asyncio.all_tasks(self.loop):  # those of libraries
            task.cancel()
        self.loop.call_later(0.05, threading.Thread(target=self.close, daemon=True).start)

    def _keep_running(self) -> None:
        while self._unwanted.wait() and not self.loop.is_closed():
            with self._turn, contextlib.suppress(BaseException):  # no job may end this thread
                self.run()


_loops: dict[int, EventLoop] = {}  # by process: a fork must neither use nor close its parent's
_lock = threading.Lock()
_held = contextvars.ContextVar("erelong.loop_held", default=False)


@contextlib.contextmanager
def available() -> Iterator[EventLoop]:
    """The shared loop, or a temporary one for code that runs on the shared loop and so holds it."""
    if not (shared := _loops.get(pid := os.getpid())):
        with _lock:
            shared = _loops[pid] = _loops.get(pid) or EventLoop()
    if running() is not shared.loop and not _held.get():
        shared.users.append(thread := threading.get_ident())
        try:
            yield shared
        finally:
            shared.users.remove(thread)
        return
    token = _held.set(True)
    try:
        with contextlib.closing(EventLoop()) as temporary:
            yield temporary
    finally:
        _held.reset(token)


def drop_if_blocked() -> None:
    """For a process that stands in for a new one, which would have a new loop."""
    if shared := _loops.get(os.getpid()):
        answered = threading.Event()
        shared.loop.call_soon_threadsafe(answered.set)
        if not answered.wait(1):
            with _lock:
                if _loops.get(os.getpid()) is shared:  # another batch may have dropped it
                    del _loops[os.getpid()]
                    shared.loop.call_soon_threadsafe(shared.retire)


def running() -> asyncio.AbstractEventLoop | None:
    with contextlib.suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None
