"""What a running job knows of itself, and the context that travels from enqueue to run."""

import contextvars
import numbers
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from erelong.model.errors import ErelongError, InvalidJob, quoted
from erelong.model.record import Record, WorkDone
from erelong.util import clock, contexts


@dataclass
class CurrentJob:
    id: str
    job: str
    queue: str
    attempt: int
    max_attempts: int
    scheduled_for: datetime  # when it was first due
    context: Mapping[str, Any] = field(default_factory=dict)
    depth: int = 0
    record: Record | None = field(default=None, repr=False)  # None under perform_now()
    secrets: set[str | bytes] = field(default_factory=set, repr=False)  # to cut out of error text
    report: Callable[[WorkDone], None] = field(default=lambda _: None, repr=False)
    claim: Any = field(default=None, repr=False)  # the engine's, during an attempt
    journal: Any = field(default=None, repr=False)  # a durable job's, from its first durable call
    suspension: BaseException | None = field(default=None, repr=False)  # once it has been raised

    @classmethod
    def of(cls, record: Record) -> "CurrentJob":
        return cls(
            id=record.id,
            job=record.job,
            queue=record.queue,
            attempt=record.attempts,
            max_attempts=record.max_attempts,
            scheduled_for=clock.to_datetime(record.scheduled_for),
            context=record.context,
            depth=record.depth,
            record=record,
        )


running_job: contextvars.ContextVar[CurrentJob | None] = contextvars.ContextVar(
    "erelong.job", default=None
)
_context: contextvars.ContextVar[Mapping[str, Any]] = contextvars.ContextVar("erelong.context")


def current_job() -> CurrentJob:
    if job := running_job.get():
        return job
    raise ErelongError(
        "current_job() works only while a job is being performed, and so do steps and waits. "
        "To run a task here as a job, use task.job(...).perform_now()."
    )


def report_progress(done: float, total: float | None = None) -> None:
    """Tell `status().progress` how far the job is. It never waits, so call it for every row.

    Outside an attempt, as when a task is called directly, it does nothing.
    """
    value = _amount("done", done), None if total is None else _amount("total", total)
    if job := running_job.get():
        job.report(value)


def _amount(name: str, value: Any) -> int | float:
    if type(value) is int and 0 <= value < 2**63:
        return value
    if isinstance(value, numbers.Real | Decimal) and 0 <= float(value) < 2**63:
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    raise InvalidJob(f"report_progress: {name} must be a number, 0 or more, not {quoted(value)}.")


def now() -> datetime:
    """The time, in UTC. Under the test fixtures it moves as they skip delays and sleeps."""
    return clock.to_datetime(clock.now())


def current_context() -> Mapping[str, Any]:
    return _context.get({})


@contexts.contextmanager
def context(**values: Any) -> Iterator[None]:
    """Give these JSON values to the jobs enqueued inside, their log lines and their own jobs."""
    token = _context.set({**current_context(), **values})
    try:
        yield
    finally:
        _context.reset(token)


@contexts.contextmanager
def running(job: CurrentJob) -> Iterator[None]:
    token, outer = running_job.set(job), _context.set(job.context)
    try:
        yield
    finally:
        _context.reset(outer)
        running_job.reset(token)
