"""Running the user's code under a time limit."""

import math
import sys
import traceback
from collections.abc import Callable
from typing import Generic, TypeVar

from erelong.execution import interrupts
from erelong.execution.judge import JobTimeout
from erelong.model.directives import Interrupted
from erelong.util import threads

R = TypeVar("R")

GRACE = 2  # seconds that an interrupted call has for its `finally` blocks
_PATIENCE = 0.5  # seconds of waiting for a safe moment to interrupt
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.2
_EVICTIONS = 100  # each gets past one `except` clause


class Call(Generic[R]):
    """What `run` returns."""

    def __init__(self, work: Callable[[], R], spawn: threads.Spawn) -> None:
        self._interrupter = interrupts.Interrupter()
        self._task = spawn(lambda: self._interrupter.call(work))
        self._overdue = 0.0
        self.timeout: JobTimeout | None = None

    @property
    def running(self) -> bool:
        """It could not be stopped, so only the end of the process is sure to stop it."""
        return self.timeout is not None and not self._task.wait(0)

    @property
    def held_up(self) -> bool:
        """It timed out while another job was blocking the event loop."""
        return self._interrupter.held_up

    def result(self) -> R:
        """What it returned or raised. Raises `JobTimeout` if it was stopped, or still runs."""
        if self.timeout and self.running:
            raise self.timeout
        try:
            value: R = self._task.result()
        except Interrupted:
            raise self.timeout or JobTimeout() from None
        return value

    def limit(self, seconds: float) -> None:
        if not self._task.wait(seconds if seconds < math.inf else None):
            place = _where(self._interrupter)
            self.timeout = JobTimeout(f"The attempt timed out after {seconds:.4g} s.{place}")
            self.stop(GRACE)

    def stop(self, seconds: float) -> bool:
        """Keep interrupting it for so long. Returns whether it has ended."""
        until = self._overdue + seconds
        while self._overdue < until:
            self._interrupter.interrupt(insist=self._overdue > _PATIENCE)
            pause = min(max(self._overdue / 10, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            if self._task.wait(pause):
                return True
            self._overdue += pause
        return False

    def evict(self) -> None:
        """For a process that must live on, and so needs its loop and main thread back."""
        if evict_tasks := self._interrupter.evict_tasks:
            evict_tasks()
            if self._task.wait(_PATIENCE):
                return
        for _ in range(_EVICTIONS):
            self._interrupter.evict()
            if self._task.wait(_SHORTEST_PAUSE):
                return


def run(work: Callable[[], R], seconds: float, spawn: threads.Spawn | None = None) -> Call[R]:
    """Wait for `work`, and stop it after `seconds`: cancel what it awaits, or interrupt it.

    With no limit and no `spawn` it stays on this thread, which in a test has the transaction.
    """
    call = Call(work, spawn or (threads.spawn if seconds < math.inf else threads.here))
    call.limit(seconds)
    return call


def _where(interrupter: interrupts.Interrupter) -> str:
    from erelong.execution import unblocking

    frames = [(one, one.f_lineno) for one in unblocking.awaiting_frames(interrupter.awaited)]
    top = sys._current_frames().get(interrupter.thread or 0)
    innermost_first = frames[::-1] or (traceback.walk_stack(top) if top else ())
    places = traceback.StackSummary.extract(innermost_first, limit=3, lookup_lines=False)
    calls = ", from ".join(f"{place.name} ({place.filename}:{place.lineno})" for place in places)
    return f" It was in {calls}." if calls else ""
