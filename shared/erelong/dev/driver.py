"""Playing AWS's part in real time: delivering messages, ending waits and running the scheduler."""

from functools import partial

from erelong.local.stack import LocalStack
from erelong.util import clock, threads

_BATCHES_AT_ONCE = 8  # for each queue


class Driver:
    """Functions run on other threads, so a slow job holds up nothing else."""

    def __init__(self, stack: LocalStack) -> None:
        self._stack = stack
        self._batches: list[list[threads.Task[None]]] = [[] for _ in stack.pollers]
        self._minute = 0
        self._ticking: threads.Task[None] | None = None

    def step(self) -> None:
        self._stack.timers.fire()
        for poller, batches in zip(self._stack.pollers, self._batches, strict=True):
            batches[:] = [task for task in batches if not task.wait(0)]
            while poller.enabled and len(batches) < _BATCHES_AT_ONCE:
                if not (batch := poller.receive()[0]):
                    break
                batches.append(threads.spawn(partial(poller.deliver, batch)))
        minute = clock.now() // clock.MINUTE
        if minute != self._minute and (self._ticking is None or self._ticking.wait(0)):
            self._minute, self._ticking = minute, threads.spawn(self._stack.ticks.fire)

    def tick_soon(self) -> None:
        """Run the scheduler early, since a new schedule starts only once it has been seen."""
        self._minute = 0
