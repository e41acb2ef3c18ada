"""The process that runs attempts: a Lambda invocation, a resident worker or a test."""

import inspect
import math
import os
import sys
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from erelong.execution import timeouts
from erelong.execution.spec import Spec
from erelong.model.directives import ProcessEnded
from erelong.store.coalescing import Coalescer
from erelong.util import clock, main_thread, threads
from erelong.util.main_thread import MainThread

R = TypeVar("R")

# How far the clocks of two machines may differ.
SKEW = 10 * clock.SECOND


def prefers_main_thread(spec: Spec | None) -> bool:
    """Only there can a timeout interrupt every blocking call. A coroutine is cancelled instead."""
    if spec is None or not spec.timeout:
        return False
    return not inspect.iscoroutinefunction(getattr(spec.cls, "perform", None))


class Room(Protocol):
    """A bound on the jobs that are inside their own code at once."""

    def enter(self) -> bool:
        """Waits a moment at most. Returns False if there is still no room."""

    def leave(self) -> None: ...


class Host:
    """A host with no time limit of its own."""

    log = ""  # where its log lines go
    longest_timeout = math.inf  # in seconds: a job whose timeout is longer can never run here
    usual_time = 0.0  # in seconds: a job with no timeout starts only if this much is left
    stopping = False  # start nothing more, and end resumable jobs at their next checkpoint
    one_at_a_time = False  # every job runs on the main thread
    turns_waiting = False  # messages of its batch wait for the running jobs to end
    shares_process = False  # with a test or `erelong dev`, which must live on
    room: Room | None = None  # needed only if it has more deliveries under way than jobs may run

    def __init__(self) -> None:
        self.claims: set[Any] = set()  # the `attempt.Claim`s whose jobs are running
        self.coalescer = Coalescer()
        self.main_thread = main_thread.for_all_batches or MainThread()
        self.overran: list[timeouts.Call[Any]] = []  # they timed out, and could not be stopped

    def run(self, spec: Spec, work: Callable[[], R]) -> timeouts.Call[R]:
        """Run some of a job's code, on the thread and under the time limit that are the job's."""
        spawn = self._on_main_thread(spec)
        call = timeouts.run(work, self.time_for(spec), spawn)
        if call.running:
            self.overran.append(call)
        return call

    def _on_main_thread(self, spec: Spec) -> threads.Spawn | None:
        if spec.isolated or self.one_at_a_time:
            return self.main_thread.reserve(0 if self.overran else self.time_left(), alone=True)
        return self.main_thread.reserve() if prefers_main_thread(spec) else None

    def time_for(self, spec: Spec) -> float:
        return min(spec.timeout / clock.SECOND or math.inf, self.time_left())

    def time_left(self) -> float:
        """The seconds that an attempt may still take."""
        return math.inf

    def lease(self) -> int:
        """A time by which an attempt that starts now has ended, or has had its lease renewed."""
        return clock.now() + clock.HOUR

    def end(self) -> None:
        """End the process, since nothing less stops the calls that overran."""
        if self.shares_process:
            from erelong.execution import event_loop

            for call in self.overran:
                if not call.stop(timeouts.GRACE):
                    call.evict()
            event_loop.drop_if_blocked()
            raise ProcessEnded
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)
