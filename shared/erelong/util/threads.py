"""Reusable daemon threads that carry the caller's context and survive a fork.

`ThreadPoolExecutor` will not do: it joins its threads at exit, and a stuck job never ends.
"""

import contextvars
import os
import queue
import threading
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

WIDTH = 16  # AWS calls in flight at once

_idle: list[queue.SimpleQueue["Task[object]"]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class Task(Generic[R]):
    """A call running on another thread."""

    def __init__(self, work: Callable[[], R]) -> None:
        self._work = work
        self._context = contextvars.copy_context()
        self._pending = threading.Lock()
        self._pending.acquire()
        self._error: BaseException | None = None

    def run(self) -> None:
        try:
            self._value = self._context.run(self._work)
        except BaseException as error:
            self._error = error

    def finish(self) -> None:
        self._pending.release()

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the call ended in time."""
        if ended := self._pending.acquire(timeout=-1 if timeout is None else max(timeout, 0)):
            self._pending.release()
        return ended

    def result(self) -> R:
        self.wait()
        if self._error is not None:
            raise self._error
        return self._value


Spawn = Callable[[Callable[[], Any]], Task[Any]]


def here(work: Callable[[], R]) -> Task[R]:
    """`spawn`, but on this thread."""
    task = Task(work)
    task.run()
    task.finish()
    return task


def spawn(work: Callable[[], R]) -> Task[R]:
    task = Task(work)
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        try:
            threading.Thread(target=_serve, args=(inbox,), name="erelong", daemon=True).start()
        except RuntimeError:  # Python starts no thread while it is shutting down
            return here(work)
    inbox.put(task)  # type: ignore[arg-type]
    return task


def each(work: Callable[[T], R], items: Iterable[T], width: int = WIDTH) -> list[R]:
    """`work` on every item, `width` at a time. The first error is raised once all have ended."""
    todo = list(items)
    if len(todo) <= 1:
        return [work(item) for item in todo]
    results: dict[int, R] = {}
    errors: list[BaseException] = []
    numbered = iter(list(enumerate(todo)))

    def drain() -> None:
        for index, item in numbered:
            try:
                results[index] = work(item)
            except BaseException as error:
                errors.append(error)

    for task in [spawn(drain) for _ in range(min(width, len(todo)))]:
        task.wait()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(todo))]


def _serve(inbox: "queue.SimpleQueue[Task[object]]") -> None:
    while True:
        task = inbox.get()
        task.run()
        _idle.append(inbox)
        task.finish()
        del task  # or an idle thread would keep its last job's arguments alive
