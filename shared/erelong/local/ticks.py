"""The schedule. It fires only in minutes when the scheduler has work, so a year takes seconds."""

import contextlib
import uuid

from erelong.engine.recovery import sweeper
from erelong.execution import registry
from erelong.execution.rules import Cron
from erelong.local.functions import FunctionFailed, Functions
from erelong.local.ledger import LocalLedger
from erelong.local.template import ACCOUNT, REGION
from erelong.model.document import Lane
from erelong.util import clock

_FUNCTION = "Scheduler"
_GRACE = {str(lane): one.grace for one in sweeper.duties() if not one.every for lane in one.lanes}
_GRACE[Lane.SCHEDULES] = 0
_EVERY = {str(lane): one.every for one in sweeper.duties() if one.every for lane in one.lanes}


class Ticks:
    def __init__(self, functions: Functions, ledger: LocalLedger, *, cron: bool) -> None:
        self._functions, self._ledger, self._cron = functions, ledger, cron
        self._last = 0
        self._crons: set[Cron] = set()  # those that the scheduler has seen
        self._watched: set[object] = set()  # the blocked jobs, and the classes that they wait on
        self._changed_at = 0

    def next_at(self) -> int | None:
        listed = self._ledger.listed()
        times = [self._when(at + _GRACE[lane]) for lane, at in listed if lane in _GRACE]
        times += self._rechecks({entry for entry in listed if entry[0] in _EVERY})
        crons = self._recurring()
        if crons != self._crons:
            return clock.now()
        times += [next(cron.after(self._last)) for cron in crons]
        if not times:
            return None
        return -(-max(min(times), self._last + 1, clock.now()) // clock.MINUTE) * clock.MINUTE

    def fire(self) -> None:
        self._last, self._crons = clock.now(), set(self._recurring())
        event = {
            "version": "0",
            "id": str(uuid.uuid4()),
            "detail-type": "Scheduled Event",
            "source": "aws.events",
            "account": ACCOUNT,
            "time": clock.rfc3339(clock.now()),
            "region": REGION,
            "resources": [f"arn:aws:events:{REGION}:{ACCOUNT}:rule/local"],
            "detail": {},
        }
        # The user's own schedules have other times, and are not Erelong's to run.
        if _FUNCTION in dict(self._functions.triggers("Schedule", "ScheduleV2")):
            with contextlib.suppress(FunctionFailed):
                self._functions.invoke(_FUNCTION, event)

    def _rechecks(self, blocked: set[tuple[str, int]]) -> list[int]:
        """Blocked jobs get ever fewer ticks, until there are new ones or a class is replaced."""
        if not (watched := {*blocked, *registry.public()}) <= self._watched:
            self._changed_at = clock.now()
        self._watched = watched
        since = max(self._last, self._changed_at)
        quiet = (since - self._changed_at) // 4
        return [since + max(_EVERY[lane], quiet) for lane in {lane for lane, _ in blocked}]

    def _when(self, due: int) -> int:
        """What the last tick left overdue, such as a paused queue's jobs, gets ever fewer ticks."""
        return due if due > self._last else self._last + (self._last - due) // 4

    def _recurring(self) -> set[Cron]:
        return {spec.cron for spec in registry.public() if spec.cron} if self._cron else set()
