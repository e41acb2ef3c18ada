"""A handle on an enqueued job."""

from dataclasses import dataclass, field

from erelong.admin import queries
from erelong.admin.views import Status
from erelong.engine import actions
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


def find(job_id: str) -> Handle:
    return Handle(str(job_id).strip())
