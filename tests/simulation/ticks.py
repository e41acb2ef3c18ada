"""The schedule. It skips the minutes in which the scheduler would find nothing, so years pass."""

from erelong.engine.recovery import sweeper
from erelong.util.clock import MINUTE, SECOND
from simulation import lambdas


class Ticks:
    def __init__(self, world):
        self._world, self._kernel = world, world.kernel
        self._grace = {lane: grace for lanes, grace, _ in sweeper.DUTIES.values() for lane in lanes}
        self._next = None

    def expect(self, item):
        """Have a tick come when this index entry is overdue."""
        if due := self._due(item):
            self._plan(due)

    def fire(self):
        kernel = self._kernel
        began = kernel.now
        done = self._world.journal.ticks
        lambdas.invoke(self._world, "Scheduler", {}, lambda _: done.append((began, kernel.now)))
        if self._world.weather.strikes("tick repeated"):
            kernel.after(kernel.between(1000, MINUTE), self.fire)

    def _due(self, item):
        grace = self._grace.get(item["lane"]["S"].partition("#")[0])
        return None if grace is None else int(item["place"]["S"].partition("#")[0]) + grace

    def _plan(self, due):
        at = (max(due, self._kernel.now) // MINUTE + 1) * MINUTE
        if self._next is None or at < self._next:
            self._next = at
            self._kernel.after(at - self._kernel.now, self._look, at)

    def _look(self, at):
        if at != self._next:
            return
        self._next = None
        listed = (item for shard in self._world.dynamodb.index.values() for item in shard.values())
        dues = list(filter(None, map(self._due, listed)))
        if any(due <= at for due in dues):
            self._kernel.after(self._kernel.between(1000, 20 * SECOND), self.fire)
        if dues:  # what stays overdue gets ever fewer ticks
            self._plan(min(due if due > at else at + (at - due) // 2 for due in dues))
