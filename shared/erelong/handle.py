"""A handle on an enqueued job, and the status that it reads."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec

from erelong.admin import queries
from erelong.engine import actions
from erelong.model.failure import Failure
from erelong.model.record import Record
from erelong.model.states import State
from erelong.util import clock


@dataclass(frozen=True, slots=True)
class Status:
    id: str
    job: str
    queue: str
    state: State
    attempts: int
    max_attempts: int
    enqueued_at: datetime
    available_at: datetime
    finished_at: datetime | None
    errors: list[Failure]
    result: Any
    tags: list[str]

    @classmethod
    def of(cls, record: Record) -> "Status":
        return cls(
            id=record.id,
            job=record.job,
            queue=record.queue,
            state=record.state,
            attempts=record.attempts,
            max_attempts=record.max_attempts,
            enqueued_at=clock.to_datetime(record.enqueued_at),
            available_at=clock.to_datetime(
                record.due_at if record.state is State.RETRYING else record.available_at
            ),
            finished_at=clock.to_datetime(record.finished_at) if record.finished_at else None,
            errors=list(record.errors),
            result=msgspec.json.decode(record.result),
            tags=list(record.tags),
        )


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
