"""The schedule. It skips the minutes in which the scheduler would find nothing, so years pass."""

from erelong.engine.recovery import sweeper
from erelong.model.document import Lane
from erelong.model.formats import HELD
from erelong.model.record import job_of_object
from erelong.model.states import State
from erelong.util.clock import DAY, MINUTE, SECOND
from simulation import lambdas

_RECHECKED_FOR = 30 * DAY  # a job can be blocked for good, and the episode must end


def _lane(item):
    return item["lane"]["S"].partition("#")[0]


class Ticks:
    def __init__(self, world):
        self._world, self._kernel = world, world.kernel
        duties = sweeper.duties()
        self._grace = {lane: one.grace for one in duties if not one.every for lane in one.lanes}
        self._grace[Lane.SCHEDULES] = 0
        self._every = {lane: one.every for one in duties if one.every for lane in one.lanes}
        self._changed_at = 0  # when a job was last blocked, or a release last deployed
        self._next = None

    def expect(self, item):
        """Have a tick come when this index entry is overdue."""
        if due := self._due(item):
            self._plan(due)
        if every := self._every.get(_lane(item)):
            self.expect_recheck(every)

    def expect_recheck(self, wait=15 * MINUTE):
        self._changed_at = self._kernel.now
        self._plan(self._kernel.now + wait)

    def fire(self):
        kernel = self._kernel
        began = kernel.now
        done = self._world.journal.ticks
        lambdas.invoke(self._world, "Scheduler", {}, lambda _: done.append((began, kernel.now)))
        if self._world.weather.strikes("tick repeated"):
            kernel.after(kernel.between(1000, MINUTE), self.fire)

    def _due(self, item):
        grace = self._grace.get(_lane(item))
        return None if grace is None else int(item["place"]["S"].partition("#")[0]) + grace

    def _kept_for_good(self, item):
        """A folder of dead jobs' arguments is checked for ever, and the episode must end."""
        kind, _, path = item["pk"]["S"].partition(":")
        if kind != "objects":
            return False

        def stuck(key):
            story = self._world.journal.stories.get(job_of_object(key))
            record = story and story.last
            if not record or key != record.blob:
                return False
            return record.state is State.DEAD or record.waits_for == HELD

        keys = [key for key in self._world.s3.objects if key.startswith(path)]
        return bool(keys) and all(map(stuck, keys))

    def _plan(self, due):
        at = (max(due, self._kernel.now) // MINUTE + 1) * MINUTE
        if self._next is None or at < self._next:
            self._next = at
            self._kernel.after(at - self._kernel.now, self._look, at)

    def _look(self, at):
        if at != self._next:
            return
        self._next = None
        listed = [item for shard in self._world.dynamodb.index.values() for item in shard.values()]
        listed = [item for item in listed if not self._kept_for_good(item)]
        dues = list(filter(None, map(self._due, listed)))
        if at < self._changed_at + _RECHECKED_FOR:
            dues += [
                self._changed_at + self._every[n] for n in {*map(_lane, listed)} & {*self._every}
            ]
        if any(due <= at for due in dues):
            self._kernel.after(self._kernel.between(1000, 20 * SECOND), self.fire)
        if dues:  # what stays overdue gets ever fewer ticks
            self._plan(min(due if due > at else at + (at - due) // 2 for due in dues))
