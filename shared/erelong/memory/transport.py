"""Queues and timers as one heap of messages, ordered by when each can be received."""

import heapq
import itertools
import threading
from collections.abc import Sequence

from erelong.model.errors import ServiceError
from erelong.model.ports import Delivery, Outgoing
from erelong.util import clock, ids


class MemoryTransport:
    """Has any queue that it is asked for. A message once taken is gone, unless it is hidden."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Delivery]] = []
        self._order = itertools.count()
        self._lock = threading.Lock()

    def next_at(self) -> int | None:
        with self._lock:
            return self._heap[0][0] if self._heap else None

    def take(self, until: int) -> Delivery | None:
        """The earliest message of any queue that is due by `until`."""
        with self._lock:
            return (
                heapq.heappop(self._heap)[2] if self._heap and self._heap[0][0] <= until else None
            )

    def exists(self, queue: str) -> bool:
        return True

    def send(self, queue: str | None, messages: Sequence[Outgoing]) -> dict[int, ServiceError]:
        for message in messages:
            self.hide(Delivery(ids.random(), message.body, queue), message.delay)
        return {}

    def start(self, name: str, at: int, queue: str, body: str) -> None:
        self.put(Delivery(ids.random(), body, queue), at)

    def hide(self, delivery: Delivery, seconds: int) -> None:
        self.put(delivery, clock.now() + seconds * clock.SECOND)

    def put(self, delivery: Delivery, at: int) -> None:
        with self._lock:
            heapq.heappush(self._heap, (at, next(self._order), delivery))

    def receive(self, queue: str | None, most: int, hide: int, wait: int) -> list[Delivery]:
        """Nothing: only the adapter itself takes these messages."""
        return []

    def delete(self, deliveries: Sequence[Delivery]) -> None:
        """`take` has removed them already."""

    def depth(self, queue: str | None) -> tuple[int, int, int]:
        with self._lock:
            times = [at for at, _, delivery in self._heap if delivery.queue == queue]
        ready = sum(at <= clock.now() for at in times)
        return ready, 0, len(times) - ready
