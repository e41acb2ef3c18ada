"""A handle on an enqueued job. Most are never used, so `admin` is imported only when needed."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, Protocol

from erelong.engine import actions, results
from erelong.execution import registry
from erelong.execution.spec import Spec
from erelong.features import rescheduling
from erelong.features.steps import mailbox
from erelong.features.workflows import batches
from erelong.features.workflows.links import GATE, Links
from erelong.model.errors import JobFailed
from erelong.model.record import Record
from erelong.model.states import State
from erelong.util import clock, threads

if TYPE_CHECKING:  # with the default, a bare `Handle` is a whole type in strict mode too
    from typing_extensions import TypeVar

    from erelong.admin.views import Status
    from erelong.admin.waiting import Wait

    R_co = TypeVar("R_co", covariant=True, default=Any)
else:
    from typing import TypeVar

    R_co = TypeVar("R_co", covariant=True)


class Performs(Protocol[R_co]):
    """A job whose `perform` returns this type."""

    def perform(self) -> R_co: ...

    def perform_now(self) -> Any: ...


@dataclass(slots=True)
class Handle(Generic[R_co]):
    id: str
    created: bool = field(default=False, compare=False)  # False if it matched an earlier job

    def __hash__(self) -> int:
        return hash(self.id)

    def status(self) -> "Status":
        """Raises `JobNotFound` once the record has expired or been deleted."""
        return _status(_find(self.id))

    def result(self, timeout: clock.Duration | None = None) -> R_co:
        """Wait for the job to end, and give what it returned, typed by `perform`'s annotation.

        Raises `JobFailed` if it is dead, discarded or cancelled, and `TimeoutError` if it has not
        ended in time.
        """
        return self._result_of(self._wait(timeout).wait())

    async def aresult(self, timeout: clock.Duration | None = None) -> R_co:
        """`result`, without blocking the event loop."""
        import asyncio

        return await asyncio.to_thread(self._result_of, await self._wait(timeout).await_())

    def cancel(self) -> bool:
        """True if the job is not running and now never will. A running one is not retried."""
        return actions.cancel(_find(self.id)).stopped(clock.now())

    def reschedule(
        self, *, delay: clock.Duration | None = None, at: datetime | None = None
    ) -> bool:
        """Move the job to `delay` from now, or to `at`. True if it was still waiting."""
        due = rescheduling.due(delay, at)
        return not rescheduling.reschedule(_find(self.id), due)[1]

    def signal(self, name: str, value: Any = None, *, idempotency_key: str | None = None) -> bool:
        """Give the job a value for its `wait_for(name)`. False if the job has ended."""
        signal = mailbox.Outgoing.of(name, value, idempotency_key)
        return mailbox.send(_find(self.id), signal)

    async def asignal(
        self, name: str, value: Any = None, *, idempotency_key: str | None = None
    ) -> bool:
        """`signal`, without blocking the event loop."""
        import asyncio

        return await asyncio.to_thread(self.signal, name, value, idempotency_key=idempotency_key)

    def _wait(self, timeout: clock.Duration | None) -> "Wait":
        from erelong.admin.waiting import Wait

        return Wait(self.id, timeout)

    def _result_of(self, record: Record) -> R_co:
        result: R_co = result_of(record, registry.find(record.job))
        return result


def result_of(record: Record, spec: Spec | None) -> Any:
    """The typed result of a job that has ended, or the list of a batch's members' results.

    Raises `JobFailed` unless it succeeded.
    """
    if record.state is not State.SUCCEEDED:
        raise JobFailed(_status(record))
    if record.job != GATE:
        return results.typed(record, spec)
    members = (batches.member_id(record.id, index) for index in range(Links.of(record).size))
    return threads.each(_member_result, members, 32)


def _member_result(job_id: str) -> Any:
    record = _find(job_id)
    return results.typed(record, registry.find(record.job))


def _find(job_id: str) -> Record:
    from erelong.admin import queries

    return queries.find(job_id)


def _status(record: Record) -> "Status":
    from erelong.admin.views import Status

    return Status.of(record)


def find(job_id: str) -> Handle:
    return Handle(str(job_id).strip())
