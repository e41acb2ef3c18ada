"""Awaiting a job's coroutine from the job's thread, and leaving nothing behind if it fails."""

import asyncio
import contextvars
import queue
import sys
import threading
import weakref
from collections.abc import Awaitable, Callable
from concurrent import futures
from functools import partial
from types import FrameType
from typing import Any

from erelong.execution import event_loop, interrupts, scopes
from erelong.util import main_thread

_MOST_THREADS = 128  # for `asyncio.to_thread`, among all the jobs of a process
_BLOCKED = 3  # interrupts in a row that the loop has not got round to

_owners: "weakref.WeakKeyDictionary[asyncio.Task[Any], Awaited]" = weakref.WeakKeyDictionary()
_innermost: contextvars.ContextVar["Awaited"] = contextvars.ContextVar("erelong.awaited")


def wait(pending: Awaitable[Any]) -> Any:
    with event_loop.available() as shared:
        return Awaited(pending, shared).wait()


class Awaited:
    """One coroutine, with the tasks and the calls on threads that it has started."""

    def __init__(self, pending: Awaitable[Any], shared: event_loop.EventLoop) -> None:
        self._pending, self._shared, self._loop = pending, shared, shared.loop
        self.package = _package(getattr(pending, "cr_frame", None))
        self.tasks: set[asyncio.Task[Any]] = set()
        self.calls: dict[futures.Future[Any], interrupts.Interrupter] = {}
        self.can_serve = event_loop.running() is None  # whether this thread may run sync calls
        on_main = threading.current_thread() is threading.main_thread()
        # Moving the loop to this thread would move other jobs' coroutines with it.
        self._borrows = self.can_serve and on_main and not main_thread.among_others.get()
        self._inbox: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._interrupter = interrupts.current() or interrupts.Interrupter()
        self._main: asyncio.Task[None] | None = None
        self._outcome: tuple[Any, BaseException | None] | None = None
        self._doomed: list[interrupts.Interrupter] | None = None
        self._unanswered = 0  # interrupts since the loop last had a turn

    def wait(self) -> Any:
        context = contextvars.copy_context()
        context.run(_innermost.set, self)
        for prepare in scopes.before_awaiting:
            context.run(prepare)
        before = dict(context)
        outer, self._interrupter.delegate = self._interrupter.delegate, self._interrupt
        self._interrupter.awaited, self._interrupter.evict_tasks = self._pending, self._evict
        if self._borrows:
            self._shared.borrow()
        try:
            self._loop.call_soon_threadsafe(self._start, context)
            while call := self._next_call():
                call()
        except KeyboardInterrupt:
            self._loop.call_soon_threadsafe(self._cancel)
            raise
        finally:
            if self._borrows:
                self._shared.give_back()
            self._interrupter.delegate, self._interrupter.awaited = outer, None
            self._interrupter.evict_tasks = None
        for variable, value in context.items():  # so that `perform` sees what a hook has set
            if variable not in before or before[variable] is not value:
                variable.set(value)
        result, error = self._outcome or (None, asyncio.CancelledError())
        if error is not None:
            raise error
        return result

    def serve(self, work: Callable[[], Any]) -> futures.Future[Any]:
        """Run `work` on the thread that is waiting for the coroutine."""
        future: futures.Future[Any] = futures.Future()
        interrupter = interrupts.Interrupter()
        self.track(future, interrupter)

        def call() -> None:
            if not future.set_running_or_notify_cancel():
                return
            if self._borrows:  # `work` may need the loop
                self._shared.give_back()
            try:
                settle = partial(future.set_result, interrupter.call(work))
            except BaseException as error:
                settle = partial(future.set_exception, error)
            if self._borrows:
                self._shared.borrow()
            settle()

        self._post(call)
        return future

    def track(self, future: futures.Future[Any], interrupter: interrupts.Interrupter) -> None:
        self.calls[future] = interrupter
        future.add_done_callback(self.calls.pop)

    def adopt(self, task: asyncio.Task[Any]) -> None:
        _owners[task] = self
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        task.add_done_callback(_owners.pop)

    def _post(self, call: Callable[[], None] | None) -> None:
        self._inbox.put(call)
        if self._borrows:
            self._shared.wake()

    def _next_call(self) -> Callable[[], None] | None:
        while self._borrows and self._inbox.empty():
            self._shared.run()
        return self._inbox.get()

    def _start(self, context: contextvars.Context) -> None:
        if self._loop.get_task_factory() is None:
            self._loop.set_task_factory(_new_task)
            self._loop.set_default_executor(_Threads(_MOST_THREADS, "erelong-async"))
        self._main = self._loop.create_task(self._run(), context=context)
        self._main.add_done_callback(self._end)
        self.adopt(self._main)

    async def _run(self) -> None:
        try:
            self._outcome = await self._pending, None
        except BaseException as error:  # SystemExit too, which would stop the loop
            self._outcome = None, error

    def _end(self, _: object = None) -> None:
        """What a failed coroutine left running would overlap the next attempt, so it ends first."""
        if not self._outcome or self._outcome[1] is not None or self._interrupter.wanted:
            if tasks := [task for task in self.tasks if not task.done()]:
                for task in tasks:
                    task.cancel()
                asyncio.gather(*tasks, return_exceptions=True).add_done_callback(self._end)
                return
            if self.calls:
                self._loop.call_later(0.01, self._end)
                return
        self.can_serve = False
        self._post(None)

    def _interrupt(self, insist: bool) -> None:
        """Called on the thread that keeps the time."""
        if self._doomed is None or self._outcome:  # calls that `finally` makes are left to finish
            self._doomed = list(self.calls.values())
        for interrupter in self._doomed if self._interrupter.raised else ():  # after the cancel
            interrupter.interrupt(insist)
        self._unanswered += 1
        if self._unanswered == 1:
            self._loop.call_soon_threadsafe(self._cancel)
        elif self._is_on_the_loop():  # and blocking it, so it cannot be cancelled
            self._interrupter.raise_in(self._shared.thread, insist, self._is_on_the_loop)
        elif self._unanswered > _BLOCKED and _owners.get(self._task_on_the_loop()):
            self._interrupter.held_up = True

    def _evict(self) -> None:
        from erelong.execution import unblocking

        self._loop.call_soon_threadsafe(unblocking.evict_tasks, self.tasks)

    def _is_on_the_loop(self) -> bool:
        return self._task_on_the_loop() in self.tasks

    def _task_on_the_loop(self) -> Any:
        return asyncio.current_task(self._loop) or self._loop  # the loop itself, between tasks

    def _cancel(self) -> None:
        self._unanswered = 0
        if self._main and not (self._main.done() or self._interrupter.unwinding):
            # The message lives as long as the CancelledError, which shows if that is swallowed.
            self._main.cancel(self._interrupter.error_class()())


