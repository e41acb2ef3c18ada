"""Messages stream from the queues to a pool of threads. No job waits for another's batch."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from erelong.engine import pauses, telemetry
from erelong.engine.run import consume
from erelong.engine.run.consume import Verdict
from erelong.engine.run.host import Host
from erelong.model.errors import ServiceError
from erelong.model.ports import Delivery
from erelong.util import threads
from erelong.worker.backlog import Backlog, Queue
from erelong.worker.messages import Messages
from erelong.worker.resident import TICK
from erelong.worker.room import Threads
from erelong.worker.settings import Settings

# Seconds. A poll that is abandoned would swallow a message, so stopping waits for the last ones.
_LONG_POLL = 4
_LOOK_FOR_PAUSES_EVERY = 2
_LONGEST_BACKOFF = 10


class Pool:
    def __init__(
        self,
        queues: Sequence[str],
        settings: Settings,
        host: Host,
        run_alone: Callable[[Delivery], Verdict],
    ) -> None:
        self._host, self._run_alone = host, run_alone
        self._alone = settings.threads == 1
        self._room = host.room = Threads(settings.threads, lambda: self.closing)
        self._backlog = Backlog(queues, settings.threads)
        self._backlog.pause(pauses.paused())
        self._messages = Messages(settings.lease)
        self._lock = threading.Lock()
        self._failures = dict.fromkeys(queues, 0)  # in a row
        self._closing = False

    @property
    def closing(self) -> bool:
        # It stays so even if the job stops after all, since another process is taking over.
        if self._host.stopping or self._host.overran:
            self._closing = True
        return self._closing

    def run(self, on_closing: Callable[[], None]) -> None:
        """Until the host stops or a job cannot be stopped, and then until the others have ended."""
        threads.spawn(self._follow_pauses)
        while not self.closing:
            self._tick()
        on_closing()
        while self._tick():
            continue
        self._messages.close()

    def _tick(self) -> bool:
        """Returns whether anything is still under way."""
        with self._lock:
            self._advance()
            busy = self._backlog.running or any(queue.asked for queue in self._backlog.queues)
        self._messages.keep()
        time.sleep(TICK)
        return bool(busy)

    def _advance(self) -> None:
        """Start every job and receive that can be. Called with the lock, after each change."""
        backlog, now = self._backlog, time.monotonic()
        if self.closing:
            backlog.pause([queue.name for queue in backlog.queues])
        while delivery := backlog.start(now):
            threads.spawn(partial(self._deliver, delivery, now))
        for delivery in backlog.unwanted(now):
            self._messages.settle(delivery, Verdict(again_in=0))
        for queue in backlog.queues:
            while most := backlog.wanted(queue, now):
                queue.asked += most
                # While a queue is deep those below it wait, so it must find out at once if not.
                threads.spawn(partial(self._receive, queue, most, 0 if queue.deep else _LONG_POLL))

    def _deliver(self, delivery: Delivery, began: float) -> None:
        try:
            verdict = consume.deliver(delivery, self._host, alone=self._alone)
            if verdict.needs_isolation:
                verdict = consume.guarded(delivery, partial(self._isolate, delivery))
        except BaseException:  # as SystemExit from a limit's key function: the thread must be freed
            telemetry.handed_back(delivery)
            verdict = Verdict(again_in=_LONGEST_BACKOFF)
        self._messages.settle(delivery, verdict)
        with self._lock:
            self._backlog.ended(began, time.monotonic())
            self._advance()

    def _isolate(self, delivery: Delivery) -> Verdict:
        """The job runs in another process, but is one of this pool's jobs at once."""
        if not self._room.enter():
            return Verdict(again_in=0)
        try:
            return self._run_alone(delivery)
        finally:
            self._room.leave()

    def _receive(self, queue: Queue, most: int, wait: int) -> None:
        deliveries = []
        try:
            deliveries = self._messages.receive(queue.name, most, wait)
            self._failures[queue.name] = 0
        except Exception as error:
            queue.deep = False
            self._back_off(queue.name, error)
        with self._lock:
            self._backlog.received(queue, most, deliveries, time.monotonic())
            self._advance()

    def _back_off(self, queue: str, error: Exception) -> None:
        telemetry.logger().warning("cannot receive", extra={"queue": queue, "error": str(error)})
        self._failures[queue] += 1
        until = time.monotonic() + min(0.25 * self._failures[queue] ** 2, _LONGEST_BACKOFF)
        while time.monotonic() < until and not self.closing:
            time.sleep(TICK)

    def _follow_pauses(self) -> None:
        while not self.closing:
            time.sleep(_LOOK_FOR_PAUSES_EVERY)
            try:
                paused = pauses.paused()
            except ServiceError:
                continue
            with self._lock:
                self._backlog.pause(paused)
