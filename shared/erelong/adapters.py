"""The `test` and `inline` adapters: the production engine on a backend in memory."""

import contextlib
import math
import threading
import time

from erelong.engine.recovery import dead_letters
from erelong.engine.run import consume
from erelong.engine.run.host import Host
from erelong.execution import current
from erelong.features.schedules import feature as schedules
from erelong.memory.stack import MemoryStack
from erelong.model.directives import ProcessEnded
from erelong.model.document import Lane
from erelong.model.errors import NotConfigured
from erelong.model.ports import Backend, Delivery, Driver
from erelong.store import backend
from erelong.util import clock

_NAP = 0.01  # seconds


class _Host(Host):
    shares_process = True

    def lease(self) -> int:
        return clock.now() + clock.MINUTE


class MemoryAdapter(MemoryStack):
    """Jobs wait in memory until `run_due` is called. `inline` calls it after every enqueue."""

    def __init__(self, *, inline: bool = False) -> None:
        after_sending = self._run_inline if inline else lambda: None
        super().__init__("inline" if inline else "test", after_sending)
        self._running = threading.Lock()
        self._ticked_at = 0
        self._timer: threading.Timer | None = None
        # The inline adapter keeps real time, so it gives up on what is more than a minute away.
        move_to, patience = (_nap_until, clock.MINUTE) if inline else (clock.skip_to, math.inf)
        driver = Driver(self._run_awaited, self._next_at, move_to, patience)
        self.backend = self.backend._replace(driver=driver)

    def run_due(self) -> None:
        """Deliver messages until none is due. Jobs that jobs enqueue run in their turn."""
        if (tick := self.next_tick()) is not None and tick <= clock.now():
            self._ticked_at = clock.now()
            schedules.hand_out()
        while (at := self.transport.next_at()) is not None and at <= clock.now():
            if not self._running.acquire(blocking=False):
                return
            try:
                if delivery := self.transport.take(clock.now()):
                    self.deliver(delivery)
            finally:
                self._running.release()

    def next_tick(self) -> int | None:
        """When a schedule is next due. One that the last tick left due waits, as it does on AWS."""
        due = self.table.earliest(Lane.SCHEDULES)
        return (
            due
            if due is None or due > self._ticked_at
            else (self._ticked_at // clock.MINUTE + 1) * clock.MINUTE
        )

    def next_message_or_tick(self) -> int | None:
        times = (self.transport.next_at(), self.next_tick())
        return min((at for at in times if at is not None), default=None)

    def _run_awaited(self) -> None:
        """A job that waits for another's result has the turn, and lends it."""
        if not _in_a_job():
            return self.run_due()
        while delivery := self.transport.take(clock.now()):
            self.deliver(delivery)
        return None

    def _next_at(self) -> int | None:
        if not _in_a_job() and self._running.locked():  # another thread may be running the job
            time.sleep(_NAP)
            return clock.now()
        return self.transport.next_at()

    def _run_inline(self) -> None:
        """What is due runs now. Delays and retries run on a timer, if the process lives so long."""
        self.run_due()
        if self._timer:
            self._timer.cancel()
        if (at := self.next_message_or_tick()) is not None:
            wait = min(max((at - clock.now()) / clock.SECOND, 0.05), 3600)
            self._timer = threading.Timer(wait, self._run_inline_later)
            self._timer.daemon = True
            self._timer.start()

    def _run_inline_later(self) -> None:
        with contextlib.suppress(NotConfigured):
            if backend.current() is self.backend:
                self._run_inline()

    def deliver(self, delivery: Delivery) -> None:
        with contextlib.suppress(ProcessEnded):
            if delivery.queue is None:
                dead_letters.report([delivery], _Host())
            else:
                consume.consume([delivery], _Host())


def _in_a_job() -> bool:
    return current.running_job.get() is not None


def _nap_until(moment: int) -> None:
    time.sleep(min(max((moment - clock.now()) / clock.SECOND, 0), 1))


def _test() -> Backend:
    return MemoryAdapter().backend


def _inline() -> Backend:
    return MemoryAdapter(inline=True).backend


backend.adapters.update(test=_test, inline=_inline)