class CallersThread(futures.Executor):
    """Runs calls on the job's own thread, which has the job's database connection."""

    def submit(self, work: Callable[..., Any], /, *args: Any, **named: Any) -> futures.Future[Any]:
        awaited = _innermost.get(None)
        if awaited and awaited.can_serve:
            return awaited.serve(partial(work, *args, **named))
        return _for_leftovers.submit(work, *args, **named)


_for_leftovers = futures.ThreadPoolExecutor(1)  # tasks that outlive their job


class _Threads(futures.ThreadPoolExecutor):
    """Cancelling a task does not stop its call on a thread, so those are interrupted."""

    def submit(self, work: Callable[..., Any], /, *args: Any, **named: Any) -> futures.Future[Any]:
        interrupter = interrupts.Interrupter()
        future = super().submit(interrupter.call, partial(work, *args, **named))
        if owner := _owner():
            owner.track(future, interrupter)
        return future


def _owner() -> Awaited | None:
    task = asyncio.current_task() if event_loop.running() else None
    return _owners.get(task) if task else None


def _new_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    """A task that a library starts may serve a shared client, so it is not the job's to cancel."""
    task = asyncio.Task(coroutine, loop=loop, **options)
    if owner := _owner():
        frame: FrameType | None = sys._getframe(1)
        while frame and _package(frame) == "asyncio":
            if frame.f_code.co_name in ("gather", "shield"):  # the job is waiting for this task
                break
            frame = frame.f_back
        if _package(frame) in ("asyncio", owner.package):
            owner.adopt(task)
    return task


def _package(frame: FrameType | None) -> str:
    return str(frame and frame.f_globals.get("__name__")).partition(".")[0]
