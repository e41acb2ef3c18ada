"""Queues and timers as one heap of messages, ordered by when each can be received."""

import heapq
import itertools
import threading
from collections.abc import Sequence

from erelong.model import bounds
from erelong.model.errors import ServiceError
from erelong.model.ports import Delivery, Outgoing
from erelong.util import clock, ids

_MOST_RECEIVED = 10


class MemoryTransport:
    """The queues and the timers. Every queue name is taken to exist."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Delivery]] = []
        self._order = itertools.count()
        self._timers: set[str] = set()
        self._lock = threading.RLock()

    def next_at(self) -> int | None:
        with self._lock:
            return self._heap[0][0] if self._heap else None

    def take(self, until: int) -> Delivery | None:
        """Remove the earliest message, of any queue, that is due by `until`."""
        with self._lock:
            return (
                heapq.heappop(self._heap)[2] if self._heap and self._heap[0][0] <= until else None
            )

    def exists(self, queue: str) -> bool:
        return True

    def send(self, queue: str | None, messages: Sequence[Outgoing]) -> dict[int, ServiceError]:
        errors = {}
        for index, message in enumerate(messages):
            if 0 <= (delay := message.delay * clock.SECOND) <= bounds.MAX_SQS_DELAY:
                now = clock.now()
                self.put(Delivery(ids.random(), message.body, queue, sent_at=now), now + delay)
            else:
                errors[index] = ServiceError(f"SQS cannot delay a message by {message.delay} s.")
        return errors

    def start(self, name: str, at: int, queue: str, body: str) -> None:
        with self._lock:
            if name not in self._timers:
                self._timers.add(name)
                self.put(Delivery(ids.random(), body, queue, sent_at=at), at)

    def timers_started(self) -> int:
        return len(self._timers)

    def put(self, delivery: Delivery, at: int) -> None:
        with self._lock:
            heapq.heappush(self._heap, (at, next(self._order), delivery))

    def receive(self, queue: str | None, most: int, hide: int, wait: int) -> list[Delivery]:
        with self._lock:
            now = clock.now()
            due = (entry for entry in self._heap if entry[0] <= now and entry[2].queue == queue)
            first = heapq.nsmallest(min(most, _MOST_RECEIVED), due)
            received = [delivery._replace(receipt=ids.random()) for _, _, delivery in first]
            for delivery in received:
                self.hide(delivery, hide)
        return received

    def hide(self, delivery: Delivery, seconds: int) -> None:
        with self._lock:
            self.delete([delivery])
            self.put(delivery, clock.now() + seconds * clock.SECOND)

    def delete(self, deliveries: Sequence[Delivery]) -> None:
        # One with no receipt came from `take`, which has removed it already.
        if gone := {delivery.message_id for delivery in deliveries if delivery.receipt}:
            with self._lock:
                self._heap = [entry for entry in self._heap if entry[2].message_id not in gone]
                heapq.heapify(self._heap)

    def depth(self, queue: str | None) -> tuple[int, int, int]:
        with self._lock:
            own = [(at, delivery) for at, _, delivery in self._heap if delivery.queue == queue]
        now = clock.now()
        hidden = [delivery for at, delivery in own if at > now]
        in_flight = sum(bool(delivery.receipt) for delivery in hidden)
        return len(own) - len(hidden), in_flight, len(hidden) - in_flight
