"""Which message starts next, and how many to ask SQS for. No threads and no calls."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from erelong.model.ports import Delivery

_BATCH = 10
_LOOK_AHEAD = 0.25  # seconds of work to fetch early. Slow jobs are left for other workers
_LEDGER_TIME = 0.06  # seconds that a job's claim and its outcome take, with some to spare
_LONGEST_WAIT = 2.0  # seconds that a message may wait here for a thread


@dataclass
class Queue:
    name: str
    waiting: deque[tuple[float, Delivery]] = field(default_factory=deque)
    asked: int = 0  # by the receives that are under way
    deep: bool = True  # it may have messages: the last receive came back full, or long ago
    seen_at: float = 0
    paused: bool = False


class Backlog:
    def __init__(self, names: Sequence[str], threads: int) -> None:
        self.queues = [Queue(name) for name in names]
        self.running = 0  # deliveries, whether they are in a job's code or writing to the ledger
        self._threads = threads
        self._ended: deque[float] = deque(maxlen=threads)
        # With one thread, a crash is charged to whichever job is claimed, so none is claimed early.
        most = int(threads * _LOOK_AHEAD / _LEDGER_TIME) + 1 if threads > 1 else 0
        self._quick: deque[float] = deque(maxlen=most)

    def wanted(self, queue: Queue, now: float) -> int:
        """How many to receive from `queue` now."""
        if not queue.asked and now - queue.seen_at > _LOOK_AHEAD:
            queue.deep = True
        if queue.paused or (queue.asked and not queue.deep):  # one long poll is enough
            return 0
        spare = _recent(self._ended, now)
        room = self._width(now) + spare - self.running - queue.asked
        for ahead in self._open():
            room -= len(ahead.waiting)
            if ahead is queue:
                return min(room, _BATCH) if room >= min(max(spare, 1), _BATCH) else 0
        return 0

    def received(self, queue: Queue, asked: int, got: Sequence[Delivery], now: float) -> None:
        queue.asked -= asked
        queue.deep, queue.seen_at = len(got) == asked, now
        queue.waiting.extend((now, delivery) for delivery in got)

    def start(self, now: float) -> Delivery | None:
        for queue in self._open() if self.running < self._width(now) else ():
            if queue.waiting:
                self.running += 1
                return queue.waiting.popleft()[1]
        return None

    def ended(self, began: float, now: float) -> None:
        self.running -= 1
        self._ended.append(now)
        if now - began < _LOOK_AHEAD:
            self._quick.append(now)

    def pause(self, names: Collection[str]) -> None:
        for queue in self.queues:
            queue.paused = queue.name in names

    def unwanted(self, now: float) -> Iterator[Delivery]:
        """Removes the messages that another worker should have."""
        for queue in self.queues:
            while queue.waiting and (queue.paused or now - queue.waiting[0][0] > _LONGEST_WAIT):
                yield queue.waiting.popleft()[1]

    def _width(self, now: float) -> int:
        """The threads, and as many more deliveries as quick jobs keep busy with the ledger."""
        return self._threads + round(_recent(self._quick, now) * _LEDGER_TIME / _LOOK_AHEAD)

    def _open(self) -> Iterator[Queue]:
        """By priority, down to the first queue that has more to give."""
        for queue in self.queues:
            if not queue.paused:
                yield queue
                if queue.deep:
                    return


def _recent(times: deque[float], now: float) -> int:
    while times and times[0] < now - _LOOK_AHEAD:
        times.popleft()
    return len(times)
