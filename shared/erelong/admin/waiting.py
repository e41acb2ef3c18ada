"""Waiting for a job to end: by asking the ledger or, where nothing else would, by running it."""

import math
from collections.abc import Iterator

from erelong.admin import queries
from erelong.features.workflows import obstacles
from erelong.model import checks
from erelong.model.ports import Driver
from erelong.model.record import Record
from erelong.store import backend
from erelong.util import clock

MOST_WAITS = 5000  # that a test skips before it is taken to go on for ever. A long wait is several


class Wait:
    """One wait. It ends with the job's record, or with that of a dead job that holds it up."""

    def __init__(self, job_id: str, timeout: clock.Duration | None) -> None:
        self._id, self._began = job_id, clock.now()
        self._end = math.inf if timeout is None else self._began + checks.wait("timeout", timeout)

    def wait(self) -> Record:
        if driver := backend.driver():
            return self._drive(driver)
        pauses = self._pauses()
        while not (ended := self._look()):
            clock.sleep(next(pauses))
        return ended

    async def await_(self) -> Record:
        import asyncio

        if await asyncio.to_thread(backend.driver):
            return await asyncio.to_thread(self.wait)
        pauses = self._pauses()
        while not (ended := await asyncio.to_thread(self._look)):
            await asyncio.sleep(next(pauses))
        return ended

    def _look(self) -> Record | None:
        self._seen = queries.find(self._id)
        return self._seen if self._seen.finished_at else obstacles.dead_obstacle(self._seen)

    def _pauses(self) -> Iterator[float]:
        """They grow with the wait: a quick job is seen quickly, and a slow one costs few reads."""
        while (left := self._end - clock.now()) > 0:
            waited = (clock.now() - self._began) / clock.SECOND
            yield min(max(waited / 2, 0.05), max(waited / 10, 5), 30, left / clock.SECOND)
        raise self._timed_out()

    def _drive(self, driver: Driver) -> Record:
        waits, idle = 0, False
        while waits < MOST_WAITS:
            driver.run_due()
            if ended := self._look():
                return ended
            now, at = clock.now(), driver.next_at()
            if now >= self._end:
                raise self._timed_out()
            if self._end == math.inf and (at is None or at > self._began + driver.patience):
                if idle or not driver.recovers_within:
                    break
                idle, at = True, now + driver.recovers_within
            waits += self._end == math.inf and at is not None and at > now
            driver.move_to(int(min(self._end, at or math.inf)))
        raise self._timed_out(", and nothing here is about to end it")

    def _timed_out(self, why: str = "") -> TimeoutError:
        seen = self._seen
        return TimeoutError(f"The job {seen.id} ({seen.job}) is still {seen.state}{why}.")
