"""Last resorts for a timed-out call. Each is milder than the only other, ending the process."""

import asyncio
import contextlib
import socket
import subprocess
import sys
import threading
import traceback
from itertools import takewhile
from types import CodeType, FrameType
from typing import Any, TypeVar

from erelong.model.directives import Interrupted

T = TypeVar("T")

_READS = {"recv", "recv_into", "recvfrom"}
_AGAIN = 0.01  # seconds between tries at evicting tasks


def end_blocking_call(frame: FrameType) -> None:
    """Make a wait for a condition, program, loop or socket return, on a thread no signal wakes.

    An exception must be on its way to that thread, so that nothing takes the return for real.
    """
    with contextlib.suppress(Exception):  # the call has returned meanwhile
        if frame.f_code is threading.Condition.wait.__code__:  # under events, queues and futures
            frame.f_locals["waiter"].release()  # `notify` could wake some other thread
        elif process := _waiting(frame, subprocess.Popen):
            process.kill()
        elif loop := _waiting(frame, asyncio.BaseEventLoop):  # a plain job's own `asyncio.run`
            loop.call_soon_threadsafe(lambda: None)
        elif connection := _awaited_socket(frame):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath any TLS


def evict(start: CodeType, top: FrameType | None) -> None:
    """In a signal handler: get out of the call that `start` made, though it catches everything."""
    frames = _stack(top)
    inside = list(takewhile(lambda frame: frame.f_code is not start, frames))
    if len(inside) == len(frames) or not inside or _package(inside[0]) == "erelong":
        return
    raise _trap(inside)


def evict_tasks(tasks: "set[asyncio.Task[Any]]") -> None:
    """On their loop: end tasks that swallow every cancellation."""
    tracer, thread = sys.gettrace(), threading.get_ident()

    def again() -> None:
        if threading.get_ident() == thread:  # the main thread may have given the loop back
            sys.settrace(tracer)
        evict_tasks(tasks)

    if tasks:
        for task in tasks:
            _trap(awaiting_frames(task.get_coro()))
            task.cancel()
        asyncio.get_running_loop().call_later(_AGAIN, again)


def awaiting_frames(coroutine: object) -> list[FrameType]:
    """A suspended coroutine's frame and those that it awaits, the outermost first."""
    frames = []
    while frame := getattr(coroutine, "cr_frame", None):
        frames.append(frame)
        coroutine = getattr(coroutine, "cr_await", None)
    return frames


def _trap(frames: list[FrameType]) -> type[Interrupted]:
    """Have a trace function raise on each next line, until that line is outside every `try`."""
    theirs = {f for f in frames if _package(f) not in ("erelong", *sys.stdlib_module_names)}

    class Evicted(Interrupted):
        def __del__(self) -> None:  # it was swallowed, and Python drops a tracer that has raised
            trace(theirs.intersection(_stack(sys._getframe())))

    def trace(traced: set[FrameType]) -> None:
        for frame in traced:
            sys.settrace(lambda *_: None)
            frame.f_trace = raise_again

    def raise_again(_: FrameType, event: str, __: object) -> Any:
        if event == "line":
            raise Evicted
        return raise_again

    trace(theirs)
    return Evicted


def _stack(top: FrameType | None) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_stack(top)] if top else []


def _waiting(top: FrameType, kind: type[T]) -> T | None:
    """The object of this kind whose method is blocked, by itself or in a selector."""
    frame = top.f_back if _package(top) == "selectors" else top
    owner = frame and frame.f_locals.get("self")
    return owner if isinstance(owner, kind) else None


def _awaited_socket(frame: FrameType) -> socket.socket | None:
    owner = frame.f_locals.get("self")
    if isinstance(owner, socket.socket):
        return owner
    if _READS.isdisjoint(frame.f_code.co_names):
        return None
    near = (*frame.f_locals.values(), *getattr(owner, "__dict__", {}).values())
    found = {value for value in near if isinstance(value, socket.socket)}
    return found.pop() if len(found) == 1 else None


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
