"""A worker's process as a host. It renews its jobs' leases, and ends before one of them can."""

import contextlib
import faulthandler
import math
import os
import signal
import socket
import sys
import threading
import time
from functools import partial
from typing import Any

from erelong.engine import telemetry
from erelong.engine.run.attempt import Claim
from erelong.engine.run.host import Host
from erelong.model.errors import ServiceError
from erelong.util import clock, threads

TICK = 0.1  # seconds


class Leases(set[Any]):
    """The claims of the running jobs."""

    def __init__(self, seconds: int) -> None:
        self.length = seconds * clock.SECOND
        self._margin = self.length // 6  # for clocks that differ: ten seconds by default
        self._until: dict[Claim, int] = {}  # as far as the ledger has confirmed
        self._renewing: dict[Claim, threads.Task[None]] = {}
        self._deadline = math.inf
        self._lock = threading.Lock()

    def add(self, claim: Claim) -> None:
        with self._lock:
            super().add(claim)
            self._until[claim] = claim.record.lease_until
            if claim.record.lease_until - self._margin < self._deadline:
                self._arm()

    def keep(self) -> None:
        """Called each tick. No call to AWS can hold it up."""
        with self._lock:
            self._until = {claim: until for claim, until in self._until.items() if claim in self}
            self._arm()
            due = clock.now() + self.length * 3 // 4
            old = [claim for claim, until in self._until.items() if until < due]
        if clock.now() >= self._deadline - self._margin // 4:
            telemetry.logger().error("a running job's lease cannot be renewed: ending the process")
            end_now()
        busy = {claim: task for claim, task in self._renewing.items() if not task.wait(0)}
        self._renewing = {c: busy.get(c) or threads.spawn(partial(self._renew, c)) for c in old}

    def _renew(self, claim: Claim) -> None:
        until = clock.now() + self.length
        with contextlib.suppress(ServiceError):
            if claim.renew(until):
                with self._lock:
                    self._until[claim] = until
                return
        time.sleep(0.5)

    def _arm(self) -> None:
        """A job that holds the GIL stops `keep`, but not faulthandler, whose timer is in C."""
        deadline = min(self._until.values(), default=math.inf) - self._margin
        if deadline == self._deadline:
            return
        self._deadline = deadline
        if deadline == math.inf:
            faulthandler.cancel_dump_traceback_later()
        else:
            left = (deadline - clock.now()) / clock.SECOND
            faulthandler.dump_traceback_later(max(left, 0.001), exit=True, file=2)


class Resident(Host):
    claims: Leases

    def __init__(self, lease: int) -> None:
        super().__init__()
        self.claims = Leases(lease)
        self.log = f"{socket.gethostname()}:{os.getpid()}"

    def lease(self) -> int:
        return clock.now() + self.claims.length

    def keep_leases(self) -> None:
        """For as long as the process lives, so a timed-out job is not retried while it runs on."""
        while True:
            self.claims.keep()
            time.sleep(TICK)


def end_now() -> None:
    """End this process, and the programs that its jobs started, which are in its group."""
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os.killpg(os.getpid(), signal.SIGKILL)
