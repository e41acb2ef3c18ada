"""The messages that a process holds: hidden while it has them, then deleted or handed back."""

import contextlib
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from erelong.engine.run import consume
from erelong.engine.run.consume import Verdict
from erelong.model.errors import ServiceError
from erelong.model.ports import Delivery
from erelong.store import backend
from erelong.util import threads

_BATCH = 10
_LONGEST_HOLD = 11 * 3600  # seconds. SQS hides a message for at most 12 hours from its receive


class _Hold(NamedTuple):
    since: float
    hidden_at: float


class Messages:
    def __init__(self, hide: int) -> None:
        self._hide = hide
        self._held: dict[Delivery, _Hold] = {}
        self._done: dict[str | None, list[Delivery]] = {}
        self._calls: list[threads.Task[None]] = []
        self._lock = threading.Lock()

    def receive(self, queue: str, most: int, wait: int) -> list[Delivery]:
        deliveries = backend.current().queues.receive(queue, most, self._hide, wait)
        now = time.monotonic()
        with self._lock:
            self._held.update(dict.fromkeys(deliveries, _Hold(now, now)))
        return deliveries

    def settle(self, delivery: Delivery, verdict: Verdict) -> None:
        with self._lock:
            if self._held.pop(delivery, None) is None:
                return
            if verdict.again_in is None:
                self._delete(delivery)
            else:
                self._call(partial(consume.hand_back, delivery, verdict.again_in))

    def keep(self) -> None:
        """Called each tick: send the deletes that filled no batch, and hide the rest for longer."""
        now = time.monotonic()
        with self._lock:
            self._calls = [call for call in self._calls if not call.wait(0)]
            for delivery, hold in list(self._held.items()):
                if now - hold.since > _LONGEST_HOLD:
                    # The lease alone stands for the job now. If it ends, the sweeper wakes the job.
                    del self._held[delivery]
                    self._delete(delivery)
                elif now - hold.hidden_at > self._hide / 3:
                    self._held[delivery] = hold._replace(hidden_at=now)
                    self._call(partial(consume.hand_back, delivery, self._hide))
            for queue in list(self._done):
                self._flush(queue)

    def close(self) -> None:
        self.keep()
        for call in list(self._calls):
            call.wait()

    def _delete(self, delivery: Delivery) -> None:
        done = self._done.setdefault(delivery.queue, [])
        done.append(delivery)
        if len(done) == _BATCH:
            self._flush(delivery.queue)

    def _flush(self, queue: str | None) -> None:
        self._call(partial(backend.current().queues.delete, self._done.pop(queue)))

    def _call(self, call: Callable[[], object]) -> None:
        def quietly() -> None:
            with contextlib.suppress(ServiceError):  # the message comes again, which is harmless
                call()

        self._calls.append(threads.spawn(quietly))
