"""A handle on an enqueued job."""

from dataclasses import dataclass, field
from typing import Any

from erelong.admin import queries
from erelong.admin.views import Status
from erelong.engine import actions, results
from erelong.execution.spec import Spec
from erelong.model.errors import JobFailed
from erelong.model.record import Record
from erelong.model.states import State
from erelong.util import clock

__all__ = ["Handle", "Status", "find"]


@dataclass(slots=True)
class Handle:
    id: str
    created: bool = field(default=False, compare=False)  # False if it matched an earlier job

    def __hash__(self) -> int:
        return hash(self.id)

    def status(self) -> Status:
        """Raises `JobNotFound` once the record has expired or been deleted."""
        return Status.of(queries.find(self.id))

    def cancel(self) -> bool:
        """True if the job is not running and now never will. A running one is not retried."""
        return actions.cancel(queries.find(self.id)).stopped(clock.now())


def result_of(record: Record, spec: Spec | None) -> Any:
    """The typed result of a job that has ended. Raises `JobFailed` unless it succeeded."""
    if record.state is not State.SUCCEEDED:
        raise JobFailed(Status.of(record))
    return results.typed(record, spec)


def find(job_id: str) -> Handle:
    return Handle(str(job_id).strip())
