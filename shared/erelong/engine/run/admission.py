"""Asking the features whether a job that is due may start. Waiting for them uses no attempt."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from erelong.engine import extensions, next_step
from erelong.engine.run.host import Host
from erelong.execution import awaiting, registry, scopes
from erelong.execution.rules import Limit, Rate, key_of
from erelong.execution.spec import Spec
from erelong.model.directives import ProcessEnded
from erelong.model.errors import ServiceError
from erelong.model.record import Record
from erelong.store import payloads
from erelong.util import clock

T = TypeVar("T")


def needs_isolation(record: Record) -> bool:
    """Whether its class asks for it, or a crash must be known to be this job's own."""
    spec = registry.find(record.job)
    if spec is None:
        return False
    one_attempt = (record.max_attempts or spec.max_attempts) == 1
    return spec.isolated or record.suspect or spec.bury_on_crash or one_attempt


class Permit:
    """What a thread holds while it runs jobs, such as a concurrency slot."""

    def renew(self, until: int) -> None:
        """The running job's lease is being extended. Another thread calls this."""

    def takes_over(self, record: Record) -> bool:
        """An attempt's outcome is stored. Returns whether this takes the record's next step."""
        return False

    def next_job(self) -> Record | None:
        """A job that waits for this permit, unblocked but not yet stored, for the thread to run."""

    def lost_race(self) -> None:
        """Someone else changed the last `next_job` before this thread could."""

    def release(self) -> None:
        """The thread runs no more jobs under it."""


class Admission:
    """One thread's permits. It keeps them from a job to the next one that waits for them."""

    spec: Spec  # of the job that is being admitted

    def __init__(self, host: Host, *, alone: bool) -> None:
        self.host, self.alone = host, alone
        self.permits: dict[str, Permit] = {}  # by the feature that gave each
        self.error: BaseException | None = None  # from a key function: the attempt fails with it
        self._kept = self._in_room = False

    def admit(self, record: Record, spec: Spec, payload: bytes) -> Record | None:
        """The record to claim, or None if the job is now blocked."""
        self.spec, self.error, self._stored = spec, None, (record, spec, payload)
        with contextlib.suppress(_JobFailed):
            for feature in extensions.features:
                if (admitted := feature.admit(record, self)) is None:
                    return None
                record = admitted
        return record

    def ask(self, question: Callable[[Any], T]) -> T:
        """Load the job, and call the user's code on it under the job's timeout.

        An error there fails the attempt.
        """
        stored = self._stored
        call = self.host.run(self.spec, scopes.entered()(lambda: question(payloads.load(*stored))))
        try:
            return call.result()
        except (KeyboardInterrupt, ProcessEnded):
            raise
        except BaseException as error:
            self.error = error
            raise _JobFailed from None

    def name_of(self, limit: Limit | Rate) -> str:
        """A digest of the limit's class or group, and of the job's key."""
        if (key := limit.key) is None:
            return self.spec.digest(None, limit.group)
        return self.ask(lambda job: self.spec.digest(awaiting.call(key_of, job, key), limit.group))

    def count_of(self, limit: Limit | Rate) -> int:
        if not callable(count := limit.count):
            return count
        return self.ask(lambda job: limit.checked(awaiting.call(count, job)))

    def enter_room(self) -> bool:
        """Whether the host lets this thread run a job's code."""
        if self.host.room and not self._in_room:
            self._in_room = self.host.room.enter()
            return self._in_room
        return True

    def leave_room(self) -> None:
        if self.host.room and self._in_room and not self._kept:
            self._in_room = False
            self.host.room.leave()

    def time_needed(self, spec: Spec) -> float:
        return spec.timeout / clock.SECOND or self.host.usual_time

    def has_time_for(self, spec: Spec | None) -> bool:
        host = self.host
        needed = self.time_needed(spec) if spec else 0
        return not (host.stopping or host.overran) and host.time_left() >= needed

    def is_apart_enough(self, record: Record) -> bool:
        """False if the job must run alone, or on the main thread, and cannot do so here."""
        spec = registry.find(record.job)
        if spec and spec.isolated and not self.host.main_thread.is_lent:
            return False
        return self.alone or not needs_isolation(record)

    def can_start(self, record: Record) -> bool:
        in_time = record.due_at <= clock.now() and self.has_time_for(registry.find(record.job))
        return in_time and self.is_apart_enough(record) and not self.host.turns_waiting

    def renew(self, until: int) -> None:
        for permit in list(self.permits.values()):
            permit.renew(until)

    def keep(self) -> None:
        """The job cannot be stopped, so its permits come back only when its lease ends."""
        self._kept = True

    def settled(self, record: Record) -> None:
        """Take the next step of a job whose attempt has ended, unless a permit does."""
        if not any(permit.takes_over(record) for permit in list(self.permits.values())):
            next_step.take(record)

    def next_job(self) -> tuple[Permit, Record] | None:
        for permit in () if self._kept else list(self.permits.values()):
            if record := permit.next_job():
                return permit, record
        return None

    def release(self) -> None:
        for permit in () if self._kept else self.permits.values():
            with contextlib.suppress(ServiceError):  # then the sweeper frees it
                permit.release()


class _JobFailed(Exception):
    """The job could not be loaded, or its key function raised."""
