"""The process that runs attempts: a Lambda invocation, a resident worker or a test."""

import math
import os
import sys
from typing import Any

from erelong.model.directives import ProcessEnded
from erelong.store.coalescing import Coalescer
from erelong.util import clock, threads

# How far the clocks of two machines may differ.
SKEW = 10 * clock.SECOND


class Host:
    """A host with no time limit of its own."""

    log = ""  # where its log lines go
    longest_timeout = math.inf  # in seconds: a job whose timeout is longer can never run here
    usual_time = 0.0  # in seconds: a job with no timeout starts only if this much is left
    stopping = False  # start nothing more, and end resumable jobs at their next checkpoint

    def __init__(self) -> None:
        self.claims: set[Any] = set()  # the `attempt.Claim`s whose jobs are running
        self.coalescer = Coalescer()
        self.overran: list[threads.Task[Any]] = []  # attempts that timed out and run on

    def time_left(self) -> float:
        """The seconds that an attempt may still take."""
        return math.inf

    def lease(self) -> int:
        """A time by which an attempt that starts now has ended, or has had its lease renewed."""
        return clock.now() + clock.HOUR

    def end(self) -> None:
        """End the process, since nothing less stops a thread."""
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)

    def pretend_to_end(self) -> None:
        """`end` for tests, whose process must live on. It stops the threads as best Python can."""
        for task in self.overran:
            task.interrupt(ProcessEnded)
        for task in self.overran:
            task.wait(5)
        raise ProcessEnded
